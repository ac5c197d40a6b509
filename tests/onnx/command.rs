//! The `shapewise` command.

mod checks;
#[allow(dead_code, reason = "the importer's tests use the rest")]
mod writer;

use checks::{assert_says, listing};
use std::{fs, path::Path, process::Command};
use writer::{DYNAMIC, Graph};

/// What the command prints if it succeeds, or its complaint.
fn run(folder: &Path, arguments: &str) -> Result<String, String> {
    let output =
        Command::new(env!("CARGO_BIN_EXE_shapewise")).args(arguments.split(' ')).current_dir(folder).output().unwrap();
    let [printed, complaint] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(matches!(output.status.code(), Some(0 | 1)), "{complaint}");
    if output.status.success() { Ok(printed) } else { Err(complaint) }
}

#[test]
fn imports_and_inspects() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, import) = (folder.path(), "import torch_picture.onnx --name Net --out src/model");
    for name in ["torch_picture.onnx", "torch_picture.onnx.data"] {
        fs::copy(Path::new("tests/onnx/fixtures").join(name), folder.join(name)).unwrap();
    }
    assert_says(run(folder, import).unwrap(), &["net.rs", "net.safetensors"]);
    assert_eq!(listing(&folder.join("src/model")), ["net.rs", "net.safetensors"]);
    assert_says(run(folder, import).unwrap_err(), &["net.rs", "--force"]);
    run(folder, &format!("{import} --force")).unwrap();

    let inspection = run(folder, "inspect src/model/net.safetensors").unwrap();
    assert_says(inspection, &["stem.weight", "F32 [4, 2, 3, 2]", "shapewise.layers = "]);
}

#[test]
fn options_reach_the_importer_and_notes_are_printed() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let graph = (Graph::new(&[1, 1, DYNAMIC]).input("gain", &[]).ones("w", &[1, 1, 2]))
        .node("a", "Conv", &["x", "w"], &[])
        .node("b", "Mul", &["a", "gain"], &[])
        .node("y", "Hardmax", &["b"], &[]);
    fs::write(folder.join("m.onnx"), graph.model(20)).unwrap();
    let import = "import m.onnx --force --output b --shape x=1x1x5 --set gain=-2.5";
    assert_says(run(folder, import).unwrap(), &["note: The input `gain` is fixed at -2.5.\nwrote"]);
    assert_says(fs::read_to_string(folder.join("net.rs")).unwrap(), &["Shape2<1, 5> -> Shape2<1, 4>"]);
    run(folder, &format!("{import} --stream")).unwrap();
    assert_says(fs::read_to_string(folder.join("net.rs")).unwrap(), &["Conv1d<1, 1, 2, Causal, NoBias>"]);
}

#[test]
fn a_failure_names_the_file_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("soft.onnx"), Graph::new(&[1, 2]).node("y", "Hardmax", &["x"], &[]).model(20)).unwrap();
    assert_says(run(folder, "import soft.onnx --out new").unwrap_err(), &["soft.onnx", "node `y` (Hardmax)"]);
    assert_says(run(folder, "import absent.onnx --out new").unwrap_err(), &["absent.onnx"]);
    assert_says(run(folder, "inspect soft.onnx").unwrap_err(), &["soft.onnx", "not a safetensors file"]);
    assert_eq!(listing(folder), ["soft.onnx"]);
}
