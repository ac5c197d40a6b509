//! `RNN`, `GRU` and `LSTM`.

use super::Outputs;
use crate::import::array::Array;
use crate::import::kind::Kind;
use crate::import::operand::Operand;
use crate::import::operation::recurrent::{Cell, Direction, Sequence};
use crate::import::operation::select::concatenated;
use crate::import::prelude::*;
use crate::onnx::node::Node;
use crate::onnx::proto::Attribute;

/// An activation, and the scale and the shift of its input that make it the layer of this kind.
type Activation = (Kind, [f64; 2]);

/// The states, or none if all are zeros.
pub fn initial_state(states: Vec<Operand>) -> Vec<Operand> {
    let is_zero = |state: &Operand| state.as_constant().is_some_and(|state| state.is_all(0.0));
    if states.iter().all(is_zero) { Vec::new() } else { states }
}

/// The node's activations, those of one direction after those of the other.
fn activations(node: Node) -> Result<Option<Vec<Activation>>> {
    let Some(names) = node.attribute("activations", Attribute::TEXTS)? else { return Ok(None) };
    let mut slopes = node.floats("activation_alpha")?.unwrap_or_default().into_iter();
    let mut intercepts = node.floats("activation_beta")?.unwrap_or_default().into_iter();
    let activation = |name: &Vec<u8>| match &name.to_ascii_lowercase()[..] {
        b"sigmoid" => Ok((Kind::Sigmoid, [1.0, 0.0])),
        b"tanh" => Ok((Kind::Tanh, [1.0, 0.0])),
        b"relu" => Ok((Kind::Relu, [1.0, 0.0])),
        b"hardsigmoid" => {
            let [slope, intercept] = [slopes.next().unwrap_or(0.2), intercepts.next().unwrap_or(0.5)];
            Ok((Kind::HardSigmoid, [6.0 * slope, 6.0 * intercept - 3.0]))
        }
        _ => Err(format!("its activation {} is not supported", quoted(&String::from_utf8_lossy(name)))),
    };
    names.texts.iter().map(activation).collect::<Result<_>>().map(Some)
}

/// One direction's tensors and activations.
fn cell(node: Node, direction: usize, directions: usize) -> Result<Cell> {
    // Where each of PyTorch's gates is among ONNX's, and how many activations a direction has.
    let (kind, gates, count): (_, &[usize], _) = match node.operator() {
        "LSTM" => (Kind::LstmCell, &[0, 2, 3, 1], 3),
        "GRU" if node.flag("linear_before_reset")? => (Kind::GruCell, &[1, 0, 2], 2),
        "GRU" => (Kind::ResetFirstGruCell, &[1, 0, 2], 2),
        _ => (Kind::RnnCell, &[0], 1),
    };
    let (&[_, rows @ (1..), inputs @ (1..)], &[_, _, hidden]) =
        (&node.constant(1)?.shape[..], &node.constant(2)?.shape[..])
    else {
        return Err("its weights do not have the shapes of a recurrent layer".into());
    };
    let is_sized = rows == gates.len() * hidden && node.integer("hidden_size", hidden as i64)? == hidden as i64;
    ensure!(is_sized, "its weights do not match its hidden size");

    let [tanh, sigmoid] = [Kind::Tanh, Kind::Sigmoid].map(|kind| (kind, [1.0, 0.0]));
    let (gate, candidate) =
        match activations(node)?.as_ref().map(|all| all.get(direction * count..(direction + 1) * count)) {
            None => (sigmoid, tanh),
            Some(Some(&[only])) => (sigmoid, only),
            Some(Some(&[gate, candidate])) => (gate, candidate),
            Some(Some(&[gate, candidate, output])) if candidate == output => (gate, candidate),
            _ => return Err("its activations are too few, or its last two differ".into()),
        };
    ensure!(candidate.0 != Kind::HardSigmoid, "only its gates may have a `HardSigmoid`");
    // The gates' weights take up the scale and the shift of their activation.
    let each_row = |own: f64, neutral: f64| {
        Array::new(&[rows, 1], (0..rows).map(|row| if gates.len() == 1 || row / hidden == 2 { neutral } else { own }))
    };
    let (scale, shift) = (each_row(gate.1[0], 1.0), each_row(gate.1[1], 0.0));
    let order: Vec<usize> = gates.iter().flat_map(|gate| gate * hidden..(gate + 1) * hidden).collect();
    let in_order =
        |tensor: Array| tensor.reshaped(&[rows, tensor.len() / rows])?.selected(0, &order)?.zip(&scale, |a, b| a * b);
    let weight =
        |index, columns| in_order(node.shaped(index, &[directions, rows, columns])?.selected(0, &[direction])?);

    let biases =
        node.optional_shaped(3, &[directions, 2 * rows])?.map(|all| all.selected(0, &[direction])).transpose()?;
    let biases = biases.or_else(|| (!shift.is_all(0.0)).then(|| Array::new(&[1, 2 * rows], vec![0.0; 2 * rows])));
    let halves = |both: Array| {
        let input = in_order(both.sliced(1, 0..rows)?)?.zip(&shift, |a, b| a + b)?;
        Ok::<_, String>([input.reshaped(&[rows])?, in_order(both.sliced(1, rows..2 * rows)?)?.reshaped(&[rows])?])
    };
    let weights = [weight(1, inputs)?, weight(2, hidden)?];
    Ok(Cell { kind, activations: [candidate.0, gate.0], weights, biases: biases.map(halves).transpose()?, label: None })
}

