//! A class for each step, an ignored class, and smoothed labels.

use crate::support::{assert_close, flat, samples, widen};
use crate::{assert_trained, drawn, integers, on_any_threads};
use shapewise::check_loss_gradients;
use shapewise::prelude::*;

type Steps = Shape2<5, 7>;
const WEIGHTS: [f64; 7] = [0.5, 1.0, 3.0, 0.0, 2.0, 1.5, 0.25];

network! {
    struct Logits: Tokens<5> -> Steps { words: Embedding<11, 7> }
    struct Odds: Tokens<5> -> Steps { words: Embedding<11, 7>, Softmax<Axis<1>> }
    struct Logarithms: Tokens<5> -> Steps { words: Embedding<11, 7>, ChannelsFirst, LogSoftmax, ChannelsLast }
    struct Plain: Shape1<3> -> Shape1<7> { Dense<3, 7> }
}

fn sentences(count: usize) -> Vec<[u32; 5]> {
    integers("text", 11, 5 * count).as_chunks::<5>().0.iter().map(|text| text.map(|token| token as u32)).collect()
}

/// The labels of four batches. Later samples of each end in more padding.
fn labels(batch: usize, padding: Option<usize>) -> Vec<[usize; 5]> {
    let mut labels = integers("labels", 7, 20 * batch).as_chunks::<5>().0.to_vec();
    for (index, labels) in labels.iter_mut().enumerate() {
        if let Some(padding) = padding {
            labels[5 - 6 * (index % batch) / batch..].fill(padding);
        }
    }
    labels
}

fn train<N: Graph<Inputs = Tokens<5>, Outputs = Steps>, Y: Sync>(
    loss: impl Loss<Steps, Y>,
    targets: &[Y],
) -> (Vec<f32>, Box<Model<N>>) {
    let (mut model, mut trainer, batch) = (drawn(), Trainer::new(loss, Sgd::new(0.3)), targets.len() / 4);
    let inputs = sentences(targets.len());
    let batches = inputs.chunks(batch).zip(targets.chunks(batch));
    (batches.map(|(x, y)| trainer.step(&mut model, x, y).unwrap()).collect(), model)
}

#[track_caller]
fn compare<N: Graph<Inputs = Tokens<5>, Outputs = Steps>, Y: Sync>(
    case: &str,
    loss: impl Loss<Steps, Y>,
    targets: &[Y],
) {
    let (losses, model) = train::<N, Y>(loss, targets);
    assert_trained(case, &losses, &model);
}

#[test]
fn steps_train_as_in_pytorch_however_the_network_ends() {
    let tokens: Vec<_> = labels(3, None).iter().map(|labels| labels.map(|label| label as u32)).collect();
    compare::<Logits, _>("steps", CrossEntropy, &labels(3, None));
    compare::<Odds, _>("steps", CrossEntropy, &tokens);
    compare::<Logarithms, _>("steps", CrossEntropy, &tokens);
}

#[test]
fn each_option_on_steps_trains_as_in_pytorch() {
    compare::<Logits, _>("steps_weighted", CrossEntropy.weighted(WEIGHTS), &labels(3, None));
    compare::<Logits, _>("steps_ignored", CrossEntropy.ignore(2), &labels(7, Some(2)));
    compare::<Logits, _>("steps_smoothed", CrossEntropy.label_smoothing(0.2), &labels(3, None));
}

#[test]
fn the_mean_is_over_the_whole_of_a_batch_that_threads_share() {
    let loss = CrossEntropy.weighted(WEIGHTS).ignore(99).label_smoothing(0.1);
    let (losses, model) = on_any_threads(|| train::<Logits, _>(loss, &labels(5000, Some(99))));
    assert_trained("steps_everything", &losses, &model);
}

