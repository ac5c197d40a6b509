//! Reading a tensor's numbers, from the model or from a file beside it.

use super::proto::{
    BFLOAT16, BOOL, DOUBLE, FLOAT, FLOAT16, INT8, INT16, INT32, INT64, SparseTensor, Tensor, UINT8, UINT16,
};
use crate::import::array::{Array, count, grown, position, sizes};
use crate::import::prelude::*;
use crate::import::value::Element;
use alloc::borrow::Cow;
use half::{bf16, f16};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

pub const HALF_PRECISION: &str =
    "it holds the data in floats of 16 bits, whose rounding a network does not follow; export in f32";

/// What the numbers of an element type are, and the bytes of one, for the types that are read.
pub fn element(code: i32) -> Result<(Element, usize)> {
    Ok(match code {
        BOOL => (Element::Integer, 1),
        INT32 => (Element::Integer, 4),
        INT64 => (Element::Integer, 8),
        UINT8 | INT8 => (Element::NarrowInteger, 1),
        UINT16 | INT16 => (Element::NarrowInteger, 2),
        FLOAT16 | BFLOAT16 => (Element::Float, 2),
        FLOAT => (Element::Float, 4),
        DOUBLE => (Element::Float, 8),
        _ => return Err(format!("its element type (number {code}) is not supported")),
    })
}

/// The number of an element type that has these bits.
fn number(code: i32, bits: u64) -> f64 {
    match code {
        INT8 => (bits as i8).into(),
        INT16 => (bits as i16).into(),
        INT32 => (bits as i32).into(),
        INT64 => bits as i64 as f64,
        FLOAT16 => f16::from_bits(bits as u16).into(),
        BFLOAT16 => bf16::from_bits(bits as u16).into(),
        FLOAT => f32::from_bits(bits as u32).into(),
        DOUBLE => f64::from_bits(bits),
        _ => (bits as u16).into(),
    }
}

/// `folder` is where external data may lie.
pub fn read(tensor: &Tensor, folder: Option<&Path>) -> Result<Array> {
    let (shape, code) = (sizes(&tensor.shape)?, tensor.element);
    let (len, (element, size)) = (count(&shape)?, element(code)?);
    let raw: Cow<[u8]> =
        if tensor.is_external { external(tensor, folder, len * size)?.into() } else { (&tensor.raw).into() };
    let from_bytes = |bytes: &[u8]| {
        let mut bits = [0; 8];
        bits[..size].copy_from_slice(bytes);
        number(code, u64::from_le_bytes(bits))
    };
    let values: Vec<f64> = match code {
        _ if !raw.is_empty() => raw.chunks_exact(size).map(from_bytes).collect(),
        FLOAT => tensor.floats.iter().map(|&value| value.into()).collect(),
        DOUBLE => tensor.doubles.clone(),
        INT64 => tensor.integers.iter().map(|&value| value as f64).collect(),
        _ => tensor.small_integers.iter().map(|&bits| number(code, bits as u64)).collect(),
    };
    ensure!(values.len() == len && raw.len().is_multiple_of(size), "its data does not match its shape, {shape:?}");
    Ok(Array { shape, values: values.into(), is_integer: element != Element::Float })
}

/// A sparse tensor, with zeros where it has no number.
pub fn read_sparse(tensor: &SparseTensor, folder: Option<&Path>) -> Result<Array> {
    let (Some(values), Some(indices)) = (&tensor.values, &tensor.indices) else {
        return Err("it lacks its values or its indices".into());
    };
    let (shape, values, indices) = (sizes(&tensor.shape)?, read(values, folder)?, read(indices, folder)?);
    let mut dense = vec![0.0; grown(&shape, values.len())?];
    // Each index is an offset, or a row of coordinates.
    let axes = if indices.rank() == 2 { shape.clone() } else { vec![dense.len()] };
    ensure!(indices.len() == values.len() * axes.len(), "its indices do not match its values");
    for (index, &value) in indices.integers().chunks(axes.len().max(1)).zip(values.values.iter()) {
        let offset =
            |offset: usize, (&index, &size): (_, &usize)| Ok::<_, String>(offset * size + position(index, size)?);
        dense[index.iter().zip(&axes).try_fold(0, offset)?] = value;
    }
    Ok(Array { shape, values: dense.into(), ..values })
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
