//! Convolution and its gradients as plain loops in `f64`. A dense layer is a convolution of one pixel.
//!
//! Pictures are `[row][column][channel]` and weights are `[row][column][input][output]`, as in the kernels.
#![allow(dead_code, reason = "each test target uses a part")]

use crate::support::noise;
use shapewise::__kernel::{Convolution, Slide};

/// Each axis is its length and the window's. The settings are the stride, padding, dilation and groups.
pub const fn convolution(channels: [usize; 2], axes: [[usize; 2]; 2], settings: [usize; 4]) -> Convolution {
    const fn slide([input, taps]: [usize; 2], [stride, pad, dilation, _]: [usize; 4]) -> Slide {
        Slide { before: pad, after: pad, dilation, ..Slide::new(input, taps, stride) }
    }
    let (rows, columns) = (slide(axes[0], settings), slide(axes[1], settings));
    Convolution { inputs: channels[0], outputs: channels[1], groups: settings[3], rows, columns }
}

pub const fn dense(inputs: usize, outputs: usize) -> Convolution {
    convolution([inputs, outputs], [[1, 1]; 2], [1, 0, 1, 1])
}

/// A batch, and what should come of it.
pub struct Trial {
    pub it: Convolution,
    pub weights: Vec<f64>,
    pub bias: Vec<f64>,
    pub x: Vec<f64>,
    pub dy: Vec<f64>,
    pub y: Vec<f64>,
    pub dx: Vec<f64>,
    pub weight_gradient: Vec<f64>,
    pub bias_gradient: Vec<f64>,
}

impl Trial {
    /// A batch of no samples.
    pub fn new(it: Convolution) -> Self {
        let (weights, bias) = (noise("weights", it.weight_count()), noise("bias", it.outputs));
        let (weight_gradient, bias_gradient) = (vec![0.0; weights.len()], vec![0.0; bias.len()]);
        Self { it, weights, bias, x: vec![], dy: vec![], y: vec![], dx: vec![], weight_gradient, bias_gradient }
    }

    pub fn input_len(&self) -> usize {
        self.it.rows.input * self.it.columns.input * self.it.inputs
    }

    pub fn output_len(&self) -> usize {
        self.it.rows.output() * self.it.columns.output() * self.it.outputs
    }

    pub fn samples(&self) -> usize {
        self.x.len() / self.input_len()
    }

    /// Adds random samples until there are so many.
    pub fn grow_to(&mut self, samples: usize) {
        for sample in self.samples()..samples {
            self.push(
                &noise(&format!("{sample} x"), self.input_len()),
                &noise(&format!("{sample} dy"), self.output_len()),
            );
        }
    }

    pub fn push(&mut self, x: &[f64], dy: &[f64]) {
        let Convolution { inputs, outputs, groups, rows, columns } = self.it;
        let (group_inputs, group_outputs, width) = (inputs / groups, outputs / groups, columns.output());
        let source = |axis: Slide, place: usize, tap: usize| {
            (place * axis.stride + tap * axis.dilation).checked_sub(axis.before).filter(|&at| at < axis.input)
        };
        let (mut y, mut dx) = (self.bias.repeat(dy.len() / outputs), vec![0.0; x.len()]);
        let (weights, weight_gradient, dx_sums) = (&self.weights[..], &mut self.weight_gradient[..], &mut dx[..]);
        for (place, (y, dy)) in y.chunks_mut(outputs).zip(dy.chunks(outputs)).enumerate() {
            self.bias_gradient.iter_mut().zip(dy).for_each(|(sum, dy)| *sum += dy);
            for tap in 0..rows.taps * columns.taps {
                let Some(row) = source(rows, place / width, tap / columns.taps) else { continue };
                let Some(column) = source(columns, place % width, tap % columns.taps) else { continue };
                for channel in 0..inputs {
                    let input = (row * columns.input + column) * inputs + channel;
                    let first_weight = (tap * group_inputs + channel % group_inputs) * outputs;
                    let mut output = channel / group_inputs * group_outputs;
                    let end = output + group_outputs;
                    // Without optimisation, `while` is several times as fast as `for`.
                    while output < end {
                        let weight = first_weight + output;
                        y[output] += x[input] * weights[weight];
                        dx_sums[input] += dy[output] * weights[weight];
                        weight_gradient[weight] += dy[output] * x[input];
                        output += 1;
                    }
                }
            }
        }
        self.x.extend(x);
        self.dy.extend(dy);
        self.y.extend(y);
        self.dx.extend(dx);
    }
}

/// Transposes each of some matrices that lie end to end.
pub fn transposed(values: &[f64], [rows, columns]: [usize; 2]) -> Vec<f64> {
    let each =
        |matrix: &[f64]| (0..rows * columns).map(|to| matrix[to % rows * columns + to / rows]).collect::<Vec<_>>();
    values.chunks(rows * columns).flat_map(each).collect()
}
