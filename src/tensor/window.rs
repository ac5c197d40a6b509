//! Convolution and pooling of a bare tensor, with the kernels of the layers.

use super::Tensor;
use super::infer::{Filters, Pools};
use crate::kernel::conv::{self, Convolution, Geometry};
use crate::kernel::pool::{self, Pool};
use crate::kernel::{Constant, Fixed, transpose_each};
use crate::shape::Slide;
use crate::{Dims, Real, Shape, Shape4, TensorShape};
use core::marker::PhantomData;

/// A window with the last two sizes of the shape `F`, moving over the shape `In`.
struct Moving<In, F, const STRIDE: usize, const PAD: usize>(PhantomData<(In, F)>);

impl<In: Shape, F: Shape, const STRIDE: usize, const PAD: usize> Moving<In, F, STRIDE, PAD> {
    const ROWS: Slide = Self::slide(In::DIMS.height(), F::DIMS.height());
    const COLUMNS: Slide = Self::slide(In::DIMS.width(), F::DIMS.width());

    const fn slide(input: usize, taps: usize) -> Slide {
        Slide { before: PAD, after: PAD, ..Slide::new(input, taps, STRIDE) }
    }

    /// Runs a kernel, which has the channels last. The shape that `typenum` inferred must be the one that it writes.
    #[inline]
    fn apply<Out: TensorShape, T: Real>(x: &Tensor<In, T>, kernel: impl FnOnce(&[T], &mut [T])) -> Tensor<Out, T>
    where
        In: TensorShape,
    {
        const {
            assert!(In::LEN > 0 && Out::LEN > 0, "a picture and its filters must not be empty");
            assert!(Out::DIMS.same(&Dims::new(&[Out::DIMS.channels(), Self::ROWS.output(), Self::COLUMNS.output()])));
        }
        let (mut input, mut output) = (Tensor::<In, T>::zeros(), Tensor::<Out, T>::zeros());
        transpose_each(x.as_slice(), [In::DIMS.channels(), In::DIMS.positions()], input.as_mut_slice());
        kernel(input.as_slice(), output.as_mut_slice());
        let mut y = Tensor::zeros();
        transpose_each(output.as_slice(), [Out::DIMS.positions(), Out::DIMS.channels()], y.as_mut_slice());
        y
    }
}

impl<In: Shape, F: Shape, const STRIDE: usize, const PAD: usize> Geometry for Moving<In, F, STRIDE, PAD> {
    const CONVOLUTION: Convolution = Convolution {
        inputs: In::DIMS.channels(),
        outputs: F::DIMS.size(0),
        groups: 1,
        rows: Self::ROWS,
        columns: Self::COLUMNS,
    };
}

impl<In: Shape, F: Shape, const STRIDE: usize> Constant<Pool> for Moving<In, F, STRIDE, 0> {
    const VALUE: Pool =
        Pool { channels: In::DIMS.channels(), rows: Self::ROWS, columns: Self::COLUMNS, counts_padding: true };
    const SMALL: bool = true;
}

type Pooling<In, const K: usize, const STRIDE: usize> = Moving<In, Shape4<1, 1, K, K>, STRIDE, 0>;

/// Lends `G`'s forward kernel its room. An array's length cannot be computed from generic sizes, so it is rounded up.
#[inline]
fn with_room<G: Geometry, T: Real>(work: impl FnOnce(&mut [T])) {
    const fn len(it: Convolution) -> usize {
        it.forward_scratch().per_sample + it.forward_scratch().shared
    }
    fn on_stack<const LEN: usize, T: Real>(work: impl FnOnce(&mut [T])) {
        work(&mut [T::ZERO; LEN]);
    }
    macro_rules! first_that_fits {
        ($($power:literal)*) => {{
            const { assert!(len(G::CONVOLUTION) <= 1 << 24, "this picture is too large for the stack: use a network") };
            $(if const { len(G::CONVOLUTION) <= 1 << $power } { on_stack::<{ 1 << $power }, T>(work) } else)* {}
        }};
    }
    first_that_fits!(0 6 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24);
}

