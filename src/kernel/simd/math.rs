//! `exp` and its relatives, a vector at a time.
//!
//! | Function | Largest error in f32 | In f64 |
//! |---|---|---|
//! | [`exp`], [`sigmoid`] | 4e-7, relative | 5e-16, relative |
//! | [`exp_m1`], [`tanh`] | 8e-7, relative | 1e-15, relative |
//! | [`ln`] | 3e-7, relative | that of `libm::log` |
//! | [`normal_cdf`] | 4e-7, absolute | that of `libm::erfc` |
//!
//! NaN gives NaN. `exp` is zero where its result would be subnormal, and infinite from 0.71 of the largest number.

use super::vector::{Element, Vector};
use crate::Real;
use core::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Splits `e^x` into `e^r * power`, with `power` a power of two, which must exist. Gives `e^r - 1` unless `WHOLE`.
#[inline(always)]
fn exp_parts<V: Vector, const WHOLE: bool>(x: V) -> (V, V) {
    // Adding 1.5 * 2^FRACTION_BITS rounds to a whole number n, and leaves it in the lowest bits.
    let rounder =
        x.constant(const { ((3_u64 << (V::Real::FRACTION_BITS - 1)) + V::Real::EXPONENT_BIAS as u64) as f64 });
    let rounded = x.mul_add(x.constant(LOG2_E), rounder);
    let n = rounded - rounder;

    // r = x - n ln 2 lies within ±0.35. The first part of ln 2 has so few bits that its product is exact.
    const LN_2_HIGH: f64 = 355.0 / 512.0;
    const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;
    let r = n.mul_add(x.constant(-LN_2_LOW), n.mul_add(x.constant(-LN_2_HIGH), x));

    // e^r = 1 + r + r² (low + r² high). Terms are summed in pairs, so that few steps wait for each other.
    let (square, lead) = (r * r, if WHOLE { r + x.constant(1.0) } else { r });
    let (low, high) = if V::Real::IS_DOUBLE {
        let mut high = taylor(r, 479_001_600.0, 13.0).mul_add(square, taylor(r, 3_628_800.0, 11.0));
        high = high.mul_add(square, taylor(r, 40_320.0, 9.0)).mul_add(square, taylor(r, 720.0, 7.0));
        (taylor(r, 2.0, 3.0), high.mul_add(square, taylor(r, 24.0, 5.0)))
    } else {
        // A minimax fit, which needs one term fewer than Taylor's series for the same error.
        (line(r, 0.499_993_975, 0.166_669_029), line(r, 0.041_873_717_2, 0.008_329_340_17))
    };
    let series = match WHOLE {
        true => high.mul_add(square * square, low.mul_add(square, lead)),
        false => high.mul_add(square, low).mul_add(square, lead),
    };
    (series, rounded.low_bits_as_exponent())
}

#[inline(always)]
fn line<V: Vector>(r: V, constant: f64, slope: f64) -> V {
    r.mul_add(r.constant(slope), r.constant(constant))
}

/// `1 / n! + r / (n + 1)!`, given `n!` and `n + 1`.
#[inline(always)]
fn taylor<V: Vector>(r: V, factorial: f64, next: f64) -> V {
    line(r, 1.0 / factorial, 1.0 / (factorial * next))
}

/// The arguments of `exp` at which the power's exponent is all zeros and all ones, which read as 0 and infinity.
const fn limits<T: Real>() -> [f64; 2] {
    [-(T::EXPONENT_BIAS as f64) * LN_2, (T::EXPONENT_BIAS + 1) as f64 * LN_2]
}

#[inline(always)]
pub fn exp<V: Vector>(x: V) -> V {
    let [lowest, highest] = const { limits::<V::Real>() };
    let (near_one, power) = exp_parts::<V, true>(x.at_least(x.constant(lowest)).at_most(x.constant(highest)));
    near_one * power
}

/// `e^x - 1` without cancellation near zero. Arguments beyond ±40 count as ±40.
#[inline(always)]
pub fn exp_m1<V: Vector>(x: V) -> V {
    let (less_one, power) = exp_parts::<V, false>(x.at_least(x.constant(-40.0)).at_most(x.constant(40.0)));
    less_one.mul_add(power, power - x.constant(1.0))
}

#[inline(always)]
pub fn sigmoid<V: Vector>(x: V) -> V {
    let ([lowest, highest], one) = (const { limits::<V::Real>() }, x.constant(1.0));
    let (near_one, power) = exp_parts::<V, true>(-x.at_least(x.constant(-highest)).at_most(x.constant(-lowest)));
    one / near_one.mul_add(power, one)
}

