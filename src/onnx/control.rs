//! The operators that hold graphs: `If`, and a `Loop` that runs a recurrent cell along a sequence.

use super::graph::{initializers, needed};
use super::node::Node;
use super::operator::{Outputs, initial_state};
use super::proto::{self, Attribute};
use super::walk::Walk;
use crate::import::array::{Array, volume};
use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::import::operand::Operand;
use crate::import::operation::cell;
use crate::import::operation::recurrent::{Direction, Sequence};
use crate::import::prelude::*;
use crate::import::value::{Part, Value};

pub fn apply(node: Node) -> Result<Outputs> {
    match node.operator() {
        "If" => branch(node),
        "Loop" => Loop::new(node)?.run(),
        _ => Err("it holds a graph".into()),
    }
}

fn inner<'a>(node: Node<'a, '_>, name: &str) -> Result<&'a proto::Graph> {
    let graph = node.attribute(name, Attribute::GRAPH)?.and_then(|attribute| attribute.graph.as_deref());
    graph.ok_or_else(|| format!("it lacks its `{name}`"))
}

/// Computes some tensors of a graph inside `node`, given others.
fn evaluate<'a>(
    node: Node<'a, '_>,
    graph: &'a proto::Graph,
    given: &[(&'a str, Operand)],
    wanted: &[&'a str],
) -> Result<Vec<Operand>> {
    let (pass, record) = (node.scope.pass, &node.scope.pass.record);
    let initializers = initializers(graph, pass.graph.folder)?;
    record.spent.update(|spent| spent + initializers.values().flatten().map(Array::len).sum::<usize>());
    let mut walk = Walk::new(pass, Some(node.scope), &initializers);
    for port in &graph.inputs {
        walk.refuse(&port.name, (0, format!("{} changes from step to step", quoted(&port.name))), None);
    }
    given.iter().for_each(|(name, operand)| walk.provide(name, operand.clone()));
    walk.run(&graph.nodes, wanted)?;
    match walk.faults(wanted).first() {
        Some((_, line)) => Err(format!("inside it, {line}")),
        None => wanted.iter().map(|name| walk.scope.get(name).cloned()).collect(),
    }
}

fn names(ports: &[proto::Port]) -> Vec<&str> {
    ports.iter().map(|port| port.name.as_str()).collect()
}

/// A condition that is known picks a branch. For one that depends on the data, both are computed.
fn branch(node: Node) -> Result<Outputs> {
    let run = |name| inner(node, name).and_then(|graph| evaluate(node, graph, &[], &names(&graph.outputs)));
    let condition = node.operand(0)?;
    ensure!(volume(condition.shape())? == 1, "its condition is not a single number");
    if let Operand::Constant(known) = condition {
        return Ok(run(if known.is_all(0.0) { "else_branch" } else { "then_branch" })?.into_iter().map(Ok).collect());
    }
    let choose = |(a, b): (Operand, Operand)| {
        ensure!(a.shape() == b.shape(), "its branches give different shapes");
        let element = a.element().max(b.element());
        Ok(condition.reshaped(&[])?.choose(&a, &b)?.with_element(element))
    };
    Ok(run("then_branch")?.into_iter().zip(run("else_branch")?).map(choose).collect())
}

/// What a loop hands from one step to the next.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It never changes, like a weight.
    Fixed,
    /// It is the number of the step.
    Counter,
    State,
}

struct Carried<'a> {
    role: Role,
    initial: Operand,
    /// Its names in the body.
    before: &'a str,
    after: &'a str,
}

struct Loop<'a, 'scope> {
    node: Node<'a, 'scope>,
    body: &'a proto::Graph,
    carried: Vec<Carried<'a>>,
}

const NOT_RECURRENT: &str = "its body is not a step of an RNN, a GRU or an LSTM along one sequence";

