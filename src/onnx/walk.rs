//! Going through a graph node by node, to compute its tensors or to list all that stands in the way.

use super::graph::{self, Initializers};
use super::node::{Node, Pass, Scope, UNKNOWN_INPUT};
use super::pattern::{self, Formulas, Match};
use super::{control, operator, proto};
use crate::import::array::Array;
use crate::import::network::visit;
use crate::import::operand::Operand;
use crate::import::prelude::*;
use std::collections::{HashMap, HashSet};

/// How often a pass may read as many numbers as it may compute, and how many a node counts for by itself.
const READS: usize = 16;
const WORK_OF_A_NODE: usize = 256;

/// How far into the graph something was refused, and a line that says what and why.
pub type Fault = (usize, String);

pub struct Walk<'a> {
    pub scope: Scope<'a>,
    formulas: Formulas<'a>,
    /// Why a tensor could not be computed. It matters only if an output depends on that tensor.
    faults: HashMap<&'a str, Fault>,
    /// The tensors that each one was computed from.
    needs: HashMap<&'a str, Rc<[&'a str]>>,
}

impl<'a> Walk<'a> {
    pub fn new(pass: &'a Pass<'a>, outer: Option<&'a Scope<'a>>, initializers: &Initializers<'a>) -> Self {
        let mut walk = Self {
            scope: Scope::new(pass, outer),
            formulas: Formulas::default(),
            faults: HashMap::new(),
            needs: HashMap::new(),
        };
        for (&name, array) in initializers {
            match array {
                Ok(array) => walk.define(name, Some(array.clone().into())),
                Err(line) => walk.refuse(name, (1, line.clone()), None),
            }
        }
        walk
    }

    pub fn define(&mut self, name: &'a str, mut operand: Option<Operand>) {
        if let Some(Operand::Data(value)) = &mut operand {
            value.is_shared |= self.scope.pass.readers.get(name).is_some_and(|&readers| readers > 1);
        }
        self.scope.values.insert(name, operand);
    }

    /// [`define`](Self::define) for a tensor that may have been refused.
    pub fn provide(&mut self, name: &'a str, operand: Operand) {
        self.faults.remove(name);
        self.define(name, Some(operand));
    }

    pub fn refuse(&mut self, name: &'a str, fault: Fault, stand_in: Option<Operand>) {
        self.faults.insert(name, fault);
        self.define(name, stand_in);
    }

