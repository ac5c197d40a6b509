//! No step leaves NaN or infinity in a model. One that would is an error, and changes nothing.

use crate::{Small, adam, points};
use shapewise::Error;
use shapewise::prelude::*;

network! { struct Line: Shape1<1> -> Shape1<1> { Dense<1, 1, NoBias> } }

fn line(weight: f32) -> Box<Model<Line>> {
    let mut model = Line::init(1);
    model.set_parameters(&[weight]).unwrap();
    model
}

#[track_caller]
fn assert_diverges<N: Network, R>(mut model: Box<Model<N>>, step: impl FnOnce(&mut Model<N>) -> Result<R, Error>) {
    let before = model.clone();
    assert!(matches!(step(&mut model), Err(Error::Diverged { epoch: 1, batch: 1 })));
    assert_eq!(model, before);
}

#[test]
fn a_finite_loss_whose_gradient_overflows() {
    let (x, y) = ([Tensor1::from([1e30])], [Tensor1::from([0.0])]);
    for sgd in [Sgd::new(0.1), Sgd::new(0.1).clip_norm(1.0)] {
        assert_diverges(line(1e-15), |model| Trainer::new(Mse, sgd).step(model, &x, &y));
    }
}

#[test]
fn a_finite_gradient_whose_step_or_square_overflows() {
    let (x, y) = ([Tensor1::from([1e30])], [Tensor1::from([0.0])]);
    assert_diverges(line(1e-25), |model| Trainer::new(Mse, Sgd::new(1e5)).step(model, &x, &y));
    assert_diverges(line(1e-25), |model| Trainer::new(Mse, Adam::new(0.1)).step(model, &x, &y));
    assert_diverges(line(1e38), |model| Trainer::new(Mse, Sgd::new(10.0).l2(1.0)).step(model, &y, &y));
}

#[test]
fn a_gradient_that_is_kept_as_factors_overflows_before_any_layer_changes() {
    network! { struct Wide: Shape1<200> -> Shape1<64> { first: Dense<200, 64, NoBias>, Dense<64, 64> } }
    let mut model = Wide::init(1);
    model.layer_mut(Wide::first).set_tensor("weight", &[1e-32; 200 * 64]).unwrap();
    let (x, y) = ([Tensor1::filled(1e32)], [Tensor1::filled(1e12)]);
    assert_diverges(model, |model| Trainer::new(Mse, Sgd::new(0.1)).step(model, &x, &y));
}

#[test]
fn a_statistic_that_overflows() {
    network! { struct Norm: Shape1<1> -> Shape1<1> { BatchNorm<1> } }
    let (x, y) = ([1e25, -1e25].map(|x| Tensor1::from([x])), [Tensor1::zeros(); 2]);
    assert_diverges(Norm::init(1), |model| Trainer::new(Mse, Sgd::new(0.1)).step(model, &x, &y));
}

network! { struct Echo: Shape1<1> -> Shape1<1> { Rnn<1, 1, NoBias> } }

#[test]
fn a_gradient_that_explodes_through_time() {
    let (mut model, mut data) = (Echo::init(1), Sequences::new());
    model.set_parameters(&[0.5, 1.2]).unwrap();
    let inputs: Vec<_> = (0..600).map(|step| Tensor1::from([f32::from(step == 599)])).collect();
    data.push_last(inputs, Tensor1::from([1.0])).unwrap();
    assert_diverges(model, |model| Trainer::new(Mse, Adam::new(1e-3).clip_norm(1.0)).fit(model, &data));
}

#[test]
fn a_bad_later_window_takes_back_the_earlier_ones() {
    let [good, bad] = [0.5, f32::NAN].map(|late| {
        let (mut data, mut inputs) = (Sequences::new(), vec![Tensor1::from([0.5]); 30]);
        inputs[25][0] = late;
        data.push(inputs, vec![Tensor1::from([1.0]); 30]).unwrap();
        data
    });
    let [mut stopped, mut unharmed] = [(); 2].map(|()| Trainer::new(Mse, Adam::new(0.1)).truncate(10));
    assert_diverges(Echo::init(1), |model| stopped.step_on(model, &bad));

    let [mut model, mut expected] = [1, 1].map(Echo::init);
    stopped.step_on(&mut model, &good).unwrap();
    unharmed.step_on(&mut expected, &good).unwrap();
    assert_eq!((model, stopped.optimizer.steps()), (expected, 3));
}

#[test]
fn the_manual_step_reports_a_bad_gradient_and_drops_it() {
    let (mut model, mut tape, mut gradients, mut adam) = (line(1.0), Tape::new(), Gradients::new(), Adam::new(0.25));
    let mut step = |model: &mut Model<Line>, x: f32| {
        model.forward(&mut tape, &[x].into()).accumulate(&Tensor1::from([1e10]), &mut gradients);
        adam.step(model, &mut gradients)
    };
    for x in [f32::NAN, f32::INFINITY, 1e30, 1e15] {
        assert!(matches!(step(&mut model, x), Err(Error::Overflow)));
        assert_eq!(model, line(1.0));
    }
    step(&mut model, 1.0).unwrap();
    assert!((model.parameters()[0] - 0.75).abs() < 1e-6);
    assert!(Sgd::new(f64::NAN).step(&mut model, &mut Gradients::new()).is_err());
}

#[test]
fn nan_in_the_validation_set_names_its_sample() {
    let (train, mut test) = (points(20), points(20));
    test[7].0[0] = f32::NAN;
    let error = adam(0.1).epochs(9).validate(&test).stop_early(3).fit(&mut Small::init(1), &train).unwrap_err();
    assert!(error.to_string().starts_with("the validation set: sample 7: its loss is not finite"), "{error}");
}

#[test]
fn a_batch_that_does_not_fit_in_memory() {
    type Picture = Shape3<3, 8192, 8192>;
    network! { struct Net: Picture -> Shape1<3> { BatchNorm<3>, GlobalAvgPool } }
    /// More than any address space holds.
    struct Blank;
    impl Dataset<Picture> for Blank {
        type Target = usize;
        fn len(&self) -> usize {
            200_000
        }
        fn input(&self, _: usize, _: &mut Tensor<Picture>) {}
        fn target(&self, _: usize) -> &usize {
            &0
        }
    }
    assert!(matches!(adam(0.1).step_on(&mut Net::init(1), &Blank), Err(Error::Memory { .. })));
}
