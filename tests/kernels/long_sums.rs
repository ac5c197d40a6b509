//! Sums of a million products in `f32`, against the same sums in `f64`.
//!
//! Every channel holds the same numbers, so that one exact sum serves for many.

use crate::assert_on_each;
use crate::layer_sizes::scratch;
use crate::naive::{Trial, convolution};
use crate::support::{Data, MILLION};
use crate::{unset, written};
use shapewise::__kernel::conv::{self, add_picked_weight_gradient, add_weight_gradient, forward};
use shapewise::__kernel::{By, Convolution, Geometry, Method, Picks, Sizes, Start, Varying, dense, pool::place};

fn each_data(compare: impl Fn(Data, f64)) {
    [Data::Constant, Data::Offset].into_iter().for_each(|data| compare(data, data.product_tolerance()));
}

/// Each number so many times.
fn spread(values: &[f64], times: usize) -> Vec<f32> {
    let mut spread = Vec::with_capacity(values.len() * times);
    values.iter().for_each(|&value| spread.extend_from_slice(&[value as f32; 48][..times]));
    spread
}

fn repeated(values: &[f64], times: usize) -> Vec<f32> {
    spread(values, 1).repeat(times)
}

/// Two lists of a million numbers, and the sum of their products.
fn factors(data: Data) -> (Vec<f64>, Vec<f64>, f64) {
    let (a, b) = (data.values("a", MILLION), data.values("b", MILLION));
    let sum = a.iter().zip(&b).map(|(a, b)| a * b).sum();
    (a, b, sum)
}

#[test]
fn a_dense_layer_with_a_million_inputs() {
    fn compare<const OUTPUTS: usize>(data: Data, tolerance: f64) {
        let (x, column, sum) = factors(data);
        let panel = if By::<MILLION, OUTPUTS>::IS_IN_PANELS { 16 } else { OUTPUTS };
        let weights = [spread(&column, panel), spread(&column, OUTPUTS - panel)].concat();
        for samples in [1, 3] {
            let (x, len) = (repeated(&x, samples), samples * OUTPUTS);
            assert_on_each(&format!("{samples} x {OUTPUTS} of {data:?}"), &vec![sum; len], tolerance, &|| {
                written(len, |y| dense::multiply::<By<MILLION, OUTPUTS>, f32>(&x, &weights, y, Start::ZERO))
            });
        }
    }
    each_data(compare::<1>);
    each_data(compare::<19>);
}

#[test]
fn a_dense_layer_with_a_million_outputs() {
    fn compare<const INPUTS: usize>(data: Data, tolerance: f64) {
        let (dy, row, sum) = factors(data);
        let panel = if By::<INPUTS, MILLION>::IS_IN_PANELS { 16 } else { MILLION };
        let weights = row.chunks(panel).map(|row| repeated(row, INPUTS)).collect::<Vec<_>>().concat();
        for samples in [1, 3] {
            let (dy, len) = (repeated(&dy, samples), samples * INPUTS);
            assert_on_each(&format!("{samples} x {INPUTS} of {data:?}"), &vec![sum; len], tolerance, &|| {
                written(len, |dx| dense::multiply_by_transpose::<By<INPUTS, MILLION>, f32>(&dy, &weights, dx))
            });
        }
    }
    each_data(compare::<2>);
    each_data(compare::<48>);
}

#[test]
fn the_weight_gradient_of_a_million_samples() {
    fn compare<const INPUTS: usize, const OUTPUTS: usize>(data: Data, tolerance: f64) {
        let (x, dy, sum) = factors(data);
        let (x, dy) = (spread(&x, INPUTS), spread(&dy, OUTPUTS));
        assert_on_each(&format!("{INPUTS} x {OUTPUTS} of {data:?}"), &vec![sum; INPUTS * OUTPUTS], tolerance, &|| {
            let mut sums = vec![0.0; INPUTS * OUTPUTS];
            dense::add_outer_products::<By<INPUTS, OUTPUTS>, f32>(&x, &dy, &mut sums);
            sums
        });
    }
    each_data(compare::<3, 5>);
    each_data(compare::<1, 5>);
    each_data(compare::<3, 1>);
}

/// A 3x3 convolution with a million output pixels.
struct Large<const INPUTS: usize, const OUTPUTS: usize, const GROUPS: usize>;

