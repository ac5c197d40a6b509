//! Trains LeNet on the ten classes of Fashion-MNIST, or of MNIST.
//!
//! ```sh
//! cargo run --release --example lenet -- /usr/share/datasets/fashion-mnist   # Debian's dataset-fashion-mnist
//! ```

use clap::Parser;
use shapewise::{Error, prelude::*};
use std::path::{Path, PathBuf};
use std::time::Instant;

network! {
    /// Sides: 28, 24, 12, 8, 4.
    struct LeNet: Shape3<1, 28, 28> -> Shape1<10> {
        conv1: Conv<1, 6, 5, 5>, Relu, MaxPool<2>,
        conv2: Conv<6, 16, 5, 5>, Relu, MaxPool<2>, Flatten,
        fc1: Dense<256, 120>, Relu,
        fc2: Dense<120, 84>, Relu,
        fc3: Dense<84, 10>,
    }
}

/// Trains LeNet on Fashion-MNIST or MNIST.
#[derive(Parser)]
struct Arguments {
    /// The folder with train-images-idx3-ubyte and the other three files, plain or gzipped
    dir: PathBuf,
    #[arg(long, default_value_t = 10)]
    epochs: usize,
    #[arg(long, default_value_t = 123)]
    seed: u64,
}

const BATCH: usize = 64;

fn open(dir: &Path, part: &str) -> Result<Idx<Shape3<1, 28, 28>>, Error> {
    let [pictures, labels] = ["images-idx3", "labels-idx1"].map(|kind| {
        let plain = dir.join(format!("{part}-{kind}-ubyte"));
        if plain.is_file() { plain } else { plain.with_extension("gz") }
    });
    Idx::open(pictures, labels)
}

fn main() -> Result<(), Error> {
    let Arguments { dir, epochs, seed } = Arguments::parse();
    let (train, test) = (open(&dir, "train")?, open(&dir, "t10k")?);
    println!("{}\n", LeNet::summary());

    let mut model = LeNet::init(seed);
    let adam = Adam::new(3e-3).cosine_decay(epochs.saturating_mul(train.len().div_ceil(BATCH)));
    let mut trainer = Trainer::new(CrossEntropy, adam).batch(BATCH).epochs(epochs).seed(seed);
    let start = Instant::now();
    trainer.on_epoch(|epoch, _| println!("{epoch}")).fit(&mut model, &train)?;
    println!("trained in {:.1} s", start.elapsed().as_secs_f64());

    let evaluation = trainer.evaluate(&model, &test)?;
    if let (Some(confusion), Some(accuracy)) = (evaluation.confusion, evaluation.accuracy) {
        println!("\n{confusion}\n\ntest accuracy: {:.1}%", 100.0 * accuracy);
    }
    Ok(())
}
