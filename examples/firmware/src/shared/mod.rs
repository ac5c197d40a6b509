//! What both the desktop, in `build.rs`, and the device compile.

pub mod inputs;
pub mod networks;
