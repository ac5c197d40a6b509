//! Weights that PyTorch's `weight_norm` keeps as a magnitude `g` and a direction `v`. The weight is `g v / ‖v‖`.

use super::tensors::Stored;
use alloc::{format, string::String, vec, vec::Vec};

/// The names of a tensor's `g` and `v`, in `torch.nn.utils.weight_norm` and in its twin in `parametrizations`.
pub(super) fn names_of_parts(name: &str) -> [[String; 2]; 2] {
    let (layer, tensor) = name.split_at(name.rfind('.').map_or(0, |dot| dot + 1));
    [
        ["g", "v"].map(|part| format!("{name}_{part}")),
        [0, 1].map(|part| format!("{layer}parametrizations.{tensor}.original{part}")),
    ]
}

/// The weight, in f64, or what is wrong with its parts.
pub(super) fn combine(magnitude: &Stored, direction: &Stored) -> Result<Stored, String> {
    let [Some(magnitudes), Some(mut values)] = [magnitude, direction].map(Stored::floats::<f64>) else {
        return Err(format!("they hold {:?} and {:?}, not floats", magnitude.dtype, direction.dtype));
    };
    let Some(run) = run_len(&magnitude.shape, &direction.shape) else {
        return Err(format!("{:?} is not the shape of a norm of {:?}", magnitude.shape, direction.shape));
    };
    let group_of = |index: usize| index / run % magnitudes.len();
    let mut squares = vec![0.0; magnitudes.len()];
    for (index, value) in values.iter().enumerate() {
        squares[group_of(index)] += value * value;
    }
    let scales: Vec<f64> = magnitudes.iter().zip(squares).map(|(size, sum)| size / libm::sqrt(sum)).collect();
    for (index, value) in values.iter_mut().enumerate() {
        *value *= scales[group_of(index)];
    }
    Ok(Stored::of(&direction.shape, &values))
}

/// How many neighbours in the direction share a magnitude.
///
/// The magnitude has the direction's size along the axis `dim`, and 1 along the others. With no `dim` it is a scalar.
fn run_len(magnitude: &[usize], direction: &[usize]) -> Option<usize> {
    let long_axes: Vec<usize> = (0..magnitude.len()).filter(|&axis| magnitude[axis] != 1).collect();
    match long_axes[..] {
        _ if direction.contains(&0) => None,
        [] => Some(1),
        [dim] if magnitude.len() == direction.len() && magnitude[dim] == direction[dim] => {
            Some(direction[dim + 1..].iter().product())
        }
        _ => None,
    }
}
