//! Tensors of the model as values in a graph.

use super::{Backward, Fault, Forward, Kind, Layer, Layout, Name, Parameter, Reads, Role};
use crate::kernel::Varying;
use crate::kernel::reduce::rows::add_rows;
use crate::{Real, Shape};
use core::marker::PhantomData;

macro_rules! source {
    ($(#[$doc:meta])* $layer:ident, $role:ident) => {
        $(#[$doc])*
        pub struct $layer<S>(PhantomData<S>);

        impl<In: Shape, S: Shape> Layer<In> for $layer<S> {
            type Out = S;
            const NAME: Name = Name::new(stringify!($layer), S::DIMS.sizes());
            const PARAMETERS: &'static [Parameter] = &[Parameter::new("weight", S::DIMS.sizes()).role(Role::$role)];
            const LAYOUT: Layout = Layout::RowMajor;
            const READS: Reads = Reads::Neither;
            const KIND: Kind = Kind::Source;
            const FAULT: Fault = Fault::ZeroSize.when(S::LEN == 0);

            fn forward<T: Real>(Forward { parameters, y, .. }: Forward<T>) {
                let [weight] = parameters.tensors();
                y.chunks_exact_mut(S::LEN).for_each(|y| y.copy_from_slice(weight));
            }

            fn backward<T: Real>(Backward { parameters, dy, .. }: Backward<T>) {
                if let Some([gradient]) = parameters.gradients() {
                    add_rows(Varying(S::LEN), dy, gradient);
                }
            }
        }
    };
}

source! {
    /// A learned tensor of the shape `S` as a value, PyTorch's `nn.Parameter`. It takes no input, so `()` follows it.
    ///
    /// Its tensor is named `weight`, and starts as zeros. Every sample gets the same `y = weight`, so
    /// `dweight = Σ dy` over the samples.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! {
    ///     /// A policy whose spread does not depend on the state.
    ///     struct Policy: Shape1<8> -> (mean: Shape1<2>, log_std: Shape1<2>) { mean: Dense<8, 2>, log_std: Learned<Shape1<2>>() }
    /// }
    /// assert_eq!(Policy::PARAMETER_COUNT, 18 + 2);
    /// ```
    Learned, Trained
}

source! {
    /// [`Learned`] for a tensor that training leaves alone, such as a mask. It is saved with the model.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Masked: (x: Shape1<3>) -> Shape1<3> { mask: Constant<Shape1<3>>(), Mul(x, mask) } }
    /// let mut model = Masked::init(1);
    /// model.layer_mut(Masked::mask).set_tensor("weight", &[1.0, 0.0, 1.0])?;
    /// assert_eq!(model.predict(&Tensor1::filled(2.0)).as_slice(), [2.0, 0.0, 2.0]);
    /// # Ok::<(), shapewise::Error>(())
    /// ```
    Constant, Fixed
}
