//! Small graphs whose networks are known.

use crate::writer::Attribute::{Float, Int, Ints};
use crate::writer::{DYNAMIC, Graph};
use crate::{assert_close, assert_says};
use shapewise::onnx::Import;
use shapewise::prelude::*;

/// Checks that a graph is imported as this declaration, and that it turns `x` into `y`.
macro_rules! assert_imports {
    ($import:expr, $x:expr => $y:expr, $($declaration:tt)*) => {{
        network! { struct Net: $($declaration)* }
        let (import, bare) = ($import, |text: &str| text.replace([' ', '\n'], "").replace(",}", "}").replace(",)", ")"));
        assert_says(bare(import.source()), &[&bare(stringify!(Net: $($declaration)*))]);
        let model = Model::<Net>::from_weights(import.weights()).unwrap();
        assert_close(model.predict(&$x[..].try_into().unwrap()).as_slice(), &$y);
    }};
}

#[test]
fn dense_weights_take_up_any_transpose_before_a_flatten() {
    let (sizes, strides) = ([2, 3, 4], [12, 4, 1]);
    let [x, weight] = [0.7, 1.3].map(|rate| (0..24).map(|index| (rate * index as f32).sin()).collect::<Vec<f32>>());
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let ([_, rows, columns], [a, b, c]) = (order.map(|axis| sizes[axis]), order.map(|axis| strides[axis]));
        let source = |index: usize| index / (rows * columns) * a + index / columns % rows * b + index % columns * c;
        let y: f32 = (0..24).map(|index| weight[index] * x[source(index)]).sum();
        let [first, second, third] = order.map(|axis| axis as i64 + 1);
        let graph = (Graph::new(&[DYNAMIC, 2, 3, 4]).floats("w", &[24, 1], &weight))
            .node("a", "Transpose", &["x"], &[Ints("perm", &[0, first, second, third])])
            .node("b", "Flatten", &["a"], &[])
            .node("y", "MatMul", &["b", "w"], &[]);
        assert_imports!(graph.import(), x => [y], Shape3<2, 3, 4> -> Shape1<1> { Flatten, dense1: Dense<24, 1, NoBias> });
    }
}

#[test]
fn a_layer_that_a_skip_connection_reads_is_not_scaled() {
    let graph = (Graph::new(&[1, 2]).floats("w", &[2, 2], &[1.0, 2.0, 3.0, 4.0]).floats("k", &[], &[-2.0]))
        .node("a", "MatMul", &["x", "w"], &[])
        .node("b", "Mul", &["a", "k"], &[])
        .node("c", "Relu", &["b"], &[])
        .node("y", "Sub", &["a", "c"], &[]);
    assert_imports!(graph.import(), [-2.0, 0.75] => [0.25, -3.0], Shape1<2> -> Shape1<2> {
        dense1: Dense<2, 2, NoBias>,
        block1: Residual<(Standardize<2>, Relu, Standardize<2>)>
    });
}

#[test]
fn a_sum_of_three_paths_keeps_each_weight() {
    let mut graph = Graph::new(&[1, 1]);
    for (path, weight, value) in [("a", "wa", 1.0), ("b", "wb", 10.0), ("c", "wc", 100.0)] {
        graph = graph.floats(weight, &[1, 1], &[value]).node(path, "MatMul", &["x", weight], &[]);
    }
    let graph = graph.node("ab", "Add", &["a", "b"], &[]).node("y", "Add", &["ab", "c"], &[]);
    assert_imports!(graph.import(), [1.0] => [111.0], Shape1<1> -> Shape1<1> {
        block1: Residual<Residual<Dense<1, 1, NoBias>, Dense<1, 1, NoBias>>, Dense<1, 1, NoBias>>
    });
}