#[test]
fn the_manual_step_and_a_batch_tape_take_the_same_mean() {
    let loss = CrossEntropy.label_smoothing(0.1).ignore(2).weighted(WEIGHTS);
    let (mut model, mut gradients, mut losses) = (drawn::<Odds, f32>(), Gradients::new(), Vec::new());
    for (x, target) in sentences(4).iter().zip(labels(1, None)) {
        let mut tape = Tape::new();
        let pass = model.forward(&mut tape, x);
        let (value, dy) = Scaled(1.0, loss).loss_and_gradient(pass.output(), &target);
        pass.accumulate(&dy, &mut gradients);
        Sgd::new(0.3).step(&mut model, &mut gradients).unwrap();
        losses.push(value);
    }
    assert_trained("steps_alone", &losses, &model);

    let (mut model, mut tape, mut losses) = (drawn::<Odds, f32>(), BatchTape::new(), Vec::new());
    for (x, targets) in sentences(28).chunks(7).zip(labels(7, Some(2)).chunks(7)) {
        let pass = model.forward_batch(&mut tape, x).unwrap();
        let (value, dy) = CrossEntropy.ignore(2).batch_loss_and_gradient(pass.outputs(), targets).unwrap();
        pass.accumulate(&dy, &mut gradients).unwrap();
        Sgd::new(0.3).step(&mut model, &mut gradients).unwrap();
        losses.push(value);
    }
    assert_trained("steps_ignored", &losses, &model);
}

#[test]
fn options_on_single_classes_train_as_in_pytorch() {
    fn compare<Y: Sync>(case: &str, loss: impl Loss<Shape1<7>, Y>, targets: &[Y]) {
        let (mut model, mut trainer, inputs) =
            (drawn::<Plain, f32>(), Trainer::new(loss, Sgd::new(0.3)), samples("x", 36));
        let batches = inputs.chunks(9).zip(targets.chunks(9));
        let losses: Vec<_> = batches.map(|(x, y)| trainer.step(&mut model, x, y).unwrap()).collect();
        assert_trained(case, &losses, &model);
    }
    let (labels, smoothed) = (integers("labels", 7, 36), CrossEntropy.weighted(WEIGHTS).label_smoothing(0.3));
    let chances: Vec<Tensor1<7>> =
        samples("target", 36).iter().map(|it| it.map(|value: f32| value.abs() / 7.0)).collect();
    compare("ignored", CrossEntropy.ignore(2), &labels);
    compare("everything", smoothed.ignore(2), &labels);
    compare("soft_smoothed", smoothed, &chances);
}

#[test]
fn the_gradients_agree_with_finite_differences() {
    let loss = CrossEntropy.weighted(WEIGHTS).label_smoothing(0.3).ignore(9);
    check_loss_gradients(&loss, &samples::<Steps, f64>("y", 1)[0], &[6, 9, 3, 0, 0]).unwrap();
    check_loss_gradients(&loss, &samples::<Shape1<7>, f64>("y", 1)[0], &4).unwrap();
    let unweighted = CrossEntropy.label_smoothing(0.3).ignore(9);
    check_loss_gradients(&unweighted, &samples::<Steps, f64>("y", 1)[0], &[6, 9, 3, 0, 0]).unwrap();
    shapewise::check_gradients::<Odds>(1).unwrap();
    shapewise::check_gradients::<Logarithms>(1).unwrap();
}

#[test]
fn a_softmax_of_steps_still_predicts_probabilities_and_gives_other_losses_those() {
    let (model, x) = (drawn::<Odds, f32>(), sentences(1)[0]);
    let powers = drawn::<Logits, f32>().predict(&x).map(f32::exp);
    let odds = Tensor2::<5, 7>::from_fn(|[step, class]| powers[step][class] / powers[step].iter().sum::<f32>());
    assert_close("odds", &flat(&[model.predict(&x)]), &flat(&[odds]), 1e-6);

    let mut tape = Tape::new();
    let (loss, _) = BinaryCrossEntropy.loss_and_gradient(model.forward(&mut tape, &x).output(), &Tensor::filled(1.0));
    assert_close("loss", &widen(&[loss]), &widen(&[-odds.map(f32::ln).sum() / 35.0]), 1e-5);
}

#[test]
fn a_step_whose_probability_rounds_to_zero_keeps_its_loss() {
    let mut model = Odds::init(1);
    model.set_parameters(&(0..77).map(|index| if index % 7 == 0 { 200.0 } else { 0.0 }).collect::<Vec<_>>()).unwrap();
    let loss = Trainer::new(CrossEntropy, Sgd::new(0.1)).step(&mut model, &[[0; 5]], &[[1_u32; 5]]).unwrap();
    assert_close("loss", &widen(&[loss]), &[200.0], 1e-6);
}

