//! Decoding a JPEG strictly. The `image` crate runs the same decoder in a mode that makes up what is missing.

use super::decode::{Picture, check_size, damaged};
use crate::Error;
use alloc::vec::Vec;
use image::{DynamicImage, GrayImage, RgbImage, metadata::Orientation};
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};
use zune_jpeg::{JpegDecoder, errors::DecodeErrors};

const END_MARKER: &[u8] = b"\xff\xd9";

pub(super) fn decode(file: &[u8]) -> Result<Picture, Error> {
    let mut decoder = read_headers(file).map_err(cut_or_garbled)?;
    let info = decoder.info().expect("the headers are decoded");
    let (width, height) = (u32::from(info.width), u32::from(info.height));
    let colours = colours_of(&decoder);
    check_size((width, height), u64::from(width) * u64::from(height) * colours.num_components() as u64)?;
    // Each block of 8x8 pixels takes a bit at the least. A progressive picture gets its memory before it is read.
    if (file.len() as u64) * 8 < u64::from(width / 8) * u64::from(height / 8) {
        return Err(damaged("it is cut short"));
    }

    // Of several scans, only the end marker says which is the last.
    let has_one_scan = info.sof.is_sequential_dct() && decoder.buffers_all_coefficients() == Some(false);
    let pixels = match decoder.decode() {
        Err(cause) if cause.is_recoverable_eof() => {
            let pixels = if has_one_scan { pixels_without_end_marker(file) } else { None };
            pixels.ok_or_else(|| damaged("it is cut short"))?
        }
        other => other.map_err(cut_or_garbled)?,
    };
    let image = match colours {
        ColorSpace::Luma => GrayImage::from_raw(width, height, pixels).map(DynamicImage::from),
        _ => RgbImage::from_raw(width, height, pixels).map(DynamicImage::from),
    };
    let orientation = decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif));
    Ok(Picture {
        image: image.ok_or_else(|| damaged("it is cut short"))?,
        orientation: orientation.unwrap_or(Orientation::NoTransforms),
    })
}

/// A decoder that is ready for the scans. Only those are read strictly, because stray bytes between the headers are
/// common and cost no pixel.
fn read_headers(file: &[u8]) -> Result<JpegDecoder<ZCursor<&[u8]>>, DecodeErrors> {
    let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options.set_strict_mode(false));
    decoder.decode_headers()?;
    decoder.set_options(options.set_strict_mode(true).jpeg_set_out_colorspace(colours_of(&decoder)));
    Ok(decoder)
}

fn colours_of(decoder: &JpegDecoder<ZCursor<&[u8]>>) -> ColorSpace {
    if decoder.input_colorspace() == Some(ColorSpace::Luma) { ColorSpace::Luma } else { ColorSpace::RGB }
}

/// The pixels of a file whose scan ends just where the file does.
///
/// A scan that ends sooner has run on into something else, such as the zeros of an unfinished download.
fn pixels_without_end_marker(file: &[u8]) -> Option<Vec<u8>> {
    let ended_at = |len: usize| read_headers(&[&file[..len], END_MARKER].concat()).ok()?.decode().ok();
    // The last byte may be half of the marker.
    ended_at(file.len()).filter(|_| ended_at(file.len() - 2).is_none())
}

fn cut_or_garbled(cause: DecodeErrors) -> Error {
    match cause {
        DecodeErrors::Unsupported(_) => damaged(cause),
        _ => damaged(format_args!("it is cut short or garbled: {cause}")),
    }
}
