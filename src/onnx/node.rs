//! A node of the graph, with what is known about its inputs.

use super::graph::Graph;
use super::proto::{self, Attribute};
use crate::import::array::{Array, position};
use crate::import::layer::Layer;
use crate::import::operand::Operand;
use crate::import::prelude::*;
use crate::import::value::Value;
use core::cell::{Cell, RefCell};
use std::collections::HashMap;

/// What stops a node that reads an unknown value. It is not reported, but what the node found before that is.
pub const UNKNOWN_INPUT: &str = "it follows a node that was refused";

/// What holds for one pass over a graph and the graphs inside it.
pub struct Pass<'a> {
    pub graph: &'a Graph<'a>,
    /// How often the numbers of each tensor that is needed are read.
    pub readers: &'a HashMap<&'a str, usize>,
    pub has_dynamic_steps: bool,
    pub has_lone_step: bool,
    pub record: Record,
}

/// What a pass has done so far.
#[derive(Default)]
pub struct Record {
    /// How many numbers it has computed, and how many it has read.
    pub spent: Cell<usize>,
    pub work: Cell<usize>,
    /// Each layer, and the node that made it.
    pub origins: RefCell<Vec<(Rc<Layer>, Rc<str>)>>,
    pub seen: RefCell<BTreeSet<*const Layer>>,
}

/// The tensors of a graph that have been computed so far. That of a node that was refused is `None`.
pub struct Scope<'a> {
    pub pass: &'a Pass<'a>,
    /// That of the graph around this one.
    pub outer: Option<&'a Scope<'a>>,
    pub values: HashMap<&'a str, Option<Operand>>,
    pub producers: HashMap<&'a str, &'a proto::Node>,
}

impl<'a> Scope<'a> {
    pub fn new(pass: &'a Pass<'a>, outer: Option<&'a Self>) -> Self {
        Self { pass, outer, values: HashMap::new(), producers: HashMap::new() }
    }

    pub fn get(&self, name: &str) -> Result<&Operand> {
        match (self.values.get(name), self.outer) {
            (Some(value), _) => value.as_ref().ok_or_else(|| UNKNOWN_INPUT.into()),
            (None, Some(outer)) => outer.get(name),
            (None, None) => Err(format!("it is damaged: {} is read before it is computed", quoted(name))),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a, 'scope> {
    pub proto: &'a proto::Node,
    pub scope: &'scope Scope<'a>,
}

impl<'a, 'scope> Node<'a, 'scope> {
    pub fn operator(self) -> &'a str {
        &self.proto.operator
    }

    pub fn opset(self) -> i64 {
        self.scope.pass.graph.opset
    }

    /// The name of an input. It is empty if the input is left out.
    pub fn name(self, index: usize) -> &'a str {
        self.proto.inputs.get(index).map_or("", String::as_str)
    }

    pub fn has(self, index: usize) -> bool {
        !self.name(index).is_empty()
    }

    /// The layer that PyTorch's name for an input speaks of, such as `conv1` for `conv1.weight`.
    pub fn label(self, index: usize) -> Option<String> {
        let (layer, tensor) = self.name(index).rsplit_once('.')?;
        (tensor.starts_with("weight") || tensor.starts_with("bias")).then(|| layer.into())
    }

    pub fn output(self) -> &'a str {
        self.proto.outputs.first().map_or("", |name| name)
    }

    /// Whether an output is needed.
    pub fn is_read(self, output: usize) -> bool {
        self.proto.outputs.get(output).is_some_and(|name| self.scope.pass.readers.contains_key(name.as_str()))
    }

    pub fn operand(self, index: usize) -> Result<&'scope Operand> {
        ensure!(self.has(index), "it lacks its input number {index}");
        self.scope.get(self.name(index))
    }

    /// All of its inputs, which are at least one.
    pub fn operands(self) -> Result<Vec<Operand>> {
        (0..self.proto.inputs.len().max(1)).map(|index| self.operand(index).cloned()).collect()
    }

    pub fn data(self, index: usize) -> Result<&'scope Value> {
        self.operand(index)?.data()
    }

    pub fn constant(self, index: usize) -> Result<&'scope Array> {
        self.operand(index)?
            .as_constant()
            .ok_or_else(|| format!("its input {} must be a constant", quoted(self.name(index))))
    }

    /// An axis of the first input, from an attribute.
    pub fn axis(self, default: i64) -> Result<usize> {
        position(self.integer("axis", default)?, self.operand(0)?.rank())
    }

    pub fn optional(self, index: usize) -> Result<Option<&'scope Array>> {
        self.has(index).then(|| self.constant(index)).transpose()
    }

    /// A constant input that must have this shape.
    pub fn shaped(self, index: usize, shape: &[usize]) -> Result<Array> {
        let array = self.constant(index)?;
        ensure!(array.shape == shape, "{} has the shape {:?}, not {shape:?}", quoted(self.name(index)), array.shape);
        Ok(array.clone())
    }

    /// [`shaped`](Self::shaped), for an input that may be left out.
    pub fn optional_shaped(self, index: usize, shape: &[usize]) -> Result<Option<Array>> {
        self.optional(index)?.map(|_| self.shaped(index, shape)).transpose()
    }

    /// The attribute of this name, which must be of this kind.
    pub fn attribute(self, name: &str, kind: i32) -> Result<Option<&'a Attribute>> {
        let attribute = self.proto.attributes.iter().find(|attribute| attribute.name == name);
        ensure!(attribute.is_none_or(|attribute| attribute.kind == kind), "its attribute `{name}` has the wrong type");
        Ok(attribute)
    }

    pub fn integer(self, name: &str, default: i64) -> Result<i64> {
        Ok(self.attribute(name, Attribute::INTEGER)?.map_or(default, |attribute| attribute.integer))
    }

    pub fn flag(self, name: &str) -> Result<bool> {
        Ok(self.integer(name, 0)? != 0)
    }

    pub fn float(self, name: &str, default: f32) -> Result<f64> {
        Ok(self.attribute(name, Attribute::FLOAT)?.map_or(default, |attribute| attribute.float).into())
    }

    pub fn text(self, name: &str) -> Result<&'a [u8]> {
        Ok(self.attribute(name, Attribute::TEXT)?.map_or(&[], |attribute| &attribute.text))
    }

    pub fn integers(self, name: &str) -> Result<Option<Vec<i64>>> {
        Ok(self.attribute(name, Attribute::INTEGERS)?.map(|attribute| attribute.integers.clone()))
    }

    pub fn floats(self, name: &str) -> Result<Option<Vec<f64>>> {
        Ok(self
            .attribute(name, Attribute::FLOATS)?
            .map(|attribute| attribute.floats.iter().map(|&it| it.into()).collect()))
    }

    /// A list that is an attribute in early opsets, and an input in later ones.
    pub fn list(self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        Ok(self.optional(index)?.map(Array::integers).or(self.integers(name)?))
    }

    /// A number that is an attribute in early opsets, and an input in later ones.
    pub fn number(self, name: &str, index: usize, default: f32) -> Result<f64> {
        match self.optional(index)?.map(|array| &array.values[..]) {
            None => self.float(name, default),
            Some(&[number]) => Ok(number),
            Some(_) => Err(format!("its `{name}` is not a single number")),
        }
    }

    /// An input that is one constant number, and that adds no axes to the node's other input.
    pub fn scalar(self, index: usize) -> Option<f64> {
        let rank = self.operand(usize::from(index == 0)).map_or(0, Operand::rank).max(1);
        self.constant(index).ok().filter(|array| array.len() == 1 && array.rank() <= rank).map(|array| array.values[0])
    }
}
