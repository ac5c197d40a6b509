//! The weights that a seed gives on every target. The firmware and the browser compile this file too.
//!
//! The values come from the published definitions of SplitMix64 and xoshiro256++, worked through in NumPy.

use shapewise::prelude::*;

network! {
    struct Drawn: Shape3<2, 3, 3> -> Shape1<3> { Conv<2, 3, 2, 2>, Flatten, Dense<12, 5>, Gru<5, 3> }
}

/// The FNV-1a hash of the parameters as `f64`.
fn digest<T: Real>(model: &Model<Drawn, T>) -> u64 {
    let mut state = 0xcbf2_9ce4_8422_2325_u64;
    model.visit_parameters(|value| {
        for byte in value.as_f64().to_le_bytes() {
            state = (state ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    });
    state
}

#[cfg_attr(test, test)]
pub fn initial_weights() {
    let mut model = Model::<Drawn>::new(123);
    assert_eq!(digest(&model), 0xd868_5ff4_3bf4_3b1e);
    assert_eq!(digest(&Model::<Drawn, f64>::new(123)), 0xa4d5_3e55_ad9f_e896);
    model.initialize(123, Init::Uniform);
    assert_eq!(digest(&model), 0x823d_3263_45b5_ae76);
}
