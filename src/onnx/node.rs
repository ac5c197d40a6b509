//! A node of the graph, with what is known about its inputs.

use super::array::Array;
use super::flow::{Flow, PADDING};
use super::graph::Graph;
use super::proto::{self, Attribute};
use super::refusal::{Result, ensure, quoted};
use alloc::{format, string::String, vec::Vec};
use std::collections::HashMap;

/// What stops a node that reads an unknown value. It is not reported, but what the node found before that is.
pub const UNKNOWN_INPUT: &str = "it follows a node that was refused";

#[derive(Clone)]
pub enum Value {
    Constant(Array),
    Flow(Flow),
    /// It comes from a node that was refused.
    Unknown,
}

impl From<Flow> for Value {
    fn from(flow: Flow) -> Self {
        Self::Flow(flow)
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Self {
        Self::Constant(array)
    }
}

impl Value {
    /// The flow, which must have no padding in it.
    pub fn flow(&self) -> Result<Flow> {
        let Self::Flow(flow) = self else { return Err("it has a constant where the data should be".into()) };
        let is_padded = flow.places.values.contains(&PADDING);
        ensure!(!is_padded, "it reads the result of a `Pad`, which only a convolution or a pool can absorb");
        Ok(flow.clone())
    }
}

/// The samples that the graph's input holds. The one at step `t` of sequence `b` has the number `t * batch + b`.
#[derive(Clone, Copy)]
pub struct Samples {
    pub batch: usize,
    pub steps: usize,
    /// Whether either size is a stand-in for a dynamic one.
    pub is_dynamic: bool,
    /// Whether `steps` is.
    pub has_dynamic_steps: bool,
}

/// The values that have been computed so far.
pub struct Scope<'a> {
    pub graph: &'a Graph<'a>,
    pub samples: Samples,
    pub values: HashMap<&'a str, Value>,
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
        self.scope.graph.opset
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

    pub fn value(self, index: usize) -> Result<&'scope Value> {
        match self.scope.values.get(self.name(index)).filter(|_| self.has(index)) {
            None => Err(format!("it lacks its input number {index}")),
            Some(Value::Unknown) => Err(UNKNOWN_INPUT.into()),
            Some(value) => Ok(value),
        }
    }

    pub fn flow(self, index: usize) -> Result<Flow> {
        self.value(index)?.flow()
    }

    /// A constant input, which may have been computed from the size of a dynamic axis.
    pub fn shape_input(self, index: usize) -> Result<&'scope Array> {
        match self.value(index)? {
            Value::Constant(array) => Ok(array),
            _ => Err(format!("its input {} must be a constant", quoted(self.name(index)))),
        }
    }

    /// An input that is the same in every run.
    pub fn constant(self, index: usize) -> Result<&'scope Array> {
        let array = self.shape_input(index)?;
        ensure!(!array.varies, "its input {} depends on a dynamic shape", quoted(self.name(index)));
        Ok(array)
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

    /// An input that is one constant number.
    pub fn scalar(self, index: usize) -> Option<f64> {
        self.constant(index).ok().filter(|array| array.len() == 1 && array.rank() <= 1).map(|array| array.values[0])
    }
}
