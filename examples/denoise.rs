//! Trains a U-Net to take the noise out of the bundled pictures, and saves a sheet to look at.
//!
//! ```sh
//! cargo run --release --example denoise               # writes denoise.png
//! cargo run --release --example denoise -- sheet.png
//! ```
//!
//! The rows of the sheet are test pictures with noise, what the network makes of them, and the originals.

use shapewise::rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use shapewise::{Error, prelude::*, save_sheet};
use std::path::{Path, PathBuf};

network! {
    struct Stage<const IN: usize, const OUT: usize>(x) { Conv<IN, OUT, 3, 3, Same>, Relu }
}

network! {
    /// Sides: 28, 14, 7, 14, 28. On the way up, each side gets back the detail that it had on the way down.
    struct UNet: (noisy: Shape3<1, 28, 28>) -> Shape3<1, 28, 28> {
        fine: Stage<1, 16>, MaxPool<2>,
        coarse: Stage<16, 32>, MaxPool<2>,
        Stage<32, 32>,
        up_coarse: ConvTranspose<32, 32, 2, 2, STRIDE2>, Concat(up_coarse, coarse), Stage<64, 32>,
        up_fine: ConvTranspose<32, 16, 2, 2, STRIDE2>, Concat(up_fine, fine), Stage<32, 16>,
        noise: Conv<16, 1, 1, 1>, Sub(noisy, noise),
    }
}

type Picture = Tensor3<1, 28, 28>;

/// The most that the noise moves a pixel, which runs from 0 to 1.
const NOISE: f32 = 0.4;
const EPOCHS: usize = 10;
const BATCH: usize = 16;
/// How many pictures the sheet shows.
const SHOWN: usize = 8;

fn bundled(part: &str) -> Result<Vec<Picture>, Error> {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/data/fashion");
    let shoes = Idx::open(dir.join(format!("{part}-images.idx.gz")), dir.join(format!("{part}-labels.idx")))?;
    let mut pictures = vec![Picture::zeros(); shoes.len()];
    pictures.iter_mut().enumerate().for_each(|(index, picture)| shoes.input(index, picture));
    Ok(pictures)
}

fn with_noise(pictures: &[Picture], generator: &mut Xoshiro256PlusPlus) -> Vec<Picture> {
    let mut noisy = pictures.to_vec();
    for pixel in noisy.iter_mut().flat_map(Picture::iter_mut) {
        *pixel += generator.random_range(-NOISE..NOISE);
    }
    noisy
}

/// The peak signal-to-noise ratio, in decibels. Each 6 more halve the error.
fn psnr(pictures: &[Picture], originals: &[Picture]) -> f32 {
    let errors = pictures.iter().zip(originals).map(|(picture, original)| (picture - original).map(|e| e * e).mean());
    -10.0 * (errors.sum::<f32>() / pictures.len() as f32).log10()
}

fn main() -> Result<(), Error> {
    let sheet = std::env::args_os().nth(1).map_or(PathBuf::from("denoise.png"), PathBuf::from);
    let (train, test) = (bundled("train")?, bundled("test")?);
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(1);
    let noisy = with_noise(&test, &mut generator);
    let mut cleaned = vec![Picture::zeros(); test.len()];

    let mut model = UNet::init(1);
    let mut trainer = Trainer::new(Mse, Adam::new(3e-3).cosine_decay(EPOCHS * train.len().div_ceil(BATCH)));
    for epoch in 1..=EPOCHS {
        // Each step has new noise, so the network cannot learn it by heart.
        for originals in train.chunks(BATCH) {
            trainer.step(&mut model, &with_noise(originals, &mut generator), originals)?;
        }
        model.predict_batch(&noisy, &mut cleaned);
        println!("epoch {epoch:2}: {:.1} dB", psnr(&cleaned, &test));
    }

    save_sheet(&[&noisy[..SHOWN], &cleaned[..SHOWN], &test[..SHOWN]].concat(), SHOWN, &sheet)?;
    println!("saved {}", sheet.display());
    println!("test PSNR: {:.1} dB with noise, {:.1} dB denoised", psnr(&noisy, &test), psnr(&cleaned, &test));
    Ok(())
}
