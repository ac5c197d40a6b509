//! Sums, differences, products and quotients, with broadcasting. With a constant they join the layer before if they can.

use crate::import::array::{Array, broadcast, volume, with_rank};
use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::import::operand::{Operand, common_samples, one_sample};
use crate::import::prelude::*;
use crate::import::value::{Element, Group, Part, Side, Value, size_of};

/// The most channels for which a `Standardize` repeats a single number.
const REPEAT_LIMIT: usize = 4096;

/// `a + b` and the like, for `Add`, `Sub`, `Mul` and `Div`. `label` is the graph's name for a constant's layer.
pub fn binary(kind: Kind, a: &Operand, b: &Operand, label: Option<String>) -> Result<Operand> {
    let (one, minus_one) = (Array::scalar(1.0), Array::scalar(-1.0));
    let (value, scale, shift) = match (kind, a, b) {
        (_, Operand::Constant(a), Operand::Constant(b)) => return Ok(fold(kind, a, b)?.into()),
        (_, Operand::Data(a), Operand::Data(b)) => return Ok(join(kind, a, b)?.into()),
        (Kind::Div, Operand::Constant(a), Operand::Data(b)) => return Ok(join(kind, &compact(a, b)?, b)?.into()),
        (Kind::Sub, Operand::Constant(a), Operand::Data(b)) => (b, minus_one, Some(a.clone())),
        (_, Operand::Data(value), Operand::Constant(constant))
        | (_, Operand::Constant(constant), Operand::Data(value)) => match kind {
            Kind::Add => (value, one, Some(constant.clone())),
            Kind::Sub => (value, one, Some(constant.map(|number| -number))),
            Kind::Mul => (value, constant.clone(), None),
            _ => (value, constant.map(f64::recip), None),
        },
    };
    Ok(affine(value, &scale, shift.as_ref(), label)?.into())
}

macro_rules! operators {
    ($($method:ident $kind:ident),*) => {
        impl Operand {
            $(pub fn $method(&self, other: &Self) -> Result<Self> {
                binary(Kind::$kind, self, other, None)
            })*
        }
    };
}
operators!(plus Add, minus Sub, times Mul, over Div);

impl Operand {
    pub fn negated(&self) -> Result<Self> {
        self.times(&(-1.0).into())
    }

    /// `1 - x`
    pub fn complement(&self) -> Result<Self> {
        Self::from(1.0).minus(self)
    }
}

/// Floats are rounded as the graph's own arithmetic would round them, since sizes are computed this way too.
fn fold(kind: Kind, a: &Array, b: &Array) -> Result<Array> {
    let is_integer = a.is_integer;
    a.zip(b, |a, b| {
        let exact = match kind {
            Kind::Add => a + b,
            Kind::Sub => a - b,
            Kind::Mul => a * b,
            _ => a / b,
        };
        if is_integer { exact.trunc() } else { (exact as f32).into() }
    })
}

/// A constant as a layer beside `value`, without the repeats that broadcasting makes up for.
fn compact(constant: &Array, value: &Value) -> Result<Value> {
    let value = value.with_rank(constant.rank())?;
    Operand::from(without_repeats(constant, &value)?).beside(&value)
}

/// A constant at the rank of `value`, with the size 1 along each of their common axes where it does not change.
fn without_repeats(constant: &Array, value: &Value) -> Result<Array> {
    broadcast(&constant.shape, &value.shape)?;
    ensure!(constant.len() > 0, "its output is empty");
    let mut constant = constant.reshaped(&with_rank(&constant.shape, value.rank()))?;
    for axis in 0..value.rank() {
        if constant.shape[axis] > 1 && value.shape[axis] > 1 {
            let first = constant.selected(axis, &[0])?;
            if constant.zip(&first, |a, b| f64::from(a == b))?.is_all(1.0) {
                constant = first;
            }
        }
    }
    Ok(constant)
}

