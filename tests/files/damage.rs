//! Files that are cut short, garbled or absurd give errors, never panics.

use crate::checkpoints::Net;
use crate::idx::{self, gzip, idx};
use crate::pictures::{decode, encode};
use crate::{fixture, refused};
use image::{ImageFormat, RgbImage};
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use shapewise::prelude::*;
use std::{fs, sync::LazyLock};

pub fn safetensors(header: &str, data: usize) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![0; data]].concat()
}

static PICTURES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let names = fs::read_to_string(fixture("pillow.txt")).unwrap();
    names.lines().map(|name| fs::read(fixture("pictures").join(name)).unwrap()).collect()
});

fn saved(kind: &str) -> Vec<u8> {
    fs::read(fixture(&format!("saved/{kind}-1.safetensors"))).unwrap()
}

/// Some bytes to overwrite. Digits keep a JSON header readable, so that the damage goes deeper.
fn scratches() -> impl Strategy<Value = Vec<(Index, u8)>> {
    vec((any::<Index>(), prop_oneof![any::<u8>(), b'0'..=b'9', Just(0), Just(255)]), 1..4)
}

fn garbled(file: &[u8], scratches: &[(Index, u8)]) -> Vec<u8> {
    let mut file = file.to_vec();
    scratches.iter().for_each(|(place, byte)| *place.get_mut(&mut file) = *byte);
    file
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_cut_model_is_refused(cut: Index) {
        let file = saved("model");
        prop_assert!(Model::<Net>::from_bytes(&file[..cut.index(file.len())]).is_err());
    }

    #[test]
    fn a_garbled_classifier_is_refused_or_finite(scratches in scratches()) {
        let weights = Weights::from_bytes(&garbled(&saved("classifier"), &scratches));
        if let Ok(classifier) = weights.and_then(|weights| Classifier::<Net>::from_weights(&weights)) {
            prop_assert!(classifier.model.parameters().iter().all(|value| value.is_finite()));
            prop_assert_eq!(classifier.classify_bytes(&PICTURES[0]).unwrap().probabilities.len(), 2);
        }
    }

    #[test]
    fn a_garbled_checkpoint_is_taken_whole_or_not_at_all(scratches in scratches()) {
        let (mut trainer, mut model) = (Trainer::new(CrossEntropy, Adam::new(0.1)), Net::init(9));
        let weights = Weights::from_bytes(&garbled(&saved("checkpoint"), &scratches));
        let is_refused = weights.and_then(|weights| trainer.restore(&mut model, &weights)).is_err();
        prop_assert_eq!(is_refused, model == Net::init(9));
        prop_assert!(!is_refused || trainer.optimizer.steps() == 0);
    }

    /// A picture whose last bytes hold no pixels may still load, but no pixel is made up.
    #[test]
    fn a_cut_picture_is_refused_or_complete(which: Index, cut: Index) {
        let file = which.get(&PICTURES);
        if let Ok(picture) = decode(&file[..cut.index(file.len())]) {
            prop_assert_eq!(picture, decode(file).unwrap());
        }
    }

    #[test]
    fn a_garbled_picture_is_refused_or_in_range(which: Index, scratches in scratches()) {
        if let Ok(picture) = decode(&garbled(&PICTURES[which.index(PICTURES.len())], &scratches)) {
            prop_assert!(picture.as_slice().iter().all(|value| (0.0..=1.0).contains(value)));
        }
    }

    #[test]
    fn a_damaged_idx_file_is_refused_or_whole(is_gzipped: bool, cut: Index, scratches in scratches()) {
        let file = if is_gzipped { gzip(&idx::pictures()) } else { idx::pictures() };
        let open = |file: &[u8]| idx::open::<Shape3<1, 2, 3>>(file, &idx(&[2], &[0, 1]));
        prop_assert!(open(&file[..cut.index(file.len())]).is_err());
        prop_assert!(open(&garbled(&file, &scratches)).map_or(true, |data| data.len() == 2));
    }
}

