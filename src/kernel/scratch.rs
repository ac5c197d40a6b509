//! The memory that a kernel works in.

use super::max;

/// Memory that lasts for one call, in numbers.
#[derive(Clone, Copy, Debug)]
pub struct Scratch {
    /// For each sample of the batch.
    pub per_sample: usize,
    /// For the whole batch.
    pub shared: usize,
}

impl Scratch {
    /// Nothing.
    pub const NONE: Self = Self::new(0, 0);

    /// So much for each sample, and so much for the batch.
    pub const fn new(per_sample: usize, shared: usize) -> Self {
        Self { per_sample, shared }
    }

    pub(crate) const fn aligned(self) -> Self {
        Self::new(aligned(self.per_sample), aligned(self.shared))
    }

    /// Enough for either.
    pub(crate) const fn or(self, other: Self) -> Self {
        Self::new(max(self.per_sample, other.per_sample), max(self.shared, other.shared)).aligned()
    }

    #[inline]
    pub(crate) const fn total(self, samples: usize) -> usize {
        samples.saturating_mul(self.per_sample).saturating_add(self.shared)
    }
}

/// Rounds a length up so that whatever follows it starts on a cache line.
#[inline(always)]
pub(crate) const fn aligned(len: usize) -> usize {
    len.next_multiple_of(16)
}
