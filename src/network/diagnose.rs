//! What `network!` needs to report one error, on the layer that caused it.
//!
//! 1. [`Probe`] asks a layer for its [`Fault`] and picks a [`Message`], even if it does not implement `Layer` for that input.
//! 2. [`require`] turns the answer into a trait error on a type argument, which has the user's span.
//! 3. A layer that does not fit is replaced by `Identity`, and the layers after it are not checked.
#![allow(missing_docs, reason = "these items are public only for the macros")]

use crate::layer::{Fault, Layer, Name, Traits};
use crate::{Dims, Identity, Shape, Shape1, Shape2, Shape3};
use core::marker::PhantomData;

/// An inherent constant wins over a trait's, but only where its bounds hold.
pub struct Probe<L, In>(PhantomData<(L, In)>);

impl<L: Layer<In>, In: Shape> Probe<L, In> {
    pub const FOUND: (Option<Message>, Dims, Traits) =
        (explain(L::FAULT, &L::NAME, L::Out::DIMS), L::Out::DIMS, L::TRAITS);
}

pub trait NotALayer {
    const FOUND: (Option<Message>, Dims, Traits) = (Some(Message::NotALayer), Dims::new(&[0]), Traits::NONE);
}

impl<L, In> NotALayer for Probe<L, In> {}

const fn explain(fault: Fault, name: &Name, output: Dims) -> Option<Message> {
    Some(match fault {
        Fault::None if matches!(output.rank(), 1..=3) => return None,
        Fault::None => Message::Axes,
        Fault::Mismatch => what_it_takes(name),
        Fault::NotFlat => Message::NotFlat,
        Fault::Window => Message::Window,
        Fault::ZeroStride => Message::ZeroStride,
        Fault::ZeroSize => Message::ZeroSize,
        Fault::Groups => Message::Groups,
        Fault::Padding => Message::Padding,
        Fault::Option => Message::Option,
        Fault::Paths => Message::Paths,
    })
}

/// The message that states the rule of a built-in layer whose input has the wrong shape.
const fn what_it_takes(name: &Name) -> Message {
    let (text, mut end) = (name.as_str().as_bytes(), 0);
    while end < text.len() && text[end] != b'<' {
        end += 1;
    }
    match text.split_at(end).0 {
        b"Dense" | b"Mlp" | b"Rnn" | b"Gru" | b"Lstm" => Message::Vector,
        b"Conv" => Message::PictureChannels,
        b"Conv1d" => Message::SignalChannels,
        b"MaxPool" | b"MaxPool2d" | b"AvgPool" | b"AvgPool2d" => Message::Picture,
        b"MaxPool1d" | b"AvgPool1d" => Message::Signal,
        b"GlobalAvgPool" | b"ChannelsFirst" | b"ChannelsLast" => Message::PictureOrSignal,
        b"BatchNorm" | b"Standardize" => Message::FirstAxis,
        b"LayerNorm" => Message::LastAxis,
        b"Reshape" => Message::Count,
        b"Residual" | b"Block" => Message::Inside,
        _ => Message::Mismatch,
    }
}

