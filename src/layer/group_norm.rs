//! Group and instance normalisation, which measure the channels of one sample.

use super::layer_norm::weight_and_bias;
use super::options::{LayerOption, Options};
use super::{Backward, Fault, Forward, Framing, Layer, Memory, Name, Parameter, Reads, Scratch, aligned, split_off};
use crate::kernel::norm::columns::{
    Grouped, Statistics, average_gradients, derive_input, measure, repeat, scales, sum_gradients,
};
use crate::kernel::norm::scale::scale_columns;
use crate::kernel::reduce::rows::{Channels, add_rows};
use crate::kernel::reduce::sum::{Stages, add_in_stages};
use crate::kernel::{Fixed, Varying};
use crate::{Real, Shape, fault};
use core::marker::PhantomData;

/// Splits the `C` channels of each sample into `GROUPS`, and normalises each group. PyTorch's `nn.GroupNorm`.
///
/// Its options are [`Epsilon`](crate::Epsilon), and [`NoBias`](crate::NoBias) or [`NoAffine`](crate::NoAffine). It acts
/// the same in training and in prediction.
///
/// ```text
/// z       = (x - mean) / √(variance + ε)       over a group's channels, at every position
/// y       = weight z + bias                    with a weight and a bias for each channel
/// dz      = weight dy
/// dx      = (dz - mean(dz) - z mean(dz z)) / √(variance + ε)
/// dweight = Σ dy z                             over the samples and the positions
/// dbias   = Σ dy
/// ```
///
/// ```
/// # use shapewise::prelude::*;
/// network! { struct Net: Shape3<3, 8, 8> -> Shape3<16, 6, 6> { Conv<3, 16, 3, 3>, GroupNorm<4, 16>, Relu } }
/// ```
pub struct GroupNorm<const GROUPS: usize, const C: usize, A = (), B = ()>(PhantomData<(A, B)>);

impl<const GROUPS: usize, const C: usize, A: LayerOption, B: LayerOption> GroupNorm<GROUPS, C, A, B> {
    const OPTIONS: Options = Options::all(&[A::OPTIONS, B::OPTIONS]);
}

impl<In: Shape, const GROUPS: usize, const C: usize, A: LayerOption, B: LayerOption> Layer<In>
    for GroupNorm<GROUPS, C, A, B>
{
    type Out = In;
    const NAME: Name = Self::OPTIONS.name(Name::new("GroupNorm", &[GROUPS, C]));
    const PARAMETERS: &'static [Parameter] = &weight_and_bias(C, &Self::OPTIONS);
    const MULTIPLY_ADDS: usize = 3 * In::LEN;
    const MEMORY: Memory = memory(Grouped::<In, GROUPS>::WIDTH);
    const READS: Reads = Reads::Input;
    const FRAMING: Framing = FRAMING;
    const FAULT: Fault = {
        let channels = In::DIMS.channels();
        let cure = Self::OPTIONS.name(Name::new("GroupNorm", &[GROUPS, channels]));
        Fault::ZeroSize
            .when(GROUPS == 0)
            .or(fault!(
                GROUPS == channels && C < GROUPS => "takes its groups first, and then its channels: write ",
                Self::OPTIONS.name(Name::new("GroupNorm", &[C, GROUPS]))
            ))
            .or(Fault::unless_size("channels", C, channels, cure))
            .or(fault!(!C.is_multiple_of(GROUPS) => "cannot split ", C, " channels into ", GROUPS, " equal groups: choose a number that divides ", C))
            .or(fault!(GROUPS == In::LEN => "has one number in each group of ", In::DIMS, ", which it would turn into 0: use fewer groups"))
            .or(Self::OPTIONS.fault(Options::EPSILON | Options::NO_BIAS | Options::NO_AFFINE))
    };

    fn forward<T: Real>(pass: Forward<T>) {
        forward::<In, GROUPS, T>(T::of(const { Self::OPTIONS.epsilon() }), pass);
    }

    fn backward<T: Real>(pass: Backward<T>) {
        backward::<In, GROUPS, T>(T::of(const { Self::OPTIONS.epsilon() }), pass);
    }
}

/// Normalises each of the `C` channels of each sample. PyTorch's `nn.InstanceNorm1d` and `nn.InstanceNorm2d`.
///
/// It is a [`GroupNorm`] with a group for each channel, and has the same derivative. It has no weight or bias unless
/// it is given [`Affine`](crate::Affine), and no running statistics. Its other option is [`Epsilon`](crate::Epsilon).
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape2<1, 2> -> Shape2<1, 2> { InstanceNorm<1> } }
/// let y = Model::<Net>::new(0).predict(&Tensor2::from([[10.0, 30.0]]));
/// assert!((y[0][0] + 1.0).abs() < 1e-6 && (y[0][1] - 1.0).abs() < 1e-6);
/// ```
pub struct InstanceNorm<const C: usize, A = (), B = ()>(PhantomData<(A, B)>);

impl<const C: usize, A: LayerOption, B: LayerOption> InstanceNorm<C, A, B> {
    const OPTIONS: Options = Options::all(&[A::OPTIONS, B::OPTIONS]);
}

