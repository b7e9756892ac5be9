//! Checks the IR's invariants. Builds with debug assertions, so all tests and fuzzers, run it after each pass.
//!
//! | Invariant | Holds |
//! |---|---|
//! | The links agree in both directions, and the list has every instruction that is not deleted | always |
//! | Frames nest, and the list starts as many basic blocks as the CFG has | always |
//! | No instruction pops from under its frame, and an arm that control leaves has just its results | always |
//! | A set or tee is the source of its value, and the reverse | before [`Stage::Slots`] |
//! | A get reads a value that exists, and `reads` counts the gets | [`Stage::Ssa`] and [`Stage::Webs`] |
//! | A write dominates its gets | the same |
//! | A live phi dominates its gets, has an operand for each edge unless its local is pinned, and is counted as their use | [`Stage::Ssa`] |
//! | Each access has a slot | [`Stage::Slots`] |
//!
//! O(n log n).

use super::{BlockId, Body, Code, InstId, Kind, Source, Stage, Value};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};

macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

/// Returns the first broken invariant.
pub fn verify(body: &Body) -> Result<(), String> {
    links(&body.code)?;
    frames_and_heights(body)?;
    if body.stage < Stage::Slots {
        writes(body)?;
    }
    match body.stage {
        Stage::Decoded => Ok(()),
        Stage::Ssa => reads(body).and_then(|()| phis(body)),
        Stage::Webs => reads(body),
        Stage::Slots => slots(body),
    }
}

fn links(code: &Code) -> Result<(), String> {
    let present = code.insts.values().iter().filter(|inst| inst.kind != Kind::Deleted).count();
    let (mut previous, mut listed) = (code.function_frame().open, 1);
    for (id, inst) in code.iter() {
        ensure!(inst.prev == previous, "{id:?} follows {previous:?}, but links back to {:?}", inst.prev);
        ensure!(inst.kind != Kind::Deleted, "{id:?} is deleted, but still in the list");
        (previous, listed) = (id, listed + 1);
    }
    ensure!(listed == present, "the list has {listed} of {present} instructions");
    Ok(())
}

fn frames_and_heights(Body { code, cfg, .. }: &Body) -> Result<(), String> {
    // Each open frame, with the number of operands in it.
    let mut open = vec![(super::FrameId::new(0), 0)];
    let (mut blocks, mut is_reachable) = (1, true);
    for (id, inst) in code.iter() {
        let (innermost, operands) = open[open.len() - 1];
        match inst.kind {
            Kind::Arm(frame) | Kind::Close(frame) => {
                ensure!(innermost == frame, "{id:?} ends an arm of {frame:?}, which is not innermost");
                let results = code.frames[frame].results;
                ensure!(
                    !is_reachable || operands == u32::from(results),
                    "{id:?} has {operands} operands for {results} results"
                );
            }
            _ => ensure!(operands >= inst.pops.into(), "{id:?} pops {} of {operands} operands", inst.pops),
        }
        is_reachable = !inst.kind.is_terminator();
        let last = open.len() - 1;
        match inst.kind {
            Kind::Open(frame) => {
                open[last].1 -= u32::from(inst.pops);
                open.push((frame, 0));
            }
            Kind::Arm(_) => open[last].1 = 0,
            Kind::Close(frame) => {
                open.pop();
                is_reachable = !code.frames[frame].unreachable_end;
            }
            _ => open[last].1 -= u32::from(inst.pops),
        }
        open.last_mut().into_iter().for_each(|(_, operands)| *operands += u32::from(inst.pushes));
        blocks += usize::from(inst.opens_blocks);
    }
    ensure!(blocks == cfg.block_count(), "the list starts {blocks} of {} blocks", cfg.block_count());
    Ok(())
}

fn writes(Body { code, values, .. }: &Body) -> Result<(), String> {
    for (id, inst) in code.iter() {
        if let Kind::Set(value) | Kind::Tee(value) = inst.kind {
            ensure!(
                values[value].source == Source::Write(id),
                "{id:?} writes {value:?}, but is not its source"
            );
        }
    }
    for (value, definition) in values.all.iter() {
        if let Source::Write(id) = definition.source {
            let writes_it = [Kind::Set(value), Kind::Tee(value)].contains(&code[id].kind);
            ensure!(writes_it, "{id:?} is the source of {value:?}, but does not write it");
        }
    }
    Ok(())
}

fn reads(Body { stage, code, cfg, values, .. }: &Body) -> Result<(), String> {
    let mut written_in = EntityVec::<InstId, Option<BlockId>>::default();
    written_in.reset(code.insts.len(), None);
    let mut gets = EntityVec::<Value, u32>::default();
    gets.reset(values.all.len(), 0);
    for (id, inst, block) in code.iter_with_blocks() {
        written_in[id] = Some(block);
        let Kind::Get(value) = inst.kind else { continue };
        gets[value] += 1;
        let is_dominated = match values[value].source {
            Source::Entry => true,
            Source::Write(write) => written_in[write].is_some_and(|from| cfg.dominates(from, block)),
            // A get may move above a phi once no write of its web lies between.
            Source::Phi { .. } => *stage > Stage::Ssa || cfg.dominates(values[value].block, block),
            Source::Alias(_) | Source::Deleted => {
                return Err(format!("{id:?} reads {value:?}, which is gone"));
            }
        };
        ensure!(is_dominated, "{id:?} reads {value:?}, whose definition does not dominate it");
    }
    for (value, definition) in values.all.iter() {
        ensure!(
            gets[value] == definition.reads,
            "{value:?} has {} gets, but counts {}",
            gets[value],
            definition.reads
        );
    }
    Ok(())
}

fn phis(Body { cfg, locals, values, .. }: &Body) -> Result<(), String> {
    let mut as_operand = EntityVec::<Value, u32>::default();
    as_operand.reset(values.all.len(), 0);
    let is_live =
        |phi: &&Value| matches!(values[**phi].source, Source::Phi { .. }) && values[**phi].uses() > 0;
    for &phi in values.phis.iter().filter(is_live) {
        let (operands, edges) = (values.operands_of(phi), cfg.edges_into(values[phi].block));
        ensure!(
            operands.len() == edges.len() || operands.is_empty() && locals.of(values, phi).pinned,
            "{phi:?} has {} operands for {} edges",
            operands.len(),
            edges.len()
        );
        for &operand in operands {
            as_operand[operand] += 1;
            let exists = !matches!(values[operand].source, Source::Alias(_) | Source::Deleted);
            ensure!(exists, "{phi:?} has the operand {operand:?}, which is gone");
            ensure!(
                as_operand[operand] <= values[operand].implicit_uses,
                "{operand:?} does not count its use by {phi:?}"
            );
        }
    }
    Ok(())
}

fn slots(Body { code, webs, .. }: &Body) -> Result<(), String> {
    for (id, inst) in code.iter() {
        let has_slot = |value| webs[webs.of_value[value]].slot.is_some();
        ensure!(inst.kind.accessed().is_none_or(has_slot), "{id:?} accesses a web with no slot");
    }
    Ok(())
}
