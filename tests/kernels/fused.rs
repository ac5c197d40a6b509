//! A layer with its epilogue and its max pool as one pass, on random sizes and on constant ones.

use crate::any_sizes::{padded, random_convolution};
use crate::layer_sizes::scratch;
use crate::naive::convolution;
use crate::naive_fused::naive_fused;
use crate::support::{Data, MILLION, narrow, noise};
use crate::{Dice, assert_on_each, instruction_sets, written};
use shapewise::__kernel::fused::{self, Buffers, Form, Fused, FusedGeometry, Linear, Method, Source};
use shapewise::__kernel::gemm::{Epilogue, Operands, Piecewise};
use shapewise::__kernel::packed::{self, Depth, Packed, Packing};
use shapewise::__kernel::{Convolution, PANEL, Pool, Slide, Varying, conv::direct};
use shapewise::Real;

const COEFFICIENTS: [f64; 2] = [0.25, 1.5];

/// Each axis of the pool is its window and its stride.
const fn pool(it: &Convolution, [rows, columns]: [[usize; 2]; 2]) -> Pool {
    let rows = Slide::new(it.rows.output(), rows[0], rows[1]);
    let columns = Slide::new(it.columns.output(), columns[0], columns[1]);
    Pool { channels: it.outputs, rows, columns, counts_padding: true }
}

/// Random numbers for a layer, and what should come of them. Weights that are packed have a scale folded in.
struct Case {
    it: Fused,
    x: Vec<f64>,
    weights: Vec<f64>,
    scale: Vec<f64>,
    bias: Vec<f64>,
    skip: Vec<f64>,
}

impl Case {
    fn new(it: Fused, samples: usize) -> Self {
        let (sizes, channels) = (it.layer.sizes, it.layer.channels());
        let lens = [sizes.input_len(), sizes.pixels() * sizes.outputs];
        let x_len = lens[usize::from(matches!(it.layer.form, Form::Transposed))];
        Self {
            it,
            x: noise("x", samples * x_len),
            weights: noise("weights", sizes.weight_count()),
            scale: noise("scale", if it.is_prepared || it.epilogue.scales { channels } else { 0 }),
            bias: noise("bias", channels),
            skip: noise("skip", if it.epilogue.adds_skip { samples * lens[1] } else { 0 }),
        }
    }

    fn expected(&self) -> Vec<f64> {
        let operands = Operands { bias: &self.bias, scale: &self.scale, skip: &self.skip, coefficients: COEFFICIENTS };
        naive_fused(&self.it, &self.x, &self.weights, operands)
    }

    /// Gives a kernel the weights and the operands. They are packed for a method if there is one, to these lengths.
    fn run<T: Real>(&self, packs: Option<(Method, [usize; 2])>, kernel: impl FnOnce(&[T], Operands<T>)) {
        let (mut weights, mut bias, scale) = (narrow::<T>(&self.stored()), narrow(&self.bias), narrow(&self.scale));
        if let Some((method, lens)) = packs {
            let [mut packed_weights, mut packed_bias] = lens.map(|len| vec![T::ZERO; len]);
            let source = Source { weights: &weights, scale: &scale, untransposed: None };
            fused::pack_weights(&self.it, &method, source, &mut packed_weights);
            for (channel, &bias) in self.bias.iter().enumerate() {
                fused::pack_bias(&self.it, &method, channel, bias, &mut packed_bias);
            }
            (weights, bias) = (packed_weights, packed_bias);
        }
        let coefficients = COEFFICIENTS.map(T::of);
        kernel(&weights, Operands { bias: &bias, scale: &scale, skip: &narrow(&self.skip), coefficients });
    }

    /// The weights as a model holds them. What follows them must not matter.
    fn stored(&self) -> Vec<f64> {
        let outputs = self.it.layer.sizes.outputs;
        let width = if let Form::Dense { is_in_panels: true } = self.it.layer.form { PANEL } else { outputs };
        let panel = |first| self.weights.chunks(outputs).flat_map(move |row| &row[first..outputs.min(first + width)]);
        (0..outputs).step_by(width).flat_map(panel).copied().chain([f64::NAN; PANEL - 1]).collect()
    }
}

