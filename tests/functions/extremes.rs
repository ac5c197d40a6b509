//! Zero, tiny, huge and negative inputs, against PyTorch.
//!
//! Each function has a slice of one network's input to itself, so that its NaN reaches no other.

use crate::fixture::recorded;
use crate::instruction_sets::on_each;
use crate::support::{assert_close, flat, noise, tensors, widen};
use shapewise::prelude::*;

/// The output and the input's gradient.
fn passes<N: Network>(x: &[f64], dy: &[f64]) -> [Vec<f64>; 2] {
    let (model, mut tape) = (N::init(1), Tape::boxed());
    let pass = model.forward(&mut tape, &tensors(x)[0]);
    let y = widen(pass.output().as_slice());
    [y, flat(&[pass.backward(&tensors(dy)[0], &mut Gradients::boxed())])]
}

/// Whether a number is the expected one to a part in 100,000, or to within `floor`. NaN and infinity must be the same.
fn agrees(actual: f64, expected: f64, floor: f64) -> bool {
    match expected.is_finite() {
        true => (actual - expected).abs() <= floor.max(1e-5 * expected.abs()),
        false => actual == expected || actual.is_nan() && expected.is_nan(),
    }
}

#[test]
fn functions_of_each_number() {
    const POINTS: usize = 29;
    const NAMES: [&str; 11] =
        ["selu", "softplus", "sharp softplus", "mish", "clamp", "floor", "exp", "log", "abs", "sqrt", "prelu"];
    network! {
        struct Net: (x: Shape2<11, POINTS>) -> Shape2<11, POINTS> {
            Slice<0, 1>(x), selu: Selu,
            Slice<1, 2>(x), softplus: Softplus,
            Slice<2, 3>(x), sharp: Softplus<5, 2>,
            Slice<3, 4>(x), mish: Mish,
            Slice<4, 5>(x), clamp: Clamp<-1, 2, 2>,
            Slice<5, 6>(x), floor: Clamp<-20>,
            first: Concat(selu, softplus, sharp, mish, clamp, floor),
            Slice<6, 7>(x), exp: Exp,
            Slice<7, 8>(x), log: Log,
            Slice<8, 9>(x), abs: Abs,
            Slice<9, 10>(x), sqrt: Sqrt,
            Slice<10, 11>(x), prelu: PRelu,
            Concat(first, exp, log, abs, sqrt, prelu),
        }
    }
    let [x, values, slopes] = ["x", "values", "slopes"].map(|name| recorded(&format!("extreme_functions.{name}")));
    for (set, [y, dx]) in on_each(|| passes::<Net>(&x, &vec![1.0; x.len()])) {
        for (index, &x) in x.iter().enumerate() {
            let what = format!("{} at {x:e} on {set:?}", NAMES[index / POINTS]);
            // `exp` gives zero in place of a subnormal number.
            let (value, slope) = (values[index], slopes[index]);
            assert!(agrees(y[index], value, 1e-39), "{what} is {:e}, but should be {value:e}", y[index]);
            // A slope that comes from the output has the rounding of that output.
            let is_right = !x.is_finite() || agrees(dx[index], slope, 2e-7);
            assert!(is_right, "the slope of {what} is {:e}, but should be {slope:e}", dx[index]);
        }
    }
}

#[test]
fn norms_and_softmax() {
    const WIDTH: usize = 19;
    const NAMES: [&str; 5] = ["layer norm", "rms norm", "instance norm", "softmax", "log softmax"];
    network! {
        struct Net: (x: Shape2<30, WIDTH>) -> Shape2<30, WIDTH> {
            Slice<0, 6>(x), layer: LayerNorm<WIDTH>,
            Slice<6, 12>(x), rms: RmsNorm<WIDTH>,
            Slice<12, 18>(x), instance: InstanceNorm<6>,
            Slice<18, 24>(x), softmax: Softmax<Axis<1>>,
            Slice<24, 30>(x), log: LogSoftmax<Axis<1>>,
            Concat(layer, rms, instance, softmax, log),
        }
    }
    let [x, values, slopes] = ["x", "values", "slopes"].map(|name| recorded(&format!("extreme_rows.{name}")));
    for (set, [y, dx]) in on_each(|| passes::<Net>(&x, &noise("dy", x.len()))) {
        for (quantity, actual, expected) in [("output", &y, &values), ("gradient", &dx, &slopes)] {
            for (row, (actual, expected)) in actual.chunks(WIDTH).zip(expected.chunks(WIDTH)).enumerate() {
                let what = format!("the {quantity} of {}, row {}, on {set:?}", NAMES[row / 6], row % 6);
                assert_close(&what, actual, expected, 1e-4);
            }
        }
    }
}

#[test]
fn the_logarithm_keeps_its_bound() {
    network! { struct Net: Shape1<250> -> Shape1<250> { Log } }
    // Every exponent, and then the numbers around 1, whose logarithms are smallest.
    let everywhere = (1..f32::MAX.to_bits()).step_by(85_549).take(25_000);
    let near_one = (0.5_f32.to_bits()..).step_by(671).take(25_000);
    let x: Vec<f64> = everywhere.chain(near_one).map(|bits| f32::from_bits(bits).into()).collect();
    let logarithms = || {
        let mut y = tensors(&x);
        Model::<Net>::new(0).predict_batch(&tensors(&x), &mut y);
        flat(&y)
    };
    for (set, y) in on_each(logarithms) {
        for (x, y) in x.iter().zip(y) {
            assert!((y - x.ln()).abs() <= 3e-7 * x.ln().abs(), "ln {x:e} is {y} on {set:?}, but should be {}", x.ln());
        }
    }
}
