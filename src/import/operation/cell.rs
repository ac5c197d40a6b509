//! Recognising a recurrent cell in the layers of one time step, such as the body of a loop.
//!
//! Exporters order and bracket a cell's arithmetic in many ways. So each state and each gate's sum is multiplied out,
//! and the terms are compared with those of the known cells.

use super::recurrent::Cell;
use crate::import::array::Array;
use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::import::prelude::*;

/// No cell's formulas take more steps than this to multiply out.
const WORK_LIMIT: usize = 400;

/// One number for each hidden unit: a layer's outputs from an offset on.
#[derive(Clone, Copy)]
struct Units<'a>(&'a Layer, usize);

impl PartialEq for Units<'_> {
    fn eq(&self, other: &Self) -> bool {
        core::ptr::eq(self.0, other.0) && self.1 == other.1
    }
}

#[derive(Clone)]
enum Coefficient<'a> {
    Number(f64),
    /// A number for each hidden unit.
    Bias(Array),
    /// A layer's whole output times a matrix, which has a row for each hidden unit.
    Product(&'a Layer, Array),
}

/// A coefficient times some factors.
#[derive(Clone)]
struct Term<'a>(Coefficient<'a>, Vec<Units<'a>>);

impl<'a> Term<'a> {
    fn times(&self, other: &Self) -> Option<Self> {
        let scaled = |array: &Array, factor: f64| array.map(|value| factor * value);
        let coefficient = match (&self.0, &other.0) {
            (Coefficient::Number(a), Coefficient::Number(b)) => Coefficient::Number(a * b),
            (Coefficient::Bias(bias), &Coefficient::Number(b)) => Coefficient::Bias(scaled(bias, b)),
            (Coefficient::Product(of, matrix), &Coefficient::Number(b)) => Coefficient::Product(of, scaled(matrix, b)),
            (Coefficient::Number(_), _) => return other.times(self),
            _ => return None,
        };
        Some(Self(coefficient, [&self.1[..], &other.1].concat()))
    }

    fn number(number: f64) -> Self {
        Self(Coefficient::Number(number), Vec::new())
    }

    /// Whether it is this number times these factors, in any order.
    fn is(&self, number: f64, factors: &[Units]) -> bool {
        let has_factors = self.1.len() == factors.len() && factors.iter().all(|factor| self.1.contains(factor));
        has_factors && matches!(self.0, Coefficient::Number(own) if own == number)
    }
}

/// A gate: an activation of `x W_ih + b_ih + h W_hh + b_hh`, where a GRU's reset may multiply `h` or its whole part.
struct Gate<'a> {
    activation: Kind,
    weights: [Array; 2],
    biases: [Array; 2],
    /// The gate that resets, and whether it does so before the product.
    reset: Option<(Units<'a>, bool)>,
}

struct Step<'a> {
    x: &'a Layer,
    h: Units<'a>,
    hidden: usize,
    work: core::cell::Cell<usize>,
}

impl<'a> Step<'a> {
    /// Multiplies out what gives these units.
    fn terms(&self, Units(layer, offset): Units<'a>) -> Option<Vec<Term<'a>>> {
        self.work.set(self.work.get() + 1);
        (self.work.get() < WORK_LIMIT && layer.dims.len() == 1 && offset + self.hidden <= layer.len()).then_some(())?;
        let input = |index: usize| self.terms(Units(&layer.inputs[index], offset));
        let rows = |name| layer.get(name)?.sliced(0, offset..offset + self.hidden).ok();
        let products = |a: Vec<Term<'a>>, b: &[Term<'a>]| -> Option<Vec<_>> {
            (a.len() * b.len() <= 16).then_some(())?;
            a.iter().flat_map(|a| b.iter().map(|b| a.times(b))).collect()
        };
        Some(match layer.kind {
            Kind::Slice => self.terms(Units(&layer.inputs[0], layer.size(0) + offset))?,
            Kind::Identity | Kind::Dropout => input(0)?,
            Kind::Add => [input(0)?, input(1)?].concat(),
            Kind::Sub => [input(0)?, products(input(1)?, &[Term::number(-1.0)])?].concat(),
            Kind::Mul => products(input(0)?, &input(1)?)?,
            Kind::Constant if layer.tensors[0].1.is_finite() => {
                vec![Term(Coefficient::Bias(rows("weight")?), Vec::new())]
            }
            Kind::Standardize => {
                let shift = rows("mean")?.map(|mean| -mean);
                let shift = Term(shift.uniform().map_or(Coefficient::Bias(shift), Coefficient::Number), Vec::new());
                products([input(0)?, vec![shift]].concat(), &[Term::number(rows("scale")?.uniform()?.recip())])?
            }
            Kind::Dense => {
                let (source, weight, mut start) = (&layer.inputs[0], rows("weight")?, 0);
                let mut terms: Vec<Term> =
                    rows("bias").map(|bias| Term(Coefficient::Bias(bias), Vec::new())).into_iter().collect();
                for part in if source.kind == Kind::Concat { &source.inputs[..] } else { core::slice::from_ref(source) }
                {
                    terms.push(Term(
                        Coefficient::Product(part, weight.sliced(1, start..start + part.len()).ok()?),
                        Vec::new(),
                    ));
                    start += part.len();
                }
                terms
            }
            _ => vec![Term(Coefficient::Number(1.0), vec![Units(layer, offset)])],
        })
    }

