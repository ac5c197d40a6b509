//! A seed gives the same bits on any number of threads.
#![cfg(feature = "threads")]

use crate::support::{assert_close, noise, samples, tensors, widen};
use shapewise::layer::{Backward, Forward, Layer, Name};
use shapewise::prelude::*;
use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

fn assert_same_bits<R: PartialEq + Send>(work: impl Fn() -> R + Sync) {
    let [one, two, three] = [1, 2, 3].map(|threads| on_threads(threads, &work));
    assert!(one == two && one == three);
}

#[test]
fn pictures_train_and_predict_alike() {
    network! {
        struct Net: Shape3<3, 24, 24> -> Shape1<3> {
            Conv<3, 16, 3, 3>, Relu, MaxPool<2>, Conv<16, 16, 3, 3>, Dropout<20>, Relu, Flatten, Dense<1296, 3>,
        }
    }
    let data = (samples("x", 150), (0..150).map(|index| index % 3).collect::<Vec<_>>());
    assert_same_bits(|| {
        let (mut model, mut outputs) = (Net::init(1), vec![Tensor::zeros(); 150]);
        let mut trainer = crate::adam(1e-2).batch(67).epochs(2).augment(Augment::new().flip().shift(2));
        let history = trainer.validate(&data).fit(&mut model, &data).unwrap();
        model.predict_batch(&data.0, &mut outputs);
        (model, history, outputs)
    });
}

#[test]
fn sequences_train_alike() {
    network! { struct Net: Shape1<2> -> Shape1<1> { Lstm<2, 48>, Dense<48, 1> } }
    let mut data = Sequences::new();
    (0..70).for_each(|index| {
        data.push(samples(&index.to_string(), 20 + index % 9), samples("y", 20 + index % 9)).unwrap()
    });
    assert_same_bits(|| {
        let mut model = Net::init(1);
        (Trainer::new(Mse, Adam::new(1e-2)).truncate(12).step_on(&mut model, &data).unwrap(), model)
    });
}

#[test]
fn batch_norm_measures_the_whole_batch() {
    network! {
        struct Net: Shape3<1, 32, 32> -> Shape1<16> { norm: BatchNorm<1, Momentum<1, 1>>, Conv<1, 16, 5, 5>, GlobalAvgPool }
    }
    // Each picture has one shade, so no part of the batch has the mean and variance of the whole.
    let inputs: Vec<_> = (0..101).map(|shade| Tensor3::filled(shade as f32)).collect();
    assert_same_bits(|| {
        let mut model = Net::init(1);
        crate::adam(1e-2).step(&mut model, &inputs, &[0; 101]).unwrap();
        let statistic = |name| model.layer(Net::norm).tensor(name).unwrap().next().unwrap();
        assert_close("statistics", &widen(&["running_mean", "running_var"].map(statistic)), &[50.0, 850.0], 1e-4);
        model
    });
}

#[test]
fn a_large_network_with_batch_norm_trains_alike() {
    network! {
        struct Net: Shape3<3, 32, 32> -> Shape1<3> {
            Conv<3, 32, 3, 3, Same, NoBias>, BatchNorm<32>, Relu, MaxPool<2>,
            Conv<32, 48, 3, 3, Same, NoBias>, BatchNorm<48>, Relu, Dropout<10>, GlobalAvgPool, Dense<48, 3>,
        }
    }
    let (inputs, labels) = (samples("x", 45), [0, 1, 2].repeat(15));
    assert_same_bits(|| {
        let (mut model, mut trainer) = (Net::init(1), crate::adam(1e-2));
        ([45, 37].map(|len| trainer.step(&mut model, &inputs[..len], &labels[..len]).unwrap()), model)
    });
}

/// Copies its input, and counts its backward passes.
struct CountsParts;

static PARTS: AtomicUsize = AtomicUsize::new(0);

impl<In: Shape> Layer<In> for CountsParts {
    type Out = In;
    const NAME: Name = Name::new("CountsParts", &[]);