impl<S: TensorShape, T: Real> Tensor<S, T> {
    /// Convolves a picture with filters, as PyTorch's `conv2d` does, with a stride of 1 and no padding.
    ///
    /// It keeps a few copies of its operands on the stack. For large pictures, groups or dilation, use a network
    /// with a [`Conv`](crate::Conv).
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let picture = Tensor3::<1, 2, 3>::from([[[1.0, 2.0, 4.0], [0.0, 3.0, 3.0]]]);
    /// let edges = picture.convolve(&Tensor4::from([[[[-1.0, 1.0]]]]));
    /// assert_eq!(edges, Tensor3::from([[[1.0, 2.0], [3.0, 0.0]]]));
    /// ```
    #[inline]
    pub fn convolve<F: Filters<S, 1, 0>>(&self, filters: &Tensor<F, T>) -> Tensor<F::Convolved, T> {
        self.convolve_with::<1, 0, F>(filters)
    }

    /// [`convolve`](Self::convolve) with a stride, and with `PAD` zeros on each side.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let (picture, filters) = (Tensor3::<3, 32, 32>::filled(1.0), Tensor4::<8, 3, 3, 3>::filled(1.0));
    /// let halved: Tensor3<8, 16, 16> = picture.convolve_with::<2, 1, _>(&filters);
    /// assert_eq!((halved[0][0][0], halved[0][1][1]), (12.0, 27.0));
    /// ```
    pub fn convolve_with<const STRIDE: usize, const PAD: usize, F: Filters<S, STRIDE, PAD>>(
        &self,
        filters: &Tensor<F, T>,
    ) -> Tensor<F::Convolved, T> {
        // The kernel's weights are `[row][column][input][output]`.
        let [outputs, inputs, taps] = [F::DIMS.size(0), F::DIMS.size(1), F::DIMS.height() * F::DIMS.width()];
        let (mut inputs_last, mut weights) = (Tensor::<F, T>::zeros(), Tensor::<F, T>::zeros());
        transpose_each(filters.as_slice(), [inputs, taps], inputs_last.as_mut_slice());
        transpose_each(inputs_last.as_slice(), [outputs, taps * inputs], weights.as_mut_slice());
        Moving::<S, F, STRIDE, PAD>::apply(self, |x, y| {
            with_room::<Moving<S, F, STRIDE, PAD>, T>(|room| {
                conv::forward::<Moving<S, F, STRIDE, PAD>, T>(x, weights.as_slice(), &[], y, room);
            });
        })
    }

    /// The largest of each `K` by `K` window of a picture, as [`MaxPool`](crate::MaxPool) gives it.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let picture = Tensor3::<1, 2, 4>::from([[[1.0, 5.0, 2.0, 0.0], [3.0, 3.0, 8.0, 6.0]]]);
    /// assert_eq!(picture.max_pool::<2, 2>(), Tensor3::from([[[5.0, 8.0]]]));
    /// assert_eq!(picture.avg_pool::<2, 1>(), Tensor3::from([[[3.0, 4.5, 4.0]]]));
    /// ```
    pub fn max_pool<const K: usize, const STRIDE: usize>(&self) -> Tensor<S::Pooled, T>
    where
        S: Pools<K, STRIDE>,
    {
        Pooling::<S, K, STRIDE>::apply(self, |x, y| pool::max(Fixed::<Pooling<S, K, STRIDE>>::PLAN, x, y))
    }

    /// The mean of each `K` by `K` window of a picture, as [`AvgPool`](crate::AvgPool) gives it.
    pub fn avg_pool<const K: usize, const STRIDE: usize>(&self) -> Tensor<S::Pooled, T>
    where
        S: Pools<K, STRIDE>,
    {
        Pooling::<S, K, STRIDE>::apply(self, |x, y| pool::average(Fixed::<Pooling<S, K, STRIDE>>::PLAN, x, y))
    }
}
