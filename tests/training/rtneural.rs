//! The PyTorch models that RTNeural tests itself with, streamed a sample at a time.
//!
//! `RTNEURAL_MODELS=DIR cargo test --test training rtneural -- --ignored --nocapture`, where `DIR` holds RTNeural's
//! `{lstm,gru,conv1d}_torch.json` and their `_x_python.csv` and `_y_python.csv`.

use serde_json::Value;
use shapewise::prelude::*;
use std::{collections::BTreeMap, env, fs, path::Path};

fn read(name: &str) -> String {
    let path = Path::new(&env::var_os("RTNEURAL_MODELS").expect("RTNEURAL_MODELS names the folder")).join(name);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn numbers(text: &str) -> Vec<f32> {
    text.split(['[', ']', ',', '\n', '\r']).filter(|item| !item.is_empty()).map(|item| item.parse().unwrap()).collect()
}

/// The largest error, when each row of the expected file is a channel and the first `skipped` steps have none.
fn largest_error<N: Network<Input = Shape1<1>>>(name: &str, skipped: usize, rename: impl FnMut(&str) -> String) -> f32 {
    let mut weights = Weights::new();
    for (name, tensor) in serde_json::from_str::<BTreeMap<String, Value>>(&read(&format!("{name}_torch.json"))).unwrap()
    {
        let axes = std::iter::successors(tensor.as_array(), |axis| axis[0].as_array());
        weights.insert(name, &axes.map(Vec::len).collect::<Vec<_>>(), &numbers(&tensor.to_string())).unwrap();
    }
    weights.rename_with(rename).unwrap();
    let (model, mut state) = (Model::<N>::from_weights(&weights).unwrap(), State::new());
    let [x, y] = ["x", "y"].map(|part| numbers(&read(&format!("{name}_torch_{part}_python.csv"))));
    let outputs: Vec<_> = x.iter().map(|&x| model.step(&mut state, &Tensor1::from([x]))).skip(skipped).collect();
    assert_eq!(y.len(), outputs.len() * N::Output::LEN);
    let errors =
        y.iter().enumerate().map(|(at, y)| (outputs[at % outputs.len()].as_slice()[at / outputs.len()] - y).abs());
    errors.max_by(f32::total_cmp).unwrap()
}

/// A PyTorch module of three layers is three layers here: `gru2.bias_ih_l1` becomes `2.bias_ih_l0`.
fn unstack(name: &str) -> String {
    let (module, tensor) = name.split_once('.').unwrap();
    match tensor.rsplit_once("_l") {
        Some((tensor, depth)) => {
            format!("{}.{tensor}_l0", depth.parse::<usize>().unwrap() + usize::from(module.ends_with('2')))
        }
        None => name.into(),
    }
}

#[test]
#[ignore = "needs RTNeural's files: set RTNEURAL_MODELS"]
fn the_three_fixtures_are_reproduced() {
    network! { struct Lstms: Shape1<1> -> Shape1<1> { Lstm<1, 8>, Lstm<8, 8>, Lstm<8, 8>, Lstm<8, 8>, dense: Dense<8, 1> } }
    network! { struct Grus: Shape1<1> -> Shape1<1> { Gru<1, 8>, Gru<8, 8>, Gru<8, 8>, Gru<8, 8>, dense: Dense<8, 1> } }
    network! { struct Filters: Shape1<1> -> Shape1<12> { Conv1d<1, 12, 5, Causal> } }
    let errors = [
        largest_error::<Lstms>("lstm", 0, unstack),
        largest_error::<Grus>("gru", 0, unstack),
        largest_error::<Filters>("conv1d", 4, |name| format!("0.{name}")),
    ];
    println!("largest errors of the LSTM, GRU and convolution: {errors:?}");
    assert!(errors.iter().all(|&error| error <= 1e-5));
}
