//! Raw parameters in a page of flash: whatever has happened to the page, the model is restored whole or not at all.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shapewise::prelude::*;

network! { struct Net: Shape1<3> -> Shape1<2> { Dense<3, 4>, Relu, Dense<4, 2> } }

const BYTES: usize = Model::<Net>::RAW_BYTES;
const ERASED: [u8; 512] = [0xff; 512];

fn page_of<N: Network, T: Real>(model: &Model<N, T>) -> Vec<u8> {
    let mut page = vec![0; Model::<N, T>::RAW_BYTES];
    model.write_raw(&mut page).unwrap();
    page
}

fn page(seed: u64) -> Vec<u8> {
    page_of(&Model::<Net>::new(seed))
}

/// Why `bytes` are refused. The model must be as it was.
#[track_caller]
fn refusal(bytes: &[u8]) -> String {
    let mut model = Model::<Net>::new(99);
    let error = model.read_raw(bytes).expect_err("the bytes must be refused");
    assert_eq!(model, Model::new(99));
    error.to_string()
}

#[test]
fn a_page_is_read_at_any_alignment_and_its_rest_is_left_alone() {
    for start in 0..8 {
        let (mut flash, mut restored) = (ERASED, Model::<Net>::new(2));
        Model::<Net>::new(1).write_raw(&mut flash[start..]).unwrap();
        assert_eq!(flash[start + BYTES..], ERASED[start + BYTES..]);
        restored.read_raw(&flash[start..]).unwrap();
        assert_eq!(restored, Model::new(1));
    }
}

#[test]
fn the_header_is_as_documented() {
    let page = page(1);
    // The CRC-32 of gzip, a bit at a time.
    let shift = |sum: u32, _| sum >> 1 ^ if sum & 1 == 1 { 0xedb8_8320 } else { 0 };
    let checksum = !page[20..].iter().fold(!0, |sum, &byte| (0..8).fold(sum ^ u32::from(byte), shift));
    assert_eq!(page[..8], *b"SHPW\x01\x00\x04\x00");
    assert_eq!(page[16..20], checksum.to_le_bytes());
}

#[test]
fn an_erased_page_is_refused() {
    for erased in [&ERASED[..], &[0; 512], &[]] {
        assert!(refusal(erased).contains("not raw parameters"));
    }
}

#[test]
fn a_write_that_stops_at_any_byte_is_refused() {
    let new = page(1);
    for earlier in [&ERASED[..BYTES], &page(2)] {
        for written in 0..BYTES {
            let forward = [&new[..written], &earlier[written..]].concat();
            let backward = [&earlier[..written], &new[written..]].concat();
            for torn in [forward, backward].iter().filter(|&torn| *torn != new && *torn != page(2)) {
                refusal(torn);
            }
        }
    }
}

#[test]
fn bytes_that_are_cut_short_are_refused() {
    (4..BYTES).for_each(|len| assert!(refusal(&page(1)[..len]).contains("cut short")));
}

#[test]
fn any_flipped_bit_is_refused() {
    for bit in 0..8 * BYTES {
        let mut page = page(1);
        page[bit / 8] ^= 1 << (bit % 8);
        assert!(refusal(&page).contains("checksum") || bit < 8 * 16);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_garbled_stretch_is_refused(seed: u64, start in 0..BYTES, noise in prop::collection::vec(1..=255_u8, 1..64)) {
        let mut page = page(seed);
        page[start..].iter_mut().zip(noise).for_each(|(byte, noise)| *byte ^= noise);
        refusal(&page);
    }
}

#[test]
fn another_network_is_refused_even_at_the_same_size() {
    network! { struct Activation: Shape1<3> -> Shape1<2> { Dense<3, 4>, Tanh, Dense<4, 2> } }
    network! { struct Order: Shape1<3> -> Shape1<2> { Dense<3, 4>, Dense<4, 2>, Relu } }
    network! { struct Width: Shape1<3> -> Shape1<2> { Dense<3, 5>, Relu, Dense<5, 2> } }
    for other in [page_of(&Activation::init(1)), page_of(&Order::init(1)), page_of(&Width::init(1))] {
        assert_eq!(other.len(), BYTES);
        assert!(refusal(&other).contains("another network"));
    }
}

#[test]
fn names_are_free_to_change() {
    network! { struct Renamed: Shape1<3> -> Shape1<2> { first: Dense<3, 4>, Relu, last: Dense<4, 2> } }
    let mut renamed = Renamed::init(2);
    renamed.read_raw(&page(1)).unwrap();
    assert_eq!(renamed.parameters(), Net::init(1).parameters());
}

#[test]
fn another_number_type_or_version_is_refused() {
    assert!(refusal(&page_of(&Model::<Net, f64>::new(1))).contains("another number type"));
    let mut later = page(1);
    later[4] += 1;
    assert!(refusal(&later).contains("later version"));
}

#[test]
fn a_failed_write_leaves_the_page_as_it_was() {
    let (mut model, mut page) = (Model::<Net>::new(1), ERASED);
    let error = model.write_raw(&mut page[..BYTES - 1]).unwrap_err();
    assert_eq!(error.to_string(), format!("expected {BYTES} bytes, found {}", BYTES - 1));
    for broken in [f32::NAN, f32::INFINITY] {
        model.update_parameters(|value| *value = broken);
        assert!(model.write_raw(&mut page).unwrap_err().to_string().contains("not finite"));
    }
    assert_eq!(page, ERASED);
}

#[test]
fn a_failed_save_names_the_file_and_leaves_it_whole() {
    let (folder, mut model) = (tempfile::tempdir().unwrap(), Net::init(1));
    let path = folder.path().join("net.bin");
    model.save_raw(&path).unwrap();
    model.update_parameters(|value| *value = f32::NAN);
    assert!(model.save_raw(&path).unwrap_err().to_string().contains("net.bin"));
    assert_eq!(std::fs::read(path).unwrap(), page(1));
}

/// Runs the body of `include_model!` now, so that its message can be read. As a constant, that is the build error.
fn include(bytes: &[u8]) {
    Model::<Net>::from_raw::<{ Net::PARAMETER_BYTES }>(bytes);
}

#[test]
#[should_panic = "for another network"]
fn including_the_wrong_file_fails() {
    include(include_bytes!("../../examples/data/sine.bin"));
}

#[test]
#[should_panic = "checksum is wrong"]
fn including_a_damaged_file_fails() {
    include(&[&page(1)[..40], &page(2)[40..]].concat());
}

#[test]
#[should_panic = "file is longer"]
fn including_a_file_that_grew_fails() {
    include(&[page(1), b"\n".to_vec()].concat());
}
