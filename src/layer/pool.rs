//! Pooling: each channel of each window becomes one number.

use super::options::{LayerOption, Options, rank_fault};
use super::visit::{Position, Sparse, Visitor};
use super::{Backward, Fault, Forward, Framing, Kind, Layer, Name, Reads};
use crate::kernel::pool::{self, Pool};
use crate::kernel::{Constant, Fixed};
use crate::shape::Slide;
use crate::{Dims, Real, Shape};
use core::marker::PhantomData;

/// What a pool is declared with.
pub trait Window: 'static {
    const IS_MAX: bool;
    /// The rank of the input.
    const RANK: usize;
    const TAPS: [usize; 2];
    const OPTIONS: Options;
}

/// The window `W` applied to the shape `In`. As a shape, it is the output.
pub struct Pooled<In, W>(PhantomData<(In, W)>);

impl<In: Shape, W: Window> Constant<Pool> for Pooled<In, W> {
    const VALUE: Pool = {
        let [rows, columns] = W::OPTIONS.slides(In::DIMS, W::TAPS, W::TAPS);
        Pool { channels: In::DIMS.channels(), rows, columns, counts_padding: !W::OPTIONS.has(Options::EXCLUDE_PAD) }
    };
    const SMALL: bool = true;
    const WIDE: bool = In::DIMS.channels().is_multiple_of(16);
}

impl<In: Shape, W: Window> Shape for Pooled<In, W> {
    const DIMS: Dims = In::DIMS.resized(In::DIMS.channels(), Self::VALUE.rows.output(), Self::VALUE.columns.output());
}

impl<In: Shape, W: Window> Pooled<In, W> {
    const NAME: Name = {
        let name = match (W::IS_MAX, W::RANK) {
            (true, 2) => Name::new("MaxPool1d", &[W::TAPS[1]]),
            (false, 2) => Name::new("AvgPool1d", &[W::TAPS[1]]),
            (true, _) if W::TAPS[0] == W::TAPS[1] => Name::new("MaxPool", &[W::TAPS[0]]),
            (false, _) if W::TAPS[0] == W::TAPS[1] => Name::new("AvgPool", &[W::TAPS[0]]),
            (true, _) => Name::new("MaxPool2d", &W::TAPS),
            (false, _) => Name::new("AvgPool2d", &W::TAPS),
        };
        W::OPTIONS.name_window(name, In::DIMS, [Self::VALUE.rows, Self::VALUE.columns], W::TAPS)
    };

    const FRAMING: Framing = match Self::VALUE.columns.keeps_within_input() {
        true => Framing::Indifferent,
        false => Framing::Breaks(
            "has windows that cross from one frame of a stream to the next: give it no padding, and a stride that \
             divides the frame and is as long as its window",
        ),
    };

    const FAULT: Fault = {
        const fn is_all_padding(axis: Slide) -> bool {
            axis.before >= axis.taps || axis.after >= axis.taps
        }
        let Pool { rows, columns, .. } = Self::VALUE;
        let allowed = Options::STRIDE | Options::PAD | Options::SAME | Options::CEIL_MODE;
        rank_fault(In::DIMS, W::RANK)
            .or(W::OPTIONS.fault(if W::IS_MAX { allowed } else { allowed | Options::EXCLUDE_PAD }))
            .or(W::OPTIONS.window_fault(In::DIMS, [rows, columns]))
            .or(Fault::Padding.when(is_all_padding(rows) || is_all_padding(columns)))
    };
}

