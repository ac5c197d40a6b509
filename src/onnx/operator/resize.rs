//! `Resize`, and the `Upsample` that it replaced. Positions are computed in `f32`, as ONNX Runtime does.

use super::movement::axes;
use crate::import::array::{grown, sizes};
use crate::import::operand::Operand;
use crate::import::operation::resample::{Resampling, Term, resampled};
use crate::import::prelude::*;
use crate::onnx::node::Node;

pub const ATTRIBUTES: &str = "mode=nearest|linear|bilinear|cubic scales axes antialias=0 cubic_coeff_a exclude_outside \
    extrapolation_value keep_aspect_ratio_policy=stretch nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil \
    coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_for_nn";

/// One axis, before and after.
#[derive(Clone, Copy)]
struct Stretch {
    input: usize,
    output: usize,
    scale: f32,
}

pub fn resize(node: Node) -> Result<Operand> {
    let x = node.operand(0)?;
    let listed = axes(&node.integers("axes")?.unwrap_or_else(|| (0..x.rank() as i64).collect()), x.rank())?;
    let scales = node.optional(if node.opset() < 11 { 1 } else { 2 })?.map(|scales| scales.values.to_vec());
    let scales = scales.or(node.floats("scales")?).unwrap_or_default();
    let outputs = sizes(&node.optional(3)?.map(|sizes| sizes.integers()).unwrap_or_default())?;
    ensure!(
        [scales.len(), outputs.len()].contains(&listed.len()) && scales.len() * outputs.len() == 0,
        "it needs either a scale or a size for each axis"
    );

    let mut resamplings = Vec::new();
    for (index, &axis) in listed.iter().enumerate() {
        let input = x.shape()[axis];
        let stretch = match scales.get(index).map(|&scale| scale as f32) {
            Some(scale) => Stretch { input, output: (input as f32 * scale) as usize, scale },
            None => Stretch { input, output: outputs[index], scale: outputs[index] as f32 / input as f32 },
        };
        if stretch.scale != 1.0 {
            ensure!(grown(&[stretch.output, 4], 0)? > 0 && input > 0, "its input or its output is empty");
            // Runtimes disagree about where such corners are.
            let is_whole = scales.is_empty() || (input as f32 * stretch.scale).fract() == 0.0;
            ensure!(
                is_whole || node.text("coordinate_transformation_mode")? != b"align_corners",
                "it aligns corners that lie between pixels"
            );
            resamplings.push(Resampling { axis, terms: terms(node, stretch)? });
        }
    }
    resampled(x, &resamplings)
}

/// Where an output lies among the inputs.
fn source(mode: &[u8], Stretch { input, output, scale }: Stretch, index: f32) -> f32 {
    let centred = (index + 0.5) / scale - 0.5;
    match mode {
        b"asymmetric" => index / scale,
        b"align_corners" | b"pytorch_half_pixel" if output == 1 => 0.0,
        b"align_corners" => index * (input - 1) as f32 / (output - 1) as f32,
        b"tf_half_pixel_for_nn" => (index + 0.5) / scale,
        b"half_pixel_symmetric" => centred + input as f32 / 2.0 * (1.0 - output as f32 / (scale * input as f32)),
        _ => centred,
    }
}

/// Keys's cubic, at a distance of up to 2.
fn cubic(a: f64, distance: f64) -> f64 {
    match distance {
        ..=1.0 => ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0,
        _ => a * (((distance - 5.0) * distance + 8.0) * distance - 4.0),
    }
}

fn terms(node: Node, stretch: Stretch) -> Result<Vec<Term>> {
    let (mode, positions, rounding): (_, &[u8], &[u8]) = match node.opset() {
        ..11 => (node.text("mode")?, b"asymmetric", if stretch.scale < 1.0 { b"ceil" } else { b"floor" }),
        _ => (node.text("mode")?, node.text("coordinate_transformation_mode")?, node.text("nearest_mode")?),
    };
    let (a, excludes_outside, last) =
        (node.float("cubic_coeff_a", -0.75)?, node.flag("exclude_outside")?, (stretch.input - 1) as f64);
    let mut terms: Vec<Term> = Vec::new();
    for index in 0..stretch.output {
        let position = f64::from(source(positions, stretch, index as f32));
        let (below, inside) = (position.floor(), position.clamp(0.0, last));
        let taps = match (mode, rounding) {
            (b"linear" | b"bilinear", _) => {
                vec![(inside.floor(), 1.0 - inside.fract()), (inside.floor() + 1.0, inside.fract())]
            }
            (b"cubic", _) => {
                let counts = |tap: f64| f64::from(!excludes_outside || (0.0..=last).contains(&tap));
                [-1.0, 0.0, 1.0, 2.0]
                    .map(|offset| below + offset)
                    .map(|tap| (tap, counts(tap) * cubic(a, (tap - position).abs())))
                    .into()
            }
            (_, b"floor") => vec![(below, 1.0)],
            (_, b"ceil") => vec![(position.ceil(), 1.0)],
            (_, b"round_prefer_ceil") => vec![((position + 0.5).floor(), 1.0)],
            _ => vec![((position - 0.5).ceil(), 1.0)],
        };
        let total: f64 = taps.iter().map(|(_, weight)| weight).sum();
        terms.resize_with(taps.len(), Term::default);
        for (term, (tap, weight)) in terms.iter_mut().zip(taps) {
            term.indices.push(tap.clamp(0.0, last) as usize);
            term.weights.push(weight / total);
        }
    }
    Ok(terms)
}
