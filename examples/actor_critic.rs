//! An actor and a critic that share a trunk learn to balance a pole on a cart.
//!
//! `cargo run --release --example actor_critic`

#[path = "support/cart.rs"]
mod cart;

use cart::{DISCOUNT, GOAL, Senses, examine, play};
use shapewise::prelude::*;
use shapewise::rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

network! {
    /// From what the cart senses to the chances of pushing left and right, and to how long the pole will stay up.
    struct Agent: Shape1<4> -> (policy: Shape1<2>, value: Shape1<1>) {
        Dense<4, 32>, trunk: Tanh,
        Dense<32, 2>, policy: Softmax,
        value: Dense<32, 1>(trunk),
    }
}

const ROUNDS: usize = 150;
const EPISODES_A_ROUND: usize = 16;

/// The discounted steps that an episode survives from `step` on, from 0 to 1. One that reached the goal would go on.
fn reward(episode: &[(Senses, usize)], step: usize) -> f32 {
    if episode.len() == GOAL { 1.0 } else { 1.0 - DISCOUNT.powi((episode.len() - step) as i32) }
}

fn main() -> Result<(), shapewise::Error> {
    let (mut agent, mut generator) = (Agent::init(1), Xoshiro256PlusPlus::seed_from_u64(1));
    let (mut tape, mut gradients, mut adam) =
        (BatchTape::new(), Gradients::new(), Adam::new(0.02).cosine_decay(ROUNDS));

    for round in 1..=ROUNDS {
        let (mut seen, mut targets) = (Vec::new(), Vec::new());
        for _ in 0..EPISODES_A_ROUND {
            let episode = play(|senses| agent.predict(senses).0, &mut generator, true);
            for (step, &(senses, action)) in episode.iter().enumerate() {
                seen.push(senses);
                targets.push((action, Tensor1::from([reward(&episode, step)])));
            }
        }

        // The critic learns the reward. Each action becomes likelier as far as it beat what the critic expected.
        let pass = agent.forward_batch(&mut tape, &seen)?;
        let (_, mut dy) = (CrossEntropy, Scaled(0.25, Mse)).batch_loss_and_gradient(pass.outputs(), &targets)?;
        for (((dpolicy, _), (_, expected)), (_, reward)) in dy.iter_mut().zip(pass.outputs().iter()).zip(&targets) {
            *dpolicy *= reward[0] - expected[0];
        }
        pass.accumulate(&dy, &mut gradients)?;
        adam.step(&mut agent, &mut gradients)?;
        if round == 1 || round % 15 == 0 {
            println!("round {round}: the pole stays up for {} steps on average", seen.len() / EPISODES_A_ROUND);
        }
    }

    examine(|senses| agent.predict(senses).0, &mut generator);
    Ok(())
}
