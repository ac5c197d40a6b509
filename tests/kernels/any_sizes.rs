//! The kernels that learn their sizes when they are called, on thousands of random sizes.

use crate::naive::{Trial, convolution, dense, transposed};
use crate::sparse::Sparse;
use crate::support::{narrow, noise};
use crate::{Dice, after, plus, unset, written};
use shapewise::__kernel::gemm::{Epilogue, Operands, gemm, gemm_from, long_gemm};
use shapewise::__kernel::{Convolution, Gemm, Matrix, Slide, Start, Varying};
use shapewise::__kernel::{
    conv::{depthwise, direct, sparse},
    dense::single,
    layout::transpose,
    reduce::rows,
};

fn trial(it: Convolution, samples: usize) -> Trial {
    let mut trial = Trial::new(it);
    trial.grow_to(samples);
    trial
}

fn compare_products([samples, inputs, outputs]: [usize; 3]) {
    let Trial { x, dy, y, weights, bias, weight_gradient, .. } = &trial(dense(inputs, outputs), samples);
    let what = format!("{samples} x {inputs} x {outputs}");
    assert_gives!(format!("x W of {what}"), y, |T| written::<T>(y.len(), |y| {
        let plan = Varying(Gemm::plain([inputs, 1], outputs, outputs));
        long_gemm(plan, [samples, inputs], &narrow(x), &narrow(weights), y, Start::Bias(&narrow(bias)));
    }));
    assert_gives!(format!("xᵀ dy of {what}"), plus(weights, weight_gradient), |T| after::<T>(weights, |sums| {
        let plan = Varying(Gemm::plain([1, inputs], outputs, outputs));
        long_gemm(plan, [inputs, samples], &narrow(x), &narrow(dy), sums, Start::Existing);
    }));
}

#[test]
fn matrix_products() {
    let sizes = Dice::many(1500).map(|mut dice| [dice.size(300), dice.size(700), dice.size(200)]);
    sizes.filter(|sizes| sizes.iter().product::<usize>() < 400_000).for_each(compare_products);
}

#[test]
fn matrix_products_in_blocks_and_in_stages() {
    [[49, 1100, 13], [5, 4500, 16], [4, 300, 150], [66, 16_400, 1], [2, 16_400, 67], [16_400, 3, 5]]
        .into_iter()
        .for_each(compare_products);
}

#[test]
fn products_of_one_sample() {
    let random = Dice::many(700).map(|mut dice| [dice.size(150), dice.size(300)]);
    for [inputs, outputs] in random.chain([[4500, 7], [5, 4500], [4100, 50]]) {
        let Trial { x, dy, y, dx, weights, bias, weight_gradient, .. } = &trial(dense(inputs, outputs), 1);
        let (plan, what) = (Varying(Matrix { inputs, outputs }), format!("{inputs} x {outputs}"));
        assert_gives!(format!("y of {what}"), y, |T| written::<T>(outputs, |y| {
            single::row_times_matrix(plan, &narrow(x), &narrow(weights), y, Start::Bias(&narrow(bias)));
        }));
        assert_gives!(format!("dx of {what}"), plus(x, dx), |T| after::<T>(x, |sums| {
            single::row_times_transpose(plan, &narrow(dy), &narrow(weights), sums, Start::Existing);
        }));
        assert_gives!(format!("dW of {what}"), plus(weights, weight_gradient), |T| after::<T>(weights, |sums| {
            single::add_outer_product(plan, &narrow(x), &narrow(dy), sums);
        }));
    }
}

/// A window that fits its padded input.
pub fn random_convolution(dice: &mut Dice, channels: [usize; 2], groups: usize) -> Convolution {
    let mut axis = || {
        let (taps, stride, dilation) = (dice.size(5), dice.size(3), dice.size(2));
        let (before, after) = (dice.size(4) - 1, dice.size(4) - 1);
        let axis = Slide { before, after, dilation, ..Slide::new(dice.size(14), taps, stride) };
        Slide { input: axis.input + axis.reach().saturating_sub(axis.padded()), ..axis }
    };
    Convolution { inputs: channels[0], outputs: channels[1], groups, rows: axis(), columns: axis() }
}

/// The place of each number of a batch in its padded copy, and the length of that.
fn padded_places(it: &Convolution, len: usize) -> (Vec<usize>, usize) {
    let Convolution { rows, columns, inputs, .. } = *it;
    let line = columns.input * inputs;
    let place = |at: usize| {
        let row = at / line / rows.input * rows.padded() + rows.before + at / line % rows.input;
        (row * columns.padded() + columns.before) * inputs + at % line
    };
    ((0..len).map(place).collect(), len / line / rows.input * rows.padded() * columns.padded() * inputs)
}

pub fn padded(it: &Convolution, x: &[f64]) -> Vec<f64> {
    let (places, len) = padded_places(it, x.len());
    let mut padded = vec![0.0; len];
    places.iter().zip(x).for_each(|(&place, &x)| padded[place] = x);
    padded
}

