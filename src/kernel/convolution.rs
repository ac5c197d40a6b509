//! Convolution as matrix products, without copying out the windows.
//!
//! Pictures are `[sample][row][column][channel]` and weights are `[row][column][input][output]`. One row of a window
//! is then a run of memory, and a [`Product`] reads the windows where they lie.

use super::product::{Product, product};
use super::walk::Walk;
use super::{Constant, Fixed, Start, Varying, depthwise, transpose};
use crate::Real;
use crate::shape::Slide;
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

impl Convolution {
    /// The input and output channels of one group.
    pub const fn group(&self) -> [usize; 2] {
        if self.groups == 0 { [0, 0] } else { [self.inputs / self.groups, self.outputs / self.groups] }
    }

    /// How many inputs each output depends on.
    pub const fn fan_in(&self) -> usize {
        self.rows.taps * self.columns.taps * self.group()[0]
    }

    const fn input_len(&self) -> usize {
        self.rows.input * self.columns.input * self.inputs
    }

    /// The length of a padded row, and of a padded sample.
    pub(super) const fn padded(&self) -> [usize; 2] {
        [self.columns.padded() * self.inputs, self.rows.padded() * self.columns.padded() * self.inputs]
    }

    const fn is_padded(&self) -> bool {
        self.padded()[1] > self.input_len()
    }

    const fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.groups == self.inputs && self.groups == self.outputs
    }

    pub const fn forward_room(&self) -> Room {
        Room { per_sample: if self.is_padded() { self.padded()[1] } else { 0 }, shared: 0 }
    }

    pub const fn backward_room(&self) -> Room {
        Room { shared: if self.is_depthwise() { 0 } else { self.fan_in() * self.outputs }, ..self.forward_room() }
    }

    /// The start of each window in the padded input.
    pub(super) const fn windows(&self) -> Walk {
        let [line, sample] = self.padded();
        let counts = [self.columns.output(), self.rows.output()];
        Walk::nested(counts, [self.columns.stride * self.inputs, self.rows.stride * line, sample])
    }

    /// The distances between the taps of a window: across, then down.
    pub(super) const fn tap_steps(&self) -> [usize; 2] {
        [self.columns.dilation * self.inputs, self.rows.dilation * self.padded()[0]]
    }

    /// The length of the unbroken runs of a window, and the start of each.
    const fn runs(&self) -> (usize, Walk) {
        let ([across, down], channels) = (self.tap_steps(), self.group()[0]);
        if across == channels {
            (self.columns.taps * channels, Walk::even(down))
        } else {
            (channels, Walk::nested([self.columns.taps, 0], [across, down, 0]))
        }
    }
}

/// `y[pixel][output] = Σ window[pixel][k] weights[k][output]`
struct Outputs<G>(PhantomData<G>);

impl<G: Geometry> Constant<Product> for Outputs<G> {
    const VALUE: Product = {
        let (it, (run, a_runs)) = (G::CONVOLUTION, G::CONVOLUTION.runs());
        let (columns, c_rows) = (it.group()[1], Walk::even(it.outputs));
        Product { columns, a_rows: it.windows(), a_runs, run, a_step: 1, b_stride: it.outputs, c_rows }
    };
    const SMALL: bool = Self::VALUE.columns <= 24 || Self::VALUE.run <= 32 && G::CONVOLUTION.fan_in() <= 160;
}

/// `dW[k][output] += Σ window[pixel][k] dy[pixel][output]`
struct WeightGradient<G>(PhantomData<G>);

impl<G: Geometry> Constant<Product> for WeightGradient<G> {
    const VALUE: Product = {
        let it = G::CONVOLUTION;
        let ([across, down], [line, sample], [channels, columns]) = (it.tap_steps(), it.padded(), it.group());
        let (a_step, line_step) = (it.columns.stride * it.inputs, it.rows.stride * line);
        let is_one_run = it.columns.output() * a_step == line_step && it.rows.output() * line_step == sample;
        Product {
            columns,
            a_rows: Walk::nested([channels, it.columns.taps], [1, across, down]),
            a_runs: Walk::nested([it.rows.output(), 0], [line_step, sample, 0]),
            run: if is_one_run { 0 } else { it.columns.output() },
            a_step,
            b_stride: it.outputs,
            c_rows: Walk::even(it.outputs),
        }
    };
    const SMALL: bool = Self::VALUE.columns <= 24;
}

/// `dx[pixel][k] += Σ dy[pixel][output] weights[k][output]`, for the `k` of one run.
struct InputGradient<G>(PhantomData<G>);

impl<G: Geometry> Constant<Product> for InputGradient<G> {
    const VALUE: Product = {
        let it = G::CONVOLUTION;
        Product { run: it.group()[1], c_rows: it.windows(), ..Product::plain([it.outputs, 1], it.runs().0, 0) }
    };
    const SMALL: bool = Self::VALUE.columns <= 24 || Self::VALUE.run <= 16 && Self::VALUE.columns <= 64;
}

struct Whole<G>(PhantomData<G>);

impl<G: Geometry> Constant<Convolution> for Whole<G> {
    const VALUE: Convolution = G::CONVOLUTION;
    const SMALL: bool = true;
}

