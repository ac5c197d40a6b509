//! A picture may lack its end marker, but none of its pixels.

use crate::{fixture, refused};
use shapewise::{Error, prelude::*};
use std::fs;

/// JPEGs of one scan: in colour, grey, CMYK, and subsampled with restart markers.
const SEQUENTIAL: [&str; 4] = ["turned1.jpg", "grey.jpg", "cmyk.jpg", "restarts.jpg"];
const PNGS: [&str; 3] = ["deep.png", "palette.png", "translucent.png"];

fn read(name: &str) -> Vec<u8> {
    fs::read(fixture("pictures").join(name)).unwrap()
}

/// At the fixtures' own size, so that each pixel counts.
fn decode(file: &[u8]) -> Result<Box<Tensor3<3, 16, 24>>, Error> {
    Preprocessing::new().decode(file)
}

#[test]
fn a_whole_picture_opens_without_its_end_marker() {
    let jpegs = SEQUENTIAL.iter().chain(&["turned6.jpg"]).map(|name| (name, 2));
    for (name, marker_len) in jpegs.chain(PNGS.iter().map(|name| (name, 12))) {
        let file = read(name);
        for cut in 1..=marker_len {
            assert_eq!(decode(&file[..file.len() - cut]).unwrap(), decode(&file).unwrap(), "{name} less {cut}");
        }
    }
}

#[test]
fn no_cut_makes_up_a_pixel() {
    for name in SEQUENTIAL.iter().chain(&PNGS).chain(&["progressive.jpg"]) {
        let (file, whole) = (read(name), decode(&read(name)).unwrap());
        for len in 0..file.len() {
            assert!(decode(&file[..len]).ok().is_none_or(|picture| picture == whole), "{name} cut to {len}");
        }
    }
}

#[test]
fn zeros_do_not_stand_in_for_the_rest_of_a_picture() {
    for name in SEQUENTIAL.iter().chain(&PNGS).chain(&["progressive.jpg"]) {
        let file = read(name);
        refused(decode(&[&file[..file.len() - 20], &[0; 2000]].concat()), &["cannot be decoded"]);
    }
}

/// Without the marker, nothing tells the last scan from an earlier one.
#[test]
fn a_progressive_jpeg_needs_its_end_marker() {
    let file = read("progressive.jpg");
    refused(decode(&file[..file.len() - 2]), &["cut short"]);
}

#[test]
fn half_a_jpeg_followed_by_another_is_refused() {
    for name in SEQUENTIAL.iter().chain(&["progressive.jpg"]) {
        let file = read(name);
        let first_scan = file.windows(2).position(|pair| pair == b"\xff\xda").unwrap();
        for other in [read("turned3.jpg"), file.clone()] {
            for len in first_scan..file.len() - 2 {
                let joined = decode(&[&file[..len], &other].concat());
                assert!(joined.is_err(), "{name} cut to {len}");
            }
        }
    }
}

#[test]
fn a_jpeg_may_have_data_after_it_but_may_not_end_early() {
    let file = read("turned1.jpg");
    assert_eq!(decode(&[&file[..], b"\xff\xda a video"].concat()).unwrap(), decode(&file).unwrap());
    assert_eq!(decode(&[file.clone(), read("grey.jpg")].concat()).unwrap(), decode(&file).unwrap());
    // The end of a thumbnail is not the end of the picture.
    let thumbnail = [&[0xff, 0xef][..], &(file.len() as u16 + 2).to_be_bytes(), &file].concat();
    let with_thumbnail = [&file[..2], &thumbnail, &file[2..]].concat();
    assert_eq!(decode(&with_thumbnail).unwrap(), decode(&file).unwrap());
    refused(decode(&with_thumbnail[..with_thumbnail.len() - 10]), &["cut short"]);
}

#[test]
fn stray_bytes_before_a_marker_cost_no_picture() {
    for name in SEQUENTIAL.iter().chain(&["progressive.jpg"]) {
        let file = read(name);
        let tables = file.windows(2).position(|pair| pair == b"\xff\xdb").unwrap();
        for place in [tables, file.len() - 2] {
            let padded = [&file[..place], &[0; 40], &file[place..]].concat();
            assert_eq!(decode(&padded).unwrap(), decode(&file).unwrap(), "{name} at {place}");
        }
    }
}
