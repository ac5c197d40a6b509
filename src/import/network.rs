//! The layers that the outputs need, in an order that a declaration can list them in.

use super::array::Array;
use super::ends::End;
use super::kind::Kind;
use super::layer::{LAYER_LIMIT, Layer};
use super::moves::reshaped;
use super::prelude::*;
use crate::shape::MOST_SHAPES;

/// A layer and the values that it takes. The inputs are numbered first, and the layers after them.
pub struct Line {
    pub layer: Rc<Layer>,
    pub inputs: Vec<usize>,
}

/// An input or output of the declaration.
pub struct Slot {
    /// It holds one of the graph's. Only the last of too many holds several, flattened and end to end.
    pub ends: Vec<End>,
    pub dims: Vec<usize>,
    pub value: usize,
}

pub struct Network {
    pub inputs: Vec<Slot>,
    pub lines: Vec<Line>,
    pub outputs: Vec<Slot>,
    /// Whether it takes one time step.
    pub streams: bool,
}

/// Visits each layer that `layer` leads back to, unless it has been `seen`, after the layers that it takes.
pub fn visit(layer: &Rc<Layer>, seen: &mut BTreeSet<*const Layer>, visitor: &mut impl FnMut(&Rc<Layer>)) {
    if seen.insert(Rc::as_ptr(layer)) {
        layer.inputs.iter().for_each(|input| visit(input, seen, visitor));
        visitor(layer);
    }
}

/// As many lists as a declaration has slots for.
fn in_slots(mut ends: Vec<End>) -> Vec<Vec<End>> {
    let rest = ends.split_off(ends.len().min(MOST_SHAPES - 1));
    ends.into_iter().map(|end| vec![end]).chain(Some(rest).filter(|rest| !rest.is_empty())).collect()
}

fn flat(layer: &Rc<Layer>) -> Result<Rc<Layer>> {
    reshaped(layer, &[layer.len()])
}

/// Gives each layer its number.
#[derive(Default)]
struct Lister {
    input_count: usize,
    lines: Vec<Line>,
    values: BTreeMap<*const Layer, usize>,
    seen: BTreeSet<*const Layer>,
    /// The layers that have been numbered, so that no other comes to lie at the same address.
    kept: Vec<Rc<Layer>>,
}

impl Lister {
    fn push(&mut self, line: Line) -> usize {
        self.lines.push(line);
        self.input_count + self.lines.len() - 1
    }

    /// A model file holds no infinity, which a mask may have. So such a constant is stored halved, with the largest
    /// number in the place of infinity, and then doubled.
    fn push_storable(&mut self, layer: &Rc<Layer>, inputs: Vec<usize>) -> Result<usize> {
        let Some((_, tensor)) = layer.tensors.first().filter(|(_, it)| !it.is_finite()) else {
            return Ok(self.push(Line { layer: layer.clone(), inputs }));
        };
        let halved =
            |value: f64| if (value as f32).is_finite() { value / 2.0 } else { value.signum() * f64::from(f32::MAX) };
        let (constant, channels) = (Layer::constant(tensor.map(halved))?, &layer.dims[..1]);
        let doubled = Layer::new(Kind::Standardize, channels)
            .tensor("mean", Array::filled(channels, 0.0)?)
            .tensor("scale", Array::filled(channels, 0.5)?)
            .taking(&[&constant], &layer.dims)?;
        let stored = self.push(Line { layer: constant, inputs });
        Ok(self.push(Line { layer: doubled, inputs: vec![stored] }))
    }

    fn define(&mut self, layer: &Rc<Layer>, value: usize) {
        self.seen.insert(Rc::as_ptr(layer));
        self.values.insert(Rc::as_ptr(layer), value);
        self.kept.push(layer.clone());
    }

    /// Lists a layer and those that it needs. Two that hold no tensors and do the same become one.
    fn list(&mut self, last: &Rc<Layer>) -> Result<usize> {
        let mut new = Vec::new();
        visit(last, &mut self.seen, &mut |layer| new.push(layer.clone()));
        let count = self.lines.len() + new.len();
        ensure!(count <= LAYER_LIMIT, "it has {count} layers or more, and the limit is {LAYER_LIMIT}");
        for layer in new {
            let inputs: Vec<usize> = layer.inputs.iter().map(|input| self.values[&Rc::as_ptr(input)]).collect();
            let is_same = |line: &Line| line.inputs == inputs && line.layer.full_type() == layer.full_type();
            let twin =
                self.lines.iter().position(is_same).filter(|_| layer.tensors.is_empty() && layer.kind != Kind::Dropout);
            let value =
                twin.map(|line| self.input_count + line).map_or_else(|| self.push_storable(&layer, inputs), Ok)?;
            self.define(&layer, value);
        }
        Ok(self.values[&Rc::as_ptr(last)])
    }

