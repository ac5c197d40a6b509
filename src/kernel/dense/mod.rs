//! The three products of a dense layer. The samples of a batch are rows, and `W` has a row for each input.
//!
//! A large `W` is stored in panels: its first [`PANEL`] columns, row after row, and then the next. A tile then reads
//! memory in order, however wide the layer is.

pub mod factors;
mod narrow;
pub mod single;
mod sizes;
mod tiny;

pub use super::packed::PANEL;
pub use sizes::{By, Matrix, Sizes, Transposed, is_in_panels};

use crate::Real;
use crate::kernel::gemm::{Epilogue, Gemm, Operands, gemm, long_gemm};
use crate::kernel::packed::{self, Depth, Packed, Packing};
use crate::kernel::reduce::sum::{Stages, TILE, add_by_tiles};
use crate::kernel::simd::dispatch::{DETECTS, widest};
use crate::kernel::{Constant, Fixed, HAS_SIMD, Plan, Start, Varying, Vector, kernel, max, spans, transpose};
use bytemuck::fill_zeroes;
use core::marker::PhantomData;
use core::ops::Range;
use single::{add_outer_product, row_times_matrix, row_times_transpose, weighted_rows};

/// A whole panel of `W`, or the narrower one at its end. A matrix that is not in panels is all end.
struct Part<W, const WHOLE: bool>(PhantomData<W>);

impl<W: Sizes, const WHOLE: bool> Sizes for Part<W, WHOLE> {
    const INPUTS: usize = W::INPUTS;
    const OUTPUTS: usize = match (W::IS_IN_PANELS, WHOLE) {
        (false, _) => W::OUTPUTS,
        (true, true) => PANEL,
        (true, false) => W::OUTPUTS % PANEL,
    };
    const STRIDE: usize = W::OUTPUTS;
}

/// Evaluates `function::<Part, T>(arguments)` for each part of `W` in a range of columns, with `first` as its first.
macro_rules! each_part {
    ($sizes:ty, $columns:expr, |$first:ident| $function:ident($($argument:expr),*)) => {
        let Range { start, end } = $columns;
        if const { <$sizes>::IS_IN_PANELS } {
            for panel in start / PANEL..end / PANEL {
                let $first = panel * PANEL;
                $function::<Part<$sizes, true>, T>($($argument),*);
            }
        }
        if const { Part::<$sizes, false>::OUTPUTS > 0 } && end == <$sizes>::OUTPUTS {
            let $first = <$sizes>::OUTPUTS - Part::<$sizes, false>::OUTPUTS;
            $function::<Part<$sizes, false>, T>($($argument),*);
        }
    };
}

/// The plans of `x W`.
struct Times<W>(PhantomData<W>);

impl<W: Sizes> Constant<Matrix> for Times<W> {
    const VALUE: Matrix = Matrix { inputs: W::INPUTS, outputs: W::OUTPUTS };
    const SMALL: bool = true;
    const WIDE: bool = W::OUTPUTS.is_multiple_of(PANEL) && W::INPUTS * W::OUTPUTS >= 1024;
}

impl<W: Sizes> Constant<Gemm> for Times<W> {
    const VALUE: Gemm =
        Gemm { depth: Gemm::fixed_depth(W::INPUTS), ..Gemm::plain([W::INPUTS, 1], W::OUTPUTS, W::STRIDE) };
    const SMALL: bool =
        W::OUTPUTS < 8 || W::STRIDE == W::OUTPUTS && (W::OUTPUTS <= 16 || W::INPUTS < 48 && W::OUTPUTS <= 128);
}

/// The plan of `x W` for the whole panels of `W`, which lie as a packed product reads them.
struct Panels<W>(PhantomData<W>);

impl<W: Sizes> Constant<Packed> for Panels<W> {
    const VALUE: Packed = {
        let outputs = max(W::OUTPUTS - W::OUTPUTS % PANEL, PANEL);
        let packing = Packing::in_panels(outputs, Depth { runs: 1, run: max(W::INPUTS, 1) }, 1);
        Packed::plain(packing, 1, [W::INPUTS, W::OUTPUTS], Epilogue::NONE)
    };
    const SMALL: bool = W::IS_IN_PANELS;
    const WIDE: bool = true;
}

/// The plan of `x W` where `W` is one column: the dot product of that column with any number of rows.
struct Dots<W>(PhantomData<W>);

impl<W: Sizes> Constant<Matrix> for Dots<W> {
    const VALUE: Matrix = Matrix { inputs: 0, outputs: W::INPUTS };
    const SMALL: bool = true;
}

/// The plan of `xᵀ dy`.
struct Outer<W>(PhantomData<W>);

