//! Cutting a batch into jobs for threads, and adding up their gradients.
//!
//! The sizes depend on the network alone, and the gradients are added in a fixed tree, so the result does not depend on
//! which thread ran what.

use super::batches::sample_len;
use super::{Graph, buffer::Buffer, tokens};
use crate::kernel::elementwise::add;
use crate::kernel::{Varying, max};
use crate::plan::memory::Totals;
use crate::{Error, Real, threads};

/// How a batch is cut up.
#[derive(Clone, Copy)]
pub struct MicroBatches {
    /// How many samples go through the network together.
    pub size: usize,
    /// How many samples a thread takes at a time. It is a multiple of `size`.
    pub job: usize,
}

/// The most jobs of one batch of training, which bounds the memory for their gradients.
const MOST_JOBS: usize = 16;

impl MicroBatches {
    /// A batch reads only the rows of an embedding that it needs, and a trainer adds up only those.
    pub const fn of<N: Graph, T>(totals: &Totals, is_training: bool) -> Self {
        /// What a table counts as at most: about the rows that a job touches.
        const TOUCHED: usize = 8 << 10;
        Self::sweeping::<N, T>(totals, is_training, N::DESCRIPTION.block - const { tokens::tables_len::<N>(TOUCHED) })
    }

    /// The sizes where each micro-batch or job goes through so many of the model's numbers.
    pub const fn sweeping<N: Graph, T>(totals: &Totals, is_training: bool, weights: usize) -> Self {
        /// What a micro-batch's activations should fit in.
        const CACHE_BYTES: usize = 256 << 10;
        /// The multiply-adds that repay waking a thread.
        const JOB: usize = 2 << 20;
        let numbers = totals.arena.per_sample + sample_len::<N::Inputs>();
        let work = N::DESCRIPTION.multiply_adds.saturating_add(numbers.saturating_mul(8));
        let work = work.saturating_mul(if is_training { 3 } else { 1 });
        // Each micro-batch reads every weight, and each job of training has a gradient to add up. Enough samples hide both.
        let weights = weights + totals.arena.shared;
        let repays_weights = weights.saturating_mul(if is_training { 192 } else { 96 }).div_ceil(work);
        let fits_cache = CACHE_BYTES / size_of::<T>() / numbers;
        let size = max(repays_weights.next_power_of_two(), 1 << max(fits_cache, 1).ilog2());
        Self { size, job: max(size, JOB.div_ceil(work).next_power_of_two()) }
    }

    /// The sizes for a batch of so many samples, which `totals` may keep in one piece.
    #[inline]
    pub fn for_batch(self, totals: &Totals, samples: usize) -> Self {
        if totals.mixes_samples {
            return Self { size: samples, job: samples };
        }
        let job = self.job.max(samples.div_ceil(MOST_JOBS));
        Self { job: if job <= self.size { self.size } else { job.next_multiple_of(self.size) }, ..self }
    }
}

/// The memory of one job. Its gradient is zeros between batches.
#[derive(Default)]
pub struct Job<Own> {
    pub gradient: Buffer,
    pub own: Own,
}

/// What a worker does for a job, given the job's number, its own memory and its gradient.
type Work<'a, T, Worker, Own> = &'a (dyn Fn(&mut Worker, usize, &mut Own, &mut [T]) + Sync);

/// Moves the first job's gradient into the second's.
type Add<'a, Own> = &'a (dyn Fn(&mut Job<Own>, &mut Job<Own>) + Sync);

/// Runs each job on one of the workers. Returns the sum of the gradients, which the caller must leave as zeros.
///
/// With `add_parts`, only what that moves is summed, and the rest stays in each job's own gradient.
pub fn run_jobs<'a, T: Real, Worker: Send, Own: Send>(
    workers: &mut [Worker],
    jobs: &'a mut [Job<Own>],
    gradient_len: usize,
    work: Work<T, Worker, Own>,
    add_parts: Option<Add<Own>>,
) -> Result<&'a mut [T], Error> {
    jobs.iter_mut().try_for_each(|job| job.gradient.reserve::<T>(gradient_len))?;
    let add_whole: Add<Own> =
        &|from, to| move_gradient::<T>(from.gradient.take(gradient_len), to.gradient.take(gradient_len));
    // A thread takes a whole branch of the tree of sums, and adds it up while it is in that thread's cache.
    let branch = (jobs.len().next_power_of_two() / workers.len().next_power_of_two()).max(1);
    threads::share(workers, jobs.chunks_mut(branch).enumerate(), |worker, (number, jobs)| {
        if let Some(add_parts) = add_parts {
            for (number, job) in (number * branch..).zip(&mut *jobs) {
                work(worker, number, &mut job.own, job.gradient.take(gradient_len));
            }
            return add_in_pairs(jobs, 1, add_parts);
        }
        // The first few gradients are a stack of sums. A pair is added as soon as it is whole, which frees one for reuse.
        let mut top = 0;
        for index in 0..jobs.len() {
            work(worker, number * branch + index, &mut jobs[index].own, jobs[top].gradient.take(gradient_len));
            let pairs = if index + 1 == jobs.len() { top } else { index.trailing_ones() as usize };
            for _ in 0..pairs {
                add_in_pairs(&mut jobs[top - 1..=top], 1, add_whole);
                top -= 1;
            }
            top += 1;
        }
    });
    add_in_pairs(jobs, branch, add_parts.unwrap_or(add_whole));
    Ok(jobs[0].gradient.take(gradient_len))
}

/// Moves the gradients of jobs that are `apart` from each other into the first, as a binary tree of sums.
fn add_in_pairs<Own>(jobs: &mut [Job<Own>], mut apart: usize, add: Add<Own>) {
    while apart < jobs.len() {
        for pair in jobs.chunks_mut(2 * apart).filter(|pair| pair.len() > apart) {
            let (left, right) = pair.split_at_mut(apart);
            add(&mut right[0], &mut left[0]);
        }
        apart *= 2;
    }
}

/// Adds one gradient to another, and leaves it as zeros.
pub fn move_gradient<T: Real>(from: &mut [T], to: &mut [T]) {
    for (from, to) in from.chunks_mut(2048).zip(to.chunks_mut(2048)) {
        add(Varying(()), from, to);
        bytemuck::fill_zeroes(from);
    }
}

/// The first `count` items, of which any that are missing are added.
#[inline]
pub fn first_of<Item: Default>(items: &mut alloc::vec::Vec<Item>, count: usize) -> &mut [Item] {
    if items.len() < count {
        items.resize_with(count, Item::default);
    }
    &mut items[..count]
}
