//! Convolution over pictures and signals.

use super::dense::add_bias_gradient;
use super::options::{LayerOption, Options, rank_fault};
use super::visit::{Position, Sparse, Visitor};
use super::{Backward, Fault, Forward, Framing, Kind, Layer, Memory, Name, Parameter, Reads, causal};
use crate::kernel::Fixed;
use crate::kernel::conv::{self, Convolution, Geometry, Picks};
use crate::kernel::fused::{self, Form, Fused, FusedGeometry, Linear};
use crate::kernel::reduce::rows::Channels;
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// Convolution over a picture, PyTorch's `nn.Conv2d`: `IN` channels to `OUT`, through a `KH` by `KW` window.
///
/// Its options, in any order, are [`Stride`](crate::Stride), [`Pad`](crate::Pad) or [`Same`](crate::Same),
/// [`Dilation`](crate::Dilation), [`Groups`](crate::Groups) and [`NoBias`](crate::NoBias).
///
/// It is a [`Dense`](crate::Dense) layer applied to each window, and its gradients are that layer's:
///
/// ```text
/// y[p]         = window(p) W + b       for each place p
/// dwindow(p)   = dy[p] Wᵀ              added into dx, because windows overlap
/// dW           = Σ window(p)ᵀ dy[p]    over the places, because they share W
/// db           = Σ dy[p]
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     struct Edges: Shape3<3, 32, 32> -> Shape3<8, 16, 16> {
///         Conv<3, 8, 3, 3, Pad<1>, Stride<2>>,
///         Conv<8, 8, 3, 3, Same, Dilation<2>, Groups<8>, NoBias>,
///     }
/// }
/// assert_eq!(Edges::PARAMETER_COUNT, 8 * 27 + 8 + 8 * 9);
/// ```
pub struct Conv<
    const IN: usize,
    const OUT: usize,
    const KH: usize,
    const KW: usize,
    A = (),
    B = (),
    C = (),
    D = (),
    E = (),
>(PhantomData<(A, B, C, D, E)>);

/// Convolution over a signal, PyTorch's `nn.Conv1d`: `IN` channels to `OUT`, through a window of `K` points.
///
/// It takes the options of [`Conv`], [`Causal`](crate::Causal) and [`Streaming`](crate::Streaming). A causal one has
/// three forms, which give the same outputs for the same weights:
///
/// | It takes | It returns | The points before its input |
/// |---|---|---|
/// | A whole signal, `Shape2<IN, L>` | `Shape2<OUT, ⌈L / stride⌉>` | Are zeros |
/// | One time step, `Shape1<IN>`, with no stride | `Shape1<OUT>` | Are remembered |
/// | If `Streaming`, a frame, `Shape2<IN, N * stride>` | `Shape2<OUT, N>` | Are remembered |
///
/// The last two stream and train on sequences of any length, as the recurrent layers do. The gradient of a window then
/// also goes to the earlier steps or frames that it reaches into.
///
/// ```
/// use shapewise::prelude::*;
///
/// type Filter = Conv1d<1, 2, 3, Causal, Dilation<2>>;
/// network! { struct Whole: Shape2<1, 6> -> Shape2<2, 6> { Filter } }
/// network! { struct Live: Shape1<1> -> Shape1<2> { Filter } }
///
/// let signal = [0.5, -1.0, 2.0, 0.0, 1.5, 3.0];
/// let whole = Model::<Whole>::new(7).predict(&Tensor2::from([signal]));
/// let (live, mut state) = (Model::<Live>::new(7), State::new());
/// for (time, sample) in signal.into_iter().enumerate() {
///     let y = live.step(&mut state, &Tensor1::from([sample]));
///     assert!((y[1] - whole[1][time]).abs() < 1e-6);
/// }
///
/// // Each frame of 16 samples becomes one step of the GRU.
/// network! {
///     struct Listener: Shape2<1, 16> -> Shape1<32> {
///         Conv1d<1, 8, 8, Causal, Streaming, Stride<4>>, Relu,
///         Conv1d<8, 16, 8, Causal, Streaming, Stride<4>>, Relu, Flatten, Gru<16, 32>,
///     }
/// }
/// ```
pub struct Conv1d<const IN: usize, const OUT: usize, const K: usize, A = (), B = (), C = (), D = (), E = (), F = ()>(
    PhantomData<(A, B, C, D, E, F)>,
);

/// What the two layers are declared with.
pub trait Filters: 'static {
    /// The rank of the input.
    const RANK: usize;
    const CHANNELS: [usize; 2];
    const TAPS: [usize; 2];
    const OPTIONS: Options;
}

