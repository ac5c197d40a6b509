//! Going through a graph node by node, to make a network of it or to list all that stands in the way.

use super::array::Array;
use super::ends::{End, Roles, input_shape};
use super::flow::Flow;
use super::graph::{Graph, TOTAL_LIMIT};
use super::idiom::{self, Formulas, Match};
use super::layer::Chain;
use super::node::{Node, Samples, Scope, UNKNOWN_INPUT, Value};
use super::refusal::{Result, ensure, quoted};
use super::{operator, proto};
use alloc::collections::BTreeSet;
use alloc::{format, rc::Rc, string::String, vec, vec::Vec};
use std::collections::{HashMap, HashSet};

/// What a graph becomes.
pub struct Translation {
    pub layers: Chain,
    pub input: End,
    /// All are the output of the last layer.
    pub outputs: Vec<End>,
    pub is_recurrent: bool,
}

/// How far into the graph something was refused, and a line that says what and why.
type Fault = (usize, String);

pub fn translate(graph: &Graph) -> Result<Translation> {
    let samples = Samples { batch: 1, steps: 1, is_dynamic: false, has_dynamic_steps: false };
    let is_recurrent = graph.nodes.iter().any(is_recurrent)
        || idiom::has_unrolled_steps(&Scope { graph, samples, values: HashMap::new() });
    let shape = input_shape(graph.inputs[0]);
    let mut furthest = BTreeSet::new();
    for roles in Roles::candidates(shape.as_deref().unwrap_or_default(), is_recurrent) {
        let mut walk = Walk::new(Scope { graph, samples, values: HashMap::new() });
        let input = walk.enter(shape.clone().and_then(|shape| roles.input(&graph.inputs[0].name, &shape)));
        graph.nodes.iter().enumerate().try_for_each(|(index, node)| walk.visit(index, node))?;
        let progress = |faults: &BTreeSet<Fault>| faults.first().map(|(index, _)| *index);
        match (walk.leave(roles), input) {
            (Ok((layers, outputs)), Some(input)) => return Ok(Translation { layers, input, outputs, is_recurrent }),
            (Err(faults), _) if progress(&faults) > progress(&furthest) => furthest = faults,
            _ => {}
        }
    }
    Err(furthest.into_iter().fold("it cannot be imported:".into(), |text, (_, line)| text + "\n  " + &line))
}

fn is_recurrent(node: &proto::Node) -> bool {
    matches!(node.operator.as_str(), "RNN" | "GRU" | "LSTM")
}

struct Walk<'a> {
    scope: Scope<'a>,
    formulas: Formulas<'a>,
    /// Why a value could not be computed. It matters only if an output depends on that value.
    faults: HashMap<&'a str, Fault>,
    /// The values that each one was computed from.
    needs: HashMap<&'a str, Rc<[&'a str]>>,
    /// How many numbers are being kept.
    total: usize,
}

impl<'a> Walk<'a> {
    fn new(scope: Scope<'a>) -> Self {
        Self { scope, formulas: Formulas::default(), faults: HashMap::new(), needs: HashMap::new(), total: 0 }
    }

    fn define(&mut self, name: &'a str, mut value: Value) {
        let fresh = |array: &Array| if Rc::strong_count(&array.values) == 1 { array.len() } else { 0 };
        match &mut value {
            Value::Constant(array) => self.total += fresh(array),
            Value::Flow(flow) => {
                let own = flow.layers.last().filter(|layer| Rc::strong_count(layer) == 1);
                let tensors: usize = own.into_iter().flat_map(|layer| &layer.tensors).map(|(_, it)| fresh(it)).sum();
                self.total += fresh(&flow.places) + flow.layers.len() + tensors;
                flow.is_shared |= self.scope.graph.readers.get(name).is_some_and(|&readers| readers > 1);
            }
            Value::Unknown => {}
        }
        self.scope.values.insert(name, value);
    }

    fn refuse(&mut self, name: &'a str, fault: Fault, stand_in: Value) {
        self.faults.insert(name, fault);
        self.define(name, stand_in);
    }

    /// Defines the initializers and the inputs.
    fn enter(&mut self, input: Result<(Flow, Samples, End)>) -> Option<End> {
        let graph = self.scope.graph;
        for (&name, array) in &graph.initializers {
            match array {
                Ok(array) => self.define(name, array.clone().into()),
                Err(why) => self.refuse(name, (1, format!("tensor {}: {why}", quoted(name))), Value::Unknown),
            }
        }
        for port in &graph.inputs[1..] {
            let line = format!("input {}: a network has only one input", quoted(&port.name));
            self.refuse(&port.name, (1, line), Value::Unknown);
        }
        let name = &graph.inputs[0].name;
        let refuse = |why: &String| self.refuse(name, (0, format!("input {}: {why}", quoted(name))), Value::Unknown);
        let (flow, samples, end) = input.as_ref().map_err(refuse).ok()?.clone();
        self.scope.samples = samples;
        self.define(name, flow.into());
        Some(end)
    }

