//! Every layer and option, against finite differences in `f64` and against PyTorch in `f32`.

use crate::fixture::layer_cases;
use crate::support::{assert_close, flat, samples, widen};
use shapewise::prelude::*;

layer_cases! {
    transposed_tiling: Shape3<5, 3, 4> -> Shape3<3, 6, 8> { ConvTranspose<5, 3, 2, 2, STRIDE2> }
    transposed_uneven: Shape3<2, 3, 4> -> Shape3<3, 6, 14> {
        ConvTranspose<2, 3, 2, 3, Stride<2, 3>, Pad<1, 0>, OutputPad<1, 2>, Dilation<2, 1>>,
    }
    transposed_groups: Shape3<6, 3, 2> -> Shape3<9, 6, 4> {
        ConvTranspose<6, 9, 3, 3, STRIDE2, Pad<1>, OutputPad<1>, Groups<3>, NoBias>,
    }
    transposed_depthwise: Shape3<5, 2, 3> -> Shape3<5, 4, 6> { ConvTranspose<5, 5, 4, 4, STRIDE2, Same, Groups<5>> }
    transposed_same: Shape3<3, 2, 3> -> Shape3<2, 4, 6> { ConvTranspose<3, 2, 5, 1, STRIDE2, Same> }
    transposed1d: Shape2<3, 5> -> Shape2<4, 14> { ConvTranspose1d<3, 4, 3, STRIDE3, Dilation<2>, Pad<1, 2>> }
    transposed1d_causal: Shape2<2, 5> -> Shape2<3, 10> { ConvTranspose1d<2, 3, 5, STRIDE2, Causal> }

    nearest: Shape3<3, 2, 3> -> Shape3<3, 6, 9> { Upsample<3> }
    bilinear: Shape3<3, 3, 2> -> Shape3<3, 9, 6> { Upsample<3, Bilinear> }
    bilinear_corners: Shape3<17, 1, 3> -> Shape3<17, 2, 6> { Upsample<2, Bilinear, AlignCorners> }
    upsample1d: Shape2<2, 3> -> Shape2<2, 24> { Upsample<2>, Upsample<2, Bilinear>, Upsample<2, AlignCorners, Bilinear> }

    pixel_shuffle: Shape3<18, 2, 3> -> Shape3<2, 6, 9> { PixelShuffle<3> }
    pixel_unshuffle: Shape3<3, 4, 6> -> Shape3<12, 2, 3> { PixelUnshuffle<2> }
    channel_shuffle: Shape3<15, 2, 3> -> Shape3<15, 2, 3> { ChannelShuffle<3> }

    pads: Shape3<2, 3, 4> -> Shape3<2, 10, 15> { ReflectionPad<2, 3, 1, 0>, ReplicationPad<1, 2>, ZeroPad<0, 1, 2, 3> }
    pads1d: Shape2<3, 4> -> Shape2<3, 22> { ReflectionPad1d<3, 1>, ReplicationPad1d<2, 9>, ZeroPad1d<1, 2> }

    global_max: Shape2<17, 5> -> Shape1<17> { GlobalMaxPool }
    global_max_sparse: Shape3<6, 7, 8> -> Shape1<16> { Conv<6, 16, 5, 5>, Tanh, GlobalMaxPool }
}

network! {
    struct Everything: Shape3<4, 2, 3> -> Shape1<5> {
        ReflectionPad<1>, ChannelShuffle<2>, PixelShuffle<2>, up: ConvTranspose<1, 3, 3, 2, STRIDE2, Same>, ZeroPad<1>,
        PixelUnshuffle<2>, Upsample<2, Bilinear>, ReplicationPad<0, 1>, Upsample<2>, Conv<12, 5, 1, 1>, GlobalMaxPool,
    }
}

#[test]
fn a_batch_gives_what_its_samples_do() {
    let (model, inputs, slopes) = (Everything::init(1), samples("x", 3), samples("dy", 3));
    let (mut tape, mut expected) = (Tape::boxed(), Gradients::boxed());
    let outputs: Vec<_> = inputs.iter().map(|x| model.predict(x)).collect();
    let dx: Vec<_> =
        inputs.iter().zip(&slopes).map(|(x, dy)| model.forward(&mut tape, x).backward(dy, &mut expected)).collect();

    let (mut tape, mut gradients) = (BatchTape::new(), Gradients::boxed());
    let pass = model.forward_batch(&mut tape, &inputs).unwrap();
    assert_close("y", &flat(pass.outputs()), &flat(&outputs), 1e-5);
    assert_close("dx", &flat(pass.backward(&slopes, &mut gradients).unwrap()), &flat(&dx), 1e-5);
    let [gradients, expected] = [gradients, expected].map(|it| widen(&it.to_vec()));
    assert_close("gradients", &gradients, &expected, 1e-5);
}

/// PyTorch counts the outputs of one group as a transposed convolution's fan-in.
#[test]
fn a_transposed_convolution_starts_within_pytorchs_bounds() {
    let (model, bound) = (Everything::init(1), 18_f32.sqrt().recip());
    let layer = model.layer(Everything::up);
    let largest = layer.tensor("weight").unwrap().chain(layer.bias().iter().copied()).map(f32::abs).fold(0.0, f32::max);
    assert!(0.7 * bound < largest && largest <= bound, "{largest}");
}

#[test]
fn of_equal_peaks_the_first_gets_the_gradient() {
    network! { struct Net: Shape2<1, 4> -> Shape1<1> { GlobalMaxPool } }
    let (model, mut tape) = (Net::init(0), Tape::boxed());
    let pass = model.forward(&mut tape, &Tensor2::from([[1.0, 3.0, 2.0, 3.0]]));
    assert_eq!(pass.backward(&Tensor1::from([5.0]), &mut Gradients::boxed()).as_slice(), [0.0, 5.0, 0.0, 0.0]);
    assert!(model.predict(&Tensor2::from([[1.0, f32::NAN, 2.0, 3.0]]))[0].is_nan());
}