#[test]
fn accuracy_and_confusion_count_the_steps_that_are_not_ignored() {
    let (mut model, data) = (drawn::<Logits, f32>(), (sentences(28), labels(7, Some(2))));
    let mut pairs = Vec::new();
    for (x, labels) in data.0.iter().zip(&data.1) {
        let y = model.predict(x);
        pairs.extend((0..5).map(|step| [labels[step], Tensor1::from(y[step]).argmax()]).filter(|pair| pair[0] != 2));
    }
    let accuracy = pairs.iter().filter(|pair| pair[0] == pair[1]).count() as f64 / pairs.len() as f64;
    let mut trainer = Trainer::new(CrossEntropy.ignore(2), Sgd::new(0.0)).batch(5);
    let evaluation = trainer.evaluate(&model, &data).unwrap();
    let epoch = trainer.fit(&mut model, &data).unwrap().epochs[0];
    assert_eq!([evaluation.accuracy, epoch.accuracy], [Some(accuracy); 2]);
    assert_close("loss", &[epoch.loss], &[evaluation.loss], 1e-6);
    let confusion = evaluation.confusion.unwrap();
    assert_eq!(confusion.classes(), 7);
    for pair in (0..49).map(|index| [index / 7, index % 7]) {
        assert_eq!(confusion.count(pair[0], pair[1]), pairs.iter().filter(|&&other| other == pair).count());
    }
}

#[test]
fn a_batch_that_is_all_ignored_has_no_loss_and_changes_nothing() {
    let (mut model, loss) = (Logits::init(1), CrossEntropy.ignore(2).label_smoothing(0.1));
    let (mut trainer, data) = (Trainer::new(loss, Sgd::new(0.3).l2(0.1)), (sentences(3), vec![[2_usize; 5]; 3]));
    assert_eq!(trainer.step_on(&mut model, &data).unwrap(), 0.0);
    assert_eq!(model, Logits::init(1));
    let evaluation = trainer.evaluate(&model, &data).unwrap();
    assert_eq!((evaluation.loss, evaluation.accuracy), (0.0, None));
    let (value, dy) = loss.loss_and_gradient(model.forward(&mut Tape::new(), &data.0[0]).output(), &data.1[0]);
    assert_eq!((value, *dy), (0.0, Tensor::zeros()));
}

#[test]
fn an_ignored_sample_does_not_hand_the_accuracy_to_another_output() {
    network! { struct Two: (x: Shape1<2>) -> (a: Shape1<2>, b: Shape1<2>) { a: Identity(x), b: Identity(x) } }
    let data = [(Tensor1::from([1.0, 0.0]), (0, 1)), (Tensor1::from([1.0, 0.0]), (9, 1))];
    let evaluation = Trainer::new((CrossEntropy.ignore(9), CrossEntropy), Sgd::new(0.1)).evaluate(&Two::init(1), &data);
    assert_eq!(evaluation.unwrap().accuracy, Some(1.0));
}

#[test]
fn labels_and_settings_out_of_range_are_errors() {
    fn refusal<S: shapewise::Shapes, Y>(loss: impl Loss<S, Y>, target: Y) -> String {
        loss.check(&target).unwrap_err().to_string()
    }
    let error = Trainer::new(CrossEntropy.ignore(9), Sgd::new(0.1))
        .step(&mut Logits::init(1), &[[0; 5]; 2], &[[9_usize; 5], [0, 9, 7, 0, 0]])
        .unwrap_err();
    assert_eq!(error.to_string(), "sample 1: label 7 is out of range for 7 classes, which are numbered from 0");
    assert!(refusal::<Steps, _>(CrossEntropy, [0, 0, -100, 0, 0]).contains("negative"));
    for smoothing in [-0.1, 1.1, f64::NAN] {
        assert!(refusal::<Steps, _>(CrossEntropy.label_smoothing(smoothing), [0; 5]).contains("smoothing"));
        assert!(refusal::<Shape1<7>, _>(CrossEntropy.label_smoothing(smoothing), 0).contains("smoothing"));
    }
    let unused_weight = CrossEntropy.weighted([1.0, -1.0]).label_smoothing(0.1);
    assert!(refusal::<Shape1<2>, _>(unused_weight, 0).contains("class weight"));
    assert!(refusal::<Shape1<2>, _>(CrossEntropy.ignore(0), Tensor1::from([0.5; 2])).contains("not probabilities"));
}
