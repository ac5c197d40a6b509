//! The table that describes a network.

use super::{Gradients, Graph, Model, Tape, Workspace};
use crate::layer::Description;
use crate::tensor::Counter;
use crate::{Dims, Real};
use core::fmt::{self, Display, Write};

/// Each layer's output shape, parameters and multiply-adds, and the memory needed. Print it.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape1<8> -> Shape1<2> { head: Dense<8, 2>, Softmax } }
/// println!("{}", Net::summary());
/// assert_eq!(Net::summary().network.children[0].layer.parameters, 18);
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The network and its layers.
    pub network: &'static Description,
    /// The size of a [`Model`].
    pub parameter_bytes: usize,
    /// The size of a [`Workspace`].
    pub prediction_bytes: usize,
    /// The size of a [`Tape`] and [`Gradients`].
    pub training_bytes: usize,
}

impl Summary {
    #[doc(hidden)]
    pub fn of<N: Graph, T: Real>() -> Self {
        let (parameter_bytes, prediction_bytes) = (size_of::<Model<N, T>>(), size_of::<Workspace<N, T>>());
        let training_bytes = size_of::<Tape<N, T>>() + size_of::<Gradients<N, T>>();
        Self { network: N::DESCRIPTION, parameter_bytes, prediction_bytes, training_bytes }
    }

    fn each_row(&self, row: &mut dyn FnMut([&dyn Display; 5])) {
        row([&"name", &"layer", &"output", &"parameters", &"multiply-adds"]);
        self.network.inputs.iter().for_each(|input| row([&"", &"input", input, &"", &""]));
        self.network.each_layer(&mut |path, layer, _| match layer.children {
            [] => row([
                path,
                &format_args!("{}{}", layer.name, path.input_names),
                &layer.output,
                &layer.parameters,
                &layer.multiply_adds,
            ]),
            _ => row([path, &format_args!("{}{}", layer.name, path.input_names), &layer.output, &"", &""]),
        });
        let Description { name, outputs, parameters, multiply_adds, .. } = self.network;
        row([&"total", name, &List(outputs), parameters, multiply_adds]);
    }
}

/// Shapes with commas between.
struct List(&'static [Dims]);

impl Display for List {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, dims)| write!(f, "{}{dims}", if index > 0 { ", " } else { "" }))
    }
}

/// The number of characters that `cell` prints.
fn width(cell: &dyn Display) -> usize {
    let mut counter = Counter(0);
    write!(counter, "{cell}").map_or(0, |()| counter.0)
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (mut widths, mut result) = ([0; 5], Ok(()));
        self.each_row(&mut |cells| widths = core::array::from_fn(|column| widths[column].max(width(cells[column]))));
        self.each_row(&mut |cells @ [name, layer, output, parameters, work]| {
            let [a, b, c, d, e] = core::array::from_fn(|column| widths[column] - width(cells[column]));
            let line = writeln!(
                f,
                "{name}{:a$}  {layer}{:b$}  {:c$}{output}  {:d$}{parameters}  {:e$}{work}",
                "", "", "", "", ""
            );
            result = result.and(line);
        });
        result?;
        let Self { parameter_bytes, prediction_bytes, training_bytes, .. } = self;
        write!(
            f,
            "memory: {parameter_bytes} bytes for the model, {prediction_bytes} to predict, {training_bytes} to train"
        )
    }
}
