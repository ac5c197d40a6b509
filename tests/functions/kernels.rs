//! The kernels against naive loops in `f64`, on awkward sizes and on each instruction set.

use crate::instruction_sets::on_each;
use crate::support::{Data, MILLION, around, assert_close, narrow, noise, widen};
use shapewise::__kernel::norm::columns::{self, Columns, Statistics};
use shapewise::__kernel::norm::rows::{self, Recorded, Rows};
use shapewise::__kernel::{Varying, activation::prelu, norm::scale::scale_columns};

const EPSILON: f32 = 1e-5;

/// The inputs of both passes, for some rows with a weight and a bias for each column.
struct Case {
    x: Vec<f32>,
    dy: Vec<f32>,
    weight: Vec<f32>,
    bias: Vec<f32>,
}

/// `y`, `dx`, and the gradients of the weight and the bias.
type Results<T> = [Vec<T>; 4];

impl Case {
    fn new(height: usize, width: usize) -> Self {
        let [x, dy] = ["x", "dy"].map(|name| narrow(&around(0.5, 2.0, name, height * width)));
        let [weight, bias] = ["weight", "bias"].map(|name| narrow(&noise(name, width)));
        Self { x, dy, weight, bias }
    }

    /// Outputs that spoil a result unless they are overwritten, and gradients to add to.
    fn blank(&self) -> Results<f32> {
        let (output, gradient) = (vec![f32::NAN; self.x.len()], vec![0.0; self.weight.len()]);
        [output.clone(), output, gradient.clone(), gradient]
    }

    /// A norm that measures the numbers of each group together, given the group of each index.
    fn naive_norm(&self, is_centred: bool, group_of: impl Fn(usize) -> usize) -> Results<f64> {
        let [x, dy, weight, bias] = [&self.x, &self.dy, &self.weight, &self.bias].map(|values| widen(values));
        let ([mut y, mut dx, mut dweight, mut dbias], width) = (self.blank().map(|it| widen(&it)), weight.len());
        let mut groups = vec![Vec::new(); group_of(x.len() - 1) + 1];
        (0..x.len()).for_each(|i| groups[group_of(i)].push(i));
        for group in &groups {
            let mean_of =
                |term: &dyn Fn(usize) -> f64| group.iter().map(|&i| term(i)).sum::<f64>() / group.len() as f64;
            let mean = if is_centred { mean_of(&|i| x[i]) } else { 0.0 };
            let deviation = (mean_of(&|i| (x[i] - mean).powi(2)) + f64::from(EPSILON)).sqrt();
            let z = |i: usize| (x[i] - mean) / deviation;
            let dz = |i: usize| weight[i % width] * dy[i];
            let mean_dz = if is_centred { mean_of(&dz) } else { 0.0 };
            let mean_dz_z = mean_of(&|i| dz(i) * z(i));
            for &i in group {
                y[i] = weight[i % width] * z(i) + bias[i % width];
                dx[i] = (dz(i) - mean_dz - z(i) * mean_dz_z) / deviation;
                dweight[i % width] += dy[i] * z(i);
                dbias[i % width] += dy[i];
            }
        }
        [y, dx, dweight, dbias]
    }

    fn norm_of_rows(&self, is_centred: bool) -> Results<f32> {
        let Self { x, dy, weight, bias } = self;
        let [mut y, mut dx, mut dweight, mut dbias] = self.blank();
        let plan = Varying(Rows { width: weight.len(), is_centred });
        let mut statistics = vec![[f32::NAN; 2]; x.len() / weight.len()];
        rows::normalise(plan, EPSILON, [weight, bias], x, &mut y, &mut statistics);
        rows::derive(plan, weight, Recorded { x, dy, statistics: &statistics }, &mut dx, [&mut dweight, &mut dbias]);
        [y, dx, dweight, dbias]
    }

    fn norm_of_columns(&self, sizes: Columns) -> Results<f32> {
        let Self { x, dy, weight, bias } = self;
        let [mut y, mut dx, mut dweight, mut dbias] = self.blank();
        let [mut mean, mut variance, mut scale, mut inverse] = [(); 4].map(|()| vec![f32::NAN; sizes.width]);
        columns::measure(Varying(sizes), x, &mut mean, &mut variance);
        columns::scales(Varying(()), weight, &variance, EPSILON, &mut scale);
        scale_columns(Varying(sizes.width), Some(x), [&mean, &scale, bias], f32::NEG_INFINITY, &mut y);

        columns::scales(Varying(()), &[], &variance, EPSILON, &mut inverse);
        let statistics = Statistics { mean: &mean, inverse: &inverse, relu: None };
        columns::sum_gradients(Varying(sizes.width), statistics, [x, dy], [&mut dweight, &mut dbias]);
        let (mut mean_dz_z, mut mean_dz) = (dweight.clone(), dbias.clone());
        columns::average_gradients(Varying(sizes), weight, x.len() / sizes.width, [&mut mean_dz_z, &mut mean_dz]);
        columns::derive_input(Varying(sizes.width), statistics, weight, [x, dy], [&mean_dz_z, &mean_dz], &mut dx);
        [y, dx, dweight, dbias]
    }
}

