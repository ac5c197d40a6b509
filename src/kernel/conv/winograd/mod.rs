//! 3x3 convolution by Winograd's method, with 16 multiplications for a 2x2 tile of outputs where the direct one has 36.
//! A 4x4 tile takes 36 for 144, but its filters take so long to transform that only prepared weights use it.
//!
//! With `d` a patch of the input and `g` a filter, a tile is `Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A` (Lavin and Gray, 2015).
//! Summed over the input channels, each place in the brackets is a matrix product, of a *plane* of patches by one of
//! filters. The backward passes run the same steps in reverse, with each of the three small matrices transposed.

mod matrices;
mod sizes;
mod transforms;

pub use matrices::filter_matrix;
pub use sizes::{Winograd, can_take, suits};

use super::sizes::Geometry;
use crate::Real;
use crate::kernel::gemm::{Gemm, Operands, gemm};
use crate::kernel::reduce::sum::Stages;
use crate::kernel::{Constant, Fixed, Start, transpose};
use bytemuck::fill_zeroes;
use core::marker::PhantomData;
use core::ops::Range;
use transforms::{gather_filters, gather_patches, gather_tiles, spread_filters, spread_patches, spread_tiles};
use transforms::{gather_large_tiles, spread_large_patches};

/// The plan of a layer's own transforms. With many channels they are a small part of the work, and share their code.
pub struct Transforms<G>(PhantomData<G>);

impl<G: Geometry> Constant<Winograd> for Transforms<G> {
    const VALUE: Winograd = Winograd::of(&G::CONVOLUTION);
    const SMALL: bool = G::CONVOLUTION.inputs * G::CONVOLUTION.outputs < 128 * 128;
    const WIDE: bool = G::CONVOLUTION.is_wide();
}

/// The three products of each plane: forward if `PASS` is 0, for the weights if 1, and for the input if 2.
struct Plane<G, const PASS: usize>(PhantomData<G>);

impl<G: Geometry, const PASS: usize> Constant<Gemm> for Plane<G, PASS> {
    const VALUE: Gemm = {
        let (it, [inputs, outputs]) = (G::CONVOLUTION, Transforms::<G>::VALUE.widths());
        match PASS {
            0 => Gemm { depth: it.inputs, ..Gemm::plain([inputs, 1], outputs, outputs) },
            1 => Gemm { rows: it.inputs, ..Gemm::plain([1, inputs], outputs, outputs) },
            _ => Gemm { depth: it.outputs, ..Gemm::plain([outputs, 1], inputs, inputs) },
        }
    };
    const SMALL: bool = G::CONVOLUTION.inputs * G::CONVOLUTION.outputs <= 4096;
    const WIDE: bool = G::CONVOLUTION.is_wide();
}

/// The planes of the filters, of the patches and of the tiles.
#[inline(always)]
fn split<'a, T>(it: &Winograd, scratch: &'a mut [T]) -> [&'a mut [T]; 3] {
    let (filters, rest) = scratch.split_at_mut(it.planes() * it.strides()[0]);
    let (patches, tiles) = rest.split_at_mut(it.planes() * it.strides()[1]);
    [filters, patches, tiles]
}

/// How many tiles a batch has, given the length of its output.
#[inline(always)]
fn batch_tiles(it: &Winograd, output_len: usize) -> usize {
    output_len / (it.written()[0] * it.written()[1] * it.sizes.outputs) * it.tiles()
}

/// Visits each block of some tiles, as the first and how many.
#[inline(always)]
fn blocks(it: &Winograd, tiles: Range<usize>) -> impl Iterator<Item = [usize; 2]> {
    let (block, end) = (it.block, tiles.end);
    tiles.step_by(block).map(move |first| [first, block.min(end - first)])
}

/// The forward pass from a layer's own weights, where `W` is its [`Transforms`] or those with an epilogue.
pub fn forward<G: Geometry, W: Constant<Winograd>, T: Real>(
    x: &[T],
    weights: &[T],
    operands: &Operands<T>,
    y: &mut [T],
    scratch: &mut [T],
) {
    let [filter, patch, tile] = const { W::VALUE.strides() };
    let (filters, scratch) = scratch.split_at_mut(16 * filter);
    spread_filters(Fixed::<Transforms<G>>::PLAN, weights, filters);
    by_blocks::<Transforms<G>, W, T>(x, operands, y, scratch, |count, patches, tiles| {
        for plane in 0..16 {
            let (a, b, c) = (&patches[plane * patch..], &filters[plane * filter..], &mut tiles[plane * tile..]);
            gemm(Fixed::<Plane<G, 0>>::PLAN, [count, G::CONVOLUTION.inputs], a, b, c, Start::ZERO);
        }
    });
}

