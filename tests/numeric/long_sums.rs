//! Sums of a million terms in `f32`, against the same sums in `f64`. `tests/kernels` has the sums of products.

use crate::probes::{Gain, gradient};
use crate::support::{Data, MILLION, around, assert_close, flat, narrow, tensors, widen};
use shapewise::prelude::*;

/// A few units in the last place. PyTorch 2's sums, means and losses are off by 2e-7 to 6e-7 on the constant data.
const ROUNDING: f64 = 4e-7;

type Long = Shape1<MILLION>;
type Picture = Shape3<1, 1024, 1024>;

/// Runs a test on a stack that holds some tensors of a million numbers.
fn with_room(test: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        drop(std::thread::Builder::new().stack_size(256 << 20).spawn_scoped(scope, test).unwrap())
    });
}

fn each_data(test: impl Fn(Data, Vec<f64>) + Send) {
    with_room(move || {
        [Data::Constant, Data::Offset].into_iter().for_each(|data| test(data, data.values("x", MILLION)))
    });
}

fn tensor<S: TensorShape>(values: &[f64]) -> Tensor<S> {
    Tensor::try_from(&narrow(values)[..]).unwrap()
}

fn predict<N: Network>(x: &[f64]) -> Vec<f64> {
    flat(&[N::init(1).predict(&tensor(x))])
}

