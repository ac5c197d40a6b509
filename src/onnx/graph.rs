//! A decoded graph, checked for damage, with its constants read.

use super::array::Array;
use super::refusal::{Result, ensure, quoted};
use super::{proto, tensor};
use alloc::{format, vec::Vec};
use core::ops::RangeInclusive;
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// The versions of ONNX's operators whose meanings are known.
const OPSETS: RangeInclusive<i64> = 6..=29;
const NODE_LIMIT: usize = 10_000;
/// The most numbers in all of a graph's constants, and in all that is computed from them.
pub const TOTAL_LIMIT: usize = 1 << 28;

pub struct Graph<'a> {
    pub nodes: &'a [proto::Node],
    /// The inputs that have no initializer.
    pub inputs: Vec<&'a proto::Port>,
    pub outputs: &'a [proto::Port],
    pub opset: i64,
    /// Where external data may lie.
    pub folder: Option<&'a Path>,
    /// An initializer of a type that is not read is an error only if the output depends on it.
    pub initializers: HashMap<&'a str, Result<Array>>,
    /// The node that computes each value. It comes before all that read the value.
    pub producers: HashMap<&'a str, &'a proto::Node>,
    /// How often the numbers of each value are read.
    pub readers: HashMap<&'a str, usize>,
}

impl<'a> Graph<'a> {
    pub fn new(model: &'a proto::Model, folder: Option<&'a Path>) -> Result<Self> {
        let opset = model.opsets.iter().find(|opset| proto::is_standard(&opset.domain));
        let (Some(graph), Some(&proto::Opset { version: opset, .. })) = (&model.graph, opset) else {
            return Err("it is not an ONNX model, or it is cut short: it lacks a graph or an opset".into());
        };
        ensure!(OPSETS.contains(&opset), "it uses opset {opset}, and {} to {} are read", OPSETS.start(), OPSETS.end());
        ensure!(graph.nodes.len() <= NODE_LIMIT, "it has {} nodes, and the limit is {NODE_LIMIT}", graph.nodes.len());

        let (mut initializers, mut total) = (HashMap::new(), 0);
        for tensor in &graph.initializers {
            let array = match tensor::element_size(tensor.element) {
                Ok(_) => {
                    Ok(tensor::read(tensor, folder).map_err(|why| format!("tensor {}: {why}", quoted(&tensor.name)))?)
                }
                Err(why) => Err(why),
            };
            total += array.as_ref().map_or(0, Array::len);
            ensure!(total <= TOTAL_LIMIT, "its tensors pass the limit of {TOTAL_LIMIT} numbers");
            let is_new = initializers.insert(tensor.name.as_str(), array).is_none();
            ensure!(is_new, "it is damaged: it has two tensors named {}", quoted(&tensor.name));
        }
        let inputs: Vec<_> =
            graph.inputs.iter().filter(|port| !initializers.contains_key(port.name.as_str())).collect();
        ensure!(!inputs.is_empty() && !graph.outputs.is_empty(), "its graph lacks an input or an output");

        let mut defined: HashSet<&str> =
            initializers.keys().copied().chain(inputs.iter().map(|port| &*port.name)).collect();
        let (mut producers, mut readers) = (HashMap::new(), HashMap::new());
        let mut read = |defined: &HashSet<&str>, name: &'a str, counts: bool| {
            ensure!(defined.contains(name), "it is damaged: {} is read before it is computed", quoted(name));
            *readers.entry(name).or_default() += usize::from(counts);
            Ok(())
        };
        for node in &graph.nodes {
            for name in node.inputs.iter().filter(|name| !name.is_empty()) {
                read(&defined, name, node.operator != "Shape")?;
            }
            for name in node.outputs.iter().filter(|name| !name.is_empty()) {
                ensure!(defined.insert(name), "it is damaged: {} is computed twice", quoted(name));
                producers.insert(name.as_str(), node);
            }
        }
        graph.outputs.iter().try_for_each(|port| read(&defined, &port.name, true))?;
        Ok(Self {
            nodes: &graph.nodes,
            inputs,
            outputs: &graph.outputs,
            opset,
            folder,
            initializers,
            producers,
            readers,
        })
    }
}
