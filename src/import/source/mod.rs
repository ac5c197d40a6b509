//! Writing a network as a `network!` declaration, and its weights under the names that it gives them.

// Each of these imports only from those above it.
mod item;
mod names;

mod documentation;
mod stack;

mod declaration;

pub use declaration::declare;
pub use names::{check_network, snake_case};
