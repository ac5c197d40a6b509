//! Small graphs whose networks are known.

use crate::writer::Attribute::{Float, Int, Ints, Text};
use crate::writer::{DYNAMIC, Graph, INT64, opset_import};
use crate::{assert_close, assert_declares, assert_says, assert_tensor};
use shapewise::onnx::Import;
use shapewise::prelude::*;

/// Checks that a graph is imported as this declaration, and that it turns `x` into `y`.
macro_rules! assert_imports {
    ($import:expr, $x:expr => $y:expr, $($declaration:tt)*) => {{
        network! { struct Net: $($declaration)* }
        let import = $import;
        assert_declares(&import, stringify!(Net: $($declaration)*));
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
        dense1: Dense<2, 2, NoBias>, scale1: Standardize<2>, relu1: Relu, Sub(dense1, relu1)
    });
}

#[test]
fn a_sum_of_three_paths_keeps_each_weight() {
    let mut graph = Graph::new(&[1, 1]);
    for (path, weight, value) in [("a", "wa", 1.0), ("b", "wb", 10.0), ("c", "wc", 100.0)] {
        graph = graph.floats(weight, &[1, 1], &[value]).node(path, "MatMul", &["x", weight], &[]);
    }
    let graph = graph.node("ab", "Add", &["a", "b"], &[]).node("y", "Add", &["ab", "c"], &[]);
    assert_imports!(graph.import(), [1.0] => [111.0], (x: Shape1<1>) -> Shape1<1> {
        dense1: Dense<1, 1, NoBias>, dense2: Dense<1, 1, NoBias>(x), add1: Add(dense1, dense2),
        dense3: Dense<1, 1, NoBias>(x), Add(add1, dense3)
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

    // Of two imports of the default operators, the higher binds.
    for [first, second] in [[12, 13], [13, 12]] {
        let model = [graph.model(first), opset_import(second)].concat();
        assert_declares(&Import::from_bytes(&model, "Net").unwrap(), "{ Softmax }");
    }
}

#[test]
fn a_channels_last_output_is_put_back() {
    let graph = (Graph::new(&[DYNAMIC, 3, 2]).floats("mean", &[2], &[1.0, 10.0])).node("y", "Sub", &["x", "mean"], &[]);
    assert_imports!(graph.import(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] => [0.0, -8.0, 2.0, -6.0, 4.0, -4.0],
        Shape2<3, 2> -> Shape2<3, 2> { ChannelsFirst, scale1: Standardize<2>, ChannelsFirst }
    );
}

#[test]
fn nodes_that_do_nothing_leave_no_layer() {
    let graph = (Graph::new(&[DYNAMIC, 2, 3]).integers("0", &[0, 0]).integers("end", &[i64::MAX, 2]))
        .integers("ones", &[1, 1, 1])
        .integers("none", &[0; 6])
        .node("a", "Concat", &["x"], &[Int("axis", 1)])
        .node("b", "Slice", &["a", "0", "end"], &[])
        .node("c", "Tile", &["b", "ones"], &[])
        .node("d", "Expand", &["c", "ones"], &[])
        .node("e", "Pad", &["d", "none"], &[])
        .node("f,g", "Split", &["e"], &[Int("axis", 2), Int("num_outputs", 2)])
        .node("h", "Concat", &["f", "g"], &[Int("axis", 2)])
        .node("i", "Sum", &["h"], &[])
        .node("y", "Relu", &["i"], &[]);
    assert_declares(&graph.import(), "Shape2<2, 3> -> Shape2<2, 3> { Relu }");
}

#[test]
fn a_pattern_of_moves_is_its_layer() {
    let moved = |shape: &[i64], order, last: &[i64]| {
        (Graph::new(&[1, 8, 2, 2]).integers("shape", shape).integers("last", last))
            .node("a", "Reshape", &["x", "shape"], &[])
            .node("b", "Transpose", &["a"], &[Ints("perm", order)])
            .node("y", "Reshape", &["b", "last"], &[])
            .import()
    };
    assert_declares(&moved(&[1, 2, 2, 2, 2, 2], &[0, 1, 4, 2, 5, 3], &[1, 2, 4, 4]), "{ PixelShuffle<2> }");
    assert_declares(&moved(&[1, 2, 4, 2, 2], &[0, 2, 1, 3, 4], &[1, 8, 2, 2]), "{ ChannelShuffle<2> }");
    assert_declares(&moved(&[1, 8, 2, 2], &[0, 2, 1, 3], &[1, 2, 8, 2]), "{ Permute<1, 0, 2> }");

    let repeated = (Graph::new(&[1, 8, 2, 2]).integers("axes", &[3, 5]).integers("times", &[1, 1, 1, 3, 1, 3]))
        .integers("last", &[1, 8, 6, 6])
        .node("a", "Unsqueeze", &["x", "axes"], &[])
        .node("b", "Tile", &["a", "times"], &[])
        .node("y", "Reshape", &["b", "last"], &[]);
    assert_declares(&repeated.import(), "{ Upsample<3> }");
}

#[test]
fn a_resize_is_an_upsample_only_if_it_reads_the_same_inputs() {
    let resized = |mode, positions| {
        (Graph::new(&[1, 1, 3]).floats("scales", &[3], &[1.0, 1.0, 3.0]))
            .node(
                "y",
                "Resize",
                &["x", "", "scales"],
                &[Text("mode", mode), Text("coordinate_transformation_mode", positions)],
            )
            .import()
    };
    assert_declares(&resized("nearest", "half_pixel"), "{ Upsample<3> }");
    assert_declares(&resized("linear", "half_pixel"), "{ Upsample<3, Bilinear> }");
    assert_declares(&resized("linear", "align_corners"), "{ Upsample<3, Bilinear, AlignCorners> }");
    assert_tensor(&resized("nearest", "asymmetric"), "gather1.indices", &[0.0, 0.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0]);
}

#[test]
fn an_input_of_integers_is_tokens_or_floats() {
    let graph = || Graph::default().typed_input("x", INT64, &[DYNAMIC, 3]).ones("words.weight", &[5, 2]);
    let looked_up = graph().node("y", "Gather", &["words.weight", "x"], &[]).import();
    assert_declares(&looked_up, "Tokens<3> -> Shape2<3, 2> { words: Embedding<5, 2> }");
    assert_says(looked_up.source(), &["Each token must be below 5."]);
    let cast = graph().node("a", "Cast", &["x"], &[Int("to", 1)]).node("y", "Tanh", &["a"], &[]).import();
    assert_says(cast.source(), &["Shape1<3> -> Shape1<3>", "Give its integers as floats."]);
}

#[test]
fn a_norm_that_is_written_out_is_its_layer() {
    let rms = (Graph::new(&[DYNAMIC, 3, 4]).integers("last", &[-1]).floats("epsilon", &[], &[1e-5]))
        .node("squares", "Mul", &["x", "x"], &[])
        .node("mean", "ReduceMean", &["squares", "last"], &[])
        .node("sum", "Add", &["mean", "epsilon"], &[])
        .node("root", "Sqrt", &["sum"], &[])
        .node("y", "Div", &["x", "root"], &[]);
    assert_declares(&rms.import(), "{ RmsNorm<4, NoAffine, Epsilon<1, 100000>> }");

    let as_keras_2_writes_it = |count| {
        (Graph::new(&[1, 3, 4, 1]).integers("axes", &[0, 2, 3]).floats("count", &[], &[count]))
            .ones("ones", &[3])
            .floats("zeros", &[3], &[0.0; 3])
            .node("mean", "ReduceMean", &["x", "axes"], &[])
            .node("centred", "Sub", &["x", "mean"], &[])
            .node("squares", "ReduceSumSquare", &["centred", "axes"], &[Int("keepdims", 0)])
            .node("variance", "Div", &["squares", "count"], &[])
            .node("means", "Squeeze", &["mean", "axes"], &[])
            .node("y", "BatchNormalization", &["x", "ones", "zeros", "means", "variance"], &[])
            .import()
    };
    assert_declares(&as_keras_2_writes_it(4.0), "Reshape<Shape2<3, 4>>, LayerNorm<4, NoAffine>,");
    assert_declares(&as_keras_2_writes_it(3.0), "Sqrt, Div(sub1, sqrt1) }");
}

#[test]
fn an_infinite_mask_stays_infinite() {
    let graph =
        Graph::new(&[1, 2]).floats("mask", &[2], &[3.0, f32::NEG_INFINITY]).node("y", "Add", &["x", "mask"], &[]);
    network! { struct Net: (x: Shape1<2>) -> Shape1<2> { constant1: Constant<Shape1<2>>(), scale1: Standardize<2>, Add(x, scale1) } }
    let model = Model::<Net>::from_weights(graph.import().weights()).unwrap();
    assert_eq!(model.predict(&Tensor1::filled(1.0)).as_slice(), [4.0, f32::NEG_INFINITY]);
}

#[test]
fn integers_stay_whole() {
    let graph = (Graph::default().typed_input("x", INT64, &[1, 2]).integer("k", 49).integer("product", 147))
        .node("a", "Mul", &["x", "k"], &[])
        .node("y", "Equal", &["a", "product"], &[]);
    assert_imports!(graph.import(), [3.0, 4.0] => [1.0, 0.0], (x: Shape1<2>) -> Shape1<2> {
        constant1: Constant<Shape1<1>>(), Mul(x, constant1), scale1: Standardize<2>, Abs, Heaviside, scale2: Standardize<2>
    });
}

#[test]
fn the_ninth_input_and_output_share_the_last_slot() {
    let mut graph = Graph::default();
    for index in 0..9 {
        let (x, y) = (format!("x{index}"), format!("y{index}"));
        graph = graph.input(&x, &[1, 2]).node(&y, "Relu", &[&x], &[]);
        graph = if index < 8 { graph.output(&y) } else { graph };
    }
    let import = graph.import();
    assert_says(
        import.source(),
        &[
            "`rest[2..4]` takes one sample of the graph's `x8`",
            "`output1[2..4]` returns one sample of the graph's `y8`",
        ],
    );
    assert_declares(&import, "x6: Shape1<2>, rest: Shape1<4>) -> (y0: Shape1<2>,");
    assert_declares(&import, "relu2: Relu(slice2), output1: Concat(relu1, relu2) }");
}

#[test]
fn a_graph_that_works_only_on_one_sample_says_so() {
    let graph = (Graph::new(&[DYNAMIC, 2, 2]).integers("row", &[1, -1]).ones("w", &[4, 1]))
        .node("a", "Reshape", &["x", "row"], &[])
        .node("y", "MatMul", &["a", "w"], &[]);
    assert_says(graph.import().source(), &["`x`, `[1, 2, 2]`", "dynamic batch is taken as 1"]);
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
    assert_declares(
        &gated(0.167).import(),
        "{ scale1: Standardize<4>, hard_sigmoid1: HardSigmoid, Mul(hard_sigmoid1, x) }",
    );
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
