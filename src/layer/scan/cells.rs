//! The cells of a [`Scan`](super::Scan): one time step each, forward and backward.
//!
//! `a` is a step's input, `h₋₁` and `c₋₁` are the state before it, and `b = h₋₁ W_hh + b_hh`. The gates are in PyTorch's
//! order.

use crate::layer::{Layer, Name};
use crate::{HardSigmoid, Real, Relu, Shape1, Sigmoid, Tanh};
use core::marker::PhantomData;
use core::ops::Range;

/// An activation whose slope follows from its value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an activation of a cell",
    note = "write `Sigmoid`, `HardSigmoid`, `Tanh` or `Relu`"
)]
pub trait CellActivation: Layer<Shape1<1>> {
    fn value<T: Real>(x: T) -> T;
    fn slope<T: Real>(y: T) -> T;
}

macro_rules! activations {
    ($($layer:ident: |$x:ident| $value:expr, |$y:ident| $slope:expr;)*) => {$(
        impl CellActivation for $layer {
            fn value<T: Real>($x: T) -> T {
                $value
            }

            fn slope<T: Real>($y: T) -> T {
                $slope
            }
        }
    )*};
}

// The comparisons let a NaN through.
activations! {
    Sigmoid: |x| T::ONE / (T::ONE + (-x).exp()), |y| y * (T::ONE - y);
    Tanh: |x| x.tanh(), |y| T::ONE - y * y;
    Relu: |x| if x < T::ZERO { T::ZERO } else { x }, |y| if y > T::ZERO { T::ONE } else { T::ZERO };
    HardSigmoid:
        |x| if x > T::of(3.0) { T::ONE } else { <Relu as CellActivation>::value(x / T::of(6.0) + T::of(0.5)) },
        |y| if y > T::ZERO && y < T::ONE { T::of(1.0 / 6.0) } else { T::ZERO };
}

/// `W_hh`, with a row of gates for each hidden unit, and `b_hh`.
#[derive(Clone, Copy)]
pub struct Hidden<'a, T> {
    pub weight: &'a [T],
    pub bias: &'a [T],
}

/// Their gradients, unless the layer is frozen.
pub struct HiddenGradient<'a, T>(pub Option<[&'a mut [T]; 2]>);

fn add_scaled<T: Real>(factor: T, from: &[T], to: &mut [T]) {
    to.iter_mut().zip(from).for_each(|(to, &from)| *to += factor * from);
}

impl<T: Real> Hidden<'_, T> {
    /// `b = h W_hh + b_hh`, for these columns.
    fn product(self, h: &[T], columns: Range<usize>, b: &mut [T]) {
        b[columns.clone()].copy_from_slice(&self.bias[columns.clone()]);
        for (&h, row) in h.iter().zip(self.weight.chunks_exact(self.bias.len())) {
            add_scaled(h, &row[columns.clone()], &mut b[columns.clone()]);
        }
    }

    /// The backward pass of [`product`](Self::product). `db` has those columns alone. It adds to `dh`.
    fn product_back(self, gradient: &mut HiddenGradient<T>, h: &[T], columns: Range<usize>, db: &[T], dh: &mut [T]) {
        let width = self.bias.len();
        for (dh, row) in dh.iter_mut().zip(self.weight.chunks_exact(width)) {
            *dh = row[columns.clone()].iter().zip(db).fold(*dh, |sum, (&weight, &db)| sum + weight * db);
        }
        if let Some([weight, bias]) = &mut gradient.0 {
            for (&h, row) in h.iter().zip(weight.chunks_exact_mut(width)) {
                add_scaled(h, db, &mut row[columns.clone()]);
            }
            add_scaled(T::ONE, db, &mut bias[columns]);
        }
    }
}

/// The sizes of a cell, and its step in both directions.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a cell such as `LstmCell<8>`")]
pub trait Cell: 'static {
    const NAME: Name;
    const HIDDEN: usize;
    /// The widths of a step's input and of the state.
    const GATES: usize;
    const STATE: usize = Self::HIDDEN;
    /// The scratch of a step: two rows of gates, and a state.
    const WORK: usize = 2 * Self::GATES + Self::STATE;

    fn step<T: Real>(hidden: Hidden<T>, a: &[T], before: &[T], work: &mut [T], after: &mut [T]);

    /// Turns `d_state` from the gradient of the state after the step into that of the state before, and returns `da`.
    fn step_back<'a, T: Real>(
        hidden: Hidden<T>,
        gradient: &mut HiddenGradient<T>,
        a: &[T],
        before: &[T],
        work: &'a mut [T],
        d_state: &mut [T],
    ) -> &'a [T];
}

