//! Running a whole network on slices in the order of tensors. Every public way to run one ends here.
#![allow(missing_docs, reason = "these items are public only for the macros")]

use super::Network;
use crate::layer::reshape::{FromTensor, ToTensor};
use crate::layer::{Backward, Context, Ending, Fault, Forward, Layer, Memory, Parameters, Trainable, aligned, carve};
use crate::{LogSoftmax, Real, Shape, Sigmoid, Softmax};

type Whole<N> = (FromTensor, N, ToTensor);

/// The memory that a network needs, with the reordering at its ends.
pub const fn memory<L: Layer<In>, In: Shape>() -> Memory {
    <Whole<L> as Layer<In>>::MEMORY
}

/// The numbers that prediction needs for so many samples, beside the state.
pub const fn arena_len<L: Layer<In>, In: Shape>(samples: usize) -> usize {
    memory::<L, In>().scratch.total(samples)
}

/// The numbers that the tape and scratch of so many samples need.
pub const fn tape_len<L: Layer<In>, In: Shape>(samples: usize) -> usize {
    const { memory::<L, In>() }.to_train(samples)
}

/// The numbers of a [`Tape`](super::Tape): the input, the logits and the output with a gradient, a state, and the rest.
pub const fn record_len<L: Layer<In>, In: Shape>() -> usize {
    aligned(In::LEN) + 3 * aligned(L::Out::LEN) + memory::<L, In>().state + tape_len::<L, In>(1)
}

pub const fn block_len<L: Layer<In>, In: Shape>() -> usize {
    L::DESCRIPTION.block
}

/// The length of one sequence's state.
pub(crate) const fn state_len<N: Network>() -> usize {
    memory::<N, N::Input>().state
}

/// The function that ends the network, if a loss could take its place.
pub(crate) const fn ending<N: Network>() -> Ending {
    N::TRAITS.ending.after(Ending::Linear)
}

/// Runs forward. `memory` is the arena in prediction, and the tape followed by the scratch when recording.
#[inline(always)]
pub(crate) fn forward<N: Network, T: Real>(
    block: &[T],
    x: &[T],
    y: &mut [T],
    state: &mut [T],
    memory: &mut [T],
    context: Context,
) {
    const { assert!(matches!(N::FAULT, Fault::None), "a layer of this network has a size of zero or does not fit") };
    let (tape, scratch) = split::<N, T>(memory, &context);
    let parameters = Parameters { block, table: &[] };
    <Whole<N> as Layer<N::Input>>::forward(Forward { parameters, x, y, tape, state, scratch, context });
}

/// Runs backward, with the `memory` and `context` of the forward pass.
#[inline(always)]
pub(crate) fn backward<N: Network, T: Real>(
    parameters: Trainable<T>,
    [x, y, dy]: [&[T]; 3],
    dx: Option<&mut [T]>,
    memory: &mut [T],
    context: Context,
) {
    let (tape, scratch) = split::<N, T>(memory, &context);
    <Whole<N> as Layer<N::Input>>::backward(Backward { parameters, x, y, dy, dx, tape, scratch, context });
}

#[inline(always)]
fn split<'a, N: Network, T>(mut memory: &'a mut [T], context: &Context) -> (&'a mut [T], &'a mut [T]) {
    let recorded = if context.recording { context.samples } else { 0 };
    (carve(&mut memory, recorded, const { self::memory::<N, N::Input>().tape }), memory)
}

/// Calls a method of the layer that ends the network.
macro_rules! with_ending {
    ($network:ty, $pass:expr) => {
        match const { ending::<$network>() } {
            Ending::Sigmoid => $pass.run::<Sigmoid, <$network>::Output>(),
            Ending::Softmax => $pass.run::<Softmax, <$network>::Output>(),
            Ending::LogSoftmax => $pass.run::<LogSoftmax, <$network>::Output>(),
            Ending::Linear | Ending::Earlier => $pass.run::<crate::Identity, <$network>::Output>(),
        }
    };
}

/// Applies the network's last function to one sample's logits.
#[inline(always)]
pub(crate) fn finish<N: Network, T: Real>(x: &[T], y: &mut [T]) {
    let (parameters, context) = (Parameters { block: &[], table: &[] }, Context::predicting(1));
    let pass = Forward { parameters, x, y, tape: &mut [], state: &mut [], scratch: &mut [], context };
    with_ending!(N, pass);
}

/// The backward pass of [`finish`].
#[inline(always)]
pub(crate) fn finish_backward<N: Network, T: Real>([x, y, dy]: [&[T]; 3], dx: &mut [T]) {
    let (parameters, context) = (Trainable::new(&[], &mut []), Context::predicting(1));
    let pass = Backward { parameters, x, y, dy, dx: Some(dx), tape: &mut [], scratch: &mut [], context };
    with_ending!(N, pass);
}
