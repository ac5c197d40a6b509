//! How the speed depends on threads, the number type, the interface and the instruction set. It prints ratios.

#[path = "support/networks.rs"]
mod networks;
#[path = "support/timing.rs"]
mod timing;

use networks::{CatOrDog, Cifar, Lenet, Perceptron, RATE, labels, tensors};
use shapewise::{InstructionSet, prelude::*};
use std::hint::black_box;
use timing::{best, fma_limit};

const BATCH: usize = 64;

fn on_one_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(work)
}

fn predict<N: Network, T: Real>(batch: usize) -> f64 {
    let (model, inputs, mut outputs) = (Model::<N, T>::boxed(1), tensors(batch), tensors(batch));
    best(batch, || model.predict_batch(black_box(&inputs), black_box(&mut outputs)))
}

/// Bare steps through some samples in order, and `fit` on the same samples.
fn step_and_fit<N: Network, T: Real>(samples: usize) -> [f64; 2]
where
    CrossEntropy: Loss<N::Output, usize, T>,
{
    let (mut model, data) = (Model::<N, T>::boxed(1), (tensors(samples), labels(samples)));
    let mut trainer = Trainer::new(CrossEntropy, Adam::new(RATE)).batch(BATCH).progress(false);
    let batches = || data.0.chunks(BATCH).zip(data.1.chunks(BATCH));
    let step = best(samples, || batches().for_each(|(x, y)| _ = trainer.step(&mut model, x, y).unwrap()));
    [step, best(samples, || _ = trainer.fit(&mut model, &data).unwrap())]
}

fn classifier<N: Network>(name: &str)
where
    CrossEntropy: Loss<N::Output, usize, f32> + Loss<N::Output, usize, f64>,
{
    let [step, fit] = on_one_thread(|| step_and_fit::<N, f32>(8 * BATCH));
    let ([_, tenfold], [double_step, _]) =
        on_one_thread(|| (step_and_fit::<N, f32>(80 * BATCH), step_and_fit::<N, f64>(8 * BATCH)));
    let (single, double) = on_one_thread(|| (predict::<N, f32>(256), predict::<N, f64>(256)));
    let (threaded_fit, threaded) = (step_and_fit::<N, f32>(8 * BATCH)[1], predict::<N, f32>(256));
    let ratios =
        [fit / threaded_fit, single / threaded, fit / step, 10.0 * tenfold / fit, double_step / step, double / single];
    println!("| {name} |{}", ratios.map(|ratio| format!(" {ratio:.2} |")).concat());
}

network! { struct WideDense: Shape1<512> -> Shape1<512> { Dense<512, 512>, Dense<512, 512> } }
network! { struct WideConv: Shape3<64, 28, 28> -> Shape3<64, 20, 20> { Conv<64, 64, 5, 5>, Conv<64, 64, 5, 5> } }
network! {
    struct Normalised: Shape3<1, 48, 48> -> Shape1<2> {
        Conv<1, 16, 5, 5, Same>, BatchNorm<16>, Relu, MaxPool<2>, Conv<16, 32, 3, 3, Same>, BatchNorm<32>, Relu, MaxPool<2>,
        Conv<32, 64, 3, 3, Same>, BatchNorm<64>, Relu, GlobalAvgPool, Dense<64, 2>,
    }
}

fn share_of_limit<N: Network>(name: &str, batch: usize, limit: f64) {
    let rate = N::DESCRIPTION.multiply_adds as f64 / on_one_thread(|| predict::<N, f32>(batch));
    println!("{name}: {:.0}% of the FMA limit of {:?}", 100.0 * rate / limit, InstructionSet::current());
}

fn main() {
    let threads = rayon::current_num_threads();
    println!(
        "| Network | `fit` on {threads} threads | 256 predictions on {threads} | `fit` / `step` | 10x the samples | f64 / f32, training | Prediction |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    classifier::<CatOrDog>("seedcnn");
    classifier::<Perceptron>("mlp");
    classifier::<Lenet>("lenet");
    classifier::<Cifar>("cifar");
    classifier::<Normalised>("three convolutions with batch norm");

    InstructionSet::Avx2.hold();
    let level = fearless_simd::Level::new();
    #[cfg(target_arch = "x86_64")]
    let level = level.as_avx2().map_or(level, fearless_simd::Level::Avx2);
    share_of_limit::<WideDense>("\nDense<512, 512>, 64 samples", BATCH, fma_limit(level));
    share_of_limit::<WideConv>("Conv<64, 64, 5, 5>, one sample", 1, fma_limit(level));
}
