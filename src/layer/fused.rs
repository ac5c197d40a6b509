//! The passes that the planner puts in the place of several layers, for prediction.

use super::kind::Norm;
use super::{Forward, aligned, causal, split_off};
use crate::kernel::conv::{Convolution, Geometry};
use crate::kernel::fused::{self, Buffers, Form, Fused, FusedGeometry, Linear};
use crate::kernel::gemm::{Epilogue, Operands, Piecewise};
use crate::kernel::norm::{columns::scales, scale::scale_columns};
use crate::kernel::pool::Pool;
use crate::kernel::reduce::rows::Channels;
use crate::kernel::{Fixed, Scratch, Varying};
use crate::{Real, Shape};
use core::marker::PhantomData;

/// What a layer has taken over from those behind it.
#[derive(Clone, Copy, Debug)]
pub struct Fusion {
    /// The node of a norm.
    pub norm: Option<usize>,
    pub adds_skip: bool,
    pub activation: Piecewise,
    pub coefficients: [f64; 2],
    pub pool: Option<&'static Pool>,
    /// The rows and columns of an input that is no longer transposed.
    pub untransposed: Option<[usize; 2]>,
    pub is_prepared: bool,
}

impl Fusion {
    pub const fn epilogue(&self) -> Epilogue {
        let scales = self.norm.is_some() && !self.is_prepared;
        Epilogue { scales, adds_skip: self.adds_skip, activation: self.activation }
    }

    pub const fn of(&self, layer: &Linear) -> Fused {
        Fused { layer: *layer, epilogue: self.epilogue(), pool: self.pool.copied(), is_prepared: self.is_prepared }
    }
}

/// What a fused pass needs to know, but is not compiled for.
#[derive(Clone, Copy)]
pub struct Settings {
    /// Those of the activation.
    pub coefficients: [f64; 2],
    /// A batch norm that is not folded into the weights, and where its tensors start among the parameters.
    pub norm: Option<(Norm, usize)>,
}

struct Sizes<F>(PhantomData<F>);

impl<F: FusedGeometry> Geometry for Sizes<F> {
    const CONVOLUTION: Convolution = F::FUSED.layer.sizes;
}

/// The scratch of [`forward`].
pub const fn scratch(it: &Fused) -> Scratch {
    let windows = if let Form::Causal = it.layer.form { it.layer.convolution().input_len() } else { 0 };
    let norm = if it.epilogue.scales { 2 * aligned(it.layer.channels()) } else { 0 };
    let kernel = it.scratch().aligned();
    Scratch::new(aligned(windows) + kernel.per_sample, norm + kernel.shared)
}

/// A dense layer or a convolution, with what it has taken over. A skip is its second input.
#[inline(never)]
pub fn forward<F: FusedGeometry, T: Real>(pass: Forward<T>, settings: &Settings) {
    let ((mut x, skip), Forward { parameters, y, state, mut scratch, context, .. }) = (pass.input_and_skip(), pass);
    let (weights, channels) = (parameters.block, const { F::FUSED.layer.channels() });
    let [bias_start, bias_len] = const {
        match &F::FUSED {
            it if it.is_prepared => it.packed_lens(),
            it => [aligned(it.layer.sizes.weight_count()), if it.layer.has_bias { it.layer.channels() } else { 0 }],
        }
    };
    let (bias, coefficients) = (&weights[bias_start..][..bias_len], settings.coefficients.map(T::of));
    let mut operands = Operands { bias, scale: &[], skip, coefficients };

    if const { F::FUSED.epilogue.scales }
        && let Some((norm, start)) = settings.norm
    {
        let [weight, shift, mean, variance] = norm.tensors(&weights[start..]);
        let [scale, folded_bias] = [(); 2].map(|()| split_off(&mut scratch, 1, channels));
        scales(Varying(()), weight, variance, T::of(norm.epsilon.unwrap_or(0.0)), scale);
        if bias.is_empty() {
            bytemuck::fill_zeroes(folded_bias)
        } else {
            folded_bias.copy_from_slice(bias)
        }
        scale_columns(Varying(channels), None, [mean, scale, shift], T::of(f64::NEG_INFINITY), folded_bias);
        (operands.scale, operands.bias) = (scale, folded_bias);
    }
    if const { matches!(F::FUSED.layer.form, Form::Causal) } {
        let windows = split_off(&mut scratch, context.samples, const { F::FUSED.layer.convolution().input_len() });
        causal::gather_all::<Sizes<F>, T>(x, state, &context, windows);
        x = windows;
    }
    fused::forward::<F, T>(Buffers { x, weights, operands, y, scratch });
}

/// A prepared norm that no layer has taken over. Its parameters are a centre, a scale and a shift for each channel.
#[inline(never)]
pub fn scale<In: Shape, T: Real>(pass: Forward<T>) {
    let channels = const { In::DIMS.channels() };
    let tensors = [0, 1, 2].map(|tensor| &pass.parameters.block[tensor * aligned(channels)..][..channels]);
    let floor = T::of(if pass.context.applies_relu { 0.0 } else { f64::NEG_INFINITY });
    scale_columns(Fixed::<Channels<In>>::PLAN, pass.input(), tensors, floor, pass.y);
}
