//! Networks that are large, long, deep or generic.

use crate::support::{assert_close, flat, samples};
use shapewise::prelude::*;

fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_model_of_100_mb_lives_its_whole_life_on_a_small_stack() {
    network! { struct Huge: Shape1<784> -> Shape1<10> { Dense<784, 512>, Relu, wide: Dense<512, 48_000>, Relu, Dense<48_000, 10> } }
    const { assert!(Huge::PARAMETER_BYTES >= 100_000_000) };
    on_a_small_stack(|| {
        let (mut model, inputs, folder) = (Huge::init(1), samples("x", 3), tempfile::tempdir().unwrap());
        let untrained = model.clone();
        Trainer::new(CrossEntropy, Adam::new(1e-4)).step(&mut model, &inputs, &[3, 3, 3]).unwrap();
        assert!(model.predict(&inputs[0])[3] > untrained.predict(&inputs[0])[3]);
        drop(untrained);

        let (mut tape, mut gradients) = (Tape::boxed(), Gradients::boxed());
        model.forward(&mut tape, &inputs[0]).accumulate(&Tensor1::filled(1.0), &mut gradients);
        Sgd::new(1e-3).step(&mut model, &mut gradients).unwrap();
        drop(gradients);

        model.layer_mut(Huge::wide).set_weight_block(47_999, 511, &shapewise::nalgebra::Matrix1::new(7.0));
        model.save(folder.path().join("huge.safetensors")).unwrap();
        assert_eq!(Model::<Huge>::load(folder.path().join("huge.safetensors")).unwrap(), model);
    });
}

#[test]
fn a_large_tensor_is_made_and_changed_on_a_small_stack() {
    on_a_small_stack(|| {
        let mut a = Tensor2::<600, 600>::boxed_from_fn(|[row, column]| f32::from(row == column));
        let (mut square, copy) = (Tensor::boxed_zeros(), Box::<Tensor2<600, 600>>::try_from(a.as_slice()).unwrap());
        *a += &*copy;
        *a *= 1.5;
        a.matmul_into(&*a, &mut square);
        assert_eq!((square[599][599], square.sum()), (9.0, 5400.0));
        assert!(square.to_boxed() == square);
    });
}

#[test]
fn a_dense_layer_takes_9216_flattened_numbers() {
    network! {
        struct Net: Shape3<1, 26, 26> -> Shape1<128> { Conv<1, 64, 3, 3>, MaxPool<2>, Flatten, fc: Dense<9216, 128> }
    }
    network! { struct Trunk: Shape3<1, 26, 26> -> Shape1<9216> { Conv<1, 64, 3, 3>, MaxPool<2>, Flatten } }
    let (model, x) = (Net::init(1), samples("x", 1)[0]);
    let (features, layer) = (Trunk::init(1).predict(&x), model.layer(Net::fc));
    let sum =
        |row| layer.weight_block::<1, 9216>(row, 0).iter().zip(&features).map(|(w, x)| f64::from(w * x)).sum::<f64>();
    let expected: Vec<f64> = (0..128).map(|row| sum(row) + f64::from(layer.bias()[row])).collect();
    assert_close("output", &flat(&[model.predict(&x)]), &expected, 1e-4);
}

#[test]
fn an_axis_can_hold_a_second_of_sound() {
    network! { struct Net: Shape2<1, 44_100> -> Shape2<1, 100> { Conv1d<1, 1, 2, Causal, NoBias>, MaxPool1d<441> } }
    let (mut model, mut sound) = (Net::init(1), Tensor2::boxed_zeros());
    model.set_parameters(&[2.0, 1.0]).unwrap();
    (sound[0][440], sound[0][44_099]) = (1.0, 3.0);
    let y = model.predict(&sound);
    assert_eq!((y[0][0], y[0][1], y[0][99], y.sum()), (1.0, 2.0, 3.0, 6.0));
}

#[test]
fn one_declaration_holds_more_layers_than_the_recursion_limit() {
    macro_rules! four_layers_for_each {
        ($($width:literal)*) => {
            network! { struct Deep: Shape1<3> -> Shape1<3> { $(Dense<3, $width>, Relu, Dense<$width, 3>, Relu,)* } }
        };
    }
    four_layers_for_each!(3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3);
    assert_eq!(Deep::summary().network.children.len(), 140);

    // Each dense layer passes its input on and adds one.
    let mut model = Deep::init(1);
    model.set_parameters(&[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0].repeat(70)).unwrap();
    let (mut tape, x) = (Tape::new(), Tensor1::from([1.0, 2.0, 3.0]));
    assert_eq!(model.predict(&x), x + 70.0);
    assert_eq!(model.forward(&mut tape, &x).backward(&x, &mut Gradients::new()), x);
}

/// The loss of an autoencoder before and after training, by each way to train.
fn autoencode<const SIZE: usize, const CODE: usize>() -> [f32; 2] {
    let (mut model, x) =
        (Mlp::<SIZE, SIZE>::new().hidden::<CODE>().hidden::<CODE>().activation(Tanh).init(1), samples("x", 1));
    let (mut tape, mut gradients, mut trainer) = (Tape::new(), Gradients::new(), Trainer::new(Mse, Sgd::new(0.1)));
    let before = trainer.step(&mut model, &x, &x).unwrap();
    for _ in 0..200 {
        let pass = model.forward(&mut tape, &x[0]);
        let (_, dy) = Mse.loss_and_gradient(pass.output(), &x[0]);
        pass.backward(&dy, &mut gradients);
        trainer.optimizer.step(&mut model, &mut gradients).unwrap();
    }
    [before, Mse.loss_and_gradient(&model.predict(&x[0]), &x[0]).0]
}

#[test]
fn an_mlp_is_generic_over_its_sizes() {
    for [before, after] in [autoencode::<1, 1>(), autoencode::<33, 17>()] {
        assert!(after < 0.01 * before, "{before} to {after}");
    }
}
