//! `nn.RNN` as PyTorch's default exporter writes it: one product for all inputs, and then each time step in turn.

use super::Match;
use crate::import::array::{Array, with_size};
use crate::import::kind::Kind;
use crate::import::operation::recurrent::{Cell, Direction, Run, Sequence};
use crate::import::prelude::*;
use crate::import::value::Value;
use crate::onnx::node::{Node, Scope};
use crate::onnx::proto;

/// More steps than a graph has nodes for.
const STEP_LIMIT: usize = 10_000;

/// `tanh(carried + input)`, where `carried` is `previous W + bias`, and the input is one step of a sequence.
#[derive(Clone, Copy)]
struct Step<'a, 'scope> {
    tanh: Node<'a, 'scope>,
    sum: Node<'a, 'scope>,
}

impl<'a, 'scope> Step<'a, 'scope> {
    fn at(node: Node<'a, 'scope>) -> Option<Self> {
        let sum = node.being("Tanh")?.source(0, "Add")?;
        sum.source(1, "Squeeze").or(sum.source(1, "Gather")).map(|_| Self { tanh: node, sum })
    }

    fn product(self) -> Option<Node<'a, 'scope>> {
        self.sum.source(0, "Add").unwrap_or(self.sum).source(0, "MatMul")
    }

    /// The names of `W` and of the bias, which is empty if there is none.
    fn tensors(self) -> Option<[&'a str; 2]> {
        Some([self.product()?.name(1), self.sum.source(0, "Add").map_or("", |biased| biased.name(1))])
    }

    fn previous(self) -> Option<Self> {
        Self::at(self.product()?.source(0, "Tanh")?)
    }

    /// The steps up to this one, if they are several and share their tensors.
    fn history(self) -> Option<Vec<Self>> {
        let mut steps: Vec<Self> =
            core::iter::successors(Some(self), |step| step.previous()).take(STEP_LIMIT).collect();
        steps.reverse();
        (steps.len() > 1 && steps[1..].iter().all(|step| step.tensors() == self.tensors())).then_some(steps)
    }

    /// The sums of all steps' inputs, `[time, batch, hidden]`, and which of them this step takes.
    fn input(self) -> Option<(&'a str, i64)> {
        let (reader, index) = match self.sum.source(1, "Squeeze") {
            Some(squeeze) => {
                let slice = squeeze.source(0, "Slice")?;
                let lists = [("starts", 1), ("ends", 2), ("axes", 3), ("steps", 4)]
                    .map(|(name, index)| slice.list(name, index).ok());
                let [Some(Some(start)), Some(Some(end)), Some(Some(axes)), Some(steps)] = lists else { return None };
                let start = *start.first()?;
                (
                    slice,
                    (axes == [0] && end == [start.checked_add(1)?] && steps.is_none_or(|it| it == [1]))
                        .then_some(start)?,
                )
            }
            None => {
                let gather = self.sum.source(1, "Gather").filter(|gather| gather.axis(0) == Ok(0))?;
                (gather, gather.scalar(1)? as i64)
            }
        };
        (self.sum.operand(1).ok()?.shape() == reader.operand(0).ok()?.shape().get(1..)?)
            .then_some((reader.name(0), index))
    }
}

pub fn has_unrolled_steps(scope: &Scope, nodes: &[&proto::Node]) -> bool {
    nodes.iter().any(|proto| Step::at(Node { proto, scope }).and_then(Step::previous).is_some())
}

pub fn last_step<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let (sums, mut run) = rolled_up(Step::at(node)?)?;
    Match::of(node, sums, |_| Ok(run.last.remove(0)))
}

/// The concatenation of all steps.
pub fn sequence<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let last = Step::at(node.being("Concat")?.source(node.proto.inputs.len().checked_sub(1)?, "Tanh")?)?;
    let is_each = last.history()?.iter().map(|step| step.tanh.output()).eq(&node.proto.inputs);
    let (sums, run) = rolled_up(last).filter(|_| is_each && node.integer("axis", 0) == Ok(0))?;
    Match::of(node, sums, |_| Ok(run.sequence))
}

/// An `Rnn` that takes the place of the `Dense` before the steps, if `last` ends them. The name is that of its sums.
fn rolled_up<'a>(last: Step<'a, '_>) -> Option<(&'a str, Run)> {
    let (name, index) = last.input()?;
    let sums = last.sum.scope.get(name).ok()?.as_data().filter(|sums| sums.layer.kind == Kind::Dense)?;
    let &[length, batch, hidden] = &sums.shape[..] else { return None };
    let steps = Some(last).filter(|_| index + 1 == length as i64)?.history()?;
    let is_whole = steps.len() == length && (0..).zip(&steps).all(|(index, step)| step.input() == Some((name, index)));
    let (dense, groups) = (&sums.layer, sums.groups());
    (is_whole && groups.len() == dense.dims.len() && groups.last() == Some(&sums.own(2..3))).then_some(())?;

    let weight = last.product()?.shaped(1, &[hidden, hidden]).ok()?.transposed(&[1, 0]).ok()?;
    let bias = last.sum.source(0, "Add").map(|biased| biased.shaped(1, &[hidden])).transpose().ok()?;
    let zeros = Array::vector(vec![0.0; hidden]);
    // The first step starts from zeros. With a fixed batch, the exporter has already worked out what they carry.
    let carried = steps[0].sum.constant(0).ok().filter(|carried| carried.shape == [1, batch, hidden])?;
    carried
        .zip(bias.as_ref().unwrap_or(&zeros), |carried, bias| (carried as f32 - bias as f32).into())
        .ok()?
        .is_all(0.0)
        .then_some(())?;

    let biases = [dense.get("bias").cloned(), bias];
    let biases = biases.iter().any(Option::is_some).then(|| biases.map(|bias| bias.unwrap_or_else(|| zeros.clone())));
    let weights = [dense.get("weight")?.clone(), weight];
    let cell = Cell {
        kind: Kind::RnnCell,
        activations: [Kind::Tanh, Kind::Sigmoid],
        weights,
        biases,
        label: dense.label.clone(),
    };
    let mut x =
        Value { layer: dense.inputs[0].clone(), shape: with_size(&sums.shape, 2, dense.size(0)), ..sums.clone() };
    x.parts = [groups[..groups.len() - 1].concat(), x.own(2..3)].concat();
    let directions = [Direction { cell, is_reversed: false, initial: Vec::new() }];
    Some((name, Sequence { value: &x, has_lone_step: false }.run(&directions, false).ok()?.remove(0)))
}
