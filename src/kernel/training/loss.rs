//! Losses that are the mean of a term for each number.

/// Defines a kernel for a loss that is the mean of a term for each number, from the term and its slope.
macro_rules! mean_of_terms {
    ($name:ident, |$output:ident, $target:ident, $setting:pat_param| $term_and_slope:expr) => {
        #[inline(always)]
        fn $name<S: TensorShape, T: Real>(setting: f64, output: &Tensor<S, T>, target: &Tensor<S, T>, gradient: &mut Tensor<S, T>) -> T {
            use $crate::kernel::elementwise::{Elements, TINY};
            use $crate::kernel::reduce::rows::sum_row;
            use $crate::kernel::{Fixed, Plan, Vector, kernel};

            kernel!(fn run(plan: (), setting: T, pair: [&[T]; 2], gradient: &mut [T], loss: &mut T) = terms; tiny if gradient.len() <= TINY);

            #[inline(always)]
            fn terms<V: Vector>(zero: V, _: impl Plan<()>, setting: V::Real, pair: [&[V::Real]; 2], gradient: &mut [V::Real], loss: &mut V::Real) {
                let share = V::Real::ONE / V::Real::count(gradient.len());
                *loss = share * sum_row!(zero, gradient.len(), |span| {
                    let ($output, $target, $setting) = (zero.read(pair[0], span), zero.read(pair[1], span), zero.splat(setting));
                    let (term, slope): (V, V) = $term_and_slope;
                    (slope * zero.splat(share)).write(gradient, span);
                    term
                });
            }

            let mut loss = T::ZERO;
            run(Fixed::<Elements<S>>::PLAN, T::of(setting), [output.as_slice(), target.as_slice()], gradient.as_mut_slice(), &mut loss);
            loss
        }
    };
}
pub(crate) use mean_of_terms;
