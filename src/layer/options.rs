//! The options that follow a layer's sizes. They are types, so one cannot be mistaken for another.

use super::dropout::Dropout;
use super::{Context, Fault, Forward, Layer, Name, Parameter, Parameters};
use crate::shape::{Dims, Slide};
use crate::{Real, Shape1, fault};
use core::marker::PhantomData;

/// An option of a layer. `()` stands for none.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an option of a layer")]
pub trait LayerOption: 'static {
    const OPTIONS: Options;

    /// Runs the [`Dropout`] that is among these options, if one is.
    #[inline(always)]
    fn drop_out<T: Real>(_context: Context, _from: &[T], _to: &mut [T]) {}
}

/// The options of one layer, as a value.
#[derive(Clone, Copy)]
pub struct Options {
    /// A bit for each kind of option that was given, and for each that was given twice.
    given: u32,
    repeated: u32,
    /// These two are down, then across.
    stride: [usize; 2],
    dilation: [usize; 2],
    /// Top, left, bottom, right.
    pad: [usize; 4],
    pub output_pad: [usize; 2],
    pub groups: usize,
    pub axis: usize,
    pub cache: usize,
    /// In percent.
    pub dropout: usize,
    epsilon: [u64; 2],
    momentum: [u64; 2],
    /// A layer that was given as an option, as Keras takes an activation.
    pub layer: Option<&'static str>,
}

impl Options {
    pub const STRIDE: u32 = 1;
    pub const DILATION: u32 = 1 << 1;
    pub const PAD: u32 = 1 << 2;
    pub const SAME: u32 = 1 << 3;
    pub const CAUSAL: u32 = 1 << 4;
    pub const GROUPS: u32 = 1 << 5;
    pub const NO_BIAS: u32 = 1 << 6;
    pub const NO_AFFINE: u32 = 1 << 7;
    pub const CEIL_MODE: u32 = 1 << 8;
    pub const EXCLUDE_PAD: u32 = 1 << 9;
    pub const EPSILON: u32 = 1 << 10;
    pub const MOMENTUM: u32 = 1 << 11;
    pub const AXIS: u32 = 1 << 12;
    pub const OUTPUT_PAD: u32 = 1 << 13;
    pub const BILINEAR: u32 = 1 << 14;
    pub const ALIGN_CORNERS: u32 = 1 << 15;
    pub const AFFINE: u32 = 1 << 16;
    pub const BIDIRECTIONAL: u32 = 1 << 17;
    pub const STREAMING: u32 = 1 << 18;
    pub const TRANSPOSE_B: u32 = 1 << 19;
    pub const NORM_FIRST: u32 = 1 << 20;
    pub const CACHE: u32 = 1 << 21;
    pub const DROPOUT: u32 = 1 << 22;
    pub const ACTIVATION: u32 = 1 << 23;
    const ZERO_BIAS: u32 = 1 << 24;

