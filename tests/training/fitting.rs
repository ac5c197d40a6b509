//! What `fit`, `evaluate` and their settings do.

use crate::support::{assert_close, samples, widen};
use crate::{Noisy, Points, Small, adam, points};
use shapewise::Error;
use shapewise::prelude::*;
use std::ops::ControlFlow;
use std::sync::Mutex;

/// A loss that teaches nothing, and notes each output and target that it is shown.
struct Witness<S: TensorShape>(Mutex<Vec<(Tensor<S>, usize)>>);

impl<S: TensorShape> Loss<S, usize> for &Witness<S> {
    fn measure(&self, output: &Tensor<S>, &target: &usize, gradient: &mut Tensor<S>) -> f32 {
        self.0.lock().unwrap().push((*output, target));
        *gradient = Tensor::zeros();
        0.0
    }
}

network! { struct Mirror: Shape3<1, 3, 3> -> Shape3<1, 3, 3> { Identity } }

/// What the network is shown in two epochs of 200 copies of a picture, numbered by their targets, and in evaluation.
fn shown(seed: u64, shuffles: bool, augment: Augment) -> Vec<(Tensor3<1, 3, 3>, usize)> {
    let data: Vec<_> = (0..200).map(|number| (picture(), number)).collect();
    let (witness, mut model) = (Witness(Mutex::default()), Mirror::init(0));
    let mut trainer =
        Trainer::new(&witness, Sgd::new(0.0)).epochs(2).seed(seed).shuffle(shuffles).augment(augment).progress(false);
    trainer.fit(&mut model, &data).unwrap();
    trainer.evaluate(&model, &data).unwrap();
    witness.0.lock().unwrap().clone()
}

fn picture() -> Tensor3<1, 3, 3> {
    Tensor3::from([[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]])
}

#[test]
fn each_epoch_shows_every_sample_once_in_an_order_from_the_seed() {
    let order = |seed, shuffles| shown(seed, shuffles, Augment::new()).iter().map(|seen| seen.1).collect::<Vec<_>>();
    let (shuffled, all) = (order(1, true), (0..200).collect::<Vec<_>>());
    assert_eq!(shuffled, order(1, true));
    assert_ne!(shuffled, order(2, true));
    assert_ne!(shuffled[..200], shuffled[200..400]);
    for epoch in shuffled.chunks(200) {
        let mut sorted = epoch.to_vec();
        sorted.sort_unstable();
        assert_eq!(sorted, all);
    }
    assert_eq!(order(1, false), all.repeat(3));
}

#[test]
fn augmentation_makes_every_flip_and_shift_but_not_in_evaluation() {
    let variant = |number: usize| {
        Tensor3::from_fn(|[_, row, column]| {
            let moved = |place: usize, by: usize| (place + by).clamp(1, 3) - 1;
            let (row, column) = (moved(row, number % 3), moved(column, number / 3 % 3));
            picture()[0][row][if number < 9 { column } else { 2 - column }]
        })
    };
    let augment = Augment::new().flip().shift(1);
    let seen = shown(1, false, augment);
    let mut counts = [0; 18];
    for (x, _) in &seen[..400] {
        counts[(0..18).position(|number| variant(number) == *x).expect("a flip and a shift")] += 1;
    }
    assert!(counts.iter().all(|count| (8..45).contains(count)), "{counts:?}");
    assert_ne!(seen[..200], seen[200..400]);
    assert!(seen[400..].iter().all(|(x, _)| *x == picture()));
    assert_eq!(seen, shown(1, false, augment));
    assert_ne!(seen, shown(2, false, augment));
}

#[test]
fn data_sorted_by_class_is_shuffled_by_default_and_before_a_split() {
    let data = points(200);
    let [train, test] = split(&data, 0.25, 1).unwrap();
    assert!((15..35).contains(&test.indices().iter().map(|&index| data[index].1).sum::<usize>()));
    let mut both = [train.indices(), test.indices()].concat();
    both.sort_unstable();
    assert_eq!((test.len(), both), (50, (0..200).collect()));
    assert_ne!(test.indices(), split(&data, 0.25, 2).unwrap()[1].indices());

    let [mut usual, mut shuffled] = [Small::init(1), Small::init(1)];
    adam(0.05).fit(&mut usual, &data).unwrap();
    adam(0.05).shuffle(true).fit(&mut shuffled, &data).unwrap();
    assert_eq!(usual, shuffled);
}

