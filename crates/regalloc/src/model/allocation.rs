//! The output: a register for each operand, and the moves to insert.

use std::ops::Range;

use crate::entity::EntityVec;
use crate::{Block, Class, Instruction, Register, Value};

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
    /// cycle, so never where a class that can hold one of the values is unbounded. A class that
    /// [prefers swaps](crate::Machine::prefer_swaps) also has them where they save a register.
    #[non_exhaustive]
    Swap {
        /// The values in `registers` before the exchange.
        values: [Value; 2],
        /// The two registers.
        registers: [Register; 2],
    },
}

impl Move {
    /// Each value that it moves, with its source and its destination.
    pub(crate) fn transfers(self) -> impl Iterator<Item = (Value, Register, Register)> {
        let (forward, back) = match self {
            Self::Copy { value, from, to } => ((value, from, to), None),
            Self::Swap { values, registers: [a, b] } => ((values[0], a, b), Some((values[1], b, a))),
        };
        [forward].into_iter().chain(back)
    }

    pub(crate) fn registers(self) -> [Register; 2] {
        match self {
            Self::Copy { from, to, .. } => [from, to],
            Self::Swap { registers, .. } => registers,
        }
    }
}

/// Where each operand of a [`Function`](crate::Function) is, and the moves that bring the values there.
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
    pub(crate) operands: EntityVec<Instruction, Range<usize>>,
    pub(crate) registers: Vec<Register>,
    pub(crate) moves: Vec<Move>,
    /// Ranges of `moves`.
    pub(crate) before: EntityVec<Instruction, Range<usize>>,
    /// Sorted by block and position. If an edge has moves, every edge between the same two blocks is listed.
    pub(crate) edges: Vec<EdgeMoves>,
    pub(crate) used: Vec<Register>,
}

#[derive(Clone, Debug)]
pub(crate) struct EdgeMoves {
    pub from: Block,
    /// The position of `to` among the successors of `from`.
    pub position: usize,
    pub to: Block,
    /// A range of the allocation's moves. Repeated edges with the same arguments share it.
    pub moves: Range<usize>,
}

impl Allocation {
    /// The register of each operand, in the order of the operands.
    pub fn registers(&self, instruction: Instruction) -> &[Register] {
        &self.registers[self.operands[instruction].clone()]
    }

    /// The moves to run, in order, just before an instruction.
    pub fn moves_before(&self, instruction: Instruction) -> &[Move] {
        &self.moves[self.before[instruction].clone()]
    }

    /// The moves to run, in order, when control passes from one block to another. They need a block of their
    /// own.
    ///
    /// There are none if this is the only edge into `to`, or if it is the only edge out of `from` and `from`
    /// ends in an instruction without operands or clobbers: such moves are placed inside the lighter block.
    /// An empty block cannot take moves.
    ///
    /// # Panics
    ///
    /// If `from` has several edges to `to` with different arguments, and their moves differ. A function with such
    /// edges needs [`moves_to_successor`](Self::moves_to_successor).
    pub fn moves_on_edge(&self, from: Block, to: Block) -> &[Move] {
        let edges = &self.edges[self.edges.partition_point(|edge| edge.from < from)..];
        let parallel = edges.iter().take_while(|edge| edge.from == from).filter(|edge| edge.to == to);
        let mut lists = parallel.map(|edge| &self.moves[edge.moves.clone()]);
        let first = lists.next().unwrap_or_default();
        assert!(
            lists.all(|other| other == first),
            "edges from {from:?} to {to:?} differ: use moves_to_successor"
        );
        first
    }

    /// As [`moves_on_edge`](Self::moves_on_edge), for the edge to the successor at `position`, from 0.
    pub fn moves_to_successor(&self, from: Block, position: usize) -> &[Move] {
        let found = self.edges.binary_search_by_key(&(from, position), |edge| (edge.from, edge.position));
        found.map_or(&[], |index| &self.moves[self.edges[index].moves.clone()])
    }

    /// How many moves there are in all.
    pub fn move_count(&self) -> usize {
        self.moves.len()
    }

    /// The registers that an operand or a move names, sorted: those that a prologue may have to save.
    /// A register that is only clobbered, or is reserved, is not among them.
    pub fn used_registers(&self) -> &[Register] {
        &self.used
    }

    /// How many registers of a class to declare: one more than the highest index used.
    pub fn register_count(&self, class: Class) -> u32 {
        let up_to_class = &self.used[..self.used.partition_point(|register| register.class() <= class)];
        up_to_class.last().filter(|last| last.class() == class).map_or(0, |last| last.index() + 1)
    }

    /// How many registers of a class are used. It is below the count where the indices have gaps.
    pub fn used_count(&self, class: Class) -> usize {
        let below = self.used.partition_point(|register| register.class() < class);
        self.used[below..].partition_point(|register| register.class() == class)
    }
}
