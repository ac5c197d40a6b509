//! Printing tensors.

use super::Tensor;
use crate::{Real, TensorShape};
use core::fmt::{self, Debug, Display, Formatter, Write};

/// The type and every number, on one line: `Tensor2<2, 1>[[1.0], [2.0]]`.
impl<S: TensorShape, T: Real> Debug for Tensor<S, T> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let dims = S::DIMS;
        write!(f, "Tensor{}<{}", dims.rank(), dims.size(0))?;
        dims.sizes()[1..].iter().try_for_each(|size| write!(f, ", {size}"))?;
        f.write_str(if T::IS_DOUBLE { ", f64>" } else { ">" })?;
        let layout = Layout { sizes: dims.sizes(), breaks_lines: false, is_shortened: false };
        layout.write(f, 0, 0, &mut |f, place| Debug::fmt(&self.as_slice()[place], f))
    }
}

/// A row on each line, in aligned columns. It takes a precision, as in `{:.2}`.
///
/// Of more than 1,000 numbers it shows the first and last three along each axis.
///
/// ```
/// # use shapewise::prelude::*;
/// let a = Tensor2::<2, 2>::from([[1.0, -20.5], [3.0, 4.0]]);
/// assert_eq!(format!("{a:.1}"), "[[  1.0, -20.5],\n [  3.0,   4.0]]");
/// ```
impl<S: TensorShape, T: Real> Display for Tensor<S, T> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (dims, precision, mut width) = (S::DIMS, f.precision(), f.width().unwrap_or(0));
        let layout = Layout { sizes: dims.sizes(), breaks_lines: true, is_shortened: S::LEN > 1000 };
        // The `Debug` form of a float turns to an exponent where `Display` would print hundreds of zeros.
        let number = |out: &mut dyn Write, place: usize, width: usize| match (self.as_slice()[place], precision) {
            (value, Some(precision)) => write!(out, "{value:width$.precision$}"),
            (value, None) => write!(out, "{value:width$?}"),
        };
        if dims.rank() > 1 {
            layout.write(&mut Counter(0), 0, 0, &mut |counter, place| {
                counter.0 = 0;
                number(counter, place, 0).map(|()| width = width.max(counter.0))
            })?;
        }
        layout.write(f, 0, 0, &mut |f, place| number(f, place, width))
    }
}

/// Counts the characters that are written to it.
pub(crate) struct Counter(pub usize);

impl Write for Counter {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text.chars().count();
        Ok(())
    }
}

/// The brackets and commas around a tensor's numbers.
struct Layout<'a> {
    sizes: &'a [usize],
    breaks_lines: bool,
    is_shortened: bool,
}

impl Layout<'_> {
    /// Writes the `block`th of the parts that have the axes from `axis` on.
    fn write<W: Write>(
        &self,
        out: &mut W,
        axis: usize,
        block: usize,
        number: &mut dyn FnMut(&mut W, usize) -> fmt::Result,
    ) -> fmt::Result {
        const EDGE: usize = 3;
        let Some(&size) = self.sizes.get(axis) else { return number(out, block) };
        let has_gap = self.is_shortened && size > 2 * EDGE + 1;
        let breaks = if self.breaks_lines { self.sizes.len() - 1 - axis } else { 0 };
        let (head, tail) = if has_gap { (EDGE + 1, size - EDGE) } else { (size, size) };
        out.write_char('[')?;
        for index in (0..head).chain(tail..size) {
            if index > 0 {
                let indent = if breaks > 0 { axis + 1 } else { 1 };
                write!(out, ",{:\n<breaks$}{:indent$}", "", "")?;
            }
            if has_gap && index == EDGE {
                out.write_str("...")?;
            } else {
                self.write(out, axis + 1, block * size + index, number)?;
            }
        }
        out.write_char(']')
    }
}
