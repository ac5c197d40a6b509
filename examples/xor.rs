//! Learns exclusive or, one sample at a time, with a training loop that needs no heap.
//!
//! `cargo run --example xor`

use shapewise::prelude::*;

network! {
    struct Xor: Shape1<2> -> Shape1<1> { Dense<2, 4>, Sigmoid, Dense<4, 1>, Sigmoid }
}

fn main() -> Result<(), shapewise::Error> {
    let table = [([0.0, 0.0], [0.0]), ([0.0, 1.0], [1.0]), ([1.0, 0.0], [1.0]), ([1.0, 1.0], [0.0])];
    let table = table.map(|(x, y)| (Tensor1::from(x), Tensor1::from(y)));

    let mut model = Model::<Xor, f64>::new(123);
    let (mut tape, mut gradients, mut sgd) = (Tape::new(), Gradients::new(), Sgd::new(0.5));
    for epoch in 1..=5000 {
        let mut total = 0.0;
        for (x, y) in &table {
            let pass = model.forward(&mut tape, x);
            let (loss, dy) = Mse.loss_and_gradient(pass.output(), y);
            pass.backward(&dy, &mut gradients);
            sgd.step(&mut model, &mut gradients)?;
            total += loss;
        }
        if epoch % 1000 == 0 {
            println!("epoch {epoch}: loss {:.5}", total / 4.0);
        }
    }

    for (x, y) in &table {
        let output = model.predict(x)[0];
        println!("{} xor {} = {output:.3}", x[0], x[1]);
        assert!((output - y[0]).abs() < 0.1, "the network did not learn this row");
    }
    Ok(())
}
