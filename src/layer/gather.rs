//! Picking entries of an axis from a fixed list, and picking numbers by a condition.

use super::concat::axis_fault;
use super::options::LayerOption;
use super::{Backward, Fault, Forward, Layer, Layout, Name, Parameter, Reads, Role};
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// Picks `N` entries of the first axis, or of an [`Axis`](crate::Axis). It is PyTorch's `index_select`.
///
/// Its tensor `indices` says which. They start as zeros, training leaves them alone, and they are saved with the model.
/// An index outside the axis gives NaN. An entry's gradient is the sum over its copies:
///
/// ```text
/// y[i]            = x[indices[i]]
/// dx[indices[i]] += dy[i]
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Flip: Shape1<3> -> Shape1<3> { order: Gather<3> } }
/// let mut model = Flip::init(1);
/// model.layer_mut(Flip::order).set_tensor("indices", &[2.0, 1.0, 0.0])?;
/// assert_eq!(model.predict(&Tensor1::from([7.0, 8.0, 9.0])).as_slice(), [9.0, 8.0, 7.0]);
/// # Ok::<(), shapewise::Error>(())
/// ```
pub struct Gather<const N: usize, A = ()>(PhantomData<A>);

/// The shape `In` with `N` entries along the axis `A`.
pub struct Gathered<In, const N: usize, A>(PhantomData<(In, A)>);

impl<In: Shape, const N: usize, A: LayerOption> Shape for Gathered<In, N, A> {
    const DIMS: Dims = In::DIMS.with_size(A::OPTIONS.axis, N);
}

impl<In: Shape, const N: usize, A: LayerOption> Gathered<In, N, A> {
    /// How many numbers of an entry are neighbours in memory, where the channels come last.
    const ENTRY: usize = match A::OPTIONS.axis {
        0 => 1,
        axis => In::DIMS.channels() * In::DIMS.size(axis + 1),
    };
    /// The lengths of all entries of the axis, in the input and in the output.
    const LENS: [usize; 2] = [In::DIMS.size(A::OPTIONS.axis) * Self::ENTRY, N * Self::ENTRY];

    /// Where the entry of an index starts. For an index outside the axis, that is the end of the entries.
    fn start<T: Real>(index: T) -> usize {
        let size = const { In::DIMS.size(A::OPTIONS.axis) };
        Self::ENTRY * if index >= T::ZERO { size.min(index.as_f64() as usize) } else { size }
    }
}

/// So many indices are made integers at a time, and then serve every pixel.
const CHUNK: usize = 64;

impl<In: Shape, const N: usize, A: LayerOption> Layer<In> for Gather<N, A> {
    type Out = Gathered<In, N, A>;
    const NAME: Name = A::OPTIONS.name(Name::new("Gather", &[N]));
    const PARAMETERS: &'static [Parameter] = &[Parameter::new("indices", &[N]).role(Role::Fixed)];
    const READS: Reads = Reads::Neither;
    const FAULT: Fault = axis_fault(&A::OPTIONS, &In::DIMS).or(Fault::ZeroSize.when(N == 0));

    fn forward<T: Real>(Forward { parameters, x, y, .. }: Forward<T>) {
        let ([indices], [x_len, y_len]) = (parameters.tensors(), Gathered::<In, N, A>::LENS);
        let (entry, mut starts) = (Gathered::<In, N, A>::ENTRY, [0; CHUNK]);
        for (chunk, indices) in indices.chunks(CHUNK).enumerate() {
            starts.iter_mut().zip(indices).for_each(|(start, &index)| *start = Gathered::<In, N, A>::start(index));
            for (x, y) in x.chunks_exact(x_len).zip(y.chunks_exact_mut(y_len)) {
                for (&start, y) in starts.iter().zip(y[chunk * CHUNK * entry..].chunks_exact_mut(entry)) {
                    match x.get(start..start + entry) {
                        Some(x) => y.copy_from_slice(x),
                        None => y.fill(T::of(f64::NAN)),
                    }
                }
            }
        }
    }

    fn backward<T: Real>(Backward { parameters, dy, dx, .. }: Backward<T>) {
        let (Some(dx), [indices], [x_len, y_len]) = (dx, parameters.tensors(), Gathered::<In, N, A>::LENS) else {
            return;
        };
        dx.fill(T::ZERO);
        for (dx, dy) in dx.chunks_exact_mut(x_len).zip(dy.chunks_exact(y_len)) {
            for (&index, dy) in indices.iter().zip(dy.chunks_exact(Gathered::<In, N, A>::ENTRY)) {
                dx[Gathered::<In, N, A>::start(index)..].iter_mut().zip(dy).for_each(|(dx, &dy)| *dx += dy);
            }
        }
    }
}

/// Takes a condition, `a` and `b` as the thirds of its first axis, and gives `a` where the condition is not zero and `b`
/// elsewhere. It is PyTorch's `where`.
///
/// The number that was chosen gets `dy`. The other changes nothing, even if it is NaN.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     struct Choice: (condition: Shape1<2>, a: Shape1<2>, b: Shape1<2>) -> Shape1<2> { Concat(condition, a, b), Where }
/// }
/// let [condition, a, b] = [[1.0, 0.0], [5.0, f32::NAN], [7.0, 8.0]].map(Tensor1::from);
/// assert_eq!(Model::<Choice>::new(0).predict(&(condition, a, b)).as_slice(), [5.0, 8.0]);
/// ```
pub struct Where;

/// A third of the channels of the shape `In`.
pub struct Third<In>(PhantomData<In>);

impl<In: Shape> Shape for Third<In> {
    const DIMS: Dims = In::DIMS.with_size(0, In::DIMS.channels() / 3);
}

impl<In: Shape> Third<In> {
    const CHANNELS: usize = Self::DIMS.channels();

    /// Where the number that is chosen for an output lies in `x`.
    fn chosen<T: Real>(x: &[T], output: usize) -> usize {
        let condition = output / Self::CHANNELS * 3 * Self::CHANNELS + output % Self::CHANNELS;
        condition + if x[condition] == T::ZERO { 2 * Self::CHANNELS } else { Self::CHANNELS }
    }
}

impl<In: Shape> Layer<In> for Where {
    type Out = Third<In>;
    const NAME: Name = Name::new("Where", &[]);
    const LAYOUT: Layout = Layout::ChannelsLast;
    const READS: Reads = Reads::Input;
    const FAULT: Fault = fault!(
        !In::DIMS.channels().is_multiple_of(3) => "cannot split the first axis of ", In::DIMS,
        " in three: put `Concat(condition, a, b)` before it"
    );

    fn forward<T: Real>(Forward { x, y, .. }: Forward<T>) {
        y.iter_mut().enumerate().for_each(|(output, y)| *y = x[Third::<In>::chosen(x, output)]);
    }

    fn backward<T: Real>(Backward { x, dy, dx, .. }: Backward<T>) {
        if let Some(dx) = dx {
            dx.fill(T::ZERO);
            dy.iter().enumerate().for_each(|(output, &dy)| dx[Third::<In>::chosen(x, output)] = dy);
        }
    }
}
