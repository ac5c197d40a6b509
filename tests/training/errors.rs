//! Bad data and settings get an error that names the cause, and leave the model as it was.

use crate::{Noisy, Points, Small, adam, points};
use shapewise::Error;
use shapewise::prelude::*;

#[track_caller]
fn assert_refused<R>(expected: &str, work: impl FnOnce(&mut Model<Small>) -> Result<R, Error>) {
    let mut model = Small::init(1);
    let message = work(&mut model).err().expect("an error").to_string();
    assert!(message.contains(expected), "{message}");
    assert_eq!(model, Small::init(1));
}

#[test]
fn an_empty_set_is_an_error() {
    let empty = Points::new();
    assert_refused("the data set is empty", |model| adam(0.1).fit(model, &empty));
    assert_refused("the data set is empty", |model| adam(0.1).step_on(model, &empty));
    assert_refused("the data set is empty", |model| adam(0.1).evaluate(model, &empty));
    assert_refused("the data set is empty", |model| adam(0.1).validate(&empty).fit(model, &points(4)));
    for share in [0.0, 1.0, -0.5, f64::NAN] {
        assert_refused("one part of the split empty", |_| split(&points(4), share, 1).map(drop));
    }
}

#[test]
fn a_label_out_of_range_is_found_before_anything_is_learned() {
    let mut data = points(100);
    data[99].1 = 2;
    let expected = "sample 99: label 2 is out of range for 2 classes";
    assert_refused(expected, |model| adam(0.1).fit(model, &data));
    assert_refused(expected, |model| adam(0.1).validate(&data).fit(model, &points(4)));
}

#[test]
fn inputs_and_targets_must_pair_up() {
    assert_refused("expected 1 targets", |model| adam(0.1).step(model, &[Tensor1::zeros()], &[0, 1]));
    assert_refused("expected 42 parameters, found 1", |model| model.set_parameters(&[0.0]));
    let mut sequences = Sequences::<Shape1<2>, usize>::new();
    assert_refused("expected 2 targets", |_| sequences.push([Tensor1::zeros(); 2], [0]));
    assert_refused("at least one step", |_| sequences.push_last([], 0));
}

#[test]
fn settings_out_of_range_are_errors() {
    let data = points(4);
    assert_refused("batch size", |model| adam(0.1).batch(0).fit(model, &data));
    assert_refused("truncation", |model| adam(0.1).truncate(0).fit(model, &data));
    assert_refused("needs a validation set", |model| adam(0.1).on_epoch(|_, _| ()).stop_early(1).fit(model, &data));
    for rate in [-0.1, f64::NAN, f64::INFINITY] {
        assert_refused("the rate must be", |model| adam(rate).fit(model, &data));
    }
    let usual = || Adam::new(0.1);
    for optimizer in
        [usual().betas(1.0, 0.9), usual().epsilon(0.0), usual().clip_norm(0.0), usual().l1(-1.0), usual().l2(f64::NAN)]
    {
        assert_refused("must be", |model| Trainer::new(CrossEntropy, optimizer).step_on(model, &data));
    }
}

#[test]
fn a_loss_refuses_targets_and_settings_that_it_cannot_use() {
    let (x, target) = (Tensor1::zeros(), Tensor1::from([1.5, 0.0]));
    assert_refused("between 0 and 1", |model| adam(0.1).step(model, &[x], &[target]));
    assert_refused("between 0 and 1", |_| Loss::<Shape1<2>, _>::check(&BinaryCrossEntropy, &target));
    assert_refused("delta", |_| Loss::<Shape1<2>, _>::check(&Huber::new(0.0), &target));
    assert_refused("class weight", |_| Loss::<Shape1<2>, _>::check(&CrossEntropy.weighted([1.0, -1.0]), &1));
}

#[test]
fn a_loss_that_is_not_finite_names_its_batch_and_changes_nothing() {
    let good = points(12);
    for (poison, batch) in [(f32::NAN, 4), (f32::INFINITY, 4), (f32::NAN, 1)] {
        let (mut bad, before) = (good.clone(), good[..8].to_vec());
        bad[8].0 = Tensor1::from([poison, -poison]);
        macro_rules! check {
            ($network:ty, $optimizer:expr) => {
                let trainer = || Trainer::new(CrossEntropy, $optimizer).batch(batch).shuffle(false).progress(false);
                let [(mut model, mut stopped), (mut expected, mut unharmed)] =
                    [(); 2].map(|()| (<$network>::init(1), trainer()));
                stopped.fit(&mut model, &good).unwrap();
                unharmed.fit(&mut expected, &good).unwrap();
                let message = stopped.fit(&mut model, &bad).unwrap_err().to_string();
                assert!(message.contains(&format!("not finite in epoch 2, batch {}", 8 / batch + 1)), "{message}");
                unharmed.fit(&mut expected, &before).unwrap();
                assert_eq!(model, expected);

                // Nothing of the bad batch is left in the trainer either.
                stopped.step_on(&mut model, &good).unwrap();
                unharmed.step_on(&mut expected, &good).unwrap();
                assert_eq!(model, expected);
            };
        }
        check!(Small, Sgd::new(0.1));
        check!(Noisy, Adam::new(0.1));
    }
}

#[test]
fn an_infinite_input_that_leaves_the_loss_finite_does_not_reach_the_weights() {
    // Tanh turns infinity into 1, so the loss is finite, but the first layer's gradient is infinity times zero.
    let data = vec![(Tensor1::from([f32::INFINITY, 0.5]), 0)];
    assert_refused("not finite", |model| adam(0.1).step_on(model, &data));
    assert_refused("not finite", |model| Trainer::new(CrossEntropy, Sgd::new(0.1)).step_on(model, &data));
}
