//! Ten steps of the trainer against PyTorch, for each loss and optimiser, on batches of five.

use crate::fixture::{self, assert_matches, assert_trained};
use crate::support::{flat, noise, samples, tensors};
use shapewise::prelude::*;

const BATCH: usize = 5;
const SAMPLES: usize = 10 * BATCH;

network! { struct Logits: Shape1<4> -> Shape1<3> { Dense<4, 5>, Tanh, Dense<5, 3> } }
network! { struct Odds: Shape1<4> -> Shape1<3> { Dense<4, 5>, Tanh, Dense<5, 3>, Softmax } }
network! { struct LogOdds: Shape1<4> -> Shape1<3> { Dense<4, 5>, Tanh, Dense<5, 3>, LogSoftmax } }
network! { struct Chances: Shape1<4> -> Shape1<3> { Dense<4, 5>, Tanh, Dense<5, 3>, Sigmoid } }
network! {
    struct Normalised: Shape3<2, 6, 5> -> Shape1<3> {
        trunk: Conv<2, 3, 3, 3, Pad<1>, NoBias>, norm: BatchNorm<3>, Relu, MaxPool<2>, Flatten,
        Dense<18, 5, NoBias>, BatchNorm<5, Momentum<3, 10>>, Tanh, Dense<5, 3>,
    }
}

fn quantities() -> Vec<Tensor1<3>> {
    samples("target", SAMPLES)
}

fn labels() -> Vec<usize> {
    noise("target", SAMPLES).iter().map(|value| (1.5 * (value + 1.0)) as usize).collect()
}

fn chances() -> Vec<Tensor1<3>> {
    tensors(&noise("target", 3 * SAMPLES).iter().map(|value| value.abs()).collect::<Vec<_>>())
}

fn shares() -> Vec<Tensor1<3>> {
    let normalised =
        |chances: &[f64]| chances.iter().map(|chance| chance / chances.iter().sum::<f64>()).collect::<Vec<_>>();
    tensors(&flat(&chances()).chunks(3).flat_map(normalised).collect::<Vec<_>>())
}

/// The loss of each step, and the model that they leave.
fn compare_with_pytorch<N: Network, Y>(
    case: &str,
    targets: &[Y],
    mut step: impl FnMut(&mut Model<N>, &[Tensor<N::Input>], &[Y]) -> f32,
) -> Box<Model<N>> {
    let (mut model, inputs) = (fixture::model::<N>(), samples("x", SAMPLES));
    let batches = inputs.chunks(BATCH).zip(targets.chunks(BATCH));
    let losses: Vec<f64> = batches.map(|(inputs, targets)| step(&mut model, inputs, targets).into()).collect();
    assert_matches(case, "losses", &losses);
    assert_trained(case, &model.to_weights());
    model
}

macro_rules! cases {
    ($($test:ident $(as $case:ident)?: $network:ty, $targets:ident, $loss:expr, $optimizer:expr;)*) => {$(
        #[test]
        fn $test() {
            let (mut trainer, case) = (Trainer::new($loss, $optimizer), [$(stringify!($case),)? stringify!($test)][0]);
            compare_with_pytorch::<$network, _>(case, &$targets(), |model, x, y| trainer.step(model, x, y).unwrap());
        }
    )*};
}

