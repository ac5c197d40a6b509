//! The stated error bounds of `exp` and its relatives, measured through the layers. `--nocapture` prints the maxima.

use crate::support::{flat, narrow, noise, tensors, widen};
use shapewise::prelude::*;
use std::ops::{Add, Mul};

/// A number as the unrounded sum of two `f64`s, good to about 30 digits, which is enough to judge an `f64`.
#[derive(Clone, Copy)]
struct Wide(f64, f64);

const ONE: Wide = Wide(1.0, 0.0);

impl From<f64> for Wide {
    fn from(value: f64) -> Self {
        Self(value, 0.0)
    }
}

fn exact_sum(a: f64, b: f64) -> Wide {
    let (sum, part) = (a + b, a + b - a);
    Wide(sum, (a - (sum - part)) + (b - part))
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let Self(high, low) = exact_sum(self.0, other.0);
        exact_sum(high, low + self.1 + other.1)
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let high = self.0 * other.0;
        exact_sum(high, self.0.mul_add(other.0, -high) + self.0 * other.1 + self.1 * other.0)
    }
}

/// `e^|x| - 1`: three terms of the series for a tiny part of `x`, which is then doubled back.
fn exp_m1(x: f64) -> Wide {
    const HALVINGS: i32 = 40;
    let part = Wide::from(x.abs() / 2.0_f64.powi(HALVINGS));
    let start = part + part * part * (Wide::from(0.5) + Wide::from(part.0 / 6.0));
    (0..HALVINGS).fold(start, |e, _| e * (e + ONE + ONE))
}

/// The relative error of `y` from a fraction.
fn error(y: f64, numerator: Wide, denominator: Wide) -> f64 {
    ((Wide::from(-y) * denominator + numerator).0 / numerator.0).abs()
}

const WIDTH: usize = 250;

/// Arguments within `reach` of zero, at several scales.
fn arguments<T: Real>(reach: f64) -> Vec<f64> {
    let scales = [reach, 20.0, 5.0, 1.0, 0.4, 1e-3, 1e-10].into_iter().cycle();
    let values: Vec<f64> =
        noise("x", 400 * WIDTH).iter().zip(scales).map(|(x, scale)| x * scale * 0.999_999_9).collect();
    widen(&narrow::<T>(&values))
}

fn apply<N: Network, T: Real>(x: &[f64]) -> Vec<f64> {
    let mut y = tensors(x);
    Model::<N, T>::new(0).predict_batch(&tensors(x), &mut y);
    flat(&y)
}

fn assert_bound<T>(function: &str, x: &[f64], y: &[f64], bound: f64, error: impl Fn(f64, f64) -> f64) {
    let errors = x.iter().zip(y).map(|(&x, &y)| (error(x, y).abs(), x));
    let (worst, place) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let report = format!("{function} in {}: {worst:.2e} at {place}, bound {bound:e}", std::any::type_name::<T>());
    println!("{report}");
    assert!(worst <= bound, "{report}");
}

network! { struct Sigmoids: Shape1<WIDTH> -> Shape1<WIDTH> { Sigmoid } }
network! { struct Tanhs: Shape1<WIDTH> -> Shape1<WIDTH> { Tanh } }
network! { struct Elus: Shape1<WIDTH> -> Shape1<WIDTH> { Elu } }
network! { struct Gelus: Shape1<WIDTH> -> Shape1<WIDTH> { Gelu } }
network! { struct LogOdds: Shape1<2> -> Shape1<2> { LogSoftmax } }

/// Arguments and their `exp`: with `dy = [0, -1]`, the first input gradient of a log-softmax is `exp(y[0])`.
fn powers<T: Real>(x: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let (model, mut tape, mut gradients) = (Model::<LogOdds, T>::new(0), Tape::new(), Gradients::new());
    let power = |&x: &f64| {
        let pass = model.forward(&mut tape, &Tensor1::from([T::of(x), T::ZERO]));
        (pass.output()[0].as_f64(), pass.backward(&Tensor1::from([T::ZERO, -T::ONE]), &mut gradients)[0].as_f64())
    };
    x.iter().map(power).unzip()
}

/// The bounds are those of `exp`, of `exp_m1` and of the normal distribution.
fn assert_bounds<T: Real>(reach: f64, [of_exp, of_exp_m1, of_normal]: [f64; 3]) {
    let x = arguments::<T>(reach);
    let (exponents, powers) = powers::<T>(&x);
    assert_bound::<T>("exp", &exponents, &powers, of_exp, |x, y| error(y, ONE, exp_m1(x) + ONE));
    assert_bound::<T>("sigmoid", &x, &apply::<Sigmoids, T>(&x), of_exp, |x, y| {
        let power = exp_m1(x) + ONE;
        error(y, if x < 0.0 { ONE } else { power }, power + ONE)
    });
    assert_bound::<T>("tanh", &x, &apply::<Tanhs, T>(&x), of_exp_m1, |x, y| {
        let e = exp_m1((2.0 * x).clamp(-100.0, 100.0));
        error(y * x.signum(), e, e + ONE + ONE)
    });
    let negative: Vec<f64> = x.iter().map(|x| -x.abs()).collect();
    assert_bound::<T>("exp_m1", &negative, &apply::<Elus, T>(&negative), of_exp_m1, |x, y| {
        error(-y, exp_m1(x), exp_m1(x) + ONE)
    });
    assert_bound::<T>("normal_cdf", &x, &apply::<Gelus, T>(&x), of_normal, |x, y| {
        y / x - 0.5 * libm::erfc(-x * std::f64::consts::FRAC_1_SQRT_2)
    });
}

#[test]
fn single_precision_keeps_its_bounds() {
    assert_bounds::<f32>(87.0, [4e-7, 8e-7, 4e-7]);
}

#[test]
fn double_precision_keeps_its_bounds() {
    assert_bounds::<f64>(680.0, [5e-16, 1e-15, 2.0 * f64::EPSILON]);
}

#[test]
fn the_reference_is_exact() {
    // e is 2.718281828459045 + 1.4456468917292502e-16.
    let Wide(high, low) = exp_m1(1.0) + ONE;
    assert_eq!(high, std::f64::consts::E);
    assert!((low - 1.445_646_891_729_250_2e-16).abs() < 1e-25);
}

fn assert_limits<T: Real>() {
    let x: Vec<f64> =
        [f64::NEG_INFINITY, -1e30, 0.0, 1e30, f64::INFINITY, f64::NAN].into_iter().cycle().take(WIDTH).collect();
    for (y, expected) in [
        (apply::<Sigmoids, T>(&x), [0.0, 0.0, 0.5, 1.0, 1.0]),
        (apply::<Tanhs, T>(&x), [-1.0, -1.0, 0.0, 1.0, 1.0]),
        (apply::<Elus, T>(&x), [-1.0, -1.0, 0.0, T::of(1e30).as_f64(), f64::INFINITY]),
    ] {
        assert_eq!(y[..5], expected);
        assert!(y[5].is_nan());
    }
}

#[test]
fn extremes_give_the_limits_and_nan_stays() {
    assert_limits::<f32>();
    assert_limits::<f64>();
}