    fn forward<T: Real>(Forward { x, y, .. }: Forward<T>) {
        y.copy_from_slice(x);
    }

    fn backward<T: Real>(Backward { dy, dx, .. }: Backward<T>) {
        dx.unwrap().copy_from_slice(dy);
        PARTS.fetch_add(1, Relaxed);
    }
}

/// Layers are split among threads on both sides of the batch norm. The reference is the slope of a loss in plain loops.
#[test]
fn a_split_batch_gives_the_gradient_of_the_whole() {
    const PIXELS: usize = 32 * 32;
    // The parts of so many samples are not all of one size.
    const SAMPLES: usize = 83;
    network! {
        struct Net: Shape3<2, 32, 32> -> Shape3<1, 32, 32> {
            Conv<2, 2, 1, 1, NoBias>, CountsParts, BatchNorm<2>, Tanh, Conv<2, 1, 1, 1>,
        }
    }
    // Each sample has its own mean, so no part has the statistics of the whole.
    let x: Vec<f64> =
        (0..).zip(noise("x", SAMPLES * 2 * PIXELS)).map(|(at, x)| x + (at / (2 * PIXELS)) as f64 / 40.0).collect();
    let targets = noise("target", SAMPLES * PIXELS);
    let loss = |parameters: &[f64]| {
        let mut errors: Vec<f64> = targets.iter().map(|target| parameters[10] - target).collect();
        for channel in 0..2 {
            let [first, second] = [parameters[2 * channel], parameters[2 * channel + 1]];
            let [weight, bias, last] = [4, 6, 8].map(|start| parameters[start + channel]);
            let inputs = x.chunks(2 * PIXELS).flat_map(|sample| sample.iter().zip(&sample[PIXELS..]));
            let mixed: Vec<f64> = inputs.map(|(a, b)| first * a + second * b).collect();
            let mean = mixed.iter().sum::<f64>() / mixed.len() as f64;
            let variance = mixed.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / mixed.len() as f64;
            for (error, value) in errors.iter_mut().zip(mixed) {
                *error += last * (weight * (value - mean) / (variance + 1e-5).sqrt() + bias).tanh();
            }
        }
        errors.iter().map(|error| error * error).sum::<f64>() / errors.len() as f64
    };
    let before = noise("parameters", 11);
    let slope = |index: usize| {
        let [above, below] = [1e-5, -1e-5].map(|step| {
            let mut moved = before.clone();
            moved[index] += step;
            loss(&moved)
        });
        (above - below) / 2e-5
    };

    let mut model = Model::<Net, f64>::boxed(0);
    model.set_parameters(&before).unwrap();
    on_threads(3, || Trainer::new(Mse, Sgd::new(1.0)).step(&mut model, &tensors(&x), &tensors(&targets)).unwrap());
    assert!(PARTS.load(Relaxed) > 1, "the batch was not split");
    let gradient: Vec<f64> = before.iter().zip(model.parameters()).map(|(before, after)| before - after).collect();
    assert_close("gradient", &gradient, &(0..11).map(slope).collect::<Vec<_>>(), 1e-6);
}

/// Notes the threads that it runs on.
struct Spy(Mutex<HashSet<ThreadId>>);

impl Loss<Shape1<2>, usize> for &Spy {
    fn measure(&self, _: &Tensor1<2>, _: &usize, gradient: &mut Tensor1<2>) -> f32 {
        self.0.lock().unwrap().insert(thread::current().id());
        *gradient = Tensor::zeros();
        0.0
    }
}

/// Waking another thread would cost more than such a batch.
#[test]
fn a_tiny_network_stays_on_the_callers_thread() {
    on_threads(3, || {
        let spy = Spy(Mutex::default());
        let mut trainer = Trainer::new(&spy, Adam::new(0.1)).batch(256).epochs(20).progress(false);
        trainer.fit(&mut crate::Small::init(1), &crate::points(512)).unwrap();
        assert_eq!(*spy.0.lock().unwrap(), HashSet::from([thread::current().id()]));
    });
}
