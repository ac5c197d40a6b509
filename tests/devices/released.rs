//! Files in version 1 of the raw format. Devices in the field hold such bytes, so never make these files again.
//!
//! For a new version, add the files of `cargo test --test devices -- --ignored --nocapture make_files` under new names.

use shapewise::prelude::*;
use std::f32::consts::TAU;

network! { struct Sine: Shape1<1> -> Shape1<1> { Dense<1, 16>, Relu, Dense<16, 16>, Relu, Dense<16, 1> } }

network! {
    /// Every layer, because its name enters the fingerprint and its tensors have an order in memory.
    struct Everything: Shape3<2, 9, 9> -> Shape1<2> {
        Standardize<2>, Conv<2, 4, 3, 2, Same, Stride<1, 2>, Groups<2>>, BatchNorm<4>, MaxPool<2, CeilMode>,
        Residual<(Conv<4, 4, 2, 2, Pad<1>, Dilation<2>, Groups<4>, NoBias>, Relu), Conv<4, 4, 1, 1>>,
        AvgPool<2, Pad<1>, ExcludePad>, MaxPool2d<1, 1>, AvgPool2d<1, 1>, Flatten, Identity,
        Reshape<Shape2<6, 4>>, ChannelsFirst, Conv1d<4, 3, 2>, MaxPool1d<2>, AvgPool1d<1>, ChannelsLast, GlobalAvgPool,
        Conv1d<2, 3, 2, Causal>, Rnn<3, 2>, Gru<2, 3>, Lstm<3, 2>, Dense<2, 3>, LayerNorm<3, Epsilon<1, 1000>>,
        Dropout<10>, Sigmoid, Tanh, Relu6, LeakyRelu, Elu, Swish, Gelu, GeluTanh, HardSigmoid, HardSwish,
        Dense<3, 2, NoBias>, LogSoftmax, Softmax,
    }
}

static SINE: Model<Sine> = include_model!(Sine, "../../examples/data/sine.bin");
static SINGLE: Model<Everything> = include_model!(Everything, "everything.bin");
static DOUBLE: Model<Everything, f64> = include_model!(Everything, f64, "everything_f64.bin");

/// A model whose numbers count up through its tensors, by name and then in PyTorch's order.
fn counting<N: Network, T: Real>() -> Box<Model<N, T>> {
    let (names, mut weights, mut numbers) = (N::init(0).to_weights(), Weights::new(), (1_u16..).map(f32::from));
    let mut sorted: Vec<&str> = names.names().collect();
    sorted.sort_unstable();
    for name in sorted {
        let shape = names.shape(name).unwrap();
        weights.insert(name, shape, &numbers.by_ref().take(shape.iter().product()).collect::<Vec<_>>()).unwrap();
    }
    Model::from_weights(&weights).unwrap()
}

fn waves() -> Vec<(Tensor1<1>, Tensor1<1>)> {
    (0..256_u16).map(|step| f32::from(step) / 256.0 * TAU).map(|x| ([x].into(), [x.sin()].into())).collect()
}

#[test]
fn released_files_are_included_with_every_number_in_its_place() {
    assert_eq!(SINGLE, *counting());
    assert_eq!(DOUBLE, *counting());
}

#[test]
fn released_files_are_read() {
    let (mut single, mut double) = (Everything::init(0), Model::<Everything, f64>::boxed(0));
    single.read_raw(include_bytes!("everything.bin")).unwrap();
    double.read_raw(include_bytes!("everything_f64.bin")).unwrap();
    assert_eq!((single, double), (counting(), counting()));
}

/// Large dense layers have an order of their own. Their files would be large, so checksums stand in for them.
#[test]
fn the_order_of_a_dense_layer_is_as_released_on_both_sides_of_the_limit() {
    network! { struct Rows: Shape1<96> -> Shape1<128> { Dense<96, 128> } }
    network! { struct Panels: Shape1<97> -> Shape1<127> { Dense<97, 127> } }
    fn checksum<N: Network>() -> u32 {
        let mut page = vec![0; Model::<N>::RAW_BYTES];
        counting::<N, f32>().write_raw(&mut page).unwrap();
        u32::from_le_bytes(page[16..20].try_into().unwrap())
    }
    assert_eq!([checksum::<Rows>(), checksum::<Panels>()], [0xd46b_5e7d, 0xe727_b4c1]);
}

#[test]
fn a_released_model_still_predicts_what_it_learned() {
    waves().iter().for_each(|(x, y)| assert!((SINE.predict(x)[0] - y[0]).abs() < 0.1, "at {x:?}"));
}

#[test]
fn a_network_without_parameters_is_a_header_alone() {
    network! { struct Bare: Shape1<2> -> Shape1<2> { Softmax } }
    let mut page = [0; 20];
    Model::<Bare>::new(0).write_raw(&mut page).unwrap();
    assert_eq!(Model::<Bare>::from_raw::<0>(&page), Model::new(0));
}

#[test]
#[ignore = "makes the files for a new version of the format"]
fn make_files() -> Result<(), shapewise::Error> {
    let (folder, mut sine) = (std::path::Path::new(env!("CARGO_TARGET_TMPDIR")), Sine::init(1));
    println!("writing to {}", folder.display());
    Trainer::new(Mse, Adam::new(1e-2).cosine_decay(4800)).batch(16).epochs(300).fit(&mut sine, &waves())?;
    sine.save_raw(folder.join("sine.bin"))?;
    counting::<Everything, f32>().save_raw(folder.join("everything.bin"))?;
    counting::<Everything, f64>().save_raw(folder.join("everything_f64.bin"))
}