/// The three parts of [`Cell::WORK`].
fn parts<C: Cell, T>(work: &mut [T]) -> [&mut [T]; 3] {
    let (first, rest) = work.split_at_mut(C::GATES);
    let (second, third) = rest.split_at_mut(C::GATES);
    [first, second, third]
}

const fn name<F: CellActivation, G: CellActivation>(kind: &str, hidden: usize) -> Name {
    Name::new(kind, &[hidden]).option(true, F::NAME).option(true, G::NAME)
}

/// The cell of an [`Rnn`](crate::Rnn) with any activation, for a [`Scan`](crate::Scan).
///
/// ```text
/// h = F(a + b)        da = db = dh F'
/// ```
pub struct RnnCell<const HIDDEN: usize, F = Tanh>(PhantomData<F>);

impl<const H: usize, F: CellActivation> Cell for RnnCell<H, F> {
    const NAME: Name = Name::new("RnnCell", &[H]).option(true, F::NAME);
    const HIDDEN: usize = H;
    const GATES: usize = H;

    fn step<T: Real>(hidden: Hidden<T>, a: &[T], before: &[T], _: &mut [T], after: &mut [T]) {
        hidden.product(before, 0..H, after);
        (0..H).for_each(|unit| after[unit] = F::value(a[unit] + after[unit]));
    }

    fn step_back<'a, T: Real>(
        hidden: Hidden<T>,
        gradient: &mut HiddenGradient<T>,
        a: &[T],
        before: &[T],
        work: &'a mut [T],
        dh: &mut [T],
    ) -> &'a [T] {
        let [da, h, _] = parts::<Self, T>(work);
        Self::step(hidden, a, before, &mut [], h);
        (0..H).for_each(|unit| da[unit] = dh[unit] * F::slope(h[unit]));
        dh.fill(T::ZERO);
        hidden.product_back(gradient, before, 0..H, da, dh);
        da
    }
}

/// The cell of an [`Lstm`](crate::Lstm), for a [`Scan`](crate::Scan). `F` replaces its tanh, and `G` its sigmoid.
///
/// ```text
/// input, forget, candidate, output = G(a₀ + b₀), G(a₁ + b₁), F(a₂ + b₂), G(a₃ + b₃)
/// c = forget c₋₁ + input candidate
/// h = output F(c)
/// ```
pub struct LstmCell<const HIDDEN: usize, F = Tanh, G = Sigmoid>(PhantomData<(F, G)>);

impl<const H: usize, F: CellActivation, G: CellActivation> Cell for LstmCell<H, F, G> {
    const NAME: Name = name::<F, G>("LstmCell", H);
    const HIDDEN: usize = H;
    const GATES: usize = 4 * H;
    const STATE: usize = 2 * H;

    /// It leaves the gates at the front of `work`.
    fn step<T: Real>(hidden: Hidden<T>, a: &[T], before: &[T], gates: &mut [T], after: &mut [T]) {
        hidden.product(&before[..H], 0..4 * H, gates);
        for (index, gate) in gates[..4 * H].iter_mut().enumerate() {
            *gate = if index / H == 2 { F::value(a[index] + *gate) } else { G::value(a[index] + *gate) };
        }
        for unit in 0..H {
            let [input, forget, candidate, output] = [0, 1, 2, 3].map(|gate| gates[gate * H + unit]);
            after[H + unit] = forget * before[H + unit] + input * candidate;
            after[unit] = output * F::value(after[H + unit]);
        }
    }

    fn step_back<'a, T: Real>(
        hidden: Hidden<T>,
        gradient: &mut HiddenGradient<T>,
        a: &[T],
        before: &[T],
        work: &'a mut [T],
        d_state: &mut [T],
    ) -> &'a [T] {
        let ([gates, da, after], (dh, dc)) = (parts::<Self, T>(work), d_state.split_at_mut(H));
        Self::step(hidden, a, before, gates, after);
        for unit in 0..H {
            let [input, forget, candidate, output] = [0, 1, 2, 3].map(|gate| gates[gate * H + unit]);
            let activated = F::value(after[H + unit]);
            let d_cell = dc[unit] + dh[unit] * output * F::slope(activated);
            da[unit] = d_cell * candidate * G::slope(input);
            da[H + unit] = d_cell * before[H + unit] * G::slope(forget);
            da[2 * H + unit] = d_cell * input * F::slope(candidate);
            da[3 * H + unit] = dh[unit] * activated * G::slope(output);
            dc[unit] = d_cell * forget;
        }
        dh.fill(T::ZERO);
        hidden.product_back(gradient, &before[..H], 0..4 * H, da, dh);
        da
    }
}

