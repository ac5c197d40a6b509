//! On one machine, the same seeds give the same bits.

use shapewise::prelude::*;
use shapewise::rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

network! {
    /// It has enough work in a batch to be shared among threads.
    struct Wide: Shape3<4, 16, 16> -> Shape1<3> {
        Conv<4, 16, 3, 3, Same>, Relu, MaxPool<4>, Flatten, Dropout<30>, Dense<256, 3>,
    }
}

/// The bytes of a model that was trained with these seeds.
fn trained(model_seed: u64, trainer_seed: u64) -> Vec<u8> {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut data: Vec<_> = (0..96).map(|index| (Tensor::zeros(), index % 3)).collect();
    data.iter_mut().for_each(|(x, _)| x.as_mut_slice().fill_with(|| generator.random()));
    let (mut model, mut bytes) = (Wide::init(model_seed), vec![0; Model::<Wide>::RAW_BYTES]);
    let mut trainer =
        Trainer::new(CrossEntropy, Adam::new(1e-2)).batch(48).epochs(2).seed(trainer_seed).progress(false);
    trainer.fit(&mut model, &data).unwrap();
    model.write_raw(&mut bytes).unwrap();
    bytes
}

#[test]
fn training_depends_on_its_two_seeds_alone() {
    let first = trained(1, 2);
    assert!(trained(9, 2) != first);
    assert!(trained(1, 9) != first);
    assert!(trained(1, 2) == first);
}

#[test]
#[cfg(feature = "threads")]
fn the_number_of_threads_changes_no_bit() {
    let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| trained(1, 2));
    let alone = on(1);
    assert!(on(2) == alone);
    assert!(on(5) == alone);
}
