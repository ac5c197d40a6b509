//! Borders around axes.

use super::select::{concatenated, indices};
use crate::import::array::{Array, with_size};
use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::import::operand::Operand;
use crate::import::prelude::*;
use crate::import::value::{Along, Side, Value};

/// What a border is made of.
#[derive(Clone, Copy, PartialEq)]
pub enum Fill {
    Number(f64),
    Reflection,
    Edge,
    /// The axis's other end.
    Wrap,
}

/// Adds `before` and `after` entries to an axis.
pub fn padded(operand: &Operand, axis: usize, [before, after]: [usize; 2], fill: Fill) -> Result<Operand> {
    if before + after == 0 {
        return Ok(operand.clone());
    }
    let size = operand.shape()[axis];
    let is_mirrored_once = fill != Fill::Reflection || before.max(after) < size;
    ensure!(is_mirrored_once && (size > 0 || matches!(fill, Fill::Number(_))), "its padding is wider than its input");
    if let Operand::Data(value) = operand {
        if value.is_time(axis) && fill == Fill::Number(0.0) {
            return Ok(value.padded_in_time(axis, before, after)?.into());
        }
        value.check_own(axis)?;
        let kinds = match fill {
            Fill::Number(0.0) => Some([Kind::ZeroPad1d, Kind::ZeroPad]),
            Fill::Reflection => Some([Kind::ReflectionPad1d, Kind::ReflectionPad]),
            Fill::Edge => Some([Kind::ReplicationPad1d, Kind::ReplicationPad]),
            _ => None,
        };
        if let Some(kinds) = kinds {
            return Ok(with_border(value, axis, [before, after], kinds)?.into());
        }
    }
    if let Fill::Number(number) = fill {
        let border = |size| Array::filled(&with_size(operand.shape(), axis, size), number);
        let is_integer = operand.as_constant().is_some_and(|array| array.is_integer);
        let border = |size| Ok::<_, String>(Array { is_integer, ..border(size)? }.into());
        return concatenated(&[border(before)?, operand.clone(), border(after)?], axis);
    }
    let last = size as i64 - 1;
    let source = |index: usize| match (index as i64 - before as i64, fill) {
        (index, Fill::Reflection) => last - (last - index.abs()).abs(),
        (index, Fill::Edge) => index.clamp(0, last),
        (index, _) => index.rem_euclid(last + 1),
    };
    operand.selected(axis, &indices((0..before + size + after).map(|index| source(index) as usize))?)
}

/// Adds a padding layer, for a signal or for a picture. One that padded the picture's other axis takes this one over.
fn with_border(value: &Value, axis: usize, [before, after]: [usize; 2], [signal, picture]: [Kind; 2]) -> Result<Value> {
    let mut along = value.along(axis, Side::Anywhere)?;
    if along.dim == 0 {
        // The first axis is the channels, which no layer pads.
        let mut groups = along.groups;
        if groups.len() == 1 {
            groups.push(Vec::new());
        }
        groups.rotate_right(1);
        along = Along { value: along.value.arranged(&groups)?, groups, axis, dim: 1 };
    }
    let (input, size) = (&along.value.layer, before + value.shape[axis] + after);
    if along.groups.len() == 2 {
        return along.then(Layer::new(signal, &[before, after]), size);
    }
    let (start, end) = (along.dim - 1, along.dim + 1);
    let continues = input.kind == picture && input.size(start) + input.size(end) == 0;
    let mut sides = [0, 1, 2, 3].map(|side| if continues { input.size(side) } else { 0 });
    (sides[start], sides[end]) = (before, after);
    along.then_joining(Layer::new(picture, &sides), &[if continues { &input.inputs[0] } else { input }], size)
}
