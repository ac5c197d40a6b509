//! The activations at a network's outputs. A plan stops at their logits, and they are applied here.

use super::Plan;
use crate::layer::reshape::Flat;
use crate::layer::{Backward, Context, Forward, Layer, Parameters, Trainable};
use crate::tensor::ShapeVisitor;
use crate::{Dims, LogSoftmax, Real, Shape, Shapes, Sigmoid, Softmax, TensorShape};
use core::marker::PhantomData;

/// What an output of a network holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputForm {
    /// Any numbers.
    Plain,
    /// These three are the activation of logits, which the plan gives.
    Sigmoid,
    Softmax,
    LogSoftmax,
    /// So are these two, which work on each row of a `Shape2<STEPS, CLASSES>`.
    StepSoftmax,
    StepLogSoftmax,
    /// These two are probabilities that have no logits, such as the mean of some sigmoids.
    SigmoidProbabilities,
    SoftmaxProbabilities,
    /// A log-softmax that is neither of the whole output nor of its rows.
    LogProbabilities,
    /// Numbers that were squashed, but are not all probabilities.
    Mixed,
}

impl OutputForm {
    pub const fn has_logits(self) -> bool {
        matches!(self, Self::Sigmoid | Self::Softmax | Self::LogSoftmax | Self::StepSoftmax | Self::StepLogSoftmax)
    }

    /// Whether it is probabilities that have no logits, for a loss that does not go by steps.
    pub const fn is_bare_probabilities(self) -> bool {
        matches!(self, Self::SigmoidProbabilities | Self::SoftmaxProbabilities | Self::StepSoftmax)
    }
}

/// A set of a network's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputSet(u8);

impl OutputSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u8::MAX);

    #[inline(always)]
    pub const fn contains(self, output: usize) -> bool {
        self.0 >> output & 1 == 1
    }

    pub const fn with(self, output: usize, is_member: bool) -> Self {
        Self(self.0 | (is_member as u8) << output)
    }

    #[inline(always)]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline(always)]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The outputs whose plan stops at their logits.
    pub const fn with_logits<P: Plan>() -> Self {
        let (mut set, mut output) = (Self::NONE, 0);
        while output < P::GRAPH.outputs {
            set = set.with(output, P::GRAPH.form(output).has_logits());
            output += 1;
        }
        set
    }
}

/// One row of the shape `S`. A softmax of that shape takes any number of rows as a batch.
struct Row<S>(PhantomData<S>);

impl<S: Shape> Shape for Row<S> {
    const DIMS: Dims = Dims::new(&[S::DIMS.positions()]);
}

/// A pass of the activation that the plan `P` leaves out at an output.
struct Activating<P, Pass>(Pass, PhantomData<P>);

macro_rules! activating {
    ($($pass:ident: $method:ident;)*) => {$(
        impl<P: Plan, T: Real> ShapeVisitor for Activating<P, $pass<'_, T>> {
            #[inline(always)]
            fn shape<S: TensorShape, const OUTPUT: usize>(self) {
                if const { matches!(P::GRAPH.form(OUTPUT), OutputForm::Sigmoid) } {
                    <Sigmoid as Layer<Flat<S>>>::$method(self.0);
                } else if const { matches!(P::GRAPH.form(OUTPUT), OutputForm::Softmax) } {
                    <Softmax as Layer<Flat<S>>>::$method(self.0);
                } else if const { matches!(P::GRAPH.form(OUTPUT), OutputForm::LogSoftmax) } {
                    <LogSoftmax as Layer<Flat<S>>>::$method(self.0);
                } else if const { matches!(P::GRAPH.form(OUTPUT), OutputForm::StepSoftmax) } {
                    <Softmax as Layer<Row<S>>>::$method(self.0);
                } else if const { matches!(P::GRAPH.form(OUTPUT), OutputForm::StepLogSoftmax) } {
                    <LogSoftmax as Layer<Row<S>>>::$method(self.0);
                }
            }
        }
    )*};
}
activating! { Forward: forward; Backward: backward; }

/// Applies the activation of one of the outputs `S`, if it has one. Empty `logits` lie in `y`.
#[inline(always)]
pub fn activate<P: Plan, S: Shapes, T: Real>(output: usize, logits: &[T], y: &mut [T]) {
    if !const { OutputSet::with_logits::<P>() }.contains(output) {
        return y[..logits.len()].copy_from_slice(logits);
    }
    let (parameters, context) = (Parameters { block: &[], table: &[] }, Context::predicting(1));
    let pass =
        Forward { parameters, x: logits, other: &[], y, tape: &mut [], state: &mut [], scratch: &mut [], context };
    S::visit(output, Activating::<P, _>(pass, PhantomData));
}

/// The backward pass of [`activate`], for an output that has an activation.
#[inline(always)]
pub fn activate_backward<P: Plan, S: Shapes, T: Real>(output: usize, y: &[T], dy: &[T], dx: &mut [T]) {
    let (parameters, context) = (Trainable { values: &[], gradient: None, table: &[] }, Context::predicting(1));
    let pass =
        Backward { parameters, x: &[], other: &[], y, dy, dx: Some(dx), tape: &mut [], scratch: &mut [], context };
    S::visit(output, Activating::<P, _>(pass, PhantomData));
}