fn random_layer(dice: &mut Dice) -> Fused {
    let groups = dice.size(2) * dice.size(2);
    let channels = [groups * dice.size(20), groups * dice.size(50)];
    let sizes = random_convolution(dice, channels, groups);
    let windows = [sizes.rows, sizes.columns].map(|axis| dice.size(axis.output().min(3)));
    let pool = Some(pool(&sizes, windows.map(|taps| [taps, taps + dice.size(2) - 1]))).filter(|_| windows != [1, 1]);
    let is_prepared = dice.between(0, 3) > 0;
    let epilogue = Epilogue {
        scales: !is_prepared && dice.between(0, 1) == 1,
        adds_skip: pool.is_none() && dice.between(0, 1) == 1,
        activation: [Piecewise::Identity, Piecewise::Relu, Piecewise::Clamp, Piecewise::LeakyRelu][dice.between(0, 3)],
    };
    Fused { layer: Linear { sizes, form: Form::Convolution, has_bias: true }, epilogue, pool, is_prepared }
}

#[test]
fn products_of_any_sizes_with_any_interleave() {
    for mut dice in Dice::many(900) {
        let (it, samples) = (random_layer(&mut dice), dice.size(3));
        let (sizes, run) = (it.layer.sizes, direct::runs(&it.layer.sizes).0);
        let (outputs, depth) = (sizes.group()[1], Depth { runs: sizes.fan_in() / run, run });
        let packing = match it.is_prepared {
            true => Packing::in_panels(outputs, depth, 1 << dice.between(0, run.ilog2().min(4) as usize)),
            false => Packing::in_rows(outputs, depth, sizes.groups),
        };
        let packs = (Method::Product(packing), [packing.group_stride, packing.width()].map(|len| sizes.groups * len));
        let case = Case::new(it, samples);
        let (plan, x, expected) = (Varying(it.product(packing, it.epilogue)), padded(&sizes, &case.x), case.expected());
        assert_gives!(format!("{samples} of {it:?} in {packing:?}"), expected, |T| written(expected.len(), |y| {
            case.run::<T>(it.is_prepared.then_some(packs), |weights, operands| {
                packed::multiply(plan, y.len() / sizes.outputs, &narrow(&x), weights, &operands, y);
            });
        }));
    }
}

#[test]
fn a_sum_of_a_million_products() {
    for (data, interleave) in [Data::Constant, Data::Offset].into_iter().flat_map(|data| [(data, 1), (data, 16)]) {
        let (row, column) = (data.values("a", MILLION), data.values("b", MILLION));
        let sum = row.iter().zip(&column).map(|(a, b)| a * b).sum();
        let packing = Packing::in_panels(1, Depth { runs: 1, run: MILLION }, interleave);
        let mut weights = vec![0.0; packing.group_stride];
        column.iter().enumerate().for_each(|(term, &weight)| weights[packing.places(term).0] = weight as f32);
        // Every row is the same one.
        let (plan, x) = (Varying(Packed::plain(packing, 1, [0, 1], Epilogue::NONE)), narrow(&row));
        assert_on_each(&format!("{data:?} by {interleave}"), &[sum; 7], data.product_tolerance(), &|| {
            written(7, |y| packed::multiply(plan, 7, &x, &weights, &Operands::of_bias(&[]), y))
        });
    }
}

fn forward<F: FusedGeometry, T: Real>(case: &Case, samples: usize, len: usize) -> Vec<T> {
    let it = F::FUSED;
    written(len, |y| {
        case.run(it.is_prepared.then(|| (it.method().unwrap(), it.packed_lens())), |weights, operands| {
            let scratch = &mut scratch(it.scratch(), samples);
            fused::forward::<F, T>(Buffers { x: &narrow(&case.x), weights, operands, y, scratch });
        });
    })
}

/// `method` is what the layer is here to test.
fn compare<F: FusedGeometry>(method: &str) {
    let it = F::FUSED;
    let name = match it.method().unwrap() {
        Method::Product(packing) => format!("product by {}", packing.interleave),
        Method::PacksFirst(packing) => format!("packs by {}", packing.interleave),
        Method::Winograd(tiled, _) => format!("tiles of {}", tiled.side),
        other => format!("{other:?}"),
    };
    assert_eq!(name, method);
    for samples in if it.layer.sizes.pixels() == 1 { &[1, 2, 7, 9, 150][..] } else { &[1, 3] } {
        let case = Case::new(it, *samples);
        let expected = case.expected();
        assert_gives!(format!("{samples} samples"), expected, |T| forward::<F, T>(&case, *samples, expected.len()));
    }

    // A NaN reaches each output that depends on it, even through a pool, and stays within its sample.
    let mut case = Case::new(it, 3);
    let middle = case.x.len() / 2;
    case.x[middle] = f64::NAN;
    let expected = case.expected();
    assert!(expected.iter().any(|value| value.is_nan()));
    for (set, y) in instruction_sets::on_each(|| forward::<F, f32>(&case, 3, expected.len())) {
        for (index, (actual, expected)) in y.iter().zip(&expected).enumerate() {
            let may_spread =
                index * 3 / y.len() == 1 && (method.starts_with("tiles") || matches!(it.layer.form, Form::Transposed));
            assert!(actual.is_nan() == expected.is_nan() || may_spread && actual.is_nan(), "{index} on {set:?}");
        }
    }
}

