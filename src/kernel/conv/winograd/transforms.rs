//! Taking filters, patches and tiles to their planes and back. A `block` is the first tile, and how many there are.

use super::matrices::{a, a_transposed, b, b_transposed, g, g_transposed};
use super::sizes::Winograd;
use crate::kernel::gemm::Operands;
use crate::kernel::simd::math::larger;
use crate::kernel::{Plan, Span, Vector, kernel, spans, unrolled};

kernel!(large pub fn spread_filters(plan: Winograd, weights: &[T], filters: &mut [T]) = filters_to_planes);
kernel!(large pub fn gather_filters(plan: Winograd, filters: &[T], gradient: &mut [T]) = planes_to_filters);
kernel!(large pub fn spread_patches(plan: Winograd, block: [usize; 2], x: &[T], patches: &mut [T]) = patches_to_planes::<_, 2>);
kernel!(large pub fn gather_patches(plan: Winograd, block: [usize; 2], patches: &[T], dx: &mut [T]) = planes_to_patches);
kernel!(large pub fn spread_tiles(plan: Winograd, block: [usize; 2], dy: &[T], tiles: &mut [T]) = tiles_to_planes);
kernel! {
    large
    pub fn gather_tiles(plan: Winograd, block: [usize; 2], tiles: &[T], operands: &Operands<T>, y: &mut [T]) = planes_to_tiles::<_, 2>
}
kernel!(pub fn spread_large_patches(plan: Winograd, block: [usize; 2], x: &[T], patches: &mut [T]) = patches_to_planes::<_, 4>);
kernel! {
    pub fn gather_large_tiles(plan: Winograd, block: [usize; 2], tiles: &[T], operands: &Operands<T>, y: &mut [T]) = planes_to_tiles::<_, 4>
}

/// Applies a small matrix to both sides of a square: `read(row, column)` gives it, and `write` takes each row of the result.
macro_rules! both_sides {
    ($zero:ident, $matrix:expr; $from:expr => $to:expr,
     |$row:ident, $column:ident| $read:expr, |$line:ident| $write:expr) => {{
        let mut half = [[$zero; 6]; 6];
        for $column in 0..$from {
            let mut line = [$zero; 6];
            for $row in 0..$from {
                line[$row] = $read;
            }
            let line = $matrix(line);
            for row in 0..$to {
                half[row][$column] = line[row];
            }
        }
        unrolled::<6>(
            #[inline(always)]
            |$row| {
                if $row < $to {
                    let $line = $matrix(half[$row]);
                    $write;
                }
            },
        );
    }};
}

/// A span of one of the planes. It takes in the row's padding, which is thereby kept as zeros.
#[inline(always)]
fn in_plane<V: Vector, const SIDE: usize>(span: Span, [row, column]: [usize; 2], stride: usize) -> Span {
    let len = if span.len == V::LANES { span.len } else { span.len.next_multiple_of(8).min(V::LANES) };
    Span { start: span.start + ((SIDE + 2) * row + column) * stride, len }
}

#[inline(always)]
fn filters_to_planes<V: Vector>(zero: V, plan: impl Plan<Winograd>, weights: &[V::Real], filters: &mut [V::Real]) {
    let (it, width, stride) = (plan.get().sizes, plan.get().widths()[1], plan.get().strides()[0]);
    let tap = it.inputs * it.outputs;
    for input in 0..it.inputs {
        let from = &weights[input * it.outputs..][..8 * tap + it.outputs];
        let to = &mut filters[input * width..][..15 * stride + width];
        spans!(V, it.outputs, |span| both_sides!(
            zero, g; 3 => 4,
            |row, column| zero.read(from, span.shifted((3 * row + column) * tap)),
            |line| for column in 0..4 {
                line[column].write(to, in_plane::<V, 2>(span, [row, column], stride));
            }
        ));
    }
}

#[inline(always)]
fn planes_to_filters<V: Vector>(zero: V, plan: impl Plan<Winograd>, filters: &[V::Real], gradient: &mut [V::Real]) {
    let (it, width, stride) = (plan.get().sizes, plan.get().widths()[1], plan.get().strides()[0]);
    let tap = it.inputs * it.outputs;
    for input in 0..it.inputs {
        let from = &filters[input * width..][..15 * stride + width];
        let to = &mut gradient[input * it.outputs..][..8 * tap + it.outputs];
        spans!(V, it.outputs, |span| both_sides!(
            zero, g_transposed; 4 => 3,
            |row, column| zero.read(from, in_plane::<V, 2>(span, [row, column], stride)),
            |line| for column in 0..3 {
                line[column].add_to(to, span.shifted((3 * row + column) * tap));
            }
        ));
    }
}

