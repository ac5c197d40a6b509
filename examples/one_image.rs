//! Learns a single picture by heart: the smallest check that a whole convolutional network learns.
//!
//! ```sh
//! cargo run --release --example one_image               # a bundled ankle boot
//! cargo run --release --example one_image -- photo.jpg  # your own picture, as the second class
//! ```

use shapewise::{Error, prelude::*};

network! {
    struct CatOrDog: Shape3<1, 100, 100> -> Shape1<2> {
        Conv<1, 4, 5, 5, STRIDE4>, Sigmoid, MaxPool<2>,
        Conv<4, 4, 2, 2>, Sigmoid, MaxPool<2>,
        Conv<4, 2, 2, 2, STRIDE2>, Sigmoid, Flatten,
        Dense<8, 10>, Sigmoid, Dense<10, 10>, Sigmoid, Dense<10, 2>, Softmax,
    }
}

/// The first of the bundled pictures, and its class.
fn bundled_shoe() -> Result<(Tensor3<1, 100, 100>, usize), Error> {
    let dir = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/data/fashion");
    let shoes = Idx::<Shape3<1, 28, 28>>::open(dir.join("test-images.idx.gz"), dir.join("test-labels.idx"))?;
    let mut picture = Tensor3::zeros();
    shoes.resized().input(0, &mut picture);
    Ok((picture, shoes.labels()[0]))
}

fn main() -> Result<(), Error> {
    let ((picture, class), [first, second]) = match std::env::args_os().nth(1) {
        Some(path) => ((open_image(path)?, 1), ["other", "yours"]),
        None => (bundled_shoe()?, ["sneaker", "ankle boot"]),
    };
    let mut model = CatOrDog::init(123);
    let mut trainer = Trainer::new(CrossEntropy, Sgd::new(0.5));
    for epoch in 1..=1000 {
        let odds = model.predict(&picture);
        let cost = trainer.step(&mut model, &[picture], &[class])?;
        if epoch <= 5 || epoch % 100 == 0 {
            let [a, b] = [100.0 * odds[0], 100.0 * odds[1]];
            println!("epoch {epoch:4}: {a:6.2}% {first}, {b:6.2}% {second}, cost {cost:.6}");
        }
    }
    Ok(())
}
