//! A batch as a plan sees it: one slice for each of a network's inputs or outputs.

use super::Graph;
use crate::layer::{aligned, split_off};
use crate::{Real, Shapes, Tensors};

/// The numbers that one sample takes in the slices of [`split_each`].
pub const fn sample_len<S: Shapes>() -> usize {
    let (mut shapes, mut len) = (S::EACH, 0);
    while let [dims, rest @ ..] = shapes {
        (shapes, len) = (rest, len + aligned(dims.len()));
    }
    len
}

/// Takes a slice for each shape off the front of `memory`.
#[inline(always)]
pub fn split_each<'a, S: Shapes, T>(memory: &mut &'a mut [T], samples: usize) -> S::Each<&'a mut [T]> {
    S::each(
        #[inline(always)]
        |index| split_off(memory, samples, S::EACH[index].len()),
    )
}

#[inline(always)]
pub fn shared<'a, S: Shapes, T>(slices: &'a [&mut [T]]) -> S::Each<&'a [T]> {
    S::each(
        #[inline(always)]
        |index| &*slices[index],
    )
}

/// Copies tensors into one row of a batch.
#[inline(always)]
pub fn store<S: Shapes, T: Real>(tensors: &Tensors<S, T>, batch: &mut [&mut [T]], row: usize) {
    for (from, to) in S::numbers(tensors, &mut bytemuck::zeroed()).as_ref().iter().zip(batch) {
        to[row * from.len()..][..from.len()].copy_from_slice(from);
    }
}

/// Copies one row of a batch into tensors.
#[inline(always)]
pub fn load<S: Shapes, T: Real>(batch: &[&[T]], row: usize, tensors: &mut Tensors<S, T>) {
    for (to, from) in S::slices_mut(tensors).as_mut().iter_mut().zip(batch) {
        to.copy_from_slice(&from[row * to.len()..][..to.len()]);
    }
}

/// Some samples as slices. Unless they lie ready, they are copied to `buffers`, which [`split_each`] made.
#[inline(always)]
pub fn gather<'a, S: Shapes, T: Real>(samples: &'a [Tensors<S, T>], buffers: &'a mut [&mut [T]]) -> S::Each<&'a [T]> {
    if let Some(numbers) = S::flat(samples) {
        return S::each(
            #[inline(always)]
            |_| numbers,
        );
    }
    samples.iter().enumerate().for_each(|(row, tensors)| store::<S, T>(tensors, buffers, row));
    shared::<S, T>(buffers)
}

/// How many samples [`gather`] needs buffers for.
pub const fn gathered<S: Shapes>(samples: usize) -> usize {
    if S::IS_FLAT { 0 } else { samples }
}

/// Copies a whole batch into tensors.
#[inline(always)]
pub fn scatter<S: Shapes, T: Real>(batch: &[&[T]], samples: &mut [Tensors<S, T>]) {
    match S::flat_mut(samples) {
        Some(numbers) => numbers.copy_from_slice(batch[0]),
        None => samples.iter_mut().enumerate().for_each(|(row, tensors)| load::<S, T>(batch, row, tensors)),
    }
}

/// The numbers that [`with_slices`] takes for each sample.
pub const fn copied_len<N: Graph>() -> usize {
    gathered::<N::Inputs>(sample_len::<N::Inputs>()) + gathered::<N::Outputs>(sample_len::<N::Outputs>())
}

/// Calls `predict` with the inputs and the outputs as slices, and with the `memory` that any copies of them leave.
#[inline(always)]
pub fn with_slices<N: Graph, T: Real>(
    inputs: &[Tensors<N::Inputs, T>],
    outputs: &mut [Tensors<N::Outputs, T>],
    mut memory: &mut [T],
    predict: impl FnOnce(&[&[T]], &mut [&mut [T]], &mut [T]),
) {
    let mut x_buffers = split_each::<N::Inputs, T>(&mut memory, gathered::<N::Inputs>(inputs.len()));
    let mut y_buffers = split_each::<N::Outputs, T>(&mut memory, gathered::<N::Outputs>(inputs.len()));
    let x = gather::<N::Inputs, T>(inputs, x_buffers.as_mut());
    if let Some(y) = N::Outputs::flat_mut(outputs) {
        return predict(x.as_ref(), &mut [y], memory);
    }
    predict(x.as_ref(), y_buffers.as_mut(), memory);
    scatter::<N::Outputs, T>(shared::<N::Outputs, T>(y_buffers.as_ref()).as_ref(), outputs);
}
