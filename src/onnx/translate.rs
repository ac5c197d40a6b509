//! Trying each way to read a graph's inputs, until one gives a network.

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
use crate::import::value::MIXES_SAMPLES;
use std::collections::HashMap;

/// A network, and a sentence for each way in which it is not the whole graph.
type Translation = (Network, Vec<String>);

/// All that stands in the way of one reading.
#[derive(Default)]
struct Failure<'a> {
    faults: BTreeSet<Fault>,
    /// Outputs that may work instead.
    alternative: Option<Vec<&'a str>>,
}

impl Failure<'_> {
    fn of(position: usize, line: String) -> Self {
        Self { faults: [(position, line)].into(), alternative: None }
    }

    fn progress(&self) -> Option<usize> {
        self.faults.first().map(|(position, _)| *position)
    }
}

/// The outer error is one that no other reading or choice of outputs would mend.
type Outcome<'a, Success> = Result<core::result::Result<Success, Failure<'a>>>;

pub fn translate(graph: &Graph, options: &Options) -> Result<Translation> {
    options.check_inputs(&graph.inputs.iter().map(|port| port.name.as_str()).collect::<Vec<_>>())?;
    let (outputs, left_out) = ports::outputs(graph, options)?;
    let job = Job::new(graph, options, &outputs)?;
    let Failure { faults, alternative } = match job.search()? {
        Ok((network, notes)) => return Ok((network, [left_out, notes].concat())),
        Err(failure) => failure,
    };
    let mut text =
        faults.into_iter().fold("it cannot be imported:".to_string(), |text, (_, line)| text + "\n  " + &line);
    let works =
        |outputs: &Vec<&str>| Job::new(graph, options, outputs).is_ok_and(|job| matches!(job.search(), Ok(Ok(_))));
    let shapes: Vec<String> = job.ports.iter().filter_map(Port::advice).collect();
    if let Some(outputs) = alternative.filter(works) {
        let arguments: Vec<String> = outputs.iter().map(|name| format!("--output {}", argument(name))).collect();
        text += &format!("\nwhat comes before that can be imported, with `{}`", arguments.join(" "));
    } else if !shapes.is_empty() {
        text += &format!("\nit has dynamic axes, which `{}` fixes, with a size for each N", shapes.join(" "));
    }
    Err(text)
}

/// The part of a graph that some outputs need.
struct Job<'a> {
    graph: &'a Graph<'a>,
    outputs: &'a [&'a str],
    /// The nodes, with those inside them.
    nodes: Vec<&'a proto::Node>,
    readers: HashMap<&'a str, usize>,
    ports: Vec<Port>,
    constants: Vec<(&'a str, Array)>,
    must_stream: bool,
}

