//! 3x3 convolution by Winograd's method, with 16 multiplications for a 2x2 tile of outputs where the direct one has 36.
//!
//! With `d` a 4x4 patch of the input and `g` a filter, a tile is `Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A` (Lavin and Gray, 2015).
//! Summed over the input channels, each of the 16 places in the brackets is a matrix product. The backward passes run
//! the same steps in reverse, with each of the three small matrices transposed.

use super::sizes::{Convolution, Geometry};
use crate::Real;
use crate::kernel::gemm::{Gemm, gemm};
use crate::kernel::layout::walk::Walk;
use crate::kernel::reduce::sum::Stages;
use crate::kernel::simd::math::larger;
use crate::kernel::{Constant, Fixed, HAS_SIMD, Plan, Span, Start, Vector, kernel, max, spans, transpose, unrolled};
use crate::shape::Slide;
use bytemuck::fill_zeroes;
use core::marker::PhantomData;
use core::ops::Range;

/// Whether the multiplications saved outweigh the transforms, whose work grows with the channels on each side.
#[inline(always)]
pub const fn suits(it: &Convolution) -> bool {
    #[inline(always)]
    const fn is_plain(axis: &Slide) -> bool {
        axis.taps == 3 && axis.stride == 1 && axis.dilation == 1
    }
    let (pixels, tiles) = (it.rows.output() * it.columns.output(), tiles(it));
    let products = it.inputs * it.outputs.next_multiple_of(8);
    let cost = 16 * products * (tiles + 6) + 144 * tiles * (it.inputs + it.outputs + 8);
    HAS_SIMD
        && is_plain(&it.rows)
        && is_plain(&it.columns)
        && it.groups == 1
        && it.inputs >= 8
        && cost < 9 * products * pixels
}

#[inline(always)]
const fn tiles(it: &Convolution) -> usize {
    it.rows.output().div_ceil(2) * it.columns.output().div_ceil(2)
}

/// Pads an odd side by one more, so that the last tile has a whole patch.
#[inline(always)]
pub const fn in_whole_tiles(it: &Convolution) -> Convolution {
    let (mut rows, mut columns) = (it.rows, it.columns);
    rows.after += it.rows.output() % 2;
    columns.after += it.columns.output() % 2;
    Convolution { rows, columns, ..*it }
}

/// The sizes of the transformed matrices. Their rows are padded to whole vectors.
#[derive(Clone, Copy)]
struct Layout {
    /// How many tiles are transformed at a time.
    band: usize,
    inputs: usize,
    outputs: usize,
}

impl Layout {
    #[inline(always)]
    const fn of(it: &Convolution) -> Self {
        let (inputs, outputs) = (it.inputs.next_multiple_of(8), it.outputs.next_multiple_of(8));
        Self { band: if inputs * outputs <= 2048 { 24 } else { 48 }, inputs, outputs }
    }

    /// The distance between the 16 matrices of weights, of patches and of tiles. An odd number of cache lines keeps
    /// them from evicting each other.
    #[inline(always)]
    const fn planes(self) -> [usize; 3] {
        #[inline(always)]
        const fn spaced(len: usize) -> usize {
            (len.div_ceil(16) | 1) * 16
        }
        [spaced(self.inputs * self.outputs), spaced(self.band * self.inputs), spaced(self.band * self.outputs)]
    }

    #[inline(always)]
    fn split<T>(self, scratch: &mut [T]) -> [&mut [T]; 3] {
        let (filters, rest) = scratch.split_at_mut(16 * self.planes()[0]);
        let (patches, tiles) = rest.split_at_mut(16 * self.planes()[1]);
        [filters, patches, &mut tiles[..16 * self.planes()[2]]]
    }
}

pub const fn scratch(it: &Convolution) -> usize {
    let [filters, patches, tiles] = Layout::of(it).planes();
    16 * filters + max(16 * (patches + tiles), filters)
}

/// The plan of the transforms. With many channels they are a small part of the work, and share their code.
struct Transforms<G>(PhantomData<G>);

impl<G: Geometry> Constant<Convolution> for Transforms<G> {
    const VALUE: Convolution = G::CONVOLUTION;
    const SMALL: bool = G::CONVOLUTION.inputs * G::CONVOLUTION.outputs < 128 * 128;
    const WIDE: bool = G::CONVOLUTION.is_wide();
}

