//! Transposed convolution over pictures and signals: a convolution with its passes swapped.

use super::conv::{groups_fault, parameters};
use super::dense::add_bias_gradient;
use super::options::{LayerOption, Options, rank_fault};
use super::{Backward, Fault, Forward, Framing, Kind, Layer, Memory, Name, Parameter, Reads};
use crate::kernel::conv::{self, Convolution, Geometry};
use crate::kernel::fused::{Form, Linear};
use crate::shape::Slide;
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// Transposed convolution over a picture, PyTorch's `nn.ConvTranspose2d`: `IN` channels to `OUT`.
///
/// Each input pixel paints a `KH` by `KW` window of the output, and the windows lie a [`Stride`](crate::Stride) apart.
/// It takes the options of [`Conv`](crate::Conv), which describe the convolution that leads from its output back to its
/// input. [`Pad`](crate::Pad) therefore crops the output, and [`OutputPad`](crate::OutputPad) adds to its end:
///
/// ```text
/// side = (input - 1) stride + dilation (K - 1) + 1 - padding at both ends + output padding
/// side = input × stride      with Same
/// ```
///
/// Its forward pass is that convolution's backward pass, and the other way round:
///
/// ```text
/// y         = b, and then
/// window(p) += x[p] Wᵀ              for each input pixel p, because windows overlap
/// dx[p]     = dwindow(p) W          a convolution of dy
/// dW        = Σ dwindow(p)ᵀ x[p]    over the pixels, because they share W
/// db        = Σ dy
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     struct Decoder: Shape3<16, 4, 4> -> Shape3<3, 32, 32> {
///         ConvTranspose<16, 8, 2, 2, STRIDE2>,
///         ConvTranspose<8, 8, 4, 4, STRIDE2, Same>,
///         ConvTranspose<8, 3, 3, 3, STRIDE2, Pad<1>, OutputPad<1>>,
///     }
/// }
/// ```
pub struct ConvTranspose<
    const IN: usize,
    const OUT: usize,
    const KH: usize,
    const KW: usize,
    A = (),
    B = (),
    C = (),
    D = (),
    E = (),
    F = (),
>(PhantomData<(A, B, C, D, E, F)>);

/// Transposed convolution over a signal, PyTorch's `nn.ConvTranspose1d`.
///
/// It takes the options of [`ConvTranspose`], and [`Causal`](crate::Causal), which keeps the first `input × stride`
/// points, so that none depends on a later input. It takes a whole signal and remembers nothing, so it does not stream.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Paint: Shape2<1, 2> -> Shape2<1, 5> { brush: ConvTranspose1d<1, 1, 3, STRIDE2, NoBias> } }
/// let mut model = Model::<Paint>::new(0);
/// model.layer_mut(Paint::brush).set_tensor("weight", &[1.0, 2.0, 3.0])?;
/// assert_eq!(model.predict(&Tensor2::from([[1.0, 10.0]])).as_slice(), [1.0, 2.0, 13.0, 20.0, 30.0]);
/// # Ok::<(), shapewise::Error>(())
/// ```
pub struct ConvTranspose1d<
    const IN: usize,
    const OUT: usize,
    const K: usize,
    A = (),
    B = (),
    C = (),
    D = (),
    E = (),
    F = (),
>(PhantomData<(A, B, C, D, E, F)>);

/// What the two layers are declared with.
pub trait TransposedFilters: 'static {
    /// The layer's name without its options.
    const KIND_AND_SIZES: Name;
    /// The rank of the input.
    const RANK: usize;
    /// Those of the input, and of the output.
    const CHANNELS: [usize; 2];
    /// The rows and columns of the window.
    const TAPS: [usize; 2];
    /// All of the options.
    const OPTIONS: Options;
}

/// The filters `F` applied to the shape `In`. As a shape it is their output, and as a geometry the way back.
pub struct Transposed<In, F>(PhantomData<(In, F)>);

impl<In: Shape, F: TransposedFilters> Transposed<In, F> {
    const OUTPUT_PAD: [usize; 2] = [if F::RANK == 3 { F::OPTIONS.output_pad[0] } else { 0 }, F::OPTIONS.output_pad[1]];

