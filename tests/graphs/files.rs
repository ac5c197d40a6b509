//! Graphs in files: every tensor has a name of its own, and the wiring is part of the network.

use crate::{Agent, observations, returns};
use shapewise::prelude::*;

type D = Dense<2, 2, NoBias>;
type Pair = Shape1<2>;

fn names<N: Graph>() -> Vec<String> {
    let model = Model::<N>::boxed(1);
    assert_eq!(Model::<N>::from_bytes(&model.to_bytes().unwrap()).unwrap(), model);
    model.to_weights().names().map(String::from).collect()
}

network! { struct Nested: Pair -> Pair { r: Residual<Residual<D, D>, D> } }

#[test]
fn nested_residuals_name_their_tensors_apart() {
    network! { struct Deeper: Pair -> Pair { r: Residual<Residual<Residual<Residual<D, D>, D>>, D> } }
    network! { struct Inner: Pair -> Pair { shortcut: D } }
    network! { struct Named: Pair -> Pair { r: Residual<Inner, D> } }
    assert_eq!(names::<Nested>(), ["r.block.shortcut.weight", "r.block.weight", "r.shortcut.weight"]);
    assert_eq!(names::<Deeper>().len(), 4);
    assert_eq!(names::<Named>(), ["r.block.shortcut.weight", "r.shortcut.weight"]);
}

#[test]
fn names_that_did_not_collide_stay() {
    network! { struct InShortcut: Pair -> Pair { r: Residual<D, Residual<D, D>> } }
    network! { struct Unlike: Pair -> Pair { r: Residual<Residual<D, D>, (D, Relu)> } }
    assert_eq!(names::<InShortcut>(), ["r.shortcut.shortcut.weight", "r.shortcut.weight", "r.weight"]);
    assert_eq!(names::<Unlike>(), ["r.shortcut.0.weight", "r.shortcut.weight", "r.weight"]);
}

#[test]
fn a_released_file_that_lost_a_tensor_is_refused_and_its_raw_file_opens() {
    let error = Model::<Nested>::from_bytes(include_bytes!("released/nested.safetensors")).unwrap_err().to_string();
    assert!(error.contains("gave the name `r.shortcut.weight` to two tensors"), "{error}");
    let mut model = Model::<Nested>::new(2);
    model.read_raw(include_bytes!("released/nested.bin")).unwrap();
    assert_eq!(model, Model::new(1));
}

#[test]
fn released_files_of_nested_networks_open_and_a_seed_gives_their_weights() {
    network! { struct Trunk: Shape3<2, 4, 4> -> Shape3<3, 2, 2> { conv: Conv<2, 3, 3, 3, Same>, (BatchNorm<3>, Relu), MaxPool<2> } }
    network! {
        struct Net: Shape3<2, 4, 4> -> Shape1<2> {
            trunk: Trunk, Residual<(Conv<3, 3, 1, 1>, Tanh)>, Flatten, Dropout<10>,
            r#res: Residual<Residual<Dense<12, 12>, Dense<12, 12>>, (Dense<12, 12>, Elu)>, Mlp<12, 2>, Softmax,
        }
    }
    let mut raw = Model::<Net>::new(2);
    raw.read_raw(include_bytes!("released/stack.bin")).unwrap();
    assert_eq!(raw, Model::new(1));
    assert_eq!(*Model::<Net>::from_bytes(include_bytes!("released/stack.safetensors")).unwrap(), raw);
}

#[test]
fn a_file_of_other_wiring_is_refused() {
    network! { struct Early: (x: Pair) -> Pair { a: D, b: D, Sub(b, x) } }
    network! { struct Late: (x: Pair) -> Pair { a: D, b: D, Sub(b, a) } }
    network! { struct Copied: (x: Pair) -> Pair { y: Dropout<10>, a: D, b: D, Sub(b, y) } }
    let (model, mut page) = (Early::init(1), [0; Model::<Early>::RAW_BYTES]);
    let error = Model::<Late>::from_weights(&model.to_weights()).unwrap_err().to_string();
    assert!(error.contains("they take other inputs"), "{error}");
    assert_eq!(Model::<Copied>::from_weights(&model.to_weights()).unwrap().parameters(), model.parameters());
    model.write_raw(&mut page).unwrap();
    assert!(Late::init(1).read_raw(&page).is_err());
}

#[test]
fn a_graph_resumes_from_its_checkpoint() {
    let trainer = || Trainer::new((CrossEntropy, Mse), Adam::new(0.01)).batch(4).progress(false);
    let (data, [mut first, mut second], [mut model, mut resumed]) =
        ((observations(9), returns(9)), [trainer(), trainer()], [1, 2].map(Agent::init));
    first.fit(&mut model, &data).unwrap();
    second.restore(&mut resumed, &first.checkpoint(&model).unwrap()).unwrap();
    assert_eq!(first.fit(&mut model, &data).unwrap(), second.fit(&mut resumed, &data).unwrap());
    assert_eq!(resumed, model);
}
