//! Vectors of any width, the choice of instructions, and `exp` and its relatives.

pub mod dispatch;
pub mod math;
pub mod vector;
