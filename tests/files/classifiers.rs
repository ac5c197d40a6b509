//! A saved classifier is complete.

use crate::folders::{Net, shade, tree};
use crate::{fixture, refused, scratch};
use shapewise::prelude::*;
use std::fs;

#[test]
fn a_loaded_classifier_sees_a_photo_as_training_did() {
    let photo = fs::read(fixture("pictures/turned6.jpg")).unwrap();
    let root = tree(&[("<b>&/1.jpg", photo.clone()), ("père noël/1.jpg", shade(255))]);
    let preprocessing = Preprocessing::new().crop().normalize([0.449], [0.226]).unwrap();
    let (photos, mut model) = (ImageFolder::open_with(&root, preprocessing).unwrap(), Net::init(1));
    Trainer::new(CrossEntropy, Adam::new(0.01)).epochs(20).fit(&mut model, &photos).unwrap();
    let path = root.path().join("model.safetensors");
    Classifier::new(model.clone(), photos.classes(), photos.preprocessing()).unwrap().save(&path).unwrap();

    let classifier = Classifier::<Net>::load(&path).unwrap();
    let mut trained_on = Tensor::zeros();
    photos.input(0, &mut trained_on);
    assert_eq!(*classifier.preprocessing().open(&photos.paths()[0]).unwrap(), trained_on);
    let (guess, logits) = (classifier.classify(&photos.paths()[0]).unwrap(), model.predict(&trained_on));
    let first = 1.0 / (1.0 + f64::from(logits[1] - logits[0]).exp());
    assert!((guess.probabilities[0] - first).abs() < 1e-6);
    assert_eq!(guess.to_string(), format!("{:.1}% <b>&", 100.0 * first));
    assert_eq!(classifier.classify_bytes(&photo).unwrap(), guess);
    assert_eq!(classifier.classify_bytes(&shade(255)).unwrap().name, "père noël");
    assert_eq!(classifier.open_folder(tree(&[("père noël/2", shade(1))])).unwrap().labels(), [1]);
    assert_eq!(Model::load(&path).unwrap(), model);
}

#[test]
fn each_way_of_sizing_is_saved() {
    let stretch = Preprocessing::new();
    for preprocessing in [stretch, stretch.crop(), stretch.resize_and_crop(256).unwrap()] {
        let file = Classifier::new(Net::init(1), &["a", "b"], preprocessing).unwrap().to_weights().to_bytes().unwrap();
        let loaded = Classifier::<Net>::from_weights(&Weights::from_bytes(&file).unwrap()).unwrap();
        assert_eq!(loaded.preprocessing(), preprocessing);
    }
}

/// With zero weights and these biases, the odds are 1 to 3.
fn guess_of<N: Network<Input = Shape3<1, 1, 1>>>() -> String {
    let (mut model, mut parameters) = (N::init(1), vec![0.0; N::PARAMETER_COUNT]);
    parameters[N::PARAMETER_COUNT - 1] = 3.0_f32.ln();
    model.set_parameters(&parameters).unwrap();
    let guess =
        Classifier::new(model, &["no", "yes"], Preprocessing::new()).unwrap().classify_bytes(&shade(0)).unwrap();
    assert!((guess.probabilities[0] - 0.25).abs() < 1e-6 && guess.class == 1);
    guess.to_string()
}

#[test]
fn every_ending_gives_probabilities() {
    type Pixel = Shape3<1, 1, 1>;
    network! { struct Logits: Pixel -> Shape1<2> { Flatten, Dense<1, 2> } }
    network! { struct Soft: Pixel -> Shape1<2> { Flatten, Dense<1, 2>, Softmax } }
    network! { struct Log: Pixel -> Shape1<2> { Flatten, Dense<1, 2>, LogSoftmax } }
    network! { struct Logit: Pixel -> Shape1<1> { Flatten, Dense<1, 1> } }
    network! { struct Single: Pixel -> Shape1<1> { Flatten, Dense<1, 1>, Sigmoid } }
    let guesses =
        [guess_of::<Logits>(), guess_of::<Soft>(), guess_of::<Log>(), guess_of::<Logit>(), guess_of::<Single>()];
    assert_eq!(guesses, ["75.0% yes"; 5]);
}

#[test]
fn an_incomplete_or_foreign_classifier_is_refused() {
    network! { struct Small: Shape3<1, 4, 4> -> Shape1<2> { Conv<1, 2, 1, 1>, GlobalAvgPool } }
    network! { struct Large: Shape3<1, 8, 8> -> Shape1<2> { Conv<1, 2, 1, 1>, GlobalAvgPool } }
    let new = |classes: &[&str]| Classifier::new(Small::init(1), classes, Preprocessing::new());
    refused(new(&["a", "b", "c"]), &["3 classes", "2 outputs"]);
    refused(Classifier::<Small>::from_weights(&Small::init(1).to_weights()), &["not a classifier"]);
    let weights = new(&["a", "b"]).unwrap().to_weights();
    refused(Classifier::<Large>::from_weights(&weights), &["pictures of 1x4x4", "takes 1x8x8"]);
    for (key, value, part) in [
        ("shapewise.classes", r#"["a"]"#, "1 class"),
        ("shapewise.preprocessing", r#"{"resize":0,"mean":[0,0,0],"deviation":[1,1,1]}"#, "preprocessing"),
        ("shapewise.classes", "a, b", "classes is damaged"),
        ("shapewise.preprocessing", r#"{"resize":"pad","mean":[0,0,0],"deviation":[1,1,1]}"#, "preprocessing"),
        ("shapewise.preprocessing", r#"{"resize":"crop","mean":[0,0,0],"deviation":[1,0,1]}"#, "preprocessing"),
        ("shapewise.preprocessing", r#"{"resize":"crop","mean":[0,0,0],"deviation":[1,1,1],"blur":2}"#, "unknown"),
    ] {
        let mut weights = weights.clone();
        weights.metadata.insert(key.into(), value.into());
        refused(Classifier::<Small>::from_weights(&weights), &[part]);
    }

    let mut broken = new(&["a", "b"]).unwrap();
    broken.model.update_parameters(|value| *value = f32::NAN);
    refused(broken.save(scratch().path().join("nan")), &["not finite"]);
}
