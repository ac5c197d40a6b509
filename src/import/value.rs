//! A value of the graph that depends on its inputs.
//!
//! A network works on one sample, with up to three axes. A graph works on a batch, and moves any number of axes about
//! freely. So a value keeps the layer that computes its numbers apart from where the graph has put them. A transpose or
//! reshape changes only the latter, and a layer is added for it only if the next operation cannot do without.

use super::array::{permuted, stride, volume, with_rank, with_size};
use super::layer::Layer;
use super::moves::Permutation;
use super::prelude::*;

pub const MIXES_SAMPLES: &str = "it mixes the samples of a batch";
pub const MIXES_STEPS: &str = "it mixes time steps in a way that a stream cannot";
pub const MOVES_SAMPLES: &str = "it picks, joins or cuts across the samples of a batch";

/// One digit of an index along an axis of the graph: `index / step % size`. Its size is at least 2.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    pub axis: usize,
    pub step: usize,
    pub size: usize,
}

/// The parts that make up one axis of a layer, the slowest first.
pub type Group = Vec<Part>;

pub fn size_of(group: &[Part]) -> usize {
    group.iter().map(|part| part.size).product()
}

impl Part {
    /// A whole axis, unless its size is 1.
    pub fn whole(axis: usize, size: usize) -> Option<Self> {
        (size > 1).then_some(Self { axis, step: 1, size })
    }

    fn end(self) -> usize {
        self.step * self.size
    }

    /// Its pieces between the ends of the `others`, the slowest first, if those divide it.
    fn cut(self, others: &[Self]) -> Option<Group> {
        let ends = others.iter().filter(|other| other.axis == self.axis).flat_map(|other| [other.step, other.end()]);
        let ends: BTreeSet<usize> = ends.chain([self.step, self.end()]).collect();
        let ends: Vec<usize> = ends.range(self.step..=self.end()).copied().collect();
        let piece = |pair: &[usize]| Self { step: pair[0], size: pair[1] / pair[0], ..self };
        ends.windows(2).rev().map(|pair| pair[1].is_multiple_of(pair[0]).then(|| piece(pair))).collect()
    }
}

fn cut(parts: &[Part], others: &[Part]) -> Option<Group> {
    Some(parts.iter().map(|part| part.cut(others)).collect::<Option<Vec<_>>>()?.concat())
}

/// The same parts after the graph's shape changed from `from` to `to`, if the new axes divide them.
fn recut(parts: &[Part], from: &[usize], to: &[usize]) -> Option<Group> {
    // As parts of the one axis of a flat array, neighbours can merge.
    let mut flat: Group = Vec::new();
    for part in parts {
        let part = Part { axis: 0, step: part.step * stride(from, part.axis), ..*part };
        match flat.last_mut() {
            Some(last) if last.step == part.end() => *last = Part { size: last.size * part.size, ..part },
            _ => flat.push(part),
        }
    }
    let axes: Group = (0..to.len()).map(|axis| Part { axis: 0, step: stride(to, axis), size: to[axis] }).collect();
    let within_axis = |part: Part| {
        let axis = axes.iter().position(|axis| axis.step <= part.step)?;
        let divides = part.step.is_multiple_of(axes[axis].step) && axes[axis].end().is_multiple_of(part.end());
        divides.then(|| Part { axis, step: part.step / axes[axis].step, ..part })
    };
    cut(&flat, &axes)?.into_iter().map(within_axis).collect()
}

/// What the graph takes the numbers to be. The network holds them all as floats.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Element {
    /// Wide enough not to overflow, or truth values.
    Integer,
    /// Of 8 or 16 bits.
    NarrowInteger,
    Float,
}

#[derive(Clone)]
pub struct Value {
    pub layer: Rc<Layer>,
    /// The shape that the graph sees.
    pub shape: Vec<usize>,
    /// The digits of a row-major offset into one sample of the layer's output, the slowest first.
    pub parts: Group,
    /// The digits that count samples and time steps, where there are several.
    pub batch: Option<Part>,
    pub time: Option<Part>,
    /// The step of the stream that the value starts with. Steps before the stream's first are zeros of padding.
    pub first_step: i64,
    pub element: Element,
    /// Whether something else reads the layer's output too, so that folding work into it would compute it twice.
    pub is_shared: bool,
}

/// Where among a layer's axes an axis of the graph must be.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    First,
    Last,
    FirstOrLast,
    Anywhere,
}

