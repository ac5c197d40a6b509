//! Copies of `W_hh` in [panels](crate::kernel::dense).
//!
//! A product gathers the columns of a wide matrix as it goes, which many rows repay. A time step has few rows, but all
//! steps use the same matrix, so it is gathered once for them all.

use crate::Real;
use crate::kernel::dense::{PANEL, Sizes};
use crate::kernel::layout::columns::{Columns, take_columns};
use crate::kernel::{HAS_SIMD, Varying, transpose};
use core::marker::PhantomData;

/// The matrix `W`, in panels if that is `ALLOWED` and it is too large for the first-level cache.
pub struct Packed<W, const ALLOWED: bool>(PhantomData<W>);

impl<W: Sizes, const ALLOWED: bool> Sizes for Packed<W, ALLOWED> {
    const INPUTS: usize = W::INPUTS;
    const OUTPUTS: usize = W::OUTPUTS;
    const IS_IN_PANELS: bool = ALLOWED && HAS_SIMD && W::OUTPUTS > 128 && W::INPUTS * W::OUTPUTS > 12 << 10;
}

/// The columns of each panel of `W`. A matrix that is not in panels is one.
fn panels<W: Sizes>() -> impl Iterator<Item = Columns> {
    let most = if W::IS_IN_PANELS { PANEL } else { W::OUTPUTS };
    (0..W::OUTPUTS).step_by(most).map(move |first| Columns {
        first,
        count: most.min(W::OUTPUTS - first),
        width: W::OUTPUTS,
    })
}

/// Writes `W`, given its rows.
pub fn pack<W: Sizes, T: Real>(rows: &[T], packed: &mut [T]) {
    for panel in panels::<W>() {
        take_columns(Varying(panel), rows, &mut packed[panel.first * W::INPUTS..]);
    }
}

/// Writes `W`, given its columns.
pub fn pack_transpose<W: Sizes, T: Real>(columns: &[T], packed: &mut [T]) {
    for Columns { first, count, .. } in panels::<W>() {
        let start = first * W::INPUTS;
        transpose(&columns[start..], [count, W::INPUTS], &mut packed[start..], [W::INPUTS, count]);
    }
}
