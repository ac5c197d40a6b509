//! The comment that says how a network's inputs and outputs relate to the graph's.

use super::names::snake_case;
use crate::import::ends::{End, Steps};
use crate::import::kind::Kind;
use crate::import::network::{Network, Slot};
use crate::import::prelude::*;

/// What the layers take the axes of an input to be.
fn layout(network: &Network, Slot { dims, value, .. }: &Slot) -> Option<&'static str> {
    use Kind::*;
    let mut first = network.readers(*value).next()?;
    while first.1.layer.kind == Standardize {
        first = network.readers(first.0).next()?;
    }
    let first = &first.1.layer;
    let moves_lone_channel = first.kind == Reshape && first.dims.len() == dims.len() && first.dims[0] == 1;
    let is_last = first.kind == ChannelsFirst || moves_lone_channel && dims.last() == Some(&1);
    let is_first = first.kind == BatchNorm || ["Conv", "Pool"].iter().any(|part| first.kind.name().contains(part));
    match (dims.len(), is_first, is_last) {
        (3, true, _) => Some("The channels come first: channel, row, column."),
        (3, _, true) => Some("The channels come last: row, column, channel."),
        (2, true, _) => Some("The channels come first: channel, position."),
        (2, _, true) => Some("The channels come last: position, channel."),
        _ => None,
    }
}

fn describe(end: &End) -> String {
    format!("the graph's {}, `[{}]`", quoted(&end.name), end.axes.join(", "))
}

/// Each end of a slot, with what the documentation calls it if the network has several.
fn subjects<'a>(slots: &'a [Slot], names: &'a [String]) -> impl Iterator<Item = (&'a Slot, &'a End, Option<String>)> {
    slots.iter().enumerate().flat_map(move |(index, slot)| {
        let mut start = 0;
        slot.ends.iter().map(move |end| {
            let range = start..start + end.layer.len();
            start = range.end;
            let part = if slot.ends.len() > 1 { format!("[{range:?}]") } else { String::new() };
            (slot, end, (slots.len() > 1).then(|| format!("`{}{part}`", names[index])))
        })
    })
}

/// `names` are those of the inputs, and those of the outputs.
pub fn documentation(
    name: &str,
    format: &str,
    network: &Network,
    names: [&[String]; 2],
    notes: &[String],
) -> Vec<String> {
    let unit = if network.streams { "time step" } else { "sample" };
    let mut lines = vec![
        format!("Imported from {format}. Load it with `Model::<{name}>::load(\"{}.safetensors\")`.", snake_case(name)),
        String::new(),
    ];
    for (slot, end, subject) in subjects(&network.inputs, names[0]) {
        lines.push(format!(
            "{} takes one {unit} of {}, in the same order.",
            subject.as_deref().unwrap_or("It"),
            describe(end)
        ));
        match network.words(slot.value) {
            Some(words) => lines.push(format!("Each token must be below {words}.")),
            None if end.is_integer => lines.push("Give its integers as floats.".into()),
            None => lines.extend(layout(network, slot).map(String::from)),
        }
    }
    if network.has_state() {
        lines.push("Start each sequence with a new `State`, and feed it to `Model::step` or `Model::steps`.".into());
    }
    for (_, end, subject) in subjects(&network.outputs, names[1]) {
        let own = subject.as_ref().map_or_else(String::new, |subject| format!(" {subject}"));
        lines.push(match end.steps {
            _ if !network.streams => {
                format!("{} returns one sample of {}.", subject.as_deref().unwrap_or("It"), describe(end))
            }
            Steps::From(0) => format!("The outputs{own} of all steps make up {}.", describe(end)),
            Steps::From(first) => format!("The outputs{own} after the first {first} steps make up {}.", describe(end)),
            Steps::Last => format!("The output{own} of the last step alone is {}.", describe(end)),
        });
    }
    lines.extend(notes.first().map(|_| String::new()).into_iter().chain(notes.iter().cloned()));
    lines
}
