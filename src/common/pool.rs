//! Spreads independent jobs over threads, with a result that does not depend on them.

use super::{Error, ErrorKind};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

/// More threads than this cost more to start than they could save.
const MAX_THREADS: usize = 1024;
/// The buffers that a larger job leaves behind are freed once the jobs are half its size.
const LARGE_JOB_BYTES: usize = 256 << 10;
/// A job is small if each thread has work for this many of its size.
const SMALL_JOBS_PER_THREAD: usize = 256;

/// Runs `work` in a pool of `jobs` threads, or else in the current pool.
pub(crate) fn with_threads<T: Send>(
    jobs: Option<NonZeroUsize>,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    // A thread outside the pool would hand over each of the search's thousands of batches, and sleep through it.
    let Some(jobs) = jobs else { return rayon::scope(|_| work()) };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.get().min(MAX_THREADS)).build();
    pool.map_err(|error| Error::new(ErrorKind::Threads, format!("cannot start {jobs} threads: {error}")))?
        .install(work)
}

/// Does every job, the largest first so that none is left running alone at the end. Those too small for that to matter
/// keep their order, in which their data lies. Each thread has a `State` that its jobs share. Gives the results in
/// the order of `jobs`, or the first failure in it.
pub(crate) fn largest_first<Job: Send, State: Default, T: Send>(
    jobs: impl IntoIterator<Item = Job>,
    size: impl Fn(&Job) -> usize,
    work: impl Fn(&mut State, Job) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let mut small: Vec<_> = jobs.into_iter().enumerate().map(|(rank, job)| (size(&job), rank, job)).collect();
    let (count, threads) = (small.len(), rayon::current_num_threads());
    let largest_small =
        small.iter().map(|&(size, ..)| size).sum::<usize>() / (threads * SMALL_JOBS_PER_THREAD);
    let mut large: Vec<_> = small.extract_if(.., |&mut (size, ..)| size > largest_small).collect();
    large.sort_unstable_by_key(|&(size, rank, _)| (Reverse(size), rank));
    let results: Vec<Option<T>> = std::iter::repeat_with(|| None).take(count).collect();
    let failure: Option<(usize, Error)> = None;
    let shared = Mutex::new((large.into_iter().chain(small), results, failure));

    // Hands in the result of a job, and takes the next that could still matter.
    let exchange = |done: Option<(usize, Result<T, Error>)>| {
        let (queue, results, failure) = &mut *shared.lock().ok()?;
        let first_failure = |failure: &Option<(usize, _)>| failure.as_ref().map_or(count, |&(rank, _)| rank);
        match done {
            Some((rank, Ok(result))) => results[rank] = Some(result),
            Some((rank, Err(error))) if rank < first_failure(failure) => *failure = Some((rank, error)),
            _ => {}
        }
        queue.find(|&(_, rank, _)| rank < first_failure(failure))
    };
    let drain = || {
        let mut state = State::default();
        let (mut grown_for, mut done) = (0, None);
        while let Some((size, rank, job)) = exchange(done) {
            if grown_for > LARGE_JOB_BYTES.max(2 * size) {
                (state, grown_for) = (State::default(), 0);
            }
            grown_for = grown_for.max(size);
            done = Some((rank, work(&mut state, job)));
        }
    };
    (0..threads.min(count)).into_par_iter().with_max_len(1).for_each(|_| drain());

    match shared.into_inner().expect("no job runs under the lock") {
        (.., Some((_, error))) => Err(error),
        (_, results, None) => Ok(results.into_iter().map(|result| result.expect("every job ran")).collect()),
    }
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
