//! Loading is strict, and all or nothing.

use crate::{fixture, refused, scratch};
use shapewise::{nalgebra::Matrix2, prelude::*};

network! { pub struct Net: Shape1<2> -> Shape1<2> { hidden: Dense<2, 3>, squash: Relu, head: Dense<3, 2> } }

/// Asserts that changed weights are refused, and leave a model as it was.
#[track_caller]
fn refused_after(change: impl FnOnce(&mut Weights), parts: &[&str]) {
    let (mut weights, mut model) = (Net::init(1).to_weights(), Net::init(2));
    change(&mut weights);
    refused(model.load_weights(&weights), parts);
    assert_eq!(model, Net::init(2));
}

#[test]
fn a_model_loads_from_a_path_from_bytes_and_from_tensors() {
    let (model, folder) = (Net::init(1), scratch());
    let path = folder.path().join("net.safetensors");
    model.save(&path).unwrap();
    assert_eq!(Model::<Net>::load(&path).unwrap(), model);
    assert_eq!(Model::<Net>::from_bytes(&std::fs::read(&path).unwrap()).unwrap(), model);
    assert_eq!(Model::<Net>::from_weights(&model.to_weights()).unwrap(), model);
    // Bytes that are compiled into a program may lie at any address.
    let shifted = [&[0], &model.to_bytes().unwrap()[..]].concat();
    assert_eq!(Model::<Net>::from_bytes(&shifted[1..]).unwrap(), model);
}

#[test]
fn each_faulty_tensor_is_named() {
    refused_after(|weights| weights.retain(|name| name != "head.bias"), &["missing `head.bias`"]);
    refused_after(|weights| weights.insert("extra.bias", &[1], &[0.0]).unwrap(), &["unused `extra.bias`"]);
    let transpose = |weights: &mut Weights| weights.insert("head.weight", &[3, 2], &[0.0; 6]).unwrap();
    refused_after(transpose, &["`head.weight` is [3, 2] in the file and [2, 3] in the network"]);
    // The last is finite only as an f64.
    for value in [f64::NAN, f64::NEG_INFINITY, 1e300] {
        refused_after(
            |weights| weights.insert("head.bias", &[2], &[0.0, value]).unwrap(),
            &["`head.bias` is not finite"],
        );
    }
    refused_after(
        |weights| {
            transpose(weights);
            weights.rename("hidden", "fc").unwrap();
        },
        &["`head.weight` is [3, 2]", "missing `hidden.weight`, `hidden.bias`", "unused `fc.bias`, `fc.weight`"],
    );
}

