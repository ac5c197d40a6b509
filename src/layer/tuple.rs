//! A tuple of layers is a block that runs them in order.

use super::visit::HasChild;
use super::{Child, Fault, Kind, Layer, Name};
use crate::Shape;

/// Makes a block of each tuple of the given types, and of fewer.
macro_rules! tuples {
    ([$($done:tt)*] [$($reversed:tt)*] $input:ty;) => {};
    ([$($done:tt)*] [$($reversed:tt)*] $input:ty; $position:tt $next:ident $($rest:tt)*) => {
        tuples!(@block [$($done)* ($position, $next, $input)] [($position, $next, $input) $($reversed)*] $next);
        tuples!([$($done)* ($position, $next, $input)] [($position, $next, $input) $($reversed)*] $next::Out; $($rest)*);
    };
    (@block [$(($position:tt, $layer:ident, $input:ty))+] $reversed:tt $last:ident) => {
        impl<In: Shape, $($layer: Layer<$input>),+> Layer<In> for ($($layer,)+) {
            type Out = $last::Out;
            const NAME: Name = Name::new("Block", &[]);
            const KIND: Kind = Kind::Block { inputs: 1 };
            const CHILDREN: &'static [Child] = &Child::in_order([$(Child::new($layer::DESCRIPTION)),+]);
            const FAULT: Fault = Fault::first(<Self as Layer<In>>::CHILDREN, &[$(Fault::of::<$layer, $input>()),+]);
            crate::__visit_children!(In, [$(($position, $layer, $input))+], $reversed);
        }
        tuples!(@children [$($layer: $input),+] $(($position, $layer, $input))+);
    };
    (@children $all:tt $($child:tt)+) => {
        $(tuples!(@child $all $child);)+
    };
    (@child [$($member:ident: $member_input:ty),+] ($position:tt, $layer:ident, $input:ty)) => {
        impl<In: Shape, $($member: Layer<$member_input>),+> HasChild<In, $position> for ($($member,)+) {
            type Layer = $layer;
            type Input = $input;
            type Output = $layer::Out;
        }
    };
}
tuples!([] [] In; 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L);
