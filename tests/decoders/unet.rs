//! A whole U-Net.

use crate::fixture::{assert_matches, assert_trained, model};
use crate::support::{samples, widen};
use shapewise::prelude::*;

network! {
    pub struct UNet: Shape3<3, 64, 64> -> Shape3<1, 64, 64> {
        Conv<3, 8, 3, 3, Same>, skip: Relu, MaxPool<2>,
        Conv<8, 16, 3, 3, Same>, Relu, up: ConvTranspose<16, 8, 2, 2, STRIDE2>,
        Concat(up, skip), Conv<16, 1, 1, 1>,
    }
}

#[test]
fn predicts_and_trains_as_pytorch_does() {
    let (mut model, inputs, targets) = (model::<UNet>(), samples("x", 3), samples("target", 3));
    assert_matches("unet", "prediction", &widen(model.predict(&inputs[0]).as_slice()));
    let mut trainer = Trainer::new(Mse, Sgd::new(0.01));
    let losses = [(); 5].map(|()| trainer.step(&mut model, &inputs, &targets).unwrap());
    assert_matches("unet", "losses", &widen(&losses));
    assert_trained("unet", &model.to_weights());
}
