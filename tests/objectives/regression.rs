//! The mean absolute error and R² of an evaluation, and plain numbers as targets.

use crate::on_any_threads;
use crate::support::{assert_close, flat, noise, samples, tensors};
use shapewise::prelude::*;

network! {
    struct Three: Shape1<3> -> Shape1<3> { Identity }
    struct One: Shape1<1> -> Shape1<1> { Dense<1, 1> }
}

/// The mean absolute error and R² of rows of three predictions.
fn measure(predicted: &[f64], right: &[f64]) -> [Option<f64>; 2] {
    let data = (tensors::<Shape1<3>, f64>(predicted), tensors::<Shape1<3>, f64>(right));
    let trainer = || Trainer::new(Huber::new(0.1), Sgd::new(0.1));
    let evaluation = on_any_threads(|| trainer().evaluate(&Model::<Three, f64>::new(0), &data).unwrap());
    assert_eq!(evaluation.accuracy, None);
    [evaluation.mean_absolute_error, evaluation.r_squared]
}

#[test]
fn they_are_those_of_two_passes_at_any_offset() {
    // Enough for several jobs. Each column has its own scale, and a trend, so that the jobs' means differ.
    const ROWS: usize = 40_001;
    let trend = |(index, value): (usize, &f64)| (1 + index % 3) as f64 * (value + (index / 4096) as f64 / 16.0);
    let right: Vec<_> = noise("right", 3 * ROWS).iter().enumerate().map(trend).collect();
    let errors = noise("error", 3 * ROWS);
    let r_squared = |column: usize| {
        let [right, errors] = [&right, &errors].map(|values| values[column..].iter().step_by(3));
        let mean = right.clone().sum::<f64>() / ROWS as f64;
        1.0 - errors.map(|error| error * error).sum::<f64>() / right.map(|value| (value - mean).powi(2)).sum::<f64>()
    };
    let absolute = errors.iter().map(|error| error.abs()).sum::<f64>() / errors.len() as f64;
    let expected = [absolute, (0..3).map(r_squared).sum::<f64>() / 3.0];

    // All of these sums are exact.
    for offset in [0.0, 5e8] {
        let right: Vec<_> = right.iter().map(|value| offset + value).collect();
        let predicted: Vec<_> = right.iter().zip(&errors).map(|(right, error)| right + error).collect();
        assert_close("measures", &measure(&predicted, &right).map(Option::unwrap), &expected, 1e-6);
    }
}

#[test]
fn constant_targets_and_a_lone_sample_are_as_in_scikit_learn() {
    let (right, predicted) = ([0.1, 0.1, 1.0, 0.1, 0.1, 3.0], [0.1, 0.1, 3.0, 0.1, 2.1, 1.0]);
    assert_close("measures", &measure(&predicted, &right).map(Option::unwrap), &[1.0, (1.0 + 0.0 - 3.0) / 3.0], 1e-12);
    assert_eq!(measure(&[1.0, 2.0, 3.0], &[1.0, 2.0, 6.0]), [Some(1.0), None]);
}

#[test]
fn they_come_from_the_first_output_that_is_quantities() {
    network! { struct Both: (x: Shape1<2>) -> (class: Shape1<2>, size: Shape1<1>) { class: Identity(x), size: Slice<1, 2>(x) } }
    let data = [(Tensor1::from([0.0, 1.0]), (1, 0.0)), (Tensor1::from([9.0, 4.0]), (1, 4.0))];
    let evaluation =
        Trainer::new((CrossEntropy, Scaled(3.0, Mse)), Sgd::new(0.1)).evaluate(&Both::init(1), &data).unwrap();
    assert_eq!(
        [evaluation.accuracy, evaluation.mean_absolute_error, evaluation.r_squared],
        [0.5, 0.5, 0.875].map(Some)
    );

    let classes =
        Trainer::new(CrossEntropy, Sgd::new(0.1)).evaluate(&Three::init(1), &[(Tensor1::zeros(), 0); 2]).unwrap();
    assert_eq!([classes.mean_absolute_error, classes.r_squared], [None; 2]);
}

#[test]
fn a_plain_number_is_a_tensor_of_one() {
    fn compare(loss: impl Loss<Shape1<1>, f32> + Loss<Shape1<1>, Tensor1<1>> + Copy) {
        let inputs = samples::<Shape1<1>, f32>("x", 9);
        let numbers: Vec<f32> = flat(&inputs).iter().map(|x| (0.5 + 0.4 * x) as f32).collect();
        let tensors: Vec<_> = numbers.iter().map(|&number| Tensor1::from([number])).collect();
        let trainer = || Trainer::new(loss, Sgd::new(0.3)).batch(4).epochs(2);
        let (mut a, mut b) = (One::init(1), One::init(1));
        assert_eq!(
            trainer().fit(&mut a, &(&inputs, &numbers)).unwrap(),
            trainer().fit(&mut b, &(&inputs, &tensors)).unwrap()
        );
        assert_eq!(
            trainer().evaluate(&a, &(&inputs, &numbers)).unwrap(),
            trainer().evaluate(&b, &(&inputs, &tensors)).unwrap()
        );
        assert!(a == b && a != One::init(1));
    }
    compare(Mse);
    compare(BinaryCrossEntropy);
    assert_eq!(Mae.loss_and_gradient(&Tensor1::from([5.0]), &2.0).0, 3.0);
    assert!(Loss::<Shape1<1>, f32>::check(&Huber::new(0.0), &1.0).is_err());
    assert!(Loss::<Shape1<1>, f32>::check(&BinaryCrossEntropy, &1.5).is_err());
}
