//! Arrays whose shapes are known only while importing.

use super::refusal::{Result, ensure};
use alloc::{format, rc::Rc, vec, vec::Vec};

/// The most numbers in one array, and the most axes.
const LEN_LIMIT: usize = 1 << 27;
const RANK_LIMIT: usize = 8;

/// An offset that stays negative when the offsets of the other axes are added to it.
const OUTSIDE: i64 = i64::MIN / 16;

/// Numbers in row-major order. An `f64` holds any `f32`, and any integer that is small enough to be a size.
#[derive(Clone, Default)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Rc<Vec<f64>>,
    /// Whether division rounds toward zero.
    pub is_integer: bool,
    /// Whether it was computed from the size of a dynamic axis, so that it differs from run to run.
    pub varies: bool,
}

/// How many numbers a shape holds, if it is within the limits.
pub fn count(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= RANK_LIMIT, "it has {} axes, and the limit is {RANK_LIMIT}", shape.len());
    let room = shape.iter().fold(1_usize, |room, &size| room.saturating_mul(size.max(1)));
    ensure!(room <= LEN_LIMIT, "the shape {shape:?} passes the limit of {LEN_LIMIT} numbers");
    Ok(shape.iter().product())
}

/// Integers from the file as sizes, each small enough that sums and products of two cannot overflow.
pub fn sizes(integers: &[i64]) -> Result<Vec<usize>> {
    let size = |&integer| usize::try_from(integer).ok().filter(|&size| size <= LEN_LIMIT);
    integers
        .iter()
        .map(|integer| size(integer).ok_or_else(|| format!("{integer} is out of range for a size")))
        .collect()
}

/// A place among `len`, where a negative one counts from the end.
pub fn position(index: i64, len: usize) -> Result<usize> {
    let place = usize::try_from(if index < 0 { index + len as i64 } else { index });
    place.ok().filter(|&place| place < len).ok_or_else(|| format!("the axis or index {index} is out of range"))
}

/// The shape that NumPy's broadcasting gives to two others.
pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let size = |shape: &[usize], back: usize| shape.iter().rev().nth(back).copied().unwrap_or(1);
    let joined = |back| match (size(a, back), size(b, back)) {
        (1, size) | (size, 1) => Ok(size),
        (first, second) if first == second => Ok(first),
        _ => Err(format!("the shapes {a:?} and {b:?} do not broadcast")),
    };
    (0..a.len().max(b.len())).rev().map(joined).collect()
}

impl Array {
    pub fn new(shape: &[usize], values: impl IntoIterator<Item = f64>) -> Self {
        Self { shape: shape.into(), values: Rc::new(values.into_iter().collect()), ..Self::default() }
    }

    pub fn scalar(value: f64) -> Self {
        Self::new(&[], [value])
    }

    pub fn vector(values: Vec<f64>) -> Self {
        Self::new(&[values.len()], values)
    }

    /// 0, 1, 2 and so on.
    pub fn counting(shape: &[usize]) -> Result<Self> {
        Ok(Self::new(shape, (0..count(shape)?).map(|place| place as f64)))
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn integers(&self) -> Vec<i64> {
        self.values.iter().map(|&value| value as i64).collect()
    }

    pub fn is_all(&self, value: f64) -> bool {
        self.values.iter().all(|&own| own == value)
    }

    /// The distance between neighbours along an axis.
    pub fn stride(&self, axis: usize) -> usize {
        self.shape[axis + 1..].iter().product()
    }

    pub fn map(&self, function: impl Fn(f64) -> f64) -> Self {
        Self { values: Rc::new(self.values.iter().copied().map(function).collect()), ..self.clone() }
    }

    /// Combines two arrays number by number, with broadcasting.
    pub fn zip(&self, other: &Self, function: impl Fn(f64, f64) -> f64) -> Result<Self> {
        let shape = broadcast(&self.shape, &other.shape)?;
        let (a, b) = (self.expanded(&shape)?, other.expanded(&shape)?);
        let values = a.values.iter().zip(b.values.iter()).map(|(&a, &b)| function(a, b));
        Ok(Self { values: Rc::new(values.collect()), varies: a.varies || b.varies, ..a })
    }

    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        ensure!(count(shape)? == self.len(), "the shape {:?} cannot become {shape:?}", self.shape);
        Ok(Self { shape: shape.into(), ..self.clone() })
    }

