//! One interface over SIMD registers of any width, and over plain numbers where there are none.

use crate::Real;
use core::ops::{Add, Div, Mul, Neg, Sub};
use fearless_simd::{SimdFloatElement, prelude::*};

/// What kernels need to know about a float's bits. It also keeps other types from being [`Real`].
pub trait Element: SimdFloatElement {
    /// How many bits follow the binary point.
    const FRACTION_BITS: u32;
    /// The stored exponent of 1.0.
    const EXPONENT_BIAS: u32;
    const IS_DOUBLE: bool = Self::FRACTION_BITS > 23;

    /// See [`Vector::low_bits_as_exponent`].
    fn low_bits_as_exponent(self) -> Self;
    /// The float whose bits are this integer, and back.
    fn holding(integer: u32) -> Self;
    fn held(self) -> u32;
}

macro_rules! element {
    ($float:ty) => {
        impl Element for $float {
            const FRACTION_BITS: u32 = Self::MANTISSA_DIGITS - 1;
            const EXPONENT_BIAS: u32 = Self::MAX_EXP as u32 - 1;

            #[inline(always)]
            fn low_bits_as_exponent(self) -> Self {
                Self::from_bits(self.to_bits() << Self::FRACTION_BITS)
            }

            #[inline(always)]
            fn holding(integer: u32) -> Self {
                Self::from_bits(integer.into())
            }

            #[inline(always)]
            fn held(self) -> u32 {
                self.to_bits() as u32
            }
        }
    };
}
element!(f32);
element!(f64);

/// The part of a row that one vector covers. Only the last span of a row is shorter than a vector.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: usize,
    pub len: usize,
}

impl Span {
    #[inline(always)]
    pub fn shifted(self, by: usize) -> Self {
        Self { start: self.start + by, len: self.len }
    }
}

/// Runs a block for each [`Span`] of a row of `len` numbers. The block is compiled twice, so that whole vectors
/// pay nothing for the short one at the end.
macro_rules! spans {
    ($vector:ty, $len:expr, |$span:ident| $body:expr) => {{
        let (len, lanes, mut start): (usize, usize, usize) = ($len, <$vector>::LANES, 0);
        while start + lanes <= len {
            let $span = $crate::kernel::Span { start, len: lanes };
            $body;
            start += lanes;
        }
        if len % lanes != 0 {
            let $span = $crate::kernel::Span { start: len - len % lanes, len: len % lanes };
            $body;
        }
    }};
}
pub(crate) use spans;

/// Runs `body` for each index below `COUNT`, which is at most 12.
///
/// An array of vectors stays in registers only if every index into it is a constant. The compiler unrolls short
/// loops by itself, but gives up on one whose body is long.
#[inline(always)]
pub fn unrolled<const COUNT: usize>(mut body: impl FnMut(usize)) {
    macro_rules! repeat {
        ($($index:literal)*) => {$(
            if const { $index < COUNT } {
                body($index);
            }
        )*};
    }
    repeat!(0 1 2 3 4 5 6 7 8 9 10 11);
}

