//! Prediction by a dense layer or a convolution, together with the norm, skip, activation and max pool behind it.
//!
//! | Weights | Method |
//! |---|---|
//! | Prepared | The [`packed`] product, directly or on the planes of Winograd's method with either tile |
//! | A model's own | That product where they can be read in place or are few, and Winograd's small tile |
//! | Either, for one filter a channel | [`depthwise`] |

mod method;
mod pack;
mod sizes;

pub use method::Method;
pub(crate) use pack::each;
pub use pack::{Source, pack_bias, pack_weights};
pub use sizes::{Form, Fused, Linear};

use super::conv::depthwise::{self, Depthwise};
use super::conv::padding::pad;
use super::conv::winograd::{self, Winograd};
use super::conv::{self, Convolution, Geometry};
use super::dense::PANEL;
use super::gemm::{Epilogue, Operands};
use super::layout::columns::{Columns, take_columns};
use super::packed::{self, Depth, Packed, Packing};
use super::{Constant, Fixed, Plan, Varying, Vector, aligned, kernel};
use crate::Real;
use core::marker::PhantomData;

/// Where the sizes of a fused layer come from. They must have a [method](Fused::method).
pub trait FusedGeometry {
    const FUSED: Fused;
}

/// The convolution of `F`, with the padding that its method reads if it is `EXTENDED`.
struct Sizes<F, const EXTENDED: bool>(PhantomData<F>);

impl<F: FusedGeometry, const EXTENDED: bool> Geometry for Sizes<F, EXTENDED> {
    const CONVOLUTION: Convolution = if EXTENDED { F::FUSED.extended() } else { F::FUSED.layer.convolution() };
}

/// The plans of the kernels of `F`. Only a dense layer's own panels need one for their `END`.
struct Plans<F, const END: bool = false>(PhantomData<F>);

impl<F: FusedGeometry, const END: bool> Constant<Packed> for Plans<F, END> {
    const VALUE: Packed = {
        let (it, Convolution { inputs, outputs, .. }) = (F::FUSED, F::FUSED.layer.sizes);
        let depth = Depth { runs: 1, run: inputs };
        match it.chosen() {
            Method::Product(packing) => it.product(packing, it.epilogue),
            Method::PacksFirst(packing) => it.product(packing, Epilogue { scales: false, ..it.epilogue }),
            Method::Winograd(tiled, Some(packing)) => method::planes_product(&tiled, packing),
            _ if END => it.product(Packing::in_rows(outputs % PANEL, depth, 1), it.epilogue),
            _ => it.product(Packing::in_panels(outputs - outputs % PANEL, depth, 1), it.epilogue),
        }
    };
    const SMALL: bool = true;
    const WIDE: bool = 2 * <Self as Constant<Packed>>::VALUE.packing.width() > PANEL;
}

impl<F: FusedGeometry> Constant<Depthwise> for Plans<F> {
    const VALUE: Depthwise = Depthwise { sizes: F::FUSED.layer.convolution(), epilogue: F::FUSED.epilogue };
    const SMALL: bool = true;
    const WIDE: bool = 2 * F::FUSED.layer.sizes.inputs > PANEL;
}

impl<F: FusedGeometry> Constant<Winograd> for Plans<F> {
    const VALUE: Winograd = if let Method::Winograd(tiled, _) = F::FUSED.chosen() { tiled } else { unreachable!() };
    const SMALL: bool = F::FUSED.is_prepared || winograd::Transforms::<Sizes<F, false>>::SMALL;
    const WIDE: bool = F::FUSED.is_prepared || winograd::Transforms::<Sizes<F, false>>::WIDE;
}

impl<F: FusedGeometry> Constant<(Fused, Method)> for Plans<F> {
    const VALUE: (Fused, Method) = (F::FUSED, F::FUSED.chosen());
    const SMALL: bool = true;
}

kernel!(fn pack_now(plan: (Fused, Method), weights: &[T], operands: &Operands<T>, packed: &mut [T], bias: &mut [T]) = pack_both);

#[inline(always)]
fn pack_both<V: Vector>(
    _: V,
    plan: impl Plan<(Fused, Method)>,
    weights: &[V::Real],
    operands: &Operands<V::Real>,
    packed: &mut [V::Real],
    bias: &mut [V::Real],
) {
    let (it, method) = &plan.get();
    let scale = if it.epilogue.scales { &operands.scale[..it.layer.channels()] } else { &[] };
    bytemuck::fill_zeroes(packed);
    pack_weights(
        it,
        method,
        Source { weights: &weights[..it.layer.sizes.weight_count()], scale, untransposed: None },
        packed,
    );
    bytemuck::fill_zeroes(bias);
    operands.bias.iter().enumerate().for_each(|(channel, value)| pack_bias(it, method, channel, value.as_f64(), bias));
}

/// The slices of a pass. The weights go on to the end of the layer's parameters.
pub struct Buffers<'a, T> {
    pub x: &'a [T],
    pub weights: &'a [T],
    pub operands: Operands<'a, T>,
    pub y: &'a mut [T],
    pub scratch: &'a mut [T],
}

#[inline(always)]
pub fn forward<F: FusedGeometry, T: Real>(buffers: Buffers<T>) {
    let run: fn(Buffers<T>) =
        const { if let Form::Transposed = F::FUSED.layer.form { transposed::<F, T> } else { convolve::<F, T> } };
    run(buffers);
}