/// The three products of each place: forward if `PASS` is 0, for the weights if 1, and for the input if 2.
struct Place<G, const PASS: usize>(PhantomData<G>);

impl<G: Geometry, const PASS: usize> Constant<Gemm> for Place<G, PASS> {
    const VALUE: Gemm = {
        let (it, Layout { inputs, outputs, .. }) = (G::CONVOLUTION, Layout::of(&G::CONVOLUTION));
        match PASS {
            0 => Gemm { depth: it.inputs, ..Gemm::plain([inputs, 1], outputs, outputs) },
            1 => Gemm { rows: it.inputs, ..Gemm::plain([1, inputs], outputs, outputs) },
            _ => Gemm { depth: it.outputs, ..Gemm::plain([outputs, 1], inputs, inputs) },
        }
    };
    const SMALL: bool = G::CONVOLUTION.inputs * G::CONVOLUTION.outputs <= 4096;
    const WIDE: bool = G::CONVOLUTION.is_wide();
}

/// How many tiles a batch has.
#[inline(always)]
fn batch_tiles<G: Geometry>(output_len: usize) -> usize {
    let it = const { &G::CONVOLUTION };
    output_len / (it.rows.output() * it.columns.output() * it.outputs) * tiles(it)
}

/// Visits each band of some tiles, as the first and how many.
#[inline(always)]
fn bands<G: Geometry>(tiles: Range<usize>) -> impl Iterator<Item = [usize; 2]> {
    let (band, end) = (const { Layout::of(&G::CONVOLUTION).band }, tiles.end);
    tiles.step_by(band).map(move |first| [first, band.min(end - first)])
}

pub fn forward<G: Geometry, T: Real>(x: &[T], weights: &[T], bias: &[T], y: &mut [T], scratch: &mut [T]) {
    multiply::<G, T>(x, weights, scratch, |band, tiles| {
        gather_tiles(Fixed::<Transforms<G>>::PLAN, band, tiles, bias, y)
    });
}

/// [`forward`] with a max pool whose windows are the whole tiles.
pub fn forward_pooled<G: Geometry, T: Real>(x: &[T], weights: &[T], bias: &[T], y: &mut [T], scratch: &mut [T]) {
    multiply::<G, T>(x, weights, scratch, |band, tiles| {
        gather_maxima(Fixed::<Transforms<G>>::PLAN, band, tiles, bias, y)
    });
}

/// Hands `gather` each band, with the planes of its tiles.
#[inline(always)]
fn multiply<G: Geometry, T: Real>(x: &[T], weights: &[T], scratch: &mut [T], mut gather: impl FnMut([usize; 2], &[T])) {
    let (plan, layout) = (Fixed::<Transforms<G>>::PLAN, const { Layout::of(&G::CONVOLUTION) });
    let count = x.len() / const { in_whole_tiles(&G::CONVOLUTION).padded()[1] } * const { tiles(&G::CONVOLUTION) };
    let ([filters, patches, tiles], [filter, patch, tile]) = (layout.split(scratch), layout.planes());
    spread_filters(plan, weights, filters);
    for band in bands::<G>(0..count) {
        spread_patches(plan, band, x, patches);
        for place in 0..16 {
            let (a, b, c) = (&patches[place * patch..], &filters[place * filter..], &mut tiles[place * tile..]);
            gemm(Fixed::<Place<G, 0>>::PLAN, [band[1], G::CONVOLUTION.inputs], a, b, c, Start::ZERO);
        }
        gather(band, tiles);
    }
}

pub fn add_weight_gradient<G: Geometry, T: Real>(x: &[T], dy: &[T], gradient: &mut [T], scratch: &mut [T]) {
    let (plan, layout) = (Fixed::<Transforms<G>>::PLAN, const { Layout::of(&G::CONVOLUTION) });
    let ([filters, patches, tiles], [filter, patch, tile]) = (layout.split(scratch), layout.planes());
    // The planes of the filters hold the partial totals.
    for stage in (Stages { terms: batch_tiles::<G>(dy.len()), step: layout.band }).each() {
        for band in bands::<G>(stage.clone()) {
            spread_patches(plan, band, x, patches);
            spread_tiles(plan, band, dy, tiles);
            for place in 0..16 {
                let (a, b, c) = (&patches[place * patch..], &tiles[place * tile..], &mut filters[place * filter..]);
                let start = if band[0] == stage.start { Start::ZERO } else { Start::Existing };
                gemm(Fixed::<Place<G, 1>>::PLAN, [G::CONVOLUTION.inputs, band[1]], a, b, c, start);
            }
        }
        gather_filters(plan, filters, gradient);
    }
}

