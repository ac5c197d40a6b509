//! How a convolution is cut into tiles, and where their planes lie.

use crate::kernel::conv::sizes::Convolution;
use crate::kernel::gemm::Epilogue;
use crate::kernel::layout::walk::Walk;
use crate::kernel::{HAS_SIMD, max};
use crate::shape::Slide;

#[derive(Clone, Copy, Debug)]
pub struct Winograd {
    pub sizes: Convolution,
    /// The side of a tile of outputs: 2 or 4.
    pub side: usize,
    /// How many tiles are transformed at a time.
    pub block: usize,
    /// Whether only the largest of each 2x2 outputs is written.
    pub is_pooled: bool,
    pub epilogue: Epilogue,
}

/// Whether the method can take a convolution at all.
#[inline(always)]
pub const fn can_take(it: &Convolution) -> bool {
    #[inline(always)]
    const fn is_plain(axis: &Slide) -> bool {
        axis.taps == 3 && axis.stride == 1 && axis.dilation == 1
    }
    HAS_SIMD && is_plain(&it.rows) && is_plain(&it.columns) && it.groups == 1
}

/// Whether the multiplications saved outweigh the transforms, those of the weights included.
#[inline(always)]
pub const fn suits(it: &Convolution) -> bool {
    let (pixels, tiles) = (it.rows.output() * it.columns.output(), Winograd::of(it).tiles());
    let products = it.inputs * it.outputs.next_multiple_of(8);
    let cost = 16 * products * (tiles + 6) + 144 * tiles * (it.inputs + it.outputs + 8);
    can_take(it) && it.inputs >= 8 && cost < 9 * products * pixels
}

impl Winograd {
    /// The tiles of a layer whose weights are transformed in each call.
    #[inline(always)]
    pub const fn of(it: &Convolution) -> Self {
        let block = if it.inputs.next_multiple_of(8) * it.outputs.next_multiple_of(8) <= 2048 { 24 } else { 48 };
        Self { sizes: *it, side: 2, block, is_pooled: false, epilogue: Epilogue::NONE }
    }

    /// How many planes there are: one for each number of a patch.
    #[inline(always)]
    pub const fn planes(&self) -> usize {
        (self.side + 2) * (self.side + 2)
    }

    /// How many tiles lie down a sample, and across it.
    #[inline(always)]
    pub const fn grid(&self) -> [usize; 2] {
        [self.sizes.rows.output().div_ceil(self.side), self.sizes.columns.output().div_ceil(self.side)]
    }

    #[inline(always)]
    pub const fn tiles(&self) -> usize {
        self.grid()[0] * self.grid()[1]
    }

    /// The convolution with so much more padding that its last tiles have whole patches.
    #[inline(always)]
    pub const fn extended(&self) -> Convolution {
        let (Convolution { mut rows, mut columns, .. }, [down, across]) = (self.sizes, self.grid());
        rows.after += down * self.side - rows.output();
        columns.after += across * self.side - columns.output();
        Convolution { rows, columns, ..self.sizes }
    }

    /// The length of a row in a plane of patches, and in one of tiles. They are padded to whole vectors.
    #[inline(always)]
    pub const fn widths(&self) -> [usize; 2] {
        [self.sizes.inputs.next_multiple_of(8), self.sizes.outputs.next_multiple_of(8)]
    }

    /// The distance between two planes of filters, of patches and of tiles. An odd number of cache lines keeps them from
    /// evicting each other.
    #[inline(always)]
    pub const fn strides(&self) -> [usize; 3] {
        #[inline(always)]
        const fn spaced(len: usize) -> usize {
            (len.div_ceil(16) | 1) * 16
        }
        let [inputs, outputs] = self.widths();
        [spaced(inputs * outputs), spaced(self.block * inputs), spaced(self.block * outputs)]
    }

    /// The scratch for the patches and the tiles of a block.
    pub const fn block_len(&self) -> usize {
        self.planes() * (self.strides()[1] + self.strides()[2])
    }

    /// That, and the scratch for the filters.
    pub const fn scratch(&self) -> usize {
        self.planes() * self.strides()[0] + max(self.block_len(), self.strides()[0])
    }

    /// The start of each patch in the padded input, and the length of a padded row.
    #[inline(always)]
    pub const fn patches(&self) -> (Walk, usize) {
        let ([line, sample], [down, across]) = (self.extended().padded(), self.grid());
        (Walk::nested([across, down], [self.side * self.sizes.inputs, self.side * line, sample]), line)
    }

    /// The rows and columns of what is written, and the side of a tile there.
    #[inline(always)]
    pub const fn written(&self) -> [usize; 3] {
        let window = if self.is_pooled { 2 } else { 1 };
        [self.sizes.rows.output() / window, self.sizes.columns.output() / window, self.side / window]
    }

    /// The start of a tile in what is written, and how many of its rows and columns exist.
    #[inline(always)]
    pub fn locate(&self, tile: usize) -> (usize, [usize; 2]) {
        let ([height, width, side], across) = (self.written(), self.grid()[1]);
        let (sample, within) = (tile / self.tiles(), tile % self.tiles());
        let (row, column) = (side * (within / across), side * (within % across));
        let exist =
            |start: usize, len: usize, tiles: usize| if tiles * side == len { side } else { side.min(len - start) };
        let start = ((sample * height + row) * width + column) * self.sizes.outputs;
        (start, [exist(row, height, self.grid()[0]), exist(column, width, across)])
    }
}
