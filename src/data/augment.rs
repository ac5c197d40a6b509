//! Random changes to training pictures.

use crate::Dims;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

/// Random flips and shifts for [`Trainer::augment`](crate::Trainer::augment). The trainer's seed decides them.
///
/// ```
/// use shapewise::prelude::*;
///
/// let trainer = Trainer::new(CrossEntropy, Adam::new(1e-3)).augment(Augment::new().flip().shift(8));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Augment {
    flips: bool,
    shift: u16,
}

impl Augment {
    /// Changes nothing.
    pub const fn new() -> Self {
        Self { flips: false, shift: 0 }
    }

    /// Mirrors half of the pictures left to right.
    pub const fn flip(self) -> Self {
        Self { flips: true, ..self }
    }

    /// Moves each picture by up to so many pixels along each axis. The edge repeats into the gap.
    pub const fn shift(self, pixels: u16) -> Self {
        Self { shift: pixels, ..self }
    }

    /// Changes one input, whose channels come first.
    pub(crate) fn apply<T: Copy>(self, dims: Dims, values: &mut [T], seed: u64) {
        let (mut generator, most) = (Xoshiro256PlusPlus::seed_from_u64(seed), i32::from(self.shift));
        let flips = generator.random::<bool>() && self.flips;
        let [down, right] = [(); 2].map(|()| generator.random_range(-most..=most));
        for channel in values.chunks_exact_mut(dims.positions()) {
            slide(channel, dims.width(), down);
            for row in channel.chunks_exact_mut(dims.width()) {
                if flips {
                    row.reverse();
                }
                slide(row, 1, right);
            }
        }
    }
}

/// Moves items of `size` numbers `by` places toward the end, and repeats the outermost into the gap.
#[inline(always)]
fn slide<T: Copy>(values: &mut [T], size: usize, by: i32) {
    let (len, gap) = (values.len(), (by.unsigned_abs() as usize).min(values.len() / size - 1) * size);
    let (from, to, edge, empty) =
        if by > 0 { (0..len - gap, gap, gap, 0) } else { (gap..len, 0, len - gap - size, len - gap) };
    values.copy_within(from, to);
    for place in (empty..empty + gap).step_by(size) {
        values.copy_within(edge..edge + size, place);
    }
}