/// A register of numbers.
///
/// Holding one proves that the processor has its instructions, so new vectors are made from an existing one.
/// Kernels receive a vector of zeros for that, by the name `zero`.
pub trait Vector:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    type Real: Real;
    type Mask: Copy;
    const LANES: usize;
    /// How many vectors the processor holds at once.
    const REGISTERS: usize = if cfg!(target_arch = "aarch64") || size_of::<Self>() == 64 { 32 } else { 16 };

    fn splat(self, value: Self::Real) -> Self;
    /// These two take a slice of exactly [`LANES`](Self::LANES) numbers.
    fn load(self, from: &[Self::Real]) -> Self;
    fn store(self, to: &mut [Self::Real]);
    fn lanes(&self) -> &[Self::Real];
    fn lanes_mut(&mut self) -> &mut [Self::Real];
    /// `self * factor + term`, fused where the processor can.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn less(self, other: Self) -> Self::Mask;
    fn equals(self, other: Self) -> Self::Mask;
    fn is_nan(self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    /// The sum of the lanes.
    fn sum(self) -> Self::Real;
    /// The power of two whose stored exponent is the lowest bits of each lane.
    fn low_bits_as_exponent(self) -> Self;
    /// Alternates the lanes of two vectors.
    fn interleave(self, other: Self) -> (Self, Self);
    /// The even lanes of two vectors, and their odd lanes.
    fn deinterleave(self, other: Self) -> (Self, Self);
    /// Fills the vector with copies of 16 bytes, or of one number if it has no more lanes.
    fn load_repeated(self, from: &[Self::Real]) -> Self;
    /// Runs `work` in a function of its own that may use this vector's instructions, and gives it zeros.
    fn outline(self, work: impl FnOnce(Self));

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        self.splat(Self::Real::of(value))
    }

    /// Fills the vector with copies of a pattern, whose length is a power of two and at most that of the vector.
    #[inline(always)]
    fn repeating(self, pattern: &[Self::Real]) -> Self {
        match size_of_val(pattern) {
            _ if pattern.len() == 1 => self.splat(pattern[0]),
            _ if pattern.len() == Self::LANES => self.load(pattern),
            // As one wider number, the two are loaded and repeated by one instruction.
            8 => {
                let both: u64 = bytemuck::pod_read_unaligned(bytemuck::cast_slice(pattern));
                self.load(&bytemuck::cast_slice(&[both; 8])[..Self::LANES])
            }
            16 => self.load_repeated(pattern),
            _ => {
                let half: [u64; 4] = bytemuck::pod_read_unaligned(bytemuck::cast_slice(pattern));
                self.load(&bytemuck::cast_slice(&[half; 2])[..Self::LANES])
            }
        }
    }

    /// The sums of neighbouring lanes of this vector, and then those of the other.
    #[inline(always)]
    fn add_pairs(self, other: Self) -> Self {
        let (even, odd) = self.deinterleave(other);
        even + odd
    }

    /// What a sum starts from. Adding -0 changes no number, so the compiler drops the first addition.
    #[inline(always)]
    fn empty_sum(self) -> Self {
        self.constant(-0.0)
    }

    /// Loads a span. Lanes past its end are zero.
    #[inline(always)]
    fn read(self, from: &[Self::Real], span: Span) -> Self {
        let from = &from[span.start..span.start + span.len];
        if span.len == Self::LANES {
            return self.load(from);
        }
        let mut vector = self.splat(Self::Real::ZERO);
        copy_few::<Self>(from, vector.lanes_mut(), span.len);
        vector
    }

    #[inline(always)]
    fn write(self, to: &mut [Self::Real], span: Span) {
        let to = &mut to[span.start..span.start + span.len];
        if span.len == Self::LANES {
            return self.store(to);
        }
        let copy = self;
        copy_few::<Self>(copy.lanes(), to, span.len);
    }

    #[inline(always)]
    fn add_to(self, to: &mut [Self::Real], span: Span) {
        (self.read(to, span) + self).write(to, span);
    }

    /// Replaces the lanes past the end of a span.
    #[inline(always)]
    fn padded_with(self, span: Span, padding: Self) -> Self {
        if span.len == Self::LANES {
            return self;
        }
        let mut indices = self;
        for lane in 0..Self::LANES {
            indices.lanes_mut()[lane] = Self::Real::from(lane as u8);
        }
        Self::select(indices.less(self.splat(Self::Real::from(span.len as u8))), self, padding)
    }

    /// Raises lanes to `floor`. A NaN in `self` stays, on every instruction set.
    #[inline(always)]
    fn at_least(self, floor: Self) -> Self {
        Self::select(self.less(floor), floor, self)
    }

    /// Lowers lanes to `ceiling`. A NaN in `self` stays.
    #[inline(always)]
    fn at_most(self, ceiling: Self) -> Self {
        Self::select(ceiling.less(self), ceiling, self)
    }
}

/// Copies a row that may be too short to repay a call to `memcpy`.
///
/// Its end goes through no vector, since a load of a whole one would wait for the stores of its parts.
#[inline(always)]
pub fn copy_row<V: Vector>(zero: V, from: &[V::Real], to: &mut [V::Real]) {
    let to = &mut to[..from.len()];
    spans!(V, from.len(), |span| match span.len == V::LANES {
        true => zero.read(from, span).write(to, span),
        false => copy_few::<V>(&from[span.start..], &mut to[span.start..], span.len),
    });
}

/// Copies less than a vector in pieces of constant size, which become single moves and never a call to `memcpy`.
#[inline(always)]
fn copy_few<V: Vector>(from: &[V::Real], to: &mut [V::Real], len: usize) {
    macro_rules! pieces {
        ($($piece:literal)*) => {$(
            if const { $piece < V::LANES } && len & $piece != 0 {
                let start = len & (V::LANES - 2 * $piece);
                to[start..start + $piece].copy_from_slice(&from[start..start + $piece]);
            }
        )*};
    }
    pieces!(8 4 2 1);
}

/// The widest register of the instruction set `S`.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "a target uses either this or `Scalar`")]
pub struct Register<S: Simd, T: Real>(T::Native<S>);

impl<S: Simd, T: Real> Register<S, T> {
    #[inline(always)]
    #[allow(dead_code)]
    pub fn zero(simd: S) -> Self {
        // A load needs no instruction of the set, so this can be called from anywhere.
        Self(SimdBase::from_slice(simd, &[T::ZERO; 16][..Self::LANES]))
    }
}

/// A vector of one lane, for processors without SIMD and for sums of single numbers.
#[derive(Clone, Copy)]
pub struct Scalar<T>(pub T);

