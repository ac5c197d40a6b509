//! Convolution: the sizes, the padding, and the choice of method.
//!
//! Pictures are `[sample][row][column][channel]` and weights are `[row][column][input][output]`.

pub use super::picks::Picks;
use super::walk::Walk;
use super::{Constant, Fixed, Plan, Varying, Vector, depthwise, direct, kernel, max, picks, winograd};
use crate::Real;
use crate::shape::Slide;
use bytemuck::fill_zeroes;
use core::marker::PhantomData;

#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    pub inputs: usize,
    pub outputs: usize,
    pub groups: usize,
    pub rows: Slide,
    pub columns: Slide,
}

/// Where the sizes of a convolution come from.
pub trait Geometry {
    const CONVOLUTION: Convolution;
}

/// Room for intermediate results, in numbers.
#[derive(Clone, Copy)]
pub struct Room {
    pub per_sample: usize,
    pub shared: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Direct,
    Depthwise,
    Winograd,
}

impl Convolution {
    /// The input and output channels of one group.
    #[inline(always)]
    pub const fn group(&self) -> [usize; 2] {
        [self.inputs / max(self.groups, 1), self.outputs / max(self.groups, 1)]
    }

    /// How many inputs each output depends on.
    #[inline(always)]
    pub const fn fan_in(&self) -> usize {
        self.rows.taps * self.columns.taps * self.group()[0]
    }

    /// Whether the channels on both sides fill whole vectors of 16 lanes.
    pub(super) const fn is_wide(&self) -> bool {
        let [inputs, outputs] = self.group();
        inputs.is_multiple_of(16) && outputs.is_multiple_of(16)
    }

    pub const fn weight_count(&self) -> usize {
        self.fan_in() * self.outputs
    }

    const fn input_len(&self) -> usize {
        self.rows.input * self.columns.input * self.inputs
    }

    /// The length of a padded row, and of a padded sample.
    #[inline(always)]
    pub(super) const fn padded(&self) -> [usize; 2] {
        [self.columns.padded() * self.inputs, self.rows.padded() * self.columns.padded() * self.inputs]
    }

    #[inline(always)]
    pub const fn method(&self) -> Method {
        if self.groups > 1 && self.groups == self.inputs && self.groups == self.outputs {
            Method::Depthwise
        } else if winograd::suits(self) {
            Method::Winograd
        } else {
            Method::Direct
        }
    }

    /// The convolution as its method sees it, which may pad further than the layer does.
    #[inline(always)]
    pub const fn extended(&self) -> Self {
        if matches!(self.method(), Method::Winograd) { winograd::in_whole_tiles(self) } else { *self }
    }

    /// The room for a padded copy of one sample, if it needs one.
    const fn copy_len(&self) -> usize {
        let len = self.extended().padded()[1];
        if len > self.input_len() { len.next_multiple_of(16) } else { 0 }
    }

    pub const fn forward_room(&self) -> Room {
        match self.method() {
            Method::Direct => Room { per_sample: self.copy_len() + direct::forward_room(self), shared: 0 },
            Method::Depthwise => Room { per_sample: 0, shared: 0 },
            Method::Winograd => Room { per_sample: self.copy_len(), shared: winograd::room(self) },
        }
    }

    pub const fn backward_room(&self) -> Room {
        let shared = match self.method() {
            Method::Direct => direct::backward_room(self),
            Method::Depthwise => self.weight_count(),
            Method::Winograd => winograd::room(self),
        };
        Room { per_sample: self.copy_len(), shared }
    }

    /// The room of a backward pass from [`Picks`].
    pub const fn sparse_room(&self) -> Room {
        Room { per_sample: self.copy_len(), shared: picks::room(self) }
    }

    /// Whether its gradient is best given as [`Picks`], if a max pool follows.
    pub const fn takes_picks(&self) -> bool {
        picks::suits(self)
    }

    /// The start of each window in the padded input.
    #[inline(always)]
    pub(super) const fn windows(&self) -> Walk {
        let [across, down] = self.window_steps();
        Walk::nested([self.columns.output(), self.rows.output()], [across, down, self.padded()[1]])
    }

