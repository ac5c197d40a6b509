//! A plain stack of dense layers that needs no macro.
//!
//! Stable Rust cannot write `[T; A + B]`, so the storage of a generic stack is a nest of structs that are as large as
//! their fields together.

use super::{Graph, Network};
use crate::layer::visit::{Position, Visitor};
use crate::layer::{Child, Fault, Kind, Layer, Name};
use crate::plan::{Planned, graph::node_count};
use crate::{Dense, Identity, Real, Relu, Shape, Shape1};
use bytemuck::{Pod, Zeroable};
use core::marker::PhantomData;

/// Builds a multilayer perceptron from `IN` inputs to `OUT` outputs. It can be generic over its sizes.
///
/// Hidden layers use [`Relu`] and the output is linear, unless you say otherwise. Its tensors are named by position,
/// as in the same `nn.Sequential`. The value's type is the [`Network`].
///
/// ```
/// use shapewise::prelude::*;
///
/// let xor = Mlp::<2, 1>::new().hidden::<4>().activation(Sigmoid).output(Sigmoid).init(123);
/// assert_eq!(xor.parameters().len(), 17);
/// ```
pub struct Mlp<const IN: usize, const OUT: usize, Hidden = Input<IN>, Activation = Relu, Ending = Identity>(
    PhantomData<(Hidden, Activation, Ending)>,
);

/// No hidden layer yet.
pub struct Input<const WIDTH: usize>;
/// One more hidden layer after those of `Before`.
pub struct Wider<Before, const FROM: usize, const WIDTH: usize>(PhantomData<Before>);

/// Adds a hidden layer to a stack, whose last width only the implementation knows.
pub trait Widen {
    type To<const WIDTH: usize>;
}

impl<const FROM: usize> Widen for Input<FROM> {
    type To<const WIDTH: usize> = Wider<Self, FROM, WIDTH>;
}

impl<Before, const EARLIER: usize, const FROM: usize> Widen for Wider<Before, EARLIER, FROM> {
    type To<const WIDTH: usize> = Wider<Self, FROM, WIDTH>;
}

impl<const IN: usize, const OUT: usize> Mlp<IN, OUT> {
    /// One dense layer, to which hidden ones can be added.
    #[expect(clippy::new_without_default, reason = "it starts a chain of calls that change the type")]
    pub const fn new() -> Self {
        Self(PhantomData)
    }
}

impl<const IN: usize, const OUT: usize, Hidden: Widen, Activation, Ending> Mlp<IN, OUT, Hidden, Activation, Ending> {
    /// Adds a hidden layer of `WIDTH` units.
    pub const fn hidden<const WIDTH: usize>(self) -> Mlp<IN, OUT, Hidden::To<WIDTH>, Activation, Ending> {
        Mlp(PhantomData)
    }

    /// Sets the function after every hidden layer.
    pub const fn activation<New: Copy>(self, _activation: New) -> Mlp<IN, OUT, Hidden, New, Ending> {
        Mlp(PhantomData)
    }

    /// Sets the function after the last layer.
    pub const fn output<New: Copy>(self, _function: New) -> Mlp<IN, OUT, Hidden, Activation, New> {
        Mlp(PhantomData)
    }

    /// A model on the heap in `f32`, with weights drawn from `seed`.
    #[cfg(feature = "alloc")]
    pub fn init(self, seed: u64) -> alloc::boxed::Box<super::Model<Self>>
    where
        Self: Network,
    {
        super::Model::boxed(seed)
    }

    /// A model by value in either number type, with weights drawn from `seed`.
    pub fn build<T: Real>(self, seed: u64) -> super::Model<Self, T>
    where
        Self: Network,
    {
        super::Model::new(seed)
    }
}

/// As large as `A` and `B` together. Packing lets `Pod` be derived; the types that hold it restore the alignment.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Both<A, B>(A, B);

/// Room for `N` numbers and the padding that aligns what follows.
type Padded<T, const N: usize> = Both<[T; N], [T; 15]>;

/// The most layers, counting activations, that a stack can have.
const DEEPEST: usize = 64;

/// Dense layers, with `A` after each but the last, which is followed by `Last`.
pub trait Stack<A, Last>: 'static {
    /// The layers, and how many there are.
    const CHILDREN: ([Child; DEEPEST], usize);
    const LEAVES: usize;
    const FAULT: Fault;
    type Block<T: Real>: Pod + Send + Sync;
    /// Room for packed weights, whose rows are padded, with 16 more rows for the last step and 16 for the bias.
    type PreparedBlock<T: Real>: Pod + Send + Sync;
    /// Room for each layer's output once.
    type Outputs<T: Real>: Pod + Send + Sync;

    fn visit<At: Position, V: Visitor>(visitor: &mut V);
}

impl<const WIDTH: usize, A, Last> Stack<A, Last> for Input<WIDTH> {
    const CHILDREN: ([Child; DEEPEST], usize) =
        ([Child::new(<Identity as Layer<Shape1<WIDTH>>>::DESCRIPTION); DEEPEST], 0);
    const LEAVES: usize = 0;
    const FAULT: Fault = Fault::None;
    type Block<T: Real> = [T; 0];
    type PreparedBlock<T: Real> = [T; 0];
    type Outputs<T: Real> = [T; 0];

