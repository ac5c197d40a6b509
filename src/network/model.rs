//! A network's numbers: making them, copying them and reaching them.

use super::{Graph, Summary, numbers, numbers_mut};
use crate::kernel::Varying;
use crate::kernel::elementwise::{blend, fill_uniform};
use crate::layer::parameter::Start;
use crate::layer::{Description, Role};
use crate::{Error, InstructionSet, Real};
#[cfg(feature = "alloc")]
use alloc::{boxed::Box, vec::Vec};
use bytemuck::Zeroable;
use rand::{Rng, SeedableRng, rngs::Xoshiro256PlusPlus};

/// The numbers of the network `N`, in one block that can live on the stack, on the heap or in flash.
///
/// A `Box<Model>` clones in place. A `Model` is not `Clone`, because the copy would pass through the stack; use
/// [`copy_from`](Self::copy_from).
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape1<2> -> Shape1<3> { Dense<2, 3>, Softmax } }
/// let small = Model::<Net>::new(123);
/// let boxed = Net::init(123);
/// let x = Tensor1::from([0.5, -1.0]);
/// assert_eq!(small.predict(&x), boxed.clone().predict(&x));
/// ```
#[derive(Zeroable)]
#[zeroable(bound = "")]
#[repr(C, align(64))]
pub struct Model<N: Graph, T: Real = f32>(pub(crate) N::Block<T>);

/// How weights and biases are drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Init {
    /// As in PyTorch: uniform within ±1/√fan-in, and normal for embeddings.
    #[default]
    FanIn,
    /// Uniform within ±1.
    Uniform,
}

impl<N: Graph, T: Real> Model<N, T> {
    /// A model by value, with weights drawn from `seed`. A seed gives the same weights on every target.
    pub fn new(seed: u64) -> Self {
        let mut model = Self::zeroed();
        model.initialize(seed, Init::FanIn);
        model
    }

    /// [`new`](Self::new) on the heap, built in place at any size.
    #[cfg(feature = "alloc")]
    pub fn boxed(seed: u64) -> Box<Self> {
        let mut model = Self::blank();
        model.initialize(seed, Init::FanIn);
        model
    }

    /// All zeros, to be overwritten.
    #[cfg(feature = "alloc")]
    pub(crate) fn blank() -> Box<Self> {
        detect_instructions();
        bytemuck::zeroed_box()
    }

    /// Starts again, with weights drawn from `seed` and fresh statistics.
    pub fn initialize(&mut self, seed: u64, init: Init) {
        detect_instructions();
        draw(N::DESCRIPTION, self.block_mut(), seed, init);
    }

    /// A table of the layers and the memory that they need, to print.
    pub fn summary(&self) -> Summary {
        Summary::of::<N, T>()
    }

    /// Overwrites this model with another.
    pub fn copy_from(&mut self, other: &Self) {
        self.block_mut().copy_from_slice(other.block());
    }

    /// Moves every number, running statistics included, the given `share` of the way to `other`'s.
    ///
    /// This is the soft update of a target network.
    pub fn blend_toward(&mut self, other: &Self, share: T) {
        blend(Varying(()), share, other.block(), self.block_mut());
    }

    /// Visits the [`PARAMETER_COUNT`](crate::Network::PARAMETER_COUNT) trained numbers.
    ///
    /// The order is that of PyTorch's `parameters_to_vector`: layer by layer, tensor by tensor, row-major. It is the
    /// same on every processor, and has no padding or running statistics in it.
    pub fn visit_parameters(&self, mut visit: impl FnMut(T)) {
        each_trained(N::DESCRIPTION, |place| visit(self.block()[place]));
    }

    /// Lets `update` change each trained number, in the order of [`visit_parameters`](Self::visit_parameters).
    pub fn update_parameters(&mut self, mut update: impl FnMut(&mut T)) {
        each_trained(N::DESCRIPTION, |place| update(&mut self.block_mut()[place]));
    }

    /// The trained numbers, in the order of [`visit_parameters`](Self::visit_parameters).
    #[cfg(feature = "alloc")]
    pub fn parameters(&self) -> Vec<T> {
        let mut parameters = Vec::with_capacity(N::DESCRIPTION.parameters);
        self.visit_parameters(|value| parameters.push(value));
        parameters
    }

    /// Replaces the trained numbers, given in the order of [`visit_parameters`](Self::visit_parameters).
    ///
    /// # Errors
    /// If there are not [`PARAMETER_COUNT`](crate::Network::PARAMETER_COUNT) of them.
    pub fn set_parameters(&mut self, values: &[T]) -> Result<(), Error> {
        Error::check_length("parameters", N::DESCRIPTION.parameters, values.len())?;
        let mut values = values.iter();
        self.update_parameters(|parameter| *parameter = *values.next().expect("the length was checked"));
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn block(&self) -> &[T] {
        &numbers(&self.0)[..N::DESCRIPTION.block]
    }

    #[inline(always)]
    pub(crate) fn block_mut(&mut self) -> &mut [T] {
        &mut numbers_mut(&mut self.0)[..N::DESCRIPTION.block]
    }
}

#[cfg(feature = "alloc")]
impl<N: Graph, T: Real> Clone for Box<Model<N, T>> {
    fn clone(&self) -> Self {
        let mut copy = Model::blank();
        copy.copy_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        self.copy_from(source);
    }
}

impl<N: Graph, T: Real> PartialEq for Model<N, T> {
    fn eq(&self, other: &Self) -> bool {
        self.block() == other.block()
    }
}

impl<N: Graph, T: Real> core::fmt::Debug for Model<N, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        write!(f, "Model<{}> of {} parameters", N::NAME, N::DESCRIPTION.parameters)
    }
}

/// The first detection may wait for another thread's, so it is done here and not in the first prediction.
fn detect_instructions() {
    InstructionSet::current();
}

/// Visits the place of each trained number.
pub(crate) fn each_trained(network: &'static Description, mut visit: impl FnMut(usize)) {
    network.each_tensor(|_, tensor, range| {
        if tensor.role == Role::Trained {
            tensor.places().for_each(|place| visit(range.start + place));
        }
    });
}

fn draw<T: Real>(network: &'static Description, block: &mut [T], seed: u64, init: Init) {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
    network.each_tensor(|_, tensor, range| match (tensor.start, init) {
        (Start::Filled(value), _) => block[range].fill(T::of(value)),
        (Start::Normal, Init::FanIn) => fill_normal(&mut generator, &mut block[range]),
        (Start::Random { .. } | Start::Normal, Init::Uniform) => {
            fill_uniform(Varying(()), &mut generator, T::ONE, &mut block[range])
        }
        (Start::Random { fan_in }, Init::FanIn) => {
            fill_uniform(Varying(()), &mut generator, T::ONE / T::count(fan_in.max(1)).sqrt(), &mut block[range]);
        }
    });
}

/// Box and Muller's method, through `libm` so that every target draws the same.
fn fill_normal<T: Real>(generator: &mut Xoshiro256PlusPlus, values: &mut [T]) {
    for pair in values.chunks_mut(2) {
        let [above_zero, turn] = [1, 0].map(|least| ((generator.next_u64() >> 40) + least) as f32 / (1 << 24) as f32);
        let (radius, (sine, cosine)) =
            (libm::sqrtf(-2.0 * libm::logf(above_zero)), libm::sincosf(core::f32::consts::TAU * turn));
        pair.iter_mut().zip([cosine, sine]).for_each(|(value, side)| *value = T::of((radius * side).into()));
    }
}
