//! A grid of small pictures, saved as PNG.

use crate::{Error, PictureShape, Real, Tensor, error::at_path};
use alloc::vec::Vec;
use image::{Rgb, RgbImage, codecs::png::PngEncoder};
use std::path::Path;

/// Saves pictures as one PNG, so many to a row. Small ones are enlarged. 0 and less is black, and 1 and more is white.
///
/// ```no_run
/// use shapewise::prelude::*;
///
/// let photo: Tensor3<3, 64, 64> = open_image("photo.jpg")?;
/// shapewise::save_sheet(&[photo, photo * 0.5], 2, "day_and_night.png")?;
/// # Ok::<(), shapewise::Error>(())
/// ```
///
/// # Errors
/// If there are no pictures or no columns, or the file cannot be written.
pub fn save_sheet<S: PictureShape, T: Real>(
    pictures: &[Tensor<S, T>],
    columns: usize,
    path: impl AsRef<Path>,
) -> Result<(), Error> {
    if pictures.is_empty() || columns == 0 {
        return Err(Error::Invalid("a sheet needs at least one picture and one column"));
    }
    let values = pictures.iter().flat_map(Tensor::as_slice).map(|value| value.as_f64()).collect();
    let tile = [S::DIMS.channels(), S::DIMS.height(), S::DIMS.width()];
    Sheet { values, tile, columns: Some(columns.min(pictures.len())) }.save(path.as_ref())
}

/// Tiles of one size, whose values run from 0 for black to 1 for white.
pub(super) struct Sheet {
    /// Tile after tile, each with its channels first.
    pub values: Vec<f64>,
    /// The channels of a tile, which are 1 or 3, and its rows and columns.
    pub tile: [usize; 3],
    /// How many tiles make a row. Without it the sheet is about square.
    pub columns: Option<usize>,
}

impl Sheet {
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let mut file = Vec::new();
        // Naming the format instead would compile every encoder.
        at_path(path, |_| self.draw().write_with_encoder(PngEncoder::new(&mut file)).map_err(Error::content))?;
        crate::file::replace(path, &file)
    }

    fn draw(&self) -> RgbImage {
        /// The width that tiles are enlarged to fill, and the lines between them.
        const WIDTH: usize = 768;
        const GAP: usize = 2;
        const GAP_COLOUR: Rgb<u8> = Rgb([40, 90, 160]);
        let [channels, height, width] = self.tile;
        let tiles = self.values.chunks_exact(channels * height * width);
        let columns = self.columns.unwrap_or((tiles.len() as f64).sqrt().ceil() as usize);
        let rows = tiles.len().div_ceil(columns);
        let zoom = (WIDTH / (columns * width).max(rows * height)).max(1);
        let (across, down) = (width * zoom + GAP, height * zoom + GAP);
        let mut sheet = RgbImage::from_pixel((columns * across + GAP) as u32, (rows * down + GAP) as u32, GAP_COLOUR);
        for (index, tile) in tiles.enumerate() {
            let (left, top) = (index % columns * across + GAP, index / columns * down + GAP);
            for (y, x) in (0..height * zoom).flat_map(|y| (0..width * zoom).map(move |x| (y, x))) {
                let value = |channel: usize| tile[(channel % channels * height + y / zoom) * width + x / zoom];
                let colour = [0, 1, 2].map(|channel| (255.0 * value(channel)).round() as u8);
                sheet.put_pixel((left + x) as u32, (top + y) as u32, Rgb(colour));
            }
        }
        sheet
    }
}
