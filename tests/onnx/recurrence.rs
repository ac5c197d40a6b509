//! Which layers a recurrent node or a loop becomes.

use crate::writer::Attribute::{Inner, Int, Text, Texts};
use crate::writer::{Attribute, DYNAMIC, Graph, INT64};
use crate::{assert_declares, assert_says, assert_tensor};

/// A node with two inputs a step and one hidden unit in each direction. `h` is a state of ones.
fn recurrent(steps: i64, operator: &str, directions: i64, more: &[&str], attributes: &[Attribute]) -> Graph {
    let gates = match operator {
        "LSTM" => 4,
        "GRU" => 3,
        _ => 1,
    };
    (Graph::new(&[steps, 1, 2]).ones("w", &[directions, gates, 2]).ones("r", &[directions, gates, 1]))
        .ones("h", &[directions, 1, 1])
        .integers("lengths", &[3])
        .node("y", operator, &[&["x", "w", "r"], more].concat(), attributes)
}

#[test]
fn each_form_has_its_layers() {
    let (both, reverse) = (Text("direction", "bidirectional"), Text("direction", "reverse"));
    let cases = [
        (
            recurrent(5, "RNN", 1, &[], &[Texts("activations", &["Tanh", "Tanh"])]),
            "Shape1<1> { rnn1: Rnn<2, 1, NoBias> }",
        ),
        (
            recurrent(5, "RNN", 1, &[], &[Texts("activations", &["Relu"])]),
            "Shape1<1> { dense1: Dense<2, 1, NoBias>, scan1: Scan<RnnCell<1, Relu>> }",
        ),
        (recurrent(DYNAMIC, "GRU", 1, &[], &[]), "scan1: Scan<ResetFirstGruCell<1>> }"),
        (recurrent(5, "LSTM", 2, &[], &[both]), "lstm1: Lstm<2, 1, Bidirectional, NoBias>"),
        (recurrent(5, "LSTM", 1, &[], &[reverse]), "gather1: Gather<5>, lstm1: Lstm<2, 1, NoBias>, gather2: Gather<5>"),
        (recurrent(5, "GRU", 1, &["", "", "h"], &[Int("linear_before_reset", 1)]), "scan1: Scan<GruCell<1>, Seeded>"),
    ];
    for (graph, layers) in cases {
        assert_declares(&graph.import(), layers);
    }
}

#[test]
fn the_gates_take_up_the_slope_of_a_hard_sigmoid() {
    let import = recurrent(5, "LSTM", 1, &[], &[Texts("activations", &["HardSigmoid", "Tanh", "Tanh"])]).import();
    assert_declares(&import, "Scan<LstmCell<1, Tanh, HardSigmoid>>");
    assert_tensor(&import, "scan1.weight_hh", &[1.2, 1.2, 1.0, 1.2]);
}

#[test]
fn what_cannot_stream_needs_a_length() {
    let cases = [
        (recurrent(DYNAMIC, "LSTM", 2, &[], &[Text("direction", "bidirectional")]), "runs backward in time"),
        (recurrent(DYNAMIC, "RNN", 1, &["", "", "h"], &[]), "initial state is not zero"),
    ];
    for (graph, cause) in cases {
        assert_says(graph.refusal(), &["node `y`", cause, "`--shape x=Nx1x2`"]);
    }
    assert_says(recurrent(5, "RNN", 1, &["", "lengths"], &[]).refusal(), &["lengths of their own"]);
    assert_says(recurrent(5, "RNN", 1, &[], &[Texts("activations", &["Softsign"])]).refusal(), &["`Softsign`"]);
}

#[test]
fn a_step_before_the_last_makes_it_a_whole_sequence() {
    let first = recurrent(5, "RNN", 1, &[], &[]).integer("first", 0).node("z", "Gather", &["y", "first"], &[]);
    assert_declares(&first.import(), "Shape2<5, 2> -> Shape2<1, 1> { rnn1: Rnn<2, 1, NoBias>, Slice<0, 1> }");
}

/// `h = tanh(2 x + 3 h)` for `count` steps of a sequence of four, or something else in the place of the sum.
fn looped(count: i64, join: &str) -> Graph {
    let body =
        (Graph::default().typed_input("step", INT64, &[]).typed_input("goes_on", 9, &[]).input("before", &[1, 1]))
            .output("goes_on")
            .node("now", "Gather", &["x", "step"], &[])
            .node("a", "MatMul", &["now", "w"], &[])
            .node("b", "MatMul", &["before", "r"], &[])
            .node("sum", join, &["a", "b"], &[])
            .node("after", "Tanh", &["sum"], &[]);
    (Graph::new(&[4, 1, 1]).floats("w", &[1, 1], &[2.0]).floats("r", &[1, 1], &[3.0]).floats("zero", &[1, 1], &[0.0]))
        .integer("count", count)
        .node("y", "Loop", &["count", "", "zero"], &[Inner("body", body)])
}

#[test]
fn a_loop_is_read_only_if_it_is_a_cell_along_the_whole_sequence() {
    let import = looped(4, "Sub").import();
    assert_declares(&import, "Shape1<1> -> Shape1<1> { rnn1: Rnn<1, 1> }");
    assert_tensor(&import, "rnn1.weight_ih_l0", &[2.0]);
    assert_tensor(&import, "rnn1.weight_hh_l0", &[-3.0]);
    assert_says(looped(3, "Add").refusal(), &["node `y` (Loop)", "exactly the steps"]);
    assert_says(looped(4, "Mul").refusal(), &["node `y` (Loop)", "not a step of an RNN"]);
}