impl Value {
    /// A layer's output, whose numbers lie in the graph's order.
    pub fn in_order(layer: Rc<Layer>, shape: &[usize], batch: Option<Part>, time: Option<Part>) -> Self {
        let (parts, element) = (Vec::new(), Element::Float);
        let value = Self { layer, shape: shape.into(), parts, batch, time, first_step: 0, element, is_shared: false };
        Self { parts: value.own(0..shape.len()), ..value }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn dims(&self) -> &[usize] {
        &self.layer.dims
    }

    pub fn shared(self) -> Self {
        Self { is_shared: true, ..self }
    }

    pub fn sample_parts(&self) -> Group {
        self.batch.into_iter().chain(self.time).collect()
    }

    /// Whether an axis counts the time steps and nothing else.
    pub fn is_time(&self, axis: usize) -> bool {
        self.time.is_some() && self.time == Part::whole(axis, self.shape[axis])
    }

    /// The parts of some axes that lie within a sample, in the graph's order.
    pub fn own(&self, axes: Range<usize>) -> Group {
        let samples = self.sample_parts();
        let pieces = axes.filter_map(|axis| Part::whole(axis, self.shape[axis])?.cut(&samples)).flatten();
        pieces.filter(|part| !samples.contains(part)).collect()
    }

    /// Refuses to work along an axis that counts samples or time steps.
    pub fn check_own(&self, axis: usize) -> Result<()> {
        ensure!(self.batch.is_none_or(|part| part.axis != axis), "{MIXES_SAMPLES}");
        ensure!(self.time.is_none_or(|part| part.axis != axis), "{MIXES_STEPS}");
        Ok(())
    }

    /// [`check_own`](Self::check_own) for a slice or a join, which a graph for one sample may well make along its batch.
    pub fn check_movable(&self, axis: usize) -> Result<()> {
        self.check_own(axis).map_err(|why| if why == MIXES_SAMPLES { MOVES_SAMPLES.into() } else { why })
    }

    /// Refuses a value that has zeros before the start of its stream, which only a convolution can take.
    pub fn check_unpadded(&self) -> Result<()> {
        ensure!(self.first_step >= 0, "it reads padding along time, which only a causal convolution can absorb");
        Ok(())
    }

    /// Gives the same numbers, in the graph's row-major order, another shape.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        ensure!(volume(shape)? == volume(&self.shape)?, "the shape {:?} cannot become {shape:?}", self.shape);
        let single = |part: Option<Part>, why: &str| match part.map(|part| recut(&[part], &self.shape, shape)) {
            None => Ok(None),
            Some(Some(pieces)) if pieces.len() == 1 => Ok(Some(pieces[0])),
            _ => Err(why.to_string()),
        };
        let (batch, time) = (single(self.batch, MOVES_SAMPLES)?, single(self.time, MIXES_STEPS)?);
        if let Some(parts) = recut(&self.parts, &self.shape, shape) {
            return Ok(Self { shape: shape.into(), parts, batch, time, ..self.clone() });
        }
        let straight = self.arranged(&[self.own(0..self.rank())])?;
        let parts = recut(&straight.parts, &self.shape, shape).ok_or(MOVES_SAMPLES)?;
        Ok(Self { shape: shape.into(), parts, batch, time, ..straight })
    }

    /// Adds axes of size 1 in front.
    pub fn with_rank(&self, rank: usize) -> Result<Self> {
        self.reshaped(&with_rank(&self.shape, rank))
    }

    /// Axis `i` of the result is the axis `order[i]` of this value.
    pub fn transposed(&self, order: &[usize]) -> Result<Self> {
        let shape = permuted(&self.shape, order)?;
        let moved = |part: Part| Part { axis: order.iter().take_while(|&&axis| axis != part.axis).count(), ..part };
        let parts = self.parts.iter().copied().map(moved).collect();
        Ok(Self { shape, parts, batch: self.batch.map(moved), time: self.time.map(moved), ..self.clone() })
    }

    /// Runs an operation along several neighbouring axes as if they were one, which is the first of them.
    pub fn across(&self, axes: Range<usize>, operation: impl FnOnce(&Self) -> Result<Self>) -> Result<Self> {
        axes.clone().try_for_each(|axis| self.check_own(axis))?;
        let merged = [&self.shape[..axes.start], &[volume(&self.shape[axes.clone()])?], &self.shape[axes.end..]];
        operation(&self.reshaped(&merged.concat())?)?.reshaped(&self.shape)
    }

    /// The parts of each of the layer's axes. If its axes do not divide them, they are all one group.
    pub fn groups(&self) -> Vec<Group> {
        let (mut rest, mut groups) = (self.parts.iter().rev().copied().collect::<Group>(), Vec::new());
        for &size in self.dims() {
            let mut group = Vec::new();
            while size_of(&group) < size
                && let Some(part) = rest.pop()
            {
                let room = size / size_of(&group);
                if room.is_multiple_of(part.size) {
                    group.push(part);
                } else if part.size.is_multiple_of(room) {
                    group.push(Part { step: part.end() / room, size: room, ..part });
                    rest.push(Part { size: part.size / room, ..part });
                } else {
                    return vec![self.parts.clone()];
                }
            }
            groups.push(group);
        }
        groups
    }

    /// The same value from a layer whose axes are these groups. Together they must make up a sample.
    pub fn arranged(&self, groups: &[Group]) -> Result<Self> {
        self.arranged_as(groups.concat(), &groups.iter().map(|group| size_of(group)).collect::<Vec<_>>())
    }