    fn visit<At: Position, V: Visitor>(_: &mut V) {}
}

/// The position so many leaves after the stack `Before`, which is at `At`.
struct After<At, Before, A, const LEAVES: usize>(PhantomData<(At, Before, A)>);

impl<At: Position, Before: Stack<A, A>, A: 'static, const LEAVES: usize> Position for After<At, Before, A, LEAVES> {
    const LEAF: usize = At::LEAF + Before::LEAVES + LEAVES;
}

impl<Before: Stack<A, A>, const FROM: usize, const WIDTH: usize, A: 'static, Last: Layer<Shape1<WIDTH>>> Stack<A, Last>
    for Wider<Before, FROM, WIDTH>
{
    const CHILDREN: ([Child; DEEPEST], usize) = {
        let ((mut children, count), last) = (Before::CHILDREN, Last::DESCRIPTION);
        let needs = last.block + last.memory.tape + last.memory.state + last.memory.scratch_to_train().total(1);
        assert!(
            needs == 0 && last.leaves == 1 && Last::Out::LEN == WIDTH,
            "an `Mlp` takes plain activations; use `network!` for other layers"
        );
        assert!(count < DEEPEST, "an `Mlp` has at most 31 hidden layers");
        children[count].layer = <Dense<FROM, WIDTH> as Layer<Shape1<FROM>>>::DESCRIPTION;
        children[count + 1].layer = last;
        (Child::in_order(children), count + 2)
    };
    const LEAVES: usize = Before::LEAVES + 2;
    const FAULT: Fault =
        Before::FAULT.or(Fault::of::<Dense<FROM, WIDTH>, Shape1<FROM>>()).or(Fault::of::<Last, Shape1<WIDTH>>());
    type Block<T: Real> = Both<Before::Block<T>, Both<Both<[[T; WIDTH]; FROM], [T; 15]>, Padded<T, WIDTH>>>;
    type PreparedBlock<T: Real> =
        Both<Before::PreparedBlock<T>, Both<[Padded<T, WIDTH>; FROM], [Padded<T, WIDTH>; 32]>>;
    type Outputs<T: Real> = Both<Before::Outputs<T>, Padded<T, WIDTH>>;

    #[inline(always)]
    fn visit<At: Position, V: Visitor>(visitor: &mut V) {
        if const { V::IS_REVERSED } {
            Last::visit::<After<At, Before, A, 1>, V>(visitor);
            visitor.leaf::<Dense<FROM, WIDTH>, Shape1<FROM>, After<At, Before, A, 0>>();
            Before::visit::<At, V>(visitor);
        } else {
            Before::visit::<At, V>(visitor);
            visitor.leaf::<Dense<FROM, WIDTH>, Shape1<FROM>, After<At, Before, A, 0>>();
            Last::visit::<After<At, Before, A, 1>, V>(visitor);
        }
    }
}

impl<In: Shape, const IN: usize, const OUT: usize, Hidden: Widen + 'static, A: 'static, Last: 'static> Layer<In>
    for Mlp<IN, OUT, Hidden, A, Last>
where
    Hidden::To<OUT>: Stack<A, Last>,
{
    type Out = Shape1<OUT>;
    const NAME: Name = Name::new("Mlp", &[IN, OUT]);
    const KIND: Kind = Kind::Block { inputs: 1 };
    const CHILDREN: &'static [Child] = Hidden::To::<OUT>::CHILDREN.0.split_at(Hidden::To::<OUT>::CHILDREN.1).0;
    const FAULT: Fault =
        Fault::unless_vector(In::DIMS, IN, Name::new("Mlp", &[In::LEN, OUT])).or(Hidden::To::<OUT>::FAULT);
    crate::__from_children!(In);

    #[inline(always)]
    fn visit<At: Position, V: Visitor>(visitor: &mut V) {
        Hidden::To::<OUT>::visit::<At, V>(visitor);
    }
}

impl<const IN: usize, const OUT: usize, Hidden: Widen + 'static, A: 'static, Last: 'static> Graph
    for Mlp<IN, OUT, Hidden, A, Last>
where
    Hidden::To<OUT>: Stack<A, Last>,
{
    type Inputs = Shape1<IN>;
    type Outputs = Shape1<OUT>;
    type Plan<const LAYERS: usize> = Planned<Self, Shape1<IN>, { node_count(1, DEEPEST, 1) }, LAYERS>;
    type Block<T: Real> = <Hidden::To<OUT> as Stack<A, Last>>::Block<T>;
    type PreparedBlock<T: Real> = <Hidden::To<OUT> as Stack<A, Last>>::PreparedBlock<T>;
    type PredictionArena<T: Real> = [<Hidden::To<OUT> as Stack<A, Last>>::Outputs<T>; 2];
    /// Each output before and after its activation, and the gradients of both.
    type TrainingArena<T: Real> = [<Hidden::To<OUT> as Stack<A, Last>>::Outputs<T>; 4];
    type State<T: Real> = [T; 0];
}

impl<const IN: usize, const OUT: usize, Hidden: Widen + 'static, A: 'static, Last: 'static> Network
    for Mlp<IN, OUT, Hidden, A, Last>
where
    Hidden::To<OUT>: Stack<A, Last>,
{
    type Input = Shape1<IN>;
    type Output = Shape1<OUT>;
}