/// A layer that takes two values, number by number. The smaller is arranged to meet the larger.
fn join(kind: Kind, a: &Value, b: &Value) -> Result<Value> {
    let shape = broadcast(&a.shape, &b.shape)?;
    let (a, b) = (a.with_rank(shape.len())?, b.with_rank(shape.len())?);
    let (batch, time, first_step) = common_samples(&a, &b)?;
    let is_swapped = b.layer.len() > a.layer.len() || a.layer.kind == Kind::Constant;
    let (lead, other) = if is_swapped { (&b, &a) } else { (&a, &b) };

    let has = |value: &Value, part: &Part| value.shape[part.axis] > 1;
    let extra: Group = other.parts.iter().copied().filter(|part| !has(lead, part)).collect();
    let is_mixed = |group: &Group| group.iter().any(|part| has(other, part) != has(other, &group[0]));
    let mut groups = lead.groups();
    if !extra.is_empty() || groups.iter().any(is_mixed) {
        let is_like_first = |part: &Part| has(other, part) == has(other, &lead.parts[0]);
        let (first, second) = lead.parts.iter().copied().partition(is_like_first);
        groups = [first, second, extra].into_iter().filter(|group| !group.is_empty()).collect();
    }
    let arranged = |value: &Value| {
        let own = |group: &Group| group.iter().copied().filter(|part| has(value, part)).collect();
        let own: Vec<Group> = groups.iter().map(own).collect();
        // A vector meets the channels as it is.
        let is_vector = value.dims().len() == 1 && size_of(&own[0]) == value.layer.len() && core::ptr::eq(value, other);
        value.arranged(if is_vector { &own[..1] } else { &own })
    };
    let samples = Value { batch, time, first_step, ..lead.clone() };
    samples.with_output(Layer::new(kind, &[]), &[&arranged(&a)?.layer, &arranged(&b)?.layer], &shape, &groups)
}

/// The constant's number for each index of a layer's axis, if it changes along nothing else.
fn along_group(constant: &Array, value: &Value, group: &[Part]) -> Option<Array> {
    let changes = |part: &&Part| constant.shape[part.axis] > 1;
    let inside: usize = group.iter().filter(changes).map(|part| part.size).product();
    let is_small = size_of(group) <= REPEAT_LIMIT.max(inside) || value.layer.get("weight").is_some();
    if !is_small || inside != one_sample(constant, value).ok()?.len() {
        return None;
    }
    let number = |mut index: usize| {
        let mut offset = 0;
        for part in group.iter().rev() {
            offset += if changes(&part) { index % part.size * part.step * constant.stride(part.axis) } else { 0 };
            index /= part.size;
        }
        constant.values[offset]
    };
    Some(Array::vector((0..size_of(group)).map(number).collect()))
}

/// `y = scale x + shift`: as part of the last layer, or else as a `Standardize`, or else as joins with constants.
pub fn affine(value: &Value, scale: &Array, shift: Option<&Array>, label: Option<String>) -> Result<Value> {
    let value = value.with_rank(scale.rank().max(shift.map_or(0, Array::rank)))?;
    let (scale, has_shift) = (without_repeats(scale, &value)?, shift.is_some());
    let shift = without_repeats(shift.unwrap_or(&Array::scalar(0.0)), &value)?;
    let shape = broadcast(&broadcast(&value.shape, &scale.shape)?, &shift.shape)?;
    let keeps_shape = volume(&shape)? == volume(&value.shape)?;
    let is_identity = keeps_shape && scale.is_all(1.0) && shift.is_all(0.0);
    // A `Standardize` divides, and integers must stay whole.
    let stays_exact = value.element == Element::Float || scale.values.iter().all(|factor| factor.abs() == 1.0);
    let line = |value: &Value, group: &Group| {
        Some([along_group(&scale, value, group)?, along_group(&shift, value, group)?])
            .filter(|_| keeps_shape && stays_exact)
    };

    let groups = value.groups();
    if let Some(dim) = channel_dim(&value.layer, &scale, has_shift).filter(|_| !value.is_shared)
        && (has_shift || !is_identity)
        && groups.len() == value.dims().len()
        && let Some(line) = line(&value, &groups[dim])
        && let Ok(layer) = absorb(Layer::clone(&value.layer).labelled(label), &line, has_shift)
        && let Ok(layer) = layer.taking(&[&value.layer.inputs[0]], value.dims())
    {
        return value.with_layer(layer);
    } else if is_identity {
        return Ok(value);
    }
    for dim in [0, groups.len() - 1] {
        if let Some(line) = line(&value, &groups[dim])
            && let Ok(layer) = absorb(Layer::new(Kind::Standardize, &[line[0].len()]), &line, has_shift)
            && layer.tensors.iter().all(|(_, tensor)| tensor.is_finite())
        {
            let mut groups = groups;
            groups.rotate_right(usize::from(dim > 0));
            return value.arranged(&groups)?.then(layer);
        }
    }
    let joined = |kind, value: Value, constant: &Array, neutral| match constant.is_all(neutral) {
        true if broadcast(&value.shape, &constant.shape)? == value.shape => Ok(value),
        _ => join(kind, &value, &compact(constant, &value)?),
    };
    joined(Kind::Add, joined(Kind::Mul, value, &scale, 1.0)?, &shift, 0.0)
}

