//! Activations: a function of each number, and its slope. The backward pass is `dx = dy * slope`.

mod custom;
mod formula;

pub use custom::{Apply, Elementwise};
pub(crate) use formula::Activation;

use super::options::{LayerOption, Options};
use super::{Backward, Fault, Forward, Kind, Layer, Layout, Name, Reads};
use crate::kernel::activation::{Formula, activation_kernel};
use crate::kernel::elementwise::Elements;
use crate::kernel::simd::math::{exp, exp_m1, if_positive, ln, ln_1p, normal_cdf, sigmoid, tanh};
use crate::kernel::{Constant, Fixed, Vector};
use crate::{Real, Shape};
use formula::{Coefficients, Numbered, Passes, activations, coefficients, formula};

/// `yes` where `x` is strictly between `low` and `high`, else zero.
#[inline(always)]
fn if_between<V: Vector>(x: V, [low, high]: [V; 2], yes: V) -> V {
    let zero = x.constant(0.0);
    V::select(low.less(x), V::select(x.less(high), yes, zero), zero)
}

#[inline(always)]
fn hard_sigmoid<V: Vector>(x: V) -> V {
    x.mul_add(x.constant(1.0 / 6.0), x.constant(0.5)).at_least(x.constant(0.0)).at_most(x.constant(1.0))
}

/// `yes` between the corners of [`hard_sigmoid`], else zero.
#[inline(always)]
fn if_on_ramp<V: Vector>(x: V, yes: V) -> V {
    if_between(x, [x.constant(-3.0), x.constant(3.0)], yes)
}

/// `2 √(2/π)` and the weight of the cube in the tanh form of GELU.
const GELU_SCALE: f64 = 1.595_769_121_605_730_7;
const GELU_CUBE: f64 = 0.044_715;

/// `(1 + tanh(u)) / 2` is `sigmoid(2u)`.
#[inline(always)]
fn gelu_gate<V: Vector>(x: V) -> V {
    sigmoid(x * (x * x).mul_add(x.constant(GELU_SCALE * GELU_CUBE), x.constant(GELU_SCALE)))
}

/// The scale of SELU, and its limit far below zero. They keep a mean of 0 and a variance of 1 from layer to layer.
const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_DEPTH: f64 = SELU_SCALE * 1.673_263_242_354_377_2;

/// `tanh(ln(1 + eˣ))` and its slope. With `n = eˣ (eˣ + 2)`, they are `n / (n + 2)` and `4 eˣ (eˣ + 1) / (n + 2)²`.
#[inline(always)]
fn mish_gate<V: Vector>(x: V) -> (V, V) {
    // The gate is 1 to every digit long before 40, where `n` still fits an `f32`.
    let (power, two) = (exp(x.at_most(x.constant(40.0))), x.constant(2.0));
    let n = power * (power + two);
    let share = two / (n + two);
    let slope = (power * share) * power.mul_add(share, share);
    (n / (n + two), V::select(x.less(x.constant(40.0)), slope, x.constant(0.0)))
}

