//! What real exporters wrote. The expected source of each model is compiled here, and run against ONNX Runtime's results.

use crate::numbers::Numbers;
use crate::{assert_close, assert_says, fixture};
use shapewise::Tensors;
use shapewise::onnx::Import;
use shapewise::prelude::*;

/// The inputs of a fixture, its outputs, and the length of its sequences.
fn results<N: Graph>(stem: &str) -> (Vec<Tensors<N::Inputs>>, Vec<f32>, usize)
where
    Tensors<N::Inputs>: Numbers,
{
    let results = Weights::open(fixture("results.safetensors")).unwrap();
    let [x, y] = ["x", "y"].map(|end| results.values::<f32>(&format!("{stem}.{end}")).unwrap());
    let shape = results.shape(&format!("{stem}.x")).unwrap();
    (x.chunks(shape[2]).map(|x| Numbers::read(&mut x.iter().copied())).collect(), y, shape[1])
}

fn load<N: Graph>(stem: &str, name: &str) -> Box<Model<N>> {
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

fn check<N: Graph>(stem: &str, name: &str)
where
    Tensors<N::Inputs>: Numbers,
    Tensors<N::Outputs>: Numbers,
{
    let (model, (inputs, expected, steps)) = (load::<N>(stem, name), results::<N>(stem));
    let expected = expected.chunks(expected.len() / (inputs.len() / steps));
    for (sequence, expected) in inputs.chunks(steps).zip(expected) {
        let (mut state, mut found) = (State::new(), Vec::new());
        sequence.iter().for_each(|x| model.step(&mut state, x).write(&mut found));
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
    keras_loops: KerasLoops,
    torch_unet: TorchUnet,
    torch_cell: TorchCell,
    older_language: OlderLanguage,
    older_causal: OlderCausal,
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
fn an_imported_graph_trains() {
    use torch_cell::TorchCell as Net;
    let (mut model, (inputs, ..)) = (load::<Net>("torch_cell", "TorchCell"), results::<Net>("torch_cell"));
    let targets = vec![(Tensor1::from([1.0, -1.0]), Tensor1::filled(0.5)); inputs.len()];
    let mut trainer = Trainer::new((Mse, Mse), Adam::new(0.05));
    let losses: Vec<f32> = (0..100).map(|_| trainer.step(&mut model, &inputs, &targets).unwrap()).collect();
    assert!(losses[99] < losses[0] / 20.0, "{losses:?}");
}

#[test]
fn imported_attention_trains_through_its_infinite_mask() {
    let mut model = load::<older_language::OlderLanguage>("older_language", "OlderLanguage");
    let (text, next, mut trainer) =
        ([[3, 1, 4, 1, 5]], [[1_usize, 4, 1, 5, 9]], Trainer::new(CrossEntropy, Adam::new(0.05)));
    let losses: Vec<f32> = (0..30).map(|_| trainer.step(&mut model, &text, &next).unwrap()).collect();
    assert!(losses[29] < losses[0] / 20.0, "{losses:?}");
}

#[test]
fn imported_weights_do_not_load_into_other_layers() {
    network! { struct Edited: Shape1<3> -> Shape1<2> { lstm1: Lstm<3, 4>, Tanh, dense1: Dense<4, 2> } }
    let import = Import::open(fixture("keras_lstm.onnx"), "Net").unwrap();
    assert_says(Model::<Edited>::from_weights(import.weights()).unwrap_err(), &["`Tanh` in the network"]);
}
