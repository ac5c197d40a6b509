//! Layer and RMS normalisation, which measure the last axis.

use super::options::{LayerOption, Options};
use super::{Backward, Fault, Forward, Layer, Layout, Memory, Name, Parameter, Reads, Scratch};
use crate::kernel::norm::rows::{Recorded, Rows, RowsOf, derive, normalise};
use crate::kernel::reduce::sum::{Stages, add_in_stages};
use crate::kernel::{Fixed, Plan};
use crate::{Dims, Real, Shape};
use core::marker::PhantomData;

/// Normalises the last axis of each sample, which has `N` numbers. PyTorch's `nn.LayerNorm(N)`.
///
/// Each step of a `Shape2<STEPS, N>` is normalised by itself.
///
/// Its options are [`Epsilon`](crate::Epsilon), and [`NoBias`](crate::NoBias) or [`NoAffine`](crate::NoAffine).
///
/// ```text
/// z       = (x - mean) / √(variance + ε)       over the N numbers
/// y       = weight z + bias
/// dz      = weight dy
/// dx      = (dz - mean(dz) - z mean(dz z)) / √(variance + ε)
/// dweight = Σ dy z                             over the rows of every sample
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
    const PARAMETERS: &'static [Parameter] = &weight_and_bias(N, &Self::OPTIONS);
    const MULTIPLY_ADDS: usize = 3 * In::LEN;
    const MEMORY: Memory = memory(In::DIMS);
    const LAYOUT: Layout = Layout::RowMajor;
    const READS: Reads = Reads::Input;
    const FAULT: Fault = width_fault(N, In::DIMS, Self::OPTIONS.name(Name::new("LayerNorm", &[width(In::DIMS)])))
        .or(Self::OPTIONS.fault(Options::EPSILON | Options::NO_BIAS | Options::NO_AFFINE));

    fn forward<T: Real>(pass: Forward<T>) {
        forward(Fixed::<RowsOf<N, true>>::PLAN, T::of(const { Self::OPTIONS.epsilon() }), pass);
    }

    fn backward<T: Real>(pass: Backward<T>) {
        backward(Fixed::<RowsOf<N, true>>::PLAN, pass);
    }
}

/// Divides the last axis of each sample, which has `N` numbers, by its root mean square. PyTorch's `nn.RMSNorm(N)`.
///
/// It is a [`LayerNorm`] that takes the mean to be zero, and has no bias. Its options are
/// [`NoAffine`](crate::NoAffine) and [`Epsilon`](crate::Epsilon). Without that, `ε` is `f32::EPSILON` or `f64::EPSILON`.
///
/// ```text
/// z       = x / √(mean(x²) + ε)       over the N numbers
/// y       = weight z
/// dz      = weight dy
/// dx      = (dz - z mean(dz z)) / √(mean(x²) + ε)
/// dweight = Σ dy z                    over the rows of every sample
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape1<2> -> Shape1<2> { RmsNorm<2> } }
/// let y = Model::<Net>::new(0).predict(&Tensor1::from([1.0, 7.0]));
/// assert!((y[0] - 0.2).abs() < 1e-6 && (y[1] - 1.4).abs() < 1e-6);
/// ```
pub struct RmsNorm<const N: usize, A = (), B = ()>(PhantomData<(A, B)>);

impl<const N: usize, A: LayerOption, B: LayerOption> RmsNorm<N, A, B> {
    const OPTIONS: Options = Options::all(&[A::OPTIONS, B::OPTIONS]);

    /// Options leave the other norms' default epsilon out of a name. Here it changes the results.
    const fn name(width: usize) -> Name {
        let is_left_out = Self::OPTIONS.has(Options::EPSILON) && Self::OPTIONS.epsilon() == <()>::OPTIONS.epsilon();
        Self::OPTIONS.name(Name::new("RmsNorm", &[width])).option(is_left_out, Name::new("Epsilon", &[1, 100_000]))
    }
}

impl<In: Shape, const N: usize, A: LayerOption, B: LayerOption> Layer<In> for RmsNorm<N, A, B> {
    type Out = In;
    const NAME: Name = Self::name(N);
    const PARAMETERS: &'static [Parameter] = {
        let [weight, bias] = weight_and_bias(N, &Self::OPTIONS);
        &[weight, bias.only_if(false)]
    };
    const MULTIPLY_ADDS: usize = 2 * In::LEN;
    const MEMORY: Memory = memory(In::DIMS);
    const LAYOUT: Layout = Layout::RowMajor;
    const READS: Reads = Reads::Input;
    const FAULT: Fault = width_fault(N, In::DIMS, Self::name(width(In::DIMS)))
        .or(Self::OPTIONS.fault(Options::EPSILON | Options::NO_AFFINE));

    fn forward<T: Real>(pass: Forward<T>) {
        let epsilon = match const { Self::OPTIONS.has(Options::EPSILON) } {
            true => T::of(const { Self::OPTIONS.epsilon() }),
            false => T::default_epsilon(),
        };
        forward(Fixed::<RowsOf<N, false>>::PLAN, epsilon, pass);
    }

    fn backward<T: Real>(pass: Backward<T>) {
        backward(Fixed::<RowsOf<N, false>>::PLAN, pass);
    }
}

/// The tensors of a norm, unless its options leave them out.
pub(super) const fn weight_and_bias(len: usize, options: &Options) -> [Parameter; 2] {
    [
        Parameter::new("weight", &[len]).filled(1.0).only_if(!options.has(Options::NO_AFFINE)),
        Parameter::new("bias", &[len]).only_if(!options.has(Options::NO_AFFINE | Options::NO_BIAS)),
    ]
}

/// The size of the last axis.
const fn width(input: Dims) -> usize {
    input.size(input.rank().saturating_sub(1))
}

const fn width_fault(declared: usize, input: Dims, cure: Name) -> Fault {
    Fault::unless_size("numbers along the last axis", declared, width(input), cure)
        .or(Fault::ZeroSize.when(declared == 0))
}

/// The tape has two statistics for each row, and the scratch has the partial sums of both gradients.
const fn memory(input: Dims) -> Memory {
    let rows = input.with_size(input.rank().saturating_sub(1), 1).len();
    Memory { tape: 2 * rows, training_scratch: Scratch::new(0, 2 * width(input)), ..Memory::NONE }
}

#[inline(always)]
fn forward<T: Real>(plan: impl Plan<Rows>, epsilon: T, Forward { parameters, x, y, tape, .. }: Forward<T>) {
    normalise(plan, epsilon, parameters.tensors(), x, y, tape.as_chunks_mut().0);
}

#[inline(always)]
fn backward<T: Real>(plan: impl Plan<Rows>, Backward { parameters, x, dy, mut dx, tape, scratch, .. }: Backward<T>) {
    let ([weight], width, statistics) = (parameters.tensors(), plan.get().width, tape.as_chunks().0);
    let stages = Stages { terms: x.len() / width, step: plan.get().per_block() };
    add_in_stages(stages, parameters.gradients().unwrap_or_default(), scratch, |rows, gradients| {
        let numbers = rows.start * width..rows.end * width;
        let dx = dx.as_mut().map(|dx| &mut dx[numbers.clone()]).unwrap_or_default();
        let rows = Recorded { x: &x[numbers.clone()], dy: &dy[numbers], statistics: &statistics[rows] };
        derive(plan, weight, rows, dx, gradients);
    });
}
