//! The choice of a convolution's method.

use super::sizes::Convolution;
use super::winograd;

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
        if matches!(self.method(), Method::Winograd) { winograd::in_whole_tiles(self) } else { *self }
    }

    /// The scratch for a padded copy of one sample, if it needs one.
    pub(super) const fn copy_len(&self) -> usize {
        let len = self.extended().padded()[1];
        if len > self.input_len() { len.next_multiple_of(16) } else { 0 }
    }
}
