//! Work that is done while importing.

use crate::writer::Attribute::{Inner, Int, Text};
use crate::writer::{Graph, INT64};
use crate::{assert_declares, assert_says, assert_tensor};
use shapewise::onnx::Options;

fn times(graph: Graph, weight: &str) -> Graph {
    graph.node("y", "MatMul", &["x", weight], &[])
}

#[test]
fn weights_of_other_types_become_f32() {
    let graph = || Graph::new(&[1, 2]);
    let cast = |element, bytes: &[u8]| {
        times(graph().raw("stored", element, &[2, 1], bytes).node("w", "Cast", &["stored"], &[Int("to", 1)]), "w")
            .import()
    };
    let doubles = [1.5_f64, -2.0].map(f64::to_le_bytes).concat();
    for import in [cast(10, &[0, 0x3e, 0, 0xc0]), cast(16, &[0xc0, 0x3f, 0, 0xc0]), cast(11, &doubles)] {
        assert_tensor(&import, "dense1.weight", &[1.5, -2.0]);
        assert!(import.notes().is_empty());
    }

    let stored = graph().raw("bytes", 3, &[2, 2], &[1, 2, 0xff, 0x80]).raw("zero", 3, &[2], &[0, 2]).floats(
        "step",
        &[2],
        &[0.5, 0.25],
    );
    let quantized = stored.node("w", "DequantizeLinear", &["bytes", "step", "zero"], &[Int("axis", 1)]);
    assert_tensor(&times(quantized, "w").import(), "dense1.weight", &[0.5, -0.5, 0.0, -32.5]);

    let trained =
        (graph().floats("exact", &[2, 1], &[1.25, 100.0]).floats("step", &[], &[0.5]).raw("zero", 3, &[], &[0]))
            .node("bytes", "QuantizeLinear", &["exact", "step", "zero"], &[])
            .node("w", "DequantizeLinear", &["bytes", "step", "zero"], &[]);
    assert_tensor(&times(trained, "w").import(), "dense1.weight", &[1.0, 63.5]);
}

#[test]
fn data_may_be_f64_but_not_f16() {
    let of = |element| Graph::default().typed_input("x", element, &[1, 2]).node("y", "Relu", &["x"], &[]);
    assert_says(of(11).import().notes().concat(), &["takes `f64`"]);
    assert_says(of(10).refusal(), &["input `x`", "floats of 16 bits"]);
    assert_says(
        Graph::new(&[1, 2]).node("y", "Cast", &["x"], &[Int("to", 10)]).refusal(),
        &["node `y`", "floats of 16 bits"],
    );
}

#[test]
fn a_sparse_initializer_is_read() {
    let sparse = |offset| times(Graph::new(&[1, 3]).sparse("w", &[3, 1], offset, 4.0), "w");
    assert_tensor(&sparse(1).import(), "dense1.weight", &[0.0, 4.0, 0.0]);
    assert_says(sparse(3).refusal(), &["tensor `w`", "out of range"]);
}

#[test]
fn weight_norm_is_worked_out() {
    let graph =
        (Graph::new(&[1, 2]).floats("v", &[2, 1], &[3.0, 4.0]).floats("g", &[1], &[10.0]).integers("axis", &[0]))
            .node("length", "ReduceL2", &["v", "axis"], &[])
            .node("unit", "Div", &["v", "length"], &[])
            .node("w", "Mul", &["unit", "g"], &[]);
    assert_tensor(&times(graph, "w").import(), "dense1.weight", &[6.0, 8.0]);
}

#[test]
fn a_known_condition_picks_a_branch() {
    let branch = |operator| Graph::default().node("inner", operator, &["x"], &[]);
    let graph = |other| {
        (Graph::new(&[1, 2]).typed_input("rate", INT64, &[]).integer("usual", 16_000))
            .node("is_usual", "Equal", &["rate", "usual"], &[])
            .node(
                "y",
                "If",
                &["is_usual"],
                &[Inner("then_branch", branch("Relu")), Inner("else_branch", branch(other))],
            )
    };
    let at = |rate| graph("Hardmax").import_with(Options::new().set("rate", rate));
    assert_declares(&at(16_000.0).unwrap(), "Shape1<2> -> Shape1<2> { Relu }");
    assert_says(at(8000.0).unwrap_err(), &["node `y` (If): inside it, node `inner` (Hardmax)"]);
    assert!(!graph("Hardmax").refusal().contains("--output"), "the condition is no output that anyone wants");
    assert_declares(&graph("Tanh").import(), "relu1: Relu(x), tanh1: Tanh(x), Concat(gather1, relu1, tanh1), Where }");
}

#[test]
fn a_fused_convolution_is_taken_apart() {
    let graph = (Graph::new(&[1, 1, 3]).ones("w", &[1, 1, 1])).node(
        "y",
        "com.microsoft/FusedConv",
        &["x", "w", "", "x"],
        &[Text("activation", "Tanh")],
    );
    assert_declares(&graph.import(), "{ block1: Residual<Conv1d<1, 1, 1, NoBias>>, Tanh }");
}
