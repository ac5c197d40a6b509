//! Checking a hand-written backward pass against finite differences.

use crate::layer::{Context, Description, Memory, Role, Trainable};
use crate::network::{each_trained, run};
use crate::{Error, Loss, Model, Network, Tensor, TensorShape};
use alloc::{string::ToString, vec, vec::Vec};
use core::fmt::Display;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

/// The most numbers of one tensor that are checked.
const PER_TENSOR: usize = 200;

/// Compares the gradients of a network's parameters and input with finite differences, in `f64`.
///
/// To check a layer, put it in a network of its own. The weights and inputs are drawn from `seed`. The batch is three
/// sequences of different lengths, in training. Of a large tensor, 200 numbers are checked.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape3<2, 5, 4> -> Shape3<3, 2, 1> { Conv<2, 3, 2, 3, Stride<2>>, Swish } }
/// shapewise::check_gradients::<Net>(1)?;
/// # Ok::<(), shapewise::Error>(())
/// ```
///
/// # Errors
/// With the first number whose two gradients differ by more than a part in 100,000.
pub fn check_gradients<N: Network>(seed: u64) -> Result<(), Error> {
    let passes = Passes {
        network: N::DESCRIPTION,
        memory: const { run::memory::<N, N::Input>() },
        forward: run::forward::<N, f64>,
        backward: run::backward::<N, f64>,
    };
    passes.check(Model::<N, f64>::boxed(seed).block_mut(), seed)
}

/// A network without its type, so that the check is compiled once.
#[expect(clippy::type_complexity, reason = "they are the signatures in `run`")]
struct Passes {
    network: &'static Description,
    memory: Memory,
    forward: fn(&[f64], &[f64], &mut [f64], &mut [f64], &mut [f64], Context),
    backward: fn(Trainable<f64>, [&[f64]; 3], Option<&mut [f64]>, &mut [f64], Context),
}

impl Passes {
    fn check(&self, block: &mut [f64], seed: u64) -> Result<(), Error> {
        let Self { network, memory: needs, .. } = *self;
        let steps: &[usize] = if needs.state > 0 { &[3, 3, 2, 2, 2, 1] } else { &[3] };
        let (samples, mut generator) = (steps.iter().sum(), Xoshiro256PlusPlus::seed_from_u64(!seed));
        let context = Context { sequences: steps[0], steps, ..Context::training(samples, seed) };
        let mut random = || generator.random_range(-1.0..1.0);

        // Moving the weights off their usual start lets no factor of 1 or term of 0 hide a mistake.
        each_trained(network, |place| block[place] += 0.1 * random());
        let [mut x, dy] = [network.input, network.output]
            .map(|dims| (0..samples * dims.len()).map(|_| random()).collect::<Vec<f64>>());

        // Memory that a layer must overwrite starts as NaN. The loss is the dot product of y and dy.
        let (mut y, mut memory) = (vec![f64::NAN; dy.len()], vec![f64::NAN; needs.to_train(samples)]);
        let forward = |block: &[f64], x: &[f64], y: &mut [f64], memory: &mut [f64]| {
            (self.forward)(block, x, y, &mut vec![0.0; steps[0] * needs.state], memory, context);
            y.iter().zip(&dy).map(|(y, dy)| y * dy).sum::<f64>()
        };
        forward(block, &x, &mut y, &mut memory);
        // Gradients start as ones, to catch a layer that overwrites them.
        let (mut dx, mut gradient) = (vec![f64::NAN; x.len()], vec![1.0; block.len()]);
        (self.backward)(Trainable::new(block, &mut gradient), [&x, &y, &dy], Some(&mut dx), &mut memory, context);

        let mut result = Ok(());
        network.each_tensor(|path, tensor, range| {
            if tensor.role == Role::Trained && result.is_ok() {
                let places: Vec<usize> = tensor.places().map(|place| range.start + place).collect();
                let computed: Vec<f64> = places.iter().map(|&place| gradient[place] - 1.0).collect();
                result = compare(path.join(tensor), block, &places, &computed, |block| {
                    forward(block, &x, &mut y, &mut memory)
                });
            }
        });
        result?;
        let places: Vec<usize> = (0..x.len()).collect();
        compare("input", &mut x, &places, &dx, |x| forward(block, x, &mut y, &mut memory))
    }
}

/// Compares a loss's gradient at one output with finite differences. See [`Loss`] for an example.
///
/// # Errors
/// If the loss refuses the target, or with the first number whose two gradients differ by more than a part in 100,000.
pub fn check_loss_gradients<S: TensorShape, Y>(
    loss: &impl Loss<S, Y, f64>,
    output: &Tensor<S, f64>,
    target: &Y,
) -> Result<(), Error> {
    loss.check(target)?;
    let (mut gradient, mut unused) = (Tensor::boxed_zeros(), Tensor::boxed_zeros());
    loss.measure(output, target, &mut gradient);
    let (mut output, places) = (output.as_slice().to_vec(), (0..S::LEN).collect::<Vec<_>>());
    compare("output", &mut output, &places, gradient.as_slice(), |output| {
        loss.measure(Tensor::view(output), target, &mut unused)
    })
}

fn compare(
    name: impl Display,
    values: &mut [f64],
    places: &[usize],
    computed: &[f64],
    mut loss: impl FnMut(&[f64]) -> f64,
) -> Result<(), Error> {
    let mut indices: Vec<usize> = (0..places.len()).collect();
    crate::data::shuffle(&mut indices, 0);
    indices.truncate(PER_TENSOR);
    indices.sort_unstable();
    for index in indices {
        let (place, computed) = (places[index], computed[index]);
        let mut slope = |step: f64| {
            let kept = values[place];
            let [above, below] = [kept + step, kept - step].map(|value| {
                values[place] = value;
                loss(values)
            });
            values[place] = kept;
            (above - below) / (2.0 * step)
        };
        let agrees = |measured: f64| (measured - computed).abs() <= 1e-5 * measured.abs().max(1e-2);
        // A step may cross a corner, such as ReLU's. A shorter one then misses it.
        let measured = slope(1e-5);
        if !agrees(measured) && !agrees(slope(3e-7)) {
            return Err(Error::Gradient { name: name.to_string(), index, computed, measured });
        }
    }
    Ok(())
}
