//! Writes small ONNX models, field by field.

use prost::encoding::{WireType, encode_key, encode_varint};
use shapewise::onnx::{Import, Options};

/// The size of a dynamic axis.
pub const DYNAMIC: i64 = -1;
/// The codes of two element types.
pub const FLOAT: i64 = 1;
pub const INT64: i64 = 7;

fn number(tag: u32, value: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(tag, WireType::Varint, &mut bytes);
    encode_varint(value as u64, &mut bytes);
    bytes
}

fn field(tag: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::bytes::encode(tag, &content.as_ref().to_vec(), &mut bytes);
    bytes
}

fn numbers(tag: u32, values: &[i64]) -> Vec<u8> {
    values.iter().flat_map(|&value| number(tag, value)).collect()
}

fn tensor(name: &str, element: i64, shape: &[i64], bytes: &[u8]) -> Vec<u8> {
    [numbers(1, shape), number(2, element), field(8, name), field(9, bytes)].concat()
}

/// The field of a model that imports the default operators.
pub fn opset_import(version: i64) -> Vec<u8> {
    field(8, number(2, version))
}

pub enum Attribute<'a> {
    Float(&'a str, f32),
    Int(&'a str, i64),
    Text(&'a str, &'a str),
    Ints(&'a str, &'a [i64]),
    Texts(&'a str, &'a [&'a str]),
    Inner(&'a str, Graph),
}

impl Attribute<'_> {
    fn bytes(&self) -> Vec<u8> {
        let (name, kind, value) = match *self {
            Self::Float(name, value) => (name, 1, [&[2 << 3 | 5][..], &value.to_le_bytes()].concat()),
            Self::Int(name, value) => (name, 2, number(3, value)),
            Self::Text(name, value) => (name, 3, field(4, value)),
            Self::Ints(name, values) => (name, 7, numbers(8, values)),
            Self::Texts(name, values) => (name, 8, values.iter().flat_map(|value| field(9, value)).collect()),
            Self::Inner(name, ref graph) => (name, 5, field(6, graph.whole())),
        };
        field(5, [field(1, name), value, number(20, kind)].concat())
    }
}

/// A graph whose output is that of its last node.
#[derive(Clone, Default)]
pub struct Graph {
    bytes: Vec<u8>,
    last: String,
}

impl Graph {
    /// A graph with the input `x`.
    pub fn new(shape: &[i64]) -> Self {
        Self::default().input("x", shape)
    }

    fn with(mut self, tag: u32, parts: &[Vec<u8>]) -> Self {
        self.bytes.extend(field(tag, parts.concat()));
        self
    }

    pub fn input(self, name: &str, shape: &[i64]) -> Self {
        self.typed_input(name, FLOAT, shape)
    }

    /// A dynamic axis is called after its position, so those of several inputs are the same.
    pub fn typed_input(self, name: &str, element: i64, shape: &[i64]) -> Self {
        let axis = |(axis, &size): (usize, &i64)| {
            field(1, if size == DYNAMIC { field(2, format!("n{axis}")) } else { number(1, size) })
        };
        let tensor =
            [number(1, element), field(2, shape.iter().enumerate().flat_map(axis).collect::<Vec<_>>())].concat();
        self.with(11, &[field(1, name), field(2, field(1, tensor))])
    }

    pub fn output(self, name: &str) -> Self {
        self.with(12, &[field(1, name)])
    }

    pub fn floats(self, name: &str, shape: &[i64], values: &[f32]) -> Self {
        let raw: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.raw(name, FLOAT, shape, &raw)
    }

    pub fn raw(self, name: &str, element: i64, shape: &[i64], bytes: &[u8]) -> Self {
        self.with(5, &[tensor(name, element, shape, bytes)])
    }

    pub fn integer(self, name: &str, value: i64) -> Self {
        self.raw(name, INT64, &[], &value.to_le_bytes())
    }

    /// A tensor of zeros with one number at a row-major offset.
    pub fn sparse(self, name: &str, shape: &[i64], offset: i64, value: f32) -> Self {
        let (values, indices) =
            (tensor(name, FLOAT, &[1], &value.to_le_bytes()), tensor("", INT64, &[1], &offset.to_le_bytes()));
        self.with(15, &[field(1, values), field(2, indices), numbers(3, shape)])
    }

    pub fn ones(self, name: &str, shape: &[i64]) -> Self {
        self.floats(name, shape, &vec![1.0; shape.iter().product::<i64>() as usize])
    }

    pub fn integers(self, name: &str, values: &[i64]) -> Self {
        self.with(5, &[number(1, values.len() as i64), number(2, 7), numbers(7, values), field(8, name)])
    }

    pub fn external(self, name: &str, shape: &[i64], entries: &[[&str; 2]]) -> Self {
        let entries = entries.iter().flat_map(|[key, value]| field(13, [field(1, key), field(2, value)].concat()));
        self.with(5, &[numbers(1, shape), number(2, 1), field(8, name), entries.collect(), number(14, 1)])
    }

    /// A node that has the name of its last output. Several are written `a,b`, and a domain as in `com.microsoft/Gelu`.
    pub fn node(mut self, outputs: &str, operator: &str, inputs: &[&str], attributes: &[Attribute]) -> Self {
        let (domain, operator) = operator.split_once('/').unwrap_or(("", operator));
        let outputs: Vec<&str> = if outputs.contains(' ') { vec![outputs] } else { outputs.split(',').collect() };
        let names = |tag, names: &[&str]| names.iter().flat_map(|name| field(tag, name)).collect();
        let attributes = attributes.iter().flat_map(Attribute::bytes).collect();
        self.last = outputs[outputs.len() - 1].into();
        let name = field(3, &self.last);
        self.with(1, &[names(1, inputs), names(2, &outputs), name, field(4, operator), attributes, field(7, domain)])
    }

    fn whole(&self) -> Vec<u8> {
        self.clone().output(&self.last).bytes
    }

    pub fn model(&self, opset: i64) -> Vec<u8> {
        [number(1, 9), field(7, self.whole()), opset_import(opset)].concat()
    }

    pub fn import_with(&self, options: Options) -> Result<Import, String> {
        options.read(&self.model(20), "Net").map_err(|error| error.to_string())
    }

    #[track_caller]
    pub fn import(&self) -> Import {
        Import::from_bytes(&self.model(20), "Net").unwrap()
    }

    #[track_caller]
    pub fn refusal(&self) -> String {
        Import::from_bytes(&self.model(20), "Net").unwrap_err().to_string()
    }
}
