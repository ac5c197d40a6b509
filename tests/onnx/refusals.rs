//! Graphs that no network can express.

use crate::assert_says;
use crate::writer::Attribute::{Float, Int, Ints, Text};
use crate::writer::{DYNAMIC, Graph};
use shapewise::onnx::Import;

#[test]
fn all_obstacles_are_listed_at_once() {
    let graph = (Graph::new(&[1, 2, 4, 4]).floats("low", &[], &[-1.0]).integers("pads", &[0; 8]))
        .node("soft", "Softplus", &["x"], &[])
        .node("clip", "Clip", &["soft", "low"], &[])
        .node("unused", "Cos", &["clip"], &[])
        .node("grow", "Resize", &["clip"], &[])
        .node("fine", "Relu", &["grow"], &[])
        .node("slope", "LeakyRelu", &["fine"], &[Float("alpha", -1.0)])
        .node("mirror", "Pad", &["slope", "pads"], &[Text("mode", "reflect"), Int("novel", 1)]);
    assert_eq!(
        graph.refusal().lines().collect::<Vec<_>>(),
        [
            "it cannot be imported:",
            "  node `soft` (Softplus): no layer does what this operator does",
            "  node `clip` (Clip): it clips from -1.0 to 3.4028235e38, and only `Relu` and `Relu6` clip",
            "  node `grow` (Resize): no layer does what this operator does",
            "  node `slope` (LeakyRelu): -1 cannot be written as a fraction of two natural numbers",
            "  node `mirror` (Pad): its `mode` is `reflect`, not `constant`; its attribute `novel` is not supported",
        ]
    );
}

#[test]
fn each_refusal_names_its_node_and_cause() {
    let vector = || Graph::new(&[DYNAMIC, 2]);
    let picture = || Graph::new(&[DYNAMIC, 2, 4, 4]).ones("w", &[2, 2, 1, 1]);
    let padded = |pads| picture().integers("pads", pads).node("a", "Pad", &["x", "pads"], &[]);
    let (around, window) = (&[0, 0, 1, 1, 0, 0, 1, 1], || Ints("kernel_shape", &[2, 2]));
    let sequence = |gates: i64| Graph::new(&[5, 1, 2]).ones("w", &[1, gates, 2]).ones("r", &[1, gates, 1]);
    let sliced = |graph: Graph, axis| graph.integers("0", &[0]).integers("2", &[2]).integers("axis", &[axis]);
    let crossed = vector().node("a", "Relu", &["x"], &[]).node("b", "Add", &["a", "x"], &[]);
    let counted = Graph::new(&[DYNAMIC]).node("n", "Shape", &["x"], &[]).node("f", "Cast", &["n"], &[Int("to", 1)]);
    let swapped = picture().node("a", "Transpose", &["x"], &[Ints("perm", &[0, 1, 3, 2])]);
    let cases = [
        (vector().node("y", "Softmax", &["x"], &[Int("axis", 0)]), "mixes the samples"),
        (vector().node("y", "ReduceMean", &["x"], &[]), "mixes the samples"),
        (vector().ones("k", &[3, 1, 2]).node("y", "Add", &["x", "k"], &[]), "repeats the data"),
        (vector().ones("k", &[2]).node("y", "Div", &["k", "x"], &[]), "divides by the data"),
        (vector().node("y", "Concat", &["x", "x"], &[Int("axis", 1)]), "side by side"),
        (vector().node("y", "LeakyRelu", &["x"], &[Float("alpha", -0.5)]), "-0.5 cannot be written"),
        (vector().node("y", "LeakyRelu", &["x"], &[Int("alpha", 1)]), "wrong type"),
        (vector().ones("w", &[3, 1]).node("y", "MatMul", &["x", "w"], &[]), "takes 3 numbers"),
        (vector().floats("w", &[2, 1], &[1.0, f32::NAN]).node("y", "MatMul", &["x", "w"], &[]), "not be finite"),
        (vector().integers("on", &[1]).node("y", "Dropout", &["x", "", "on"], &[]), "training mode"),
        (sliced(vector(), 0).node("y", "Slice", &["x", "0", "2", "axis"], &[]), "a part of its input"),
        (sliced(picture(), 2).node("y", "Slice", &["x", "0", "2", "axis"], &[]), "a part of its input"),
        (counted.node("y", "Div", &["x", "f"], &[]), "depends on a dynamic shape"),
        (crossed.node("y", "Add", &["b", "a"], &[]), "crosses another"),
        (swapped.node("y", "Conv", &["a", "w"], &[]), "axes are in an order"),
        (picture().node("y", "MaxPool", &["x"], &[window(), Ints("dilations", &[2, 2])]), "`dilations` is `2,2`"),
        (picture().node("y", "MaxPool", &["x"], &[Ints("kernel_shape", &[5, 5])]), "does not fit"),
        (padded(around).node("y", "MaxPool", &["a"], &[window()]), "could be a window's largest"),
        (padded(around).node("y", "Sigmoid", &["a"], &[]), "result of a `Pad`"),
        (padded(&[0, 1, 0, 0, 0, 0, 0, 0]).node("y", "AveragePool", &["a"], &[window()]), "or the channels"),
        (sequence(3).node("y", "GRU", &["x", "w", "r"], &[]), "`linear_before_reset` is 0"),
        (sequence(4).node("y", "LSTM", &["x", "w", "r"], &[Text("direction", "reverse")]), "`direction` is `reverse`"),
        (sequence(1).ones("h", &[1, 1, 1]).node("y", "RNN", &["x", "w", "r", "", "", "h"], &[]), "initial state"),
        (sequence(1).integers("n", &[3]).node("y", "RNN", &["x", "w", "r", "", "n"], &[]), "lengths of their own"),
    ];
    for (graph, cause) in cases {
        assert_says(graph.refusal(), &["node `y`", cause]);
    }
}

