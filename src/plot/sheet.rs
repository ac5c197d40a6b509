//! A grid of small pictures, saved as PNG.

use crate::{Error, error::at_path};
use alloc::vec::Vec;
use image::{Rgb, RgbImage, codecs::png::PngEncoder};
use std::path::Path;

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
