//! Every layer and option on whole sequences, against finite differences in `f64` and against PyTorch in `f32`.

use crate::fixture::{self, assert_matches, layer_cases};
use crate::support::{flat, samples};
use shapewise::prelude::*;

layer_cases! {
    dense_steps: Shape2<5, 19> -> Shape2<5, 7> { Dense<19, 7> }
    dense_picture: Shape3<2, 3, 5> -> Shape3<3, 2, 3> { Conv<2, 3, 2, 2>, Dense<4, 3, NoBias> }
    products: Shape2<5, 7> -> Shape2<5, 19> {
        x: Identity, k: Dense<7, 7>, v: Dense<7, 19>(x), scores: MatMul<TransposeB>(x, k), MatMul(scores, v),
    }
    product_stacks: Shape3<2, 3, 5> -> Shape3<2, 3, 1> {
        x: Identity, v: Dense<5, 1>, gram: MatMul<TransposeB>(x, x), MatMul(gram, v),
    }
    positions: Shape2<5, 7> -> Shape2<5, 7> { Positions<9, 7> }
    attention: Shape2<7, 10> -> Shape2<7, 10> { MultiheadAttention<10, 2> }
    attention_long: Shape2<37, 3> -> Shape2<37, 3> { MultiheadAttention<3, 3, NoBias> }
    attention_causal: Shape2<35, 4> -> Shape2<35, 4> { MultiheadAttention<4, 1, Causal> }
    attention_window: Shape2<70, 4> -> Shape2<70, 4> { MultiheadAttention<4, 2, Cache<5>, Causal> }
    encoder: Shape2<5, 6> -> Shape2<5, 6> { TransformerEncoderLayer<6, 3, 7> }
    encoder_options: Shape2<9, 6> -> Shape2<9, 6> {
        TransformerEncoderLayer<6, 2, 5, Gelu, NoBias, Causal, Epsilon<1, 10>, NormFirst>,
    }
}

// Its projection lies in panels, and its heads are longer than a vector.
network! { struct Wide: Shape2<6, 69> -> Shape2<6, 69> { TransformerEncoderLayer<69, 3, 50, GeluTanh> } }

#[test]
fn a_wide_layer_agrees_with_finite_differences_and_pytorch() {
    shapewise::check_gradients::<Wide>(1).unwrap();
    assert_matches("wide", "prediction", &flat(&[fixture::model::<Wide>().predict(&samples("x", 1)[0])]));
}

#[test]
fn attention_starts_as_in_pytorch() {
    let weights = Wide::init(1).to_weights();
    let largest = |name: &str| {
        let values = weights.values::<f64>(&format!("0.self_attn.{name}")).unwrap();
        values.iter().fold(0.0, |largest, value| value.abs().max(largest))
    };
    assert_eq!([largest("in_proj_bias"), largest("out_proj.bias")], [0.0; 2]);
    assert!((largest("in_proj_weight") / (6.0 / 276.0_f64).sqrt() - 0.9995).abs() < 0.0005);
    assert!((largest("out_proj.weight") * 69.0_f64.sqrt() - 0.999).abs() < 0.001);
}

#[test]
fn attention_passes_nan_on_and_survives_large_scores() {
    let (model, mut x) = (Wide::init(1), samples::<Shape2<6, 69>, f32>("x", 1)[0] * 1e4);
    assert!(model.predict(&x).as_slice().iter().all(|y| y.is_finite()));
    x.as_mut_slice()[33] = f32::NAN;
    assert!(model.predict(&x).as_slice().iter().all(|y| y.is_nan()));
}

#[test]
fn the_memory_for_training_grows_with_the_steps_and_not_with_their_square() {
    network! { struct Long: Shape2<4096, 8> -> Shape2<4096, 8> { MultiheadAttention<8, 2> } }
    let one_head_of_scores = 4096 * 4096 * size_of::<f32>();
    assert!(Long::summary().training_bytes < one_head_of_scores / 20);
}