impl<In: Shape, const C: usize, A: LayerOption, B: LayerOption> Layer<In> for InstanceNorm<C, A, B> {
    type Out = In;
    const NAME: Name = Self::OPTIONS.name(Name::new("InstanceNorm", &[C]));
    const PARAMETERS: &'static [Parameter] = {
        let ([weight, bias], is_affine) = (weight_and_bias(C, &Self::OPTIONS), Self::OPTIONS.has(Options::AFFINE));
        &[weight.only_if(is_affine), bias.only_if(is_affine)]
    };
    const MULTIPLY_ADDS: usize = 3 * In::LEN;
    const MEMORY: Memory = memory(Grouped::<In, C>::WIDTH);
    const READS: Reads = Reads::Input;
    const FRAMING: Framing = FRAMING;
    const FAULT: Fault = {
        let channels = In::DIMS.channels();
        fault!(In::DIMS.positions() == 1 => "has one number in each channel of ", In::DIMS, ", which it would turn into 0: give it a picture or a signal, or use `LayerNorm`")
            .or(Fault::unless_size("channels", C, channels, Self::OPTIONS.name(Name::new("InstanceNorm", &[channels]))))
            .or(Self::OPTIONS.fault(Options::EPSILON | Options::AFFINE))
    };

    fn forward<T: Real>(pass: Forward<T>) {
        forward::<In, C, T>(T::of(const { Self::OPTIONS.epsilon() }), pass);
    }

    fn backward<T: Real>(pass: Backward<T>) {
        backward::<In, C, T>(T::of(const { Self::OPTIONS.epsilon() }), pass);
    }
}

const FRAMING: Framing =
    Framing::Breaks("would measure each frame of a stream alone: use `BatchNorm`, or `ChannelsLast` and `LayerNorm`");

/// The tape has a row of means and one of variances. The scratch has the rows that each pass splits off, and two for
/// the statistics of a prediction or the partial sums of the gradients.
const fn memory(width: usize) -> Memory {
    Memory {
        tape: 2 * width,
        scratch: Scratch::new(0, 5 * aligned(width)),
        training_scratch: Scratch::new(0, 6 * aligned(width)),
        ..Memory::NONE
    }
}

/// A weight or a bias for each column of a row, which may hold several positions.
#[inline(always)]
fn for_each_column<'a, T: Real>(tensor: &'a [T], width: usize, scratch: &mut &'a mut [T]) -> &'a [T] {
    if tensor.len() == width || tensor.is_empty() {
        return tensor;
    }
    let row = split_off(scratch, 1, width);
    repeat(tensor, row);
    row
}

fn forward<S: Shape, const GROUPS: usize, T: Real>(epsilon: T, pass: Forward<T>) {
    let Forward { parameters, x, y, tape, mut scratch, context, .. } = pass;
    let (plan, width) = (Fixed::<Grouped<S, GROUPS>>::PLAN, Grouped::<S, GROUPS>::WIDTH);
    let [weight, bias] = parameters.tensors().map(|tensor| for_each_column(tensor, width, &mut scratch));
    let scale = split_off(&mut scratch, 1, width);
    for (sample, (x, y)) in x.chunks_exact(S::LEN).zip(y.chunks_exact_mut(S::LEN)).enumerate() {
        let measured = if context.recording { &mut tape[sample * 2 * width..] } else { &mut *scratch };
        let (mean, variance) = measured[..2 * width].split_at_mut(width);
        measure(plan, x, mean, variance);
        scales(Varying(()), weight, variance, epsilon, scale);
        scale_columns(plan, Some(x), [mean, scale, bias], T::of(f64::NEG_INFINITY), y);
    }
}

fn backward<S: Shape, const GROUPS: usize, T: Real>(epsilon: T, pass: Backward<T>) {
    let Backward { parameters, x, dy, mut dx, tape, mut scratch, context, .. } = pass;
    let (plan, width) = (Fixed::<Grouped<S, GROUPS>>::PLAN, Grouped::<S, GROUPS>::WIDTH);
    let [weight] = parameters.tensors().map(|tensor| for_each_column(tensor, width, &mut scratch));
    let [inverse, weight_sum, bias_sum] = [(); 3].map(|()| split_off(&mut scratch, 1, width));
    let gradients: [_; 2] = parameters.gradients().unwrap_or_default();
    add_in_stages(Stages { terms: context.samples, step: 1 }, gradients, scratch, |samples, mut gradients| {
        for sample in samples {
            let (mean, variance) = tape[sample * 2 * width..][..2 * width].split_at(width);
            scales(Varying(()), &[], variance, epsilon, inverse);
            let statistics = Statistics { mean, inverse, relu: None };
            let x_dy = [x, dy].map(|batch| &batch[sample * S::LEN..][..S::LEN]);

            sum_gradients(plan, statistics, x_dy, [weight_sum, bias_sum]);
            for (sum, gradient) in [&*weight_sum, bias_sum].into_iter().zip(&mut gradients) {
                if !gradient.is_empty() {
                    add_rows(Fixed::<Channels<S>>::PLAN, sum, gradient);
                }
            }
            if let Some(dx) = &mut dx {
                let dx = &mut dx[sample * S::LEN..][..S::LEN];
                average_gradients(plan, weight, S::LEN / width, [weight_sum, bias_sum]);
                derive_input(plan, statistics, weight, x_dy, [weight_sum, bias_sum], dx);
            }
        }
    });
}
