//! The number types that tensors and models hold.

use crate::kernel::Element;

/// `f32` or `f64`.
///
/// Generic code gets its arithmetic, `exp`, `ln`, `sqrt` and the like from [`nalgebra::RealField`].
///
/// ```
/// use shapewise::Real;
///
/// fn softplus<T: Real>(x: T) -> T {
///     (T::ONE + x.exp()).ln()
/// }
/// assert!((softplus(0.0_f64) - 2.0_f64.ln()).abs() < 1e-15);
/// ```
pub trait Real: Element + nalgebra::RealField + bytemuck::Pod {
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;

    /// The nearest number to `value`.
    fn of(value: f64) -> Self;

    /// The nearest number to a count.
    fn count(count: usize) -> Self;

    /// The same number as an `f64`.
    fn as_f64(self) -> f64;
}

macro_rules! real {
    ($float:ty) => {
        impl Real for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn count(count: usize) -> Self {
                count as Self
            }

            #[inline(always)]
            fn as_f64(self) -> f64 {
                self.into()
            }
        }
    };
}
real!(f32);
real!(f64);

/// One of some numbers as an `f64`. A `const fn` cannot call [`Real::as_f64`], so this goes through the bits.
#[inline(always)]
pub(crate) const fn get<T: Real>(values: &[T], index: usize) -> f64 {
    let words: &[u32] = bytemuck::must_cast_slice(values);
    if T::IS_DOUBLE {
        f64::from_bits(words[2 * index] as u64 | (words[2 * index + 1] as u64) << 32)
    } else {
        f32::from_bits(words[index]) as f64
    }
}

/// The reverse of [`get`].
#[inline(always)]
pub(crate) const fn set<T: Real>(values: &mut [T], index: usize, value: f64) {
    let words: &mut [u32] = bytemuck::must_cast_slice_mut(values);
    if T::IS_DOUBLE {
        (words[2 * index], words[2 * index + 1]) = (value.to_bits() as u32, (value.to_bits() >> 32) as u32);
    } else {
        words[index] = (value as f32).to_bits();
    }
}
