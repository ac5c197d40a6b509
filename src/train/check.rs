//! Checking a hand-written backward pass against finite differences.

use crate::layer::{Context, Description, Role};
use crate::network::run::{self, PlanOf};
use crate::network::{batches::load, each_trained, tokens};
use crate::plan::memory::MemoryPlan;
use crate::plan::output::{OutputSet, activate, activate_backward};
use crate::plan::run::{BackwardRun, ForwardRun};
use crate::plan::{Plan, walk};
use crate::shape::MOST_SHAPES;
use crate::{Dims, Error, Graph, Loss, Model, Shapes, Tensors, TensorsOf};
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
pub fn check_gradients<N: Graph>(seed: u64) -> Result<(), Error> {
    let passes = Passes {
        network: N::DESCRIPTION,
        plan: PlanOf::<N>::TRAINING,
        words: const { tokens::words::<N>() },
        state_len: const { run::state_len::<N>() },
        forward: walk::forward::<PlanOf<N>, f64>,
        backward: walk::backward::<PlanOf<N>, f64>,
        with_logits: const { OutputSet::with_logits::<PlanOf<N>>() },
        activate: activate::<PlanOf<N>, N::Outputs, f64>,
        activate_backward: activate_backward::<PlanOf<N>, N::Outputs, f64>,
    };
    passes.check(Model::<N, f64>::boxed(seed).block_mut(), seed)
}

/// A network without its type, so that the check is compiled once.
struct Passes {
    network: &'static Description,
    plan: MemoryPlan<'static>,
    words: [Option<usize>; MOST_SHAPES],
    state_len: usize,
    forward: fn(ForwardRun<f64>),
    backward: fn(BackwardRun<f64>),
    with_logits: OutputSet,
    activate: fn(usize, &[f64], &mut [f64]),
    activate_backward: fn(usize, &[f64], &[f64], &mut [f64]),
}

/// Cuts numbers into a batch for each shape.
fn split<'a>(mut numbers: &'a [f64], shapes: &[Dims], samples: usize) -> Vec<&'a [f64]> {
    shapes.iter().filter_map(|dims| numbers.split_off(..samples * dims.len())).collect()
}

fn split_mut<'a>(mut numbers: &'a mut [f64], shapes: &[Dims], samples: usize) -> Vec<&'a mut [f64]> {
    shapes.iter().filter_map(|dims| numbers.split_off_mut(..samples * dims.len())).collect()
}

