//! A gated WaveNet learns the sound of a distortion pedal, and then plays notes that it has not heard, block by block.
//!
//! `cargo run --release --example amp`

use shapewise::prelude::*;
use std::{f32::consts::TAU, time::Instant};

network! {
    /// A layer of a WaveNet on `C` channels. One convolution gives `BOTH = 2 C`: a filter and the gate that lets it pass.
    struct Gated<const C: usize, const BOTH: usize, const DILATION: usize>(x) {
        conv: Conv1d<C, BOTH, 3, Causal, Dilation<DILATION>>,
        Slice<0, C>, filter: Tanh,
        Slice<C, BOTH>(conv), gate: Sigmoid,
        Mul(filter, gate), mix: Dense<C, C>, Add(mix, x),
    }
}

network! {
    /// It takes one sample a step, and its output depends on the latest 31.
    struct Amp: Shape1<1> -> Shape1<1> {
        Dense<1, 8>, Gated<8, 16, 1>, Gated<8, 16, 2>, Gated<8, 16, 4>, Gated<8, 16, 8>, Dense<8, 1>,
    }
}

const SAMPLE_RATE: usize = 16_000;
/// The samples of a note, and of a block of an audio callback.
const NOTE: usize = 1024;
const BLOCK: usize = 64;

/// A plucked string, so many semitones above a guitar's low E.
fn pluck(semitones: usize) -> impl Iterator<Item = f32> {
    let hertz = 82.4 * (semitones as f32 / 12.0).exp2();
    let loudness = 0.2 + 0.1 * (semitones % 5) as f32;
    (0..NOTE).map(move |sample| {
        let time = sample as f32 / SAMPLE_RATE as f32;
        let harmonic = |n: f32| (TAU * n * hertz * time).sin() * (-15.0 * n * time).exp() / n;
        loudness * [1.0, 2.0, 3.0, 4.0, 5.0].map(harmonic).iter().sum::<f32>()
    })
}

/// What the network must imitate: a treble boost, uneven clipping, and a tone control. Both filters have a memory.
fn pedal(clean: &[Tensor1<1>]) -> Vec<Tensor1<1>> {
    let (mut bass, mut output) = (0.0, 0.0);
    let distort = |x: &Tensor1<1>| {
        bass += 0.2 * (x[0] - bass);
        let clipped = (12.0 * (x[0] - 0.6 * bass) + 0.3).tanh() - 0.3_f32.tanh();
        output += 0.35 * (0.5 * clipped - output);
        Tensor1::from([output])
    };
    clean.iter().map(distort).collect()
}

fn play(notes: impl IntoIterator<Item = usize>) -> Vec<Tensor1<1>> {
    notes.into_iter().flat_map(pluck).map(|sample| Tensor1::from([sample])).collect()
}

/// The energy of the error as a share of the target's, which is the usual measure of an amplifier model.
fn error_to_signal(output: &[Tensor1<1>], target: &[Tensor1<1>]) -> f32 {
    let error: f32 = output.iter().zip(target).map(|(y, target)| (y[0] - target[0]).powi(2)).sum();
    error / target.iter().map(|target| target[0].powi(2)).sum::<f32>()
}

fn main() -> Result<(), shapewise::Error> {
    // It learns from the even semitones, a quarter of a note at a time.
    let mut notes = Sequences::new();
    for semitones in (0..=36).step_by(2) {
        let clean = play([semitones]);
        notes.push(&clean[..], pedal(&clean))?;
    }
    let (batch, window, epochs) = (4, NOTE / 4, 60);
    let adam = Adam::new(1e-2).cosine_decay((epochs * notes.len().div_ceil(batch) * NOTE / window) as _);
    let mut model = Amp::init(1);
    let history = Trainer::new(Mse, adam).batch(batch).truncate(window).epochs(epochs).fit(&mut model, &notes)?;
    history.epochs.iter().skip(9).step_by(10).for_each(|epoch| println!("{epoch}"));

    // The odd ones arrive as in an audio callback. The state carries each block's end over to the next.
    let clean = play((1..36).step_by(2));
    let mut output = vec![Tensor1::zeros(); clean.len()];
    let mut state = State::new();
    let start = Instant::now();
    for (input, output) in clean.chunks(BLOCK).zip(output.chunks_mut(BLOCK)) {
        model.steps(&mut state, input, output);
    }
    let speed = clean.len() as f32 / SAMPLE_RATE as f32 / start.elapsed().as_secs_f32();
    println!("\nstreamed {} blocks of {BLOCK} samples at {speed:.0} times real time", clean.len() / BLOCK);

    let target = pedal(&clean);
    let [error, bypassed] = [&output, &clean].map(|signal| 100.0 * error_to_signal(signal, &target));
    println!("error-to-signal ratio on new notes: {error:.3}%; of the clean signal: {bypassed:.1}%");
    assert!(error < 1.0, "the network does not sound like the pedal");
    Ok(())
}