    /// How the window moves over the output, with the padding as it was declared.
    const SLIDES: [Slide; 2] = {
        let [rows, columns] = F::OPTIONS.slides(In::DIMS, F::TAPS, [1, 1]);
        [Self::over_output(rows, Self::OUTPUT_PAD[0]), Self::over_output(columns, Self::OUTPUT_PAD[1])]
    };

    const fn over_output(axis: Slide, output_pad: usize) -> Slide {
        let whole_strides = Slide { input: axis.input * axis.stride, ..axis };
        if F::OPTIONS.has(Options::SAME) {
            whole_strides.same()
        } else if F::OPTIONS.has(Options::CAUSAL) {
            Slide { before: 0, after: axis.reach().saturating_sub(axis.stride), ..whole_strides }
        } else {
            let painted = axis.input.saturating_sub(1) * axis.stride + axis.reach();
            Slide { input: (painted + output_pad).saturating_sub(axis.before + axis.after), ..axis }
        }
    }

    const NAME: Name = {
        let [rows, columns] = Self::SLIDES;
        // No padding spells the gap that these two leave after a window that is shorter than its stride.
        let ends_in_gap = F::OPTIONS.has(Options::SAME | Options::CAUSAL)
            && (rows.reach() < rows.stride || columns.reach() < columns.stride);
        F::OPTIONS
            .name_window(F::KIND_AND_SIZES, In::DIMS, Self::SLIDES, [1, 1])
            .option(ends_in_gap, Name::new("Same", &[]))
    };

    const PARAMETERS: &'static [Parameter] = &parameters(&Self::CONVOLUTION, F::RANK, F::CHANNELS[1], &F::OPTIONS);

    const KIND: Kind = Kind::Linear {
        layer: &Linear {
            sizes: Self::CONVOLUTION,
            form: Form::Transposed,
            has_bias: !F::OPTIONS.has(Options::NO_BIAS),
        },
        sparse_scratch: None,
    };

    const MEMORY: Memory = Memory {
        scratch: Self::CONVOLUTION.backward_scratch(),
        training_scratch: Self::CONVOLUTION.forward_scratch(),
        ..Memory::NONE
    };

    const FRAMING: Framing = match Self::SLIDES[1].keeps_within_input() {
        true => Framing::Indifferent,
        false => Framing::Breaks(
            "paints across the ends of a stream's frames: make its window as long as its stride, with no padding, or \
             use `Upsample` and a `Conv1d` that is `Causal` and `Streaming`",
        ),
    };

    const FAULT: Fault = {
        const fn axis_fault(input: Dims, axis: Slide, output_pad: usize) -> Fault {
            let most = (axis.stride + axis.after).saturating_sub(1);
            fault!(axis.input == 0 && axis.padded() > 0 => "crops ", axis.padded(), " from a side, which leaves nothing of what it makes from ", input, ": lessen its `Pad`")
                .or(fault!(
                    axis.stride > 0 && output_pad > most => "has an `OutputPad` of ", output_pad, ", but its stride of ",
                    axis.stride, " and its padding allow ", most, ": write at most that"
                ))
        }
        let ([inputs, outputs], [rows, columns], options) = (F::CHANNELS, Self::SLIDES, F::OPTIONS);
        let window = Options::STRIDE | Options::DILATION | Options::PAD | Options::SAME | Options::OUTPUT_PAD;
        let allowed = window | Options::GROUPS | Options::NO_BIAS | if F::RANK == 2 { Options::CAUSAL } else { 0 };
        let (received, groups, [down, across]) = (In::DIMS.channels(), options.groups, options.output_pad);
        fault!(
            options.has(Options::STREAMING) || options.has(Options::CAUSAL) && In::DIMS.rank() == 1 =>
            "does not stream, since it remembers no earlier input: give it a whole signal, or use `Upsample` and a `Conv1d` that is `Causal` and `Streaming`"
        )
            .or(rank_fault(In::DIMS, F::RANK))
            .or(fault!(received != inputs => "takes ", inputs, " channels, but receives ", In::DIMS, ": write ", received, " as its first size"))
            .or(options.fault(allowed))
            .or(fault!(F::RANK == 2 && down != across => "has an `OutputPad` for two axes, but a signal has one"))
            .or(fault!(
                down + across > 0 && options.has(Options::SAME | Options::CAUSAL) =>
                "already makes its output its input times its stride: leave out `OutputPad`, or use it with `Pad`"
            ))
            .or(axis_fault(In::DIMS, rows, Self::OUTPUT_PAD[0]))
            .or(axis_fault(In::DIMS, columns, Self::OUTPUT_PAD[1]))
            .or(options.window_fault(In::DIMS, Self::SLIDES))
            .or(Fault::ZeroSize.when(inputs * outputs == 0))
            .or(groups_fault(groups, inputs, outputs))
    };

