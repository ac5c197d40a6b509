//! Names for the network, its files and its layers.

use super::layer::Layer;
use super::refusal::{Result, ensure, quoted};
use alloc::{collections::BTreeSet, format, string::String};

/// Rust's keywords, and the functions of a network that a layer's constant would hide.
const RESERVED: &str = "abstract as async await become box break const continue crate do dyn else enum extern false \
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super \
    trait true try type typeof unsafe unsized use virtual where while yield backward forward init summary";

/// Types that the declaration or its user needs.
const TAKEN: &str = "Self Some None Option Ok Err Result Box Model Network State Shape1 Shape2 Shape3";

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

/// The names that a network's layers have been given.
#[derive(Default)]
pub struct LayerNames(BTreeSet<String>);

impl LayerNames {
    /// The graph's name for the layer if that makes a free identifier, else its kind with a number.
    ///
    /// A layer that holds no numbers needs no name.
    pub fn choose(&mut self, layer: &Layer) -> Option<String> {
        layer.nested().iter().find(|layer| !layer.tensors.is_empty())?;
        let own =
            layer.label.as_deref().map(|label| snake_case(label).replace('.', "_")).filter(|name| {
                is_word(name, |c| c.is_ascii_lowercase()) && RESERVED.split(' ').all(|word| word != name)
            });
        let stem = match layer.kind {
            "Conv1d" => "conv".into(),
            "BatchNorm" | "LayerNorm" => "norm".into(),
            "Standardize" => "scale".into(),
            "Residual" => "block".into(),
            kind => snake_case(kind),
        };
        own.into_iter().chain((1..).map(|number| format!("{stem}{number}"))).find(|name| self.0.insert(name.clone()))
    }
}