/// `y = bias + weights ⋆ x`. An empty bias counts as zeros.
#[inline(always)]
pub fn forward<G: Geometry, T: Real>(x: &[T], weights: &[T], bias: &[T], y: &mut [T], room: &mut [T]) {
    let it = const { &G::CONVOLUTION };
    let x = if const { G::CONVOLUTION.is_padded() } { pad(it, x, room) } else { x };
    if const { G::CONVOLUTION.is_depthwise() } {
        depthwise::forward(Fixed::<Whole<G>>::PLAN, x, weights, bias, y);
    } else {
        let ([inputs, outputs], size) = (it.group(), [y.len() / it.outputs, it.fan_in()]);
        for group in 0..it.groups {
            let (x, first) = (&x[group * inputs..], group * outputs);
            let start = Start::Bias(bias).skip(first);
            product(Fixed::<Outputs<G>>::PLAN, size, x, &weights[first..], &mut y[first..], start);
        }
    }
}

/// Adds the gradient of the weights: for each, the sum of the inputs that it met times the gradients that it fed.
#[inline(always)]
pub fn add_weight_gradient<G: Geometry, T: Real>(x: &[T], dy: &[T], gradient: &mut [T], room: &mut [T]) {
    let it = const { &G::CONVOLUTION };
    let x = if const { G::CONVOLUTION.is_padded() } { pad(it, x, room) } else { x };
    if const { G::CONVOLUTION.is_depthwise() } {
        depthwise::add_weight_gradient(Fixed::<Whole<G>>::PLAN, x, dy, gradient);
    } else {
        let ([inputs, outputs], size) = (it.group(), [it.fan_in(), dy.len() / it.outputs]);
        for group in 0..it.groups {
            let (x, first) = (&x[group * inputs..], group * outputs);
            product(Fixed::<WeightGradient<G>>::PLAN, size, x, &dy[first..], &mut gradient[first..], Start::Existing);
        }
    }
}

/// Writes the gradient of the input: each output hands its gradient back over its window, through the weights.
#[inline(always)]
pub fn input_gradient<G: Geometry, T: Real>(dy: &[T], weights: &[T], dx: &mut [T], room: &mut [T]) {
    let it = const { &G::CONVOLUTION };
    let (padded, transposed) = room.split_at_mut(dx.len() / it.input_len() * it.forward_room().per_sample);
    let sums = if it.is_padded() { &mut *padded } else { &mut *dx };
    sums.fill(T::ZERO);
    if const { G::CONVOLUTION.is_depthwise() } {
        depthwise::add_input_gradient(Fixed::<Whole<G>>::PLAN, dy, weights, sums);
    } else {
        let ([inputs, outputs], (run, runs)) = (it.group(), const { G::CONVOLUTION.runs() });
        let (mut runs, size) = (runs.from(0), [dy.len() / it.outputs, outputs]);
        for weights in weights.chunks_exact(run * it.outputs) {
            transpose(weights, [run, it.outputs], transposed, [it.outputs, run]);
            let offset = runs.advance(1);
            for group in 0..it.groups {
                let (dy, weights) = (&dy[group * outputs..], &transposed[group * outputs * run..]);
                let sums = &mut sums[offset + group * inputs..];
                product(Fixed::<InputGradient<G>>::PLAN, size, dy, weights, sums, Start::Existing);
            }
        }
    }
    if const { G::CONVOLUTION.is_padded() } {
        unpad(Varying(*it), padded, dx);
    }
}

#[inline(always)]
fn pad<'a, T: Real>(it: &Convolution, x: &[T], room: &'a mut [T]) -> &'a [T] {
    let padded = &mut room[..x.len() / it.input_len() * it.padded()[1]];
    surround(Varying(*it), x, padded);
    padded
}

super::kernel!(fn surround(plan: Convolution, x: &[T], padded: &mut [T]) = with_zeros);
super::kernel!(fn unpad(plan: Convolution, padded: &[T], x: &mut [T]) = without_zeros);

/// The start of each row of the input within its padded copy.
const fn inner_rows(it: &Convolution) -> (usize, Walk) {
    let [line, sample] = it.padded();
    (it.rows.before * line + it.columns.before * it.inputs, Walk::nested([it.rows.input, 0], [line, sample, 0]))
}

#[inline(always)]
fn with_zeros<V: super::Vector>(_: V, plan: impl super::Plan<Convolution>, x: &[V::Real], padded: &mut [V::Real]) {
    let (it, (first, rows)) = (plan.get(), inner_rows(&plan.get()));
    let (mut rows, mut done) = (rows.from(0), 0);
    for row in x.chunks_exact(it.columns.input * it.inputs) {
        let start = first + rows.advance(1);
        padded[done..start].fill(V::Real::ZERO);
        done = start + row.len();
        padded[start..done].copy_from_slice(row);
    }
    padded[done..].fill(V::Real::ZERO);
}

#[inline(always)]
fn without_zeros<V: super::Vector>(_: V, plan: impl super::Plan<Convolution>, padded: &[V::Real], x: &mut [V::Real]) {
    let (it, (first, rows)) = (plan.get(), inner_rows(&plan.get()));
    let mut rows = rows.from(0);
    for row in x.chunks_exact_mut(it.columns.input * it.inputs) {
        row.copy_from_slice(&padded[first + rows.advance(1)..][..row.len()]);
    }
}
