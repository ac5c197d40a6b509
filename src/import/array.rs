//! Arrays whose shapes are known only while importing.

use super::prelude::*;

/// The most numbers in one array, and the most axes.
const LEN_LIMIT: usize = 1 << 27;
const RANK_LIMIT: usize = 8;
/// The most numbers that an array may have beyond those that it is made from, so that a small file stays small.
const GROWTH_LIMIT: usize = 1 << 20;

/// Numbers in row-major order. An `f64` holds any `f32`, and any integer that is small enough to be a size.
#[derive(Clone, Default, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Rc<Vec<f64>>,
    /// Whether division rounds toward zero.
    pub is_integer: bool,
}

fn count_up_to(shape: &[usize], limit: u64) -> Result<usize> {
    ensure!(shape.len() <= RANK_LIMIT, "it has {} axes, and the limit is {RANK_LIMIT}", shape.len());
    let room = shape.iter().fold(1_usize, |room, &size| room.saturating_mul(size.max(1)));
    ensure!(room as u64 <= limit && room < usize::MAX, "the shape {shape:?} passes the limit of {limit} numbers");
    Ok(shape.iter().product())
}

/// How many numbers a tensor or a sample holds, if it is within the limits.
pub fn count(shape: &[usize]) -> Result<usize> {
    count_up_to(shape, LEN_LIMIT as u64)
}

/// [`count`] for all samples and time steps together, which are never stored.
pub fn volume(shape: &[usize]) -> Result<usize> {
    count_up_to(shape, 1 << 50)
}

/// [`count`] for an array that is made from `source` numbers.
pub fn grown(shape: &[usize], source: usize) -> Result<usize> {
    let len = count(shape)?;
    ensure!(
        len <= source + GROWTH_LIMIT,
        "it makes a constant of the shape {shape:?}, and the limit is {GROWTH_LIMIT} numbers more than it is made from"
    );
    Ok(len)
}

/// The distance between neighbours along an axis of a row-major shape.
pub fn stride(shape: &[usize], axis: usize) -> usize {
    shape[axis + 1..].iter().product()
}

/// A shape with another size along one axis.
pub fn with_size(shape: &[usize], axis: usize, size: usize) -> Vec<usize> {
    [&shape[..axis], &[size], &shape[axis + 1..]].concat()
}

/// A shape with axes of size 1 in front, up to `rank`.
pub fn with_rank(shape: &[usize], rank: usize) -> Vec<usize> {
    [&vec![1; rank.saturating_sub(shape.len())], shape].concat()
}

/// The sizes of the axes in `order`, which must list each once.
pub fn permuted(shape: &[usize], order: &[usize]) -> Result<Vec<usize>> {
    let is_permutation = order.len() == shape.len() && (0..shape.len()).all(|axis| order.contains(&axis));
    ensure!(is_permutation, "{order:?} is not an order of {} axes", shape.len());
    Ok(order.iter().map(|&axis| shape[axis]).collect())
}

/// Integers from the file as sizes, each small enough that sums and products of two cannot overflow.
pub fn sizes(integers: &[i64]) -> Result<Vec<usize>> {
    let size = |&integer| usize::try_from(integer).ok().filter(|&size| size <= LEN_LIMIT);
    integers
        .iter()
        .map(|integer| size(integer).ok_or_else(|| format!("{integer} is out of range for a size")))
        .collect()
}

