//! Refusing the TIFFs that the decoder would turn into wrong pixels, with no error.

use super::decode::damaged;
use crate::Error;
use alloc::format;
use std::io::Cursor;
use tiff::{decoder::Decoder, tags::Tag};

const INK_SET: Tag = Tag::Unknown(332);

pub(super) fn check(page: &mut Decoder<Cursor<&[u8]>>) -> Result<(), Error> {
    let mut values = |tag| page.find_tag_unsigned_vec::<u32>(tag).map(Option::unwrap_or_default).map_err(damaged);
    let extra_samples = values(Tag::ExtraSamples)?;
    let has_spare_channel = extra_samples.contains(&0);
    let misread = if values(Tag::FillOrder)?.contains(&2) {
        "the bits of each byte in reverse (`FillOrder` 2)"
    } else if extra_samples.contains(&1) {
        "premultiplied alpha (`ExtraSamples` 1)"
    } else if values(INK_SET)?.contains(&2) {
        "inks other than CMYK (`InkSet` 2)"
    } else if has_spare_channel && values(Tag::Predictor)?.iter().any(|&predictor| predictor > 1) {
        "an unspecified channel (`ExtraSamples` 0) and a predictor"
    } else if has_spare_channel && !values(Tag::TileWidth)?.is_empty() {
        "an unspecified channel (`ExtraSamples` 0) and tiles"
    } else {
        return Ok(());
    };
    Err(Error::Content(format!("it is a TIFF with {misread}, which is not supported; convert it to PNG")))
}
