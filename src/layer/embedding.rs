//! A table with a learned vector for each token.

use super::{Backward, Fault, Forward, Kind, Layer, Layout, Name, Parameter, Reads};
use crate::kernel::Varying;
use crate::kernel::elementwise::add;
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// Gives each of `WORDS` tokens a learned vector of `D` numbers, PyTorch's `nn.Embedding`.
///
/// It turns [`Tokens<N>`](crate::Tokens) into a `Shape2<N, D>`, and one [`Token`](crate::Token) into a `Shape1<D>`.
/// It is a [`Dense`](crate::Dense) layer on a one-hot vector, without the zeros:
///
/// ```text
/// y[step]         = weight[token[step]]
/// dweight[token]  = Σ dy[step]        over the steps that have this token; no other row is touched
/// ```
///
/// A token out of range is an error in training. In prediction its vector is NaN.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Words: Tokens<3> -> Shape2<3, 8> { Embedding<100, 8> } }
/// let vectors = Words::init(1).predict(&[7, 42, 7]);
/// assert_eq!(vectors[0], vectors[2]);
/// ```
pub struct Embedding<const WORDS: usize, const D: usize>;

/// A vector of `D` numbers for each token of `In`.
pub struct Embedded<In, const D: usize>(PhantomData<In>);

impl<In: Shape, const D: usize> Shape for Embedded<In, D> {
    const DIMS: Dims = if In::DIMS.rank() == 0 { Dims::new(&[D]) } else { Dims::new(&[In::LEN, D]) };
}

/// Tokens travel as floats, and `f32` holds every whole number up to this one.
const MOST_WORDS: usize = 1 << f32::MANTISSA_DIGITS;

/// The part of a table that belongs to a token, which may lie past its end.
#[inline(always)]
fn row<const D: usize>(token: impl Real) -> core::ops::Range<usize> {
    let start = (token.as_f64() as usize).saturating_mul(D);
    start..start.saturating_add(D)
}

impl<In: Shape, const WORDS: usize, const D: usize> Layer<In> for Embedding<WORDS, D> {
    type Out = Embedded<In, D>;
    const NAME: Name = Name::new("Embedding", &[WORDS, D]);
    const PARAMETERS: &'static [Parameter] = &[Parameter::new("weight", &[WORDS, D]).normal()];
    const LAYOUT: Layout = Layout::RowMajor;
    const READS: Reads = Reads::InputToLearn;
    const KIND: Kind = Kind::Embedding { words: WORDS };
    const FAULT: Fault =
        fault!(!In::DIMS.are_tokens() => "takes tokens, but receives ", In::DIMS, ": declare the input as `Tokens<", In::LEN, ">`")
            .or(Fault::ZeroSize.when(WORDS * D * In::LEN == 0))
            .or(fault!(WORDS > MOST_WORDS => "has more than the ", MOST_WORDS, " words that a table can have"));

    fn forward<T: Real>(Forward { parameters, x, y, .. }: Forward<T>) {
        let [weight] = parameters.tensors();
        for (&token, y) in x.iter().zip(y.chunks_exact_mut(D)) {
            match weight.get(row::<D>(token)) {
                Some(vector) => y.copy_from_slice(vector),
                None => y.fill(T::of(f64::NAN)),
            }
        }
    }

    fn backward<T: Real>(Backward { parameters, x, dy, .. }: Backward<T>) {
        let Some([gradient]) = parameters.gradients() else { return };
        for (&token, dy) in x.iter().zip(dy.chunks_exact(D)) {
            match gradient.get_mut(row::<D>(token)) {
                Some(sum) => add(Varying(()), dy, sum),
                // The optimiser refuses this.
                None => gradient[0] = T::of(f64::NAN),
            }
        }
    }
}
