//! The TIFFs of one channel that the `image` crate does not read: palettes, greys of 2 or 4 bits, and floats.

use super::decode::{BYTE_LIMIT, Picture, check_size, damaged};
use crate::Error;
use alloc::vec::Vec;
use image::{GrayImage, Luma, Rgb, RgbImage, metadata::Orientation};
use std::io::Cursor;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::{ColorType, tags::Tag};

/// The tag that says what a sample means, and three of its values.
const MEANING: u16 = 262;
const WHITE_IS_ZERO: u16 = 0;
const BLACK_IS_ZERO: u16 = 1;
const PALETTE: u16 = 3;

/// Decodes the first page, if it is of this kind.
pub(super) fn decode(file: &[u8]) -> Result<Option<Picture>, Error> {
    let Some((relabelled, meaning @ (WHITE_IS_ZERO | BLACK_IS_ZERO | PALETTE))) = relabel_as_grey(file) else {
        return Ok(None);
    };
    let mut limits = Limits::default();
    limits.decoding_buffer_size = BYTE_LIMIT as usize;
    let mut decoder = Decoder::new(Cursor::new(&relabelled[..])).map_err(damaged)?.with_limits(limits);
    super::tiff_tags::check(&mut decoder)?;
    let (width, height) = decoder.dimensions().map_err(damaged)?;
    let Ok(ColorType::Gray(bits @ (1 | 2 | 4 | 8 | 32))) = decoder.colortype() else { return Ok(None) };
    check_size((width, height), 0)?;
    // What was cut off must not be read from the new directory, so strips and palette must lie in the original.
    let strips = [Tag::StripOffsets, Tag::StripByteCounts].map(|tag| decoder.get_tag_u64_vec(tag).unwrap_or_default());
    if strips[0].iter().zip(&strips[1]).any(|(start, &len)| start.saturating_add(len) > file.len() as u64) {
        return Err(damaged("it is cut short"));
    }
    let (samples, bits) = match decoder.read_image().map_err(damaged)? {
        DecodingResult::U8(samples) => (samples, usize::from(bits)),
        DecodingResult::F32(samples) => (samples.iter().map(|sample| (255.0 * sample).round() as u8).collect(), 8),
        _ => return Ok(None),
    };

    // Each row starts on a byte, and the first pixel is in its highest bits.
    let (row_len, most) = ((width as usize * bits).div_ceil(8), (1 << bits) - 1);
    let sample = |x: u32, y: u32| {
        let bit = x as usize * bits;
        usize::from(samples[y as usize * row_len + bit / 8] >> (8 - bits - bit % 8)) & most
    };
    let image = if meaning == PALETTE {
        let colours = Decoder::new(Cursor::new(file)).and_then(|mut page| page.get_tag_u16_vec(Tag::ColorMap));
        let colours = colours.map_err(damaged)?;
        Error::check_length("numbers in the palette", 3 << bits, colours.len())?;
        let colour = |index: usize| Rgb([0, 1, 2].map(|channel| (colours[(channel << bits) + index] >> 8) as u8));
        RgbImage::from_fn(width, height, |x, y| colour(sample(x, y))).into()
    } else {
        let grey = |level: usize| if meaning == WHITE_IS_ZERO { most - level } else { level } * 255 / most;
        GrayImage::from_fn(width, height, |x, y| Luma([grey(sample(x, y)) as u8])).into()
    };
    let orientation = decoder.find_tag_unsigned(Tag::Orientation).ok().flatten().and_then(Orientation::from_exif);
    Ok(Some(Picture { image, orientation: orientation.unwrap_or(Orientation::NoTransforms) }))
}

/// A copy of the file whose first page claims to be grey, and the meaning that it had.
///
/// The `tiff` crate hands out the samples of a grey page, but not those of a palette or of a page without a meaning.
fn relabel_as_grey(file: &[u8]) -> Option<(Vec<u8>, u16)> {
    let is_big_endian = file.starts_with(b"MM");
    let read = |bytes: &[u8]| {
        let push = |number: usize, &byte: &u8| number << 8 | usize::from(byte);
        if is_big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
    };
    let short = |value: u16| if is_big_endian { value.to_be_bytes() } else { value.to_le_bytes() };
    let long = |value: u32| if is_big_endian { value.to_be_bytes() } else { value.to_le_bytes() };

    // A page's directory is a count, and then for each tag its number, type, length and value in twelve bytes.
    let (count, entries) = file.get(read(file.get(4..8)?)..)?.split_at_checked(2)?;
    let entries = entries.get(..12 * read(count))?.chunks_exact(12);
    let (stated, mut kept): (Vec<_>, Vec<_>) = entries.partition(|entry| entry[..2] == short(MEANING));
    let grey = [&short(MEANING)[..], &short(3), &long(1), &short(BLACK_IS_ZERO), &short(0)].concat();
    kept.push(&grey);

    // The new directory goes at the end, so that no offset changes.
    let mut copy = [file, &short(kept.len().try_into().ok()?), &kept.concat(), &long(0)].concat();
    copy[4..8].copy_from_slice(&long(file.len().try_into().ok()?));
    Some((copy, stated.first().map_or(BLACK_IS_ZERO, |entry| read(&entry[8..10]) as u16)))
}