/// [`conv::forward`] for a layer that is [alone](Fused::alone), unless it has so few outputs that packing is faster.
#[inline(always)]
pub fn convolution<F: FusedGeometry + Geometry, T: Real>(
    x: &[T],
    weights: &[T],
    bias: &[T],
    y: &mut [T],
    scratch: &mut [T],
) {
    type Forward<T> = fn(&[T], &[T], &[T], &mut [T], &mut [T]);
    let run: Forward<T> = const {
        match F::FUSED.packs_first() {
            true => |x, weights, bias, y, scratch| {
                convolve::<F, T>(Buffers { x, weights, operands: Operands::of_bias(bias), y, scratch })
            },
            false => conv::forward::<F, T>,
        }
    };
    run(x, weights, bias, y, scratch);
}

#[inline(always)]
fn convolve<F: FusedGeometry, T: Real>(mut buffers: Buffers<T>) {
    if const { !matches!(F::FUSED.chosen(), Method::Depthwise) } {
        (buffers.x, buffers.scratch) = pad::<Sizes<F, true>, T>(buffers.x, buffers.scratch);
    }
    let run: fn(Buffers<T>) = const {
        match F::FUSED.chosen() {
            Method::Product(_) => product::<F, T, false>,
            Method::PacksFirst(_) => pack_and_multiply::<F, T>,
            Method::Panels if F::FUSED.layer.sizes.outputs.is_multiple_of(PANEL) => product::<F, T, false>,
            Method::Panels => panels_and_end::<F, T>,
            Method::Depthwise => filter::<F, T>,
            Method::Winograd(_, None) => own_tiles::<F, T>,
            Method::Winograd(_, Some(_)) => prepared_tiles::<F, T>,
        }
    };
    run(buffers);
}

#[inline(always)]
fn product<F: FusedGeometry, T: Real, const END: bool>(Buffers { x, weights, operands, y, .. }: Buffers<T>) {
    let rows = y.len().div_ceil(const { F::FUSED.layer.convolution().outputs });
    packed::multiply(Fixed::<Plans<F, END>>::PLAN, rows, x, weights, &operands, y);
}

#[inline(always)]
fn pack_and_multiply<F: FusedGeometry, T: Real>(Buffers { x, weights, operands, y, scratch }: Buffers<T>) {
    let [weights_len, bias_len] = const { F::FUSED.packed_lens() };
    let (packed, bias) = scratch[..weights_len + bias_len].split_at_mut(weights_len);
    pack_now(Fixed::<Plans<F>>::PLAN, weights, &operands, packed, bias);
    product::<F, T, false>(Buffers {
        x,
        weights: packed,
        operands: Operands { bias, ..operands },
        y,
        scratch: &mut [],
    });
}

#[inline(always)]
fn panels_and_end<F: FusedGeometry, T: Real>(Buffers { x, weights, operands, y, scratch }: Buffers<T>) {
    let Convolution { inputs, outputs, .. } = const { F::FUSED.layer.sizes };
    let first = outputs - outputs % PANEL;
    product::<F, T, false>(Buffers { x, weights, operands, y, scratch });
    let (weights, operands) = (&weights[first * inputs..], operands.from(first, first));
    product::<F, T, true>(Buffers { x, weights, operands, y: &mut y[first..], scratch });
}

#[inline(always)]
fn filter<F: FusedGeometry, T: Real>(Buffers { x, weights, operands, y, .. }: Buffers<T>) {
    depthwise::forward(Fixed::<Plans<F>>::PLAN, x, weights, &operands, y);
}

#[inline(always)]
fn own_tiles<F: FusedGeometry, T: Real>(Buffers { x, weights, operands, y, scratch }: Buffers<T>) {
    winograd::forward::<Sizes<F, false>, Plans<F>, T>(x, weights, &operands, y, scratch);
}

#[inline(always)]
fn prepared_tiles<F: FusedGeometry, T: Real>(Buffers { x, weights, operands, y, scratch }: Buffers<T>) {
    winograd::by_blocks::<Plans<F>, Plans<F>, T>(x, &operands, y, scratch, |count, patches, tiles| {
        packed::multiply(Fixed::<Plans<F>>::PLAN, count, patches, weights, &Operands::of_bias(&[]), tiles);
    });
}

/// The convolution gives `[row][column][row within the stride][column within it][channel]`, with a border to crop.
#[inline(always)]
fn transposed<F: FusedGeometry, T: Real>(Buffers { x, weights, operands, y, scratch }: Buffers<T>) {
    let Convolution { inputs: channels, rows, columns, .. } = const { F::FUSED.layer.sizes };
    let (inner, len) = const { (F::FUSED.layer.convolution(), F::FUSED.unshuffled_len()) };
    let (line, piece) = (columns.input * channels, columns.stride * channels);
    let samples = y.len() / (rows.input * line);
    let (unshuffled, scratch) = scratch.split_at_mut(samples * aligned(len));
    convolve::<F, T>(Buffers { x, weights, operands, y: &mut unshuffled[..samples * len], scratch });

    // A row of the output is a piece of each pixel. The first and the last piece may be cropped.
    let cropped = columns.before % columns.stride * channels;
    let head = ((piece - cropped) % piece).min(line);
    let (whole, tail) = ((line - head) / piece, (line - head) % piece);
    for (number, y) in y.chunks_exact_mut(line).enumerate() {
        let (sample, row) = (number / rows.input, number % rows.input + rows.before % rows.stride);
        let start = sample * len + row / rows.stride * inner.columns.output() * inner.outputs;
        let (pixels, first) = (&unshuffled[start..], row % rows.stride * piece);
        y[..head].copy_from_slice(&pixels[first + cropped..][..head]);
        let (pixels, y) = (&pixels[if head > 0 { inner.outputs } else { 0 }..], &mut y[head..]);
        take_columns(Varying(Columns { first, count: piece, width: inner.outputs }), pixels, y);
        if tail > 0 {
            y[whole * piece..].copy_from_slice(&pixels[whole * inner.outputs + first..][..tail]);
        }
    }
}
