//! Layers one after another, and the memory between them.
//!
//! - Prediction keeps one activation at each end of an arena, and the running layer's scratch between them.
//! - Training keeps every activation on the tape, and passes gradients back through two buffers in turn.
#![allow(missing_docs, reason = "these items are public only for the macros")]

use super::pass::carve;
use super::{
    Backward, Child, Context, Ending, Fault, Forward, Layer, Memory, Name, Parameters, Scratch, Traits, aligned,
};
use crate::kernel::max;
use crate::{Real, Shape, Shape1};
use core::marker::PhantomData;

/// Where an activation lies during prediction.
#[derive(Clone, Copy)]
pub enum Place {
    Input,
    Front,
    Back,
}

/// What a chain needs, summed over its layers.
#[derive(Clone, Copy)]
pub struct Needs {
    layers: usize,
    /// Whether no layer has anything to do.
    is_empty: bool,
    pub(crate) block: usize,
    tape: usize,
    state: usize,
    /// The arena if the result stays in it at `place`, and if the result is written elsewhere.
    arena: Scratch,
    arena_to_finish: Scratch,
    place: Place,
    /// The most scratch that a layer needs to train, and the largest activation between two layers.
    scratch: Scratch,
    widest: usize,
    ending: Ending,
    /// Of the last layer.
    takes_picks: bool,
    takes_relu: bool,
    pub fault: Fault,
    pub mixes_samples: bool,
}

impl Needs {
    pub const fn memory(&self) -> Memory {
        let training_scratch = self.scratch.beside(self.widest).beside(self.widest);
        Memory { tape: self.tape, state: self.state, scratch: self.arena_to_finish, training_scratch }
    }

    pub const fn traits(&self) -> Traits {
        Traits { is_copy: self.is_empty, ending: self.ending, ..Traits::NONE }
    }
}

/// The gradient that reaches a chain's output, and the buffers for the gradients inside it.
pub struct Buffers<'a, T> {
    /// `None` if the gradient is in `own`.
    dy: Option<&'a [T]>,
    own: &'a mut [T],
    spare: &'a mut [T],
}

/// A list of layers that fit each other.
pub trait Chain: 'static {
    const NEEDS: Needs;

    /// Predicts into `pass.y` if `FINISH`, else into the arena, which is `pass.scratch`. `RELU` adds a ReLU.
    fn predict<T: Real, const FINISH: bool, const RELU: bool>(pass: Forward<T>);
    fn record<T: Real>(pass: Forward<T>);
    /// Takes its gradient from `buffers` and not from `pass`. If `PICKS`, it is a pick for each number of `Pooled`.
    fn propagate<T: Real, const PICKS: bool, Pooled: Shape>(pass: Backward<T>, buffers: Buffers<T>);

    #[inline(always)]
    fn forward<T: Real>(pass: Forward<T>) {
        if const { Self::NEEDS.is_empty } {
            pass.y.copy_from_slice(pass.x);
        } else if pass.context.recording {
            Self::record(pass);
        } else {
            let len = const { Self::NEEDS.arena_to_finish }.total(pass.context.samples);
            Self::predict::<T, true, false>(Forward { scratch: &mut pass.scratch[..len], ..pass });
        }
    }

    #[inline(always)]
    fn backward<T: Real>(mut pass: Backward<T>) {
        if const { Self::NEEDS.is_empty } {
            return pass.dx.into_iter().for_each(|dx| dx.copy_from_slice(pass.dy));
        }
        let own = carve(&mut pass.scratch, pass.context.samples, const { Self::NEEDS.widest });
        let spare = carve(&mut pass.scratch, pass.context.samples, const { Self::NEEDS.widest });
        let buffers = Buffers { dy: Some(pass.dy), own, spare };
        Self::propagate::<T, false, Shape1<0>>(pass, buffers);
    }
}

/// The chain of no layers.
pub struct Empty;

impl Chain for Empty {
    const NEEDS: Needs = Needs {
        layers: 0,
        is_empty: true,
        block: 0,
        tape: 0,
        state: 0,
        arena: Scratch::NONE,
        arena_to_finish: Scratch::NONE,
        place: Place::Input,
        scratch: Scratch::NONE,
        widest: 0,
        ending: Ending::Earlier,
        takes_picks: false,
        takes_relu: false,
        fault: Fault::None,
        mixes_samples: false,
    };

    fn predict<T: Real, const FINISH: bool, const RELU: bool>(_: Forward<T>) {}
    fn record<T: Real>(_: Forward<T>) {}
    fn propagate<T: Real, const PICKS: bool, Pooled: Shape>(_: Backward<T>, _: Buffers<T>) {}
}

/// The chain `A`, whose output has the shape `Mid`, and then the layer `B`.
pub struct Then<A, Mid, B>(PhantomData<(A, Mid, B)>);