cases! {
    mse: Logits, quantities, Mse, Sgd::new(0.3);
    mae: Logits, quantities, Mae, Sgd::new(0.3);
    huber: Logits, quantities, Huber::new(0.5), Sgd::new(0.3);
    mse_of_softmax: Odds, quantities, Mse, Sgd::new(0.3);
    cross_entropy: Logits, labels, CrossEntropy, Sgd::new(0.3);
    cross_entropy_of_softmax as cross_entropy: Odds, labels, CrossEntropy, Sgd::new(0.3);
    cross_entropy_of_log_softmax as cross_entropy: LogOdds, labels, CrossEntropy, Sgd::new(0.3);
    soft_labels: Logits, shares, CrossEntropy, Sgd::new(0.3);
    class_weights: Logits, labels, CrossEntropy.weighted([0.5, 1.0, 3.0]), Sgd::new(0.3);
    weighted_soft_labels: Logits, shares, CrossEntropy.weighted([0.5, 1.0, 3.0]), Sgd::new(0.3);
    binary: Logits, chances, BinaryCrossEntropy, Sgd::new(0.3);
    binary_of_sigmoid as binary: Chances, chances, BinaryCrossEntropy, Sgd::new(0.3);

    momentum: Logits, quantities, Mse, Sgd::new(0.1).momentum(0.9);
    nesterov: Logits, quantities, Mse, Sgd::new(0.1).nesterov(0.8).l2(0.05);
    adam: Logits, quantities, Mse, Adam::new(0.05);
    adam_inline as adam: Logits, quantities, Mse, Adam::new(0.05).inline::<Logits, f32>();
    adam_options: Logits, quantities, Mse, Adam::new(0.05).betas(0.7, 0.9).epsilon(1e-2).l2(0.1);
    adam_tiny_epsilon: Logits, quantities, Tiny, Adam::new(0.05).epsilon(1e-15);
    adam_w: Logits, quantities, Mse, AdamW::new(0.05);
    adam_w_decay: Logits, quantities, Mse, AdamW::new(0.05).weight_decay(0.5);
    penalties: Logits, quantities, Mse, Sgd::new(0.3).l1(0.02).l2(0.1);
    clipping: Logits, quantities, Mse, Sgd::new(0.3).clip_norm(0.5).l2(0.1);
    cosine: Logits, quantities, Mse, Sgd::new(0.3).cosine_decay(10);
    schedule: Logits, quantities, Mse, Sgd::new(0.0).schedule(|step| 0.5 / (1 + step) as f64);
}

/// A loss whose gradients have squares below 1e-30.
struct Tiny;

impl Loss<Shape1<3>, Tensor1<3>> for Tiny {
    fn measure(&self, output: &Tensor1<3>, target: &Tensor1<3>, gradient: &mut Tensor1<3>) -> f32 {
        let loss = Mse.measure(output, target, gradient);
        *gradient *= 1e-14;
        1e-14 * loss
    }
}

/// Each tensor counts its own steps, and a checkpoint keeps the counts.
#[test]
fn adam_after_unfreezing() {
    network! { struct Net: Shape1<4> -> Shape1<3> { trunk: Dense<4, 5>, Tanh, Dense<5, 3> } }
    // Release 0.1 did not note the frozen steps.
    for notes_frozen_steps in [true, false] {
        let frozen = || Trainer::new(Mse, Adam::new(0.05)).freeze(Net::trunk);
        let mut trainer = frozen();
        compare_with_pytorch::<Net, _>("adam_unfrozen", &quantities(), |model, x, y| {
            let steps = trainer.optimizer.steps();
            if steps == 6 || steps == 8 && notes_frozen_steps {
                let mut checkpoint = trainer.checkpoint(model).unwrap();
                checkpoint.metadata.retain(|key, _| notes_frozen_steps || key != "shapewise.frozen_steps");
                trainer = frozen().unfreeze();
                trainer.restore(model, &checkpoint).unwrap();
            }
            trainer.step(model, x, y).unwrap()
        });
    }
}

/// The manual step adds up a batch a sample at a time.
#[test]
fn manual_steps() {
    let (mut tape, mut gradients, mut sgd) = (Tape::new(), Gradients::new(), Sgd::new(0.3));
    compare_with_pytorch::<Odds, _>("cross_entropy", &labels(), |model, inputs, labels| {
        let mut total = 0.0;
        for (x, label) in inputs.iter().zip(labels) {
            let pass = model.forward(&mut tape, x);
            let (loss, dy) = CrossEntropy.loss_and_gradient(pass.output(), label);
            pass.accumulate(&(dy * (1.0 / BATCH as f32)), &mut gradients);
            total += loss;
        }
        sgd.step(model, &mut gradients).unwrap();
        total / BATCH as f32
    });
}

#[test]
fn batch_norm_with_its_running_statistics() {
    // The second norm cancels some gradients of the first. A small epsilon would let Adam magnify their rounding.
    let trainer = || Trainer::new(CrossEntropy, AdamW::new(0.02).epsilon(1e-2).weight_decay(0.2).clip_norm(0.3));
    let frozen = || trainer().freeze(Normalised::trunk).freeze(Normalised::norm);
    for (case, mut trainer) in [("normalised", frozen().unfreeze()), ("normalised_frozen", frozen())] {
        let model =
            compare_with_pytorch::<Normalised, _>(case, &labels(), |model, x, y| trainer.step(model, x, y).unwrap());
        let mut outputs = [Tensor1::zeros(); BATCH];
        model.predict_batch(&samples("x", BATCH), &mut outputs);
        assert_matches(case, "prediction", &flat(&outputs));
    }
}
