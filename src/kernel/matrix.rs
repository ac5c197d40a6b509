//! The three products of a dense layer. The samples of a batch are rows, and `W` has a row for each input.

use super::product::{Product, product};
use super::single::{add_outer_product, row_times_matrix, row_times_transpose};
use super::{Constant, Fixed, HAS_SIMD, Start, Varying, transpose};
use crate::Real;
use core::marker::PhantomData;

/// The sizes of `W`.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub inputs: usize,
    pub outputs: usize,
}

/// Where the sizes of `W` come from.
pub trait Sizes {
    const INPUTS: usize;
    const OUTPUTS: usize;
}

/// A matrix with a row for each of `INPUTS` and a column for each of `OUTPUTS`.
pub struct By<const INPUTS: usize, const OUTPUTS: usize>;

impl<const INPUTS: usize, const OUTPUTS: usize> Sizes for By<INPUTS, OUTPUTS> {
    const INPUTS: usize = INPUTS;
    const OUTPUTS: usize = OUTPUTS;
}

/// The sizes of `Wᵀ`.
pub struct Transposed<W>(PhantomData<W>);

impl<W: Sizes> Sizes for Transposed<W> {
    const INPUTS: usize = W::OUTPUTS;
    const OUTPUTS: usize = W::INPUTS;
}

/// The plans of `x W`.
struct Times<W>(PhantomData<W>);

impl<W: Sizes> Constant<Matrix> for Times<W> {
    const VALUE: Matrix = Matrix { inputs: W::INPUTS, outputs: W::OUTPUTS };
    const SMALL: bool = true;
}

impl<W: Sizes> Constant<Product> for Times<W> {
    const VALUE: Product = Product { depth: W::INPUTS, ..Product::plain([W::INPUTS, 1], W::OUTPUTS, W::OUTPUTS) };
    const SMALL: bool = W::OUTPUTS <= 16 || W::INPUTS <= 16 && W::OUTPUTS <= 128;
}

/// The plan of `xᵀ dy`.
struct Outer<W>(PhantomData<W>);

impl<W: Sizes> Constant<Product> for Outer<W> {
    const VALUE: Product = Product { rows: W::INPUTS, ..Product::plain([1, W::INPUTS], W::OUTPUTS, W::OUTPUTS) };
    const SMALL: bool = W::OUTPUTS <= 16;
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

/// `y = start + x W`
#[inline(always)]
pub fn multiply<W: Sizes, T: Real>(x: &[T], weights: &[T], y: &mut [T], start: Start<T>) {
    let samples = x.len() / W::INPUTS;
    if const { W::OUTPUTS == 1 } && (W::INPUTS >= 16 || is_few(samples)) {
        // A single column is also a single row, along which vectors can run.
        row_times_transpose(Fixed::<Times<Transposed<W>>>::PLAN, x, weights, y, start);
    } else if is_few(samples) {
        row_times_matrix(Fixed::<Times<W>>::PLAN, x, weights, y, start);
    } else {
        product(Fixed::<Times<W>>::PLAN, [samples, W::INPUTS], x, weights, y, start);
    }
}

/// `dx = dy Wᵀ`
#[inline(always)]
pub fn multiply_by_transpose<W: Sizes, T: Real>(dy: &[T], weights: &[T], dx: &mut [T]) {
    let samples = dy.len() / W::OUTPUTS;
    if const { W::OUTPUTS == 1 || W::INPUTS == 1 } {
        multiply::<Transposed<W>, T>(dy, weights, dx, Start::ZERO);
    } else if is_few(samples) {
        row_times_transpose(Fixed::<Times<W>>::PLAN, dy, weights, dx, Start::ZERO);
    } else if const { W::INPUTS * W::OUTPUTS <= SMALL } {
        let mut transposed = [T::ZERO; SMALL];
        transpose(weights, [W::INPUTS, W::OUTPUTS], &mut transposed, [W::OUTPUTS, W::INPUTS]);
        multiply::<Transposed<W>, T>(dy, &transposed, dx, Start::ZERO);
    } else {
        multiply_by_transposed_blocks(Matrix { inputs: W::INPUTS, outputs: W::OUTPUTS }, dy, weights, dx);
    }
}

/// The largest matrix that is transposed whole.
const SMALL: usize = 256;

#[inline(never)]
fn multiply_by_transposed_blocks<T: Real>(Matrix { inputs, outputs }: Matrix, dy: &[T], weights: &[T], dx: &mut [T]) {
    #[repr(align(64))]
    struct Block<T>([T; 4096]);
    let block = &mut Block([T::ZERO; 4096]).0;
    let depth = outputs.div_ceil(outputs.div_ceil(128));
    let width = block.len() / depth / 32 * 32;
    for input in (0..inputs).step_by(width) {
        let columns = width.min(inputs - input);
        let plan = Varying(Product { b_stride: width, ..Product::plain([outputs, 1], columns, inputs) });
        for output in (0..outputs).step_by(depth) {
            let depth = depth.min(outputs - output);
            transpose(&weights[input * outputs + output..], [columns, depth], block, [outputs, width]);
            let start = if output == 0 { Start::ZERO } else { Start::Existing };
            product(plan, [dy.len() / outputs, depth], &dy[output..], block, &mut dx[input..], start);
        }
    }
}

/// `dW += xᵀ dy`
#[inline(always)]
pub fn add_outer_products<W: Sizes, T: Real>(x: &[T], dy: &[T], gradient: &mut [T]) {
    let samples = x.len() / W::INPUTS;
    if const { W::OUTPUTS == 1 } {
        // dWᵀ lies in memory as dW does, and it is one row: the rows of x, weighted by dy.
        if samples == 1 {
            add_outer_product(Fixed::<Times<Transposed<W>>>::PLAN, dy, x, gradient);
        } else {
            row_times_matrix(Fixed::<Column<Transposed<W>>>::PLAN, dy, x, gradient, Start::Existing);
        }
    } else if samples == 1 || !HAS_SIMD {
        add_outer_product(Fixed::<Times<W>>::PLAN, x, dy, gradient);
    } else if const { W::INPUTS == 1 } {
        row_times_matrix(Fixed::<Column<W>>::PLAN, x, dy, gradient, Start::Existing);
    } else {
        product(Fixed::<Outer<W>>::PLAN, [W::INPUTS, samples], x, dy, gradient, Start::Existing);
    }
}
