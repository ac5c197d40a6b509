//! How the weights of a packed product lie in memory.
//!
//! A *panel* has 16 numbers for each step of the sum, which is one cache line of `f32`. They are 16 outputs' weights for
//! one term. Where the outputs would leave many lanes empty, they are fewer outputs' weights for 2, 4, 8 or 16 terms that
//! follow each other, and the lanes of each output are added up at the end. That count is the *interleave*.
//!
//! A packing is the same for every instruction set.

use crate::kernel::HAS_SIMD;

/// How many numbers a panel has for each step.
pub const PANEL: usize = 16;

/// The terms of each sum: so many runs of so many neighbours in memory.
#[derive(Clone, Copy, Debug)]
pub struct Depth {
    pub runs: usize,
    pub run: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Packing {
    /// The outputs of one group.
    pub outputs: usize,
    pub depth: Depth,
    pub interleave: usize,
    /// The distances between two steps, two panels and two groups.
    pub step_stride: usize,
    pub panel_stride: usize,
    pub group_stride: usize,
}

impl Packing {
    /// A plain matrix with a row for each term, where groups lie side by side. A vector may read past its end.
    pub const fn in_rows(outputs: usize, depth: Depth, groups: usize) -> Self {
        let step_stride = groups * outputs;
        Self { outputs, depth, interleave: 1, step_stride, panel_stride: PANEL, group_stride: outputs }
    }

    /// Whole panels, one after another. The interleave must not be longer than a run.
    pub const fn in_panels(outputs: usize, depth: Depth, interleave: usize) -> Self {
        let panel_stride = depth.runs * depth.run.div_ceil(interleave) * PANEL;
        let group_stride = (outputs * interleave).div_ceil(PANEL) * panel_stride;
        Self { outputs, depth, interleave, step_stride: PANEL, panel_stride, group_stride }
    }

    /// The packing that takes the least time. Without SIMD that is one with no padding.
    pub const fn best(outputs: usize, depth: Depth) -> Self {
        if !HAS_SIMD {
            return Self { group_stride: depth.runs * depth.run * outputs, ..Self::in_rows(outputs, depth, 1) };
        }
        let (mut best, mut interleave) = (Self::in_panels(outputs, depth, 1), 2);
        while interleave <= PANEL && interleave <= depth.run && !outputs.is_multiple_of(4 * PANEL) {
            let packing = Self::in_panels(outputs, depth, interleave);
            if packing.cost() + packing.cost() / 32 < best.cost() {
                best = packing;
            }
            interleave *= 2;
        }
        best
    }

    /// The steps of one run. The last reaches back over the one before it, so that it is whole.
    #[inline(always)]
    pub const fn steps(&self) -> usize {
        self.depth.run.div_ceil(self.interleave)
    }

    /// How many numbers each step has.
    #[inline(always)]
    pub const fn width(&self) -> usize {
        self.outputs * self.interleave
    }

    /// Where one of those lies, from the start of the step in the first panel.
    #[inline(always)]
    pub const fn offset(&self, position: usize) -> usize {
        position / PANEL * self.panel_stride + position % PANEL
    }

    /// The time of one row of outputs, in multiplications of 16 lanes.
    pub const fn cost(&self) -> usize {
        let (panels, steps) = (self.width().div_ceil(PANEL), self.depth.runs * self.steps());
        // A load takes as long as two multiplications, so a number of `x` should serve at least three.
        let products = if panels < 3 { steps * (8 + panels) / 4 } else { steps * panels };
        let sums_of_lanes = 6 * panels - 6 * panels / self.interleave;
        products + sums_of_lanes + if self.interleave > 1 && !self.width().is_multiple_of(PANEL) { 2 } else { 0 }
    }

    /// Where the weight of a term lies for the first output. A term that two steps take has two places, and half of its
    /// weight lies in each. A weight of zero in one of them would turn an infinite input into NaN.
    #[inline(always)]
    pub const fn places(&self, term: usize) -> (usize, Option<usize>) {
        let Self { depth: Depth { run, .. }, interleave, step_stride, .. } = *self;
        let (first_step, within) = (term / run * self.steps(), term % run);
        let own = (first_step + within / interleave) * step_stride + within % interleave;
        if run.is_multiple_of(interleave) || within < run - interleave {
            return (own, None);
        }
        let in_last = (first_step + run / interleave) * step_stride + within - (run - interleave);
        (in_last, if within < run - run % interleave { Some(own) } else { None })
    }
}
