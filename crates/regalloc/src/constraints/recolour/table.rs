//! The table of the value in each register at each point.

use std::ops::Range;

use super::Effort;
use crate::constraints::Input;
use crate::constraints::order::PhysReg;
use crate::entity::{Entity, EntityVec, entity};
use crate::{Block, Class, Instruction, Value};

/// A table may have this many registers, and this many cells.
const MOST_COLUMNS: usize = 256;
const MOST_CELLS: usize = 1 << 24;

/// A fixed operand or a clobber names the register, so it cannot be exchanged in this row.
pub(super) const PINNED: u8 = 1;
/// An operand holds the register both before and after the instruction. This is set in the row before.
const TIED: u8 = 2;
/// An operand is in the register, which therefore cannot be exchanged with one of another class.
pub(super) const KEEPS_CLASS: u8 = 4;
/// The instruction reads the register, in the row before, or writes it, in the row after.
const ACCESSED: u8 = 8;

entity! {
    /// The rows of a block are consecutive: its entry, and then before and after each instruction.
    pub(super) struct Row
}

impl Row {
    pub(super) fn previous(self) -> Self {
        Self::new(self.index() - 1)
    }

    pub(super) fn next(self) -> Self {
        Self::new(self.index() + 1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RowKind {
    Entry,
    Before(Instruction),
    After(Instruction),
}

/// What the registers hold at one point.
pub(in crate::constraints) struct Contents<'a> {
    pub holders: &'a [Option<Value>],
    /// Whether some value is in more than one register.
    pub has_duplicates: bool,
}

pub(in crate::constraints) struct Table<'a> {
    pub(super) input: &'a Input<'a>,
    pub(super) effort: Effort,
    /// In order.
    rows_with_duplicates: Vec<Row>,
    /// The rows that may differ from one before them, in any order and perhaps repeated.
    pub(super) move_targets: Vec<Row>,
    width: usize,
    cells: Vec<Option<Value>>,
    flags: Vec<u8>,
    pub(super) rows: EntityVec<Row, (Block, RowKind)>,
    /// The first and the last row of each block.
    pub(super) block_rows: EntityVec<Block, (Row, Row)>,
}

impl<'a> Table<'a> {
    fn row_count(input: &Input) -> usize {
        input.function.blocks.len() + 2 * input.function.instructions.len()
    }

    pub fn is_affordable(input: &Input) -> bool {
        input.order.len() <= MOST_COLUMNS && input.order.len() * Self::row_count(input) <= MOST_CELLS
    }

    pub fn new(input: &'a Input<'a>, effort: Effort) -> Self {
        let (width, mut block_rows) = (input.order.len(), EntityVec::default());
        let size = width * Self::row_count(input);
        block_rows.reset(input.function.blocks.len(), (Row::new(0), Row::new(0)));
        Self {
            input,
            effort,
            rows_with_duplicates: Vec::new(),
            move_targets: Vec::with_capacity(Self::row_count(input) / 2),
            width,
            cells: Vec::with_capacity(size),
            flags: vec![0; size],
            rows: EntityVec::with_capacity(Self::row_count(input)),
            block_rows,
        }
    }

    #[inline]
    fn push(&mut self, block: Block, kind: RowKind, contents: Contents) -> Row {
        self.cells.extend_from_slice(contents.holders);
        let row = self.rows.push((block, kind));
        self.block_rows[block].1 = row;
        self.rows_with_duplicates.extend(contents.has_duplicates.then_some(row));
        row
    }

    pub fn push_entry(&mut self, block: Block, contents: Contents) {
        self.block_rows[block].0 = self.push(block, RowKind::Entry, contents);
        self.move_targets.push(self.block_rows[block].0);
    }

    pub fn push_before(
        &mut self,
        block: Block,
        instruction: Instruction,
        contents: Contents,
        may_move: bool,
    ) {
        let row = self.push(block, RowKind::Before(instruction), contents);
        self.move_targets.extend(may_move.then_some(row));
    }

