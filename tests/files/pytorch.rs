//! Files from PyTorch and for it. `with_pytorch.py` has the same networks.

use crate::{fixture, given};
use shapewise::prelude::*;

network! { pub struct Trunk: Shape3<2, 5, 4> -> Shape3<4, 2, 3> { Conv<2, 4, 3, 2, Stride<2, 1>>, BatchNorm<4>, Tanh } }
network! {
    pub struct Picture: Shape3<2, 5, 4> -> Shape1<2> {
        trunk: Trunk,
        block: Residual<(Conv<4, 2, 3, 3, Pad<1>, Groups<2>, NoBias>, Tanh), Conv<4, 2, 1, 1>>,
        Flatten, head: Dense<12, 2>,
    }
}
network! {
    pub struct Signal: Shape2<2, 5> -> Shape1<3> {
        Standardize<2>, Conv1d<2, 3, 2, Dilation<2>>, BatchNorm<3, NoAffine>, Flatten,
        Dense<9, 3, NoBias>, LayerNorm<3>, Dropout<20>, Dense<3, 3>, BatchNorm<3>,
    }
}
network! {
    pub struct Stream: Shape1<2> -> Shape1<2> { rnn: Rnn<2, 3>, gru: Gru<3, 3, NoBias>, lstm: Lstm<3, 2>, head: Dense<2, 2> }
}

fn samples() -> Weights {
    Weights::open(fixture("pytorch/samples.safetensors")).unwrap()
}

fn inputs<N: Network, T: Real>(name: &str) -> Vec<Tensor<N::Input, T>> {
    let values = samples().values::<T>(&format!("{name}.x")).unwrap();
    values.chunks(N::Input::LEN).map(|x| Tensor::try_from(x).unwrap()).collect()
}

/// The inputs are time steps, which makes no difference to a network without state.
pub fn outputs<N: Network, T: Real>(model: &Model<N, T>, name: &str) -> Vec<T> {
    let mut state = State::new();
    inputs::<N, T>(name).iter().flat_map(|x| model.step(&mut state, x).as_slice().to_vec()).collect()
}

fn loads<N: Network, T: Real>(name: &str, tolerance: f64) {
    for kind in ["f64", "f32", "f16", "bf16"] {
        let path = fixture(&format!("pytorch/{name}.{kind}.safetensors"));
        let model = Model::<N, T>::load(&path).unwrap();
        let (found, expected) = (outputs(&model, name), samples().values::<f64>(&format!("{name}.{kind}.y")).unwrap());
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(expected) {
            assert!((found.as_f64() - expected).abs() < tolerance, "{name} in {kind}: {found} is not {expected}");
        }

        let (theirs, ours) = (Weights::open(&path).unwrap(), Weights::from_bytes(&model.to_bytes().unwrap()).unwrap());
        assert!(ours.names().eq(theirs.names()));
        for name in theirs.names() {
            assert_eq!((ours.shape(name), ours.values::<T>(name)), (theirs.shape(name), theirs.values(name)), "{name}");
        }
    }
}

#[test]
fn nested_names_load_in_every_number_type() {
    loads::<Picture, f32>("picture", 1e-5);
    loads::<Picture, f64>("picture", 1e-12);
}

#[test]
fn sequential_numbers_load_in_every_number_type() {
    loads::<Signal, f32>("signal", 1e-5);
    loads::<Signal, f64>("signal", 1e-12);
}

#[test]
fn attribute_names_load_in_every_number_type() {
    loads::<Stream, f32>("stream", 1e-5);
    loads::<Stream, f64>("stream", 1e-12);
}

#[test]
fn the_batch_count_is_saved_as_a_whole_number() {
    let model = Model::<Picture>::load(fixture("pytorch/picture.f16.safetensors")).unwrap();
    let listing = model.to_weights().to_string();
    assert!(listing.contains("trunk.1.num_batches_tracked  I64 []"), "{listing}");
    assert_eq!(model.to_weights().values::<f64>("trunk.1.num_batches_tracked"), Some(vec![7.0]));
}

fn save<N: Network, T: Real>(name: &str, kind: &str)
where
    Mse: Loss<N::Output, Tensor<N::Output, T>, T>,
{
    let (mut model, x) = (Model::<N, T>::boxed(1), inputs::<N, T>(name));
    let data = (&x, vec![Tensor::<N::Output, T>::zeros(); x.len()]);
    Trainer::new(Mse, Adam::new(0.02)).epochs(3).fit(&mut model, &data).unwrap();
    let mut sample = Weights::new();
    let flat: Vec<T> = x.iter().flat_map(|x| x.as_slice().to_vec()).collect();
    sample.insert("x", &[&[x.len()], N::Input::DIMS.sizes()].concat(), &flat).unwrap();
    sample.insert("y", &[x.len(), N::Output::LEN], &outputs(&model, name)).unwrap();
    model.save(given("SHAPEWISE_OUT").join(format!("{name}.{kind}.safetensors"))).unwrap();
    sample.save(given("SHAPEWISE_OUT").join(format!("{name}.{kind}.sample.safetensors"))).unwrap();
}

#[test]
#[ignore = "`with_pytorch.py check` runs it and checks the files"]
fn save_for_pytorch() {
    save::<Picture, f32>("picture", "f32");
    save::<Picture, f64>("picture", "f64");
    save::<Signal, f32>("signal", "f32");
    save::<Signal, f64>("signal", "f64");
    save::<Stream, f32>("stream", "f32");
    save::<Stream, f64>("stream", "f64");
}
