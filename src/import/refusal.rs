//! Why a part of a graph cannot be imported.

use alloc::{format, string::String, vec::Vec};

/// The error is the reason, as a clause that follows the name of a node or tensor.
pub type Result<T> = core::result::Result<T, String>;

/// Returns the formatted reason unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($reason:tt)+) => {
        match $condition {
            true => {}
            false => return Err(alloc::format!($($reason)+)),
        }
    };
}
pub(crate) use ensure;

/// The most characters of a name that are shown.
const LONGEST: usize = 120;

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || "_-./:;,#".contains(c)
}

/// A name from the file, made safe for a terminal and for a doc comment.
pub fn quoted(name: &str) -> String {
    let plain = |c: char| if is_plain(c) { c } else { '?' };
    let cut = if name.chars().nth(LONGEST).is_some() { "..." } else { "" };
    format!("`{}{cut}`", name.chars().take(LONGEST).map(plain).collect::<String>())
}

/// The same as one word of a command line.
pub fn argument(text: &str) -> String {
    let plain = |c: char| if is_plain(c) || " =()[]".contains(c) { c } else { '?' };
    let word: String = text.chars().take(2 * LONGEST).map(plain).collect();
    if word.chars().all(|c| c.is_alphanumeric() || "_-./:,=".contains(c)) { word } else { format!("'{word}'") }
}

/// The first of some names, each [`quoted`].
pub fn listed(names: &[impl AsRef<str>]) -> String {
    const MOST: usize = 12;
    let shown: Vec<String> = names.iter().take(MOST).map(|name| quoted(name.as_ref())).collect();
    shown.join(", ") + if names.len() > MOST { " and more" } else { "" }
}
