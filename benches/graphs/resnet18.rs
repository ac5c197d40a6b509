//! ResNet-18 by hand, with timm's names. `run.py` builds it, and gives it one of three jobs.

use shapewise::prelude::*;

network! {
    struct Basic<const C: usize>(x) {
        conv1: Conv<C, C, 3, 3, Pad<1>, NoBias>, bn1: BatchNorm<C>, Relu,
        conv2: Conv<C, C, 3, 3, Pad<1>, NoBias>, bn2: BatchNorm<C>, Add(bn2, x), Relu,
    }

    struct Down<const IN: usize, const C: usize>(x) {
        conv1: Conv<IN, C, 3, 3, Pad<1>, STRIDE2, NoBias>, bn1: BatchNorm<C>, Relu,
        conv2: Conv<C, C, 3, 3, Pad<1>, NoBias>, bn2: BatchNorm<C>,
        downsample: (Conv<IN, C, 1, 1, STRIDE2, NoBias>, BatchNorm<C>)(x),
        Add(bn2, downsample), Relu,
    }

    struct ResNet18: Shape3<3, 224, 224> -> Shape1<1000> {
        conv1: Conv<3, 64, 7, 7, Pad<3>, STRIDE2, NoBias>, bn1: BatchNorm<64>, Relu, MaxPool<3, STRIDE2, Pad<1>>,
        layer1: (Basic<64>, Basic<64>),
        layer2: (Down<64, 128>, Basic<128>),
        layer3: (Down<128, 256>, Basic<256>),
        layer4: (Down<256, 512>, Basic<512>),
        GlobalAvgPool, fc: Dense<512, 1000>,
    }
}

fn main() -> Result<(), shapewise::Error> {
    let (mut model, job) = (Model::<ResNet18>::load("data/resnet18.safetensors")?, std::env::args().nth(1));
    let sample = Weights::open("data/resnet18.sample.safetensors")?;
    let x = Box::<Tensor3<3, 224, 224>>::try_from(&sample.values::<f32>("x").unwrap()[..])?;
    if job.as_deref() == Some("predict") {
        let errors = model.predict(&x) - Tensor1::try_from(&sample.values::<f32>("y").unwrap()[..])?;
        println!("{:e}", errors.iter().fold(0.0, |largest, error| error.abs().max(largest)));
        return Ok(());
    }
    let mut trainer = Trainer::new(CrossEntropy, Adam::new(1e-3)).freeze(ResNet18::conv1).freeze(ResNet18::bn1);
    trainer = trainer.freeze(ResNet18::layer1).freeze(ResNet18::layer2).freeze(ResNet18::layer3).freeze(ResNet18::layer4);
    if job.as_deref() == Some("all") {
        trainer = trainer.unfreeze();
    }
    let inputs = vec![*x; 32];
    for _ in 0..2 {
        println!("{}", trainer.step(&mut model, &inputs, &[7; 32])?);
    }
    Ok(())
}
