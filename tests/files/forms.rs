//! The forms that PyTorch's users save a network in. `with_pytorch.py` wrote the files of `fixtures/forms`.

use crate::pytorch::{Picture, Signal, Stream, outputs};
use crate::{assert_close, damage::safetensors, fixture, loading::Net, refused};
use shapewise::prelude::*;

fn form(name: &str) -> Weights {
    Weights::open(fixture(&format!("forms/{name}.safetensors"))).unwrap()
}

/// Asserts that the file `NETWORK.FORM` loads, and predicts what PyTorch did.
#[track_caller]
fn predicts_as_pytorch<N: Network>(name: &str) {
    let model = Model::<N>::load(fixture(&format!("forms/{name}.safetensors"))).unwrap();
    let network = name.split_once('.').unwrap().0;
    assert_close(&outputs(&model, network), &form("outputs").values(name).unwrap(), 1e-5);
}

fn prefixed(mut weights: Weights, prefix: &str) -> Weights {
    weights.rename_with(|name| format!("{prefix}{name}")).unwrap();
    weights
}

#[test]
fn a_batch_count_may_be_absent() {
    predicts_as_pytorch::<Picture>("picture.uncounted");
    let count = |model: &Model<Picture>| model.to_weights().values::<f64>("trunk.1.num_batches_tracked").unwrap();
    assert_eq!(count(&Model::from_weights(&form("picture.uncounted")).unwrap()), [0.0]);
    // As in PyTorch, a model keeps its own.
    let mut model = Model::<Picture>::load(fixture("pytorch/picture.f32.safetensors")).unwrap();
    model.load_weights(&form("picture.uncounted")).unwrap();
    assert_eq!(count(&model), [7.0]);

    let mut weights = form("picture.uncounted");
    weights.retain(|name| name != "trunk.1.running_var");
    let message = model.load_weights(&weights).unwrap_err().to_string();
    assert!(message.ends_with("missing `trunk.1.running_var`"), "{message}");
}

