//! The ends of a graph: which axes of its inputs hold the samples, and where they are in its outputs.

use super::array::volume;
use super::kind::Kind;
use super::layer::Layer;
use super::prelude::*;
use super::value::{Element, MOVES_SAMPLES, Part, Value};

/// The sizes that a dynamic batch and a dynamic sequence have while importing, and those that the result is checked
/// with. A sequence must be longer than what its convolutions reach over.
const STAND_INS: [[usize; 2]; 2] = [[2, 32_771], [3, 32_779]];

/// An input as the file declares it.
#[derive(Clone)]
pub struct Port {
    pub name: String,
    /// That of a dynamic axis is `None`.
    pub sizes: Vec<Option<usize>>,
    /// What the file calls each dynamic axis. It may be empty.
    pub labels: Vec<String>,
    pub element: Element,
}

impl Port {
    fn dynamic_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.sizes.len()).filter(|&axis| self.sizes[axis].is_none())
    }

    /// The input with the size 1 for each dynamic axis.
    pub fn with_ones(&self) -> Self {
        Self { sizes: self.sizes.iter().map(|size| size.or(Some(1))).collect(), ..self.clone() }
    }

    /// The option that fixes its shape, if that is dynamic. A dynamic first axis counts only if `is_first_in_the_way`.
    pub fn advice(&self, is_first_in_the_way: bool) -> Option<String> {
        self.dynamic_axes().find(|&axis| axis > 0 || is_first_in_the_way)?;
        let sizes: Vec<String> =
            self.sizes.iter().map(|size| size.map_or("N".into(), |size| size.to_string())).collect();
        Some(format!("--shape {}", argument(&format!("{}={}", self.name, sizes.join("x")))))
    }
}

/// The time steps that an output of a stream holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Steps {
    /// Those from this one on.
    From(usize),
    Last,
}

/// An input or output of the network.
#[derive(Clone)]
pub struct End {
    pub name: String,
    /// The graph's axes. Each is `batch`, `time` or a size.
    pub axes: Vec<String>,
    pub steps: Steps,
    pub is_integer: bool,
    pub layer: Rc<Layer>,
}

/// Which axes of the first input are the batch and the time. A file does not say, but the operators fit only one way.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    lead: &'a Port,
    batch: Option<usize>,
    time: Option<usize>,
    stand_ins: [usize; 2],
}

impl<'a> Reading<'a> {
    /// The ways to read some inputs, the most usual first. With `must_stream`, each has a time axis.
    pub fn candidates(ports: &'a [Port], is_recurrent: bool, must_stream: bool) -> Vec<Self> {
        let lead = ports.iter().find(|port| port.sizes.len() > 1).unwrap_or(&ports[0]);
        let (rank, none, first, second) = (lead.sizes.len(), None, Some(0), Some(1));
        let (last, is_long) = (rank.checked_sub(1), lead.dynamic_axes().any(|axis| axis > 0));
        let streams = match rank {
            0 => vec![],
            1 | 2 if is_recurrent => vec![(none, first), (first, second)],
            _ if is_recurrent => vec![(first, second), (second, first), (first, last), (none, first)],
            _ if must_stream || is_long => {
                vec![(first, last), (first, second), (none, last), (none, first)]
            }
            _ => vec![],
        };
        let samples = match lead.sizes[..] {
            _ if must_stream => vec![],
            [] | [Some(_)] => vec![none],
            [None] => vec![first],
            [_, _] | [_, None, ..] => vec![first, second, none],
            _ if is_recurrent => vec![first, second, none],
            _ => vec![first, none],
        };
        let mut pairs = [streams, samples.into_iter().map(|batch| (batch, none)).collect()].concat();
        pairs.retain(|&(batch, time)| time.is_none() || batch != time && time < Some(rank));
        pairs.dedup();
        let all = pairs.into_iter().map(|(batch, time)| Self { lead, batch, time, stand_ins: STAND_INS[0] });
        // One step of a graph that has other inputs is a sample: those hold its state.
        all.filter(|it| !it.has_lone_step() || is_recurrent && ports.len() == 1).collect()
    }

    fn is_dynamic(&self, axis: Option<usize>) -> bool {
        axis.is_some_and(|axis| self.lead.sizes[axis].is_none())
    }

    pub fn streams(&self) -> bool {
        self.time.is_some()
    }

    pub fn has_dynamic_batch(&self) -> bool {
        self.is_dynamic(self.batch)
    }

    pub fn has_dynamic_steps(&self) -> bool {
        self.is_dynamic(self.time)
    }

    /// Whether it is a stream whose graph takes one time step.
    pub fn has_lone_step(&self) -> bool {
        self.streams() && self.steps() == 1
    }

    fn batch_size(&self) -> usize {
        self.batch.map_or(1, |axis| self.lead.sizes[axis].unwrap_or(self.stand_ins[0]))
    }

    pub fn steps(&self) -> usize {
        self.time.map_or(1, |axis| self.lead.sizes[axis].unwrap_or(self.stand_ins[1]))
    }

    /// The same reading with other stand-ins, if it has any. A network that is right for all sizes is the same for both.
    pub fn with_other_sizes(self) -> Option<Self> {
        let batch = if self.stand_ins[0] == 1 { 1 } else { STAND_INS[1][0] };
        let has_stand_in = self.has_dynamic_steps() || self.is_dynamic(self.batch) && batch > 1;
        has_stand_in.then_some(Self { stand_ins: [batch, STAND_INS[1][1]], ..self })
    }

