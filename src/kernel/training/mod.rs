//! The arithmetic of a step that is no layer's: losses, checks of a gradient, and optimisers.

pub mod gradient;
pub mod loss;
pub mod optimizer;
