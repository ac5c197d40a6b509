//! What devices rely on: raw parameters, models as constants, and seeds. `.ci/devices` runs on the devices themselves.

mod promises;
mod promises_with_heap;
mod raw;
mod released;
mod seeds;
