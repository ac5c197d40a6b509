//! Joins and blocks: their arithmetic, their tensors' names, and reading and freezing what is inside them.

use crate::support::samples;
use shapewise::prelude::*;

macro_rules! stretches {
    ($($test:ident: $small:ty, $index:expr;)*) => {$(
        #[test]
        fn $test() {
            type Large = Shape3<3, 4, 5>;
            network! {
                struct Net: (large: Large, small: $small) -> (sum: Large, difference: Large, product: Large, ratio: Large) {
                    sum: Add(small, large, small), difference: Sub(large, small), product: Mul(small, large),
                    positive: Sigmoid(small), ratio: Div(large, positive),
                }
            }
            shapewise::check_gradients::<Net>(1).unwrap();
            let (large, small) = (samples::<Large, f64>("large", 1)[0], samples::<$small, f64>("small", 1)[0]);
            let (index, stretched): (fn([usize; 3]) -> usize, _) = ($index, Model::<Net, f64>::new(0).predict(&(large, small)));
            let small = Tensor::<Large, f64>::from_fn(|at| small.as_slice()[index(at)]);
            assert_eq!((stretched.0, stretched.1, stretched.2), (small + large + small, large - small, small * large));
            assert!((stretched.3 - large * small.map(|x| 1.0 + (-x).exp())).iter().all(|error| error.abs() < 1e-12));
        }
    )*};
}
stretches! {
    a_vector_meets_the_channels: Shape1<3>, |[c, _, _]| c;
    one_number_meets_all: Shape1<1>, |_| 0;
    one_channel_stretches: Shape3<1, 4, 5>, |[_, h, w]| 5 * h + w;
    one_row_stretches: Shape3<3, 1, 5>, |[c, _, w]| 5 * c + w;
    one_column_stretches: Shape3<3, 4, 1>, |[c, h, _]| 4 * c + h;
    one_row_of_one_channel_stretches: Shape3<1, 1, 5>, |[_, _, w]| w;
    one_column_of_one_channel_stretches: Shape3<1, 4, 1>, |[_, h, _]| h;
}

network! {
    struct Unit<const N: usize>(x) { fc: Dense<N, N>, norm: BatchNorm<N>, drop: Dropout<50>, Add(drop, x) }
    struct Twice<Inner>(x) { first: Inner, Relu, second: Inner }
    struct Net: Shape1<8> -> Shape1<1> { stem: Dense<8, 8>, body: Twice<Unit<8>>, tail: Residual<(Dense<8, 8>, Tanh)>, head: Dense<8, 1> }
}

fn changed_tensors<L: Loss<Shape1<1>, Tensor1<1>>>(
    mut trainer: Trainer<L, shapewise::optimizer::Moments<true>, f64, shapewise::optimizer::Heap, Net>,
) -> Vec<String> {
    let mut model = Net::init(1);
    trainer.step(&mut model, &samples("x", 9), &samples("target", 9)).unwrap();
    let [before, after] = [Net::init(1), model].map(|model| model.to_weights());
    after.names().filter(|name| after.values::<f32>(name) != before.values(name)).map(String::from).collect()
}

#[test]
fn a_layer_deep_in_a_block_is_read_by_its_path() {
    let model = Net::init(1);
    let bias = |name| model.to_weights().values::<f32>(name).unwrap();
    assert_eq!(
        model.layer(Net::body.inner(Twice::second).inner(Unit::fc)).bias().as_slice(),
        bias("body.second.fc.bias")
    );
    assert_eq!(model.layer(Net::body.child::<0>().child::<0>()).bias().as_slice(), bias("body.first.fc.bias"));
    assert_eq!(model.layer(Net::tail.child::<0>().child::<0>()).bias().as_slice(), bias("tail.0.bias"));
}

#[test]
fn only_the_layers_that_are_not_frozen_change() {
    let trainer =
        || Trainer::new(Mse, AdamW::new(0.1)).freeze(Net::stem).freeze(Net::tail).freeze(Net::body.inner(Twice::first));
    let second = Net::body.inner(Twice::second);
    assert_eq!(changed_tensors(trainer().freeze(second)), ["head.bias", "head.weight"]);
    let inner_only = trainer().freeze(Net::head).freeze(second.inner(Unit::norm));
    assert_eq!(changed_tensors(inner_only), ["body.second.fc.bias", "body.second.fc.weight"]);
    assert!(changed_tensors(trainer().freeze(second).freeze(Net::head)).is_empty());
    assert_eq!(changed_tensors(trainer().unfreeze()).len(), Net::init(1).to_weights().names().count());
}

#[test]
fn a_dropout_is_frozen_only_if_it_is_named() {
    network! { struct Block(x) { fc: Dense<64, 64>, drop: Dropout<50> } }
    network! { struct Nested: Shape1<64> -> Shape1<1> { block: Block, head: Dense<64, 1> } }
    let (x, y, trainer) = ([Tensor1::filled(1.0)], [Tensor1::from([1.0])], || Trainer::new(Mse, Sgd::new(0.0)));
    let predicted = trainer().evaluate(&Nested::init(1), &(x, y)).unwrap().loss as f32;
    let trainers = [
        trainer().freeze(Nested::block.inner(Block::fc)),
        trainer().freeze(Nested::block.inner(Block::drop)),
        trainer().freeze(Nested::block),
    ];
    let drops =
        trainers.map(|mut trainer| (trainer.step(&mut Nested::init(1), &x, &y).unwrap() - predicted).abs() > 1e-4);
    assert_eq!(drops, [true, false, false]);
}

#[test]
fn skips_may_cross_and_a_network_may_be_a_join() {
    network! { struct Difference: (a: Shape1<2>, b: Shape1<2>) -> Shape1<2> { Sub(a, b) } }
    network! { struct Crossed: (x: Shape1<2>) -> Shape1<4> { a: Mul(x, x), b: Add(a, a), c: Difference(b, x), d: Mul(c, a), Concat(d, b) } }
    assert_eq!(Crossed::init(0).predict(&Tensor1::from([2.0, -1.0])).as_slice(), [24.0, 3.0, 8.0, 2.0]);
}
