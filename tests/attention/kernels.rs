//! The kernels of attention against naive loops, on random sizes and on each instruction set.

use crate::instruction_sets::on_each;
use crate::support::{assert_close, narrow, noise, widen};
use shapewise::__kernel::Varying;
use shapewise::__kernel::attention::cache::{Origin, attend_next, attend_next_backward};
use shapewise::__kernel::attention::{Attention, attend, attend_backward};
use shapewise::Real;
use shapewise::rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

/// `y` and `dx`, straight from the formulas.
fn naive(it: Attention, x: &[f64], dy: &[f64]) -> [Vec<f64>; 2] {
    let (mut y, mut dx) = (vec![0.0; dy.len()], vec![0.0; x.len()]);
    let (len, scale) = (it.head_len, (it.head_len as f64).powf(-0.5));
    let dot = |a: &[f64], b: &[f64]| (0..len).map(|index| a[index] * b[index]).sum::<f64>();
    for (row, head) in (0..dy.len() / it.features()).flat_map(|row| (0..it.heads).map(move |head| (row, head))) {
        let start = |row: usize, part: usize| (3 * row + part) * it.features() + head * len;
        let (first, query, output) = (row - row % it.steps, start(row, 0), row * it.features() + head * len);
        let seen =
            it.window.map_or(first..first + it.steps, |window| first.max((row + 1).saturating_sub(window))..row + 1);
        let powers: Vec<f64> =
            seen.clone().map(|other| (scale * dot(&x[query..], &x[start(other, 1)..])).exp()).collect();
        let total: f64 = powers.iter().sum();
        for (other, power) in seen.clone().zip(&powers) {
            (0..len).for_each(|index| y[output + index] += power / total * x[start(other, 2) + index]);
        }
        for (other, power) in seen.zip(&powers) {
            let (key, value, weight) = (start(other, 1), start(other, 2), power / total);
            let slope = scale * weight * (dot(&dy[output..], &x[value..]) - dot(&dy[output..], &y[output..]));
            for index in 0..len {
                dx[query + index] += slope * x[key + index];
                dx[key + index] += slope * x[query + index];
                dx[value + index] += weight * dy[output + index];
            }
        }
    }
    [y, dx]
}

/// Memory that spoils any result that depends on it.
fn unset<T: Real>(len: usize) -> Vec<T> {
    vec![T::of(f64::NAN); len]
}

fn whole<T: Real>(it: Attention, x: &[T], dy: &[T]) -> [Vec<T>; 2] {
    let (mut y, mut dx) = (unset(dy.len()), unset(x.len()));
    attend(Varying(it), None, x, &mut unset(it.scratch_len(1)), &mut y);
    attend_backward(Varying(it), None, [x, dy], &mut unset(it.scratch_len(2)), &mut dx);
    [y, dx]
}

/// One sequence, a step at a time.
fn streamed<T: Real>(it: Attention, x: &[T], dy: &[T]) -> [Vec<T>; 2] {
    let (mut y, mut dx, ones) = (unset(dy.len()), vec![T::ZERO; x.len()], vec![1; it.steps]);
    let ([mut state, mut tape], plan) = ([(); 2].map(|()| vec![T::ZERO; it.cache_len()]), Varying(it));
    for sample in 0..it.steps {
        let (origin, scores) = (Origin { sample, earlier: &ones[..sample] }, it.step_scores_len());
        attend_next(plan, None, sample, x, [&mut state, &mut unset(scores)], &mut y);
        attend_next_backward(plan, None, origin, [x, dy], [&mut tape, &mut unset(2 * scores)], &mut dx);
    }
    [y, dx]
}

type Kernel<T> = fn(Attention, &[T], &[T]) -> [Vec<T>; 2];

fn compare(it: Attention, samples: usize, single: Kernel<f32>, double: Kernel<f64>) {
    let len = samples * it.steps * it.features();
    let (x, dy) = (noise("x", 3 * len), noise("dy", len));
    let expected = naive(it, &x, &dy);
    let in_both = || [single(it, &narrow(&x), &narrow(&dy)).map(|part| widen(&part)), double(it, &x, &dy)];
    for (set, results) in on_each(in_both) {
        for ([y, dx], tolerance) in results.iter().zip([1e-4, 1e-12]) {
            assert_close(&format!("y of {it:?} on {set:?}"), y, &expected[0], tolerance);
            assert_close(&format!("dx of {it:?} on {set:?}"), dx, &expected[1], tolerance);
        }
    }
}

fn random_sizes(seed: u64) -> Attention {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut size = |most: f64| (most + 1.0).powf(generator.random_range(0.0..1.0)) as usize;
    Attention { steps: size(100.0), heads: size(4.0), head_len: size(70.0), window: Some(size(100.0)) }
}

#[test]
fn whole_sequences() {
    for seed in 0..60 {
        let it = random_sizes(seed);
        compare(Attention { window: it.window.filter(|_| seed % 2 == 0), ..it }, 1 + seed as usize % 3, whole, whole);
    }
    compare(Attention { steps: 32, heads: 2, head_len: 16, window: None }, 2, whole, whole);
    compare(Attention { steps: 270, heads: 1, head_len: 3, window: None }, 1, whole, whole);
}

#[test]
fn streams() {
    (100..130).for_each(|seed| compare(random_sizes(seed), 1, streamed, streamed));
}