    /// Axis `i` of the result is the axis `order[i]` of this array.
    pub fn transposed(&self, order: &[usize]) -> Result<Self> {
        let is_permutation = order.len() == self.rank() && (0..self.rank()).all(|axis| order.contains(&axis));
        ensure!(is_permutation, "{order:?} is not an order of {} axes", self.rank());
        let shape: Vec<usize> = order.iter().map(|&axis| self.shape[axis]).collect();
        self.picked(&shape, 0.0, |axis, index| Some(index * self.stride(order[axis])))
    }

    /// Repeats the array to fill `shape`.
    pub fn expanded(&self, shape: &[usize]) -> Result<Self> {
        ensure!(broadcast(&self.shape, shape)? == shape, "the shape {:?} does not broadcast to {shape:?}", self.shape);
        let own = |axis: usize| (axis + self.rank()).checked_sub(shape.len()).filter(|&own| self.shape[own] > 1);
        self.picked(shape, 0.0, |axis, index| Some(own(axis).map_or(0, |own| index * self.stride(own))))
    }

    /// Keeps the given indices of one axis. They must be in range.
    pub fn selected(&self, along: usize, indices: &[usize]) -> Result<Self> {
        let mut shape = self.shape.clone();
        shape[along] = indices.len();
        self.picked(&shape, 0.0, |axis, index| {
            Some(self.stride(axis) * if axis == along { indices[index] } else { index })
        })
    }

    /// Surrounds each axis with `fill`, `[before, after]` times.
    pub fn padded(&self, pads: &[[usize; 2]], fill: f64) -> Result<Self> {
        let shape: Vec<usize> =
            self.shape.iter().zip(pads).map(|(size, [before, after])| before + size + after).collect();
        self.picked(&shape, fill, |axis, index| {
            let own = index.checked_sub(pads[axis][0]).filter(|&own| own < self.shape[axis])?;
            Some(own * self.stride(axis))
        })
    }

    /// An array of `shape`, whose numbers lie in this one at the sum of each axis's `offset(axis, index)`.
    fn picked(&self, shape: &[usize], fill: f64, offset: impl Fn(usize, usize) -> Option<usize>) -> Result<Self> {
        count(shape)?;
        let mut places = vec![0];
        for (axis, &size) in shape.iter().enumerate() {
            let offsets: Vec<i64> =
                (0..size).map(|index| offset(axis, index).map_or(OUTSIDE, |at| at as i64)).collect();
            places = places.iter().flat_map(|place| offsets.iter().map(move |offset| place + offset)).collect();
        }
        let values = places.into_iter().map(|place| usize::try_from(place).map_or(fill, |place| self.values[place]));
        Ok(Self { shape: shape.into(), values: Rc::new(values.collect()), ..*self })
    }

    /// Lays arrays end to end along an axis.
    pub fn joined(parts: &[&Self], axis: i64) -> Result<Self> {
        let first = *parts.first().ok_or("it has no inputs")?;
        let (axis, mut shape) = (position(axis, first.rank())?, first.shape.clone());
        let fits = |part: &&Self| {
            part.rank() == first.rank() && (0..first.rank()).all(|at| at == axis || part.shape[at] == first.shape[at])
        };
        ensure!(parts.iter().all(fits), "the shapes of its inputs differ");
        shape[axis] = parts.iter().map(|part| part.shape[axis]).sum();
        let (mut values, rows) = (Vec::with_capacity(count(&shape)?), shape[..axis].iter().product());
        for row in 0..rows {
            parts.iter().for_each(|part| values.extend(&part.values[row * (part.len() / rows)..][..part.len() / rows]));
        }
        Ok(Self { shape, values: Rc::new(values), varies: parts.iter().any(|part| part.varies), ..*first })
    }
}
