//! The declaration: which values need names, and what each layer takes.

use super::documentation::documentation;
use super::item::{Entry, Item, lines, shape_type};
use super::names::{Names, check_free, has_own_name};
use super::stack::as_stack;
use crate::Weights;
use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::import::network::{Network, Slot};
use crate::import::prelude::*;

/// The longest header that stays on one line.
const HEADER_WIDTH: usize = 116;

struct Declaration {
    input_count: usize,
    /// Each item with the values that it takes. The inputs are numbered first, and the items after them.
    items: Vec<(Item, Vec<usize>)>,
    outputs: Vec<usize>,
}

impl Declaration {
    fn new(network: &Network) -> Result<Self> {
        let input_count = network.inputs.len();
        if let Some(items) = as_stack(network) {
            let items: Vec<_> = items.into_iter().enumerate().map(|(previous, item)| (item, vec![previous])).collect();
            return Ok(Self { input_count, outputs: vec![items.len()], items });
        }
        let mut items: Vec<_> =
            network.lines.iter().map(|line| (Item::Layer(line.layer.clone()), line.inputs.clone())).collect();
        let mut outputs: Vec<usize> = network.outputs.iter().map(|slot| slot.value).collect();
        // An output has its layer's name. So one follows a layer whose tensors have a name of their own.
        for output in outputs.iter_mut().filter(|_| network.outputs.len() > 1) {
            let layer = &network.lines[*output - input_count].layer;
            if has_own_name(&items[*output - input_count].0) {
                items
                    .push((Item::Layer(Layer::new(Kind::Identity, &[]).taking(&[layer], &layer.dims)?), vec![*output]));
                *output = input_count + items.len() - 1;
            }
        }
        Ok(Self { input_count, items, outputs })
    }

    /// The items that do not simply take the value before them, each with its own value and those that it takes.
    fn wired(&self) -> impl Iterator<Item = (usize, &[usize])> {
        let all = (self.input_count..).zip(&self.items).map(|(value, (_, inputs))| (value, &inputs[..]));
        all.filter(|&(value, inputs)| inputs != [value - 1] || value == self.input_count && value > 1)
    }

    /// The name of each value that needs one. The graph's own names are given out first.
    fn names(&self, network: &Network) -> Vec<Option<String>> {
        let (mut chosen, mut names) = (Names::default(), vec![None; self.input_count + self.items.len()]);
        let taken: BTreeSet<usize> = self.wired().flat_map(|(_, inputs)| inputs).copied().collect();
        let label = |slot: &Slot| if let [end] = &slot.ends[..] { end.name.clone() } else { "rest".into() };
        for slot in network.inputs.iter().filter(|slot| self.input_count > 1 || taken.contains(&slot.value)) {
            names[slot.value] = Some(chosen.for_end(&label(slot), "input"));
        }
        for (slot, &value) in network.outputs.iter().zip(&self.outputs).filter(|_| self.outputs.len() > 1) {
            names[value] = Some(chosen.for_end(&label(slot), "output"));
        }
        for (value, (item, _)) in (self.input_count..).zip(&self.items) {
            if names[value].is_none() && (item.has_tensors() || taken.contains(&value)) {
                names[value] = Some(chosen.for_item(item));
            }
        }
        names
    }

    /// What [`Model::save`](crate::Model::save) would note of the wiring: the values that each input, noted layer and
    /// output takes.
    fn wiring(&self) -> Vec<Vec<usize>> {
        let (mut list, mut noted): (_, Vec<usize>) =
            (vec![Vec::new(); self.input_count], (0..self.input_count).collect());
        for (item, inputs) in &self.items {
            list.extend(item.is_noted().then(|| inputs.iter().map(|&input| noted[input]).collect()));
            noted.push(if item.is_noted() { list.len() - 1 } else { noted[inputs[0]] });
        }
        list.into_iter().chain(self.outputs.iter().map(|&output| vec![noted[output]])).collect()
    }

    fn weights(&self, names: &[Option<String>]) -> Result<Weights> {
        let (mut weights, mut notes) = (Weights::new(), Vec::new());
        for (index, ((item, _), name)) in self.items.iter().zip(&names[self.input_count..]).enumerate() {
            notes.extend(item.store(&name.clone().unwrap_or_else(|| index.to_string()), &mut weights)?);
        }
        weights.note_layers(&notes);
        if self.outputs.len() > 1 || self.wired().any(|(value, inputs)| !inputs.is_empty() && inputs != [value - 1]) {
            weights.note_wiring(&self.wiring());
        }
        Ok(weights)
    }

    fn body(&self, names: &[Option<String>]) -> String {
        let wired: BTreeMap<usize, &[usize]> = self.wired().collect();
        let list = |inputs: &&[usize]| {
            inputs.iter().filter_map(|&input| names[input].as_deref()).collect::<Vec<_>>().join(", ")
        };
        let entries = (self.input_count..).zip(&self.items).map(|(value, (item, _))| Entry {
            before: names[value].as_ref().map_or_else(String::new, |name| format!("{name}: ")),
            item,
            after: wired.get(&value).map_or_else(String::new, |inputs| format!("({})", list(inputs))),
        });
        lines(entries, 8, true)
    }
}

/// A shape alone, or named shapes in parentheses. Those are `spread` over lines of their own if that is set.
fn ends(shapes: &[String], names: &[String], spread: bool) -> String {
    let named = names.iter().zip(shapes).map(|(name, shape)| format!("{name}: {shape}"));
    match names {
        [] => shapes.concat(),
        [_, _, ..] if spread => format!("(\n{}    )", named.map(|end| format!("        {end},\n")).collect::<String>()),
        _ => format!("({})", named.collect::<Vec<_>>().join(", ")),
    }
}

/// The source of a module that declares the network, and its weights.
pub fn declare(name: &str, format: &str, network: &Network, notes: &[String]) -> Result<(String, Weights)> {
    let declaration = Declaration::new(network)?;
    let names = declaration.names(network);
    let body = declaration.body(&names);
    check_free(name, &body)?;

    let input_names: Vec<String> = names[..network.inputs.len()].iter().flatten().cloned().collect();
    let output_names =
        declaration.outputs.iter().filter(|_| network.outputs.len() > 1).filter_map(|&value| names[value].clone());
    let output_names: Vec<String> = output_names.collect();
    let input_type = |slot: &Slot| match (network.words(slot.value), slot.dims.iter().product()) {
        (None, _) => shape_type(&slot.dims),
        (_, 1_usize) => "Token".into(),
        (_, len) => format!("Tokens<{len}>"),
    };
    let inputs: Vec<String> = network.inputs.iter().map(input_type).collect();
    let outputs: Vec<String> = network.outputs.iter().map(|slot| shape_type(&slot.dims)).collect();
    let header = |spread| {
        format!(
            "    pub struct {name}: {} -> {} {{\n",
            ends(&inputs, &input_names, spread),
            ends(&outputs, &output_names, spread)
        )
    };
    let header = header(header(false).len() > HEADER_WIDTH);

    let comment = |line: &String| format!("    /// {line}").trim_end().to_string() + "\n";
    let docs: String =
        documentation(name, format, network, [&input_names, &output_names], notes).iter().map(comment).collect();
    let source = format!("use shapewise::prelude::*;\n\nnetwork! {{\n{docs}{header}{body}    }}\n}}\n");
    Ok((source, declaration.weights(&names)?))
}