impl<const IN: usize, const OUT: usize, const KH: usize, const KW: usize, A, B, C, D, E> Filters
    for Conv<IN, OUT, KH, KW, A, B, C, D, E>
where
    A: LayerOption,
    B: LayerOption,
    C: LayerOption,
    D: LayerOption,
    E: LayerOption,
{
    const RANK: usize = 3;
    const CHANNELS: [usize; 2] = [IN, OUT];
    const TAPS: [usize; 2] = [KH, KW];
    const OPTIONS: Options = Options::all(&[A::OPTIONS, B::OPTIONS, C::OPTIONS, D::OPTIONS, E::OPTIONS]);
}

impl<const IN: usize, const OUT: usize, const K: usize, A, B, C, D, E, F> Filters
    for Conv1d<IN, OUT, K, A, B, C, D, E, F>
where
    A: LayerOption,
    B: LayerOption,
    C: LayerOption,
    D: LayerOption,
    E: LayerOption,
    F: LayerOption,
{
    const RANK: usize = 2;
    const CHANNELS: [usize; 2] = [IN, OUT];
    const TAPS: [usize; 2] = [1, K];
    const OPTIONS: Options = Options::all(&[A::OPTIONS, B::OPTIONS, C::OPTIONS, D::OPTIONS, E::OPTIONS, F::OPTIONS]);
}

/// The filters `F` applied to the shape `In`. As a shape, it is their output.
pub struct Convolved<In, F>(PhantomData<(In, F)>);

impl<In: Shape, F: Filters> Geometry for Convolved<In, F> {
    const CONVOLUTION: Convolution = {
        let ([inputs, outputs], [rows, columns]) = (F::CHANNELS, F::OPTIONS.slides(In::DIMS, F::TAPS, [1, 1]));
        Convolution { inputs, outputs, groups: F::OPTIONS.groups, rows, columns }
    };
}

impl<In: Shape, F: Filters> FusedGeometry for Convolved<In, F> {
    const FUSED: Fused = Fused::alone(Self::LINEAR);
}

impl<In: Shape, F: Filters> Shape for Convolved<In, F> {
    const DIMS: Dims =
        In::DIMS.resized(F::CHANNELS[1], Self::CONVOLUTION.rows.output(), Self::CONVOLUTION.columns.output());
}

/// The weights of a convolution of a picture or a signal, and a bias of so many channels.
pub(super) const fn parameters(it: &Convolution, rank: usize, channels: usize, options: &Options) -> [Parameter; 2] {
    let weight = match rank {
        3 => Parameter::new("weight", &[it.outputs, it.group()[0], it.rows.taps, it.columns.taps]),
        _ => Parameter::new("weight", &[it.outputs, it.group()[0], it.columns.taps]),
    };
    [weight.outputs_last().random(it.fan_in()), options.bias(Parameter::new("bias", &[channels]).random(it.fan_in()))]
}

pub(super) const fn groups_fault(groups: usize, inputs: usize, outputs: usize) -> Fault {
    fault!(
        groups == 0 || !inputs.is_multiple_of(groups) || !outputs.is_multiple_of(groups) =>
        "has `Groups<", groups, ">`, which must divide both its ", inputs, " input and its ", outputs, " output channels"
    )
}

