//! The matrix product of prediction, `y = epilogue(x W)`, whose weights lie ready for the vectors.
//!
//! A [`gemm`](super::gemm) serves any three matrices, so it must gather and cut them as it goes. Here the weights are
//! [packed](Packing) ahead, or are small enough to be read in place. A tile then takes its whole sum in one go, and can
//! finish it with a max pool and an [`Epilogue`](super::gemm::Epilogue) before it is stored.

mod packing;
mod sizes;
mod tile;

pub use packing::{Depth, PANEL, Packing};
pub use sizes::{CACHED, Packed};

use super::gemm::Operands;
use super::{Plan, Vector, kernel};
use core::marker::PhantomData;
use core::ops::Range;
use sizes::{FEW_ROWS, TILES, Tile};
use tile::{Shape, Strip};

kernel! {
    large
    /// Writes so many rows of `y`. With an interleave there is no scale, and each bias is followed by zeros to fill its lanes.
    pub fn multiply(plan: Packed, rows: usize, x: &[T], weights: &[T], operands: &Operands<T>, y: &mut [T]) = by_interleave
}

/// The tiles of a plan: those that repeat along a row, or the `LAST`. Any sizes need a tile for each interleave.
struct Tiles<V, P, const INTERLEAVE: usize, const SINGLE: bool, const LAST: bool>(PhantomData<(V, P)>);

impl<V: Vector, P: Plan<Packed>, const INTERLEAVE: usize, const SINGLE: bool, const LAST: bool> Shape
    for Tiles<V, P, INTERLEAVE, SINGLE, LAST>
{
    const MAY_BE_LONG: bool = match P::FIXED {
        Some(it) => it.is_long(),
        None => true,
    };
    const IS_FIXED: bool = P::FIXED.is_some();
    const TILE: Tile = match P::FIXED {
        Some(it) if LAST => {
            let tile = Tile::best::<V>(&it, SINGLE);
            Tile::new::<V>(INTERLEAVE, tile.rows, (it.packing.outputs % tile.columns * INTERLEAVE).div_ceil(tile.pitch))
        }
        Some(it) => Tile::best::<V>(&it, SINGLE),
        None => Tile::new::<V>(INTERLEAVE, if SINGLE { 1 } else { 4 }, if LAST || INTERLEAVE > 1 { 1 } else { 2 }),
    };
}

/// What a kernel works on.
struct Slices<'a, T> {
    x: &'a [T],
    weights: &'a [T],
    operands: Operands<'a, T>,
    y: &'a mut [T],
}

#[inline(always)]
fn by_interleave<V: Vector, P: Plan<Packed>>(
    zero: V,
    plan: P,
    rows: usize,
    x: &[V::Real],
    weights: &[V::Real],
    operands: &Operands<V::Real>,
    y: &mut [V::Real],
) {
    let slices = &mut Slices { x, weights, operands: *operands, y };
    macro_rules! interleaves {
        ($($interleave:literal)*) => {$(
            let run: fn(V, P, usize, &mut Slices<V::Real>) = const {
                match P::FIXED {
                    Some(it) if it.packing.interleave != $interleave => skip_all,
                    _ => all_rows::<V, P, $interleave>,
                }
            };
            if plan.get().packing.interleave == $interleave {
                run(zero, plan, rows, slices);
            }
        )*};
    }
    interleaves!(1 2 4 8 16);
}

#[inline(always)]
fn skip_all<V: Vector, P>(_: V, _: P, _: usize, _: &mut Slices<V::Real>) {}