    /// The distances between neighbouring windows: across, then down.
    #[inline(always)]
    pub(super) const fn window_steps(&self) -> [usize; 2] {
        [self.columns.stride * self.inputs, self.rows.stride * self.padded()[0]]
    }

    /// The distances between the taps of a window: across, then down.
    #[inline(always)]
    pub(super) const fn tap_steps(&self) -> [usize; 2] {
        [self.columns.dilation * self.inputs, self.rows.dilation * self.padded()[0]]
    }

    /// How much of the padded input a window stretches over.
    #[inline(always)]
    pub(super) const fn extent(&self) -> usize {
        let [across, down] = self.tap_steps();
        (self.rows.taps - 1) * down + (self.columns.taps - 1) * across + self.inputs
    }
}

/// The plan of kernels that take all the sizes.
pub(super) struct Whole<G>(PhantomData<G>);

impl<G: Geometry> Constant<Convolution> for Whole<G> {
    const VALUE: Convolution = G::CONVOLUTION;
    const SMALL: bool = true;
    const WIDE: bool = G::CONVOLUTION.is_wide();
}

/// Calls one of three functions, and compiles only that one.
macro_rules! by_method {
    ($geometry:ty, ($($argument:ident: $kind:ty),*), $direct:expr, $depthwise:expr, $winograd:expr $(,)?) => {{
        let method: fn($($kind),*) = const {
            match <$geometry>::CONVOLUTION.method() {
                Method::Direct => $direct as fn($($kind),*),
                Method::Depthwise => $depthwise,
                Method::Winograd => $winograd,
            }
        };
        method($($argument),*)
    }};
}

/// `y = bias + weights ⋆ x`. An empty bias counts as zeros.
#[inline(always)]
pub fn forward<G: Geometry, T: Real>(x: &[T], weights: &[T], bias: &[T], y: &mut [T], room: &mut [T]) {
    let (x, room) =
        if const { G::CONVOLUTION.forward_room().per_sample > 0 } { pad::<G, T>(x, room) } else { (x, room) };
    by_method!(
        G,
        (x: &[T], weights: &[T], bias: &[T], y: &mut [T], room: &mut [T]),
        direct::forward::<G, T>,
        |x, weights, bias, y, _| depthwise::forward(Fixed::<Whole<G>>::PLAN, x, weights, bias, y),
        winograd::forward::<G, T>,
    );
}

/// Adds the gradient of the weights: for each, the sum of the inputs that it met times the gradients that it fed.
#[inline(always)]
pub fn add_weight_gradient<G: Geometry, T: Real>(x: &[T], dy: &[T], gradient: &mut [T], room: &mut [T]) {
    let (x, room) = pad::<G, T>(x, room);
    by_method!(
        G,
        (x: &[T], dy: &[T], gradient: &mut [T], room: &mut [T]),
        direct::add_weight_gradient::<G, T>,
        |x, dy, gradient, room| depthwise::add_weight_gradient(Fixed::<Whole<G>>::PLAN, x, dy, gradient, room),
        winograd::add_weight_gradient::<G, T>,
    );
}

/// [`add_weight_gradient`] for the gradient that a max pool hands back.
#[inline(always)]
pub fn add_picked_weight_gradient<G: Geometry, T: Real>(x: &[T], picks: Picks<T>, gradient: &mut [T], room: &mut [T]) {
    let (x, room) = pad::<G, T>(x, room);
    picks::add_weight_gradient(Fixed::<Whole<G>>::PLAN, x, picks, gradient, room);
}

/// [`input_gradient`] for the gradient that a max pool hands back.
#[inline(always)]
pub fn picked_input_gradient<G: Geometry, T: Real>(picks: Picks<T>, weights: &[T], dx: &mut [T], room: &mut [T]) {
    picks::input_gradient(Fixed::<Whole<G>>::PLAN, picks, weights, dx, room);
}

/// Writes the gradient of the input: each output hands its gradient back over its window, through the weights.
#[inline(always)]
pub fn input_gradient<G: Geometry, T: Real>(dy: &[T], weights: &[T], dx: &mut [T], room: &mut [T]) {
    transposed::<G, T>(dy, weights, &[], dx, room);
}

