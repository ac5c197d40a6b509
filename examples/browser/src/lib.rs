//! Learns to tell two colours of point apart. `index.html` calls the exported functions and does the drawing.

use shapewise::prelude::*;
use std::cell::RefCell;

network! {
    /// The chance that a place is orange. Both coordinates run from -1 to 1.
    struct Colour: Shape1<2> -> Shape1<1> { Dense<2, 32>, Relu, Dense<32, 32>, Relu, Dense<32, 1>, Sigmoid }
}

struct Lesson {
    model: Box<Model<Colour>>,
    trainer: Trainer<BinaryCrossEntropy, shapewise::optimizer::Moments<false>>,
    points: Vec<(Tensor1<2>, Tensor1<1>)>,
    field: Vec<Tensor1<1>>,
}

impl Lesson {
    fn new(seed: u64) -> Self {
        let trainer = Trainer::new(BinaryCrossEntropy, Adam::new(3e-3)).batch(32).epochs(1).seed(seed);
        Self { model: Colour::init(seed), trainer, points: Vec::new(), field: Vec::new() }
    }
}

thread_local!(static LESSON: RefCell<Lesson> = RefCell::new(Lesson::new(0)));

/// Forgets the points, and starts from new weights.
#[unsafe(no_mangle)]
pub extern "C" fn restart(seed: u32) {
    LESSON.set(Lesson::new(seed.into()));
}

/// Adds a point to learn from. Its colour is 0 for blue and 1 for orange.
#[unsafe(no_mangle)]
pub extern "C" fn add_point(x: f32, y: f32, colour: f32) {
    LESSON.with_borrow_mut(|lesson| lesson.points.push(([x, y].into(), [colour].into())));
}

/// Trains for one epoch and returns its loss, or NaN if there is nothing to learn from.
#[unsafe(no_mangle)]
pub extern "C" fn train() -> f64 {
    let history = LESSON.with_borrow_mut(|Lesson { model, trainer, points, .. }| trainer.fit(model, points));
    history.map_or(f64::NAN, |history| history.epochs[0].loss)
}

/// The chance that one place is orange.
#[unsafe(no_mangle)]
pub extern "C" fn predict(x: f32, y: f32) -> f32 {
    LESSON.with_borrow(|lesson| lesson.model.predict(&[x, y].into())[0])
}

/// Predicts for each pixel of a square, row by row. The numbers last until the next call of this or of `restart`.
#[unsafe(no_mangle)]
pub extern "C" fn field(side: usize) -> *const f32 {
    let centre = |pixel: usize| (2 * pixel + 1) as f32 / side as f32 - 1.0;
    let places: Vec<_> = (0..side * side).map(|pixel| [centre(pixel % side), centre(pixel / side)].into()).collect();
    LESSON.with_borrow_mut(|Lesson { model, field, .. }| {
        field.resize(places.len(), Tensor::zeros());
        model.predict_batch(&places, field);
        field.as_ptr().cast()
    })
}

/// Whether this build uses SIMD.
#[unsafe(no_mangle)]
pub extern "C" fn uses_simd() -> bool {
    cfg!(target_feature = "simd128")
}
