//! The desktop's part: trains the models, saves them for flash, and records what they predict here.

#[path = "src/shared/mod.rs"]
mod shared;

use shapewise::prelude::*;
use shared::inputs::{SIDE, Sample, capture, sawtooth};
use shared::networks::*;
use std::{env, error::Error, fs, path::PathBuf};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const DATA: &str = "../data/fashion";

fn main() -> Result {
    println!("cargo::rustc-link-arg=-Tlink.x");
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=memory.x");
    println!("cargo::rerun-if-changed={DATA}");

    classifier()?;
    sine()?;
    untrained::<Million>()?;
    untrained::<WideDense>()?;
    untrained::<UnevenDense>()?;
    untrained::<WideConv>()?;
    untrained::<PaddedConv>()?;
    untrained::<PointwiseConv>()?;
    untrained::<NormedConv>()?;
    untrained::<SignalConv>()
}

fn built(name: &str) -> PathBuf {
    PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join(name)
}

/// Saves a model for `include_model!`, and its outputs for the device to compare with.
fn save<N: Network>(model: &Model<N>, inputs: &[Tensor<N::Input>]) -> Result {
    model.save_raw(built(&format!("{}.bin", N::NAME)))?;
    let outputs = inputs.iter().flat_map(|x| model.predict(x).as_slice().to_vec());
    Ok(fs::write(built(&format!("{}.outputs", N::NAME)), outputs.flat_map(f32::to_le_bytes).collect::<Vec<_>>())?)
}

fn untrained<N: Network>() -> Result {
    save(&N::init(1), &[sawtooth()])
}

fn sine() -> Result {
    let angles = (0..256_u16).map(|step| f32::from(step) / 256.0 * std::f32::consts::TAU);
    let data: Vec<_> = angles.map(|x| (Tensor1::from([x]), Tensor1::from([x.sin()]))).collect();
    let mut model = Sine::init(1);
    Trainer::new(Mse, Adam::new(1e-2).cosine_decay(1600)).batch(16).epochs(100).fit(&mut model, &data)?;
    model.save(built("Sine.safetensors"))?;
    save(&model, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(|x| Tensor1::from([x])))
}

fn classifier() -> Result {
    let (training, test) = (samples("train")?, samples("test")?);
    let (shown, mut new) = (&test[..64], test[64..192].to_vec());
    let enlarge = |sample| {
        let mut picture = Tensor3::zeros();
        let class = capture(sample, &mut picture);
        (picture, class)
    };
    let (mut model, training) = (CatOrDog::init(123), training.iter().map(enlarge).collect::<Vec<_>>());
    Trainer::new(CrossEntropy, Adam::new(1e-2)).batch(8).epochs(20).fit(&mut model, &training)?;
    save(&model, &shown.iter().map(|sample| enlarge(sample).0).collect::<Vec<_>>())?;

    let mut trunk = Trunk::init(0);
    assert!(trunk.load_partial(&model.to_weights())?.missing.is_empty());
    trunk.save_raw(built("Trunk.bin"))?;
    fs::write(built("known.pictures"), shown.as_flattened())?;

    // The new task is to tell whether a picture is mirrored.
    for (index, [class, pixels @ ..]) in new.iter_mut().enumerate() {
        *class = (index % 2) as u8;
        if *class == 1 {
            pixels.chunks_mut(SIDE).for_each(<[u8]>::reverse);
        }
    }
    Ok(fs::write(built("new.pictures"), new.as_flattened())?)
}

/// Reads the `train` or `test` part of the sneakers and ankle boots.
fn samples(part: &str) -> Result<Vec<Sample>> {
    let data = Idx::<Shape1<{ SIDE * SIDE }>>::open(
        format!("{DATA}/{part}-images.idx.gz"),
        format!("{DATA}/{part}-labels.idx"),
    )?;
    let mut pixels: Tensor1<{ SIDE * SIDE }> = Tensor::zeros();
    let sample = |(index, &class)| {
        data.input(index, &mut pixels);
        std::array::from_fn(|at| if at == 0 { class as u8 } else { (pixels[at - 1] * 255.0).round() as u8 })
    };
    Ok(data.labels().iter().enumerate().map(sample).collect())
}
