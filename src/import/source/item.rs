//! One entry of a declaration: how it is spelled, and what it puts into the model's file.

use crate::Weights;
use crate::import::kind::Kind;
use crate::import::layer::{Layer, Type};
use crate::import::prelude::*;

const LINE_WIDTH: usize = 100;

#[derive(Clone)]
pub enum Item {
    Layer(Rc<Layer>),
    Tuple(Vec<Item>),
    /// A block, and a shortcut unless that is the input itself.
    Residual(Vec<Item>),
}

/// An item with what stands before it and after it, such as `skip: ` and `(a, b)`.
pub struct Entry<'a> {
    pub before: String,
    pub item: &'a Item,
    pub after: String,
}

/// `name<arguments>`, or `name` alone.
fn generic(name: &str, arguments: impl IntoIterator<Item = String>) -> String {
    let arguments: Vec<String> = arguments.into_iter().collect();
    if arguments.is_empty() { name.into() } else { format!("{name}<{}>", arguments.join(", ")) }
}

/// Such as `Shape3<1, 28, 28>`.
pub fn shape_type(sizes: &[impl ToString]) -> String {
    generic(&format!("Shape{}", sizes.len()), sizes.iter().map(ToString::to_string))
}

/// The name of an end of `i64`, which a `Clamp` takes for no bound.
fn extreme(number: i128) -> Option<&'static str> {
    [(i64::MIN, "i64::MIN"), (i64::MAX, "i64::MAX")]
        .into_iter()
        .find(|&(end, _)| number == end.into())
        .map(|(_, name)| name)
}

impl Type {
    /// Its [`Layer::NAME`](crate::layer::Layer::NAME), which model files note.
    fn name(&self) -> String {
        let is_noted = |option: &&Self| match option.kind {
            Kind::Momentum => false,
            Kind::Causal => option.sizes[0] > 0,
            _ => true,
        };
        let sizes = self.sizes.iter().map(|&size| extreme(size).map_or(size.to_string(), String::from));
        let kind = if self.kind == Kind::Causal { Kind::Pad } else { self.kind };
        generic(kind.name(), sizes.chain(self.options.iter().filter(is_noted).map(Self::name)))
    }

    /// The type, as briefly as a person would write it.
    fn spelling(&self) -> String {
        use Kind::*;
        let (mut sizes, mut options) = (&self.sizes[..], &self.options[..]);
        match (self.kind, sizes) {
            (LeakyRelu, [1, 100]) | (Elu | Softplus, [1, 1]) | (Causal, _) => sizes = &[],
            (Clamp, [bounds @ .., 1]) => sizes = bounds,
            (Reshape | Constant, _) => return generic(self.kind.name(), [shape_type(sizes)]),
            (
                Stride | Pad | Dilation | OutputPad | ZeroPad | ZeroPad1d | ReflectionPad | ReflectionPad1d
                | ReplicationPad | ReplicationPad1d,
                _,
            ) => {
                while sizes[..sizes.len() / 2] == sizes[sizes.len() / 2..] {
                    sizes = &sizes[..sizes.len() / 2];
                }
            }
            (RnnCell | GruCell | ResetFirstGruCell | LstmCell, _) => {
                while options.last().is_some_and(|last| last.kind == [Tanh, Sigmoid][options.len() - 1]) {
                    options = &options[..options.len() - 1];
                }
            }
            _ => {}
        }
        let sizes = sizes.iter().map(|&size| extreme(size).map_or(size.to_string(), |name| format!("{{ {name} }}")));
        generic(self.kind.name(), sizes.chain(options.iter().map(Self::spelling)))
    }
}

impl Item {
    /// The items inside it, each with what it adds to the names of its tensors.
    fn children(&self) -> Vec<(String, &Self)> {
        match self {
            Self::Layer(_) => vec![],
            Self::Tuple(members) => {
                members.iter().enumerate().map(|(index, member)| (format!(".{index}"), member)).collect()
            }
            Self::Residual(paths) => ["", ".shortcut"].map(String::from).into_iter().zip(paths).collect(),
        }
    }

    pub fn has_tensors(&self) -> bool {
        matches!(self, Self::Layer(layer) if !layer.tensors.is_empty())
            || self.children().iter().any(|(_, child)| child.has_tensors())
    }

    /// Whether model files note it. Those that change no prediction are left out.
    pub fn is_noted(&self) -> bool {
        !matches!(self, Self::Layer(layer) if matches!(layer.kind, Kind::Identity | Kind::Dropout))
    }

    /// Its type. Unless it fits in `room` columns, the items inside it get lines of their own.
    fn spell(&self, indent: usize, room: usize) -> String {
        let (open, close, inner) = match self {
            Self::Layer(layer) => return layer.full_type().spelling(),
            Self::Tuple(members) => ("(".into(), ")", members),
            Self::Residual(paths) => (format!("{}<", Kind::Residual.name()), ">", paths),
        };
        let flat = inner.iter().map(|child| child.spell(0, usize::MAX)).collect::<Vec<_>>().join(", ");
        match &inner[..] {
            _ if open.len() + flat.len() + close.len() <= room => format!("{open}{flat}{close}"),
            [only] => format!("{open}{}{close}", only.spell(indent, room.saturating_sub(open.len() + close.len()))),
            _ => {
                let entries = inner.iter().map(|item| Entry { before: String::new(), item, after: String::new() });
                format!("{open}\n{}{:indent$}{close}", lines(entries, indent + 4, matches!(self, Self::Tuple(_))), "")
            }
        }
    }

    /// Adds its tensors to `weights`, and returns what [`Model::save`](crate::Model::save) would note of it.
    pub fn store(&self, path: &str, weights: &mut Weights) -> Result<Vec<[String; 2]>> {
        let inner = self.children().into_iter().map(|(suffix, child)| child.store(&format!("{path}{suffix}"), weights));
        let inner: Vec<_> = inner.collect::<Result<_>>()?;
        let own = match self {
            Self::Tuple(_) => None,
            Self::Residual(_) => {
                Some(format!("{} {} {}", Kind::Residual.name(), inner[0].len(), inner.get(1).map_or(0, Vec::len)))
            }
            Self::Layer(layer) => {
                for (name, tensor) in &layer.tensors {
                    let values: Vec<f32> = tensor.values.iter().map(|&value| value as f32).collect();
                    weights
                        .insert(format!("{path}.{name}"), &tensor.shape, &values)
                        .map_err(|error| error.to_string())?;
                }
                self.is_noted().then(|| layer.full_type().name())
            }
        };
        Ok(own.map(|name| [path.into(), name]).into_iter().chain(inner.into_iter().flatten()).collect())
    }
}

/// Lists entries. In a sequence, a layer that holds no numbers follows on the line of the one that it takes.
pub fn lines<'a>(entries: impl Iterator<Item = Entry<'a>>, indent: usize, is_sequence: bool) -> String {
    let mut lines: Vec<String> = Vec::new();
    for Entry { before, item, after } in entries {
        let text =
            format!("{before}{}{after},", item.spell(indent, LINE_WIDTH.saturating_sub(indent + before.len() + 1)));
        let follows = is_sequence && matches!(item, Item::Layer(_)) && !item.has_tensors() && after.is_empty();
        match lines.last_mut() {
            Some(line) if follows && line.lines().last().map_or(0, str::len) + text.len() < LINE_WIDTH => {
                *line += &format!(" {text}")
            }
            _ => lines.push(format!("{:indent$}{text}", "")),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}
