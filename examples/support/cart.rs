//! A pole on a cart, which an agent pushes left or right.

use shapewise::prelude::*;
use shapewise::rand::{RngExt, rngs::Xoshiro256PlusPlus};

/// An episode that lasts this many steps, ten seconds, is a success.
pub const GOAL: usize = 500;
/// How much less a step of survival counts for each step that it lies ahead.
pub const DISCOUNT: f32 = 0.99;

/// The cart's position and speed, and the pole's angle and spin.
pub type Senses = Tensor1<4>;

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

/// What an agent sensed and did until the pole fell, the cart left the track or the goal was reached.
///
/// `policy` gives the chances of the two pushes. Unless the agent `explores`, it takes the likelier.
pub fn play(
    policy: impl Fn(&Senses) -> Tensor1<2>,
    generator: &mut Xoshiro256PlusPlus,
    explores: bool,
) -> Vec<(Senses, usize)> {
    let (mut senses, mut episode) = (Senses::from_fn(|_| generator.random_range(-0.05..0.05)), Vec::new());
    while episode.len() < GOAL && senses[0].abs() < 2.4 && senses[2].abs() < 12_f32.to_radians() {
        let chances = policy(&senses);
        let action = if explores { usize::from(generator.random::<f32>() < chances[1]) } else { chances.argmax() };
        episode.push((senses, action));
        senses = simulate(senses, action);
    }
    episode
}

/// Plays 100 new episodes, of which 90 must reach the goal.
pub fn examine(policy: impl Fn(&Senses) -> Tensor1<2>, generator: &mut Xoshiro256PlusPlus) {
    let successes = (0..100).filter(|_| play(&policy, generator, false).len() == GOAL).count();
    println!("balanced for {GOAL} steps in {successes} of 100 new episodes");
    assert!(successes >= 90, "the agent did not learn to balance");
}