macro_rules! pool {
    ($(#[$doc:meta])* $layer:ident<$($size:ident),+>: max $is_max:literal, rank $rank:literal, $taps:expr) => {
        $(#[$doc])*
        pub struct $layer<$(const $size: usize,)+ A = (), B = (), C = (), D = ()>(PhantomData<(A, B, C, D)>);

        impl<$(const $size: usize,)+ A: LayerOption, B: LayerOption, C: LayerOption, D: LayerOption> Window
            for $layer<$($size,)+ A, B, C, D>
        {
            const IS_MAX: bool = $is_max;
            const RANK: usize = $rank;
            const TAPS: [usize; 2] = $taps;
            const OPTIONS: Options = Options::all(&[A::OPTIONS, B::OPTIONS, C::OPTIONS, D::OPTIONS]);
        }

        impl<In: Shape, $(const $size: usize,)+ A, B, C, D> Layer<In> for $layer<$($size,)+ A, B, C, D>
        where
            Self: Window,
        {
            type Out = Pooled<In, Self>;
            const NAME: Name = Pooled::<In, Self>::NAME;
            const FAULT: Fault = Pooled::<In, Self>::FAULT;
            const FRAMING: Framing = Pooled::<In, Self>::FRAMING;
            const READS: Reads = if $is_max { Reads::Both } else { Reads::Neither };
            const KIND: Kind = if $is_max { Kind::MaxPool(&Pooled::<In, Self>::VALUE) } else { Kind::AveragePool };

            #[inline(always)]
            fn forward<T: Real>(Forward { x, y, .. }: Forward<T>) {
                let plan = Fixed::<Pooled<In, Self>>::PLAN;
                if $is_max { pool::max(plan, x, y) } else { pool::average(plan, x, y) }
            }

            #[inline(always)]
            fn backward<T: Real>(Backward { x, y, dy, dx, .. }: Backward<T>) {
                let (plan, Some(dx)) = (Fixed::<Pooled<In, Self>>::PLAN, dx) else { return };
                if const { $is_max } { pool::max_backward(plan, x, y, dy, dx) } else { pool::average_backward(plan, dy, dx) }
            }

            #[inline(always)]
            fn visit<At: Position, V: Visitor>(visitor: &mut V) {
                if const { $is_max } { visitor.max_pool::<Self, In, At>() } else { visitor.leaf::<Self, In, At>() }
            }
        }

        impl<In: Shape, $(const $size: usize,)+ A, B, C, D> Sparse<In> for $layer<$($size,)+ A, B, C, D>
        where
            Self: Window,
        {
            fn backward_sparse<T: Real>(Backward { x, y, dy, dx, .. }: Backward<T>) {
                dx.into_iter().for_each(|dx| pool::max_picks(Fixed::<Pooled<In, Self>>::PLAN, x, y, dy, dx));
            }
        }
    };
}

pool! {
    /// The largest of each `K` by `K` window, PyTorch's `nn.MaxPool2d`.
    ///
    /// The stride is the window's size unless [`Stride`](crate::Stride) says otherwise. The other options are
    /// [`Pad`](crate::Pad) or [`Same`](crate::Same), and [`CeilMode`](crate::CeilMode). Padding never wins; NaN does.
    ///
    /// Only the largest input affects the output, so it gets the whole gradient. Of equals, the first does.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Peaks: Shape3<1, 2, 4> -> Shape3<1, 1, 2> { MaxPool<2> } }
    /// let x = Tensor3::from([[[1.0, 5.0, 2.0, 0.0], [3.0, 4.0, 7.0, 6.0]]]);
    /// assert_eq!(Model::<Peaks>::new(0).predict(&x).as_slice(), [5.0, 7.0]);
    /// ```
    MaxPool<K>: max true, rank 3, [K, K]
}
pool! {
    /// [`MaxPool`] with a window of `KH` rows and `KW` columns.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// network! { struct Net: Shape3<4, 8, 9> -> Shape3<4, 4, 3> { MaxPool2d<2, 3> } }
    /// ```
    MaxPool2d<KH, KW>: max true, rank 3, [KH, KW]
}
pool! {
    /// [`MaxPool`] over a signal, PyTorch's `nn.MaxPool1d`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// network! { struct Net: Shape2<4, 100> -> Shape2<4, 50> { MaxPool1d<3, Stride<2>, Pad<1>> } }
    /// ```
    MaxPool1d<K>: max true, rank 2, [1, K]
}
pool! {
    /// The mean of each `K` by `K` window, PyTorch's `nn.AvgPool2d`.
    ///
    /// It takes the options of [`MaxPool`], and [`ExcludePad`](crate::ExcludePad). Without that, padding counts as
    /// zeros. Each input gets an equal share of the gradient.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Blur: Shape3<1, 2, 2> -> Shape3<1, 1, 1> { AvgPool<2> } }
    /// let x = Tensor3::from([[[1.0, 5.0], [2.0, 4.0]]]);
    /// assert_eq!(Model::<Blur>::new(0).predict(&x).as_slice(), [3.0]);
    /// ```
    AvgPool<K>: max false, rank 3, [K, K]
}
pool! {
    /// [`AvgPool`] with a window of `KH` rows and `KW` columns.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// network! { struct Net: Shape3<4, 25, 5> -> Shape3<4, 1, 1> { AvgPool2d<25, 5> } }
    /// ```
    AvgPool2d<KH, KW>: max false, rank 3, [KH, KW]
}
pool! {
    /// [`AvgPool`] over a signal, PyTorch's `nn.AvgPool1d`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// network! { struct Net: Shape2<4, 100> -> Shape2<4, 25> { AvgPool1d<4> } }
    /// ```
    AvgPool1d<K>: max false, rank 2, [1, K]
}