impl<W: Sizes> Constant<Gemm> for Outer<W> {
    const VALUE: Gemm =
        Gemm { rows: W::INPUTS, b_stride: W::STRIDE, ..Gemm::plain([1, W::INPUTS], W::OUTPUTS, W::OUTPUTS) };
    const SMALL: bool = W::OUTPUTS < 8 || W::STRIDE == W::OUTPUTS && W::OUTPUTS <= 16 || W::STRIDE > W::OUTPUTS;
}

/// The plan of `xᵀ dy` where `x` is one column.
struct Column<W>(PhantomData<W>);

impl<W: Sizes> Constant<Matrix> for Column<W> {
    const VALUE: Matrix = Matrix { inputs: 0, outputs: W::OUTPUTS };
    const SMALL: bool = true;
}

/// Whether a batch is best taken a sample at a time.
#[inline(always)]
const fn is_few(samples: usize) -> bool {
    samples < 3 || !HAS_SIMD
}

/// The part of each row of a batch that belongs to `W`.
#[inline(always)]
const fn outputs_of<W: Sizes>(sample: usize) -> Range<usize> {
    sample * W::STRIDE..sample * W::STRIDE + W::OUTPUTS
}

/// `y = start + x W`
#[inline(always)]
pub fn multiply<W: Sizes, T: Real>(x: &[T], weights: &[T], y: &mut [T], start: Start<T>) {
    let mut first = 0;
    if const { W::IS_IN_PANELS && HAS_SIMD }
        && let Start::Bias(bias) = start
    {
        packed::multiply(Fixed::<Panels<W>>::PLAN, x.len() / W::INPUTS, x, weights, &Operands::of_bias(bias), y);
        first = W::OUTPUTS - W::OUTPUTS % PANEL;
    }
    if const { narrow::suits::<W, T>() }
        && x.len() >= narrow::FEWEST_ROWS * W::INPUTS
        && let Start::Bias(bias) = start
        && narrow::try_multiply::<W, T>(x, weights, bias, y)
    {
        return;
    }
    each_part!(W, first..W::OUTPUTS, |first| multiply_part(
        x,
        &weights[first * W::INPUTS..],
        &mut y[first..],
        start.skip(first)
    ));
}

#[inline(always)]
fn multiply_part<W: Sizes, T: Real>(x: &[T], weights: &[T], y: &mut [T], start: Start<T>) {
    let samples = x.len() / W::INPUTS;
    if const { tiny::suits(W::INPUTS, W::STRIDE) } && !is_few(samples) {
        return tiny::multiply(Fixed::<Times<W>>::PLAN, x, weights, y, start);
    } else if const { HAS_SIMD && W::STRIDE == 1 && 16 <= W::INPUTS && W::INPUTS <= 64 } && !is_few(samples) {
        // Such short rows would not repay a call each.
        let y = &mut y[..samples];
        if let Start::Bias(bias) = start {
            y.fill(bias.first().copied().unwrap_or(T::ZERO));
        }
        return row_times_transpose(Fixed::<Dots<W>>::PLAN, weights, x, y, Start::Existing);
    } else if const { W::OUTPUTS > 1 || W::INPUTS < 32 } && !is_few(samples) {
        return long_gemm(Fixed::<Times<W>>::PLAN, [samples, W::INPUTS], x, weights, y, start);
    }
    for sample in 0..samples {
        let (x, y) = (&x[sample * W::INPUTS..][..W::INPUTS], &mut y[outputs_of::<W>(sample)]);
        if const { W::OUTPUTS == 1 } {
            // A single column is also a single row, along which vectors can run.
            row_times_transpose(Fixed::<Times<Transposed<W>>>::PLAN, x, weights, y, start);
        } else {
            row_times_matrix(Fixed::<Times<W>>::PLAN, x, weights, y, start);
        }
    }
}

/// Whether a product with `W` can be taken a square [`Block`] at a time, whose rows are four of the widest vectors.
const fn may_suit_wide_tiles<W: Sizes>() -> bool {
    DETECTS && W::IS_IN_PANELS && !Stages { terms: max(W::INPUTS, W::OUTPUTS), step: SIDE }.are_needed()
}

/// Whether that is best, for so many rows of `x`.
#[inline(always)]
fn suits_wide_tiles<T: Real>(rows: usize) -> bool {
    rows >= MANY && widest::<T>().is_some()
}

/// `y = bias + x W` for one sample, as part of another kernel. `W` is not in panels.
#[inline(always)]
pub fn multiply_row<W: Sizes, V: Vector>(zero: V, x: &[V::Real], [weights, bias]: [&[V::Real]; 2], y: &mut [V::Real]) {
    weighted_rows(zero, Fixed::<Times<W>>::PLAN, x, weights, y, Start::Bias(bias));
}

