//! Files that are cut short or garbled.

use crate::writer::Graph;
use crate::{assert_says, fixture};
use shapewise::onnx::Import;
use shapewise::rand::{Rng, SeedableRng, rngs::Xoshiro256PlusPlus};

#[test]
fn a_model_that_is_cut_anywhere_is_an_error() {
    let bytes = std::fs::read(fixture("older_lstm.onnx")).unwrap();
    for len in 0..bytes.len() {
        assert_says(Import::from_bytes(&bytes[..len], "Net").unwrap_err(), &["cut short"]);
    }
}

#[test]
fn a_garbled_model_is_an_error_or_another_model() {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(1);
    for name in ["older_picture", "older_gru", "torch_rnn", "keras_picture", "torch_cell", "others"] {
        let (bytes, mut refused) = (std::fs::read(fixture(&format!("{name}.onnx"))).unwrap(), 0);
        for _ in 0..200 {
            let (mut garbled, draw) = (bytes.clone(), generator.next_u64());
            garbled[(draw >> 32) as usize % bytes.len()] ^= 1 << (draw % 8);
            match Import::from_bytes(&garbled, "Net") {
                Ok(import) => assert_says(import.source(), &["pub struct Net: "]),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0, "no damage to {name} was noticed");
    }
}

#[test]
fn an_inconsistent_graph_is_an_error() {
    let graph = || Graph::new(&[1, 2]);
    let cycle = graph().node("a", "Relu", &["y"], &[]).node("y", "Relu", &["a"], &[]);
    assert_says(cycle.refusal(), &["`y` is read before it is computed"]);
    assert_says(graph().node("x", "Relu", &["x"], &[]).refusal(), &["`x` is computed twice"]);
    let short = graph().floats("w", &[2, 2], &[1.0]).node("y", "MatMul", &["x", "w"], &[]);
    assert_says(short.refusal(), &["tensor `w`", "does not match its shape"]);
    assert_says(graph().node("y", "Conv", &["x"], &[]).refusal(), &["node `y`", "lacks its input"]);
}