#[test]
fn ten_samples_in_fours_are_three_steps_with_true_means() {
    let (data, [mut fitted, mut stepped]) = (points(10), [Small::init(1), Small::init(1)]);
    let (mut fitter, mut stepper, mut total) = (adam(0.1).batch(4).shuffle(false), adam(0.1), 0.0);
    let history = fitter.fit(&mut fitted, &data).unwrap();
    for batch in data.chunks(4) {
        let sum: f32 = batch.iter().map(|(x, label)| -stepped.predict(x)[*label].ln()).sum();
        let mean = stepper.step_on(&mut stepped, &batch.to_vec()).unwrap();
        assert!((mean - sum / batch.len() as f32).abs() < 1e-6);
        total += f64::from(sum);
    }
    assert_eq!((fitter.optimizer.steps(), &fitted), (3, &stepped));
    assert!((history.epochs[0].loss - total / 10.0).abs() < 1e-6);
}

#[test]
fn fit_learns_validates_and_reports_each_epoch() {
    let (train, test, mut model, mut trainer) = (points(200), points(60), Small::init(1), adam(0.05).epochs(20));
    let mut reported = Vec::new();
    let fit = trainer.validate(&test).on_epoch(|epoch, _| reported.push(*epoch));
    let history = fit.fit(&mut model, &train).unwrap();
    let (last, evaluation) = (history.epochs[19], trainer.evaluate(&model, &test).unwrap());
    assert_eq!(reported, history.epochs);
    assert!(history.epochs.iter().map(|epoch| epoch.number).eq(1..=20));
    assert!(last.loss < 0.2 * history.epochs[0].loss && last.accuracy > Some(0.95), "{last}");
    assert_eq!((last.validation_loss, last.validation_accuracy), (Some(evaluation.loss), evaluation.accuracy));
    assert_eq!(history.restored, None);
}

#[test]
fn evaluation_counts_what_predict_gives() {
    let (data, model) = (points(101), Noisy::init(4));
    let evaluation = adam(0.1).evaluate(&model, &data).unwrap();
    let (confusion, mut counts, mut loss) = (evaluation.confusion.unwrap(), [[0; 2]; 2], 0.0);
    for (x, label) in &data {
        let logits = model.predict(x);
        counts[*label][logits.argmax()] += 1;
        loss += f64::from(logits.map(f32::exp).sum().ln() - logits[*label]) / 101.0;
    }
    assert_eq!([0, 1].map(|right| [0, 1].map(|predicted| confusion.count(right, predicted))), counts);
    assert_ne!(counts[0][1], counts[1][0]);
    assert_eq!(evaluation.accuracy, Some((counts[0][0] + counts[1][1]) as f64 / 101.0));
    assert!((evaluation.loss - loss).abs() < 1e-6);
    assert_eq!(confusion.to_string().lines().count(), 3);
}

#[test]
fn a_callback_can_stop_or_fail_the_fit() {
    let (data, mut model, mut trainer) = (points(8), Small::init(1), adam(0.1).epochs(9));
    let stopping =
        trainer.on_epoch(|epoch, _| if epoch.number < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) });
    assert_eq!(stopping.fit(&mut model, &data).unwrap().epochs.len(), 3);
    let failing = trainer.on_epoch(|_, _| Err::<(), _>(Error::Invalid("the disk is full")));
    assert_eq!(failing.fit(&mut model, &data).unwrap_err().to_string(), "the disk is full");
    assert_eq!(trainer.epochs_done(), 4);
}

