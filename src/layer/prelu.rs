//! A ReLU whose slope below zero is learned.

use super::options::{LayerOption, Options};
use super::{Backward, Fault, Forward, Layer, Layout, Name, Parameter, Reads};
use crate::kernel::Fixed;
use crate::kernel::activation::prelu::{Slopes, add_weight_gradient, scale_where_negative};
use crate::{Real, Shape, fault};

/// A ReLU with a learned slope below zero for each of `C` channels, PyTorch's `nn.PReLU(C)`.
///
/// `PRelu<1>`, or `PRelu`, has one slope for all the channels. Each slope starts as 0.25.
///
/// ```text
/// y       = x  above zero, else weight x
/// dx      = dy above zero, else weight dy
/// dweight = Σ dy min(x, 0)      over the numbers that share the slope
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape1<2> -> Shape1<2> { PRelu<2> } }
/// assert_eq!(Model::<Net>::new(0).predict(&Tensor1::from([-8.0, 8.0])).as_slice(), [-2.0, 8.0]);
/// ```
pub struct PRelu<const C: usize = 1> {}

impl<const C: usize> LayerOption for PRelu<C> {
    const OPTIONS: Options = Options::mistaken("PRelu");
}

impl<In: Shape, const C: usize> Layer<In> for PRelu<C> {
    type Out = In;
    const NAME: Name = Name::new("PRelu", &[C]);
    const PARAMETERS: &'static [Parameter] = &[Parameter::new("weight", &[C]).filled(0.25)];
    const MULTIPLY_ADDS: usize = In::LEN;
    const LAYOUT: Layout = if C == 1 { Layout::Any } else { Layout::ChannelsLast };
    const READS: Reads = Reads::Input;
    const FAULT: Fault = fault!(
        C != 1 && C != In::DIMS.channels() => "takes ", C, " channels, but receives ", In::DIMS.channels(), ": write ",
        Name::new("PRelu", &[In::DIMS.channels()]), ", or `PRelu<1>` for one slope"
    );

    #[inline(always)]
    fn forward<T: Real>(Forward { parameters, x, y, .. }: Forward<T>) {
        let [weight] = parameters.tensors();
        scale_where_negative(Fixed::<Slopes<C>>::PLAN, weight, [x, x], y);
    }

    #[inline(always)]
    fn backward<T: Real>(Backward { parameters, x, dy, dx, .. }: Backward<T>) {
        if let Some(dx) = dx {
            let [weight] = parameters.tensors();
            scale_where_negative(Fixed::<Slopes<C>>::PLAN, weight, [x, dy], dx);
        }
        if let Some([weight_gradient]) = parameters.gradients() {
            add_weight_gradient(Fixed::<Slopes<C>>::PLAN, [x, dy], weight_gradient);
        }
    }
}
