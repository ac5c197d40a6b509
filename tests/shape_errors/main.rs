//! Wrong shapes are errors under `cargo check`, and these are their messages.
//!
//! Each line of `cases/*.rs` that ends in `// error` must give exactly one. To record new messages, run this target
//! with `TRYBUILD=overwrite`, and read the difference.

use std::{fs, path::Path};

#[rustversion::attr(not(stable(1.95)), ignore = "compilers word their notes differently; these are from Rust 1.95")]
#[test]
fn the_messages_are_those_recorded() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}

#[test]
fn each_mistake_is_one_error_on_its_own_line_with_decimal_sizes() {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")).unwrap();
    for path in files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "rs") {
        let name = path.display();
        let [source, messages] = ["rs", "stderr"].map(|kind| fs::read_to_string(path.with_extension(kind)).unwrap());
        let marked: Vec<usize> =
            (1..).zip(source.lines()).filter(|line| line.1.ends_with("// error")).map(|line| line.0).collect();

        // An error's second line is its place, as in `--> cases/layers.rs:12:9`.
        let places = messages.lines().zip(messages.lines().skip(1)).filter(|(line, _)| line.starts_with("error"));
        let mut blamed: Vec<usize> =
            places.map(|(_, place)| place.split(':').nth(1).unwrap().parse().unwrap()).collect();
        blamed.sort_unstable();
        assert_eq!(blamed, marked, "{name}");
        assert!(!messages.contains("UInt<"), "{name} shows a size in binary");
    }
}
