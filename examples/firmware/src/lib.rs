//! What the programs of this package have in common.
#![no_std]

pub mod board;
mod shared;

pub use shared::*;

/// The path of a file that `build.rs` made.
#[macro_export]
macro_rules! built {
    ($($name:expr),*) => {
        concat!(env!("OUT_DIR"), "/", $($name),*)
    };
}

/// Whether each number is within `tolerance` of the desktop's, which are `f32` bytes.
pub fn agrees(values: &[f32], desktop: &[u8], tolerance: f32) -> bool {
    let is_near = |(value, bytes): (&f32, &[u8; 4])| (value - f32::from_le_bytes(*bytes)).abs() <= tolerance;
    size_of_val(values) == desktop.len() && values.iter().zip(desktop.as_chunks().0).all(is_near)
}