    /// The other factor of a product of two that has `known` as one.
    fn partner(term: &Term<'a>, known: Units<'a>) -> Option<Units<'a>> {
        term.1.iter().copied().find(|&other| other != known && term.is(1.0, &[other, known]))
    }

    fn gate(&self, Units(layer, offset): Units<'a>) -> Option<Gate<'a>> {
        matches!(layer.kind, Kind::Sigmoid | Kind::HardSigmoid | Kind::Tanh | Kind::Relu).then_some(())?;
        let zeros = Array::filled(&[self.hidden], 0.0).ok()?;
        let (mut weights, mut biases, mut reset, mut bias_resets) =
            ([None, None], [zeros.clone(), zeros], None, vec![]);
        for Term(coefficient, factors) in self.terms(Units(&layer.inputs[0], offset))? {
            let bias = match (coefficient, &factors[..]) {
                (Coefficient::Product(of, matrix), _) => {
                    let index = usize::from(!core::ptr::eq(of, self.x));
                    match (index, Units(of, 0) == self.h, &factors[..]) {
                        (0, _, []) | (1, true, []) => {}
                        (1, true, &[gate]) => reset = Some((gate, false)),
                        (1, false, []) if of.len() == self.hidden => {
                            let [term] = &self.terms(Units(of, 0))?[..] else { return None };
                            reset = Some((Self::partner(term, self.h)?, true));
                        }
                        _ => return None,
                    }
                    weights[index].replace(matrix).is_none().then_some(())?;
                    continue;
                }
                (Coefficient::Bias(bias), [] | [_]) => bias,
                (Coefficient::Number(number), []) => Array::scalar(number),
                _ => return None,
            };
            biases[factors.len()] = biases[factors.len()].zip(&bias, |a, b| a + b).ok()?;
            bias_resets.extend(factors);
        }
        let [Some(input), Some(hidden)] = weights else { return None };
        let is_reset_once = bias_resets.into_iter().all(|gate| reset == Some((gate, false)));
        is_reset_once.then_some(Gate { activation: layer.kind, weights: [input, hidden], biases, reset })
    }

    fn plain_gate(&self, units: Units<'a>) -> Option<Gate<'a>> {
        self.gate(units).filter(|gate| gate.reset.is_none())
    }

    /// `h = F(..)`
    fn rnn(&self, terms: &[Term<'a>]) -> Option<Cell> {
        let [term @ Term(_, factors)] = terms else { return None };
        term.is(1.0, factors.get(..1)?).then_some(())?;
        cell(Kind::RnnCell, &[self.plain_gate(factors[0])?], 0)
    }

    /// `h = new - update new + update h₋₁`
    fn gru(&self, terms: &[Term<'a>]) -> Option<Cell> {
        let update = terms.iter().find_map(|term| Self::partner(term, self.h))?;
        let new = terms.iter().find_map(|term| term.1.first().copied().filter(|&only| term.is(1.0, &[only])))?;
        (terms.len() == 3 && new != update && terms.iter().any(|term| term.is(-1.0, &[update, new]))).then_some(())?;
        let new = self.gate(new)?;
        let (reset, resets_first) = new.reset?;
        let kind = if resets_first { Kind::ResetFirstGruCell } else { Kind::GruCell };
        cell(kind, &[self.plain_gate(reset)?, self.plain_gate(update)?, new], 2)
    }

    /// `c = forget c₋₁ + input candidate` and `h = output F(c)`
    fn lstm(&self, terms: &[Term<'a>], c: &'a Layer, next_c: &'a Layer) -> Option<Cell> {
        let ([h], sum) = (terms, self.terms(Units(next_c, 0))?) else { return None };
        let of_cell = |units: &Units| units.0.inputs.first().is_some_and(|input| core::ptr::eq(&**input, next_c));
        let activated = h.1.iter().copied().find(of_cell)?;
        let [first, second] = &sum[..] else { return None };
        let (forget, added) = [(first, second), (second, first)]
            .into_iter()
            .find_map(|(kept, added)| Some((Self::partner(kept, Units(c, 0))?, added)))?;
        let candidate = added.1.iter().copied().rfind(|units| units.0.kind == activated.0.kind)?;
        let gates = [Self::partner(added, candidate)?, forget, candidate, Self::partner(h, activated)?];
        cell(Kind::LstmCell, &gates.into_iter().map(|gate| self.plain_gate(gate)).collect::<Option<Vec<_>>>()?, 2)
    }
}

/// A cell of these gates. All but the `candidate` must have the same activation.
fn cell(kind: Kind, gates: &[Gate], candidate: usize) -> Option<Cell> {
    let is_alike = |(index, gate): (usize, &Gate)| index == candidate || gate.activation == gates[0].activation;
    gates.iter().enumerate().all(is_alike).then_some(())?;
    let joined = |part: &dyn for<'g> Fn(&'g Gate) -> &'g Array| {
        Array::joined(&gates.iter().map(part).collect::<Vec<_>>(), 0).ok()
    };
    Some(Cell {
        kind,
        activations: [gates[candidate].activation, gates[0].activation],
        weights: [joined(&|gate| &gate.weights[0])?, joined(&|gate| &gate.weights[1])?],
        biases: Some([joined(&|gate| &gate.biases[0])?, joined(&|gate| &gate.biases[1])?]),
        label: None,
    })
}

/// The cell that computes a step from `x`, given each state's layer before the step and after it: `h`, and an LSTM's `c`.
pub fn recognize(x: &Layer, states: &[[&Layer; 2]]) -> Option<Cell> {
    let &[h, next_h] = states.first()?;
    states.iter().flatten().all(|layer| layer.dims == [h.len()]).then_some(())?;
    let step = Step { x, h: Units(h, 0), hidden: h.len(), work: 0.into() };
    let terms = step.terms(Units(next_h, 0))?;
    match states[1..] {
        [] => step.rnn(&terms).or_else(|| step.gru(&terms)),
        [[c, next_c]] => step.lstm(&terms, c, next_c),
        _ => None,
    }
}
