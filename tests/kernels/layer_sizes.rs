//! The passes of `Dense` and `Conv`, on sizes that leave a remainder in every tile.
//!
//! The sizes are constants, as a layer's are, so a release build compiles the small ones as it does for a user.

use crate::naive::{Trial, convolution, dense};
use crate::support::{narrow, noise};
use crate::{after, is_emulated, plus, sparse, unset, written};
use shapewise::__kernel::conv;
use shapewise::__kernel::reduce::rows::{Channels, add_rows};
use shapewise::__kernel::{By, Convolution, Fixed, Geometry, Method, PANEL, Sizes, Start, dense};
use shapewise::layer::Scratch;
use shapewise::{Real, Shape1};

fn each_batch(it: Convolution, batches: &[usize], compare: impl Fn(&Trial, &str)) {
    let mut trial = Trial::new(it);
    for &samples in batches.iter().filter(|&&samples| samples <= 7 || !is_emulated()) {
        trial.grow_to(samples);
        compare(&trial, &format!("{samples} samples"));
    }
}

/// Lays out weights as a dense layer stores them.
pub fn stored<W: Sizes, T: Copy>(weights: &[T]) -> Vec<T> {
    let width = if W::IS_IN_PANELS { PANEL } else { W::OUTPUTS };
    let panel = |first| weights.chunks(W::OUTPUTS).flat_map(move |row| &row[first..W::OUTPUTS.min(first + width)]);
    (0..W::OUTPUTS).step_by(width).flat_map(panel).copied().collect()
}

fn compare_dense<const INPUTS: usize, const OUTPUTS: usize>(is_in_panels: bool) {
    assert_eq!(By::<INPUTS, OUTPUTS>::IS_IN_PANELS, is_in_panels);
    each_batch(dense(INPUTS, OUTPUTS), &[1, 2, 3, 7, 13, 33, 50], |trial, what| {
        let Trial { x, dy, y, dx, bias, .. } = trial;
        let [weights, gradient] =
            [&trial.weights, &trial.weight_gradient].map(|it| stored::<By<INPUTS, OUTPUTS>, _>(it));
        assert_gives!(format!("y of {what}"), y, |T| written(y.len(), |y| {
            dense::multiply::<By<INPUTS, OUTPUTS>, T>(&narrow(x), &narrow(&weights), y, Start::Bias(&narrow(bias)));
        }));
        assert_gives!(format!("dx of {what}"), dx, |T| written(dx.len(), |dx| {
            dense::multiply_by_transpose::<By<INPUTS, OUTPUTS>, T>(&narrow(dy), &narrow(&weights), dx);
        }));
        assert_gives!(format!("dW of {what}"), plus(&weights, &gradient), |T| after(&weights, |sums| {
            dense::add_outer_products::<By<INPUTS, OUTPUTS>, T>(&narrow(x), &narrow(dy), sums);
        }));
        assert_gives!(format!("db of {what}"), plus(bias, &trial.bias_gradient), |T| after::<T>(bias, |sums| {
            add_rows(Fixed::<Channels<Shape1<OUTPUTS>>>::PLAN, &narrow(dy), sums);
        }));
    });
}

const PANELS: bool = true;
const ROWS: bool = false;

macro_rules! dense {
    ($($test:ident: $inputs:literal -> $outputs:literal in $layout:ident;)*) => {$(
        #[test]
        fn $test() {
            compare_dense::<$inputs, $outputs>($layout);
        }
    )*};
}

dense! {
    dense_1_1: 1 -> 1 in ROWS;
    dense_1_37: 1 -> 37 in ROWS;
    dense_5_1: 5 -> 1 in ROWS;
    dense_131_1: 131 -> 1 in ROWS;
    dense_2_3: 2 -> 3 in ROWS;
    dense_13_7: 13 -> 7 in ROWS;
    dense_84_10: 84 -> 10 in ROWS;
    dense_16_16: 16 -> 16 in ROWS;
    dense_20_8: 20 -> 8 in ROWS;
    dense_21_1: 21 -> 1 in ROWS;
    dense_7_101: 7 -> 101 in ROWS;
    dense_31_17: 31 -> 17 in ROWS;
    dense_293_47: 293 -> 47 in PANELS;
    dense_64_64: 64 -> 64 in ROWS;
    dense_257_83: 257 -> 83 in PANELS;
    dense_3_300: 3 -> 300 in ROWS;
    dense_300_2: 300 -> 2 in ROWS;
    dense_61_208: 61 -> 208 in PANELS;
    dense_283_49: 283 -> 49 in PANELS;
    dense_149_263: 149 -> 263 in PANELS;
    dense_600_13: 600 -> 13 in ROWS;
    dense_4099_3: 4099 -> 3 in ROWS;
    dense_3_4099: 3 -> 4099 in ROWS;
}

pub fn scratch<T: Real>(scratch: Scratch, samples: usize) -> Vec<T> {
    unset(samples * scratch.per_sample + scratch.shared)
}

fn compare_convolution<G: Geometry>(method: Method) {
    let it = G::CONVOLUTION;
    assert_eq!(it.method(), method);
    each_batch(it, &[1, 2, 3, 7, 13, 33], |trial, what| {
        let (Trial { x, dy, y, dx, weights, bias, .. }, samples) = (trial, trial.samples());
        assert_gives!(format!("y of {what}"), y, |T| written(y.len(), |y| {
            let scratch = &mut scratch(it.forward_scratch(), samples);
            conv::forward::<G, T>(&narrow(x), &narrow(weights), &narrow(bias), y, scratch);
        }));
        assert_gives!(format!("dx of {what}"), dx, |T| written(dx.len(), |dx| {
            conv::input_gradient::<G, T>(
                &narrow(dy),
                &narrow(weights),
                dx,
                &mut scratch(it.backward_scratch(), samples),
            );
        }));
        assert_gives!(format!("dW of {what}"), plus(weights, &trial.weight_gradient), |T| after(weights, |sums| {
            conv::add_weight_gradient::<G, T>(
                &narrow(x),
                &narrow(dy),
                sums,
                &mut scratch(it.backward_scratch(), samples),
            );
        }));
    });
}

