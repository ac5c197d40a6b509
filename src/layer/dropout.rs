//! Dropout.

use super::{Backward, Context, Fault, Forward, Kind, Layer, Layout, Name, Reads};
use crate::kernel::{Varying, activation::dropout::drop_out};
use crate::{Real, Shape, fault};

/// While training, zeroes each number with a chance of `PERCENT` in 100. PyTorch's `nn.Dropout`.
///
/// The rest are scaled up to keep the mean, so prediction passes its input on unchanged. Gradients are dropped and
/// scaled as their numbers were.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape1<2> -> Shape1<2> { Dropout<50> } }
/// assert_eq!(Model::<Net>::new(0).predict(&Tensor1::from([1.0, 2.0])).as_slice(), [1.0, 2.0]);
/// ```
pub struct Dropout<const PERCENT: usize>;

impl<const PERCENT: usize> Dropout<PERCENT> {
    /// Both passes draw the same random numbers, so no mask is stored.
    #[inline(always)]
    fn apply<T: Real>(context: Context, from: &[T], to: &mut [T]) {
        if context.training { drop_out(Varying(PERCENT), context.seed, from, to) } else { to.copy_from_slice(from) }
    }
}

impl<In: Shape, const PERCENT: usize> Layer<In> for Dropout<PERCENT> {
    type Out = In;
    /// The rate is left out: it does not change what a saved model predicts.
    const NAME: Name = Name::new("Dropout", &[]);
    const FAULT: Fault = fault!(PERCENT >= 100 => "would drop ", PERCENT, " percent, which must be below 100");
    const LAYOUT: Layout = Layout::Any;
    const READS: Reads = Reads::Neither;
    const KIND: Kind = Kind::Dropout;

    #[inline(always)]
    fn forward<T: Real>(pass: Forward<T>) {
        if let Some(x) = pass.input() {
            Self::apply(pass.context, x, pass.y);
        }
    }

    #[inline(always)]
    fn backward<T: Real>(Backward { dy, dx, context, .. }: Backward<T>) {
        if let Some(dx) = dx {
            Self::apply(context, dy, dx);
        }
    }
}
