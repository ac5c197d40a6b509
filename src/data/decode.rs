//! Decoding a picture to what a viewer shows, within limits.

use crate::Error;
use alloc::{boxed::Box, format, vec::Vec};
use image::codecs::{bmp, gif, png, pnm, tiff::TiffDecoder, webp};
use image::{
    DynamicImage, GrayImage, ImageDecoder, ImageError, ImageFormat, ImageResult, Limits, RgbImage,
    metadata::Orientation,
};
use std::io::{Cursor, Read};
use std::{fs::File, path::Path};

/// The most pixels of a picture, and the longest side.
const PIXEL_LIMIT: u64 = 200_000_000;
pub(super) const SIDE_LIMIT: u32 = 65_535;
/// The most bytes of a file, and of its decoded pixels.
pub(super) const BYTE_LIMIT: u64 = 1 << 30;
/// How many of a file's first bytes show its format.
const SIGNATURE_LEN: u64 = 64;
/// The empty chunk `IEND` with its checksum, which ends a PNG.
const PNG_END: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";

/// A decoded picture that is still to be turned upright.
pub(super) struct Picture {
    pub image: DynamicImage,
    pub orientation: Orientation,
}

impl Picture {
    /// Rows of `width` grey pixels.
    pub fn grey(pixels: &[u8], width: usize) -> Self {
        let image = GrayImage::from_raw(width as u32, (pixels.len() / width) as u32, pixels.into());
        Self { image: image.expect("the rows are whole").into(), orientation: Orientation::NoTransforms }
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        file.by_ref().take(SIGNATURE_LEN).read_to_end(&mut bytes)?;
        format_of(&bytes)?;
        if file.metadata()?.len() > BYTE_LIMIT {
            return Err(Error::Invalid("it is larger than the limit of 1 GiB"));
        }
        file.read_to_end(&mut bytes)?;
        Self::decode(&bytes)
    }

    /// Decodes the first frame or page.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let format = format_of(bytes)?;
        // One file that trips a decoder must not end the loading of thousands.
        std::panic::catch_unwind(|| Self::decode_as(bytes, format)).unwrap_or_else(|_| Err(damaged("it is garbled")))
    }

    fn decode_as(bytes: &[u8], format: ImageFormat) -> Result<Self, Error> {
        match format {
            ImageFormat::Jpeg => super::jpeg::decode(bytes),
            // The decoder needs a chunk after the pixels. It takes no chain of readers, so giving it one costs a copy.
            ImageFormat::Png => Self::read(bytes, format).or_else(|_| Self::read(&[bytes, PNG_END].concat(), format)),
            ImageFormat::Tiff => {
                // A page that does not open here is refused below, or is an unusual one and is checked as such.
                if let Ok(mut page) = tiff::decoder::Decoder::new(Cursor::new(bytes)) {
                    super::tiff_tags::check(&mut page)?;
                }
                Self::read(bytes, format)
            }
            _ => Self::read(bytes, format),
        }
    }

    /// Decodes with the `image` crate.
    fn read(bytes: &[u8], format: ImageFormat) -> Result<Self, Error> {
        let mut decoder = match decoder_for(bytes, format) {
            Err(cause @ ImageError::Unsupported(_)) if format == ImageFormat::Tiff => {
                return super::unusual_tiff::decode(bytes)?.ok_or_else(|| damaged(cause));
            }
            other => other.map_err(damaged)?,
        };
        check_size(decoder.dimensions(), decoder.total_bytes())?;
        // A WebP's orientation comes last, and the decoder would do without.
        if format == ImageFormat::WebP
            && u32::from_le_bytes(bytemuck::pod_read_unaligned(&bytes[4..8])) as usize > bytes.len() - 8
        {
            return Err(damaged("it is cut short"));
        }
        // Some programs write JPEG's prefix into the EXIF data of other formats.
        let exif = decoder.exif_metadata().ok().flatten().unwrap_or_default();
        let orientation = match exif.strip_prefix(b"Exif\0\0") {
            Some(exif) => Orientation::from_exif_chunk(exif),
            None => decoder.orientation().ok(),
        };
        let orientation = orientation.unwrap_or(Orientation::NoTransforms);
        Ok(Self { image: DynamicImage::from_decoder(decoder).map_err(damaged)?, orientation })
    }
}

/// `ImageReader` would compile a decoder here for each format that any crate of the program asks `image` for.
fn decoder_for(bytes: &[u8], format: ImageFormat) -> ImageResult<Box<dyn ImageDecoder + '_>> {
    let file = Cursor::new(bytes);
    let mut limits = Limits::default();
    limits.max_alloc = Some(2 * BYTE_LIMIT);
    let mut decoder: Box<dyn ImageDecoder> = match format {
        ImageFormat::Bmp => Box::new(bmp::BmpDecoder::new(file)?),
        ImageFormat::Gif => Box::new(gif::GifDecoder::new(file)?),
        ImageFormat::Png => Box::new(png::PngDecoder::with_limits(file, limits.clone())?),
        ImageFormat::Pnm => Box::new(pnm::PnmDecoder::new(file)?),
        ImageFormat::Tiff => Box::new(TiffDecoder::new(file)?),
        ImageFormat::WebP => Box::new(webp::WebPDecoder::new(file)?),
        _ => unreachable!("JPEG has a decoder of its own, and other formats are refused"),
    };
    decoder.set_limits(limits)?;
    Ok(decoder)
}

