//! Restates a draft for the caller's function, and places the moves of each edge.
//!
//! ```text
//! block a -> b        a has one way out and ends in a bare jump:     before the jump
//! block b             b has one way in:                              before its first instruction
//!                     neither:                                       on the edge
//! ```
//!
//! Where both blocks can take the moves, the lighter one does. The moves of an edge include those that the draft
//! has in the blocks and instructions which preparation added there. The cost is linear.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::draft::Draft;
use super::prepare::Prepared;
use crate::entity::EntityVec;
use crate::model::allocation::EdgeMoves;
use crate::{Allocation, Block, Instruction, Move, Value};

/// The order of the moves that precede one instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    IncomingEdge,
    Instruction,
    OutgoingEdge,
}

pub(super) fn place(prepared: &Prepared, mut draft: Draft) -> Allocation {
    let original = prepared.original;
    let mut placer = Placer {
        prepared,
        draft: &draft,
        in_blocks: Vec::with_capacity(draft.moves.len()),
        moves: Vec::new(),
        edges: Vec::new(),
    };
    if !draft.moves.is_empty() {
        original.blocks().for_each(|block| placer.block(block));
    }
    let Placer { mut in_blocks, mut moves, edges, .. } = placer;
    in_blocks.sort_by_key(|&(instruction, origin, _)| (instruction, origin));
    let operands = original.instructions.values().iter().map(|data| data.operands.clone()).collect();
    let mut before = EntityVec::filled(original.instructions.len(), 0..0);
    moves.reserve(in_blocks.len());
    for group in in_blocks.chunk_by(|a, b| a.0 == b.0) {
        before[group[0].0] = moves.len()..moves.len() + group.len();
        moves.extend(group.iter().map(|&(.., step)| step));
    }
    if prepared.function.operands.len() > original.operands.len() {
        // The added copies and definitions are not emitted, so a register that only they name is unused.
        draft.registers.truncate(original.operands.len());
        let mut unseen = BTreeSet::from_iter(draft.used.iter().copied());
        for register in draft.registers.iter().copied().chain(moves.iter().flat_map(|step| step.registers()))
        {
            if unseen.is_empty() {
                break;
            }
            unseen.remove(&register);
        }
        draft.used.retain(|register| !unseen.contains(register));
    }
    Allocation { operands, registers: draft.registers, moves, before, edges, used: draft.used }
}

struct Placer<'a> {
    prepared: &'a Prepared<'a>,
    draft: &'a Draft,
    in_blocks: Vec<(Instruction, Origin, Move)>,
    /// The moves that stay on edges.
    moves: Vec<Move>,
    edges: Vec<EdgeMoves>,
}

/// The moves along one edge of the caller's function.
#[derive(Clone, Default)]
struct Route {
    moves: Vec<Move>,
    /// The copy of the edge's arguments, and how many of the moves come before it.
    copy: Option<(Instruction, usize)>,
}

impl Placer<'_> {
    fn block(&mut self, from: Block) {
        let Prepared { original, function, origins, .. } = self.prepared;
        let block_of = &origins.block_of;
        let (block, mut tail) = (block_of[from], Route::default());
        for &instruction in function.instructions(block) {
            if !origins.is_original(instruction) {
                self.extend(&mut tail, instruction);
            } else if !tail.moves.is_empty() || !self.draft.before[instruction].is_empty() {
                let moves = tail.moves.drain(..).chain(self.draft.moves_before(instruction).iter().copied());
                self.in_blocks.extend(moves.map(|step| (instruction, Origin::Instruction, step)));
            }
        }
        let is_plain =
            |(&next, &to)| next == block_of[to] && self.draft.moves_on_edge(block, next).is_empty();
        if tail.moves.is_empty()
            && function.successors(block).iter().zip(original.successors(from)).all(is_plain)
        {
            return;
        }
        let (mut placed, first_edge) = (BTreeMap::new(), self.edges.len());
        let targets = function.successors(block).iter().zip(original.successors(from));
        for (position, (&next, &to)) in targets.enumerate() {
            let mut place_edge = || {
                let mut route = tail.clone();
                route.moves.extend(self.draft.moves_on_edge(block, next));
                if next != block_of[to] {
                    function.instructions(next).iter().for_each(|&added| self.extend(&mut route, added));
                    route.moves.extend(self.draft.moves_on_edge(next, block_of[to]));
                }
                self.edge(from, to, route)
            };
            let moves = match function.successors(block) {
                [_] => place_edge(),
                _ => placed.entry(next).or_insert_with(place_edge).clone(),
            };
            self.edges.push(EdgeMoves { from, position, to, moves });
        }
        if self.edges[first_edge..].iter().all(|edge| edge.moves.is_empty()) {
            self.edges.truncate(first_edge);
        }
    }

    /// Adds an instruction that preparation made.
    fn extend(&self, route: &mut Route, instruction: Instruction) {
        route.moves.extend(self.draft.moves_before(instruction));
        if self.prepared.function.is_copy(instruction) {
            route.copy = Some((instruction, route.moves.len()));
        }
    }

    /// Returns the moves that stay on the edge.
    fn edge(&mut self, from: Block, to: Block, mut route: Route) -> Range<usize> {
        let Prepared { original, cfg, origins, .. } = self.prepared;
        let block_of = &origins.block_of;
        let start = self.moves.len();
        if route.moves.is_empty() {
            return start..start;
        }
        let is_bare =
            |&&last: &&Instruction| original.operands(last).is_empty() && original.clobbers(last).is_empty();
        let at_end = original.instructions(from).last().filter(is_bare);
        let at_end = at_end.filter(|_| cfg.successors[block_of[from]].len() == 1);
        let at_start =
            original.instructions(to).first().filter(|_| cfg.predecessors[block_of[to]].len() == 1);
        let at_start = at_start.filter(|_| at_end.is_none() || original.weight(to) < original.weight(from));
        self.rename(&mut route, at_start.is_some());
        let host = at_start.map(|&first| (first, Origin::IncomingEdge));
        match host.or(at_end.map(|&last| (last, Origin::OutgoingEdge))) {
            Some((instruction, origin)) => {
                self.in_blocks.extend(route.moves.into_iter().map(|step| (instruction, origin, step)));
            }
            None => self.moves.extend(route.moves),
        }
        start..self.moves.len()
    }

    /// A move names an argument while it runs before the target block, and a parameter once it runs inside.
    fn rename(&self, route: &mut Route, runs_in_target: bool) {
        let Some((copy, earlier)) = route.copy else { return };
        let pairs =
            self.prepared.function.operands(copy).iter().filter_map(|pair| pair.read.zip(pair.written));
        let (before, after) = route.moves.split_at_mut(earlier);
        if runs_in_target && before.is_empty() || !runs_in_target && after.is_empty() {
            return;
        }
        let (moves, names): (_, BTreeMap<Value, Value>) = match runs_in_target {
            true => (before, pairs.collect()),
            false => (after, pairs.map(|(argument, parameter)| (parameter, argument)).collect()),
        };
        for step in moves {
            let values = match step {
                Move::Copy { value, .. } => std::slice::from_mut(value),
                Move::Swap { values, .. } => values,
            };
            values.iter_mut().for_each(|value| *value = names.get(value).copied().unwrap_or(*value));
        }
    }
}
