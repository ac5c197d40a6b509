//! Writing the `network!` declaration, and the weights under the names that it gives them.

use super::ends::End;
use super::layer::{Chain, Layer, shape_type};
use super::names::{LayerNames, check_free, snake_case};
use super::refusal::{Result, ensure, quoted};
use super::walk::Translation;
use crate::Weights;
use alloc::string::{String, ToString};
use alloc::{collections::BTreeSet, format, rc::Rc, vec, vec::Vec};

const LINE_WIDTH: usize = 100;
/// The most layers in a tuple, in one declaration, and in all.
const TUPLE_LIMIT: usize = 12;
const DECLARATION_LIMIT: usize = 100;
const LAYER_LIMIT: usize = 1000;
/// The kind of a layer that stands for the tuple of its one path.
const TUPLE: &str = "Stage";

/// Groups layers into tuples until there are at most `limit`.
fn grouped(mut layers: Chain, limit: usize) -> Chain {
    while layers.len() > limit {
        layers = layers.chunks(TUPLE_LIMIT).map(tuple).collect();
    }
    layers
}

/// One layer that does what these do.
fn tuple(layers: &[Rc<Layer>]) -> Rc<Layer> {
    match layers {
        [] => Rc::new(Layer::new("Identity", &[])),
        [only] => only.clone(),
        _ => Rc::new(Layer { paths: vec![grouped(layers.into(), TUPLE_LIMIT)], ..Layer::new(TUPLE, &[]) }),
    }
}

/// The layers inside one, each with what it adds to the names of its tensors.
fn children(layer: &Layer) -> Vec<(String, Rc<Layer>)> {
    match &layer.paths[..] {
        [members] => members.iter().enumerate().map(|(index, member)| (format!(".{index}"), member.clone())).collect(),
        [block, shortcut] if shortcut.is_empty() => vec![(String::new(), tuple(block))],
        [block, shortcut] => {
            let (block, shortcut) = (tuple(block), tuple(shortcut));
            let suffix = block_suffix(&tensor_names(&block), &tensor_names(&shortcut));
            vec![(suffix.into(), block), (".shortcut".into(), shortcut)]
        }
        _ => vec![],
    }
}

/// What a `Residual`'s block adds to its names, given those of both paths: nothing, unless two would be the same.
fn block_suffix(block: &BTreeSet<String>, shortcut: &BTreeSet<String>) -> &'static str {
    if shortcut.iter().any(|name| block.contains(&format!(".shortcut{name}"))) { ".block" } else { "" }
}

/// What follows a layer's own name in the name of each tensor in it.
fn tensor_names(layer: &Layer) -> BTreeSet<String> {
    let behind = |suffix: &str, names: BTreeSet<String>| {
        names.into_iter().map(|name| format!("{suffix}{name}")).collect::<Vec<_>>()
    };
    match &layer.paths[..] {
        [block, shortcut] => {
            let [block, shortcut] = [block, shortcut].map(|path| tensor_names(&tuple(path)));
            let suffix = block_suffix(&block, &shortcut);
            [behind(suffix, block), behind(".shortcut", shortcut)].into_iter().flatten().collect()
        }
        [_] => children(layer).iter().flat_map(|(suffix, child)| behind(suffix, tensor_names(child))).collect(),
        _ => layer.tensors.iter().map(|(name, _)| format!(".{name}")).collect(),
    }
}

/// A layer's type. Unless it fits in `room` columns, the layers inside it get lines of their own.
fn spell(layer: &Layer, indent: usize, room: usize) -> String {
    let inner: Chain = children(layer).into_iter().map(|(_, child)| child).collect();
    let (open, close) = match layer.kind {
        TUPLE => ("(", ")"),
        "Residual" => ("Residual<", ">"),
        _ => return layer.spelling(),
    };
    let flat: Vec<String> = inner.iter().map(|child| spell(child, 0, usize::MAX)).collect();
    match &inner[..] {
        _ if open.len() + flat.join(", ").len() + close.len() <= room => format!("{open}{}{close}", flat.join(", ")),
        [only] => format!("{open}{}{close}", spell(only, indent, room.saturating_sub(open.len() + close.len()))),
        _ => {
            let (members, is_sequence) = (inner.iter().map(|child| (None, &**child)), layer.kind == TUPLE);
            format!("{open}\n{}{:indent$}{close}", lines(members, indent + 4, is_sequence), "")
        }
    }
}

