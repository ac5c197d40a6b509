//! Activations that are written out as arithmetic, such as `x * sigmoid(x)`.
//!
//! Exporters order and bracket these in many ways. So each value is multiplied out, as a function of each value `x`
//! shortly before it, to the form `p(x) + q(x) gate(r(x))` with cubic polynomials, and those are compared.

use super::Match;
use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::onnx::node::Node;
use crate::onnx::operator::{clip_bounds, hard_sigmoid_line};
use alloc::vec::Vec;
use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use std::collections::HashMap;

/// Coefficients, from the constant up.
type Cubic = [f64; 4];

const ZERO: Cubic = [0.0; 4];
const ONE: Cubic = [1.0, 0.0, 0.0, 0.0];
const X: Cubic = [0.0, 1.0, 0.0, 0.0];
const HALF_X: Cubic = [0.0, 0.5, 0.0, 0.0];
const HARD_LINE: Cubic = [0.5, 1.0 / 6.0, 0.0, 0.0];
const GELU_SLOPE: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

#[derive(Clone, Copy, PartialEq)]
enum Gate {
    Sigmoid,
    Tanh,
    Erf,
    /// Holds its input between 0 and 1.
    Clamp,
}

/// `plain + factor * gate(inner)`
#[derive(Clone, Copy)]
struct Formula {
    plain: Cubic,
    factor: Cubic,
    gate: Option<(Gate, Cubic)>,
}

const ACTIVATIONS: [(Kind, Formula); 5] = [
    (Kind::Swish, Formula::gated(ZERO, X, Gate::Sigmoid, X)),
    (Kind::HardSigmoid, Formula::gated(ZERO, ONE, Gate::Clamp, HARD_LINE)),
    (Kind::HardSwish, Formula::gated(ZERO, X, Gate::Clamp, HARD_LINE)),
    (Kind::Gelu, Formula::gated(HALF_X, HALF_X, Gate::Erf, [0.0, FRAC_1_SQRT_2, 0.0, 0.0])),
    (Kind::GeluTanh, Formula::gated(HALF_X, HALF_X, Gate::Tanh, [0.0, GELU_SLOPE, 0.0, GELU_SLOPE * 0.044_715])),
];

fn add(a: Cubic, b: Cubic) -> Cubic {
    core::array::from_fn(|power| a[power] + b[power])
}

fn multiply(a: Cubic, b: Cubic) -> Option<Cubic> {
    let mut product = [0.0; 7];
    (0..16).for_each(|pair| product[pair / 4 + pair % 4] += a[pair / 4] * b[pair % 4]);
    product.first_chunk().copied().filter(|_| product[4..] == [0.0; 3])
}

impl Formula {
    const fn polynomial(plain: Cubic) -> Self {
        Self { plain, factor: ZERO, gate: None }
    }

    const fn number(number: f64) -> Self {
        Self::polynomial([number, 0.0, 0.0, 0.0])
    }

    const fn gated(plain: Cubic, factor: Cubic, gate: Gate, inner: Cubic) -> Self {
        Self { plain, factor, gate: Some((gate, inner)) }
    }

    fn plus(self, other: Self) -> Option<Self> {
        let (plain, factor) = (add(self.plain, other.plain), add(self.factor, other.factor));
        (self.gate.is_none() || other.gate.is_none()).then_some(Self { plain, factor, gate: self.gate.or(other.gate) })
    }

    fn times(self, other: Self) -> Option<Self> {
        match (self.gate, other.gate) {
            (gate, None) => Some(Self {
                plain: multiply(self.plain, other.plain)?,
                factor: multiply(self.factor, other.plain)?,
                gate,
            }),
            (None, _) => other.times(self),
            _ => None,
        }
    }

    fn line(self, slope: f64, intercept: f64) -> Option<Self> {
        self.times(Self::number(slope))?.plus(Self::number(intercept))
    }

    fn through(self, gate: Gate) -> Option<Self> {
        self.gate.is_none().then_some(Self::gated(ZERO, ONE, gate, self.plain))
    }

    /// Equal but for the rounding of the graph's constants to `f32`.
    fn is(&self, known: &Self) -> bool {
        let close = |a: Cubic, b: Cubic| (0..4).all(|power| (a[power] - b[power]).abs() <= 1e-6 * b[power].abs());
        let same_gate = self.gate.zip(known.gate).is_some_and(|(a, b)| a.0 == b.0 && close(a.1, b.1));
        same_gate && close(self.plain, known.plain) && close(self.factor, known.factor)
    }
}

/// For each value, its formulas in terms of earlier values, the nearest first.
#[derive(Default)]
pub struct Formulas<'a>(HashMap<&'a str, Vec<(&'a str, Formula)>>);

impl<'a> Formulas<'a> {
    /// No written-out activation has more nodes.
    const REACH: usize = 16;

    /// Notes the formulas of the node's output, and tells whether one is an activation.
    pub fn activation(&mut self, node: Node<'a, '_>) -> Option<Match<'a>> {
        let data = node.name(usize::from(node.scalar(0).is_some()));
        let earlier = self.0.get(data).into_iter().flatten().map(|&(x, _)| x);
        let formulas: Vec<_> =
            [data].into_iter().chain(earlier).filter_map(|x| Some((x, self.of(node, x)?))).take(Self::REACH).collect();
        let found = formulas.iter().find_map(|(x, formula)| {
            ACTIVATIONS.iter().find(|(_, known)| formula.is(known)).map(|&(kind, _)| (*x, kind))
        });
        self.0.insert(node.output(), formulas);
        let (x, kind) = found?;
        Match::of(node, x, |value| value.then(Layer::new(kind, &[])))
    }

    /// The node's output as a function of the value `x`.
    fn of(&self, node: Node, x: &str) -> Option<Formula> {
        let input = |index| match node.name(index) {
            name if name == x => Some(Formula::polynomial(X)),
            name => (node.scalar(index).map(Formula::number))
                .or_else(|| self.0.get(name)?.iter().find(|(own, _)| *own == x).map(|&(_, formula)| formula)),
        };
        let first = input(0)?;
        match node.operator() {
            "Add" | "Sum" if node.proto.inputs.len() == 2 => first.plus(input(1)?),
            "Sub" => first.plus(input(1)?.line(-1.0, 0.0)?),
            "Mul" => first.times(input(1)?),
            "Div" => first.line(node.scalar(1)?.recip(), 0.0),
            "Pow" if node.scalar(1)? == 2.0 => first.times(first),
            "Pow" if node.scalar(1)? == 3.0 => first.times(first)?.times(first),
            "Sigmoid" => first.through(Gate::Sigmoid),
            "Tanh" => first.through(Gate::Tanh),
            "Erf" => first.through(Gate::Erf),
            // `erfc(u) = 1 + erf(-u)`
            "Erfc" => first.line(-1.0, 0.0)?.through(Gate::Erf)?.line(1.0, 1.0),
            "Neg" => first.line(-1.0, 0.0),
            "HardSigmoid" => {
                let [slope, intercept] = hard_sigmoid_line(node).ok()?;
                first.line(slope, intercept)?.through(Gate::Clamp)
            }
            "Clip" => {
                let [low, high] = clip_bounds(node).ok().filter(|[low, high]| low < high)?;
                first.line((high - low).recip(), low / (low - high))?.through(Gate::Clamp)?.line(high - low, low)
            }
            _ => None,
        }
    }
}