impl<'a, 'scope> Loop<'a, 'scope> {
    fn new(node: Node<'a, 'scope>) -> Result<Self> {
        let body = inner(node, "body")?;
        let count = node.proto.inputs.len();
        ensure!(
            count >= 2 && body.inputs.len() == count && body.outputs.len() + 1 >= count,
            "its body does not fit its inputs"
        );
        let mut this = Self { node, body, carried: Vec::new() };
        for index in 2..count {
            let (initial, before, after) =
                (node.operand(index)?.clone(), &*body.inputs[index].name, &*body.outputs[index - 1].name);
            let role = match initial.as_constant() {
                _ if this.origin(after, &["Identity"]) == before => Role::Fixed,
                Some(start) if start.is_integer && start.rank() == 0 && start.is_all(0.0) => Role::Counter,
                _ => Role::State,
            };
            this.carried.push(Carried { role, initial, before, after });
        }
        Ok(this)
    }

    /// The tensor of the body that `name` is made from by these operators alone.
    fn origin(&self, name: &'a str, operators: &[&str]) -> &'a str {
        let passes = |node: &proto::Node, name: &str| operators.contains(&&*node.operator) && node.outputs == [name];
        self.body
            .nodes
            .iter()
            .rev()
            .fold(name, |name, node| node.inputs.first().filter(|_| passes(node, name)).map_or(name, |it| it))
    }

    fn with_role(&self, role: Role) -> impl Iterator<Item = &Carried<'a>> {
        self.carried.iter().filter(move |carried| carried.role == role)
    }

