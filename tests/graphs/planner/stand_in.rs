//! What a fused node should do, worked out from the model's own numbers. The kernels have tests of their own.

use crate::naive::transposed;
use crate::naive_fused::naive_fused;
use shapewise::__kernel::gemm::Operands;
use shapewise::__plan::graph::Node;
use shapewise::__private::Kind;
use shapewise::layer::Forward;
use std::cell::RefCell;

type Work = Box<dyn Fn(&[f64], &[f64]) -> Vec<f64>>;

thread_local! {
    /// That of the node that is about to run, given its input and its skip. A step takes a plain function.
    static WORK: RefCell<Option<Work>> = const { RefCell::new(None) };
}

pub fn forward(pass: Forward<f64>) {
    let (x, skip) = pass.input_and_skip();
    let y = WORK.with_borrow(|work| work.as_ref().unwrap()(if x.is_empty() { pass.y } else { x }, skip));
    pass.y.copy_from_slice(&y);
}

/// Gets ready for one node.
pub fn enter(nodes: &[Node], unfused: &[Node], index: usize, model: &[f64]) {
    let node = nodes[index];
    if let Kind::Scale = node.kind {
        let (norm, floor) = (affine(&unfused[index], model), if node.applies_relu { 0.0 } else { f64::MIN });
        let scaled = move |x: &[f64], _: &[f64]| {
            x.iter().zip(norm.iter().cycle()).map(|(x, [scale, shift])| (x * scale + shift).max(floor)).collect()
        };
        return WORK.set(Some(Box::new(scaled)));
    }
    let (Some(it), Some(fusion)) = (node.fused(), node.fusion) else { return };
    let (own, count) = (&model[unfused[index].block_start..], it.layer.sizes.weight_count());
    let norm = fusion.norm.map_or(vec![[1.0, 0.0]; it.layer.channels()], |norm| affine(&unfused[norm], model));
    let own_bias = |channel: usize| if it.layer.has_bias { own[count.next_multiple_of(16) + channel] } else { 0.0 };
    let (scale, bias): (Vec<_>, Vec<_>) =
        norm.iter().enumerate().map(|(channel, [scale, shift])| (*scale, own_bias(channel) * scale + shift)).unzip();
    let weights = own[..count].to_vec();
    WORK.set(Some(Box::new(move |x, skip| {
        let x = fusion.untransposed.map_or(x.to_vec(), |size| transposed(x, size));
        naive_fused(&it, &x, &weights, Operands { scale: &scale, bias: &bias, skip, coefficients: fusion.coefficients })
    })));
}

/// The scale and the shift of each channel of a norm. Each of its tensors takes 16 numbers here.
fn affine(node: &Node, model: &[f64]) -> Vec<[f64; 2]> {
    let (Kind::BatchNorm(norm) | Kind::Standardize(norm)) = node.kind else { unreachable!() };
    let of_channel = |channel: usize| {
        let tensor = |index: usize| model[node.block_start + 16 * index + channel];
        let [weight, bias, mean, spread] =
            if norm.is_affine { [0, 1, 2, 3].map(tensor) } else { [1.0, 0.0, tensor(0), tensor(1)] };
        let scale = weight / norm.epsilon.map_or(spread, |epsilon| (spread + epsilon).sqrt());
        [scale, bias - mean * scale]
    };
    (0..norm.channels).map(of_channel).collect()
}
