//! Trains a network to tell two kinds of picture apart, and classifies photos with it.
//!
//! ```sh
//! cargo run --release --example classify                 # sneakers and ankle boots, bundled
//! cargo run --release --example classify -- train pets/train --test pets/test --out pets.safetensors
//! cargo run --release --example classify -- predict pets.safetensors mystery.jpg
//! ```

use clap::{Args, Parser, Subcommand, ValueEnum};
use shapewise::{Error, prelude::*};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{fs, process::ExitCode};

type Photo = Shape3<1, 100, 100>;

network! {
    /// Tells cats from dogs. Sides: 100, 24, 12, 11, 5, 2. It has 428 parameters.
    pub struct CatOrDog: Photo -> Shape1<2> {
        conv1: Conv<1, 4, 5, 5, STRIDE4>, Sigmoid, MaxPool<2>,
        conv2: Conv<4, 4, 2, 2>, Sigmoid, MaxPool<2>,
        conv3: Conv<4, 2, 2, 2, STRIDE2>, Sigmoid, Flatten,
        fc1: Dense<8, 10>, Sigmoid,
        fc2: Dense<10, 10>, Sigmoid,
        fc3: Dense<10, 2>, Softmax,
    }
}

network! {
    /// Large enough for real photos. Sides: 100, 50, 25, 12, 6.
    pub struct Deep: Photo -> Shape1<2> {
        conv1: Conv<1, 16, 5, 5, STRIDE2, Pad<2>, NoBias>, norm1: BatchNorm<16>, Relu, MaxPool<2>,
        conv2: Conv<16, 32, 3, 3, Same, NoBias>, norm2: BatchNorm<32>, Relu, MaxPool<2>,
        conv3: Conv<32, 64, 3, 3, Same, NoBias>, norm3: BatchNorm<64>, Relu, MaxPool<2>,
        conv4: Conv<64, 64, 3, 3, Same, NoBias>, norm4: BatchNorm<64>, Relu, GlobalAvgPool,
        Dropout<20>, head: Dense<64, 2>,
    }
}

/// Tells two kinds of picture apart. With no command, it learns sneakers and ankle boots from bundled pictures.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Trains on a folder that holds a folder of pictures for each of two classes
    Train(Training),
    /// Prints the likeliest class of each photo
    Predict {
        /// A classifier that `train` saved
        file: PathBuf,
        #[arg(required = true)]
        photos: Vec<PathBuf>,
    },
}

#[derive(Args)]
struct Training {
    dir: PathBuf,
    /// A folder of the same classes to test on [default: a fifth of DIR, held out]
    #[arg(long, value_name = "DIR")]
    test: Option<PathBuf>,
    /// Where the classifier is saved. Its curves go beside it
    #[arg(long, value_name = "FILE", default_value = DEFAULT_OUT)]
    out: PathBuf,
    /// [default: 40 for small, 30 for deep]
    #[arg(long, value_name = "N")]
    epochs: Option<NonZeroUsize>,
    #[arg(long, value_enum, default_value = "deep")]
    net: Net,
    /// Decides the first weights, the order of the pictures and their flips and shifts
    #[arg(long, default_value_t = DEFAULT_SEED)]
    seed: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Net {
    /// 428 parameters: fast, and weak on real photos
    Small,
    /// Four convolutions with batch norm
    Deep,
}

const DEFAULT_OUT: &str = "target/classify.safetensors";
const DEFAULT_SEED: u64 = 123;
const BATCH: usize = 32;

fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        None => train_on_shoes(),
        Some(Command::Train(training)) => train_on_folder(&training),
        Some(Command::Predict { file, photos }) => predict(&file, &photos),
    };
    result.map_or_else(|error| report(&error), |()| ExitCode::SUCCESS)
}

