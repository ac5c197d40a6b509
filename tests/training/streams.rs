//! The state of a stream, and learning through time.

use crate::support::{noise, samples};
use shapewise::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

network! { struct Echo: Shape1<1> -> Shape1<2> { Conv1d<1, 3, 2, Causal, Dilation<3>>, Gru<3, 8>, Dense<8, 2> } }

#[test]
fn a_state_can_be_cloned_and_reset() {
    let (model, mut state, inputs) = (Echo::init(1), State::new(), samples("x", 7));
    let run = |state: &mut State<Echo>| {
        let mut outputs = [Tensor::zeros(); 7];
        model.steps(state, &inputs, &mut outputs);
        outputs
    };
    let first = run(&mut state);
    let mut branch = state.clone();
    let second = run(&mut state);
    assert_ne!(second, first);
    assert_eq!(run(&mut branch), second);
    state.reset();
    assert_eq!(run(&mut state), first);
}

#[test]
fn a_workspace_remembers_nothing() {
    let (model, mut workspace, x) = (Echo::init(1), Workspace::new(), Tensor1::from([0.7]));
    assert_eq!([(); 2].map(|()| model.predict_with(&mut workspace, &x)), [model.predict(&x); 2]);
}

#[test]
fn a_network_learns_to_recall_the_first_of_many_steps() {
    let mut data = Sequences::new();
    for (index, first) in noise("signs", 64).into_iter().enumerate() {
        let mut inputs: Vec<Tensor1<1>> = samples(&index.to_string(), 5 + index % 6).iter().map(|x| x * 0.2).collect();
        inputs[0][0] = first.signum() as f32;
        data.push_last(inputs, usize::from(first > 0.0)).unwrap();
    }
    let [train, test] = split(&data, 0.25, 1).unwrap();
    let history = crate::adam(0.03).batch(16).epochs(25).validate(&test).fit(&mut Echo::init(1), &train).unwrap();
    assert_eq!(history.epochs[24].validation_accuracy, Some(1.0));
}

/// Counts how often it is asked for a sequence's length.
struct Counted(Sequences<Shape1<1>, Tensor1<1>>, AtomicUsize);

impl Dataset<Shape1<1>> for Counted {
    type Target = Tensor1<1>;
    const HAS_STEPS: bool = true;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn input(&self, index: usize, into: &mut Tensor1<1>) {
        self.0.input(index, into);
    }

    fn target(&self, index: usize) -> &Tensor1<1> {
        self.0.target(index)
    }

    fn steps(&self, index: usize) -> usize {
        self.1.fetch_add(1, Relaxed);
        self.0.steps(index)
    }
}

#[test]
fn short_sequences_beside_a_long_one_cost_only_their_own_steps() {
    network! { struct Net: Shape1<1> -> Shape1<1> { Rnn<1, 1> } }
    let (mut data, half) = (Counted(Sequences::new(), AtomicUsize::new(0)), Tensor1::from([0.5]));
    let lengths = || [5; 4000].into_iter().chain([20_000]);
    lengths().for_each(|steps| data.0.push_last(vec![half; steps], half).unwrap());
    let mut trainer = Trainer::new(Mse, Sgd::new(0.0)).truncate(64);
    trainer.evaluate(&Net::init(1), &data).unwrap();
    trainer.step_on(&mut Net::init(1), &data).unwrap();
    assert!(data.1.into_inner() < 10 * lengths().sum::<usize>());
}
