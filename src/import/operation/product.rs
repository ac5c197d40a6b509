//! Matrix products, and looking tokens up in a table.

use crate::import::array::{Array, broadcast, grown};
use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::import::operand::{Operand, common_samples};
use crate::import::prelude::*;
use crate::import::value::{Group, Part, Side, Value};

/// The most multiplications in a product of two constants.
const WORK_LIMIT: usize = 1 << 26;
/// The most rows of an `Embedding`.
const WORD_LIMIT: usize = 1 << 24;

/// Multiplies the last axis by `weight`, which is `[outputs, inputs]`.
pub fn dense(value: &Value, weight: &Array, bias: Option<Array>, label: Option<String>) -> Result<Value> {
    let (&[outputs @ 1..=usize::MAX, inputs], Some(&width)) = (&weight.shape[..], value.shape.last()) else {
        return Err(format!("its weight has the shape {:?}, not that of a matrix for its input", weight.shape));
    };
    ensure!(width == inputs, "its weight takes {inputs} numbers, and its input has the shape {:?}", value.shape);
    let axis = value.rank() - 1;
    value.check_own(axis)?;

    // The weights take up any order that the graph gave the numbers, as before a Keras `Flatten`.
    let (mut value, mut step) = (value.clone(), 1);
    let as_stored: Group = value.parts.iter().copied().filter(|part| part.axis == axis).collect();
    for part in value.parts.iter_mut().rev().filter(|part| part.axis == axis) {
        (part.step, step) = (step, step * part.size);
    }
    let column = |mut index: usize| {
        let mut column = 0;
        for part in as_stored.iter().rev() {
            (column, index) = (column + index % part.size * part.step, index / part.size);
        }
        column
    };
    let weight = if as_stored.len() > 1 {
        weight.selected(1, &(0..inputs).map(column).collect::<Vec<_>>())?
    } else {
        weight.clone()
    };

    if inputs == value.layer.len() {
        value = value.arranged(&[value.own(axis..axis + 1)])?;
    }
    let along = value.along(axis, if inputs > 1 { Side::FirstOrLast } else { Side::Last })?;
    let (kind, taps): (_, &[usize]) = match (along.dim, along.groups.len()) {
        (0, 2) => (Kind::Conv1d, &[1]),
        (0, 3) => (Kind::Conv, &[1, 1]),
        _ => (Kind::Dense, &[]),
    };
    let layer = Layer::new(kind, &[&[inputs, outputs], taps].concat())
        .tensor("weight", weight.reshaped(&[&[outputs, inputs], taps].concat())?)
        .tensor("bias", bias)
        .labelled(label);
    along.then(layer, outputs)
}

impl Operand {
    /// Swaps the last two axes.
    pub fn matrix_transposed(&self) -> Result<Self> {
        let rank = self.rank();
        ensure!(rank >= 2, "its input has the shape {:?}, not that of a matrix", self.shape());
        self.transposed(&(0..rank - 2).chain([rank - 1, rank - 2]).collect::<Vec<_>>())
    }
}

/// NumPy's `a @ b`. `label` is the graph's name for the constant's layer.
pub fn matmul(a: &Operand, b: &Operand, label: Option<String>) -> Result<Operand> {
    let (a_shape, b_shape) = (a.shape(), b.shape());
    match (a_shape, b_shape) {
        ([], _) | (_, []) => return Err("one of its inputs is a single number".into()),
        (_, &[len]) => {
            let column = matmul(a, &b.reshaped(&[len, 1])?, label)?;
            return column.reshaped(&column.shape()[..column.rank() - 1]);
        }
        (&[len], _) => {
            let row = matmul(&a.reshaped(&[1, len])?, b, label)?;
            let (stack, matrix) = row.shape().split_at(row.rank() - 2);
            return row.reshaped(&[stack, &matrix[1..]].concat());
        }
        _ => {}
    }
    let ((a_stack, a_matrix), (b_stack, b_matrix)) = (a_shape.split_at(a.rank() - 2), b_shape.split_at(b.rank() - 2));
    let (stack, rank) = (broadcast(a_stack, b_stack)?, a.rank().max(b.rank()));
    let is_one = |stack: &[usize]| stack.iter().all(|&size| size == 1);
    match (a, b) {
        (Operand::Data(value), Operand::Constant(matrix)) if is_one(b_stack) => {
            return Ok(
                dense(&value.with_rank(rank)?, &matrix.reshaped(b_matrix)?.transposed(&[1, 0])?, None, label)?.into()
            );
        }
        (Operand::Constant(_), Operand::Data(_)) if is_one(a_stack) => {
            return matmul(&b.matrix_transposed()?, &a.matrix_transposed()?, label)?.matrix_transposed();
        }
        _ => {}
    }
    ensure!(a_matrix[1] == b_matrix[0], "it cannot multiply the shapes {a_shape:?} and {b_shape:?}");
    let (a, b) = (a.expanded(&[&stack, a_matrix].concat())?, b.expanded(&[&stack, b_matrix].concat())?);
    let shape = [&stack[..], &[a_matrix[0], b_matrix[1]]].concat();
    Ok(match (&a, &b) {
        (Operand::Constant(a), Operand::Constant(b)) => of_constants(a, b, &shape)?.into(),
        (Operand::Data(lead), _) | (_, Operand::Data(lead)) => {
            of_values(&a.beside(lead)?, &b.beside(lead)?, &shape)?.into()
        }
    })
}