    fn input(&mut self, value: usize, ends: Vec<End>) -> Result<Slot> {
        if let [only] = &ends[..] {
            self.define(&only.layer, value);
            return Ok(Slot { dims: only.layer.dims.clone(), ends, value });
        }
        let (dims, mut start) = (vec![ends.iter().map(|end| end.layer.len()).sum()], 0);
        let all = Layer::new(Kind::Input, &[]).taking(&[], &dims)?;
        self.define(&all, value);
        for End { layer, .. } in &ends {
            let part = Layer::new(Kind::Slice, &[start, start + layer.len()]).taking(&[&all], &[layer.len()])?;
            let value = self.list(&reshaped(&part, &layer.dims)?)?;
            self.define(layer, value);
            start += layer.len();
        }
        Ok(Slot { ends, dims, value })
    }

    fn output(&mut self, ends: Vec<End>, earlier: &[Slot]) -> Result<Slot> {
        let mut layer = ends[0].layer.clone();
        for chunk in ends[1..].chunks(MOST_SHAPES - 1) {
            let parts =
                [&layer].into_iter().chain(chunk.iter().map(|end| &end.layer)).map(flat).collect::<Result<Vec<_>>>()?;
            let len = parts.iter().map(|part| part.len()).sum();
            layer = Layer::new(Kind::Concat, &[]).taking(&parts.iter().collect::<Vec<_>>(), &[len])?;
        }
        let mut value = self.list(&layer)?;
        // Each output is a layer of its own, and has that layer's name.
        if value < self.input_count || earlier.iter().any(|slot| slot.value == value) {
            value = self.push(Line {
                layer: Layer::new(Kind::Identity, &[]).taking(&[&layer], &layer.dims)?,
                inputs: vec![value],
            });
        }
        Ok(Slot { ends, dims: layer.dims.clone(), value })
    }
}

impl Network {
    /// Inputs that no output needs fall away.
    pub fn new(mut inputs: Vec<End>, outputs: Vec<End>, streams: bool) -> Result<Self> {
        let mut needed = BTreeSet::new();
        outputs.iter().for_each(|end| visit(&end.layer, &mut needed, &mut |_| {}));
        inputs.retain(|end| needed.contains(&Rc::as_ptr(&end.layer)));
        ensure!(!inputs.is_empty(), "its outputs do not depend on the numbers of any input");

        let slots = in_slots(inputs);
        let mut lister = Lister { input_count: slots.len(), ..Lister::default() };
        let inputs =
            slots.into_iter().enumerate().map(|(value, ends)| lister.input(value, ends)).collect::<Result<_>>()?;
        let mut slots = Vec::new();
        for ends in in_slots(outputs) {
            slots.push(lister.output(ends, &slots)?);
        }
        let network = Self { inputs, lines: lister.lines, outputs: slots, streams };
        network.check_tokens()?;
        Ok(network)
    }

    /// The layers that take a value.
    pub fn readers(&self, value: usize) -> impl Iterator<Item = (usize, &Line)> {
        (self.inputs.len()..).zip(&self.lines).filter(move |(_, line)| line.inputs.contains(&value))
    }

    /// The words of the smallest table that an input's tokens are looked up in, if it is tokens.
    pub fn words(&self, input: usize) -> Option<usize> {
        self.readers(input)
            .filter(|(_, line)| line.layer.kind == Kind::Embedding)
            .map(|(_, line)| line.layer.size(0))
            .min()
    }

    fn check_tokens(&self) -> Result<()> {
        for Line { inputs, .. } in self.lines.iter().filter(|line| line.layer.kind == Kind::Embedding) {
            let slot =
                self.inputs.get(inputs[0]).ok_or(format!("it has tokens past the first {} inputs", MOST_SHAPES - 1))?;
            ensure!(
                self.readers(inputs[0]).all(|(_, line)| line.layer.kind == Kind::Embedding),
                "input {}: it is looked up in a table and also used as numbers, and only an `Embedding` takes tokens",
                quoted(&slot.ends[0].name)
            );
        }
        Ok(())
    }

    pub fn has_state(&self) -> bool {
        self.lines.iter().any(|line| line.layer.has_state())
    }

    /// The first of its layers that `other` does not have in the same position, or its last if only the ends differ.
    pub fn difference(&self, other: &Self) -> Option<&Rc<Layer>> {
        let is_same = |a: &Line, b: &Line| {
            a.inputs == b.inputs && a.layer.full_type() == b.layer.full_type() && a.layer.tensors == b.layer.tensors
        };
        let ends = |network: &Self| {
            let ends = network
                .inputs
                .iter()
                .chain(&network.outputs)
                .flat_map(|slot| slot.ends.iter().map(|end| (slot.value, end)));
            ends.map(|(value, end)| (value, end.axes.clone(), end.steps)).collect::<Vec<_>>()
        };
        let first = self.lines.iter().zip(&other.lines).find(|(a, b)| !is_same(a, b)).map(|(line, _)| line);
        first.or(self.lines.last().filter(|_| ends(self) != ends(other))).map(|line| &line.layer)
    }
}
