//! `Dense` and `Conv` against plain loops, on sizes that leave a remainder in every tile.

use crate::support::{assert_close, flat, narrow, noise, tensors, widen};
use shapewise::Dims;
use shapewise::layer::{Backward, Forward, Layer, Name, Parameter};
use shapewise::prelude::*;

/// Multiplies each number by its own gain. Its gradient, `Σ x dx`, shows the input gradient of the layer after it.
struct Gain;

impl<In: Shape> Layer<In> for Gain {
    type Out = In;
    const NAME: Name = Name::new("Gain", &[]);
    const PARAMETERS: &[Parameter] = &[Parameter::new("gain", &[In::LEN])];

    fn forward<T: Real>(Forward { parameters, x, y, .. }: Forward<T>) {
        multiply(x, parameters.tensors::<1>()[0], y);
    }

    fn backward<T: Real>(Backward { parameters, x, dy, .. }: Backward<T>) {
        add_products(x, dy, parameters.gradients::<1>().unwrap()[0]);
    }
}

#[inline(never)]
fn multiply<T: Real>(x: &[T], gains: &[T], y: &mut [T]) {
    y.iter_mut().zip(x).zip(gains.iter().cycle()).for_each(|((y, &x), &gain)| *y = x * gain);
}

#[inline(never)]
fn add_products<T: Real>(x: &[T], dy: &[T], sums: &mut [T]) {
    (0..x.len()).for_each(|i| sums[i % sums.len()] += x[i] * dy[i]);
}

/// The loss whose gradient is the target.
struct Dot;

impl<S: TensorShape, T: Real> Loss<S, Tensor<S, T>, T> for Dot {
    fn measure(&self, _: &Tensor<S, T>, target: &Tensor<S, T>, gradient: &mut Tensor<S, T>) -> T {
        gradient.as_mut_slice().copy_from_slice(target.as_slice());
        T::ZERO
    }
}

/// A convolution. A dense layer is one with a single pixel.
struct Reference {
    input: Dims,
    output: Dims,
    window: [usize; 2],
    stride: usize,
    pad: usize,
    dilation: usize,
    groups: usize,
}

/// A batch and what should come of it.
struct Trial {
    samples: usize,
    x: Vec<f64>,
    dy: Vec<f64>,
    y: Vec<f64>,
    /// Those of the gains, weights and biases.
    gradients: [Vec<f64>; 3],
}

impl Reference {
    /// Visits each product of one sample, as the places of its output, input, gain and weight.
    fn each_product(&self, mut visit: impl FnMut([usize; 4])) {
        let Self { input, output, window, stride, pad, dilation, groups } = *self;
        let (inputs, taps) = (input.channels() / groups, window[0] * window[1]);
        let source =
            |place: usize, tap: usize, side| (place * stride + tap * dilation).checked_sub(pad).filter(|&at| at < side);
        for to in 0..output.len() {
            let (filter, place) = (to / output.positions(), to % output.positions());
            let first = filter / (output.channels() / groups) * inputs;
            for tap in 0..taps {
                let row = source(place / output.width(), tap / window[1], input.height());
                let column = source(place % output.width(), tap % window[1], input.width());
                let Some(pixel) = row.zip(column).map(|(row, column)| row * input.width() + column) else { continue };
                for channel in first..first + inputs {
                    let weight = (filter * inputs + channel - first) * taps + tap;
                    visit([to, channel * input.positions() + pixel, pixel * input.channels() + channel, weight]);
                }
            }
        }
    }

