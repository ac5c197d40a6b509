//! A model's block as it lies in memory, behind a header. It needs no heap, and can stay in flash.
//!
//! | Bytes | Content, little-endian |
//! |---|---|
//! | 0..4 | `SHPW` |
//! | 4..6 | The version, 1 |
//! | 6..8 | The size of a number: 4 or 8 |
//! | 8..16 | The network's fingerprint |
//! | 16..20 | The CRC-32 of the block |
//! | 20.. | The block |
//!
//! Files hold the block's own order and padding, so a change to either needs a new version and a reader for the old.

use crate::{Error, Graph, Model, Real};
use crc::{CRC_32_ISO_HDLC, Crc, NoTable};

const MAGIC: [u8; 4] = *b"SHPW";
const VERSION: u16 = 1;
const HEADER: usize = 20;
/// One checksum, worked out in two ways: with no table in a device's flash, and with one to spare the compiler.
const CHECKSUM: Crc<u32, NoTable> = Crc::<u32, NoTable>::new(&CRC_32_ISO_HDLC);
const QUICK_CHECKSUM: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);
/// The largest block whose checksum the compiler checks. It is slow at that, and has a lint against long work.
const CHECKED_WHILE_COMPILING: usize = 256 << 10;
const CUT_SHORT: &str = "the raw parameters are cut short";
const DAMAGED: &str = "the raw parameters are damaged: their checksum is wrong";

const _: () = assert!(cfg!(target_endian = "little"), "model files are read and written as little-endian memory");

impl<N: Graph, T: Real> Model<N, T> {
    /// How many bytes [`write_raw`](Self::write_raw) writes.
    pub const RAW_BYTES: usize = HEADER + N::DESCRIPTION.block * size_of::<T>();

    /// Writes the parameters with a version, the network's fingerprint and a checksum. It needs no heap.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Net: Shape1<2> -> Shape1<1> { Dense<2, 1> } }
    /// let (learned, mut restored) = (Model::<Net>::new(1), Model::<Net>::new(2));
    /// let mut page = [0xff; 256];
    /// assert!(restored.read_raw(&page).is_err());
    /// learned.write_raw(&mut page)?;
    /// restored.read_raw(&page)?;
    /// assert_eq!(restored, learned);
    /// # Ok::<(), shapewise::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `buffer` is shorter than [`RAW_BYTES`](Self::RAW_BYTES) or a parameter is not finite. Nothing is written.
    pub fn write_raw(&self, buffer: &mut [u8]) -> Result<(), Error> {
        Error::check_length("bytes", Self::RAW_BYTES, buffer.len().min(Self::RAW_BYTES))?;
        if !self.block().iter().all(|value| value.is_finite()) {
            return Err(Error::Raw("a parameter is not finite"));
        }
        let block = bytemuck::cast_slice(self.block());
        buffer[..4].copy_from_slice(&MAGIC);
        buffer[4..6].copy_from_slice(&VERSION.to_le_bytes());
        buffer[6..8].copy_from_slice(&(size_of::<T>() as u16).to_le_bytes());
        buffer[8..16].copy_from_slice(&N::DESCRIPTION.fingerprint.to_le_bytes());
        buffer[16..HEADER].copy_from_slice(&CHECKSUM.checksum(block).to_le_bytes());
        buffer[HEADER..Self::RAW_BYTES].copy_from_slice(block);
        Ok(())
    }

    /// Replaces the parameters with what [`write_raw`](Self::write_raw) wrote. Bytes after them are ignored.
    ///
    /// # Errors
    /// If the bytes are erased, cut short, damaged or for another network. The model is then unchanged.
    pub fn read_raw(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let (block, checksum) = Self::open_raw(bytes).map_err(Error::Raw)?;
        if CHECKSUM.checksum(block) != checksum {
            return Err(Error::Raw(DAMAGED));
        }
        bytemuck::cast_slice_mut(self.block_mut()).copy_from_slice(block);
        Ok(())
    }

    /// Writes a file for [`include_model!`](crate::include_model). A failure leaves an earlier file whole.
    ///
    /// # Errors
    /// If a parameter is not finite, or the file cannot be written.
    #[cfg(feature = "std")]
    pub fn save_raw(&self, path: impl AsRef<std::path::Path>) -> Result<(), Error> {
        let mut bytes = alloc::vec![0; Self::RAW_BYTES];
        crate::error::at_path(&path, |_| self.write_raw(&mut bytes))?;
        crate::file::replace(path, &bytes)
    }

