//! Running something on each instruction set that the processor has. Holding one affects the whole process.

use shapewise::InstructionSet::{self, Avx2, Avx512, Baseline};
use std::sync::Mutex;

/// What `work` gives on each instruction set, the baseline first.
pub fn on_each<R>(work: impl Fn() -> R) -> Vec<(InstructionSet, R)> {
    static HELD: Mutex<()> = Mutex::new(());
    let _alone = HELD.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let run = |set: InstructionSet| {
        set.hold();
        assert!(InstructionSet::current() <= set);
        (InstructionSet::current() == set).then(|| (set, work()))
    };
    [Baseline, Avx2, Avx512].into_iter().filter_map(run).collect()
}