fn compare_sparse<G: Geometry>() {
    let (it, samples) = (G::CONVOLUTION, 3);
    assert!(it.takes_picks());
    let sparse = sparse::Sparse::new(it, samples);
    let Trial { x, dx, weights, weight_gradient, .. } = &sparse.trial;
    assert_gives!("dx", dx, |T| written(dx.len(), |dx| sparse.with_picks(|picks| {
        conv::picked_input_gradient::<G, T>(picks, &narrow(weights), dx, &mut scratch(it.sparse_scratch(), samples));
    })));
    let before = noise("before", weights.len());
    assert_gives!("dW", plus(&before, weight_gradient), |T| after(&before, |sums| sparse.with_picks(|picks| {
        conv::add_picked_weight_gradient::<G, T>(&narrow(x), picks, sums, &mut scratch(it.sparse_scratch(), samples));
    })));
}

macro_rules! convolutions {
    ($(
        $test:ident: [$inputs:literal, $height:literal, $width:literal] -> $outputs:literal, [$rows:literal, $columns:literal],
        $settings:expr, $method:ident $(, $also:ident)?;
    )*) => {$(
        #[test]
        fn $test() {
            struct Layer;
            impl Geometry for Layer {
                const CONVOLUTION: Convolution =
                    convolution([$inputs, $outputs], [[$height, $rows], [$width, $columns]], $settings);
            }
            compare_convolution::<Layer>(Method::$method);
            $($also::<Layer>();)?
        }
    )*};
}

// The input, the output's channels and the window; the stride, padding, dilation and groups; the method.
convolutions! {
    conv_1_1: [1, 9, 37] -> 1, [3, 3], [1, 1, 1, 1], Direct;
    conv_1_4_strided: [1, 41, 100] -> 4, [5, 5], [4, 0, 1, 1], Direct, compare_sparse;
    conv_1_6: [1, 13, 28] -> 6, [5, 5], [1, 2, 1, 1], Direct, compare_sparse;
    conv_4_2_strided: [4, 5, 5] -> 2, [2, 2], [2, 0, 1, 1], Direct;
    conv_4_4: [4, 12, 12] -> 4, [2, 2], [1, 0, 1, 1], Direct;
    conv_3_32: [3, 11, 17] -> 32, [3, 3], [1, 1, 1, 1], Direct;
    conv_3_13_large_window: [3, 19, 23] -> 13, [7, 7], [3, 3, 1, 1], Direct;
    conv_6_16: [6, 9, 14] -> 16, [5, 5], [1, 0, 1, 1], Direct, compare_sparse;
    conv_7_19_dilated: [7, 9, 11] -> 19, [2, 3], [2, 2, 3, 1], Direct, compare_sparse;
    conv_11_3_one_row: [11, 1, 67] -> 3, [1, 5], [1, 0, 2, 1], Direct, compare_sparse;
    conv_5_7_one_output: [5, 4, 3] -> 7, [4, 3], [1, 0, 1, 1], Direct;
    conv_2_5_padded_past_window: [2, 3, 2] -> 5, [2, 1], [1, 3, 1, 1], Direct;
    conv_16_16_wide: [16, 13, 11] -> 16, [3, 3], [1, 1, 1, 1], Direct;
    conv_17_33_wide: [17, 17, 19] -> 33, [3, 3], [1, 0, 1, 1], Winograd, compare_sparse;
    conv_32_64_wide: [32, 7, 9] -> 64, [3, 3], [1, 1, 1, 1], Winograd;
    conv_16_32_wide: [16, 15, 16] -> 32, [3, 3], [1, 1, 1, 1], Winograd, compare_sparse;
    conv_32_96_grouped: [32, 5, 9] -> 96, [2, 2], [2, 0, 1, 2], Direct;
    conv_70_47_wide: [70, 7, 9] -> 47, [3, 3], [1, 1, 1, 1], Winograd;
    conv_29_31_wide: [29, 10, 11] -> 31, [3, 3], [1, 2, 1, 1], Winograd;
    conv_23_70_strided: [23, 9, 8] -> 70, [3, 3], [2, 1, 1, 1], Direct;
    conv_130_29_pointwise: [130, 3, 5] -> 29, [1, 1], [1, 0, 1, 1], Direct;
    conv_19_67_pointwise_strided: [19, 7, 6] -> 67, [1, 1], [2, 0, 1, 1], Direct;
    conv_15_21_grouped: [15, 6, 7] -> 21, [3, 2], [1, 1, 1, 3], Direct;
    conv_37_depthwise: [37, 7, 9] -> 37, [3, 3], [1, 1, 1, 37], Depthwise;
    conv_8_depthwise_strided: [8, 12, 13] -> 8, [5, 3], [2, 2, 2, 8], Depthwise;
    conv_1_2_window_in_stages: [1, 130, 129] -> 2, [131, 130], [1, 1, 1, 1], Direct;
    conv_170_3_long_window: [170, 5, 6] -> 3, [5, 5], [1, 0, 1, 1], Direct;
}
