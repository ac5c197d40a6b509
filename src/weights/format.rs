//! Reading and writing safetensors: eight bytes of length, a JSON header, and then the tensors' bytes.

use super::checksum::CHECKSUM_KEY;
use super::tensors::{OWN_PREFIX, Stored, Weights};
use crate::{Error, error::plain};
use alloc::string::{String, ToString};
use alloc::{format, vec::Vec};
use safetensors::tensor::{Metadata, TensorView};

/// The longest list of tensors and notes, and the longest file.
const HEADER_LIMIT: u64 = 2 << 20;
const FILE_LIMIT: u64 = 4 << 30;

/// The length of the header, from a file's first nine bytes.
fn header_len(start: &[u8]) -> Result<usize, Error> {
    let Some(&len) = start.first_chunk::<8>() else {
        return Err(Error::Invalid("it is too short to be a safetensors file"));
    };
    let from_torch =
        |kind: &str| Error::Content(format!("it is {kind}; save the `state_dict` with `safetensors.torch.save_file`"));
    match (u64::from_le_bytes(len), start.get(8)) {
        (len @ 0..=HEADER_LIMIT, Some(b'{')) => Ok(len as usize),
        _ if start.starts_with(b"PK\x03\x04") => Err(from_torch("a zip archive, as `torch.save` writes")),
        // A pickle starts with the opcode `PROTO`, its protocol and another opcode.
        _ if matches!(start, [0x80, 2..=5, 1..=255, ..]) => {
            Err(from_torch("a pickle, the older format of `torch.save`"))
        }
        (len, Some(b'{')) => Err(Error::Content(format!("its header claims {len} bytes, and the limit is 2 MiB"))),
        _ => Err(Error::Invalid("it is not a safetensors file")),
    }
}

/// The header that `start` holds, once it is known to account for every byte of the file.
fn read_header(start: &[u8], file_len: u64) -> Result<Metadata, Error> {
    let damaged =
        |cause: &str| Error::Content(format!("the safetensors file is damaged or cut short: {}", plain(cause)));
    let text = start.get(8..8 + header_len(start)?).ok_or_else(|| damaged("it ends within its header"))?;
    let header: Metadata = serde_json::from_slice(text).map_err(|cause| damaged(&cause.to_string()))?;
    let claimed = (header.data_len() as u64).saturating_add(8 + text.len() as u64);
    check_file_len(claimed)?;
    if claimed != file_len {
        return Err(damaged(&format!("its header claims {claimed} bytes, and it has {file_len}")));
    }
    Ok(header)
}

fn check_file_len(len: u64) -> Result<(), Error> {
    if len > FILE_LIMIT {
        return Err(Error::Content(format!("its tensors claim {len} bytes, and the limit is 4 GiB")));
    }
    Ok(())
}

impl Weights {
    /// Collects a header's tensors. `take` gives the next so many bytes of the file.
    fn collect(header: &Metadata, mut take: impl FnMut(usize) -> Result<Vec<u8>, Error>) -> Result<Self, Error> {
        let mut listed: Vec<_> = header.tensors().into_iter().collect();
        listed.sort_unstable_by_key(|(_, info)| info.data_offsets);
        let tensors = listed.into_iter().map(|(name, info)| {
            let bytes = take(info.data_offsets.1 - info.data_offsets.0)?;
            Ok((name, Stored { dtype: info.dtype, shape: info.shape.clone(), bytes }))
        });
        let metadata = header.metadata().clone().into_iter().flatten().collect();
        let mut weights = Self { tensors: tensors.collect::<Result<_, Error>>()?, metadata };
        match weights.metadata.remove(CHECKSUM_KEY) {
            Some(checksum) => weights.check_against(&checksum)?,
            // This crate writes every tensor out, so only another program's notes can be aliases.
            None => weights.copy_tied_tensors()?,
        }
        Ok(weights)
    }

    /// Python's `save_model` stores a tied tensor once, and has a note `alias: name` for each of its other names.
    fn copy_tied_tensors(&mut self) -> Result<(), Error> {
        let is_alias = |(key, value): &(String, String)| {
            let could_name_a_tensor = key.contains('.') && !key.starts_with(OWN_PREFIX);
            could_name_a_tensor && !self.tensors.contains_key(key) && self.tensors.contains_key(value)
        };
        let (aliases, notes): (Vec<_>, Vec<_>) = core::mem::take(&mut self.metadata).into_iter().partition(is_alias);
        let names = self.tensors.keys().chain(aliases.iter().map(|(_, name)| name));
        check_file_len(names.map(|name| self.tensors[name].bytes.len() as u64).sum())?;
        for (alias, name) in aliases {
            self.tensors.insert(alias, self.tensors[&name].clone());
        }
        self.metadata.extend(notes);
        Ok(())
    }

    /// Reads the content of a safetensors file. A tied tensor of Python's `save_model` gets each of its names.
    ///
    /// # Errors
    /// If it is not one, is damaged, has a wrong checksum, or claims more than 4 GiB or a header of more than 2 MiB.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let header = read_header(bytes, bytes.len() as u64)?;
        let mut data = &bytes[bytes.len() - header.data_len()..];
        Self::collect(&header, |len| Ok(data.split_off(..len).expect("the header was checked").into()))
    }

    /// The content of a safetensors file, with a checksum. The same tensors and notes always give the same bytes.
    ///
    /// # Errors
    /// If it would pass a limit of [`from_bytes`](Self::from_bytes).
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        if self.tensors.contains_key("__metadata__") {
            return Err(Error::Invalid("safetensors keeps the name `__metadata__` for the notes"));
        }
        let views = self
            .tensors
            .iter()
            .map(|(name, Stored { dtype, shape, bytes })| Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?)));
        let mut notes = self.metadata.clone();
        notes.insert(CHECKSUM_KEY.into(), self.checksum());
        let mut bytes = views
            .collect::<Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(views, Some(notes.into_iter().collect())))
            .map_err(Error::content)?;
        check_file_len(bytes.len() as u64)?;

        // The notes were written in a hash table's order. Sorting keeps the header's length.
        let len = header_len(&bytes)?;
        let mut header: serde_json::Value = serde_json::from_slice(&bytes[8..8 + len]).map_err(Error::content)?;
        header.sort_all_objects();
        let sorted = header.to_string();
        bytes[8..8 + sorted.len()].copy_from_slice(sorted.as_bytes());
        Ok(bytes)
    }

    /// Reads a safetensors file. Its header is checked before any tensor is read.
    ///
    /// # Errors
    /// As for [`from_bytes`](Self::from_bytes), or if the file cannot be read.
    #[cfg(feature = "std")]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        use std::io::Read;
        crate::error::at_path(path, |path| {
            let (mut file, mut start) = (std::fs::File::open(path)?, Vec::new());
            file.by_ref().take(9).read_to_end(&mut start)?;
            file.by_ref().take((header_len(&start)? as u64).saturating_sub(1)).read_to_end(&mut start)?;
            Self::collect(&read_header(&start, file.metadata()?.len())?, |len| {
                let mut bytes = alloc::vec![0; len];
                file.read_exact(&mut bytes)?;
                Ok(bytes)
            })
        })
    }

    /// Writes a safetensors file. A crash or a full disk leaves an earlier file whole.
    ///
    /// # Errors
    /// As for [`to_bytes`](Self::to_bytes), or if the file cannot be written.
    #[cfg(feature = "std")]
    pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<(), Error> {
        let bytes = crate::error::at_path(&path, |_| self.to_bytes())?;
        crate::file::replace(path, &bytes)
    }
}
