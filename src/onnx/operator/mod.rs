//! The operators that are read: what attributes each may have, and what it does to a value.

mod activation;
mod arithmetic;
mod constant;
mod dense;
mod movement;
mod normalize;
mod recurrent;
mod window;

pub use activation::{clip_bounds, hard_sigmoid_line};
pub use movement::axes;
pub use normalize::normalized;
pub use recurrent::{last_state, over_time};

use super::node::{Node, Value};
use super::proto::{self, Attribute};
use super::refusal::{Result, ensure, quoted};
use alloc::string::{String, ToString};
use alloc::{format, vec::Vec};

type Operator = fn(Node) -> Result<Value>;

const AUTO_PAD: &str = "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER";

/// An operator's function, and the attributes that it may have. Some may have only the values after the `=`.
fn find(name: &str) -> Option<(Operator, &'static [&'static str])> {
    const FORWARD: &str = "direction=forward";
    const DENSE_WINDOW: &str = "dilations=1|1,1";
    Some(match name {
        "Add" | "Sub" | "Mul" | "Div" => (arithmetic::binary, &["broadcast"]),
        "AveragePool" => (
            window::pool,
            &[AUTO_PAD, DENSE_WINDOW, "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides"],
        ),
        "BatchNormalization" => {
            (normalize::batch_norm, &["epsilon", "momentum", "is_test=1", "spatial=1", "training_mode=0"])
        }
        "Cast" => (constant::cast, &["to", "saturate", "round_mode"]),
        "CastLike" => (constant::cast, &["saturate", "round_mode"]),
        "Clip" => (activation::clip, &["min", "max"]),
        "Concat" => (constant::concat, &["axis"]),
        "Constant" => (constant::literal, &["value", "value_float", "value_floats", "value_int", "value_ints"]),
        "ConstantOfShape" => (constant::filled, &["value"]),
        "Conv" => (window::convolution, &[AUTO_PAD, "dilations", "group", "kernel_shape", "pads", "strides"]),
        "Dropout" => (activation::dropout, &["ratio", "seed", "is_test=1"]),
        "Elu" | "LeakyRelu" => (activation::sloped, &["alpha"]),
        "Erf" | "Pow" | "Reciprocal" | "Sqrt" => (constant::function, &[]),
        "Expand" => (constant::expand, &[]),
        "Flatten" => (movement::flatten, &["axis"]),
        "Gather" => (movement::gather, &["axis"]),
        "Gelu" => (activation::plain, &["approximate=none|tanh"]),
        "Gemm" => (dense::gemm, &["alpha", "beta", "transA", "transB", "broadcast"]),
        "GlobalAveragePool" | "GlobalMaxPool" => (window::global_pool, &[]),
        "GRU" => (
            recurrent::layer,
            &[FORWARD, "hidden_size", "layout=0|1", "activations=Sigmoid,Tanh", "linear_before_reset"],
        ),
        "HardSigmoid" => (activation::hard_sigmoid, &["alpha", "beta"]),
        "HardSwish" | "Relu" | "Sigmoid" | "Tanh" => (activation::plain, &[]),
        "Identity" => (|node| node.value(0).cloned(), &[]),
        "LayerNormalization" => (normalize::layer_norm, &["axis", "epsilon", "stash_type=1"]),
        "LogSoftmax" | "Softmax" => (normalize::softmax, &["axis"]),
        "LSTM" => (
            recurrent::layer,
            &[FORWARD, "hidden_size", "layout=0|1", "activations=Sigmoid,Tanh,Tanh", "input_forget=0"],
        ),
        "MatMul" => (dense::matmul, &[]),
        "Max" => (activation::maximum, &[]),
        "MaxPool" => {
            (window::pool, &[AUTO_PAD, DENSE_WINDOW, "ceil_mode", "kernel_shape", "pads", "storage_order", "strides"])
        }
        "Mod" => (constant::remainder, &["fmod=0"]),
        "Neg" => (arithmetic::negate, &[]),
        "Pad" => (movement::pad, &["mode=constant", "pads", "value"]),
        "ReduceMax" | "ReduceMean" => (window::reduce, &["axes", "keepdims", "noop_with_empty_axes"]),
        "Reshape" => (movement::reshape, &["allowzero"]),
        "RNN" => (recurrent::layer, &[FORWARD, "hidden_size", "layout=0|1", "activations=Tanh"]),
        "Shape" => (constant::shape, &["start", "end"]),
        "Slice" => (movement::slice, &["starts", "ends", "axes"]),
        "Squeeze" => (movement::squeeze, &["axes"]),
        "Sum" => (arithmetic::binary, &[]),
        "Swish" => (activation::plain, &["alpha=1"]),
        "Transpose" => (movement::transpose, &["perm"]),
        "Unsqueeze" => (movement::unsqueeze, &["axes"]),
        _ => return None,
    })
}

/// The node's function, if its operator and attributes are supported. This needs no knowledge of its inputs.
pub fn check(node: &proto::Node) -> Result<Operator> {
    ensure!(proto::is_standard(&node.domain), "operators of the domain {} are not supported", quoted(&node.domain));
    let (operator, rules) = find(&node.operator).ok_or("no layer does what this operator does")?;
    let objection = |attribute: &Attribute| {
        let mut rules = rules.iter().map(|rule| rule.split_once('=').unwrap_or((rule, "")));
        let Some((name, allowed)) = rules.find(|(name, _)| *name == attribute.name) else {
            return Some(format!("its attribute {} is not supported", quoted(&attribute.name)));
        };
        let value = written(attribute);
        let is_allowed = allowed.is_empty() || allowed.split('|').any(|allowed| allowed == value);
        (!is_allowed).then(|| format!("its `{name}` is {}, not `{}`", quoted(&value), allowed.replace('|', "` or `")))
    };
    let objections: Vec<String> = node.attributes.iter().filter_map(objection).collect();
    ensure!(objections.is_empty(), "{}", objections.join("; "));
    Ok(operator)
}

/// An attribute's value, as the rules write it.
fn written(attribute: &Attribute) -> String {
    match attribute.kind {
        Attribute::FLOAT => attribute.float.to_string(),
        Attribute::INTEGER => attribute.integer.to_string(),
        Attribute::TEXT => String::from_utf8_lossy(&attribute.text).into(),
        Attribute::INTEGERS => attribute.integers.iter().map(i64::to_string).collect::<Vec<_>>().join(","),
        Attribute::TEXTS => String::from_utf8_lossy(&attribute.texts.join(&b',')).into(),
        _ => String::new(),
    }
}

/// Whether an operator's output has the shape of its first input, so that checking can go on after it is refused.
pub fn keeps_shape(operator: &str) -> bool {
    const OPERATORS: &str = "Abs BatchNormalization Ceil Celu Clip Cos Dropout Elu Erf Exp Floor Gelu \
        GroupNormalization HardSigmoid Hardmax InstanceNormalization LRN LayerNormalization LeakyRelu Log LogSoftmax \
        LpNormalization Mish PRelu RMSNormalization Reciprocal Round Selu Sign Sin Softmax Softplus Softsign Sqrt \
        Swish ThresholdedRelu";
    OPERATORS.split(' ').any(|name| name == operator)
}
