//! Planning a random graph, and running its steps from a table.

use super::random::RandomGraph;
use super::stand_in;
use crate::support::noise;
use shapewise::__plan::graph::{FlatGraph, Node, Schedule, flatten, nodes_of};
use shapewise::__plan::memory::{self, Settings, Step, Totals};
use shapewise::__plan::output::OutputForm;
use shapewise::__plan::run::{BackwardRun, ForwardRun, transpose, transpose_back, transposed_size};
use shapewise::__plan::{fuse::fuse, prepare::prepare, rewrite::rewrite};
use shapewise::__private::{ALL_LAYERS, Kind};
use shapewise::layer::{Backward, Context, Forward};
use std::cell::Cell;

type Passes = (fn(Forward<f64>), fn(Backward<f64>));

const SAMPLES: usize = 3;

pub struct Planned<'a> {
    random: &'a RandomGraph,
    pub settings: Settings<'a>,
    /// The nodes before they were fused, and the length of the prepared block if there is one.
    unfused: Vec<Node>,
    prepared_len: Option<usize>,
    pub nodes: Vec<Node>,
    pub steps: Vec<Step>,
    pub totals: Totals,
}

thread_local! {
    /// The size for the transposition that is about to run. A step takes a plain function.
    static SIZE: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
}

impl<'a> Planned<'a> {
    /// A plan that does not reuse memory is not rewritten either.
    pub fn new(random: &'a RandomGraph, (settings, is_prepared): (Settings<'a>, bool)) -> Self {
        let mut nodes = vec![Node::BLANK; nodes_of(random.description)];
        let [_, inputs, outputs] = flatten(random.description, ALL_LAYERS, &mut nodes);
        if settings.reuses {
            rewrite(&mut nodes, outputs);
        }
        let unfused = nodes.clone();
        let is_fused = settings.reuses && !settings.is_training;
        let prepared_len = is_fused.then(|| fuse(&mut nodes, is_prepared)).filter(|_| is_prepared);
        // Where two transpositions cancel, the first may be left without a reader.
        for index in (1..nodes.len() - outputs).rev().filter(|_| !settings.reuses) {
            if !nodes[index..].iter().any(|node| node.schedule != Schedule::Never && node.inputs().contains(&index)) {
                nodes[index].schedule = Schedule::Never;
            }
        }
        let mut steps = vec![Step::BLANK; nodes.len()];
        let totals = memory::plan(FlatGraph { nodes: &nodes, inputs, outputs }, settings, &mut steps);
        Self { random, settings, unfused, prepared_len, nodes, steps, totals }
    }

    pub fn graph(&self) -> FlatGraph<'_> {
        FlatGraph {
            nodes: &self.nodes,
            inputs: self.random.description.inputs.len(),
            outputs: self.random.description.outputs.len(),
        }
    }

    /// The nodes that run, in order, without the inputs.
    pub fn order(&self) -> Vec<usize> {
        let graph = self.graph();
        let order = (0..2 * self.nodes.len()).filter_map(|turn| graph.at_turn(turn));
        order.filter(|&index| !matches!(self.nodes[index].kind, Kind::Input)).collect()
    }

    fn passes(&self, index: usize) -> Passes {
        let node = &self.nodes[index];
        if index % 2 == 1 || index >= self.graph().first_output() {
            SIZE.set(transposed_size(node));
            return (|pass| transpose(SIZE.get(), pass), |pass| transpose_back(SIZE.get(), pass));
        }
        let leaf = self.random.leaves[self.graph().leaf_of(index)];
        let forward =
            if node.fusion.is_some() || matches!(node.kind, Kind::Scale) { stand_in::forward } else { leaf.forward };
        (forward, if node.sparse_len > 0 { leaf.sparse.unwrap() } else { leaf.backward })
    }

    /// The outputs, the gradient of the parameters, and the gradients of the inputs. Unwritten memory is NaN.
    pub fn run(&self) -> Vec<Vec<f64>> {
        let (graph, network, steps) = (self.graph(), self.random.description, &self.steps[..]);
        let last = self.unfused.iter().map(|node| node.block_start + node.block_len).max().unwrap();
        // Variances and scales must be positive, and weights of both signs.
        let mut block = noise("block", last);
        for node in self.unfused.iter().filter(|node| node.mixes_samples || !node.learns) {
            block[node.block_start..][..node.block_len].iter_mut().for_each(|value| *value = 0.5 + value.abs());
        }
        let x: Vec<_> = network
            .inputs
            .iter()
            .enumerate()
            .map(|(input, dims)| noise(&format!("{input} x"), SAMPLES * dims.len()))
            .collect();
        let mut logits: Vec<_> = network.outputs.iter().map(|dims| vec![f64::NAN; SAMPLES * dims.len()]).collect();
        let (arena, state) =
            (&mut vec![f64::NAN; self.totals.arena_len(SAMPLES)], &mut vec![0.0; SAMPLES * graph.state_len()]);
        let context =
            if self.settings.is_training { Context::training(SAMPLES, 1) } else { Context::predicting(SAMPLES) };

        let model = block.clone();
        if let Some(len) = self.prepared_len {
            block = vec![0.0; len];
            prepare([&self.unfused, graph.nodes], &model, &mut block);
        }
        let (block, inputs) = (&block[..], &slices(&x)[..]);
        let mut forward =
            ForwardRun { steps, block, inputs, outputs: &mut slices_mut(&mut logits), state, arena, context };
        for index in self.order() {
            stand_in::enter(graph.nodes, &self.unfused, index, &model);
            forward.call_step(&graph, index, self.passes(index).0);
        }
        let (mut results, dlogits): (Vec<_>, Vec<_>) = (0..graph.outputs)
            .map(|output| {
                let dy = noise(&format!("{output} dy"), logits[output].len());
                activate(graph.form(output), network.outputs[output], &logits[output], dy)
            })
            .unzip();
        if !self.settings.is_training {
            return results;
        }

        let mut gradient = vec![0.0; last];
        let mut dx: Vec<_> =
            x.iter().filter(|_| self.settings.has_input_gradient).map(|x| vec![f64::NAN; x.len()]).collect();
        let mut backward = BackwardRun {
            steps,
            block,
            gradient: Some(&mut gradient[self.totals.learned[0]..self.totals.learned[1]]),
            gradient_start: self.totals.learned[0],
            inputs,
            outputs: &slices(&logits),
            output_gradients: &slices(&dlogits),
            input_gradients: &mut slices_mut(&mut dx),
            arena,
            context,
        };
        self.order().into_iter().rev().for_each(|index| backward.call_step(&graph, index, self.passes(index).1));
        results.push(gradient);
        results.extend(dx);
        results
    }
}

