//! Decoding a JPEG strictly. The `image` crate runs the same decoder in a mode that makes up what is missing.

use super::decode::{Picture, check_size, damaged};
use crate::Error;
use alloc::vec::Vec;
use image::{DynamicImage, GrayImage, RgbImage, metadata::Orientation};
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};
use zune_jpeg::{JpegDecoder, errors::DecodeErrors};

/// A marker is the byte `0xff` and a code, such as one of these.
const RESTART: u8 = 0xd0;
const START_OF_PICTURE: u8 = 0xd8;
const END_OF_PICTURE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;
const JFIF: u8 = 0xe0;
const EXIF: u8 = 0xe1;

type Decoder<'a> = JpegDecoder<ZCursor<Bytes<'a>>>;

/// A type of our own, so that the decoder is compiled here. For a plain slice the compiler takes the copy in `image`,
/// which this workspace does not optimise.
struct Bytes<'a>(&'a [u8]);

impl AsRef<[u8]> for Bytes<'_> {
    fn as_ref(&self) -> &[u8] {
        self.0
    }
}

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
    if breaks_off_into_another(file, position_of(&mut decoder)) {
        return Err(damaged("it is cut short, and another JPEG follows"));
    }
    let has_one_scan = info.sof.is_sequential_dct() && decoder.buffers_all_coefficients() == Some(false);
    if !has_one_scan && lacks_a_scan(file, info.components.into()) {
        return Err(damaged("it is cut short"));
    }

    let pixels = match decoder.decode() {
        Err(cause) if cause.is_recoverable_eof() => {
            pixels_without_end_marker(file, info.sof.is_progressive()).ok_or_else(|| damaged("it is cut short"))?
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
fn read_headers(file: &[u8]) -> Result<Decoder<'_>, DecodeErrors> {
    let mut decoder = Decoder::new_with_options(ZCursor::new(Bytes(file)), strict().set_strict_mode(false));
    decoder.decode_headers()?;
    decoder.set_options(strict().jpeg_set_out_colorspace(colours_of(&decoder)));
    Ok(decoder)
}

fn strict() -> DecoderOptions {
    DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX).set_strict_mode(true)
}

fn position_of(decoder: &mut Decoder) -> usize {
    decoder.inner_reader().position().expect("a slice knows its position") as usize
}

fn colours_of(decoder: &Decoder) -> ColorSpace {
    if decoder.input_colorspace() == Some(ColorSpace::Luma) { ColorSpace::Luma } else { ColorSpace::RGB }
}

/// Whether another JPEG starts within the headers and goes on past them. A thumbnail's scan starts within them.
///
/// A header that is cut takes the other's first bytes for its own, and the decoder reads on in the other's headers.
fn breaks_off_into_another(file: &[u8], headers_len: usize) -> bool {
    // Only its own thumbnails come after the other's start. With no limit, a file could take quadratic time.
    const MOST_STARTS: usize = 16;
    let starts =
        (1..headers_len).rev().filter(|&at| matches!(file[at..], [0xff, START_OF_PICTURE, 0xff, 0xc0..=0xfe, ..]));
    starts.take(MOST_STARTS).filter(|&start| !is_end_of_exif(file, start)).any(|start| {
        // Strictly, so that bytes which only look like a start lead nowhere.
        let mut other = Decoder::new_with_options(ZCursor::new(Bytes(&file[start..])), strict());
        other.decode_headers().is_ok() && start + position_of(&mut other) >= headers_len
    })
}

/// Whether a start marker is only the last two bytes of the EXIF data, as it is in some sound photos.
fn is_end_of_exif(file: &[u8], start: usize) -> bool {
    let (before, after) = file.split_at(start + 2);
    let begins_a_file = matches!(after, [0xff, JFIF, ..] | [0xff, EXIF, _, _, b'E', b'x', b'i', b'f', ..]);
    !begins_a_file && matches!(segments(before).last(), Some((EXIF, [.., 0xff, START_OF_PICTURE])))
}

/// Whether the scans break off into another picture, or stop unmarked before the last bit of some coefficient.
///
/// The decoder checks each scan, but takes any number of them for a picture and does not tell what they held.
fn lacks_a_scan(file: &[u8], components: usize) -> bool {
    // For each name that a component could have, a bit for each of its 64 coefficients.
    let mut finished = [0_u64; 256];
    for segment in segments(file) {
        match segment {
            (END_OF_PICTURE, _) => return false,
            (START_OF_PICTURE, _) => return true,
            // Each component has a byte for its name and one for its tables. The low half of `bits` is the lowest sent.
            (START_OF_SCAN, &[_count, ref listed @ .., first, last @ ..64, bits]) if bits & 0xf == 0 => {
                let band = (first..=last).fold(0, |band, coefficient| band | 1 << coefficient);
                for &name in listed.iter().step_by(2) {
                    finished[usize::from(name)] |= band;
                }
            }
            _ => {}
        }
    }
    finished.iter().filter(|&&coefficients| coefficients == u64::MAX).count() < components
}

/// The code of each marker after the first, and the header that it begins. Pixels and restart markers are passed over.
fn segments(file: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut rest = &file[2..];
    core::iter::from_fn(move || {
        let marker = rest.windows(2).position(|pair| matches!(pair, [0xff, 0xc0..=0xcf | 0xd8..=0xfe]))?;
        let code = rest[marker + 1];
        rest = &rest[marker + 2..];
        if matches!(code, START_OF_PICTURE | END_OF_PICTURE) {
            return Some((code, &[][..]));
        }
        // The length counts its own two bytes.
        let len = u16::from_be_bytes(*rest.first_chunk()?);
        Some((code, rest.split_off(..len.into())?.get(2..)?))
    })
}

/// The pixels of a file whose last scan ends just where the file does.
///
/// A scan that ends sooner has run on into something else, such as the zeros of an unfinished download.
fn pixels_without_end_marker(file: &[u8], is_progressive: bool) -> Option<Vec<u8>> {
    // The last byte may be half of the marker.
    let file = file.strip_suffix(&[0xff]).unwrap_or(file);
    // The last few bytes of a progressive scan may refine too little to change a pixel. Zeros get no such allowance.
    let needed = if is_progressive && !file.ends_with(&[0, 0]) { 8 } else { 2 };
    let ended_at = |len: usize| pixels_if_whole(&file[..len], is_progressive);
    ended_at(file.len()).filter(|_| ended_at(file.len() - needed).is_none())
}

/// The pixels, if they are the same whatever follows the file.
///
/// In a progressive scan even the strict decoder reads zeros for the bits that are missing. Other bits in their place
/// give other pixels, or run on into ones, which are no valid code.
fn pixels_if_whole(file: &[u8], is_progressive: bool) -> Option<Vec<u8>> {
    let followed_by = |bits: &[u8]| read_headers(&[file, bits, &[0xff, END_OF_PICTURE]].concat()).ok()?.decode().ok();
    let pixels = followed_by(&[])?;
    // The zero after each byte says that it is no marker.
    let ones = [0xff, 0].repeat(16);
    // Where a restart is due, the decoder passes over everything before its marker.
    let trials = [0x00, 0x55, 0xaa, 0xfe].map(|byte| [&[byte][..], &ones, &[0xff, RESTART], &ones].concat());
    (!is_progressive || trials.iter().all(|bits| followed_by(bits).as_ref() == Some(&pixels))).then_some(pixels)
}

fn cut_or_garbled(cause: DecodeErrors) -> Error {
    match cause {
        DecodeErrors::Unsupported(_) => damaged(cause),
        _ => damaged(format_args!("it is cut short or garbled: {cause}")),
    }
}
