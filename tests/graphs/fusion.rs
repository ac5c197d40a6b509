//! Layers that prediction runs as one, and prepared models.

use crate::support::{assert_close, flat, noise, redrawn, samples, tensors};
use shapewise::__plan::graph::Schedule;
use shapewise::__private::{ALL_LAYERS, Plan};
use shapewise::prelude::*;

/// How many passes a plan runs.
fn passes<P: Plan>() -> usize {
    P::GRAPH.nodes.iter().filter(|node| node.schedule != Schedule::Never).count() - P::GRAPH.inputs
}

/// A model and a prepared one must give what the unfused graph gives, which a trainer evaluates by.
fn compare<N: Network>(counts: [usize; 2]) {
    assert_eq!(
        [passes::<<N::Plan<ALL_LAYERS> as Plan>::Fused>(), passes::<<N::Plan<ALL_LAYERS> as Plan>::Prepared>()],
        counts
    );
    let (model, x) = (Model::<N>::from_weights(&redrawn(&N::init(0).to_weights())).unwrap(), samples("x", 11));
    let (prepared, mut y) = (model.prepare(), vec![Tensor::zeros(); x.len()]);
    prepared.predict_batch(&x, &mut y);
    assert_close("one by one", &flat(&x.iter().map(|x| prepared.predict(x)).collect::<Vec<_>>()), &flat(&y), 1e-4);
    assert_close("the model", &flat(&x.iter().map(|x| model.predict(x)).collect::<Vec<_>>()), &flat(&y), 1e-4);
    let error = Trainer::new(Mae, Sgd::new(0.0)).evaluate(&model, &(&x[..], &y[..])).unwrap().loss;
    assert!(error <= 1e-5 * flat(&y).iter().map(|y| y.abs()).sum::<f64>() / flat(&y).len() as f64, "{error}");
}

#[test]
fn norms_skips_activations_and_pools_take_no_pass() {
    network! {
        struct Net: Shape3<2, 18, 19> -> Shape1<20> {
            Conv<2, 16, 3, 3, Same, NoBias>, BatchNorm<16>, x: Relu6,
            Conv<16, 16, 3, 3, Same>, path: BatchNorm<16, NoAffine>, Add(x, path), Relu,
            Conv<16, 16, 3, 3, Groups<16>>, BatchNorm<16>, LeakyRelu, Conv<16, 12, 2, 2>, Tanh, MaxPool<2>,
            Flatten, Dense<672, 20>, Dropout<10>, Standardize<20>,
        }
    }
    // Five layers, the tanh and the input's transposition. A model has the one for `Flatten` too, and `Standardize`.
    compare::<Net>([9, 7]);
}

#[test]
fn transposed_convolutions_and_sequences() {
    network! {
        struct Net: Shape2<7, 11> -> Shape2<5, 40> {
            BatchNorm<7>, Relu, ConvTranspose1d<7, 5, 5, Stride<3>, Pad<4>, OutputPad<1>>, BatchNorm<5>, Clamp<-1, 1>,
            Dense<28, 40>, x: Relu, path: Dense<40, 40, NoBias>, Add(path, x),
        }
    }
    // Two transpositions, the first norm and three layers. A model also has the second norm, the clamp and the sum.
    compare::<Net>([9, 6]);
}

/// Folding the mean into the weights behind it would leave three digits.
#[test]
fn a_prepared_model_keeps_the_digits_of_inputs_near_a_large_mean() {
    network! { struct Net: Shape1<8> -> Shape1<8> { scaler: Standardize<8>, Dense<8, 8> } }
    let x = tensors(&noise("x", 80).iter().map(|x| 1e4 + x).collect::<Vec<_>>());
    let mut model = Net::init(1);
    model.layer_mut(Net::scaler).fit(&x).unwrap();
    assert_close("y", &flat(&[model.prepare().predict(&x[0])]), &flat(&[model.predict(&x[0])]), 1e-5);
}

#[test]
fn a_prepared_model_is_a_copy_until_it_is_updated() {
    let builder = || Mlp::<17, 1>::new().hidden::<33>().hidden::<5>();
    let (first, second, x) = (builder().build::<f64>(1), builder().build(2), samples("x", 1)[0]);
    let (mut prepared, copy) = (Prepared::new(&first), first.prepare().clone());
    prepared.update(&second);
    assert_close(
        "y",
        &flat(&[copy.predict(&x), prepared.predict(&x)]),
        &flat(&[first.predict(&x), second.predict(&x)]),
        1e-12,
    );
}

/// The reshape moves no number, so the pool reads the convolution's output as it lies, but in other rows.
#[test]
fn a_reshape_between_the_two_keeps_them_apart() {
    network! {
        struct Reshaped: Shape3<6, 8, 12> -> Shape3<6, 4, 2> { Conv<6, 6, 5, 5>, Reshape<Shape3<6, 8, 4>>, MaxPool<2> }
    }
    shapewise::check_gradients::<Reshaped>(1).unwrap();
}
