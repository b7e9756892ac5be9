//! Spreads independent jobs over threads, with a result that does not depend on them.

use super::{Error, ErrorKind};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

/// More threads than this cost more to start than they could save.
const MAX_THREADS: usize = 1024;
/// The buffers that a larger job leaves behind are freed once the jobs are half its size.
const LARGE_JOB_BYTES: usize = 64 << 10;

/// Runs `work` in a pool of `jobs` threads, or else in the current pool.
pub(crate) fn with_threads<T: Send>(
    jobs: Option<NonZeroUsize>,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    let Some(jobs) = jobs else { return work() };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.get().min(MAX_THREADS)).build();
    pool.map_err(|error| Error::new(ErrorKind::Threads, format!("cannot start {jobs} threads: {error}")))?
        .install(work)
}

/// Does every job, the largest first so that none is left running alone at the end. Each thread has
/// a `State` that its jobs share. Gives the results in the order of `jobs`, or the first failure in it.
pub(crate) fn largest_first<Job: Send, State: Default, T: Send + Sync>(
    jobs: impl IntoIterator<Item = Job>,
    size: impl Fn(&Job) -> usize,
    work: impl Fn(&mut State, Job) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let mut queue: Vec<_> = jobs.into_iter().enumerate().map(|(rank, job)| (size(&job), rank, job)).collect();
    queue.sort_unstable_by_key(|&(size, rank, _)| (size, Reverse(rank)));
    let results: Vec<OnceLock<Result<T, Error>>> = queue.iter().map(|_| OnceLock::new()).collect();
    let queue = Mutex::new(queue);
    let next = || queue.lock().ok()?.pop();
    let first_failure = AtomicUsize::new(usize::MAX);

    let drain = || {
        let mut state = State::default();
        let mut grown_for = 0;
        while let Some((size, rank, job)) = next() {
            if grown_for > LARGE_JOB_BYTES.max(2 * size) {
                (state, grown_for) = (State::default(), 0);
            }
            grown_for = grown_for.max(size);
            if rank < first_failure.load(Relaxed)
                && results[rank].get_or_init(|| work(&mut state, job)).is_err()
            {
                first_failure.fetch_min(rank, Relaxed);
            }
        }
    };
    (0..rayon::current_num_threads().min(results.len()))
        .into_par_iter()
        .with_max_len(1)
        .for_each(|_| drain());

    // Only jobs after a failure are skipped, and collecting stops before it reaches them.
    results.into_iter().map_while(OnceLock::into_inner).collect()
}

/// Turns a panic into its message. The caller must discard whatever `work` was changing.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        format!("internal error: {}", text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("panic"))
    })
}

/// The same for work on `buffers`, which a panic resets. A bug that one function provokes should not cost the others.
pub(crate) fn guarded<B: Default, T>(buffers: &mut B, work: impl FnOnce(&mut B) -> T) -> Result<T, String> {
    catch_panic(|| work(buffers)).inspect_err(|_| *buffers = B::default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_the_largest_first_and_answers_in_the_given_order() {
        let started = Mutex::new(Vec::new());
        let note = |(): &mut (), job: usize| {
            started.lock().unwrap().push(job);
            Ok(job * 10)
        };
        let results = with_threads(NonZeroUsize::new(1), || largest_first([2, 9, 4], |&job| job, note));
        assert_eq!(results.unwrap(), [20, 90, 40]);
        assert_eq!(*started.lock().unwrap(), [9, 4, 2]);
    }

    #[test]
    fn reports_the_earliest_failure_though_a_later_one_runs_first() {
        let fail_odd = |(): &mut (), job: usize| match job % 2 {
            0 => Ok(job),
            _ => Err(Error::new(ErrorKind::Invalid, job)),
        };
        assert_eq!(largest_first([2, 3, 4, 9], |&job| job, fail_odd).unwrap_err().message(), "3");
    }
}