/// The settings are the stride, padding, dilation and groups.
const fn conv(channels: [usize; 2], axes: [[usize; 2]; 2], settings: [usize; 4]) -> Linear {
    Linear { sizes: convolution(channels, axes, settings), form: Form::Convolution, has_bias: true }
}

/// The sizes are those of the way back.
const fn transposed(channels: [usize; 2], axes: [[usize; 2]; 2], settings: [usize; 4]) -> Linear {
    Linear { form: Form::Transposed, ..conv(channels, axes, settings) }
}

const fn dense(sizes: [usize; 2], is_in_panels: bool) -> Linear {
    Linear::dense(sizes, 1, is_in_panels, true)
}

macro_rules! layers {
    ($($test:ident: $is_prepared:literal, $layer:expr, [$($step:ident)*] $activation:ident $(pool $windows:expr)?, $method:literal;)*) => {$(
        #[test]
        fn $test() {
            struct Layers;
            impl FusedGeometry for Layers {
                const FUSED: Fused = Fused {
                    layer: $layer,
                    epilogue: Epilogue { activation: Piecewise::$activation, ..Epilogue { $($step: true,)* ..Epilogue::NONE } },
                    pool: [$(Some(pool(&$layer.sizes, $windows)),)? None][0],
                    is_prepared: $is_prepared,
                };
            }
            compare::<Layers>($method);
        }
    )*};
}

// Whether it is prepared; the layer; its epilogue and pool; the method.
layers! {
    own_strided_to_3: false, conv([1, 3], [[61, 5], [91, 5]], [4, 0, 1, 1]), [scales] Identity pool [[2, 2]; 2], "packs by 4";
    own_padded_to_7: false, conv([3, 7], [[21, 3], [23, 3]], [1, 1, 1, 1]), [] Relu pool [[2, 2]; 2], "packs by 4";
    own_odd_window_to_35: false, conv([2, 35], [[17, 2], [12, 3]], [1, 0, 1, 1]), [scales] Clamp pool [[3, 3]; 2], "product by 1";
    own_panels: false, dense([293, 47], true), [adds_skip] LeakyRelu, "Panels";
    own_tiles: false, conv([17, 33], [[17, 3], [19, 3]], [1, 0, 1, 1]), [scales] Relu pool [[2, 2]; 2], "tiles of 2";
    own_depthwise: false, conv([37, 37], [[7, 3], [9, 3]], [1, 1, 1, 37]), [scales adds_skip] Clamp, "Depthwise";
    dense_to_1: true, dense([301, 1], false), [] Identity, "product by 16";
    dense_to_10: true, dense([85, 10], false), [adds_skip] Relu, "product by 4";
    dense_to_157: true, dense([90, 157], true), [] Relu, "product by 1";
    dilated_signal_to_2: true, conv([21, 2], [[1, 1], [131, 3]], [1, 0, 2, 1]), [] Relu pool [[1, 1], [4, 4]], "product by 8";
    grouped_to_24: true, conv([14, 48], [[9, 3], [10, 2]], [2, 1, 1, 2]), [adds_skip] LeakyRelu, "product by 2";
    large_tiles: true, conv([19, 21], [[23, 3], [14, 3]], [1, 1, 1, 1]), [adds_skip] Relu, "tiles of 4";
    large_tiles_pooled: true, conv([16, 32], [[17, 3], [21, 3]], [1, 0, 1, 1]), [] Relu pool [[2, 2]; 2], "tiles of 4";
    small_tiles: true, conv([70, 47], [[5, 3], [6, 3]], [1, 1, 1, 1]), [] Identity, "tiles of 2";
    narrow_depthwise: true, conv([3, 3], [[12, 5], [33, 3]], [1, 2, 2, 3]), [] Relu, "Depthwise";
    transposed_cropped: true, transposed([5, 9], [[10, 4], [13, 3]], [2, 1, 1, 1]), [] Relu, "product by 2";
}