#[test]
fn whole_numbers_are_not_taken_for_weights() {
    network! { struct One: Shape1<1> -> Shape1<1> { Dense<1, 1, NoBias> } }
    for (dtype, len) in [("I64", 8), ("I8", 1)] {
        let header = format!(r#"{{"0.weight":{{"dtype":"{dtype}","shape":[1,1],"data_offsets":[0,{len}]}}}}"#);
        refused(Model::<One>::from_bytes(&crate::damage::safetensors(&header, len)), &["`0.weight` holds", dtype]);
    }
}

#[test]
fn another_activation_is_refused_by_name() {
    network! { struct Other: Shape1<2> -> Shape1<2> { hidden: Dense<2, 3>, squash: Tanh, head: Dense<3, 2> } }
    network! { struct Longer: Shape1<2> -> Shape1<2> { hidden: Dense<2, 3>, Relu, head: Dense<3, 2>, Softmax } }
    let weights = Net::init(1).to_weights();
    refused(
        Model::<Other>::from_weights(&weights),
        &["layer `squash` is `Relu` in the file and `Tanh` in the network"],
    );
    refused(Model::<Longer>::from_weights(&weights), &["layer `3`, `Softmax`, is in the network only"]);
    refused(Model::<Net>::from_weights(&Longer::init(1).to_weights()), &["`Softmax`, is in the file only"]);
}

#[test]
fn options_and_the_reach_of_a_residual_block_are_compared() {
    network! { struct Max: Shape3<1, 5, 5> -> Shape3<1, 2, 2> { MaxPool<2> } }
    network! { struct Strided: Shape3<1, 5, 5> -> Shape3<1, 2, 2> { MaxPool<2, Stride<3>> } }
    refused(Model::<Strided>::from_weights(&Max::init(1).to_weights()), &["layer `0`", "Stride<3"]);
    network! { struct Inside: Shape1<2> -> Shape1<2> { Residual<(Tanh, Relu)> } }
    network! { struct Outside: Shape1<2> -> Shape1<2> { Residual<(Tanh,)>, Relu } }
    refused(Model::<Outside>::from_weights(&Inside::init(1).to_weights()), &["layer `0`", "Residual"]);
}

#[test]
fn dropout_may_be_left_out() {
    network! { struct Dropping: Shape1<2> -> Shape1<2> { hidden: Dense<2, 3>, Relu, Dropout<50>, head: Dense<3, 2> } }
    let trained = Dropping::init(1);
    assert_eq!(Model::<Net>::from_weights(&trained.to_weights()).unwrap().parameters(), trained.parameters());
}

#[test]
fn a_later_version_and_a_damaged_layer_list_are_refused() {
    let note = |key: &'static str, value: &'static str| {
        move |weights: &mut Weights| assert!(weights.metadata.insert(key.into(), value.into()).is_some())
    };
    refused_after(note("shapewise.version", "2"), &["format version \"2\"", "reads version 1"]);
    refused_after(note("shapewise.layers", "[["), &["list of layers is damaged"]);
}

#[test]
fn recurrent_layers_that_differ_are_named() {
    network! { struct Short: Shape1<2> -> Shape1<2> { rnn: Rnn<2, 3>, lstm: Lstm<3, 2>, head: Dense<2, 2> } }
    network! { struct Wide: Shape1<2> -> Shape1<4> { rnn: Rnn<2, 4> } }
    let path = fixture("pytorch/stream.f32.safetensors");
    refused(Model::<Short>::load(&path), &["stream.f32.safetensors", "unused `gru.weight_hh_l0`, `gru.weight_ih_l0`"]);
    refused(Model::<Wide>::load(&path), &["`rnn.weight_hh_l0` is [3, 3] in the file and [4, 4] in the network"]);
}

#[test]
fn a_square_weight_is_not_transposed() {
    network! { struct Square: Shape1<2> -> Shape1<2> { fc: Dense<2, 2, NoBias> } }
    let mut weights = Weights::new();
    weights.insert("fc.weight", &[2, 2], &[1.0, 2.0, 3.0, 4.0]).unwrap();
    let model = Model::<Square>::from_weights(&weights).unwrap();
    assert_eq!(model.predict(&Tensor1::from([1.0, 10.0])).as_slice(), [21.0, 43.0]);
    assert_eq!(model.layer(Square::fc).weight(), Matrix2::new(1.0, 2.0, 3.0, 4.0));
    assert_eq!(model.to_weights().values("fc.weight"), Some(vec![1.0, 2.0, 3.0, 4.0]));
}

#[test]
fn a_partial_load_reports_what_it_skipped() {
    network! { struct New: Shape1<2> -> Shape1<5> { hidden: Dense<2, 3>, norm: LayerNorm<3>, head: Dense<3, 5, NoBias> } }
    let (old, mut model) = (Net::init(1), New::init(2));
    let skipped = model.load_partial(&old.to_weights()).unwrap();
    assert_eq!(skipped.missing, ["norm.weight", "norm.bias"]);
    assert_eq!(skipped.misshapen, ["head.weight"]);
    assert_eq!(skipped.unused, ["head.bias"]);
    assert_eq!(model.layer(New::hidden).weight(), old.layer(Net::hidden).weight());
    assert_eq!(model.layer(New::head).weight(), New::init(2).layer(New::head).weight());
}

#[test]
fn a_partial_load_of_nothing_or_of_nan_changes_nothing() {
    let (mut weights, mut model) = (Net::init(1).to_weights(), Net::init(2));
    weights.insert("head.bias", &[2], &[f32::NAN; 2]).unwrap();
    refused(model.load_partial(&weights), &["`head.bias` is not finite"]);
    weights.rename_with(|name| format!("model.{name}")).unwrap();
    refused(model.load_partial(&weights), &["unused `model.head.bias`"]);
    assert_eq!(model, Net::init(2));
}

#[test]
fn renaming_goes_by_whole_names_and_never_merges() {
    let mut weights = Weights::new();
    for name in ["module.fc1.bias", "module.fc10.bias"] {
        weights.insert(name, &[1], &[1.0]).unwrap();
    }
    weights.rename("module", "").unwrap();
    weights.rename("fc1", "head").unwrap();
    refused(weights.rename("fc1", "tail"), &["no tensor or layer `fc1`"]);
    refused(weights.rename("fc10", "head"), &["two tensors would be named `head.bias`"]);
    assert_eq!(weights.names().collect::<Vec<_>>(), ["fc10.bias", "head.bias"]);
    refused(weights.insert("short", &[2, 2], &[1.0]), &["`short` has the shape [2, 2], but 1 values"]);
}

#[test]
fn other_files_are_told_apart() {
    let folder = scratch();
    refused(Model::<Net>::load(folder.path().join("absent.safetensors")), &["absent.safetensors"]);
    refused(Model::<Net>::load(fixture("pictures/grey.jpg")), &["grey.jpg", "not a safetensors file"]);
    refused(Model::<Net>::from_bytes(b""), &["too short"]);
    refused(Model::<Net>::from_bytes(b"PK\x03\x04\0\0\x08\x08\0\0archive/data.pkl"), &["torch.save", "save_file"]);
    // With `_use_new_zipfile_serialization=False`, and with `pickle_protocol=4` too.
    for start in [b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20", b"\x80\x04\x95\x0d\0\0\0\0\0\0"] {
        std::fs::write(folder.path().join("old.pt"), start).unwrap();
        refused(Model::<Net>::load(folder.path().join("old.pt")), &["old.pt", "torch.save", "save_file"]);
    }
}

#[test]
fn names_from_a_file_cannot_steer_a_terminal() {
    refused_after(|weights| weights.insert("\x1b[2J", &[1], &[0.0]).unwrap(), &[r"unused `\u{1b}[2J`"]);
}

#[test]
fn a_large_weight_keeps_its_order_whatever_its_layout_in_memory() {
    network! { struct Large: Shape1<131> -> Shape1<101> { fc: Dense<131, 101, NoBias> } }
    let (values, mut weights): (Vec<f32>, _) = ((0..101 * 131_u16).map(f32::from).collect(), Weights::new());
    weights.insert("fc.weight", &[101, 131], &values).unwrap();
    let (model, mut x) = (Model::<Large>::from_weights(&weights).unwrap(), Tensor1::zeros());
    x[130] = 1.0;
    assert!(model.predict(&x).as_slice().iter().eq(values[130..].iter().step_by(131)));
    assert_eq!(model.to_weights().values("fc.weight"), Some(values));
}
