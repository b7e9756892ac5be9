//! Divides the reads that may trap into runs: stretches with no effect or join, and one way to trap.
//!
//! ```text
//! load  load  div x  load  div 7  load    ─►    {load, load}  {div x}  {load, load}
//! ```

use super::skeleton::{failure, first_difference};
use super::{Bodies, SIDES, Stop};
use crate::budget::{Budget, OutOfSteps};
use crate::model::trace::{Trace, TrapKind, TrappingRead};
use crate::model::value::{Context, Term};
use crate::reaching::Resolver;

/// How hard to look for the constant that makes a division safe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Divisors {
    /// Through gets and casts, in O(log n).
    Direct,
    /// Through phis too, which can take an operand for each edge.
    ThroughPhis,
}

impl Bodies<'_> {
    /// Gives each trapping read the rank of its run as its context, and compares the runs of both bodies.
    pub(super) fn pair_runs(&mut self, divisors: Divisors) -> Result<(), Stop> {
        for side in SIDES {
            let (mut resolver, budget) = self.resolver(side);
            self.has_phi_divisor |= divide(&mut resolver, divisors, budget)?;
        }
        let [a, b] = [&*self.traces[0], &*self.traces[1]];
        let same = |&x: &u32, &y: &u32| {
            let (x, y) = (a.run_members[x as usize], b.run_members[y as usize]);
            (x.version, x.kind) == (y.version, y.kind)
        };
        let Some(rank) = first_difference([&a.run_starts[..], &b.run_starts[..]], same) else {
            return Ok(());
        };
        let first =
            |trace: &Trace| trace.run_starts.get(rank).map(|&first| trace.run_members[first as usize].offset);
        Err(Stop::Failed(failure([a, b], first, "what may trap is not in the same order")))
    }
}

/// Returns whether a divisor is a phi.
fn divide(resolver: &mut Resolver<'_>, divisors: Divisors, budget: &mut Budget) -> Result<bool, OutOfSteps> {
    resolver.trace.run_members.clear();
    resolver.trace.run_starts.clear();
    let (mut has_phi_divisor, mut open) = (false, None);
    for rank in 0..resolver.trace.reads.len() {
        let read @ TrappingRead { term, kind, version, .. } = resolver.trace.reads[rank];
        let mut is_safe = false;
        if kind == TrapKind::Division {
            let mut divisor = resolver.resolve(resolver.trace.application(term).operands[1], budget);
            if let Some(Term::Phi(_)) = resolver.trace.term(divisor.value) {
                has_phi_divisor = true;
                if divisors == Divisors::ThroughPhis {
                    divisor = resolver.sole_value(divisor, budget)?.unwrap_or(divisor);
                }
            }
            is_safe = resolver.trace.bits(divisor).is_some_and(|bits| bits != 0 && bits != -1);
        }
        let trace = &mut *resolver.trace;
        if !is_safe {
            if open != Some((version, kind)) {
                trace.run_starts.push(trace.run_members.len() as u32);
            }
            open = matches!(kind, TrapKind::OutOfBounds | TrapKind::Null).then_some((version, kind));
            trace.run_members.push(read);
        }
        if let Term::Apply(application) = &mut trace.terms[term.index()] {
            application.context = Context(if is_safe { 0 } else { trace.run_starts.len() as u32 });
        }
    }
    budget.spend(resolver.trace.reads.len())?;
    Ok(has_phi_divisor)
}
