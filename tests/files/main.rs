//! Model files, checkpoints, pictures and data sets on disk.
#![cfg(all(feature = "image", feature = "plot"))]

mod checkpoints;
mod checksums;
mod classifiers;
mod damage;
mod endings;
mod folders;
mod forms;
mod idx;
mod loading;
mod pictures;
mod plots;
mod pytorch;
mod saving;

use shapewise::Error;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("files/fixtures").join(name)
}

fn scratch() -> tempfile::TempDir {
    tempfile::tempdir().unwrap()
}

/// Asserts an error whose message has each of the `parts`.
#[track_caller]
fn refused<Value: Debug>(result: Result<Value, Error>, parts: &[&str]) {
    let message = result.expect_err("it should be refused").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} should have {parts:?}");
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    let is_close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance);
    assert!(is_close && found.len() == expected.len(), "{found:?} should be {expected:?}");
}

/// Runs an ignored test in a process of its own, after some shell commands. It finds `path` in `SHAPEWISE_OUT`.
#[cfg(unix)]
fn run_alone(test: &str, setup: &str, path: &Path) -> std::process::Output {
    let mut shell = std::process::Command::new("sh");
    shell.arg("-c").arg(format!("{setup}; exec \"$0\" --ignored --nocapture --exact {test}"));
    shell.arg(std::env::current_exe().unwrap()).env("SHAPEWISE_OUT", path).output().unwrap()
}

/// A path that a script or [`run_alone`] passed.
fn given(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("this test needs a path in {variable}")).into()
}
