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
fn compare<const H: usize, const W: usize>(pictures: &Path, expected: &Path) {
    let sheet = image::open(expected.join("pillow.png")).unwrap().into_rgb8();
    let (names, mut faults) = (fs::read_to_string(expected.join("pillow.txt")).unwrap(), Vec::new());
    assert!(!names.is_empty());
    for (row, name) in names.lines().enumerate() {
        let path = pictures.join(name);
        let both = open_image(&path).and_then(|colour| Ok((colour, open_image(&path)?)));
        let Ok::<(Tensor3<3, H, W>, Tensor3<1, H, W>), _>((colour, grey)) =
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
    compare::<10, 12>(&fixture("pictures"), &fixture(""));
}

#[test]
#[ignore = "`with_pillow.py check FOLDER` runs it"]
fn any_folder_matches_pillow() {
    compare::<48, 64>(&given("SHAPEWISE_PICTURES"), &given("SHAPEWISE_EXPECTED"));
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
fn a_jpeg_may_have_data_after_it_but_may_not_end_early() {
    let file = fs::read(fixture("pictures/turned1.jpg")).unwrap();
    assert_eq!(decode(&[&file[..], b"\xff\xda a video"].concat()).unwrap(), decode(&file).unwrap());
    // The end of a thumbnail is not the end of the picture.
    let thumbnail = [&[0xff, 0xef][..], &(file.len() as u16 + 2).to_be_bytes(), &file].concat();
    let with_thumbnail = [&file[..2], &thumbnail, &file[2..]].concat();
    assert_eq!(decode(&with_thumbnail).unwrap(), decode(&file).unwrap());
    refused(decode(&with_thumbnail[..with_thumbnail.len() - 10]), &["cut short"]);
}
