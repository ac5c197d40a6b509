use shapewise::prelude::*;

network! { struct Net: Shape1<4> -> Shape1<3> { Dense<4, 3> } }

fn main() {
    let (mut model, mut tape, mut trainer) = (Net::init(1), Tape::new(), Trainer::new(Mse, Sgd::new(0.1)));
    let (x, y, wrong) = (Tensor1::<4>::zeros(), Tensor1::<3>::zeros(), Tensor1::<5>::zeros());

    model.predict(&wrong); // error
    model.step(&mut State::new(), &wrong); // error
    trainer.step(&mut model, &[wrong], &[y]); // error
    trainer.step(&mut model, &[x], &[wrong]); // error
    trainer.step(&mut model, &[x], &[2_usize]); // error
    trainer.fit(&mut model, &[(wrong, y)]); // error
    trainer.fit(&mut model, &[(x, wrong)]); // error
    Mse.loss_and_gradient(model.forward(&mut tape, &x).output(), &wrong); // error
    model.forward(&mut tape, &x).backward(&wrong, &mut Gradients::new()); // error

    network! { struct Twin: Shape1<4> -> Shape1<3> { fc: Dense<4, 3> } }
    model.layer(Twin::fc); // error
    trainer.freeze(Twin::fc).step(&mut model, &[x], &[y]); // error
}
