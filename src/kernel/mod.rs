//! The arithmetic, on the widest vectors that the processor has.
//!
//! A kernel is a function that is generic over a [`Vector`] and takes its sizes from a [`Plan`]. [`kernel!`] gives
//! it an entry point, which compiles it either for the sizes of one small layer or once for any sizes.
//!
//! Everything that a kernel calls, closures included, must be `#[inline(always)]`. Code that is not inlined is
//! compiled without the instructions that dispatch selected, and runs many times slower.
#![allow(clippy::needless_range_loop, reason = "indexed loops over registers unroll, and read as the formulas do")]
#![allow(missing_docs, reason = "only `internals` makes these public")]

// Each of these imports only from those above it.
mod scratch;

pub(crate) mod simd;

pub(crate) mod elementwise;

pub(crate) mod reduce;

pub(crate) mod layout;

pub(crate) mod gemm;

pub(crate) mod packed;

pub(crate) mod dense;
pub(crate) mod pool;

pub(crate) mod conv;

pub(crate) mod fused;

pub(crate) mod activation;
pub(crate) mod attention;
pub(crate) mod norm;
pub(crate) mod recurrent;
pub(crate) mod training;

pub(crate) use gemm::Start;
pub(crate) use layout::transpose::{transpose, transpose_each};
pub use scratch::Scratch;
pub(crate) use scratch::aligned;
pub use simd::dispatch::InstructionSet;
pub(crate) use simd::dispatch::{Constant, Fixed, HAS_SIMD, Plan, Varying, kernel};
pub(crate) use simd::vector::{Element, Scalar, Span, Vector, spans, unrolled};

/// What the kernels' tests call. They are in another package, since a build for unit tests would compile every kernel
/// a second time. None of this is part of the API.
pub mod internals {
    pub use super::conv::{Convolution, Geometry, Method, Picks};
    pub use super::dense::{By, Matrix, PANEL, Sizes};
    pub use super::gemm::{Gemm, Start};
    pub use super::pool::Pool;
    pub use super::simd::dispatch::{Constant, Fixed, Plan, Varying};
    pub use crate::shape::Slide;

    macro_rules! expose {
        ($($module:ident)*) => {$(
            pub mod $module {
                pub use crate::kernel::$module::*;
            }
        )*};
    }
    expose!(activation attention conv dense fused gemm layout norm packed pool reduce);
}

#[inline(always)]
pub(crate) const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

#[inline(always)]
pub(crate) const fn min(a: usize, b: usize) -> usize {
    if a < b { a } else { b }
}
