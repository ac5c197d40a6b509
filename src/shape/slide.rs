//! The window formula, which convolutions and pools share.

/// How a window moves along one axis of its input.
#[derive(Clone, Copy, Debug)]
pub struct Slide {
    /// The length of the axis, without padding.
    pub input: usize,
    /// How many points the window reads.
    pub taps: usize,
    /// The distance between two places of the window.
    pub stride: usize,
    /// The distance between two taps.
    pub dilation: usize,
    /// Padding at the start of the axis.
    pub before: usize,
    /// Padding at its end.
    pub after: usize,
    /// Keeps a last window that hangs over the end, as PyTorch's `ceil_mode` does.
    pub round_up: bool,
}

impl Slide {
    /// A window with no padding and no gaps.
    pub const fn new(input: usize, taps: usize, stride: usize) -> Self {
        Self { input, taps, stride, dilation: 1, before: 0, after: 0, round_up: false }
    }

    /// The distance from the first tap to the last, both included.
    #[inline(always)]
    pub const fn reach(&self) -> usize {
        self.taps.saturating_sub(1) * self.dilation + 1
    }

    /// The length of the axis with its padding.
    #[inline(always)]
    pub const fn padded(&self) -> usize {
        self.before + self.input + self.after
    }

    /// How many places the window takes: zero, not a panic, if it cannot take any.
    #[inline(always)]
    pub const fn output(&self) -> usize {
        let overhang = if self.round_up { self.stride.saturating_sub(1) } else { 0 };
        if self.stride == 0 || self.taps == 0 || self.reach() > self.padded() + overhang {
            return 0;
        }
        let last = (self.padded() + overhang - self.reach()) / self.stride;
        let starts_in_padding = self.round_up && last * self.stride >= self.before + self.input;
        if starts_in_padding { last } else { last + 1 }
    }

    /// Whether the windows over several inputs, one after another, are those over the inputs joined.
    pub const fn keeps_within_input(&self) -> bool {
        self.padded() == self.input && self.reach() <= self.stride && self.input.is_multiple_of(self.stride)
    }

    /// Pads so that the output is the input divided by the stride, rounded up. An odd point goes last.
    pub const fn same(mut self) -> Self {
        if self.stride > 0 {
            let last = self.input.div_ceil(self.stride).saturating_sub(1) * self.stride;
            let total = (last + self.reach()).saturating_sub(self.input);
            (self.before, self.after) = (total / 2, total - total / 2);
        }
        self
    }
}
