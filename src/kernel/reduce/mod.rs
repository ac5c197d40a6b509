//! Sums that stay accurate however long they are.

pub mod rows;
pub mod sum;
