//! Batch normalisation.

use super::options::{LayerOption, Options};
use super::pass::split_off;
use super::{Backward, Context, Fault, Forward, Kind, Layer, Memory, Name, Parameter, Reads, Role, Scratch, aligned};
use crate::kernel::rows::{Channels, add, scale_columns, sum_columns};
use crate::kernel::{Fixed, Plan, Varying, Vector, kernel, spans};
use crate::{Real, Shape};
use core::marker::PhantomData;

/// Normalises each of `C` channels over the batch, PyTorch's `nn.BatchNorm1d` and `nn.BatchNorm2d`.
///
/// Its options are [`Epsilon`](crate::Epsilon), [`Momentum`](crate::Momentum) and [`NoAffine`](crate::NoAffine).
///
/// Training uses the mean and variance of the batch, and the optimiser's step moves the running statistics toward
/// them. Prediction, a frozen layer and a batch with one number for each channel use the running statistics.
///
/// ```text
/// z       = (x - mean) / √(variance + ε)
/// y       = weight z + bias
/// dweight = Σ dy z
/// dbias   = Σ dy
/// dx      = weight / √(variance + ε) (dy - dbias / n - z dweight / n)
/// ```
///
/// The last two terms of `dx` are there because each of the `n` inputs also moves the mean and the variance.
///
/// ```
/// # use shapewise::prelude::*;
/// network! {
///     struct Net: Shape3<3, 8, 8> -> Shape3<16, 6, 6> { Conv<3, 16, 3, 3, NoBias>, BatchNorm<16>, Relu }
/// }
/// ```
pub struct BatchNorm<const C: usize, A = (), B = (), D = ()>(PhantomData<(A, B, D)>);

impl<const C: usize, A: LayerOption, B: LayerOption, D: LayerOption> BatchNorm<C, A, B, D> {
    const OPTIONS: Options = Options::all(&[A::OPTIONS, B::OPTIONS, D::OPTIONS]);

    #[inline(always)]
    fn uses_batch(context: &Context, len: usize) -> bool {
        context.training && len > C
    }
}

impl<In: Shape, const C: usize, A: LayerOption, B: LayerOption, D: LayerOption> Layer<In> for BatchNorm<C, A, B, D> {
    type Out = In;
    const NAME: Name = Self::OPTIONS.name(Name::new("BatchNorm", &[C]));
    const PARAMETERS: &'static [Parameter] = &[
        Parameter::new("weight", &[C]).filled(1.0).only_if(!Self::OPTIONS.has(Options::NO_AFFINE)),
        Parameter::new("bias", &[C]).only_if(!Self::OPTIONS.has(Options::NO_AFFINE)),
        Parameter::new("running_mean", &[C]).role(Role::Running { momentum: Self::OPTIONS.momentum() }),
        Parameter::new("running_var", &[C]).filled(1.0).role(Role::Running { momentum: Self::OPTIONS.momentum() }),
        Parameter::new("num_batches_tracked", &[]).role(Role::Counter),
    ];
    const MULTIPLY_ADDS: usize = In::LEN;
    const MEMORY: Memory = Memory { tape: 2 * C, scratch: Scratch::new(0, 2 * aligned(C)), ..Memory::NONE };
    const READS: Reads = Reads::Input;
    const FAULT: Fault = {
        let channels = In::DIMS.channels();
        Fault::unless_size("channels", C, channels, Self::OPTIONS.name(Name::new("BatchNorm", &[channels])))
            .or(Self::OPTIONS.fault(Options::EPSILON | Options::MOMENTUM | Options::NO_AFFINE))
    };
    const MIXES_SAMPLES: bool = true;
    const KIND: Kind = Kind::BatchNorm;

    #[inline(always)]
    fn forward<T: Real>(pass: Forward<T>) {
        let (x, Forward { parameters, y, tape, scratch, context, .. }) = (pass.input(), pass);
        let ([weight, bias, running_mean, running_variance], plan) =
            (parameters.tensors(), Fixed::<Channels<In>>::PLAN);
        let (mean, variance) = if Self::uses_batch(&context, y.len()) {
            let (mean, variance) = tape[..2 * C].split_at_mut(C);
            measure(plan, x.unwrap_or(y), mean, variance);
            (&*mean, &*variance)
        } else {
            (running_mean, running_variance)
        };
        let (scale, floor) = (&mut scratch[..C], T::of(if context.applies_relu { 0.0 } else { f64::NEG_INFINITY }));
        scales(Varying(()), weight, variance, T::of(const { Self::OPTIONS.epsilon() }), scale);
        scale_columns(plan, x, [mean, scale, bias], floor, y);
    }

    fn backward<T: Real>(Backward { parameters, x, dy, dx, tape, mut scratch, context, .. }: Backward<T>) {
        let uses_batch = Self::uses_batch(&context, x.len());
        let ([weight, _, running_mean, running_variance], measured) = (parameters.tensors(), tape[..2 * C].split_at(C));
        let (mean, variance) = if uses_batch { measured } else { (running_mean, running_variance) };
        let [weight_sum, bias_sum] = [split_off(&mut scratch, 1, C), split_off(&mut scratch, 1, C)];
        let statistics =
            Statistics { weight, mean, variance, epsilon: T::of(const { Self::OPTIONS.epsilon() }), uses_batch };
        derive(Fixed::<Channels<In>>::PLAN, statistics, [x, dy], [weight_sum, bias_sum], dx);

        let Some([weight_gradient, bias_gradient, means, variances, count]) = parameters.gradients() else { return };
        if !weight_gradient.is_empty() {
            add(Varying(()), weight_sum, weight_gradient);
            add(Varying(()), bias_sum, bias_gradient);
        }
        if uses_batch {
            // The running variance is the unbiased one.
            let correction = T::count(x.len() / C) / T::count(x.len() / C - 1);
            add(Varying(()), measured.0, means);
            variances.iter_mut().zip(measured.1).for_each(|(sum, &variance)| *sum += variance * correction);
            count[0] += T::ONE;
        }
    }
}

