//! `nn.RNN` as PyTorch's default exporter writes it: one product for all inputs, and then each time step in turn.

use super::Match;
use crate::onnx::array::Array;
use crate::onnx::flow::Flow;
use crate::onnx::layer::Layer;
use crate::onnx::node::{Node, Scope, Value};
use crate::onnx::operator::over_time;
use crate::onnx::refusal::{Result, ensure};
use alloc::{vec, vec::Vec};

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

    /// The steps up to this one, if they are as many as the sequence has, and share their tensors.
    fn history(self) -> Option<Vec<Self>> {
        let mut steps: Vec<Self> = core::iter::successors(Some(self), |step| step.previous()).collect();
        steps.reverse();
        let is_whole = steps.len() > 1 && steps.len() == self.tanh.scope.samples.steps;
        (is_whole && steps[1..].iter().all(|step| step.tensors() == self.tensors())).then_some(steps)
    }
}

pub fn has_unrolled_steps(scope: &Scope) -> bool {
    scope.graph.nodes.iter().any(|proto| Step::at(Node { proto, scope }).and_then(Step::previous).is_some())
}

pub fn last_step<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let steps = Step::at(node)?.history()?;
    let value = rolled_up(&steps).map(Value::Flow);
    Some(Match { inputs: steps.iter().map(|step| step.sum.name(1)).collect(), value })
}

/// The concatenation of all steps.
pub fn sequence<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let last = node.being("Concat")?.source(node.proto.inputs.len().checked_sub(1)?, "Tanh")?;
    let steps = Step::at(last)?.history()?;
    if node.integer("axis", 0) != Ok(0) || !steps.iter().map(|step| step.tanh.output()).eq(&node.proto.inputs) {
        return None;
    }
    Match::of(node, last.output(), |flow| {
        let places = Array::counting(&[steps.len(), node.scope.samples.batch, flow.len()])?;
        Ok(flow.with_places(places))
    })
}

/// The last step's output, from an `Rnn` that takes the place of the `Dense` before the steps.
fn rolled_up(steps: &[Step]) -> Result<Flow> {
    const DIFFERS: &str = "it ends a recurrence that is not that of `Rnn`";
    let (first, last, samples) = (steps[0], steps[steps.len() - 1], steps[0].sum.scope.samples);
    let inputs: Vec<Flow> = steps.iter().map(|step| step.sum.flow(1)).collect::<Result<_>>()?;
    let (mut flow, hidden) = (Flow { is_shared: false, ..inputs[0].clone() }, inputs[0].len());
    let is_alike = |input: &Flow| input.has_layers(&flow.layers) && input.shape() == [samples.batch, hidden];
    ensure!(!samples.has_dynamic_steps && inputs.iter().all(is_alike), "{DIFFERS}");
    let places = Array::joined(&inputs.iter().map(|input| &input.places).collect::<Vec<_>>(), 0)?;
    ensure!(places.integers().into_iter().eq(0..places.len() as i64), "{DIFFERS}");

    let weight = last.product().ok_or(DIFFERS)?.shaped(1, &[hidden, hidden])?.transposed(&[1, 0])?;
    let bias = last.sum.source(0, "Add").map(|biased| biased.shaped(1, &[hidden])).transpose()?;
    let zeros = Array::vector(vec![0.0; hidden]);
    // The first step starts from zeros. With a fixed batch, the exporter has already worked out what they carry.
    let starts_from_zeros = match first.product() {
        Some(product) => {
            let state = product.shape_input(0)?;
            first.tensors() == last.tensors() && state.shape == [1, samples.batch, hidden] && state.is_all(0.0)
        }
        None => {
            let carried = first.sum.shaped(0, &[1, samples.batch, hidden])?;
            carried.zip(bias.as_ref().unwrap_or(&zeros), |carried, bias| carried - bias)?.is_all(0.0)
        }
    };
    ensure!(starts_from_zeros, "its recurrence has an initial state that is not zero");

    let dense = flow.reopen(|layer| layer.kind == "Dense").ok_or(DIFFERS)?;
    let (features, biases) = (dense.sizes[0] as usize, [dense.get("bias").cloned(), bias]);
    let has_bias = biases.iter().any(Option::is_some);
    let [input_bias, hidden_bias] = biases.map(|bias| has_bias.then(|| bias.unwrap_or_else(|| zeros.clone())));
    let layer = Layer::new("Rnn", &[features, hidden])
        .tensor("weight_ih_l0", dense.get("weight").cloned())
        .tensor("weight_hh_l0", weight)
        .tensor("bias_ih_l0", input_bias)
        .tensor("bias_hh_l0", hidden_bias)
        .labelled(dense.label);
    let places = Array::counting(&[samples.steps, samples.batch, features])?;
    let flow = over_time(Flow { dims: vec![features], places, ..flow }, samples, layer)?;
    let places = flow.places.selected(0, &[samples.steps - 1])?;
    Ok(flow.with_places(places))
}
