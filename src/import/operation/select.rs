//! Taking parts of an axis, repeating them, and laying them side by side.

use crate::import::array::{Array, broadcast, grown, volume, with_size};
use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::import::operand::Operand;
use crate::import::prelude::*;
use crate::import::value::{Along, Group, MIXES_STEPS, Part, Side, Value, size_of};
use crate::shape::MOST_SHAPES;

/// A `Gather` holds its indices as floats, which count exactly up to here.
const INDEX_LIMIT: usize = 1 << 24;
/// The longest axis of a layer that is indexed as it is when an axis of the graph is only a part of it.
const IN_PLACE_LIMIT: usize = 4096;

fn on_axis(layer: Layer, dim: usize) -> Layer {
    layer.option(dim > 0, Kind::Axis, &[dim])
}

impl Operand {
    /// Keeps a range of an axis.
    pub fn sliced(&self, axis: usize, range: Range<usize>) -> Result<Self> {
        self.either(|array| array.sliced(axis, range.clone()), |value| value.sliced(axis, range.clone()))
    }

    /// Keeps the given indices of an axis. They must be in range.
    pub fn selected(&self, axis: usize, indices: &[usize]) -> Result<Self> {
        self.either(|array| array.selected(axis, indices), |value| value.selected(axis, indices))
    }

    /// The numbers at some row-major offsets, as a vector.
    pub fn at_offsets(&self, offsets: &[usize]) -> Result<Self> {
        let flat = self.reshaped(&[volume(self.shape())?])?;
        flat.as_data().map_or(Ok(()), |value| value.check_movable(0))?;
        flat.selected(0, offsets)
    }

    /// Turns an axis round.
    pub fn flipped(&self, axis: usize) -> Result<Self> {
        self.as_data().map_or(Ok(()), |value| value.check_own(axis))?;
        self.selected(axis, &indices((0..self.shape()[axis]).rev())?)
    }

    /// Repeats axes of size 1 to meet `shape`.
    pub fn expanded(&self, shape: &[usize]) -> Result<Self> {
        let shape = broadcast(self.shape(), shape)?;
        let repeat = |value: Value, axis: usize| match value.shape[axis] == shape[axis] {
            true => Ok(value),
            false => value.selected(axis, &indices(core::iter::repeat_n(0, shape[axis]))?),
        };
        self.either(
            |array| array.expanded(&shape),
            |value| (0..shape.len()).try_fold(value.with_rank(shape.len())?, repeat),
        )
    }
}

/// Lists indices, unless they are too many.
pub fn indices(indices: impl ExactSizeIterator<Item = usize>) -> Result<Vec<usize>> {
    grown(&[indices.len()], 0)?;
    Ok(indices.collect())
}

/// The range that a list of indices counts through, if it does.
fn as_range(indices: &[usize]) -> Option<Range<usize>> {
    let range = *indices.first()?..indices[0] + indices.len();
    indices.iter().copied().eq(range.clone()).then_some(range)
}

/// The layer that keeps these indices of its input's axis `dim`.
fn picker(input: &Layer, dim: usize, indices: &[usize]) -> Result<Layer> {
    if let Some(range) = as_range(indices) {
        return Ok(on_axis(Layer::new(Kind::Slice, &[range.start, range.end]), dim));
    }
    ensure!(input.dims[dim] <= INDEX_LIMIT, "it picks from more than the limit of {INDEX_LIMIT} entries");
    let table = Array::vector(indices.iter().map(|&index| index as f64).collect());
    Ok(on_axis(Layer::new(Kind::Gather, &[indices.len()]), dim).tensor("indices", table))
}

impl Value {
    pub fn sliced(&self, axis: usize, range: Range<usize>) -> Result<Self> {
        if range.len() == self.shape[axis] {
            return Ok(self.clone());
        }
        ensure!(!range.is_empty(), "its output is empty");
        if self.is_time(axis) {
            return Ok(self.with_steps(axis, self.first_step + range.start as i64, range.len()));
        }
        self.check_movable(axis)?;
        if let Some(picked) = self.picked_in_place(axis, range.clone())? {
            return Ok(picked);
        }
        let along = self.along(axis, Side::Anywhere)?;
        if let Some(part) = part_of(&along.value.layer, along.dim, &range) {
            return along.with_known(part, range.len());
        }
        if let ([_, features], 0, true) =
            (&along.groups[..], along.dim, range == (self.shape[axis] - 1..self.shape[axis]))
        {
            let (layer, shape) = (Layer::new(Kind::LastStep, &[]), with_size(&self.shape, axis, 1));
            return self.with_output(layer, &[&along.value.layer], &shape, core::slice::from_ref(features));
        }
        along.then(on_axis(Layer::new(Kind::Slice, &[range.start, range.end]), along.dim), range.len())
    }

