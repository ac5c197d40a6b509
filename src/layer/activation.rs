//! Activations: a function of each number, and its slope. The backward pass is `dx = dy * slope`.

use super::options::{LayerOption, Options, ratio};
use super::{Backward, Fault, Forward, Kind, Layer, Layout, Name, Reads};
use crate::kernel::math::{exp, exp_m1, normal_cdf, sigmoid, tanh};
use crate::kernel::rows::{Elements, TINY};
use crate::kernel::{Constant, Fixed, Plan, Vector, kernel, spans};
use crate::{Real, Shape, fault};

/// An activation as a value, so that the planner can move it.
#[derive(Clone, Copy, Debug)]
pub struct Activation {
    pub(crate) function: Function,
    pub(crate) coefficient: f64,
    /// Whether it never turns a larger number into a smaller one.
    pub(crate) is_increasing: bool,
}

const fn coefficient(activation: Option<Activation>) -> f64 {
    if let Some(activation) = activation { activation.coefficient } else { 0.0 }
}

/// The two passes of a function, on samples of the shape `S`, given its coefficient.
trait Passes {
    fn forward<S: Shape, T: Real>(coefficient: T, pass: Forward<T>);
    fn backward<S: Shape, T: Real>(coefficient: T, pass: Backward<T>);
}

