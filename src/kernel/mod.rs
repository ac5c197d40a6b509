//! The arithmetic, on the widest vectors that the processor has.
//!
//! A kernel is a function that is generic over a [`Vector`] and takes its sizes from a [`Plan`]. [`kernel!`] gives
//! it an entry point, which compiles it either for the sizes of one small layer or once for any sizes.
//!
//! Everything that a kernel calls, closures included, must be `#[inline(always)]`. Code that is not inlined is
//! compiled without the instructions that dispatch selected, and runs many times slower.
#![allow(clippy::needless_range_loop, reason = "indexed loops over registers unroll, and read as the formulas do")]
#![allow(missing_docs, reason = "only `internals` makes these public")]

pub(crate) mod attention;
pub(crate) mod convolution;
mod depthwise;
mod direct;
pub(crate) mod dispatch;
pub(crate) mod elementwise;
pub(crate) mod factors;
pub(crate) mod gates;
pub(crate) mod math;
pub(crate) mod matrix;
mod narrow;
pub(crate) mod norm;
mod picks;
pub(crate) mod pool;
pub(crate) mod pooled;
pub(crate) mod prelu;
mod product;
pub(crate) mod resample;
pub(crate) mod ring;
pub(crate) mod rows;
mod single;
pub(crate) mod sum;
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
pub(crate) use vector::{Element, Scalar, Span, Vector, spans, unrolled};

/// What the kernels' tests call. They are in another package, since a build for unit tests would compile every kernel
/// a second time. None of this is part of the API.
pub mod internals {
    pub use super::convolution::{Convolution, Geometry, Method, Picks};
    pub use super::dispatch::{Constant, Fixed, Plan, Varying};
    pub use super::matrix::{By, Matrix, PANEL, Sizes};
    pub use super::pool::Pool;
    pub use super::product::{Product, Start};
    pub use crate::shape::Slide;

    macro_rules! expose {
        ($($module:ident)*) => {$(
            pub mod $module {
                pub use crate::kernel::$module::*;
            }
        )*};
    }
    expose!(attention convolution depthwise direct matrix norm picks pool pooled prelu product rows single transpose);
}

pub(crate) const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

pub(crate) const fn min(a: usize, b: usize) -> usize {
    if a < b { a } else { b }
}
