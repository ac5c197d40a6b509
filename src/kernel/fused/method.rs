//! The choice of how a fused layer is worked out, and the memory that follows from it.
//!
//! Times are estimated in multiplications of 16 lanes, whatever the processor, so that prepared weights suit any.

use super::sizes::{Form, Fused};
use crate::kernel::conv::winograd::{self, Winograd};
use crate::kernel::conv::{self, Convolution, direct};
use crate::kernel::dense::PANEL;
use crate::kernel::gemm::Epilogue;
use crate::kernel::layout::walk::Walk;
use crate::kernel::packed::{CACHED, Depth, Packed, Packing};
use crate::kernel::pool::Pool;
use crate::kernel::reduce::sum::LONGEST_CHAIN;
use crate::kernel::{HAS_SIMD, Scratch, aligned, max, min};
use crate::shape::Slide;

#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// A product with the weights as they are given: prepared, or in a model's rows.
    Product(Packing),
    /// A product with a model's few weights, which are packed in each call.
    PacksFirst(Packing),
    /// A product with a dense layer's own panels, and another with the narrower one at their end.
    Panels,
    Depthwise,
    /// It has the packing of the filters' planes, if they are prepared.
    Winograd(Winograd, Option<Packing>),
}

/// The most numbers that are packed in each call.
const FEW_WEIGHTS: usize = 4096;
/// A line of weights that is not in the cache takes about as long to load as so many multiplications.
const FROM_MEMORY: usize = 24;

impl Fused {
    /// The best method, unless the layers are better run one by one.
    pub const fn method(&self) -> Option<Method> {
        let is_transposed = matches!(self.layer.form, Form::Transposed);
        let has_layout_of_output = !is_transposed || !self.epilogue.adds_skip;
        if !self.layer.is_plain() || !has_layout_of_output || is_transposed && !(self.is_prepared && HAS_SIMD) {
            return None;
        }
        let it = self.layer.convolution();
        // A layer with a mistake in it may have sizes of zero.
        if it.weight_count() == 0 || it.pixels() == 0 || it.groups == 0 {
            return None;
        }
        let method = match it.method() {
            conv::Method::Depthwise => Some(Method::Depthwise),
            _ if self.is_prepared => Some(self.for_prepared_weights(&it)),
            conv::Method::Winograd => Some(Method::Winograd(self.tiled(Winograd::of(&it)), None)),
            conv::Method::Direct => self.for_own_weights(&it),
        };
        match (method, &self.pool) {
            (Some(method), Some(pool)) if !self.can_pool(&it, &method, pool) => None,
            _ => method,
        }
    }

    const fn can_pool(&self, it: &Convolution, method: &Method, pool: &Pool) -> bool {
        /// Windows that overlap would have their sums taken twice.
        const fn is_plain(axis: &Slide) -> bool {
            axis.padded() == axis.input
                && axis.stride >= axis.taps
                && axis.output() * axis.stride + axis.taps <= axis.input + axis.stride
        }
        let Pool { rows, columns, .. } = pool;
        let suits_method = match method {
            Method::Product(_) | Method::PacksFirst(_) => it.fan_in() <= LONGEST_CHAIN,
            Method::Winograd(..) => matches!([rows.taps, rows.stride, columns.taps, columns.stride], [2, 2, 2, 2]),
            Method::Panels | Method::Depthwise => false,
        };
        let is_next = matches!(self.layer.form, Form::Convolution) && it.feeds(pool) && !self.epilogue.adds_skip;
        is_next && is_plain(rows) && is_plain(columns) && suits_method
    }

    const fn tiled(&self, winograd: Winograd) -> Winograd {
        Winograd { is_pooled: self.pool.is_some(), epilogue: self.epilogue, ..winograd }
    }

    const fn for_prepared_weights(&self, it: &Convolution) -> Method {
        const fn time(arithmetic: usize, weights: usize) -> usize {
            arithmetic.saturating_add(weights / PANEL * if weights > CACHED { FROM_MEMORY } else { 4 })
        }
        let packing = Packing::best(it.group()[1], depth(it));
        let (mut best, mut side) = (Method::Product(packing), 2);
        let mut least = time(it.pixels().saturating_mul(packing.cost()), packing.group_stride);
        while side <= 4 && winograd::can_take(it) {
            let tiled = Winograd { side, ..Winograd::of(it) };
            let packing = Packing::best(tiled.widths()[1], Depth { runs: 1, run: it.inputs });
            let (planes, len) = (tiled.planes(), tiled.planes() * packing.group_stride);
            // The transforms take about eight operations for each number of a patch, and moving it to its plane two more.
            let transforms = (4 + 2 * side) * (it.inputs.div_ceil(PANEL) + it.outputs.div_ceil(PANEL));
            let cost = time(max(tiled.tiles(), 4).saturating_mul(planes * (packing.cost() + transforms)), len);
            if cost < least {
                // Weights that are not in the cache must serve many tiles. If they are, the planes should be too.
                let block = if len > CACHED {
                    56
                } else if it.inputs + it.outputs > 64 {
                    24
                } else {
                    8
                };
                (least, best) = (cost, Method::Winograd(self.tiled(Winograd { block, ..tiled }), Some(packing)));
            }
            side += 2;
        }
        best
    }

