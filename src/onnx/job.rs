//! Importing the part of a graph that some outputs need, under one reading of its inputs.

use super::graph::{self, Graph};
use super::node::{Pass, Record, Scope};
use super::walk::{Fault, Walk, title};
use super::{operator, pattern, ports, proto};
use crate::import::array::Array;
use crate::import::ends::{End, Port, Reading};
use crate::import::network::Network;
use crate::import::operand::Operand;
use crate::import::options::Options;
use crate::import::prelude::*;
use crate::import::value::{MIXES_SAMPLES, MIXES_STEPS, MOVES_SAMPLES};
use std::collections::HashMap;

/// A network, and a sentence for each way in which it is not the whole graph.
pub type Translation = (Network, Vec<String>);

/// All that stands in the way of one reading.
#[derive(Default)]
pub struct Failure<'a> {
    pub faults: BTreeSet<Fault>,
    /// Outputs that may work instead.
    pub alternative: Option<Vec<&'a str>>,
}

impl Failure<'_> {
    pub fn of(position: usize, line: String) -> Self {
        Self { faults: [(position, line)].into(), alternative: None }
    }

    /// How far it got. At the same node, a cause that another reading would share says more.
    pub fn progress(&self) -> Option<(usize, bool)> {
        self.faults.first().map(|fault| (fault.0, !is_about_reading(fault)))
    }
}

/// Whether a fault comes from which axes were taken for the batch and the time.
pub fn is_about_reading((_, line): &Fault) -> bool {
    [MIXES_SAMPLES, MIXES_STEPS, MOVES_SAMPLES, VARIES].iter().any(|cause| line.ends_with(cause))
}

/// The outer error is one that no other reading or choice of outputs would mend.
pub type Outcome<'a, Success> = Result<core::result::Result<Success, Failure<'a>>>;

/// The part of a graph that some outputs need.
pub struct Job<'a> {
    graph: &'a Graph<'a>,
    outputs: &'a [&'a str],
    /// The nodes, with those inside them.
    pub nodes: Vec<&'a proto::Node>,
    readers: HashMap<&'a str, usize>,
    pub ports: Vec<Port>,
    constants: Vec<(&'a str, Array)>,
    pub must_stream: bool,
}