#[test]
fn softmax_spans_the_later_axes_before_opset_13() {
    let graph = Graph::new(&[DYNAMIC, 2, 2]).node("y", "Softmax", &["x"], &[Int("axis", 1)]);
    let (x, import) =
        ([1.0, 1.0, 3.0, 3.0].map(f32::ln), |opset| Import::from_bytes(&graph.model(opset), "Net").unwrap());
    assert_imports!(import(13), x => [0.25, 0.25, 0.75, 0.75], Shape2<2, 2> -> Shape2<2, 2> { Softmax });
    assert_imports!(import(12), x => [0.125, 0.125, 0.375, 0.375], Shape2<2, 2> -> Shape2<2, 2> {
        Flatten, Softmax, Reshape<Shape2<2, 2>>
    });
}

#[test]
fn a_channels_last_output_is_put_back() {
    let graph = (Graph::new(&[DYNAMIC, 3, 2]).floats("mean", &[2], &[1.0, 10.0])).node("y", "Sub", &["x", "mean"], &[]);
    assert_imports!(graph.import(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] => [0.0, -8.0, 2.0, -6.0, 4.0, -4.0],
        Shape2<3, 2> -> Shape2<3, 2> { ChannelsFirst, scale1: Standardize<2>, ChannelsFirst }
    );
}

#[test]
fn a_long_block_is_split_into_tuples() {
    let mut graph = Graph::new(&[1, 1]).node("0", "Identity", &["x"], &[]);
    for index in 0..13 {
        graph = graph.node(&(index + 1).to_string(), "Relu", &[&index.to_string()], &[]);
    }
    let graph =
        graph.floats("w", &[1, 1], &[3.0]).node("a", "MatMul", &["13", "w"], &[]).node("y", "Add", &["x", "a"], &[]);
    assert_imports!(graph.import(), [2.0] => [8.0], Shape1<1> -> Shape1<1> {
        block1: Residual<(
            (Relu, Relu, Relu, Relu, Relu, Relu, Relu, Relu, Relu, Relu, Relu, Relu), (Relu, Dense<1, 1, NoBias>)
        )>
    });
}

#[test]
fn only_the_exact_formula_is_an_activation() {
    let gated = |slope| {
        (Graph::new(&[1, 4]).node("gate", "HardSigmoid", &["x"], &[Float("alpha", slope)])).node(
            "y",
            "Mul",
            &["gate", "x"],
            &[],
        )
    };
    assert_says(gated(1.0 / 6.0).import().source(), &["        HardSwish,\n"]);
    assert_says(gated(0.167).refusal(), &["node `y` (Mul)"]);
}

#[test]
fn names_from_the_file_stay_out_of_the_code() {
    let input = "x`\n}} fn injected() {{ */ \u{202e}\r```";
    let (mut graph, mut last) = (Graph::default().input(input, &[1, 1]), input.to_string());
    for name in ["a: Relu, b", "type", "init", "fc.1", "fc_1", "9", "größe", "dense6"] {
        let (weight, output) = (format!("{name}.weight"), format!("{name}\"\n"));
        graph = graph.floats(&weight, &[1, 1], &[2.0]).node(&output, "MatMul", &[&last, &weight], &[]);
        last = output;
    }
    let import = graph.import();
    assert_says(
        import.source(),
        &["/// It takes one sample of the graph's `x?????fn?injected???????/??????`, `[1, 1]`,"],
    );
    assert_imports!(import, [1.0] => [256.0], Shape1<1> -> Shape1<1> {
        dense1: Dense<1, 1, NoBias>, dense2: Dense<1, 1, NoBias>, dense3: Dense<1, 1, NoBias>, fc_1: Dense<1, 1, NoBias>,
        dense4: Dense<1, 1, NoBias>, dense5: Dense<1, 1, NoBias>, dense6: Dense<1, 1, NoBias>, dense7: Dense<1, 1, NoBias>
    });
}

#[test]
fn a_network_needs_the_name_of_a_free_type() {
    let model = Graph::new(&[1, 2]).node("y", "Relu", &["x"], &[]).model(20);
    for name in ["", "net", "My Net", "../Net", "Net {}", "Self", "Model", "Relu"] {
        assert_says(Import::from_bytes(&model, name).unwrap_err(), &["cannot name"]);
    }
}
