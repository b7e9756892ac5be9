//! A candidate allocation of the prepared function, with its cost. The moves of edges are not yet placed in blocks.

use std::ops::Range;

use super::input::Input;
use super::moves::{Sequencer, Transfer};
use super::order::PhysReg;
use crate::entity::EntityVec;
use crate::{Block, Class, Instruction, Move, Place, Register, Strategy};

/// A swap costs as much as this many copies.
pub(super) const SWAP_COST: u64 = 3;

pub(super) struct Draft {
    /// The register of each operand of the function.
    pub registers: Vec<Register>,
    pub moves: Vec<Move>,
    /// Ranges of `moves`.
    pub before: EntityVec<Instruction, Range<usize>>,
    /// Sorted by edge.
    pub on_edges: Vec<((Block, Block), Range<usize>)>,
    /// Sorted.
    pub used: Vec<Register>,
    /// The moves, each counted by the weight of the place where it runs.
    pub weighted_moves: u64,
}

/// A place in the prepared function at which a class ran out.
#[derive(Clone, Copy)]
pub(super) struct Failure {
    pub place: Place,
    pub class: Class,
}

/// Where a parallel move runs.
#[derive(Clone, Copy)]
pub(super) enum MovePoint {
    Before(Block, Instruction),
    Edge(Block, Block),
}

/// Gathers a [`Draft`].
pub(super) struct Builder<'a> {
    input: &'a Input<'a>,
    /// The register of each operand of the function. A reserved operand has none.
    pub operands: Vec<Option<PhysReg>>,
    sequencer: Sequencer<'a>,
    before: EntityVec<Instruction, Range<usize>>,
    on_edges: Vec<((Block, Block), Range<usize>)>,
    weighted_moves: u64,
}

impl<'a> Builder<'a> {
    pub fn new(input: &'a Input<'a>) -> Self {
        let before = EntityVec::filled(input.function.instructions.len(), 0..0);
        let (operands, sequencer) = (vec![None; input.function.operands.len()], Sequencer::new(input));
        Self { input, operands, sequencer, before, on_edges: Vec::new(), weighted_moves: 0 }
    }

    /// Sequences a parallel move, as [`Sequencer::run`] does. An edge takes one, and an instruction any number in a
    /// row.
    pub fn add_moves(
        &mut self,
        point: MovePoint,
        transfers: &[Transfer],
        scratch: impl FnMut(Class) -> Option<PhysReg>,
    ) -> Result<(), Class> {
        if transfers.iter().all(|transfer| transfer.from == transfer.to) {
            return Ok(());
        }
        let start = self.sequencer.moves.len();
        self.sequencer.run(transfers, scratch)?;
        let added = start..self.sequencer.moves.len();
        if !self.input.budget.admits_moves(added.end) {
            return Err(self.input.order.class(transfers[0].to));
        }
        let size = |step: &Move| if matches!(step, Move::Swap { .. }) { SWAP_COST } else { 1 };
        let cost: u64 = self.sequencer.moves[start..].iter().map(size).sum();
        let weight = match point {
            MovePoint::Before(block, instruction) => {
                let range = &mut self.before[instruction];
                *range = added.start - range.len()..added.end;
                self.input.function.weight(block)
            }
            MovePoint::Edge(from, to) => {
                self.on_edges.push(((from, to), added));
                self.input.edge_weight(from, to)
            }
        };
        self.weighted_moves = self.weighted_moves.saturating_add(cost.saturating_mul(weight.into()));
        Ok(())
    }

    pub fn finish(self) -> Draft {
        let Self { input, operands, sequencer, before, mut on_edges, weighted_moves } = self;
        let Sequencer { moves, mut is_used, .. } = sequencer;
        let registers = operands.iter().zip(&input.function.operands).map(|(&reg, operand)| match reg {
            Some(reg) => {
                is_used[reg] = true;
                input.order.register(reg)
            }
            None => {
                operand.reserved_register().expect("every operand with a value has been given a register")
            }
        });
        let registers = registers.collect();
        let mut used: Vec<_> =
            is_used.iter().filter(|(_, used)| **used).map(|(reg, _)| input.order.register(reg)).collect();
        used.sort_unstable();
        on_edges.sort_unstable_by_key(|&(edge, _)| edge);
        Draft { registers, moves, before, on_edges, used, weighted_moves }
    }
}

impl Draft {
    pub fn moves_before(&self, instruction: Instruction) -> &[Move] {
        &self.moves[self.before[instruction].clone()]
    }

    pub fn moves_on_edge(&self, from: Block, to: Block) -> &[Move] {
        let found = self.on_edges.binary_search_by_key(&(from, to), |&(edge, _)| edge);
        found.map_or(&[], |index| &self.moves[self.on_edges[index].1.clone()])
    }

    /// The better of the two by the aims of a strategy. Of equals, this one.
    pub fn or_better(self, other: Option<Self>, strategy: Strategy) -> Self {
        let rank = |draft: &Self| {
            let registers_first = if strategy == Strategy::Colour { draft.used.len() } else { 0 };
            (registers_first, draft.weighted_moves, draft.moves.len(), draft.used.len())
        };
        other.filter(|other| rank(other) < rank(&self)).unwrap_or(self)
    }
}
