//! The basic programs, written as a user writes them.

use crate::support::{assert_close, flat, samples};
use shapewise::prelude::*;

network! {
    /// Tells cats from dogs. Sides: 100, 24, 12, 11, 5, 2. It has 428 parameters.
    pub struct CatOrDog: Shape3<1, 100, 100> -> Shape1<2> {
        conv1: Conv<1, 4, 5, 5, STRIDE4>, Sigmoid, MaxPool<2>,
        conv2: Conv<4, 4, 2, 2>, Sigmoid, MaxPool<2>,
        conv3: Conv<4, 2, 2, 2, STRIDE2>, Sigmoid, Flatten,
        fc1: Dense<8, 10>, Sigmoid,
        fc2: Dense<10, 10>, Sigmoid,
        fc3: Dense<10, 2>, Softmax,
    }
}

#[test]
fn cat_or_dog_has_its_sizes_and_a_small_workspace() {
    let summary = CatOrDog::summary();
    assert_eq!((CatOrDog::PARAMETER_COUNT, summary.network.multiply_adds), (428, 57_600 + 7744 + 128 + 200));
    assert!(size_of::<Workspace<CatOrDog>>() <= 5 << 10);
    let table = summary.to_string();
    let row = table.lines().find(|row| row.starts_with("conv1")).unwrap();
    assert!(row.split_whitespace().rev().take(3).eq(["57600", "104", "4x24x24"]), "{table}");
    assert!(table.contains(&format!("{} to predict", size_of::<Workspace<CatOrDog>>())));
    assert_eq!(CatOrDog::init(123).to_weights().shape("conv1.weight").unwrap(), [4, 1, 5, 5]);
}

#[test]
fn tensors_batches_and_single_steps() -> Result<(), shapewise::Error> {
    network! { struct Net: Shape3<3, 32, 32> -> Shape1<10> { AvgPool<8>, Flatten, Dense<48, 10> } }
    let (mut model, inputs, labels) = (Net::init(1), samples("x", 3), vec![4, 0, 9]);
    let values: Vec<f32> = (0..3072).map(|place| place as f32).collect();

    let a = Tensor2::<2, 3>::from([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    let gram: Tensor2<2, 2> = a.matmul(&a.transpose());
    let x = Tensor3::<3, 32, 32>::try_from(&values[..])?; // row-major: channel, row, column
    let flat: &[f32] = x.as_slice();
    let mut outputs = vec![Tensor1::<10>::zeros(); inputs.len()];

    model.predict_batch(&inputs, &mut outputs); // any number of samples
    let mut trainer = Trainer::new(CrossEntropy, Sgd::new(0.1));
    let loss: f32 = trainer.step(&mut model, &inputs, &labels)?; // labels: usize; for Mse, tensors

    assert_eq!((gram.as_slice(), flat, x[1][2][3]), (&[14.0, 32.0, 32.0, 77.0][..], &values[..], 1091.0));
    let expected: f32 = outputs.iter().zip(labels).map(|(y, label)| y.map(f32::exp).sum().ln() - y[label]).sum();
    assert!((loss - expected / 3.0).abs() < 1e-5);
    model.predict_batch(&[], &mut []);
    Ok(())
}

network! { struct Xor: Shape1<2> -> Shape1<1> { Dense<2, 4>, Sigmoid, Dense<4, 1>, Sigmoid } }

#[test]
fn a_plain_stack_is_the_same_network_without_the_macro() -> Result<(), shapewise::Error> {
    let mut xor = Mlp::<2, 1>::new().hidden::<4>().activation(Sigmoid).output(Sigmoid).init(123);

    let (mut declared, x, y) = (Xor::init(123), samples("x", 4), samples("y", 4));
    Trainer::new(Mse, Sgd::new(0.5)).step(&mut xor, &x, &y)?;
    Trainer::new(Mse, Sgd::new(0.5)).step(&mut declared, &x, &y)?;
    assert_eq!((xor.parameters(), xor.predict(&x[0])), (declared.parameters(), declared.predict(&x[0])));
    assert!(xor.to_weights().names().eq(declared.to_weights().names()));
    Ok(())
}

#[test]
fn your_own_training_loop() {
    let (x, y) = (Tensor1::from([0.0, 1.0]), Tensor1::from([1.0]));

    let mut model = Model::<Xor>::new(123); // by value; Model<Xor, f64> for doubles
    let (mut tape, mut gradients, mut sgd) = (Tape::new(), Gradients::new(), Sgd::new(0.5));
    let pass = model.forward(&mut tape, &x);
    let (loss, dy) = Mse.loss_and_gradient(pass.output(), &y);
    let dx = pass.backward(&dy, &mut gradients); // adds to the gradients
    sgd.step(&mut model, &mut gradients).unwrap(); // and clears them

    let mut workspace = Workspace::<Xor>::new(); // const, so it can be a static
    let y = model.predict_with(&mut workspace, &x);

    static _STATIC: Workspace<Xor> = Workspace::new();
    assert!((1.0 - y[0]).powi(2) < loss && dx != Tensor::zeros());
    assert_eq!(gradients.to_vec(), [0.0; 17]);
}

#[test]
fn streaming() {
    let (model, sample) = (Amp::init(1), 0.5);

    network! { struct Amp: Shape1<1> -> Shape1<1> { rec: Lstm<1, 32>, lin: Dense<32, 1> } }
    let mut state = State::<Amp>::new();
    let y: Tensor1<1> = model.step(&mut state, &Tensor1::from([sample]));

    assert_close("first step", &flat(&[y]), &flat(&[model.predict(&Tensor1::from([sample]))]), 1e-6);
    assert_ne!(model.step(&mut state, &Tensor1::from([sample])), y);
}
