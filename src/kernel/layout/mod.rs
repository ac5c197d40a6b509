//! Moving numbers about, and finding them in memory.

pub mod broadcast;
pub mod columns;
pub mod resample;
pub mod transpose;
pub mod walk;
