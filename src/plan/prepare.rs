//! Writing a prepared block from a model's. It is `const`, so that a `static` can be prepared while compiling.

use super::graph::{Node, Schedule};
use crate::Real;
use crate::kernel::fused::{Fused, Source, each, pack_bias, pack_weights};
use crate::layer::kind::Norm;
use crate::layer::{Kind, aligned};
use crate::real::{get, set};

/// Fills `to`, which holds zeros. The two lists are the nodes before and after they were [fused](super::fuse::fuse).
pub const fn prepare<T: Real>([plain, fused]: [&[Node]; 2], model: &[T], to: &mut [T]) {
    each!(index in 0, fused.len() => {
        let node = &fused[index];
        if node.block_len > 0 && !matches!(node.schedule, Schedule::Never) {
            let from = parameters(&plain[index], model);
            let to = to.split_at_mut(node.block_start).1.split_at_mut(node.block_len).0;
            match (node.fused(), node.fusion, Folded::of(&plain[index], model)) {
                (Some(it), Some(fusion), _) => {
                    let norm = if let Some(norm) = fusion.norm { Folded::of(&plain[norm], model) } else { None };
                    prepare_layer(&it, from, norm, fusion.untransposed, to);
                }
                (.., Some(norm)) => prepare_norm(&norm, to),
                _ => to.copy_from_slice(from),
            }
        }
    });
}

const fn parameters<'a, T>(node: &Node, model: &'a [T]) -> &'a [T] {
    model.split_at(node.block_start).1.split_at(node.block_len).0
}

const fn prepare_layer<T: Real>(
    it: &Fused,
    from: &[T],
    norm: Option<Folded<T>>,
    untransposed: Option<[usize; 2]>,
    to: &mut [T],
) {
    let (method, channels) = (it.method().expect("it is fused"), it.layer.channels());
    let (weights, bias) = from.split_at(aligned(it.layer.sizes.weight_count()));
    let (packed_weights, packed_bias) = to.split_at_mut(it.packed_lens()[0]);

    // The scale lies in the place of the bias until the weights have it.
    let scale = packed_bias.split_at_mut(if norm.is_some() { channels } else { 0 }).0;
    if let Some(norm) = &norm {
        each!(channel in 0, channels => { set(scale, channel, norm.scale(channel)); });
    }
    pack_weights(it, &method, Source { weights, scale, untransposed }, packed_weights);
    each!(channel in 0, scale.len() => { scale[channel] = T::ZERO; });

    each!(channel in 0, channels => {
        let mut bias = if it.layer.has_bias { get(bias, channel) } else { 0.0 };
        if let Some(norm) = &norm {
            bias = (bias - get(norm.mean, channel)) * norm.scale(channel) + norm.shift(channel);
        }
        pack_bias(it, &method, channel, bias, packed_bias);
    });
}

/// The mean stays apart from the shift. Inputs may lie so close to a large mean that folding it in would lose them.
const fn prepare_norm<T: Real>(norm: &Folded<T>, to: &mut [T]) {
    let stride = aligned(norm.mean.len());
    each!(channel in 0, norm.mean.len() => {
        to[channel] = norm.mean[channel];
        set(to, stride + channel, norm.scale(channel));
        set(to, 2 * stride + channel, norm.shift(channel));
    });
}

/// A norm as `(x - mean) scale + shift`.
struct Folded<'a, T> {
    weight: &'a [T],
    bias: &'a [T],
    mean: &'a [T],
    spread: &'a [T],
    epsilon: Option<f64>,
}

impl<'a, T: Real> Folded<'a, T> {
    const fn of(node: &Node, model: &'a [T]) -> Option<Self> {
        let (Kind::BatchNorm(norm @ Norm { epsilon, .. }) | Kind::Standardize(norm @ Norm { epsilon, .. })) = node.kind
        else {
            return None;
        };
        let [weight, bias, mean, spread] = norm.tensors(parameters(node, model));
        Some(Self { weight, bias, mean, spread, epsilon })
    }

    const fn scale(&self, channel: usize) -> f64 {
        let spread = get(self.spread, channel);
        let deviation = if let Some(epsilon) = self.epsilon { root(spread + epsilon) } else { spread };
        (if self.weight.is_empty() { 1.0 } else { get(self.weight, channel) }) / deviation
    }

    const fn shift(&self, channel: usize) -> f64 {
        if self.bias.is_empty() { 0.0 } else { get(self.bias, channel) }
    }
}

/// The square root by Newton's method, since `sqrt` is not `const`.
const fn root(x: f64) -> f64 {
    if !(x > 0.0 && x.is_finite()) {
        return if x < 0.0 { f64::NAN } else { x };
    }
    // Halving the exponent is within 7%, and each step doubles the digits that are right.
    let mut root = f64::from_bits((x.to_bits() + 1.0_f64.to_bits()) / 2);
    each!(_step in 0, 4 => { root = (root + x / root) / 2.0; });
    root
}
