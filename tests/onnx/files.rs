//! What the importer reads and writes.

use crate::writer::Graph;
use crate::{assert_says, fixture, listing};
use shapewise::Error;
use shapewise::onnx::Import;
use std::{fs, path::Path};

/// Imports `folder/model/model.onnx`, whose one weight has these entries. Both folders hold a file `data`.
fn with_external(folder: &Path, entries: &[[&str; 2]]) -> Result<Import, Error> {
    let graph = Graph::new(&[1, 2]).external("w", &[2, 1], entries).node("y", "MatMul", &["x", "w"], &[]);
    fs::create_dir_all(folder.join("model")).unwrap();
    for path in ["data", "model/data"] {
        fs::write(folder.join(path), [1.0_f32, 2.0, 3.0].map(f32::to_le_bytes).as_flattened()).unwrap();
    }
    fs::write(folder.join("model/model.onnx"), graph.model(20)).unwrap();
    Import::open(folder.join("model/model.onnx"), "Net")
}

#[test]
fn external_data_is_read_at_its_offset() {
    let folder = tempfile::tempdir().unwrap();
    let import = with_external(folder.path(), &[["location", "data"], ["offset", "4"], ["length", "8"]]).unwrap();
    assert_eq!(import.weights().values::<f32>("dense1.weight").unwrap(), [2.0, 3.0]);
}

#[test]
fn external_data_outside_the_folder_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let absolute = folder.path().join("data");
    let mut locations = vec!["../data", absolute.to_str().unwrap()];
    #[cfg(unix)]
    {
        fs::create_dir(folder.path().join("model")).unwrap();
        std::os::unix::fs::symlink(&absolute, folder.path().join("model/link")).unwrap();
        locations.push("link");
    }
    for location in locations {
        let error = with_external(folder.path(), &[["location", location]]).unwrap_err();
        assert_says(error, &["model.onnx", "tensor `w`", "outside the model's folder"]);
    }
}

#[test]
fn missing_or_short_external_data_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let error = |entries| with_external(folder.path(), entries).unwrap_err();
    assert_says(error(&[["location", "absent"]]), &["`absent` cannot be read"]);
    assert_says(error(&[["location", "."]]), &["not a file"]);
    assert_says(error(&[["location", "data"], ["offset", "8"]]), &["`data` is cut short"]);
    assert_says(error(&[["location", "data"], ["offset", "-1"]]), &["offset is damaged"]);
    assert_says(error(&[["location", "data"], ["length", "12"]]), &["does not match"]);
    let bytes = fs::read(fixture("torch_picture.onnx")).unwrap();
    assert_says(Import::from_bytes(&bytes, "Net").unwrap_err(), &["import the model from its path"]);
}

#[test]
fn an_existing_file_is_replaced_only_on_request() {
    let import = Import::open(fixture("others.onnx"), "Net").unwrap();
    for name in ["net.rs", "net.safetensors"] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(name), "mine").unwrap();
        assert_says(import.write(&folder).unwrap_err(), &[name, "exists already"]);
        assert_eq!(listing(folder.path()), [name]);
        assert_eq!(fs::read(folder.path().join(name)).unwrap(), b"mine");

        import.overwrite(&folder).unwrap();
        assert_eq!(listing(folder.path()), ["net.rs", "net.safetensors"]);
        assert_ne!(fs::read(folder.path().join(name)).unwrap(), b"mine");
    }
}

#[test]
fn missing_folders_are_created() {
    let (import, root) = (Import::open(fixture("others.onnx"), "Net").unwrap(), tempfile::tempdir().unwrap());
    let folder = root.path().join("src/models");
    import.write(&folder).unwrap();
    assert_eq!(listing(&folder), ["net.rs", "net.safetensors"]);
    assert_says(import.write(folder.join("net.rs/below")).unwrap_err(), &["below"]);
}

#[test]
fn one_file_is_not_written_without_the_other() {
    let (import, folder) = (Import::open(fixture("others.onnx"), "Net").unwrap(), tempfile::tempdir().unwrap());
    fs::create_dir(folder.path().join("net.rs")).unwrap();
    assert_says(import.overwrite(&folder).unwrap_err(), &["net.rs", "not a file"]);
    assert_eq!(listing(folder.path()), ["net.rs"]);
}