fn sum(values: &[f64]) -> f64 {
    values.iter().sum()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The mean and the variance.
fn statistics(values: &[f64]) -> [f64; 2] {
    let mean = sum(values) / values.len() as f64;
    [mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64]
}

#[test]
fn tensors_add_up() {
    each_data(|data, x| {
        let (total, long, what) = (sum(&x), tensor::<Long>(&x), format!("{data:?}"));
        let sums = [
            long.sum(),
            tensor::<Shape2<1, MILLION>>(&x).row_sums()[0],
            tensor::<Shape2<MILLION, 1>>(&x).column_sums()[0],
        ];
        assert_close(&format!("sums of {what}"), &widen(&sums), &[total; 3], ROUNDING);
        let means = [long.mean(), tensor::<Picture>(&x).avg_pool::<1024, 1024>()[0][0][0]];
        assert_close(&format!("means of {what}"), &widen(&means), &[total / MILLION as f64; 2], ROUNDING);
        assert_close(&format!("dot of {what}"), &[long.dot(&long).into()], &[dot(&x, &x)], ROUNDING);

        let doubled: Vec<f64> = x.iter().flat_map(|&x| [x, x]).collect();
        let product = long.matmul(&tensor::<Shape2<MILLION, 2>>(&doubled));
        assert_close(&format!("matmul of {what}"), &flat(&[product]), &[dot(&x, &x); 2], data.product_tolerance());
    });
}

#[test]
fn a_long_sum_stays_infinite() {
    network! { struct Net: Shape3<1, 30, 30> -> Shape1<1> { GlobalAvgPool } }
    let mut x = vec![1.0; 100_000];
    x[500] = f64::INFINITY;
    assert_eq!(predict::<Net>(&x[..900]), [f64::INFINITY]);
    assert_eq!(predict::<Net>(&[1e37; 900]), [f64::INFINITY]);
    with_room(|| assert_eq!(tensor::<Shape1<100_000>>(&x).sum(), f32::INFINITY));
}

#[test]
fn a_global_average() {
    network! { struct Net: Picture -> Shape1<1> { GlobalAvgPool } }
    each_data(|data, x| assert_close(&format!("{data:?}"), &predict::<Net>(&x), &[sum(&x) / MILLION as f64], ROUNDING));
}

#[test]
fn losses() {
    each_data(|data, x| {
        let (output, zeros, gradient) = (tensor::<Long>(&x), Tensor::<Long>::zeros(), &mut Tensor::zeros());
        let losses = [Mse.measure(&output, &zeros, gradient), Mae.measure(&output, &zeros, gradient)];
        assert_close(
            &format!("{data:?}"),
            &widen(&losses),
            &[dot(&x, &x), sum(&x)].map(|sum| sum / MILLION as f64),
            ROUNDING,
        );

        let shares: Vec<f64> = x.iter().map(|x| x / 4.0).collect();
        let expected = x.iter().map(|x| x.exp()).sum::<f64>().ln() * sum(&shares) - dot(&x, &shares);
        let loss = CrossEntropy.measure(&output, &tensor::<Long>(&shares), gradient);
        assert_close(&format!("cross-entropy of {data:?}"), &[loss.into()], &[expected], ROUNDING);
    });
}

/// The error of `exp` comes on top of the sum's. PyTorch's softmax is off by 4e-4 and 2e-6.
#[test]
fn softmax_and_its_logarithm() {
    network! { struct Odds: Long -> Long { Gain, Softmax } }
    network! { struct Logarithms: Long -> Long { Gain, LogSoftmax } }
    network! { struct OnlyOdds: Long -> Long { Softmax } }
    network! { struct OnlyLogarithms: Long -> Long { LogSoftmax } }
    each_data(|data, mut x| {
        x[0] = 4.5;
        let total: f64 = x.iter().map(|x| x.exp()).sum();
        let (odds, logarithms): (Vec<f64>, Vec<f64>) = x.iter().map(|x| (x.exp() / total, x - total.ln())).unzip();
        assert_close(&format!("softmax of {data:?}"), &predict::<OnlyOdds>(&x), &odds, 1e-6);
        assert_close(&format!("logarithms of {data:?}"), &predict::<OnlyLogarithms>(&x), &logarithms, 1e-6);

        // With no gradient of its own, the first input gets only its share of the sum over the others.
        let mut dy: Vec<f64> = data.values("dy", MILLION).iter().map(|dy| dy * MILLION as f64).collect();
        dy[0] = 0.0;
        let slopes = [
            gradient::<Odds, f32>(&[1.0; MILLION], &x, &dy)[0],
            gradient::<Logarithms, f32>(&[1.0; MILLION], &x, &dy)[0],
        ];
        for (slope, sum) in slopes.into_iter().zip([dot(&odds, &dy), sum(&dy)]) {
            assert_close(&format!("slope of {data:?}"), &[slope], &[-x[0] * odds[0] * sum], 2e-6);
        }
    });
}

#[test]
fn a_bias_gradient() {
    network! { struct Net: Picture -> Picture { Conv<1, 1, 1, 1> } }
    each_data(|data, dy| {
        assert_close(&format!("{data:?}"), &gradient::<Net, f32>(&[0.0; 2], &dy, &dy)[1..], &[sum(&dy)], ROUNDING);
    });
}

/// A step must measure the batch. `N` is a batch norm with a momentum of 1, whose channels get the same numbers.
fn assert_normalises<N: Network<Output = <N as Network>::Input>>(values: &[f64], channels: usize) {
    let [mean, variance] = statistics(values);
    // The layer keeps its mean as an `f32`, and measures from there.
    let kept = f64::from(mean as f32);
    let variance = variance + (mean - kept).powi(2);
    let x: Vec<f64> = values.iter().flat_map(|&value| std::iter::repeat_n(value, channels)).collect();
    let y: Vec<f64> = x.iter().map(|x| (x - kept) / (variance + 1e-5).sqrt()).collect();
    let (mut model, mut trainer, x, y) = (N::init(1), Trainer::new(Mse, Sgd::new(0.0)), tensors(&x), tensors(&y));
    // The first step moves the running variance from 1, and rounds it to the digits of that.
    let [_, squared_error] = [(); 2].map(|()| trainer.step(&mut model, &x, &y).unwrap());
    // Around 1e4, PyTorch's outputs are off by 1e-2.
    assert!(squared_error.sqrt() < 1e-6, "the outputs are off by {}", squared_error.sqrt());

    let measured = |name| model.to_weights().values::<f64>(name).unwrap()[0];
    assert_eq!(measured("0.running_mean"), kept);
    let unbiased = variance * values.len() as f64 / (values.len() - 1) as f64;
    assert_close("variance", &[measured("0.running_var")], &[unbiased], ROUNDING);
}

#[test]
fn batch_norm_measures_a_small_deviation_from_a_large_mean() {
    network! { struct Vectors: Shape1<4> -> Shape1<4> { BatchNorm<4, Momentum<1, 1>> } }
    network! { struct Pictures: Shape3<1, 100, 100> -> Shape3<1, 100, 100> { BatchNorm<1, Momentum<1, 1>> } }
    assert_normalises::<Vectors>(&around(1e4, 0.17, "x", 4096), 4);
    assert_normalises::<Pictures>(&around(1e4, 0.17, "x", 1_000_000), 1);
    assert_normalises::<Pictures>(&around(300.0, 1.7, "x", 1_000_000), 1);
    assert_normalises::<Pictures>(&Data::Constant.values("x", 1_000_000), 1);
}

#[test]
fn the_gradients_of_batch_norm() {
    network! { struct Net: Picture -> Picture { BatchNorm<1> } }
    each_data(|data, dy| {
        // Every term of the weight's gradient is positive where `dy` has the sign of `x`.
        let x: Vec<f64> = (0..MILLION).map(|pixel| if pixel % 2 == 0 { 0.75 } else { -0.75 }).collect();
        let signed: Vec<f64> = dy.iter().zip(&x).map(|(dy, x)| dy.copysign(*x)).collect();
        let sums = [gradient::<Net, f32>(&[0.0; 2], &x, &signed)[0], gradient::<Net, f32>(&[0.0; 2], &x, &dy)[1]];
        let expected = [dot(&x, &signed) / (0.75_f64 * 0.75 + 1e-5).sqrt(), sum(&dy)];
        assert_close(&format!("{data:?}"), &sums, &expected, ROUNDING);
    });
}

#[test]
fn layer_norm_of_a_long_row() {
    network! { struct Net: Long -> Long { LayerNorm<MILLION, NoAffine> } }
    with_room(|| {
        for x in [around(1e4, 0.17, "x", MILLION), Data::Constant.values("x", MILLION)] {
            let [mean, variance] = statistics(&x);
            let kept = f64::from(mean as f32);
            let deviation = (variance + (mean - kept).powi(2) + 1e-5).sqrt();
            assert_close(
                "y",
                &predict::<Net>(&x),
                &x.iter().map(|x| (x - kept) / deviation).collect::<Vec<_>>(),
                ROUNDING,
            );
        }
    });
}

/// PyTorch is off by 1e-2 and 2e-5.
#[test]
fn the_gradients_of_layer_norm_over_a_million_rows() {
    type Rows = Shape3<1, MILLION, 2>;
    network! { struct Net: Rows -> Rows { LayerNorm<2> } }
    each_data(|data, column| {
        let dy: Vec<f64> = column.iter().flat_map(|&dy| [dy, dy]).collect();
        let (total, z) = (sum(&column), 1.0 / (1.0_f64 + 1e-5).sqrt());
        let sums = gradient::<Net, f32>(&[0.0; 4], &[-1.0, 1.0].repeat(MILLION), &dy);
        assert_close(&format!("{data:?}"), &sums, &[-z * total, z * total, total, total], 2e-5);
    });
}
