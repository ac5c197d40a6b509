//! Swapping the rows and columns of a matrix.

use crate::Real;
use crate::kernel::simd::dispatch::baseline;
use crate::kernel::{Plan, Span, Varying, Vector, kernel};

/// A matrix that may be part of a wider one.
#[derive(Clone, Copy)]
pub struct Block {
    rows: usize,
    columns: usize,
    /// The distance between two rows of the source and of the result.
    strides: [usize; 2],
}

/// Writes the transpose of `from`, whose rows are `strides[0]` apart, as rows that are `strides[1]` apart.
#[inline(always)]
pub fn transpose<T: Real>(from: &[T], [rows, columns]: [usize; 2], to: &mut [T], strides: [usize; 2]) {
    transpose_block(Varying(Block { rows, columns, strides }), from, to);
}

/// Transposes each of a batch of matrices.
#[inline(always)]
pub fn transpose_each<T: Real>(from: &[T], [rows, columns]: [usize; 2], to: &mut [T]) {
    if rows == 1 || columns == 1 {
        return to.copy_from_slice(from);
    }
    for (from, to) in from.chunks_exact(rows * columns).zip(to.chunks_exact_mut(rows * columns)) {
        transpose(from, [rows, columns], to, [columns, rows]);
    }
}

kernel!(fn transpose_block(plan: Block, from: &[T], to: &mut [T]) = by_squares);

/// Mostly uses the baseline's vectors, whose shuffles stay within 128 bits and whose squares fit narrow matrices.
#[inline(always)]
fn by_squares<V: Vector>(zero: V, plan: impl Plan<Block>, from: &[V::Real], to: &mut [V::Real]) {
    let block @ Block { rows, columns, strides: [source, result] } = plan.get();
    if const { V::LANES > 1 } && rows * columns > 0 {
        match (rows, columns) {
            (2, _) if result == 2 => return join_planes::<_, 2>(block, from, to),
            (3, _) if result == 3 => return join_planes::<_, 3>(block, from, to),
            (4, _) if result == 4 => return join_planes::<_, 4>(block, from, to),
            (_, 2) if source == 2 => return split_pixels::<_, 2>(block, from, to),
            (_, 3) if source == 3 => return split_pixels::<_, 3>(block, from, to),
            (_, 4) if source == 4 => return split_pixels::<_, 4>(block, from, to),
            _ => {}
        }
    }
    if const { V::LANES == WIDE } && rows.min(columns) >= WIDE && rows.max(columns) <= 8 * WIDE {
        wide_squares(zero, block, from, to);
    } else {
        squares(baseline(), block, from, to);
    }
}

/// For too few rows to make a square, as in a colour picture. The compiler vectorises the loop with shuffles.
#[inline(always)]
fn join_planes<T: Copy, const ROWS: usize>(Block { columns, strides, .. }: Block, from: &[T], to: &mut [T]) {
    let (mut planes, pixels) = ([from; ROWS], &mut to.as_chunks_mut::<ROWS>().0[..columns]);
    for row in 0..ROWS {
        planes[row] = &from[row * strides[0]..][..columns];
    }
    for column in 0..columns {
        for row in 0..ROWS {
            pixels[column][row] = planes[row][column];
        }
    }
}

/// The same for too few columns.
#[inline(always)]
fn split_pixels<T: Copy, const COLUMNS: usize>(Block { rows, strides, .. }: Block, from: &[T], to: &mut [T]) {
    let (pixels, mut lines) = (&from.as_chunks::<COLUMNS>().0[..rows], to.chunks_mut(strides[1]));
    let planes = [(); COLUMNS].map(|()| &mut lines.next().expect("there is a line for each column")[..rows]);
    for row in 0..rows {
        for column in 0..COLUMNS {
            planes[column][row] = pixels[row][column];
        }
    }
}

/// The lanes of AVX-512, which interleaves two whole vectors in one shuffle.
const WIDE: usize = 16;

/// For a matrix that is small enough to need no bands. The last square of each axis overlaps the one before.
#[inline(always)]
fn wide_squares<V: Vector>(zero: V, block: Block, from: &[V::Real], to: &mut [V::Real]) {
    let Block { rows, columns, strides: [source, result] } = block;
    for row in (0..rows).step_by(WIDE) {
        for column in (0..columns).step_by(WIDE) {
            let (row, column, mut square) = (row.min(rows - WIDE), column.min(columns - WIDE), [zero; WIDE]);
            for line in 0..WIDE {
                square[line] = zero.load(&from[(row + line) * source + column..][..WIDE]);
            }
            let square = interleaved(interleaved(interleaved(interleaved(square))));
            for line in 0..WIDE {
                square[line].store(&mut to[(column + line) * result + row..][..WIDE]);
            }
        }
    }
}

/// Interleaves the upper lines of a square with the lower. Doing so for each bit of a lane's number transposes it.
#[inline(always)]
fn interleaved<V: Vector, const N: usize>(before: [V; N]) -> [V; N] {
    let mut square = before;
    for pair in 0..V::LANES / 2 {
        (square[2 * pair], square[2 * pair + 1]) = before[pair].interleave(before[pair + V::LANES / 2]);
    }
    square
}

#[inline(always)]
fn squares<V: Vector>(zero: V, block: Block, from: &[V::Real], to: &mut [V::Real]) {
    let (Block { rows, columns, strides: [source, result] }, side) = (block, V::LANES);
    if rows < side || columns < side {
        return one_by_one(block, from, to);
    }
    // A band fills whole cache lines of the result while they are in the cache. The last square of each axis overlaps
    // the one before.
    // Rows that are a power of two apart compete for the same few places in the cache, so fewer are kept open.
    let band_width = (2048 >> result.trailing_zeros().min(8)).min(64);
    for band in (0..columns).step_by(band_width) {
        let first = band.min(columns - side);
        let (width, to) = (columns.min(band + band_width) - first, &mut to[first * result..]);
        for row in 0..rows.div_ceil(side) {
            let (row, mut lines) = ((row * side).min(rows - side), [from; 4]);
            for line in 0..side {
                lines[line] = &from[(row + line) * source + first..][..width];
            }
            for column in 0..width.div_ceil(side) {
                let column = (column * side).min(width - side);
                write_square(read_square(zero, lines, column), &mut to[column * result + row..], result);
            }
        }
    }
}

/// Reads a square of as many lines as a vector has lanes, and transposes it.
#[inline(always)]
fn read_square<V: Vector>(zero: V, lines: [&[V::Real]; 4], column: usize) -> [V; 4] {
    let mut square = [zero; 4];
    for line in 0..V::LANES {
        square[line] = zero.read(lines[line], Span { start: column, len: V::LANES });
    }
    for _ in 0..V::LANES.ilog2() {
        square = interleaved(square);
    }
    square
}

#[inline(always)]
fn write_square<V: Vector>(square: [V; 4], mut to: &mut [V::Real], stride: usize) {
    for line in 0..V::LANES {
        to = &mut to[if line == 0 { 0 } else { stride }..];
        square[line].store(&mut to[..V::LANES]);
    }
}

#[inline(always)]
fn one_by_one<T: Copy>(Block { rows, columns, strides: [source, result] }: Block, from: &[T], to: &mut [T]) {
    let (long, short, from_steps, to_steps) = if rows < columns {
        (columns, rows, [1, source], [result, 1])
    } else {
        (rows, columns, [source, 1], [1, result])
    };
    for line in 0..short {
        let (from, to) = (&from[line * from_steps[1]..], &mut to[line * to_steps[1]..]);
        for index in 0..long {
            to[index * to_steps[0]] = from[index * from_steps[0]];
        }
    }
}
