//! An agent learns to balance a pole on a cart, by policy gradients (REINFORCE) in a training loop of its own.
//!
//! `cargo run --release --example pole`

use shapewise::prelude::*;
use shapewise::rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

network! {
    /// From what the cart senses to the chances of pushing left and right.
    struct Policy: Shape1<4> -> Shape1<2> { Dense<4, 16>, Tanh, Dense<16, 2>, Softmax }
}

/// An episode that lasts this many steps, ten seconds, is a success.
const GOAL: usize = 500;
const EPISODES_A_ROUND: usize = 16;
/// How much less a step of survival counts for each step that it lies ahead.
const DISCOUNT: f32 = 0.99;

/// The cart's position and speed, and the pole's angle and spin.
type Senses = Tensor1<4>;

/// The cart and pole of Barto, Sutton and Anderson (1983) without friction, 20 ms after a push.
fn simulate(senses: Senses, action: usize) -> Senses {
    let (gravity, total_mass, pole_mass, half_length) = (9.8, 1.1, 0.1, 0.5);
    let ([_, speed, angle, spin], force) = (senses.into(), if action == 0 { -10.0 } else { 10.0 });
    let (sin, cos) = f32::sin_cos(angle);
    let push = (force + pole_mass * half_length * spin * spin * sin) / total_mass;
    let turning = (gravity * sin - cos * push) / (half_length * (4.0 / 3.0 - pole_mass * cos * cos / total_mass));
    let acceleration = push - pole_mass * half_length * turning * cos / total_mass;
    senses + 0.02 * Tensor1::<4>::from([speed, acceleration, spin, turning])
}

/// What the agent sensed and did until the pole fell, the cart left the track or the goal was reached.
fn play(policy: &Model<Policy>, generator: &mut Xoshiro256PlusPlus, explores: bool) -> Vec<(Senses, usize)> {
    let (mut senses, mut episode) = (Senses::from_fn(|_| generator.random_range(-0.05..0.05)), Vec::new());
    while episode.len() < GOAL && senses[0].abs() < 2.4 && senses[2].abs() < 12_f32.to_radians() {
        let chances = policy.predict(&senses);
        let action = if explores { usize::from(generator.random::<f32>() < chances[1]) } else { chances.argmax() };
        episode.push((senses, action));
        senses = simulate(senses, action);
    }
    episode
}

/// The discounted steps that an episode survives from `step` on.
fn reward(episode: &[(Senses, usize)], step: usize) -> f32 {
    1.0 - DISCOUNT.powi(episode.len().saturating_sub(step) as i32)
}

fn main() -> Result<(), shapewise::Error> {
    let (mut policy, mut generator) = (Model::<Policy>::new(1), Xoshiro256PlusPlus::seed_from_u64(1));
    let (mut tape, mut gradients, mut adam) = (Tape::new(), Gradients::new(), Adam::new(0.02).cosine_decay(100));

    for round in 1..=100 {
        let episodes: Vec<_> = (0..EPISODES_A_ROUND).map(|_| play(&policy, &mut generator, true)).collect();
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

    let successes = (0..100).filter(|_| play(&policy, &mut generator, false).len() == GOAL).count();
    println!("balanced for {GOAL} steps in {successes} of 100 new episodes");
    assert!(successes >= 90, "the agent did not learn to balance");
    Ok(())
}