pub fn add_input_gradient<G: Geometry, T: Real>(dy: &[T], weights: &[T], dx: &mut [T], scratch: &mut [T]) {
    let (it, plan, layout) =
        (const { &G::CONVOLUTION }, Fixed::<Transforms<G>>::PLAN, const { Layout::of(&G::CONVOLUTION) });
    let [filter, patch, tile] = layout.planes();
    // The filters are made one plane further on, and each plane is transposed into the one before it.
    spread_filters(plan, weights, &mut scratch[filter..][..16 * filter]);
    for place in 0..16 {
        let (to, from) = scratch[place * filter..].split_at_mut(filter);
        transpose(from, [it.inputs, it.outputs], to, [layout.outputs, layout.inputs]);
        to.chunks_exact_mut(layout.inputs).for_each(|row| fill_zeroes(&mut row[it.inputs..]));
    }
    let [filters, patches, tiles] = layout.split(scratch);
    for band in bands::<G>(0..batch_tiles::<G>(dy.len())) {
        spread_tiles(plan, band, dy, tiles);
        for place in 0..16 {
            let (a, b, c) = (&tiles[place * tile..], &filters[place * filter..], &mut patches[place * patch..]);
            gemm(Fixed::<Place<G, 2>>::PLAN, [band[1], it.outputs], a, b, c, Start::ZERO);
        }
        gather_patches(plan, band, patches, dx);
    }
}

kernel!(large fn spread_filters(plan: Convolution, weights: &[T], filters: &mut [T]) = filters_to_planes);
kernel!(large fn gather_filters(plan: Convolution, filters: &[T], gradient: &mut [T]) = planes_to_filters);
kernel!(large fn spread_patches(plan: Convolution, band: [usize; 2], x: &[T], patches: &mut [T]) = patches_to_planes);
kernel!(large fn gather_patches(plan: Convolution, band: [usize; 2], patches: &[T], dx: &mut [T]) = planes_to_patches);
kernel!(large fn spread_tiles(plan: Convolution, band: [usize; 2], dy: &[T], tiles: &mut [T]) = tiles_to_planes);
kernel!(large fn gather_tiles(plan: Convolution, band: [usize; 2], tiles: &[T], bias: &[T], y: &mut [T]) = planes_to_tiles);
kernel!(large fn gather_maxima(plan: Convolution, band: [usize; 2], tiles: &[T], bias: &[T], y: &mut [T]) = planes_to_maxima);

/// Applies a small matrix to both sides of a square: `read(row, column)` gives it, and `write` takes the result.
macro_rules! both_sides {
    ($zero:ident, $matrix:ident: $from:literal => $to:literal,
     |$row:ident, $column:ident| $read:expr, |$value:ident| $write:expr) => {{
        let mut half = [[$zero; $from]; $to];
        for $column in 0..$from {
            let mut line = [$zero; $from];
            for $row in 0..$from {
                line[$row] = $read;
            }
            let line = $matrix(line);
            for row in 0..$to {
                half[row][$column] = line[row];
            }
        }
        unrolled::<$to>(
            #[inline(always)]
            |$row| {
                let line = $matrix(half[$row]);
                for $column in 0..$to {
                    let $value = line[$column];
                    $write;
                }
            },
        );
    }};
}

#[inline(always)]
fn g<V: Vector>([a, b, c]: [V; 3]) -> [V; 4] {
    let (half, ends) = (a.constant(0.5), (a + c) * a.constant(0.5));
    [a, b.mul_add(half, ends), b.mul_add(-half, ends), c]
}

#[inline(always)]
fn g_transposed<V: Vector>([a, b, c, d]: [V; 4]) -> [V; 3] {
    let half = a.constant(0.5);
    [(b + c).mul_add(half, a), (b - c) * half, (b + c).mul_add(half, d)]
}

#[inline(always)]
fn b_transposed<V: Vector>([a, b, c, d]: [V; 4]) -> [V; 4] {
    [a - c, b + c, c - b, b - d]
}

#[inline(always)]
fn b<V: Vector>([a, b, c, d]: [V; 4]) -> [V; 4] {
    [a, b - c + d, b + c - a, -d]
}