#[derive(Clone, Copy)]
struct Statistics<'a, T> {
    weight: &'a [T],
    mean: &'a [T],
    variance: &'a [T],
    epsilon: T,
    uses_batch: bool,
}

kernel!(fn measure(plan: usize, x: &[T], mean: &mut [T], variance: &mut [T]) = mean_and_variance);
kernel!(fn scales(plan: (), weight: &[T], variance: &[T], epsilon: T, scale: &mut [T]) = weights_over_deviations);
kernel!(fn derive(plan: usize, of: Statistics<T>, x_dy: [&[T]; 2], sums: [&mut [T]; 2], dx: Option<&mut [T]>) = slopes);

/// Two passes, because the mean of squares less the square of the mean cancels badly. The first sums each
/// distance from the first row, so that a large mean costs no digits.
#[inline(always)]
fn mean_and_variance<V: Vector>(
    zero: V,
    plan: impl Plan<usize>,
    x: &[V::Real],
    mean: &mut [V::Real],
    variance: &mut [V::Real],
) {
    let size = [x.len() / plan.get(), plan.get()];
    let share = zero.splat(V::Real::ONE / V::Real::count(size[0]));
    mean.fill(V::Real::ZERO);
    variance.fill(V::Real::ZERO);
    sum_columns(
        zero,
        size,
        [mean],
        #[inline(always)]
        |row, span| [(zero.read(x, span.shifted(row)) - zero.read(x, span)) * share],
    );
    spans!(V, size[1], |span| zero.read(x, span).add_to(mean, span));
    sum_columns(
        zero,
        size,
        [variance],
        #[inline(always)]
        |row, span| {
            let deviation = zero.read(x, span.shifted(row)) - zero.read(mean, span);
            [deviation * deviation * share]
        },
    );
}

/// A tensor that [`NoAffine`](crate::NoAffine) leaves out counts as `absent`.
#[inline(always)]
pub(super) fn read_or<V: Vector>(absent: V, tensor: &[V::Real], span: crate::kernel::Span) -> V {
    if tensor.is_empty() { absent } else { absent.read(tensor, span) }
}

#[inline(always)]
fn weights_over_deviations<V: Vector>(
    zero: V,
    _: impl Plan<()>,
    weight: &[V::Real],
    variance: &[V::Real],
    epsilon: V::Real,
    scale: &mut [V::Real],
) {
    spans!(V, scale.len(), |span| {
        let deviation = (zero.read(variance, span) + zero.splat(epsilon)).sqrt();
        (read_or(zero.constant(1.0), weight, span) / deviation).write(scale, span);
    });
}

#[inline(always)]
fn slopes<V: Vector>(
    zero: V,
    plan: impl Plan<usize>,
    of: Statistics<V::Real>,
    [x, dy]: [&[V::Real]; 2],
    [weight_sum, bias_sum]: [&mut [V::Real]; 2],
    dx: Option<&mut [V::Real]>,
) {
    let (width, one) = (plan.get(), zero.constant(1.0));
    weight_sum.fill(V::Real::ZERO);
    bias_sum.fill(V::Real::ZERO);
    sum_columns(
        zero,
        [x.len() / width, width],
        [weight_sum, bias_sum],
        #[inline(always)]
        |row, span| {
            let dy = zero.read(dy, span.shifted(row));
            [dy * (zero.read(x, span.shifted(row)) - zero.read(of.mean, span)), dy]
        },
    );
    spans!(V, width, |span| {
        let deviation = (zero.read(of.variance, span) + zero.splat(of.epsilon)).sqrt();
        (zero.read(weight_sum, span) / deviation).write(weight_sum, span);
    });

    let Some(dx) = dx else { return };
    let share = if of.uses_batch { zero.splat(V::Real::ONE / V::Real::count(x.len() / width)) } else { zero };
    let band = width * (4096 / width).max(8);
    for ((x, dy), dx) in x.chunks(band).zip(dy.chunks(band)).zip(dx.chunks_mut(band)) {
        spans!(V, width, |span| {
            let inverse = one / (zero.read(of.variance, span) + zero.splat(of.epsilon)).sqrt();
            let (mean, scale) = (zero.read(of.mean, span), read_or(one, of.weight, span) * inverse);
            let (by_mean, by_variance) =
                (zero.read(bias_sum, span) * share, zero.read(weight_sum, span) * share * inverse);
            for row in 0..x.len() / width {
                let span = span.shifted(row * width);
                (scale * (zero.read(dy, span) - by_mean - (zero.read(x, span) - mean) * by_variance)).write(dx, span);
            }
        });
    }
}
