//! Single pictures, against what Pillow sees in them.

use crate::{assert_close, fixture, given, refused, scratch};
use image::{ImageFormat, Rgb, RgbImage};
use shapewise::{Error, prelude::*};
use std::{fs, io::Cursor, path::Path};

pub fn encode(image: &RgbImage, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.write_to(&mut file, format).unwrap();
    file.into_inner()
}

pub fn decode(file: &[u8]) -> Result<Box<Tensor3<3, 2, 2>>, Error> {
    Preprocessing::new().decode(file)
}

/// Compares each picture that `with_pillow.py` listed, in colour and in grey, in levels of 255.
///
/// With a `shorter_side`, the comparison is with torchvision's `Resize` and `CenterCrop`.
fn compare<const H: usize, const W: usize>(pictures: &Path, expected: &Path, shorter_side: Option<u32>) {
    let (preprocessing, sheet) = match shorter_side {
        Some(side) => (Preprocessing::new().resize_and_crop(side).unwrap(), format!("torchvision-{side}.png")),
        None => (Preprocessing::new(), "pillow.png".into()),
    };
    let sheet = image::open(expected.join(sheet)).unwrap().into_rgb8();
    let (names, mut faults) = (fs::read_to_string(expected.join("pillow.txt")).unwrap(), Vec::new());
    assert!(!names.is_empty());
    for (row, name) in names.lines().enumerate() {
        let path = pictures.join(name);
        let both = preprocessing.open(&path).and_then(|colour| Ok((colour, preprocessing.open(&path)?)));
        let Ok::<(Box<Tensor3<3, H, W>>, Box<Tensor3<1, H, W>>), _>((colour, grey)) =
            both.map_err(|error| faults.push(error.to_string()))
        else {
            continue;
        };
        let errors = colour.as_slice().iter().chain(grey.as_slice()).enumerate().map(|(index, value)| {
            let (plane, y, x) = (index / (H * W), index / W % H, index % W);
            (255.0 * value - f32::from(sheet[((plane / 3 * W + x) as u32, (row * H + y) as u32)][plane % 3])).abs()
        });
        let (mean, worst) = (errors.clone().sum::<f32>() / (4 * H * W) as f32, errors.fold(0.0, f32::max));
        println!("{name}: mean {mean:.2}, worst {worst:.0}");
        // JPEG decoders may round and smooth colour differently.
        if mean > 0.5 || worst > 3.0 {
            faults.push(format!("{name} differs by {mean:.2} on average and {worst:.0} at worst"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_kind_of_picture_matches_pillow() {
    compare::<10, 12>(&fixture("pictures"), &fixture(""), None);
}

/// At 13 the margins are odd, and round up or down. At 7 the picture is smaller than the crop.
#[test]
fn resizing_and_cropping_matches_torchvision() {
    for shorter_side in [7, 13] {
        compare::<10, 12>(&fixture("pictures"), &fixture(""), Some(shorter_side));
    }
    refused(Preprocessing::new().resize_and_crop(0), &["shorter side"]);
    refused(Preprocessing::new().resize_and_crop(65_536), &["65,535"]);
}

#[test]
fn a_thin_strip_is_cropped_without_being_enlarged_whole() {
    let strip = encode(
        &RgbImage::from_fn(60_000, 1, |x, _| Rgb([if x.abs_diff(30_000) < 9 { 255 } else { 0 }; 3])),
        ImageFormat::Bmp,
    );
    let middle: Box<Tensor3<3, 2, 2>> = Preprocessing::new().resize_and_crop(60_000).unwrap().decode(&strip).unwrap();
    assert_eq!(middle.as_slice(), [1.0; 12]);
}

#[test]
#[ignore = "`with_pillow.py check FOLDER` runs it"]
fn any_folder_matches_pillow() {
    compare::<48, 64>(&given("SHAPEWISE_PICTURES"), &given("SHAPEWISE_EXPECTED"), None);
    compare::<224, 224>(&given("SHAPEWISE_PICTURES"), &given("SHAPEWISE_EXPECTED"), Some(256));
}

#[test]
fn the_format_comes_from_the_content() {
    let folder = scratch();
    for (source, name) in [("palette.bmp", "bmp.jpg"), ("grey.jpg", "SHOUT.JPG"), ("deep.png", "no ending é")] {
        let (source, copy) = (fixture(&format!("pictures/{source}")), folder.path().join(name));
        fs::copy(&source, &copy).unwrap();
        assert_eq!(open_image::<Shape3<3, 4, 4>, f32>(copy).unwrap(), open_image(source).unwrap());
    }
}

#[test]
fn a_format_that_cannot_be_read_is_named() {
    refused(decode(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"), &["HEIC", "JPEG, PNG"]);
    refused(decode(b"\0\0\0\x1cftypavif\0\0\0\0avifmif1"), &["AVIF"]);
    refused(decode(b"qoif\0\0\0\x01\0\0\0\x01"), &["QOI"]);
    refused(decode(b"II+\0\x08\0\0\0"), &["BigTIFF"]);
    refused(decode(b"<!DOCTYPE html>"), &["HTML"]);
    refused(decode(b"some notes"), &["format is unknown"]);
    refused(decode(b""), &["empty"]);
    refused(open_image::<Shape3<1, 2, 2>, f32>(fixture("absent.jpg")), &["absent.jpg"]);
}

#[test]
fn a_picture_of_the_right_size_is_exact() {
    let image = RgbImage::from_fn(2, 1, |x, _| [Rgb([255, 0, 51]), Rgb([0, 102, 255])][x as usize]);
    let file = encode(&image, ImageFormat::Png);
    let plain: Box<Tensor3<3, 1, 2>> = Preprocessing::new().decode(&file).unwrap();
    assert_close(plain.as_slice(), &[1.0, 0.0, 0.0, 0.4, 0.2, 1.0], 1e-7);
    let normalized = Preprocessing::new().normalize([0.5, 0.0, 1.0], [0.5, 0.1, 2.0]).unwrap();
    let normalized: Box<Tensor3<3, 1, 2>> = normalized.decode(&file).unwrap();
    assert_close(normalized.as_slice(), &[1.0, -1.0, 0.0, 4.0, -0.4, 0.0], 1e-6);
    refused(Preprocessing::new().normalize([0.5], [0.0]), &["positive"]);
    refused(Preprocessing::new().normalize([f32::NAN], [1.0]), &["finite"]);
}

#[test]
fn cropping_keeps_the_middle() {
    for (width, height) in [(6, 2), (2, 6)] {
        let image = RgbImage::from_fn(width, height, |x, y| Rgb([if (2..4).contains(&x.max(y)) { 255 } else { 0 }; 3]));
        let middle: Box<Tensor3<1, 2, 2>> =
            Preprocessing::new().crop().decode(&encode(&image, ImageFormat::Bmp)).unwrap();
        assert_eq!(middle.as_slice(), [1.0; 4]);
    }
}

#[test]
fn cropping_follows_the_upright_picture() {
    // Upright, the picture is 16 wide and 24 high, so nothing is cut.
    let path = fixture("pictures/turned6.jpg");
    let cropped: Box<Tensor3<3, 6, 4>> = Preprocessing::new().crop().open(&path).unwrap();
    assert_eq!(*cropped, open_image(&path).unwrap());
}

#[test]
fn ppm_and_pgm_are_read_as_bytes_and_as_text() {
    let greys: [&[u8]; 4] = [
        b"P5\n# a comment\n2 2\n255\n\x00\x33\x66\xff",
        b"P5 2 2 1000 \x00\x00\x00\xc8\x01\x90\x03\xe8",
        b"P2 2 2 15\n0 3\n6 15\n",
        b"P3 2 2 5\n0 0 0 1 1 1\n2 2 2 5 5 5\n",
    ];
    for file in greys {
        assert_close(decode(file).unwrap().as_slice(), &[0.0, 0.2, 0.4, 1.0].repeat(3), 1e-7);
        refused(decode(&file[..file.len() - 3]), &["cannot be decoded"]);
    }
}

/// A TIFF of one pixel of bytes, with these tags too.
fn tiff(samples: u16, tags: &[(u16, u16)]) -> Vec<u8> {
    let is_tiled = tags.iter().any(|&(tag, _)| tag == 322);
    let strip = if is_tiled { &[][..] } else { &[(273, 8), (279, samples)] };
    let mut tags = [&[(256, 1), (257, 1), (258, 8), (259, 1), (277, samples)], strip, tags].concat();
    tags.sort_unstable();
    // The pixel is at 8, and the directory at 12. Each entry is a tag, the type `SHORT`, a count of 1 and the value.
    let entries = tags.iter().flat_map(|&(tag, value)| [tag, 3, 1, 0, value, 0]);
    let directory = [tags.len() as u16].into_iter().chain(entries).chain([0, 0]).flat_map(u16::to_le_bytes);
    b"II*\0\x0c\0\0\0\x33\x33\x33\xff".iter().copied().chain(directory).collect()
}

#[test]
fn a_tiff_that_would_decode_wrongly_is_refused_by_name() {
    const MEANING: u16 = 262;
    // The samples and other tags; then a tag with a value that is read rightly, and one that is not.
    for (samples, others, tag, [good, bad], name) in [
        (1, &[(MEANING, 1)][..], 266, [1, 2], "`FillOrder` 2"),
        (1, &[], 266, [1, 2], "`FillOrder` 2"),
        (3, &[(MEANING, 2)], 266, [1, 2], "`FillOrder` 2"),
        (4, &[(MEANING, 2)], 338, [2, 1], "premultiplied alpha"),
        (4, &[(MEANING, 2), (338, 0)], 317, [1, 2], "unspecified channel (`ExtraSamples` 0) and a predictor"),
        (4, &[(MEANING, 2), (322, 1), (323, 1), (324, 8), (325, 4)], 338, [2, 0], "and tiles"),
        (4, &[(MEANING, 5)], 332, [1, 2], "inks other than CMYK"),
    ] {
        let with = |value: u16| decode(&tiff(samples, &[others, &[(tag, value)]].concat()));
        let is_all_black_ink = others == [(MEANING, 5)];
        assert_close(with(good).unwrap().as_slice(), &[if is_all_black_ink { 0.0 } else { 0.2 }; 12], 1e-7);
        refused(with(bad), &["TIFF", name]);
    }
}
