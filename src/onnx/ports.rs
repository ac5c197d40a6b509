//! Which of a graph's outputs are imported, and what its inputs are.

use super::graph::Graph;
use super::{proto, tensor};
use crate::import::array::{Array, sizes};
use crate::import::ends::Port;
use crate::import::options::Options;
use crate::import::prelude::*;
use crate::import::value::Element;
use std::collections::HashMap;

/// What a tensor is to a user, from the least use to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Nature {
    Constant,
    Copy,
    Random,
    Label,
    Numbers,
}

/// The nature of each tensor that depends on an input, with the scores that a label or a sample is drawn from.
fn natures<'a>(graph: &Graph<'a>, options: &Options) -> HashMap<&'a str, (Nature, Option<&'a str>)> {
    let inputs = graph.inputs.iter().filter(|port| !options.constants.contains_key(&port.name));
    let mut natures: HashMap<_, _> = inputs.map(|port| (port.name.as_str(), (Nature::Copy, None))).collect();
    for node in graph.nodes {
        let read: Vec<_> = node.reads().into_iter().filter_map(|name| natures.get(name).copied()).collect();
        let drawn = read.iter().copied().filter(|(nature, _)| matches!(nature, Nature::Random | Nature::Label)).min();
        let scores = node.inputs.first().map(String::as_str).filter(|_| !read.is_empty());
        let nature = match (node.operator.as_str(), &read[..]) {
            (
                "Bernoulli" | "Multinomial" | "RandomNormal" | "RandomNormalLike" | "RandomUniform"
                | "RandomUniformLike",
                _,
            ) => (Nature::Random, scores),
            ("Shape" | "Size", _) | (_, []) => continue,
            ("ArgMax" | "ArgMin", _) => drawn.unwrap_or((Nature::Label, scores)),
            ("Identity", &[same]) => same,
            _ => drawn.unwrap_or((Nature::Numbers, None)),
        };
        natures.extend(node.outputs.iter().map(|name| (name.as_str(), nature)));
    }
    natures
}

fn tensor_type(port: &proto::Port) -> Option<&proto::TensorType> {
    port.kind.as_ref()?.tensor.as_ref()
}

/// The tensors to import, and a note for each of the graph's outputs that is left out without being asked.
pub fn outputs<'a>(graph: &Graph<'a>, options: &Options) -> Result<(Vec<&'a str>, Vec<String>)> {
    if !options.outputs.is_empty() {
        let all: Vec<&str> = graph.outputs.iter().map(|port| port.name.as_str()).collect();
        let mut names = Vec::new();
        for name in &options.outputs {
            let missing = || format!("it has no tensor {}; its outputs are {}", quoted(name), listed(&all));
            let name = *graph.names.get(name.as_str()).ok_or_else(missing)?;
            ensure!(!names.contains(&name), "the output {} is asked for twice", quoted(name));
            names.push(name);
        }
        return Ok((names, Vec::new()));
    }
    let natures = natures(graph, options);
    let nature = |port: &proto::Port| {
        let is_float = |code| code == 0 || tensor::element(code).is_ok_and(|(element, _)| element == Element::Float);
        match natures.get(port.name.as_str()).copied().unwrap_or((Nature::Constant, None)) {
            (Nature::Numbers, _) if tensor_type(port).is_some_and(|it| !is_float(it.element)) => (Nature::Label, None),
            other => other,
        }
    };
    // If no output is plain numbers, the next best are tried, so that the refusal says what is in the way.
    let best = graph.outputs.iter().map(|port| nature(port).0).max();
    let (kept, left): (Vec<_>, Vec<_>) = graph.outputs.iter().partition(|port| Some(nature(port).0) == best);
    let note = |port: &proto::Port| {
        let (nature, scores) = nature(port);
        let what = match nature {
            Nature::Constant => "is a constant",
            Nature::Copy => "is a copy of an input",
            Nature::Random => "depends on a random sample",
            Nature::Label | Nature::Numbers => "is a label, or depends on one",
        };
        let cure =
            scores.map_or_else(String::new, |scores| format!(" That is drawn from the tensor {}.", quoted(scores)));
        format!("The output {} is left out, since it {what}.{cure}", quoted(&port.name))
    };
    Ok((kept.into_iter().map(|port| port.name.as_str()).collect(), left.into_iter().map(note).collect()))
}

/// An input's type. If the file gives no shape, it has as many dynamic axes as the options give it sizes.
pub fn input(port: &proto::Port, options: &Options) -> Result<Port> {
    let declared = tensor_type(port).ok_or("it is not a tensor")?;
    let (element, _) = tensor::element(declared.element)?;
    ensure!(!matches!(declared.element, proto::FLOAT16 | proto::BFLOAT16), "{}", tensor::HALF_PRECISION);
    let name = port.name.clone();
    let Some(proto::Shape { axes }) = &declared.shape else {
        let rank = options.shapes.get(&name).map(Vec::len).or(options.constants.get(&name).map(|_| 0));
        let rank = rank.ok_or("its shape is not given; `--shape` gives it")?;
        return Ok(Port { name, sizes: vec![None; rank], labels: vec![String::new(); rank], element });
    };
    ensure!(axes.iter().all(|axis| axis.size != Some(0)), "it is empty");
    // Some exporters write -1 for a dynamic axis, and some call every one `?`.
    let size = |axis: &proto::Axis| axis.size.filter(|&size| size > 0).map(|size| Ok(sizes(&[size])?[0])).transpose();
    let labels = axes.iter().map(|axis| if axis.label == "?" { String::new() } else { axis.label.clone() }).collect();
    Ok(Port { name, sizes: axes.iter().map(size).collect::<Result<_>>()?, labels, element })
}

pub fn holds_doubles(port: &proto::Port) -> bool {
    tensor_type(port).is_some_and(|it| it.element == proto::DOUBLE)
}

/// The constant that takes the place of an input.
pub fn constant(port: &Port, value: f64) -> Result<Array> {
    ensure!(
        port.sizes.iter().all(|size| size.unwrap_or(1) == 1),
        "it holds several numbers, so it cannot be set to one"
    );
    let is_integer = port.element != Element::Float;
    ensure!(value.is_finite() && (!is_integer || value.fract() == 0.0), "it cannot hold {value}");
    let value = if is_integer { value } else { (value as f32).into() };
    Ok(Array { is_integer, ..Array::filled(&vec![1; port.sizes.len()], value)? })
}
