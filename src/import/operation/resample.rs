//! Making axes longer or shorter, with each output a weighted sum of a few inputs.

use crate::import::array::{Array, with_rank};
use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::import::operand::Operand;
use crate::import::prelude::*;
use crate::import::value::{Group, Part, Value};

/// How one axis is resampled: each output is the sum of one input from each term, times a weight.
pub struct Resampling {
    pub axis: usize,
    pub terms: Vec<Term>,
}

/// An index and a weight for each output.
#[derive(Default)]
pub struct Term {
    pub indices: Vec<usize>,
    pub weights: Vec<f64>,
}

/// The ways of `Upsample`.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    Nearest,
    Bilinear,
    AlignedCorners,
}

impl Resampling {
    fn len(&self) -> usize {
        self.terms[0].indices.len()
    }

    /// Whether it is `Upsample<scale>` of an axis of this size, but for the rounding of positions to `f32`.
    fn is_upsampling(&self, size: usize, scale: usize, method: Method) -> bool {
        let last = (size - 1) as f64;
        let position = |output: usize| match method {
            Method::Nearest => (output / scale) as f64,
            Method::Bilinear => ((output as f64 + 0.5) / scale as f64 - 0.5).clamp(0.0, last),
            Method::AlignedCorners => output as f64 * last / (self.len() - 1).max(1) as f64,
        };
        let own = |output: usize| {
            self.terms.iter().map(|term| term.indices[output] as f64 * term.weights[output]).sum::<f64>()
        };
        let is_close = |output| (own(output) - position(output)).abs() <= 4.0 * f64::from(f32::EPSILON) * size as f64;
        let terms = if method == Method::Nearest { 1 } else { 2 };
        self.len() == size * scale && self.terms.len() == terms && (0..self.len()).all(is_close)
    }

    fn apply(&self, operand: &Operand) -> Result<Operand> {
        let (operand, mut sum) = (operand.shared(), None::<Operand>);
        let shape = [&with_rank(&[self.len()], self.axis + 1)[..], &vec![1; operand.rank() - self.axis - 1]].concat();
        for Term { indices, weights } in &self.terms {
            let term =
                operand.selected(self.axis, indices)?.times(&Array::new(&shape, weights.iter().copied()).into())?;
            sum = Some(sum.map_or(Ok(term.clone()), |sum| sum.plus(&term))?);
        }
        sum.ok_or_else(|| "its output is empty".into())
    }
}

/// Resamples some axes, as one `Upsample` if that does the same.
pub fn resampled(operand: &Operand, axes: &[Resampling]) -> Result<Operand> {
    if let (Operand::Data(value), [first, ..]) = (operand, axes) {
        axes.iter().try_for_each(|it| value.check_own(it.axis))?;
        let scale = first.len() / value.shape[first.axis];
        let fits = |&method: &Method| axes.iter().all(|it| it.is_upsampling(value.shape[it.axis], scale, method));
        let method = [Method::Nearest, Method::Bilinear, Method::AlignedCorners].into_iter().find(fits);
        if let Some(method) = method.filter(|_| axes.len() == 2 || axes.len() == 1 && value.dims().len() < 3) {
            return Ok(upsampled(value, axes, scale, method)?.into());
        }
    }
    axes.iter().try_fold(operand.clone(), |operand, axis| axis.apply(&operand))
}

fn upsampled(value: &Value, axes: &[Resampling], scale: usize, method: Method) -> Result<Value> {
    let channels: Group =
        value.parts.iter().copied().filter(|part| axes.iter().all(|it| it.axis != part.axis)).collect();
    let groups = |shape: &[usize]| {
        let sides = axes.iter().map(|it| Part::whole(it.axis, shape[it.axis]).into_iter().collect());
        [channels.clone()].into_iter().chain(sides).collect::<Vec<Group>>()
    };
    let mut shape = value.shape.clone();
    axes.iter().for_each(|it| shape[it.axis] *= scale);
    let layer = Layer::new(Kind::Upsample, &[scale]).option(method != Method::Nearest, Kind::Bilinear, &[]).option(
        method == Method::AlignedCorners,
        Kind::AlignCorners,
        &[],
    );
    value.with_output(layer, &[&value.arranged(&groups(&value.shape))?.layer], &shape, &groups(&shape))
}
