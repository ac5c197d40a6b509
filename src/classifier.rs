//! A model together with all else that classifying a photo needs.

use crate::data::check_classes;
use crate::error::{at_path, plain};
use crate::network::run::PlanOf;
use crate::plan::{Plan, output::OutputForm};
use crate::{Error, ImageFolder, Model, Network, PictureShape, Preprocessing, Real, Shape, Tensor, Weights};
use alloc::string::{String, ToString};
use alloc::{boxed::Box, format, vec, vec::Vec};
use core::fmt;
use std::path::Path;

/// A JSON list of names.
const CLASSES_KEY: &str = "shapewise.classes";
const PREPROCESSING_KEY: &str = "shapewise.preprocessing";
/// The shape of a picture. The tensors do not fix it, if the network pools globally.
const INPUT_KEY: &str = "shapewise.input";

/// A model with the names of its classes and the preprocessing that it was trained with.
///
/// All three are saved in one safetensors file, which [`Model::load`] and PyTorch also open.
///
/// ```no_run
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape3<3, 32, 32> -> Shape1<2> { Conv<3, 8, 3, 3>, Relu, GlobalAvgPool, Dense<8, 2> } }
/// let (photos, mut model) = (ImageFolder::open("pets/train")?, Net::init(1));
/// Trainer::new(CrossEntropy, Adam::new(1e-2)).epochs(10).fit(&mut model, &photos)?;
/// Classifier::new(model, photos.classes(), photos.preprocessing())?.save("pets.safetensors")?;
///
/// let classifier = Classifier::<Net>::load("pets.safetensors")?;
/// println!("{}", classifier.classify("mystery.jpg")?); // 93.1% cat
/// # Ok::<(), shapewise::Error>(())
/// ```
pub struct Classifier<N: Network, T: Real = f32> {
    /// The model, to use or to train further.
    pub model: Box<Model<N, T>>,
    classes: Vec<String>,
    preprocessing: Preprocessing,
}

/// What a [`Classifier`] makes of a picture. It prints as `93.1% cat`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Guess {
    /// The number of the likeliest class.
    pub class: usize,
    /// Its name.
    pub name: String,
    /// The probability of each class, from 0 to 1, whether the network ends in probabilities or in logits.
    pub probabilities: Vec<f64>,
}

impl fmt::Display for Guess {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.1}% {}", 100.0 * self.probabilities[self.class], plain(&self.name))
    }
}

impl<N: Network<Input: PictureShape>, T: Real> Classifier<N, T> {
    /// Joins a model with the classes and preprocessing of its training pictures.
    ///
    /// # Errors
    /// Unless there is a class for each output, or there are two for a single output.
    pub fn new(
        model: Box<Model<N, T>>,
        classes: &[impl AsRef<str>],
        preprocessing: Preprocessing,
    ) -> Result<Self, Error> {
        let classes: Vec<String> = classes.iter().map(|name| name.as_ref().into()).collect();
        check_classes(&classes, N::Output::LEN)?;
        Ok(Self { model, classes, preprocessing })
    }

    /// The name of each class.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// How a picture becomes the model's input.
    pub fn preprocessing(&self) -> Preprocessing {
        self.preprocessing
    }

    /// Classifies a picture file.
    ///
    /// # Errors
    /// As for [`Preprocessing::open`].
    pub fn classify(&self, path: impl AsRef<Path>) -> Result<Guess, Error> {
        self.preprocessing.open(path).map(|input| self.guess(&input))
    }

    /// Classifies the content of a picture file.
    ///
    /// # Errors
    /// As for [`Preprocessing::open`].
    pub fn classify_bytes(&self, file: &[u8]) -> Result<Guess, Error> {
        self.preprocessing.decode(file).map(|input| self.guess(&input))
    }

    /// Reads a folder with this classifier's class numbers and preprocessing, to evaluate it or train it further.
    ///
    /// # Errors
    /// As for [`ImageFolder::open_matching`].
    pub fn open_folder(&self, path: impl AsRef<Path>) -> Result<ImageFolder<N::Input>, Error> {
        ImageFolder::open_classes(path, &self.classes, self.preprocessing)
    }

