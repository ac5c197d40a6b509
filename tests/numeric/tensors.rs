//! Bare tensors, against plain loops and nalgebra.

use crate::support::{assert_close, flat, noise, samples, widen};
use proptest::prelude::*;
use shapewise::infer::Filters;
use shapewise::nalgebra::{Matrix2x3, SMatrix, SVector, Vector3};
use shapewise::prelude::*;

fn random<S: TensorShape, T: Real>(name: &str) -> Tensor<S, T> {
    samples(name, 1)[0]
}

#[test]
fn numbers_lie_in_row_major_order() {
    let mut digits = Tensor4::<2, 3, 1, 4>::from_fn(|[a, b, c, d]| (1000 * a + 100 * b + 10 * c + d) as f32);
    assert_eq!(digits[1][2][0][3], 1203.0);
    assert_eq!(digits.as_slice()[3..6], [3.0, 100.0, 101.0]);
    assert!(digits.iter().is_sorted());
    assert_eq!(*Tensor4::boxed_from_fn(|[a, b, c, d]| digits[a][b][c][d]), digits);

    for value in &mut digits {
        *value = value.min(0.0) + 7.0;
    }
    assert_eq!(digits, Tensor::filled(7.0));
    assert_eq!(<[[f64; 2]; 1]>::from(Tensor2::default()), [[0.0, 0.0]]);
}

#[test]
fn a_slice_must_have_the_right_length() {
    let values = &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0][..];
    assert_eq!(Tensor2::<2, 3>::try_from(values).unwrap()[1], [4.0, 5.0, 6.0]);
    assert_eq!(Box::<Tensor2<3, 2>>::try_from(values).unwrap()[1], [3.0, 4.0]);
    assert!(std::ptr::eq(<&Tensor1<6>>::try_from(values).unwrap().as_slice(), values));
    assert_eq!(Tensor1::<5>::try_from(values).unwrap_err().to_string(), "expected 5 numbers, found 6");
    assert!(Box::<Tensor1<7>>::try_from(values).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(32) })]

    #[test]
    #[expect(clippy::op_ref, reason = "the operators on references are under test")]
    fn operators_work_number_by_number(a in any::<[i16; 7]>(), b in prop::array::uniform7(0.5..9.0_f64), c in 0.5..9.0_f64) {
        let (x, y) = (Tensor1::from(a.map(f64::from)), Tensor1::from(b));
        let mut z = -(x + y) * &y / (&y + &y) - (c - &x) * c + c / y;
        z -= &x;
        z /= c;
        for place in 0..7 {
            let (x, y) = (x[place], y[place]);
            prop_assert_eq!(z[place], (-(x + y) * y / (y + y) - (c - x) * c + c / y - x) / c);
        }
        prop_assert_eq!(x.zip_map(&y, f64::max), Tensor1::from_fn(|[at]| x[at].max(y[at])));
    }
}

#[test]
fn argmax_takes_the_first_of_equals_or_the_first_nan() {
    assert_eq!(Tensor1::<4>::from([1.0, 3.0, 3.0, -9.0]).argmax(), 1);
    assert_eq!(Tensor1::from([1.0, 9.0, f32::NAN, f32::NAN]).argmax(), 2);
}

fn compare_with_nalgebra<const R: usize, const K: usize, const C: usize>() {
    let (a, b) = (random::<Shape2<R, K>, f32>("a"), random::<Shape2<K, C>, f32>("b"));
    let (left, right) = (
        SMatrix::<f64, R, K>::from_row_slice(&noise("a", R * K)),
        SMatrix::<f64, K, C>::from_row_slice(&noise("b", K * C)),
    );
    let (v, vector) = (random::<Shape1<K>, f32>("v"), SVector::<f64, K>::from_row_slice(&noise("v", K)));
    let check = |what, actual: &[f32], expected: &[f64]| assert_close(what, &widen(actual), expected, 1e-5);

    check("product", a.matmul(&b).as_slice(), (left * right).transpose().as_slice());
    check("matrix by vector", a.matmul(&v).as_slice(), (left * vector).as_slice());
    check("vector by matrix", v.matmul(&b).as_slice(), right.tr_mul(&vector).as_slice());
    check("transpose", a.transpose().as_slice(), left.as_slice());
    check("row sums", a.row_sums().as_slice(), left.column_sum().as_slice());
    check("column sums", a.column_sums().as_slice(), left.row_sum().as_slice());
    check("row means", a.row_means().as_slice(), left.column_mean().as_slice());
    check("column means", a.column_means().as_slice(), left.row_mean().as_slice());
    check("sum and mean", &[a.sum(), a.mean()], &[left.sum(), left.mean()]);
    check("dot", &[v.dot(&v)], &[vector.norm_squared()]);
    assert_eq!(SMatrix::from(a.map(f64::from)), left);
    assert_eq!(Tensor2::from(left), a.map(f64::from));
}

#[test]
fn products_and_sums_agree_with_nalgebra() {
    compare_with_nalgebra::<2, 3, 4>();
    compare_with_nalgebra::<1, 67, 1>();
    compare_with_nalgebra::<37, 1, 5>();
    compare_with_nalgebra::<19, 151, 83>();
}

#[test]
fn nalgebra_types_keep_their_rows_and_columns() {
    assert_eq!(Tensor2::<2, 3>::from(Matrix2x3::new(1.0, 2.0, 3.0, 4.0, 5.0, 6.0))[1], [4.0, 5.0, 6.0]);
    assert_eq!(Vector3::from(Tensor1::<3>::from(Vector3::new(1.0, 2.0, 3.0))).z, 3.0);
}

