//! Placing buffers in an arena that fills from both ends. A layer's scratch is the gap between them.
//!
//! Offsets are for one sample. A batch multiplies them all, so one plan serves every batch size.

use crate::layer::aligned;
use core::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

impl End {
    pub const fn opposite(self) -> Self {
        match self {
            Self::Front => Self::Back,
            Self::Back => Self::Front,
        }
    }
}

/// Where a value or a gradient lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    None,
    /// So far from one end of the arena.
    Arena {
        end: End,
        offset: usize,
        len: usize,
    },
    /// These are the caller's slices.
    Input(usize),
    Output(usize),
    InputGradient(usize),
    OutputGradient(usize),
}

impl Slot {
    /// Its part of an arena for so many samples, which is empty if it lies elsewhere.
    #[inline(always)]
    pub const fn range(self, samples: usize, arena_len: usize) -> Range<usize> {
        let Self::Arena { end, offset, len } = self else { return 0..0 };
        let start = match end {
            End::Front => offset * samples,
            End::Back => arena_len - (offset + aligned(len)) * samples,
        };
        start..start + len * samples
    }
}

/// How much of each end is in use.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub front: usize,
    pub back: usize,
}

impl Gap {
    #[inline(always)]
    pub const fn range(self, samples: usize, arena_len: usize) -> Range<usize> {
        self.front * samples..arena_len - self.back * samples
    }
}

/// The most free stretches that one end remembers. Any more are not used again.
const MOST_HOLES: usize = 32;

/// One end of the arena.
struct Stack {
    top: usize,
    /// The start and end of each free stretch below the top. No two touch.
    holes: [[usize; 2]; MOST_HOLES],
    hole_count: usize,
}

impl Stack {
    const EMPTY: Self = Self { top: 0, holes: [[0; 2]; MOST_HOLES], hole_count: 0 };

    /// Takes the start of the smallest hole that is large enough.
    const fn take_hole(&mut self, len: usize) -> Option<usize> {
        let (mut best, mut least, mut index) = (None, usize::MAX, 0);
        while index < self.hole_count {
            let size = self.holes[index][1] - self.holes[index][0];
            if len <= size && size < least {
                (best, least) = (Some(index), size);
            }
            index += 1;
        }
        let Some(best) = best else { return None };
        let start = self.holes[best][0];
        self.holes[best][0] += len;
        if least == len {
            self.forget_hole(best);
        }
        Some(start)
    }

    const fn forget_hole(&mut self, index: usize) {
        self.hole_count -= 1;
        self.holes[index] = self.holes[self.hole_count];
    }

    const fn free(&mut self, mut start: usize, mut end: usize) {
        let mut index = self.hole_count;
        while index > 0 {
            index -= 1;
            match self.holes[index] {
                [before, touching] if touching == start => start = before,
                [touching, after] if touching == end => end = after,
                _ => continue,
            }
            self.forget_hole(index);
        }
        if end == self.top {
            self.top = start;
        } else if self.hole_count < MOST_HOLES {
            self.holes[self.hole_count] = [start, end];
            self.hole_count += 1;
        }
    }
}

pub struct Allocator {
    ends: [Stack; 2],
}

impl Allocator {
    pub const EMPTY: Self = Self { ends: [Stack::EMPTY; 2] };

    /// A buffer in a hole if one fits, and else on top of the given end.
    pub const fn allocate(&mut self, end: End, len: usize) -> Slot {
        let (size, other) = (aligned(len), end.opposite());
        if len == 0 {
            Slot::None
        } else if let Some(offset) = self.ends[end as usize].take_hole(size) {
            Slot::Arena { end, offset, len }
        } else if let Some(offset) = self.ends[other as usize].take_hole(size) {
            Slot::Arena { end: other, offset, len }
        } else {
            self.ends[end as usize].top += size;
            Slot::Arena { end, offset: self.ends[end as usize].top - size, len }
        }
    }

    pub const fn free(&mut self, slot: Slot) {
        if let Slot::Arena { end, offset, len } = slot {
            self.ends[end as usize].free(offset, offset + aligned(len));
        }
    }

    pub const fn gap(&self) -> Gap {
        Gap { front: self.ends[End::Front as usize].top, back: self.ends[End::Back as usize].top }
    }
}
