//! Divides the reads that may trap into runs: stretches with no anchor or join, and one way to trap.
//!
//! ```text
//! load  load  div x  load  div 7  load    ─►    {load, load}  {div x}  {load, load}
//! ```

use crate::equality::View;
use crate::trace::{Context, Form, TermId, Trace, TrapKind};
use crate::{Budget, Obstacle};
use std::collections::HashSet;

pub(super) fn divide(trace: &mut Trace, budget: &mut Budget) -> Result<(), Obstacle> {
    let mut hazards = std::mem::take(&mut trace.hazards);
    hazards.retain(|hazard| match trace.term(hazard.term).form {
        Form::Apply { operands, .. } if hazard.kind == TrapKind::Division => {
            !is_safe_divisor(trace, trace.list(operands)[1], budget)
        }
        _ => true,
    });
    let mut start = 0;
    for run in hazards.chunk_by(|a, b| {
        (a.moment, a.kind) == (b.moment, b.kind) && matches!(a.kind, TrapKind::OutOfBounds | TrapKind::Null)
    }) {
        for hazard in run {
            if let Form::Apply { context, .. } = &mut trace.terms[hazard.term.0 as usize].form {
                *context = Context::Run(trace.runs.len() as u32);
            }
        }
        trace.runs.push(start..start + run.len());
        start += run.len();
    }
    trace.hazards = hazards;
    budget.require(start)
}

/// Whether it is a constant other than 0 and -1 on every path.
fn is_safe_divisor(trace: &Trace, divisor: TermId, budget: &mut Budget) -> bool {
    let (mut next, mut pending, mut seen) = (Some((View::default(), divisor)), Vec::new(), HashSet::new());
    while let Some((view, term)) = next.take().or_else(|| pending.pop()) {
        let (view, term) = view.absorb_casts(trace, term);
        match trace.term(term).form {
            Form::Bits(bits) if !matches!(view.of_bits(bits), 0 | -1) => {}
            Form::Phi(operands) if budget.spend(operands.count as usize) => {
                if seen.insert((view, term)) {
                    pending.extend(trace.list(operands).iter().map(|&operand| (view, operand)));
                }
            }
            _ => return false,
        }
    }
    true
}
