//! Matrix products.

use super::activation::fused;
use crate::import::array::volume;
use crate::import::kind::Kind;
use crate::import::operand::Operand;
use crate::import::operation::arithmetic::binary;
use crate::import::operation::product::{dense, matmul};
use crate::import::prelude::*;
use crate::onnx::node::Node;

pub fn matrix_product(node: Node) -> Result<Operand> {
    matmul(node.operand(0)?, node.operand(1)?, node.label(1).or(node.label(0)))
}

pub fn gemm(node: Node) -> Result<Operand> {
    let matrix = |index, flag| {
        if node.flag(flag)? { node.operand(index)?.matrix_transposed() } else { node.operand(index).cloned() }
    };
    let product = match (matrix(0, "transA")?, node.operand(1)?) {
        (Operand::Data(x), Operand::Constant(weight)) if node.flag("transB")? => {
            dense(&x, weight, None, node.label(1))?.into()
        }
        (a, _) => matmul(&a, &matrix(1, "transB")?, node.label(1))?,
    };
    let product = product.times(&node.float("alpha", 1.0)?.into())?;
    if !node.has(2) {
        return Ok(product);
    }
    binary(Kind::Add, &product, &node.operand(2)?.times(&node.float("beta", 1.0)?.into())?, node.label(2))
}

pub fn fused_gemm(node: Node) -> Result<Operand> {
    let slope = node.float("activation_alpha", if node.text("activation")? == b"HardSigmoid" { 0.2 } else { 0.01 })?;
    fused(node, &gemm(node)?, &[slope, node.float("activation_beta", 0.5)?])
}

/// An `Einsum` of two inputs that is a stack of matrix products, with its axes in any order.
pub fn einsum(node: Node) -> Result<Operand> {
    const OTHER: &str = "its equation is not a product of two inputs in which each letter stands twice or three times";
    let equation: String = String::from_utf8_lossy(node.text("equation")?).chars().filter(|&c| c != ' ').collect();
    let (inputs, output) = equation.split_once("->").ok_or(OTHER)?;
    let (left, right) = inputs.split_once(',').ok_or(OTHER)?;
    let (a, b) = (node.operand(0)?, node.operand(1)?);
    // Each axis that `...` stands for gets a digit, counted from the last.
    let hidden = |term: &str, rank: usize| if term.contains("...") { (rank + 3).saturating_sub(term.len()) } else { 0 };
    let [in_left, in_right] = [hidden(left, a.rank()), hidden(right, b.rank())];
    let spelled = |term: &str, count: usize| term.replacen("...", &"76543210"[8 - count.min(8)..], 1).into_bytes();
    let [left, right, output] =
        [spelled(left, in_left), spelled(right, in_right), spelled(output, in_left.max(in_right))];
    ensure!([left.len(), right.len()] == [a.rank(), b.rank()] && output.len() <= left.len() + right.len(), "{OTHER}");

    let letters = |of: &[u8], [in_other, in_output]: [bool; 2], other: &[u8]| -> Vec<u8> {
        of.iter()
            .copied()
            .filter(|letter| other.contains(letter) == in_other && output.contains(letter) == in_output)
            .collect()
    };
    let (stack, summed) = (letters(&left, [true, true], &right), letters(&left, [true, false], &right));
    let (rows, columns) = (letters(&left, [false, true], &right), letters(&right, [false, true], &left));
    let order = |from: &[u8], to: &[u8]| {
        to.iter().map(|letter| from.iter().position(|own| own == letter)).collect::<Option<Vec<_>>>()
    };
    // An input as a stack of matrices, with the sizes that its rows and its columns are made of.
    let matrices = |x: &Operand, own: &[u8], [rows, columns]: [&[u8]; 2]| {
        let x = x.transposed(&order(own, &[&stack, rows, columns].concat()).ok_or(OTHER)?).map_err(|_| OTHER)?;
        let (stack, sides) = x.shape().split_at(stack.len());
        let (rows, columns) = sides.split_at(rows.len());
        Ok::<_, String>((
            x.reshaped(&[stack, &[volume(rows)?, volume(columns)?]].concat())?,
            rows.to_vec(),
            columns.to_vec(),
        ))
    };
    let ((a, row_sizes, _), (b, _, column_sizes)) =
        (matrices(a, &left, [&rows, &summed])?, matrices(b, &right, [&summed, &columns])?);
    let product = matmul(&a, &b, node.label(1))?;
    let product = product.reshaped(&[&product.shape()[..stack.len()], &row_sizes, &column_sizes].concat())?;
    product.transposed(&order(&[stack, rows, columns].concat(), &output).ok_or(OTHER)?)
}
