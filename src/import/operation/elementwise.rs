//! Functions of each number, comparisons and choices.

use super::arithmetic::affine;
use super::reduce::Reduction;
use super::select::{alike, concatenated};
use crate::import::array::{Array, broadcast, with_size};
use crate::import::kind::Kind;
use crate::import::layer::{Layer, fraction, fractions};
use crate::import::operand::Operand;
use crate::import::prelude::*;

/// What the layer of this kind computes, for the kinds that graphs also apply to constants.
fn on_numbers(kind: Kind) -> Result<fn(f64) -> f64> {
    Ok(match kind {
        Kind::Abs => f64::abs,
        Kind::Cos => f64::cos,
        Kind::Erf => libm::erf,
        Kind::Exp => f64::exp,
        Kind::Heaviside => |x| f64::from(x > 0.0),
        Kind::Log => f64::ln,
        Kind::Relu => |x| x.max(0.0),
        Kind::Sigmoid => |x| (1.0 + (-x).exp()).recip(),
        Kind::Sin => f64::sin,
        Kind::Softplus => |x| x.max(0.0) + (-x.abs()).exp().ln_1p(),
        Kind::Sqrt => f64::sqrt,
        Kind::Tanh => f64::tanh,
        Kind::Trunc => f64::trunc,
        _ => return Err("it has a constant where the data should be".into()),
    })
}

impl Operand {
    /// Applies an activation that has no coefficient, or its default.
    pub fn activated(&self, kind: Kind) -> Result<Self> {
        let layer = Layer::new(kind, if kind == Kind::Softplus { &[1, 1] } else { &[] });
        self.either(|array| on_numbers(kind).map(|function| array.map(function)), |value| value.then(layer))
    }

    /// Applies a `LeakyRelu` or an `Elu`.
    pub fn sloped(&self, kind: Kind, coefficient: f64) -> Result<Self> {
        Ok(self.data()?.then(Layer::with_numbers(kind, &fraction(coefficient)?))?.into())
    }

    /// Holds `slope x + intercept` between 0 and 1. The layer's line is `x / 6 + 1 / 2`, so any other is scaled first.
    pub fn hard_sigmoid(&self, [slope, intercept]: [f64; 2]) -> Result<Self> {
        let (scale, shift) = (Array::scalar((6.0 * slope as f32).into()), Array::scalar(6.0 * intercept - 3.0));
        let scaled = affine(self.data()?, &scale, Some(&shift).filter(|shift| !shift.is_all(0.0)), None)?;
        Self::from(scaled).activated(Kind::HardSigmoid)
    }

    /// Holds each number between two bounds. Those at or past the ends of `f32` are none.
    pub fn clamped(&self, bounds: [f64; 2]) -> Result<Self> {
        let [low, high] = bounds;
        let value = match self {
            Self::Constant(array) => return Ok(array.map(|x| x.max(low).min(high)).into()),
            Self::Data(value) => value,
        };
        let has = [low as f32 > f32::MIN, (high as f32) < f32::MAX];
        ensure!(!low.is_nan() && !high.is_nan(), "one of its bounds is NaN");
        let bounds = [if has[0] { low.min(high) } else { 0.0 }, if has[1] { high } else { 0.0 }];
        let fits = |(numerators, _): &([i128; 2], _)| numerators.iter().all(|own| own.abs() < i64::MAX.into());
        let layer = match (has, bounds, fractions(bounds).filter(fits)) {
            ([false, false], ..) => return Ok(self.clone()),
            ([true, false], [0.0, _], _) => Layer::new(Kind::Relu, &[]),
            ([true, true], [0.0, 6.0], _) => Layer::new(Kind::Relu6, &[]),
            (_, _, Some(([low, high], denominator))) => {
                let [low, high] =
                    [if has[0] { low } else { i64::MIN.into() }, if has[1] { high } else { i64::MAX.into() }];
                Layer::with_numbers(Kind::Clamp, &[low, high, denominator])
            }
            // No fractions of 64 bits spell these bounds.
            _ => {
                let raised = if has[0] { stacked_extreme(self, &low.into(), Reduction::Max)? } else { self.clone() };
                return if has[1] { stacked_extreme(&raised, &high.into(), Reduction::Min) } else { Ok(raised) };
            }
        };
        Ok(value.then(layer)?.into())
    }

    /// The larger or the smaller of two, number by number.
    pub fn extreme(&self, other: &Self, reduction: Reduction) -> Result<Self> {
        let shape = broadcast(self.shape(), other.shape())?;
        let bound = |operand: &Self| operand.as_constant().and_then(Array::uniform);
        match (bound(other).map(|bound| (self, bound)).or(bound(self).map(|bound| (other, bound))), reduction) {
            (Some((x, low)), Reduction::Max) => x.clamped([low, f64::INFINITY])?.expanded(&shape),
            (Some((x, high)), _) => x.clamped([f64::NEG_INFINITY, high])?.expanded(&shape),
            (None, _) => stacked_extreme(self, other, reduction),
        }
    }

