//! Each layer and option, against finite differences in `f64` and against PyTorch in `f32`.

use crate::fixture::{compare_with_pytorch, layer_cases, model};
use crate::support::{assert_close, flat, samples, widen};
use shapewise::__private::{ALL_LAYERS, Plan};
use shapewise::layer::Layer;
use shapewise::prelude::*;

layer_cases! {
    activation_smooth: Shape1<37> -> Shape1<37> { Selu, Softplus<5, 2>, Log, Mish }
    activation_cornered: Shape1<37> -> Shape1<37> { Clamp<-7, 11, 2>, Abs, Softplus, Sqrt, Exp }
    prelu: Shape3<19, 2, 3> -> Shape3<19, 2, 3> { PRelu<19>, PRelu }

    group_norm_wide: Shape2<34, 3> -> Shape2<34, 3> { GroupNorm<2, 34, Epsilon<1, 10>, NoAffine> }
    group_norm_vector: Shape1<15> -> Shape1<15> { GroupNorm<3, 15> }
    instance_norm: Shape3<3, 4, 6> -> Shape3<3, 4, 6> { InstanceNorm<3> }
    instance_norm_affine: Shape2<5, 7> -> Shape2<5, 7> { InstanceNorm<5, Affine, Epsilon<1, 100>> }
    rms_norm_steps: Shape2<5, 19> -> Shape2<5, 19> { RmsNorm<19> }
    rms_norm_plain: Shape1<70> -> Shape1<70> { RmsNorm<70, NoAffine, Epsilon<1, 10>> }
    layer_norm_steps: Shape2<17, 21> -> Shape2<17, 21> { LayerNorm<21> }

    softmax_steps: Shape2<5, 19> -> Shape2<5, 19> { Softmax<Axis<1>> }
    log_softmax_picture: Shape3<2, 3, 5> -> Shape3<2, 3, 5> { LogSoftmax<Axis<2>> }
}

/// A user's function, which is not increasing.
struct Wave;

impl Elementwise for Wave {
    const NAME: &str = "Wave";

    fn value<T: Real>(x: T) -> T {
        x.sin()
    }

    fn derivative<T: Real>(x: T) -> T {
        x.cos()
    }
}

fn moved_activations<N: Graph>() -> usize {
    N::Plan::<ALL_LAYERS>::GRAPH.nodes.iter().filter(|node| node.then.is_some()).count()
}

#[test]
fn increasing_functions_move_behind_a_max_pool() {
    network! {
        struct Net: (x: Shape2<1, 30>) -> Shape2<1, 15> {
            Selu(x), a: MaxPool1d<2>,
            Softplus<5, 2>(x), b: MaxPool1d<2>,
            Clamp<-1, 3, 4>(x), c: MaxPool1d<2>,
            Exp(x), d: MaxPool1d<2>,
            Add(a, b, c, d),
        }
    }
    assert_eq!(moved_activations::<Net>(), 4);
    shapewise::check_gradients::<Net>(1).unwrap();
    compare_with_pytorch::<Net>("moved");
}

/// Half of the slopes of the `PRelu` are negative. Only the `Exp` moves.
#[test]
fn other_functions_stay_before_a_max_pool() {
    network! {
        struct Net: (x: Shape2<5, 10>) -> Shape2<5, 5> {
            prelu: PRelu<5>(x), a: MaxPool1d<2>,
            Mish(x), b: MaxPool1d<2>,
            Abs(x), c: MaxPool1d<2>,
            Apply<Wave>(x), d: MaxPool1d<2>,
            Exp(x), e: MaxPool1d<2>,
            Add(a, b, c, d, e),
        }
    }
    assert_eq!(moved_activations::<Net>(), 1);
    shapewise::check_gradients::<Net>(1).unwrap();
    compare_with_pytorch::<Net>("activation_unmoved");
}

#[test]
fn a_max_pool_does_not_hide_the_nan_of_a_root_or_a_logarithm() {
    network! {
        struct Net: (x: Shape2<1, 4>) -> Shape2<2, 2> { Sqrt, a: MaxPool1d<2>, Log(x), b: MaxPool1d<2>, Concat(a, b) }
    }
    let y = Model::<Net>::new(0).predict(&Tensor2::from([[-1.0, 4.0, 1.0, 0.0]]));
    assert!(y[0][0].is_nan() && y[1][0].is_nan());
    assert_eq!([y[0][1], y[1][1]], [1.0, 0.0]);
}