/// `dx = dy Wᵀ`
#[inline(always)]
pub fn multiply_by_transpose<W: Sizes, T: Real>(dy: &[T], weights: &[T], dx: &mut [T]) {
    let samples = dx.len() / W::INPUTS;
    if const { W::OUTPUTS == 1 || W::INPUTS == 1 } {
        multiply::<Transposed<W>, T>(dy, weights, dx, Start::ZERO);
    } else if const { W::INPUTS * W::OUTPUTS <= SMALL } && !is_few(samples) {
        let mut transposed = [T::ZERO; SMALL];
        transpose(weights, [W::INPUTS, W::OUTPUTS], &mut transposed, [W::OUTPUTS, W::INPUTS]);
        multiply::<Transposed<W>, T>(dy, &transposed, dx, Start::ZERO);
    } else if const { may_suit_wide_tiles::<W>() } && suits_wide_tiles::<T>(samples) {
        let matrix = Matrix { inputs: W::INPUTS, outputs: W::OUTPUTS };
        multiply_by_transposed_blocks(matrix, PANEL, SIDE, 0..W::OUTPUTS, dy, weights, dx);
    } else if const { output_stages::<W>().are_needed() && W::INPUTS <= TILE } && (W::IS_IN_PANELS || !is_few(samples))
    {
        fill_zeroes(dx);
        add_by_tiles(output_stages::<W>(), [samples, W::INPUTS], W::INPUTS, dx, W::INPUTS, &|tile, partial| {
            through_outputs::<W, T>(tile.terms.clone(), &dy[tile.rows.start * W::OUTPUTS..], weights, partial);
        });
    } else {
        through_outputs::<W, T>(0..W::OUTPUTS, dy, weights, dx);
    }
}

/// The stages of the sums in `dy Wᵀ`, which are added to `dx` a panel at a time.
const fn output_stages<W: Sizes>() -> Stages {
    Stages { terms: W::OUTPUTS, step: PANEL }
}

/// The part of `dy Wᵀ` that comes through some of the outputs, which start at a panel.
#[inline(always)]
fn through_outputs<W: Sizes, T: Real>(outputs: Range<usize>, dy: &[T], weights: &[T], dx: &mut [T]) {
    if is_few(dx.len() / W::INPUTS) && (W::IS_IN_PANELS || outputs.len() == W::OUTPUTS) {
        let start = |first| if first == outputs.start { Start::ZERO } else { Start::Existing };
        each_part!(W, outputs, |first| dot_part(&dy[first..], &weights[first * W::INPUTS..], dx, start(first)));
    } else if const { HAS_SIMD && W::INPUTS * W::OUTPUTS > SMALL } {
        let (matrix, panel) =
            (Matrix { inputs: W::INPUTS, outputs: W::OUTPUTS }, if W::IS_IN_PANELS { PANEL } else { W::OUTPUTS });
        multiply_by_transposed_blocks(matrix, panel, 2 * SIDE, outputs, dy, weights, dx);
    }
}

#[inline(always)]
fn dot_part<W: Sizes, T: Real>(dy: &[T], weights: &[T], dx: &mut [T], start: Start<T>) {
    for (sample, dx) in dx.chunks_exact_mut(W::INPUTS).enumerate() {
        row_times_transpose(Fixed::<Times<W>>::PLAN, &dy[outputs_of::<W>(sample)], weights, dx, start);
    }
}

/// The largest matrix that is transposed whole.
const SMALL: usize = 256;

/// A part of a matrix that stays in the first-level cache, and the side that it has as a square.
#[repr(align(64))]
struct Block<T>([T; SIDE * SIDE]);
const SIDE: usize = 64;
/// The rows of `x` that repay copying between panels and a [`Block`].
const MANY: usize = 16;

#[inline(never)]
fn multiply_by_transposed_blocks<T: Real>(
    matrix: Matrix,
    panel: usize,
    most_terms: usize,
    terms: Range<usize>,
    dy: &[T],
    weights: &[T],
    dx: &mut [T],
) {
    let (Matrix { inputs, outputs }, block) = (matrix, &mut Block([T::ZERO; SIDE * SIDE]).0);
    let depth = terms.len().div_ceil(terms.len().div_ceil(most_terms)).next_multiple_of(PANEL);
    let width = block.len() / depth / 32 * 32;
    for first in terms.clone().step_by(depth) {
        let (end, start) =
            (terms.end.min(first + depth), if first == terms.start { Start::ZERO } else { Start::Existing });
        for input in (0..inputs).step_by(width) {
            let columns = width.min(inputs - input);
            for output in (first..end).step_by(panel) {
                let (panel_start, stride) = (output - output % panel, panel.min(outputs - (output - output % panel)));
                let from = &weights[panel_start * inputs + input * stride + output - panel_start..];
                transpose(
                    from,
                    [columns, panel.min(end - output)],
                    &mut block[(output - first) * width..],
                    [stride, width],
                );
            }
            let plan = Varying(Gemm { b_stride: width, ..Gemm::plain([outputs, 1], columns, inputs) });
            gemm(plan, [dx.len() / inputs, end - first], &dy[first..], block, &mut dx[input..], start);
        }
    }
}

