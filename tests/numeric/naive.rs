//! `Dense` and `Conv` in a network against plain loops, once for each method. `tests/kernels` has many more sizes.

use crate::probes::{Gain, gradient};
use crate::reference::{Trial, convolution, dense, transposed};
use crate::support::{assert_close, flat, narrow, tensors};
use shapewise::__kernel::{By, Convolution, Method, Sizes};
use shapewise::prelude::*;

/// `N` is a [`Gain`], and then the layer. Tensors and parameters have their channels first.
fn compare<N: Network, T: Real>(trial: &Trial, tolerance: f64) {
    let (it, what) = (trial.it, format!("{} samples of {}", trial.samples(), std::any::type_name::<T>()));
    let x = transposed(&trial.x, [trial.input_len() / it.inputs, it.inputs]);
    let [y, dy] = [&trial.y, &trial.dy].map(|batch| transposed(batch, [trial.output_len() / it.outputs, it.outputs]));
    let [weights, weight_gradient] = [&trial.weights, &trial.weight_gradient].map(|weights| {
        transposed(&transposed(weights, [it.fan_in(), it.outputs]), [it.rows.taps * it.columns.taps, it.group()[0]])
    });
    let mut gain_gradient = vec![0.0; trial.input_len()];
    (0..x.len()).for_each(|place| gain_gradient[place % trial.input_len()] += trial.x[place] * trial.dx[place]);
    let parameters = [&vec![1.0; trial.input_len()][..], &weights, &trial.bias].concat();

    let (mut model, mut outputs) = (Model::<N, T>::boxed(0), tensors(&vec![f64::NAN; y.len()]));
    model.set_parameters(&narrow(&parameters)).unwrap();
    model.predict_batch(&tensors(&x), &mut outputs);
    assert_close(&format!("{what}: output"), &flat(&outputs), &y, tolerance);

    let mut actual = &gradient::<N, T>(&parameters, &x, &dy)[..];
    for (name, expected) in [("input", &gain_gradient), ("weight", &weight_gradient), ("bias", &trial.bias_gradient)] {
        assert_close(
            &format!("{what}: {name} gradient"),
            actual.split_off(..expected.len()).unwrap(),
            expected,
            tolerance,
        );
    }
}

fn compare_both<N: Network>(it: Convolution) {
    let mut trial = Trial::new(it);
    // An emulator is too slow for the largest batch.
    let largest = if std::env::var_os("SHAPEWISE_SMALL_BATCHES").is_some() { 7 } else { 33 };
    for samples in [1, 2, largest] {
        trial.grow_to(samples);
        compare::<N, f32>(&trial, 1e-4);
        compare::<N, f64>(&trial, 1e-12);
    }
}

fn compare_convolution<N: Network>(method: Method, [rows, columns]: [usize; 2], settings: [usize; 4]) {
    let (input, output) = (N::Input::DIMS, N::Output::DIMS);
    let it = convolution(
        [input.channels(), output.channels()],
        [[input.height(), rows], [input.width(), columns]],
        settings,
    );
    assert_eq!(it.method(), method);
    compare_both::<N>(it);
}

#[test]
fn dense_in_rows() {
    network! { struct Net: Shape1<13> -> Shape1<7> { Gain, Dense<13, 7> } }
    const { assert!(!By::<13, 7>::IS_IN_PANELS) };
    compare_both::<Net>(dense(13, 7));
}

#[test]
fn dense_in_panels() {
    network! { struct Net: Shape1<293> -> Shape1<47> { Gain, Dense<293, 47> } }
    const { assert!(By::<293, 47>::IS_IN_PANELS) };
    compare_both::<Net>(dense(293, 47));
}

#[test]
fn direct() {
    network! {
        struct Net: Shape3<15, 9, 11> -> Shape3<21, 5, 5> { Gain, Conv<15, 21, 2, 3, Stride<2>, Pad<2>, Dilation<3>, Groups<3>> }
    }
    compare_convolution::<Net>(Method::Direct, [2, 3], [2, 2, 3, 3]);
}

#[test]
fn winograd() {
    network! { struct Net: Shape3<32, 7, 9> -> Shape3<64, 7, 9> { Gain, Conv<32, 64, 3, 3, Pad<1>> } }
    compare_convolution::<Net>(Method::Winograd, [3, 3], [1, 1, 1, 1]);
}

#[test]
fn depthwise() {
    network! { struct Net: Shape3<37, 7, 9> -> Shape3<37, 7, 9> { Gain, Conv<37, 37, 3, 3, Pad<1>, Groups<37>> } }
    compare_convolution::<Net>(Method::Depthwise, [3, 3], [1, 1, 1, 37]);
}
