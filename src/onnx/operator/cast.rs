//! Element types. A network holds integers as floats, so it follows a graph only where those give the same.

use super::is_among;
use crate::import::array::{Array, with_rank};
use crate::import::kind::Kind;
use crate::import::operand::Operand;
use crate::import::prelude::*;
use crate::import::value::Element;
use crate::onnx::node::Node;
use crate::onnx::proto::{BFLOAT16, BOOL, FLOAT, FLOAT16, INT8, INT16, INT64, UINT8, UINT16};
use crate::onnx::tensor;
use half::{bf16, f16};

pub const QUANTIZED: &str = "it works on quantised activations, and only weights may be quantised";

/// What a node's outputs are made of, unless its function sets that. It refuses integers that floats cannot stand for.
pub fn element(node: Node) -> Result<Option<Element>> {
    const PICKS: &str = "ArrayFeatureExtractor Clip DepthToSpace Expand Flatten Gather GatherElements GatherND \
        Identity MaxPool Pad ReduceMax ReduceMin \
        Reshape ReverseSequence ScatterND Sign Slice SpaceToDepth Split Squeeze Tile Transpose Trilu Unsqueeze";
    const EXACT: &str = "Abs Add Mul Neg ReduceSum Sub";
    const TO_FLOATS: &str = "LinearClassifier LinearRegressor Normalizer Scaler";
    let of = |indices: Range<usize>| indices.filter_map(|index| node.operand(index).ok()).map(Operand::element).max();
    let (operator, all) = (node.operator(), 0..node.proto.inputs.len());
    Ok(match operator {
        "Cast" | "CastLike" | "Shape" | "Size" | "QuantizeLinear" | "DequantizeLinear" => None,
        "And" | "Equal" | "Greater" | "GreaterOrEqual" | "IsNaN" | "Less" | "LessOrEqual" | "Not" | "Or" | "Xor" => {
            Some(Element::Integer)
        }
        "Concat" | "Max" | "Min" => of(all),
        "Where" => of(1..3),
        "OneHot" => of(2..3),
        _ if is_among(operator, PICKS) => of(0..1),
        _ => {
            let data = all.filter_map(|index| node.data(index).ok()).map(|value| value.element);
            let integer = data.filter(|&element| element != Element::Float && !is_among(operator, TO_FLOATS)).max();
            ensure!(
                integer.is_none() || integer == Some(Element::Integer) && is_among(operator, EXACT),
                "it works on integers, which would round or overflow as floats do not"
            );
            integer
        }
    })
}

/// The code of the element type of an input that the file holds.
fn stored_type(node: Node, index: usize) -> Option<i32> {
    let name = Some(node.name(index)).filter(|_| node.has(index))?;
    let producer = node.scope.producers.get(name).filter(|it| it.operator == "Constant");
    let literal = producer.and_then(|it| it.attributes.first()?.tensor.as_ref());
    literal.map(|tensor| tensor.element).or(node.scope.pass.graph.element_of(name))
}

pub fn cast(node: Node) -> Result<Operand> {
    let x = node.operand(0)?;
    let to = match (node.operator(), stored_type(node, 1)) {
        ("Cast", _) => i32::try_from(node.integer("to", 0)?).unwrap_or(0),
        (_, Some(code)) => code,
        _ if node.operand(1)?.element() == Element::Float => FLOAT,
        _ if x.element() == Element::Integer && x.as_constant().is_some() => INT64,
        _ => return Err("it casts to a type of integer that is not known".into()),
    };
    let (element, _) = tensor::element(to).map_err(|_| format!("it casts to the element type number {to}"))?;
    let is_truth = |name: &str| {
        let producer = node.scope.producers.get(name);
        producer.is_some_and(|it| {
            is_among(&it.operator, "And Equal Greater GreaterOrEqual IsNaN Less LessOrEqual Not Or Xor")
        })
    };
    let converted = match (x, to) {
        (_, BOOL) if !is_truth(node.name(0)) => x.differs(&0.0.into())?,
        (Operand::Constant(array), FLOAT16) => array.map(|value| f16::from_f64(value).into()).into(),
        (Operand::Constant(array), BFLOAT16) => array.map(|value| bf16::from_f64(value).into()).into(),
        (_, FLOAT16 | BFLOAT16) => return Err(tensor::HALF_PRECISION.into()),
        (Operand::Constant(array), FLOAT) if array.values.iter().any(|&value| f64::from(value as f32) != value) => {
            array.map(|value| (value as f32).into()).into()
        }
        (_, UINT8 | INT8 | UINT16 | INT16) => {
            let fits = |array: &Array| array.values.iter().all(|value| (0.0..128.0).contains(value));
            ensure!(
                x.as_constant().is_some_and(fits) || is_truth(node.name(0)),
                "it casts to integers of 8 or 16 bits, which may overflow"
            );
            x.either(|array| Ok(array.map(f64::trunc)), |value| Ok(value.clone()))?
        }
        _ if element == Element::Integer && x.element() == Element::Float => x.activated(Kind::Trunc)?,
        _ => x.clone(),
    };
    Ok(converted.with_element(element))
}

/// The numbers, the scale and the zero of a node that quantises a constant, or that undoes it.
fn quantization(node: Node) -> Result<[Array; 3]> {
    let x = node.operand(0)?.as_constant().ok_or(QUANTIZED)?;
    let along_axis = |array: &Array| match array.len() {
        1 => array.reshaped(&[]),
        len => {
            let axis = node.axis(1)?;
            ensure!(array.shape == [x.shape[axis]], "its scale or its zero does not fit its axis");
            array.reshaped(&[&with_rank(&[len], axis + 1)[..], &vec![1; x.rank() - axis - 1]].concat())
        }
    };
    Ok([x.clone(), along_axis(node.constant(1)?)?, along_axis(node.optional(2)?.unwrap_or(&Array::scalar(0.0)))?])
}

pub fn dequantize(node: Node) -> Result<Operand> {
    let [x, scale, zero] = quantization(node)?;
    let floats = x.zip(&zero, |x, zero| x - zero)?.zip(&scale, |x, scale| (x as f32 * scale as f32).into())?;
    Ok(Array { is_integer: false, ..floats }.into())
}

/// Training with quantisation leaves this before the `DequantizeLinear` of each weight.
pub fn quantize(node: Node) -> Result<Operand> {
    let [x, scale, zero] = quantization(node)?;
    let (low, high) = match stored_type(node, 2) {
        None if !node.has(2) => (0.0, 255.0),
        Some(UINT8) => (0.0, 255.0),
        Some(INT8) => (-128.0, 127.0),
        _ => return Err("it does not quantise to integers of 8 bits".into()),
    };
    let steps = x.zip(&scale, |x, scale| (x as f32 / scale as f32).round_ties_even().into())?;
    Ok(Array { is_integer: true, ..steps.zip(&zero, |steps, zero| (steps + zero).clamp(low, high))? }.into())
}
