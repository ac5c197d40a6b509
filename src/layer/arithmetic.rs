//! Joins that work number by number.
//!
//! An axis of size 1 stretches to meet the other input. Each copy of a stretched number has a gradient, and their sum
//! is that number's.

use super::pass::split_off;
use super::{Backward, Fault, Forward, Kind, Layer, Layout, Memory, Name, Reads, Scratch, aligned};
use crate::kernel::elementwise::{Elements, Operation, combine};
use crate::kernel::layout::broadcast::{Axis, repeat, sum_along};
use crate::kernel::{Fixed, Varying, max};
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// The shape that all of `In` stretch to.
pub struct Broadcast<In>(PhantomData<In>);

impl<In: Shape> Shape for Broadcast<In> {
    const DIMS: Dims = {
        let (mut all, mut inputs) = (In::DIMS, In::EACH);
        while let [next, rest @ ..] = inputs {
            let widest = if next.rank() > all.rank() { *next } else { all };
            let channels = max(all.channels(), next.channels());
            (all, inputs) =
                (widest.resized(channels, max(all.height(), next.height()), max(all.width(), next.width())), rest);
        }
        all
    };
}

const fn fault(mut inputs: &[Dims]) -> Fault {
    const fn meet(a: usize, b: usize) -> bool {
        a == b || a == 1 || b == 1
    }
    while let [a, rest @ ..] = inputs {
        let mut others = rest;
        while let [b, remaining @ ..] = others {
            let ranks_meet = meet(a.rank(), b.rank());
            if !(ranks_meet
                && meet(a.channels(), b.channels())
                && meet(a.height(), b.height())
                && meet(a.width(), b.width()))
            {
                return fault!(true => "cannot join ", *a, " and ", *b, ": ", match ranks_meet {
                    true => "each size must be the same in both or be 1, and a vector meets the channels",
                    false => "a signal and a picture do not meet, so `Reshape` one of them",
                });
            }
            others = remaining;
        }
        inputs = rest;
    }
    Fault::None
}

/// How an input stretches to the output. Memory is `[row][column][channel]`, so there are two runs of axes at most.
#[derive(Clone, Copy)]
struct Stretch {
    first: Axis,
    second: Axis,
}

impl Stretch {
    const fn of(input: &Dims, output: &Dims) -> Self {
        let rows = output.height() / input.height();
        let columns = output.width() / input.width();
        let channels = output.channels() / input.channels();
        let (across, within) = if input.channels() == 1 { (1, columns) } else { (columns, 1) };
        if input.width() > 1 {
            Self {
                first: Axis { size: rows, inner: input.width() * input.channels() },
                second: Axis { size: channels, inner: 1 },
            }
        } else {
            Self {
                first: Axis { size: rows * across, inner: input.channels() },
                second: Axis { size: within * channels, inner: 1 },
            }
        }
    }

    const fn is_needed(&self) -> bool {
        self.first.size * self.second.size > 1
    }

    /// Writes the stretched `x`. `between` is as long as `y`.
    fn apply<T: Real>(self, x: &[T], between: &mut [T], y: &mut [T]) {
        match (self.first.size, self.second.size) {
            (_, 1) => repeat(Varying(self.first), x, y),
            (1, _) => repeat(Varying(self.second), x, y),
            (size, _) => {
                repeat(Varying(self.first), x, between);
                repeat(Varying(self.second), &between[..x.len() * size], y);
            }
        }
    }

    /// The backward pass of [`apply`](Self::apply).
    fn sum<T: Real>(self, dy: &[T], between: &mut [T], dx: &mut [T]) {
        match (self.first.size, self.second.size) {
            (_, 1) => sum_along(self.first, dy, dx),
            (1, _) => sum_along(self.second, dy, dx),
            (size, _) => {
                sum_along(self.second, dy, &mut between[..dx.len() * size]);
                sum_along(self.first, between, dx);
            }
        }
    }
}

impl<In: Shape> Broadcast<In> {
    /// Whether any input is smaller than the output.
    const STRETCHES: bool = {
        let (mut inputs, mut stretches) = (In::EACH, false);
        while let [input, rest @ ..] = inputs {
            (inputs, stretches) = (rest, stretches || input.len() != Self::LEN);
        }
        stretches
    };

    const MEMORY: Memory = {
        let len = if Self::STRETCHES { aligned(Self::LEN) } else { 0 };
        Memory { scratch: Scratch::new(2 * len, 0), training_scratch: Scratch::new(3 * len, 0), ..Memory::NONE }
    };

    #[inline(always)]
    fn stretch(operand: usize) -> Option<Stretch> {
        if const { Self::STRETCHES } {
            Some(Stretch::of(&In::EACH[operand], &Self::DIMS)).filter(Stretch::is_needed)
        } else {
            None
        }
    }

    /// Buffers of the output's size, which are empty if no input stretches.
    #[inline(always)]
    fn buffers<T, const N: usize>(mut scratch: &mut [T], samples: usize) -> [&mut [T]; N] {
        [(); N].map(|()| split_off(&mut scratch, samples, if Self::STRETCHES { Self::LEN } else { 0 }))
    }

