//! The backward passes of the layers that imported models bring with them.

use shapewise::check_gradients;
use shapewise::prelude::*;

#[test]
fn moves_and_functions_match_finite_differences() {
    network! {
        struct Net: (x: Shape3<2, 3, 4>) -> Shape3<4, 2, 3> {
            a: Permute<2, 0, 1>, b: Sin, Cos, c: Erf,
            Trunc(a), condition: Heaviside, Concat(condition, b, c), Where,
        }
    }
    check_gradients::<Net>(1).unwrap();
}

#[test]
fn a_gathered_entry_gets_the_gradients_of_its_copies() {
    network! { struct Net: Shape2<2, 3> -> Shape2<2, 4> { scale: PRelu<2>, picks: Gather<4, Axis<1>> } }
    network! { struct Picture: Shape3<2, 3, 2> -> Shape3<3, 2, 4> { Gather<3>, Gather<2, Axis<1>>, Gather<4, Axis<2>> } }
    check_gradients::<Picture>(1).unwrap();

    let (mut model, x) = (Net::init(1), Tensor2::from([[-4.0, -8.0, -12.0], [-16.0, 0.0, -20.0]]));
    model.layer_mut(Net::picks).set_tensor("indices", &[2.0, 0.0, 2.0, 2.0]).unwrap();
    let y = model.predict(&x);
    assert_eq!(y.as_slice(), [-3.0, -1.0, -3.0, -3.0, -5.0, -4.0, -5.0, -5.0]);
    // Each of the eight outputs has the gradient 2 / 8, so a slope's is a quarter of the sum of its picked inputs.
    Trainer::new(Mse, Sgd::new(1.0)).step(&mut model, &[x], &[y - Tensor2::filled(1.0)]).unwrap();
    assert_eq!(model.to_weights().values::<f32>("scale.weight").unwrap(), [0.25 + 10.0, 0.25 + 19.0]);

    model.layer_mut(Net::picks).set_tensor("indices", &[0.0, 2.0, -1.0, 3.0]).unwrap();
    assert_eq!(model.predict(&x)[0].map(f32::is_nan), [false, false, true, true]);
}

#[test]
fn many_channels_are_gathered_at_each_pixel() {
    network! { struct Flip: Shape2<150, 3> -> Shape2<150, 3> { order: Gather<150> } }
    let (mut model, x) = (Flip::init(1), Tensor2::from_fn(|[channel, step]| (3 * channel + step) as f32));
    model.layer_mut(Flip::order).set_tensor("indices", &(0..150_u8).rev().map(f32::from).collect::<Vec<_>>()).unwrap();
    assert_eq!(model.predict(&x), Tensor2::from_fn(|[channel, step]| x[149 - channel][step]));
}

#[test]
fn each_cell_of_a_stream_matches_finite_differences() {
    network! {
        struct Net: Shape1<8> -> Shape1<2> {
            Scan<LstmCell<2, Relu, HardSigmoid>>, Dense<4, 6>, Scan<GruCell<2>>,
            Dense<2, 6>, Scan<ResetFirstGruCell<2>>, Scan<RnnCell<2>>,
        }
    }
    check_gradients::<Net>(1).unwrap();
}

#[test]
fn a_scan_of_whole_sequences_matches_finite_differences() {
    network! { struct Net: Shape3<2, 4, 8> -> Shape3<2, 3, 4> { Scan<LstmCell<2>, Seeded>, Scan<RnnCell<4>> } }
    check_gradients::<Net>(1).unwrap();
}
