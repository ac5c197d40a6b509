//! The one way from a picture to a network's input, for training and for prediction.

use super::decode::{Picture, SIDE_LIMIT, flatten};
use super::pixels::widen;
use super::resize::{crop_to_proportions, resize_and_crop, stretch};
use crate::error::at_path;
use crate::{Dims, Error, Real, Shape3, Tensor, TensorShape};
use alloc::{boxed::Box, string::String, string::ToString, vec};
use image::metadata::Orientation;
use serde_json::Value;
use std::path::Path;

/// The shape of a grey picture, `Shape3<1, H, W>`, or of a red, green and blue one, `Shape3<3, H, W>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the shape of a picture",
    note = "a picture is `Shape3<1, HEIGHT, WIDTH>` in grey or `Shape3<3, HEIGHT, WIDTH>` in colour"
)]
pub trait PictureShape: TensorShape + Sealed {}

pub trait Sealed {}

impl<S: TensorShape + Sealed> PictureShape for S {}
impl<const H: usize, const W: usize> Sealed for Shape3<1, H, W> {}
impl<const H: usize, const W: usize> Sealed for Shape3<3, H, W> {}

/// Reads a picture as the input of a network, which decides its size and channels. Values run from 0 to 1.
///
/// This is [`Preprocessing::open`] with the defaults, as [`ImageFolder::open`](crate::ImageFolder::open) uses them.
///
/// ```no_run
/// use shapewise::prelude::*;
///
/// let photo: Tensor3<3, 64, 64> = open_image("mystery.jpg")?;
/// # Ok::<(), shapewise::Error>(())
/// ```
///
/// # Errors
/// As for [`Preprocessing::open`].
pub fn open_image<S: PictureShape, T: Real>(path: impl AsRef<Path>) -> Result<Tensor<S, T>, Error> {
    Preprocessing::new().open(path).map(|tensor| *tensor)
}

/// How a picture becomes a network's input.
///
/// It is turned upright as its EXIF data says, laid on white if it is transparent, made grey if the network takes
/// one channel, and scaled with a bilinear filter that averages when it shrinks.
///
/// ```no_run
/// use shapewise::prelude::*;
///
/// let (mean, deviation) = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]);
/// let as_imagenet = Preprocessing::new().resize_and_crop(256)?.normalize(mean, deviation)?;
/// let photo: Box<Tensor3<3, 224, 224>> = as_imagenet.open("mystery.jpg")?;
/// # Ok::<(), shapewise::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Preprocessing {
    sizing: Sizing,
    mean: [f32; 3],
    deviation: [f32; 3],
}

/// How a picture gets the network's size.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sizing {
    Stretch,
    Crop,
    ResizeAndCrop { shorter_side: u32 },
}

impl Default for Preprocessing {
    fn default() -> Self {
        Self::new()
    }
}

impl Preprocessing {
    /// Stretches the whole picture to the network's size. Values run from 0 to 1.
    pub const fn new() -> Self {
        Self { sizing: Sizing::Stretch, mean: [0.0; 3], deviation: [1.0; 3] }
    }

    /// Keeps the picture's proportions, and cuts equally from both ends of the side that is too long.
    pub const fn crop(self) -> Self {
        Self { sizing: Sizing::Crop, ..self }
    }

    /// Scales the picture until its shorter side has this many pixels, and cuts the network's size out of the middle.
    ///
    /// This is torchvision's `Resize(shorter_side)` and then `CenterCrop`. As there, a picture that is then smaller
    /// than the network's input gets a black border. It takes the place of [`crop`](Self::crop).
    ///
    /// ```no_run
    /// use shapewise::prelude::*;
    ///
    /// let middle: Box<Tensor3<3, 224, 224>> = Preprocessing::new().resize_and_crop(256)?.open("mystery.jpg")?;
    /// # Ok::<(), shapewise::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `shorter_side` is 0 or more than 65,535.
    pub fn resize_and_crop(self, shorter_side: u32) -> Result<Self, Error> {
        if !(1..=SIDE_LIMIT).contains(&shorter_side) {
            return Err(Error::Invalid("the shorter side must have from 1 to 65,535 pixels"));
        }
        Ok(Self { sizing: Sizing::ResizeAndCrop { shorter_side }, ..self })
    }

