//! The output: a register for each operand, and the moves to insert.

use std::collections::BTreeMap;
use std::ops::Range;

use super::allocator::Input;
use super::bank::Slot;
use super::{Block, Class, Function, Instruction, Register, Value};
use crate::entity::{Entity, EntityVec};

/// Code to insert, so that a value is where its next instruction needs it.
///
/// The enum is exhaustive because a client has to emit every kind: no later release adds one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// Copies one register to another. Between two classes, this is a conversion.
    #[non_exhaustive]
    Copy {
        /// The value in `from`, which gives the type to move.
        value: Value,
        /// The register read.
        from: Register,
        /// The register written.
        to: Register,
    },
    /// Exchanges two registers. It occurs only in a cycle of moves when no register is free to break the
    /// cycle, so never where a class that can hold one of the values is unbounded.
    #[non_exhaustive]
    Swap {
        /// The values in `registers` before the exchange.
        values: [Value; 2],
        /// The two registers.
        registers: [Register; 2],
    },
}

impl Move {
    pub(super) fn registers(self) -> [Register; 2] {
        match self {
            Self::Copy { from, to, .. } => [from, to],
            Self::Swap { registers, .. } => registers,
        }
    }
}

/// Where each operand of a [`Function`] is, and the moves that bring the values there.
///
/// To emit a block, take each instruction's [`moves_before`](Self::moves_before) and then the instruction
/// with its [`registers`](Self::registers). On the way to another block, take the
/// [`moves_on_edge`](Self::moves_on_edge).
///
/// # Panics
///
/// Its methods may panic when given a handle of another function.
#[derive(Clone, Debug)]
pub struct Allocation {
    pub(super) operands: EntityVec<Instruction, Range<usize>>,
    pub(super) registers: Vec<Register>,
    pub(super) before: EntityVec<Instruction, Vec<Move>>,
    pub(super) on_edges: BTreeMap<(Block, Block), Vec<Move>>,
    pub(super) used: Vec<Register>,
}

impl Allocation {
    /// The register of each operand, in the order of the operands.
    pub fn registers(&self, instruction: Instruction) -> &[Register] {
        &self.registers[self.operands[instruction].clone()]
    }

    /// The moves to run, in order, just before an instruction.
    pub fn moves_before(&self, instruction: Instruction) -> &[Move] {
        &self.before[instruction]
    }

    /// The moves to run, in order, when control passes from one block to another. They need a block of their
    /// own.
    ///
    /// There are none if `to` has no other predecessor, or if `from` has no other successor and ends in an
    /// instruction without operands or clobbers: such moves are placed inside the lighter block.
    pub fn moves_on_edge(&self, from: Block, to: Block) -> &[Move] {
        self.on_edges.get(&(from, to)).map_or(&[], Vec::as_slice)
    }

    /// How many moves there are in all.
    pub fn move_count(&self) -> usize {
        self.moves().count()
    }

    /// The registers that an operand or a move names, sorted: those that a prologue may have to save.
    /// A register that is only clobbered is not among them.
    pub fn used_registers(&self) -> &[Register] {
        &self.used
    }

    /// How many registers of a class to declare: one more than the highest index used.
    pub fn register_count(&self, class: Class) -> u32 {
        let up_to_class = &self.used[..self.used.partition_point(|register| register.class() <= class)];
        up_to_class.last().filter(|last| last.class() == class).map_or(0, |last| last.index() + 1)
    }

    pub(super) fn moves(&self) -> impl Iterator<Item = Move> {
        self.before.values().iter().chain(self.on_edges.values()).flatten().copied()
    }

    /// What decides between two allocations: the moves, each counted by the weight of the place where it runs
    /// and a swap as three; then their number; then the registers.
    pub(super) fn cost(&self, function: &Function) -> (u64, usize, usize) {
        let cost = |moves: &[Move], weight: u32| -> u64 {
            let size = |step: &Move| if matches!(step, Move::Swap { .. }) { 3 } else { 1 };
            moves.iter().map(size).sum::<u64>() * u64::from(weight)
        };
        let in_blocks = function.blocks.values().iter().flat_map(|block| {
            block.instructions.iter().map(|&instruction| cost(&self.before[instruction], block.weight))
        });
        let on_edges = self.on_edges.iter().map(|(&(from, to), moves)| {
            cost(moves, function.blocks[from].weight.min(function.blocks[to].weight))
        });
        (in_blocks.chain(on_edges).fold(0, u64::saturating_add), self.move_count(), self.used.len())
    }
}

/// Gathers an [`Allocation`].
pub(super) struct Builder<'a> {
    input: &'a Input<'a>,
    allocation: Allocation,
    is_used: EntityVec<Slot, bool>,
}

impl<'a> Builder<'a> {
    pub fn new(input: &'a Input<'a>) -> Self {
        let function = input.function;
        let mut allocation = Allocation {
            operands: EntityVec::default(),
            registers: vec![Class::new(0).register(0); function.operands.len()],
            before: EntityVec::default(),
            on_edges: BTreeMap::new(),
            used: Vec::new(),
        };
        for instruction in function.instructions.values() {
            allocation.operands.push(instruction.operands.clone());
            allocation.before.push(Vec::new());
        }
        let mut is_used = EntityVec::default();
        is_used.reset(input.bank.all().count(), false);
        Self { input, allocation, is_used }
    }

    pub fn set_operand(&mut self, instruction: Instruction, position: usize, slot: Slot) {
        let operand = self.allocation.operands[instruction].start + position;
        self.allocation.registers[operand] = self.input.bank.register(slot);
        self.is_used[slot] = true;
    }

    /// Puts `moves` after those that already precede the instruction.
    pub fn add_before(&mut self, instruction: Instruction, moves: Vec<Move>) {
        self.allocation.before[instruction].extend(moves);
    }

    /// Puts `moves` in the lighter of the two blocks that can take them, or else leaves them on the edge. The
    /// moves of the last instruction of `from` must be in place.
    pub fn add_on_edge(&mut self, from: Block, to: Block, moves: Vec<Move>) {
        let Input { function, flow, .. } = self.input;
        let (source, target) = (&function.blocks[from], &function.blocks[to]);
        let is_bare =
            |&&last: &&Instruction| function.operands(last).is_empty() && function.clobbers(last).is_empty();
        let at_end = source.instructions.last().filter(is_bare).filter(|_| flow.successors[from].len() == 1);
        let at_start = target.instructions.first().filter(|_| flow.predecessors[to].len() == 1);
        match (at_end, at_start) {
            _ if moves.is_empty() => {}
            (Some(&last), _) if at_start.is_none() || source.weight <= target.weight => {
                self.add_before(last, moves)
            }
            (_, Some(&first)) => drop(self.allocation.before[first].splice(0..0, moves)),
            _ => drop(self.allocation.on_edges.insert((from, to), moves)),
        }
    }

    pub fn finish(mut self) -> Allocation {
        let of_operands =
            self.is_used.iter().filter(|(_, used)| **used).map(|(slot, _)| self.input.bank.register(slot));
        let mut used: Vec<_> = of_operands.chain(self.allocation.moves().flat_map(Move::registers)).collect();
        used.sort_unstable();
        used.dedup();
        self.allocation.used = used;
        self.allocation
    }
}