#[track_caller]
fn assert_gives(what: &str, expected: &Results<f64>, tolerance: f64, kernels: impl Fn() -> Results<f32>) {
    for (set, actual) in on_each(kernels) {
        for ((name, actual), expected) in ["y", "dx", "dweight", "dbias"].iter().zip(actual).zip(expected) {
            assert_close(&format!("{name} of {what} on {set:?}"), &widen(&actual), expected, tolerance);
        }
    }
}

#[test]
fn norms_of_rows() {
    for width in [3, 4, 7, 16, 17, 31, 63, 64, 65, 100, 129, 384, 2049] {
        for (height, is_centred) in [(1, true), (5, false), (16, true), (17, false), (35, true)] {
            let case = Case::new(height, width);
            let expected = case.naive_norm(is_centred, |index| index / width);
            assert_gives(&format!("{height} rows of {width}"), &expected, 2e-5, || case.norm_of_rows(is_centred));
        }
    }
}

#[test]
fn norms_of_columns() {
    for [channels, group, positions] in
        [[1, 1, 8], [3, 1, 8], [6, 3, 4], [7, 7, 2], [19, 1, 1], [34, 17, 1], [96, 3, 1]]
    {
        for height in [3, 4, 37, 260] {
            let (width, case) = (channels * positions, Case::new(height, channels * positions));
            let expected = case.naive_norm(true, |index| index % channels / group);
            let what = format!("{height} rows of {positions} × {channels} in groups of {group}");
            assert_gives(&what, &expected, 2e-5, || case.norm_of_columns(Columns { width, channels, group }));
        }
    }
}

#[test]
fn a_slope_for_each_channel() {
    for width in [1, 2, 7, 16, 19, 67] {
        for height in [1, 5, 300] {
            let case = Case::new(height, width);
            let (Case { x, dy, weight, .. }, mut expected) = (&case, case.blank().map(|values| widen(&values)));
            for i in 0..x.len() {
                let slope = if x[i] > 0.0 { 1.0 } else { f64::from(weight[i % width]) };
                expected[0][i] = slope * f64::from(x[i]);
                expected[1][i] = slope * f64::from(dy[i]);
                expected[2][i % width] += f64::from(dy[i]) * f64::from(x[i].min(0.0));
            }
            assert_gives(&format!("{height} rows of {width}"), &expected, 1e-5, || {
                let [mut y, mut dx, mut dweight, dbias] = case.blank();
                prelu::scale_where_negative(Varying(width), weight, [x, x], &mut y);
                prelu::scale_where_negative(Varying(width), weight, [x, dy], &mut dx);
                prelu::add_weight_gradient(Varying(width), [x, dy], &mut dweight);
                [y, dx, dweight, dbias]
            });
        }
    }
}

/// A few units in the last place.
const ROUNDING: f64 = 4e-7;

fn mean(terms: impl Iterator<Item = f64>) -> f64 {
    terms.sum::<f64>() / MILLION as f64
}

#[test]
fn a_group_of_a_million_numbers() {
    let x = around(1e4, 0.17, "x", MILLION);
    // The kernel keeps the mean as an `f32`, and measures from there.
    let centre = f64::from(mean(x.iter().copied()) as f32);
    let expected = [centre, mean(x.iter().map(|x| (x - centre).powi(2)))];
    for [width, channels] in [[8, 1], [1024, 1024], [MILLION, MILLION]] {
        let [mut means, mut variances] = [(); 2].map(|()| vec![f32::NAN; width]);
        columns::measure(
            Varying(Columns { width, channels, group: channels }),
            &narrow(&x),
            &mut means,
            &mut variances,
        );
        for (actual, expected) in [means[0], variances[0]].into_iter().zip(expected) {
            assert_close(&format!("rows of {width}"), &[actual.into()], &[expected], ROUNDING);
        }
    }
}

#[test]
fn a_million_squares_and_a_million_terms_of_a_slope() {
    for data in [Data::Constant, Data::Offset] {
        let values = data.values("x", MILLION);
        let mean_square = mean(values.iter().map(|x| x * x));
        let x: Vec<f32> = values.iter().map(|&x| -x as f32).collect();
        let (mut statistics, mut gradient) = ([[f32::NAN; 2]], [0.0]);
        let plan = Varying(Rows { width: MILLION, is_centred: false });
        rows::normalise(plan, 0.0, [&[], &[]], &x, &mut x.clone(), &mut statistics);
        assert_close("inverse", &[statistics[0][1].into()], &[mean_square.sqrt().recip()], ROUNDING);
        prelu::add_weight_gradient(Varying(1), [&x, &x], &mut gradient);
        assert_close("gradient", &widen(&gradient), &[mean_square * MILLION as f64], ROUNDING);
    }
}
