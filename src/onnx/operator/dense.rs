//! Products of the data and a constant matrix.

use super::arithmetic::{scaled_and_shifted, sum};
use crate::onnx::array::Array;
use crate::onnx::flow::Flow;
use crate::onnx::layer::Layer;
use crate::onnx::node::{Node, Value};
use crate::onnx::refusal::{Result, ensure};
use alloc::{vec, vec::Vec};

/// The second input as `[outputs, inputs]`.
fn weight(node: Node, is_transposed: bool) -> Result<Array> {
    let matrix = node.constant(1)?;
    ensure!(
        matrix.rank() == 2 && matrix.len() > 0,
        "its weight has the shape {:?}, not that of a matrix",
        matrix.shape
    );
    if is_transposed { Ok(matrix.clone()) } else { matrix.transposed(&[1, 0]) }
}

pub fn matmul(node: Node) -> Result<Value> {
    let weight = weight(node, false)?;
    Ok(multiply(node, node.flow(0)?, &weight)?.into())
}

pub fn gemm(node: Node) -> Result<Value> {
    let (alpha, beta) = (node.float("alpha", 1.0)?, node.float("beta", 1.0)?);
    let (weight, flow) = (weight(node, node.flag("transB")?)?.map(|value| alpha * value), node.flow(0)?);
    let mut order: Vec<usize> = (0..flow.shape().len()).collect();
    if let ([.., rows, columns], true) = (&mut order[..], node.flag("transA")?) {
        core::mem::swap(rows, columns);
    }
    let places = flow.places.transposed(&order)?;
    let product = multiply(node, flow.with_places(places), &weight)?;
    if !node.has(2) {
        return Ok(product.into());
    }
    Ok(Value::Flow(match node.value(2)? {
        Value::Flow(_) => sum(product, scaled_and_shifted(node.flow(2)?, &Array::scalar(beta), None, None)?)?,
        _ => {
            let bias = node.constant(2)?.map(|value| beta * value);
            scaled_and_shifted(product, &Array::scalar(1.0), Some(&bias), node.label(2))?
        }
    }))
}

/// Multiplies the graph's last axis: by a `Dense` if that axis is a whole sample, else by a window of one point.
fn multiply(node: Node, flow: Flow, weight: &Array) -> Result<Flow> {
    let (outputs, inputs, shape) = (weight.shape[0], weight.shape[1], flow.shape().to_vec());
    ensure!(shape.last() == Some(&inputs), "its weight takes {inputs} numbers, and its input has the shape {shape:?}");
    let outer = &shape[..shape.len() - 1];
    let (flow, layer) = if inputs == flow.len() {
        // The weights take up any order that the graph gave the numbers, as before a Keras `Flatten`.
        let mut columns = vec![0; inputs];
        flow.order()?.into_iter().enumerate().for_each(|(column, offset)| columns[offset] = column);
        (
            flow.reshaped(&[inputs])?,
            Layer::new("Dense", &[inputs, outputs]).tensor("weight", weight.selected(1, &columns)?),
        )
    } else {
        let flow = flow.channels_along(outer.len()..shape.len())?;
        let (kind, taps) = if flow.dims.len() == 3 { ("Conv", &[1, 1][..]) } else { ("Conv1d", &[1][..]) };
        let weight = weight.reshaped(&[&weight.shape, taps].concat())?;
        (flow, Layer::new(kind, &[&[inputs, outputs], taps].concat()).tensor("weight", weight))
    };
    let dims = [&[outputs], &flow.dims[1..]].concat();
    flow.then_rows(layer.labelled(node.label(1)), &dims, outer, &[outputs])
}
