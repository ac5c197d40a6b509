//! A border around a picture or signal: its mirror image, its edge, or zeros.

use super::options::rank_fault;
use super::{Backward, Fault, Forward, Framing, Kind, Layer, Name, Reads};
use crate::kernel::layout::resample::{Fill, Padding, pad, pad_backward};
use crate::kernel::{Constant, Fixed, max};
use crate::shape::Slide;
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// What a padding layer is declared with.
pub trait Border: 'static {
    const FILL: Fill;
    /// The rank of the input.
    const RANK: usize;
    /// Top, left, bottom, right.
    const SIDES: [usize; 4];
}

/// The shape `In` with the border `B`.
pub struct Padded<In, B>(PhantomData<(In, B)>);

impl<In: Shape, B: Border> Constant<Padding> for Padded<In, B> {
    const VALUE: Padding = {
        let [top, left, bottom, right] = B::SIDES;
        let rows = Slide { before: top, after: bottom, ..Slide::new(In::DIMS.height(), 1, 1) };
        let columns = Slide { before: left, after: right, ..Slide::new(In::DIMS.width(), 1, 1) };
        Padding { channels: In::DIMS.channels(), rows, columns, fill: B::FILL }
    };
    const SMALL: bool = true;
}

impl<In: Shape, B: Border> Shape for Padded<In, B> {
    const DIMS: Dims = In::DIMS.resized(In::DIMS.channels(), Self::VALUE.rows.padded(), Self::VALUE.columns.padded());
}

impl<In: Shape, B: Border> Padded<In, B> {
    const FAULT: Fault = {
        const fn mirror_fault(input: Dims, axis: Slide, unit: &str) -> Fault {
            let (wanted, most) = (max(axis.before, axis.after), axis.input.saturating_sub(1));
            fault!(wanted > most => "mirrors ", wanted, unit, ", but its input, ", input, ", has ", most, " beside the edge: pad by at most that")
        }
        let (Padding { rows, columns, .. }, unit) = (Self::VALUE, if B::RANK == 3 { " columns" } else { " points" });
        let mirrors = mirror_fault(In::DIMS, rows, " rows").or(mirror_fault(In::DIMS, columns, unit));
        rank_fault(In::DIMS, B::RANK).or(mirrors.when(matches!(B::FILL, Fill::Reflection)))
    };
}

macro_rules! padding {
    (
        $(#[$doc:meta])* $layer:ident<$($size:ident $(= $default:ident)?),+>:
        $fill:ident, rank $rank:literal, $sides:expr
    ) => {
        $(#[$doc])*
        pub struct $layer<$(const $size: usize $(= $default)?),+>;

        impl<$(const $size: usize),+> Border for $layer<$($size),+> {
            const FILL: Fill = Fill::$fill;
            const RANK: usize = $rank;
            const SIDES: [usize; 4] = $sides;
        }

        impl<In: Shape, $(const $size: usize),+> Layer<In> for $layer<$($size),+> {
            type Out = Padded<In, Self>;
            const NAME: Name = Name::new(stringify!($layer), &[$($size),+]);
            const READS: Reads = Reads::Neither;
            const KIND: Kind = Kind::Slice;
            const FRAMING: Framing =
                Framing::Breaks("would pad each frame of a stream: leave it out, since a `Streaming` layer pads for itself");
            const FAULT: Fault = Padded::<In, Self>::FAULT;

            fn forward<T: Real>(Forward { x, y, .. }: Forward<T>) {
                pad(Fixed::<Padded<In, Self>>::PLAN, x, y);
            }

            fn backward<T: Real>(Backward { dy, dx, .. }: Backward<T>) {
                if let Some(dx) = dx {
                    pad_backward(Fixed::<Padded<In, Self>>::PLAN, dy, dx);
                }
            }
        }
    };
}

padding! {
    /// Pads a picture with its mirror image, without repeating the edge. It is PyTorch's `nn.ReflectionPad2d`.
    ///
    /// Its sizes are those of [`Pad`](crate::Pad): `<P>`, `<ROWS, COLUMNS>` or `<TOP, LEFT, BOTTOM, RIGHT>`. PyTorch
    /// lists the sides as left, right, top, bottom.
    ///
    /// Each output copies one input, so an input's gradient is the sum over its copies:
    ///
    /// ```text
    /// y[o]           = x[source(o)]
    /// dx[source(o)] += dy[o]
    /// ```
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// network! { struct Net: Shape3<3, 32, 32> -> Shape3<8, 32, 32> { ReflectionPad<1>, Conv<3, 8, 3, 3> } }
    /// ```
    ReflectionPad<TOP, LEFT = TOP, BOTTOM = TOP, RIGHT = LEFT>: Reflection, rank 3, [TOP, LEFT, BOTTOM, RIGHT]
}
padding! {
    /// [`ReflectionPad`] for a signal, PyTorch's `nn.ReflectionPad1d`.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Mirror: Shape2<1, 3> -> Shape2<1, 6> { ReflectionPad1d<2, 1> } }
    /// let y = Model::<Mirror>::new(0).predict(&Tensor2::from([[1.0, 2.0, 3.0]]));
    /// assert_eq!(y.as_slice(), [3.0, 2.0, 1.0, 2.0, 3.0, 2.0]);
    /// ```
    ReflectionPad1d<BEFORE, AFTER = BEFORE>: Reflection, rank 2, [0, BEFORE, 0, AFTER]
}
padding! {
    /// Pads a picture by repeating its edge. It is PyTorch's `nn.ReplicationPad2d`.
    ///
    /// Its sizes and its gradient are those of [`ReflectionPad`].
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// network! { struct Net: Shape3<3, 5, 5> -> Shape3<3, 7, 9> { ReplicationPad<1, 2> } }
    /// ```
    ReplicationPad<TOP, LEFT = TOP, BOTTOM = TOP, RIGHT = LEFT>: Replication, rank 3, [TOP, LEFT, BOTTOM, RIGHT]
}
padding! {
    /// [`ReplicationPad`] for a signal, PyTorch's `nn.ReplicationPad1d`.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Hold: Shape2<1, 3> -> Shape2<1, 6> { ReplicationPad1d<2, 1> } }
    /// let y = Model::<Hold>::new(0).predict(&Tensor2::from([[1.0, 2.0, 3.0]]));
    /// assert_eq!(y.as_slice(), [1.0, 1.0, 1.0, 2.0, 3.0, 3.0]);
    /// ```
    ReplicationPad1d<BEFORE, AFTER = BEFORE>: Replication, rank 2, [0, BEFORE, 0, AFTER]
}
padding! {
    /// Pads a picture with zeros. It is PyTorch's `nn.ZeroPad2d`, and its sizes are those of [`ReflectionPad`].
    ///
    /// The gradient is `dy` without its border. A convolution pads for itself, with [`Pad`](crate::Pad).
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// network! { struct Net: Shape3<3, 6, 6> -> Shape3<3, 7, 7> { ZeroPad<0, 0, 1, 1> } }
    /// ```
    ZeroPad<TOP, LEFT = TOP, BOTTOM = TOP, RIGHT = LEFT>: Zero, rank 3, [TOP, LEFT, BOTTOM, RIGHT]
}
padding! {
    /// [`ZeroPad`] for a signal, PyTorch's `nn.ZeroPad1d`.
    ZeroPad1d<BEFORE, AFTER = BEFORE>: Zero, rank 2, [0, BEFORE, 0, AFTER]
}
