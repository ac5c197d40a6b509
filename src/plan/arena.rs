//! Handing out the parts of an arena that one pass writes and reads.

use core::ops::Range;

/// What is left of an arena around the three parts that a pass writes: four pieces, each with its start.
pub struct Readable<'a, T>([(usize, &'a mut [T]); 4]);

#[cold]
fn overlap() -> ! {
    panic!("what a pass writes overlaps something that it uses")
}

impl<'a, T> Readable<'a, T> {
    #[inline(always)]
    pub fn whole(arena: &'a mut [T]) -> Self {
        Self([(0, arena), (0, &mut []), (0, &mut []), (0, &mut [])])
    }

    /// Cuts the parts to write out of a whole arena. Unlike `get_disjoint_mut` this is always inlined, so that constant
    /// ranges fold. It works in place, because a copy of the pieces would wait for the stores that wrote them.
    #[inline(always)]
    pub fn split(&mut self, [first, second, third]: [Range<usize>; 3]) -> [&'a mut [T]; 3] {
        [self.take::<1>(first), self.take::<2>(second), self.take::<3>(third)]
    }

    /// Cuts a part out of one of the first `PIECES`, which leaves one more.
    #[inline(always)]
    fn take<const PIECES: usize>(&mut self, range: Range<usize>) -> &'a mut [T] {
        if range.start == range.end {
            return &mut [];
        }
        for index in 0..PIECES {
            let (start, piece) = &mut self.0[index];
            if *start <= range.start && range.end <= *start + piece.len() {
                let (before, rest) = core::mem::take(piece).split_at_mut(range.start - *start);
                let (part, after) = rest.split_at_mut(range.end - range.start);
                *piece = before;
                self.0[PIECES] = (range.end, after);
                return part;
            }
        }
        overlap()
    }

    #[inline(always)]
    pub fn get(&self, range: Range<usize>) -> &[T] {
        for index in 0..4 {
            let (start, piece) = &self.0[index];
            if *start <= range.start && range.end <= *start + piece.len() {
                return &piece[range.start - start..range.end - start];
            }
        }
        overlap()
    }
}