    /// Checks the header, and returns the block and its checksum.
    const fn open_raw(bytes: &[u8]) -> Result<(&[u8], u32), &'static str> {
        const fn number(bytes: &[u8], start: usize, len: usize) -> u64 {
            if len == 0 { 0 } else { bytes[start] as u64 | number(bytes, start + 1, len - 1) << 8 }
        }
        if bytes.len() < MAGIC.len() || number(bytes, 0, 4) != number(&MAGIC, 0, 4) {
            Err("these are not raw parameters, which `write_raw` and `save_raw` make")
        } else if bytes.len() < HEADER {
            Err(CUT_SHORT)
        } else if number(bytes, 4, 2) != VERSION as u64 {
            Err("the raw parameters are damaged, or of a later version of the format")
        } else if number(bytes, 8, 8) != N::DESCRIPTION.fingerprint {
            Err("the raw parameters are for another network: its layers or shapes differ")
        } else if number(bytes, 6, 2) != size_of::<T>() as u64 {
            Err("the raw parameters are for another number type")
        } else if bytes.len() < Self::RAW_BYTES {
            Err(CUT_SHORT)
        } else {
            Ok((bytes.split_at(Self::RAW_BYTES).0.split_at(HEADER).1, number(bytes, 16, 4) as u32))
        }
    }

    /// The body of [`include_model!`](crate::include_model). `BYTES` is the size of the network's storage.
    #[doc(hidden)]
    pub const fn from_raw<const BYTES: usize>(bytes: &[u8]) -> Self {
        let (block, checksum) = match Self::open_raw(bytes) {
            Ok(parts) => parts,
            Err(reason) => panic!("{}", reason),
        };
        assert!(bytes.len() == Self::RAW_BYTES, "the file is longer than its raw parameters");
        assert!(block.len() > CHECKED_WHILE_COMPILING || QUICK_CHECKSUM.checksum(block) == checksum, "{}", DAMAGED);
        let mut storage = [0; BYTES];
        storage.split_at_mut(block.len()).0.copy_from_slice(block);
        Self(bytemuck::must_cast(storage))
    }
}

/// A model from a file that [`Model::save_raw`](crate::Model::save_raw) wrote, as a constant.
///
/// As a `static` it stays in flash. The path is relative to the source file, as in `include_bytes!`. For doubles, write
/// `include_model!(Network, f64, path)`.
///
/// A file for another network, or of the wrong length, fails the build. So does a wrong checksum, in a model of up to
/// 256 KiB.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Sine: Shape1<1> -> Shape1<1> { Dense<1, 16>, Relu, Dense<16, 16>, Relu, Dense<16, 1> } }
/// static MODEL: Model<Sine> = include_model!(Sine, concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/sine.bin"));
/// assert!((MODEL.predict(&Tensor1::from([1.0]))[0] - 1_f32.sin()).abs() < 0.05);
/// ```
#[macro_export]
macro_rules! include_model {
    ($network:ty, $number:ident, $path:expr) => {
        const {
            $crate::Model::<$network, $number>::from_raw::<
                { ::core::mem::size_of::<<$network as $crate::Graph>::Block<$number>>() },
            >(::core::include_bytes!($path))
        }
    };
    ($network:ty, $path:expr) => {
        $crate::include_model!($network, f32, $path)
    };
}

/// [`include_model!`] as a [`Prepared`](crate::Prepared). It reads the same file, and prepares it while compiling.
///
/// The layout therefore suits the target, wherever the file was made, and only the prepared weights go into flash. The
/// compiler is slow at this work, so where there is a heap, prefer [`Model::prepare`](crate::Model::prepare).
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Sine: Shape1<1> -> Shape1<1> { Dense<1, 16>, Relu, Dense<16, 16>, Relu, Dense<16, 1> } }
/// static FAST: Prepared<Sine> = include_prepared!(Sine, concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/sine.bin"));
/// assert!((FAST.predict(&Tensor1::from([1.0]))[0] - 1_f32.sin()).abs() < 0.05);
/// ```
#[macro_export]
macro_rules! include_prepared {
    ($network:ty, $number:ident, $path:expr) => {{
        #[allow(long_running_const_eval)]
        const PREPARED: $crate::Prepared<$network, $number> =
            $crate::Prepared::constant::<
                { ::core::mem::size_of::<<$network as $crate::Graph>::Block<f32>>() / 4 },
                { ::core::mem::size_of::<<$network as $crate::Graph>::PreparedBlock<f32>>() / 4 },
            >($crate::include_model!($network, $number, $path));
        PREPARED
    }};
    ($network:ty, $path:expr) => {
        $crate::include_prepared!($network, f32, $path)
    };
}