    /// `regs` are the registers of the operands.
    pub fn push_after(
        &mut self,
        block: Block,
        instruction: Instruction,
        contents: Contents,
        regs: &[Option<PhysReg>],
    ) {
        let Input { function, liveness, order, .. } = *self.input;
        let row = self.push(block, RowKind::After(instruction), contents);
        let (before, after) = (self.span(row.previous()).start, self.span(row).start);
        order.clobbered(function, instruction).for_each(|reg| self.flags[after + reg.index()] |= PINNED);
        let is_copy = function.is_copy(instruction);
        let operands = function.operands(instruction).iter().zip(liveness.fates(function, instruction));
        for ((operand, fate), column) in
            operands.zip(regs).filter_map(|(it, reg)| Some((it, reg.as_ref()?.index())))
        {
            let pinned = if operand.constraint.register().is_some() { PINNED } else { 0 };
            let flags = pinned | if is_copy { 0 } else { KEEPS_CLASS };
            if operand.read.is_some() {
                self.flags[before + column] |= flags | ACCESSED;
            }
            if operand.written.is_some() && (fate.is_result_live || !is_copy) {
                self.flags[after + column] |= flags | ACCESSED;
                if operand.read.is_some() || operand.early {
                    self.flags[before + column] |= TIED;
                }
            }
        }
    }

    #[inline]
    fn span(&self, row: Row) -> Range<usize> {
        row.index() * self.width..(row.index() + 1) * self.width
    }

    #[inline]
    pub(super) fn row(&self, row: Row) -> &[Option<Value>] {
        &self.cells[self.span(row)]
    }

    #[inline]
    pub(super) fn cell(&self, row: Row, reg: PhysReg) -> Option<Value> {
        self.cells[row.index() * self.width + reg.index()]
    }

    #[inline]
    pub(super) fn flags(&self, row: Row, reg: PhysReg) -> u8 {
        self.flags[row.index() * self.width + reg.index()]
    }

    /// Whether one thing holds `reg` both in the row `before` an instruction and in the row after it.
    #[inline]
    pub(super) fn is_held_through(&self, before: Row, reg: PhysReg) -> bool {
        self.flags(before, reg) & TIED != 0
            || self.cell(before.next(), reg).is_some() && self.flags(before.next(), reg) & ACCESSED == 0
    }

    #[inline]
    pub(super) fn exchange(&mut self, row: Row, pair: [PhysReg; 2]) {
        let [a, b] = pair.map(|reg| row.index() * self.width + reg.index());
        self.cells.swap(a, b);
        self.flags.swap(a, b);
    }

    /// A register of a class that is free in a row.
    pub(super) fn free_in(&self, row: Row, class: Class) -> Option<PhysReg> {
        self.input.order.regs(class).find(|&reg| self.cell(row, reg).is_none())
    }

    /// The walk leaves a value in its old register after a move, in case it is read there again. This clears the
    /// cells where it is not, from the last row to the first.
    pub(super) fn drop_dead_duplicates(&mut self) {
        let mut is_needed = vec![false; self.width];
        for row in std::mem::take(&mut self.rows_with_duplicates).into_iter().rev() {
            let span = self.span(row);
            if let RowKind::Before(_) = self.rows[row].1 {
                let (before, after) = self.cells[span.start..].split_at_mut(self.width);
                let flags = self.flags[span.clone()].iter().zip(&self.flags[span.end..]);
                for ((cell, &later), (read, written)) in before.iter_mut().zip(&*after).zip(flags) {
                    let is_kept = (read & ACCESSED != 0) | (later.is_some() & (written & ACCESSED == 0));
                    *cell = if is_kept { *cell } else { None };
                }
                continue;
            }
            if self.rows.values().get(row.index() + 1).is_some_and(|&(_, kind)| kind != RowKind::Entry)
                && self.row(row) == self.row(row.next())
            {
                continue;
            }
            is_needed.fill(false);
            self.gaps_from(row, |gap| {
                let same = self.row(row).iter().zip(self.row(gap.to));
                is_needed.iter_mut().zip(same).for_each(|(is_needed, (old, new))| *is_needed |= old == new);
            });
            let cells = &mut self.cells[span];
            for column in (0..self.width).filter(|&column| !is_needed[column]) {
                let value = cells[column].take();
                cells[column] = value.filter(|_| !cells.contains(&value));
            }
        }
    }
}
