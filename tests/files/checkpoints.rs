//! Stopping and resuming, and the files that every later release must read.

use crate::{assert_close, fixture, given, refused, scratch};
use shapewise::prelude::*;

network! {
    pub struct Net: Shape3<1, 4, 4> -> Shape1<2> {
        conv: Conv<1, 2, 3, 3, NoBias>, norm: BatchNorm<2>, Tanh, Flatten, Dropout<25>, head: Dense<8, 2>, Softmax,
    }
}

fn data() -> Vec<(Tensor3<1, 4, 4>, usize)> {
    let picture =
        |index: usize| (0..16).map(|pixel| ((index * 5 + pixel * pixel) % 11) as f32 / 10.0).collect::<Vec<_>>();
    (0..10).map(|index| (Tensor::try_from(&picture(index)[..]).unwrap(), index / 5)).collect()
}

macro_rules! trainer {
    () => {
        trainer!(Adam::new(0.05).cosine_decay(15))
    };
    ($optimizer:expr) => {
        Trainer::new(CrossEntropy, $optimizer).batch(4).augment(Augment::new().flip().shift(1))
    };
}

/// The resumed run starts from other weights and another seed, so all that matters must come from the file.
macro_rules! resumes {
    ($($test:ident: $optimizer:expr,)*) => {$(
        #[test]
        fn $test() {
            let (mut unbroken, mut stopped, mut resumed, folder) = (Net::init(1), Net::init(1), Net::init(2), scratch());
            let path = folder.path().join("run.safetensors");
            let whole = trainer!($optimizer).seed(u64::MAX).epochs(5).fit(&mut unbroken, &data()).unwrap();

            let mut first = trainer!($optimizer).seed(u64::MAX).epochs(2);
            first.fit(&mut stopped, &data()).unwrap();
            first.save_checkpoint(&stopped, &path).unwrap();
            assert_eq!(Model::load(&path).unwrap(), stopped);

            let mut second = trainer!($optimizer).epochs(3);
            second.load_checkpoint(&mut resumed, &path).unwrap();
            assert_eq!(second.epochs_done(), 2);
            assert_eq!(second.fit(&mut resumed, &data()).unwrap().epochs, whole.epochs[2..]);
            assert_eq!(resumed.to_bytes().unwrap(), unbroken.to_bytes().unwrap());
        }
    )*};
}
resumes! {
    adam_resumes_to_the_bit: Adam::new(0.05).cosine_decay(15),
    adam_with_decay_resumes_to_the_bit: AdamW::new(0.05).clip_norm(0.5),
    momentum_resumes_to_the_bit: Sgd::new(0.1).nesterov(0.9).schedule(|step| 0.1 / (1 + step) as f64),
    plain_descent_resumes_to_the_bit: Sgd::new(0.1),
}

#[test]
fn a_wrong_checkpoint_changes_neither_model_nor_trainer() {
    let (mut trainer, mut model) = (trainer!(), Net::init(2));
    trainer.fit(&mut model, &data()).unwrap();
    let before = trainer.checkpoint(&model).unwrap().to_bytes().unwrap();
    let good = Weights::open(fixture("saved/checkpoint-1.safetensors")).unwrap();
    let mut refuses = |change: &dyn Fn(&mut Weights), part| {
        let mut checkpoint = good.clone();
        change(&mut checkpoint);
        refused(trainer.restore(&mut model, &checkpoint), &[part]);
        assert_eq!(trainer.checkpoint(&model).unwrap().to_bytes().unwrap(), before);
    };
    refuses(&|weights| *weights = Net::init(1).to_weights(), "not a checkpoint");
    refuses(&|weights| *weights = trainer!(Sgd::new(0.1)).checkpoint(&Net::init(1)).unwrap(), "its optimiser keeps []");
    refuses(&|weights| weights.retain(|name| name != "head.bias"), "missing `head.bias`");
    refuses(&|weights| weights.retain(|name| !name.ends_with("sq.head.bias")), "exp_avg_sq.head.bias");
    refuses(&|weights| drop(weights.metadata.insert("shapewise.steps".into(), "-1".into())), "counts");
}

#[test]
fn no_step_leaves_a_state_that_would_not_load() {
    let (mut trainer, mut model) = (Trainer::new(CrossEntropy, Adam::new(0.1)), Mlp::<1, 2>::new().init(1));
    // The gradient is finite and its square is not.
    refused(trainer.step(&mut model, &[Tensor1::from([1e25]); 2], &[0, 1]), &["too large"]);
    let checkpoint = trainer.checkpoint(&model).unwrap();
    trainer.restore(&mut model, &checkpoint).unwrap();
}

#[test]
fn a_model_of_version_1_still_loads() {
    let model = Model::<Net>::load(fixture("saved/model-1.safetensors")).unwrap();
    assert_close(model.predict(&data()[0].0).as_slice(), &[0.594_694, 0.405_306], 1e-5);
}

#[test]
fn a_checkpoint_of_version_1_still_resumes() {
    let (mut trainer, mut model) = (trainer!().epochs(3), Net::init(2));
    trainer.load_checkpoint(&mut model, fixture("saved/checkpoint-1.safetensors")).unwrap();
    assert_eq!((trainer.epochs_done(), trainer.optimizer.steps()), (2, 6));
    trainer.fit(&mut model, &data()).unwrap();
    let unbroken = Model::<Net>::load(fixture("saved/model-1.safetensors")).unwrap();
    assert_close(&model.parameters(), &unbroken.parameters(), 1e-4);
}

#[test]
fn a_classifier_of_version_1_still_loads() {
    let classifier = Classifier::<Net>::load(fixture("saved/classifier-1.safetensors")).unwrap();
    assert_eq!(classifier.classes(), ["chat", "<b>&"]);
    assert_eq!(classifier.preprocessing(), Preprocessing::new().crop().normalize([0.5], [0.25]).unwrap());
    assert_eq!(classifier.classify(fixture("pictures/deep.png")).unwrap().to_string(), "65.2% <b>&");
}

#[test]
#[ignore = "run once for each new format version; the files of earlier versions stay as they are"]
fn save_this_version() {
    let (mut trainer, mut model) = (trainer!().seed(7).epochs(2), Net::init(1));
    let version = model.to_weights().metadata["shapewise.version"].clone();
    let path = |kind| given("SHAPEWISE_OUT").join(format!("{kind}-{version}.safetensors"));
    trainer.fit(&mut model, &data()).unwrap();
    trainer.save_checkpoint(&model, path("checkpoint")).unwrap();
    trainer.epochs(3).fit(&mut model, &data()).unwrap();
    model.save(path("model")).unwrap();
    let preprocessing = Preprocessing::new().crop().normalize([0.5], [0.25]).unwrap();
    Classifier::new(model, &["chat", "<b>&"], preprocessing).unwrap().save(path("classifier")).unwrap();
}
