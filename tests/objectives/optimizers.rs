//! RMSprop, and optimisers that are written from public items.

use crate::support::{assert_close, samples, widen};
use crate::{assert_trained, drawn};
use shapewise::Error;
use shapewise::optimizer::{Optimizer, Rule, Storage, TensorStep, Update};
use shapewise::prelude::*;

network! { struct Net: Shape1<3> -> Shape1<2> { Dense<3, 19>, Tanh, Dense<19, 2> } }

/// PyTorch's `optim.Adadelta`.
#[derive(Clone, Copy)]
struct Adadelta {
    rho: f64,
}

impl Update<2> for Adadelta {
    const STATE: [&str; 2] = ["square_avg", "acc_delta"];

    fn update<T: Real>(&self, step: TensorStep<T, 2>) {
        let TensorStep { values, gradient, state: [squares, moves], rate, .. } = step;
        let (old, new, epsilon) = (T::of(self.rho), T::of(1.0 - self.rho), T::of(1e-6));
        for (index, &slope) in gradient.iter().enumerate() {
            squares[index] = old * squares[index] + new * slope * slope;
            let change = slope * ((moves[index] + epsilon) / (squares[index] + epsilon)).sqrt();
            moves[index] = old * moves[index] + new * change * change;
            values[index] -= rate * change;
        }
    }

    fn check(&self) -> Result<(), Error> {
        if (0.0..=1.0).contains(&self.rho) { Ok(()) } else { Err(Error::Invalid("rho must be from 0 to 1")) }
    }
}

fn data() -> (Vec<Tensor1<3>>, Vec<Tensor1<2>>) {
    (samples("x", 50), samples("target", 50))
}

/// Ten steps, with a new trainer and model from a checkpoint after four.
#[track_caller]
fn compare<R: Rule, Store: Storage<R, Net, f32>>(
    case: &str,
    slots: &[&str],
    optimizer: impl Fn() -> Optimizer<R, f64, Store>,
) {
    let (mut model, mut trainer, mut losses) = (drawn::<Net, f32>(), Trainer::new(Mse, optimizer()), Vec::new());
    let (inputs, targets) = data();
    for (x, y) in inputs.chunks(5).zip(targets.chunks(5)) {
        if losses.len() == 4 {
            let checkpoint = trainer.checkpoint(&model).unwrap();
            assert_eq!(checkpoint.names().count(), 4 * (1 + slots.len()));
            for slot in slots {
                assert!(checkpoint.names().any(|name| name.ends_with(&format!("{slot}.2.bias"))), "{slot}");
            }
            (model, trainer) = (Net::init(9), Trainer::new(Mse, optimizer()));
            trainer.restore(&mut model, &checkpoint).unwrap();
        }
        losses.push(trainer.step(&mut model, x, y).unwrap());
    }
    assert_trained(case, &losses, &model);
}

#[test]
fn rms_prop_trains_and_resumes_as_in_pytorch() {
    let usual = || RmsProp::new(0.01);
    compare("rms_prop", &["square_avg"], usual);
    compare("rms_prop_momentum", &["square_avg", "momentum_buffer"], || usual().momentum(0.8).l2(0.1));
    compare("rms_prop_centered", &["square_avg", "grad_avg"], || usual().centered().alpha(0.7).epsilon(1e-2));
    compare("rms_prop_everything", &["square_avg", "momentum_buffer", "grad_avg"], || {
        usual().centered().momentum(0.5).alpha(0.9).l2(0.05).inline::<Net, f32>()
    });
}

#[test]
fn an_optimiser_of_ones_own_trains_and_resumes_as_in_pytorch() {
    let adadelta = || Optimizer::custom(Adadelta { rho: 0.9 }, 0.01).l2(0.1);
    compare("adadelta", &Adadelta::STATE, adadelta);
    compare("adadelta", &Adadelta::STATE, || adadelta().inline::<Net, f32>());
}