/// The forward pass, given what multiplies the planes of so many patches by those of the filters.
///
/// The plans of the patches and of the tiles differ at most in what becomes of the tiles.
#[inline(always)]
pub fn by_blocks<Patches: Constant<Winograd>, Tiles: Constant<Winograd>, T: Real>(
    x: &[T],
    operands: &Operands<T>,
    y: &mut [T],
    scratch: &mut [T],
    mut multiply: impl FnMut(usize, &[T], &mut [T]),
) {
    type Spread<W, T> = fn(Fixed<W>, [usize; 2], &[T], &mut [T]);
    type Gather<W, T> = fn(Fixed<W>, [usize; 2], &[T], &Operands<T>, &mut [T]);
    let spread: Spread<Patches, T> =
        const { if Patches::VALUE.side == 2 { spread_patches } else { spread_large_patches } };
    let gather: Gather<Tiles, T> = const { if Tiles::VALUE.side == 2 { gather_tiles } else { gather_large_tiles } };

    let it = const { &Tiles::VALUE };
    let (patches, tiles) = scratch.split_at_mut(it.planes() * it.strides()[1]);
    for block in blocks(it, 0..batch_tiles(it, y.len())) {
        spread(Fixed::PLAN, block, x, patches);
        multiply(block[1], patches, tiles);
        gather(Fixed::PLAN, block, tiles, operands, y);
    }
}

pub fn add_weight_gradient<G: Geometry, T: Real>(x: &[T], dy: &[T], gradient: &mut [T], scratch: &mut [T]) {
    let (plan, it) = (Fixed::<Transforms<G>>::PLAN, const { &Transforms::<G>::VALUE });
    let ([filters, patches, tiles], [filter, patch, tile]) = (split(it, scratch), it.strides());
    // The planes of the filters hold the partial totals.
    for stage in (Stages { terms: batch_tiles(it, dy.len()), step: it.block }).each() {
        for block in blocks(it, stage.clone()) {
            spread_patches(plan, block, x, patches);
            spread_tiles(plan, block, dy, tiles);
            for plane in 0..16 {
                let (a, b, c) = (&patches[plane * patch..], &tiles[plane * tile..], &mut filters[plane * filter..]);
                let start = if block[0] == stage.start { Start::ZERO } else { Start::Existing };
                gemm(Fixed::<Plane<G, 1>>::PLAN, [it.sizes.inputs, block[1]], a, b, c, start);
            }
        }
        gather_filters(plan, filters, gradient);
    }
}

pub fn add_input_gradient<G: Geometry, T: Real>(dy: &[T], weights: &[T], dx: &mut [T], scratch: &mut [T]) {
    let (plan, it) = (Fixed::<Transforms<G>>::PLAN, const { &Transforms::<G>::VALUE });
    let ([filter, patch, tile], [patch_width, tile_width]) = (it.strides(), it.widths());
    // The filters are made one plane further on, and each plane is transposed into the one before it.
    spread_filters(plan, weights, &mut scratch[filter..][..16 * filter]);
    for plane in 0..16 {
        let (to, from) = scratch[plane * filter..].split_at_mut(filter);
        transpose(from, [it.sizes.inputs, it.sizes.outputs], to, [tile_width, patch_width]);
        to.chunks_exact_mut(patch_width).for_each(|row| fill_zeroes(&mut row[it.sizes.inputs..]));
    }
    let [filters, patches, tiles] = split(it, scratch);
    for block in blocks(it, 0..batch_tiles(it, dy.len())) {
        spread_tiles(plan, block, dy, tiles);
        for plane in 0..16 {
            let (a, b, c) = (&tiles[plane * tile..], &filters[plane * filter..], &mut patches[plane * patch..]);
            gemm(Fixed::<Plane<G, 2>>::PLAN, [block[1], it.sizes.outputs], a, b, c, Start::ZERO);
        }
        gather_patches(plan, block, patches, dx);
    }
}
