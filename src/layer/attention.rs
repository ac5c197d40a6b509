//! Self-attention: a projection to queries, keys and values, the attention itself, and a dense layer.

mod dot_product;
mod projection;

use super::dense::{WithLast, last_size};
use super::options::{All, LayerOption, Only, Options, ZeroBias};
use super::visit::HasChild;
use super::{Child, Fault, Kind, Layer, Name};
use crate::__private::Member;
use crate::{Dense, Dims, Named, Shape, Shape1, fault};
use core::marker::PhantomData;
use dot_product::DotProductAttention;
use projection::{InProjection, Tripled};

/// Lets each step of a `Shape2<STEPS, D>` gather from the others. PyTorch's `nn.MultiheadAttention`, as self-attention.
///
/// Its options are [`Causal`](crate::Causal), [`Cache`](crate::Cache), [`NoBias`](crate::NoBias), and [`Dropout`](crate::Dropout) for
/// the weights `P`. With `Causal` and a `Cache` it also takes a `Shape1<D>` as the next step of a stream. When the
/// cache is full, each step replaces the oldest.
///
/// `in_proj` gives each step a query, a key and a value, and `out_proj` mixes the heads. Both are as a [`Dense`]. Between
/// them each head works on its own `d = D / HEADS` columns, with a row for each step:
///
/// ```text
/// S  = q kᵀ / √d              -∞ where a mask hides the key
/// P  = softmax(S)             along each row
/// y  = P v
///
/// dv = Pᵀ dy                  a value is to blame by the weight that it was given
/// dP = dy vᵀ
/// dS = P (dP - Σ P dP)        as for any softmax; it is 0 where a key is hidden
/// dq = dS k / √d
/// dk = dSᵀ q / √d
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Whole: Shape2<3, 8> -> Shape2<3, 8> { MultiheadAttention<8, 2, Causal> } }
/// network! { struct Live: Shape1<8> -> Shape1<8> { MultiheadAttention<8, 2, Causal, Cache<3>> } }
/// let whole = Whole::init(1);
/// let (live, mut state) = (Model::<Live>::from_weights(&whole.to_weights())?, State::new());
///
/// let steps = [[0.5; 8], [-1.0; 8], [2.0; 8]];
/// let streamed = steps.map(|x| live.step(&mut state, &Tensor1::from(x)));
/// assert!((streamed[2][7] - whole.predict(&Tensor2::from(steps)).as_slice()[23]).abs() < 1e-5);
/// # Ok::<(), shapewise::Error>(())
/// ```
pub struct MultiheadAttention<const D: usize, const HEADS: usize, A = (), B = (), C = (), E = ()>(
    PhantomData<(A, B, C, E)>,
);

/// The kinds of option that attention takes.
pub(super) const OPTIONS: u32 = Options::CAUSAL | Options::CACHE | Options::NO_BIAS | Options::DROPOUT;

pub(super) type BiasOf<O> = Only<O, { Options::NO_BIAS }>;
type OutProjection<const D: usize, O> = Dense<D, D, All<BiasOf<O>, ZeroBias>>;

#[allow(non_upper_case_globals)]
impl<const D: usize, const HEADS: usize, A, B, C, E> MultiheadAttention<D, HEADS, A, B, C, E> {
    /// The layer with `in_proj_weight` and `in_proj_bias`, for [`Named::inner`].
    pub const in_proj: Named<Self, (), Member<0>> = Named::MEMBER;
    /// The [`Dense`] layer `out_proj`, for [`Named::inner`].
    pub const out_proj: Named<Self, (), Member<2>> = Named::MEMBER;
}