    /// The first of these kinds, as it is written.
    const fn spell(kinds: u32) -> &'static str {
        const NAMES: [&str; 25] = [
            "Stride",
            "Dilation",
            "Pad",
            "Same",
            "Causal",
            "Groups",
            "NoBias",
            "NoAffine",
            "CeilMode",
            "ExcludePad",
            "Epsilon",
            "Momentum",
            "Axis",
            "OutputPad",
            "Bilinear",
            "AlignCorners",
            "Affine",
            "Bidirectional",
            "Streaming",
            "TransposeB",
            "NormFirst",
            "Cache",
            "Dropout",
            "activation",
            "ZeroBias",
        ];
        NAMES[kinds.trailing_zeros() as usize]
    }

    const NONE: Self = Self {
        given: 0,
        repeated: 0,
        stride: [1; 2],
        dilation: [1; 2],
        pad: [0; 4],
        output_pad: [0; 2],
        groups: 1,
        axis: 0,
        cache: 0,
        dropout: 0,
        epsilon: [1, 100_000],
        momentum: [1, 10],
        layer: None,
    };

    pub const fn mistaken(layer: &'static str) -> Self {
        Self { given: Self::ACTIVATION, layer: Some(layer), ..Self::NONE }
    }

    pub const fn all(mut list: &[Self]) -> Self {
        let mut all = Self::NONE;
        while let [next, rest @ ..] = list {
            (all, list) = (all.with(next, next.given), rest);
        }
        all
    }

    /// Adds those options of `other` that are of these kinds.
    const fn with(mut self, other: &Self, kinds: u32) -> Self {
        let mut kinds = kinds & other.given;
        self.repeated |= (self.given | other.repeated) & kinds;
        self.given |= kinds;
        while kinds != 0 {
            match 1 << kinds.trailing_zeros() {
                Self::STRIDE => self.stride = other.stride,
                Self::DILATION => self.dilation = other.dilation,
                Self::PAD => self.pad = other.pad,
                Self::OUTPUT_PAD => self.output_pad = other.output_pad,
                Self::GROUPS => self.groups = other.groups,
                Self::AXIS => self.axis = other.axis,
                Self::CACHE => self.cache = other.cache,
                Self::DROPOUT => self.dropout = other.dropout,
                Self::EPSILON => self.epsilon = other.epsilon,
                Self::MOMENTUM => self.momentum = other.momentum,
                Self::ACTIVATION => self.layer = other.layer,
                _ => {}
            }
            kinds &= kinds - 1;
        }
        self
    }

    /// Whether any of these kinds was given.
    pub const fn has(&self, kinds: u32) -> bool {
        self.given & kinds != 0
    }

    /// The fault of giving these options to a layer that takes the `allowed` kinds.
    pub const fn fault(&self, allowed: u32) -> Fault {
        let (foreign, paddings) = (self.given & !allowed, self.given & (Self::PAD | Self::SAME | Self::CAUSAL));
        let [share, whole] = self.momentum;
        let layer = match self.layer {
            Some(activation) if foreign & Self::ACTIVATION != 0 => activation,
            _ => Self::spell(Self::DROPOUT),
        };
        fault!(foreign & (Self::ACTIVATION | Self::DROPOUT) != 0 => "has `", layer, "` as an option, but that is a layer: write it after this one")
            .or(fault!(foreign != 0 && foreign != Self::ZERO_BIAS => "cannot use the option `", Self::spell(foreign), "`: leave it out"))
            .or(fault!(self.repeated & Self::ACTIVATION != 0 => "has two activations: keep one"))
            .or(fault!(self.repeated != 0 => "has the option `", Self::spell(self.repeated), "` twice: keep one"))
            .or(fault!(
                paddings.count_ones() > 1 => "is padded by both `", Self::spell(paddings), "` and `",
                Self::spell(paddings & (paddings - 1)), "`: keep one"
            ))
            .or(fault!(self.epsilon[1] == 0 => "has an `Epsilon` whose denominator is 0"))
            .or(fault!(whole == 0 || share > whole => "has a `Momentum` that is not a fraction from 0 to 1, such as `Momentum<1, 10>`"))
    }

    /// A layer's bias, as these options have it.
    pub const fn bias(&self, usual: Parameter) -> Parameter {
        (if self.has(Self::ZERO_BIAS) { usual.filled(0.0) } else { usual }).only_if(!self.has(Self::NO_BIAS))
    }

    pub const fn epsilon(&self) -> f64 {
        ratio(self.epsilon)
    }

    pub const fn momentum(&self) -> f64 {
        ratio(self.momentum)
    }

    /// How a window of `taps` moves down and across `input`. A signal is a picture of one row.
    pub const fn slides(&self, input: Dims, taps: [usize; 2], default_stride: [usize; 2]) -> [Slide; 2] {
        let [top, left, bottom, right] = self.pad;
        let stride = if self.has(Self::STRIDE) { self.stride } else { default_stride };
        if input.rank() == 3 {
            let rows = self.slide(Slide::new(input.height(), taps[0], stride[0]), 0, [top, bottom]);
            [rows, self.slide(Slide::new(input.width(), taps[1], stride[1]), 1, [left, right])]
        } else {
            [Slide::new(1, 1, 1), self.slide(Slide::new(input.width(), taps[1], stride[1]), 1, [top, left])]
        }
    }

    const fn slide(&self, plain: Slide, axis: usize, [before, after]: [usize; 2]) -> Slide {
        let slide =
            Slide { dilation: self.dilation[axis], before, after, round_up: self.has(Self::CEIL_MODE), ..plain };
        match self.given & (Self::SAME | Self::CAUSAL) {
            Self::SAME => slide.same(),
            Self::CAUSAL => Slide { before: slide.reach() - 1, ..slide },
            _ => slide,
        }
    }

    /// The fault of a layer whose window moves like this over `input`.
    pub const fn window_fault(&self, input: Dims, [rows, columns]: [Slide; 2]) -> Fault {
        let ([top, left, bottom, right], stride, dilation) = (self.pad, self.stride, self.dilation);
        let of_two_axes = match () {
            () if stride[0] != stride[1] => Self::STRIDE,
            () if dilation[0] != dilation[1] => Self::DILATION,
            () if top != bottom || left != right => Self::PAD,
            () => 0,
        };
        let (axis, unit) = match input.rank() {
            3 if rows.output() == 0 => (rows, " rows"),
            3 => (columns, " columns"),
            _ => (columns, " points"),
        };
        fault!(input.rank() != 3 && of_two_axes != 0 => "has a `", Self::spell(of_two_axes), "` for two axes, but a signal has one")
            .or(fault!(dilation[0] * dilation[1] == 0 => "has a dilation of 0: a `Dilation` must be at least 1"))
            .or(Fault::ZeroSize.when(rows.taps * columns.taps == 0))
            .or(Fault::ZeroStride.when(rows.stride * columns.stride == 0))
            .or(fault!(
                axis.output() == 0 => "has a window of ", axis.reach(), unit, ", but its input, ", input, ", has ", axis.padded(),
                " with its padding: shrink the window or its dilation, or add padding"
            ))
    }

    /// Adds the options that change a window's results, spelled one way however they were given.
    pub const fn name_window(
        &self,
        name: Name,
        input: Dims,
        [rows, columns]: [Slide; 2],
        usual_stride: [usize; 2],
    ) -> Name {
        let (strides, dilations) = ([rows.stride, columns.stride], [rows.dilation, columns.dilation]);
        let (pad, is_picture) = ([rows.before, columns.before, rows.after, columns.after], input.rank() == 3);
        let pad = if is_picture { Name::new("Pad", &pad) } else { Name::new("Pad", &[pad[1], pad[3]]) };
        let is_strided = is_picture && strides[0] != usual_stride[0] || strides[1] != usual_stride[1];
        let skip = !is_picture as usize;
        let name = name
            .option(is_strided, Name::new("Stride", strides.split_at(skip).1))
            .option(rows.padded() > rows.input || columns.padded() > columns.input, pad)
            .option(dilations[0] * dilations[1] > 1, Name::new("Dilation", dilations.split_at(skip).1));
        self.name(name)
    }

    /// Adds the options that change results and do not depend on the input.
    pub const fn name(&self, name: Name) -> Name {
        name.option(self.groups != 1, Name::new("Groups", &[self.groups]))
            .option(self.axis != 0, Name::new("Axis", &[self.axis]))
            .option(self.output_pad[0] + self.output_pad[1] > 0, Name::new("OutputPad", &self.output_pad))
            .option(self.has(Self::BILINEAR), Name::new("Bilinear", &[]))
            .option(self.has(Self::ALIGN_CORNERS), Name::new("AlignCorners", &[]))
            .option(self.has(Self::AFFINE), Name::new("Affine", &[]))
            .option(self.has(Self::BIDIRECTIONAL), Name::new("Bidirectional", &[]))
            .option(self.has(Self::STREAMING), Name::new("Streaming", &[]))
            .option(self.has(Self::TRANSPOSE_B), Name::new("TransposeB", &[]))
            .option(self.has(Self::NORM_FIRST), Name::new("NormFirst", &[]))
            .option(self.has(Self::NO_BIAS), Name::new("NoBias", &[]))
            .option(self.has(Self::NO_AFFINE), Name::new("NoAffine", &[]))
            .option(self.has(Self::CEIL_MODE), Name::new("CeilMode", &[]))
            .option(self.has(Self::EXCLUDE_PAD), Name::new("ExcludePad", &[]))
            .option(self.epsilon() != Self::NONE.epsilon(), Name::with_ratio("Epsilon", self.epsilon))
    }
}