macro_rules! operators {
    ([$($generics:tt)*] $vector:ty) => {
        operators!([$($generics)*] $vector, Add add);
        operators!([$($generics)*] $vector, Sub sub);
        operators!([$($generics)*] $vector, Mul mul);
        operators!([$($generics)*] $vector, Div div);
        impl<$($generics)*> Neg for $vector {
            type Output = Self;
            #[inline(always)]
            fn neg(self) -> Self {
                Self(-self.0)
            }
        }
    };
    ([$($generics:tt)*] $vector:ty, $operator:ident $method:ident) => {
        impl<$($generics)*> $operator for $vector {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self($operator::$method(self.0, other.0))
            }
        }
    };
}
operators!([S: Simd, T: Real] Register<S, T>);
operators!([T: Real] Scalar<T>);

/// Marks each of a list of one-line methods `#[inline(always)]`.
macro_rules! inlined {
    ($($method:item)*) => { $(#[inline(always)] $method)* };
}

impl<S: Simd, T: Real> Vector for Register<S, T> {
    type Real = T;
    type Mask = <T::Native<S> as SimdBase<S>>::Mask;
    const LANES: usize = <T::Native<S> as SimdBase<S>>::LEN;

    inlined! {
        fn splat(self, value: T) -> Self { Self(SimdBase::splat(self.0.token(), value)) }
        fn load(self, from: &[T]) -> Self { Self(SimdBase::from_slice(self.0.token(), from)) }
        fn store(self, to: &mut [T]) { self.0.store_slice(to) }
        fn lanes(&self) -> &[T] { self.0.as_slice() }
        fn lanes_mut(&mut self) -> &mut [T] { self.0.as_mut_slice() }
        fn mul_add(self, factor: Self, term: Self) -> Self { Self(self.0.mul_add(factor.0, term.0)) }
        // These processors' own maximum and minimum give NaN if their second operand is NaN.
        #[cfg(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64"))]
        fn at_least(self, floor: Self) -> Self { Self(floor.0.max(self.0)) }
        #[cfg(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64"))]
        fn at_most(self, ceiling: Self) -> Self { Self(ceiling.0.min(self.0)) }
        fn abs(self) -> Self { Self(self.0.abs()) }
        fn sqrt(self) -> Self { Self(self.0.sqrt()) }
        fn less(self, other: Self) -> Self::Mask { self.0.simd_lt(other.0) }
        fn equals(self, other: Self) -> Self::Mask { self.0.simd_eq(other.0) }
        fn is_nan(self) -> Self::Mask { self.0.is_nan() }
        fn select(mask: Self::Mask, yes: Self, no: Self) -> Self { Self(mask.select(yes.0, no.0)) }
        fn sum(self) -> T { self.0.reduce_sum() }
        fn low_bits_as_exponent(self) -> Self { Self(SimdFloat::from_bits(self.0.to_bits() << T::FRACTION_BITS)) }
        fn outline(self, work: impl FnOnce(Self)) {
            let simd = self.0.token();
            simd.vectorize(#[inline(always)] move || work(Self::zero(simd)))
        }
        fn interleave(self, other: Self) -> (Self, Self) {
            let (low, high) = self.0.interleave(other.0);
            (Self(low), Self(high))
        }
        fn deinterleave(self, other: Self) -> (Self, Self) {
            let (even, odd) = self.0.deinterleave(other.0);
            (Self(even), Self(odd))
        }
        fn load_repeated(self, from: &[T]) -> Self {
            Self(SimdBase::block_splat(SimdBase::from_slice(self.0.token(), from)))
        }
    }
}

impl<T: Real> Vector for Scalar<T> {
    type Real = T;
    type Mask = bool;
    const LANES: usize = 1;

    inlined! {
        fn splat(self, value: T) -> Self { Self(value) }
        fn load(self, from: &[T]) -> Self { Self(from[0]) }
        fn store(self, to: &mut [T]) { to[0] = self.0 }
        fn lanes(&self) -> &[T] { core::slice::from_ref(&self.0) }
        fn lanes_mut(&mut self) -> &mut [T] { core::slice::from_mut(&mut self.0) }
        fn mul_add(self, factor: Self, term: Self) -> Self { self * factor + term }
        fn abs(self) -> Self { Self(self.0.abs()) }
        fn sqrt(self) -> Self { Self(self.0.sqrt()) }
        fn less(self, other: Self) -> bool { self.0 < other.0 }
        fn equals(self, other: Self) -> bool { self.0 == other.0 }
        fn is_nan(self) -> bool { self.0.partial_cmp(&self.0).is_none() }
        fn select(mask: bool, yes: Self, no: Self) -> Self { if mask { yes } else { no } }
        fn sum(self) -> T { self.0 }
        fn low_bits_as_exponent(self) -> Self { Self(self.0.low_bits_as_exponent()) }
        fn outline(self, work: impl FnOnce(Self)) { work(Self(T::ZERO)) }
        fn interleave(self, other: Self) -> (Self, Self) { (self, other) }
        fn deinterleave(self, other: Self) -> (Self, Self) { (self, other) }
        fn load_repeated(self, from: &[T]) -> Self { self.load(from) }
    }
}
