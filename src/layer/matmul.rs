//! The product of two matrices that are both data.

use super::options::{LayerOption, Options};
use super::{Backward, Fault, Forward, Kind, Layer, Layout, Name, Reads};
use crate::kernel::dense::{Sizes, add_outer_products, multiply, multiply_by_transpose};
use crate::kernel::{Start, min};
use crate::{Dims, Real, Shape, fault};
use bytemuck::fill_zeroes;
use core::marker::PhantomData;

/// Multiplies a `Shape2<M, K>` by a `Shape2<K, N>`, or each pair of two stacks of them. PyTorch's `a @ b`.
///
/// With the option [`TransposeB`](crate::TransposeB), the second is a `Shape2<N, K>`. It is a [`Dense`](crate::Dense)
/// layer whose weights are the second input, so it has the same three products:
///
/// ```text
/// y  = a b         With TransposeB:   y  = a bᵀ
/// da = dy bᵀ                          da = dy b
/// db = aᵀ dy                          db = dyᵀ a
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Gram: (x: Shape2<2, 3>) -> Shape2<2, 2> { MatMul<TransposeB>(x, x) } }
/// let x = Tensor2::from([[1.0, 2.0, 3.0], [0.0, 1.0, 0.0]]);
/// assert_eq!(Model::<Gram>::new(0).predict(&x).as_slice(), [14.0, 2.0, 2.0, 1.0]);
/// ```
pub struct MatMul<A = ()>(PhantomData<A>);

/// The shape of the product of the inputs `In`, and the sizes of one matrix of the second as it lies.
pub struct Multiplied<In, A>(PhantomData<(In, A)>);

impl<In: Shape, A: LayerOption> Multiplied<In, A> {
    const B: Dims = In::EACH[min(1, In::EACH.len() - 1)];
    const TRANSPOSES: bool = A::OPTIONS.has(Options::TRANSPOSE_B);
    /// The terms of each sum, and the columns of the product, according to the second input.
    const DEPTH: usize = if Self::TRANSPOSES { Self::OUTPUTS } else { Self::INPUTS };
    const COLUMNS: usize = if Self::TRANSPOSES { Self::INPUTS } else { Self::OUTPUTS };
    /// The lengths of one matrix of `a`, `b` and `y`.
    const LENS: [usize; 3] =
        [rows(In::DIMS) * Self::DEPTH, Self::DEPTH * Self::COLUMNS, rows(In::DIMS) * Self::COLUMNS];
}

impl<In: Shape, A: LayerOption> Shape for Multiplied<In, A> {
    const DIMS: Dims = In::DIMS.with_size(In::DIMS.rank().saturating_sub(1), Self::COLUMNS);
}

impl<In: Shape, A: LayerOption> Sizes for Multiplied<In, A> {
    const INPUTS: usize = rows(Self::B);
    const OUTPUTS: usize = Self::B.width();
}

const fn rows(matrices: Dims) -> usize {
    matrices.size(matrices.rank().saturating_sub(2))
}

impl<In: Shape, A: LayerOption> Layer<In> for MatMul<A> {
    type Out = Multiplied<In, A>;
    const NAME: Name = A::OPTIONS.name(Name::new("MatMul", &[]));
    const KIND: Kind = Kind::Product;
    const MULTIPLY_ADDS: usize = In::LEN.saturating_mul(Multiplied::<In, A>::COLUMNS);
    const LAYOUT: Layout = Layout::RowMajor;
    const READS: Reads = Reads::Input;
    const FAULT: Fault = {
        let (a, b, depth) = (In::DIMS, Multiplied::<In, A>::B, Multiplied::<In, A>::DEPTH);
        let (side, cure) = match (Multiplied::<In, A>::TRANSPOSES, a.width() == Multiplied::<In, A>::COLUMNS) {
            (false, true) => (" rows", ": write `MatMul<TransposeB>`"),
            (true, true) => (" columns", ": leave out `TransposeB`"),
            (false, false) => (" rows", ": make them the same"),
            (true, false) => (" columns", ": make them the same"),
        };
        A::OPTIONS
            .fault(Options::TRANSPOSE_B)
            .or(fault!(
                a.rank() < 2 || a.rank() != b.rank() => "takes two `Shape2`s or two `Shape3`s, but receives ", a, " and ", b,
                ": `Reshape` them first"
            ))
            .or(fault!(
                a.rank() == 3 && a.size(0) != b.size(0) => "cannot pair the ", a.size(0), " matrices of ", a, " with the ",
                b.size(0), " of ", b, ": make them the same"
            ))
            .or(fault!(
                a.width() != depth => "cannot multiply the ", a.width(), " columns of ", a, " by the ", depth, side, " of ", b, cure
            ))
    };

    fn forward<T: Real>(Forward { x: b, other: a, y, context, .. }: Forward<T>) {
        if context.operand == 0 {
            return;
        }
        let [a_len, b_len, y_len] = Multiplied::<In, A>::LENS;
        for ((a, b), y) in a.chunks_exact(a_len).zip(b.chunks_exact(b_len)).zip(y.chunks_exact_mut(y_len)) {
            times::<Multiplied<In, A>, T>(a, b, Multiplied::<In, A>::TRANSPOSES, y);
        }
    }

    fn backward<T: Real>(Backward { other, dy, dx, context, .. }: Backward<T>) {
        let (Some(dx), [a_len, b_len, y_len]) = (dx, Multiplied::<In, A>::LENS) else { return };
        let (dy, transposes) = (dy.chunks_exact(y_len), Multiplied::<In, A>::TRANSPOSES);
        if context.operand == 0 {
            for ((dy, b), da) in dy.zip(other.chunks_exact(b_len)).zip(dx.chunks_exact_mut(a_len)) {
                times::<Multiplied<In, A>, T>(dy, b, !transposes, da);
            }
            return;
        }
        fill_zeroes(dx);
        for ((dy, a), db) in dy.zip(other.chunks_exact(a_len)).zip(dx.chunks_exact_mut(b_len)) {
            let [left, right] = if transposes { [dy, a] } else { [a, dy] };
            add_outer_products::<Multiplied<In, A>, T>(left, right, db);
        }
    }
}

/// `to = from b`, or `from bᵀ`.
#[inline(always)]
fn times<B: Sizes, T: Real>(from: &[T], b: &[T], transposes: bool, to: &mut [T]) {
    if transposes { multiply_by_transpose::<B, T>(from, b, to) } else { multiply::<B, T>(from, b, to, Start::ZERO) }
}