impl<A: Chain, Mid: Shape, B: Layer<Mid>> Then<A, Mid, B> {
    /// The length of the activation between the two, where it is not simply the input.
    const MID: usize = if A::NEEDS.is_empty { 0 } else { Mid::LEN };
    /// Whether `B` is a max pool that hands picks to a convolution. They must fit where the gradient would be.
    const PICKS: bool = B::TRAITS.picks_maxima && A::NEEDS.takes_picks && 3 * B::Out::LEN <= Mid::LEN;
    const IN_PLACE: bool = B::TRAITS.in_place && !A::NEEDS.is_empty;

    #[inline(always)]
    fn contexts(context: Context<'_>) -> (Context<'_>, Context<'_>) {
        let stops_at_logits = const { matches!(B::TRAITS.ending, Ending::Earlier) } && context.stops_at_logits;
        (Context { stops_at_logits, ..context }, context.inner(A::NEEDS.layers, A::NEEDS.block))
    }
}

impl<A: Chain, Mid: Shape, B: Layer<Mid>> Chain for Then<A, Mid, B> {
    const NEEDS: Needs = {
        let (a, b) = (A::NEEDS, B::MEMORY);
        let a = Needs {
            layers: a.layers + 1,
            fault: a.fault.or(B::FAULT),
            takes_picks: B::TRAITS.takes_picks,
            takes_relu: B::TRAITS.takes_relu && Self::IN_PLACE,
            ..a
        };
        let running = b.scratch.beside(Self::MID);
        let other_end = if matches!(a.place, Place::Front) { Place::Back } else { Place::Front };
        if B::TRAITS.is_copy {
            a
        } else {
            Needs {
                is_empty: false,
                block: a.block + B::DESCRIPTION.block,
                tape: a.tape + aligned(Self::MID) + aligned(b.tape),
                state: a.state + aligned(b.state),
                arena: a.arena.or(if Self::IN_PLACE { running } else { running.beside(B::Out::LEN) }),
                arena_to_finish: a.arena.or(running),
                place: if Self::IN_PLACE { a.place } else { other_end },
                scratch: a.scratch.or(b.scratch_to_train()),
                widest: max(a.widest, Self::MID),
                ending: B::TRAITS.ending.after(a.ending),
                mixes_samples: a.mixes_samples || B::MIXES_SAMPLES,
                ..a
            }
        }
    };

    #[inline(always)]
    fn predict<T: Real, const FINISH: bool, const RELU: bool>(pass: Forward<T>) {
        if const { B::TRAITS.is_copy } {
            return A::predict::<T, FINISH, false>(pass);
        } else if const { B::TRAITS.is_relu && A::NEEDS.takes_relu && !FINISH } {
            return A::predict::<T, false, true>(pass);
        }
        let Forward { parameters, x, y, mut state, scratch: arena, context, .. } = pass;
        let (samples, (before, context)) = (context.samples, Self::contexts(context));
        let earlier = carve(&mut state, context.sequences, A::NEEDS.state);
        let state = carve(&mut state, context.sequences, B::MEMORY.state);
        let pass =
            Forward { parameters, x, y: &mut [], tape: &mut [], state: earlier, scratch: arena, context: before };
        A::predict::<T, false, false>(pass);

        let mut scratch = arena;
        let mid = take_end(&mut scratch, A::NEEDS.place, samples, Self::MID);
        let parameters = Parameters { block: &parameters.block[A::NEEDS.block..], table: B::PARAMETERS };
        if const { Self::IN_PLACE && !FINISH } {
            if !(const { B::TRAITS.ending.is_function() } && context.stops_at_logits) {
                B::predict_in_place::<T, RELU>(parameters, mid, scratch);
            }
        } else {
            let other_end = if matches!(A::NEEDS.place, Place::Front) { Place::Back } else { Place::Front };
            let y = if FINISH { y } else { take_end(&mut scratch, other_end, samples, B::Out::LEN) };
            let x = if A::NEEDS.is_empty { x } else { mid };
            Forward { parameters, x, y, tape: &mut [], state, scratch, context }.run::<B, Mid>();
        }
    }

    #[inline(always)]
    fn record<T: Real>(pass: Forward<T>) {
        if const { B::TRAITS.is_copy } {
            return A::record(pass);
        }
        let Forward { parameters, x, y, tape, mut state, scratch, context } = pass;
        let ([earlier_tape, mid, tape], (before, context)) =
            (split_tape::<A, Mid, B, T>(tape, &context), Self::contexts(context));
        let earlier_state = carve(&mut state, context.sequences, A::NEEDS.state);
        let state = carve(&mut state, context.sequences, B::MEMORY.state);
        A::record(Forward {
            parameters,
            x,
            y: mid,
            tape: earlier_tape,
            state: earlier_state,
            scratch,
            context: before,
        });

        let x = if A::NEEDS.is_empty { x } else { mid };
        let parameters = Parameters { block: &parameters.block[A::NEEDS.block..], ..parameters };
        Forward { parameters, x, y, tape, state, scratch, context }.run::<B, Mid>();
    }

