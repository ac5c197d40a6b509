//! Graphs that are large, or that are small and speak of large things.

use crate::writer::Attribute::Int;
use crate::writer::Graph;
use crate::{assert_declares, assert_says};
use shapewise::onnx::Import;

#[test]
fn limits_are_stated() {
    let relu = |shape| Graph::new(shape).node("y", "Relu", &["x"], &[]);
    assert_says(relu(&[1, 1 << 20, 1 << 20]).refusal(), &["input `x`", "limit of 134217728 numbers"]);
    assert_says(Import::from_bytes(&relu(&[1]).model(99), "Net").unwrap_err(), &["opset 99"]);
    let long = |nodes| {
        let start = Graph::new(&[1]).node("0", "Relu", &["x"], &[]);
        (1..nodes).fold(start, |graph, index| graph.node(&index.to_string(), "Relu", &[&(index - 1).to_string()], &[]))
    };
    assert_eq!(long(1000).import().source().matches("Relu,").count(), 1000);
    assert_says(long(1001).refusal(), &["node `1000`", "limit of 1000"]);
    assert_says(long(10_001).refusal(), &["10001 nodes"]);
}

/// Each of these values would take terabytes if it were stored.
#[test]
fn activations_are_never_stored() {
    let graph =
        (Graph::new(&[1 << 20, 4, 1 << 24]).floats("k", &[], &[2.0]).integers("from", &[1]).integers("axis", &[2]))
            .integers("to", &[i64::MAX])
            .node("a", "Slice", &["x", "from", "to", "axis"], &[])
            .node("b", "Mul", &["a", "k"], &[])
            .node("y", "Softmax", &["b"], &[Int("axis", 2)]);
    assert_declares(&graph.import(), "{ Slice<1, 16777216, Axis<1>>, scale1: Standardize<4>, Softmax<Axis<1>> }");
}

#[test]
fn a_small_file_cannot_ask_for_large_constants() {
    let zeros = |graph: Graph, name: &str| graph.node(name, "ConstantOfShape", &["shape"], &[]);
    let one = zeros(Graph::new(&[1, 1]).integers("shape", &[1 << 26]), "k").node("y", "Add", &["x", "k"], &[]);
    assert_says(one.refusal(), &["node `k`", "the limit is 1048576 numbers more"]);

    let names = ["a", "b", "c", "d", "e"];
    let several = names.into_iter().fold(Graph::new(&[1, 1]).integers("shape", &[1 << 20]), zeros);
    assert_says(
        several.node("y", "Sum", &[&["x"][..], &names].concat(), &[]).refusal(),
        &["node `d`", "for a file of its size"],
    );

    let often = zeros(Graph::new(&[1, 1]).integers("shape", &[1 << 20]), "k").node("sum", "Sum", &["k"; 1000], &[]);
    assert_says(often.node("y", "Add", &["x", "sum"], &[]).refusal(), &["node `sum`", "numbers read"]);

    let flipped = (Graph::new(&[1, 1 << 26]).integers("last", &[-1]).integers("first", &[i64::MIN])).node(
        "y",
        "Slice",
        &["x", "last", "first", "last", "last"],
        &[],
    );
    assert_says(flipped.refusal(), &["node `y`", "the limit is 1048576"]);
}
