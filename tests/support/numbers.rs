//! Repeatable numbers, and how two lists of them are compared.
#![allow(dead_code, reason = "each test target uses a part")]

use shapewise::{Real, Tensor, TensorShape, Weights};

/// Numbers from -1 to 1 that depend on `name` alone and are exact in `f32`. `tests/fixtures/recording.py` draws the same.
pub fn noise(name: &str, len: usize) -> Vec<f64> {
    let mut state = name.bytes().fold(0_u64, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) as f64 / f64::from(1 << 23) - 1.0
    };
    (0..len).map(|_| next()).collect()
}

pub fn narrow<T: Real>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| T::of(value)).collect()
}

pub fn widen<T: Real>(values: &[T]) -> Vec<f64> {
    values.iter().map(|value| value.as_f64()).collect()
}

/// Cuts numbers into tensors.
pub fn tensors<S: TensorShape, T: Real>(values: &[f64]) -> Vec<Tensor<S, T>> {
    narrow(values).chunks(S::LEN).map(|values| Tensor::try_from(values).unwrap()).collect()
}

/// So many tensors of [`noise`].
pub fn samples<S: TensorShape, T: Real>(name: &str, count: usize) -> Vec<Tensor<S, T>> {
    tensors(&noise(name, count * S::LEN))
}

/// The numbers of some tensors, one after another.
pub fn flat<S: TensorShape, T: Real>(tensors: &[Tensor<S, T>]) -> Vec<f64> {
    tensors.iter().flat_map(|tensor| widen(tensor.as_slice())).collect()
}

/// Asserts that each number is within a relative `tolerance` of the expected one.
///
/// A sum that cancels keeps the rounding of its terms, so no number counts as less than a tenth of the largest.
#[track_caller]
pub fn assert_close(what: &str, actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len(), "{what}: the lengths differ");
    let floor = 0.1 * expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
    for (place, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let is_close = (actual - expected).abs() <= tolerance * expected.abs().max(floor);
        assert!(is_close, "{what}[{place}] is {actual}, but should be {expected}");
    }
}

/// The terms of a long sum.
pub const MILLION: usize = 1 << 20;

/// Terms that make a running total drift, since they do not cancel. They are exact in `f32`.
#[derive(Clone, Copy, Debug)]
pub enum Data {
    /// 0.7, whose rounding errors all have one sign.
    Constant,
    /// From 2 to 4.
    Offset,
}

impl Data {
    /// For a sum of a million products. PyTorch 2 is off by 6e-5 to 7e-3 on the first, and by 2e-6 to 3e-5 on the second.
    pub fn product_tolerance(self) -> f64 {
        match self {
            Self::Constant => 1e-5,
            Self::Offset => 1e-6,
        }
    }

    pub fn values(self, name: &str, len: usize) -> Vec<f64> {
        match self {
            Self::Constant => vec![0.7_f32.into(); len],
            Self::Offset => around(3.0, 1.0, name, len),
        }
    }
}

/// Numbers within `reach` of `centre` that are exact in `f32`.
pub fn around(centre: f64, reach: f64, name: &str, len: usize) -> Vec<f64> {
    noise(name, len).iter().map(|value| f64::from((centre + reach * value) as f32)).collect()
}

/// The tensors, each drawn from its name as the scripts draw PyTorch's.
pub fn redrawn(weights: &Weights) -> Weights {
    let mut drawn = weights.clone();
    for name in measured(weights) {
        let (shape, is_positive) = (weights.shape(name).unwrap(), name.ends_with("var") || name.ends_with("scale"));
        let values = noise(name, shape.iter().product()).into_iter().map(|value| 0.5 * value + f64::from(is_positive));
        drawn.insert(name, shape, &values.collect::<Vec<_>>()).unwrap();
    }
    drawn
}

/// The names of the tensors that are not counts.
pub fn measured(weights: &Weights) -> impl Iterator<Item = &str> {
    weights.names().filter(|name| !name.ends_with("num_batches_tracked"))
}