impl<const INPUTS: usize, const OUTPUTS: usize, const GROUPS: usize> Geometry for Large<INPUTS, OUTPUTS, GROUPS> {
    const CONVOLUTION: Convolution = convolution([INPUTS, OUTPUTS], [[1026, 3]; 2], [1, 0, 1, GROUPS]);
}

/// The gradient of each weight of `G`, given that of each tap.
fn for_each_weight<G: Geometry>(taps: &Trial) -> Vec<f64> {
    taps.weight_gradient.iter().flat_map(|&sum| vec![sum; G::CONVOLUTION.weight_count() / 9]).collect()
}

fn compare_weight_gradient<G: Geometry>(method: Method, one_channel: &Trial, tolerance: f64) {
    let it = G::CONVOLUTION;
    assert_eq!(it.method(), method);
    let (x, dy) = (spread(&one_channel.x, it.inputs), spread(&one_channel.dy, it.outputs));
    assert_on_each(&format!("{method:?}"), &for_each_weight::<G>(one_channel), tolerance, &|| {
        let mut sums = vec![0.0; it.weight_count()];
        add_weight_gradient::<G, f32>(&x, &dy, &mut sums, &mut scratch(it.backward_scratch(), 1));
        sums
    });
}

fn compare_picked_gradient<G: Geometry>(one_channel: &Trial, tolerance: f64) {
    let it = G::CONVOLUTION;
    assert!(it.takes_picks() && it.outputs == 1);
    let (x, mut batch) = (spread(&one_channel.x, it.inputs), spread(&one_channel.dy, 1));
    batch.extend((0..MILLION).map(|pixel| place::<f32>(pixel / 1024, pixel % 1024)));
    let picks = Picks { batch: &batch, len: batch.len(), count: MILLION };
    assert_on_each("picks", &for_each_weight::<G>(one_channel), tolerance, &|| {
        let mut sums = vec![0.0; it.weight_count()];
        add_picked_weight_gradient::<G, f32>(&x, picks, &mut sums, &mut scratch(it.sparse_scratch(), 1));
        sums
    });
}

#[test]
fn the_weight_gradient_of_a_million_pixels() {
    each_data(|data, tolerance| {
        let mut one_channel = Trial::new(Large::<1, 1, 1>::CONVOLUTION);
        one_channel.push(&data.values("x", one_channel.input_len()), &data.values("dy", MILLION));
        compare_weight_gradient::<Large<1, 2, 1>>(Method::Direct, &one_channel, tolerance);
        compare_weight_gradient::<Large<4, 2, 2>>(Method::Direct, &one_channel, tolerance);
        compare_weight_gradient::<Large<2, 2, 2>>(Method::Depthwise, &one_channel, tolerance);
        compare_weight_gradient::<Large<16, 24, 1>>(Method::Winograd, &one_channel, tolerance);
        compare_picked_gradient::<Large<2, 1, 1>>(&one_channel, tolerance);
    });
}

#[test]
fn a_window_of_a_million_taps() {
    struct Whole;
    impl Geometry for Whole {
        const CONVOLUTION: Convolution = convolution([1, 2], [[1024, 1024]; 2], [1, 0, 1, 1]);
    }
    each_data(|data, tolerance| {
        let (x, filter, sum) = factors(data);
        let (x, weights) = (spread(&x, 1), spread(&filter, 2));
        assert_on_each(&format!("{data:?}"), &[sum; 2], tolerance, &|| {
            written(2, |y| {
                forward::<Whole, f32>(&x, &weights, &[], y, &mut scratch(Whole::CONVOLUTION.forward_scratch(), 1))
            })
        });
    });
}

#[test]
fn the_bias_gradient_of_a_million_samples_behind_a_max_pool() {
    for data in [Data::Constant, Data::Offset] {
        // Each sample has one gradient and its index, in the place of three gradients.
        let dy = data.values("dy", MILLION);
        let batch = spread(&dy, 3);
        assert_on_each(&format!("{data:?}"), &[dy.iter().sum()], 4e-7, &|| {
            let (picks, mut sum) = (Picks { batch: &batch, len: 3, count: 1 }, vec![0.0]);
            conv::add_picked_bias_gradient(Varying(1), picks, &mut sum, &mut unset(MILLION));
            sum
        });
    }
}
