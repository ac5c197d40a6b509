//! Reading a tensor's numbers, from the model or from a file beside it.

use super::array::{Array, count, sizes};
use super::proto::{BOOL, DOUBLE, FLOAT, INT32, INT64, Tensor};
use super::refusal::{Result, ensure, quoted};
use alloc::{borrow::Cow, format, vec, vec::Vec};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

/// The bytes of one element, for the types that are read.
pub fn element_size(element: i32) -> Result<usize> {
    match element {
        BOOL => Ok(1),
        FLOAT | INT32 => Ok(4),
        DOUBLE | INT64 => Ok(8),
        _ => Err(format!("its element type (number {element}) is not float, double, int32, int64 or bool")),
    }
}

/// `folder` is where external data may lie.
pub fn read(tensor: &Tensor, folder: Option<&Path>) -> Result<Array> {
    fn decode<const SIZE: usize>(bytes: &[u8], number: impl Fn([u8; SIZE]) -> f64) -> Vec<f64> {
        bytes.as_chunks().0.iter().copied().map(number).collect()
    }
    let shape = sizes(&tensor.shape)?;
    let (len, size) = (count(&shape)?, element_size(tensor.element)?);
    let raw: Cow<[u8]> =
        if tensor.is_external { external(tensor, folder, len * size)?.into() } else { (&tensor.raw).into() };
    let values = match (tensor.element, raw.is_empty()) {
        (FLOAT, true) => tensor.floats.iter().map(|&value| value.into()).collect(),
        (DOUBLE, true) => tensor.doubles.clone(),
        (INT64, true) => tensor.integers.iter().map(|&value| value as f64).collect(),
        (_, true) => tensor.small_integers.iter().map(|&value| value.into()).collect(),
        (FLOAT, false) => decode(&raw, |bytes| f32::from_le_bytes(bytes).into()),
        (DOUBLE, false) => decode(&raw, f64::from_le_bytes),
        (INT64, false) => decode(&raw, |bytes| i64::from_le_bytes(bytes) as f64),
        (INT32, false) => decode(&raw, |bytes| i32::from_le_bytes(bytes).into()),
        (_, false) => decode(&raw, |[byte]| byte.into()),
    };
    ensure!(values.len() == len && raw.len().is_multiple_of(size), "its data does not match its shape, {shape:?}");
    Ok(Array { is_integer: !matches!(tensor.element, FLOAT | DOUBLE), ..Array::new(&shape, values) })
}

fn external(tensor: &Tensor, folder: Option<&Path>, len: usize) -> Result<Vec<u8>> {
    let entry = |key| tensor.external.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
    let number =
        |key, default: u64| entry(key).map_or(Ok(default), str::parse).map_err(|_| format!("its {key} is damaged"));
    let location = entry("location").ok_or("it does not say where its external data is")?;
    let name = quoted(location);
    let folder = folder.ok_or_else(|| format!("its data is in the file {name}, so import the model from its path"))?;
    let unreadable = |cause: std::io::Error| format!("its data file {name} cannot be read: {cause}");

    let outside = format!("its data file {name} is outside the model's folder");
    let descends =
        Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(descends, "{outside}");
    // A link may lead out of the folder as well.
    let path = folder.join(location).canonicalize().map_err(unreadable)?;
    ensure!(path.starts_with(folder.canonicalize().map_err(unreadable)?), "{outside}");

    let (offset, metadata) = (number("offset", 0)?, path.metadata().map_err(unreadable)?);
    ensure!(metadata.is_file(), "its data file {name} is not a file");
    ensure!(number("length", len as u64)? == len as u64, "the length of its data does not match its shape");
    ensure!(offset.saturating_add(len as u64) <= metadata.len(), "its data file {name} is cut short");
    let (mut file, mut bytes) = (std::fs::File::open(path).map_err(unreadable)?, vec![0; len]);
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes)).map_err(unreadable)?;
    Ok(bytes)
}
