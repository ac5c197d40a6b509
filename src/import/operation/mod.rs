//! The operations that model formats have in common. Each works constants out, and adds layers for data.

// Each of these imports only from those above it.
pub mod arithmetic;
pub mod select;

pub mod pad;
pub mod product;
pub mod resample;
pub mod window;

pub mod reduce;

pub mod elementwise;
pub mod normalize;
pub mod recurrent;

pub mod cell;