/// The cell of a [`Gru`](crate::Gru), for a [`Scan`](crate::Scan). `F` replaces its tanh, and `G` its sigmoid.
///
/// ```text
/// reset, update = G(a₀ + b₀), G(a₁ + b₁)
/// new = F(a₂ + reset b₂)
/// h   = (1 - update) new + update h₋₁
/// ```
pub type GruCell<const HIDDEN: usize, F = Tanh, G = Sigmoid> = Gated<HIDDEN, F, G, false>;

/// A [`GruCell`] that resets before the product, as Keras's `reset_after=False` does.
///
/// ```text
/// new = F(a₂ + (reset h₋₁) W_hh₂ + b_hh₂)
/// ```
pub type ResetFirstGruCell<const HIDDEN: usize, F = Tanh, G = Sigmoid> = Gated<HIDDEN, F, G, true>;

/// Either form of the gated recurrent unit.
pub struct Gated<const H: usize, F, G, const RESETS_FIRST: bool>(PhantomData<(F, G)>);

impl<const H: usize, F: CellActivation, G: CellActivation, const RESETS_FIRST: bool> Gated<H, F, G, RESETS_FIRST> {
    /// Leaves the three gates, `b`, and the state that `b₂` is the product of.
    fn gates<'a, T: Real>(hidden: Hidden<T>, a: &[T], before: &[T], work: &'a mut [T]) -> [&'a mut [T]; 3] {
        let [gates, b, kept] = parts::<Self, T>(work);
        hidden.product(before, 0..2 * H, b);
        (0..2 * H).for_each(|index| gates[index] = G::value(a[index] + b[index]));
        (0..H).for_each(|unit| kept[unit] = if RESETS_FIRST { gates[unit] * before[unit] } else { before[unit] });
        hidden.product(kept, 2 * H..3 * H, b);
        for (unit, new) in (2 * H..3 * H).enumerate() {
            gates[new] = F::value(a[new] + if RESETS_FIRST { b[new] } else { gates[unit] * b[new] });
        }
        [gates, b, kept]
    }
}

impl<const H: usize, F: CellActivation, G: CellActivation, const RESETS_FIRST: bool> Cell
    for Gated<H, F, G, RESETS_FIRST>
{
    const NAME: Name = name::<F, G>(if RESETS_FIRST { "ResetFirstGruCell" } else { "GruCell" }, H);
    const HIDDEN: usize = H;
    const GATES: usize = 3 * H;

    fn step<T: Real>(hidden: Hidden<T>, a: &[T], before: &[T], work: &mut [T], after: &mut [T]) {
        let [gates, ..] = Self::gates(hidden, a, before, work);
        for unit in 0..H {
            let [update, new] = [1, 2].map(|gate| gates[gate * H + unit]);
            after[unit] = (T::ONE - update) * new + update * before[unit];
        }
    }

    /// `da` takes the place of the gates.
    fn step_back<'a, T: Real>(
        hidden: Hidden<T>,
        gradient: &mut HiddenGradient<T>,
        a: &[T],
        before: &[T],
        work: &'a mut [T],
        dh: &mut [T],
    ) -> &'a [T] {
        let [gates, b, kept] = Self::gates(hidden, a, before, work);
        // The thirds of `b` make way for the gradients of `kept`, of `reset` and of `b₂`.
        for unit in 0..H {
            let [reset, update, new] = [0, 1, 2].map(|gate| gates[gate * H + unit]);
            let da2 = dh[unit] * (T::ONE - update) * F::slope(new);
            gates[H + unit] = dh[unit] * (before[unit] - new) * G::slope(update);
            gates[2 * H + unit] = da2;
            dh[unit] *= update;
            b[unit] = T::ZERO;
            b[H + unit] = da2 * b[2 * H + unit];
            b[2 * H + unit] = if RESETS_FIRST { da2 } else { da2 * reset };
        }
        let (front, db2) = b.split_at_mut(2 * H);
        let (d_kept, d_reset) = front.split_at_mut(H);
        hidden.product_back(gradient, kept, 2 * H..3 * H, db2, d_kept);
        for unit in 0..H {
            let reset = gates[unit];
            dh[unit] += if RESETS_FIRST { d_kept[unit] * reset } else { d_kept[unit] };
            gates[unit] = G::slope(reset) * if RESETS_FIRST { d_kept[unit] * before[unit] } else { d_reset[unit] };
        }
        hidden.product_back(gradient, before, 0..2 * H, &gates[..2 * H], dh);
        gates
    }
}
