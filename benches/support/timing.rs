//! Best-of-many timing, for ratios that are measured in one run.

use fearless_simd::{Level, dispatch, prelude::*};
use std::{hint::black_box, time::Instant};

/// The fastest of many bursts of about a millisecond, in microseconds a sample.
pub fn best(samples: usize, mut call: impl FnMut()) -> f64 {
    let mut burst = |count: u32| {
        let start = Instant::now();
        (0..count).for_each(|_| call());
        start.elapsed().as_secs_f64() / f64::from(count)
    };
    burst(2);
    let count = (1e-4 / burst(1)).ceil() as u32;
    let (count, start, mut times) = ((1e-3 / burst(count)).ceil() as u32, Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed().as_secs_f64() < 0.25 {
        times.push(burst(count));
    }
    times.into_iter().fold(f64::INFINITY, f64::min) / samples as f64 * 1e6
}

/// The multiply-adds that one core can do in a microsecond.
pub fn fma_limit(level: Level) -> f64 {
    #[inline(always)]
    fn chains<S: Simd>(simd: S) -> usize {
        let (factor, term) = (S::f32s::splat(simd, black_box(0.999)), S::f32s::splat(simd, black_box(0.001)));
        let mut sums = black_box([term; 12]);
        for _ in 0..1000 {
            for sum in &mut sums {
                *sum = sum.mul_add(factor, term);
            }
        }
        black_box(sums).len() * 1000 * S::f32s::LEN
    }
    let run = || dispatch!(level, simd => chains(simd));
    1.0 / best(run(), || _ = black_box(run()))
}
