//! Sharing jobs among the cores, where the `threads` feature is on.

/// How many threads are worth starting for so many jobs.
#[inline]
pub(crate) fn workers_for(jobs: usize) -> usize {
    #[cfg(feature = "threads")]
    if jobs > 1 {
        return rayon::current_num_threads().min(jobs);
    }
    jobs.min(1)
}

/// Runs every job on one of the `workers`, each of which has a thread. The first has the caller's.
pub(crate) fn share<Worker: Send, Job>(
    workers: &mut [Worker],
    jobs: impl Iterator<Item = Job> + Send,
    work: impl Fn(&mut Worker, Job) + Sync,
) {
    match workers {
        #[cfg(feature = "threads")]
        [first, others @ ..] if !others.is_empty() => {
            let jobs = std::sync::Mutex::new(jobs);
            let next = || jobs.lock().expect("taking a job does not panic").next();
            let drain = |worker: &mut Worker| core::iter::from_fn(next).for_each(|job| work(worker, job));
            rayon::in_place_scope(|scope| {
                others.iter_mut().for_each(|worker| scope.spawn(|_| drain(worker)));
                drain(first);
            });
        }
        _ => jobs.for_each(|job| work(&mut workers[0], job)),
    }
}
