//! What a user asks of an import.

use super::ends::Port;
use super::prelude::*;

/// Which part of a model to import, and for what inputs. The methods match the options of `shapewise import`.
///
/// ```no_run
/// use shapewise::onnx::Options;
///
/// let options = Options::new().shape("input", &[1, 576]).set("sr", 16000.0).output("output");
/// options.open("models/vad.onnx", "Vad")?.overwrite("src")?;
/// # Ok::<(), shapewise::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) outputs: Vec<String>,
    pub(crate) shapes: BTreeMap<String, Vec<usize>>,
    pub(crate) constants: BTreeMap<String, f64>,
    pub(crate) streams: bool,
}

impl Options {
    /// The whole model, for the shapes that it declares.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes this tensor an output, and leaves out all that no call names. It may be an inner tensor.
    pub fn output(mut self, name: impl Into<String>) -> Self {
        self.outputs.push(name.into());
        self
    }

    /// Fixes the dynamic axes of an input. `sizes` is its whole shape in the graph, the batch included.
    pub fn shape(mut self, input: impl Into<String>, sizes: &[usize]) -> Self {
        self.shapes.insert(input.into(), sizes.into());
        self
    }

    /// Makes an input of one number a constant.
    pub fn set(mut self, input: impl Into<String>, value: f64) -> Self {
        self.constants.insert(input.into(), value);
        self
    }

    /// Makes a causal network of fixed length one that takes a time step.
    pub fn stream(self) -> Self {
        Self { streams: true, ..self }
    }

    /// Refuses an option that names none of the graph's inputs.
    pub(crate) fn check_inputs(&self, inputs: &[&str]) -> Result<()> {
        match self.shapes.keys().chain(self.constants.keys()).find(|name| !inputs.contains(&name.as_str())) {
            Some(name) => Err(format!("it has no input {}; it has {}", quoted(name), listed(inputs))),
            None => Ok(()),
        }
    }

    /// Gives inputs their shapes. An axis of another input gets its size too, if the file calls it the same.
    pub(crate) fn fix_shapes(&self, ports: &mut [Port]) -> Result<()> {
        let mut labelled = BTreeMap::new();
        for port in ports.iter_mut() {
            let Some(sizes) = self.shapes.get(&port.name) else { continue };
            let fits = |(own, &size): (&Option<usize>, _)| size > 0 && own.is_none_or(|own| own == size);
            let declared = port.sizes.iter().map(|size| size.map_or("N".into(), |size| size.to_string()));
            ensure!(
                sizes.len() == port.sizes.len() && port.sizes.iter().zip(sizes).all(fits),
                "input {} has the shape [{}], which cannot be fixed as {sizes:?}",
                quoted(&port.name),
                declared.collect::<Vec<String>>().join(", ")
            );
            labelled
                .extend(port.labels.iter().cloned().zip(sizes.iter().copied()).filter(|(label, _)| !label.is_empty()));
            port.sizes = sizes.iter().copied().map(Some).collect();
        }
        for Port { sizes, labels, .. } in ports {
            sizes.iter_mut().zip(labels).for_each(|(size, label)| *size = size.or(labelled.get(label).copied()));
        }
        Ok(())
    }
}