    /// Turns each value from 0 to 1 into `(value - mean) / deviation`.
    ///
    /// Give one number for all channels, or one each for red, green and blue. A grey picture uses the first.
    ///
    /// # Errors
    /// If a number is not finite, or a deviation is not positive.
    pub fn normalize<const C: usize>(self, mean: [f32; C], deviation: [f32; C]) -> Result<Self, Error> {
        const { assert!(C == 1 || C == 3, "give one number, or three") };
        if !mean.iter().all(|mean| mean.is_finite()) || !deviation.iter().all(|&size| size.is_normal() && size > 0.0) {
            return Err(Error::Invalid("each mean must be finite, and each deviation finite and positive"));
        }
        let [mean, deviation] = [mean, deviation].map(|given| core::array::from_fn(|channel| given[channel % C]));
        Ok(Self { mean, deviation, ..self })
    }

    /// Reads a JPEG, PNG, BMP, GIF, TIFF, WebP, PPM or PGM file, whatever its name ends in.
    ///
    /// # Errors
    /// If it has another format, is damaged, or has more than 200 megapixels, 65,535 pixels a side or 1 GiB.
    pub fn open<S: PictureShape, T: Real>(&self, path: impl AsRef<Path>) -> Result<Box<Tensor<S, T>>, Error> {
        at_path(path, Picture::open).map(|picture| self.prepare(picture))
    }

    /// [`open`](Self::open) for the content of a file.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn decode<S: PictureShape, T: Real>(&self, file: &[u8]) -> Result<Box<Tensor<S, T>>, Error> {
        Picture::decode(file).map(|picture| self.prepare(picture))
    }

    fn prepare<S: PictureShape, T: Real>(&self, picture: Picture) -> Box<Tensor<S, T>> {
        let (mut bytes, mut tensor) = (vec![0; S::LEN], Tensor::boxed_zeros());
        self.fit(picture, S::DIMS, &mut bytes);
        self.finish(&bytes, &mut tensor);
        tensor
    }

    /// The first half: from a picture to bytes of the given shape, with the channels first.
    pub(super) fn fit(&self, Picture { image, orientation }: Picture, dims: Dims, into: &mut [u8]) {
        use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
        let (mut image, size) = (flatten(image, dims.channels() == 1), [dims.width() as u32, dims.height() as u32]);
        if let Sizing::ResizeAndCrop { shorter_side } = self.sizing {
            // Turning comes first, because an odd margin is not the same on both sides.
            image.apply_orientation(orientation);
            image = resize_and_crop(image, shorter_side, size);
        } else {
            // Turning comes last, when the picture is small.
            let is_sideways = matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH);
            let size = if is_sideways { [size[1], size[0]] } else { size };
            if self.sizing == Sizing::Crop {
                image = crop_to_proportions(&image, size);
            }
            image = stretch(image, size);
            image.apply_orientation(orientation);
        }
        for (channel, plane) in into.chunks_exact_mut(dims.positions()).enumerate() {
            let pixels = image.as_bytes().chunks_exact(dims.channels());
            plane.iter_mut().zip(pixels).for_each(|(byte, pixel)| *byte = pixel[channel]);
        }
    }

    /// The second half: from those bytes to numbers.
    #[inline]
    pub(super) fn finish<S: PictureShape, T: Real>(&self, bytes: &[u8], into: &mut Tensor<S, T>) {
        let planes = into.as_mut_slice().chunks_exact_mut(S::DIMS.positions());
        for (channel, (plane, bytes)) in planes.zip(bytes.chunks_exact(S::DIMS.positions())).enumerate() {
            widen(bytes, self.mean[channel].into(), self.deviation[channel].into(), plane);
        }
    }

    /// The settings as a file notes them.
    pub(crate) fn to_json(self) -> String {
        let resize: Value = match self.sizing {
            Sizing::Stretch => "stretch".into(),
            Sizing::Crop => "crop".into(),
            Sizing::ResizeAndCrop { shorter_side } => shorter_side.into(),
        };
        serde_json::json!({ "resize": resize, "mean": self.mean, "deviation": self.deviation }).to_string()
    }

    pub(crate) fn from_json(text: &str) -> Option<Self> {
        let mut note: serde_json::Map<String, Value> = serde_json::from_str(text).ok()?;
        let resized = match note.remove("resize")? {
            word if word == "stretch" => Self::new(),
            word if word == "crop" => Self::new().crop(),
            side => Self::new().resize_and_crop(serde_json::from_value(side).ok()?).ok()?,
        };
        let [mean, deviation] = ["mean", "deviation"].map(|key| serde_json::from_value(note.remove(key)?).ok());
        // A setting that is not understood would change what the network should see.
        resized.normalize::<3>(mean?, deviation?).ok().filter(|_| note.is_empty())
    }
}
