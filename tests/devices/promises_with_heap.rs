//! The shuffles that a seed gives on every target. The firmware and the browser compile this file too.
//!
//! The orders come from the published definitions of the generator and of the shuffle, worked through in Python.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use shapewise::prelude::*;

network! { struct Line: Shape1<1> -> Shape1<2> { Dense<1, 2> } }

/// Ten samples, each of which remembers the turn on which it was last read.
#[derive(Default)]
struct Watched {
    reads: AtomicUsize,
    turns: [AtomicUsize; 10],
}

impl Dataset<Shape1<1>> for Watched {
    type Target = usize;

    fn len(&self) -> usize {
        self.turns.len()
    }

    fn input(&self, index: usize, into: &mut Tensor1<1>) {
        self.turns[index].store(self.reads.fetch_add(1, Relaxed), Relaxed);
        into[0] = 1.0;
    }

    fn target(&self, _: usize) -> &usize {
        &0
    }
}

#[cfg_attr(test, test)]
pub fn split_order() {
    let data = Watched::default();
    let [train, test] = split(&data, 0.3, 123).unwrap();
    assert_eq!(train.indices(), [8, 1, 2, 4, 9, 0, 3]);
    assert_eq!(test.indices(), [5, 7, 6]);
}

#[cfg_attr(test, test)]
pub fn epoch_order() {
    let (mut model, data) = (Model::<Line>::new(0), Watched::default());
    let mut trainer = Trainer::new(CrossEntropy, Sgd::new(0.1)).batch(1).epochs(1).seed(123).progress(false);
    for promised in [[1, 8, 9, 2, 6, 5, 4, 3, 7, 0], [3, 4, 8, 6, 5, 9, 7, 0, 1, 2]] {
        trainer.fit(&mut model, &data).unwrap();
        let mut order: [usize; 10] = core::array::from_fn(|index| index);
        order.sort_unstable_by_key(|&index| data.turns[index].load(Relaxed));
        assert_eq!(order, promised);
    }
}
