//! Calls each function with seeded arguments, in parallel batches.

use super::lockstep::{Checkpoint, Lockstep};
use super::machine::{Arguments, Call};
use super::plan::{Plan, Target};
use super::report::Stop;
use super::seeded_heap::SeededHeap;
use super::tally::Tally;
use super::values::Style;
use super::{Options, Progress};
use fastrand::Rng;
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// The styles of one function's calls, repeated as needed.
const STYLES: [Style; 8] = {
    use Style::{Boundary, Mixed, Pointers, Small};
    [Small, Pointers, Pointers, Mixed, Pointers, Boundary, Mixed, Mixed]
};
/// A call without a verdict costs all its fuel, so a function is given up after this many.
const MAX_UNDECIDED: usize = 3;
/// Each function gets new instances, unless they weigh more than this. Then several share them.
const BYTES_PER_FUNCTION: usize = 2 << 20;
/// How many different seeded heaps the functions share.
const HEAPS: usize = 16;

/// Each batch of functions starts from a copy of `prepared`, whose start-up took `fuel_used`.
pub(super) fn make_seeded_calls<'a>(
    plan: &'a Plan,
    options: &'a Options,
    prepared: &Lockstep<'a>,
    fuel_used: u64,
    earlier_bindings: usize,
    tally: &mut Tally,
) {
    if options.calls_per_function == 0 {
        return;
    }
    let heap = prepared.locate_heap();
    let mut rng = Rng::with_seed(options.seed);
    let heap_contents: Vec<Arc<[u8]>> =
        (0..HEAPS.min(plan.targets.len())).map(|_| heap.contents(&mut rng).into()).collect();
    let seeded: Vec<_> = plan.targets.iter().map(|target| (target, rng.u64(..))).collect();
    let batch_size =
        (prepared.weight() / BYTES_PER_FUNCTION).max((fuel_used / options.fuel.max(1)) as usize).max(1);
    let calls = SeededCalls {
        options,
        origin: prepared.checkpoint().clone(),
        heap: &heap,
        heap_contents: &heap_contents,
    };

    let (done, total) = (earlier_bindings * seeded.len(), plan.bindings.len() * seeded.len());
    options.announce(Progress::Running { done, total });
    let done = Mutex::new(done);
    // Only the earliest difference is reported, so later batches need not run.
    let first_differing = AtomicUsize::new(usize::MAX);
    let run_batch = |(position, batch): (usize, &[_])| {
        let mut tally = Tally::default();
        if position < first_differing.load(Ordering::Relaxed) {
            calls.run_batch(batch, &mut tally).unwrap_or_else(|stop| stop.record_in(&mut tally.report));
            let mut done = done.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            *done += batch.len();
            options.announce(Progress::Running { done: *done, total });
        }
        if tally.report.difference.is_some() {
            first_differing.fetch_min(position, Ordering::Relaxed);
        }
        tally
    };
    let tallies: Vec<_> = seeded.par_chunks(batch_size).enumerate().map(run_batch).collect();
    let counted = first_differing.into_inner().saturating_add(1);
    tallies.into_iter().take(counted).for_each(|later| tally.absorb(later));
}

/// What all batches share.
struct SeededCalls<'a> {
    options: &'a Options,
    origin: Checkpoint<'a>,
    heap: &'a SeededHeap,
    heap_contents: &'a [Arc<[u8]>],
}

impl<'a> SeededCalls<'a> {
    fn run_batch(&self, batch: &[(&'a Target, u64)], tally: &mut Tally) -> Result<(), Stop> {
        let mut lockstep = self.origin.restore()?;
        let calls = batch
            .iter()
            .try_for_each(|&(target, seed)| self.run_function(&mut lockstep, target, seed, tally));
        calls
            .and_then(|()| lockstep.compare_written_state())
            .map_err(|stop| self.difference_in_isolation(lockstep.differing_call).unwrap_or(stop))
    }

    fn run_function(
        &self,
        lockstep: &mut Lockstep<'a>,
        target: &'a Target,
        seed: u64,
        tally: &mut Tally,
    ) -> Result<(), Stop> {
        let Options { fuel, memory_limit, calls_per_function, .. } = *self.options;
        let mut rng = Rng::with_seed(seed);
        let mut undecided = 0;
        for (position, &style) in STYLES.iter().cycle().take(calls_per_function as usize).enumerate() {
            // The first call sees the memory as the module left it.
            if let (1, Some(scratch), Some(contents)) =
                (position % STYLES.len(), &self.heap.scratch, rng.choice(self.heap_contents))
            {
                lockstep.seed_heap(scratch.start, Arc::clone(contents))?;
            }
            let arguments = Arguments::Seeded(style, self.heap);
            let call = Call { target, arguments, seed: rng.u64(..), fuel, memory_limit };
            undecided += usize::from(!tally.call(lockstep, call)?.ending.is_verdict());
            if undecided == MAX_UNDECIDED {
                break;
            }
        }
        Ok(())
    }

    /// The difference that a call shows with no other call before it, which is easier to repeat.
    fn difference_in_isolation(&self, differing_call: Option<Call<'a>>) -> Option<Stop> {
        let mut lockstep = self.origin.restore().ok()?;
        let stop = lockstep.call(differing_call?).and_then(|_| lockstep.compare_written_state()).err()?;
        matches!(stop, Stop::Differs(_)).then_some(stop)
    }
}
