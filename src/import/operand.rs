//! What an operation takes and gives: numbers that are known while importing, or a value.

use super::array::{Array, stride, with_rank};
use super::kind::Kind;
use super::layer::Layer;
use super::prelude::*;
use super::value::{Element, MIXES_STEPS, MOVES_SAMPLES, Part, Value};

#[derive(Clone)]
pub enum Operand {
    Constant(Array),
    Data(Value),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Data(value)
    }
}

impl From<Array> for Operand {
    fn from(array: Array) -> Self {
        Self::Constant(array)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        Array::scalar(number).into()
    }
}

impl Operand {
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Constant(array) => &array.shape,
            Self::Data(value) => &value.shape,
        }
    }

    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    pub fn as_data(&self) -> Option<&Value> {
        if let Self::Data(value) = self { Some(value) } else { None }
    }

    pub fn as_constant(&self) -> Option<&Array> {
        if let Self::Constant(array) = self { Some(array) } else { None }
    }

    pub fn data(&self) -> Result<&Value> {
        self.as_data().ok_or_else(|| "it has a constant where the data should be".into())
    }

    /// Applies whichever of two forms of an operation fits.
    pub fn either(
        &self,
        on_constant: impl FnOnce(&Array) -> Result<Array>,
        on_data: impl FnOnce(&Value) -> Result<Value>,
    ) -> Result<Self> {
        match self {
            Self::Constant(array) => on_constant(array).map(Self::Constant),
            Self::Data(value) => on_data(value).map(Self::Data),
        }
    }

    pub fn element(&self) -> Element {
        match self {
            Self::Constant(array) if array.is_integer => Element::Integer,
            Self::Constant(_) => Element::Float,
            Self::Data(value) => value.element,
        }
    }

    pub fn with_element(self, element: Element) -> Self {
        match self {
            Self::Constant(array) => Array { is_integer: element != Element::Float, ..array }.into(),
            Self::Data(value) => Value { element, ..value }.into(),
        }
    }

    /// The operand, to be used more than once.
    pub fn shared(&self) -> Self {
        self.as_data().map_or_else(|| self.clone(), |value| value.clone().shared().into())
    }

    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        self.either(|array| array.reshaped(shape), |value| value.reshaped(shape))
    }

    pub fn transposed(&self, order: &[usize]) -> Result<Self> {
        self.either(|array| array.transposed(order), |value| value.transposed(order))
    }

    /// The operand as a value beside `other`, which has at least as many axes. A constant becomes a layer.
    pub fn beside(&self, other: &Value) -> Result<Value> {
        let array = match self {
            Self::Data(value) => return value.with_rank(other.rank()),
            Self::Constant(array) => array.reshaped(&with_rank(&array.shape, other.rank()))?,
        };
        let sample = one_sample(&array, other)?;
        let [batch, time] = [other.batch, other.time].map(|part| part.filter(|part| array.shape[part.axis] > 1));
        let value = Value::in_order(Layer::constant(sample)?, &array.shape, batch, time);
        Ok(Value { first_step: other.first_step.max(0), ..value })
    }

    /// [`beside`](Self::beside) for a layer that stretches nothing, so that both must hold the same samples.
    pub fn meeting(&self, other: &Value) -> Result<Value> {
        let value = self.beside(other)?;
        common_samples(other, &value)?;
        ensure!(value.batch == other.batch, "{MOVES_SAMPLES}");
        Ok(value)
    }
}

/// The numbers that a constant of the same rank as `value` has for each sample, if they are the same for all.
pub fn one_sample(constant: &Array, value: &Value) -> Result<Array> {
    let mut parts = value.sample_parts();
    parts.retain(|part| constant.shape[part.axis] > 1);
    ensure!(parts.iter().all(|part| constant.shape[part.axis] == value.shape[part.axis]), "{MOVES_SAMPLES}");
    let inner = |part: &Part| part.step * stride(&constant.shape, part.axis);
    parts.sort_by_key(|part| core::cmp::Reverse(inner(part)));
    parts.iter().try_fold(constant.reshaped(&[constant.len()])?, |flat, part| {
        let samples = flat.reshaped(&[flat.len() / part.size / inner(part).max(1), part.size, inner(part)])?;
        let first = samples.selected(1, &[0])?;
        let is_same = samples.zip(&first, |a, b| f64::from(a.total_cmp(&b).is_eq()))?.is_all(1.0);
        ensure!(is_same, "its constant differs between samples or time steps");
        first.reshaped(&[first.len()])
    })
}

/// The samples and time steps of what is computed from two values of one rank: its `batch`, `time` and `first_step`.
///
/// A value without a batch serves every sample, and a constant serves every time step too.
pub fn common_samples(a: &Value, b: &Value) -> Result<(Option<Part>, Option<Part>, i64)> {
    let meets = |part: Option<Part>, own: Option<Part>, other: &Value| {
        part == own || part.is_none_or(|part| own.is_none() && other.shape[part.axis] == 1)
    };
    ensure!(meets(a.batch, b.batch, b) && meets(b.batch, a.batch, a), "{MOVES_SAMPLES}");
    let (is_a_constant, is_b_constant) = (a.layer.kind == Kind::Constant, b.layer.kind == Kind::Constant);
    let are_steps_same = a.time == b.time && a.first_step == b.first_step;
    let serves_all = (is_a_constant || is_b_constant) && meets(a.time, b.time, b) && meets(b.time, a.time, a);
    ensure!(are_steps_same || serves_all, "{MIXES_STEPS}");
    a.check_unpadded().and(b.check_unpadded())?;
    Ok((a.batch.or(b.batch), a.time.or(b.time), if is_a_constant { b.first_step } else { a.first_step }))
}