    /// The same value from a layer of the shape `dims`, with its parts in the order `wanted`.
    pub fn arranged_as(&self, wanted: Group, dims: &[usize]) -> Result<Self> {
        ensure!(size_of(&wanted) == self.layer.len(), "{MOVES_SAMPLES}");
        let (Some(from), Some(to)) = (cut(&self.parts, &wanted), cut(&wanted, &self.parts)) else {
            let straight = self.own(0..self.rank());
            ensure!(self.parts != straight && wanted != straight, "{MOVES_SAMPLES}");
            return self.arranged(&[straight])?.arranged_as(wanted, dims);
        };
        let order: Option<Vec<usize>> = to.iter().map(|part| from.iter().position(|own| own == part)).collect();
        let sizes: Vec<usize> = from.iter().map(|part| part.size).collect();
        let layer = Permutation::new(&sizes, &order.ok_or(MOVES_SAMPLES)?).apply(&self.layer, dims)?;
        Ok(Self { layer, parts: wanted, ..self.clone() })
    }

    /// The same value from a layer that has an axis of the graph as one of its own, and which of those it is.
    pub fn along(&self, axis: usize, side: Side) -> Result<Along> {
        self.check_own(axis)?;
        let (own, mut groups) = (self.own(axis..axis + 1), self.groups());
        let is_own = |group: &[Part]| cut(&own, group).is_some_and(|pieces| pieces == group);
        let last = groups.len() - 1;
        let is_allowed = |dim: usize| match side {
            Side::First => dim == 0,
            Side::Last => dim == last,
            Side::FirstOrLast => dim == 0 || dim == last,
            Side::Anywhere => true,
        };
        let mut found = (0..groups.len()).find(|&dim| is_allowed(dim) && is_own(&groups[dim]));
        let start = self.parts.iter().take_while(|part| part.axis != axis).count();
        let end = start + self.parts[start..].iter().take_while(|part| part.axis == axis).count();
        if found.is_none() && side == Side::Anywhere && start < end && is_own(&self.parts[start..end]) {
            groups = vec![self.parts[..start].into(), own.clone(), self.parts[end..].into()];
            groups.retain(|group| !group.is_empty());
            found = Some(usize::from(start > 0));
        }
        let dim = found.unwrap_or_else(|| {
            groups.iter_mut().for_each(|group| group.retain(|part| part.axis != axis));
            groups.retain(|group| !group.is_empty());
            if let [_, second, third] = &mut groups[..] {
                second.append(third);
                groups.pop();
            }
            let dim = if matches!(side, Side::Last | Side::FirstOrLast) { groups.len() } else { 0 };
            groups.insert(dim, Vec::new());
            dim
        });
        groups[dim] = own;
        Ok(Along { value: self.arranged(&groups)?, groups, axis, dim })
    }

    /// Adds a layer that leaves each number in its place.
    pub fn then(&self, layer: Layer) -> Result<Self> {
        self.with_layer(layer.taking(&[&self.layer], self.dims())?)
    }

    /// Another layer's output in the place of this one's.
    pub fn with_layer(&self, layer: Rc<Layer>) -> Result<Self> {
        self.check_unpadded()?;
        Ok(Self { layer, element: Element::Float, is_shared: false, ..self.clone() })
    }

    /// The output of a layer whose axes are these groups of the graph's `shape`, for the same samples.
    pub fn with_output(&self, layer: Layer, inputs: &[&Rc<Layer>], shape: &[usize], groups: &[Group]) -> Result<Self> {
        volume(shape)?;
        ensure!(!shape.contains(&0), "its output is empty");
        let dims: Vec<usize> = groups.iter().map(|group| size_of(group)).collect();
        Ok(Self { shape: shape.into(), parts: groups.concat(), ..self.with_layer(layer.taking(inputs, &dims)?)? })
    }
}

/// A value whose layer has the graph's `axis` as its axis `dim`.
pub struct Along {
    pub value: Value,
    pub groups: Vec<Group>,
    pub axis: usize,
    pub dim: usize,
}

impl Along {
    /// The layer's groups if that axis had another size.
    pub fn resized(&self, size: usize) -> Vec<Group> {
        let mut groups = self.groups.clone();
        groups[self.dim] = Part::whole(self.axis, size).into_iter().collect();
        groups
    }

    /// Adds a layer that gives that axis this size.
    pub fn then(&self, layer: Layer, size: usize) -> Result<Value> {
        self.then_joining(layer, &[&self.value.layer], size)
    }

    /// A layer that exists already, and that has this size along that axis.
    pub fn with_known(&self, layer: &Rc<Layer>, size: usize) -> Result<Value> {
        let (shape, parts) = (with_size(&self.value.shape, self.axis, size), self.resized(size).concat());
        Ok(Value { shape, parts, ..self.value.with_layer(layer.clone())?.shared() })
    }

    /// [`then`](Self::then) for a layer with other inputs.
    pub fn then_joining(&self, layer: Layer, inputs: &[&Rc<Layer>], size: usize) -> Result<Value> {
        self.value.with_output(layer, inputs, &with_size(&self.value.shape, self.axis, size), &self.resized(size))
    }
}
