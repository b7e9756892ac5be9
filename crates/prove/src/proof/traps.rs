//! Takes the divisions that cannot trap out of the trapping reads, and compares the places and operators of the rest.
//!
//! ```text
//! load  div 7  load    ─►    load  load
//! ```

use super::skeleton::{failure, first_difference};
use super::{Bodies, SIDES, Side, Stop};
use crate::budget::OutOfSteps;
use crate::model::trace::{Trace, TrappingRead};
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
    pub(super) fn pair_reads(&mut self, divisors: Divisors) -> Result<(), Stop> {
        for side in SIDES {
            if self.traces[side].has_division {
                self.remove_safe_divisions(side, divisors)?;
            }
        }
        let traces = [&*self.traces[0], &*self.traces[1]];
        let reads = traces.map(|trace| &trace.reads[..]);
        let key =
            |side: Side, read: &TrappingRead| (read.version, traces[side].application(read.term).operator);
        first_difference(reads, |a, b| key(0, a) == key(1, b)).map_or(Ok(()), |rank| {
            let offset = |trace: &Trace| trace.reads.get(rank).map(|read| read.offset);
            Err(Stop::Failed(failure(traces, offset, "what may trap is not in the same order")))
        })
    }

    fn remove_safe_divisions(&mut self, side: Side, divisors: Divisors) -> Result<(), OutOfSteps> {
        let (count, mut kept) = (self.traces[side].reads.len(), 0);
        for rank in 0..count {
            let read = self.traces[side].reads[rank];
            let is_safe = read.is_division && self.has_safe_divisor(side, read.term, divisors)?;
            let trace = &mut *self.traces[side];
            trace.reads[kept] = read;
            kept += usize::from(!is_safe);
            if let Term::Apply(application) = &mut trace.terms[read.term.index()] {
                application.context = if is_safe { Context::default() } else { Context(kept as u32) };
            }
        }
        self.traces[side].reads.truncate(kept);
        self.budget.spend(count)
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
