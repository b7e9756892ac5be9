//! The table of the value in each register at each point.

use std::ops::Range;

use super::Effort;
use super::gaps::Gap;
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
    /// The gaps with moves, unless an exchange has been made since they were found.
    pub(super) known_gaps: Option<Vec<Gap>>,
    width: usize,
    cells: Vec<Option<Value>>,
    flags: Vec<u8>,
    pub(super) rows: EntityVec<Row, (Block, RowKind)>,
    /// The first and the last row of each block.
    pub(super) block_rows: EntityVec<Block, (Row, Row)>,
}

/// The memory of the last [`Table`], for the next.
#[derive(Default)]
pub(in crate::constraints) struct TableBuffers {
    rows_with_duplicates: Vec<Row>,
    move_targets: Vec<Row>,
    cells: Vec<Option<Value>>,
    flags: Vec<u8>,
    rows: EntityVec<Row, (Block, RowKind)>,
    block_rows: EntityVec<Block, (Row, Row)>,
}

impl<'a> Table<'a> {
    fn row_count(input: &Input) -> usize {
        input.function.blocks.len() + 2 * input.function.instructions.len()
    }

    pub fn is_affordable(input: &Input) -> bool {
        input.order.len() <= MOST_COLUMNS && input.order.len() * Self::row_count(input) <= MOST_CELLS
    }

    pub fn new(input: &'a Input<'a>, effort: Effort, buffers: TableBuffers) -> Self {
        let TableBuffers {
            mut rows_with_duplicates,
            mut move_targets,
            mut cells,
            mut flags,
            mut rows,
            mut block_rows,
        } = buffers;
        let width = input.order.len();
        rows_with_duplicates.clear();
        move_targets.clear();
        rows.clear();
        flags.clear();
        flags.resize(width * Self::row_count(input), 0);
        cells.clear();
        cells.reserve(flags.len());
        block_rows.reset(input.function.blocks.len(), (Row::new(0), Row::new(0)));
        Self {
            input,
            effort,
            rows_with_duplicates,
            move_targets,
            known_gaps: None,
            width,
            cells,
            flags,
            rows,
            block_rows,
        }
    }

    pub(super) fn into_buffers(self) -> TableBuffers {
        let Self { rows_with_duplicates, move_targets, cells, flags, rows, block_rows, .. } = self;
        TableBuffers { rows_with_duplicates, move_targets, cells, flags, rows, block_rows }
    }

    #[inline(always)]
    fn push(&mut self, block: Block, kind: RowKind, contents: Contents) -> Row {
        self.cells.extend_from_slice(contents.holders);
        let row = self.rows.push((block, kind));
        self.block_rows[block].1 = row;
        if contents.has_duplicates {
            self.rows_with_duplicates.push(row);
        }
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
        if may_move {
            self.move_targets.push(row);
        }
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
    #[inline(always)]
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
        let mut is_needed = [false; MOST_COLUMNS];
        let is_needed = &mut is_needed[..self.width];
        while let Some(row) = self.rows_with_duplicates.pop() {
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