/// `dW += xᵀ dy`
#[inline(always)]
pub fn add_outer_products<W: Sizes, T: Real>(x: &[T], dy: &[T], gradient: &mut [T]) {
    if const { W::OUTPUTS == 1 } && x.len() == W::INPUTS {
        // dWᵀ lies in memory as dW does, and it is one row: the rows of x, weighted by dy.
        add_outer_product(Fixed::<Times<Transposed<W>>>::PLAN, dy, x, gradient);
    } else if const { W::OUTPUTS == 1 } {
        row_times_matrix(Fixed::<Column<Transposed<W>>>::PLAN, dy, x, gradient, Start::Existing);
    } else if const { W::INPUTS == 1 } {
        row_times_matrix(Fixed::<Column<W>>::PLAN, x, dy, gradient, Start::Existing);
    } else if const { may_suit_wide_tiles::<W>() } && suits_wide_tiles::<T>(x.len() / W::INPUTS) {
        add_products_by_blocks(Matrix { inputs: W::INPUTS, outputs: W::OUTPUTS }, x, dy, gradient);
    } else {
        // The forward pass ended with the last panels, so they are the likeliest to be in the cache.
        let mirrored =
            |first| if W::OUTPUTS - first < PANEL { first } else { (W::OUTPUTS / PANEL - 1) * PANEL - first };
        let place = |first| if W::IS_IN_PANELS { mirrored(first) } else { first };
        each_part!(W, 0..W::OUTPUTS, |first| add_to_part(
            x,
            &dy[place(first)..],
            &mut gradient[place(first) * W::INPUTS..]
        ));
    }
}

/// A tile within one panel would read all of `x` for each panel, so several panels are summed side by side first.
#[inline(never)]
fn add_products_by_blocks<T: Real>(matrix @ Matrix { inputs, outputs }: Matrix, x: &[T], dy: &[T], gradient: &mut [T]) {
    let block = &mut Block([T::ZERO; SIDE * SIDE]).0;
    for input in (0..inputs).step_by(SIDE) {
        for output in (0..outputs).step_by(SIDE) {
            let (rows, columns) = (SIDE.min(inputs - input), SIDE.min(outputs - output));
            let plan = Varying(Gemm { b_stride: outputs, ..Gemm::plain([1, inputs], columns, SIDE) });
            long_gemm(plan, [rows, x.len() / inputs], &x[input..], &dy[output..], block, Start::ZERO);
            add_to_panels(Varying(matrix), [input, output], &block[..rows * SIDE], gradient);
        }
    }
}

// It works on the block whose first input and output are the `corner`.
kernel!(fn add_to_panels(plan: Matrix, corner: [usize; 2], block: &[T], panels: &mut [T]) = added_to_panels);

/// For each panel that a block crosses: its first column in the block, where its part starts, and its width.
#[inline(always)]
fn crossed(Matrix { inputs, outputs }: Matrix, [input, output]: [usize; 2]) -> impl Iterator<Item = [usize; 3]> {
    (output..outputs.min(output + SIDE)).step_by(PANEL).map(move |first| {
        let width = PANEL.min(outputs - first);
        [first - output, first * inputs + input * width, width]
    })
}

#[inline(always)]
fn added_to_panels<V: Vector>(
    zero: V,
    plan: impl Plan<Matrix>,
    corner: [usize; 2],
    block: &[V::Real],
    panels: &mut [V::Real],
) {
    for [column, start, width] in crossed(plan.get(), corner) {
        for (from, to) in block.chunks_exact(SIDE).zip(panels[start..].chunks_exact_mut(width)) {
            spans!(V, width, |span| zero.read(from, span.shifted(column)).add_to(to, span));
        }
    }
}

#[inline(always)]
fn add_to_part<W: Sizes, T: Real>(x: &[T], dy: &[T], gradient: &mut [T]) {
    let samples = x.len() / W::INPUTS;
    // Without a heap there are no batches, and a device has no flash to spare for their product.
    if samples > 1 && const { HAS_SIMD || cfg!(feature = "alloc") } {
        return long_gemm(Fixed::<Outer<W>>::PLAN, [W::INPUTS, samples], x, dy, gradient, Start::Existing);
    }
    for (sample, x) in x.chunks_exact(W::INPUTS).enumerate() {
        add_outer_product(Fixed::<Times<W>>::PLAN, x, &dy[outputs_of::<W>(sample)], gradient);
    }
}
