//! The inputs and outputs of any network as plain numbers.

use shapewise::prelude::*;

/// The members of a tuple come one after another. Numbers that are missing are zeros.
pub trait Numbers: Sized {
    fn read(numbers: &mut dyn Iterator<Item = f32>) -> Self;
    fn write(&self, _numbers: &mut Vec<f32>) {}
}

impl<S: TensorShape> Numbers for Tensor<S> {
    fn read(numbers: &mut dyn Iterator<Item = f32>) -> Self {
        let mut tensor = Self::zeros();
        tensor.as_mut_slice().iter_mut().zip(numbers).for_each(|(to, from)| *to = from);
        tensor
    }

    fn write(&self, numbers: &mut Vec<f32>) {
        numbers.extend(self.as_slice());
    }
}

impl Numbers for u32 {
    fn read(numbers: &mut dyn Iterator<Item = f32>) -> Self {
        numbers.next().unwrap_or(0.0) as Self
    }
}

impl<const N: usize> Numbers for [u32; N] {
    fn read(numbers: &mut dyn Iterator<Item = f32>) -> Self {
        std::array::from_fn(|_| u32::read(numbers))
    }
}

macro_rules! tuples {
    ($only:ident) => {};
    ($first:ident $($rest:ident)+) => {
        #[allow(non_snake_case)]
        impl<$first: Numbers, $($rest: Numbers),+> Numbers for ($first, $($rest),+) {
            fn read(numbers: &mut dyn Iterator<Item = f32>) -> Self {
                ($first::read(numbers), $($rest::read(numbers)),+)
            }

            fn write(&self, numbers: &mut Vec<f32>) {
                let ($first, $($rest),+) = self;
                $first.write(numbers);
                $($rest.write(numbers);)+
            }
        }
        tuples!($($rest)+);
    };
}
tuples!(A B C D E F G H);