    /// Rounds down.
    pub fn floored(&self) -> Result<Self> {
        let whole = self.activated(Kind::Trunc)?;
        whole.minus(&whole.greater(self)?)
    }

    /// Each number to a constant power.
    pub fn power(&self, exponent: &Array) -> Result<Self> {
        if let Self::Constant(array) = self {
            let round: fn(f64) -> f64 = if array.is_integer { f64::trunc } else { |x| x };
            return Ok(array.zip(exponent, |base, exponent| round(base.powf(exponent)))?.into());
        }
        let x = self.shared();
        let power = match exponent.uniform().ok_or("its exponents differ")? {
            1.0 => x,
            0.5 => x.activated(Kind::Sqrt)?,
            negative @ ..0.0 => Self::from(1.0).over(&x.power(&Array::scalar(-negative))?)?,
            whole @ 2.0..=64.0 if whole.fract() == 0.0 => {
                let root = x.power(&Array::scalar((whole / 2.0).floor()))?;
                let square = root.times(&root)?;
                if whole % 2.0 == 0.0 { square } else { square.times(&x)? }
            }
            other if other.fract() != 0.0 => x.activated(Kind::Log)?.times(&other.into())?.activated(Kind::Exp)?,
            other => return Err(format!("no layer raises to the power {other}")),
        };
        power.expanded(&exponent.shape)
    }

    /// 1 where this is above `other`, and 0 elsewhere.
    pub fn greater(&self, other: &Self) -> Result<Self> {
        compared(self, other, |a, b| a > b, |difference| difference.activated(Kind::Heaviside))
    }

    /// 1 where the two differ, and 0 elsewhere.
    pub fn differs(&self, other: &Self) -> Result<Self> {
        compared(self, other, |a, b| a != b, |difference| difference.activated(Kind::Abs)?.activated(Kind::Heaviside))
    }

    /// `a` where this is 1, and `b` where it is 0.
    pub fn choose(&self, a: &Self, b: &Self) -> Result<Self> {
        let shape = broadcast(&broadcast(self.shape(), a.shape())?, b.shape())?;
        match self.as_constant().and_then(Array::uniform) {
            Some(0.0) => return b.expanded(&shape),
            Some(_) => return a.expanded(&shape),
            None => {}
        }
        let all = alike([self, a, b])?;
        let lead = all.iter().filter_map(Operand::as_data).rfind(|value| value.layer.kind != Kind::Constant);
        let Some(lead) = lead else {
            let arrays: Vec<&Array> = all.iter().filter_map(Operand::as_constant).collect();
            let chosen = |index: usize| arrays[if arrays[0].values[index] == 0.0 { 2 } else { 1 }].values[index];
            return Ok(Array {
                is_integer: arrays[1].is_integer,
                ..Array::new(&shape, (0..arrays[0].len()).map(chosen))
            }
            .into());
        };
        let (groups, mut layers) = (lead.groups(), Vec::new());
        for operand in &all {
            layers.push(operand.meeting(lead)?.arranged(&groups)?.layer);
        }
        let dims = with_size(&layers[0].dims, 0, 3 * layers[0].dims[0]);
        let thirds = Layer::new(Kind::Concat, &[]).taking(&layers.iter().collect::<Vec<_>>(), &dims)?;
        Ok(lead.with_output(Layer::new(Kind::Where, &[]), &[&thirds], &shape, &groups)?.into())
    }
}

fn stacked_extreme(a: &Operand, b: &Operand, reduction: Reduction) -> Result<Operand> {
    let both = alike([a, b])?;
    let shape = both[0].shape();
    let layers = both.iter().map(|operand| operand.reshaped(&[&[1], shape].concat())).collect::<Result<Vec<_>>>()?;
    concatenated(&layers, 0)?.reduced(&[0], reduction)?.reshaped(shape)
}

fn compared(
    a: &Operand,
    b: &Operand,
    holds: fn(f64, f64) -> bool,
    of_difference: fn(Operand) -> Result<Operand>,
) -> Result<Operand> {
    match (a, b) {
        (Operand::Constant(a), Operand::Constant(b)) => {
            Ok(Array { is_integer: true, ..a.zip(b, |a, b| holds(a, b).into())? }.into())
        }
        // Folded into the layer before, the difference would be rounded, and equal numbers might not give 0.
        _ => of_difference(a.shared().minus(&b.shared())?),
    }
}
