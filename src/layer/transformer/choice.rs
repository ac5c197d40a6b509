//! Layers that an option chooses. Options are values, and a value cannot pick a type, so these stand for either.

use crate::layer::options::{LayerOption, Options};
use crate::layer::text::are_equal;
use crate::layer::visit::{Position, Visitor};
use crate::layer::{Backward, Description, Forward, Kind, Layer, Layout, Name, Reads};
use crate::{Gelu, GeluTanh, Real, Relu, Shape};
use core::marker::PhantomData;

pub trait Condition: 'static {
    const HOLDS: bool;
}

/// The layer `Yes` if the condition holds, and else `No`. Both keep their input's shape.
pub struct Either<C, Yes, No>(PhantomData<(C, Yes, No)>);

impl<In: Shape, C: Condition, Yes: Layer<In>, No: Layer<In>> Layer<In> for Either<C, Yes, No> {
    type Out = In;
    const NAME: Name = <Self as Layer<In>>::DESCRIPTION.name;
    const DESCRIPTION: &'static Description = if C::HOLDS { Yes::DESCRIPTION } else { No::DESCRIPTION };
    crate::__from_children!(In);

    #[inline(always)]
    fn visit<At: Position, V: Visitor>(visitor: &mut V) {
        // The compiler would look into the other branch of an `if`, and find layers that are not at their positions.
        let visit: fn(&mut V) = const { if C::HOLDS { Yes::visit::<At, V> } else { No::visit::<At, V> } };
        visit(visitor);
    }
}

pub struct IsNormFirst<O>(PhantomData<O>);

impl<O: LayerOption> Condition for IsNormFirst<O> {
    const HOLDS: bool = O::OPTIONS.has(Options::NORM_FIRST);
}

/// Whether the activation `A` is among the options `O`.
pub struct Has<O, A>(PhantomData<(O, A)>);

impl<O: LayerOption, A: LayerOption> Condition for Has<O, A> {
    const HOLDS: bool = has::<A>(&O::OPTIONS);
}

const fn has<A: LayerOption>(options: &Options) -> bool {
    matches!((options.layer, A::OPTIONS.layer), (Some(given), Some(wanted)) if are_equal(given, wanted))
}

/// The activation among the options `O`, or else ReLU.
pub type ActivationOf<O> = Either<Has<O, Gelu>, Gelu, Either<Has<O, GeluTanh>, GeluTanh, Relu>>;

/// Whether [`ActivationOf`] can be what these options ask for.
pub const fn knows_activation(options: &Options) -> bool {
    options.layer.is_none() || has::<Relu>(options) || has::<Gelu>(options) || has::<GeluTanh>(options)
}

/// The [`Dropout`](crate::Dropout) among the options `O`, or else nothing.
pub struct DropoutOf<O>(PhantomData<O>);

impl<In: Shape, O: LayerOption> Layer<In> for DropoutOf<O> {
    type Out = In;
    const NAME: Name = Name::new(if O::OPTIONS.dropout > 0 { "Dropout" } else { "Identity" }, &[]);
    const KIND: Kind = if O::OPTIONS.dropout > 0 { Kind::Dropout } else { Kind::Copy };
    const LAYOUT: Layout = Layout::Any;
    const READS: Reads = Reads::Neither;

    fn forward<T: Real>(pass: Forward<T>) {
        if let Some(x) = pass.input() {
            O::drop_out(pass.context, x, pass.y);
        }
    }

    fn backward<T: Real>(Backward { dy, dx, context, .. }: Backward<T>) {
        if let Some(dx) = dx {
            O::drop_out(context, dy, dx);
        }
    }
}
