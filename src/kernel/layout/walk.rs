//! Where the rows of a matrix lie when the matrix is really a view of a picture.

/// The offsets that three nested loops visit, innermost first.
///
/// For example, the windows of a convolution start at `x * steps[0] + y * steps[1] + sample * steps[2]`.
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    /// The lengths of the inner two loops. Zero means that the loop never ends.
    counts: [usize; 2],
    steps: [usize; 3],
}

impl Walk {
    #[inline(always)]
    pub const fn even(step: usize) -> Self {
        Self { counts: [0, 0], steps: [step, 0, 0] }
    }

    /// Loops that carry on where the one inside them ends are merged with it, and loops of one turn are dropped.
    #[inline(always)]
    pub const fn nested(counts: [usize; 2], steps: [usize; 3]) -> Self {
        let (mut walk, mut round) = (Self { counts, steps }, 0);
        while round < 2 {
            let Self { counts: [inner, middle], steps: [near, far, farthest] } = walk;
            walk = match inner {
                0 => Self::even(near),
                1 => Self { counts: [middle, 0], steps: [far, farthest, 0] },
                _ if inner * near == far => Self { counts: [inner * middle, 0], steps: [near, farthest, 0] },
                _ if middle == 1 => Self { counts: [inner, 0], steps: [near, farthest, 0] },
                _ => walk,
            };
            round += 1;
        }
        walk
    }

    /// The length of the innermost loop, or zero if it never ends.
    #[inline(always)]
    pub const fn line(&self) -> usize {
        self.counts[0]
    }

    /// The distance between two offsets of the innermost loop.
    #[inline(always)]
    pub const fn step(&self) -> usize {
        self.steps[0]
    }

    /// Starts at the offset with the given number.
    #[inline(always)]
    pub fn from(self, index: usize) -> Cursor {
        let [inner, middle] = self.counts;
        let (line, x) = if inner == 0 || index == 0 { (0, index) } else { (index / inner, index % inner) };
        let (block, y) = if middle == 0 || line == 0 { (0, line) } else { (line / middle, line % middle) };
        Cursor { walk: self, x, y, offset: x * self.steps[0] + y * self.steps[1] + block * self.steps[2] }
    }
}

/// A place on a [`Walk`].
#[derive(Clone, Copy)]
pub struct Cursor {
    walk: Walk,
    x: usize,
    y: usize,
    offset: usize,
}

impl Cursor {
    /// Returns the offset here and moves `by` places on, which must not pass the end of the innermost loop.
    #[inline(always)]
    pub fn advance(&mut self, by: usize) -> usize {
        let (here, Walk { counts: [inner, middle], steps }) = (self.offset, self.walk);
        self.x += by;
        self.offset += by * steps[0];
        if inner != 0 && self.x == inner {
            (self.x, self.y) = (0, self.y + 1);
            self.offset = self.offset + steps[1] - inner * steps[0];
            if middle != 0 && self.y == middle {
                self.y = 0;
                self.offset = self.offset + steps[2] - middle * steps[1];
            }
        }
        here
    }

    /// The next `N` offsets. Only `wanted` of them exist; the last of those stands in for the rest.
    #[inline(always)]
    pub fn take<const N: usize>(&mut self, wanted: usize) -> [usize; N] {
        let (mut offsets, step) = ([0; N], self.walk.step());
        if self.walk.line() == 0 || self.x + wanted <= self.walk.line() {
            let first = self.advance(wanted);
            for index in 0..N {
                offsets[index] = first + index.min(wanted - 1) * step;
            }
        } else {
            offsets = self.take_across_lines(wanted);
        }
        offsets
    }

    #[inline]
    fn take_across_lines<const N: usize>(&mut self, wanted: usize) -> [usize; N] {
        let mut last = 0;
        core::array::from_fn(|index| {
            last = if index < wanted { self.advance(1) } else { last };
            last
        })
    }
}

#[inline(always)]
pub fn evenly<const N: usize>(step: usize) -> [usize; N] {
    let mut offsets = [0; N];
    for index in 0..N {
        offsets[index] = index * step;
    }
    offsets
}
