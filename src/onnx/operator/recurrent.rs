//! `RNN`, `GRU` and `LSTM`. A time step is a sample of the flow, so each becomes a layer that takes one step.

use crate::onnx::array::Array;
use crate::onnx::flow::Flow;
use crate::onnx::layer::Layer;
use crate::onnx::node::{Node, Samples, Value};
use crate::onnx::refusal::{Result, ensure};
use alloc::vec::Vec;

/// Adds a recurrent layer to a flow with the shape `[time, batch, features]`.
pub fn over_time(flow: Flow, samples: Samples, layer: Layer) -> Result<Flow> {
    let [inputs, hidden] = [0, 1].map(|index| layer.sizes[index] as usize);
    let is_in_order = flow.sources().enumerate().all(|(index, (sample, _))| sample == index / inputs);
    ensure!(
        flow.shape() == [samples.steps, samples.batch, inputs] && flow.len() == inputs && is_in_order,
        "its time steps are not those of the graph's input, one by one and in order"
    );
    flow.settled(&[inputs])?.then_rows(layer, &[hidden], &[samples.steps, samples.batch], &[hidden])
}

pub fn layer(node: Node) -> Result<Value> {
    // Where each of PyTorch's gates is among ONNX's.
    let (kind, gates): (_, &[usize]) = match node.operator() {
        "LSTM" => ("Lstm", &[0, 2, 3, 1]),
        "GRU" => ("Gru", &[1, 0, 2]),
        _ => ("Rnn", &[0]),
    };
    let is_like_pytorch = kind != "Gru" || node.flag("linear_before_reset")?;
    ensure!(is_like_pytorch, "its `linear_before_reset` is 0, and `Gru` resets after the product, as PyTorch does");
    for (index, what) in [(5, "initial state"), (6, "initial cell state"), (7, "peephole weight")] {
        ensure!(!node.has(index) || node.shape_input(index)?.is_all(0.0), "its {what} is not zero");
    }
    let samples = node.scope.samples;
    let flow = node.flow(0)?;
    let is_whole = |lengths: &Array| lengths.is_all(samples.steps as f64) && !samples.has_dynamic_steps;
    ensure!(node.optional(4)?.is_none_or(is_whole), "its sequences have lengths of their own");

    let (&[1, rows @ (1..), inputs @ (1..)], &[1, _, hidden]) =
        (&node.constant(1)?.shape[..], &node.constant(2)?.shape[..])
    else {
        return Err("its weights do not have the shapes of one direction".into());
    };
    let is_sized = rows == gates.len() * hidden && node.integer("hidden_size", hidden as i64)? == hidden as i64;
    ensure!(is_sized, "its weights do not match its hidden size");
    let order: Vec<usize> = gates.iter().flat_map(|gate| gate * hidden..(gate + 1) * hidden).collect();
    let weight =
        |index, columns| node.shaped(index, &[1, rows, columns])?.reshaped(&[rows, columns])?.selected(0, &order);
    let mut layer = Layer::new(kind, &[inputs, hidden])
        .tensor("weight_ih_l0", weight(1, inputs)?)
        .tensor("weight_hh_l0", weight(2, hidden)?);
    if let Some(biases) = node.optional_shaped(3, &[1, 2 * rows])? {
        for (name, bias) in ["bias_ih_l0", "bias_hh_l0"].into_iter().zip(biases.values.chunks(rows)) {
            layer = layer.tensor(name, Array::vector(bias.into()).selected(0, &order)?);
        }
    }

    let is_batch_first = node.flag("layout")?;
    let places = flow.places.transposed(if is_batch_first { &[1, 0, 2] } else { &[0, 1, 2] })?;
    let flow = over_time(flow.with_places(places), samples, layer)?;
    let places = flow.places.reshaped(&[samples.steps, 1, samples.batch, hidden])?;
    let places = if is_batch_first { places.transposed(&[2, 0, 1, 3])? } else { places };
    Ok(flow.with_places(places).into())
}

/// A recurrent node's second output, which is the last step of its first.
pub fn last_state(node: Node, sequence: &Value) -> Result<Value> {
    let (flow, time) = (sequence.flow()?, usize::from(node.flag("layout")?));
    let mut shape = flow.shape().to_vec();
    let last = shape.remove(time) - 1;
    let places = flow.places.selected(time, &[last])?.reshaped(&shape)?;
    Ok(flow.with_places(places).into())
}