/// [`input_gradient`] plus a bias for each of the input's channels, which is a transposed convolution.
#[inline(always)]
pub fn transposed<G: Geometry, T: Real>(dy: &[T], weights: &[T], bias: &[T], dx: &mut [T], room: &mut [T]) {
    let (padded, room) = split_copy::<G, T>(dx.len(), room);
    let sums = if const { G::CONVOLUTION.copy_len() > 0 } { &mut *padded } else { &mut *dx };
    if bias.is_empty() {
        fill_zeroes(sums);
    } else {
        sums.chunks_exact_mut(G::CONVOLUTION.inputs).for_each(|pixel| pixel.copy_from_slice(bias));
    }
    by_method!(
        G,
        (dy: &[T], weights: &[T], sums: &mut [T], room: &mut [T]),
        direct::add_input_gradient::<G, T>,
        |dy, weights, sums, _| depthwise::add_input_gradient(Fixed::<Whole<G>>::PLAN, dy, weights, sums),
        winograd::add_input_gradient::<G, T>,
    );
    if const { G::CONVOLUTION.copy_len() > 0 } {
        unpad(Varying(const { Border::of(&G::CONVOLUTION) }), padded, dx);
    }
}

/// The part of `room` for the padded copy of an input of `len` numbers, and the rest.
#[inline(always)]
fn split_copy<G: Geometry, T>(len: usize, room: &mut [T]) -> (&mut [T], &mut [T]) {
    let (samples, copy_len) = (len / const { G::CONVOLUTION.input_len() }, const { G::CONVOLUTION.copy_len() });
    let (copy, rest) = room.split_at_mut(samples * copy_len);
    (&mut copy[..samples * copy_len.min(const { G::CONVOLUTION.extended().padded()[1] })], rest)
}

/// The input with its padding, and the room that is left.
#[inline(always)]
pub(super) fn pad<'a, G: Geometry, T: Real>(x: &'a [T], room: &'a mut [T]) -> (&'a [T], &'a mut [T]) {
    if const { G::CONVOLUTION.copy_len() == 0 } {
        return (x, room);
    }
    let (padded, room) = split_copy::<G, T>(x.len(), room);
    surround(Varying(const { Border::of(&G::CONVOLUTION) }), x, padded);
    (padded, room)
}

/// Where the rows of the input lie within its padded copy.
#[derive(Clone, Copy)]
struct Border {
    first: usize,
    rows: Walk,
    row_len: usize,
}

impl Border {
    #[inline(always)]
    const fn of(it: &Convolution) -> Self {
        let [line, sample] = it.extended().padded();
        let (first, row_len) = (it.rows.before * line + it.columns.before * it.inputs, it.columns.input * it.inputs);
        Self { first, rows: Walk::nested([it.rows.input, 0], [line, sample, 0]), row_len }
    }
}

kernel!(fn surround(plan: Border, x: &[T], padded: &mut [T]) = with_zeros);
kernel!(fn unpad(plan: Border, padded: &[T], x: &mut [T]) = without_zeros);

#[inline(always)]
fn with_zeros<V: Vector>(_: V, plan: impl Plan<Border>, x: &[V::Real], padded: &mut [V::Real]) {
    let Border { first, rows, row_len } = plan.get();
    let (mut rows, mut done) = (rows.from(0), 0);
    for row in x.chunks_exact(row_len) {
        let start = first + rows.advance(1);
        padded[done..start].fill(V::Real::ZERO);
        done = start + row_len;
        padded[start..done].copy_from_slice(row);
    }
    padded[done..].fill(V::Real::ZERO);
}

#[inline(always)]
fn without_zeros<V: Vector>(_: V, plan: impl Plan<Border>, padded: &[V::Real], x: &mut [V::Real]) {
    let Border { first, rows, row_len } = plan.get();
    let mut rows = rows.from(0);
    for row in x.chunks_exact_mut(row_len) {
        row.copy_from_slice(&padded[first + rows.advance(1)..][..row_len]);
    }
}
