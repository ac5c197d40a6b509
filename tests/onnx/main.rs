//! The ONNX importer. `scripts/fixtures.py` makes the files in `fixtures`.

mod checks;
mod constants;
mod damage;
mod exporters;
mod files;
mod graphs;
mod layers;
mod limits;
mod numbers;
mod options;
mod recurrence;
mod refusals;
mod writer;

use checks::{assert_says, listing};
use shapewise::onnx::Import;
use std::path::{Path, PathBuf};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("onnx/fixtures").join(name)
}

/// Checks an import's declaration, but for spaces and last commas.
#[track_caller]
fn assert_declares(import: &Import, declaration: &str) {
    let bare = |text: &str| text.replace([' ', '\n'], "").replace(",}", "}").replace(",)", ")");
    assert!(bare(import.source()).contains(&bare(declaration)), "{declaration} is not in:\n{}", import.source());
}

#[track_caller]
fn assert_tensor(import: &Import, name: &str, expected: &[f32]) {
    assert_close(&import.weights().values::<f32>(name).unwrap(), expected);
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32]) {
    let is_close = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-5);
    assert!(is_close, "{found:?} is not {expected:?}");
}
