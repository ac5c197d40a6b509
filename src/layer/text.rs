//! Text that is built while compiling: the names of layers, and the messages of their faults.

use crate::Dims;
use core::fmt;

/// Up to `CAPACITY` bytes of text. A piece that does not fit is left out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Text<const CAPACITY: usize> {
    bytes: [u8; CAPACITY],
    len: usize,
    is_cut: bool,
}

/// The text of a compiler error.
pub type Message = Text<500>;

impl<const CAPACITY: usize> Text<CAPACITY> {
    /// No text.
    pub const EMPTY: Self = Self { bytes: [0; CAPACITY], len: 0, is_cut: false };

    pub(crate) const fn push(self, text: &str) -> Self {
        self.push_bytes(text.as_bytes())
    }

    const fn push_bytes(mut self, bytes: &[u8]) -> Self {
        self.is_cut |= self.len + bytes.len() > CAPACITY;
        if !self.is_cut {
            self.bytes.split_at_mut(self.len).1.split_at_mut(bytes.len()).0.copy_from_slice(bytes);
            self.len += bytes.len();
        }
        self
    }

    pub(crate) const fn number(self, number: u64) -> Self {
        let leading = if number >= 10 { self.number(number / 10) } else { self };
        leading.push_bytes(&[b'0' + (number % 10) as u8])
    }

    /// The text so far.
    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => "",
        }
    }
}

impl<const CAPACITY: usize> fmt::Debug for Text<CAPACITY> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// `a == b`, for constants.
pub(crate) const fn are_equal(a: &str, b: &str) -> bool {
    a.len() == b.len() && starts_with(a, b)
}

pub(crate) const fn starts_with(text: &str, start: &str) -> bool {
    let (mut text, mut start) = (text.as_bytes(), start.as_bytes());
    while let ([a, rest_of_text @ ..], [b, rest_of_start @ ..]) = (text, start)
        && *a == *b
    {
        (text, start) = (rest_of_text, rest_of_start);
    }
    start.is_empty()
}

/// A layer's name with its sizes and options, such as `Conv<1, 4, 5, 5, Stride<4, 4>>`.
#[derive(Clone, Copy)]
pub struct Name(Text<160>);

impl Name {
    /// `kind<sizes>`, or `kind` alone if there are no sizes. A name of more than 160 bytes does not compile.
    pub const fn new(kind: &str, mut sizes: &[usize]) -> Self {
        let mut name = Self::whole(Text::EMPTY.push(kind));
        while let [size, rest @ ..] = sizes {
            (name, sizes) = (Self::whole(name.open().number(*size as u64).push(">")), rest);
        }
        name
    }

    /// `kind<numerator, denominator>`
    pub(crate) const fn with_ratio(kind: &str, [numerator, denominator]: [u64; 2]) -> Self {
        Self::whole(Self::new(kind, &[]).open().number(numerator).push(", ").number(denominator).push(">"))
    }

    /// Such as `Shape2<3, 8>`.
    pub(crate) const fn of_shape(dims: &Dims) -> Self {
        let kinds: &[&str] =
            if dims.are_tokens() { &["Token", "Tokens"] } else { &["Shape0", "Shape1", "Shape2", "Shape3", "Shape4"] };
        Self::new(kinds[dims.rank()], dims.sizes())
    }

    /// Adds an option to the list if it is `present`.
    pub const fn option(self, present: bool, option: Self) -> Self {
        if present { Self::whole(self.open().push(option.as_str()).push(">")) } else { self }
    }

    /// The name as text.
    pub const fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Makes room for one more item in the angle brackets.
    const fn open(self) -> Text<160> {
        let mut text = self.0;
        if text.len > 0 && text.bytes[text.len - 1] == b'>' {
            text.len -= 1;
            text.push(", ")
        } else {
            text.push("<")
        }
    }

    const fn whole(text: Text<160>) -> Self {
        assert!(!text.is_cut, "a layer's name is longer than 160 bytes");
        Self(text)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One argument of [`fault!`](crate::fault). A constant cannot call a trait's methods, so each type has its own.
pub struct Piece<Value>(pub Value);

macro_rules! pieces {
    ($($kind:ty: |$message:ident, $value:ident| $longer:expr;)*) => {$(
        impl Piece<$kind> {
            /// Adds the piece to a message.
            pub const fn after(self, $message: Message) -> Message {
                let $value = self.0;
                $longer
            }
        }
    )*};
}
pieces! {
    &str: |message, text| message.push(text);
    usize: |message, number| message.number(number as u64);
    Name: |message, name| message.push("`").push(name.as_str()).push("`");
    Dims: |message, dims| Piece(Name::of_shape(&dims)).after(message);
}

/// Joins text, numbers, names and shapes into a `Message`.
#[doc(hidden)]
#[macro_export]
macro_rules! __message {
    ($($piece:expr),+ $(,)?) => {{
        let message = $crate::__private::Message::EMPTY;
        $(let message = $crate::__private::Piece($piece).after(message);)+
        message
    }};
}