    /// Another stretch of the same stream.
    pub fn with_steps(&self, axis: usize, first_step: i64, steps: usize) -> Self {
        Self { shape: with_size(&self.shape, axis, steps), time: Part::whole(axis, steps), first_step, ..self.clone() }
    }

    pub fn selected(&self, axis: usize, indices: &[usize]) -> Result<Self> {
        if let Some(range) = as_range(indices) {
            return self.sliced(axis, range);
        }
        self.check_own(axis)?;
        if let Some(picked) = self.picked_in_place(axis, indices.iter().copied())? {
            return Ok(picked);
        }
        let along = self.along(axis, Side::Anywhere)?;
        along.then(picker(&along.value.layer, along.dim, indices)?, indices.len())
    }

    /// Picks from an axis that shares one of the layer's axes with others, as a channel shuffle leaves it.
    fn picked_in_place(
        &self,
        axis: usize,
        indices: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Result<Option<Self>> {
        let (mut groups, size) = (self.groups(), self.shape[axis]);
        let whole = Part::whole(axis, size);
        // An axis of size 1 is repeated behind the one before it, which is how Keras upsamples.
        let before = self.own(0..axis).last().map(|last| (last.axis, last.step));
        let is_before = |part: &Part| Some((part.axis, part.step)) == before;
        let found = groups.iter().enumerate().find_map(|(dim, group)| match whole {
            None => Some((dim, group.iter().position(is_before)? + 1)),
            Some(whole) => Some((dim, group.iter().position(|&part| part == whole)?)).filter(|_| group.len() > 1),
        });
        let Some((dim, position)) = found.filter(|_| groups.len() == self.dims().len()) else { return Ok(None) };
        let own = position..position + whole.iter().len();
        let (outer, inner) = (size_of(&groups[dim][..own.start]), size_of(&groups[dim][own.end..]));
        if outer * inner * size.max(indices.len()) > IN_PLACE_LIMIT {
            return Ok(None);
        }
        let starts = (0..outer).flat_map(|outer| indices.clone().map(move |index| (outer * size + index) * inner));
        let picked: Vec<usize> = starts.flat_map(|start| start..start + inner).collect();
        groups[dim].splice(own, Part::whole(axis, indices.len()));
        let (layer, shape) = (picker(&self.layer, dim, &picked)?, with_size(&self.shape, axis, indices.len()));
        let (layer, input) = as_upsampling(&layer, &self.layer, dim).unwrap_or((layer, &self.layer));
        self.with_output(layer, &[input], &shape, &groups).map(Some)
    }
}

/// The `Upsample` and its input, if a layer repeats the last axis of a signal, or that of a picture whose rows the layer
/// before has repeated as often.
fn as_upsampling<'a>(layer: &Layer, input: &'a Rc<Layer>, dim: usize) -> Option<(Layer, &'a Rc<Layer>)> {
    let scale = |layer: &Layer, size: usize| {
        let indices = layer.get("indices")?;
        let scale = Some(indices.len() / size).filter(|&scale| scale > 1 && scale * size == indices.len())?;
        indices.integers().into_iter().eq((0..indices.len()).map(|index| (index / scale) as i64)).then_some(scale)
    };
    let across = scale(layer, input.dims[dim])?;
    let source = match (input.dims.len(), dim) {
        (2, 1) => input,
        (3, 2) => input.inputs.first().filter(|it| {
            it.dims.len() == 3 && it.dims[1] < input.dims[1] && scale(input, it.dims[1]) == Some(across)
        })?,
        _ => return None,
    };
    Some((Layer::new(Kind::Upsample, &[across]), source))
}

/// Lays operands end to end along an axis.
pub fn concatenated(operands: &[Operand], axis: usize) -> Result<Operand> {
    let outline = |operand: &Operand| (axis < operand.rank()).then(|| with_size(operand.shape(), axis, 1));
    let first = operands.first().and_then(outline).ok_or("it has no inputs")?;
    ensure!(
        operands.iter().all(|operand| outline(operand).as_ref() == Some(&first)),
        "the shapes of its inputs differ"
    );
    let Some(lead) = operands.iter().rev().filter_map(Operand::as_data).max_by_key(|value| value.shape[axis]) else {
        return Ok(Array::joined(&operands.iter().filter_map(Operand::as_constant).collect::<Vec<_>>(), axis)?.into());
    };
    let operands: Vec<&Operand> = operands.iter().filter(|operand| operand.shape()[axis] > 0).collect();
    match operands[..] {
        [only] => return Ok(only.clone()),
        [Operand::Constant(zeros), Operand::Data(stream)] if stream.is_time(axis) && zeros.is_all(0.0) => {
            return Ok(stream.padded_in_time(axis, zeros.shape[axis], 0)?.into());
        }
        _ => {}
    }
    lead.check_movable(axis)?;
    let along = lead.along(axis, Side::Anywhere)?;
    let mut layers = Vec::new();
    for operand in operands {
        let value = operand.meeting(lead)?;
        layers.push(value.arranged(&along.resized(value.shape[axis]))?.layer);
    }
    Ok(match whole_of(&layers, along.dim) {
        Some(whole) => along.with_known(whole, whole.dims[along.dim])?.into(),
        None => side_by_side(&along, layers)?.into(),
    })
}

