//! A fused layer as the separate plain loops that it stands for, in `f64`.

use crate::naive::Trial;
use shapewise::__kernel::Pool;
use shapewise::__kernel::fused::{Form, Fused};
use shapewise::__kernel::gemm::{Operands, Piecewise};

/// The weights are in rows. The scale and the bias are both applied, unless they are empty.
pub fn naive_fused(it: &Fused, x: &[f64], weights: &[f64], operands: Operands<f64>) -> Vec<f64> {
    let mut trial = Trial::new(it.layer.sizes);
    (trial.weights, trial.bias) = (weights.to_vec(), vec![0.0; trial.it.outputs]);
    let (inputs, outputs) = (vec![0.0; trial.input_len()], vec![0.0; trial.output_len()]);
    let mut y = if let Form::Transposed = it.layer.form {
        x.chunks(outputs.len()).for_each(|x| trial.push(&inputs, x));
        trial.dx
    } else {
        x.chunks(inputs.len()).for_each(|x| trial.push(x, &outputs));
        trial.y
    };
    let Operands { scale, bias, skip, coefficients: [first, second] } = operands;
    for (index, y) in y.iter_mut().enumerate() {
        let channel = index % it.layer.channels();
        *y = *y * scale.get(channel).unwrap_or(&1.0)
            + bias.get(channel).unwrap_or(&0.0)
            + skip.get(index).unwrap_or(&0.0);
        *y = match it.epilogue.activation {
            Piecewise::Relu if *y < 0.0 => 0.0,
            Piecewise::LeakyRelu if *y < 0.0 => first * *y,
            Piecewise::Clamp => y.clamp(first, second),
            _ => *y,
        };
    }
    it.pool.map_or(y.clone(), |pool| maxima(pool, &y))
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
