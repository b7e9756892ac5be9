//! Compares two traces: their graphs, their anchors and their runs of reads.

use super::equality::Equalities;
use super::graph::BlockId;
use super::trace::{Side, same_operator};
use super::{Budget, ProofFailure};

pub(super) fn compare(
    sides: [Side<'_>; 2],
    equalities: &mut Equalities,
    budget: &mut Budget,
) -> Result<(), ProofFailure> {
    compare_anchors(sides)?;
    compare_graphs(sides)?;
    compare_runs(sides)?;
    equalities.reset(sides);
    prove_operands(sides, equalities, budget).and_then(|()| prove_reads(sides, equalities, budget)).map_err(
        |failure| {
            if budget.spend(0) {
                failure
            } else {
                ProofFailure { reason: Budget::EXHAUSTED.into(), ..failure }
            }
        },
    )
}

/// The offset that `find` gives on each side, or that of the body's final `end`.
fn offsets(sides: [Side<'_>; 2], find: impl Fn(Side<'_>) -> Option<u32>) -> [u32; 2] {
    sides.map(|side| find(side).unwrap_or(side.body.len() as u32 - 1))
}

/// The first rank below the longer of two lengths that only one side has, or that is not `same`.
fn first_difference([a, b]: [usize; 2], same: impl Fn(usize) -> bool) -> Option<usize> {
    (0..a.min(b)).find(|&rank| !same(rank)).or((a != b).then_some(a.min(b)))
}

fn compare_anchors(sides: [Side<'_>; 2]) -> Result<(), ProofFailure> {
    let same = |rank: usize| {
        let [a, b] = sides.map(|side| {
            let anchor = &side.trace.anchors[rank];
            let details = &side.trace.details[anchor.details.start as usize..anchor.details.end as usize];
            (side.bytes(anchor.text), details, anchor.block, anchor.operands.count)
        });
        same_operator(a.0, b.0) && a.1.iter().eq(b.1) && (a.2, a.3) == (b.2, b.3)
    };
    let Some(rank) = first_difference(sides.map(|side| side.trace.anchors.len()), same) else {
        return Ok(());
    };
    let at = offsets(sides, |side| side.trace.anchors.get(rank).map(|anchor| anchor.text.offset));
    Err(ProofFailure::new(at, "the branches, calls and writes differ"))
}

fn compare_graphs(sides: [Side<'_>; 2]) -> Result<(), ProofFailure> {
    let [a, b] = sides.map(|side| &side.trace.graph);
    let same = |rank: usize| a.edges(BlockId(rank as u32)) == b.edges(BlockId(rank as u32));
    let Some(rank) = first_difference([a.len(), b.len()], same) else { return Ok(()) };
    let at = offsets(sides, |side| {
        (rank < side.trace.graph.len()).then(|| side.trace.graph.offset(BlockId(rank as u32)))
    });
    Err(ProofFailure::new(at, "control arrives here by other paths"))
}

fn compare_runs(sides: [Side<'_>; 2]) -> Result<(), ProofFailure> {
    let first_of =
        |side: Side<'_>, rank: usize| side.trace.runs.get(rank).map(|run| side.trace.hazards[run.start]);
    let same = |rank: usize| {
        let [a, b] = sides.map(|side| first_of(side, rank).map(|hazard| (hazard.moment, hazard.kind)));
        a == b
    };
    let Some(rank) = first_difference(sides.map(|side| side.trace.runs.len()), same) else { return Ok(()) };
    let at = offsets(sides, |side| first_of(side, rank).map(|hazard| hazard.offset));
    Err(ProofFailure::new(at, "what may trap is not in the same order"))
}

fn prove_operands(
    sides: [Side<'_>; 2],
    equalities: &mut Equalities,
    budget: &mut Budget,
) -> Result<(), ProofFailure> {
    let [a, b] = sides.map(|side| side.trace);
    for (anchor_a, anchor_b) in a.anchors.iter().zip(&b.anchors) {
        for (index, (&x, &y)) in a.list(anchor_a.operands).iter().zip(b.list(anchor_b.operands)).enumerate() {
            if !equalities.prove(sides, [x, y], budget) {
                let at = [anchor_a.text.offset, anchor_b.text.offset];
                return Err(ProofFailure::new(at, format!("operand {} may differ", index + 1)));
            }
        }
    }
    Ok(())
}

/// Most reads were paired as operands. The others matter only for their traps, and need a partner too.
fn prove_reads(
    sides: [Side<'_>; 2],
    equalities: &mut Equalities,
    budget: &mut Budget,
) -> Result<(), ProofFailure> {
    for rank in 0..sides[0].trace.runs.len() {
        let runs = sides.map(|side| &side.trace.hazards[side.trace.runs[rank].clone()]);
        for side in 0..2 {
            let others = runs[1 - side];
            let mut next = 0;
            for hazard in runs[side] {
                if equalities.is_matched(side, hazard.term) {
                    continue;
                }
                // Its partner is most likely the next after the last one found.
                let partner = (next..others.len()).chain(0..next).find(|&place| {
                    let other = others[place].term;
                    let pair = if side == 0 { [hazard.term, other] } else { [other, hazard.term] };
                    equalities.prove(sides, pair, budget)
                });
                let Some(partner) = partner else {
                    let mut at = [others[0].offset; 2];
                    at[side] = hazard.offset;
                    return Err(ProofFailure::new(at, "one body may trap where the other does not"));
                };
                next = partner + 1;
            }
        }
    }
    Ok(())
}