    /// An input at the output's size.
    #[inline(always)]
    fn stretched<'a, T: Real>(operand: usize, x: &'a [T], between: &mut [T], buffer: &'a mut [T]) -> &'a [T] {
        let Some(stretch) = Self::stretch(operand) else { return x };
        stretch.apply(x, between, buffer);
        buffer
    }

    #[inline(always)]
    fn forward<T: Real>(operation: Operation, Forward { x, other, y, scratch, context, .. }: Forward<T>) {
        let [between, buffer] = Self::buffers(scratch, context.samples);
        match (context.operand, Self::stretch(0)) {
            (0, Some(stretch)) => stretch.apply(x, between, y),
            (0, None) => {}
            (operand, first_stretch) => {
                // Otherwise `y` holds the first input, or the sum so far.
                let first = (first_stretch.is_none() && !other.is_empty()).then_some(other);
                let x = Self::stretched(operand, x, between, buffer);
                combine(Fixed::<Elements<Self>>::PLAN, operation, first, x, y);
            }
        }
    }

    fn backward<T: Real>(operation: Operation, Backward { x, other, y, dy, dx, scratch, context, .. }: Backward<T>) {
        let (Some(dx), operand, plan) = (dx, context.operand, Fixed::<Elements<Self>>::PLAN) else { return };
        let ([between, buffer, whole], stretch) = (Self::buffers(scratch, context.samples), Self::stretch(operand));
        let gradient = if stretch.is_some() { &mut *whole } else { &mut *dx };
        match (operation, operand) {
            (Operation::Add | Operation::Sub, _) => gradient.copy_from_slice(dy),
            (Operation::Mul, _) | (Operation::Div, 0) => {
                combine(plan, operation, Some(dy), Self::stretched(1 - operand, other, between, buffer), gradient);
            }
            (Operation::Div, _) => {
                combine(plan, Operation::Mul, Some(dy), y, gradient);
                combine(plan, Operation::Div, None, Self::stretched(1, x, between, buffer), gradient);
            }
        }
        if let Some(stretch) = stretch {
            stretch.sum(whole, between, dx);
        }
        if matches!((operation, operand), (Operation::Sub | Operation::Div, 1)) {
            dx.iter_mut().for_each(|slope| *slope = -*slope);
        }
    }
}

macro_rules! arithmetic {
    ($($(#[$doc:meta])* $layer:ident reads $reads:ident;)*) => {$(
        $(#[$doc])*
        pub struct $layer;

        impl<In: Shape> Layer<In> for $layer {
            type Out = Broadcast<In>;
            const NAME: Name = Name::new(stringify!($layer), &[]);
            const KIND: Kind = Kind::Arithmetic(Operation::$layer);
            const LAYOUT: Layout = if Broadcast::<In>::STRETCHES { Layout::ChannelsLast } else { Layout::Any };
            const READS: Reads = Reads::$reads;
            const MEMORY: Memory = Broadcast::<In>::MEMORY;
            const FAULT: Fault = fault(In::EACH);

            #[inline(always)]
            fn forward<T: Real>(pass: Forward<T>) {
                Broadcast::<In>::forward(Operation::$layer, pass);
            }

            fn backward<T: Real>(pass: Backward<T>) {
                Broadcast::<In>::backward(Operation::$layer, pass);
            }
        }
    )*};
}

arithmetic! {
    /// `y = a + b`, number by number, of two to eight inputs. Each gets `dy`.
    ///
    /// An axis of size 1 stretches, and a `Shape1<C>` meets the channels of a picture or signal.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Skip: (x: Shape1<2>) -> Shape1<2> { positive: Relu, Add(positive, x) } }
    /// assert_eq!(Model::<Skip>::new(0).predict(&Tensor1::from([-1.0, 2.0])).as_slice(), [-1.0, 4.0]);
    /// ```
    Add reads Neither;
    /// `y = a - b`, which stretches as [`Add`] does. `da = dy` and `db = -dy`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// network! { struct Centre: (x: Shape3<3, 8, 8>) -> Shape3<3, 8, 8> { mean: GlobalAvgPool, Sub(x, mean) } }
    /// ```
    Sub reads Neither;
    /// `y = a b`, which stretches as [`Add`] does. `da = dy b` and `db = dy a`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// network! {
    ///     struct SqueezeExcite<const C: usize, const FEW: usize>(x) {
    ///         GlobalAvgPool, Dense<C, FEW>, Relu, Dense<FEW, C>, gate: Sigmoid, Mul(x, gate),
    ///     }
    /// }
    /// ```
    Mul reads Input;
    /// `y = a / b`, which stretches as [`Add`] does. `da = dy / b` and `db = -dy y / b`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// network! { struct Ratio: (a: Shape1<4>, b: Shape1<1>) -> Shape1<4> { Div(a, b) } }
    /// ```
    Div reads Both;
}
