//! A layer that multiplies by weights, with what it takes over from the layers behind it.

use crate::kernel::conv::Convolution;
use crate::kernel::gemm::Epilogue;
use crate::kernel::pool::Pool;
use crate::kernel::{HAS_SIMD, dense::single::TINY};
use crate::shape::Slide;

/// A dense layer or a convolution of any kind. In a model, its weights are followed by its bias.
#[derive(Clone, Copy, Debug)]
pub struct Linear {
    pub sizes: Convolution,
    pub form: Form,
    pub has_bias: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Form {
    Convolution,
    /// Its sizes are those of a 1x1 convolution over the rows of a sample.
    Dense {
        is_in_panels: bool,
    },
    /// A convolution over a stream. The kernel is given its windows, which the layer gathers.
    Causal,
    /// Its sizes are those of the convolution that leads back from its output.
    Transposed,
}

#[derive(Clone, Copy, Debug)]
pub struct Fused {
    pub layer: Linear,
    pub epilogue: Epilogue,
    /// The max pool of its output.
    pub pool: Option<Pool>,
    /// Whether its weights were packed ahead. If not, they lie as in a model.
    pub is_prepared: bool,
}

impl Fused {
    /// A model's layer that takes nothing over.
    pub const fn alone(layer: Linear) -> Self {
        Self { layer, epilogue: Epilogue::NONE, pool: None, is_prepared: false }
    }
}

impl Linear {
    /// A dense layer on so many rows of each sample.
    pub const fn dense([inputs, outputs]: [usize; 2], rows: usize, is_in_panels: bool, has_bias: bool) -> Self {
        let sizes =
            Convolution { inputs, outputs, groups: 1, rows: Slide::new(1, 1, 1), columns: Slide::new(rows, 1, 1) };
        Self { sizes, form: Form::Dense { is_in_panels }, has_bias }
    }

    /// Whether its own kernel is inlined, for want of enough work to repay a call.
    pub const fn is_tiny(&self) -> bool {
        HAS_SIMD && self.sizes.weight_count() <= TINY && self.sizes.pixels() == 1
    }

    /// The channels of its output.
    pub const fn channels(&self) -> usize {
        if let Form::Transposed = self.form { self.sizes.inputs } else { self.sizes.outputs }
    }

    /// The plain convolution that does its work.
    ///
    /// For a transposed one, each pixel of that has the channels of all the outputs within one stride down and across.
    #[inline(always)]
    pub const fn convolution(&self) -> Convolution {
        /// Each output is made of every stride's worth of the taps, last first.
        const fn by_strides(axis: &Slide) -> Slide {
            let (taps, last) = (axis.taps.div_ceil(axis.stride), (axis.before + axis.input - 1) / axis.stride);
            let before = taps - 1 - axis.before / axis.stride;
            Slide { before, after: (last + 1).saturating_sub(axis.output()), ..Slide::new(axis.output(), taps, 1) }
        }
        let it @ Convolution { rows, columns, .. } = &self.sizes;
        match self.form {
            Form::Convolution | Form::Dense { .. } => *it,
            Form::Causal => it.on_gathered_windows(),
            Form::Transposed => {
                let outputs = rows.stride * columns.stride * it.inputs;
                Convolution {
                    inputs: it.outputs,
                    outputs,
                    groups: 1,
                    rows: by_strides(rows),
                    columns: by_strides(columns),
                }
            }
        }
    }

    /// Whether there is such a convolution.
    pub const fn is_plain(&self) -> bool {
        const fn is_plain(axis: &Slide) -> bool {
            axis.dilation == 1 && axis.before < axis.taps
        }
        let Convolution { groups, rows, columns, .. } = &self.sizes;
        !matches!(self.form, Form::Transposed) || *groups == 1 && is_plain(rows) && is_plain(columns)
    }
}
