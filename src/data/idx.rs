//! IDX files, the format of MNIST and its relatives.

use super::{Dataset, pixels::widen};
use crate::error::at_path;
use crate::{Error, Real, Tensor, TensorShape};
use alloc::{boxed::Box, format, vec::Vec};
use core::marker::PhantomData;
use std::io::{self, BufRead, BufReader, Read};
use std::{fs::File, path::Path};

/// The most bytes that a header may claim.
const SIZE_LIMIT: usize = 1 << 30;

/// Pictures and labels from a pair of IDX files, plain or gzipped. Inputs run from 0 to 1.
///
/// The shape `S` comes from the network. It is that of the file's pictures, or a vector of as many numbers.
///
/// ```no_run
/// use shapewise::prelude::*;
///
/// let digits = Idx::open("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz")?;
/// let mut model = Mlp::<784, 10>::new().hidden::<128>().init(1);
/// Trainer::new(CrossEntropy, Adam::new(1e-3)).fit(&mut model, &digits)?;
/// # Ok::<(), shapewise::Error>(())
/// ```
pub struct Idx<S> {
    pixels: Vec<u8>,
    labels: Vec<usize>,
    shape: PhantomData<S>,
}

impl<S: TensorShape> Idx<S> {
    /// Reads a file of pictures and a file with a label for each. Both hold unsigned bytes.
    ///
    /// # Errors
    /// If a file is damaged or claims more than 1 GiB, the pictures have another shape, or the counts differ.
    pub fn open(pictures: impl AsRef<Path>, labels: impl AsRef<Path>) -> Result<Self, Error> {
        let pixels = at_path(pictures, |path| read(path, "pictures", S::DIMS.sizes()))?;
        let labels = at_path(labels, |path| {
            let labels = read(path, "labels", &[1])?;
            Error::check_length("labels, one for each picture", pixels.len() / S::LEN, labels.len())?;
            Ok(labels.into_iter().map(usize::from).collect())
        })?;
        Ok(Self { pixels, labels, shape: PhantomData })
    }

    /// How many pictures there are.
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// The class of each picture.
    pub fn labels(&self) -> &[usize] {
        &self.labels
    }

    /// Overwrites `into` with a picture. It is [`Dataset::input`], and lets the tensor decide the set's shape.
    pub fn input<T: Real>(&self, index: usize, into: &mut Tensor<S, T>) {
        widen(&self.pixels[index * S::LEN..][..S::LEN], 0.0, 1.0, into.as_mut_slice());
    }
}

#[cfg(feature = "image")]
impl<const H: usize, const W: usize> Idx<crate::Shape3<1, H, W>> {
    /// The same pictures in another shape, scaled as [`open_image`](crate::open_image) scales them.
    pub fn resized<S: crate::PictureShape>(&self) -> Idx<S> {
        let mut pixels = alloc::vec![0; self.len() * S::LEN];
        let jobs = self.pixels.chunks_exact(H * W).zip(pixels.chunks_exact_mut(S::LEN));
        crate::threads::share(&mut alloc::vec![(); crate::threads::workers_for(jobs.len())], jobs, |(), (from, to)| {
            crate::Preprocessing::new().fit(super::decode::Picture::grey(from, W), S::DIMS, to);
        });
        Idx { pixels, labels: self.labels.clone(), shape: PhantomData }
    }
}

impl<S: TensorShape, T: Real> Dataset<S, T> for Idx<S> {
    type Target = usize;

    fn len(&self) -> usize {
        self.labels.len()
    }

    fn input(&self, index: usize, into: &mut Tensor<S, T>) {
        self.input(index, into);
    }

    fn target(&self, index: usize) -> &usize {
        &self.labels[index]
    }
}

impl<S: TensorShape> core::fmt::Debug for Idx<S> {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        write!(f, "Idx of {} pictures of {}", self.len(), S::DIMS)
    }
}

/// The bytes of a file whose items have the `wanted` sizes.
fn read(path: &Path, what: &str, wanted: &[usize]) -> Result<Vec<u8>, Error> {
    let mut file = BufReader::new(File::open(path)?);
    let is_gzipped = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let mut file: Box<dyn Read> =
        if is_gzipped { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) };

    let sizes = read_header(&mut file)?;
    let len = sizes.iter().try_fold(1_usize, |len, &size| len.checked_mul(size)).filter(|&len| len <= SIZE_LIMIT);
    let len =
        len.ok_or_else(|| Error::Content(format!("its header claims {sizes:?} bytes, and the limit is 1 GiB")))?;
    if len == 0 {
        return Err(Error::EmptyData);
    }
    let long_axes = |sizes: &[usize]| sizes.iter().copied().filter(|&size| size != 1).collect::<Vec<_>>();
    if long_axes(&sizes[1..]) != long_axes(wanted) && wanted != [len / sizes[0]] {
        let found = &sizes[1..];
        return Err(Error::Content(format!("its items have the shape {found:?}, not the {wanted:?} of the {what}")));
    }

    // Memory grows with what is there, not with what is claimed. Reading to the end verifies gzip's checksum.
    let mut bytes = Vec::new();
    file.take(len as u64 + 1).read_to_end(&mut bytes).map_err(cut_short)?;
    if bytes.len() != len {
        let fault = if bytes.len() < len { "cut short of" } else { "longer than" };
        return Err(Error::Content(format!("it is {fault} the {len} bytes that its header claims")));
    }
    Ok(bytes)
}

/// The size of each axis. There is at least one.
fn read_header(file: &mut dyn Read) -> Result<Vec<usize>, Error> {
    let mut word = || {
        let mut word = [0; 4];
        file.read_exact(&mut word).map(|()| word).map_err(cut_short)
    };
    match word()? {
        [0, 0, 0x08, rank @ 1..=255] => (0..rank).map(|_| Ok(u32::from_be_bytes(word()?) as usize)).collect(),
        [0, 0, 0x09 | 0x0b..=0x0e, _] => Err(Error::Invalid("it holds other numbers than unsigned bytes")),
        _ => Err(Error::Invalid("it is not an IDX file")),
    }
}

fn cut_short(cause: io::Error) -> Error {
    if cause.kind() == io::ErrorKind::UnexpectedEof { Error::Invalid("it is cut short") } else { cause.into() }
}
