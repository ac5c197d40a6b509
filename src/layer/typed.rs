//! Writing a layer for one sample, on tensors whose shapes the compiler checks.

use super::pass::split_off;
use super::{Fault, Layer, Layout, Memory, Name, Parameter, Scratch, aligned};
use crate::{Dims, Real, Shape, Tensor, TensorShape, fault};

/// A layer that is written for one sample. Its input, output and parameters are tensors, in PyTorch's order.
///
/// Every such type is a [`Layer`]. Implement that trait instead to take a whole batch at once, or to keep a state.
///
/// ```
/// use shapewise::layer::typed::{Backward, Forward, TypedLayer};
/// use shapewise::layer::{Name, Parameter};
/// use shapewise::prelude::*;
///
/// /// `y = W x`
/// struct Project<const IN: usize, const OUT: usize>;
///
/// impl<const IN: usize, const OUT: usize> TypedLayer for Project<IN, OUT> {
///     type Input = Shape1<IN>;
///     type Output = Shape1<OUT>;
///     type Parameters = (Shape2<OUT, IN>,);
///     const NAME: Name = Name::new("Project", &[IN, OUT]);
///     const PARAMETERS: &[Parameter] = &[Parameter::new("weight", &[OUT, IN]).random(IN)];
///
///     fn forward<T: Real>(Forward { parameters: (weight,), x, y, .. }: Forward<Self, T>) {
///         *y = weight.matmul(x);
///     }
///
///     fn backward<T: Real>(Backward { parameters: (weight,), gradients: (dweight,), x, dy, dx, .. }: Backward<Self, T>) {
///         *dx.as_vector_mut() = weight.as_matrix().tr_mul(dy.as_vector());
///         let mut dweight = dweight.as_matrix_mut();
///         dweight += dy.as_vector() * x.as_vector().transpose();
///     }
/// }
///
/// network! { struct Net: Shape1<3> -> Shape1<2> { Project<3, 2>, Tanh } }
/// shapewise::check_gradients::<Net>(1)?;
/// # Ok::<(), shapewise::Error>(())
/// ```
pub trait TypedLayer: 'static {
    /// The shape that it takes.
    type Input: TensorShape;
    /// The shape that it returns.
    type Output: TensorShape;
    /// A tuple with the shape of each of the [`PARAMETERS`](Self::PARAMETERS), or `()`.
    type Parameters: ParameterShapes;
    /// See [`Layer::NAME`].
    const NAME: Name;
    /// The name of each tensor and how it starts.
    const PARAMETERS: &'static [Parameter] = &[];

    /// Writes `y`.
    fn forward<T: Real>(pass: Forward<'_, Self, T>);

    /// Writes `dx`, and adds to the gradients.
    fn backward<T: Real>(pass: Backward<'_, Self, T>);
}

/// The arguments of [`TypedLayer::forward`].
#[non_exhaustive]
pub struct Forward<'a, L: TypedLayer + ?Sized, T: Real> {
    /// A tuple of the layer's tensors.
    pub parameters: <L::Parameters as ParameterShapes>::Tensors<'a, T>,
    /// The input.
    pub x: &'a Tensor<L::Input, T>,
    /// The output, to overwrite.
    pub y: &'a mut Tensor<L::Output, T>,
}

/// The arguments of [`TypedLayer::backward`].
#[non_exhaustive]
pub struct Backward<'a, L: TypedLayer + ?Sized, T: Real> {
    /// A tuple of the layer's tensors.
    pub parameters: <L::Parameters as ParameterShapes>::Tensors<'a, T>,
    /// A tuple of their gradients, to add to.
    pub gradients: <L::Parameters as ParameterShapes>::Gradients<'a, T>,
    /// The input of the forward pass.
    pub x: &'a Tensor<L::Input, T>,
    /// Its output.
    pub y: &'a Tensor<L::Output, T>,
    /// The gradient of the loss with respect to `y`.
    pub dy: &'a Tensor<L::Output, T>,
    /// The gradient with respect to `x`, to overwrite.
    pub dx: &'a mut Tensor<L::Input, T>,
}

/// A tuple of up to eight shapes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of shapes",
    note = "write one shape as `(Shape,)`, and none as `()`"
)]
pub trait ParameterShapes {
    /// A tuple with a reference to a tensor of each shape.
    type Tensors<'a, T: Real>;
    /// The same, to change.
    type Gradients<'a, T: Real>;
    #[doc(hidden)]
    const EACH: &'static [Dims];
    #[doc(hidden)]
    fn tensors<T: Real>(block: &[T]) -> Self::Tensors<'_, T>;
    #[doc(hidden)]
    fn gradients<T: Real>(block: &mut [T]) -> Self::Gradients<'_, T>;
}

