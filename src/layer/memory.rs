//! The memory that a layer asks for.

use crate::kernel::Scratch;

/// The memory that a layer asks for, in numbers. It holds leftovers, except for the state, which starts as zeros.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    /// For each sample: what `forward` leaves for `backward`.
    pub tape: usize,
    /// For each sequence: what one time step leaves for the next.
    pub state: usize,
    /// What `forward` needs while it runs.
    pub scratch: Scratch,
    /// What either pass needs while training, if that is more.
    pub training_scratch: Scratch,
}

impl Memory {
    /// Nothing. Write `Memory { tape: N, ..Memory::NONE }` to ask for one kind.
    pub const NONE: Self = Self { tape: 0, state: 0, scratch: Scratch::NONE, training_scratch: Scratch::NONE };

    /// The scratch that suffices for both passes.
    pub(crate) const fn scratch_to_train(&self) -> Scratch {
        self.scratch.or(self.training_scratch)
    }
}