fn slices(all: &[Vec<f64>]) -> Vec<&[f64]> {
    all.iter().map(Vec::as_slice).collect()
}

fn slices_mut(all: &mut [Vec<f64>]) -> Vec<&mut [f64]> {
    all.iter_mut().map(Vec::as_mut_slice).collect()
}

/// The output and the gradient of its logits, by the textbook's formulas.
fn activate(form: OutputForm, dims: shapewise::Dims, logits: &[f64], dy: Vec<f64>) -> (Vec<f64>, Vec<f64>) {
    let is_by_step = matches!(form, OutputForm::StepSoftmax | OutputForm::StepLogSoftmax);
    let len = if is_by_step { dims.positions() } else { dims.len() };
    let sample = |index: usize| index / len * len..(index / len + 1) * len;
    let log_softmax = |index: usize| {
        let largest = logits[sample(index)].iter().copied().fold(f64::MIN, f64::max);
        logits[index] - largest - logits[sample(index)].iter().map(|logit| (logit - largest).exp()).sum::<f64>().ln()
    };
    let softmax = |index: usize| log_softmax(index).exp();
    let each = |index: usize| match form {
        OutputForm::Sigmoid => {
            let y = 1.0 / (1.0 + (-logits[index]).exp());
            (y, dy[index] * y * (1.0 - y))
        }
        OutputForm::Softmax | OutputForm::StepSoftmax => (
            softmax(index),
            softmax(index) * (dy[index] - sample(index).map(|other| softmax(other) * dy[other]).sum::<f64>()),
        ),
        OutputForm::LogSoftmax | OutputForm::StepLogSoftmax => {
            (log_softmax(index), dy[index] - softmax(index) * dy[sample(index)].iter().sum::<f64>())
        }
        _ => (logits[index], dy[index]),
    };
    (0..logits.len()).map(each).unzip()
}