    fn counters(&self) -> impl Iterator<Item = &'a str> {
        self.with_role(Role::Counter).map(|counter| counter.before).chain([&*self.body.inputs[0].name])
    }

    fn fixed(&self) -> Vec<(&'a str, Operand)> {
        self.with_role(Role::Fixed).map(|fixed| (fixed.before, fixed.initial.clone())).collect()
    }

    /// The sequence that the body reads a step of, and what it calls that step.
    fn sequence(&self) -> Result<(Value, &'a str)> {
        let reads_step = |node: &&'a proto::Node| match &node.inputs[..] {
            [_, index] if node.operator == "Gather" && node.attributes.iter().all(|axis| axis.integer == 0) => {
                self.counters().any(|counter| counter == self.origin(index, &["Identity"]))
            }
            _ => false,
        };
        let [gather] = self.body.nodes.iter().filter(reads_step).collect::<Vec<_>>()[..] else {
            return Err(NOT_RECURRENT.into());
        };
        let sequence = evaluate(self.node, self.body, &self.fixed(), &[&gather.inputs[0]])?.remove(0);
        let sequence = sequence.as_data().filter(|value| value.rank() == 3).ok_or(NOT_RECURRENT)?;
        Ok((sequence.clone(), gather.outputs.first().ok_or(NOT_RECURRENT)?))
    }

    /// Checks that the counters count, and that the loop takes exactly so many steps.
    ///
    /// Only sums and bounds on them may decide that. They cannot fail between two steps at which they hold.
    fn check_steps(&self, steps: usize) -> Result<()> {
        const STOPS: &str = "it does not run for exactly the steps of its sequence";
        let wanted: Vec<&str> =
            [&*self.body.outputs[0].name].into_iter().chain(self.with_role(Role::Counter).map(|it| it.after)).collect();
        let is_plain =
            |node: &proto::Node| matches!(&*node.operator, "Add" | "And" | "Cast" | "Constant" | "Identity" | "Less");
        ensure!(needed(&self.body.nodes, &wanted, |_| false).iter().all(|(_, node)| is_plain(node)), "{STOPS}");
        let integer = |value: usize| Operand::from(Array::of_integers(&[], [value as f64]));
        let goes_on_after = |step: usize| {
            let mut given = self.fixed();
            given.extend(
                self.counters().map(|name| (name, integer(step))).chain([(&*self.body.inputs[1].name, integer(1))]),
            );
            let numbers: Option<Vec<f64>> = (evaluate(self.node, self.body, &given, &wanted)?.iter())
                .map(|operand| operand.as_constant().and_then(Array::uniform))
                .collect();
            let numbers = numbers.filter(|numbers| numbers[1..].iter().all(|&count| count == (step + 1) as f64));
            Ok::<_, String>(numbers.ok_or(STOPS)?[0] != 0.0)
        };
        let (most, starts) = (self.node.number("", 0, f32::INFINITY)?, self.node.number("", 1, 1.0)? != 0.0);
        let reaches_end = steps == 1 || goes_on_after(0)? && goes_on_after(steps - 2)?;
        // Without a first condition, ONNX's text ignores the later ones, and its runtimes do not.
        let stops = !goes_on_after(steps - 1)? && self.node.has(1) || most == steps as f64;
        ensure!(starts && most >= steps as f64 && reaches_end && stops, "{STOPS}");
        Ok(())
    }

    fn run(&self) -> Result<Outputs> {
        let (sequence, step) = self.sequence()?;
        let (steps, batch) = (sequence.shape[0], sequence.shape[1]);
        self.check_steps(steps)?;

        // The body runs once, on stand-ins for the step and the states.
        let stand_in = |shape: &[usize]| {
            let &[rows, width] = shape else { return Err(NOT_RECURRENT.to_string()) };
            ensure!(rows == batch, "its state has the shape {shape:?}, and its batch has {batch} sequences");
            Ok(Value::in_order(Layer::new(Kind::Input, &[]).taking(&[], &[width])?, shape, Part::whole(0, batch), None)
                .shared())
        };
        let (x, states) = (stand_in(&sequence.shape[1..])?, self.with_role(Role::State).collect::<Vec<_>>());
        let before = states.iter().map(|state| stand_in(state.initial.shape())).collect::<Result<Vec<_>>>()?;
        let mut given = self.fixed();
        given.push((step, x.clone().into()));
        given.extend(states.iter().zip(&before).map(|(state, value)| (state.before, value.clone().into())));
        let recorded = names(&self.body.outputs[1 + self.carried.len()..]);
        let wanted: Vec<&str> = states.iter().map(|state| state.after).chain(recorded).collect();
        let layer = |operand: &Operand| {
            let value = operand
                .as_data()
                .filter(|value| before.first().is_some_and(|h| value.shape == h.shape && value.batch == h.batch));
            value
                .filter(|value| value.parts == value.own(1..2))
                .map(|value| value.layer.clone())
                .ok_or_else(|| NOT_RECURRENT.into())
        };
        let after = evaluate(self.node, self.body, &given, &wanted)?.iter().map(layer).collect::<Result<Vec<_>>>()?;

        let orders: &[&[usize]] = if states.len() == 2 { &[&[0, 1], &[1, 0]] } else { &[&[0]] };
        let recognize = |order: &[usize]| {
            cell::recognize(
                &x.layer,
                &order.iter().map(|&state| [&*before[state].layer, &*after[state]]).collect::<Vec<_>>(),
            )
        };
        let mut fitting = orders.iter().filter(|order| order.len() == states.len());
        let (order, cell) = fitting.find_map(|order| Some((order, recognize(order)?))).ok_or(NOT_RECURRENT)?;
        ensure!(
            after[states.len()..].iter().all(|it| Rc::ptr_eq(it, &after[order[0]])),
            "it records more than its hidden state"
        );

        let state_outputs =
            (0..self.carried.len()).filter(|&index| self.carried[index].role == Role::State).collect::<Vec<_>>();
        let wants_cell = order.get(1).is_some_and(|&cell| self.node.is_read(state_outputs[cell]));
        let initial = initial_state(order.iter().map(|&state| states[state].initial.clone()).collect());
        let sequence = Sequence { value: &sequence, has_lone_step: self.node.scope.pass.has_lone_step };
        let run = sequence.run(&[Direction { cell, is_reversed: false, initial }], wants_cell)?.remove(0);

        let last = |(index, carried): (usize, &Carried)| match carried.role {
            Role::Fixed => Ok(carried.initial.clone()),
            Role::Counter => Ok(Array::of_integers(&[], [steps as f64]).into()),
            Role::State => {
                let last = run.last.get(usize::from(state_outputs[order[0]] != index)).ok_or(NOT_RECURRENT)?;
                Ok(last.reshaped(carried.initial.shape())?.into())
            }
        };
        let sequences = after[states.len()..].iter().map(|_| Ok(run.sequence.clone().into()));
        Ok(self.carried.iter().enumerate().map(last).chain(sequences).collect())
    }
}