/// A position among `len`, where a negative one counts from the end.
pub fn position(index: i64, len: usize) -> Result<usize> {
    let position = usize::try_from(if index < 0 { index + len as i64 } else { index });
    position.ok().filter(|&position| position < len).ok_or_else(|| format!("the axis or index {index} is out of range"))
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

    pub fn filled(shape: &[usize], value: f64) -> Result<Self> {
        Self::scalar(value).expanded(shape)
    }

    pub fn of_integers(shape: &[usize], values: impl IntoIterator<Item = f64>) -> Self {
        Self { is_integer: true, ..Self::new(shape, values) }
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
        stride(&self.shape, axis)
    }

    /// Whether all of its numbers are finite as `f32`.
    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|&value| (value as f32).is_finite())
    }

    /// Its one value, if all of its numbers are the same.
    pub fn uniform(&self) -> Option<f64> {
        self.values.first().copied().filter(|&first| self.is_all(first))
    }

    pub fn map(&self, function: impl Fn(f64) -> f64) -> Self {
        Self { values: Rc::new(self.values.iter().copied().map(function).collect()), ..self.clone() }
    }

    /// Combines two arrays number by number, with broadcasting.
    pub fn zip(&self, other: &Self, function: impl Fn(f64, f64) -> f64) -> Result<Self> {
        let shape = broadcast(&self.shape, &other.shape)?;
        let len = grown(&shape, self.len().max(other.len()))?;
        let (a, b) = (self.stretched(&shape), other.stretched(&shape));
        let values = (0..len).map(|index| function(a.values[index], b.values[index]));
        Ok(Self { values: Rc::new(values.collect()), ..a })
    }

    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        ensure!(count(shape)? == self.len(), "the shape {:?} cannot become {shape:?}", self.shape);
        Ok(Self { shape: shape.into(), ..self.clone() })
    }

    /// Axis `i` of the result is the axis `order[i]` of this array.
    pub fn transposed(&self, order: &[usize]) -> Result<Self> {
        let shape = permuted(&self.shape, order)?;
        Ok(if order.is_sorted() {
            self.clone()
        } else {
            self.picked(&shape, |axis, index| index * self.stride(order[axis]))
        })
    }

    /// Repeats the array to fill `shape`.
    pub fn expanded(&self, shape: &[usize]) -> Result<Self> {
        ensure!(broadcast(&self.shape, shape)? == shape, "the shape {:?} does not broadcast to {shape:?}", self.shape);
        grown(shape, self.len())?;
        Ok(self.stretched(shape))
    }

    fn stretched(&self, shape: &[usize]) -> Self {
        if shape == self.shape {
            return self.clone();
        }
        let own = |axis: usize| (axis + self.rank()).checked_sub(shape.len()).filter(|&own| self.shape[own] > 1);
        self.picked(shape, |axis, index| own(axis).map_or(0, |own| index * self.stride(own)))
    }

    /// Keeps the given indices of one axis. They must be in range.
    pub fn selected(&self, along: usize, indices: &[usize]) -> Result<Self> {
        let shape = with_size(&self.shape, along, indices.len());
        grown(&shape, self.len())?;
        Ok(self.picked(&shape, |axis, index| self.stride(axis) * if axis == along { indices[index] } else { index }))
    }

    /// Keeps a range of one axis.
    pub fn sliced(&self, axis: usize, range: Range<usize>) -> Result<Self> {
        grown(&[range.len()], self.len())?;
        self.selected(axis, &range.collect::<Vec<_>>())
    }

    /// Folds the numbers along one axis, whose size becomes 1.
    pub fn folded(&self, axis: usize, start: f64, function: impl Fn(f64, f64) -> f64) -> Result<Self> {
        let (shape, size, inner) = (with_size(&self.shape, axis, 1), self.shape[axis], self.stride(axis));
        let lane = |index: usize| (0..size).map(move |along| (index / inner * size + along) * inner + index % inner);
        let values =
            (0..grown(&shape, self.len())?).map(|index| lane(index).map(|at| self.values[at]).fold(start, &function));
        Ok(Self { is_integer: self.is_integer, ..Self::new(&shape, values) })
    }

    /// An array of `shape`, whose numbers lie in this one at the sum of each axis's `offset(axis, index)`.
    fn picked(&self, shape: &[usize], offset: impl Fn(usize, usize) -> usize) -> Self {
        if shape.contains(&0) {
            return Self { shape: shape.into(), values: Rc::default(), ..*self };
        }
        let mut offsets = vec![0];
        for (axis, &size) in shape.iter().enumerate() {
            let mut longer = Vec::with_capacity(offsets.len() * size);
            let own: Vec<usize> = (0..size).map(|index| offset(axis, index)).collect();
            offsets.iter().for_each(|start| longer.extend(own.iter().map(|own| start + own)));
            offsets = longer;
        }
        let values = offsets.into_iter().map(|offset| self.values[offset]);
        Self { shape: shape.into(), values: Rc::new(values.collect()), ..*self }
    }

    /// Lays arrays end to end along an axis. Their other sizes must be the same.
    pub fn joined(parts: &[&Self], axis: usize) -> Result<Self> {
        let shape = with_size(&parts[0].shape, axis, parts.iter().map(|part| part.shape[axis]).sum());
        let distinct: BTreeMap<_, _> = parts.iter().map(|part| (Rc::as_ptr(&part.values), part.len())).collect();
        let mut values = Vec::with_capacity(grown(&shape, distinct.values().sum())?);
        let rows = if shape.contains(&0) { 0 } else { shape[..axis].iter().product() };
        let parts_with_numbers: Vec<_> = parts.iter().filter(|part| part.len() > 0).collect();
        for row in 0..rows {
            for part in &parts_with_numbers {
                values.extend(&part.values[row * (part.len() / rows)..][..part.len() / rows]);
            }
        }
        Ok(Self { shape, values: Rc::new(values), ..*parts[0] })
    }
}