fn report(error: &Error) -> ExitCode {
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn train_on_shoes() -> Result<(), Error> {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/data/fashion");
    let open = |part: &str| {
        let (pictures, labels) = (dir.join(format!("{part}-images.idx.gz")), dir.join(format!("{part}-labels.idx")));
        Idx::<Shape3<1, 28, 28>>::open(pictures, labels).map(|shoes| shoes.resized())
    };
    let (train, test) = (open("train")?, open("test")?);
    let training =
        Training { dir, test: None, out: DEFAULT_OUT.into(), epochs: None, net: Net::Small, seed: DEFAULT_SEED };
    training.run(&["sneaker".into(), "ankle boot".into()], &train, &test)
}

fn train_on_folder(training: &Training) -> Result<(), Error> {
    let photos = ImageFolder::open(&training.dir)?;
    match &training.test {
        Some(test) => training.run(photos.classes(), &photos, &photos.open_matching(test)?),
        None => {
            let [train, test] = split(&photos, 0.2, training.seed)?;
            training.run(photos.classes(), &train, &test)
        }
    }
}

impl Training {
    fn run<D: Dataset<Photo, Target = usize>>(&self, classes: &[String], train: &D, test: &D) -> Result<(), Error> {
        train.check(2)?;
        // A place that cannot be written to should show now, and not after the training.
        let at_out = |cause: std::io::Error| Error::File { path: self.out.clone(), cause: Box::new(cause.into()) };
        self.out.parent().map_or(Ok(()), fs::create_dir_all).map_err(at_out)?;
        if self.out.is_dir() {
            return Err(at_out(std::io::ErrorKind::IsADirectory.into()));
        }
        match self.net {
            Net::Small => self.fit::<CatOrDog, D>((40, 1e-2, Augment::new()), classes, [train, test]),
            Net::Deep => self.fit::<Deep, D>((30, 8e-3, Augment::new().flip().shift(8)), classes, [train, test]),
        }
    }

    fn fit<N: Network<Input = Photo, Output = Shape1<2>>, D: Dataset<Photo, Target = usize>>(
        &self,
        (usual_epochs, rate, augment): (usize, f64, Augment),
        classes: &[String],
        [train, test]: [&D; 2],
    ) -> Result<(), Error> {
        let mut classifier = Classifier::new(N::init(self.seed), classes, Preprocessing::new())?;
        let title = classes.join(" or ");
        println!("{}\n", N::summary());
        println!("{title}: {} pictures to train on, {} to test", train.len(), test.len());

        let epochs = self.epochs.map_or(usual_epochs, NonZeroUsize::get);
        let adam = Adam::new(rate).cosine_decay(epochs.saturating_mul(train.len().div_ceil(BATCH)));
        let mut trainer = Trainer::new(CrossEntropy, adam).batch(BATCH).epochs(epochs).seed(self.seed).augment(augment);
        // The test pictures are only watched: no choice depends on them.
        let history =
            trainer.validate(test).on_epoch(|epoch, _| println!("{epoch}")).fit(&mut classifier.model, train)?;
        let accuracy = history.epochs.last().and_then(|epoch| epoch.validation_accuracy);
        println!("test accuracy: {:.1}%", 100.0 * accuracy.expect("an epoch ran, with classes"));

        let curves = self.out.with_extension("curves.svg");
        classifier.save(&self.out)?;
        history.save_curves(&title, &curves)?;
        println!("saved {} and {}", self.out.display(), curves.display());
        Ok(())
    }
}

fn predict(file: &Path, photos: &[PathBuf]) -> Result<(), Error> {
    if Weights::open(file)?.shape("conv4.weight").is_some() {
        classify_each(&Classifier::<Deep>::load(file)?, photos)
    } else {
        classify_each(&Classifier::<CatOrDog>::load(file)?, photos)
    }
}

/// A photo that cannot be read does not keep the others from their turn.
fn classify_each<N: Network<Input = Photo>>(classifier: &Classifier<N>, photos: &[PathBuf]) -> Result<(), Error> {
    let mut failures = 0;
    for photo in photos {
        match classifier.classify(photo) {
            Ok(guess) => println!("{}: {guess}", photo.display()),
            Err(error) => {
                report(&error);
                failures += 1;
            }
        }
    }
    if failures == 0 {
        Ok(())
    } else {
        Err(Error::Content(format!("{failures} of {} were not classified", photos.len())))
    }
}