/// A picture of 8x8 pixels whose header claims another size.
fn claiming(format: ImageFormat, width: u32, height: u32) -> Vec<u8> {
    let mut file = encode(&RgbImage::new(8, 8), format);
    let find = |sign: &[u8]| file.windows(sign.len()).position(|bytes| bytes == sign).unwrap() + sign.len();
    let [short_width, short_height] = [width as u16, height as u16];
    let (place, sizes) = match format {
        ImageFormat::Jpeg => (find(b"\xff\xc0\0\x11\x08"), [short_height, short_width].map(u16::to_be_bytes).concat()),
        ImageFormat::Gif => (6, [short_width, short_height].map(u16::to_le_bytes).concat()),
        ImageFormat::Bmp => (18, [width, height].map(u32::to_le_bytes).concat()),
        _ => (find(b"IHDR"), [width, height].map(u32::to_be_bytes).concat()),
    };
    file[place..][..sizes.len()].copy_from_slice(&sizes);
    if format == ImageFormat::Png {
        let mut checksum = flate2::Crc::new();
        checksum.update(&file[12..29]);
        file[29..33].copy_from_slice(&checksum.sum().to_be_bytes());
    }
    file
}

#[test]
fn absurd_sizes_are_refused() {
    use ImageFormat::{Bmp, Gif, Jpeg, Png};
    for format in [Bmp, Gif, Jpeg, Png] {
        refused(decode(&claiming(format, 20_000, 20_000)), &["20000x20000", "200 megapixels"]);
    }
    refused(decode(b"P6 20000 20000 255 abc"), &["20000x20000", "200 megapixels"]);
    refused(decode(&claiming(Png, 70_000, 1)), &["70000x1", "65535 a side"]);
    refused(decode(&claiming(Png, i32::MAX as u32, i32::MAX as u32)), &["limit"]);
    // These are within the limit, and lack the pixels.
    for format in [Bmp, Jpeg, Png] {
        refused(decode(&claiming(format, 14_000, 14_000)), &["cannot be decoded"]);
    }
    refused(decode(b"P6 14000 14000 255 abc"), &["cannot be decoded"]);
    let mut progressive = fs::read(fixture("pictures/progressive.jpg")).unwrap();
    let sizes = progressive.windows(2).position(|pair| pair == b"\xff\xc2").unwrap() + 5;
    progressive[sizes..][..4].copy_from_slice(&[14_000_u16.to_be_bytes(); 2].concat());
    refused(decode(&progressive), &["cut short"]);

    let open = |sizes: &[u32]| idx::open::<Shape1<784>>(&gzip(&idx(sizes, &[0; 784])), &idx(&[1], &[0]));
    refused(open(&[u32::MAX, 28, 28]), &["the limit is 1 GiB"]);
    refused(open(&[u32::MAX; 9]), &["the limit is 1 GiB"]);
    refused(open(&[1_000_000, 28, 28]), &["cut short"]);

    let claim = |len: u64| format!(r#"{{"w":{{"dtype":"U8","shape":[{len}],"data_offsets":[0,{len}]}}}}"#);
    refused(Weights::from_bytes(b"\xff\xff\xff\xff\xff\xff\xff\x7f{}"), &["the limit is 2 MiB"]);
    refused(Weights::from_bytes(&safetensors(&claim(u64::MAX), 4)), &["damaged"]);
    refused(Weights::from_bytes(&safetensors(&claim(400 << 20), 4)), &["cut short"]);
    let most_axes = format!(r#"{{"w":{{"dtype":"U8","shape":[{}1],"data_offsets":[0,9]}}}}"#, "1,".repeat(1_048_000));
    refused(Weights::from_bytes(&safetensors(&most_axes, 9)), &["damaged"]);
    #[cfg(target_pointer_width = "64")]
    refused(Weights::from_bytes(&safetensors(&claim(1 << 40), 4)), &["the limit is 4 GiB"]);
}

#[cfg(target_os = "linux")]
#[test]
fn absurd_sizes_cost_little_memory() {
    let output = crate::run_alone("damage::measure_the_refusals", ":", &fixture(""));
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "the test above runs it in a process of its own"]
fn measure_the_refusals() {
    absurd_sizes_are_refused();
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    println!("peak: {peak} kB");
    assert!(peak.trim().parse::<u32>().unwrap() < 100_000);
}
