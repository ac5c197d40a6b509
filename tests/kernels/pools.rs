//! Max and average pools, on random sizes and on constant ones.

use crate::support::{narrow, noise};
use crate::{Dice, written};
use shapewise::__kernel::{Constant, Fixed, Plan, Pool, Slide, Varying, pool};

/// The inputs under a window along one axis, and their number with padding.
fn under(axis: Slide, place: usize) -> (Vec<usize>, usize) {
    let padded = place * axis.stride..(place * axis.stride + axis.taps).min(axis.padded());
    (padded.clone().filter_map(|at| at.checked_sub(axis.before)).filter(|&at| at < axis.input).collect(), padded.len())
}

fn compare(plan: impl Plan<Pool>, samples: usize) {
    let Pool { channels, rows, columns, counts_padding } = plan.get();
    let what = format!("{samples} of {channels} channels, {rows:?}, {columns:?}");
    // Few levels make the inputs of a window tie.
    let x: Vec<f64> =
        noise("x", samples * rows.input * columns.input * channels).iter().map(|x| (4.0 * x).round()).collect();
    let dy = noise("dy", samples * rows.output() * columns.output() * channels);
    let (mut maxima, mut means, mut max_dx, mut mean_dx) = (vec![], vec![], vec![0.0; x.len()], vec![0.0; x.len()]);
    for (window, dy) in dy.chunks(channels).enumerate() {
        let line = window / columns.output();
        let (down, height) = under(rows, line % rows.output());
        let (across, width) = under(columns, window % columns.output());
        let area = if counts_padding { height * width } else { down.len() * across.len() } as f64;
        let first_row = line / rows.output() * rows.input;
        let pixels: Vec<_> = down
            .iter()
            .flat_map(|row| across.iter().map(move |column| (first_row + row) * columns.input + column))
            .collect();
        for (channel, dy) in dy.iter().enumerate() {
            let places = || pixels.iter().map(|pixel| pixel * channels + channel);
            let best = places().reduce(|best, next| if x[next] > x[best] { next } else { best }).unwrap();
            maxima.push(x[best]);
            max_dx[best] += dy;
            means.push(places().map(|place| x[place]).sum::<f64>() / area);
            places().for_each(|place| mean_dx[place] += dy / area);
        }
    }
    assert_gives!(format!("maxima of {what}"), maxima, |T| written::<T>(dy.len(), |y| pool::max(plan, &narrow(&x), y)));
    assert_gives!(format!("means of {what}"), means, |T| written::<T>(dy.len(), |y| pool::average(
        plan,
        &narrow(&x),
        y
    )));
    assert_gives!(format!("dx of the maxima of {what}"), max_dx, |T| written::<T>(x.len(), |dx| {
        pool::max_backward(plan, &narrow(&x), &narrow(&maxima), &narrow(&dy), dx);
    }));
    assert_gives!(format!("dx of the means of {what}"), mean_dx, |T| written::<T>(x.len(), |dx| {
        pool::average_backward(plan, &narrow(&dy), dx);
    }));
}

#[test]
fn any_sizes() {
    for mut dice in Dice::many(500) {
        let round_up = dice.between(0, 1) == 1;
        let mut axis = || {
            let taps = dice.size(5);
            let (before, after) = (dice.between(0, taps / 2), dice.between(0, taps / 2));
            Slide { before, after, round_up, ..Slide::new(taps + dice.size(10) - 1, taps, dice.size(4)) }
        };
        let (rows, columns) = (axis(), axis());
        let pool = Pool { channels: dice.size(40), rows, columns, counts_padding: dice.between(0, 1) == 1 };
        compare(Varying(pool), dice.size(3));
    }
}

#[test]
fn layer_sizes() {
    struct Layer<const CHANNELS: usize, const TAPS: usize, const STRIDE: usize, const PAD: usize>;
    impl<const CHANNELS: usize, const TAPS: usize, const STRIDE: usize, const PAD: usize> Constant<Pool>
        for Layer<CHANNELS, TAPS, STRIDE, PAD>
    {
        const VALUE: Pool = {
            let rows = Slide { before: PAD, after: PAD, ..Slide::new(13, TAPS, STRIDE) };
            Pool { channels: CHANNELS, rows, columns: Slide { input: 14, ..rows }, counts_padding: false }
        };
        const SMALL: bool = true;
    }
    compare(Fixed::<Layer<6, 2, 2, 0>>::PLAN, 3);
    compare(Fixed::<Layer<19, 3, 2, 1>>::PLAN, 3);
    compare(Fixed::<Layer<1, 13, 13, 0>>::PLAN, 3);
}