/// Defines each activation from its value and slope. Both may use a coefficient `a`. The slope may use what it `reads`.
macro_rules! activations {
    ($(
        $(#[$doc:meta])* $layer:ident $(<$numerator:ident = $top:literal, $denominator:ident = $bottom:literal>)? {
            increasing: $increasing:literal,
            reads: $reads:ident,
            value: |$x:ident, $a:pat_param| $value:expr,
            slope: |$slope_x:pat_param, $y:pat_param, $slope_a:pat_param| $slope:expr $(,)?
        }
    )*) => {
        /// The function of an [`Activation`].
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Function {
            $($layer,)*
        }

        /// The forward pass of the activation `A`, where the planner has moved it.
        pub(crate) fn forward<A: Constant<Option<Activation>>, S: Shape, T: Real>(pass: Forward<T>) {
            $(if const { matches!(A::VALUE, Some(Activation { function: Function::$layer, .. })) } {
                <$layer as Passes>::forward::<S, T>(T::of(const { coefficient(A::VALUE) }), pass);
            } else)* {}
        }

        /// Its backward pass.
        pub(crate) fn backward<A: Constant<Option<Activation>>, S: Shape, T: Real>(pass: Backward<T>) {
            $(if const { matches!(A::VALUE, Some(Activation { function: Function::$layer, .. })) } {
                <$layer as Passes>::backward::<S, T>(T::of(const { coefficient(A::VALUE) }), pass);
            } else)* {}
        }
    $(
        $(#[$doc])*
        ///
        /// ```
        /// # use shapewise::prelude::*;
        #[doc = concat!("network! { struct Net: Shape1<3> -> Shape1<8> { Dense<3, 8>, ", stringify!($layer), " } }")]
        /// ```
        #[derive(Clone, Copy, Debug)]
        pub struct $layer$(<const $numerator: u64 = $top, const $denominator: u64 = $bottom>)? {}

        /// The layer as a value, for [`Mlp`](crate::Mlp).
        #[doc(hidden)]
        #[allow(non_upper_case_globals)]
        pub const $layer: $layer = $layer {};

        const _: () = {
            kernel!(fn apply(plan: (), a: T, x: Option<&[T]>, y: &mut [T]) = values; tiny if y.len() <= TINY);
            kernel!(fn derive(plan: (), a: T, xy: [&[T]; 2], dy: &[T], dx: &mut [T]) = slopes; tiny if dy.len() <= TINY);

            #[inline(always)]
            fn values<V: Vector>(zero: V, _: impl Plan<()>, a: V::Real, x: Option<&[V::Real]>, y: &mut [V::Real]) {
                let x = x.map(|x| &x[..y.len()]);
                spans!(V, y.len(), |span| {
                    let ($x, $a) = (zero.read(x.unwrap_or(y), span), zero.splat(a));
                    let value = $value;
                    value.write(y, span);
                });
            }

            #[inline(always)]
            fn slopes<V: Vector>(zero: V, _: impl Plan<()>, a: V::Real, [x, y]: [&[V::Real]; 2], dy: &[V::Real], dx: &mut [V::Real]) {
                // What the slope does not read is not kept.
                let [x, y] = match Reads::$reads {
                    Reads::Input => [x, x],
                    Reads::Output => [y, y],
                    _ => [x, y],
                };
                let (x, y, dx) = (&x[..dy.len()], &y[..dy.len()], &mut dx[..dy.len()]);
                spans!(V, dy.len(), |span| {
                    let ($slope_x, $y, $slope_a) = (zero.read(x, span), zero.read(y, span), zero.splat(a));
                    (zero.read(dy, span) * $slope).write(dx, span);
                });
            }

            impl Passes for $layer {
                #[inline(always)]
                fn forward<S: Shape, T: Real>(coefficient: T, pass: Forward<T>) {
                    apply(Fixed::<Elements<S>>::PLAN, coefficient, pass.input(), pass.y);
                }

                #[inline(always)]
                fn backward<S: Shape, T: Real>(coefficient: T, Backward { x, y, dy, dx, .. }: Backward<T>) {
                    if let Some(dx) = dx {
                        derive(Fixed::<Elements<S>>::PLAN, coefficient, [x, y], dy, dx);
                    }
                }
            }

            impl$(<const $numerator: u64, const $denominator: u64>)? $layer$(<$numerator, $denominator>)? {
                const COEFFICIENT: [u64; 2] = [[0, 1] $(, [$numerator, $denominator])?][0 $(+ ($top > 0) as usize)?];
            }

            impl$(<const $numerator: u64, const $denominator: u64>)? LayerOption for $layer$(<$numerator, $denominator>)? {
                const OPTIONS: Options = Options::mistaken(stringify!($layer));
            }

            impl<In: Shape $(, const $numerator: u64, const $denominator: u64)?> Layer<In> for $layer$(<$numerator, $denominator>)? {
                type Out = In;
                const NAME: Name = match stringify!($($numerator)?).is_empty() {
                    true => Name::new(stringify!($layer), &[]),
                    false => Name::with_ratio(stringify!($layer), Self::COEFFICIENT),
                };
                const LAYOUT: Layout = Layout::Any;
                const READS: Reads = Reads::$reads;
                const FAULT: Fault = fault!(Self::COEFFICIENT[1] == 0 => "has a coefficient whose denominator is 0");
                const KIND: Kind = Kind::Activation(Activation {
                    function: Function::$layer,
                    coefficient: ratio(Self::COEFFICIENT),
                    is_increasing: $increasing,
                });

                #[inline(always)]
                fn forward<T: Real>(pass: Forward<T>) {
                    <$layer as Passes>::forward::<In, T>(T::of(const { ratio(Self::COEFFICIENT) }), pass);
                }

                #[inline(always)]
                fn backward<T: Real>(pass: Backward<T>) {
                    <$layer as Passes>::backward::<In, T>(T::of(const { ratio(Self::COEFFICIENT) }), pass);
                }
            }
        };
    )*};
}

/// `yes` where `x` is above zero, else `no`.
#[inline(always)]
fn if_positive<V: Vector>(x: V, yes: V, no: V) -> V {
    V::select(x.constant(0.0).less(x), yes, no)
}

/// `yes` where `x` is strictly between `low` and `high`, else zero.
#[inline(always)]
fn if_between<V: Vector>(x: V, [low, high]: [f64; 2], yes: V) -> V {
    let zero = x.constant(0.0);
    V::select(x.constant(low).less(x), V::select(x.less(x.constant(high)), yes, zero), zero)
}

#[inline(always)]
fn hard_sigmoid<V: Vector>(x: V) -> V {
    x.mul_add(x.constant(1.0 / 6.0), x.constant(0.5)).at_least(x.constant(0.0)).at_most(x.constant(1.0))
}

/// `2 √(2/π)` and the weight of the cube in the tanh form of GELU.
const GELU_SCALE: f64 = 1.595_769_121_605_730_7;
const GELU_CUBE: f64 = 0.044_715;

/// `(1 + tanh(u)) / 2` is `sigmoid(2u)`.
#[inline(always)]
fn gelu_gate<V: Vector>(x: V) -> V {
    sigmoid(x * (x * x).mul_add(x.constant(GELU_SCALE * GELU_CUBE), x.constant(GELU_SCALE)))
}

activations! {
    /// `y = 1 / (1 + e⁻ˣ)`, with the slope `y (1 - y)`. PyTorch's `nn.Sigmoid`.
    Sigmoid {
        increasing: true,
        reads: Output,
        value: |x, _| sigmoid(x),
        slope: |_, y, _| y * (y.constant(1.0) - y),
    }

    /// `y = tanh x`, with the slope `1 - y²`. PyTorch's `nn.Tanh`.
    Tanh {
        increasing: true,
        reads: Output,
        value: |x, _| tanh(x),
        slope: |_, y, _| y.constant(1.0) - y * y,
    }

    /// `y = max(x, 0)`, with the slope 1 above zero and 0 elsewhere. PyTorch's `nn.ReLU`.
    Relu {
        increasing: true,
        reads: Output,
        value: |x, _| x.at_least(x.constant(0.0)),
        slope: |_, y, _| if_positive(y, y.constant(1.0), y.constant(0.0)),
    }

    /// `y = min(max(x, 0), 6)`, with the slope 1 between the two corners. PyTorch's `nn.ReLU6`.
    Relu6 {
        increasing: true,
        reads: Output,
        value: |x, _| x.at_least(x.constant(0.0)).at_most(x.constant(6.0)),
        slope: |_, y, _| if_between(y, [0.0, 6.0], y.constant(1.0)),
    }

    /// `y = x` above zero and `a x` elsewhere, where `a` is the fraction given. PyTorch's `nn.LeakyReLU`.
    ///
    /// `LeakyRelu` has `a = 0.01`, and `LeakyRelu<1, 5>` has `a = 0.2`. As a value, that is `LeakyRelu::<1, 5> {}`.
    LeakyRelu<NUMERATOR = 1, DENOMINATOR = 100> {
        increasing: true,
        reads: Output,
        value: |x, a| if_positive(x, x, a * x),
        slope: |_, y, a| if_positive(y, y.constant(1.0), a),
    }

    /// `y = x` above zero and `a (eˣ - 1)` elsewhere, where its slope is `y + a`. PyTorch's `nn.ELU`.
    ///
    /// `Elu` has `a = 1`, and `Elu<1, 2>` has `a = 0.5`.
    Elu<NUMERATOR = 1, DENOMINATOR = 1> {
        increasing: true,
        reads: Output,
        value: |x, a| if_positive(x, x, a * exp_m1(x)),
        slope: |_, y, a| if_positive(y, y.constant(1.0), y + a),
    }

    /// `y = x s` with `s = sigmoid(x)`, and the slope `s + y (1 - s)`. PyTorch's `nn.SiLU`.
    Swish {
        increasing: false,
        reads: Both,
        value: |x, _| x * sigmoid(x),
        slope: |x, y, _| {
            let s = sigmoid(x);
            y.mul_add(x.constant(1.0) - s, s)
        },
    }

    /// `y = x Φ(x)`, with the slope `Φ(x) + x φ(x)`, for the normal distribution `Φ`. PyTorch's `nn.GELU`.
    Gelu {
        increasing: false,
        reads: Input,
        value: |x, _| x * normal_cdf(x),
        slope: |x, _, _| (x * exp(x * x * x.constant(-0.5))).mul_add(x.constant(GELU_SCALE / 4.0), normal_cdf(x)),
    }

    /// [`Gelu`] with `Φ` approximated through `tanh`. PyTorch's `nn.GELU(approximate="tanh")`.
    GeluTanh {
        increasing: false,
        reads: Both,
        value: |x, _| x * gelu_gate(x),
        slope: |x, y, _| {
            let s = gelu_gate(x);
            let inner_slope = (x * x).mul_add(x.constant(3.0 * GELU_SCALE * GELU_CUBE), x.constant(GELU_SCALE));
            (y * (x.constant(1.0) - s)).mul_add(inner_slope, s)
        },
    }

    /// `y = x / 6 + 1 / 2`, held between 0 and 1. PyTorch's `nn.Hardsigmoid`.
    HardSigmoid {
        increasing: true,
        reads: Input,
        value: |x, _| hard_sigmoid(x),
        slope: |x, _, _| if_between(x, [-3.0, 3.0], x.constant(1.0 / 6.0)),
    }

    /// `y = x h` with `h` the [`HardSigmoid`] of `x`. PyTorch's `nn.Hardswish`.
    HardSwish {
        increasing: false,
        reads: Input,
        value: |x, _| x * hard_sigmoid(x),
        slope: |x, _, _| hard_sigmoid(x) + if_between(x, [-3.0, 3.0], x * x.constant(1.0 / 6.0)),
    }
}
