//! Why a layer does not fit its input, worded while compiling.

use super::text::{Message, Text, are_equal};
use super::{Child, Kind, Layer, Name, Parameter};
use crate::{__message as message, Dims, Shape};

/// Why a layer does not fit its input. [`network!`](crate::network) makes it a compiler error.
///
/// [`fault!`](crate::fault) words one with the sizes and the cure. The other variants have stock messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "it exists only while compiling, where nothing can be boxed")]
pub enum Fault {
    /// It fits.
    None,
    /// The input has the wrong rank or size.
    Mismatch,
    /// The layer takes a vector, and the input is not one.
    NotFlat,
    /// The window is larger than the input.
    Window,
    /// The stride is zero.
    ZeroStride,
    /// A size or dilation is zero.
    ZeroSize,
    /// The groups do not divide the channels.
    Groups,
    /// A pool is padded by as much as its window.
    Padding,
    /// An option is repeated, out of range or not one of this layer's.
    Option,
    /// The rest of a sentence that starts with the layer's name.
    #[doc(hidden)]
    Worded(Message),
    /// A whole sentence, about the layer at a path within this one.
    #[doc(hidden)]
    Inside(Text<200>, Message),
}

/// A [`Fault`](crate::layer::Fault) in the layer's own words, if a condition holds.
///
/// The pieces are text, `usize`s, [`Dims`](crate::Dims) and [`Name`](crate::layer::Name)s. They finish a sentence that
/// starts with the layer's name.
///
/// ```
/// use shapewise::{fault, layer::Fault};
///
/// const fn check(channels: usize, wanted: usize) -> Fault {
///     fault!(channels != wanted => "takes ", wanted, " channels, but receives ", channels)
/// }
/// assert_eq!(check(3, 3), Fault::None);
/// ```
#[macro_export]
macro_rules! fault {
    ($is_broken:expr => $($piece:expr),+ $(,)?) => {
        if $is_broken { $crate::layer::Fault::Worded($crate::__message!($($piece),+)) } else { $crate::layer::Fault::None }
    };
}

impl Fault {
    /// This fault if `broken`, else none.
    pub const fn when(self, broken: bool) -> Self {
        if broken { self } else { Self::None }
    }

    /// This fault, or `other` if this is none.
    pub const fn or(self, other: Self) -> Self {
        if matches!(self, Self::None) { other } else { self }
    }

    /// The fault of giving `input` to a layer that takes a vector of `len` numbers. `cure` is the layer that would fit.
    pub(crate) const fn unless_vector(input: Dims, len: usize, cure: Name) -> Self {
        Self::NotFlat.when(input.rank() != 1).or(Self::unless_size("numbers", len, input.len(), cure))
    }

    /// The fault of a layer that is declared for so many of `what`, and receives another number of them.
    pub(crate) const fn unless_size(what: &str, declared: usize, received: usize, cure: Name) -> Self {
        fault!(declared != received => "takes ", declared, " ", what, ", but receives ", received, ": write ", cure)
    }

    /// The fault of a layer that is declared for the shapes `Declared`, and receives `In`.
    #[doc(hidden)]
    pub const fn unless_same<Declared: Shape, In: Shape>() -> Self {
        let (mut declared, mut received, mut fault) = (Declared::EACH, In::EACH, Self::None);
        while let ([wanted, other_declared @ ..], [given, other_received @ ..]) = (declared, received) {
            fault = fault.or(fault!(!wanted.same(given) => "takes ", *wanted, ", but receives ", *given));
            (declared, received) = (other_declared, other_received);
        }
        fault
    }

    /// All that is wrong with giving `In` to `L`, as a whole sentence.
    #[doc(hidden)]
    pub const fn of<L: Layer<In>, In: Shape>() -> Self {
        let (given, [least, most], output) = (In::EACH.len(), L::KIND.inputs(), L::Out::DIMS);
        let or_more = if most > least { " or more" } else { "" };
        let fault = fault!(given < least => "takes ", least, or_more, if most == 1 { " input" } else { " inputs" }, ", but receives ", given, ": name them in parentheses after it")
            .or(fault!(given > most && most == 0 => "takes no input: write `()` after it"))
            .or(fault!(given > most && most == 1 => "takes one input, but receives ", given, ": join them first, with `Concat` or `Add`"))
            .or(fault!(given > most => "takes ", most, " inputs, but receives ", given))
            .or(if matches!(L::KIND, Kind::Embedding { .. } | Kind::Block { .. } | Kind::Residual) { Self::None } else { unless_numbers(In::EACH) })
            .or(L::FAULT)
            .or(fault!(L::Out::EACH.len() > 1 => "has several outputs, so it cannot be a layer of another network"))
            .or(fault!(!matches!(output.rank(), 1..=3) => "would return ", output, ", but a layer's output has one to three axes: leave out the batch"))
            .or(repeated_tensor(L::PARAMETERS));
        let rest = match fault {
            Self::None | Self::Inside(..) => return fault,
            Self::Worded(rest) => rest,
            Self::Mismatch => message!("cannot take an input of shape ", In::DIMS),
            Self::NotFlat => {
                message!(
                    "takes a vector, but receives ",
                    In::DIMS,
                    ": put `Flatten` before it, which gives ",
                    In::LEN,
                    " numbers"
                )
            }
            Self::Window => message!("has a window larger than its input, ", In::DIMS),
            Self::ZeroStride => message!("has a stride of 0: a `Stride` must be at least 1"),
            Self::ZeroSize => message!("has a size of 0: each must be at least 1"),
            Self::Groups => message!("has `Groups` that do not divide its channels"),
            Self::Padding => {
                message!("has a window that holds only padding: its `Pad` must be smaller than its window")
            }
            Self::Option => message!("has an option that it cannot use"),
        };
        Self::Inside(Text::EMPTY, message!(L::NAME, " ", rest.as_str()))
    }

    /// A fault from [`of`](Self::of), as the parent of that layer reports it.
    #[doc(hidden)]
    pub const fn in_child(self, name: Option<&str>, position: usize) -> Self {
        let Self::Inside(inner, sentence) = self else { return self };
        let path = match name {
            Some(name) => Text::EMPTY.push(name),
            None => Text::EMPTY.number(position as u64),
        };
        let dot = if path.as_str().is_empty() || inner.as_str().is_empty() { "" } else { "." };
        Self::Inside(path.push(dot).push(inner.as_str()), sentence)
    }

    /// The first fault of some children, given those from [`of`](Self::of).
    #[doc(hidden)]
    pub const fn first(children: &[Child], faults: &[Self]) -> Self {
        let mut position = 0;
        while position < faults.len() && matches!(faults[position], Self::None) {
            position += 1;
        }
        if position == faults.len() { Self::None } else { faults[position].in_child(children[position].name, position) }
    }
}

const fn unless_numbers(inputs: &[Dims]) -> Fault {
    let [input, rest @ ..] = inputs else { return Fault::None };
    fault!(input.are_tokens() => "takes numbers, but receives ", *input, ": put an `Embedding` before it")
        .or(unless_numbers(rest))
}

const fn repeated_tensor(tensors: &[Parameter]) -> Fault {
    let [first, rest @ ..] = tensors else { return Fault::None };
    let mut others = rest;
    while let [other, remaining @ ..] = others {
        if first.is_present && other.is_present && are_equal(first.name, other.name) {
            return Fault::Worded(message!("has two tensors named `", first.name, "`"));
        }
        others = remaining;
    }
    repeated_tensor(rest)
}
