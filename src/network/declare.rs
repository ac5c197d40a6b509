//! The `network!` macro, and what its expansion needs to report one error, on the layer that caused it.
//!
//! For each layer in turn:
//! 1. [`Probe`] asks it for its fault and its output, even if it does not implement `Layer` for that input.
//! 2. A constant with the layer's span panics with the fault's text.
//! 3. [`Pick`] writes the output as a plain shape, so that types stay short. It replaces a layer that does not fit, and
//!    all after it, by `Identity`.
#![allow(missing_docs, reason = "these items are public only for the macros")]

use crate::layer::text::Message;
use crate::layer::{Fault, Layer};
use crate::{__message as message, Dims, Identity, Shape, Shape1, Shape2, Shape3};
use core::marker::PhantomData;

/// Declares a network or a block. Each layer's input shape is worked out while compiling, and the first layer that
/// does not fit is the only error.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     /// Reads a digit.
///     pub struct Digits: Shape3<1, 28, 28> -> Shape1<10> {
///         conv: Conv<1, 8, 5, 5>, Relu, MaxPool<2>, Flatten,
///         head: Dense<1152, 10>, Softmax,
///     }
/// }
/// let model = Digits::init(123);
/// let odds: Tensor1<10> = model.predict(&Tensor3::zeros());
/// assert_eq!(model.layer(Digits::head).bias().len(), 10);
/// ```
///
/// A name, such as `conv`, becomes the prefix of the layer's tensors in files and a constant of the type
/// [`Named`](crate::Named). A layer without one is named by its position, from 0, as in `nn.Sequential`.
///
/// # Branches
/// A layer takes the output before it, unless parentheses name what it takes. A layer's name also names its output.
/// Several inputs or outputs are named in the declaration, and are tuples to the model.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     pub struct Agent: (view: Shape3<3, 9, 7>, body: Shape1<5>) -> (policy: Shape1<4>, value: Shape1<1>) {
///         Conv<3, 6, 3, 3>(view), Relu, seen: GlobalAvgPool,
///         Concat(seen, body), fc: Dense<11, 32>, trunk: Tanh,
///         policy: Dense<32, 4>,
///         value: Dense<32, 1>(trunk),
///     }
/// }
/// let (policy, value) = Agent::init(1).predict(&(Tensor3::zeros(), Tensor1::zeros()));
/// ```
///
/// # Blocks
/// A block names its inputs and has no shapes of its own, so it can be generic. It is a layer, and so is a network
/// with one output.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     pub struct BasicBlock<const C: usize>(x) {
///         conv1: Conv<C, C, 3, 3, Same, NoBias>, bn1: BatchNorm<C>, Relu,
///         conv2: Conv<C, C, 3, 3, Same, NoBias>, bn2: BatchNorm<C>, Add(bn2, x), Relu,
///     }
/// }
/// network! { struct Net: Shape3<8, 6, 6> -> Shape1<8> { layer1: BasicBlock<8>, GlobalAvgPool } }
/// let kernel = Net::init(1).layer(Net::layer1.inner(BasicBlock::conv2)).kernel(0, 0);
/// ```
#[macro_export]
macro_rules! network {
    ($($declarations:tt)*) => {
        $crate::__private::network! { $crate $($declarations)* }
    };
}

/// What was found out about a layer.
#[derive(Clone, Copy)]
pub struct Found {
    /// Whether every layer before it fits, so that it is checked.
    pub is_checked: bool,
    /// Whether it fits too.
    pub fits: bool,
    pub output: Dims,
    fault: &'static Fault,
}

impl Found {
    /// What precedes the first layer.
    pub const fn start(fits: bool) -> Self {
        Self { is_checked: fits, fits, output: Dims::new(&[]), fault: &Fault::None }
    }

    pub const fn after(self, earlier: &Self) -> Self {
        Self { is_checked: earlier.fits, fits: earlier.fits && self.fits, ..self }
    }

    /// The rank of the output, or zero if there is none.
    pub const fn rank(&self) -> usize {
        if self.fits { self.output.rank() } else { 0 }
    }

    /// The error of a layer with this name, or else position.
    pub const fn error(&self, name: Option<&str>, position: usize) -> Option<Message> {
        match *self.fault {
            Fault::Inside(path, sentence) if self.is_checked && path.as_str().is_empty() => Some(sentence),
            Fault::Inside(..) if self.is_checked => match self.fault.in_child(name, position) {
                Fault::Inside(path, sentence) => Some(message!("in `", path.as_str(), "`, ", sentence.as_str())),
                _ => None,
            },
            _ => None,
        }
    }

    /// The error of declaring the output `S`, which is this layer's. `last` is the last layer.
    pub const fn output_error<S: Shape>(&self, name: Option<&str>, last: &Self) -> Option<Message> {
        if !last.fits || self.output.same(&S::DIMS) {
            return None;
        }
        let start = match name {
            Some(name) => message!("`", name, "` is declared as ", S::DIMS, ", but that layer"),
            None => message!("the network is declared to return ", S::DIMS, ", but its last layer"),
        };
        Some(message!(start.as_str(), " returns ", self.output, ": change one of the two"))
    }
}

/// An inherent constant wins over a trait's, but only where its bounds hold.
pub struct Probe<L, In>(PhantomData<(L, In)>);

impl<L: Layer<In>, In: Shape> Probe<L, In> {
    pub const FOUND: Found = {
        let fault: &Fault = &const { Fault::of::<L, In>() };
        Found { is_checked: true, fits: matches!(fault, Fault::None), output: L::Out::DIMS, fault }
    };
}

pub trait NotALayer {
    const FOUND: Found = Found::start(false);
}

impl<L, In> NotALayer for Probe<L, In> {}

/// Lets the compiler say why a type is not a layer.
pub const fn require_layer<L: Layer<In>, In: Shape>() {}

/// Maps a rank to the shape as it is written, and to the layer to use. Rank zero stands for "does not fit".
pub struct Rank<const RANK: usize>;

pub trait Pick {
    type Shape<const A: usize, const B: usize, const C: usize>: Shape;
    type Layer<L>;
}

macro_rules! ranks {
    ($($rank:literal: $shape:ty, $layer:ty;)*) => {$(
        impl Pick for Rank<$rank> {
            type Shape<const A: usize, const B: usize, const C: usize> = $shape;
            type Layer<L> = $layer;
        }
    )*};
}
ranks! { 0: Shape1<1>, Identity; 1: Shape1<A>, L; 2: Shape2<A, B>, L; 3: Shape3<A, B, C>, L; }

/// The first `COUNT` layers of a network.
pub trait Prefix<const COUNT: usize> {
    /// The shape of the last one's output.
    type Shape: Shape;
}