    fn forward<T: Real>(Forward { parameters, x, y, scratch, .. }: Forward<T>) {
        let [weight, bias] = parameters.tensors();
        conv::transposed::<Self, T>(x, weight, bias, y, scratch);
    }

    fn backward<T: Real>(Backward { parameters, x, dy, dx, scratch, .. }: Backward<T>) {
        if let Some(dx) = dx {
            let [weight] = parameters.tensors();
            conv::forward::<Self, T>(dy, weight, &[], dx, scratch);
        }
        if let Some([weight_gradient, bias_gradient]) = parameters.gradients() {
            conv::add_weight_gradient::<Self, T>(dy, x, weight_gradient, scratch);
            add_bias_gradient::<Self, T>(dy, bias_gradient);
        }
    }
}

impl<In: Shape, F: TransposedFilters> Geometry for Transposed<In, F> {
    const CONVOLUTION: Convolution = {
        // The output padding first gives back what the padding crops.
        let [mut rows, mut columns] = Self::SLIDES;
        rows.after = rows.after.saturating_sub(Self::OUTPUT_PAD[0]);
        columns.after = columns.after.saturating_sub(Self::OUTPUT_PAD[1]);
        Convolution { inputs: F::CHANNELS[1], outputs: F::CHANNELS[0], groups: F::OPTIONS.groups, rows, columns }
    };
}

impl<In: Shape, F: TransposedFilters> Shape for Transposed<In, F> {
    const DIMS: Dims = In::DIMS.resized(F::CHANNELS[1], Self::SLIDES[0].input, Self::SLIDES[1].input);
}

macro_rules! transposed {
    ($layer:ident<$($size:ident),+>, rank $rank:literal, $taps:expr, $($option:ident)+) => {
        impl<$(const $size: usize,)+ $($option: LayerOption),+> TransposedFilters for $layer<$($size,)+ $($option),+> {
            const KIND_AND_SIZES: Name = Name::new(stringify!($layer), &[$($size),+]);
            const RANK: usize = $rank;
            const CHANNELS: [usize; 2] = [IN, OUT];
            const TAPS: [usize; 2] = $taps;
            const OPTIONS: Options = Options::all(&[$($option::OPTIONS),+]);
        }

        impl<In: Shape, $(const $size: usize,)+ $($option: LayerOption),+> Layer<In> for $layer<$($size,)+ $($option),+> {
            type Out = Transposed<In, Self>;
            const NAME: Name = Transposed::<In, Self>::NAME;
            const PARAMETERS: &'static [Parameter] = Transposed::<In, Self>::PARAMETERS;
            const MULTIPLY_ADDS: usize = In::LEN.saturating_mul(Transposed::<In, Self>::CONVOLUTION.fan_in());
            const MEMORY: Memory = Transposed::<In, Self>::MEMORY;
            const READS: Reads = Reads::InputToLearn;
            const KIND: Kind = Transposed::<In, Self>::KIND;
            const FAULT: Fault = Transposed::<In, Self>::FAULT;
            const FRAMING: Framing = Transposed::<In, Self>::FRAMING;

            fn forward<T: Real>(pass: Forward<T>) {
                Transposed::<In, Self>::forward(pass);
            }

            fn backward<T: Real>(pass: Backward<T>) {
                Transposed::<In, Self>::backward(pass);
            }
        }
    };
}
transposed!(ConvTranspose<IN, OUT, KH, KW>, rank 3, [KH, KW], A B C D E F);
transposed!(ConvTranspose1d<IN, OUT, K>, rank 2, [1, K], A B C D E F);