    fn guess(&self, input: &Tensor<N::Input, T>) -> Guess {
        let outputs = self.model.predict(input).as_slice().iter().map(|output| output.as_f64()).collect();
        let probabilities = probabilities(const { output_form::<N>() }, outputs);
        let class = (0..probabilities.len())
            .fold(0, |best, next| if probabilities[next] > probabilities[best] { next } else { best });
        Guess { class, name: self.classes[class].clone(), probabilities }
    }

    /// The model's tensors, with the classes and preprocessing as notes.
    pub fn to_weights(&self) -> Weights {
        let mut weights = self.model.to_weights();
        weights.metadata.insert(CLASSES_KEY.into(), serde_json::json!(self.classes).to_string());
        weights.metadata.insert(PREPROCESSING_KEY.into(), self.preprocessing.to_json());
        weights.metadata.insert(INPUT_KEY.into(), N::Input::DIMS.to_string());
        weights
    }

    /// The classifier that [`to_weights`](Self::to_weights) described.
    ///
    /// # Errors
    /// As for [`Model::load_weights`], or if the notes are missing, damaged or for pictures of another shape.
    pub fn from_weights(weights: &Weights) -> Result<Self, Error> {
        let model = Model::from_weights(weights)?;
        let [Some(classes), Some(preprocessing), Some(input)] =
            [CLASSES_KEY, PREPROCESSING_KEY, INPUT_KEY].map(|key| weights.metadata.get(key))
        else {
            return Err(Error::Invalid("it is a model without class names and preprocessing, not a classifier"));
        };
        if *input != N::Input::DIMS.to_string() {
            let (saved, own) = (plain(input), N::Input::DIMS);
            return Err(Error::Content(format!("it is for pictures of {saved}, and the network takes {own}")));
        }
        let classes: Vec<String> =
            serde_json::from_str(classes).map_err(|_| Error::Invalid("its list of classes is damaged"))?;
        let preprocessing = Preprocessing::from_json(preprocessing)
            .ok_or(Error::Invalid("its preprocessing is damaged, or unknown to this release"))?;
        Self::new(model, &classes, preprocessing)
    }

    /// Saves a safetensors file with a checksum. A failure leaves an earlier file whole.
    ///
    /// # Errors
    /// As for [`Model::save`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        at_path(&path, |_| self.model.check_finite())?;
        self.to_weights().save(path)
    }

    /// Opens a file that [`save`](Self::save) wrote.
    ///
    /// # Errors
    /// As for [`Weights::open`] and [`from_weights`](Self::from_weights).
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let weights = Weights::open(&path)?;
        at_path(path, |_| Self::from_weights(&weights))
    }
}

impl<N: Network, T: Real> fmt::Debug for Classifier<N, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Classifier<{}> of the classes {:?}", N::NAME, self.classes)
    }
}

/// What the network returns, unless that is neither logits nor probabilities.
const fn output_form<N: Network>() -> OutputForm {
    let form = PlanOf::<N>::GRAPH.form(0);
    assert!(!matches!(form, OutputForm::Mixed), "a classifier's output must be all logits or all probabilities");
    form
}

/// The probability of each class. A single output speaks for the second of two.
fn probabilities(form: OutputForm, outputs: Vec<f64>) -> Vec<f64> {
    match (form, &outputs[..]) {
        (OutputForm::Sigmoid | OutputForm::SigmoidProbabilities | OutputForm::SoftmaxProbabilities, &[second]) => {
            vec![1.0 - second, second]
        }
        (OutputForm::Plain, &[second]) => probabilities(form, vec![0.0, second]),
        (
            OutputForm::Sigmoid
            | OutputForm::Softmax
            | OutputForm::StepSoftmax
            | OutputForm::SigmoidProbabilities
            | OutputForm::SoftmaxProbabilities,
            _,
        ) => outputs,
        _ => {
            let largest = outputs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let powers = outputs.iter().map(|logit| (logit - largest).exp());
            let sum: f64 = powers.clone().sum();
            powers.map(|power| power / sum).collect()
        }
    }
}
