//! Scaling of raw features, kept with the model.

use super::kind::Norm;
use super::{Backward, Fault, Forward, Kind, Layer, Name, Parameter, Reads, Role};
use crate::kernel::Fixed;
use crate::kernel::norm::scale::standardize;
use crate::kernel::reduce::rows::Channels;
use crate::{Real, Shape};

/// `y = (x - mean) / scale` for each of `C` channels, so `dx = dy / scale`.
///
/// Training leaves the mean and scale alone. They start as 0 and 1, are measured by
/// [`fit`](crate::LayerView::fit), and are saved with the model.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape1<2> -> Shape1<2> { scaler: Standardize<2> } }
/// let samples = [Tensor1::from([1.0, 1000.0]), Tensor1::from([3.0, 5000.0])];
/// let mut model = Model::<Net>::new(0);
/// model.layer_mut(Net::scaler).fit(&samples)?;
/// assert_eq!(model.predict(&samples[1]).as_slice(), [1.0, 1.0]);
/// # Ok::<(), shapewise::Error>(())
/// ```
pub struct Standardize<const C: usize>;

impl<In: Shape, const C: usize> Layer<In> for Standardize<C> {
    type Out = In;
    const NAME: Name = Name::new("Standardize", &[C]);
    const PARAMETERS: &'static [Parameter] =
        &[Parameter::new("mean", &[C]).role(Role::Fixed), Parameter::new("scale", &[C]).filled(1.0).role(Role::Fixed)];
    const MULTIPLY_ADDS: usize = In::LEN;
    const KIND: Kind = Kind::Standardize(Norm { channels: C, is_affine: false, epsilon: None });
    const READS: Reads = Reads::Neither;
    const FAULT: Fault =
        Fault::unless_size("channels", C, In::DIMS.channels(), Name::new("Standardize", &[In::DIMS.channels()]));

    #[inline(always)]
    fn forward<T: Real>(Forward { parameters, x, y, .. }: Forward<T>) {
        standardize(Fixed::<Channels<In>>::PLAN, parameters.tensors(), x, y);
    }

    fn backward<T: Real>(Backward { parameters, dy, dx, .. }: Backward<T>) {
        if let ([_, scale], Some(dx)) = (parameters.tensors(), dx) {
            standardize(Fixed::<Channels<In>>::PLAN, [&[], scale], dy, dx);
        }
    }
}
