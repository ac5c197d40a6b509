//! Aligned memory on the heap, for work whose size is known only at run time.

use crate::Real;
use alloc::vec::Vec;
use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// Memory that grows on demand and serves either number type.
#[derive(Clone, Default)]
pub(crate) struct Buffer(Vec<CacheLine>);

impl Buffer {
    pub const EMPTY: Self = Self(Vec::new());

    /// The first `len` numbers. If the buffer has to grow, they are zeros.
    #[inline]
    pub fn take<T: Real>(&mut self, len: usize) -> &mut [T] {
        if self.0.len() * size_of::<CacheLine>() < len * size_of::<T>() {
            self.grow(len * size_of::<T>());
        }
        &mut bytemuck::cast_slice_mut(&mut self.0)[..len]
    }

    #[cold]
    fn grow(&mut self, bytes: usize) {
        self.0 = Vec::new();
        self.0 = bytemuck::zeroed_vec(bytes.div_ceil(size_of::<CacheLine>()));
    }

    /// Lends `len` numbers of leftovers, from a buffer that the thread keeps if there are threads.
    #[inline]
    pub fn lend<T: Real, R>(len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
        #[cfg(feature = "std")]
        std::thread_local!(static KEPT: core::cell::Cell<Buffer> = const { core::cell::Cell::new(Buffer::EMPTY) });
        #[cfg(feature = "std")]
        let mut buffer = KEPT.try_with(core::cell::Cell::take).unwrap_or_default();
        #[cfg(not(feature = "std"))]
        let mut buffer = Self::default();
        let result = work(buffer.take(len));
        #[cfg(feature = "std")]
        let _ = KEPT.try_with(|kept| kept.set(buffer));
        result
    }
}
