//! An allocation as a table of the value in each register at each point. A walk fills it, and recolouring edits it.
//!
//! ```text
//!                          r0  r1
//! entry                    %x
//! before  neg in %x:r1         %x       a transition whose rows differ: move r0 -> r1
//! after       out %y:r0    %y
//! ```
//!
//! It costs five bytes for each register in each row.

use std::ops::Range;

use super::input::Input;
use super::moves::Transfer;
use super::order::PhysReg;
use crate::entity::{Entity, EntityVec, entity};
use crate::{Block, Class, Instruction, Value};

/// A table may have this many registers, and this many cells.
pub(super) const MOST_COLUMNS: usize = 256;
const MOST_CELLS: usize = 1 << 24;

/// A fixed operand or a clobber names the register, so it cannot be exchanged in this row.
pub(super) const PINNED: u8 = 1;
/// An operand holds the register both before and after the instruction. This is set in the row before.
pub(super) const TIED: u8 = 2;
/// An operand is in the register, which therefore cannot be exchanged with one of another class.
pub(super) const KEEPS_CLASS: u8 = 4;
/// The instruction reads the register, in the row before, or writes it, in the row after.
pub(super) const ACCESSED: u8 = 8;

entity! {
    /// The rows of a block are consecutive: its entry, and then before and after each instruction.
    pub(super) struct Row
}

impl Row {
    pub fn previous(self) -> Self {
        Self::new(self.index() - 1)
    }

    pub fn next(self) -> Self {
        Self::new(self.index() + 1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RowKind {
    Entry,
    Before(Instruction),
    After(Instruction),
}

/// Two rows of which the second follows the first at run time, with room for moves between them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Transition {
    pub from: Row,
    pub to: Row,
    pub weight: u32,
}

pub(super) struct Table<'a> {
    pub input: &'a Input<'a>,
    pub rows: EntityVec<Row, (Block, RowKind)>,
    /// The rows in which some value is in several registers, in order.
    pub rows_with_duplicates: Vec<Row>,
    /// The rows that may differ from one before them, in any order and perhaps repeated.
    pub rows_after_moves: Vec<Row>,
    width: usize,
    cells: Vec<Option<Value>>,
    flags: Vec<u8>,
    /// The first and the last row of each block.
    block_rows: EntityVec<Block, (Row, Row)>,
}

impl<'a> Table<'a> {
    fn row_count(input: &Input) -> usize {
        input.function.blocks.len() + 2 * input.function.instructions.len()
    }

    pub fn is_affordable(input: &Input) -> bool {
        input.order.len() <= MOST_COLUMNS && input.order.len() * Self::row_count(input) <= MOST_CELLS
    }

    pub fn new(input: &'a Input<'a>) -> Self {
        let (width, height, blocks) =
            (input.order.len(), Self::row_count(input), input.function.blocks.len());
        Self {
            input,
            rows: EntityVec::with_capacity(height),
            rows_with_duplicates: Vec::new(),
            rows_after_moves: Vec::with_capacity(2 * blocks),
            width,
            cells: Vec::with_capacity(width * height),
            flags: vec![0; width * height],
            block_rows: EntityVec::filled(blocks, (Row::new(0), Row::new(0))),
        }
    }

    #[inline(always)]
    pub fn push(
        &mut self,
        block: Block,
        kind: RowKind,
        cells: &[Option<Value>],
        has_duplicates: bool,
    ) -> Row {
        self.cells.extend_from_slice(cells);
        let row = self.rows.push((block, kind));
        self.block_rows[block].1 = row;
        if kind == RowKind::Entry {
            self.block_rows[block].0 = row;
            self.rows_after_moves.push(row);
        }
        if has_duplicates {
            self.rows_with_duplicates.push(row);
        }
        row
    }

    /// Sets the flags in the two rows of an instruction whose operands are in `regs`.
    #[inline]
    pub fn mark_operands(&mut self, after: Row, instruction: Instruction, regs: &[Option<PhysReg>]) {
        let Input { function, order, .. } = *self.input;
        let (before, after) = (self.span(after.previous()).start, self.span(after).start);
        order.clobbered(function, instruction).for_each(|reg| self.flags[after + reg.index()] |= PINNED);
        let is_copy = function.is_copy(instruction);
        for ((operand, live), reg) in self.input.operands(instruction).zip(regs) {
            let Some(column) = reg.map(PhysReg::index) else { continue };
            let pinned = if operand.constraint.register().is_some() { PINNED } else { 0 };
            let flags = ACCESSED | pinned | if is_copy { 0 } else { KEEPS_CLASS };
            if operand.read.is_some() {
                self.flags[before + column] |= flags;
            }
            if operand.written.is_some() && (live.is_result_live || !is_copy) {
                self.flags[after + column] |= flags;
                if operand.read.is_some() || operand.early {
                    self.flags[before + column] |= TIED;
                }
            }
        }
    }

