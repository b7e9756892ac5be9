//! Takes the divisions that cannot trap out of the runs of reads, and compares the runs of both bodies.
//!
//! ```text
//! {load}  {div 7}  {load}    ─►    {load, load}
//! ```

use super::skeleton::{failure, first_difference};
use super::{Bodies, SIDES, Side, Stop};
use crate::budget::OutOfSteps;
use crate::model::runs::Runs;
use crate::model::trace::{Trace, TrapKind};
use crate::model::value::{Context, Term, TermId};

/// How hard to look for the constant that makes a division safe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Divisors {
    /// Through gets and casts, in O(log n).
    Direct,
    /// Through phis too, which can take an operand for each edge.
    ThroughPhis,
}

impl Bodies<'_> {
    pub(super) fn pair_runs(&mut self, divisors: Divisors, spare: &mut Runs) -> Result<(), Stop> {
        for side in SIDES {
            if self.traces[side].runs.has_division {
                self.remove_safe_divisions(side, divisors, spare)?;
            }
        }
        let traces = [&*self.traces[0], &*self.traces[1]];
        let Some(rank) = first_difference(traces.map(|trace| &trace.runs.all[..]), |a, b| a.key == b.key)
        else {
            return Ok(());
        };
        let first =
            |trace: &Trace| trace.runs.all.get(rank).map(|run| trace.runs.reads[run.first as usize].offset);
        Err(Stop::Failed(failure(traces, first, "what may trap is not in the same order")))
    }

    fn remove_safe_divisions(
        &mut self,
        side: Side,
        divisors: Divisors,
        old: &mut Runs,
    ) -> Result<(), OutOfSteps> {
        old.clear();
        std::mem::swap(old, &mut self.traces[side].runs);
        for (rank, run) in old.all.iter().enumerate() {
            for read in &old.reads[old.members(rank)] {
                let is_safe =
                    run.key.1 == TrapKind::Division && self.has_safe_divisor(side, read.term, divisors)?;
                let trace = &mut *self.traces[side];
                let context = if is_safe {
                    Context::default()
                } else {
                    trace.runs.add(read.term, read.offset, run.key)
                };
                if let Term::Apply(application) = &mut trace.terms[read.term.index()] {
                    application.context = context;
                }
            }
        }
        self.budget.spend(old.reads.len())
    }

    fn has_safe_divisor(
        &mut self,
        side: Side,
        division: TermId,
        divisors: Divisors,
    ) -> Result<bool, OutOfSteps> {
        let mut divisor = self.resolve(side, self.traces[side].application(division).operands[1]);
        if let Some(Term::Phi(_)) = self.traces[side].term(divisor.value) {
            self.has_phi_divisor = true;
            if divisors == Divisors::ThroughPhis {
                let (mut resolver, budget) = self.resolver(side);
                divisor = resolver.sole_value(divisor, budget)?.unwrap_or(divisor);
            }
        }
        Ok(self.traces[side].bits(divisor).is_some_and(|bits| bits != 0 && bits != -1))
    }
}