// Its six channels take four positions to fill a row of the kernels.
network! { struct Groups: Shape3<6, 4, 5> -> Shape3<6, 4, 5> { GroupNorm<2, 6> } }

#[test]
fn group_norm_of_few_channels() {
    shapewise::check_gradients::<Groups>(1).unwrap();
    compare_with_pytorch::<Groups>("group_norm");
}

#[test]
fn group_norm_treats_each_sample_of_a_batch_alone() {
    let (model, inputs, slopes) = (model::<Groups>(), samples("x", 300), samples("dy", 300));
    let (mut tape, mut apart, mut outputs) = (Tape::boxed(), Gradients::boxed(), Vec::new());
    for (x, dy) in inputs.iter().zip(&slopes) {
        let pass = model.forward(&mut tape, x);
        outputs.push(**pass.output());
        pass.backward(dy, &mut apart);
    }

    let (mut tape, mut together, mut predicted) = (BatchTape::new(), Gradients::boxed(), inputs.clone());
    model.forward_batch(&mut tape, &inputs).unwrap().accumulate(&slopes, &mut together).unwrap();
    model.predict_batch(&inputs, &mut predicted);
    assert_close("outputs", &flat(&predicted), &flat(&outputs), 1e-5);
    assert_close("gradients", &widen(&together.to_vec()), &widen(&apart.to_vec()), 1e-5);
}

#[test]
fn a_name_has_whatever_changes_the_results() {
    fn name<L: Layer<Shape2<4, 6>>>() -> String {
        L::NAME.to_string()
    }
    assert_eq!(name::<Clamp<-1, 3, 2>>(), "Clamp<-1, 3, 2>");
    assert_eq!(name::<Clamp<-20>>(), "Clamp<-20, i64::MAX, 1>");
    assert_eq!(name::<LeakyRelu>(), "LeakyRelu<1, 100>");
    assert_eq!(name::<Softmax<Axis<0>>>(), "Softmax");
    assert_eq!(name::<Softmax<Axis<1>>>(), "Softmax<Axis<1>>");
    assert_eq!(name::<RmsNorm<6>>(), "RmsNorm<6>");
    assert_eq!(name::<RmsNorm<6, Epsilon<1, 100_000>>>(), "RmsNorm<6, Epsilon<1, 100000>>");
    assert_eq!(name::<InstanceNorm<4, Affine>>(), "InstanceNorm<4, Affine>");
    assert_eq!(name::<Apply<Wave>>(), "Wave");
}

#[test]
fn a_new_model_has_the_tensors_of_pytorch() {
    network! {
        struct Net: Shape2<2, 3> -> Shape2<2, 3> {
            group: GroupNorm<1, 2>, InstanceNorm<2>, instance: InstanceNorm<2, Affine>, rms: RmsNorm<3>, prelu: PRelu<2>,
        }
    }
    let weights = Net::init(1).to_weights();
    let tensors: Vec<_> = weights.names().map(|name| (name, weights.values::<f64>(name).unwrap())).collect();
    let expected = [
        ("group.bias", vec![0.0; 2]),
        ("group.weight", vec![1.0; 2]),
        ("instance.bias", vec![0.0; 2]),
        ("instance.weight", vec![1.0; 2]),
        ("prelu.weight", vec![0.25; 2]),
        ("rms.weight", vec![1.0; 3]),
    ];
    assert_eq!(tensors, expected);
}

#[test]
fn a_sequence_stays_in_rows_through_norms_functions_and_softmax() {
    network! {
        struct Net: Shape2<5, 7> -> Shape2<5, 7> { LayerNorm<7>, Mish, PRelu, RmsNorm<7>, Apply<Wave>, Softmax<Axis<1>> }
    }
    let nodes = <Net as Graph>::Plan::<ALL_LAYERS>::GRAPH.nodes;
    assert!(!nodes.iter().any(|node| matches!(node.kind, shapewise::__private::Kind::Transpose(_))));
}
