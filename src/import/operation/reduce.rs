//! Sums, means and extremes along axes. On data, each is a pool of whole channels.

use super::window::Pool;
use crate::import::array::Array;
use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::import::operand::Operand;
use crate::import::prelude::*;
use crate::import::value::{Group, Part, Value, size_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Reduction {
    Sum,
    Mean,
    Max,
    Min,
}

impl Operand {
    /// Each of the `axes` gets the size 1.
    pub fn reduced(&self, axes: &[usize], reduction: Reduction) -> Result<Self> {
        let len = axes.iter().map(|&axis| self.shape()[axis]).product::<usize>() as f64;
        let fold = |array: &Array, start, function: fn(f64, f64) -> f64| {
            axes.iter().try_fold(array.clone(), |array, &axis| array.folded(axis, start, function)).map(Self::from)
        };
        match (self, reduction) {
            (_, Reduction::Min) => self.negated()?.reduced(axes, Reduction::Max)?.negated(),
            (Self::Constant(array), Reduction::Sum) => fold(array, 0.0, |a, b| a + b),
            (Self::Constant(array), Reduction::Max) => fold(array, f64::NEG_INFINITY, f64::max),
            (Self::Constant(_), Reduction::Mean) => self.reduced(axes, Reduction::Sum)?.over(&len.into()),
            (Self::Data(value), Reduction::Max) => Ok(pooled(value, axes, Pool::Max)?.into()),
            (Self::Data(value), Reduction::Mean) => Ok(pooled(value, axes, Pool::Mean)?.into()),
            (Self::Data(_), Reduction::Sum) => self.reduced(axes, Reduction::Mean)?.times(&len.into()),
        }
    }
}

fn pooled(value: &Value, axes: &[usize], pool: Pool) -> Result<Value> {
    axes.iter().try_for_each(|&axis| value.check_own(axis))?;
    let is_reduced = |part: &Part| axes.contains(&part.axis);
    let (reduced, kept): (Group, Group) = value.parts.iter().partition(|part| is_reduced(part));
    if reduced.is_empty() {
        return Ok(value.clone());
    }
    let mut groups = value.groups();
    if groups.len() == 3 && groups[2].len() == kept.len() && !groups[2].iter().any(is_reduced) {
        groups.rotate_right(1);
    }
    if groups.len() == 1 || size_of(&groups[0]) != size_of(&kept) || groups[0].iter().any(is_reduced) {
        groups = vec![kept, reduced];
    }
    let input = value.arranged(&groups)?.layer;
    let shape: Vec<usize> =
        (0..value.rank()).map(|axis| if axes.contains(&axis) { 1 } else { value.shape[axis] }).collect();
    groups[1..].iter_mut().for_each(Vec::clear);
    match pool {
        Pool::Max => value.with_output(pool.layer(&input.dims[1..]), &[&input], &shape, &groups),
        _ => value.with_output(Layer::new(Kind::GlobalAvgPool, &[]), &[&input], &shape, &groups[..1]),
    }
}
