//! An agent learns to balance a pole on a cart, by policy gradients (REINFORCE) in a training loop of its own.
//!
//! `cargo run --release --example pole`

#[path = "support/cart.rs"]
mod cart;

use cart::{DISCOUNT, GOAL, Senses, examine, play};
use shapewise::prelude::*;
use shapewise::rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

network! {
    /// From what the cart senses to the chances of pushing left and right.
    struct Policy: Shape1<4> -> Shape1<2> { Dense<4, 16>, Tanh, Dense<16, 2>, Softmax }
}

const EPISODES_A_ROUND: usize = 16;

/// The discounted steps that an episode survives from `step` on.
fn reward(episode: &[(Senses, usize)], step: usize) -> f32 {
    1.0 - DISCOUNT.powi(episode.len().saturating_sub(step) as i32)
}

fn main() -> Result<(), shapewise::Error> {
    let (mut policy, mut generator) = (Model::<Policy>::new(1), Xoshiro256PlusPlus::seed_from_u64(1));
    let (mut tape, mut gradients, mut adam) = (Tape::new(), Gradients::new(), Adam::new(0.02).cosine_decay(100));

    for round in 1..=100 {
        let episodes: Vec<_> =
            (0..EPISODES_A_ROUND).map(|_| play(|senses| policy.predict(senses), &mut generator, true)).collect();
        let steps: usize = episodes.iter().map(Vec::len).sum();
        for step in 0..GOAL {
            let alive = || episodes.iter().filter(|episode| step < episode.len());
            let usual = alive().map(|episode| reward(episode, step)).sum::<f32>() / alive().count() as f32;
            for episode in alive() {
                // Cross-entropy makes an action likelier. Scaling it does so only as far as the action beat the usual.
                let ((senses, action), advantage) = (&episode[step], reward(episode, step) - usual);
                let pass = policy.forward(&mut tape, senses);
                let (_, dy) = CrossEntropy.loss_and_gradient(pass.output(), action);
                pass.accumulate(&(dy * (advantage / steps as f32)), &mut gradients);
            }
        }
        adam.step(&mut policy, &mut gradients)?;
        if round == 1 || round % 10 == 0 {
            println!("round {round}: the pole stays up for {} steps on average", steps / EPISODES_A_ROUND);
        }
    }

    examine(|senses| policy.predict(senses), &mut generator);
    Ok(())
}
