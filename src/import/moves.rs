//! The layers that only put a sample's numbers in another shape or order.

use super::array::Array;
use super::kind::Kind;
use super::layer::Layer;
use super::prelude::*;

/// Adds a layer that moves numbers.
fn moved(input: &Rc<Layer>, layer: Layer, dims: &[usize]) -> Result<Rc<Layer>> {
    // A scaling of a whole picture reads better once the true channels are first.
    let is_uniform = input.kind == Kind::Standardize && input.tensors.iter().all(|(_, it)| it.uniform().is_some());
    if !is_uniform || dims[0] >= input.dims[0] {
        return layer.taking(&[input], dims);
    }
    let mut scaling = Layer::new(Kind::Standardize, &dims[..1]).labelled(input.label.clone());
    scaling.tensors =
        input.tensors.iter().map(|(name, it)| (*name, Array::vector(it.values[..dims[0]].into()))).collect();
    scaling.taking(&[&layer.taking(&[&input.inputs[0]], dims)?], dims)
}

/// Gives a sample the shape `dims`, which holds as many numbers.
pub fn reshaped(input: &Rc<Layer>, dims: &[usize]) -> Result<Rc<Layer>> {
    match (input.kind, dims) {
        _ if dims == input.dims => Ok(input.clone()),
        (Kind::Flatten | Kind::Reshape, _) => reshaped(&input.inputs[0], dims),
        (Kind::Constant, _) => Layer::constant(input.tensors[0].1.reshaped(dims)?),
        (_, [_]) => moved(input, Layer::new(Kind::Flatten, &[]), dims),
        _ => moved(input, Layer::new(Kind::Reshape, dims), dims),
    }
}

/// A sample as an array with these `sizes`, and the `order` that its axes are to have.
#[derive(PartialEq)]
pub struct Permutation {
    sizes: Vec<usize>,
    order: Vec<usize>,
}

impl Permutation {
    /// Axes of size 1 are dropped, and those that stay neighbours become one.
    pub fn new(sizes: &[usize], order: &[usize]) -> Self {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for &axis in order.iter().filter(|&&axis| sizes[axis] > 1) {
            match runs.last_mut() {
                Some(run) if run.end <= axis && sizes[run.end..axis].iter().all(|&size| size == 1) => {
                    run.end = axis + 1
                }
                _ => runs.push(axis..axis + 1),
            }
        }
        let order = runs.iter().map(|run| runs.iter().filter(|other| other.start < run.start).count()).collect();
        runs.sort_by_key(|run| run.start);
        Self { sizes: runs.into_iter().map(|run| sizes[run].iter().product()).collect(), order }
    }

    /// Adds the layers that do it, and that give `dims`.
    pub fn apply(&self, input: &Rc<Layer>, dims: &[usize]) -> Result<Rc<Layer>> {
        let (sizes, order) = (&self.sizes[..], &self.order[..]);
        let output = match *sizes {
            [] | [_] => input.clone(),
            _ if input.kind == Kind::Constant => {
                return Layer::constant(input.tensors[0].1.reshaped(sizes)?.transposed(order)?.reshaped(dims)?);
            }
            [rows, columns] => transposed(input, rows, columns)?,
            _ => match self.shuffle(&input.dims, dims) {
                Some(shuffle) => shuffle.taking(&[input], dims)?,
                None if sizes.len() == 3 => {
                    let permuted = [0, 1, 2].map(|axis| sizes[order[axis]]);
                    Layer::new(Kind::Permute, order).taking(&[&reshaped(input, sizes)?], &permuted)?
                }
                None => return self.apply_in_steps(input, dims),
            },
        };
        reshaped(&output, dims)
    }

    /// Brings the first axis that is out of order to its position, by turning those from there on. Then it goes on.
    fn apply_in_steps(&self, input: &Rc<Layer>, dims: &[usize]) -> Result<Rc<Layer>> {
        let (first, rank) = (usize::from(self.order[0] == 0), self.order.len());
        let turned: Vec<usize> = (0..first).chain(self.order[first]..rank).chain(first..self.order[first]).collect();
        let sizes: Vec<usize> = turned.iter().map(|&axis| self.sizes[axis]).collect();
        let rest: Vec<usize> = self.order.iter().filter_map(|axis| turned.iter().position(|own| own == axis)).collect();
        Self::new(&sizes, &rest).apply(&Self::new(&self.sizes, &turned).apply(input, &[input.len()])?, dims)
    }

    /// The layer for pictures that does it, if there is one.
    fn shuffle(&self, from: &[usize], to: &[usize]) -> Option<Layer> {
        let (&[channels, rows, columns], &[new_channels, new_rows, new_columns]) = (from, to) else { return None };
        let (up, down, groups) = (new_rows / rows, rows / new_rows, self.sizes[0]);
        let (kind, size, sizes, order): (_, _, &[usize], &[usize]) = if [new_rows, new_columns] == [rows, columns] {
            (Kind::ChannelShuffle, groups, &[groups, channels / groups, rows * columns], &[1, 0, 2])
        } else if [new_rows, new_columns] == [up * rows, up * columns] {
            (Kind::PixelShuffle, up, &[new_channels, up, up, rows, columns], &[0, 3, 1, 4, 2])
        } else if [rows, columns] == [down * new_rows, down * new_columns] {
            (Kind::PixelUnshuffle, down, &[channels, new_rows, down, new_columns, down], &[0, 2, 4, 1, 3])
        } else {
            return None;
        };
        (Self::new(sizes, order) == *self).then(|| Layer::new(kind, &[size]))
    }
}

/// Transposes each sample as a matrix.
fn transposed(input: &Rc<Layer>, rows: usize, columns: usize) -> Result<Rc<Layer>> {
    let mut dims = input.dims.clone();
    let (kind, inverse) = if dims.last() == Some(&columns) {
        dims.rotate_right(1);
        (Kind::ChannelsFirst, Kind::ChannelsLast)
    } else if dims[0] == rows {
        dims.rotate_left(1);
        (Kind::ChannelsLast, Kind::ChannelsFirst)
    } else {
        return transposed(&reshaped(input, &[rows, columns])?, rows, columns);
    };
    let undoes = input.kind == inverse || input.kind == kind && dims.len() == 2;
    if undoes { Ok(input.inputs[0].clone()) } else { moved(input, Layer::new(kind, &[]), &dims) }
}
