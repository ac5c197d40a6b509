//! What a kernel does to its sums while they are still in registers.
//!
//! ```text
//! y = activation(sum * scale + bias + skip)
//! ```
//!
//! Only activations of straight pieces are taken. The others are bound by their arithmetic and not by memory, so a pass
//! of their own costs no more.

use crate::Real;
use crate::kernel::simd::math::if_positive;
use crate::kernel::{Span, Vector};
use core::ops::Range;

/// Which of the steps a kernel takes.
#[derive(Clone, Copy, Debug)]
pub struct Epilogue {
    pub scales: bool,
    pub adds_skip: bool,
    pub activation: Piecewise,
}

/// An activation of straight pieces. None of them decreases, so each may come before or after a max pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piecewise {
    Identity,
    Relu,
    /// Its coefficients are the two bounds.
    Clamp,
    /// Its first coefficient is the slope below zero.
    LeakyRelu,
}

/// The numbers that the steps use.
#[derive(Clone, Copy)]
pub struct Operands<'a, T> {
    /// One for each output. An empty bias counts as zeros.
    pub bias: &'a [T],
    pub scale: &'a [T],
    /// It lies as `y` does.
    pub skip: &'a [T],
    pub coefficients: [T; 2],
}

impl<'a, T: Real> Operands<'a, T> {
    /// Those of [`Epilogue::NONE`].
    #[inline(always)]
    pub fn of_bias(bias: &'a [T]) -> Self {
        Self { bias, scale: &[], skip: &[], coefficients: [T::ZERO; 2] }
    }

    /// Those for the part of `y` from this offset on, whose first output is the one given.
    #[inline(always)]
    pub fn from(self, offset: usize, output: usize) -> Self {
        #[inline(always)]
        fn after<T>(values: &[T], start: usize) -> &[T] {
            &values[start.min(values.len())..]
        }
        Self {
            bias: after(self.bias, output),
            scale: after(self.scale, output),
            skip: after(self.skip, offset),
            ..self
        }
    }
}

impl Epilogue {
    /// Only the bias.
    pub const NONE: Self = Self { scales: false, adds_skip: false, activation: Piecewise::Identity };

    /// The scale and the bias of some outputs.
    #[inline(always)]
    pub fn affine<V: Vector>(self, zero: V, operands: &Operands<V::Real>, outputs: Span) -> Affine<V> {
        let bias = if operands.bias.is_empty() { zero } else { zero.read(operands.bias, outputs) };
        Affine { scales: self.scales, scale: if self.scales { zero.read(operands.scale, outputs) } else { zero }, bias }
    }

    /// A part of `y`, with the operands for it. Its bounds are then checked once for all of its vectors.
    #[inline(always)]
    pub fn cut<'a, 'y, T: Copy>(
        self,
        operands: &Operands<'a, T>,
        y: &'y mut [T],
        part: Range<usize>,
    ) -> (Operands<'a, T>, &'y mut [T]) {
        let skip = if self.adds_skip { &operands.skip[part.clone()] } else { &[] };
        (Operands { skip, ..*operands }, &mut y[part])
    }

    /// Adds the skip, applies the activation, and writes a span of `y`.
    #[inline(always)]
    pub fn write<V: Vector>(self, value: V, operands: &Operands<V::Real>, y: &mut [V::Real], span: Span) {
        let value = if self.adds_skip { value + value.read(operands.skip, span) } else { value };
        let (first, second) = (value.splat(operands.coefficients[0]), value.splat(operands.coefficients[1]));
        let activated = match self.activation {
            Piecewise::Identity => value,
            Piecewise::Relu => value.at_least(value.constant(0.0)),
            Piecewise::Clamp => value.at_least(first).at_most(second),
            Piecewise::LeakyRelu => if_positive(value, value, first * value),
        };
        activated.write(y, span);
    }
}

/// The scale and the bias of one vector of outputs.
#[derive(Clone, Copy)]
pub struct Affine<V> {
    scales: bool,
    scale: V,
    bias: V,
}

impl<V: Vector> Affine<V> {
    /// What a sum starts from. It must then go through [`end`](Self::end).
    #[inline(always)]
    pub fn start(self) -> V {
        if self.scales { self.bias.empty_sum() } else { self.bias }
    }

    #[inline(always)]
    pub fn end(self, sum: V) -> V {
        if self.scales { sum.mul_add(self.scale, self.bias) } else { sum }
    }

    /// Applies both to a sum that started from zero.
    #[inline(always)]
    pub fn apply(self, sum: V) -> V {
        if self.scales { self.end(sum) } else { sum + self.bias }
    }
}
