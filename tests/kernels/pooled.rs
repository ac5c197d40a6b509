//! A convolution and its max pool as one pass, on random sizes and on constant ones.

use crate::layer_sizes::scratch;
use crate::naive::{Trial, convolution};
use crate::support::narrow;
use crate::{Dice, instruction_sets, written};
use shapewise::__kernel::conv::pooled::{self, Pooled, PooledGeometry};
use shapewise::__kernel::{Convolution, Geometry, Method, Pool, Slide, Varying};

/// Each axis of the pool is its window and its stride.
const fn pool(it: &Convolution, [rows, columns]: [[usize; 2]; 2]) -> Pool {
    let rows = Slide::new(it.rows.output(), rows[0], rows[1]);
    let columns = Slide::new(it.columns.output(), columns[0], columns[1]);
    Pool { channels: it.outputs, rows, columns, counts_padding: true }
}

/// The largest number under each window, or NaN if there is one.
fn maxima(Pool { channels, rows, columns, .. }: Pool, y: &[f64]) -> Vec<f64> {
    let mut maxima = Vec::new();
    for y in y.chunks(rows.input * columns.input * channels) {
        for output in 0..rows.output() * columns.output() * channels {
            let (pixel, channel) = (output / channels, output % channels);
            let (top, left) = (pixel / columns.output() * rows.stride, pixel % columns.output() * columns.stride);
            let under = (0..rows.taps * columns.taps).map(|tap| {
                y[((top + tap / columns.taps) * columns.input + left + tap % columns.taps) * channels + channel]
            });
            maxima.push(under.reduce(|best, next| if next > best || next.is_nan() { next } else { best }).unwrap());
        }
    }
    maxima
}

#[test]
fn any_sizes() {
    for mut dice in Dice::many(300) {
        let windows = [(); 2].map(|()| dice.size(4)).map(|taps| [taps, taps + dice.size(2) - 1]);
        let [rows, columns] = windows.map(|[taps, _]| {
            let axis = Slide { dilation: dice.size(2), ..Slide::new(0, dice.size(5), dice.size(3)) };
            Slide { input: axis.reach() + (taps - 1) * axis.stride + dice.between(0, 12), ..axis }
        });
        let it = Convolution { inputs: dice.size(5), outputs: dice.size(70), groups: 1, rows, columns };
        let (both, samples, mut trial) =
            (Pooled { convolution: it, pool: pool(&it, windows) }, dice.size(3), Trial::new(it));
        trial.grow_to(samples);
        let (Trial { x, weights, bias, .. }, expected) = (&trial, maxima(both.pool, &trial.y));
        assert_gives!(format!("{samples} of {both:?}"), expected, |T| written::<T>(expected.len(), |y| {
            pooled::maxima(
                Varying(both),
                &narrow(x),
                &narrow(weights),
                &narrow(bias),
                y,
                &mut scratch(both.scratch(), samples),
            );
        }));
    }
}

fn compare<G: PooledGeometry>(method: Method) {
    let (both, mut trial) = (Pooled { convolution: G::CONVOLUTION, pool: G::POOL }, Trial::new(G::CONVOLUTION));
    assert!(both.pays() && both.convolution.method() == method);
    for samples in [1, 3] {
        trial.grow_to(samples);
        let (Trial { x, weights, bias, .. }, expected) = (&trial, maxima(G::POOL, &trial.y));
        assert_gives!(format!("{samples} samples"), expected, |T| written(expected.len(), |y| {
            pooled::forward::<G, T>(
                &narrow(x),
                &narrow(weights),
                &narrow(bias),
                y,
                &mut scratch(both.scratch(), samples),
            );
        }));
    }

    // A NaN wins wherever it lies in a window, and spoils no other.
    let (mut x, dy, mut trial) =
        (trial.x[..trial.input_len()].to_vec(), vec![0.0; trial.output_len()], Trial::new(trial.it));
    let Convolution { inputs, rows, columns, .. } = trial.it;
    x[(rows.input / 2 * columns.input + columns.input / 3) * inputs] = f64::NAN;
    trial.push(&x, &dy);
    let expected: Vec<bool> = maxima(G::POOL, &trial.y).iter().map(|value| value.is_nan()).collect();
    assert!(expected.contains(&true));
    let kernel = || {
        written(expected.len(), |y| {
            pooled::forward::<G, f32>(&narrow(&x), &narrow(&trial.weights), &[], y, &mut scratch(both.scratch(), 1));
        })
    };
    for (set, y) in instruction_sets::on_each(kernel) {
        assert_eq!(y.iter().map(|value| value.is_nan()).collect::<Vec<_>>(), expected, "{set:?}");
    }
}

macro_rules! layers {
    ($($test:ident: $channels:expr, $axes:expr, $settings:expr, $windows:expr, $method:ident;)*) => {$(
        #[test]
        fn $test() {
            struct Layers;
            impl Geometry for Layers {
                const CONVOLUTION: Convolution = convolution($channels, $axes, $settings);
            }
            impl PooledGeometry for Layers {
                const POOL: Pool = pool(&Self::CONVOLUTION, $windows);
            }
            compare::<Layers>(Method::$method);
        }
    )*};
}

// The channels; each axis and its window; the stride, padding, dilation and groups; the pool; the method.
layers! {
    strided_to_3: [1, 3], [[41, 5], [71, 5]], [4, 0, 1, 1], [[2, 2], [2, 2]], Direct;
    padded_to_7: [3, 7], [[11, 3], [13, 3]], [1, 1, 1, 1], [[2, 2], [2, 2]], Direct;
    dilated_signal_to_13: [2, 13], [[1, 1], [131, 3]], [1, 0, 2, 1], [[1, 1], [4, 4]], Direct;
    odd_window_to_35: [2, 35], [[17, 2], [12, 3]], [1, 0, 1, 1], [[3, 3], [3, 3]], Direct;
    odd_sides_to_33: [17, 33], [[17, 3], [19, 3]], [1, 0, 1, 1], [[2, 2], [2, 2]], Winograd;
}
