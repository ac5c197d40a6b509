//! Recurrent layers, on values with the shape `[time, batch, features]`.
//!
//! What PyTorch's layers can do becomes an `Rnn`, `Gru` or `Lstm`. A single step from a given state is written out as
//! dense layers and gates. All else is a `Dense` and a `Scan`.

use super::product::dense;
use super::select::concatenated;
use crate::import::array::{Array, with_size};
use crate::import::kind::Kind;
use crate::import::layer::{Layer, Type};
use crate::import::operand::Operand;
use crate::import::prelude::*;
use crate::import::value::{Group, MIXES_STEPS, Part, Value};

/// One direction of a recurrent layer. Its gates are in PyTorch's order.
#[derive(Clone)]
pub struct Cell {
    /// `RnnCell`, `GruCell`, `ResetFirstGruCell` or `LstmCell`.
    pub kind: Kind,
    /// What stands for the usual tanh, and what for the usual sigmoid.
    pub activations: [Kind; 2],
    /// Those of the input, and those of the hidden state.
    pub weights: [Array; 2],
    pub biases: Option<[Array; 2]>,
    pub label: Option<String>,
}

/// One direction, as a graph runs it.
pub struct Direction {
    pub cell: Cell,
    pub is_reversed: bool,
    /// `h`, and an LSTM's `c`, each `[batch, hidden]`. It is empty if the state starts as zeros.
    pub initial: Vec<Operand>,
}

/// What one direction gives.
pub struct Run {
    /// `h` at each step, `[time, batch, hidden]`.
    pub sequence: Value,
    /// `h` at the end, and `c` if that was asked for, each `[1, batch, hidden]`.
    pub last: Vec<Value>,
}

impl Cell {
    pub fn hidden(&self) -> usize {
        self.weights[1].shape[1]
    }

    fn bias(&self, index: usize) -> Option<Array> {
        self.biases.as_ref().map(|biases| biases[index].clone())
    }

    /// The layer of PyTorch's that it is, if it is one.
    fn usual_kind(&self) -> Option<Kind> {
        match (self.kind, self.activations) {
            (Kind::RnnCell, [Kind::Tanh, _]) => Some(Kind::Rnn),
            (Kind::GruCell, [Kind::Tanh, Kind::Sigmoid]) => Some(Kind::Gru),
            (Kind::LstmCell, [Kind::Tanh, Kind::Sigmoid]) => Some(Kind::Lstm),
            _ => None,
        }
    }

    fn with_tensors(
        &self,
        layer: Layer,
        [input_weight, hidden_weight, input_bias, hidden_bias]: [&'static str; 4],
    ) -> Layer {
        (layer.tensor(input_weight, self.weights[0].clone()).tensor(hidden_weight, self.weights[1].clone()))
            .tensor(input_bias, self.bias(0))
            .tensor(hidden_bias, self.bias(1))
    }

    fn usual_layer(&self, kind: Kind) -> Layer {
        let layer = Layer::new(kind, &[self.weights[0].shape[1], self.hidden()]).labelled(self.label.clone());
        self.with_tensors(layer, ["weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"])
    }
}

/// A recurrent layer's input.
pub struct Sequence<'a> {
    pub value: &'a Value,
    /// Whether the graph runs on a stream of one step, so that an axis of size 1 may be its time.
    pub has_lone_step: bool,
}

