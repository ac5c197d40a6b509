//! Running a whole network on slices in the order of tensors. Every public way to run one ends here.

use super::Graph;
use crate::layer::{Context, Fault};
use crate::plan::output::{OutputSet, activate, activate_backward};
use crate::plan::run::ForwardRun;
use crate::plan::{ALL_LAYERS, Plan, walk};
use crate::{Real, Shapes};

/// The plans of a whole network.
pub type PlanOf<N> = <N as Graph>::Plan<ALL_LAYERS>;

/// The length of one sequence's state.
pub const fn state_len<N: Graph>() -> usize {
    // Only a network that no macro has checked can fail here.
    if let Fault::Inside(_, sentence) = N::FAULT {
        panic!("{}", sentence.as_str());
    }
    PlanOf::<N>::GRAPH.state_len()
}

/// Predicts the outputs `S` of a fused plan. The arena may be longer than it needs.
#[inline(always)]
pub fn predict<P: Plan, S: Shapes, T: Real>(
    block: &[T],
    inputs: &[&[T]],
    outputs: &mut [&mut [T]],
    state: &mut [T],
    arena: &mut [T],
    context: Context,
) {
    let arena = &mut arena[..const { P::PREDICTION.totals }.arena_len(context.samples)];
    let steps = const { P::PREDICTION.steps };
    walk::forward_inlined::<P, T>(ForwardRun { steps, block, inputs, outputs, state, arena, context });
    for (output, y) in outputs.iter_mut().enumerate() {
        activate::<P, S, T>(output, &[], y);
    }
}

/// Writes the outputs, given the logits.
#[inline(always)]
pub fn activate_each<N: Graph, T: Real>(logits: &[&[T]], outputs: &mut [&mut [T]]) {
    for (output, (logits, y)) in logits.iter().zip(outputs).enumerate() {
        activate::<PlanOf<N>, N::Outputs, T>(output, logits, y);
    }
}

/// The gradient of each output's logits, given that of the output or, for those in `of_logits`, of the logits already.
#[inline(always)]
pub fn logit_gradients<'a, N: Graph, T: Real>(
    outputs: &[&[T]],
    gradients: &[&'a [T]],
    of_logits: OutputSet,
    buffers: &'a mut [&mut [T]],
) -> <N::Outputs as Shapes>::Each<&'a [T]> {
    let activated = const { OutputSet::with_logits::<PlanOf<N>>() }.without(of_logits);
    for (output, buffer) in buffers.iter_mut().enumerate() {
        if activated.contains(output) {
            activate_backward::<PlanOf<N>, N::Outputs, T>(output, outputs[output], gradients[output], buffer);
        }
    }
    let buffers = &*buffers;
    N::Outputs::each(
        #[inline(always)]
        |output| if activated.contains(output) { &*buffers[output] } else { gradients[output] },
    )
}
