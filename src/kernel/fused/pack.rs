//! Writing a layer's weights as its method reads them. These are `const fn`s, so that prepared weights can lie in flash.

use super::method::Method;
use super::sizes::{Form, Fused};
use crate::Real;
use crate::kernel::conv::winograd::filter_matrix;
use crate::kernel::dense::PANEL;
use crate::kernel::packed::{Depth, Packing};
use crate::kernel::{max, min};
use crate::real::{get, set};
use crate::shape::Slide;

/// Runs a block for each number of a range, which a `const fn` cannot do with `for`.
macro_rules! each {
    ($index:ident in $start:expr, $end:expr => $body:block) => {{
        let (mut $index, end) = ($start, $end);
        while $index < end {
            $body
            $index += 1;
        }
    }};
}
pub(crate) use each;

/// A layer's weights as they lie in a model.
#[derive(Clone, Copy)]
pub struct Source<'a, T> {
    pub weights: &'a [T],
    /// What each channel of the output is multiplied by, unless it is empty.
    pub scale: &'a [T],
    /// If a dense layer's input is no longer transposed: the rows and columns that it has instead.
    pub untransposed: Option<[usize; 2]>,
}

impl<T: Real> Source<'_, T> {
    /// The weight of a term for an output of the layer's [convolution](super::Linear::convolution).
    #[inline(always)]
    const fn weight(&self, it: &Fused, term: usize, output: usize) -> f64 {
        let (sizes, outputs) = (&it.layer.sizes, it.layer.channels());
        let term =
            if let Some([rows, columns]) = self.untransposed { term % columns * rows + term / columns } else { term };
        let (index, channel) = match it.layer.form {
            Form::Dense { is_in_panels: true } => {
                let first = output - output % PANEL;
                (first * sizes.inputs + term * min(PANEL, outputs - first) + output - first, output)
            }
            Form::Transposed => {
                let (window, within, across) = (term / sizes.outputs, output / outputs, sizes.columns);
                let width = across.taps.div_ceil(across.stride);
                let row = transposed_tap(&sizes.rows, window / width, within / across.stride);
                let column = transposed_tap(&across, window % width, within % across.stride);
                if row >= sizes.rows.taps || column >= across.taps {
                    return 0.0;
                }
                let filter = (row * across.taps + column) * outputs + output % outputs;
                (filter * sizes.outputs + term % sizes.outputs, output % outputs)
            }
            _ => (term * outputs + output, output),
        };
        get(self.weights, index) * if self.scale.is_empty() { 1.0 } else { get(self.scale, channel) }
    }
}

/// The tap of a transposed convolution that takes one of a window's inputs to an output so far into its stride.
const fn transposed_tap(axis: &Slide, input: usize, output: usize) -> usize {
    (axis.taps.div_ceil(axis.stride) - 1 - input) * axis.stride + output
}

/// Writes the packed weights over zeros.
#[inline(always)]
pub const fn pack_weights<T: Real>(it: &Fused, method: &Method, source: Source<T>, to: &mut [T]) {
    let sizes = it.layer.convolution();
    let (packing, groups) = match method {
        Method::Product(packing) | Method::PacksFirst(packing) => (*packing, sizes.groups),
        Method::Winograd(tiled, Some(packing)) => return pack_planes(it, tiled.side, packing, source, to),
        _ => (Packing::in_rows(sizes.outputs, Depth { runs: 1, run: sizes.fan_in() }, 1), 1),
    };
    // A panel's worth of outputs at a time, so that both sides are read and written in whole lines.
    each!(group in 0, groups => {
        each!(panel in 0, packing.outputs.div_ceil(PANEL) => {
            each!(term in 0, sizes.fan_in() => {
                let places = packing.places(term);
                each!(output in panel * PANEL, min(packing.outputs, (panel + 1) * PANEL) => {
                    let start = group * packing.group_stride + packing.offset(output * packing.interleave);
                    put(to, start, places, source.weight(it, term, group * packing.outputs + output));
                });
            });
        });
    });
}

/// `G g Gᵀ` of each filter `g`, with each of its numbers in a plane of its own.
const fn pack_planes<T: Real>(it: &Fused, side: usize, packing: &Packing, source: Source<T>, to: &mut [T]) {
    #[inline(always)]
    const fn dot(a: &[f64; 3], b: &[f64; 3]) -> f64 {
        a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    }
    let (sizes, matrix) = (it.layer.convolution(), filter_matrix(side));
    each!(panel in 0, sizes.outputs.div_ceil(PANEL) => {
        let (first, count) = (panel * PANEL, min(PANEL, sizes.outputs - panel * PANEL));
        each!(input in 0, sizes.inputs => {
            // The columns of each output's filter.
            let (mut filters, places) = ([[[0.0; 3]; 3]; PANEL], packing.places(input));
            each!(tap in 0, 9 => {
                each!(output in 0, count => {
                    filters[output][tap % 3][tap / 3] = source.weight(it, tap * sizes.inputs + input, first + output);
                });
            });
            each!(row in 0, matrix.len() => {
                let mut halves = [[0.0; 3]; PANEL];
                each!(output in 0, count => {
                    let ([left, middle, right], row) = (&filters[output], &matrix[row]);
                    halves[output] = [dot(row, left), dot(row, middle), dot(row, right)];
                });
                each!(column in 0, matrix.len() => {
                    let plane = (row * matrix.len() + column) * packing.group_stride;
                    each!(output in 0, count => {
                        let start = plane + packing.offset((first + output) * packing.interleave);
                        put(to, start, places, dot(&halves[output], &matrix[column]));
                    });
                });
            });
        });
    });
}

/// Writes a weight to its [places](Packing::places).
#[inline(always)]
const fn put<T: Real>(to: &mut [T], start: usize, (place, second): (usize, Option<usize>), weight: f64) {
    set(to, start + place, if second.is_some() { weight / 2.0 } else { weight });
    if let Some(second) = second {
        set(to, start + second, weight / 2.0);
    }
}

/// Writes the bias of one channel into the packed bias, which starts as zeros.
#[inline(always)]
pub const fn pack_bias<T: Real>(it: &Fused, method: &Method, channel: usize, bias: f64, to: &mut [T]) {
    let interleave = match method {
        Method::Product(packing) | Method::PacksFirst(packing) => packing.interleave,
        _ => 1,
    };
    each!(copy in 0, max(it.layer.convolution().outputs / it.layer.channels(), 1) => {
        set(to, (copy * it.layer.channels() + channel) * interleave, bias);
    });
}
