//! Runs two core modules under each binding: their start-up, the caller's invocations, then seeded calls.

use super::binding::Binding;
use super::imports::{Constants, Linkage};
use super::lockstep::Lockstep;
use super::machine::{Arguments, Call, Ending, Observation};
use super::outline::Outline;
use super::plan::{Plan, Target};
use super::report::Stop;
use super::seeded_calls::make_seeded_calls;
use super::tally::Tally;
use super::values::parse_arguments;
use super::{Error, Invoked, Options, Progress, Report, Side};
use crate::common::printable;

/// Exports that toolchains expect to be called once, before any other.
const INITIALISERS: [&str; 2] = ["_initialize", "__wasm_call_ctors"];

/// Compares two core modules.
pub(super) fn run(outlines: [&Outline<'_>; 2], options: &Options) -> Result<Report, Error> {
    options.announce(Progress::Compiling);
    let mut report = Report::default();
    match Plan::new(outlines, options) {
        Ok(plan) => {
            let run = DifferentialRun { plan: &plan, options };
            run.under_each_binding(&run.invocations()?, &mut report);
        }
        Err(stop) => stop.record_in(&mut report),
    }
    Ok(report)
}

#[derive(Clone, Copy)]
struct DifferentialRun<'a> {
    plan: &'a Plan,
    options: &'a Options,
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
                make_seeded_calls(self.plan, self.options, &prepared, fuel_used, position, &mut tally);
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
