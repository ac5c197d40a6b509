//! Reading and writing safetensors.

use super::tensors::{Stored, Weights};
use crate::Error;
use alloc::{format, vec::Vec};
use safetensors::{SafeTensors, tensor::TensorView};

/// The longest list of tensors and notes that is read.
const HEADER_LIMIT: u64 = 4 << 20;
/// The longest file that is read.
#[cfg(feature = "std")]
const FILE_LIMIT: u64 = 4 << 30;

/// Refuses, from its first bytes, what cannot be a model file.
fn check_start(start: &[u8]) -> Result<(), Error> {
    match start.first_chunk::<8>() {
        None => Err(Error::Invalid("it is too short to be a safetensors file")),
        Some([b'P', b'K', 3, 4, ..]) => Err(Error::Invalid(
            "it is a zip archive, as `torch.save` writes; save it with `safetensors.torch.save_file`",
        )),
        Some(_) if start.get(8) != Some(&b'{') => Err(Error::Invalid("it is not a safetensors file")),
        Some(&len) if u64::from_le_bytes(len) > HEADER_LIMIT => Err(Error::Content(format!(
            "its header claims {} bytes, and the limit is {HEADER_LIMIT}",
            u64::from_le_bytes(len)
        ))),
        Some(_) => Ok(()),
    }
}

impl Weights {
    /// Reads the content of a safetensors file.
    ///
    /// # Errors
    /// If it is not one, is damaged, or has a header of more than 4 MiB.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        check_start(bytes)?;
        let damaged = |cause| Error::Content(format!("the safetensors file is damaged or cut short: {cause}"));
        let (header_len, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let data = &bytes[8 + header_len..];
        let tensors = header.tensors().into_iter().map(|(name, info)| {
            let bytes = data[info.data_offsets.0..info.data_offsets.1].into();
            (name, Stored { dtype: info.dtype, shape: info.shape.clone(), bytes })
        });
        Ok(Self { tensors: tensors.collect(), metadata: header.metadata().clone().into_iter().flatten().collect() })
    }

    /// The content of a safetensors file.
    ///
    /// # Errors
    /// If the names and notes would pass the limit of [`from_bytes`](Self::from_bytes).
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let views = self
            .tensors
            .iter()
            .map(|(name, Stored { dtype, shape, bytes })| Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?)));
        let metadata = (!self.metadata.is_empty()).then(|| self.metadata.clone().into_iter().collect());
        let bytes = views
            .collect::<Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(views, metadata))
            .map_err(Error::content)?;
        check_start(&bytes)?;
        Ok(bytes)
    }

    /// Reads a safetensors file.
    ///
    /// # Errors
    /// As for [`from_bytes`](Self::from_bytes), or if the file cannot be read or is larger than 4 GiB.
    #[cfg(feature = "std")]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        use std::io::Read;
        crate::error::at_path(path, |path| {
            let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
            if file.metadata()?.len() > FILE_LIMIT {
                return Err(Error::Invalid("it is larger than the limit of 4 GiB"));
            }
            file.by_ref().take(9).read_to_end(&mut bytes)?;
            check_start(&bytes)?;
            file.read_to_end(&mut bytes)?;
            Self::from_bytes(&bytes)
        })
    }

    /// Writes a safetensors file. A crash or a full disk leaves an earlier file whole.
    ///
    /// # Errors
    /// If the file cannot be written.
    #[cfg(feature = "std")]
    pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<(), Error> {
        let bytes = crate::error::at_path(&path, |_| self.to_bytes())?;
        crate::file::replace(path, &bytes)
    }
}