    fn trial(&self, parameters: &[f64], samples: usize) -> Trial {
        let (gains, rest) = parameters.split_at(self.input.len());
        let (weights, biases) = rest.split_at(rest.len() - self.output.channels());
        let (x, dy) = (noise("x", samples * self.input.len()), noise("dy", samples * self.output.len()));
        let (mut y, mut gradients) = (vec![0.0; dy.len()], [gains, weights, biases].map(|part| vec![0.0; part.len()]));
        for place in 0..y.len() {
            let filter = place / self.output.positions() % biases.len();
            y[place] = biases[filter];
            gradients[2][filter] += dy[place];
        }
        self.each_product(|[to, from, gain, weight]| {
            for sample in 0..samples {
                let (to, x) = (sample * self.output.len() + to, x[sample * self.input.len() + from]);
                y[to] += x * gains[gain] * weights[weight];
                gradients[0][gain] += dy[to] * x * weights[weight];
                gradients[1][weight] += dy[to] * x * gains[gain];
            }
        });
        Trial { samples, x, dy, y, gradients }
    }
}

impl Trial {
    /// `after` is the parameters with the whole gradient taken off.
    fn assert_gradients(&self, what: &str, before: &[f64], after: &[f64], tolerance: f64) {
        let mut changes = before.iter().zip(after).map(|(before, after)| before - after);
        for (name, expected) in ["input", "weight", "bias"].iter().zip(&self.gradients) {
            let actual: Vec<f64> = changes.by_ref().take(expected.len()).collect();
            assert_close(&format!("{what}: {name} gradient"), &actual, expected, tolerance);
        }
    }
}

fn compare<N: Network, T: Real>(parameters: &[f64], trials: &[Trial], tolerance: f64) {
    let mut model = Model::<N, T>::boxed(0);
    for trial in trials {
        let what = format!("{} samples of {}", trial.samples, std::any::type_name::<T>());
        let (x, dy) = (tensors(&trial.x), tensors::<N::Output, T>(&trial.dy));
        let mut y = tensors(&vec![f64::NAN; trial.y.len()]);
        model.set_parameters(&narrow(parameters)).unwrap();
        model.predict_batch(&x, &mut y);
        assert_close(&format!("{what}: output"), &flat(&y), &trial.y, tolerance);

        // Plain descent adds straight into the weights. Clipping makes it collect the gradient first.
        for largest_norm in [f64::INFINITY, 1e30] {
            model.set_parameters(&narrow(parameters)).unwrap();
            Trainer::new(Dot, Sgd::new(x.len() as f64).clip_norm(largest_norm)).step(&mut model, &x, &dy).unwrap();
            trial.assert_gradients(&what, parameters, &widen(&model.parameters()), tolerance);
        }
    }
}

fn compare_both<N: Network>(window: [usize; 2], [stride, pad, dilation, groups]: [usize; 4]) {
    let reference = Reference { input: N::Input::DIMS, output: N::Output::DIMS, window, stride, pad, dilation, groups };
    let parameters = noise("parameters", N::PARAMETER_COUNT);
    // An emulator is too slow for the larger batches.
    let batches: &[usize] =
        if std::env::var_os("SHAPEWISE_SMALL_BATCHES").is_some() { &[1, 2, 7] } else { &[1, 2, 3, 7, 13, 33] };
    let trials: Vec<_> = batches.iter().map(|&samples| reference.trial(&parameters, samples)).collect();
    compare::<N, f32>(&parameters, &trials, 1e-4);
    compare::<N, f64>(&parameters, &trials, 1e-12);
}

macro_rules! dense {
    ($($test:ident: $inputs:literal -> $outputs:literal;)*) => {$(
        #[test]
        fn $test() {
            network! { struct Net: Shape1<$inputs> -> Shape1<$outputs> { Gain, Dense<$inputs, $outputs> } }
            compare_both::<Net>([1, 1], [1, 0, 1, 1]);
        }
    )*};
}

dense! {
    dense_1_1: 1 -> 1;
    dense_1_37: 1 -> 37;
    dense_5_1: 5 -> 1;
    dense_131_1: 131 -> 1;
    dense_2_3: 2 -> 3;
    dense_13_7: 13 -> 7;
    dense_84_10: 84 -> 10;
    dense_16_16: 16 -> 16;
    dense_7_101: 7 -> 101;
    dense_31_17: 31 -> 17;
    dense_293_47: 293 -> 47;
    dense_64_64: 64 -> 64;
    dense_257_83: 257 -> 83;
    dense_3_300: 3 -> 300;
    dense_300_2: 300 -> 2;
    dense_61_208: 61 -> 208;
    dense_283_49: 283 -> 49;
    dense_149_263: 149 -> 263;
}

