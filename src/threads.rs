//! Sharing jobs among the cores, where the `threads` feature is on.

#[cfg(feature = "threads")]
use std::{sync::Mutex, sync::atomic::AtomicUsize, sync::atomic::Ordering::Relaxed, time::Duration, time::Instant};

/// How many threads are worth starting for so many jobs.
#[inline]
pub(crate) fn workers_for(jobs: usize) -> usize {
    #[cfg(feature = "threads")]
    if jobs > 1 {
        return rayon::current_num_threads().min(jobs);
    }
    jobs.min(1)
}

/// Runs every job on one of the `workers`, each of which has a thread. One has the caller's.
pub(crate) fn share<Worker: Send, Job>(
    workers: &mut [Worker],
    jobs: impl Iterator<Item = Job> + Send,
    work: impl Fn(&mut Worker, Job) + Sync,
) {
    #[cfg(feature = "threads")]
    if workers.len() > 1 {
        let (count, workers, jobs) = (workers.len(), Mutex::new(workers.iter_mut()), Mutex::new(jobs));
        return on_threads(count, &|| {
            let worker = next(&workers).expect("there is a worker for each thread");
            core::iter::from_fn(|| next(&jobs)).for_each(|job| work(worker, job));
        });
    }
    jobs.for_each(|job| work(&mut workers[0], job));
}

/// Runs jobs that need no memory of their thread's own.
pub(crate) fn each<Job>(jobs: impl ExactSizeIterator<Item = Job> + Send, work: impl Fn(Job) + Sync) {
    share(&mut alloc::vec![(); workers_for(jobs.len())], jobs, |(), job| work(job));
}

#[cfg(feature = "threads")]
fn next<Items: Iterator>(items: &Mutex<Items>) -> Option<Items::Item> {
    items.lock().expect("taking an item does not panic").next()
}

#[cfg(feature = "threads")]
fn on_threads(count: usize, work: &(dyn Fn() + Sync)) {
    /// Going to sleep and being woken takes about a tenth of this, so a short wait is spent awake.
    const PATIENCE: Duration = Duration::from_micros(500);
    let running = AtomicUsize::new(count - 1);
    rayon::in_place_scope(|scope| {
        for _ in 1..count {
            scope.spawn(|_| {
                work();
                running.fetch_sub(1, Relaxed);
            });
        }
        work();
        let start = Instant::now();
        while rayon::current_thread_index().is_none() && running.load(Relaxed) > 0 && start.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
    });
}
