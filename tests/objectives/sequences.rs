//! A sequence data set that is written from public items.

use crate::support::noise;
use shapewise::prelude::*;

network! { struct Net: Shape1<1> -> Shape1<1> { Gru<1, 4>, Dense<4, 1> } }

/// Overlapping pieces of one recording. After a warm-up, each step's target is the next value.
struct Pieces {
    recording: Vec<f32>,
    warm_up: usize,
}

impl SequenceDataset<Shape1<1>> for Pieces {
    type Target = f32;

    fn len(&self) -> usize {
        21
    }

    fn steps(&self, index: usize) -> usize {
        9 - index % 7
    }

    fn input(&self, index: usize, step: usize, into: &mut Tensor1<1>) {
        into[0] = self.recording[index + step];
    }

    fn target(&self, index: usize, step: usize) -> Option<&f32> {
        (step >= self.warm_up).then(|| &self.recording[index + step + 1])
    }
}

fn pieces(warm_up: usize) -> Stepwise<Pieces> {
    Stepwise(Pieces { recording: noise("recording", 40).iter().map(|&value| value as f32).collect(), warm_up })
}

#[test]
fn it_trains_as_the_same_sequences_in_memory_do() {
    fn train(data: &impl Dataset<Shape1<1>, Target = f32>) -> (Box<Model<Net>>, shapewise::History) {
        let (mut model, [train, test]) = (Net::init(1), split(data, 0.3, 1).unwrap());
        let mut trainer = Trainer::new(Mse, Sgd::new(0.1)).batch(4).truncate(4).epochs(2);
        let history = trainer.validate(&test).fit(&mut model, &train).unwrap();
        assert_ne!(model, Net::init(1));
        (model, history)
    }
    let (own, mut copied) = (pieces(0), Sequences::new());
    for index in 0..21 {
        let values = &own.0.recording[index..][..=own.0.steps(index)];
        let inputs: Vec<_> = values.windows(2).map(|pair| Tensor1::from([pair[0]])).collect();
        copied.push(inputs, &values[1..]).unwrap();
    }
    assert_eq!(train(&own), train(&copied));
}

#[test]
fn a_step_without_a_target_only_moves_the_state() {
    let (data, model, mut errors) = (pieces(2), Net::init(1), Vec::new());
    for index in 0..21 {
        let (mut state, pairs) = (State::new(), data.0.recording[index..].windows(2).take(data.0.steps(index)));
        let each: Vec<_> = pairs.map(|pair| model.step(&mut state, &Tensor1::from([pair[0]]))[0] - pair[1]).collect();
        errors.extend(each[2..].iter().map(|error| f64::from(error.abs())));
    }
    let measured = Trainer::new(Mse, Sgd::new(0.1)).evaluate(&model, &data).unwrap().mean_absolute_error.unwrap();
    assert!((measured - errors.iter().sum::<f64>() / errors.len() as f64).abs() < 1e-6);
}

#[test]
fn a_sequence_without_a_target_is_an_error() {
    let error = Trainer::new(Mse, Sgd::new(0.1)).evaluate(&Net::init(1), &pieces(3)).unwrap_err();
    assert_eq!(error.to_string(), "sample 6: a sequence must have at least one step with a target");
}
