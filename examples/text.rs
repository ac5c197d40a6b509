//! A small causal transformer learns the characters of generated sentences, and then writes its own through the cache.
//!
//! `cargo run --release --example text`. The end of each sentence names both animals again, so it takes attention.

use shapewise::prelude::*;
use shapewise::rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

const ALPHABET: &[u8] = b"\n abcdefghijklmnopqrstuvwxyz,.";
const LETTERS: usize = ALPHABET.len();
/// The token that comes before a sentence, and fills the steps after it.
const NEWLINE: usize = 0;
/// No sentence has more characters.
const STEPS: usize = 56;
const WIDTH: usize = 48;

type Encoder = TransformerEncoderLayer<WIDTH, 3, 96, NormFirst, Gelu, Causal, Cache<STEPS>>;

network! {
    /// Gives each step the logits of the character after it.
    struct Language(text) {
        letters: Embedding<LETTERS, WIDTH>, positions: Positions<STEPS, WIDTH>, layers: (Encoder, Encoder),
        norm: LayerNorm<WIDTH>, head: Dense<WIDTH, LETTERS>,
    }

    /// It learns from whole sentences.
    struct Reader: Tokens<STEPS> -> Shape2<STEPS, LETTERS> { Language }

    /// It has the same tensors, and takes one character a call.
    struct Writer: Token -> Shape1<LETTERS> { Language }
}

fn every_sentence() -> Vec<String> {
    const ANIMALS: [&str; 10] = ["bear", "crow", "deer", "fox", "goat", "hare", "mole", "owl", "swan", "wolf"];
    let mut sentences = Vec::new();
    for (first, second) in ANIMALS.into_iter().flat_map(|first| ANIMALS.map(|second| (first, second))) {
        for deed in ["fed", "met", "woke", "called"] {
            for reply in ["hugged", "joined", "led", "teased"] {
                sentences.push(format!("the {first} {deed} the {second}, so the {second} {reply} the {first}."));
            }
        }
    }
    sentences
}

/// The target at each step is a character of the sentence, and the input is the character before.
fn sample(sentence: &str) -> ([u32; STEPS], [usize; STEPS]) {
    let (mut inputs, mut targets) = ([NEWLINE as u32; STEPS], [NEWLINE; STEPS]);
    for (step, letter) in sentence.bytes().enumerate() {
        targets[step] = ALPHABET.iter().position(|&known| known == letter).expect("the alphabet has every letter");
        inputs[step + 1] = targets[step] as u32;
    }
    (inputs, targets)
}

/// Draws a sentence. The state holds the keys and values of its earlier characters, so each call does one step's work.
fn write(writer: &Model<Writer>, generator: &mut impl RngExt) -> String {
    let (mut state, mut token, mut sentence) = (State::new(), NEWLINE, String::new());
    for _ in 0..STEPS {
        // With Gumbel's noise added, each logit is the largest as often as its softmax says.
        let logits = writer.step(&mut state, &(token as u32));
        token = logits.map(|logit| logit - (-generator.random::<f32>().ln()).ln()).argmax();
        if token == NEWLINE {
            break;
        }
        sentence.push(ALPHABET[token].into());
    }
    sentence
}

fn main() -> Result<(), shapewise::Error> {
    const EPOCHS: usize = 12;
    const BATCH: usize = 8;
    let (mut sentences, mut generator) = (every_sentence(), Xoshiro256PlusPlus::seed_from_u64(1));
    sentences.shuffle(&mut generator);
    let (seen, unseen) = sentences.split_at(sentences.len() / 2);
    let data: Vec<_> = seen.iter().map(|sentence| sample(sentence)).collect();

    let mut reader = Reader::init(1);
    let adam = AdamW::new(5e-3).clip_norm(1.0).cosine_decay(EPOCHS * data.len().div_ceil(BATCH));
    let history = Trainer::new(CrossEntropy, adam).batch(BATCH).epochs(EPOCHS).fit(&mut reader, &data)?;
    history.epochs.iter().skip(2).step_by(3).for_each(|epoch| println!("{epoch}"));

    let writer = Model::<Writer>::from_weights(&reader.to_weights())?;
    let written: Vec<_> = (0..100).map(|_| write(&writer, &mut generator)).collect();
    println!("\n{}", written[..8].join("\n"));
    let [known, new] = [seen, unseen].map(|part| written.iter().filter(|sentence| part.contains(sentence)).count());
    println!("\n{} of 100 sentences keep every rule, and {new} of those were not in the training text", known + new);
    assert!(known + new >= 80, "the model has not learned the rules");
    Ok(())
}