/// The fault of giving `input` to a layer that takes a picture if `rank` is 3, and else a signal.
pub(super) const fn rank_fault(input: Dims, rank: usize) -> Fault {
    let wanted =
        if rank == 3 { "a picture, `Shape3<CHANNELS, ROWS, COLUMNS>`" } else { "a signal, `Shape2<CHANNELS, LENGTH>`" };
    let cure = match input.rank() {
        2 => "use the layer's `1d` form",
        3 => "use the layer's form without `1d`",
        _ => "`Reshape` it first",
    };
    fault!(input.rank() != rank => "takes ", wanted, ", but receives ", input, ": ", cure)
}

pub(super) const fn ratio([numerator, denominator]: [u64; 2]) -> f64 {
    numerator as f64 / denominator as f64
}

impl LayerOption for () {
    const OPTIONS: Options = Options::NONE;
}

impl<const PERCENT: usize> LayerOption for Dropout<PERCENT> {
    const OPTIONS: Options = Options { given: Options::DROPOUT, dropout: PERCENT, ..Options::NONE };

    fn drop_out<T: Real>(context: Context, x: &[T], y: &mut [T]) {
        let parameters = Parameters { block: &[], table: &[] };
        let pass = Forward { parameters, x, other: &[], y, tape: &mut [], state: &mut [], scratch: &mut [], context };
        <Self as Layer<Shape1<1>>>::forward(pass);
    }
}

