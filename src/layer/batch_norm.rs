//! Batch normalisation.

use super::kind::Norm;
use super::options::{LayerOption, Options};
use super::pass::split_off;
use super::{Backward, Context, Fault, Forward, Kind, Layer, Memory, Name, Parameter, Reads, Role, Scratch, aligned};
use crate::kernel::elementwise::add;
use crate::kernel::norm::batch::Pieces;
use crate::kernel::norm::columns::{Statistics, Ungrouped, average_gradients, derive_input, scales, sum_gradients};
use crate::kernel::norm::scale::scale_columns;
use crate::kernel::reduce::rows::Channels;
use crate::kernel::{Fixed, Varying};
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
    fn epsilon<T: Real>() -> T {
        T::of(const { Self::OPTIONS.epsilon() })
    }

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
    const MEMORY: Memory = Memory {
        tape: 2 * C,
        scratch: Scratch::new(0, aligned(C)),
        training_scratch: Scratch::new(Pieces::<In>::SCRATCH, 4 * aligned(C)),
        ..Memory::NONE
    };
    const READS: Reads = Reads::Input;
    const FAULT: Fault = {
        let channels = In::DIMS.channels();
        Fault::unless_size("channels", C, channels, Self::OPTIONS.name(Name::new("BatchNorm", &[channels])))
            .or(Self::OPTIONS.fault(Options::EPSILON | Options::MOMENTUM | Options::NO_AFFINE))
    };
    const MIXES_SAMPLES: bool = true;
    const KIND: Kind = Kind::BatchNorm(Norm {
        channels: C,
        is_affine: !Self::OPTIONS.has(Options::NO_AFFINE),
        epsilon: Some(Self::OPTIONS.epsilon()),
    });

    #[inline(always)]
    fn forward<T: Real>(pass: Forward<T>) {
        let (x, Forward { parameters, y, tape, scratch, context, .. }) = (pass.input(), pass);
        let [weight, bias, running_mean, running_variance] = parameters.tensors();
        let (plan, pieces) = (Fixed::<Channels<In>>::PLAN, Pieces::<In>::new(y.len(), context.is_parallel));
        let (mean, variance) = if Self::uses_batch(&context, y.len()) {
            let (mean, variance) = tape[..2 * C].split_at_mut(C);
            pieces.measure(x.unwrap_or(y), [mean, variance], scratch);
            (&*mean, &*variance)
        } else {
            (running_mean, running_variance)
        };
        let (scale, floor) = (&mut scratch[..C], T::of(if context.applies_relu { 0.0 } else { f64::NEG_INFINITY }));
        scales(Varying(()), weight, variance, Self::epsilon(), scale);
        pieces.write(y, |piece, y| scale_columns(plan, x.map(|x| &x[piece]), [mean, scale, bias], floor, y));
    }

    fn backward<T: Real>(Backward { parameters, x, dy, dx, tape, mut scratch, context, .. }: Backward<T>) {
        let uses_batch = Self::uses_batch(&context, x.len());
        let [weight, bias, running_mean, running_variance] = parameters.tensors();
        let (mean, variance) = if uses_batch { tape[..2 * C].split_at(C) } else { (running_mean, running_variance) };
        let [inverse, scale, sums] = [C, C, 2 * C].map(|len| split_off(&mut scratch, 1, len));
        scales(Varying(()), &[], variance, Self::epsilon(), inverse);
        scales(Varying(()), weight, variance, Self::epsilon(), scale);
        let statistics = Statistics { mean, inverse, relu: context.applies_relu.then_some([scale, bias]) };
        let (plan, pieces) = (Fixed::<Channels<In>>::PLAN, Pieces::<In>::new(x.len(), context.is_parallel));

        let gradients = parameters.gradients();
        if uses_batch || gradients.is_some() {
            pieces.sum(sums, scratch, |piece, sums| {
                sum_gradients(plan, statistics, [&x[piece.clone()], &dy[piece]], sums.split_at_mut(C).into());
            });
        }
        let (weight_sum, bias_sum) = sums.split_at_mut(C);
        if let Some([weight_gradient, bias_gradient, means, variances, count]) = gradients {
            if !weight_gradient.is_empty() {
                add(Varying(()), weight_sum, weight_gradient);
                add(Varying(()), bias_sum, bias_gradient);
            }
            if uses_batch {
                // The running variance is the unbiased one.
                let correction = T::count(x.len() / C) / T::count(x.len() / C - 1);
                add(Varying(()), mean, means);
                variances.iter_mut().zip(variance).for_each(|(sum, &variance)| *sum += variance * correction);
                count[0] += T::ONE;
            }
        }

        let Some(dx) = dx else { return };
        if !uses_batch {
            // No input moves the running statistics.
            weight_sum.fill(T::ZERO);
            bias_sum.fill(T::ZERO);
        }
        average_gradients(Fixed::<Ungrouped<In>>::PLAN, weight, x.len() / C, [weight_sum, bias_sum]);
        pieces.write(dx, |piece, dx| {
            derive_input(plan, statistics, weight, [&x[piece.clone()], &dy[piece]], [weight_sum, bias_sum], dx);
        });
    }
}