#[test]
fn a_batch_count_may_be_any_integer() {
    const COUNT: &str = "trunk.1.num_batches_tracked";
    let mut model = Model::<Picture>::load(fixture("pytorch/picture.f32.safetensors")).unwrap();
    let types = [("I8", 1), ("U8", 1), ("I16", 2), ("U16", 2), ("I32", 4), ("U32", 4), ("I64", 8), ("U64", 8)];
    for (count, (dtype, len)) in (100..).zip(types) {
        let shape = if len == 4 { "[1]" } else { "[]" };
        let header = format!(r#"{{"{COUNT}":{{"dtype":"{dtype}","shape":{shape},"data_offsets":[0,{len}]}}}}"#);
        let file = [&safetensors(&header, 0), &u64::to_le_bytes(count)[..len]].concat();
        model.load_partial(&Weights::from_bytes(&file).unwrap()).unwrap();
        assert_eq!(model.to_weights().values(COUNT), Some(vec![count as f64]), "{dtype}");
    }
    predicts_as_pytorch::<Picture>("picture.int32");
}

#[test]
fn tied_tensors_reach_each_of_their_layers() {
    predicts_as_pytorch::<Signal>("signal.tied");
    // They are tensors like the others, to rename and to save again.
    let mut weights = form("signal.tied");
    assert_eq!(weights.metadata.keys().collect::<Vec<_>>(), ["best"], "a note is no alias");
    weights.rename("7", "fc").unwrap();
    let weights = Weights::from_bytes(&weights.to_bytes().unwrap()).unwrap();
    assert_eq!(weights.values::<f32>("fc.bias").unwrap(), weights.values::<f32>("1.bias").unwrap());
    refused(Model::<Signal>::from_weights(&weights), &["unused `fc.bias`, `fc.weight`"]);
}

#[test]
fn a_note_of_our_own_file_is_never_an_alias() {
    let mut weights = Net::init(1).to_weights();
    weights.metadata.insert("largest.gradient".into(), "head.bias".into());
    assert_eq!(Weights::from_bytes(&weights.to_bytes().unwrap()).unwrap().metadata, weights.metadata);
}

#[test]
fn aliases_count_toward_the_limit() {
    let (len, aliases) = (1 << 20, (0..5000).map(|layer| format!(r#""{layer}.w":"w""#)).collect::<Vec<_>>().join(","));
    let header =
        format!(r#"{{"__metadata__":{{{aliases}}},"w":{{"dtype":"U8","shape":[{len}],"data_offsets":[0,{len}]}}}}"#);
    refused(Weights::from_bytes(&safetensors(&header, len)), &["the limit is 4 GiB"]);
}

#[test]
fn weight_norm_loads_under_both_names_along_any_axis() {
    for names in ["weight_norm", "parametrized"] {
        predicts_as_pytorch::<Picture>(&format!("picture.{names}"));
        predicts_as_pytorch::<Stream>(&format!("stream.{names}"));
    }
}

#[test]
fn parts_that_make_no_weight_are_named() {
    let load = |magnitude: (&[usize], &[f32]), direction: &[f32]| {
        let mut weights = Net::init(1).to_weights();
        weights.retain(|name| name != "head.weight");
        weights.insert("head.weight_g", magnitude.0, magnitude.1).unwrap();
        weights.insert("head.weight_v", &[direction.len() / 3, 3], direction).unwrap();
        Model::<Net>::from_weights(&weights).map(|model| model.to_weights().values::<f32>("head.weight").unwrap())
    };
    let direction = [3.0, 0.0, 4.0, 0.0, -2.0, 0.0];
    assert_eq!(load((&[2, 1], &[10.0, 3.0]), &direction).unwrap(), [6.0, 0.0, 8.0, 0.0, -3.0, 0.0]);
    refused(load((&[3, 1], &[1.0; 3]), &direction), &["`head.weight_g` and `head.weight_v`", "[3, 1]", "[2, 3]"]);
    refused(load((&[2, 3], &[1.0; 6]), &direction), &["not the shape of a norm"]);
    refused(load((&[0, 1], &[]), &[]), &["not the shape of a norm"]);
    refused(load((&[1, 1], &[1.0]), &direction[..3]), &["`head.weight` is [1, 3] in the file"]);
    refused(load((&[2, 1], &[1.0; 2]), &[0.0; 6]), &["`head.weight` is not finite"]);

    let mut half = form("picture.weight_norm");
    half.retain(|name| name != "head.weight_v");
    refused(Model::<Picture>::from_weights(&half), &["missing `head.weight`", "unused `head.weight_g`"]);
}

#[test]
fn wrappers_are_seen_through() {
    predicts_as_pytorch::<Picture>("picture.wrapped");
    for prefix in ["module.", "_orig_mod.", "module._orig_mod.", "_orig_mod.module.", "module.module."] {
        assert_eq!(Model::from_weights(&prefixed(Net::init(1).to_weights(), prefix)).unwrap(), Net::init(1));
    }
    refused(Model::<Net>::from_weights(&prefixed(Net::init(1).to_weights(), "my_module.")), &["missing"]);
    let mut weights = Net::init(1).to_weights();
    weights.rename("head", "fc").unwrap();
    let weights = prefixed(weights, "module.");
    refused(Model::<Net>::from_weights(&weights), &["missing `head.weight`, `head.bias`; unused `module.fc.bias`"]);
    assert_eq!(Net::init(2).load_partial(&weights).unwrap().missing, ["head.weight", "head.bias"]);
}

#[test]
fn a_wrapped_copy_does_not_displace_a_tensor() {
    let (mut weights, mut model) = (Net::init(1).to_weights(), Net::init(2));
    for copy in ["_orig_mod.head.bias", "module.head.bias"] {
        weights.insert(copy, &[2], &[9.0; 2]).unwrap();
    }
    assert_eq!(model.load_partial(&weights).unwrap().unused, ["_orig_mod.head.bias", "module.head.bias"]);
    assert_eq!(model, Net::init(1));
}

#[test]
fn a_layer_may_be_called_module() {
    network! { struct Only: Shape1<2> -> Shape1<2> { module: Dense<2, 2> } }
    network! { struct Inner: Shape1<2> -> Shape1<2> { fc: Dense<2, 2> } }
    network! { struct Both: Shape1<2> -> Shape1<2> { module: Inner, fc: Dense<2, 2> } }
    for prefix in ["", "module.", "_orig_mod.", "module._orig_mod.module."] {
        assert_eq!(Model::from_weights(&prefixed(Only::init(1).to_weights(), prefix)).unwrap(), Only::init(1));
        assert_eq!(Model::from_weights(&prefixed(Both::init(1).to_weights(), prefix)).unwrap(), Both::init(1));
    }
}