#[inline(always)]
fn a_transposed<V: Vector>([a, b, c, d]: [V; 4]) -> [V; 2] {
    [a + b + c, b - c - d]
}

#[inline(always)]
fn a<V: Vector>([a, b]: [V; 2]) -> [V; 4] {
    [a, a + b, a - b, -b]
}

/// A span of one of the 16 planes. It takes in the row's padding, which is thereby kept as zeros.
#[inline(always)]
fn in_plane<V: Vector>(span: Span, [row, column]: [usize; 2], plane: usize) -> Span {
    let len = if span.len == V::LANES { span.len } else { span.len.next_multiple_of(8).min(V::LANES) };
    Span { start: span.start + (4 * row + column) * plane, len }
}

#[inline(always)]
fn filters_to_planes<V: Vector>(zero: V, plan: impl Plan<Convolution>, weights: &[V::Real], filters: &mut [V::Real]) {
    let (it, layout) = (plan.get(), Layout::of(&plan.get()));
    let (tap, plane) = (it.inputs * it.outputs, layout.planes()[0]);
    for input in 0..it.inputs {
        let from = &weights[input * it.outputs..][..8 * tap + it.outputs];
        let to = &mut filters[input * layout.outputs..][..15 * plane + layout.outputs];
        spans!(V, it.outputs, |span| both_sides!(
            zero, g: 3 => 4,
            |row, column| zero.read(from, span.shifted((3 * row + column) * tap)),
            |value| value.write(to, in_plane::<V>(span, [row, column], plane))
        ));
    }
}

#[inline(always)]
fn planes_to_filters<V: Vector>(zero: V, plan: impl Plan<Convolution>, filters: &[V::Real], gradient: &mut [V::Real]) {
    let (it, layout) = (plan.get(), Layout::of(&plan.get()));
    let (tap, plane) = (it.inputs * it.outputs, layout.planes()[0]);
    for input in 0..it.inputs {
        let from = &filters[input * layout.outputs..][..15 * plane + layout.outputs];
        let to = &mut gradient[input * it.outputs..][..8 * tap + it.outputs];
        spans!(V, it.outputs, |span| both_sides!(
            zero, g_transposed: 4 => 3,
            |row, column| zero.read(from, in_plane::<V>(span, [row, column], plane)),
            |value| value.add_to(to, span.shifted((3 * row + column) * tap))
        ));
    }
}

/// The start of each patch in the padded input, and the length of a padded row.
#[inline(always)]
const fn patches(it: &Convolution) -> (Walk, usize) {
    let [line, sample] = in_whole_tiles(it).padded();
    let counts = [it.columns.output().div_ceil(2), it.rows.output().div_ceil(2)];
    (Walk::nested(counts, [2 * it.inputs, 2 * line, sample]), line)
}

#[inline(always)]
fn patches_to_planes<V: Vector>(
    zero: V,
    plan: impl Plan<Convolution>,
    band: [usize; 2],
    x: &[V::Real],
    planes: &mut [V::Real],
) {
    let (it, layout, (starts, line)) = (plan.get(), Layout::of(&plan.get()), patches(&plan.get()));
    let (mut starts, plane) = (starts.from(band[0]), layout.planes()[1]);
    for patch in 0..band[1] {
        let from = &x[starts.advance(1)..][..3 * line + 4 * it.inputs];
        let to = &mut planes[patch * layout.inputs..][..15 * plane + layout.inputs];
        spans!(V, it.inputs, |span| both_sides!(
            zero, b_transposed: 4 => 4,
            |row, column| zero.read(from, span.shifted(row * line + column * it.inputs)),
            |value| value.write(to, in_plane::<V>(span, [row, column], plane))
        ));
    }
}

#[inline(always)]
fn planes_to_patches<V: Vector>(
    zero: V,
    plan: impl Plan<Convolution>,
    band: [usize; 2],
    planes: &[V::Real],
    dx: &mut [V::Real],
) {
    let (it, layout, (starts, line)) = (plan.get(), Layout::of(&plan.get()), patches(&plan.get()));
    let (mut starts, plane) = (starts.from(band[0]), layout.planes()[1]);
    for patch in 0..band[1] {
        let from = &planes[patch * layout.inputs..][..15 * plane + layout.inputs];
        let to = &mut dx[starts.advance(1)..][..3 * line + 4 * it.inputs];
        spans!(V, it.inputs, |span| both_sides!(
            zero, b: 4 => 4,
            |row, column| zero.read(from, in_plane::<V>(span, [row, column], plane)),
            |value| value.add_to(to, span.shifted(row * line + column * it.inputs))
        ));
    }
}