impl Passes {
    fn check(&self, block: &mut [f64], seed: u64) -> Result<(), Error> {
        let Self { network, plan: MemoryPlan { steps: plan, totals }, .. } = *self;
        let steps: &[usize] = if self.state_len > 0 { &[3, 3, 2, 2, 2, 1] } else { &[3] };
        let (samples, mut generator) = (steps.iter().sum(), Xoshiro256PlusPlus::seed_from_u64(!seed));
        let context = Context { sequences: steps[0], steps, ..Context::training(samples, seed) };
        let mut random = || generator.random_range(-1.0..1.0);

        // Moving the weights off their usual start lets no factor of 1 or term of 0 hide a mistake.
        each_trained(network, |place| block[place] += 0.1 * random());
        let [mut x, dy] = [network.inputs, network.outputs].map(|shapes| {
            (0..samples * shapes.iter().map(Dims::len).sum::<usize>()).map(|_| random()).collect::<Vec<f64>>()
        });

        // Tokens are whole numbers, and have no gradient.
        let lens = network.inputs.iter().map(|dims| samples * dims.len());
        let words: Vec<_> =
            self.words.iter().zip(lens).flat_map(|(&words, len)| core::iter::repeat_n(words, len)).collect();
        for (x, words) in x.iter_mut().zip(&words) {
            *x = words.map_or(*x, |words| libm::floor((*x + 1.0) / 2.0 * words as f64));
        }

        // Memory that a layer must overwrite starts as NaN. The loss is the dot product of y and dy.
        let blank = |len| vec![f64::NAN; len];
        let (mut logits, mut y, mut arena) = (blank(dy.len()), blank(dy.len()), blank(totals.arena_len(samples)));
        let forward = |block: &[f64], x: &[f64], logits: &mut [f64], y: &mut [f64], arena: &mut [f64]| {
            let (inputs, mut outputs) =
                (split(x, network.inputs, samples), split_mut(logits, network.outputs, samples));
            let state = &mut vec![0.0; steps[0] * self.state_len];
            (self.forward)(ForwardRun {
                steps: plan,
                block,
                inputs: &inputs,
                outputs: &mut outputs,
                state,
                arena,
                context,
            });
            for (output, y) in split_mut(y, network.outputs, samples).into_iter().enumerate() {
                (self.activate)(output, outputs[output], y);
            }
            y.iter().zip(&dy).map(|(y, dy)| y * dy).sum::<f64>()
        };
        forward(block, &x, &mut logits, &mut y, &mut arena);

        let (mut dlogits, [outputs, output_gradients]) =
            (dy.clone(), [&y, &dy].map(|all| split(all, network.outputs, samples)));
        for (output, dlogits) in split_mut(&mut dlogits, network.outputs, samples).into_iter().enumerate() {
            if self.with_logits.contains(output) {
                (self.activate_backward)(output, outputs[output], output_gradients[output], dlogits);
            }
        }
        // Gradients start as ones, to catch a layer that overwrites them.
        let (mut dx, mut gradient) = (blank(x.len()), vec![1.0; block.len()]);
        (self.backward)(BackwardRun {
            steps: plan,
            block,
            gradient: Some(&mut gradient),
            gradient_start: 0,
            inputs: &split(&x, network.inputs, samples),
            outputs: &split(&logits, network.outputs, samples),
            output_gradients: &split(&dlogits, network.outputs, samples),
            input_gradients: &mut split_mut(&mut dx, network.inputs, samples),
            arena: &mut arena,
            context,
        });

        let mut result = Ok(());
        network.each_tensor(|path, tensor, range| {
            if tensor.role == Role::Trained && result.is_ok() {
                let places: Vec<usize> = tensor.places().map(|place| range.start + place).collect();
                let computed: Vec<f64> = places.iter().map(|&place| gradient[place] - 1.0).collect();
                result = compare(path.join(tensor), block, &places, &computed, |block| {
                    forward(block, &x, &mut logits, &mut y, &mut arena)
                });
            }
        });
        result?;
        let (places, dx): (Vec<usize>, Vec<f64>) =
            dx.into_iter().enumerate().filter(|&(index, _)| words[index].is_none()).unzip();
        compare("input", &mut x, &places, &dx, |x| forward(block, x, &mut logits, &mut y, &mut arena))
    }
}

/// Compares a loss's gradient at one output with finite differences. See [`Loss`] for an example.
///
/// # Errors
/// If the loss refuses the target, or with the first number whose two gradients differ by more than a part in 100,000.
pub fn check_loss_gradients<S: Shapes<Tensors<f64> = X>, X: TensorsOf<S, f64>, Y>(
    loss: &impl Loss<S, Y, f64>,
    output: &X,
    target: &Y,
) -> Result<(), Error> {
    loss.check(target)?;
    let [mut gradient, mut moved] = [(); 2].map(|()| bytemuck::zeroed_box::<Tensors<S, f64>>());
    loss.measure(output, target, &mut gradient);
    let [mut numbers, computed] = [output, &gradient].map(|tensors| S::slices(tensors).as_ref().concat());
    let places: Vec<usize> = (0..numbers.len()).collect();
    compare("output", &mut numbers, &places, &computed, |numbers| {
        load::<S, f64>(&split(numbers, S::EACH, 1), 0, &mut moved);
        loss.measure(&moved, target, &mut gradient)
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