#[inline(always)]
pub fn tanh<V: Vector>(x: V) -> V {
    let e = exp_m1(x + x);
    e / (e + x.constant(2.0))
}

/// The chance that a standard normal variable is below `x`.
#[inline(always)]
pub fn normal_cdf<V: Vector>(mut x: V) -> V {
    if V::Real::IS_DOUBLE {
        for lane in x.lanes_mut() {
            *lane = V::Real::of(0.5 * libm::erfc(-lane.as_f64() * FRAC_1_SQRT_2));
        }
        return x;
    }
    // Formula 7.1.26 of Abramowitz and Stegun gives the tail beyond |x|.
    let one = x.constant(1.0);
    let t = one / x.abs().mul_add(x.constant(0.327_591_1 * FRAC_1_SQRT_2), one);
    let mut series = x.constant(0.5 * 1.061_405_429);
    for coefficient in [-1.453_152_027, 1.421_413_741, -0.284_496_736, 0.254_829_592] {
        series = series.mul_add(t, x.constant(0.5 * coefficient));
    }
    let tail = series * t * exp(x * x * x.constant(-0.5));
    V::select(x.less(x.constant(0.0)), tail, one - tail)
}

/// `ln(1 + x)` for `x` from -0.5 to 1, as the series of `2 atanh(x / (2 + x))`.
#[inline(always)]
pub fn ln_1p<V: Vector>(x: V) -> V {
    let z = x / (x + x.constant(2.0));
    let mut series = x.constant(0.0);
    for term in (0..if V::Real::IS_DOUBLE { 17_u8 } else { 7 }).rev() {
        series = series.mul_add(z * z, x.splat(V::Real::from(2_u8) / V::Real::from(2 * term + 1)));
    }
    series * z
}

/// The natural logarithm. It is minus infinity at zero, and NaN below.
#[inline(always)]
pub fn ln<V: Vector>(mut x: V) -> V {
    if V::Real::IS_DOUBLE {
        for lane in x.lanes_mut() {
            *lane = V::Real::of(libm::log(lane.as_f64()));
        }
        return x;
    }
    // Scaling by 2^23 gives a subnormal number an exponent of its own.
    let (zero, is_subnormal) = (x.constant(0.0), x.less(x.constant(f32::MIN_POSITIVE.into())));
    let (near_one, exponent) = split_exponent(V::select(is_subnormal, x * x.constant(f64::from(1 << 23)), x));
    let exponent = exponent - V::select(is_subnormal, x.constant(23.0), zero);
    let logarithm = exponent.mul_add(x.constant(LN_2), ln_1p(near_one - x.constant(1.0)));

    let of_positive = V::select(x.less(x.constant(f64::INFINITY)), logarithm, x);
    V::select(zero.less(x), of_positive, V::select(x.equals(zero), x.constant(f64::NEG_INFINITY), x.constant(f64::NAN)))
}

/// Splits each positive, normal `f32` into `m * 2^n`, with `m` from √½ to √2. Gives `m` and `n`.
#[inline(always)]
fn split_exponent<V: Vector>(x: V) -> (V, V) {
    const LOWEST: u32 = (FRAC_1_SQRT_2 as f32).to_bits();
    let (mut near_one, mut exponent) = (x, x);
    for lane in 0..V::LANES {
        let bits = x.lanes()[lane].held();
        let n = bits.wrapping_sub(LOWEST).cast_signed() >> 23;
        near_one.lanes_mut()[lane] = V::Real::holding(bits.wrapping_sub((n << 23).cast_unsigned()));
        exponent.lanes_mut()[lane] = V::Real::holding((n as f32).to_bits());
    }
    (near_one, exponent)
}

/// `yes` where `x` is above zero, else `no`.
#[inline(always)]
pub fn if_positive<V: Vector>(x: V, yes: V, no: V) -> V {
    V::select(x.constant(0.0).less(x), yes, no)
}

/// The larger of each two lanes, or NaN if either is.
#[inline(always)]
pub fn larger<V: Vector>(best: V, value: V) -> V {
    V::select(value.is_nan(), value, best.at_least(value))
}

/// 1 above zero, -1 below, and else 0.
#[inline(always)]
pub fn sign<V: Vector>(x: V) -> V {
    let (zero, one) = (x.constant(0.0), x.constant(1.0));
    V::select(zero.less(x), one, V::select(x.less(zero), -one, zero))
}
