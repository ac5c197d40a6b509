//! A transformer's layer, as a block of the others.

mod choice;

use super::attention::{self, BiasOf, MultiheadAttention};
use super::dense::last_size;
use super::options::{All, LayerOption, Only, Options};
use super::text::are_equal;
use super::visit::{Position, Visitor};
use super::{Child, Fault, Kind, Layer, Name};
use crate::{Add, Dense, LayerNorm, Named, Shape, Shape2, fault};
use choice::{ActivationOf, DropoutOf, Either, IsNormFirst};
use core::marker::PhantomData;

/// Attention and then two dense layers, each part with a skip connection and a norm. PyTorch's `nn.TransformerEncoderLayer`.
///
/// It takes what [`MultiheadAttention`] takes, streams as that does, and has its options. The others are
/// [`NormFirst`](crate::NormFirst), [`Epsilon`](crate::Epsilon), and [`Gelu`](crate::Gelu) or
/// [`GeluTanh`](crate::GeluTanh) in the place of [`Relu`](crate::Relu). Nothing is dropped out without an option such as
/// `Dropout<10>`.
///
/// ```text
/// h = norm1(x + self_attn(x))                   With NormFirst:   h = x + self_attn(norm1(x))
/// y = norm2(h + linear2(relu(linear1(h))))                        y = h + linear2(relu(linear1(norm2(h))))
/// ```
///
/// The backward pass is that of each part in turn. `x` and `h` are used twice, so each gets the sum of two gradients.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     struct Net: Shape2<10, 16> -> Shape2<10, 16> { encoder: TransformerEncoderLayer<16, 4, 32, NormFirst, Gelu> }
/// }
/// let model = Net::init(1);
/// assert_eq!(model.layer(Net::encoder.inner(TransformerEncoderLayer::linear1)).weight().shape(), (32, 16));
/// ```
#[allow(clippy::type_complexity, reason = "each option is a parameter")]
pub struct TransformerEncoderLayer<
    const D: usize,
    const HEADS: usize,
    const HIDDEN: usize,
    A = (),
    B = (),
    C = (),
    E = (),
    F = (),
    G = (),
    H = (),
>(PhantomData<(A, B, C, E, F, G, H)>);

type AttentionOf<const D: usize, const HEADS: usize, O> = MultiheadAttention<D, HEADS, Only<O, { attention::OPTIONS }>>;
type NormOf<const D: usize, O> = LayerNorm<D, Only<O, { Options::EPSILON | Options::NO_BIAS }>>;

crate::network! {
    struct NormAfter<const D: usize, const HEADS: usize, const HIDDEN: usize, O: LayerOption>(x) {
        self_attn: AttentionOf<D, HEADS, O>, dropout1: DropoutOf<O>, add1: Add(dropout1, x), norm1: NormOf<D, O>,
        linear1: Dense<D, HIDDEN, BiasOf<O>>, activation: ActivationOf<O>, dropout: DropoutOf<O>,
        linear2: Dense<HIDDEN, D, BiasOf<O>>, dropout2: DropoutOf<O>, add2: Add(dropout2, norm1), norm2: NormOf<D, O>,
    }
}

crate::network! {
    struct NormBefore<const D: usize, const HEADS: usize, const HIDDEN: usize, O: LayerOption>(x) {
        norm1: NormOf<D, O>, self_attn: AttentionOf<D, HEADS, O>, dropout1: DropoutOf<O>, add1: Add(dropout1, x),
        norm2: NormOf<D, O>, linear1: Dense<D, HIDDEN, BiasOf<O>>, activation: ActivationOf<O>, dropout: DropoutOf<O>,
        linear2: Dense<HIDDEN, D, BiasOf<O>>, dropout2: DropoutOf<O>, add2: Add(dropout2, add1),
    }
}

type Body<const D: usize, const HEADS: usize, const HIDDEN: usize, O> =
    Either<IsNormFirst<O>, NormBefore<D, HEADS, HIDDEN, O>, NormAfter<D, HEADS, HIDDEN, O>>;
type Seven<A, B, C, E, F, G, H> = All<A, B, C, All<E, F, G, H>>;

impl<In: Shape, const D: usize, const HEADS: usize, const HIDDEN: usize, A, B, C, E, F, G, H> Layer<In>
    for TransformerEncoderLayer<D, HEADS, HIDDEN, A, B, C, E, F, G, H>
where
    Seven<A, B, C, E, F, G, H>: LayerOption,
{
    type Out = In;
    const NAME: Name = attention::name(KIND, &[D, HEADS, HIDDEN], &Seven::<A, B, C, E, F, G, H>::OPTIONS);
    const KIND: Kind = Kind::Block { inputs: 1 };
    const CHILDREN: &'static [Child] =
        <Body<D, HEADS, HIDDEN, Seven<A, B, C, E, F, G, H>> as Layer<In>>::DESCRIPTION.children;
    const FAULT: Fault = {
        let options = &Seven::<A, B, C, E, F, G, H>::OPTIONS;
        let cure = attention::name(KIND, &[last_size(In::DIMS), HEADS, HIDDEN], options);
        options
            .fault(attention::OPTIONS | Options::NORM_FIRST | Options::EPSILON | Options::ACTIVATION)
            .or(fault!(!choice::knows_activation(options) => "has an activation that it cannot use: write `Relu`, `Gelu` or `GeluTanh`"))
            .or(Fault::ZeroSize.when(HIDDEN == 0))
            .or(attention::fault(In::DIMS, [D, HEADS], options, cure))
    };
    crate::__from_children!(In);

    #[inline(always)]
    fn visit<At: Position, V: Visitor>(visitor: &mut V) {
        <Body<D, HEADS, HIDDEN, Seven<A, B, C, E, F, G, H>> as Layer<In>>::visit::<At, V>(visitor);
    }
}

const KIND: &str = "TransformerEncoderLayer";

/// Gives the layer a handle for each part. Where a part lies does not depend on the steps, so one step stands for any.
macro_rules! handles {
    ($($name:ident: $layer:ty, $features:ident;)*) => {
        #[allow(non_upper_case_globals, clippy::type_complexity)]
        impl<const D: usize, const HEADS: usize, const HIDDEN: usize, A, B, C, E, F, G, H>
            TransformerEncoderLayer<D, HEADS, HIDDEN, A, B, C, E, F, G, H>
        where
            Seven<A, B, C, E, F, G, H>: LayerOption,
        {$(
            #[doc = concat!("The layer `", stringify!($name), "`, for [`Named::inner`].")]
            pub const $name: Named<Self, $layer, Shape2<1, $features>> = {
                let block = <Self as Layer<Shape2<1, D>>>::DESCRIPTION;
                Named::child_of(block, position_of(stringify!($name), block.children))
            };
        )*}
    };
}
handles! {
    self_attn: AttentionOf<D, HEADS, Seven<A, B, C, E, F, G, H>>, D;
    linear1: Dense<D, HIDDEN, BiasOf<Seven<A, B, C, E, F, G, H>>>, D;
    linear2: Dense<HIDDEN, D, BiasOf<Seven<A, B, C, E, F, G, H>>>, HIDDEN;
    norm1: NormOf<D, Seven<A, B, C, E, F, G, H>>, D;
    norm2: NormOf<D, Seven<A, B, C, E, F, G, H>>, D;
}

const fn position_of(name: &str, children: &[Child]) -> usize {
    let mut position = 0;
    while !matches!(children[position].name, Some(own) if are_equal(own, name)) {
        position += 1;
    }
    position
}
