//! The arithmetic, on the widest vectors that the processor has.
//!
//! A kernel is a function that is generic over a [`Vector`] and takes its sizes from a [`Plan`]. [`kernel!`] gives
//! it an entry point, which compiles it either for the sizes of one small layer or once for any sizes.
//!
//! Everything that a kernel calls, closures included, must be `#[inline(always)]`. Code that is not inlined is
//! compiled without the instructions that dispatch selected, and runs many times slower.
#![allow(clippy::needless_range_loop, reason = "indexed loops over registers unroll, and read as the formulas do")]

pub(crate) mod convolution;
mod depthwise;
mod direct;
pub(crate) mod dispatch;
pub(crate) mod factors;
pub(crate) mod math;
pub(crate) mod matrix;
mod picks;
pub(crate) mod pool;
mod product;
pub(crate) mod rows;
mod single;
mod tile;
mod tiling;
mod transpose;
mod vector;
mod walk;
mod winograd;

pub use dispatch::InstructionSet;
pub(crate) use dispatch::{Constant, Fixed, HAS_SIMD, Plan, Varying, kernel};
pub(crate) use product::Start;
pub(crate) use transpose::{transpose, transpose_each};
pub(crate) use vector::{Element, Span, Vector, spans, unrolled};

pub(crate) const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

pub(crate) const fn min(a: usize, b: usize) -> usize {
    if a < b { a } else { b }
}