#[inline(always)]
fn patches_to_planes<V: Vector, const SIDE: usize>(
    zero: V,
    plan: impl Plan<Winograd>,
    block: [usize; 2],
    x: &[V::Real],
    planes: &mut [V::Real],
) {
    let it = Winograd { side: SIDE, ..plan.get() };
    let ((starts, padded_line), inputs, width, stride) =
        (it.patches(), it.sizes.inputs, it.widths()[0], it.strides()[1]);
    let mut starts = starts.from(block[0]);
    for patch in 0..block[1] {
        let from = &x[starts.advance(1)..][..(SIDE + 1) * padded_line + (SIDE + 2) * inputs];
        let to = &mut planes[patch * width..][..(it.planes() - 1) * stride + width];
        spans!(V, inputs, |span| both_sides!(
            zero, b_transposed::<V, SIDE>; SIDE + 2 => SIDE + 2,
            |row, column| zero.read(from, span.shifted(row * padded_line + column * inputs)),
            |line| for column in 0..SIDE + 2 {
                line[column].write(to, in_plane::<V, SIDE>(span, [row, column], stride));
            }
        ));
    }
}

#[inline(always)]
fn planes_to_patches<V: Vector>(
    zero: V,
    plan: impl Plan<Winograd>,
    block: [usize; 2],
    planes: &[V::Real],
    dx: &mut [V::Real],
) {
    let it = Winograd { side: 2, ..plan.get() };
    let ((starts, padded_line), inputs, width, stride) =
        (it.patches(), it.sizes.inputs, it.widths()[0], it.strides()[1]);
    let mut starts = starts.from(block[0]);
    for patch in 0..block[1] {
        let from = &planes[patch * width..][..15 * stride + width];
        let to = &mut dx[starts.advance(1)..][..3 * padded_line + 4 * inputs];
        spans!(V, inputs, |span| both_sides!(
            zero, b; 4 => 4,
            |row, column| zero.read(from, in_plane::<V, 2>(span, [row, column], stride)),
            |line| for column in 0..4 {
                line[column].add_to(to, span.shifted(row * padded_line + column * inputs));
            }
        ));
    }
}

#[inline(always)]
fn tiles_to_planes<V: Vector>(
    zero: V,
    plan: impl Plan<Winograd>,
    block: [usize; 2],
    dy: &[V::Real],
    planes: &mut [V::Real],
) {
    let it = Winograd { side: 2, is_pooled: false, ..plan.get() };
    let (outputs, width, stride) = (it.sizes.outputs, it.widths()[1], it.strides()[2]);
    let dy_line = it.sizes.columns.output() * outputs;
    for tile in 0..block[1] {
        let (start, [rows, columns]) = it.locate(block[0] + tile);
        let from = &dy[start..][..(rows - 1) * dy_line + columns * outputs];
        let to = &mut planes[tile * width..][..15 * stride + width];
        spans!(V, outputs, |span| both_sides!(
            zero, a; 2 => 4,
            |row, column| match row < rows && column < columns {
                true => zero.read(from, span.shifted(row * dy_line + column * outputs)),
                false => zero,
            },
            |line| for column in 0..4 {
                line[column].write(to, in_plane::<V, 2>(span, [row, column], stride));
            }
        ));
    }
}

#[inline(always)]
fn planes_to_tiles<V: Vector, const SIDE: usize>(
    zero: V,
    plan: impl Plan<Winograd>,
    block: [usize; 2],
    planes: &[V::Real],
    operands: &Operands<V::Real>,
    y: &mut [V::Real],
) {
    let it @ Winograd { epilogue, is_pooled, .. } = Winograd { side: SIDE, ..plan.get() };
    let (outputs, width, stride) = (it.sizes.outputs, it.widths()[1], it.strides()[2]);
    let y_line = it.written()[1] * outputs;
    for tile in 0..block[1] {
        let (start, [rows, columns]) = it.locate(block[0] + tile);
        // A pool drops the end of an odd side.
        if rows == 0 || columns == 0 {
            continue;
        }
        let from = &planes[tile * width..][..(it.planes() - 1) * stride + width];
        let (operands, to) = epilogue.cut(operands, y, start..start + (rows - 1) * y_line + columns * outputs);
        spans!(V, outputs, |span| {
            let (affine, mut above) = (epilogue.affine(zero, &operands, span), [zero; 2]);
            both_sides!(
                zero, a_transposed::<V, SIDE>; SIDE + 2 => SIDE,
                |row, column| zero.read(from, in_plane::<V, SIDE>(span, [row, column], stride)),
                |line| if is_pooled {
                    for column in 0..SIDE / 2 {
                        let best = larger(affine.apply(line[2 * column]), affine.apply(line[2 * column + 1]));
                        if row % 2 == 1 && row / 2 < rows && column < columns {
                            let span = span.shifted(row / 2 * y_line + column * outputs);
                            epilogue.write(larger(above[column], best), &operands, to, span);
                        }
                        above[column] = best;
                    }
                } else {
                    for column in 0..SIDE {
                        if row < rows && column < columns {
                            let span = span.shifted(row * y_line + column * outputs);
                            epilogue.write(affine.apply(line[column]), &operands, to, span);
                        }
                    }
                }
            );
        });
    }
}