impl<In: Shape, F: Filters> Convolved<In, F> {
    const IS_CAUSAL: bool = F::RANK == 2 && F::OPTIONS.has(Options::CAUSAL);
    /// Whether its input is one time step of a stream.
    const TAKES_STEP: bool = Self::IS_CAUSAL && In::DIMS.rank() == 1;
    /// Whether its input is that or a frame, so that the window reaches into earlier inputs.
    const STREAMS: bool = Self::TAKES_STEP || Self::IS_CAUSAL && F::OPTIONS.has(Options::STREAMING);

    const NAME: Name = {
        let (it, [inputs, outputs]) = (Self::CONVOLUTION, F::CHANNELS);
        let name = match F::RANK {
            3 => Name::new("Conv", &[inputs, outputs, F::TAPS[0], F::TAPS[1]]),
            _ => Name::new("Conv1d", &[inputs, outputs, F::TAPS[1]]),
        };
        F::OPTIONS.name_window(name, In::DIMS, [it.rows, it.columns], [1, 1])
    };

    const PARAMETERS: &'static [Parameter] = &parameters(&Self::CONVOLUTION, F::RANK, F::CHANNELS[1], &F::OPTIONS);

    const MEMORY: Memory = match Self::CONVOLUTION {
        _ if Self::STREAMS => causal::memory::<Self>(),
        it => Memory {
            scratch: if Self::FUSED.packs_first() { Self::FUSED.scratch() } else { it.forward_scratch() },
            training_scratch: it.backward_scratch(),
            ..Memory::NONE
        },
    };

    const LINEAR: Linear = Linear {
        sizes: Self::CONVOLUTION,
        form: if Self::STREAMS { Form::Causal } else { Form::Convolution },
        has_bias: !F::OPTIONS.has(Options::NO_BIAS),
    };

    const KIND: Kind = Kind::Linear {
        layer: &Self::LINEAR,
        sparse_scratch: if !Self::STREAMS && Self::CONVOLUTION.takes_picks() {
            Some(Self::CONVOLUTION.sparse_scratch())
        } else {
            None
        },
    };

    const FRAMING: Framing = match Self::CONVOLUTION.columns {
        _ if Self::STREAMS && !Self::TAKES_STEP => Framing::Continues,
        columns if columns.keeps_within_input() => Framing::Indifferent,
        _ => Framing::Breaks(
            "has windows that cross from one frame of a stream to the next: make it `Causal` and `Streaming`",
        ),
    };

    const FAULT: Fault = {
        let Convolution { inputs, outputs, groups, rows, columns } = Self::CONVOLUTION;
        let always = Options::DILATION | Options::GROUPS | Options::NO_BIAS;
        let usual = always | Options::STRIDE | Options::PAD | Options::SAME;
        let (rank, allowed) = match F::RANK {
            _ if Self::TAKES_STEP => (1, always | Options::CAUSAL),
            2 => (2, usual | Options::CAUSAL | Options::STREAMING),
            _ => (3, usual),
        };
        let received = In::DIMS.channels();
        fault!(rank == 2 && In::DIMS.rank() == 1 => "takes a signal, `Shape2<CHANNELS, LENGTH>`, but receives ", In::DIMS, ": to take it as a time step, add `Causal`")
            .or(rank_fault(In::DIMS, rank))
            .or(fault!(received != inputs => "takes ", inputs, " channels, but receives ", In::DIMS, ": write ", received, " as its first size"))
            .or(fault!(
                Self::TAKES_STEP && columns.stride > 1 => "has a stride, so it cannot take one time step, ", In::DIMS,
                ": give it a frame, such as ", Dims::new(&[inputs, columns.stride]), ", with the option `Streaming`"
            ))
            .or(F::OPTIONS.fault(allowed))
            .or(fault!(
                F::OPTIONS.has(Options::STREAMING) && !Self::IS_CAUSAL =>
                "is `Streaming`, so it must not look ahead: add `Causal`, in the place of any other padding"
            ))
            .or(F::OPTIONS.window_fault(In::DIMS, [rows, columns]))
            .or(fault!(
                Self::STREAMS && !columns.input.is_multiple_of(columns.stride) => "has a stride of ", columns.stride,
                ", which does not divide its frame, ", In::DIMS, ": give it a multiple of ", columns.stride,
                " points, such as ", columns.output() * columns.stride
            ))
            .or(Fault::ZeroSize.when(inputs * outputs == 0))
            .or(groups_fault(groups, inputs, outputs))
    };