/// Makes the block, given each child's position, name, type and input in both orders.
macro_rules! block {
    ($(($position:tt, $name:literal, $layer:ty, $input:ty))+ reversed $reversed:tt) => {
        impl<In: Shape, const D: usize, const HEADS: usize, A: LayerOption, B: LayerOption, C: LayerOption, E: LayerOption>
            Layer<In> for MultiheadAttention<D, HEADS, A, B, C, E>
        {
            type Out = In;
            const NAME: Name = name("MultiheadAttention", &[D, HEADS], &All::<A, B, C, E>::OPTIONS);
            const KIND: Kind = Kind::Block { inputs: 1 };
            const CHILDREN: &'static [Child] =
                &Child::in_order([$(Child::new(<$layer as Layer<$input>>::DESCRIPTION).named($name)),+]);
            const FAULT: Fault = {
                let options = &All::<A, B, C, E>::OPTIONS;
                let cure = name("MultiheadAttention", &[last_size(In::DIMS), HEADS], options);
                options.fault(OPTIONS).or(fault(In::DIMS, [D, HEADS], options, cure))
            };
            crate::__visit_children!(In, [$(($position, $layer, $input))+], $reversed);
        }
    $(
        impl<In: Shape, const D: usize, const HEADS: usize, A: LayerOption, B: LayerOption, C: LayerOption, E: LayerOption>
            HasChild<In, $position> for MultiheadAttention<D, HEADS, A, B, C, E>
        {
            type Layer = $layer;
            type Input = $input;
            type Output = <$layer as Layer<$input>>::Out;
        }
    )+};
}
block! {
    (0, "", InProjection<D, All<A, B, C, E>>, In)
    (1, "scores", DotProductAttention<D, HEADS, All<A, B, C, E>>, WithLast<In, Tripled<D>>)
    (2, "out_proj", OutProjection<D, All<A, B, C, E>>, WithLast<In, Shape1<D>>)
    reversed [
        (2, OutProjection<D, All<A, B, C, E>>, WithLast<In, Shape1<D>>)
        (1, DotProductAttention<D, HEADS, All<A, B, C, E>>, WithLast<In, Tripled<D>>)
        (0, InProjection<D, All<A, B, C, E>>, In)
    ]
}

/// The name of a layer that attends, with the options as they were written.
pub(super) const fn name(kind: &str, sizes: &[usize], options: &Options) -> Name {
    let name = Name::new(kind, sizes)
        .option(options.has(Options::CAUSAL), Name::new("Causal", &[]))
        .option(options.has(Options::CACHE), Name::new("Cache", &[options.cache]))
        .option(options.has(Options::DROPOUT), Name::new("Dropout", &[options.dropout]));
    match options.layer {
        Some(activation) => options.name(name.option(true, Name::new(activation, &[]))),
        None => options.name(name),
    }
}

/// The fault of giving `input` to a layer that takes steps of so many features. `cure` is the layer that would fit.
pub(super) const fn sequence_fault(input: Dims, features: usize, cure: Name) -> Fault {
    fault!(
        input.rank() > 2 => "takes a sequence, `Shape2<STEPS, ", features, ">`, but receives ", input,
        ": `Reshape` it first, after `ChannelsLast` if its pixels are the steps"
    )
    .or(fault!(
        input.rank() == 2 && input.size(0) == features && input.size(1) != features => "takes a sequence, `Shape2<STEPS, ",
        features, ">`, but receives ", input, ": put `ChannelsLast` before it, or write ", cure
    ))
    .or(Fault::unless_size("features", features, last_size(input), cure))
}

/// The fault of a layer that attends.
pub(super) const fn fault(input: Dims, [features, heads]: [usize; 2], options: &Options, cure: Name) -> Fault {
    let (is_causal, has_cache, is_stream) =
        (options.has(Options::CAUSAL), options.has(Options::CACHE), input.rank() == 1);
    Fault::ZeroSize
        .when(features * heads == 0 || has_cache && options.cache == 0)
        .or(sequence_fault(input, features, cure))
        .or(fault!(!features.is_multiple_of(heads) => "cannot share ", features, " features among ", heads, " heads: the heads must divide them"))
        .or(fault!(
            is_stream && !is_causal => "looks at later steps, so it cannot take one step, ", input,
            ": give it a whole `Shape2<STEPS, ", features, ">`, or add `Causal` and `Cache<STEPS>` to stream"
        ))
        .or(fault!(is_stream && !has_cache => "receives one step, ", input, ", so it must remember the others: add `Cache<STEPS>`"))
        .or(fault!(has_cache && !is_causal => "has a `Cache` of earlier steps, but looks at later ones too: add `Causal`, or leave it out"))
        .or(fault!(options.dropout >= 100 => "would drop ", options.dropout, " percent, which must be below 100"))
}
