//! An actor's update in DDPG, and a manual step on a batch beside the trainer's. It prints microseconds.

#[expect(dead_code, reason = "the FMA limit is not needed")]
#[path = "../timing.rs"]
mod timing;

use shapewise::prelude::*;

const BATCH: usize = 256;

network! {
    struct Actor: Shape1<17> -> Shape1<6> { Dense<17, WIDTH>, Relu, Dense<WIDTH, WIDTH>, Relu, Dense<WIDTH, 6>, Tanh }

    struct Critic: (state: Shape1<17>, action: Shape1<6>) -> Shape1<1> {
        Concat(state, action), Dense<23, WIDTH>, Relu, Dense<WIDTH, WIDTH>, Relu, Dense<WIDTH, 1>,
    }
}

fn main() {
    let (mut actor, critic) = (Actor::init(1), Critic::init(2));
    let states: Vec<_> = (0..BATCH).map(|n| Tensor1::from_fn(|[index]| ((n * 17 + index) as f32).sin())).collect();
    let (mut acting, mut judging, mut gradients) = (BatchTape::new(), BatchTape::new(), Gradients::boxed());
    let (mut adam, raise_mean) = (Adam::new(1e-7), vec![Tensor1::from([-1.0 / BATCH as f32]); BATCH]);
    let update = timing::best(1, || {
        let actions = actor.forward_batch(&mut acting, &states).unwrap();
        let pairs: Vec<_> = states.iter().copied().zip(actions.outputs().iter().copied()).collect();
        let slopes = critic.forward_batch(&mut judging, &pairs).unwrap().input_gradients(&raise_mean).unwrap();
        actions.accumulate(&slopes.iter().map(|slope| slope.1).collect::<Vec<_>>(), &mut gradients).unwrap();
        adam.step(&mut actor, &mut gradients).unwrap();
    });

    let (targets, mut trainer) = (vec![Tensor1::filled(0.5); BATCH], Trainer::new(Mse, Adam::new(1e-7)));
    let manual = timing::best(1, || {
        let pass = actor.forward_batch(&mut acting, &states).unwrap();
        let (_, dy) = Mse.batch_loss_and_gradient(pass.outputs(), &targets).unwrap();
        pass.accumulate(&dy, &mut gradients).unwrap();
        adam.step(&mut actor, &mut gradients).unwrap();
    });
    println!("{update} {manual} {}", timing::best(1, || _ = trainer.step(&mut actor, &states, &targets).unwrap()));
}