impl<'a> Job<'a> {
    fn new(graph: &'a Graph<'a>, options: &Options, outputs: &'a [&'a str]) -> Result<Self> {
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

    fn is_recurrent(&self) -> bool {
        let pass = self.pass(None);
        let mut scope = Scope::new(&pass, None);
        scope
            .producers
            .extend(self.nodes.iter().flat_map(|&node| node.outputs.iter().map(move |name| (name.as_str(), node))));
        self.nodes.iter().any(|node| operator::is_recurrent(&node.operator))
            || pattern::has_unrolled_steps(&scope, &self.nodes)
    }

    /// The first reading that works, or the failure of the one that got the furthest.
    fn search(&self) -> Outcome<'a, Translation> {
        let is_recurrent = self.is_recurrent();
        let readings = Reading::candidates(&self.ports, is_recurrent, self.must_stream);
        let (mut furthest, mut mixes_samples) = (Failure::default(), false);
        let mut attempt = |reading: Reading, ports: &[Port], mixes_samples: &mut bool| -> Result<Option<Translation>> {
            let failure = match self.checked(reading, ports)? {
                Ok(translation) => return Ok(Some(translation)),
                Err(failure) => failure,
            };
            let is_mixing = |(_, line): &Fault| line.ends_with(MIXES_SAMPLES) || line.ends_with(VARIES);
            *mixes_samples |= !reading.streams() && reading.has_dynamic_batch() && failure.faults.iter().any(is_mixing);
            if failure.progress() > furthest.progress() {
                furthest = failure;
            }
            Ok(None)
        };
        for &reading in &readings {
            if let Some(translation) = attempt(reading, &self.ports, &mut mixes_samples)? {
                return Ok(Ok(translation));
            }
        }
        // Many graphs declare a dynamic batch and work only on one sample. One that mixes samples is another matter.
        let of_one =
            readings.iter().filter_map(|reading| reading.with_one_sample(is_recurrent)).filter(|_| !mixes_samples);
        for reading in of_one {
            if let Some((network, mut notes)) = attempt(reading, &self.ports, &mut false)? {
                notes.push("The graph's dynamic batch is taken as 1, since it does not keep its samples apart.".into());
                return Ok(Ok((network, notes)));
            }
        }
        // A graph that is given its state can take a sequence of any length one step at a time.
        if is_recurrent && !self.must_stream && self.ports.len() > 1 {
            let one_step: Vec<Port> = self.ports.iter().map(Port::with_ones).collect();
            for reading in
                Reading::candidates(&one_step, false, false).into_iter().take(1).filter(|_| self.takes_state())
            {
                if let Some((network, mut notes)) = attempt(reading, &one_step, &mut false)? {
                    notes.push("The graph's dynamic axes are taken as 1. Give each step the state that the one before returned.".into());
                    return Ok(Ok((network, notes)));
                }
            }
        }
        Ok(Err(if furthest.faults.is_empty() { Failure::of(0, NO_STREAM.into()) } else { furthest }))
    }

    /// Whether an axis is dynamic, and each recurrent node runs forward from a given state and hands on its last.
    fn takes_state(&self) -> bool {
        let is_read = |name: Option<&String>| name.is_some_and(|name| self.readers.contains_key(name.as_str()));
        let is_forward =
            |node: &proto::Node| node.attributes.iter().all(|it| it.name != "direction" || it.text == b"forward");
        let recurrent = self.nodes.iter().filter(|node| operator::is_recurrent(&node.operator));
        let is_dynamic = self.ports.iter().any(|port| port.sizes.contains(&None));
        is_dynamic
            && recurrent
                .into_iter()
                .all(|node| is_forward(node) && is_read(node.inputs.get(5)) && is_read(node.outputs.get(1)))
    }

    /// [`run`](Self::run), and again with other sizes for the dynamic axes to see that they change nothing.
    fn checked(&self, reading: Reading, ports: &[Port]) -> Outcome<'a, Translation> {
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
        let notes = self.notes(&network, pass.record.has_other_floats.get());
        Ok(Ok((network, notes)))
    }

    fn notes(&self, network: &Network, has_other_floats: bool) -> Vec<String> {
        let is_taken =
            |port: &proto::Port| network.inputs.iter().flat_map(|slot| &slot.ends).any(|end| end.name == port.name);
        let (taken, left): (Vec<&proto::Port>, Vec<_>) = self.graph.inputs.iter().partition(|port| is_taken(port));
        let note = |port: &proto::Port| match self.constants.iter().find(|(name, _)| *name == port.name) {
            Some((name, value)) => format!("The input {} is fixed at {}.", quoted(name), value.values[0]),
            None => format!("The input {} is left out, since no output needs it.", quoted(&port.name)),
        };
        let has_other_floats = has_other_floats || taken.into_iter().any(ports::has_other_floats);
        let rounding = "The graph computes with floats other than `f32`, so its results are rounded differently.";
        left.into_iter().map(note).chain(has_other_floats.then(|| rounding.into())).collect()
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
                    drop(faults.insert((usize::MAX, format!("output {}{}: {why}", quoted(name), self.producer(name)))))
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

const VARIES: &str = "it depends on the size of a dynamic axis";
const NO_STREAM: &str = "no layer of it remembers earlier time steps, so it has nothing to stream";

fn output(name: &str, operand: &Operand, reading: Reading, inputs: &[End]) -> Result<End> {
    reading.output(name, operand.as_data().ok_or("it does not depend on the numbers of any input")?, inputs)
}
