//! Convolution: its three passes, by whichever method suits its sizes.
//!
//! Pictures are `[sample][row][column][channel]` and weights are `[row][column][input][output]`.

pub mod causal;
pub mod depthwise;
pub mod direct;
mod method;
pub mod padding;
mod sizes;
pub mod sparse;
pub mod winograd;

pub use method::Method;
pub use sizes::{Convolution, Geometry};
pub use sparse::Picks;

use super::gemm::Operands;
use super::reduce::rows::add_rows;
use super::{Fixed, Plan, Scratch, Varying, aligned};
use crate::Real;
use bytemuck::fill_zeroes;
use depthwise::Unfused;
use method::Extended;
use padding::{Border, pad, split_copy, unpad};
use sizes::Whole;
use winograd::{Transforms, Winograd};

impl Convolution {
    pub const fn forward_scratch(&self) -> Scratch {
        match self.method() {
            Method::Direct => {
                Scratch { per_sample: self.extended().copy_len() + direct::forward_scratch(self), shared: 0 }
            }
            Method::Depthwise => Scratch { per_sample: 0, shared: 0 },
            Method::Winograd => {
                Scratch { per_sample: self.extended().copy_len(), shared: Winograd::of(self).scratch() }
            }
        }
    }

    pub const fn backward_scratch(&self) -> Scratch {
        let shared = match self.method() {
            Method::Direct => direct::backward_scratch(self),
            Method::Depthwise => self.weight_count(),
            Method::Winograd => Winograd::of(self).scratch(),
        };
        Scratch { per_sample: self.extended().copy_len(), shared }
    }

    /// The scratch of a backward pass from [`Picks`].
    pub const fn sparse_scratch(&self) -> Scratch {
        Scratch::new(self.extended().copy_len(), sparse::scratch(self)).or(Scratch::new(aligned(self.outputs), 0))
    }

    /// Whether its gradient is best given as [`Picks`], if a max pool follows.
    pub const fn takes_picks(&self) -> bool {
        sparse::suits(self)
    }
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
pub fn forward<G: Geometry, T: Real>(x: &[T], weights: &[T], bias: &[T], y: &mut [T], scratch: &mut [T]) {
    let (x, scratch) = if const { G::CONVOLUTION.forward_scratch().per_sample > 0 } {
        pad::<Extended<G>, T>(x, scratch)
    } else {
        (x, scratch)
    };
    by_method!(
        G,
        (x: &[T], weights: &[T], bias: &[T], y: &mut [T], scratch: &mut [T]),
        direct::forward::<G, T>,
        |x, weights, bias, y, _| depthwise::forward(Fixed::<Unfused<G>>::PLAN, x, weights, &Operands::of_bias(bias), y),
        |x, weights, bias, y, scratch| {
            winograd::forward::<G, Transforms<G>, T>(x, weights, &Operands::of_bias(bias), y, scratch);
        },
    );
}

/// Adds the gradient of the weights: for each, the sum of the inputs that it met times the gradients that it fed.
#[inline(always)]
pub fn add_weight_gradient<G: Geometry, T: Real>(x: &[T], dy: &[T], gradient: &mut [T], scratch: &mut [T]) {
    let (x, scratch) = pad::<Extended<G>, T>(x, scratch);
    by_method!(
        G,
        (x: &[T], dy: &[T], gradient: &mut [T], scratch: &mut [T]),
        direct::add_weight_gradient::<G, T>,
        |x, dy, gradient, scratch| depthwise::add_weight_gradient(Fixed::<Whole<G>>::PLAN, x, dy, gradient, scratch),
        winograd::add_weight_gradient::<G, T>,
    );
}

/// [`add_weight_gradient`] for the gradient that a max pool hands back.
#[inline(always)]
pub fn add_picked_weight_gradient<G: Geometry, T: Real>(
    x: &[T],
    picks: Picks<T>,
    gradient: &mut [T],
    scratch: &mut [T],
) {
    let (x, scratch) = pad::<Extended<G>, T>(x, scratch);
    sparse::add_weight_gradient(Fixed::<Whole<G>>::PLAN, x, picks, gradient, scratch);
}

/// Adds the gradient of the bias, for the gradient that a max pool hands back. The plan is the number of outputs.
#[inline(always)]
pub fn add_picked_bias_gradient<T: Real>(
    plan: impl Plan<usize>,
    picks: Picks<T>,
    gradient: &mut [T],
    scratch: &mut [T],
) {
    // Each sample has a row of sums, and the rows are one sum. Added one by one, many samples would drift.
    let sums = &mut scratch[..picks.batch.len() / picks.len * plan.get()];
    fill_zeroes(sums);
    picks.by_sample().zip(sums.chunks_exact_mut(plan.get())).for_each(|((dy, _), sums)| add_rows(plan, dy, sums));
    add_rows(plan, sums, gradient);
}

/// [`input_gradient`] for the gradient that a max pool hands back.
#[inline(always)]
pub fn picked_input_gradient<G: Geometry, T: Real>(picks: Picks<T>, weights: &[T], dx: &mut [T], scratch: &mut [T]) {
    sparse::input_gradient(Fixed::<Whole<G>>::PLAN, picks, weights, dx, scratch);
}

/// Writes the gradient of the input: each output hands its gradient back over its window, through the weights.
#[inline(always)]
pub fn input_gradient<G: Geometry, T: Real>(dy: &[T], weights: &[T], dx: &mut [T], scratch: &mut [T]) {
    transposed::<G, T>(dy, weights, &[], dx, scratch);
}

/// [`input_gradient`] plus a bias for each of the input's channels, which is a transposed convolution.
#[inline(always)]
pub fn transposed<G: Geometry, T: Real>(dy: &[T], weights: &[T], bias: &[T], dx: &mut [T], scratch: &mut [T]) {
    let (padded, scratch) = split_copy::<Extended<G>, T>(dx.len(), scratch);
    let sums = if const { G::CONVOLUTION.extended().copy_len() > 0 } { &mut *padded } else { &mut *dx };
    if bias.is_empty() {
        fill_zeroes(sums);
    } else {
        sums.chunks_exact_mut(G::CONVOLUTION.inputs).for_each(|pixel| pixel.copy_from_slice(bias));
    }
    by_method!(
        G,
        (dy: &[T], weights: &[T], sums: &mut [T], scratch: &mut [T]),
        direct::add_input_gradient::<G, T>,
        |dy, weights, sums, _| depthwise::add_input_gradient(Fixed::<Whole<G>>::PLAN, dy, weights, sums),
        winograd::add_input_gradient::<G, T>,
    );
    if const { G::CONVOLUTION.extended().copy_len() > 0 } {
        unpad(Varying(const { Border::of(&G::CONVOLUTION.extended()) }), padded, dx);
    }
}
