//! A decoded graph, checked for damage, with its constants read.

use super::{proto, tensor};
use crate::import::array::Array;
use crate::import::prelude::*;
use core::ops::RangeInclusive;
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// The versions of ONNX's operators whose meanings are known.
const OPSETS: RangeInclusive<i64> = 6..=29;
const NODE_LIMIT: usize = 10_000;
/// The most numbers in all of a graph's constants, and in all that is computed from them.
const TOTAL_LIMIT: usize = 1 << 28;
/// How many numbers any file may lead to, and how many more for each that it holds.
const FREE_NUMBERS: usize = 3 << 20;
const COPIES: usize = 16;

/// An initializer of a type that is not read is an error only if an output depends on it.
pub type Initializers<'a> = HashMap<&'a str, Result<Array>>;

pub struct Graph<'a> {
    pub nodes: &'a [proto::Node],
    /// The inputs that have no initializer.
    pub inputs: Vec<&'a proto::Port>,
    pub outputs: &'a [proto::Port],
    pub opset: i64,
    /// Where external data may lie.
    pub folder: Option<&'a Path>,
    pub initializers: Initializers<'a>,
    tensors: &'a [proto::Tensor],
    /// The name of each tensor. A node comes before all that read its outputs.
    pub names: HashSet<&'a str>,
    /// The most numbers that importing it may compute.
    pub budget: usize,
}

pub fn initializers<'a>(graph: &'a proto::Graph, folder: Option<&Path>) -> Result<Initializers<'a>> {
    let dense = graph.initializers.iter().map(|tensor| (tensor, None));
    let sparse = graph.sparse_initializers.iter().filter_map(|sparse| Some((sparse.values.as_ref()?, Some(sparse))));
    let (mut initializers, mut total, mut zeros) = (HashMap::new(), 0, 0);
    for (tensor, sparse) in dense.chain(sparse) {
        let named = |why| format!("tensor {}: {why}", quoted(&tensor.name));
        let array = match (tensor::element(tensor.element), sparse) {
            (Ok(_), None) => Ok(tensor::read(tensor, folder).map_err(named)?),
            (Ok(_), Some(sparse)) => Ok(tensor::read_sparse(sparse, folder).map_err(named)?),
            (Err(why), _) => Err(named(why)),
        };
        let len = array.as_ref().map_or(0, Array::len);
        (total, zeros) = (total + len, zeros + sparse.map_or(0, |_| len));
        ensure!(total <= TOTAL_LIMIT, "its tensors pass the limit of {TOTAL_LIMIT} numbers");
        ensure!(zeros <= FREE_NUMBERS, "its sparse tensors pass the limit of {FREE_NUMBERS} numbers");
        let is_new = initializers.insert(tensor.name.as_str(), array).is_none();
        ensure!(is_new, "it is damaged: it has two tensors named {}", quoted(&tensor.name));
    }
    Ok(initializers)
}

/// The nodes that some outputs depend on, in order and with their numbers. Those that `is_given` need no node.
pub fn needed<'a>(
    nodes: &'a [proto::Node],
    outputs: &[&'a str],
    is_given: impl Fn(&str) -> bool,
) -> Vec<(usize, &'a proto::Node)> {
    let (mut wanted, mut needed): (HashSet<&str>, _) = (outputs.iter().copied().collect(), Vec::new());
    for (index, node) in nodes.iter().enumerate().rev() {
        if node.outputs.iter().any(|name| wanted.contains(name.as_str()) && !is_given(name)) {
            wanted.extend(node.reads());
            needed.push((index, node));
        }
    }
    needed.reverse();
    needed
}

impl<'a> Graph<'a> {
    pub fn new(model: &'a proto::Model, file_len: usize, folder: Option<&'a Path>) -> Result<Self> {
        let opset =
            model.opsets.iter().filter(|opset| proto::is_standard(&opset.domain)).map(|opset| opset.version).max();
        // A graph of other domains' operators need not import the default one.
        let needs_none = |graph: &proto::Graph| graph.nodes.iter().all(|node| !proto::is_standard(&node.domain));
        let opset =
            opset.or(model.opsets.first().and(model.graph.as_ref()).filter(|it| needs_none(it)).map(|_| *OPSETS.end()));
        let (Some(graph), Some(opset)) = (&model.graph, opset) else {
            return Err("it is not an ONNX model, or it is cut short: it lacks a graph or an opset".into());
        };
        ensure!(OPSETS.contains(&opset), "it uses opset {opset}, and {} to {} are read", OPSETS.start(), OPSETS.end());
        let count: usize = graph.nodes.iter().map(|node| node.nested().len()).sum();
        ensure!(count <= NODE_LIMIT, "it has {count} nodes, and the limit is {NODE_LIMIT}");

        let initializers = initializers(graph, folder)?;
        let inputs: Vec<_> =
            graph.inputs.iter().filter(|port| !initializers.contains_key(port.name.as_str())).collect();
        ensure!(!inputs.is_empty() && !graph.outputs.is_empty(), "its graph lacks an input or an output");

        let mut names: HashSet<&str> = initializers.keys().copied().collect();
        let define = |names: &mut HashSet<&'a str>, name: &'a str| {
            ensure!(names.insert(name), "it is damaged: {} is computed twice", quoted(name));
            Ok(())
        };
        let read = |names: &HashSet<&str>, name: &str| {
            ensure!(names.contains(name), "it is damaged: {} is read before it is computed", quoted(name));
            Ok(())
        };
        inputs.iter().try_for_each(|port| define(&mut names, &port.name))?;
        for node in &graph.nodes {
            node.inputs.iter().filter(|name| !name.is_empty()).try_for_each(|name| read(&names, name))?;
            node.outputs.iter().filter(|name| !name.is_empty()).try_for_each(|name| define(&mut names, name))?;
        }
        graph.outputs.iter().try_for_each(|port| read(&names, &port.name))?;

        // Tensors in nodes are as long as their bytes at most, and those in other files count as they are.
        let external = graph.initializers.iter().filter(|tensor| tensor.is_external);
        let external: usize =
            external.filter_map(|tensor| Some(initializers[&*tensor.name].as_ref().ok()?.len())).sum();
        let budget = TOTAL_LIMIT.min((file_len / 2 + external).saturating_mul(COPIES).saturating_add(FREE_NUMBERS));
        Ok(Self {
            nodes: &graph.nodes,
            inputs,
            outputs: &graph.outputs,
            opset,
            folder,
            initializers,
            tensors: &graph.initializers,
            names,
            budget,
        })
    }

    /// The code of an initializer's element type.
    pub fn element_of(&self, name: &str) -> Option<i32> {
        self.tensors.iter().find(|tensor| tensor.name == name).map(|tensor| tensor.element)
    }
}
