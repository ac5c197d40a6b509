//! Trying each way to read a graph's inputs, until one gives a network.

use super::graph::Graph;
use super::job::{Failure, Job, Outcome, Translation, VARIES, is_about_reading};
use super::walk::Fault;
use super::{ports, proto};
use crate::import::ends::{Port, Reading};
use crate::import::network::Network;
use crate::import::options::Options;
use crate::import::prelude::*;
use crate::import::value::MIXES_SAMPLES;

pub fn translate(graph: &Graph, options: &Options) -> Result<Translation> {
    options.check_inputs(&graph.inputs.iter().map(|port| port.name.as_str()).collect::<Vec<_>>())?;
    let (outputs, left_out) = ports::outputs(graph, options)?;
    let job = Job::new(graph, options, &outputs)?;
    let Failure { faults, alternative } = match search(&job)? {
        Ok((network, notes)) => return Ok((network, [left_out, notes].concat())),
        Err(failure) => failure,
    };
    let is_about_axes = faults.iter().any(|fault| is_about_reading(fault) || fault.1.ends_with("cannot stream"));
    let mut text =
        faults.into_iter().fold("it cannot be imported:".to_string(), |text, (_, line)| text + "\n  " + &line);
    let works =
        |outputs: &Vec<&str>| Job::new(graph, options, outputs).is_ok_and(|job| matches!(search(&job), Ok(Ok(_))));
    let shapes: Vec<String> = job.ports.iter().filter_map(|port| port.advice(is_about_axes)).collect();
    if let Some(outputs) = alternative.filter(works) {
        let arguments: Vec<String> = outputs.iter().map(|name| format!("--output {}", argument(name))).collect();
        text += &format!("\nwhat comes before that can be imported, with `{}`", arguments.join(" "));
    }
    if !shapes.is_empty() {
        text += &format!("\nit has dynamic axes, which `{}` fixes, with a size for each N", shapes.join(" "));
    }
    Err(text)
}

/// The first reading that works, or the failure of the one that got the furthest.
fn search<'a>(job: &Job<'a>) -> Outcome<'a, Translation> {
    let is_recurrent = job.is_recurrent();
    let readings = Reading::candidates(&job.ports, is_recurrent, job.must_stream);
    let mut search = Search { job, furthest: Failure::default(), mixes_samples: false };
    if let Some(translation) = search.first_of(&readings, &job.ports)? {
        return Ok(Ok(translation));
    }

    // Many graphs declare a dynamic batch and work only on one sample. One that mixes samples is another matter.
    let of_one = readings.iter().filter_map(|reading| reading.with_one_sample(is_recurrent));
    let of_one: Vec<Reading> = of_one.filter(|_| !search.mixes_samples).collect();
    if let Some((network, mut notes)) = search.first_of(&of_one, &job.ports)? {
        notes.push("The graph's dynamic batch is taken as 1, since it does not keep its samples apart.".into());
        return Ok(Ok((network, notes)));
    }

    // A graph that is given its state can take a sequence of any length one step at a time.
    let is_forward =
        |node: &&proto::Node| node.attributes.iter().all(|it| it.name != "direction" || it.text == b"forward");
    let is_dynamic = job.ports.iter().any(|port| port.sizes.contains(&None));
    if is_recurrent && is_dynamic && !job.must_stream && job.ports.len() > 1 && job.nodes.iter().all(is_forward) {
        let one_step: Vec<Port> = job.ports.iter().map(Port::with_ones).collect();
        let found = search.first_of(&Reading::candidates(&one_step, false, false)[..1], &one_step)?;
        if let Some((network, mut notes)) = found.filter(|(network, _)| hands_on_state(network)) {
            notes.push(
                "The graph's dynamic axes are taken as 1, since it is given its state and returns the next.".into(),
            );
            return Ok(Ok((network, notes)));
        }
    }
    const NO_STREAM: &str = "none of its layers remembers earlier time steps, so it has nothing to stream";
    Ok(Err(if search.furthest.faults.is_empty() { Failure::of(0, NO_STREAM.into()) } else { search.furthest }))
}

/// Whether an output has the shape of an input after the first.
fn hands_on_state(network: &Network) -> bool {
    let mut later = network.inputs[1..].iter();
    later.any(|input| network.outputs.iter().any(|output| output.ends[0].axes == input.ends[0].axes))
}

struct Search<'a, 'job> {
    job: &'job Job<'a>,
    furthest: Failure<'a>,
    /// Whether a sample's result was found to depend on the other samples of a dynamic batch.
    mixes_samples: bool,
}

impl Search<'_, '_> {
    /// A stream that remembers nothing is the last resort, since its time axis may well be a batch.
    fn first_of(&mut self, readings: &[Reading], ports: &[Port]) -> Result<Option<Translation>> {
        let mut last_resort = None;
        for &reading in readings {
            match self.job.checked(reading, ports)? {
                Ok(found) if reading.streams() && !found.0.has_state() => last_resort = last_resort.or(Some(found)),
                Ok(found) => return Ok(Some(found)),
                Err(failure) => {
                    let is_mixing = |(_, line): &Fault| line.ends_with(MIXES_SAMPLES) || line.ends_with(VARIES);
                    self.mixes_samples |=
                        !reading.streams() && reading.has_dynamic_batch() && failure.faults.iter().any(is_mixing);
                    if failure.progress() > self.furthest.progress() {
                        self.furthest = failure;
                    }
                }
            }
        }
        Ok(last_resort)
    }
}
