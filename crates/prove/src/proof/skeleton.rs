//! Compares what must be the same in both bodies as it stands: their effects and their graphs.

use crate::ProofFailure;
use crate::execute::Machine;
use crate::model::cfg::BlockId;
use crate::model::trace::Trace;

const EFFECTS_DIFFER: &str = "the branches, calls and writes differ";

/// The first rank that only one list has, or at which the two are not `same`.
#[inline]
pub(super) fn first_difference<T>([a, b]: [&[T]; 2], same: impl Fn(&T, &T) -> bool) -> Option<usize> {
    a.iter().zip(b).position(|(a, b)| !same(a, b)).or((a.len() != b.len()).then_some(a.len().min(b.len())))
}

/// A failure at the offset that `find` gives in each body, or else at its final `end`.
pub(super) fn failure(
    traces: [&Trace; 2],
    find: impl Fn(&Trace) -> Option<u32>,
    reason: &str,
) -> ProofFailure {
    ProofFailure::new(traces.map(|trace| find(trace).unwrap_or(trace.last_offset)), reason)
}

pub(super) fn compare([a, b]: &[Machine; 2]) -> Result<(), ProofFailure> {
    let traces = [&a.trace, &b.trace];
    let at_effect = |rank: usize| {
        failure(traces, |trace| trace.effects.get(rank).map(|effect| effect.offset), EFFECTS_DIFFER)
    };
    let effects = traces.map(|trace| &trace.effects[..]);
    if let Some(rank) =
        first_difference(effects, |a, b| (a.operator, a.operands_end) == (b.operator, b.operands_end))
    {
        return Err(at_effect(rank));
    }
    let shared = a.cfg.len().min(b.cfg.len());
    let same_edges = |block: usize| {
        let edges = [a, b].map(|machine| machine.cfg.edges(BlockId(block as u32)));
        first_difference(edges, |a, b| (a.from, a.port) == (b.from, b.port)).is_none()
    };
    if let Some(block) =
        (1..shared).find(|&block| !same_edges(block)).or((a.cfg.len() != b.cfg.len()).then_some(shared))
    {
        let start = |trace: &Trace| trace.starts.get(block).map(|start| start.offset);
        return Err(failure(traces, start, "control arrives here by other paths"));
    }
    // Each effect must lie in the same block too.
    match a.trace.starts.iter().zip(&b.trace.starts).find(|(a, b)| a.effects != b.effects) {
        Some((a, b)) => Err(at_effect(a.effects.min(b.effects) as usize)),
        None => Ok(()),
    }
}
