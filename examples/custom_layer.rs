//! A layer and a loss of your own, checked against finite differences and then trained.
//!
//! `cargo run --example custom_layer`

use shapewise::layer::typed::{Backward, Forward, TypedLayer};
use shapewise::layer::{Name, Parameter};
use shapewise::prelude::*;

/// `y = sin(frequency x)`, with a learned frequency for each of `N` inputs.
struct Wave<const N: usize>;

impl<const N: usize> TypedLayer for Wave<N> {
    type Input = Shape1<N>;
    type Output = Shape1<N>;
    type Parameters = (Shape1<N>,);
    const NAME: Name = Name::new("Wave", &[N]);
    const PARAMETERS: &[Parameter] = &[Parameter::new("frequency", &[N]).filled(3.0)];

    fn forward<T: Real>(Forward { parameters: (frequency,), x, y, .. }: Forward<Self, T>) {
        *y = (frequency * x).map(T::sin);
    }

    fn backward<T: Real>(
        Backward { parameters: (frequency,), gradients: (dfrequency,), x, dy, dx, .. }: Backward<Self, T>,
    ) {
        let dangle = dy * (frequency * x).map(T::cos);
        *dx = dangle * frequency;
        *dfrequency += dangle * x;
    }
}

/// The mean of `ln(1 + error²)`, which wild targets hardly pull on.
struct Cauchy;

impl<const N: usize, T: Real> Loss<Shape1<N>, Tensor1<N, T>, T> for Cauchy {
    fn measure(&self, output: &Tensor1<N, T>, target: &Tensor1<N, T>, gradient: &mut Tensor1<N, T>) -> T {
        let error = output - target;
        *gradient = error.map(|error| (error + error) / (T::ONE + error * error)) / T::count(N);
        error.map(|error| (error * error).ln_1p()).mean()
    }
}

network! {
    struct Curve: Shape1<1> -> Shape1<1> { Dense<1, 8>, wave: Wave<8>, Dense<8, 1> }
}

fn main() -> Result<(), shapewise::Error> {
    shapewise::check_gradients::<Curve>(1)?;
    shapewise::check_loss_gradients(&Cauchy, &Tensor1::from([0.3, -2.0]), &Tensor1::from([1.0, 0.5]))?;
    println!("both backward passes agree with finite differences");

    // Points on a curve, of which every tenth is wildly wrong.
    let curve = |x: f32| (5.0 * x).sin();
    let places: Vec<_> = (0..200).map(|n| Tensor1::from([n as f32 / 100.0 - 1.0])).collect();
    let targets: Vec<_> = (0..200).map(|n| places[n].map(curve) + if n % 10 == 0 { 50.0 } else { 0.0 }).collect();

    let mut model = Curve::init(1);
    Trainer::new(Cauchy, Adam::new(0.02).cosine_decay(1400)).epochs(200).fit(&mut model, &(&places, &targets))?;
    let worst = places.iter().map(|x| (model.predict(x)[0] - curve(x[0])).abs()).fold(0.0, f32::max);
    println!("largest distance from the true curve: {worst:.3}");
    assert!(worst < 0.1, "the network did not find the curve");
    Ok(())
}
