//! Which instructions a kernel runs on, and whether it is compiled for one layer's sizes.
//!
//! | Work | Compiled | Instructions |
//! |---|---|---|
//! | Tiny: a call would cost more than the arithmetic | into its caller | the target's baseline |
//! | Small: loop overhead and short vectors matter | for the layer's sizes | AVX2 on x86, else the baseline |
//! | Small, with channels that fill AVX-512's vectors | for the layer's sizes, twice on x86 | the widest that the processor has |
//! | The rest | once, for any sizes | the widest that the processor has |
//!
//! Generic code is compiled in the user's crate, with the user's settings. A debug build therefore takes the last
//! row for everything, through a `static` that makes this crate compile it. Without SIMD every layer counts as small.

use super::vector::Vector;
use crate::Real;
use core::marker::PhantomData;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};
#[allow(unused_imports, reason = "a target without SIMD needs neither")]
use {super::vector::Register, fearless_simd::Level};

/// Whether kernels may be compiled for the sizes of a layer.
const SPECIALISES: bool = if_specialising!({ true } else { false });

/// Keeps the first block in a release build or without SIMD, and else the second. The compiler walks through all that
/// the other branch of an `if const` would call, which would be most of the time of a debug build.
#[cfg(all(debug_assertions, any(target_feature = "sse2", target_feature = "neon", target_feature = "simd128")))]
macro_rules! if_specialising {
    ($then:block else $otherwise:block) => {
        $otherwise
    };
}
#[cfg(not(all(debug_assertions, any(target_feature = "sse2", target_feature = "neon", target_feature = "simd128"))))]
macro_rules! if_specialising {
    ($then:block else $otherwise:block) => {
        $then
    };
}
pub(crate) use if_specialising;

/// A family of vector instructions. The widest that the processor has is used unless you hold it lower.
///
/// Sums are rounded differently on each, so holding two x86 machines to the same one makes a program agree bit for bit.
/// `Baseline` means other instructions on other architectures, so x86 and ARM still differ in the last digits.
///
/// ```
/// use shapewise::InstructionSet;
///
/// InstructionSet::Baseline.hold();
/// assert_eq!(InstructionSet::current(), InstructionSet::Baseline);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum InstructionSet {
    /// What the target always has: SSE2 on x86-64, NEON on aarch64, `simd128` where it is enabled, or none.
    Baseline,
    /// AVX2 with fused multiply-add.
    Avx2,
    /// AVX-512, as on Ice Lake, Zen 4 and later.
    Avx512,
}

static CEILING: AtomicU8 = AtomicU8::new(InstructionSet::Avx512 as u8);

impl InstructionSet {
    /// The instructions in use.
    pub fn current() -> Self {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        if avx512().is_some() {
            return Self::Avx512;
        } else if avx2().is_some() {
            return Self::Avx2;
        }
        Self::Baseline
    }

