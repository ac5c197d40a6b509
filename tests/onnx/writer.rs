//! Writes small ONNX models, field by field.

use prost::encoding::{WireType, encode_key, encode_varint};
use shapewise::onnx::Import;

/// The size of a dynamic axis.
pub const DYNAMIC: i64 = -1;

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

pub enum Attribute<'a> {
    Float(&'a str, f32),
    Int(&'a str, i64),
    Text(&'a str, &'a str),
    Ints(&'a str, &'a [i64]),
}

impl Attribute<'_> {
    fn bytes(&self) -> Vec<u8> {
        let (name, kind, value) = match *self {
            Self::Float(name, value) => (name, 1, [&[2 << 3 | 5][..], &value.to_le_bytes()].concat()),
            Self::Int(name, value) => (name, 2, number(3, value)),
            Self::Text(name, value) => (name, 3, field(4, value)),
            Self::Ints(name, values) => (name, 7, numbers(8, values)),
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
        let axis = |&size: &i64| field(1, if size == DYNAMIC { field(2, "n") } else { number(1, size) });
        let tensor = [number(1, 1), field(2, shape.iter().flat_map(axis).collect::<Vec<_>>())].concat();
        self.with(11, &[field(1, name), field(2, field(1, tensor))])
    }

    pub fn output(self, name: &str) -> Self {
        self.with(12, &[field(1, name)])
    }

    pub fn floats(self, name: &str, shape: &[i64], values: &[f32]) -> Self {
        let raw: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.with(5, &[numbers(1, shape), number(2, 1), field(8, name), field(9, raw)])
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

    /// A node that has the name of its output.
    pub fn node(mut self, name: &str, operator: &str, inputs: &[&str], attributes: &[Attribute]) -> Self {
        let inputs = inputs.iter().flat_map(|input| field(1, input)).collect();
        let attributes = attributes.iter().flat_map(Attribute::bytes).collect();
        self.last = name.into();
        self.with(1, &[inputs, field(2, name), field(3, name), field(4, operator), attributes])
    }

    pub fn model(&self, opset: i64) -> Vec<u8> {
        [number(1, 9), field(7, self.clone().output(&self.last).bytes), field(8, number(2, opset))].concat()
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
