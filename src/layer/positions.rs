//! Learned positions.

use super::attention::sequence_fault;
use super::dense::last_size;
use super::{Backward, Fault, Forward, Framing, Layer, Layout, Memory, Name, Parameter, Reads};
use crate::kernel::Varying;
use crate::kernel::elementwise::{Operation, add, combine};
use crate::kernel::reduce::rows::add_rows;
use crate::{Real, Shape, fault};

/// Adds a learned vector to each step of a sequence: PyTorch's `x + nn.Embedding(STEPS, D)(arange(len(x)))`.
///
/// It takes a `Shape2` of up to `STEPS` steps, or a `Shape1<D>` as the next step of a stream. A stream counts its steps
/// in its [`State`](crate::State), and those past the last position all get the last.
///
/// ```text
/// y[t]       = x[t] + weight[t]
/// dx         = dy
/// dweight[t] = Σ dy[t]            over the sequences
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Live: Shape1<1> -> Shape1<1> { positions: Positions<2, 1> } }
/// let (mut model, mut state) = (Model::<Live>::new(1), State::new());
/// model.layer_mut(Live::positions).set_tensor("weight", &[10.0, 20.0])?;
/// assert_eq!([1.0, 2.0, 3.0].map(|x| model.step(&mut state, &Tensor1::from([x]))[0]), [11.0, 22.0, 23.0]);
/// # Ok::<(), shapewise::Error>(())
/// ```
pub struct Positions<const STEPS: usize, const D: usize>;

impl<In: Shape, const STEPS: usize, const D: usize> Layer<In> for Positions<STEPS, D> {
    type Out = In;
    const NAME: Name = Name::new("Positions", &[STEPS, D]);
    const PARAMETERS: &'static [Parameter] = &[Parameter::new("weight", &[STEPS, D]).normal()];
    /// A stream has its position as its state, and each step's on its tape.
    const MEMORY: Memory = if is_stream::<In>() { Memory { tape: 1, state: 1, ..Memory::NONE } } else { Memory::NONE };
    const LAYOUT: Layout = Layout::RowMajor;
    const READS: Reads = Reads::Neither;
    const FRAMING: Framing = Framing::Breaks("would count anew in each frame of a stream: give it one step at a time");
    const FAULT: Fault = {
        let steps = if is_stream::<In>() { 1 } else { In::DIMS.size(0) };
        Fault::ZeroSize
            .when(STEPS * D == 0)
            .or(sequence_fault(In::DIMS, D, Name::new("Positions", &[STEPS, last_size(In::DIMS)])))
            .or(fault!(steps > STEPS => "has ", STEPS, " positions, but receives ", steps, " steps: write ", Name::new("Positions", &[steps, D])))
    };

    fn forward<T: Real>(Forward { parameters, x, y, tape, state, context, .. }: Forward<T>) {
        let [weight] = parameters.tensors();
        let mut add_from = |position: usize, sample: usize| {
            let (x, y) = (&x[sample * In::LEN..], &mut y[sample * In::LEN..][..In::LEN]);
            combine(Varying(()), Operation::Add, Some(x), &weight[position * D..], y);
        };
        if const { !is_stream::<In>() } {
            return (0..context.samples).for_each(|sample| add_from(0, sample));
        }
        for step in context.steps() {
            for (sample, next) in step.zip(&mut *state) {
                let position = next.held() as usize;
                add_from(position, sample);
                if context.recording {
                    tape[sample] = *next;
                }
                *next = T::holding((position + 1).min(STEPS - 1) as u32);
            }
        }
    }

    fn backward<T: Real>(Backward { parameters, dy, dx, tape, .. }: Backward<T>) {
        if let Some(dx) = dx {
            dx.copy_from_slice(dy);
        }
        let Some([gradient]) = parameters.gradients() else { return };
        if const { !is_stream::<In>() } {
            return add_rows(Varying(In::LEN), dy, &mut gradient[..In::LEN]);
        }
        for (dy, position) in dy.chunks_exact(D).zip(&*tape) {
            add(Varying(()), dy, &mut gradient[position.held() as usize * D..]);
        }
    }
}

const fn is_stream<In: Shape>() -> bool {
    In::DIMS.rank() == 1
}
