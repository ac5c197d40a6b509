//! The ONNX importer. `scripts/fixtures.py` makes the files in `fixtures`.

mod checks;
mod damage;
mod exporters;
mod files;
mod graphs;
mod refusals;
mod writer;

use checks::{assert_says, listing};
use std::path::{Path, PathBuf};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("onnx/fixtures").join(name)
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32]) {
    let is_close = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-5);
    assert!(is_close, "{found:?} is not {expected:?}");
}