macro_rules! parameter_shapes {
    ($(($($shape:ident),*))*) => {$(
        #[allow(unused, clippy::unused_unit, reason = "the empty tuple has no tensors")]
        impl<$($shape: TensorShape),*> ParameterShapes for ($($shape,)*) {
            type Tensors<'a, T: Real> = ($(&'a Tensor<$shape, T>,)*);
            type Gradients<'a, T: Real> = ($(&'a mut Tensor<$shape, T>,)*);
            const EACH: &'static [Dims] = &[$($shape::DIMS),*];

            #[inline]
            fn tensors<T: Real>(mut block: &[T]) -> Self::Tensors<'_, T> {
                ($(Tensor::view(block.split_off(..aligned($shape::LEN)).expect("the shapes were checked")),)*)
            }

            #[inline]
            fn gradients<T: Real>(mut block: &mut [T]) -> Self::Gradients<'_, T> {
                ($(Tensor::view_mut(split_off(&mut block, 1, $shape::LEN)),)*)
            }
        }
    )*};
}
parameter_shapes!(()(A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E)(A, B, C, D, E, F)(A, B, C, D, E, F, G)(
    A, B, C, D, E, F, G, H
));

/// The fault of declaring tensors and types that disagree.
const fn parameter_fault(mut tensors: &[Parameter], mut shapes: &[Dims]) -> Fault {
    let mut fault = fault!(
        tensors.len() != shapes.len() => "has ", tensors.len(), " `PARAMETERS`, but ", shapes.len(), " shapes in `Parameters`"
    );
    while let ([tensor, other_tensors @ ..], [shape, other_shapes @ ..]) = (tensors, shapes) {
        fault = fault.or(fault!(!tensor.is_present => "cannot leave out `", tensor.name, "`, which `Parameters` has"));
        fault = fault.or(fault!(
            !tensor.dims.same(shape) => "declares `", tensor.name, "` as ", tensor.dims, " in `PARAMETERS`, but as ", *shape, " in `Parameters`"
        ));
        (tensors, shapes) = (other_tensors, other_shapes);
    }
    fault
}

/// One sample of a batch as a tensor.
#[inline(always)]
fn sample<S: TensorShape, T: Real>(batch: &[T], index: usize) -> &Tensor<S, T> {
    Tensor::view(&batch[index * S::LEN..])
}

#[diagnostic::do_not_recommend]
impl<In: Shape, L: TypedLayer> Layer<In> for L {
    type Out = L::Output;
    const NAME: Name = <L as TypedLayer>::NAME;
    const PARAMETERS: &'static [Parameter] = <L as TypedLayer>::PARAMETERS;
    const MULTIPLY_ADDS: usize = Parameter::block_len(<L as TypedLayer>::PARAMETERS);
    /// A place for the gradients that nothing wants.
    const MEMORY: Memory = {
        let unwanted = aligned(L::Input::LEN) + Parameter::block_len(<L as TypedLayer>::PARAMETERS);
        Memory { training_scratch: Scratch::new(0, unwanted), ..Memory::NONE }
    };
    const LAYOUT: Layout = Layout::RowMajor;
    const FAULT: Fault =
        Fault::unless_same::<L::Input, In>().or(parameter_fault(<L as TypedLayer>::PARAMETERS, L::Parameters::EACH));

    fn forward<T: Real>(super::Forward { parameters, x, y, .. }: super::Forward<T>) {
        for (index, y) in y.chunks_exact_mut(L::Output::LEN).enumerate() {
            let parameters = L::Parameters::tensors(parameters.block);
            <L as TypedLayer>::forward(Forward { parameters, x: sample(x, index), y: Tensor::view_mut(y) });
        }
    }

    fn backward<T: Real>(
        super::Backward { parameters, x, y, dy, mut dx, mut scratch, context, .. }: super::Backward<T>,
    ) {
        let unwanted_dx = split_off(&mut scratch, 1, L::Input::LEN);
        let gradients = parameters.gradient.unwrap_or_else(|| {
            let unwanted = &mut scratch[..parameters.values.len()];
            bytemuck::fill_zeroes(unwanted);
            unwanted
        });
        for index in 0..context.samples {
            <L as TypedLayer>::backward(Backward {
                parameters: L::Parameters::tensors(parameters.values),
                gradients: L::Parameters::gradients(gradients),
                x: sample(x, index),
                y: sample(y, index),
                dy: sample(dy, index),
                dx: Tensor::view_mut(dx.as_mut().map_or(unwanted_dx, |dx| &mut dx[index * L::Input::LEN..])),
            });
        }
    }
}