/// Lists layers. In a sequence, one that holds no numbers follows on the line of the one before.
fn lines<'a>(layers: impl Iterator<Item = (Option<&'a str>, &'a Layer)>, indent: usize, is_sequence: bool) -> String {
    let mut lines: Vec<String> = Vec::new();
    for (name, layer) in layers {
        let name = name.map_or_else(String::new, |name| format!("{name}: "));
        let entry = format!("{name}{},", spell(layer, indent, LINE_WIDTH.saturating_sub(indent + name.len() + 1)));
        let follows = is_sequence && layer.tensors.is_empty() && layer.paths.is_empty();
        match lines.last_mut() {
            Some(line) if follows && line.lines().last().map_or(0, str::len) + entry.len() < LINE_WIDTH => {
                *line += &format!(" {entry}");
            }
            _ => lines.push(format!("{:indent$}{entry}", "")),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// Adds a layer's tensors to `weights`, and returns what [`Model::save`](crate::Model::save) would note of it.
fn store(layer: &Layer, path: &str, weights: &mut Weights) -> Result<Vec<[String; 2]>> {
    for (name, tensor) in &layer.tensors {
        let values: Vec<f32> = tensor.values.iter().map(|&value| value as f32).collect();
        weights.insert(format!("{path}.{name}"), &tensor.shape, &values).map_err(|error| error.to_string())?;
    }
    let inner = children(layer).into_iter().map(|(suffix, child)| store(&child, &format!("{path}{suffix}"), weights));
    let inner: Vec<_> = inner.collect::<Result<_>>()?;
    let own = match layer.kind {
        TUPLE | "Identity" | "Dropout" => None,
        "Residual" => Some(format!("Residual {} {}", inner[0].len(), inner.get(1).map_or(0, Vec::len))),
        _ => Some(layer.name()),
    };
    Ok(own.map(|name| [path.into(), name]).into_iter().chain(inner.into_iter().flatten()).collect())
}

/// What the layers take the axes of the input to be.
fn layout(layers: &Chain, dims: &[usize]) -> Option<&'static str> {
    let mut all = layers.iter().flat_map(|layer| layer.nested());
    let first = all.find(|layer| !matches!(layer.kind, "Standardize" | "Residual"))?;
    let moves_lone_channel = first.kind == "Reshape" && first.sizes.len() == dims.len() && first.sizes[0] == 1;
    let is_last = first.kind == "ChannelsFirst" || moves_lone_channel && dims.last() == Some(&1);
    let is_first = ["Conv", "Pool", "BatchNorm"].iter().any(|part| first.kind.contains(part));
    match (dims.len(), is_first, is_last) {
        (3, true, _) => Some("The channels come first: channel, row, column."),
        (3, _, true) => Some("The channels come last: row, column, channel."),
        (2, true, _) => Some("The channels come first: channel, position."),
        (2, _, true) => Some("The channels come last: position, channel."),
        _ => None,
    }
}

fn documentation(name: &str, Translation { layers, input, outputs, is_recurrent }: &Translation) -> Vec<String> {
    let describe = |end: &End| format!("the graph's {}, `[{}]`", quoted(&end.name), end.axes.join(", "));
    let unit = if *is_recurrent { "time step" } else { "sample" };
    let mut lines = vec![
        format!("Imported from ONNX. Load it with `Model::<{name}>::load(\"{}.safetensors\")`.", snake_case(name)),
        String::new(),
        format!("It takes one {unit} of {}, in the same order.", describe(input)),
    ];
    lines.extend(layout(layers, &input.dims).map(String::from));
    if *is_recurrent {
        lines.push("Start each sequence with a new `State`, and feed it to `Model::step` or `Model::steps`.".into());
    }
    lines.extend(outputs.iter().map(|output| match (is_recurrent, output.is_last_step) {
        (false, _) => format!("It returns one sample of {}.", describe(output)),
        (true, false) => format!("The outputs of all steps make up {}.", describe(output)),
        (true, true) => format!("The output of the last step alone is {}.", describe(output)),
    }));
    lines
}

/// The source of a module that declares the network, and its weights.
pub fn declare(name: &str, translation: &Translation) -> Result<(String, Weights)> {
    let count: usize = translation.layers.iter().map(|layer| layer.nested().len()).sum();
    ensure!(count <= LAYER_LIMIT, "it has {count} layers, and the limit is {LAYER_LIMIT}");
    let layers = if count == 0 { vec![tuple(&[])] } else { grouped(translation.layers.clone(), DECLARATION_LIMIT) };
    let mut chosen = LayerNames::default();
    let names: Vec<Option<String>> = layers.iter().map(|layer| chosen.choose(layer)).collect();

    let (mut weights, mut notes) = (Weights::new(), Vec::new());
    for (index, (layer, name)) in layers.iter().zip(&names).enumerate() {
        notes.extend(store(layer, &name.clone().unwrap_or_else(|| index.to_string()), &mut weights)?);
    }
    weights.note_layers(&notes);

    let body = lines(names.iter().map(Option::as_deref).zip(layers.iter().map(|layer| &**layer)), 8, true);
    check_free(name, &body)?;
    let comment = |line: &String| format!("    /// {line}").trim_end().to_string() + "\n";
    let docs: String = documentation(name, translation).iter().map(comment).collect();
    let [input, output] = [&translation.input, &translation.outputs[0]].map(|end| shape_type(&end.dims));
    let declaration = format!("{docs}    pub struct {name}: {input} -> {output} {{\n{body}    }}\n");
    Ok((format!("use shapewise::prelude::*;\n\nnetwork! {{\n{declaration}}}\n"), weights))
}
