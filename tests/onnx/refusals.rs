//! Graphs that no network can express.

use crate::assert_says;
use crate::writer::Attribute::{Float, Int, Ints, Text};
use crate::writer::{DYNAMIC, Graph, INT64};

#[test]
fn all_obstacles_are_listed_at_once() {
    let graph = (Graph::new(&[1, 2, 4, 4]).integers("pads", &[0; 8]))
        .node("arc", "Atan", &["x"], &[])
        .node("round", "Round", &["arc"], &[])
        .node("unused", "Tan", &["round"], &[])
        .node("warp", "GridSample", &["round"], &[])
        .node("fine", "Relu", &["warp"], &[])
        .node("mirror", "Pad", &["fine", "pads"], &[Text("mode", "symmetric"), Int("novel", 1)]);
    assert_eq!(
        graph.refusal().lines().collect::<Vec<_>>(),
        [
            "it cannot be imported:",
            "  node `arc` (Atan): no layer does what this operator does",
            "  node `round` (Round): no layer rounds to the nearest integer",
            "  node `warp` (GridSample): no layer does what this operator does",
            "  node `mirror` (Pad): its `mode` is `symmetric`, not `constant` or `reflect` or `edge` or `wrap`; its \
             attribute `novel` is not supported",
        ]
    );
}

#[test]
fn each_refusal_names_its_node_and_cause() {
    let vector = || Graph::new(&[DYNAMIC, 2]);
    let picture = || Graph::new(&[DYNAMIC, 2, 4, 4]);
    let integers =
        |element| Graph::default().typed_input("x", element, &[1, 2]).integers("k", &[2]).ones("table", &[3, 2]);
    let window = || Ints("kernel_shape", &[2, 2]);
    let counted = Graph::new(&[DYNAMIC]).node("n", "Shape", &["x"], &[]).node("f", "Cast", &["n"], &[Int("to", 1)]);
    let cases = [
        (vector().node("y", "Softmax", &["x"], &[Int("axis", 0)]), "mixes"),
        (vector().node("y", "ReduceMean", &["x"], &[]), "mixes"),
        (counted.node("y", "Div", &["x", "f"], &[]), "depends on the size of a dynamic axis"),
        (vector().node("y", "LeakyRelu", &["x"], &[Float("alpha", -0.5)]), "-0.5 cannot be written"),
        (vector().node("y", "LeakyRelu", &["x"], &[Int("alpha", 1)]), "wrong type"),
        (vector().ones("w", &[3, 1]).node("y", "MatMul", &["x", "w"], &[]), "takes 3 numbers"),
        (vector().floats("w", &[2, 1], &[1.0, f32::NAN]).node("y", "MatMul", &["x", "w"], &[]), "not be finite"),
        (vector().integers("on", &[1]).node("y", "Dropout", &["x", "", "on"], &[]), "training mode"),
        (vector().ones("step", &[]).node("y", "QuantizeLinear", &["x", "step"], &[]), "quantised activations"),
        (vector().node("y", "Pow", &["x", "x"], &[]), "must be a constant"),
        (vector().node("y", "org.example/Relu", &["x"], &[]), "domain `org.example`"),
        (picture().node("y", "MaxPool", &["x"], &[window(), Ints("dilations", &[2, 2])]), "`dilations` is `2,2`"),
        (picture().node("y", "MaxPool", &["x"], &[Ints("kernel_shape", &[5, 5])]), "does not fit"),
        (Graph::new(&[1, 1, 2, 2, 2]).ones("w", &[1, 1, 2, 2, 2]).node("y", "Conv", &["x", "w"], &[]), "3 axes"),
        (integers(INT64).node("y", "Div", &["x", "k"], &[]), "works on integers"),
        (integers(2).node("y", "Add", &["x", "x"], &[]), "works on integers"),
        (integers(INT64).node("a", "Add", &["x", "k"], &[]).node("y", "Gather", &["table", "a"], &[]), "whole input"),
    ];
    for (graph, cause) in cases {
        assert_says(graph.refusal(), &["node `y`", cause]);
    }
}

#[test]
fn the_ends_of_a_graph_are_named() {
    let unsized_picture = Graph::new(&[1, 3, DYNAMIC, DYNAMIC]).node("y", "Relu", &["x"], &[]);
    assert_says(unsized_picture.refusal(), &["input `x`", "may be dynamic", "`--shape x=1x3xNxN`"]);
    let text = Graph::default().typed_input("x", 8, &[1]).node("y", "Identity", &["x"], &[]);
    assert_says(text.refusal(), &["input `x`", "element type (number 8)"]);
    let constant = Graph::new(&[1]).ones("k", &[1]).node("y", "Relu", &["k"], &[]);
    assert_says(constant.refusal(), &["output `y`", "depends on no input"]);

    let both = (Graph::default().typed_input("x", INT64, &[1, 1]).ones("table", &[3, 1]))
        .node("a", "Gather", &["table", "x"], &[])
        .node("b", "Cast", &["x"], &[Int("to", 1)])
        .node("y", "Add", &["a", "b"], &[]);
    assert_says(both.refusal(), &["input `x`", "also used as numbers"]);
}