    /// How many edges enter or leave a row.
    #[inline]
    pub fn edge_count(&self, row: Row) -> usize {
        let (cfg, block) = (self.input.cfg, self.rows[row].0);
        let (first, last) = self.block_rows[block];
        let count = |end: Row, edges: &[Block]| if row == end { edges.len() } else { 0 };
        count(first, &cfg.predecessors[block]) + count(last, &cfg.successors[block])
    }

    #[inline]
    fn span(&self, row: Row) -> Range<usize> {
        row.index() * self.width..(row.index() + 1) * self.width
    }

    #[inline]
    pub fn row(&self, row: Row) -> &[Option<Value>] {
        &self.cells[self.span(row)]
    }

    pub fn row_mut(&mut self, row: Row) -> &mut [Option<Value>] {
        let span = self.span(row);
        &mut self.cells[span]
    }

    #[inline]
    pub fn cell(&self, row: Row, reg: PhysReg) -> Option<Value> {
        self.cells[row.index() * self.width + reg.index()]
    }

    /// Whether a cell has any of `flags`.
    #[inline]
    pub fn has(&self, row: Row, reg: PhysReg, flags: u8) -> bool {
        self.flags[row.index() * self.width + reg.index()] & flags != 0
    }

    /// Whether the value in `reg` in the row `before` an instruction is still there in the row after it.
    #[inline(always)]
    pub fn survives(&self, before: Row, reg: PhysReg) -> bool {
        self.cell(before.next(), reg).is_some() & !self.has(before.next(), reg, ACCESSED)
    }

    #[inline]
    pub fn exchange(&mut self, row: Row, pair: [PhysReg; 2]) {
        let [a, b] = pair.map(|reg| row.index() * self.width + reg.index());
        self.cells.swap(a, b);
        self.flags.swap(a, b);
    }

    /// A register of a class that is free in a row.
    pub fn free_in(&self, row: Row, class: Class) -> Option<PhysReg> {
        self.input.order.regs(class).find(|&reg| self.cell(row, reg).is_none())
    }

    #[inline(always)]
    pub fn transitions_into(&self, row: Row, mut visit: impl FnMut(Transition)) {
        let Input { function, cfg, .. } = *self.input;
        match self.rows[row] {
            (_, RowKind::After(_)) => {}
            (block, RowKind::Before(_)) => {
                visit(Transition { from: row.previous(), to: row, weight: function.weight(block) })
            }
            (to, RowKind::Entry) => cfg.predecessors[to].iter().for_each(|&from| visit(self.edge(from, to))),
        }
    }

    #[inline(always)]
    pub fn transitions_from(&self, row: Row, mut visit: impl FnMut(Transition)) {
        let Input { function, cfg, .. } = *self.input;
        match self.rows[row] {
            (_, RowKind::Before(_)) => {}
            (from, _) if self.block_rows[from].1 == row => {
                cfg.successors[from].iter().for_each(|&to| visit(self.edge(from, to)))
            }
            (block, _) => visit(Transition { from: row, to: row.next(), weight: function.weight(block) }),
        }
    }

    #[inline(always)]
    fn edge(&self, from: Block, to: Block) -> Transition {
        let weight = self.input.edge_weight(from, to);
        Transition { from: self.block_rows[from].1, to: self.block_rows[to].0, weight }
    }

    /// The cells of each register before and after a transition.
    #[inline]
    pub fn cell_pairs(&self, at: Transition) -> impl Iterator<Item = (&Option<Value>, &Option<Value>)> {
        self.row(at.from).iter().zip(self.row(at.to))
    }

    /// The moves of a transition, as one parallel move.
    pub fn transfers(&self, at: Transition) -> impl Iterator<Item = Transfer> {
        let order = self.input.order;
        let changed = self.cell_pairs(at).enumerate().filter(|(_, (old, new))| new != old);
        changed.filter_map(move |(column, (_, &value))| {
            let (value, to) = (value?, PhysReg::new(column));
            let holds = |&reg: &PhysReg| self.cell(at.from, reg) == Some(value);
            let from = order.regs(order.class(to)).find(holds).or_else(|| order.all().find(holds));
            let from = from.expect("a value that is live in a row is in the rows before it");
            Some(Transfer { value, from, to })
        })
    }

    pub fn transitions_with_moves(&mut self) -> Vec<Transition> {
        self.rows_after_moves.sort();
        self.rows_after_moves.dedup();
        let mut found = Vec::new();
        for &row in &self.rows_after_moves {
            self.transitions_into(row, |at| {
                // Without an early exit, the loop is vectorised.
                if self.cell_pairs(at).fold(false, |any, (old, new)| any | (new.is_some() & (old != new))) {
                    found.push(at);
                }
            });
        }
        self.rows_after_moves.clear();
        self.rows_after_moves.extend(found.iter().map(|at| at.to));
        found
    }
}