    /// Computes a node's outputs. The only error is a graph that is too large.
    fn visit(&mut self, index: usize, proto: &'a proto::Node) -> Result<()> {
        let node = Node { proto, scope: &self.scope };
        let inputs = || proto.inputs.iter().map(String::as_str).filter(|name| !name.is_empty()).collect::<Vec<_>>();
        let Match { inputs, value } = match operator::check(proto) {
            Ok(apply) => idiom::recognize(node, &mut self.formulas)
                .unwrap_or_else(|| Match { inputs: inputs(), value: apply(node) }),
            Err(why) => Match { inputs: inputs(), value: Err(why) },
        };
        let mut stand_in = match node.value(0) {
            Ok(input @ Value::Flow(_)) if operator::keeps_shape(&proto.operator) => input.clone(),
            _ => Value::Unknown,
        };
        let later = |(place, name): (usize, &String)| match &value {
            Ok(sequence @ Value::Flow(_)) if place == 1 && is_recurrent(proto) => operator::last_state(node, sequence),
            Err(why) => Err(why.clone()),
            Ok(_) => Err(format!("no layer returns its output {}", quoted(name))),
        };
        let later: Vec<_> = proto.outputs.iter().enumerate().skip(1).map(later).collect();

        let inputs: Rc<[&str]> = inputs.into();
        for (name, value) in
            proto.outputs.iter().zip([value].into_iter().chain(later)).filter(|(name, _)| !name.is_empty())
        {
            self.needs.insert(name, inputs.clone());
            let stand_in = core::mem::replace(&mut stand_in, Value::Unknown);
            match value {
                Ok(value) => self.define(name, value),
                Err(why) if why == UNKNOWN_INPUT => self.define(name, Value::Unknown),
                Err(why) => self.refuse(name, (index + 2, format!("{}: {why}", title(index, proto))), stand_in),
            }
        }
        ensure!(
            self.total <= TOTAL_LIMIT,
            "{}: the graph's values pass the limit of {TOTAL_LIMIT} numbers; export it with a batch of 1",
            title(index, proto)
        );
        Ok(())
    }

    /// The faults of all values that the outputs depend on.
    fn needed_faults(&self) -> BTreeSet<Fault> {
        let mut open: Vec<&str> = self.scope.graph.outputs.iter().map(|port| port.name.as_str()).collect();
        let mut seen = HashSet::new();
        while let Some(name) = open.pop() {
            if seen.insert(name) {
                open.extend(self.needs.get(name).into_iter().flat_map(|inputs| inputs.iter()));
            }
        }
        seen.iter().filter_map(|name| self.faults.get(name).cloned()).collect()
    }

    /// The layers that lead to the outputs.
    fn leave(&self, roles: Roles) -> core::result::Result<(Chain, Vec<End>), BTreeSet<Fault>> {
        let (graph, mut faults) = (self.scope.graph, self.needed_faults());
        let mut found: Option<(Chain, Vec<End>)> = None;
        for proto::Port { name, .. } in graph.outputs {
            let output = match &self.scope.values[name.as_str()] {
                Value::Unknown => continue,
                Value::Constant(_) => Err("it does not depend on the input's numbers".into()),
                value => value.flow().and_then(|flow| roles.output(name, flow, self.scope.samples)),
            };
            let joined = output.and_then(|(flow, end)| {
                let Some((layers, ends)) = &mut found else {
                    found = Some((flow.layers, vec![end]));
                    return Ok(());
                };
                let is_same = flow.has_layers(layers);
                ensure!(is_same, "a network has only one output, and this one differs from {}", quoted(&ends[0].name));
                ends.push(end);
                Ok(())
            });
            if let Err(why) = joined {
                let producer = graph.nodes.iter().position(|node| node.outputs.contains(name));
                let of =
                    producer.map_or_else(String::new, |index| format!(" of {}", title(index, &graph.nodes[index])));
                faults.insert((usize::MAX, format!("output {}{of}: {why}", quoted(name))));
            }
        }
        found.filter(|_| faults.is_empty()).ok_or(faults)
    }
}

/// A node by its name, or by its number if it has none, and its operator.
fn title(index: usize, node: &proto::Node) -> String {
    let name = if node.name.is_empty() { format!("{index}") } else { quoted(&node.name) };
    format!("node {name} ({})", quoted(&node.operator).trim_matches('`'))
}
