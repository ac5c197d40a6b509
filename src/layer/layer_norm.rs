//! Layer normalisation.

use super::batch_norm::read_or;
use super::options::{LayerOption, Options};
use super::{Backward, Fault, Forward, Layer, Layout, Memory, Name, Parameter, Reads, Scratch};
use crate::kernel::rows::sum_row;
use crate::kernel::sum::{Stages, add_in_stages};
use crate::kernel::{Plan, Varying, Vector, kernel, spans};
use crate::{Real, Shape};
use core::marker::PhantomData;

/// Normalises the last axis of each sample, which has `N` numbers. PyTorch's `nn.LayerNorm(N)`.
///
/// Its options are [`Epsilon`](crate::Epsilon), and [`NoBias`](crate::NoBias) or [`NoAffine`](crate::NoAffine).
///
/// ```text
/// z       = (x - mean) / √(variance + ε)       over the N numbers
/// y       = weight z + bias
/// dz      = weight dy
/// dx      = (dz - mean(dz) - z mean(dz z)) / √(variance + ε)
/// dweight = Σ dy z                             over the samples
/// dbias   = Σ dy
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape1<2> -> Shape1<2> { LayerNorm<2> } }
/// let y = Model::<Net>::new(0).predict(&Tensor1::from([10.0, 30.0]));
/// assert!((y[0] + 1.0).abs() < 1e-6 && (y[1] - 1.0).abs() < 1e-6);
/// ```
pub struct LayerNorm<const N: usize, A = (), B = ()>(PhantomData<(A, B)>);

impl<const N: usize, A: LayerOption, B: LayerOption> LayerNorm<N, A, B> {
    const OPTIONS: Options = Options::all(&[A::OPTIONS, B::OPTIONS]);
}

impl<In: Shape, const N: usize, A: LayerOption, B: LayerOption> Layer<In> for LayerNorm<N, A, B> {
    type Out = In;
    const NAME: Name = Self::OPTIONS.name(Name::new("LayerNorm", &[N]));
    const PARAMETERS: &'static [Parameter] = &[
        Parameter::new("weight", &[N]).filled(1.0).only_if(!Self::OPTIONS.has(Options::NO_AFFINE)),
        Parameter::new("bias", &[N]).only_if(!Self::OPTIONS.has(Options::NO_AFFINE | Options::NO_BIAS)),
    ];
    const MULTIPLY_ADDS: usize = 3 * In::LEN;
    const MEMORY: Memory = Memory { training_scratch: Scratch::new(0, 2 * N), ..Memory::NONE };
    const LAYOUT: Layout = Layout::RowMajor;
    const READS: Reads = Reads::Input;
    const FAULT: Fault = {
        let last = In::DIMS.size(In::DIMS.rank().saturating_sub(1));
        Fault::unless_size("numbers along the last axis", N, last, Self::OPTIONS.name(Name::new("LayerNorm", &[last])))
            .or(Self::OPTIONS.fault(Options::EPSILON | Options::NO_BIAS | Options::NO_AFFINE))
    };

    fn forward<T: Real>(Forward { parameters, x, y, .. }: Forward<T>) {
        normalise(Varying(N), T::of(const { Self::OPTIONS.epsilon() }), parameters.tensors(), x, y);
    }

    fn backward<T: Real>(Backward { parameters, x, dy, dx, scratch, .. }: Backward<T>) {
        let ([weight], x_dy, epsilon) = (parameters.tensors(), [x, dy], T::of(const { Self::OPTIONS.epsilon() }));
        if let Some(dx) = dx {
            derive_input(Varying(N), epsilon, weight, x_dy, dx);
        }
        if let Some(gradients) = parameters.gradients() {
            add_in_stages(Stages { terms: x.len() / N, step: 1 }, gradients, scratch, |rows, sums| {
                derive_parameters(Varying(N), epsilon, x_dy.map(|batch| &batch[rows.start * N..rows.end * N]), sums);
            });
        }
    }
}

kernel!(fn normalise(plan: usize, epsilon: T, tensors: [&[T]; 2], x: &[T], y: &mut [T]) = normalised);
kernel!(fn derive_input(plan: usize, epsilon: T, weight: &[T], x_dy: [&[T]; 2], dx: &mut [T]) = input_slopes);
kernel!(fn derive_parameters(plan: usize, epsilon: T, x_dy: [&[T]; 2], sums: [&mut [T]; 2]) = parameter_slopes);

/// The mean of a row, and the inverse of its deviation.
#[inline(always)]
fn statistics<V: Vector>(zero: V, x: &[V::Real], epsilon: V::Real) -> (V, V) {
    let count = V::Real::count(x.len());
    // Summing each distance from the first number, a large mean costs no digits.
    let first = zero.splat(x[0]);
    let mean = first + zero.splat(sum_row!(zero, x.len(), |span| zero.read(x, span) - first) / count);
    let squares = sum_row!(zero, x.len(), |span| (zero.read(x, span) - mean) * (zero.read(x, span) - mean));
    (mean, zero.constant(1.0) / zero.splat(squares / count + epsilon).sqrt())
}

#[inline(always)]
fn normalised<V: Vector>(
    zero: V,
    plan: impl Plan<usize>,
    epsilon: V::Real,
    [weight, bias]: [&[V::Real]; 2],
    x: &[V::Real],
    y: &mut [V::Real],
) {
    for (x, y) in x.chunks_exact(plan.get()).zip(y.chunks_exact_mut(plan.get())) {
        let (mean, inverse) = statistics(zero, x, epsilon);
        spans!(V, x.len(), |span| {
            let z = (zero.read(x, span) - mean) * inverse;
            z.mul_add(read_or(zero.constant(1.0), weight, span), read_or(zero, bias, span)).write(y, span);
        });
    }
}

#[inline(always)]
fn input_slopes<V: Vector>(
    zero: V,
    plan: impl Plan<usize>,
    epsilon: V::Real,
    weight: &[V::Real],
    [x, dy]: [&[V::Real]; 2],
    dx: &mut [V::Real],
) {
    let (width, count) = (plan.get(), V::Real::count(plan.get()));
    for ((x, dy), dx) in x.chunks_exact(width).zip(dy.chunks_exact(width)).zip(dx.chunks_exact_mut(width)) {
        let (mean, inverse) = statistics(zero, x, epsilon);
        spans!(V, width, |span| (read_or(zero.constant(1.0), weight, span) * zero.read(dy, span)).write(dx, span));
        let by_mean = zero.splat(sum_row!(zero, width, |span| zero.read(dx, span)) / count);
        let by_variance = sum_row!(zero, width, |span| zero.read(dx, span) * (zero.read(x, span) - mean) * inverse);
        spans!(V, width, |span| {
            let z = (zero.read(x, span) - mean) * inverse;
            ((zero.read(dx, span) - by_mean - z * zero.splat(by_variance / count)) * inverse).write(dx, span);
        });
    }
}

#[inline(always)]
fn parameter_slopes<V: Vector>(
    zero: V,
    plan: impl Plan<usize>,
    epsilon: V::Real,
    [x, dy]: [&[V::Real]; 2],
    [weight_sum, bias_sum]: [&mut [V::Real]; 2],
) {
    for (x, dy) in x.chunks_exact(plan.get()).zip(dy.chunks_exact(plan.get())) {
        let (mean, inverse) = statistics(zero, x, epsilon);
        spans!(V, weight_sum.len(), |span| {
            (zero.read(dy, span) * (zero.read(x, span) - mean) * inverse).add_to(weight_sum, span);
        });
        spans!(V, bias_sum.len(), |span| zero.read(dy, span).add_to(bias_sum, span));
    }
}