pub fn layer(node: Node) -> Result<Outputs> {
    let is_reversed: &[bool] = match node.text("direction")? {
        b"bidirectional" => &[false, true],
        b"reverse" => &[true],
        _ => &[false],
    };
    // With `layout`, the batch comes before the time and before the direction.
    let swap: &[usize] = if node.flag("layout")? { &[1, 0, 2] } else { &[0, 1, 2] };
    let (x, count) = (node.data(0)?.transposed(swap)?, is_reversed.len());
    let (steps, batch) = (x.shape[0], x.shape[1]);
    ensure!(
        node.optional(4)?.is_none_or(|lengths| lengths.is_all(steps as f64)),
        "its sequences have lengths of their own"
    );
    ensure!(node.optional(7)?.is_none_or(|peepholes| peepholes.is_all(0.0)), "its peephole weights are not zero");

    let direction = |(index, &is_reversed): (usize, &bool)| {
        let cell = cell(node, index, count)?;
        let (inputs, hidden) = (cell.weights[0].shape[1], cell.hidden());
        ensure!(x.shape[2] == inputs, "its weight takes {inputs} numbers, and its input has the shape {:?}", x.shape);
        let given = (5..if cell.kind == Kind::LstmCell { 7 } else { 6 }).map(|input| match node.has(input) {
            true => node.operand(input).cloned(),
            false => Ok(0.0.into()),
        });
        let own = |state: Operand| {
            let state =
                if state.rank() == 0 { state.expanded(&[count, batch, hidden])? } else { state.transposed(swap)? };
            ensure!(state.shape() == [count, batch, hidden], "its initial state has the shape {:?}", state.shape());
            state.shared().sliced(0, index..index + 1)?.reshaped(&[batch, hidden])
        };
        let initial = initial_state(given.collect::<Result<_>>()?).into_iter().map(own).collect::<Result<_>>()?;
        Ok(Direction { cell, is_reversed, initial })
    };
    let directions = is_reversed.iter().enumerate().map(direction).collect::<Result<Vec<_>>>()?;
    let runs =
        Sequence { value: &x, has_lone_step: node.scope.pass.has_lone_step }.run(&directions, node.is_read(2))?;

    let sequence =
        concatenated(&runs.iter().map(|run| run.sequence.clone().into()).collect::<Vec<_>>(), 2).and_then(|all| {
            let all = all.reshaped(&[steps, batch, count, directions[0].cell.hidden()])?;
            all.transposed(if node.flag("layout")? { &[1, 0, 2, 3] } else { &[0, 2, 1, 3] })
        });
    let last = (0..runs.iter().map(|run| run.last.len()).min().unwrap_or(0)).map(|state| {
        concatenated(&runs.iter().map(|run| run.last[state].clone().into()).collect::<Vec<_>>(), 0)?.transposed(swap)
    });
    Ok([sequence].into_iter().chain(last).collect())
}
