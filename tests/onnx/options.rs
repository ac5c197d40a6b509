//! Choosing outputs, and fixing inputs.

use crate::writer::Attribute::{Int, Ints};
use crate::writer::{DYNAMIC, Graph, INT64};
use crate::{assert_declares, assert_says, assert_tensor};
use shapewise::onnx::Options;

fn scores() -> Graph {
    (Graph::new(&[DYNAMIC, 2]).ones("fc.weight", &[2, 3])).node("logits", "MatMul", &["x", "fc.weight"], &[]).node(
        "odds",
        "Softmax",
        &["logits"],
        &[],
    )
}

#[test]
fn outputs_that_are_of_no_use_are_left_out_with_a_note() {
    let graph = (scores().input("memory", &[DYNAMIC]).ones("version", &[1]).output("version").output("odds"))
        .node("same", "Identity", &["memory"], &[])
        .output("same")
        .node("drawn", "Multinomial", &["logits"], &[])
        .output("drawn")
        .node("label", "ArgMax", &["odds"], &[Int("axis", 1)]);
    let import = graph.import();
    assert_declares(&import, "Shape1<2> -> Shape1<3> { fc: Dense<2, 3, NoBias>, Softmax }");
    assert_eq!(
        import.notes(),
        [
            "The output `version` is left out, since it is a constant.",
            "The output `same` is left out, since it is a copy of an input.",
            "The output `drawn` is left out, since it depends on a random sample. That is drawn from the tensor `logits`.",
            "The output `label` is left out, since it is a label, or depends on one. That is drawn from the tensor `odds`.",
            "The input `memory` is left out, since no output needs it.",
        ]
    );
    assert_says(import.source(), &import.notes().iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn a_tail_in_the_way_is_refused_with_the_output_that_works() {
    for tail in ["ArgMax", "ai.onnx.ml/ZipMap"] {
        let graph = scores().node("a", tail, &["odds"], &[]).node("y", "Identity", &["a"], &[]);
        assert_says(graph.refusal(), &["node `a`", "with `--output odds`"]);
        assert_declares(&graph.import_with(Options::new().output("odds")).unwrap(), "Dense<2, 3, NoBias>, Softmax }");
    }
    let inner = scores().ones("w", &[3, 1]).node("a", "Hardmax", &["odds"], &[]).node("y", "MatMul", &["a", "w"], &[]);
    assert!(!inner.refusal().contains("--output"), "a layer with weights is no tail");
}

#[test]
fn outputs_come_in_the_order_that_they_are_asked_for() {
    let import = scores().import_with(Options::new().output("odds").output("logits")).unwrap();
    assert_declares(
        &import,
        "-> (odds: Shape1<3>, logits: Shape1<3>) { fc: Dense<2, 3, NoBias>, odds: Softmax, logits: Identity(fc) }",
    );
}

#[test]
fn a_shape_fixes_the_axes_of_the_same_name() {
    let graph = (Graph::new(&[DYNAMIC, DYNAMIC]).input("mask", &[DYNAMIC, DYNAMIC]))
        .node("a", "Mul", &["x", "mask"], &[])
        .node("y", "Softmax", &["a"], &[]);
    assert_says(graph.refusal(), &["node `y`", "--shape x=NxN"]);
    let import = graph.import_with(Options::new().shape("x", &[1, 5])).unwrap();
    assert_declares(&import, "(x: Shape1<5>, mask: Shape1<5>) -> Shape1<5> { Mul(x, mask), Softmax }");
}

#[test]
fn an_input_that_is_set_is_a_constant() {
    let graph = scores().input("heat", &[1]).node("y", "Div", &["logits", "heat"], &[]);
    assert_declares(&graph.import(), "(x: Shape1<2>, heat: Shape1<1>) -> Shape1<3>");
    let import = graph.import_with(Options::new().set("heat", 4.0)).unwrap();
    assert_declares(&import, "Shape1<2> -> Shape1<3> { fc: Dense<2, 3, NoBias> }");
    assert_tensor(&import, "fc.weight", &[0.25; 6]);
}

#[test]
fn an_option_that_does_not_fit_is_refused() {
    let graph = scores().typed_input("rate", INT64, &[]).node("y", "Relu", &["odds"], &[]);
    let cases = [
        (Options::new().output("absent"), "no tensor `absent`; its outputs are `y`"),
        (Options::new().output("y").output("y"), "`y` is asked for twice"),
        (Options::new().shape("absent", &[1]), "no input `absent`; it has `x`, `rate`"),
        (Options::new().set("logits", 1.0), "no input `logits`"),
        (Options::new().shape("x", &[1, 3]), "has the shape [N, 2], which cannot be fixed as [1, 3]"),
        (Options::new().shape("x", &[2]), "cannot be fixed"),
        (Options::new().shape("x", &[0, 2]), "cannot be fixed"),
        (Options::new().shape("x", &[usize::MAX, 2]), "passes the limit"),
        (Options::new().set("x", 1.0), "holds several numbers"),
        (Options::new().set("rate", 0.5), "cannot hold 0.5"),
    ];
    for (options, cause) in cases {
        assert_says(graph.import_with(options).unwrap_err(), &[cause]);
    }
}

#[test]
fn only_a_causal_convolution_streams() {
    let convolved = |length, pads: &[i64], stride| {
        Graph::new(&[1, 2, length]).ones("w", &[1, 2, 3]).node(
            "y",
            "Conv",
            &["x", "w"],
            &[Ints("pads", pads), Ints("strides", &[stride])],
        )
    };
    let (stream, layer) =
        (Options::new().stream(), "Shape1<2> -> Shape1<1> { conv1: Conv1d<2, 1, 3, Causal, NoBias> }");
    assert_declares(&convolved(DYNAMIC, &[2, 0], 1).import(), layer);
    assert_declares(&convolved(9, &[2, 0], 1).import(), "Shape2<2, 9> -> Shape2<1, 9>");
    assert_declares(&convolved(9, &[2, 0], 1).import_with(stream.clone()).unwrap(), layer);
    assert_says(convolved(DYNAMIC, &[0, 0], 1).import().source(), &["The outputs after the first 2 steps make up"]);

    assert_says(convolved(DYNAMIC, &[1, 1], 1).refusal(), &["depends on later time steps", "--shape x=1x2xN"]);
    assert_says(convolved(9, &[1, 1], 1).import_with(stream.clone()).unwrap_err(), &["depends on later time steps"]);
    assert_says(convolved(9, &[2, 0], 2).import_with(stream.clone()).unwrap_err(), &["stride along time"]);
    let plain = Graph::new(&[1, 2, 9]).node("y", "Relu", &["x"], &[]);
    assert_says(plain.import_with(stream).unwrap_err(), &["nothing to stream"]);
}