/// The axis of a layer's output along which its tensors can take up such a scale and shift.
fn channel_dim(layer: &Layer, scale: &Array, has_shift: bool) -> Option<usize> {
    use Kind::*;
    match layer.kind {
        Conv | Conv1d | BatchNorm | GroupNorm | InstanceNorm | Standardize => Some(0),
        ConvTranspose | ConvTranspose1d if scale.is_all(1.0) => Some(0),
        Dense | LayerNorm | Embedding => Some(layer.dims.len() - 1),
        RmsNorm if !has_shift => Some(layer.dims.len() - 1),
        _ => None,
    }
}

/// The layer followed by a scale and a shift of each of its outputs.
fn absorb(layer: Layer, [scale, shift]: &[Array; 2], has_shift: bool) -> Result<Layer> {
    let own = |name, default| layer.get(name).cloned().unwrap_or_else(|| scale.map(|_| default));
    let (plus, times) = (|a, b| a + b, |a, b| a * b);
    if layer.kind == Kind::Standardize {
        let divisor = own("scale", 1.0).zip(scale, |a, b| a / b)?;
        ensure!(divisor.values.iter().all(|&value| (value as f32).is_normal()), "it scales by zero or by too much");
        let mean = own("mean", 0.0).zip(&shift.zip(&divisor, times)?, |a, b| a - b)?;
        return Ok(layer.tensor("mean", mean).tensor("scale", divisor));
    }
    let mut weight = own("weight", 1.0);
    if layer.kind == Kind::Embedding {
        return Ok(layer.tensor("weight", weight.zip(scale, times)?.zip(shift, plus)?));
    }
    if !scale.is_all(1.0) {
        let rows = weight.values.chunks(weight.len() / scale.len()).zip(scale.values.iter());
        weight = Array::new(&weight.shape, rows.flat_map(|(row, scale)| row.iter().map(move |value| value * scale)));
    }
    let bias = own("bias", 0.0).zip(scale, times)?.zip(shift, plus)?;
    let bias = (has_shift || layer.get("bias").is_some()).then_some(bias);
    Ok(layer.tensor("weight", weight).tensor("bias", bias))
}

/// `x` above zero and `slope x` elsewhere, if the slope changes along one axis at most.
pub fn prelu(value: &Value, slope: &Array, label: Option<String>) -> Result<Option<Value>> {
    ensure!(broadcast(&value.shape, &slope.shape)? == value.shape, "its slope does not fit its input");
    // Slopes that happen to be the same still train apart.
    let slope = slope.reshaped(&with_rank(&slope.shape, value.rank()))?;
    let layer =
        Layer::new(Kind::PRelu, &[slope.len()]).tensor("weight", slope.reshaped(&[slope.len()])?).labelled(label);
    match (0..slope.rank()).find(|&axis| slope.shape[axis] == slope.len()) {
        _ if slope.len() == 1 => value.then(layer).map(Some),
        Some(axis) if value.check_own(axis).is_ok() => value.along(axis, Side::First)?.value.then(layer).map(Some),
        _ => Ok(None),
    }
}