#[test]
fn the_ends_of_a_graph_are_named() {
    let relu = |graph: Graph| graph.node("y", "Relu", &["x"], &[]);
    assert_says(relu(Graph::new(&[1, 3, DYNAMIC, DYNAMIC])).refusal(), &["input `x`", "may be dynamic"]);
    assert_says(relu(Graph::new(&[1, 2, 2, 2, 2])).refusal(), &["input `x`", "up to three axes"]);
    let two_inputs = Graph::new(&[1, 2]).input("other", &[1, 2]).node("y", "Add", &["x", "other"], &[]);
    assert_says(two_inputs.refusal(), &["input `other`", "only one input"]);
    let two_outputs = relu(Graph::new(&[1, 2])).output("y").node("z", "Tanh", &["x"], &[]);
    assert_says(two_outputs.refusal(), &["output `z`", "differs from `y`"]);

    let first_step = (Graph::new(&[5, 1, 1]).ones("w", &[1, 1, 1]).integers("first", &[0]))
        .node("all", "RNN", &["x", "w", "w"], &[])
        .node("y", "Gather", &["all", "first"], &[]);
    assert_says(first_step.refusal(), &["output `y`", "nor the last one"]);
}

#[test]
fn limits_are_stated() {
    let relu = |shape| Graph::new(shape).node("y", "Relu", &["x"], &[]);
    assert_says(relu(&[1, 1 << 20, 1 << 20]).refusal(), &["input `x`", "limit of 134217728 numbers"]);
    assert_says(Import::from_bytes(&relu(&[1]).model(99), "Net").unwrap_err(), &["opset 99"]);
    let long = |nodes| {
        let start = Graph::new(&[1]).node("0", "Relu", &["x"], &[]);
        (1..nodes).fold(start, |graph, index| graph.node(&index.to_string(), "Relu", &[&(index - 1).to_string()], &[]))
    };
    assert_says(long(1001).refusal(), &["1001 layers"]);
    assert_says(long(10_001).refusal(), &["10001 nodes"]);
}