    /// Computes what `outputs` need. The only error is a graph that is too large.
    pub fn run(&mut self, nodes: &'a [proto::Node], outputs: &[&'a str]) -> Result<()> {
        let needed = graph::needed(nodes, outputs, |name| self.scope.values.contains_key(name));
        needed.into_iter().try_for_each(|(index, node)| self.visit(index, node))
    }

    fn visit(&mut self, index: usize, proto: &'a proto::Node) -> Result<()> {
        let (node, title) = (Node { proto, scope: &self.scope }, Rc::from(title(index, proto)));
        self.charge(node, &title)?;
        let checked = operator::check(proto).map(|_| pattern::recognize(node, &mut self.formulas));
        let (mut inputs, results) = match checked {
            Ok(Some(Match { inputs, value })) => (inputs, value.map(|value| vec![Ok(value)])),
            Ok(None) if proto.graphs().next().is_some() => (proto.reads(), control::apply(node)),
            Ok(None) => (proto.reads(), operator::apply(node)),
            Err(why) => (proto.reads(), Err(why)),
        };
        // A branch that was not taken may read what was refused.
        if results.is_ok() && proto.graphs().next().is_some() {
            inputs.retain(|name| self.scope.get(name).is_ok());
        }
        let mut stand_in =
            node.data(0).ok().filter(|_| operator::keeps_shape(&proto.operator)).cloned().map(Operand::Data);
        let (failure, mut results) = (results.as_ref().err().cloned(), results.unwrap_or_default().into_iter());

        let inputs: Rc<[&str]> = inputs.into();
        for name in &proto.outputs {
            let missing =
                || Err(failure.clone().unwrap_or_else(|| format!("no layer returns its output {}", quoted(name))));
            let (result, stand_in) = (results.next().unwrap_or_else(missing), stand_in.take());
            if name.is_empty() {
                continue;
            }
            self.needs.insert(name, inputs.clone());
            self.scope.producers.insert(name, proto);
            match result {
                Ok(operand) => {
                    self.account(&operand, &title)?;
                    self.define(name, Some(operand));
                }
                Err(why) if why == UNKNOWN_INPUT => self.define(name, None),
                Err(why) => self.refuse(name, (index + 2, format!("{title}: {why}")), stand_in),
            }
        }
        self.check_budget(&title)
    }

    /// Counts the work of reading a node's constants, before it is done.
    fn charge(&self, node: Node, title: &str) -> Result<()> {
        let Pass { graph, record, .. } = self.scope.pass;
        let constants = (0..node.proto.inputs.len()).filter_map(|index| node.operand(index).ok()?.as_constant());
        record.work.set(
            constants.map(Array::len).fold(record.work.get().saturating_add(WORK_OF_A_NODE), usize::saturating_add),
        );
        let limit = graph.budget.saturating_mul(READS);
        ensure!(
            record.work.get() < limit,
            "{title}: it passes the limit of {limit} numbers read for a file of its size"
        );
        Ok(())
    }

    /// Counts the numbers that are new in a node's output, and notes which layers it made.
    fn account(&self, operand: &Operand, title: &Rc<str>) -> Result<()> {
        let record = &self.scope.pass.record;
        let spend = |array: &Array| {
            record.spent.update(|spent| spent + if Rc::strong_count(&array.values) == 1 { array.len() } else { 0 })
        };
        match operand {
            Operand::Constant(array) => spend(array),
            Operand::Data(value) => visit(&value.layer, &mut record.seen.borrow_mut(), &mut |layer| {
                layer.tensors.iter().for_each(|(_, tensor)| spend(tensor));
                record.origins.borrow_mut().push((layer.clone(), title.clone()));
            }),
        }
        self.check_budget(title)
    }

    fn check_budget(&self, title: &str) -> Result<()> {
        let Pass { graph, record, .. } = self.scope.pass;
        let limit = graph.budget;
        ensure!(
            record.spent.get() <= limit,
            "{title}: it passes the limit of {limit} computed numbers for a file of its size"
        );
        Ok(())
    }

    /// The tensors that `outputs` depend on, themselves included.
    fn sources(&self, outputs: &[&'a str]) -> HashSet<&'a str> {
        let (mut open, mut seen) = (outputs.to_vec(), HashSet::new());
        while let Some(name) = open.pop() {
            if seen.insert(name) {
                open.extend(self.needs.get(name).into_iter().flat_map(|inputs| inputs.iter()));
            }
        }
        seen
    }

    /// The faults of all tensors that `outputs` depend on.
    pub fn faults(&self, outputs: &[&'a str]) -> BTreeSet<Fault> {
        self.sources(outputs).iter().filter_map(|name| self.faults.get(name).cloned()).collect()
    }

    /// What could take the place of `outputs` if only a tail without weights is in the way: the data that the first
    /// refused nodes read, and the outputs that are sound.
    pub fn before_tail(&self, nodes: &'a [proto::Node], outputs: &[&'a str]) -> Option<Vec<&'a str>> {
        let (sources, mut unsound, mut found) = (self.sources(outputs), HashSet::new(), Vec::new());
        for node in nodes {
            for name in node.outputs.iter().map(String::as_str).filter(|name| sources.contains(name)) {
                let needs = self.needs.get(name)?;
                let follows = needs.iter().any(|input| unsound.contains(input));
                if !follows && !self.faults.contains_key(name) {
                    found.extend(outputs.contains(&name).then_some(name));
                    continue;
                }
                (!operator::has_weights(&node.operator)).then_some(())?;
                unsound.insert(name);
                let is_computed = |input: &&str| {
                    self.needs.contains_key(input) && matches!(self.scope.get(input), Ok(Operand::Data(_)))
                };
                found.extend(needs.iter().copied().filter(|input| !follows && is_computed(input)));
            }
        }
        let mut seen = HashSet::new();
        found.retain(|name| seen.insert(*name));
        Some(found).filter(|found| !found.is_empty() && !unsound.is_empty())
    }
}

/// A node by its name, or by its number if it has none, and its operator.
pub fn title(index: usize, node: &proto::Node) -> String {
    let name = if node.name.is_empty() { format!("{index}") } else { quoted(&node.name) };
    format!("node {name} ({})", quoted(&node.operator).trim_matches('`'))
}
