//! Inputs, which stand in for a camera and a sensor.

use shapewise::{Tensor, Tensor3, TensorShape};

/// The side of a stored picture.
pub const SIDE: usize = 28;

/// A class, and then a byte for each pixel.
pub type Sample = [u8; 1 + SIDE * SIDE];

/// Stretches a sample over the input of a network, and returns its class.
pub fn capture([class, pixels @ ..]: &Sample, input: &mut Tensor3<1, 100, 100>) -> usize {
    for (y, row) in input[0].iter_mut().enumerate() {
        for (x, value) in row.iter_mut().enumerate() {
            *value = f32::from(pixels[y * SIDE / 100 * SIDE + x * SIDE / 100]) / 255.0;
        }
    }
    usize::from(*class)
}

/// A sawtooth from -1 to 1, in any shape.
pub fn sawtooth<S: TensorShape>() -> Tensor<S> {
    let mut tensor = Tensor::zeros();
    tensor.as_mut_slice().iter_mut().enumerate().for_each(|(index, value)| *value = (index % 37) as f32 / 18.0 - 1.0);
    tensor
}
