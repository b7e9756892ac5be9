//! Decides which calls are made on two core modules, makes them in parallel, and counts the verdicts.

use super::binding::Binding;
use super::imports::{Constants, Linkage};
use super::lockstep::{Checkpoint, Lockstep};
use super::machine::{Arguments, Call, Ending, Observation};
use super::outline::Outline;
use super::plan::{Plan, Target};
use super::report::Stop;
use super::seeded_heap::SeededHeap;
use super::values::{Style, parse_arguments};
use super::{Error, Invoked, Options, Progress, Report, Side};
use crate::common::printable;
use fastrand::Rng;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// Exports that toolchains expect to be called once, before any other.
const INITIALISERS: [&str; 2] = ["_initialize", "__wasm_call_ctors"];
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

/// Compares two core modules.
pub(super) fn run(outlines: [&Outline<'_>; 2], options: &Options) -> Result<Report, Error> {
    options.announce(Progress::Compiling);
    let mut report = Report::default();
    let result = match Plan::new(outlines, options) {
        Ok(plan) => {
            let run = DifferentialRun { plan: &plan, options };
            run.under_each_binding(&run.invocations()?, &mut report);
            Ok(())
        }
        Err(stop) => Err(stop),
    };
    if let Err(stop) = result {
        stop.record_in(&mut report);
    }
    Ok(report)
}

#[derive(Clone, Copy)]
struct DifferentialRun<'a> {
    plan: &'a Plan,
    options: &'a Options,
}

/// The best ending of each function's calls so far, by its indices. Better ones sort first.
type Endings = BTreeMap<[Option<u32>; 2], Ending>;

/// The calls that one part of a run made.
#[derive(Default)]
struct Tally {
    endings: Endings,
    report: Report,
}

impl Tally {
    fn call<'a>(&mut self, lockstep: &mut Lockstep<'a>, call: Call<'a>) -> Result<Observation, Stop> {
        let functions = call.target.functions;
        let result = lockstep.call(call);
        // A call that shows a difference has given its verdict.
        let ending = match &result {
            Ok(observation) => observation.ending,
            Err(Stop::Differs(_)) => Ending::Failed,
            Err(Stop::Obstacle(_) | Stop::Crash(_)) => Ending::Undecided,
        };
        self.report.calls += usize::from(ending.is_verdict());
        self.report.undecided_calls += usize::from(ending == Ending::Undecided);
        self.note(functions, ending);
        result
    }

    fn note(&mut self, functions: [Option<u32>; 2], ending: Ending) {
        let best = self.endings.entry(functions).or_insert(ending);
        *best = ending.min(*best);
    }

    fn absorb(&mut self, later: Tally) {
        later.endings.into_iter().for_each(|(functions, ending)| self.note(functions, ending));
        self.report.absorb(later.report);
    }

    fn into_report(self) -> Report {
        let count = |ending| self.endings.values().filter(|&&best| best == ending).count();
        Report {
            functions_run: self.endings.len() - count(Ending::NotCalled),
            no_verdict: count(Ending::Undecided),
            returned: count(Ending::Returned),
            uncallable: count(Ending::NotCalled),
            ..self.report
        }
    }
}

