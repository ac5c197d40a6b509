//! The two ends of a graph: which axes of its input hold the samples, and where they are in its output.

use super::array::{Array, sizes};
use super::flow::{Flow, MIXES_SAMPLES};
use super::node::Samples;
use super::proto::{FLOAT, Port};
use super::refusal::{Result, ensure};
use alloc::string::{String, ToString};
use alloc::{vec, vec::Vec};

/// The sizes that a dynamic batch and a dynamic sequence have while importing.
const STAND_IN_BATCH: usize = 2;
const STAND_IN_STEPS: usize = 3;

/// An input or output of the graph.
#[derive(Clone)]
pub struct End {
    pub name: String,
    /// Each is `batch`, `time` or a size.
    pub axes: Vec<String>,
    /// The shape of one sample.
    pub dims: Vec<usize>,
    /// Whether it holds only the last of several time steps.
    pub is_last_step: bool,
}

/// Which axes of the input are the batch and the time. A file does not say, but the operators fit only one way.
#[derive(Clone, Copy)]
pub struct Roles {
    batch: Option<usize>,
    time: Option<usize>,
}

/// The input's sizes. That of a dynamic axis is `None`.
pub fn input_shape(port: &Port) -> Result<Vec<Option<usize>>> {
    let tensor = port.kind.as_ref().and_then(|kind| kind.tensor.as_ref()).filter(|tensor| tensor.element == FLOAT);
    let shape = tensor.ok_or("it is not a tensor of 32-bit floats")?.shape.as_ref().ok_or("its shape is not given")?;
    let size = |size| if size == 0 { Err("it is empty".into()) } else { sizes(&[size]).map(|sizes| sizes[0]) };
    shape.axes.iter().map(|axis| axis.size.filter(|&size| size >= 0).map(size).transpose()).collect()
}

impl Roles {
    /// The ways to read an input, the most usual first.
    pub fn candidates(shape: &[Option<usize>], is_recurrent: bool) -> Vec<Self> {
        let (none, first, second) = (None, Some(0), Some(1));
        let pairs = match (is_recurrent, shape) {
            (_, []) | (false, [Some(_)]) => vec![(none, none)],
            (true, [_] | [_, _]) => vec![(none, first), (first, second)],
            (true, _) => vec![(first, second), (second, first), (first, Some(shape.len() - 1)), (none, first)],
            (false, [_, _]) => vec![(first, none), (second, none), (none, none)],
            (false, _) => vec![(first, none), (none, none)],
        };
        let exists = |axis: Option<usize>| axis.is_none_or(|axis| axis < shape.len());
        pairs.into_iter().filter(|&(_, time)| exists(time)).map(|(batch, time)| Self { batch, time }).collect()
    }

    /// The flow that enters the graph.
    pub fn input(self, name: &str, shape: &[Option<usize>]) -> Result<(Flow, Samples, End)> {
        let own: Vec<usize> = (0..shape.len()).filter(|&axis| ![self.batch, self.time].contains(&Some(axis))).collect();
        let dims = own.iter().map(|&axis| shape[axis]).collect::<Option<Vec<usize>>>();
        let dims = dims.ok_or("only its batch and time axes may be dynamic; export it with the other sizes fixed")?;
        let size = |axis: Option<usize>, stand_in| axis.map_or(1, |axis| shape[axis].unwrap_or(stand_in));
        let samples = Samples {
            batch: size(self.batch, STAND_IN_BATCH),
            steps: size(self.time, STAND_IN_STEPS),
            is_dynamic: shape.contains(&None),
            has_dynamic_steps: self.time.is_some_and(|axis| shape[axis].is_none()),
        };
        // The places count through time, batch and sample in that order. Then the axes go where the graph has them.
        let natural: Vec<usize> = self.time.into_iter().chain(self.batch).chain(own).collect();
        let sized =
            |&axis: &usize| size(Some(axis), if Some(axis) == self.time { STAND_IN_STEPS } else { STAND_IN_BATCH });
        let mut order: Vec<usize> = (0..shape.len()).collect();
        order.sort_by_key(|&place| natural[place]);
        let places = Array::counting(&natural.iter().map(sized).collect::<Vec<_>>())?.transposed(&order)?;
        let flow = Flow { layers: Vec::new(), dims: sample_shape(dims)?, places, is_shared: false };
        let end =
            End { name: name.into(), axes: axis_names(&flow, samples)?, dims: flow.dims.clone(), is_last_step: false };
        Ok((flow, samples, end))
    }

    /// Brings the flow that leaves the graph into the order and shape of the graph's output.
    pub fn output(self, name: &str, flow: Flow, samples: Samples) -> Result<(Flow, End)> {
        let axes = axis_names(&flow, samples)?;
        let mut order: Vec<usize> = (0..axes.len()).collect();
        order.sort_by_key(|&axis| core::cmp::Reverse(flow.sample_step(axis)));
        let own = order.iter().filter(|&&axis| flow.sample_step(axis) == 0);
        let mut dims: Vec<usize> = own.map(|&axis| flow.shape()[axis]).collect();
        if self.batch.is_some() && samples.batch == 1 && dims.first() == Some(&1) {
            dims.remove(0);
        }
        if self.time.is_some() {
            dims.retain(|&size| size > 1);
        }
        let (dims, places) = (sample_shape(dims)?, flow.places.transposed(&order)?);
        let flow = flow.with_places(places).settled(&dims)?;

        let present: Vec<usize> = flow.sources().step_by(flow.len()).map(|(sample, _)| sample).collect();
        let all = samples.steps * samples.batch;
        let is_last_step = present.len() < all;
        let expected = if is_last_step { all - samples.batch..all } else { 0..all };
        ensure!(present.into_iter().eq(expected), "it holds neither all time steps in order nor the last one");
        Ok((flow, End { name: name.into(), axes, dims, is_last_step }))
    }
}

fn sample_shape(mut dims: Vec<usize>) -> Result<Vec<usize>> {
    if dims.len() > 3 {
        dims.retain(|&size| size > 1);
    }
    ensure!(dims.len() <= 3, "a sample has the shape {dims:?}, and networks take and return up to three axes");
    Ok(if dims.is_empty() { vec![1] } else { dims })
}

fn axis_names(flow: &Flow, samples: Samples) -> Result<Vec<String>> {
    let name = |axis| match (flow.sample_step(axis), flow.shape()[axis]) {
        (0, size) => Ok(size.to_string()),
        (1, size) if size == samples.batch => Ok("batch".into()),
        (step, size) if step == samples.batch && size == samples.steps => Ok("time".into()),
        _ => Err(MIXES_SAMPLES.into()),
    };
    (0..flow.shape().len()).map(name).collect()
}