fn of_constants(a: &Array, b: &Array, shape: &[usize]) -> Result<Array> {
    let (len, rank) = (grown(shape, a.len() + b.len())?, shape.len());
    let [rows, depth, columns] = [shape[rank - 2], a.shape[rank - 1], shape[rank - 1]];
    ensure!(
        len.saturating_mul(depth) <= WORK_LIMIT,
        "it multiplies constants more than the limit of {WORK_LIMIT} times"
    );
    let sum = |index: usize| {
        let (row, start) = (index / columns, index / (rows * columns) * depth * columns + index % columns);
        (0..depth).map(|term| a.values[row * depth + term] * b.values[start + term * columns]).sum()
    };
    Ok(Array { is_integer: a.is_integer, ..Array::new(shape, (0..len).map(sum)) })
}

fn of_values(a: &Value, b: &Value, shape: &[usize]) -> Result<Value> {
    let (rows, columns) = (shape.len() - 2, shape.len() - 1);
    [a, b].iter().try_for_each(|value| value.check_own(rows).and(value.check_own(columns)))?;
    let (batch, time, first_step) = common_samples(a, b)?;
    let matrices = |first: Group, second: Group| {
        Some(a.own(0..rows)).filter(|stack| !stack.is_empty()).into_iter().chain([first, second]).collect::<Vec<_>>()
    };
    let own = |value: &Value, axis: usize| value.own(axis..axis + 1);
    let is_transposed = b.parts.last().is_some_and(|part| part.axis == rows);
    let [first, second] = if is_transposed { [columns, rows] } else { [rows, columns] };
    let (left, right) =
        (a.arranged(&matrices(own(a, rows), own(a, columns)))?, b.arranged(&matrices(own(b, first), own(b, second)))?);
    let layer = Layer::new(Kind::MatMul, &[]).option(is_transposed, Kind::TransposeB, &[]);
    let samples = Value { batch, time, first_step, ..a.clone() };
    samples.with_output(layer, &[&left.layer, &right.layer], shape, &matrices(own(a, rows), own(b, columns)))
}

/// The row of `table` for each of `tokens`, along a new last axis. The tokens must be a whole input.
pub fn embedded(tokens: &Value, table: &Array, label: Option<String>) -> Result<Value> {
    let mut input = &tokens.layer;
    while matches!(input.kind, Kind::Trunc | Kind::Flatten | Kind::Reshape) {
        input = &input.inputs[0];
    }
    ensure!(input.kind == Kind::Input, "its indices are computed, and an `Embedding` takes only a whole input");
    let &[words @ 1..=WORD_LIMIT, width] = &table.shape[..] else {
        return Err(format!("its table has the shape {:?}, and the limit is {WORD_LIMIT} rows", table.shape));
    };
    let shape = [&tokens.shape[..], &[width]].concat();
    let row: Group = Part::whole(tokens.rank(), width).into_iter().collect();
    let groups = if tokens.parts.is_empty() { vec![row] } else { vec![tokens.parts.clone(), row] };
    let layer = Layer::new(Kind::Embedding, &[words, width]).tensor("weight", table.clone()).labelled(label);
    tokens.with_output(layer, &[input], &shape, &groups)
}