/// The input of a `Concat` that fills this range of its axis `dim`.
fn part_of<'a>(joined: &'a Layer, dim: usize, range: &Range<usize>) -> Option<&'a Rc<Layer>> {
    let mut end = 0;
    joined.inputs.iter().filter(|_| joined.kind == Kind::Concat).find(|part| {
        end += part.dims[dim];
        part.dims[dim] < joined.dims[dim] && *range == (end - part.dims[dim]..end)
    })
}

/// The layer that these are all the slices of, in order along its axis `dim`.
fn whole_of(slices: &[Rc<Layer>], dim: usize) -> Option<&Rc<Layer>> {
    let (whole, mut end) = (slices[0].inputs.first()?, 0);
    for slice in slices {
        let is_next = slice.kind == Kind::Slice && Rc::ptr_eq(&slice.inputs[0], whole) && slice.size(0) == end;
        (is_next && slice.dims[dim] < whole.dims[dim]).then_some(())?;
        end = slice.size(1);
    }
    (end == whole.dims[dim]).then_some(whole)
}

/// Joins layers along an axis, in rounds of as many as a `Concat` takes.
fn side_by_side(along: &Along, mut layers: Vec<Rc<Layer>>) -> Result<Value> {
    let join = |layers: &[Rc<Layer>]| {
        let size = layers.iter().map(|layer| layer.dims[along.dim]).sum();
        along.then_joining(on_axis(Layer::new(Kind::Concat, &[]), along.dim), &layers.iter().collect::<Vec<_>>(), size)
    };
    while layers.len() > MOST_SHAPES {
        let round =
            |chunk: &[Rc<Layer>]| if let [only] = chunk { Ok(only.clone()) } else { join(chunk).map(|it| it.layer) };
        layers = layers.chunks(MOST_SHAPES).map(round).collect::<Result<_>>()?;
    }
    join(&layers)
}

/// Broadcasts operands to one shape.
pub fn alike<const N: usize>(operands: [&Operand; N]) -> Result<Vec<Operand>> {
    let shape = operands.iter().try_fold(Vec::new(), |shape, operand| broadcast(&shape, operand.shape()))?;
    let lead = operands.iter().filter_map(|operand| operand.as_data()).find(|value| value.shape == shape);
    let whole = |operand: &Operand| match (operand, lead) {
        // Only one sample of a constant is made.
        (Operand::Constant(_), Some(lead)) => spread(operand.beside(lead)?, lead).map(Operand::Data),
        _ => operand.expanded(&shape),
    };
    operands.into_iter().map(whole).collect()
}

/// Repeats a constant's layer until it has the shape and the samples of `lead`.
fn spread(constant: Value, lead: &Value) -> Result<Value> {
    let own = |value: &Value| (0..value.rank()).map(|axis| size_of(&value.own(axis..axis + 1))).collect::<Vec<_>>();
    let tensor = constant.layer.tensors[0].1.reshaped(&own(&constant))?.expanded(&own(lead))?;
    let parts: Group = lead.own(0..lead.rank());
    Ok(Value { parts, ..lead.with_layer(Layer::constant(tensor.reshaped(&[tensor.len()])?)?)? })
}

impl Value {
    /// Puts zeros before a stream and after it. What depends on those after it is refused at the outputs.
    pub fn padded_in_time(&self, axis: usize, before: usize, after: usize) -> Result<Self> {
        ensure!(self.is_time(axis) && (before == 0 || self.first_step <= 0), "{MIXES_STEPS}");
        ensure!(after == 0, "it looks ahead in time, so it cannot stream");
        Ok(self.with_steps(axis, self.first_step - before as i64, before + self.shape[axis]))
    }
}

/// Replaces some numbers of `data`: that at the row-major offset `offsets[i]` by number `i` of `updates`.
pub fn scattered(data: &Operand, offsets: &[usize], updates: &Operand) -> Result<Operand> {
    let len = volume(data.shape())?;
    let mut sources = indices(0..len)?;
    offsets.iter().enumerate().for_each(|(index, &offset)| sources[offset] = len + index);
    let both = concatenated(&[data.reshaped(&[len])?, updates.reshaped(&[offsets.len()])?], 0)?;
    both.selected(0, &sources)?.reshaped(data.shape())
}
