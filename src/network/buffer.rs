//! Aligned memory on the heap, for work whose size is known only at run time.

use crate::{Error, Real};
use alloc::vec::Vec;

const CACHE_LINE: usize = 64;

/// Memory that grows on demand and serves either number type.
///
/// It is aligned by skipping its first bytes. An allocator clears memory of a large alignment by hand, and leaves
/// other memory to the system, which provides only the pages that are used.
#[derive(Default)]
pub(crate) struct Buffer(Vec<u8>);

impl Buffer {
    pub const EMPTY: Self = Self(Vec::new());

    /// Makes sure of `len` numbers. If the buffer has to grow, they are zeros.
    #[inline]
    pub fn reserve<T: Real>(&mut self, len: usize) -> Result<(), Error> {
        let bytes = len.saturating_mul(size_of::<T>());
        if self.0.len().saturating_sub(CACHE_LINE) < bytes { self.grow(bytes) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, bytes: usize) -> Result<(), Error> {
        self.0 = Vec::new();
        self.0 = bytemuck::try_zeroed_vec(bytes.saturating_add(CACHE_LINE)).map_err(|()| Error::Memory { bytes })?;
        Ok(())
    }

    /// The first `len` numbers. Where a failure can be reported, call [`reserve`](Self::reserve) first.
    #[inline]
    pub fn take<T: Real>(&mut self, len: usize) -> &mut [T] {
        self.reserve::<T>(len).expect("allocation failed");
        let start = self.start();
        if len == 0 { &mut [] } else { bytemuck::cast_slice_mut(&mut self.0[start..][..len * size_of::<T>()]) }
    }

    #[inline]
    fn start(&self) -> usize {
        self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE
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

impl Clone for Buffer {
    fn clone(&self) -> Self {
        let mut copy = Self(alloc::vec![0; self.0.len()]);
        if let Some(len) = self.0.len().checked_sub(CACHE_LINE) {
            let start = copy.start();
            copy.0[start..][..len].copy_from_slice(&self.0[self.start()..][..len]);
        }
        copy
    }
}