macro_rules! convolutions {
    ($(
        $test:ident: [$inputs:literal, $height:literal, $width:literal] -> $outputs:literal, [$rows:literal, $columns:literal],
        $stride:literal, $pad:literal, $dilation:literal, $groups:literal;
    )*) => {$(
        #[test]
        fn $test() {
            const fn side(input: usize, taps: usize) -> usize {
                (input + 2 * $pad - (taps - 1) * $dilation - 1) / $stride + 1
            }
            network! {
                struct Net: Shape3<$inputs, $height, $width>
                    -> Shape3<$outputs, { side($height, $rows) }, { side($width, $columns) }> {
                    Gain,
                    Conv<$inputs, $outputs, $rows, $columns, Stride<$stride>, Pad<$pad>, Dilation<$dilation>, Groups<$groups>>,
                }
            }
            compare_both::<Net>([$rows, $columns], [$stride, $pad, $dilation, $groups]);
        }
    )*};
}

// The input, the output's channels and the window; then the stride, padding, dilation and groups.
convolutions! {
    conv_1_1: [1, 9, 37] -> 1, [3, 3], 1, 1, 1, 1;
    conv_1_4_strided: [1, 41, 100] -> 4, [5, 5], 4, 0, 1, 1;
    conv_1_6: [1, 13, 28] -> 6, [5, 5], 1, 2, 1, 1;
    conv_4_2_strided: [4, 5, 5] -> 2, [2, 2], 2, 0, 1, 1;
    conv_4_4: [4, 12, 12] -> 4, [2, 2], 1, 0, 1, 1;
    conv_3_32: [3, 11, 17] -> 32, [3, 3], 1, 1, 1, 1;
    conv_3_13_large_window: [3, 19, 23] -> 13, [7, 7], 3, 3, 1, 1;
    conv_6_16: [6, 9, 14] -> 16, [5, 5], 1, 0, 1, 1;
    conv_7_19_dilated: [7, 9, 11] -> 19, [2, 3], 2, 2, 3, 1;
    conv_11_3_one_row: [11, 1, 67] -> 3, [1, 5], 1, 0, 2, 1;
    conv_5_7_one_output: [5, 4, 3] -> 7, [4, 3], 1, 0, 1, 1;
    conv_2_5_padded_past_window: [2, 3, 2] -> 5, [2, 1], 1, 3, 1, 1;
    conv_16_16_wide: [16, 13, 11] -> 16, [3, 3], 1, 1, 1, 1;
    conv_17_33_wide: [17, 17, 19] -> 33, [3, 3], 1, 0, 1, 1;
    conv_32_64_wide: [32, 7, 9] -> 64, [3, 3], 1, 1, 1, 1;
    conv_70_47_wide: [70, 7, 9] -> 47, [3, 3], 1, 1, 1, 1;
    conv_29_31_wide: [29, 10, 11] -> 31, [3, 3], 1, 2, 1, 1;
    conv_23_70_strided: [23, 9, 8] -> 70, [3, 3], 2, 1, 1, 1;
    conv_130_29_pointwise: [130, 3, 5] -> 29, [1, 1], 1, 0, 1, 1;
    conv_19_67_pointwise_strided: [19, 7, 6] -> 67, [1, 1], 2, 0, 1, 1;
    conv_15_21_grouped: [15, 6, 7] -> 21, [3, 2], 1, 1, 1, 3;
    conv_37_depthwise: [37, 7, 9] -> 37, [3, 3], 1, 1, 1, 37;
    conv_8_depthwise_strided: [8, 12, 13] -> 8, [5, 3], 2, 2, 2, 8;
}