#[test]
fn early_stopping_restores_the_best_epoch() {
    // A fifth of the validation labels are wrong, so confidence helps at first and then hurts.
    let test: Points =
        points(50).into_iter().enumerate().map(|(n, (x, label))| (x, label ^ usize::from(n % 5 == 0))).collect();
    let (mut model, mut trainer, mut snapshots) = (Small::init(1), adam(0.01).epochs(500), Vec::new());
    let fit =
        trainer.validate(&test).stop_early(3).on_epoch(|_, model: &Model<Small>| snapshots.push(model.parameters()));
    let history = fit.fit(&mut model, &points(100)).unwrap();
    let best = history.epochs.iter().min_by(|a, b| a.validation_loss.partial_cmp(&b.validation_loss).unwrap()).unwrap();
    assert!(best.number > 1);
    assert_eq!((history.restored, history.epochs.len()), (Some(best.number), best.number + 3));
    assert_eq!(model.parameters(), snapshots[best.number - 1]);
}

#[test]
fn a_second_fit_or_a_resumed_one_equals_an_unbroken_run() {
    let trainer =
        |epochs| Trainer::new(CrossEntropy, AdamW::new(0.05).cosine_decay(30)).batch(7).epochs(epochs).progress(false);
    let (data, [mut unbroken, mut twice, mut resumed]) = (points(30), [1, 1, 2].map(Noisy::init));
    trainer(6).seed(5).fit(&mut unbroken, &data).unwrap();

    let (mut first, mut second) = (trainer(3).seed(5), trainer(3));
    first.fit(&mut twice, &data).unwrap();
    let file = first.checkpoint(&twice).unwrap().to_bytes().unwrap();
    assert_eq!(first.fit(&mut twice, &data).unwrap().epochs[0].number, 4);
    second.restore(&mut resumed, &Weights::from_bytes(&file).unwrap()).unwrap();
    second.fit(&mut resumed, &data).unwrap();
    assert_eq!((&twice, &resumed), (&unbroken, &unbroken));
}

#[test]
fn a_frozen_layer_stays_while_gradients_pass_through_it() {
    let (start, data) = (Small::init(1), points(20));
    // Plain descent and penalties take different paths to the weights.
    for l2 in [0.0, 0.1] {
        let (mut model, mut trainer) =
            (start.clone(), Trainer::new(CrossEntropy, Sgd::new(0.1).l2(l2)).freeze(Small::head));
        trainer.step_on(&mut model, &data).unwrap();
        let mut free = start.clone();
        Trainer::new(CrossEntropy, Sgd::new(0.1).l2(l2)).step_on(&mut free, &data).unwrap();
        assert_eq!(model.layer(Small::head).weight(), start.layer(Small::head).weight());
        assert_eq!(model.layer(Small::head).bias(), start.layer(Small::head).bias());
        assert_eq!(model.layer(Small::trunk).weight(), free.layer(Small::trunk).weight());

        trainer.unfreeze().step_on(&mut model, &data).unwrap();
        assert_ne!(model.layer(Small::head).weight(), start.layer(Small::head).weight());
    }
}

#[test]
fn a_last_batch_of_one_does_not_break_batch_norm() {
    let (mut model, data) = (Noisy::init(1), points(65));
    let mut trainer = adam(0.02).epochs(30);
    trainer.fit(&mut model, &data).unwrap();
    assert!(model.layer(Noisy::norm).tensor("running_var").unwrap().all(|variance| variance > 1e-4));
    assert!(trainer.evaluate(&model, &data).unwrap().accuracy > Some(0.9));
}

#[test]
fn dropout_drops_its_share_in_training_only() {
    network! { struct Net: Shape1<4001> -> Shape1<4001> { Dropout<30>, Dropout<0> } }
    let (model, mut tape, ones) = (Net::init(0), Tape::boxed(), Tensor::filled(1.0));
    let pass = model.forward(&mut tape, &ones);
    let y = **pass.output();
    assert_eq!(pass.backward(&ones, &mut Gradients::new()), y);
    assert!(y.iter().all(|&value| value == 0.0 || (value - 1.0 / 0.7).abs() < 1e-6));
    assert!((y.mean() - 1.0).abs() < 0.04);

    let again = **model.forward(&mut tape, &ones).output();
    assert!(((y * again).mean() - 1.0).abs() < 0.06, "two masks are independent");
    tape.reseed(0);
    assert!(**model.forward(&mut tape, &ones).output() == y);
    tape.set_training(false);
    assert!(**model.forward(&mut tape, &ones).output() == ones && model.predict(&ones) == ones);
}

