//! Names for the network, its files and its layers.

use super::item::Item;
use crate::import::kind::Kind;
use crate::import::prelude::*;

/// Rust's keywords, and the functions of a network that a layer's constant would hide.
const RESERVED: &str = "abstract as async await become box break const continue crate do dyn else enum extern false \
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super \
    trait true try type typeof unsafe unsized use virtual where while yield backward forward init summary";

/// Types that the declaration or its user needs.
const TAKEN: &str = "Self Some None Option Ok Err Result Box Model Network State Shape1 Shape2 Shape3 Token Tokens";

fn is_word(name: &str, starts: fn(char) -> bool) -> bool {
    name.len() <= 48 && name.starts_with(starts) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn check_network(name: &str) -> Result<()> {
    let is_type = is_word(name, |c| c.is_ascii_uppercase()) && !name.contains('_');
    ensure!(is_type, "{} cannot name a network: use up to 48 letters and digits, as in `MyNet`", quoted(name));
    check_free(name, TAKEN)
}

/// Refuses a network's name if it would hide a word of `text`.
pub fn check_free(name: &str, text: &str) -> Result<()> {
    let is_free = text.split(|c: char| !c.is_ascii_alphanumeric()).all(|word| word != name);
    ensure!(is_free, "`{name}` cannot name this network, because it would hide the type of that name");
    Ok(())
}

/// `CatOrDog` as `cat_or_dog`.
pub fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for (previous, c) in [' '].into_iter().chain(name.chars()).zip(name.chars()) {
        snake.extend(
            (c.is_ascii_uppercase() && (previous.is_ascii_lowercase() || previous.is_ascii_digit())).then_some('_'),
        );
        snake.push(c.to_ascii_lowercase());
    }
    snake
}

/// A name from the graph as an identifier, if it makes one.
fn identifier(label: &str) -> Option<String> {
    let name = snake_case(label).replace('.', "_");
    (is_word(&name, |c| c.is_ascii_lowercase()) && RESERVED.split(' ').all(|word| word != name)).then_some(name)
}

/// The names that a network's inputs and layers have been given.
#[derive(Default)]
pub struct Names(BTreeSet<String>);

impl Names {
    /// The first that is free: `own`, or else `stem` with a number.
    fn choose(&mut self, own: Option<String>, stem: &str) -> String {
        let mut candidates = own.into_iter().chain((1..).map(|number| format!("{stem}{number}")));
        candidates.find(|name| self.0.insert(name.clone())).unwrap_or_default()
    }

    /// A name for an input or output. TensorFlow's `:0` is left off.
    pub fn for_end(&mut self, label: &str, stem: &str) -> String {
        let words: Vec<&str> =
            label.trim_end_matches(":0").split(['/', ':', '-', ' ']).filter(|word| !word.is_empty()).collect();
        self.choose(identifier(&words.join("_")), stem)
    }

    /// The graph's name for a layer if that makes a free identifier, else its kind with a number.
    pub fn for_item(&mut self, item: &Item) -> String {
        let Item::Layer(layer) = item else { return self.choose(None, "block") };
        let stem = match layer.kind {
            Kind::Conv1d => "conv".into(),
            Kind::ConvTranspose | Kind::ConvTranspose1d => "up".into(),
            Kind::BatchNorm | Kind::LayerNorm | Kind::GroupNorm | Kind::InstanceNorm | Kind::RmsNorm => "norm".into(),
            Kind::Standardize => "scale".into(),
            kind => snake_case(kind.name().trim_end_matches("1d").trim_end_matches("2d").trim_end_matches('6')),
        };
        self.choose(layer.label.as_deref().and_then(identifier), &stem)
    }
}

/// Whether the graph has a name for an item that [`Names::for_item`] could use.
pub fn has_own_name(item: &Item) -> bool {
    matches!(item, Item::Layer(layer) if layer.label.as_deref().and_then(identifier).is_some())
}