/// The start of a tile in the output, and how many of its two rows and columns exist.
#[inline(always)]
fn locate(it: &Convolution, tile: usize) -> (usize, [usize; 2]) {
    let (height, width) = (it.rows.output(), it.columns.output());
    let (sample, within) = (tile / tiles(it), tile % tiles(it));
    let (row, column) = (2 * (within / width.div_ceil(2)), 2 * (within % width.div_ceil(2)));
    let exist = |place: usize, side: usize| if side % 2 == 1 && place + 1 == side { 1 } else { 2 };
    (((sample * height + row) * width + column) * it.outputs, [exist(row, height), exist(column, width)])
}

#[inline(always)]
fn tiles_to_planes<V: Vector>(
    zero: V,
    plan: impl Plan<Convolution>,
    band: [usize; 2],
    dy: &[V::Real],
    planes: &mut [V::Real],
) {
    let (it, layout) = (plan.get(), Layout::of(&plan.get()));
    let (line, plane) = (it.columns.output() * it.outputs, layout.planes()[2]);
    for tile in 0..band[1] {
        let (start, [rows, columns]) = locate(&it, band[0] + tile);
        let from = &dy[start..][..(rows - 1) * line + columns * it.outputs];
        let to = &mut planes[tile * layout.outputs..][..15 * plane + layout.outputs];
        spans!(V, it.outputs, |span| both_sides!(
            zero, a: 2 => 4,
            |row, column| match row < rows && column < columns {
                true => zero.read(from, span.shifted(row * line + column * it.outputs)),
                false => zero,
            },
            |value| value.write(to, in_plane::<V>(span, [row, column], plane))
        ));
    }
}

#[inline(always)]
fn planes_to_tiles<V: Vector>(
    zero: V,
    plan: impl Plan<Convolution>,
    band: [usize; 2],
    planes: &[V::Real],
    bias: &[V::Real],
    y: &mut [V::Real],
) {
    let (it, layout) = (plan.get(), Layout::of(&plan.get()));
    let (line, plane) = (it.columns.output() * it.outputs, layout.planes()[2]);
    for tile in 0..band[1] {
        let (start, [rows, columns]) = locate(&it, band[0] + tile);
        let from = &planes[tile * layout.outputs..][..15 * plane + layout.outputs];
        let to = &mut y[start..][..(rows - 1) * line + columns * it.outputs];
        spans!(V, it.outputs, |span| {
            let bias = if bias.is_empty() { zero } else { zero.read(bias, span) };
            both_sides!(
                zero, a_transposed: 4 => 2,
                |row, column| zero.read(from, in_plane::<V>(span, [row, column], plane)),
                |value| if row < rows && column < columns {
                    (value + bias).write(to, span.shifted(row * line + column * it.outputs));
                }
            );
        });
    }
}

#[inline(always)]
fn planes_to_maxima<V: Vector>(
    zero: V,
    plan: impl Plan<Convolution>,
    band: [usize; 2],
    planes: &[V::Real],
    bias: &[V::Real],
    y: &mut [V::Real],
) {
    let (it, layout) = (plan.get(), Layout::of(&plan.get()));
    let (height, width, plane) = (it.rows.output(), it.columns.output(), layout.planes()[2]);
    for tile in 0..band[1] {
        let (sample, within) = ((band[0] + tile) / tiles(&it), (band[0] + tile) % tiles(&it));
        let (down, across) = (within / width.div_ceil(2), within % width.div_ceil(2));
        // The pool drops the end of an odd side.
        if down == height / 2 || across == width / 2 {
            continue;
        }
        let from = &planes[tile * layout.outputs..][..15 * plane + layout.outputs];
        let to = &mut y[((sample * (height / 2) + down) * (width / 2) + across) * it.outputs..][..it.outputs];
        spans!(V, it.outputs, |span| {
            let mut best = zero;
            both_sides!(
                zero, a_transposed: 4 => 2,
                |row, column| zero.read(from, in_plane::<V>(span, [row, column], plane)),
                |value| best = if row + column == 0 { value } else { larger(best, value) }
            );
            (best + if bias.is_empty() { zero } else { zero.read(bias, span) }).write(to, span);
        });
    }
}