impl<'a> Job<'a> {
    pub fn new(graph: &'a Graph<'a>, options: &Options, outputs: &'a [&'a str]) -> Result<Self> {
        let needed = graph::needed(graph.nodes, outputs, |_| false);
        let mut readers: HashMap<&str, usize> = outputs.iter().map(|&name| (name, 1)).collect();
        for (_, node) in &needed {
            node.reads()
                .into_iter()
                .for_each(|name| *readers.entry(name).or_default() += usize::from(node.operator != "Shape"));
        }
        let (mut ports, mut constants) = (Vec::new(), Vec::new());
        let is_named = |name: &String| options.shapes.contains_key(name) || options.constants.contains_key(name);
        for input in graph.inputs.iter().filter(|port| readers.contains_key(&*port.name) || is_named(&port.name)) {
            let named = |why| format!("it cannot be imported:\n  input {}: {why}", quoted(&input.name));
            let port = ports::input(input, options).map_err(named)?;
            match options.constants.get(&input.name) {
                Some(&value) => constants.push((input.name.as_str(), ports::constant(&port, value).map_err(named)?)),
                None => ports.push(port),
            }
        }
        options.fix_shapes(&mut ports)?;
        ports.retain(|port| readers.contains_key(&*port.name));
        ensure!(!ports.is_empty(), "it cannot be imported:\n  output {}: it depends on no input", quoted(outputs[0]));
        let nodes = needed.into_iter().flat_map(|(_, node)| node.nested()).collect();
        Ok(Self { graph, outputs, nodes, readers, ports, constants, must_stream: options.streams })
    }

    fn pass(&self, reading: Option<&Reading>) -> Pass<'_> {
        let (has_dynamic_steps, has_lone_step) =
            (reading.is_some_and(Reading::has_dynamic_steps), reading.is_some_and(Reading::has_lone_step));
        Pass { graph: self.graph, readers: &self.readers, has_dynamic_steps, has_lone_step, record: Record::default() }
    }

    pub fn is_recurrent(&self) -> bool {
        let pass = self.pass(None);
        let mut scope = Scope::new(&pass, None);
        scope
            .producers
            .extend(self.nodes.iter().flat_map(|&node| node.outputs.iter().map(move |name| (name.as_str(), node))));
        self.nodes.iter().any(|node| operator::is_recurrent(&node.operator))
            || pattern::has_unrolled_steps(&scope, &self.nodes)
    }

    /// [`run`](Self::run), and again with other sizes for the dynamic axes to see that they change nothing.
    pub fn checked(&self, reading: Reading, ports: &[Port]) -> Outcome<'a, Translation> {
        let pass = self.pass(Some(&reading));
        let network = match self.run(&pass, reading, ports)? {
            Ok(network) if reading.streams() && !network.has_state() && !reading.has_dynamic_steps() => {
                return Ok(Err(Failure::default()));
            }
            Ok(network) => network,
            Err(failure) => return Ok(Err(failure)),
        };
        if let Some(other) = reading.with_other_sizes() {
            let other = match self.run(&self.pass(Some(&other)), other, ports)? {
                Ok(other) => other,
                Err(failure) => return Ok(Err(failure)),
            };
            if let Some(layer) = network.difference(&other) {
                let origins = pass.record.origins.borrow();
                let origin =
                    origins.iter().find(|(own, _)| Rc::ptr_eq(own, layer)).map_or("an output", |(_, title)| title);
                return Ok(Err(Failure::of(usize::MAX, format!("{origin}: {VARIES}"))));
            }
        }
        let numbers: usize =
            network.lines.iter().flat_map(|line| &line.layer.tensors).map(|(_, tensor)| tensor.len()).sum();
        ensure!(
            numbers <= self.graph.budget,
            "its layers pass the limit of {} numbers for a file of its size",
            self.graph.budget
        );
        let notes = self.notes(&network);
        Ok(Ok((network, notes)))
    }

    fn notes(&self, network: &Network) -> Vec<String> {
        let is_taken =
            |port: &proto::Port| network.inputs.iter().flat_map(|slot| &slot.ends).any(|end| end.name == port.name);
        let (taken, left): (Vec<&proto::Port>, Vec<_>) = self.graph.inputs.iter().partition(|port| is_taken(port));
        let note = |port: &proto::Port| match self.constants.iter().find(|(name, _)| *name == port.name) {
            Some((name, value)) => format!("The input {} is fixed at {}.", quoted(name), value.values[0]),
            None => format!("The input {} is left out, since no output needs it.", quoted(&port.name)),
        };
        let has_doubles = taken.into_iter().any(ports::holds_doubles);
        let rounding = "The graph takes `f64`, and its weights are rounded to `f32`.";
        left.into_iter().map(note).chain(has_doubles.then(|| rounding.into())).collect()
    }

    fn run(&self, pass: &Pass, reading: Reading, ports: &[Port]) -> Outcome<'a, Network> {
        let (mut walk, mut inputs) = (Walk::new(pass, None, &self.graph.initializers), Vec::new());
        self.constants.iter().for_each(|(name, value)| walk.define(name, Some(value.clone().into())));
        for (index, port) in ports.iter().enumerate() {
            let name = self.graph.names.get(port.name.as_str()).copied().unwrap_or_default();
            match reading.input(index, port) {
                Ok((value, end)) => {
                    walk.define(name, Some(value.into()));
                    inputs.push(end);
                }
                Err(why) => walk.refuse(name, (0, format!("input {}: {why}", quoted(name))), None),
            }
        }
        walk.run(self.graph.nodes, self.outputs)?;

        let (mut faults, mut outputs) = (walk.faults(self.outputs), Vec::new());
        for name in self.outputs {
            match walk.scope.get(name).map(|operand| output(name, operand, reading, &inputs)) {
                Ok(Ok(end)) => outputs.push(end),
                Ok(Err(why)) => {
                    faults.insert((usize::MAX, format!("output {}{}: {why}", quoted(name), self.producer(name))));
                }
                Err(_) => {}
            }
        }
        if faults.is_empty() && outputs.len() == self.outputs.len() {
            return Ok(Network::new(inputs, outputs, reading.streams()).map_err(|line| Failure::of(usize::MAX, line)));
        }
        let own = |name: &str| self.graph.names.get(name).copied();
        let alternative =
            walk.before_tail(self.graph.nodes, self.outputs).and_then(|names| names.into_iter().map(own).collect());
        Ok(Err(Failure { faults, alternative }))
    }

    fn producer(&self, name: &str) -> String {
        let mut nodes = self.graph.nodes.iter().enumerate();
        let found = nodes.find(|(_, node)| node.outputs.iter().any(|output| output == name));
        found.map_or_else(String::new, |(index, node)| format!(" of {}", title(index, node)))
    }
}

pub const VARIES: &str = "it depends on the size of a dynamic axis";

fn output(name: &str, operand: &Operand, reading: Reading, inputs: &[End]) -> Result<End> {
    reading.output(name, operand.as_data().ok_or("it does not depend on the numbers of any input")?, inputs)
}