    #[inline(always)]
    fn forward<T: Real>(pass: Forward<T>) {
        if const { Self::STREAMS } {
            return causal::forward::<Self, T>(pass);
        }
        let [weight, bias] = pass.parameters.tensors();
        fused::convolution::<Self, T>(pass.x, weight, bias, pass.y, pass.scratch);
    }

    #[inline(always)]
    fn backward<T: Real>(pass: Backward<T>) {
        if const { Self::STREAMS } {
            return causal::backward::<Self, T>(pass);
        }
        let Backward { parameters, x, dy, dx, scratch, .. } = pass;
        if let Some(dx) = dx {
            let [weight] = parameters.tensors();
            conv::input_gradient::<Self, T>(dy, weight, dx, scratch);
        }
        if let Some([weight_gradient, bias_gradient]) = parameters.gradients() {
            conv::add_weight_gradient::<Self, T>(x, dy, weight_gradient, scratch);
            add_bias_gradient::<Self, T>(dy, bias_gradient);
        }
    }

    /// The same three gradients, where a max pool has made most of `dy` zero.
    fn backward_sparse<T: Real>(Backward { parameters, x, dy, dx, scratch, context, .. }: Backward<T>) {
        let picks = Picks { batch: dy, len: Self::LEN, count: context.sparse_len };
        if let Some(dx) = dx {
            let [weight] = parameters.tensors();
            conv::picked_input_gradient::<Self, T>(picks, weight, dx, scratch);
        }
        if let Some([weight_gradient, bias_gradient]) = parameters.gradients() {
            conv::add_picked_weight_gradient::<Self, T>(x, picks, weight_gradient, scratch);
            if !bias_gradient.is_empty() {
                conv::add_picked_bias_gradient(Fixed::<Channels<Self>>::PLAN, picks, bias_gradient, scratch);
            }
        }
    }
}

macro_rules! convolution {
    ($layer:ident<$($size:ident),+; $($option:ident),+>) => {
        impl<In: Shape, $(const $size: usize,)+ $($option),+> Layer<In> for $layer<$($size,)+ $($option),+>
        where
            Self: Filters,
        {
            type Out = Convolved<In, Self>;
            const NAME: Name = Convolved::<In, Self>::NAME;
            const PARAMETERS: &'static [Parameter] = Convolved::<In, Self>::PARAMETERS;
            const MULTIPLY_ADDS: usize =
                Convolved::<In, Self>::LEN.saturating_mul(Convolved::<In, Self>::CONVOLUTION.fan_in());
            const MEMORY: Memory = Convolved::<In, Self>::MEMORY;
            const FAULT: Fault = Convolved::<In, Self>::FAULT;
            const READS: Reads = if Convolved::<In, Self>::STREAMS { Reads::Neither } else { Reads::InputToLearn };
            const KIND: Kind = Convolved::<In, Self>::KIND;
            const FRAMING: Framing = Convolved::<In, Self>::FRAMING;

            #[inline(always)]
            fn forward<T: Real>(pass: Forward<T>) {
                Convolved::<In, Self>::forward(pass);
            }

            #[inline(always)]
            fn backward<T: Real>(pass: Backward<T>) {
                Convolved::<In, Self>::backward(pass);
            }

            #[inline(always)]
            fn visit<At: Position, V: Visitor>(visitor: &mut V) {
                visitor.convolution::<Self, In, At>();
            }
        }

        impl<In: Shape, $(const $size: usize,)+ $($option),+> Sparse<In> for $layer<$($size,)+ $($option),+>
        where
            Self: Filters,
        {
            fn backward_sparse<T: Real>(pass: Backward<T>) {
                Convolved::<In, Self>::backward_sparse(pass);
            }
        }
    };
}
convolution!(Conv<IN, OUT, KH, KW; A, B, C, D, E>);
convolution!(Conv1d<IN, OUT, K; A, B, C, D, E, F>);
