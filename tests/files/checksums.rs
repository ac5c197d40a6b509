//! A change to one of our own files is noticed.

use crate::{checkpoints::Net, fixture, refused, scratch};
use shapewise::prelude::*;
use std::fs;

/// A file of the first release, which has no checksum, saved again.
fn resaved(kind: &str) -> Vec<u8> {
    Weights::open(fixture(&format!("saved/{kind}-1.safetensors"))).unwrap().to_bytes().unwrap()
}

fn replaced(file: &[u8], from: &str, to: &str) -> Vec<u8> {
    let place = file.windows(from.len()).position(|bytes| bytes == from.as_bytes()).unwrap();
    [&file[..place], to.as_bytes(), &file[place + from.len()..]].concat()
}

#[test]
fn a_changed_number_is_noticed_in_every_kind_of_file() {
    let (folder, model, mut trainer) = (scratch(), Net::init(1), Trainer::new(CrossEntropy, Adam::new(0.1)));
    let paths = ["model", "checkpoint", "classifier"].map(|name| folder.path().join(name));
    model.save(&paths[0]).unwrap();
    trainer.save_checkpoint(&model, &paths[1]).unwrap();
    Classifier::new(model, &["a", "b"], Preprocessing::new()).unwrap().save(&paths[2]).unwrap();
    for path in &paths {
        let mut file = fs::read(path).unwrap();
        let header_len = u64::from_le_bytes(file[..8].try_into().unwrap()) as usize;
        for place in 8 + header_len..file.len() {
            file[place] ^= 1;
            refused(Weights::from_bytes(&file), &["checksum is wrong"]);
            file[place] ^= 1;
        }
        *file.last_mut().unwrap() ^= 1;
        fs::write(path, file).unwrap();
    }
    refused(Model::<Net>::load(&paths[0]), &["model: its checksum is wrong"]);
    refused(trainer.load_checkpoint(&mut Net::init(2), &paths[1]), &["checkpoint: its checksum is wrong"]);
    refused(Classifier::<Net>::load(&paths[2]), &["classifier: its checksum is wrong"]);
}

#[test]
fn a_changed_note_name_type_or_shape_is_noticed() {
    for (kind, from, to) in [
        ("checkpoint", r#""shapewise.steps":"6""#, r#""shapewise.steps":"7""#),
        ("classifier", "0.25", "0.35"),
        ("classifier", "chat", "chut"),
        ("model", "head.bias", "head.bian"),
        ("model", "F32", "I32"),
        ("model", "[2,8]", "[8,2]"),
    ] {
        refused(Weights::from_bytes(&replaced(&resaved(kind), from, to)), &["checksum is wrong"]);
    }
}

#[test]
fn edited_weights_get_a_checksum_of_their_own() {
    let mut weights = Weights::from_bytes(&resaved("classifier")).unwrap();
    weights.rename("head", "fc").unwrap();
    weights.insert("fc.bias", &[2], &[1.0, 2.0]).unwrap();
    weights.metadata.insert("shapewise.classes".into(), r#"["x","y"]"#.into());
    weights.metadata.insert("shapewise.checksum".into(), "stale".into());
    let file = weights.to_bytes().unwrap();
    assert_eq!(Weights::from_bytes(&file).unwrap().values("fc.bias"), Some(vec![1.0, 2.0]));
    refused(Weights::from_bytes(&replaced(&file, "fc.bias", "fc.bian")), &["checksum is wrong"]);
}

/// `with_pytorch.py` works the checksum out from the manual's recipe, so these files also hold the recipe fixed.
#[test]
fn python_may_keep_the_metadata_only_with_the_tensors() {
    let load = |name: &str| Model::<Net>::load(fixture(&format!("forms/model.{name}.safetensors")));
    assert_eq!(load("annotated").unwrap(), Model::load(fixture("saved/model-1.safetensors")).unwrap());
    refused(load("stale"), &["model.stale", "changed it and kept its metadata", "without", "`shapewise.checksum`"]);
    assert_eq!(load("cured").unwrap().to_weights().values("head.bias"), Some(vec![0.0; 2]));
}