    const fn for_own_weights(&self, it: &Convolution) -> Option<Method> {
        let (outputs, count) = (it.group()[1], it.weight_count());
        let (in_rows, best) = (Packing::in_rows(outputs, depth(it), it.groups), Packing::best(outputs, depth(it)));
        let saved = in_rows.cost().saturating_sub(best.cost()).saturating_mul(it.groups * it.pixels());
        // The last vector of the weights may read on into what follows them.
        let has_slack = !HAS_SIMD || outputs.is_multiple_of(PANEL) || self.layer.has_bias || self.epilogue.scales;
        // Long rows would take only a line or two from each page, and compete for the same places in the cache.
        let is_compact = it.outputs <= 64 || count <= 48 << 10;
        match self.layer.form {
            Form::Convolution if saved > 6 * count && it.groups * best.group_stride <= FEW_WEIGHTS => {
                Some(Method::PacksFirst(best))
            }
            _ if !has_slack => None,
            Form::Dense { is_in_panels: true } => Some(Method::Panels),
            // With so few outputs, a dense layer's own kernels fill the lanes better.
            Form::Dense { .. } | Form::Causal if outputs <= PANEL / 2 => None,
            _ if is_compact => Some(Method::Product(in_rows)),
            _ => None,
        }
    }

    /// Whether it is best to pack the weights in each call.
    pub const fn packs_first(&self) -> bool {
        matches!(self.method(), Some(Method::PacksFirst(_)))
    }

    /// The method, where there must be one.
    pub(super) const fn chosen(&self) -> Method {
        self.method().expect("the planner fuses only what has a method")
    }

    /// The convolution with the padding that its method reads.
    pub(super) const fn extended(&self) -> Convolution {
        if let Method::Winograd(tiled, _) = self.chosen() { tiled.extended() } else { self.layer.convolution() }
    }

    /// The lengths of the packed weights, and of the packed bias.
    pub const fn packed_lens(&self) -> [usize; 2] {
        let it = self.layer.convolution();
        let [weights, bias] = match self.chosen() {
            Method::Product(packing) | Method::PacksFirst(packing) => {
                [it.groups * packing.group_stride, it.groups * packing.width()]
            }
            Method::Winograd(tiled, Some(packing)) => [tiled.planes() * packing.group_stride, it.outputs],
            _ => [it.weight_count(), it.outputs],
        };
        [aligned(weights), aligned(bias)]
    }

    pub const fn scratch(&self) -> Scratch {
        let it = self.extended();
        let unshuffled = if let Form::Transposed = self.layer.form { self.unshuffled_len() } else { 0 };
        let shared = match self.chosen() {
            Method::Depthwise => return Scratch::NONE,
            Method::PacksFirst(_) => self.packed_lens()[0] + self.packed_lens()[1],
            Method::Winograd(tiled, None) => tiled.scratch(),
            Method::Winograd(tiled, Some(_)) => tiled.block_len(),
            Method::Product(_) | Method::Panels => 0,
        };
        Scratch::new(it.copy_len() + aligned(unshuffled), shared)
    }

    /// The length of what the convolution of a transposed layer gives for one sample.
    pub(super) const fn unshuffled_len(&self) -> usize {
        self.layer.convolution().pixels() * self.layer.convolution().outputs
    }

    /// The product of the convolution's windows and these weights.
    pub const fn product(&self, packing: Packing, epilogue: Epilogue) -> Packed {
        let it = self.layer.convolution();
        let ([across, down], [inputs, outputs]) = (it.window_steps(), it.group());
        let plain = Packed {
            windows: it.windows(),
            runs: direct::runs(&it).1,
            extent: it.extent() - it.inputs + inputs,
            groups: it.groups,
            group_steps: [inputs, outputs],
            ..Packed::plain(packing, it.pixels(), [0, it.outputs], epilogue)
        };
        let Some(Pool { rows, columns, .. }) = self.pool else { return plain };
        let steps = [columns.stride * across, rows.stride * down, it.padded()[1]];
        Packed {
            rows: rows.output() * columns.output(),
            usual_rows: rows.output() * columns.output(),
            windows: Walk::nested([columns.output(), rows.output()], steps),
            extent: plain.extent + (rows.taps - 1) * down + (columns.taps - 1) * across,
            pooled: rows.taps * columns.taps,
            pool_offsets: Walk::nested([columns.taps, 0], [across, down, 0]),
            ..plain
        }
    }
}

/// The products of all the planes of a block of tiles.
pub const fn planes_product(tiled: &Winograd, packing: Packing) -> Packed {
    // A block ends at its full size or at the end of a sample, so its rows are a multiple of what divides both.
    let mut rows = min(tiled.block, tiled.tiles());
    while !tiled.block.is_multiple_of(rows) || !tiled.tiles().is_multiple_of(rows) {
        rows -= 1;
    }
    let ([_, patches, tiles], plain) = (tiled.strides(), Packed::plain(packing, rows, tiled.widths(), Epilogue::NONE));
    Packed {
        usual_rows: min(tiled.block, tiled.tiles()),
        groups: tiled.planes(),
        group_steps: [patches, tiles],
        ..plain
    }
}

const fn depth(it: &Convolution) -> Depth {
    let run = direct::runs(it).0;
    Depth { runs: it.fan_in() / run, run }
}
