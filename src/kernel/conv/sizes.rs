//! The sizes of a convolution, and where its windows lie.

use crate::kernel::layout::walk::Walk;
use crate::kernel::pool::Pool;
use crate::kernel::{Constant, aligned, max};
use crate::shape::Slide;
use core::marker::PhantomData;

#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    pub inputs: usize,
    pub outputs: usize,
    pub groups: usize,
    pub rows: Slide,
    pub columns: Slide,
}

/// Where the sizes of a convolution come from.
pub trait Geometry {
    const CONVOLUTION: Convolution;
}

impl Convolution {
    /// The input and output channels of one group.
    #[inline(always)]
    pub const fn group(&self) -> [usize; 2] {
        [self.inputs / max(self.groups, 1), self.outputs / max(self.groups, 1)]
    }

    /// How many inputs each output depends on.
    #[inline(always)]
    pub const fn fan_in(&self) -> usize {
        self.rows.taps * self.columns.taps * self.group()[0]
    }

    /// Whether the channels on both sides fill whole vectors of 16 lanes.
    pub const fn is_wide(&self) -> bool {
        let [inputs, outputs] = self.group();
        inputs.is_multiple_of(16) && outputs.is_multiple_of(16)
    }

    pub const fn weight_count(&self) -> usize {
        self.fan_in() * self.outputs
    }

    /// How many pixels a sample's output has.
    #[inline(always)]
    pub const fn pixels(&self) -> usize {
        self.rows.output() * self.columns.output()
    }

    pub const fn input_len(&self) -> usize {
        self.rows.input * self.columns.input * self.inputs
    }

    /// The length of a padded row, and of a padded sample.
    #[inline(always)]
    pub const fn padded(&self) -> [usize; 2] {
        [self.columns.padded() * self.inputs, self.rows.padded() * self.columns.padded() * self.inputs]
    }

    /// The scratch for a padded copy of one sample, if it needs one.
    pub const fn copy_len(&self) -> usize {
        if self.padded()[1] > self.input_len() { aligned(self.padded()[1]) } else { 0 }
    }

    /// The same filters on a signal's windows that were copied out. They lie end to end, so the window moves by its length.
    #[inline(always)]
    pub const fn on_gathered_windows(&self) -> Self {
        let taps = self.columns.taps;
        Self { columns: Slide::new(self.columns.output() * taps, taps, taps), ..*self }
    }

    /// Whether a pool takes the shape of its output. A `Reshape` may lie between the two.
    pub const fn feeds(&self, pool: &Pool) -> bool {
        pool.channels == self.outputs
            && pool.rows.input == self.rows.output()
            && pool.columns.input == self.columns.output()
    }

    /// The start of each window in the padded input.
    #[inline(always)]
    pub const fn windows(&self) -> Walk {
        let [across, down] = self.window_steps();
        Walk::nested([self.columns.output(), self.rows.output()], [across, down, self.padded()[1]])
    }

    /// The distances between neighbouring windows: across, then down.
    #[inline(always)]
    pub const fn window_steps(&self) -> [usize; 2] {
        [self.columns.stride * self.inputs, self.rows.stride * self.padded()[0]]
    }

    /// The distances between the taps of a window: across, then down.
    #[inline(always)]
    pub const fn tap_steps(&self) -> [usize; 2] {
        [self.columns.dilation * self.inputs, self.rows.dilation * self.padded()[0]]
    }

    /// How much of the padded input a window stretches over.
    #[inline(always)]
    pub const fn extent(&self) -> usize {
        let [across, down] = self.tap_steps();
        (self.rows.taps - 1) * down + (self.columns.taps - 1) * across + self.inputs
    }
}

/// The plan of kernels that take all the sizes.
pub(super) struct Whole<G>(PhantomData<G>);

impl<G: Geometry> Constant<Convolution> for Whole<G> {
    const VALUE: Convolution = G::CONVOLUTION;
    const SMALL: bool = true;
    const WIDE: bool = G::CONVOLUTION.is_wide();
}