/// Each message is a trait that every layer has unless `BROKEN` is true.
macro_rules! messages {
    ($($kind:ident: $name:ident, $message:tt, $label:tt;)*) => {
        #[derive(Clone, Copy)]
        pub enum Message {
            $($kind,)*
        }

        $(
            #[diagnostic::on_unimplemented(message = $message, label = $label)]
            pub trait $name<In, const BROKEN: bool> {}
            #[diagnostic::do_not_recommend]
            impl<L, In> $name<In, false> for L {}
        )*

        /// Fails to compile if there is a message.
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __require {
            ($layer:ty, $input:ty, $found:expr) => {
                $crate::__private::require::<$layer, $input, $({ matches!($found, Some($crate::__private::Message::$kind)) }),*>()
            };
        }
    };
}
messages! {
    Vector: TakesVector, "`{Self}` cannot take an input of shape `{In}`",
        "its first size must be the length of the vector that it receives";
    PictureChannels: TakesPictureChannels, "`{Self}` cannot take an input of shape `{In}`",
        "`Conv<IN, ..>` takes a picture, `Shape3<IN, ROWS, COLUMNS>`";
    SignalChannels: TakesSignalChannels, "`{Self}` cannot take an input of shape `{In}`",
        "`Conv1d<IN, ..>` takes a signal, `Shape2<IN, LENGTH>`, or if `Causal` a time step, `Shape1<IN>`";
    Picture: TakesPicture, "`{Self}` cannot take an input of shape `{In}`",
        "it takes a picture, `Shape3<CHANNELS, ROWS, COLUMNS>`";
    Signal: TakesSignal, "`{Self}` cannot take an input of shape `{In}`",
        "it takes a signal, `Shape2<CHANNELS, LENGTH>`";
    PictureOrSignal: TakesPictureOrSignal, "`{Self}` cannot take an input of shape `{In}`",
        "it takes a picture, `Shape3`, or a signal, `Shape2`";
    FirstAxis: TakesChannels, "`{Self}` cannot take an input of shape `{In}`",
        "its size must be the input's first size";
    LastAxis: TakesLastAxis, "`{Self}` cannot take an input of shape `{In}`",
        "its size must be the input's last size";
    Count: KeepsCount, "`{Self}` cannot take an input of shape `{In}`",
        "the new shape must hold as many numbers, on at most three axes";
    Mismatch: Takes, "`{Self}` cannot take an input of shape `{In}`",
        "it is declared with another input";
    Inside: FitsInside, "a layer inside `{Self}` cannot take its input, when the block starts from `{In}`",
        "declare the block with `network!` to see which";
    NotALayer: IsLayerFor, "`{Self}` is not a layer for inputs of shape `{In}`",
        "it does not implement `Layer<{In}>`, or one of its options is not an option";
    Axes: HasFewAxes, "`{Self}` turns `{In}` into a shape that a network cannot hold",
        "a layer's output has one to three axes; leave out the batch";
    NotFlat: TakesUnflattened, "`{Self}` takes a vector, but its input has the shape `{In}`",
        "put `Flatten` before this layer";
    Window: FitsWindowIn, "`{Self}` has a window larger than its input, `{In}`",
        "shrink the window or its dilation, or add padding";
    ZeroStride: Moves, "`{Self}` has a stride of 0",
        "a stride must be at least 1";
    ZeroSize: HasSize, "`{Self}` has a size of 0",
        "sizes and dilations must be at least 1";
    Groups: Divides, "the groups of `{Self}` do not divide its channels",
        "the groups must divide both channel counts";
    Padding: ReachesInput, "`{Self}` has a window that holds only padding",
        "a pool's padding must be smaller than its window";
    Option: HasValidOptions, "`{Self}` has an option that it cannot use",
        "one is out of range, repeated or not for this layer, or there are two kinds of padding";
    Paths: Joins, "the two paths of `{Self}` end in different shapes",
        "both start from `{In}` and are added: keep the shape, or give a shortcut that changes it too";
}

/// Takes a flag for each message, in order. The compiler quotes the bound that fails, and would quote a macro's call too.
#[rustfmt::skip]
pub const fn require<
    Layer, In,
    const A: bool, const B: bool, const C: bool, const D: bool, const E: bool, const F: bool, const G: bool,
    const H: bool, const I: bool, const J: bool, const K: bool, const L: bool, const M: bool, const N: bool,
    const O: bool, const P: bool, const Q: bool, const R: bool, const S: bool, const T: bool, const U: bool,
>()
where
    Layer: TakesVector<In, A>,
    Layer: TakesPictureChannels<In, B>,
    Layer: TakesSignalChannels<In, C>,
    Layer: TakesPicture<In, D>,
    Layer: TakesSignal<In, E>,
    Layer: TakesPictureOrSignal<In, F>,
    Layer: TakesChannels<In, G>,
    Layer: TakesLastAxis<In, H>,
    Layer: KeepsCount<In, I>,
    Layer: Takes<In, J>,
    Layer: FitsInside<In, K>,
    Layer: IsLayerFor<In, L>,
    Layer: HasFewAxes<In, M>,
    Layer: TakesUnflattened<In, N>,
    Layer: FitsWindowIn<In, O>,
    Layer: Moves<In, P>,
    Layer: HasSize<In, Q>,
    Layer: Divides<In, R>,
    Layer: ReachesInput<In, S>,
    Layer: HasValidOptions<In, T>,
    Layer: Joins<In, U>,
{
}

#[diagnostic::on_unimplemented(
    message = "the network is declared to return `{Self}`, but its last layer returns `{Actual}`",
    label = "the last layer returns `{Actual}`"
)]
pub trait IsOutput<Actual, const BROKEN: bool> {}
#[diagnostic::do_not_recommend]
impl<Declared, Actual> IsOutput<Actual, false> for Declared {}

pub const fn require_output<Declared: IsOutput<Actual, BROKEN>, Actual, const BROKEN: bool>() {}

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