    /// From now on, no thread uses anything wider than this.
    pub fn hold(self) {
        CEILING.store(self as u8, Relaxed);
    }
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
#[inline(always)]
fn allowed(set: InstructionSet) -> Option<Level> {
    (set as u8 <= CEILING.load(Relaxed)).then(|| Level::try_detect().unwrap_or(Level::baseline()))
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
#[inline(always)]
fn avx512() -> Option<fearless_simd::Avx512> {
    allowed(InstructionSet::Avx512)?.as_avx512()
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
#[inline(always)]
fn avx2() -> Option<fearless_simd::Avx2> {
    allowed(InstructionSet::Avx2)?.as_avx2()
}

/// Defines `baseline` by the first condition that holds.
macro_rules! baseline {
    ($($condition:meta => $simd:ident,)*) => {
        $(
            /// The vector that needs no detection.
            #[cfg($condition)]
            #[inline(always)]
            pub fn baseline<T: Real>() -> impl Vector<Real = T> {
                Register::zero(Level::baseline().$simd().expect("the target has these instructions"))
            }
        )*
        /// The vector that needs no detection.
        #[cfg(not(any($($condition),*)))]
        #[inline(always)]
        pub fn baseline<T: Real>() -> impl Vector<Real = T> {
            super::vector::Scalar(T::ZERO)
        }
        pub const HAS_SIMD: bool = cfg!(any($($condition),*));
    };
}
baseline! {
    all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse2") => as_sse2,
    all(target_arch = "aarch64", target_feature = "neon") => as_neon,
    all(target_arch = "wasm32", target_feature = "simd128") => as_wasm_simd128,
}

/// The vector for kernels of any size, if it is wider than [`usual`].
#[inline(always)]
pub fn widest<T: Real>() -> Option<impl Vector<Real = T>> {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return avx512().map(Register::zero);
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    Some(baseline()).filter(|_| false)
}

/// The vector for small layers, if it is wider than the baseline.
#[inline(always)]
pub fn usual<T: Real>() -> Option<impl Vector<Real = T>> {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return avx2().map(Register::zero);
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    Some(baseline()).filter(|_| false)
}

/// Whether [`widest`] and [`usual`] may be wider than the baseline. Without `std` they cannot be detected.
pub const DETECTS: bool =
    cfg!(all(any(target_arch = "x86", target_arch = "x86_64"), any(feature = "std", target_feature = "avx2")));

/// The sizes that a kernel works on.
pub trait Plan<P>: Copy {
    /// The sizes, if the kernel is compiled for them alone.
    const FIXED: Option<P>;
    /// See [`Constant::WIDE`].
    const WIDE: bool = false;
    fn get(self) -> P;
}

/// Sizes that are known while compiling.
pub trait Constant<P> {
    const VALUE: P;
    /// Whether the sizes are small enough to deserve code of their own.
    const SMALL: bool;
    /// Whether that code is worth compiling for the widest vectors too.
    const WIDE: bool = false;
}

/// The plan of a [`Constant`].
pub struct Fixed<C>(PhantomData<fn() -> C>);

impl<C> Fixed<C> {
    pub const PLAN: Self = Self(PhantomData);
}

impl<C> Clone for Fixed<C> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<C> Copy for Fixed<C> {}

impl<P: Copy, C: Constant<P>> Plan<P> for Fixed<C> {
    const FIXED: Option<P> = if SPECIALISES && (C::SMALL || !HAS_SIMD) { Some(C::VALUE) } else { None };
    const WIDE: bool = C::WIDE;

    #[inline(always)]
    fn get(self) -> P {
        C::VALUE
    }
}

/// Sizes that a kernel learns when it is called.
#[derive(Clone, Copy)]
pub struct Varying<P>(pub P);

impl<P: Copy> Plan<P> for Varying<P> {
    const FIXED: Option<P> = None;

    #[inline(always)]
    fn get(self) -> P {
        self.0
    }
}

/// Declares the entry point of a kernel: `fn name(plan: Sizes, arguments) = body`.
///
/// The arguments name the number type `T`. The body is called as `body(zero, plan, arguments)`.
///
/// - `; tiny if condition` at the end inlines the kernel when the condition holds.
/// - `large` at the start compiles the `f32` version for any sizes in this crate in release builds too, which spares
///   users the time on each rebuild. Few programs use `f64`, so only those compile it.
macro_rules! kernel {
    (@when $plan:ident [] $call:expr) => {};
    (@when $plan:ident [$tiny:expr] $call:expr) => {
        if const { HAS_SIMD && $plan::FIXED.is_some() } && $tiny {
            $call
        }
    };
    (large $($declaration:tt)*) => {
        $crate::kernel::kernel!(@[not(target_os = "none")] $($declaration)*);
    };
    (
        @[$precompiled:meta] $(#[$meta:meta])*
        $vis:vis fn $name:ident($plan:ident: $sizes:ty $(, $argument:ident: $kind:ty)* $(,)?)
        = $body:expr $(; tiny if $tiny:expr)?
    ) => {
        $(#[$meta])*
        #[inline(always)]
        $vis fn $name<T: $crate::Real, P: $crate::kernel::Plan<$sizes>>($plan: P, $($argument: $kind),*) {
            use $crate::kernel::{Varying, Vector, simd::dispatch::*};

            #[inline(never)]
            fn on_baseline<T: $crate::Real>($plan: $sizes, $($argument: $kind),*) {
                $body(baseline::<T>(), Varying($plan), $($argument),*)
            }

            #[inline(never)]
            fn on_widest<T: $crate::Real>($plan: $sizes, $($argument: $kind),*) {
                if const { DETECTS } {
                    let $plan = Varying($plan);
                    if let Some(zero) = widest::<T>() {
                        return zero.outline(#[inline(always)] move |zero| $body(zero, $plan, $($argument),*));
                    } else if let Some(zero) = usual::<T>() {
                        return zero.outline(#[inline(always)] move |zero| $body(zero, $plan, $($argument),*));
                    }
                }
                on_baseline($plan, $($argument),*)
            }

            #[cfg(not($precompiled))]
            #[allow(unused_imports, reason = "a debug build needs no fallback")]
            use {on_baseline as fallback, on_widest as any_sizes};
            #[cfg($precompiled)]
            #[allow(unused_imports, reason = "a debug build needs no fallback")]
            use any_sizes as fallback;
            #[cfg($precompiled)]
            #[inline(always)]
            fn any_sizes<T: $crate::Real>($plan: $sizes, $($argument: $kind),*) {
                type Entry<T> = fn($sizes, $($kind),*);
                static SINGLE: Entry<f32> = on_widest;
                #[cfg(debug_assertions)]
                static DOUBLE: Entry<f64> = on_widest;
                let entry: &dyn core::any::Any = if const { T::IS_DOUBLE } {
                    #[cfg(not(debug_assertions))]
                    return on_widest($plan, $($argument),*);
                    #[cfg(debug_assertions)]
                    &DOUBLE
                } else {
                    &SINGLE
                };
                entry.downcast_ref::<Entry<T>>().expect("T is f32 or f64")($plan, $($argument),*)
            }

            if_specialising!({
                #[inline(always)]
                fn shared<T: $crate::Real, P: $crate::kernel::Plan<$sizes>>($plan: P, $($argument: $kind),*) {
                    any_sizes($plan.get(), $($argument),*)
                }

                #[inline(never)]
                fn fixed_on_baseline<T: $crate::Real, P: $crate::kernel::Plan<$sizes>>($plan: P, $($argument: $kind),*) {
                    $body(baseline::<T>(), $plan, $($argument),*)
                }

                #[inline(never)]
                fn fixed_on_usual<T: $crate::Real, P: $crate::kernel::Plan<$sizes>>($plan: P, $($argument: $kind),*) {
                    match usual::<T>() {
                        Some(zero) => zero.outline(#[inline(always)] move |zero| $body(zero, $plan, $($argument),*)),
                        None => fallback($plan.get(), $($argument),*),
                    }
                }

                #[inline(never)]
                fn fixed_on_widest<T: $crate::Real, P: $crate::kernel::Plan<$sizes>>($plan: P, $($argument: $kind),*) {
                    match widest::<T>() {
                        Some(zero) => zero.outline(#[inline(always)] move |zero| $body(zero, $plan, $($argument),*)),
                        None => fixed_on_usual($plan, $($argument),*),
                    }
                }

                $crate::kernel::kernel!(@when P [$($tiny)?] return $body(baseline::<T>(), $plan, $($argument),*));
                // The compiler never looks into the functions that a constant does not choose.
                let entry: fn(P, $($kind),*) = const {
                    match P::FIXED.is_some() {
                        false => shared::<T, P> as fn(P, $($kind),*),
                        // Where there are no sizes, only inlining gains from knowing the layer.
                        true if DETECTS && size_of::<$sizes>() == 0 => shared::<T, P>,
                        true if !DETECTS => fixed_on_baseline::<T, P>,
                        true if P::WIDE => fixed_on_widest::<T, P>,
                        true => fixed_on_usual::<T, P>,
                    }
                };
                entry($plan, $($argument),*)
            } else {
                $(let _is_tiny = $tiny;)?
                any_sizes($plan.get(), $($argument),*)
            })
        }
    };
    ($($declaration:tt)*) => {
        $crate::kernel::kernel!(@[all(debug_assertions, not(target_os = "none"))] $($declaration)*);
    };
}
pub(crate) use kernel;
