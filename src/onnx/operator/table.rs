//! Each operator's function, and the attributes that it may have. Some may have only the values after the `=`.

use super::{
    Outputs, activation, arithmetic, cast, classical, constant, movement, normalize, product, recurrent, reduce,
    resize, select, window,
};
use crate::import::kind::Kind;
use crate::import::operand::Operand;
use crate::import::prelude::*;
use crate::onnx::node::Node;
use crate::onnx::proto;
use Function::{One, Several};

pub enum Function {
    One(fn(Node) -> Result<Operand>),
    Several(fn(Node) -> Result<Outputs>),
}

type Entry = (Function, &'static str);

macro_rules! window {
    ($more:literal) => {
        concat!("auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER kernel_shape pads strides ", $more)
    };
}

macro_rules! recurrence {
    ($more:literal) => {
        concat!("direction=forward|reverse|bidirectional hidden_size layout=0|1 activations activation_alpha activation_beta ", $more)
    };
}

/// An operator that is the layer of this kind.
macro_rules! layer {
    ($kind:ident) => {
        (One(|node| node.operand(0)?.activated(Kind::$kind)), "")
    };
}

pub fn find(domain: &str, operator: &str) -> Result<Entry> {
    let entry = match domain {
        _ if proto::is_standard(domain) => standard(operator),
        "ai.onnx.ml" => of_classical_learning(operator),
        "com.microsoft" => of_onnx_runtime(operator),
        _ => return Err(format!("operators of the domain {} are not supported", quoted(domain))),
    };
    entry.ok_or_else(|| match operator {
        "ArgMax" | "ArgMin" | "TopK" => "it gives indices, and a network returns floats".into(),
        "ZipMap" => "it gives a map, and a network returns tensors".into(),
        _ if operator.starts_with("QLinear")
            || operator.ends_with("Integer")
            || operator.starts_with("DynamicQuantize") =>
        {
            cast::QUANTIZED.into()
        }
        _ => "no layer does what this operator does".into(),
    })
}

fn standard(operator: &str) -> Option<Entry> {
    Some(match operator {
        "Abs" => layer!(Abs),
        "Add" | "Sub" | "Mul" | "Div" => (One(arithmetic::binary), "broadcast"),
        "And" | "Or" | "Xor" | "Not" => (One(arithmetic::logic), ""),
        "AveragePool" => (One(window::pool), window!("dilations=1|1,1 ceil_mode count_include_pad")),
        "BatchNormalization" => (One(normalize::batch_norm), "epsilon momentum is_test=1 spatial training_mode=0"),
        "Cast" | "CastLike" => (One(cast::cast), "to saturate round_mode"),
        "Ceil" | "Floor" | "Round" | "Sign" => (One(activation::stepped), ""),
        "Celu" | "Elu" | "LeakyRelu" | "Selu" | "Swish" | "ThresholdedRelu" => {
            (One(activation::with_coefficient), "alpha gamma")
        }
        "Clip" => (One(|node| node.operand(0)?.clamped(activation::clip_bounds(node)?)), "min max"),
        "Concat" => (One(select::concat), "axis"),
        "Constant" => (One(constant::literal), "value value_float value_floats value_int value_ints"),
        "ConstantOfShape" => (One(constant::filled), "value"),
        "Conv" => (One(window::convolution), window!("dilations group")),
        "ConvTranspose" => {
            (One(window::transposed_convolution), window!("dilations group output_padding output_shape"))
        }
        "Cos" => layer!(Cos),
        "CumSum" => (One(constant::running_sum), "exclusive=0 reverse=0"),
        "DepthToSpace" | "SpaceToDepth" => (One(movement::shuffle), "blocksize mode=DCR|CRD"),
        "DequantizeLinear" => (One(cast::dequantize), "axis block_size=0 output_dtype=0|1"),
        "Dropout" => (One(activation::dropout), "ratio seed is_test=1"),
        "Einsum" => (One(product::einsum), "equation N"),
        "Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" => (One(arithmetic::compare), ""),
        "Erf" => layer!(Erf),
        // ONNX has no such operator, but Keras writes it.
        "Erfc" => (One(|node| node.operand(0)?.activated(Kind::Erf)?.complement()), ""),
        "Exp" => layer!(Exp),
        "Expand" => (One(select::expand), ""),
        "Flatten" => (One(movement::flatten), "axis"),
        "Gather" => (One(select::gather), "axis"),
        "GatherElements" => (One(select::gather_elements), "axis"),
        "GatherND" => (One(select::gather_blocks), "batch_dims=0"),
        "Gelu" => (One(activation::gelu), "approximate=none|tanh"),
        "Gemm" => (One(product::gemm), "alpha beta transA transB broadcast"),
        "GlobalAveragePool" | "GlobalMaxPool" => (One(reduce::global_pool), ""),
        "GroupNormalization" | "InstanceNormalization" => {
            (One(normalize::group_norm), "epsilon num_groups stash_type=1")
        }
        "GRU" => (Several(recurrent::layer), recurrence!("linear_before_reset")),
        "HardSigmoid" => {
            (One(|node| node.operand(0)?.hard_sigmoid(activation::hard_sigmoid_line(node)?)), "alpha beta")
        }
        "HardSwish" => layer!(HardSwish),
        "Identity" => (One(|node| node.operand(0).cloned()), ""),
        "If" => (One(|_| Err("it lacks its branches".into())), "then_branch else_branch"),
        "IsNaN" => (One(arithmetic::is_nan), ""),
        "LayerNormalization" | "RMSNormalization" => (One(normalize::layer_norm), "axis epsilon stash_type=1"),
        "Log" => layer!(Log),
        "LogSoftmax" | "Softmax" => (One(normalize::softmax), "axis"),
        "Loop" => (One(|_| Err("it lacks its body".into())), "body"),
        "LpNormalization" => (One(normalize::to_unit_length), "axis p=1|2"),
        "LRN" => (One(normalize::by_neighbours), "alpha beta bias size"),
        "LSTM" => (Several(recurrent::layer), recurrence!("input_forget=0")),
        "MatMul" => (One(product::matrix_product), ""),
        "Max" | "Mean" | "Min" | "Sum" => (One(arithmetic::of_several), ""),
        "MaxPool" => (One(window::pool), window!("dilations=1|1,1 ceil_mode storage_order")),
        "Mish" => layer!(Mish),
        "Mod" => (One(constant::remainder), "fmod"),
        "Neg" => (One(|node| node.operand(0)?.negated()), ""),
        "OneHot" => (One(select::one_hot), "axis=-1"),
        "Pad" => (One(select::pad), "mode=constant|reflect|edge|wrap pads value"),
        "Pow" => (One(|node| node.operand(0)?.power(node.constant(1)?)), ""),
        "PRelu" => (One(activation::parametric), ""),
        "QuantizeLinear" => (One(cast::quantize), "axis saturate block_size=0"),
        "Range" => (One(constant::range), ""),
        "Reciprocal" => (One(|node| Operand::from(1.0).over(node.operand(0)?)), ""),
        "ReduceL1" | "ReduceL2" | "ReduceLogSumExp" | "ReduceMax" | "ReduceMean" | "ReduceMin" | "ReduceProd"
        | "ReduceSum" | "ReduceSumSquare" => (One(reduce::reduce), "axes keepdims noop_with_empty_axes"),
        "Relu" => layer!(Relu),
        "Reshape" => (One(movement::reshape), "allowzero"),
        "Resize" | "Upsample" => (One(resize::resize), resize::ATTRIBUTES),
        "ReverseSequence" => (One(select::reverse), "batch_axis time_axis"),
        "RNN" => (Several(recurrent::layer), recurrence!("")),
        "ScatterND" => (One(select::scatter), "reduction=none"),
        "Shape" | "Size" => (One(constant::shape), "start end"),
        "Sigmoid" => layer!(Sigmoid),
        "Sin" => layer!(Sin),
        "Slice" => (One(select::slice), "starts ends axes"),
        "Softplus" => layer!(Softplus),
        "Softsign" => (One(activation::softsign), ""),
        "Split" => (Several(select::split), "axis split num_outputs"),
        "Sqrt" => layer!(Sqrt),
        "Squeeze" => (One(movement::squeeze), "axes"),
        "Tanh" => layer!(Tanh),
        "Tile" => (One(select::tile), ""),
        "Transpose" => (One(movement::transpose), "perm"),
        "Trilu" => (One(constant::triangle), "upper"),
        "Unsqueeze" => (One(movement::unsqueeze), "axes"),
        "Where" => (One(|node| node.operand(0)?.choose(node.operand(1)?, node.operand(2)?)), ""),
        _ => return None,
    })
}

fn of_classical_learning(operator: &str) -> Option<Entry> {
    Some(match operator {
        "ArrayFeatureExtractor" => (One(classical::features), ""),
        "LinearClassifier" => (
            Several(classical::classifier),
            "coefficients intercepts multi_class classlabels_ints classlabels_strings post_transform=NONE|LOGISTIC|SOFTMAX",
        ),
        "LinearRegressor" => (One(classical::linear), "coefficients intercepts targets post_transform=NONE"),
        "Normalizer" => (One(classical::normalizer), "norm=L1|L2"),
        "Scaler" => (One(classical::scaler), "offset scale"),
        _ => return None,
    })
}

/// What ONNX Runtime writes when it saves a graph that it has optimised.
fn of_onnx_runtime(operator: &str) -> Option<Entry> {
    Some(match operator {
        "FusedConv" => (One(window::fused_convolution), window!("dilations group activation activation_params")),
        "FusedGemm" => {
            (One(product::fused_gemm), "alpha beta transA transB activation activation_alpha activation_beta")
        }
        "FusedMatMul" => (One(product::gemm), "alpha transA transB transBatchA=0 transBatchB=0"),
        "BiasGelu" | "FastGelu" | "Gelu" => (One(activation::biased_gelu), ""),
        "QuickGelu" => (One(activation::with_coefficient), "alpha"),
        _ => return None,
    })
}