#[test]
fn a_standardising_layer_is_fitted_saved_and_left_alone() {
    network! { struct Net: Shape1<2> -> Shape1<2> { scaler: Standardize<2>, Dense<2, 2> } }
    let data: Points = (0..4).map(|n| (Tensor1::from([1e6 + 2.0 * (n % 2) as f32, 5.0]), n % 2)).collect();
    let mut model = Net::init(1);
    model.layer_mut(Net::scaler).fit(data.iter().map(|sample| &sample.0)).unwrap();
    let mut trainer = Trainer::new(CrossEntropy, AdamW::new(0.1).l2(0.01)).epochs(30).progress(false);
    assert_eq!(trainer.fit(&mut model, &data).unwrap().epochs[29].accuracy, Some(1.0));
    let saved = Weights::from_bytes(&model.to_bytes().unwrap()).unwrap();
    assert_eq!(saved.values::<f32>("scaler.mean").unwrap(), [1e6 + 1.0, 5.0]);
    assert_eq!(saved.values::<f32>("scaler.scale").unwrap(), [1.0, 1.0]);
}

#[test]
fn a_soft_update_moves_running_statistics_too() {
    let (mut online, mut target) = (Noisy::init(1), Noisy::init(2));
    adam(0.1).fit(&mut online, &points(64)).unwrap();
    let (toward, from) = (online.to_weights(), target.to_weights());
    target.blend_toward(&online, 0.25);
    for name in ["0.weight", "norm.running_mean", "norm.running_var"] {
        let [toward, from, blended] = [&toward, &from, &target.to_weights()].map(|it| it.values::<f64>(name).unwrap());
        let expected: Vec<f64> = from.iter().zip(toward).map(|(from, toward)| 0.75 * from + 0.25 * toward).collect();
        assert_close(name, &blended, &expected, 1e-5);
        assert_ne!(blended, from);
    }
}

#[test]
fn initialisation_is_seeded_and_scaled_by_fan_in() {
    network! { struct Net: Shape1<100> -> Shape1<50> { Dense<100, 50> } }
    let mut model = Net::init(1);
    assert!(model == Net::init(1) && model != Net::init(2));
    assert_close("f64", &Model::<Net, f64>::boxed(1).parameters(), &widen(&model.parameters()), 1e-6);
    for (init, bound) in [(Init::FanIn, 0.1), (Init::Uniform, 1.0)] {
        model.initialize(1, init);
        let scaled = Tensor1::<5050>::try_from(&model.parameters()[..]).unwrap() / bound;
        assert!(scaled.iter().all(|value| value.abs() <= 1.0));
        assert!(scaled.mean().abs() < 0.03 && ((scaled * scaled).mean() - 1.0 / 3.0).abs() < 0.02);
    }
}

#[test]
fn parameters_are_plain_numbers_in_pytorch_order() {
    let (mut model, counted) = (Small::init(1), (0..42).map(|n| n as f32).collect::<Vec<_>>());
    model.set_parameters(&counted).unwrap();
    assert_eq!(model.layer(Small::trunk).weight()[(3, 1)], 7.0);
    assert_eq!(model.layer(Small::trunk).bias()[0], 16.0);
    assert_eq!(model.layer(Small::head).weight()[(1, 2)], 34.0);
    assert_eq!((model.parameters(), Noisy::PARAMETER_COUNT), (counted, 24 + 16 + 18));
}

#[test]
fn a_square_weight_is_not_transposed() {
    network! { struct Net: Shape1<10> -> Shape1<10> { square: Dense<10, 10, NoBias> } }
    let (matrix, x, mut model) = (samples::<Shape2<10, 10>, f32>("w", 1)[0], samples("x", 1)[0], Net::init(1));
    model.layer_mut(Net::square).set_weight(&matrix.into());
    assert_eq!(model.to_weights().values::<f32>("square.weight").unwrap(), matrix.as_slice());
    let expected = model.layer(Net::square).weight() * shapewise::nalgebra::SVector::from(x);
    assert_close("output", &widen(model.predict(&x).as_slice()), &widen(expected.as_slice()), 1e-5);
}