pub(super) fn damaged(cause: impl core::fmt::Display) -> Error {
    Error::Content(format!("the picture cannot be decoded: {}", format!("{cause}").trim_end()))
}

pub(super) fn check_size((width, height): (u32, u32), bytes: u64) -> Result<(), Error> {
    let pixels = u64::from(width) * u64::from(height);
    if pixels == 0 {
        return Err(damaged("it has no pixels"));
    } else if pixels > PIXEL_LIMIT || width.max(height) > SIDE_LIMIT || bytes > BYTE_LIMIT {
        return Err(Error::Content(format!(
            "its header claims {width}x{height} pixels, and the limit is 200 megapixels, {SIDE_LIMIT} a side and 1 GiB"
        )));
    }
    Ok(())
}

/// The format that a file's first bytes show, if it is one that can be read.
fn format_of(start: &[u8]) -> Result<ImageFormat, Error> {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, Pnm, Tiff, WebP};
    const OTHERS: [(usize, &[u8], &str); 14] = [
        (4, b"ftyphe", "HEIC"),
        (4, b"ftypmif1", "HEIF (HEIC)"),
        (4, b"ftypmsf1", "HEIF (HEIC)"),
        (4, b"ftypavi", "AVIF"),
        (4, b"ftypcrx", "Canon raw"),
        (4, b"ftyp", "MP4 or QuickTime video"),
        (4, b"JXL ", "JPEG XL"),
        (0, b"\xff\x0a", "JPEG XL"),
        (4, b"jP  ", "JPEG 2000"),
        (0, b"II+\0", "BigTIFF"),
        (0, b"MM\0+", "BigTIFF"),
        (0, b"8BPS", "Photoshop (PSD)"),
        (0, b"%PDF", "PDF"),
        (0, b"<", "markup, such as SVG or HTML"),
    ];
    let other = OTHERS.iter().find(|(at, sign, _)| start.get(*at..).is_some_and(|rest| rest.starts_with(sign)));
    let name = match (image::guess_format(start), other) {
        (Ok(format @ (Bmp | Gif | Jpeg | Png | Pnm | Tiff | WebP)), _) => return Ok(format),
        (_, Some(&(.., name))) => name.into(),
        (Ok(format), None) => format!("{format:?}").to_uppercase(),
        _ if start.is_empty() => return Err(Error::Invalid("it is empty")),
        _ => "unknown".into(),
    };
    Err(Error::Content(format!("its format is {name}; pictures must be JPEG, PNG, BMP, GIF, TIFF, WebP, PPM or PGM")))
}

/// Whether a path is a plain file that starts like a picture.
pub(super) fn is_picture(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(SIGNATURE_LEN).read_to_end(&mut start)).is_ok()
        && format_of(&start).is_ok()
}

/// An opaque picture of bytes, grey or in colour. Transparent parts are laid on white.
pub(super) fn flatten(image: DynamicImage, is_grey: bool) -> DynamicImage {
    let (width, height, kind) = (image.width(), image.height(), image.color());
    if is_grey && !kind.has_color() && !kind.has_alpha() {
        return image.into_luma8().into();
    }
    let mut bytes = if kind.has_alpha() { image.into_rgba8().into_raw() } else { image.into_rgb8().into_raw() };
    if kind.has_alpha() {
        shrink_pixels(&mut bytes, |[red, green, blue, alpha]| {
            [red, green, blue].map(|value| 255 - (((255 - value) * alpha + 127) / 255) as u8)
        });
    }
    let flat = if is_grey {
        // The weights of ITU-R BT.601, which JPEG and Pillow use, in 16 bits.
        shrink_pixels(&mut bytes, |[red, green, blue]| {
            [((19_595 * red + 38_470 * green + 7_471 * blue + 32_768) >> 16) as u8]
        });
        GrayImage::from_raw(width, height, bytes).map(DynamicImage::from)
    } else {
        RgbImage::from_raw(width, height, bytes).map(DynamicImage::from)
    };
    flat.expect("every pixel is kept")
}

/// Replaces each pixel by one of fewer channels, in place.
fn shrink_pixels<const FROM: usize, const TO: usize>(bytes: &mut Vec<u8>, change: impl Fn([u32; FROM]) -> [u8; TO]) {
    let pixels = bytes.len() / FROM;
    for pixel in 0..pixels {
        let changed = change(core::array::from_fn(|channel| bytes[pixel * FROM + channel].into()));
        bytes[pixel * TO..][..TO].copy_from_slice(&changed);
    }
    bytes.truncate(pixels * TO);
}
