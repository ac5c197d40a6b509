//! Everything else that users call, on small and large inputs.

#[path = "support/networks.rs"]
mod networks;

use criterion::{Criterion, criterion_main};
use networks::{CatOrDog, Cifar, Lenet, RATE, Xor, labels, tensors};
use shapewise::prelude::*;
use std::{hint::black_box, time::Duration};

network! { struct Large: Shape1<2048> -> Shape1<10> { Dense<2048, 2048>, Relu, Dense<2048, 10> } }
network! { struct Amp: Shape1<1> -> Shape1<1> { Lstm<1, 32>, Dense<32, 1> } }
network! {
    struct Causal3: Shape1<1> -> Shape1<1> {
        Conv1d<1, 16, 3, Causal>, Tanh, Conv1d<16, 16, 3, Causal, Dilation<8>>, Tanh, Dense<16, 1>,
    }
}

network! {
    struct Gated<const DILATION: usize>(x) {
        both: Conv1d<16, 32, 3, Causal, Dilation<DILATION>>, Slice<0, 16>, value: Tanh, Slice<16, 32>(both), gate: Sigmoid,
        Mul(value, gate), mixed: Dense<16, 16>, Add(mixed, x),
    }
}
network! { struct WaveNet: Shape1<1> -> Shape1<1> { Dense<1, 16>, Gated<1>, Gated<4>, Gated<16>, Dense<16, 1> } }

fn time<R>(criterion: &mut Criterion, name: &str, mut call: impl FnMut() -> R) {
    criterion.bench_function(name, |bench| bench.iter(&mut call));
}

fn tensor<const N: usize>(criterion: &mut Criterion) {
    let [a, mut b] = [(); 2].map(|()| Tensor2::<N, N>::boxed_from_fn(|[row, column]| (row + 2 * column) as f32));
    time(criterion, &format!("tensor {N}x{N}/matmul"), || black_box(&a).matmul_into(black_box(&*a), &mut b));
    time(criterion, &format!("tensor {N}x{N}/transpose"), || *black_box(&mut *b) = black_box(&a).transpose());
    time(criterion, &format!("tensor {N}x{N}/add"), || *black_box(&mut *b) += black_box(&*a));
    time(criterion, &format!("tensor {N}x{N}/sum"), || black_box(&a).sum());
    time(criterion, &format!("tensor {N}x{N}/argmax"), || black_box(&a).argmax());
}

fn manual<N: Network>(criterion: &mut Criterion, name: &str) {
    let (mut model, x, y) = (N::init(1), tensors(1), tensors(1));
    let (mut workspace, mut tape, mut gradients, mut sgd) =
        (Workspace::boxed(), Tape::boxed(), Gradients::boxed(), Sgd::new(RATE));
    time(criterion, &format!("{name}/predict_with"), || {
        black_box(&model).predict_with(&mut workspace, black_box(&x[0]))
    });
    time(criterion, &format!("{name}/manual step"), || {
        let pass = model.forward(&mut tape, black_box(&x[0]));
        let (_, dy) = Mse.loss_and_gradient(pass.output(), &y[0]);
        pass.accumulate(&dy, &mut gradients);
        sgd.step(&mut model, &mut gradients).unwrap();
    });
    let (mut tape, inputs, targets) = (BatchTape::new(), tensors(64), tensors(64));
    time(criterion, &format!("{name}/manual step on 64"), || {
        let pass = model.forward_batch(&mut tape, black_box(&inputs)).unwrap();
        let (_, dy) = Mse.batch_loss_and_gradient(pass.outputs(), &targets).unwrap();
        pass.accumulate(&dy, &mut gradients).unwrap();
        sgd.step(&mut model, &mut gradients).unwrap();
    });
    let bytes = model.to_bytes().unwrap();
    time(criterion, &format!("{name}/init"), || N::init(black_box(1)));
    time(criterion, &format!("{name}/to_bytes"), || model.to_bytes().unwrap());
    time(criterion, &format!("{name}/from_bytes"), || Model::<N>::from_bytes(&bytes).unwrap());
    time(criterion, &format!("{name}/parameters"), || model.parameters());
}

fn whole_job<N: Network>(criterion: &mut Criterion, name: &str)
where
    CrossEntropy: Loss<N::Output, usize>,
{
    let (mut model, data) = (N::init(1), (tensors(512), labels(512)));
    let mut trainer = Trainer::new(CrossEntropy, Adam::new(RATE)).progress(false);
    time(criterion, &format!("{name}/evaluate 512"), || trainer.evaluate(&model, &data).unwrap());
    time(criterion, &format!("{name}/fit 512"), || trainer.fit(&mut model, &data).unwrap());
    let mut trainer = trainer.augment(Augment::new().flip().shift(2));
    time(criterion, &format!("{name}/fit 512, augmented"), || trainer.fit(&mut model, &data).unwrap());
}

fn stream<N: Network>(criterion: &mut Criterion, name: &str) {
    let (model, mut state, inputs, mut outputs) = (N::init(1), State::boxed(), tensors(256), tensors(256));
    time(criterion, &format!("{name}/256 steps"), || {
        model.steps(&mut state, black_box(&inputs), black_box(&mut outputs))
    });
}

fn picture(criterion: &mut Criterion, width: u32, height: u32) {
    let mut file = std::io::Cursor::new(Vec::new());
    let pixel = |x: u32, y: u32| image::Rgb([x as u8, y as u8, (x * y / 64) as u8]);
    image::RgbImage::from_fn(width, height, pixel).write_to(&mut file, image::ImageFormat::Jpeg).unwrap();
    let decode = || Preprocessing::new().decode::<Shape3<1, 100, 100>, f32>(file.get_ref()).unwrap();
    time(criterion, &format!("picture/{width}x{height} JPEG"), decode);
}

fn interfaces() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().unwrap();
    let quick =
        Criterion::default().warm_up_time(Duration::from_millis(50)).measurement_time(Duration::from_millis(200));
    let criterion = &mut quick.sample_size(10).nresamples(2000).configure_from_args();
    tensor::<4>(criterion);
    tensor::<256>(criterion);
    manual::<Xor>(criterion, "xor");
    manual::<Lenet>(criterion, "lenet");
    manual::<WaveNet>(criterion, "gated blocks");
    manual::<Large>(criterion, "17 MB");
    whole_job::<CatOrDog>(criterion, "seedcnn");
    whole_job::<Cifar>(criterion, "cifar");
    stream::<Amp>(criterion, "lstm");
    stream::<Causal3>(criterion, "causal convolutions");
    stream::<WaveNet>(criterion, "gated blocks");
    picture(criterion, 128, 128);
    picture(criterion, 4000, 3000);
}

criterion_main!(interfaces);