#[test]
fn a_long_sum_does_not_drift() {
    // One running total in `f32` is off by a part in a hundred here.
    let tenths = Tensor1::<1_000_003>::boxed_from_fn(|_| 0.1);
    assert!((tenths.mean() - 0.1).abs() < 1e-6);
}

#[test]
fn an_empty_axis_is_harmless() {
    let empty = Tensor2::<3, 0>::from_fn(|_| 1.0);
    assert_eq!(empty.matmul(&empty.transpose()), Tensor2::zeros());
    assert_eq!((empty.sum(), empty.row_sums()), (0.0, Tensor1::zeros()));
    assert_eq!(format!("{:?}", empty.flatten()), "Tensor1<0>[]");
}

#[test]
fn reshaping_and_joining_keep_the_order() {
    let counted = Tensor3::<2, 16, 32>::from_fn(|[a, b, c]| (512 * a + 32 * b + c) as f32);
    assert_eq!(counted.flatten(), Tensor1::<1024>::from_fn(|[place]| place as f32));
    assert_eq!(counted.flatten().sum(), 1023.0 * 512.0);
    assert_eq!(counted.reshape::<Shape2<256, 4>>()[3][1], 13.0);

    let joined = counted.concat(&Tensor3::<1, 16, 32>::filled(-1.0));
    assert_eq!((joined[1][15][31], joined[2][0][0]), (1023.0, -1.0));
    let long: Tensor1<1536> = joined.reshape();
    assert_eq!(long.as_slice(), joined.as_slice());
    assert_eq!(Tensor1::<1>::from([1.0]).concat(&Tensor1::from([2.0, 3.0])), Tensor1::from([1.0, 2.0, 3.0]));
}

fn compare_convolution<In: TensorShape, F: Filters<In, STRIDE, PAD>, const STRIDE: usize, const PAD: usize>() {
    let (x, filters, [input, output]) = (random::<In, f64>("x"), random::<F, f64>("w"), [In::DIMS, F::Convolved::DIMS]);
    let (window, mut expected) = (F::DIMS, vec![0.0; output.len()]);
    for (place, sum) in expected.iter_mut().enumerate() {
        for (tap, weight) in
            filters.as_slice().chunks(window.positions()).nth(place / output.positions()).unwrap().iter().enumerate()
        {
            let row = (place / output.width() % output.height() * STRIDE + tap / window.width() % window.height())
                .wrapping_sub(PAD);
            let column = (place % output.width() * STRIDE + tap % window.width()).wrapping_sub(PAD);
            if row < input.height() && column < input.width() {
                let channel = tap / (window.height() * window.width());
                *sum += weight * x.as_slice()[(channel * input.height() + row) * input.width() + column];
            }
        }
    }
    assert_close("convolution", &flat(&[x.convolve_with::<STRIDE, PAD, F>(&filters)]), &expected, 1e-12);
}

#[test]
fn convolution_agrees_with_a_loop() {
    compare_convolution::<Shape3<1, 100, 100>, Shape4<4, 1, 5, 5>, 4, 0>();
    compare_convolution::<Shape3<3, 7, 10>, Shape4<5, 3, 2, 3>, 2, 2>();
    compare_convolution::<Shape3<17, 9, 7>, Shape4<33, 17, 3, 3>, 1, 1>();
    compare_convolution::<Shape3<2, 1, 1024>, Shape4<1, 2, 1, 1>, 1, 0>();
}

#[test]
fn pooling_agrees_with_a_loop() {
    let x = random::<Shape3<5, 8, 11>, f32>("x");
    let window =
        |[channel, row, column]: [usize; 3]| Tensor2::<3, 3>::from_fn(|[a, b]| x[channel][2 * row + a][2 * column + b]);
    assert_eq!(x.max_pool::<3, 2>(), Tensor3::<5, 3, 5>::from_fn(|at| window(at).iter().copied().fold(-1.0, f32::max)));
    let means = Tensor3::<5, 3, 5>::from_fn(|at| window(at).mean());
    assert_close("means", &flat(&[x.avg_pool::<3, 2>()]), &flat(&[means]), 1e-5);
}

#[test]
fn tensors_print_with_their_shape() {
    let cube = Tensor3::<2, 2, 2>::from_fn(|[a, b, c]| (10 * a + 2 * b + c) as f32);
    assert_eq!(format!("{cube:?}"), "Tensor3<2, 2, 2>[[[0.0, 1.0], [2.0, 3.0]], [[10.0, 11.0], [12.0, 13.0]]]");
    assert_eq!(format!("{cube:.0}"), "[[[ 0,  1],\n  [ 2,  3]],\n\n [[10, 11],\n  [12, 13]]]");
    let vector = Tensor1::<3, f64>::from([0.25, 1e-30, f64::NAN]);
    assert_eq!(format!("{vector} {vector:.1?}"), "[0.25, 1e-30, NaN] Tensor1<3, f64>[0.2, 0.0, NaN]");
    let long = Tensor2::<2, 501>::from_fn(|[row, column]| (row * column) as f32);
    assert_eq!(format!("{long:.0}"), "[[  0,   0,   0, ...,   0,   0,   0],\n [  0,   1,   2, ..., 498, 499, 500]]");
}