fn compare_direct(it: Convolution, samples: usize) {
    let Trial { x, dy, y, weights, bias, weight_gradient, .. } = &trial(it, samples);
    let (x, pixels) = (padded(&it, x), y.len() / it.outputs);
    assert_gives!(format!("y of {samples} of {it:?}"), y, |T| written::<T>(y.len(), |y| {
        let plan = Varying(direct::outputs(&it));
        gemm(plan, [pixels, it.fan_in()], &narrow(&x), &narrow(weights), y, Start::Bias(&narrow(bias)));
    }));
    assert_gives!(format!("dW of {samples} of {it:?}"), plus(weights, weight_gradient), |T| after::<T>(
        weights,
        |sums| {
            let (plan, x, dy) = (direct::weight_gradient(&it), narrow(&x), narrow(dy));
            for stage in plan.stages(pixels).each() {
                gemm_from(Varying(plan), [it.fan_in(), stage.end], stage.start, &x, &dy, sums, Start::Existing);
            }
        }
    ));
}

#[test]
fn products_over_windows() {
    for mut dice in Dice::many(700) {
        let channels = [dice.size(20), dice.size(70)];
        compare_direct(random_convolution(&mut dice, channels, 1), dice.size(4));
    }
}

#[test]
fn a_stage_may_end_within_a_line_or_a_sample() {
    for (height, width, samples) in [(90, 7, 40), (31, 101, 7), (25, 301, 3), (1, 17_001, 2)] {
        compare_direct(convolution([1, 2], [[height, 1], [width, 2]], [1, 0, 1, 1]), samples);
    }
    compare_direct(convolution([2, 1], [[70, 1], [90, 1]], [1, 0, 1, 1]), 3);
}

#[test]
fn depthwise_convolutions() {
    let random = Dice::many(500).map(|mut dice| {
        let channels = dice.size(70);
        (random_convolution(&mut dice, [channels; 2], channels), dice.size(4))
    });
    for (it, samples) in random.chain([(convolution([3, 3], [[23, 3], [31, 3]], [1, 1, 1, 3]), 4)]) {
        let Trial { x, dy, y, dx, weights, bias, weight_gradient, .. } = &trial(it, samples);
        let (plan, what, padded) = (Varying(it), format!("{samples} of {it:?}"), padded(&it, x));
        assert_gives!(format!("y of {what}"), y, |T| written::<T>(y.len(), |y| {
            let plan = Varying(depthwise::Depthwise { sizes: it, epilogue: Epilogue::NONE });
            depthwise::forward(plan, &narrow(x), &narrow(weights), &Operands::of_bias(&narrow(bias)), y);
        }));
        assert_gives!(format!("dW of {what}"), plus(weights, weight_gradient), |T| after::<T>(weights, |sums| {
            depthwise::add_weight_gradient(plan, &narrow(&padded), &narrow(dy), sums, &mut unset(weights.len()));
        }));
        let (places, len) = padded_places(&it, x.len());
        assert_gives!(format!("dx of {what}"), dx, |T| {
            let mut sums: Vec<T> = vec![0.0; len];
            depthwise::add_input_gradient(plan, &narrow(dy), &narrow(weights), &mut sums);
            places.iter().map(|&place| sums[place]).collect()
        });
    }
}

#[test]
fn gradients_from_picks() {
    let random = Dice::many(700).map(|mut dice| {
        let channels = [dice.size(20), dice.size(40)];
        (random_convolution(&mut dice, channels, 1), dice.size(3))
    });
    let suits = |(it, _): &(Convolution, usize)| it.takes_picks() && it.rows.output() * it.columns.output() >= 3;
    let in_blocks = (convolution([1, 2], [[33, 3], [35, 3]], [1, 0, 1, 1]), 2);
    let in_stages = (convolution([1, 2], [[4, 3], [5, 3]], [1, 0, 1, 1]), 300);
    let cases: Vec<_> = random.filter(suits).chain([in_blocks, in_stages]).collect();
    assert!(cases.len() > 10 && cases.iter().all(suits));
    for (it, samples) in cases {
        let (sparse, what) = (Sparse::new(it, samples), format!("{samples} of {it:?}"));
        let Trial { x, dx, weights, weight_gradient, .. } = &sparse.trial;
        assert_gives!(format!("dx of {what}"), dx, |T| written::<T>(dx.len(), |dx| sparse.with_picks(|picked| {
            sparse::input_gradient(Varying(it), picked, &narrow(weights), dx, &mut unset(sparse::scratch(&it)));
        })));
        let (x, expected) = (padded(&it.extended(), x), plus(weights, weight_gradient));
        assert_gives!(format!("dW of {what}"), expected, |T| after::<T>(weights, |sums| sparse.with_picks(|picked| {
            sparse::add_weight_gradient(Varying(it), &narrow(&x), picked, sums, &mut unset(sparse::scratch(&it)));
        })));
    }
}

#[test]
fn column_sums_and_transposes() {
    let random = Dice::many(400).map(|mut dice| [dice.size(150), dice.size(100)]);
    let few_channels = (2..=4).flat_map(|channels| [[channels, 77], [77, channels]]);
    for [height, width] in random.chain(few_channels).chain([[16_390, 3], [520, 531]]) {
        let (values, before, what) = (noise("x", height * width), noise("sums", width), format!("{height} x {width}"));
        let columns = transposed(&values, [height, width]);
        let sums: Vec<f64> = columns.chunks(height).map(|column| column.iter().sum()).collect();
        assert_gives!(format!("sums of {what}"), plus(&before, &sums), |T| after::<T>(&before, |sums| {
            rows::add_rows(Varying(width), &narrow(&values), sums);
        }));
        assert_gives!(format!("transpose of {what}"), columns, |T| written::<T>(values.len(), |columns| {
            transpose::transpose_each(&narrow(&values), [height, width], columns);
        }));
    }
}