#[test]
fn a_steady_gradient_keeps_centered_rms_prop_finite() {
    let (mut model, mut gradients) = (Net::init(1), Gradients::new());
    let mut optimizer = RmsProp::new(1e-9).centered().alpha(0.3).inline::<Net, f32>();
    for _ in 0..100 {
        Net::init(1).forward(&mut Tape::new(), &Tensor::filled(0.7)).accumulate(&Tensor::filled(0.3), &mut gradients);
        optimizer.step(&mut model, &mut gradients).unwrap();
    }
    assert!(model.parameters().iter().all(|value| value.is_finite()));
}

#[test]
fn settings_out_of_range_and_the_checkpoint_of_another_optimiser_are_errors() {
    let (mut model, usual) = (Net::init(1), || RmsProp::new(0.01).momentum(0.5));
    for mut optimizer in
        [usual().alpha(1.0), usual().alpha(f64::NAN), usual().epsilon(0.0), RmsProp::new(0.1).momentum(-0.1)]
    {
        assert!(optimizer.step(&mut model, &mut Gradients::new()).unwrap_err().to_string().starts_with("alpha and"));
    }
    let error = Optimizer::custom(Adadelta { rho: 2.0 }, 0.1).step(&mut model, &mut Gradients::new()).unwrap_err();
    assert_eq!(error.to_string(), "rho must be from 0 to 1");

    let checkpoint = Trainer::new(Mse, usual()).checkpoint(&model).unwrap();
    let error = Trainer::new(Mse, RmsProp::new(0.01).centered()).restore(&mut model, &checkpoint).unwrap_err();
    assert!(error.to_string().contains("keeps [square_avg,grad_avg]"));

    #[derive(Clone, Copy)]
    struct Twice;
    impl Update<2> for Twice {
        const STATE: [&str; 2] = ["sum", "sum"];
        fn update<T: Real>(&self, _: TensorStep<T, 2>) {}
    }
    let error = Trainer::new(Mse, Optimizer::custom(Twice, 0.1)).checkpoint(&model).unwrap_err();
    assert_eq!(error.to_string(), "the optimiser has two slots named `sum`");
}

/// Moves each tensor by a distance of `rate / count`. It has no state, and yet is not plain gradient descent.
#[derive(Clone, Copy)]
struct Normalised;

impl Update<0> for Normalised {
    const STATE: [&str; 0] = [];

    fn update<T: Real>(&self, step: TensorStep<T, 0>) {
        let norm = step.gradient.iter().fold(T::ZERO, |sum, &slope| sum + slope * slope).sqrt();
        let factor = step.rate / T::count(step.count as usize) / norm;
        step.values.iter_mut().zip(step.gradient).for_each(|(value, &slope)| *value -= factor * slope);
    }
}

#[test]
fn an_optimiser_of_ones_own_sees_each_whole_tensor_that_learns() {
    // Plain gradient descent would keep the gradient of `head` as factors, and visit only some rows of `words`.
    network! { struct Wide: Token -> Shape1<70> { words: Embedding<99, 60>, head: Dense<60, 70> } }
    let mut model = Wide::init(1);
    let mut trainer = Trainer::new(CrossEntropy, Optimizer::custom(Normalised, 0.5)).freeze(Wide::words);
    // The distances of the head's bias and weight, and of the table.
    for expected in [[0.5, 0.5, 0.0], [0.25, 0.25, 0.5]] {
        let before = model.to_weights();
        trainer.step(&mut model, &[7], &[3]).unwrap();
        let after = model.to_weights();
        let distance = |name| {
            let [before, after] = [&before, &after].map(|weights| weights.values::<f32>(name).unwrap());
            before.iter().zip(after).map(|(before, after)| (after - before).powi(2)).sum::<f32>().sqrt()
        };
        assert_close("distances", &widen(&["head.bias", "head.weight", "words.weight"].map(distance)), &expected, 1e-4);
        trainer = trainer.unfreeze();
    }
}
