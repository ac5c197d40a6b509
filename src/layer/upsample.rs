//! Enlarging a picture or a signal by a whole factor.

use super::global_pool::picture_or_signal_fault;
use super::options::{LayerOption, Options};
use super::{Backward, Fault, Forward, Framing, Kind, Layer, Memory, Name, Reads, Scratch};
use crate::kernel::layout::resample::{
    Blocks, Interpolation, interpolate, interpolate_backward, repeat_pixels, sum_blocks,
};
use crate::kernel::{Constant, Fixed};
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// Makes each side of a picture, or a signal, `SCALE` times as long. It is PyTorch's `nn.Upsample(scale_factor=SCALE)`.
///
/// Each output copies the nearest input, so an input's gradient is the sum over its copies.
///
/// With [`Bilinear`](crate::Bilinear), which for a signal is PyTorch's `linear`, each output lies on the straight line
/// between the two inputs around it. Along an axis of `n` inputs, output `o` lies at the position `i + w`:
///
/// ```text
/// i + w = (o + ½) / SCALE - ½         kept within 0 and n - 1
/// i + w = o (n - 1) / (SCALE n - 1)   with AlignCorners
///
/// y[o]       = (1 - w) x[i] + w x[i + 1]
/// dx[i]     += (1 - w) dy[o]          each input is to blame by its weight
/// dx[i + 1] += w dy[o]
/// ```
///
/// A picture is stretched across and then down, and its gradient takes the two steps in reverse. Interpolation looks ahead,
/// so it cannot take the frames of a stream. Copying can.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Steps: Shape2<1, 2> -> Shape2<1, 4> { Upsample<2> } }
/// network! { struct Slope: Shape2<1, 2> -> Shape2<1, 4> { Upsample<2, Bilinear> } }
/// let x = Tensor2::from([[0.0, 4.0]]);
/// assert_eq!(Model::<Steps>::new(0).predict(&x).as_slice(), [0.0, 0.0, 4.0, 4.0]);
/// assert_eq!(Model::<Slope>::new(0).predict(&x).as_slice(), [0.0, 1.0, 3.0, 4.0]);
/// ```
pub struct Upsample<const SCALE: usize, A = (), B = ()>(PhantomData<(A, B)>);

impl<const SCALE: usize, A: LayerOption, B: LayerOption> Upsample<SCALE, A, B> {
    const OPTIONS: Options = Options::all(&[A::OPTIONS, B::OPTIONS]);
    const INTERPOLATES: bool = Self::OPTIONS.has(Options::BILINEAR);
    const ALIGNS_CORNERS: bool = Self::OPTIONS.has(Options::ALIGN_CORNERS);
}

/// The shape `In`, enlarged.
pub struct Upsampled<In, const SCALE: usize>(PhantomData<In>);

impl<In: Shape, const SCALE: usize> Shape for Upsampled<In, SCALE> {
    const DIMS: Dims = In::DIMS.resized(In::DIMS.channels(), SCALE * In::DIMS.height(), SCALE * In::DIMS.width());
}

impl<In: Shape, const SCALE: usize> Constant<Blocks> for Upsampled<In, SCALE> {
    const VALUE: Blocks = {
        let rows = if In::DIMS.rank() == 3 { SCALE } else { 1 };
        Blocks { width: In::DIMS.width(), block: [rows, SCALE], channels: In::DIMS.channels() }
    };
    const SMALL: bool = true;
}

/// One step of the layer `U`'s interpolation: down, or else across.
struct Stretch<In, U, const IS_DOWN: bool>(PhantomData<(In, U)>);

impl<In: Shape, const SCALE: usize, A: LayerOption, B: LayerOption, const IS_DOWN: bool> Constant<Interpolation>
    for Stretch<In, Upsample<SCALE, A, B>, IS_DOWN>
{
    const VALUE: Interpolation = {
        let (channels, width) = (In::DIMS.channels(), In::DIMS.width());
        let (size, inner) = if IS_DOWN { (In::DIMS.height(), SCALE * width * channels) } else { (width, channels) };
        Interpolation { size, inner, scale: SCALE, aligns_corners: Upsample::<SCALE, A, B>::ALIGNS_CORNERS }
    };
    const SMALL: bool = Self::VALUE.inner <= 64;
}

impl<In: Shape, const SCALE: usize, A: LayerOption, B: LayerOption> Layer<In> for Upsample<SCALE, A, B> {
    type Out = Upsampled<In, SCALE>;
    const NAME: Name = Self::OPTIONS.name(Name::new("Upsample", &[SCALE]));
    const MULTIPLY_ADDS: usize = match In::DIMS.rank() {
        _ if !Self::INTERPOLATES => 0,
        3 => 2 * (SCALE * In::LEN + Upsampled::<In, SCALE>::LEN),
        _ => 2 * SCALE * In::LEN,
    };
    /// One picture that has been stretched across.
    const MEMORY: Memory = match Self::INTERPOLATES && In::DIMS.rank() == 3 {
        true => Memory { scratch: Scratch::new(0, SCALE * In::LEN), ..Memory::NONE },
        false => Memory::NONE,
    };
    const READS: Reads = Reads::Neither;
    const KIND: Kind = Kind::AveragePool;
    const FRAMING: Framing = match Self::INTERPOLATES {
        true => Framing::Breaks("would look ahead to the next frame of a stream: leave out `Bilinear`"),
        false => Framing::Indifferent,
    };
    const FAULT: Fault = picture_or_signal_fault(In::DIMS)
        .or(Self::OPTIONS.fault(Options::BILINEAR | Options::ALIGN_CORNERS))
        .or(fault!(Self::ALIGNS_CORNERS && !Self::INTERPOLATES => "has no corners to align while it copies the nearest input: add `Bilinear`, or leave out `AlignCorners`"))
        .or(Fault::ZeroSize.when(SCALE == 0));

    fn forward<T: Real>(Forward { x, y, scratch, .. }: Forward<T>) {
        let (across, down) = (Fixed::<Stretch<In, Self, false>>::PLAN, Fixed::<Stretch<In, Self, true>>::PLAN);
        if const { !Self::INTERPOLATES } {
            repeat_pixels(Fixed::<Upsampled<In, SCALE>>::PLAN, x, y);
        } else if const { In::DIMS.rank() == 2 } {
            interpolate(across, x, y);
        } else {
            let wide = &mut scratch[..SCALE * In::LEN];
            for (x, y) in x.chunks_exact(In::LEN).zip(y.chunks_exact_mut(SCALE * wide.len())) {
                interpolate(across, x, wide);
                interpolate(down, wide, y);
            }
        }
    }

    fn backward<T: Real>(Backward { dy, dx, scratch, .. }: Backward<T>) {
        let (across, down) = (Fixed::<Stretch<In, Self, false>>::PLAN, Fixed::<Stretch<In, Self, true>>::PLAN);
        let Some(dx) = dx else { return };
        if const { !Self::INTERPOLATES } {
            sum_blocks(Fixed::<Upsampled<In, SCALE>>::PLAN, dy, dx);
        } else if const { In::DIMS.rank() == 2 } {
            interpolate_backward(across, dy, dx);
        } else {
            let wide = &mut scratch[..SCALE * In::LEN];
            for (dy, dx) in dy.chunks_exact(SCALE * wide.len()).zip(dx.chunks_exact_mut(In::LEN)) {
                interpolate_backward(down, dy, wide);
                interpolate_backward(across, wide, dx);
            }
        }
    }
}
