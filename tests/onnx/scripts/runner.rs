//! What the program of `harness.py` does with a network. Its arguments are `NETWORK WEIGHTS STEPS|time`.

use shapewise::prelude::*;
use std::hint::black_box;
use std::io::{Read, Write};
use std::time::Instant;

/// Reads sequences of `STEPS` samples, and writes the outputs. With `time`, it prints the seconds of one prediction.
pub fn run<N: Network>() {
    let arguments: Vec<String> = std::env::args().collect();
    let (model, mut bytes) = (Model::<N>::load(&arguments[2]).unwrap(), Vec::new());
    std::io::stdin().read_to_end(&mut bytes).unwrap();
    let numbers: Vec<f32> = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    let inputs: Vec<Tensor<N::Input>> = numbers.chunks(N::Input::LEN).map(|x| x.try_into().unwrap()).collect();
    let mut outputs = vec![Tensor::zeros(); inputs.len()];
    if let Ok(steps) = arguments[3].parse() {
        for (inputs, outputs) in inputs.chunks(steps).zip(outputs.chunks_mut(steps)) {
            model.steps(&mut State::boxed(), inputs, outputs);
        }
        let bytes: Vec<u8> = outputs.iter().flat_map(|y| y.as_slice()).flat_map(|y| y.to_le_bytes()).collect();
        return std::io::stdout().write_all(&bytes).unwrap();
    }
    let round = |_| {
        let start = Instant::now();
        inputs.iter().zip(&mut outputs).for_each(|(x, y)| *y = black_box(model.predict(black_box(x))));
        start.elapsed().as_secs_f64() / inputs.len() as f64
    };
    println!("{}", (0..5).map(round).fold(f64::INFINITY, f64::min));
}
