//! Classifies pictures with a model in flash, learns a new task on the device, and keeps what it learned.
#![no_std]
#![no_main]

use cortex_m_semihosting::hprintln;
use firmware::inputs::{Sample, capture};
use firmware::networks::{CatOrDog, Trunk};
use firmware::{agrees, board, built};
use shapewise::prelude::*;

static MODEL: Model<CatOrDog> = include_model!(CatOrDog, built!("CatOrDog.bin"));
static TRUNK: Model<Trunk> = include_model!(Trunk, built!("Trunk.bin"));

/// Sneakers and ankle boots, which the model was trained to tell apart.
static KNOWN: &[Sample] = include_bytes!(built!("known.pictures")).as_chunks().0;
/// Shoes that point left or right. The model has only seen them point left.
static NEW: &[Sample] = include_bytes!(built!("new.pictures")).as_chunks().0;

network! { struct Head: Shape1<100> -> Shape1<2> { LayerNorm<100, NoAffine>, Dense<100, 2>, Softmax } }

// The head, its tape and gradients, and Adam's two averages.
const _: () = assert!(3 * Head::PARAMETER_BYTES + Head::TRAINING_BYTES <= 8 << 10);

type Picture = Tensor3<1, 100, 100>;

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut picture = Picture::zeros();
    classify(&mut picture);

    let (lessons, exam) = NEW.split_at(NEW.len() / 2);
    let mut head = Model::<Head>::new(123);
    learn(&mut head, lessons, &mut picture);

    // The array stands in for a page of flash, which reads as 0xff while it is erased.
    let (mut page, mut restored) = ([0xff; Model::<Head>::RAW_BYTES], Model::<Head>::new(0));
    assert!(restored.read_raw(&page).is_err());
    head.write_raw(&mut page).expect("the page is large enough");
    restored.read_raw(&page).expect("the page is whole");
    assert!(restored == head);

    let right = exam.iter().filter(|sample| {
        let class = capture(sample, &mut picture);
        restored.predict(&features(&picture)).argmax() == class
    });
    let right = right.count();
    hprintln!("the restored head is right on {} of {} pictures that it has not seen", right, exam.len());
    assert!(right * 10 >= exam.len() * 8);
    hprintln!("RAM beside the picture: {} bytes", board::ram_bytes() - size_of::<Picture>());
    board::finish()
}

/// `predict` keeps its workspace on the stack. Inlined into `main`, it would stay there under everything else.
#[inline(never)]
fn classify(picture: &mut Picture) {
    let mut right = 0;
    for (sample, desktop) in KNOWN.iter().zip(include_bytes!(built!("CatOrDog.outputs")).chunks(8)) {
        let class = capture(sample, picture);
        let odds = MODEL.predict(picture);
        assert!(agrees(odds.as_slice(), desktop, 1e-5));
        right += usize::from(odds.argmax() == class);
    }
    hprintln!("CatOrDog is right on {} of {} pictures, and within 1e-5 of the desktop", right, KNOWN.len());
    assert!(right * 10 >= KNOWN.len() * 8);
}

/// The trunk is frozen by staying in flash: it only predicts, so it needs no tape and no gradients.
#[inline(never)]
fn features(picture: &Picture) -> Tensor1<100> {
    TRUNK.predict(picture)
}

fn learn(head: &mut Model<Head>, samples: &[Sample], picture: &mut Picture) {
    let (mut tape, mut gradients, mut adam) = (Tape::new(), Gradients::new(), Adam::new(1e-2).inline::<Head, f32>());
    let losses = [1, 2, 3, 4, 5, 6].map(|epoch| {
        let mut mean = 0.0;
        for sample in samples {
            let class = capture(sample, picture);
            let pass = head.forward(&mut tape, &features(picture));
            let (loss, dy) = CrossEntropy.loss_and_gradient(pass.output(), &class);
            pass.accumulate(&dy, &mut gradients);
            adam.step(head, &mut gradients).unwrap();
            mean += loss / samples.len() as f32;
        }
        hprintln!("epoch {}: loss {:.4}", epoch, mean);
        mean
    });
    assert!(losses[5] < losses[0] / 2.0);
}