impl Sequence<'_> {
    /// Whether the layer takes one step at a time.
    fn streams(&self) -> bool {
        self.value.is_time(0) || self.has_lone_step && self.value.shape[0] == 1
    }

    /// The sequences that one sample holds.
    fn rows(&self) -> Group {
        self.value.own(1..2)
    }

    /// Adds a layer that turns `x`, which has this one's batch, into `width` numbers for each of this one's steps.
    fn then(&self, x: &Value, layer: Layer, width: usize) -> Result<Value> {
        let groups = |shape: &[usize]| {
            let [steps, features] = [0, 2].map(|axis| Part::whole(axis, shape[axis]).into_iter().collect());
            match self.rows() {
                _ if self.streams() => vec![features],
                rows if rows.is_empty() => vec![steps, features],
                rows => vec![rows, steps, features],
            }
        };
        let shape = with_size(&self.value.shape, 2, width);
        x.with_output(layer, &[&x.arranged(&groups(&x.shape))?.layer], &shape, &groups(&shape))
    }

    /// Runs each direction. `wants_cell` asks for an LSTM's last cell state.
    pub fn run(&self, directions: &[Direction], wants_cell: bool) -> Result<Vec<Run>> {
        let x = self.value;
        x.check_own(2)?;
        if self.streams() {
            ensure!(x.first_step == 0 && self.rows().is_empty(), "{MIXES_STEPS}");
            ensure!(directions.iter().all(|it| !it.is_reversed), "it runs backward in time, so it cannot stream");
            ensure!(
                directions.iter().all(|it| it.initial.is_empty()),
                "its initial state is not zero, so it cannot stream"
            );
        } else {
            x.check_own(0)?;
        }
        if let [forward, backward] = directions
            && let Some(kind) = self.usual_kind(forward, wants_cell)
            && self.usual_kind(backward, wants_cell).is_some()
        {
            let names = ["weight_ih_l0_reverse", "weight_hh_l0_reverse", "bias_ih_l0_reverse", "bias_hh_l0_reverse"];
            let layer = backward.cell.with_tensors(forward.cell.usual_layer(kind), names).option(
                true,
                Kind::Bidirectional,
                &[],
            );
            let hidden = forward.cell.hidden();
            let both = self.then(x, layer, 2 * hidden)?;
            let half = |index: usize, last: usize| {
                let half = |value: &Value| value.sliced(2, index * hidden..(index + 1) * hidden);
                Ok(Run { sequence: half(&both)?, last: vec![half(&both.sliced(0, last..last + 1)?)?] })
            };
            return [half(0, x.shape[0] - 1), half(1, 0)].into_iter().collect();
        }
        directions.iter().map(|direction| self.run_one(direction, wants_cell)).collect()
    }

    fn usual_kind(&self, direction: &Direction, wants_cell: bool) -> Option<Kind> {
        direction.cell.usual_kind().filter(|_| direction.initial.is_empty() && !wants_cell && self.rows().is_empty())
    }

    fn run_one(&self, direction: &Direction, wants_cell: bool) -> Result<Run> {
        let (cell, steps, hidden) = (&direction.cell, self.value.shape[0], direction.cell.hidden());
        if steps == 1 && !direction.initial.is_empty() {
            let last = single_step(self.value, cell, &direction.initial)?;
            return Ok(Run { sequence: last[0].clone(), last });
        }
        let turned = |value: Value| {
            if direction.is_reversed { Operand::from(value).flipped(0)?.data().cloned() } else { Ok(value) }
        };
        let x = turned(self.value.clone())?;
        let states = match self.usual_kind(direction, wants_cell) {
            Some(kind) => self.then(&x, cell.usual_layer(kind), hidden)?,
            None => self.scan(&x, cell, &direction.initial)?,
        };
        let end = states.sliced(0, steps - 1..steps)?;
        let last = (0..states.shape[2] / hidden).map(|index| end.sliced(2, index * hidden..(index + 1) * hidden));
        Ok(Run { sequence: turned(states.sliced(2, 0..hidden)?)?, last: last.collect::<Result<_>>()? })
    }

    /// The whole state after each step.
    fn scan(&self, x: &Value, cell: &Cell, initial: &[Operand]) -> Result<Value> {
        let mut sums = dense(x, &cell.weights[0], cell.bias(0), None)?;
        let (batch, gates, hidden) = (sums.shape[1], sums.shape[2], cell.hidden());
        let state = if cell.kind == Kind::LstmCell { 2 * hidden } else { hidden };
        if !initial.is_empty() {
            let unread = Array::filled(&[batch, gates - state], 0.0)?.into();
            let seed = concatenated(&[initial, &[unread]].concat(), 1)?.reshaped(&[1, batch, gates])?;
            sums = concatenated(&[seed, sums.into()], 0)?.data()?.clone();
        }
        let activations = &cell.activations[..if cell.kind == Kind::RnnCell { 1 } else { 2 }];
        let mut layer = Layer::new(Kind::Scan, &[])
            .option(!initial.is_empty(), Kind::Seeded, &[])
            .tensor("weight_hh", cell.weights[1].clone())
            .tensor("bias_hh", cell.bias(1).unwrap_or_else(|| Array::vector(vec![0.0; gates])))
            .labelled(cell.label.clone());
        let options = activations.iter().map(|&kind| Type::new(kind, &[])).collect();
        layer.options.push(Type { options, ..Type::new(cell.kind, &[hidden]) });
        self.then(&sums, layer, state)
    }
}

/// The state after one step from a given one.
fn single_step(x: &Value, cell: &Cell, initial: &[Operand]) -> Result<Vec<Value>> {
    let (hidden, [activation, gate]) = (cell.hidden(), cell.activations);
    let before =
        initial.iter().map(|state| Ok(Operand::from(state.beside(x)?.shared()))).collect::<Result<Vec<_>>>()?;
    let units = |gates: Range<usize>| gates.start * hidden..gates.end * hidden;
    let part = |all: &Operand, gates: Range<usize>| all.shared().sliced(2, units(gates));
    // The sums of some gates, from the input or from the hidden state.
    let product = |from: &Operand, index: usize, gates: Range<usize>| {
        let bias = cell.bias(index).map(|bias| bias.sliced(0, units(gates.clone()))).transpose()?;
        dense(from.data()?, &cell.weights[index].sliced(0, units(gates))?, bias, None).map(Operand::from)
    };
    let (x, h) = (Operand::from(x.clone()), &before[0]);
    let sums = |gates: Range<usize>| product(&x, 0, gates.clone())?.plus(&product(h, 1, gates)?);
    let after = match cell.kind {
        Kind::RnnCell => vec![sums(0..1)?.activated(activation)?],
        Kind::LstmCell => {
            let sums = sums(0..4)?;
            let gate = |index| part(&sums, index..index + 1)?.activated(if index == 2 { activation } else { gate });
            let c = gate(1)?.times(&before[1])?.plus(&gate(0)?.times(&gate(2)?)?)?;
            vec![gate(3)?.times(&c.activated(activation)?)?, c]
        }
        _ => {
            let gates = sums(0..2)?.activated(gate)?;
            let (reset, update) = (part(&gates, 0..1)?, part(&gates, 1..2)?);
            let carried = match cell.kind {
                Kind::GruCell => reset.times(&product(h, 1, 2..3)?)?,
                _ => product(&reset.times(h)?, 1, 2..3)?,
            };
            let new = product(&x, 0, 2..3)?.plus(&carried)?.activated(activation)?;
            vec![new.plus(&update.times(&h.minus(&new)?)?)?]
        }
    };
    after.iter().map(|state| Ok(state.data()?.clone().shared())).collect()
}