/// Several options as one, for a block to hand to its layers.
pub struct All<A, B, C = (), D = ()>(PhantomData<(A, B, C, D)>);

impl<A: LayerOption, B: LayerOption, C: LayerOption, D: LayerOption> LayerOption for All<A, B, C, D> {
    const OPTIONS: Options = Options::all(&[A::OPTIONS, B::OPTIONS, C::OPTIONS, D::OPTIONS]);

    #[inline(always)]
    fn drop_out<T: Real>(context: Context, from: &[T], to: &mut [T]) {
        A::drop_out(context, from, to);
        B::drop_out(context, from, to);
        C::drop_out(context, from, to);
        D::drop_out(context, from, to);
    }
}

/// Those of the options `O` that are of these kinds.
pub struct Only<O, const KINDS: u32>(PhantomData<O>);

impl<O: LayerOption, const KINDS: u32> LayerOption for Only<O, KINDS> {
    const OPTIONS: Options = Options::NONE.with(&O::OPTIONS, KINDS);

    #[inline(always)]
    fn drop_out<T: Real>(context: Context, from: &[T], to: &mut [T]) {
        if const { Self::OPTIONS.has(Options::DROPOUT) } {
            O::drop_out(context, from, to);
        }
    }
}

macro_rules! options {
    ($(
        $(#[$doc:meta])* $name:ident $(<$($size:ident: $type:ty $(= $default:tt)?),+>)?
        => $kind:ident $(, $field:ident: $value:expr)?;
    )*) => {$(
        $(#[$doc])*
        pub struct $name$(<$(const $size: $type $(= $default)?),+>)?;

        impl$(<$(const $size: $type),+>)? LayerOption for $name$(<$($size),+>)? {
            const OPTIONS: Options = Options { given: Options::$kind, $($field: $value,)? ..Options::NONE };
        }
    )*};
}

options! {
    /// How far a window moves: `Stride<S>`, or `Stride<DOWN, ACROSS>`.
    Stride<DOWN: usize, ACROSS: usize = DOWN> => STRIDE, stride: [DOWN, ACROSS];
    /// The distance between a window's taps: `Dilation<D>`, or `Dilation<DOWN, ACROSS>`.
    Dilation<DOWN: usize, ACROSS: usize = DOWN> => DILATION, dilation: [DOWN, ACROSS];
    /// Padding: `Pad<P>`, `Pad<ROWS, COLUMNS>` or `Pad<TOP, LEFT, BOTTOM, RIGHT>`.
    ///
    /// For a signal it is `Pad<P>` or `Pad<BEFORE, AFTER>`.
    Pad<TOP: usize, LEFT: usize = TOP, BOTTOM: usize = TOP, RIGHT: usize = LEFT> => PAD, pad: [TOP, LEFT, BOTTOM, RIGHT];
    /// Pads so that each side of the output is the input's divided by the stride, rounded up.
    ///
    /// An odd row or column goes last, as in TensorFlow. To match TensorFlow, an average pool also needs [`ExcludePad`].
    Same => SAME;
    /// Lets no output depend on a later input. A convolution pads its signal at the start only, and attention masks.
    Causal => CAUSAL;
    /// Splits the channels into `G` groups that are convolved apart. One group for each channel is depthwise.
    Groups<G: usize> => GROUPS, groups: G;
    /// The axis that [`Concat`](crate::Concat), [`Slice`](crate::Slice) or [`Softmax`](crate::Softmax) works along.
    ///
    /// The first is 0; the batch does not count.
    Axis<AXIS: usize> => AXIS, axis: AXIS;
    /// What a transposed convolution adds at the end of its output: `OutputPad<P>`, or `OutputPad<ROWS, COLUMNS>`.
    OutputPad<ROWS: usize, COLUMNS: usize = ROWS> => OUTPUT_PAD, output_pad: [ROWS, COLUMNS];
    /// Upsamples along straight lines between the nearest inputs.
    Bilinear => BILINEAR;
    /// Puts the corners of an upsampled picture on those of its input, as PyTorch's `align_corners=True` does.
    AlignCorners => ALIGN_CORNERS;
    /// Gives instance norm a weight and a bias.
    Affine => AFFINE;
    /// Runs a recurrent layer over a whole sequence in both directions.
    Bidirectional => BIDIRECTIONAL;
    /// Takes a signal or sequence as the next frame of a stream, and remembers the frames before.
    Streaming => STREAMING;
    /// Transposes the second matrix of a [`MatMul`](crate::MatMul).
    TransposeB => TRANSPOSE_B;
    /// Puts a transformer layer's norms before its two parts, as PyTorch's `norm_first=True` does.
    NormFirst => NORM_FIRST;
    /// How many steps causal attention sees, the present one included. A stream keeps their keys and values.
    Cache<STEPS: usize> => CACHE, cache: STEPS;
    /// Starts the bias as zeros. Only the library's own blocks can name it.
    ZeroBias => ZERO_BIAS;
    /// Leaves out the bias.
    NoBias => NO_BIAS;
    /// Leaves out the weight and bias of a normalising layer.
    NoAffine => NO_AFFINE;
    /// Keeps a pool's last window where it hangs over the edge, as PyTorch's `ceil_mode=True` does.
    CeilMode => CEIL_MODE;
    /// Averages over the inputs alone, as PyTorch's `count_include_pad=False` does.
    ExcludePad => EXCLUDE_PAD;
    /// What a normalising layer adds to the variance, as a fraction. The default is `Epsilon<1, 100_000>`.
    Epsilon<NUMERATOR: u64, DENOMINATOR: u64> => EPSILON, epsilon: [NUMERATOR, DENOMINATOR];
    /// How far each step moves batch norm's running statistics, as a fraction. The default is `Momentum<1, 10>`.
    Momentum<NUMERATOR: u64, DENOMINATOR: u64> => MOMENTUM, momentum: [NUMERATOR, DENOMINATOR];
}

/// `Stride<1>`
pub type STRIDE1 = Stride<1>;
/// `Stride<2>`
pub type STRIDE2 = Stride<2>;
/// `Stride<3>`
pub type STRIDE3 = Stride<3>;
/// `Stride<4>`
pub type STRIDE4 = Stride<4>;
