//! Swapping the rows and columns of a matrix.

use super::{Plan, Span, Varying, Vector, kernel};
use crate::Real;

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

/// Uses the baseline's vectors, whose shuffles stay within 128 bits and whose squares fit narrow matrices.
#[inline(always)]
fn by_squares<V: Vector>(_: V, plan: impl Plan<Block>, from: &[V::Real], to: &mut [V::Real]) {
    squares(super::dispatch::baseline(), plan.get(), from, to);
}

#[inline(always)]
fn squares<V: Vector>(zero: V, block: Block, from: &[V::Real], to: &mut [V::Real]) {
    let (Block { rows, columns, strides: [source, result] }, side) = (block, V::LANES);
    if rows < side || columns < side {
        let (long, short, from_steps, to_steps) = if rows < side {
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
        return;
    }
    // A band of 16 rows fills whole cache lines of the result. The last square of each axis overlaps the one before.
    for band in (0..rows).step_by(16) {
        for column in 0..columns.div_ceil(side) {
            let column = (column * side).min(columns - side);
            for row in 0..(rows - band).min(16).div_ceil(side) {
                let row = (band + row * side).min(rows - side);
                let mut square = [zero; 4];
                for line in 0..side {
                    square[line] = zero.read(from, Span { start: (row + line) * source + column, len: side });
                }
                for _ in 0..side.ilog2() {
                    let before = square;
                    for pair in 0..side / 2 {
                        (square[2 * pair], square[2 * pair + 1]) = before[pair].interleave(before[pair + side / 2]);
                    }
                }
                for line in 0..side {
                    square[line].write(to, Span { start: (column + line) * result + row, len: side });
                }
            }
        }
    }
}
