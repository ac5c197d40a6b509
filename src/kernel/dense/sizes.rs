//! The sizes of a dense layer's weights, and how they lie.

use crate::kernel::packed::PANEL;
use core::marker::PhantomData;

/// The sizes of `W`, or of one panel.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub inputs: usize,
    pub outputs: usize,
}

/// Where the sizes of `W` come from.
pub trait Sizes {
    const INPUTS: usize;
    const OUTPUTS: usize;
    const IS_IN_PANELS: bool = false;
    /// The distance between two rows of `y`.
    const STRIDE: usize = Self::OUTPUTS;
}

/// The weights of a dense layer.
pub struct By<const INPUTS: usize, const OUTPUTS: usize>;

impl<const INPUTS: usize, const OUTPUTS: usize> Sizes for By<INPUTS, OUTPUTS> {
    const INPUTS: usize = INPUTS;
    const OUTPUTS: usize = OUTPUTS;
    const IS_IN_PANELS: bool = is_in_panels(INPUTS, OUTPUTS);
}

/// Whether a dense layer's weights are stored in panels. Raw files depend on it.
pub const fn is_in_panels(inputs: usize, outputs: usize) -> bool {
    outputs > PANEL && inputs >= 48 && inputs * outputs > 12 << 10
}

/// The sizes of `Wᵀ`.
pub struct Transposed<W>(PhantomData<W>);

impl<W: Sizes> Sizes for Transposed<W> {
    const INPUTS: usize = W::OUTPUTS;
    const OUTPUTS: usize = W::INPUTS;
}
