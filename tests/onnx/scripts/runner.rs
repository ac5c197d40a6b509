//! What the programs of `harness.py` do with a network. Their arguments are `NETWORK WEIGHTS STEPS|time|time-stream`.

use crate::numbers::Numbers;
use shapewise::Tensors;
use shapewise::prelude::*;
use std::hint::black_box;
use std::io::{Read, Write};
use std::time::{Duration, Instant};

/// The seconds of one call: the best of five rounds.
fn seconds(mut call: impl FnMut()) -> f64 {
    let round = |_| {
        let (start, mut calls) = (Instant::now(), 0);
        while start.elapsed() < Duration::from_millis(40) {
            let more = calls / 4 + 1;
            (0..more).for_each(|_| call());
            calls += more;
        }
        start.elapsed().as_secs_f64() / f64::from(calls)
    };
    (0..5).map(round).fold(f64::INFINITY, f64::min)
}

/// Reads sequences of `STEPS` samples, and writes the outputs. With `time` it prints the seconds of one prediction, and
/// with `time-stream` those of the whole input as one sequence.
pub fn run<N: Graph>()
where
    Tensors<N::Inputs>: Numbers,
    Tensors<N::Outputs>: Numbers,
{
    let arguments: Vec<String> = std::env::args().collect();
    let (model, mut bytes) = (Model::<N>::load(&arguments[2]).unwrap(), Vec::new());
    // The importer must note the layers and their wiring as the library does.
    assert_eq!(Weights::open(&arguments[2]).unwrap().metadata, model.to_weights().metadata);
    // `speed.py` builds in release, and both checks and times the prepared model.
    #[cfg(not(debug_assertions))]
    let model = model.prepare();
    std::io::stdin().read_to_end(&mut bytes).unwrap();
    let (mut numbers, mut inputs) = (bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes), Vec::new());
    while numbers.len() > 0 {
        inputs.push(Numbers::read(&mut numbers));
    }
    let (mut outputs, mut state) = (vec![Numbers::read(&mut std::iter::empty()); inputs.len()], State::boxed());
    match arguments[3].as_str() {
        "time" => println!("{}", seconds(|| model.predict_into(black_box(&inputs[0]), black_box(&mut outputs[0])))),
        "time-stream" => println!("{}", seconds(|| model.steps(&mut state, black_box(&inputs), black_box(&mut outputs)))),
        steps => {
            let (steps, mut numbers) = (steps.parse().unwrap(), Vec::new());
            for (inputs, outputs) in inputs.chunks(steps).zip(outputs.chunks_mut(steps)) {
                state.reset();
                model.steps(&mut state, inputs, outputs);
            }
            outputs.iter().for_each(|output| output.write(&mut numbers));
            std::io::stdout().write_all(&numbers.iter().flat_map(|y| y.to_le_bytes()).collect::<Vec<_>>()).unwrap();
        }
    }
}

/// Runs `main` with room on the stack for the largest tensors.
pub fn with_large_stack(main: fn()) {
    std::thread::Builder::new().stack_size(1 << 30).spawn(main).unwrap().join().unwrap();
}
