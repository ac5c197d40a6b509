//! The choice of a convolution's method.

use super::sizes::{Convolution, Geometry};
use super::winograd::{self, Winograd};
use core::marker::PhantomData;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Direct,
    Depthwise,
    Winograd,
}

impl Convolution {
    #[inline(always)]
    pub const fn method(&self) -> Method {
        if self.groups > 1 && self.groups == self.inputs && self.groups == self.outputs {
            Method::Depthwise
        } else if winograd::suits(self) {
            Method::Winograd
        } else {
            Method::Direct
        }
    }

    /// The convolution as its method sees it, which may pad further than the layer does.
    #[inline(always)]
    pub const fn extended(&self) -> Self {
        if matches!(self.method(), Method::Winograd) { Winograd::of(self).extended() } else { *self }
    }
}

/// The [extended](Convolution::extended) sizes of `G`.
pub struct Extended<G>(PhantomData<G>);

impl<G: Geometry> Geometry for Extended<G> {
    const CONVOLUTION: Convolution = G::CONVOLUTION.extended();
}
