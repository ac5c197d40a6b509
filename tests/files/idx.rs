//! IDX files, plain and gzipped.

use crate::{assert_close, folders::tree, refused};
use flate2::{Compression, write::GzEncoder};
use shapewise::{Error, TensorShape, prelude::*};
use std::{io::Write, path::Path};

pub fn idx(sizes: &[u32], values: &[u8]) -> Vec<u8> {
    let header = [0, 0, 8, sizes.len() as u8].into_iter().chain(sizes.iter().flat_map(|size| size.to_be_bytes()));
    header.chain(values.iter().copied()).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Two pictures of two rows and three columns.
pub fn pictures() -> Vec<u8> {
    idx(&[2, 2, 3], &[0, 0, 0, 0, 0, 0, 0, 51, 102, 153, 204, 255])
}

pub fn open<S: TensorShape>(pictures: &[u8], labels: &[u8]) -> Result<Idx<S>, Error> {
    let root = tree(&[("pictures", pictures.into()), ("labels", labels.into())]);
    Idx::open(root.path().join("pictures"), root.path().join("labels"))
}

fn second<S: TensorShape>(data: &Idx<S>) -> Vec<f32> {
    let mut input = Tensor::zeros();
    data.input(1, &mut input);
    input.as_slice().into()
}

#[test]
fn plain_and_gzipped_files_are_pictures_or_vectors() {
    let (labels, expected) = (idx(&[2], &[7, 3]), [0.0, 0.2, 0.4, 0.6, 0.8, 1.0]);
    let plain = open::<Shape3<1, 2, 3>>(&pictures(), &labels).unwrap();
    assert_eq!(plain.labels(), [7, 3]);
    assert_close(&second(&plain), &expected, 2e-7);
    assert_close(&second(&open::<Shape1<6>>(&gzip(&pictures()), &gzip(&labels)).unwrap()), &expected, 2e-7);
    assert_close(&second(&plain.resized::<Shape3<3, 1, 3>>()), &[0.3, 0.5, 0.7].repeat(3), 0.003);
}

#[test]
fn each_fault_is_named_with_its_file() {
    let (good, labels, open) = (pictures(), idx(&[2], &[7, 3]), open::<Shape3<1, 2, 3>>);
    refused(self::open::<Shape3<1, 3, 2>>(&good, &labels), &["pictures: ", "[2, 3]", "[1, 3, 2]"]);
    refused(open(&labels, &good), &["pictures: ", "shape"]);
    refused(open(&good, &good), &["labels: ", "shape"]);
    refused(open(&good, &idx(&[3], &[1, 2, 3])), &["labels: expected 2 labels", "found 3"]);
    refused(open(&good[..good.len() - 1], &labels), &["cut short"]);
    refused(open(&[&good[..], &[0]].concat(), &labels), &["longer than"]);
    refused(open(&idx(&[0, 2, 3], &[]), &labels), &["empty"]);
    refused(open(b"\0\0\x0d\x01\0\0\0\0", &labels), &["unsigned bytes"]);
    refused(open(b"label,pixel1", &labels), &["not an IDX file"]);
    let mut flipped = gzip(&good);
    let checksum = flipped.len() - 8;
    flipped[checksum] ^= 1;
    refused(open(&flipped, &labels), &["pictures: ", "checksum"]);
}

#[test]
fn the_bundled_shoes_open() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/data/fashion");
    let shoes = Idx::<Shape1<784>>::open(folder.join("test-images.idx.gz"), folder.join("test-labels.idx")).unwrap();
    assert_eq!((shoes.len(), shoes.labels().iter().max()), (600, Some(&1)));
}
