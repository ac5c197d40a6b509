//! The checksum that a saved file carries among its notes.
//!
//! It is a note of files only: it is added on writing and taken out on reading, so [`Weights`] never hold a stale one.

use super::tensors::{OWN_PREFIX, Stored, Weights};
use crate::Error;
use alloc::{format, string::String};
use crc::{CRC_32_ISO_HDLC, Crc, Table};

pub(super) const CHECKSUM_KEY: &str = "shapewise.checksum";
/// The CRC-32 of zlib, sixteen bytes at a time.
static CRC: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISO_HDLC);

impl Weights {
    /// Covers the tensors and this crate's notes, each in the order of their names. Another program may therefore lay
    /// the file out anew and add notes of its own. Files hold the result, so the recipe is part of their format.
    pub(super) fn checksum(&self) -> String {
        let mut digest = CRC.digest();
        for (name, Stored { dtype, shape, bytes }) in &self.tensors {
            let sizes: String = shape.iter().map(|size| format!("{size},")).collect();
            digest.update(format!("{name}\0{dtype}\0{sizes}\0").as_bytes());
            digest.update(bytes);
        }
        for (key, value) in self.metadata.iter().filter(|(key, _)| key.starts_with(OWN_PREFIX) && *key != CHECKSUM_KEY)
        {
            digest.update(format!("{key}\0{value}\0").as_bytes());
        }
        format!("{:08x}", digest.finalize())
    }

    pub(super) fn check_against(&self, checksum: &str) -> Result<(), Error> {
        if self.checksum() == checksum {
            return Ok(());
        }
        Err(Error::Content(format!(
            "its checksum is wrong: it is damaged, or another program changed it and kept its metadata; if the change \
             is meant, have that program save it without the metadata entry `{CHECKSUM_KEY}`"
        )))
    }
}
