//! Skip connections.

use super::pass::carve;
use super::reshape::Identity;
use super::{Backward, Child, Context, Fault, Forward, Layer, Memory, Name, Parameters, aligned};
use crate::kernel::{Varying, rows::add};
use crate::{Real, Shape};
use core::marker::PhantomData;

/// `y = Block(x) + Shortcut(x)`, where the shortcut is `x` itself unless one is given.
///
/// Each is a layer, a tuple of up to twelve, or a network. A sum hands its gradient to both terms, and the input
/// collects what comes back along both paths.
///
/// In files, the block's tensors carry this layer's name (`res.0.weight`), and the shortcut's add `shortcut`
/// (`res.shortcut.weight`).
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     struct Net: Shape3<8, 16, 16> -> Shape3<16, 8, 8> {
///         Residual<(Conv<8, 8, 3, 3, Same>, Relu, Conv<8, 8, 3, 3, Same>)>,
///         Residual<Conv<8, 16, 3, 3, Same, Stride<2>>, Conv<8, 16, 1, 1, Stride<2>>>,
///     }
/// }
/// ```
pub struct Residual<Block, Shortcut = Identity>(PhantomData<(Block, Shortcut)>);

#[inline(always)]
fn contexts(context: Context<'_>, block: usize) -> [Context<'_>; 2] {
    let context = Context { stops_at_logits: false, ..context };
    [context.inner(0, 0), context.inner(1, block)]
}

impl<In: Shape, Block: Layer<In>, Shortcut: Layer<In>> Layer<In> for Residual<Block, Shortcut> {
    type Out = Block::Out;
    const NAME: Name = Name::new("Residual", &[]);
    const CHILDREN: &'static [Child] = &[
        Child { name: Some(""), layer: Block::DESCRIPTION },
        Child { name: Some("shortcut"), layer: Shortcut::DESCRIPTION },
    ];
    const FAULT: Fault =
        Block::FAULT.or(Shortcut::FAULT).or(Fault::Paths.when(!Block::Out::DIMS.same(&Shortcut::Out::DIMS)));
    const MIXES_SAMPLES: bool = Block::MIXES_SAMPLES || Shortcut::MIXES_SAMPLES;
    const MEMORY: Memory = {
        let (block, shortcut, is_plain) = (Block::MEMORY, Shortcut::MEMORY, Shortcut::TRAITS.is_copy);
        let (input, output) = if is_plain { (0, 0) } else { (In::LEN, Block::Out::LEN) };
        Memory {
            tape: aligned(block.tape) + aligned(Block::Out::LEN) + aligned(shortcut.tape) + aligned(output),
            state: aligned(block.state) + aligned(shortcut.state),
            scratch: block.scratch.or(shortcut.scratch.beside(output)),
            training_scratch: block.scratch_to_train().or(shortcut.scratch_to_train().beside(input)),
        }
    };

    #[inline(always)]
    fn forward<T: Real>(Forward { parameters, x, y, mut tape, mut state, mut scratch, context }: Forward<T>) {
        let [first, second] = contexts(context, Block::DESCRIPTION.block);
        let recorded = if context.recording { context.samples } else { 0 };
        let block_tape = carve(&mut tape, recorded, Block::MEMORY.tape);
        let block_state = carve(&mut state, context.sequences, Block::MEMORY.state);
        Forward { parameters, x, y, tape: block_tape, state: block_state, scratch, context: first }.run::<Block, In>();
        carve(&mut tape, recorded, Block::Out::LEN).copy_from_slice(&y[..recorded * Block::Out::LEN]);
        if const { Shortcut::TRAITS.is_copy } {
            return add(Varying(()), x, y);
        }
        let parameters = Parameters { block: &parameters.block[Block::DESCRIPTION.block..], ..parameters };
        let own_tape = carve(&mut tape, recorded, Shortcut::MEMORY.tape);
        let state = carve(&mut state, context.sequences, Shortcut::MEMORY.state);
        let output = carve(if context.recording { &mut tape } else { &mut scratch }, context.samples, Block::Out::LEN);
        Forward { parameters, x, y: output, tape: own_tape, state, scratch, context: second }.run::<Shortcut, In>();
        add(Varying(()), output, y);
    }

    fn backward<T: Real>(Backward { parameters, x, dy, mut dx, mut tape, mut scratch, context, .. }: Backward<T>) {
        let ([first, second], samples) = (contexts(context, Block::DESCRIPTION.block), context.samples);
        let (parameters, shortcut) = parameters.split_at(Block::DESCRIPTION.block);
        let (own_tape, y) = (carve(&mut tape, samples, Block::MEMORY.tape), carve(&mut tape, samples, Block::Out::LEN));
        Backward { parameters, x, y, dy, dx: dx.as_deref_mut(), tape: own_tape, scratch, context: first }
            .run::<Block, In>();

        let by_shortcut = if const { Shortcut::TRAITS.is_copy } {
            dy
        } else {
            let (own_tape, y) =
                (carve(&mut tape, samples, Shortcut::MEMORY.tape), carve(&mut tape, samples, Block::Out::LEN));
            let gradient = carve(&mut scratch, samples, In::LEN);
            let wanted = dx.is_some().then_some(&mut *gradient);
            Backward { parameters: shortcut, x, y, dy, dx: wanted, tape: own_tape, scratch, context: second }
                .run::<Shortcut, In>();
            gradient
        };
        if let Some(dx) = dx {
            add(Varying(()), by_shortcut, dx);
        }
    }
}