impl<'a> DifferentialRun<'a> {
    fn export(self, name: &str) -> Option<&'a Target> {
        let label = printable(name);
        self.plan.targets.iter().find(|target| target.label == label)
    }

    /// A call with the higher limits that start-up and the caller's own calls get.
    fn long_call(self, target: &'a Target, arguments: Vec<wasmtime::Val>) -> Call<'a> {
        Call {
            target,
            arguments: Arguments::Given(arguments),
            seed: self.options.seed,
            fuel: self.options.long_call_fuel(),
            memory_limit: self.options.memory_limit.saturating_mul(100),
        }
    }

    /// Those of the caller's invocations that this module exports.
    fn invocations(self) -> Result<Vec<Call<'a>>, Error> {
        let mut calls = Vec::new();
        for invocation in &self.options.invocations {
            let Some(target) = self.export(&invocation.name) else { continue };
            let signature = self.plan.signature(target, Side::First).expect("targets are exported");
            let arguments = parse_arguments(&invocation.arguments, &signature)
                .map_err(|message| Error::Invocation { name: invocation.name.clone(), message })?;
            calls.push(self.long_call(target, arguments));
        }
        Ok(calls)
    }

    /// The start function, and an initialiser unless the caller invokes one.
    fn preparations(self) -> impl Iterator<Item = Call<'a>> {
        let invoked = self.options.invocations.iter().any(|call| INITIALISERS.contains(&call.name.as_str()));
        let nullary = |target: &&Target| {
            self.plan.signature(target, Side::First).is_some_and(|ty| ty.params().len() == 0)
        };
        let initialiser =
            INITIALISERS.iter().find_map(|name| self.export(name).filter(nullary)).filter(|_| !invoked);
        self.plan.start.iter().chain(initialiser).map(move |target| self.long_call(target, Vec::new()))
    }

    fn under_each_binding(self, invocations: &[Call<'a>], report: &mut Report) {
        let mut total = Tally::default();
        for (position, binding) in self.plan.bindings.iter().enumerate() {
            let mut tally = Tally::default();
            let result = self.prepare(binding, &mut tally).and_then(|(prepared, fuel_used)| {
                invoke(&prepared, invocations, &mut tally)?;
                self.make_seeded_calls(&prepared, fuel_used, position, &mut tally);
                Ok(())
            });
            let found = &mut tally.report;
            result.unwrap_or_else(|stop| stop.record_in(found));
            found.bindings = position + 1;
            if let Some(difference) = found.difference.as_mut().filter(|_| self.plan.bindings.len() > 1) {
                difference.binding = Some(binding.describe());
            }
            if position > 0 {
                found.invoked.clear();
                found.obstacles.retain(|obstacle| !total.report.obstacles.contains(obstacle));
                for obstacle in &mut found.obstacles {
                    *obstacle = format!("where {}: {obstacle}", binding.describe());
                }
            }
            total.absorb(tally);
            if total.report.difference.is_some() {
                break;
            }
        }
        report.absorb(total.into_report());
    }

    /// Instances that are ready for calls, and the fuel that their start-up took.
    fn prepare(self, binding: &'a Binding, tally: &mut Tally) -> Result<(Lockstep<'a>, u64), Stop> {
        let link = |constants| Lockstep::new(self.plan, Linkage { binding, constants });
        let mut lockstep = link(Constants::Seeded(self.options.seed)).or_else(|_| link(Constants::Zero))?;
        // One module may have in its data what the other's start function computes.
        if self.plan.start.is_none() {
            lockstep.compare_initial_state()?;
        }
        let mut fuel_used = 0;
        for call in self.preparations() {
            let label = &call.target.label;
            let observation = tally.call(&mut lockstep, call)?;
            if observation.ending != Ending::Undecided {
                fuel_used += observation.fuel_used;
                continue;
            }
            let obstacle = format!("{label} gave {}", observation.outcome);
            if !self.plan.same_declarations {
                return Err(Stop::Obstacle(obstacle));
            }
            tally.report.obstacles.push(format!("{obstacle}; the other functions were called without it"));
        }
        lockstep.compare_written_state()?;
        if self.plan.start.is_some() {
            lockstep.compare_initial_state()?;
        }
        Ok((lockstep, fuel_used))
    }

    /// Each batch of functions starts from a copy of `prepared`.
    fn make_seeded_calls(
        self,
        prepared: &Lockstep<'a>,
        fuel_used: u64,
        earlier_bindings: usize,
        tally: &mut Tally,
    ) {
        let DifferentialRun { plan, options } = self;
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
}

fn invoke<'a>(prepared: &Lockstep<'a>, invocations: &[Call<'a>], tally: &mut Tally) -> Result<(), Stop> {
    if invocations.is_empty() {
        return Ok(());
    }
    let mut lockstep = prepared.checkpoint().restore()?;
    for call in invocations {
        let Observation { call, outcome, ending, .. } = tally.call(&mut lockstep, call.clone())?;
        lockstep.compare_written_state()?;
        tally.report.invoked.push(Invoked { call, outcome, decided: ending.is_verdict() });
    }
    Ok(())
}

/// Makes seeded calls.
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
