//! A picture may lack its end marker, but none of its pixels.

use crate::{fixture, refused};
use shapewise::{Error, prelude::*};
use std::fs;

/// The first four have one scan: in colour, grey, CMYK, and subsampled with restart markers.
const JPEGS: [&str; 7] = [
    "turned1.jpg",
    "grey.jpg",
    "cmyk.jpg",
    "restarts.jpg",
    "progressive.jpg",
    "progressive-restarts.jpg",
    "three-scans.jpg",
];
const PNGS: [&str; 3] = ["deep.png", "palette.png", "translucent.png"];

fn read(name: &str) -> Vec<u8> {
    fs::read(fixture("pictures").join(name)).unwrap()
}

/// At the fixtures' own size, so that each pixel counts.
fn decode(file: &[u8]) -> Result<Box<Tensor3<3, 16, 24>>, Error> {
    Preprocessing::new().decode(file)
}

/// A JPEG with a header of the kind that holds EXIF data.
fn with_header(file: &[u8], data: &[u8]) -> Vec<u8> {
    [&file[..2], b"\xff\xe1", &(data.len() as u16 + 2).to_be_bytes(), data, &file[2..]].concat()
}

fn with_thumbnail(file: &[u8]) -> Vec<u8> {
    with_header(file, &[b"Exif\0\0", file].concat())
}

#[test]
fn a_whole_picture_opens_without_its_end_marker() {
    let jpegs = JPEGS.iter().chain(&["turned6.jpg"]).map(|name| (name, 2));
    for (name, marker_len) in jpegs.chain(PNGS.iter().map(|name| (name, 12))) {
        let file = read(name);
        for cut in 1..=marker_len {
            assert_eq!(decode(&file[..file.len() - cut]).unwrap(), decode(&file).unwrap(), "{name} less {cut}");
        }
    }
}

#[test]
fn no_cut_makes_up_a_pixel() {
    for name in JPEGS.iter().chain(&PNGS) {
        let (file, whole) = (read(name), decode(&read(name)).unwrap());
        for len in 0..file.len() {
            assert!(decode(&file[..len]).ok().is_none_or(|picture| picture == whole), "{name} cut to {len}");
        }
    }
}

#[test]
fn zeros_do_not_stand_in_for_the_rest_of_a_picture() {
    for name in JPEGS.iter().chain(&PNGS) {
        let file = read(name);
        refused(decode(&[&file[..file.len() - 20], &[0; 2000]].concat()), &["cannot be decoded"]);
    }
}

#[test]
fn half_a_jpeg_followed_by_another_is_refused() {
    for name in JPEGS {
        let file = read(name);
        for other in [read("turned3.jpg"), with_thumbnail(&file), file.clone()] {
            for len in 2..file.len() - 2 {
                assert!(decode(&[&file[..len], &other].concat()).is_err(), "{name} cut to {len}");
            }
        }
    }
}

/// The decoder takes the other's start for a header of 65,504 bytes, and then finds the end marker.
#[test]
fn a_large_jpeg_does_not_end_a_progressive_one() {
    let (file, other) = (read("progressive.jpg"), read("grey.jpg"));
    let large = [&other[..other.len() - 2], &[0; 70_000], b"\xff\xd9"].concat();
    for len in 2..file.len() - 2 {
        assert!(decode(&[&file[..len], &large].concat()).is_err(), "cut to {len}");
    }
}

#[test]
fn a_jpeg_may_have_data_after_it_but_may_not_end_early() {
    let file = read("turned1.jpg");
    assert_eq!(decode(&[&file[..], b"\xff\xda a video"].concat()).unwrap(), decode(&file).unwrap());
    assert_eq!(decode(&[file.clone(), read("grey.jpg")].concat()).unwrap(), decode(&file).unwrap());
    // The end of a thumbnail is not the end of the picture.
    let with_thumbnail = with_thumbnail(&file);
    assert_eq!(decode(&with_thumbnail).unwrap(), decode(&file).unwrap());
    refused(decode(&with_thumbnail[..with_thumbnail.len() - 10]), &["cut short"]);
}

#[test]
fn markers_within_a_header_are_not_the_pictures_own() {
    let file = read("progressive.jpg");
    let false_start = with_header(&file, b"\xff\xd8\xff\xe0\0\x04 and other data");
    assert_eq!(decode(&false_start).unwrap(), decode(&file).unwrap());
    let after_jfif = file.windows(2).position(|pair| pair == b"\xff\xdb").unwrap();
    let ends_in_a_start = with_header(&[&file[..2], &file[after_jfif..]].concat(), b"Exif\0\0\xff\xd8");
    assert_eq!(decode(&ends_in_a_start).unwrap(), decode(&file).unwrap());

    let both = with_thumbnail(&file);
    assert_eq!(decode(&both[..both.len() - 2]).unwrap(), decode(&file).unwrap());
    let last_scan = both.windows(2).rposition(|pair| pair == b"\xff\xda").unwrap();
    refused(decode(&both[..last_scan]), &["cut short"]);
}

#[test]
fn stray_bytes_before_a_marker_cost_no_picture() {
    for name in JPEGS {
        let file = read(name);
        let tables = file.windows(2).position(|pair| pair == b"\xff\xdb").unwrap();
        for place in [tables, file.len() - 2] {
            let padded = [&file[..place], &[0; 40], &file[place..]].concat();
            assert_eq!(decode(&padded).unwrap(), decode(&file).unwrap(), "{name} at {place}");
        }
    }
}
