//! Decides which calls are made on two core modules, makes them in parallel, and counts the verdicts.

use super::host::Constants;
use super::lockstep::{Lockstep, Script};
use super::machine::{Arguments, Call, Ending, Observation};
use super::outline::Outline;
use super::plan::{Plan, Target};
use super::report::{Stop, printable};
use super::terrain::Terrain;
use super::values::{Style, parse_arguments};
use super::{Error, Invoked, Options, Progress, Report, Side};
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
            let campaign = Campaign { plan: &plan, options };
            campaign.run(campaign.invocations()?, &mut report)
        }
        Err(stop) => Err(stop),
    };
    if let Err(stop) = result {
        stop.record_in(&mut report);
    }
    Ok(report)
}

#[derive(Clone, Copy)]
struct Campaign<'a> {
    plan: &'a Plan,
    options: &'a Options,
}

/// The best ending of each function's calls so far, by its indices. Better ones sort first.
type Endings = BTreeMap<[Option<u32>; 2], Ending>;

/// The calls that one part of a campaign made.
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
            Err(Stop::Obstacle(_)) => Ending::Undecided,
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

impl<'a> Campaign<'a> {
    fn export(self, name: &str) -> Option<&'a Target> {
        let label = printable(name);
        self.plan.targets.iter().find(|target| target.label == label)
    }

    /// A call that is expected to do real work, and gets the room for it.
    fn generous(self, target: &'a Target, arguments: Vec<wasmtime::Val>) -> Call<'a> {
        Call {
            target,
            arguments: Arguments::Given(arguments),
            seed: self.options.seed,
            fuel: self.options.generous_fuel(),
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
            calls.push(self.generous(target, arguments));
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
        self.plan.start.iter().chain(initialiser).map(move |target| self.generous(target, Vec::new()))
    }

    fn run(self, invocations: Vec<Call<'a>>, report: &mut Report) -> Result<(), Stop> {
        let mut tally = Tally::default();
        let result = self.prepare(&mut tally).and_then(|(prepared, fuel_used)| {
            invoke(&prepared, invocations, &mut tally)?;
            self.explore(&prepared, fuel_used, &mut tally);
            Ok(())
        });
        report.absorb(tally.into_report());
        result
    }

    /// Instances that are ready for calls, and the fuel that it took to get them so.
    fn prepare(self, tally: &mut Tally) -> Result<(Lockstep<'a>, u64), Stop> {
        let mut lockstep = Lockstep::new(self.plan, Constants::Seeded(self.options.seed))
            .or_else(|_| Lockstep::new(self.plan, Constants::Zero))?;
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
        lockstep.settle()?;
        if self.plan.start.is_some() {
            lockstep.compare_initial_state()?;
        }
        Ok((lockstep, fuel_used))
    }

    /// Makes the seeded calls. Each batch of functions starts from a copy of `prepared`.
    fn explore(self, prepared: &Lockstep<'a>, fuel_used: u64, tally: &mut Tally) {
        let Campaign { plan, options } = self;
        if options.calls_per_function == 0 {
            return;
        }
        let terrain = prepared.survey();
        let mut rng = Rng::with_seed(options.seed);
        let heaps: Vec<Arc<[u8]>> =
            (0..HEAPS.min(plan.targets.len())).map(|_| terrain.heap(&mut rng).into()).collect();
        let seeded: Vec<_> = plan.targets.iter().map(|target| (target, rng.u64(..))).collect();
        let batch_size =
            (prepared.weight() / BYTES_PER_FUNCTION).max((fuel_used / options.fuel.max(1)) as usize).max(1);
        let explorer =
            Explorer { options, origin: prepared.script().clone(), terrain: &terrain, heaps: &heaps };

        let (done, total) = (Mutex::new(0), seeded.len());
        options.announce(Progress::Running { done: 0, total });
        // Only the earliest difference is reported, so later batches need not run.
        let first_differing = AtomicUsize::new(usize::MAX);
        let run_batch = |(position, batch): (usize, &[_])| {
            let mut tally = Tally::default();
            if position < first_differing.load(Ordering::Relaxed) {
                explorer
                    .run_batch(batch, &mut tally)
                    .unwrap_or_else(|stop| stop.record_in(&mut tally.report));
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

fn invoke<'a>(prepared: &Lockstep<'a>, invocations: Vec<Call<'a>>, tally: &mut Tally) -> Result<(), Stop> {
    if invocations.is_empty() {
        return Ok(());
    }
    let mut lockstep = prepared.script().perform()?;
    for call in invocations {
        let Observation { call, outcome, ending, .. } = tally.call(&mut lockstep, call)?;
        lockstep.settle()?;
        tally.report.invoked.push(Invoked { call, outcome, decided: ending.is_verdict() });
    }
    Ok(())
}

/// Makes seeded calls.
struct Explorer<'a> {
    options: &'a Options,
    origin: Script<'a>,
    terrain: &'a Terrain,
    heaps: &'a [Arc<[u8]>],
}

impl<'a> Explorer<'a> {
    fn run_batch(&self, batch: &[(&'a Target, u64)], tally: &mut Tally) -> Result<(), Stop> {
        let mut lockstep = self.origin.perform()?;
        let calls = batch
            .iter()
            .try_for_each(|&(target, seed)| self.run_function(&mut lockstep, target, seed, tally));
        calls.and_then(|()| lockstep.settle()).map_err(|stop| self.alone(lockstep.culprit).unwrap_or(stop))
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
            if let (1, Some(scratch), Some(heap)) =
                (position % STYLES.len(), &self.terrain.scratch, rng.choice(self.heaps))
            {
                lockstep.furnish(scratch.start, Arc::clone(heap))?;
            }
            let arguments = Arguments::Seeded(style, self.terrain);
            let call = Call { target, arguments, seed: rng.u64(..), fuel, memory_limit };
            undecided += usize::from(!tally.call(lockstep, call)?.ending.is_verdict());
            if undecided == MAX_UNDECIDED {
                break;
            }
        }
        Ok(())
    }

    /// The difference that a call shows with no other call before it, which is easier to repeat.
    fn alone(&self, culprit: Option<Call<'a>>) -> Option<Stop> {
        let mut lockstep = self.origin.perform().ok()?;
        let stop = lockstep.call(culprit?).and_then(|_| lockstep.settle()).err()?;
        matches!(stop, Stop::Differs(_)).then_some(stop)
    }
}
