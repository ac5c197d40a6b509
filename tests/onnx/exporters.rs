//! What real exporters wrote. The expected source of each model is compiled here, and run against ONNX Runtime's results.

use crate::{assert_close, assert_says, fixture};
use shapewise::onnx::Import;
use shapewise::prelude::*;

/// The inputs of a fixture, its outputs, and the length of its sequences.
fn results<N: Network>(stem: &str) -> (Vec<Tensor<N::Input>>, Vec<f32>, usize) {
    let results = Weights::open(fixture("results.safetensors")).unwrap();
    let [x, y] = ["x", "y"].map(|end| results.values::<f32>(&format!("{stem}.{end}")).unwrap());
    let inputs = x.chunks(N::Input::LEN).map(|x| x.try_into().unwrap()).collect();
    (inputs, y, results.shape(&format!("{stem}.x")).unwrap()[1])
}

fn load<N: Network>(stem: &str, name: &str) -> Box<Model<N>> {
    let (import, folder) =
        (Import::open(fixture(&format!("{stem}.onnx")), name).unwrap(), tempfile::tempdir().unwrap());
    let [source, weights] = import.write(&folder).unwrap();
    assert_eq!(source, folder.path().join(format!("{stem}.rs")));
    assert_eq!(
        std::fs::read_to_string(source).unwrap(),
        std::fs::read_to_string(fixture(&format!("{stem}.rs"))).unwrap()
    );
    let model = Model::<N>::load(weights).unwrap();
    assert_eq!(import.weights().metadata, model.to_weights().metadata);
    model
}

fn check<N: Network>(stem: &str, name: &str) {
    let (model, (inputs, expected, steps)) = (load::<N>(stem, name), results::<N>(stem));
    let expected = expected.chunks(expected.len() / (inputs.len() / steps));
    for (sequence, expected) in inputs.chunks(steps).zip(expected) {
        let mut state = State::new();
        let found: Vec<f32> = sequence.iter().flat_map(|x| model.step(&mut state, x).as_slice().to_vec()).collect();
        // Some graphs return the last step alone.
        assert_close(&found[found.len() - expected.len()..], expected);
    }
}

macro_rules! fixtures {
    ($($stem:ident: $network:ident),* $(,)?) => {$(
        mod $stem {
            include!(concat!("fixtures/", stringify!($stem), ".rs"));

            #[test]
            fn matches_onnx_runtime() {
                super::check::<$network>(stringify!($stem), stringify!($network));
            }
        }
    )*};
}

fixtures! {
    torch_picture: TorchPicture,
    torch_lstm: TorchLstm,
    torch_gru: TorchGru,
    torch_rnn: TorchRnn,
    older_picture: OlderPicture,
    older_lstm: OlderLstm,
    older_gru: OlderGru,
    older_rnn: OlderRnn,
    keras_picture: KerasPicture,
    keras_signal: KerasSignal,
    keras_lstm: KerasLstm,
    others: Others,
}

#[test]
fn an_imported_model_is_fine_tuned_and_stored_raw() {
    use keras_picture::KerasPicture as Net;
    let (mut model, (inputs, ..)) = (load::<Net>("keras_picture", "KerasPicture"), results::<Net>("keras_picture"));
    let (labels, mut trainer) = ([0_usize, 1, 2], Trainer::new(CrossEntropy, Adam::new(1e-2)));
    let guesses = |model: &Model<Net>| inputs.iter().map(|x| model.predict(x).argmax()).collect::<Vec<_>>();
    assert_ne!(guesses(&model), labels);
    for _ in 0..100 {
        trainer.step(&mut model, &inputs, &labels).unwrap();
    }
    let (mut flash, mut restored) = (vec![0; Model::<Net>::RAW_BYTES], Net::init(0));
    model.write_raw(&mut flash).unwrap();
    restored.read_raw(&flash).unwrap();
    assert_eq!(guesses(&restored), labels);
}

#[test]
fn imported_weights_do_not_load_into_other_layers() {
    network! { struct Edited: Shape1<3> -> Shape1<2> { lstm1: Lstm<3, 4>, Tanh, dense1: Dense<4, 2> } }
    let import = Import::open(fixture("keras_lstm.onnx"), "Net").unwrap();
    assert_says(Model::<Edited>::from_weights(import.weights()).unwrap_err(), &["`Tanh` in the network"]);
}