#[inline(always)]
fn all_rows<V: Vector, P: Plan<Packed>, const INTERLEAVE: usize>(
    zero: V,
    plan: P,
    rows: usize,
    slices: &mut Slices<V::Real>,
) {
    let height = Tiles::<V, P, INTERLEAVE, false, false>::TILE.rows;
    let in_tiles =
        if const { has_singles::<P, INTERLEAVE>() } && rows % height <= FEW_ROWS { rows - rows % height } else { rows };
    for first in (0..in_tiles).step_by(TILES * height) {
        strips::<V, P, INTERLEAVE, false>(zero, plan, first..in_tiles.min(first + TILES * height), slices);
    }
    if const { has_singles::<P, INTERLEAVE>() } && in_tiles < rows {
        strips::<V, P, INTERLEAVE, true>(zero, plan, in_tiles..rows, slices);
    }
}

/// Writes some rows, a strip of columns at a time.
#[inline(always)]
fn strips<V: Vector, P: Plan<Packed>, const INTERLEAVE: usize, const SINGLE: bool>(
    zero: V,
    plan: P,
    rows: Range<usize>,
    slices: &mut Slices<V::Real>,
) {
    let Slices { x, weights, operands, .. } = *slices;
    let y = &mut *slices.y;
    outline::<V, P>(
        zero,
        #[inline(always)]
        move |zero| {
            let it @ Packed { packing, group_steps: [x_step, y_step], .. } = plan.get();
            macro_rules! strip {
                ($last:literal, $group:ident, $column:ident, $columns:expr) => {
                    let (position, start) = ($column * INTERLEAVE, $group * y_step + $column);
                    let strip = Strip {
                        columns: $columns,
                        x: &x[$group * x_step..],
                        weights: &weights[$group * packing.group_stride + packing.offset(position)..],
                        operands: operands.from(start, $group * packing.width() + position),
                        y: &mut y[start..],
                    };
                    tile::multiply::<Tiles<V, P, INTERLEAVE, SINGLE, $last>, V>(zero, &it, rows.clone(), strip);
                };
            }
            let width = Tiles::<V, P, INTERLEAVE, SINGLE, false>::TILE.columns;
            let last_width = Tiles::<V, P, INTERLEAVE, SINGLE, true>::TILE.columns;
            let whole = if P::FIXED.is_none() && width == last_width { 0 } else { packing.outputs / width };
            for group in 0..it.groups {
                if const { has_whole::<V, P, INTERLEAVE, SINGLE>() } {
                    for column in (0..whole).map(|strip| strip * width) {
                        strip!(false, group, column, width);
                    }
                }
                if const { Tiles::<V, P, INTERLEAVE, SINGLE, true>::TILE.vectors > 0 } {
                    for column in (whole * width..packing.outputs).step_by(last_width) {
                        let columns =
                            if P::FIXED.is_some() { packing.outputs % width } else { packing.outputs - column };
                        strip!(true, group, column, columns.min(last_width));
                    }
                }
            }
        },
    );
}

/// A plan of any sizes has eight tiles. Each keeps a function of its own, since one of them all is slow to compile.
#[inline(always)]
fn outline<V: Vector, P: Plan<Packed>>(zero: V, work: impl FnOnce(V)) {
    #[inline(never)]
    fn apart<V: Vector>(zero: V, work: impl FnOnce(V)) {
        zero.outline(work);
    }
    if const { P::FIXED.is_some() } { zero.outline(work) } else { apart(zero, work) }
}

/// Whether a few rows are taken one at a time. Each tile of a plan of any sizes adds to the library's build, so it has few.
const fn has_singles<P: Plan<Packed>, const INTERLEAVE: usize>() -> bool {
    match P::FIXED {
        Some(it) => it.rows <= FEW_ROWS,
        None => INTERLEAVE == 1,
    }
}

/// Whether any strip is as wide as the tile that repeats.
const fn has_whole<V: Vector, P: Plan<Packed>, const INTERLEAVE: usize, const SINGLE: bool>() -> bool {
    match P::FIXED {
        Some(it) => it.packing.outputs >= Tiles::<V, P, INTERLEAVE, SINGLE, false>::TILE.columns,
        None => INTERLEAVE == 1,
    }
}
