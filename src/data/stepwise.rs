//! Sequence data sets that users write.

use super::Dataset;
use crate::{Error, Real, Shapes, Tensors};
use alloc::boxed::Box;

/// Sequences of time steps of the shape `S`, which a type of your own holds or makes on demand.
///
/// In a [`Stepwise`] it is a data set, and trains as [`Sequences`](crate::Sequences) do.
///
/// ```
/// use shapewise::prelude::*;
///
/// /// Each line of a text is a sequence, and each character's target is the next.
/// struct Lines(Vec<Vec<usize>>);
///
/// impl SequenceDataset<Token> for Lines {
///     type Target = usize;
///     fn len(&self) -> usize {
///         self.0.len()
///     }
///     fn steps(&self, index: usize) -> usize {
///         self.0[index].len() - 1
///     }
///     fn input(&self, index: usize, step: usize, into: &mut u32) {
///         *into = self.0[index][step] as u32;
///     }
///     fn target(&self, index: usize, step: usize) -> Option<&usize> {
///         Some(&self.0[index][step + 1])
///     }
/// }
///
/// network! { struct Next: Token -> Shape1<3> { Embedding<3, 4>, Gru<4, 8>, Dense<8, 3> } }
/// let data = Stepwise(Lines(vec![vec![0, 1, 0, 2, 0, 1], vec![2, 0, 1]]));
/// let history = Trainer::new(CrossEntropy, Adam::new(0.05)).epochs(100).fit(&mut Next::init(1), &data)?;
/// assert_eq!(history.epochs[99].accuracy, Some(1.0));
/// # Ok::<(), shapewise::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set of sequences whose steps are `{T}` inputs with the shape `{S}`"
)]
pub trait SequenceDataset<S: Shapes, T: Real = f32>: Sync {
    /// What the network should make of a step.
    type Target;

    /// How many sequences there are.
    fn len(&self) -> usize;

    /// Whether there are none.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many time steps a sequence has. It is asked often, and must not change during training.
    fn steps(&self, index: usize) -> usize;

    /// Overwrites `into` with the input of one step.
    fn input(&self, index: usize, step: usize, into: &mut Tensors<S, T>);

    /// The target of one step, if it has one. Each sequence needs at least one.
    fn target(&self, index: usize, step: usize) -> Option<&Self::Target>;

    /// See [`Dataset::check`].
    ///
    /// # Errors
    /// If the set is not sound, or does not suit a network with so many `outputs`.
    fn check(&self, _outputs: usize) -> Result<(), Error> {
        Ok(())
    }
}

/// Makes a [`Dataset`] of a [`SequenceDataset`].
#[derive(Clone, Copy, Debug)]
pub struct Stepwise<D>(pub D);

fn last_target<S: Shapes, T: Real, D: SequenceDataset<S, T>>(data: &D, index: usize) -> Option<&D::Target> {
    (0..data.steps(index)).rev().find_map(|step| data.target(index, step))
}

/// Seen as plain samples, a sequence is its last input and its last target.
impl<S: Shapes, T: Real, D: SequenceDataset<S, T>> Dataset<S, T> for Stepwise<D> {
    type Target = D::Target;
    const HAS_STEPS: bool = true;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn input(&self, index: usize, into: &mut Tensors<S, T>) {
        self.0.input(index, self.0.steps(index) - 1, into);
    }

    fn target(&self, index: usize) -> &D::Target {
        last_target(&self.0, index).expect("a sequence has a target")
    }

    fn check(&self, outputs: usize) -> Result<(), Error> {
        self.0.check(outputs)?;
        let Some(index) = (0..self.0.len()).find(|&index| last_target(&self.0, index).is_none()) else { return Ok(()) };
        let cause = Error::Invalid("a sequence must have at least one step with a target");
        Err(Error::Sample { index, cause: Box::new(cause) })
    }

    #[inline]
    fn steps(&self, index: usize) -> usize {
        self.0.steps(index)
    }

    #[inline]
    fn input_at(&self, index: usize, step: usize, into: &mut Tensors<S, T>) {
        self.0.input(index, step, into);
    }

    #[inline]
    fn target_at(&self, index: usize, step: usize) -> Option<&D::Target> {
        self.0.target(index, step)
    }
}
