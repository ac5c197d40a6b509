//! Why a part of a graph cannot be imported.

use alloc::{format, string::String};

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
pub(super) use ensure;

/// A name from the file, made safe for a terminal and for a doc comment.
pub fn quoted(name: &str) -> String {
    const LONGEST: usize = 120;
    let plain = |c: char| if c.is_alphanumeric() || "_-./:;,#".contains(c) { c } else { '?' };
    let cut = if name.chars().nth(LONGEST).is_some() { "..." } else { "" };
    format!("`{}{cut}`", name.chars().take(LONGEST).map(plain).collect::<String>())
}