    #[inline(always)]
    fn propagate<T: Real, const PICKS: bool, Pooled: Shape>(pass: Backward<T>, buffers: Buffers<T>) {
        if const { B::TRAITS.is_copy } {
            return A::propagate::<T, false, Pooled>(pass, buffers);
        }
        let (Backward { parameters, x, y, dx, tape, scratch, context, .. }, Buffers { dy, own, spare }) =
            (pass, buffers);
        let ([earlier_tape, mid, tape], (before, context)) =
            (split_tape::<A, Mid, B, T>(tape, &context), Self::contexts(context));
        let (earlier, parameters) = parameters.split_at(A::NEEDS.block);
        let dy = dy.unwrap_or_else(|| &own[..y.len()]);
        let goes_on = !A::NEEDS.is_empty && (dx.is_some() || A::NEEDS.block > 0 && !before.is_frozen(A::NEEDS.block));
        let (input, input_gradient, dx) =
            if A::NEEDS.is_empty { (x, dx, None) } else { (&*mid, goes_on.then_some(&mut spare[..mid.len()]), dx) };
        let pass = Backward { parameters, x: input, y, dy, dx: input_gradient, tape, scratch, context };
        if const { PICKS } {
            pass.run_as::<B, Mid>(B::backward_from_picks::<T, Pooled>);
        } else if const { Self::PICKS } {
            pass.run_as::<B, Mid>(B::backward_to_picks);
        } else {
            pass.run::<B, Mid>();
        }
        if goes_on {
            let pass =
                Backward { parameters: earlier, x, y: mid, dy: &[], dx, tape: earlier_tape, scratch, context: before };
            let buffers = Buffers { dy: None, own: spare, spare: own };
            if const { Self::PICKS } {
                A::propagate::<T, true, B::Out>(pass, buffers);
            } else {
                A::propagate::<T, false, Shape1<0>>(pass, buffers);
            }
        }
    }
}

/// The tape of `A`, its output, and the tape of `B`.
#[inline(always)]
fn split_tape<'a, A: Chain, Mid: Shape, B: Layer<Mid>, T>(
    mut tape: &'a mut [T],
    context: &Context,
) -> [&'a mut [T]; 3] {
    let earlier = carve(&mut tape, context.samples, A::NEEDS.tape);
    let mid = carve(&mut tape, context.samples, Then::<A, Mid, B>::MID);
    [earlier, mid, carve(&mut tape, context.samples, B::MEMORY.tape)]
}

/// Takes an activation off one end of the arena.
#[inline(always)]
fn take_end<'a, T>(arena: &mut &'a mut [T], place: Place, samples: usize, len: usize) -> &'a mut [T] {
    if !matches!(place, Place::Back) {
        return carve(arena, samples, len);
    }
    let start = arena.len() - samples * aligned(len);
    let (rest, back) = core::mem::take(arena).split_at_mut(start);
    *arena = rest;
    &mut back[..samples * len]
}

/// Fills an `impl Layer` from a chain.
#[doc(hidden)]
#[macro_export]
macro_rules! __layer_from_chain {
    ($chain:ty, $fault:expr) => {
        const MEMORY: $crate::layer::Memory = <$chain as $crate::__private::Chain>::NEEDS.memory();
        const FAULT: $crate::layer::Fault = $fault.or(<$chain as $crate::__private::Chain>::NEEDS.fault);
        const MIXES_SAMPLES: bool = <$chain as $crate::__private::Chain>::NEEDS.mixes_samples;
        const TRAITS: $crate::layer::Traits = <$chain as $crate::__private::Chain>::NEEDS.traits();

        #[inline(always)]
        fn forward<__T: $crate::Real>(pass: $crate::layer::Forward<'_, __T>) {
            <$chain as $crate::__private::Chain>::forward(pass)
        }

        #[inline(always)]
        fn backward<__T: $crate::Real>(pass: $crate::layer::Backward<'_, __T>) {
            <$chain as $crate::__private::Chain>::backward(pass)
        }
    };
}

/// Makes each tuple of the given types, and of fewer, a layer that runs its members in order.
macro_rules! tuples {
    ([$($done:ident: $done_in:ty),*] $chain:ty, $input:ty;) => {};
    ([$($done:ident: $done_in:ty),*] $chain:ty, $input:ty; $next:ident $($rest:ident)*) => {
        impl<In: Shape, $($done: Layer<$done_in>,)* $next: Layer<$input>> Layer<In> for ($($done,)* $next,) {
            type Out = $next::Out;
            const NAME: Name = Name::new("Block", &[]);
            const CHILDREN: &'static [Child] =
                &[$(Child { name: None, layer: $done::DESCRIPTION },)* Child { name: None, layer: $next::DESCRIPTION }];
            __layer_from_chain!(Then<$chain, $input, $next>, Fault::None);
        }
        tuples!([$($done: $done_in,)* $next: $input] Then<$chain, $input, $next>, $next::Out; $($rest)*);
    };
}
tuples!([] Empty, In; A B C D E F G H I J K L);
