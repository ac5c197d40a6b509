//! The ONNX importer and the `shapewise` command. `scripts/fixtures.py` makes the files in `fixtures`.

#[cfg(feature = "cli")]
mod command;
mod damage;
mod exporters;
mod files;
mod graphs;
mod refusals;
mod writer;

use std::path::{Path, PathBuf};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/onnx/fixtures").join(name)
}

/// The names in a folder, sorted.
fn listing(folder: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<std::fs::DirEntry>| entry.unwrap().file_name().into_string().unwrap();
    let mut names: Vec<String> = folder.read_dir().unwrap().map(name).collect();
    names.sort();
    names
}

#[track_caller]
fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    parts.iter().for_each(|part| assert!(message.contains(part), "{part:?} is not in: {message}"));
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32]) {
    let is_close = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-5);
    assert!(is_close, "{found:?} is not {expected:?}");
}
