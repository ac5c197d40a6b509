//! Sequences of any length as a data set.

use super::Dataset;
use crate::{Error, Real, Shapes, Tensors, TensorsOf};
use alloc::vec::Vec;

/// Sequences of time steps of the shape `S`, with targets of the type `Y`. Their lengths may differ.
///
/// A batch is a number of sequences, and its loss is the mean over their targets.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Sum: Shape1<1> -> Shape1<1> { Gru<1, 8>, Dense<8, 1> } }
/// let one = |value| Tensor1::from([value]);
/// let mut data = Sequences::new();
/// data.push(vec![one(0.1), one(0.2)], vec![one(0.1), one(0.3)])?;
/// data.push_last(vec![one(0.3), one(0.1), one(0.1)], one(0.5))?;
/// let history = Trainer::new(Mse, Adam::new(1e-2)).epochs(100).fit(&mut Sum::init(1), &data)?;
/// assert!(history.epochs[99].loss < 1e-3);
/// # Ok::<(), shapewise::Error>(())
/// ```
pub struct Sequences<S: Shapes, Y, T: Real = f32>(Vec<Sequence<S, Y, T>>);

struct Sequence<S: Shapes, Y, T: Real> {
    inputs: Vec<Tensors<S, T>>,
    /// The targets of the last steps.
    targets: Vec<Y>,
}

impl<S: Shapes, Y, T: Real> Sequences<S, Y, T> {
    /// No sequences yet.
    pub const fn new() -> Self {
        Self(Vec::new())
    }
}

impl<S: Shapes, Y: Clone, T: Real> Clone for Sequences<S, Y, T> {
    fn clone(&self) -> Self {
        Self(self.0.iter().map(|it| Sequence { inputs: it.inputs.clone(), targets: it.targets.clone() }).collect())
    }
}

impl<S: Shapes<Tensors<T> = X>, X: TensorsOf<S, T>, Y, T: Real> Sequences<S, Y, T> {
    /// Adds a sequence with a target at each step.
    ///
    /// # Errors
    /// If it is empty, or there are not as many targets as inputs.
    pub fn push(&mut self, inputs: impl Into<Vec<X>>, targets: impl Into<Vec<Y>>) -> Result<(), Error> {
        let (inputs, targets) = (inputs.into(), targets.into());
        Error::check_length("targets, one for each step", inputs.len(), targets.len())?;
        self.add(Sequence { inputs, targets })
    }

    /// Adds a sequence with a target at its last step only.
    ///
    /// # Errors
    /// If it is empty.
    pub fn push_last(&mut self, inputs: impl Into<Vec<X>>, target: Y) -> Result<(), Error> {
        self.add(Sequence { inputs: inputs.into(), targets: alloc::vec![target] })
    }

    fn add(&mut self, sequence: Sequence<S, Y, T>) -> Result<(), Error> {
        if sequence.inputs.is_empty() {
            return Err(Error::Invalid("a sequence must have at least one step"));
        }
        self.0.push(sequence);
        Ok(())
    }
}

impl<S: Shapes, Y, T: Real> Default for Sequences<S, Y, T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Seen as plain samples, a sequence is its last step.
impl<S: Shapes, Y: Sync, T: Real> Dataset<S, T> for Sequences<S, Y, T> {
    type Target = Y;
    const HAS_STEPS: bool = true;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn input(&self, index: usize, into: &mut Tensors<S, T>) {
        self.input_at(index, self.steps(index) - 1, into);
    }

    fn target(&self, index: usize) -> &Y {
        self.0[index].targets.last().expect("a sequence has a target")
    }

    #[inline]
    fn steps(&self, index: usize) -> usize {
        self.0[index].inputs.len()
    }

    #[inline]
    fn input_at(&self, index: usize, step: usize, into: &mut Tensors<S, T>) {
        crate::tensor::copy::<S, T>(&self.0[index].inputs[step], into);
    }

    #[inline]
    fn target_at(&self, index: usize, step: usize) -> Option<&Y> {
        let Sequence { inputs, targets } = &self.0[index];
        targets.get((step + targets.len()).checked_sub(inputs.len())?)
    }
}