    /// The same reading for a graph whose batch is declared dynamic, but that works only on one sample.
    pub fn with_one_sample(self, is_recurrent: bool) -> Option<Self> {
        let is_batch =
            self.is_dynamic(self.batch) && (self.batch == Some(0) || is_recurrent && self.lead.sizes.len() > 2);
        is_batch.then_some(Self { stand_ins: [1, self.stand_ins[1]], ..self })
    }

    /// The axis of another input that answers to one of the first input's, of this size.
    fn counterpart(&self, port: &Port, axis: Option<usize>, size: usize, taken: Option<usize>) -> Option<usize> {
        let (axis, free) = (axis?, || (0..port.sizes.len()).filter(|&own| Some(own) != taken));
        let label = &self.lead.labels[axis];
        let is_fixed_alike =
            |own: usize| !self.is_dynamic(Some(axis)) && port.sizes[own] == Some(size) && port.sizes.len() > 1;
        (free().find(|&own| port.sizes[own].is_none() && !label.is_empty() && port.labels[own] == *label))
            .or_else(|| free().find(|&own| own == axis && port.sizes[own].is_none()))
            .or_else(|| free().find(|&own| port.sizes[own].is_none()))
            .or_else(|| free().find(|&own| own == axis && is_fixed_alike(own)))
            .or_else(|| free().find(|&own| size > 1 && is_fixed_alike(own)))
    }

    /// The value that enters the graph at its input number `index`.
    pub fn input(&self, index: usize, port: &Port) -> Result<(Value, End)> {
        let [batch, time] = if core::ptr::eq(port, self.lead) {
            [self.batch, self.time]
        } else {
            let batch = self.counterpart(port, self.batch, self.batch_size(), None);
            [batch, self.counterpart(port, self.time, self.steps(), batch)]
        };
        ensure!(time.is_some() == self.streams(), "it has no axis of time steps, which each input of a stream needs");
        let size = |axis: usize| match Some(axis) {
            axis if axis == batch => Some(self.batch_size()),
            axis if axis == time => Some(self.steps()),
            _ => port.sizes[axis],
        };
        let shape: Option<Vec<usize>> = (0..port.sizes.len()).map(size).collect();
        let shape = shape.ok_or("only its batch and time axes may be dynamic")?;
        let own = (0..shape.len()).filter(|&axis| ![batch, time].contains(&Some(axis)));
        volume(&shape)?;
        let layer =
            Layer::new(Kind::Input, &[index]).taking(&[], &sample_shape(own.map(|axis| shape[axis]).collect()))?;
        let [batch, time] = [batch, time].map(|axis| Part::whole(axis?, shape[axis?]));
        let value = Value { element: port.element, ..Value::in_order(layer, &shape, batch, time) };
        Ok((value.clone(), end(&port.name, value, Steps::From(0))?))
    }

    /// Brings a value that leaves the graph into the order and shape of the graph's output.
    pub fn output(&self, name: &str, value: &Value, inputs: &[End]) -> Result<End> {
        value.check_unpadded()?;
        let end_step = value.first_step as usize + value.time.map_or(1, |time| time.size);
        ensure!(end_step <= self.steps(), "it depends on later time steps, so it cannot stream");
        ensure!(end_step == self.steps(), "it holds neither all time steps in order nor the last one");
        let is_last = value.time.is_none() && self.steps() > 1;
        let steps = if is_last { Steps::Last } else { Steps::From(value.first_step as usize) };

        let own = (0..value.rank()).filter(|&axis| value.check_own(axis).is_ok());
        let mut dims: Vec<usize> = own.map(|axis| value.shape[axis]).collect();
        if self.batch.is_some() && self.batch_size() == 1 && dims.first() == Some(&1) {
            dims.remove(0);
        }
        if self.streams() {
            dims.retain(|&size| size > 1);
        }
        // A state that goes back in has the same type at both ends.
        let axes = end(name, value.clone(), steps)?.axes;
        let twin = inputs.iter().find(|input| inputs.len() > 1 && input.axes == axes);
        let dims = twin.map_or_else(|| sample_shape(dims), |input| input.layer.dims.clone());
        end(name, value.arranged_as(value.own(0..value.rank()), &dims)?, steps)
    }
}

/// A shape of one to three axes for the same numbers.
fn sample_shape(mut dims: Vec<usize>) -> Vec<usize> {
    if dims.len() > 3 {
        dims.retain(|&size| size > 1);
    }
    let leading = dims.len().saturating_sub(2).max(1).min(dims.len());
    [&[dims[..leading].iter().product()], &dims[leading..]].concat()
}

fn end(name: &str, value: Value, steps: Steps) -> Result<End> {
    let axis = |axis: usize| match Part::whole(axis, value.shape[axis]) {
        _ if value.check_own(axis).is_ok() => Ok(value.shape[axis].to_string()),
        whole if whole == value.batch => Ok("batch".into()),
        whole if whole == value.time => Ok("time".into()),
        _ => Err(MOVES_SAMPLES.into()),
    };
    let axes = (0..value.rank()).map(axis).collect::<Result<_>>()?;
    Ok(End { name: name.into(), axes, steps, is_integer: value.element != Element::Float, layer: value.layer })
}
