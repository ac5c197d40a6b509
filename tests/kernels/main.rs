//! The kernels against naive loops, in both number types and on each instruction set that the processor has.
//!
//! Run it with `--release` too, where small layers compile kernels of their own.

/// Asserts that a kernel gives the expected numbers. The block runs with `T` as each number type.
macro_rules! assert_gives {
    ($what:expr, $expected:expr, |$number:ident| $kernel:expr) => {{
        let (what, expected): (&str, &[f64]) = (&$what, &$expected);
        crate::assert_on_each::<f32>(what, expected, 1e-4, &|| {
            type $number = f32;
            $kernel
        });
        crate::assert_on_each::<f64>(what, expected, 1e-12, &|| {
            type $number = f64;
            $kernel
        });
    }};
}

mod any_sizes;
mod fused;
#[path = "../support/instruction_sets.rs"]
mod instruction_sets;
mod layer_sizes;
mod long_sums;
#[path = "../support/naive.rs"]
mod naive;
#[path = "../support/naive_fused.rs"]
mod naive_fused;
mod pools;
mod sparse;
#[path = "../support/numbers.rs"]
mod support;

use shapewise::Real;
use shapewise::rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use support::{assert_close, widen};

#[track_caller]
fn assert_on_each<T: Real>(what: &str, expected: &[f64], tolerance: f64, kernel: &dyn Fn() -> Vec<T>) {
    for (set, actual) in instruction_sets::on_each(kernel) {
        assert_close(
            &format!("{what} in {} on {set:?}", std::any::type_name::<T>()),
            &widen(&actual),
            expected,
            tolerance,
        );
    }
}

/// What a kernel leaves in numbers that start as `values`.
fn after<T: Real>(values: &[f64], kernel: impl FnOnce(&mut [T])) -> Vec<T> {
    let mut values = support::narrow(values);
    kernel(&mut values);
    values
}

/// What a kernel writes to so many numbers.
fn written<T: Real>(len: usize, kernel: impl FnOnce(&mut [T])) -> Vec<T> {
    let mut values = unset(len);
    kernel(&mut values);
    values
}

/// Memory that spoils any result that depends on it.
fn unset<T: Real>(len: usize) -> Vec<T> {
    vec![T::of(f64::NAN); len]
}

fn plus(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}

/// An emulator is too slow for the larger batches, and for all the random sizes.
fn is_emulated() -> bool {
    std::env::var_os("SHAPEWISE_SMALL_BATCHES").is_some()
}

/// Random sizes.
struct Dice(Xoshiro256PlusPlus);

impl Dice {
    /// So many, each with its own seed.
    fn many(count: u64) -> impl Iterator<Item = Self> {
        (0..if is_emulated() { count / 20 } else { count }).map(|seed| Self(SeedableRng::seed_from_u64(seed)))
    }

    fn between(&mut self, least: usize, most: usize) -> usize {
        self.0.random_range(least..=most)
    }

    /// A size from 1 to `most`. Each doubling is about as likely as the next.
    fn size(&mut self, most: usize) -> usize {
        ((most + 1) as f64).powf(self.0.random_range(0.0..1.0)) as usize
    }
}