activations! {
    /// `y = 1 / (1 + e⁻ˣ)`, with the slope `y (1 - y)`. PyTorch's `nn.Sigmoid`.
    Sigmoid {
        increasing: true,
        reads: Output,
        value: |x| sigmoid(x),
        slope: |_, y| y * (y.constant(1.0) - y),
    }

    /// `y = tanh x`, with the slope `1 - y²`. PyTorch's `nn.Tanh`.
    Tanh {
        increasing: true,
        reads: Output,
        value: |x| tanh(x),
        slope: |_, y| y.constant(1.0) - y * y,
    }

    /// `y = max(x, 0)`, with the slope 1 above zero and 0 elsewhere. PyTorch's `nn.ReLU`.
    Relu {
        increasing: true,
        reads: Output,
        value: |x| x.at_least(x.constant(0.0)),
        slope: |_, y| if_positive(y, y.constant(1.0), y.constant(0.0)),
    }

    /// `y = min(max(x, 0), 6)`, with the slope 1 between the two corners. PyTorch's `nn.ReLU6`.
    Relu6 {
        increasing: true,
        reads: Output,
        value: |x| x.at_least(x.constant(0.0)).at_most(x.constant(6.0)),
        slope: |_, y| if_between(y, [y.constant(0.0), y.constant(6.0)], y.constant(1.0)),
    }

    /// `y = x` above zero and `a x` elsewhere, where `a` is the fraction given. PyTorch's `nn.LeakyReLU`.
    ///
    /// `LeakyRelu` has `a = 0.01`, and `LeakyRelu<1, 5>` has `a = 0.2`. As a value, that is `LeakyRelu::<1, 5> {}`.
    LeakyRelu<NUMERATOR: u64 = 1, DENOMINATOR: u64 = 100> {
        coefficients: Coefficients::fraction(NUMERATOR, DENOMINATOR),
        example: "<1, 5>",
        increasing: true,
        reads: Output,
        value: |x, [a, _]| if_positive(x, x, a * x),
        slope: |_, y, [a, _]| if_positive(y, y.constant(1.0), a),
    }

    /// `y = x` above zero and `a (eˣ - 1)` elsewhere, where its slope is `y + a`. PyTorch's `nn.ELU`.
    ///
    /// `Elu` has `a = 1`, and `Elu<1, 2>` has `a = 0.5`.
    Elu<NUMERATOR: u64 = 1, DENOMINATOR: u64 = 1> {
        coefficients: Coefficients::fraction(NUMERATOR, DENOMINATOR),
        example: "<1, 5>",
        increasing: true,
        reads: Output,
        value: |x, [a, _]| if_positive(x, x, a * exp_m1(x)),
        slope: |_, y, [a, _]| if_positive(y, y.constant(1.0), y + a),
    }

    /// `y = x s` with `s = sigmoid(x)`, and the slope `s + y (1 - s)`. PyTorch's `nn.SiLU`.
    Swish {
        increasing: false,
        reads: Both,
        value: |x| x * sigmoid(x),
        slope: |x, y| {
            let s = sigmoid(x);
            y.mul_add(x.constant(1.0) - s, s)
        },
    }

    /// `y = x Φ(x)`, with the slope `Φ(x) + x φ(x)`, for the normal distribution `Φ`. PyTorch's `nn.GELU`.
    Gelu {
        increasing: false,
        reads: Input,
        value: |x| x * normal_cdf(x),
        slope: |x, _| (x * exp(x * x * x.constant(-0.5))).mul_add(x.constant(GELU_SCALE / 4.0), normal_cdf(x)),
    }

    /// [`Gelu`] with `Φ` approximated through `tanh`. PyTorch's `nn.GELU(approximate="tanh")`.
    GeluTanh {
        increasing: false,
        reads: Both,
        value: |x| x * gelu_gate(x),
        slope: |x, y| {
            let s = gelu_gate(x);
            let inner_slope = (x * x).mul_add(x.constant(3.0 * GELU_SCALE * GELU_CUBE), x.constant(GELU_SCALE));
            (y * (x.constant(1.0) - s)).mul_add(inner_slope, s)
        },
    }

    /// `y = x / 6 + 1 / 2`, held between 0 and 1. PyTorch's `nn.Hardsigmoid`.
    HardSigmoid {
        increasing: true,
        reads: Input,
        value: |x| hard_sigmoid(x),
        slope: |x, _| if_on_ramp(x, x.constant(1.0 / 6.0)),
    }

    /// `y = x h` with `h` the [`HardSigmoid`] of `x`. PyTorch's `nn.Hardswish`.
    HardSwish {
        increasing: false,
        reads: Input,
        value: |x| x * hard_sigmoid(x),
        slope: |x, _| hard_sigmoid(x) + if_on_ramp(x, x * x.constant(1.0 / 6.0)),
    }

    /// `y = s x` above zero and `s a (eˣ - 1)` elsewhere, where its slope is `y + s a`. PyTorch's `nn.SELU`.
    ///
    /// `s` is about 1.0507, and `a` about 1.6733.
    Selu {
        increasing: true,
        reads: Output,
        value: |x| if_positive(x, x * x.constant(SELU_SCALE), exp_m1(x) * x.constant(SELU_DEPTH)),
        slope: |_, y| if_positive(y, y.constant(SELU_SCALE), y + y.constant(SELU_DEPTH)),
    }

    /// `y = ln(1 + eᵇˣ) / b`, with the slope `sigmoid(b x)`. PyTorch's `nn.Softplus`.
    ///
    /// `Softplus` has `b = 1`, and `Softplus<5, 2>` has `b = 2.5`. It is computed as
    /// `max(x, 0) + ln(1 + e^-|b x|) / b`, which cannot overflow, so it needs no threshold.
    Softplus<NUMERATOR: u64 = 1, DENOMINATOR: u64 = 1> {
        coefficients: Coefficients::invertible(NUMERATOR, DENOMINATOR),
        example: "",
        increasing: true,
        reads: Input,
        value: |x, [b, inverse]| ln_1p(exp(-(b * x).abs())).mul_add(inverse, x.at_least(x.constant(0.0))),
        slope: |x, _, [b, _]| sigmoid(b * x),
    }

    /// `y = x t` with `t = tanh(softplus(x))`, and the slope `t + x (1 - t²) sigmoid(x)`. PyTorch's `nn.Mish`.
    Mish {
        increasing: false,
        reads: Input,
        value: |x| x * mish_gate(x).0,
        slope: |x, _| {
            let (gate, gate_slope) = mish_gate(x);
            x.mul_add(gate_slope, gate)
        },
    }

    /// `y = min(max(x, low), high)`, with the slope 1 strictly between the bounds. PyTorch's `nn.Hardtanh`.
    ///
    /// PyTorch's `clamp` has the same values.
    /// Both bounds are divided by the third number. `i64::MIN` and `i64::MAX` stand for no bound.
    ///
    /// | Layer | Range |
    /// |---|---|
    /// | `Clamp<-1, 1>` | -1 to 1 |
    /// | `Clamp<-1, 3, 2>` | -0.5 to 1.5 |
    /// | `Clamp<-20>` | -20 and above |
    /// | `Clamp<1, { i64::MAX }, 1000>` | 0.001 and above |
    /// | `Clamp<{ i64::MIN }, 2>` | 2 and below |
    Clamp<LOW: i64 = { i64::MIN }, HIGH: i64 = { i64::MAX }, DENOMINATOR: u64 = 1> {
        coefficients: Coefficients::bounds(LOW, HIGH, DENOMINATOR),
        example: "<-1, 1>",
        increasing: true,
        reads: Output,
        value: |x, [low, high]| x.at_least(low).at_most(high),
        slope: |_, y, bounds| if_between(y, bounds, y.constant(1.0)),
    }

    /// `y = eˣ`, with the slope `y`. PyTorch's `exp`.
    ///
    /// In `f32` it is 0 below about -87.7, and infinite above about 88.4.
    Exp {
        increasing: true,
        reads: Output,
        value: |x| exp(x),
        slope: |_, y| y,
    }

    /// `y = ln x`, with the slope `1 / x`. It is NaN below zero. PyTorch's `log`.
    Log {
        increasing: false,
        reads: Input,
        value: |x| ln(x),
        slope: |x, _| x.constant(1.0) / x,
    }

    /// `y = |x|`, whose slope is the sign of `x`, and 0 at zero. PyTorch's `abs`.
    Abs {
        increasing: false,
        reads: Input,
        value: |x| x.abs(),
        slope: |x, _| if_positive(x, x.constant(1.0), if_positive(-x, x.constant(-1.0), x.constant(0.0))),
    }

    /// `y = √x`, with the slope `1 / (2 y)`. It is NaN below zero. PyTorch's `sqrt`.
    Sqrt {
        increasing: false,
        reads: Output,
        value: |x| x.sqrt(),
        slope: |_, y| y.constant(0.5) / y,
    }
}
