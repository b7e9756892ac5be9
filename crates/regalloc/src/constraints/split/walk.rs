//! One walk over the blocks, which gives each operand a register and keeps track of where the values are.

use super::guide::{Guide, Site};
use super::placement::Placement;
use super::regions::{self, EntryPreferences, Snapshots};
use super::search::SearchBuffers;
use super::solution::Solution;
use super::{in_place, search};
use crate::constraints::draft::{Builder, Failure, MovePoint};
use crate::constraints::moves::Transfer;
use crate::constraints::order::PhysReg;
use crate::constraints::table::{RowKind, Table};
use crate::{Block, Class, Instruction, Place, Value};

/// The memory that one walk leaves to the next.
#[derive(Default)]
pub(in crate::constraints) struct WalkBuffers {
    entries: Snapshots,
    exits: Snapshots,
    search: SearchBuffers,
    solution: Solution,
    transfers: Vec<Transfer>,
    live: Vec<(Value, PhysReg)>,
}

pub(in crate::constraints) struct Walk<'w, 'a> {
    pub guide: &'w Guide<'a>,
    /// The preferences that an earlier walk found.
    pub follows: Option<&'w EntryPreferences>,
    /// The preferences that this walk finds, if another is to follow.
    pub records: Option<&'w mut EntryPreferences>,
    /// If there is a table, the walk fills it, and leaves the moves to be read from its rows.
    pub table: Option<&'w mut Table<'a>>,
    /// Gets the registers of the operands and, without a table, the moves.
    pub builder: &'w mut Builder<'a>,
    pub buffers: &'w mut WalkBuffers,
}

impl Walk<'_, '_> {
    pub fn run(mut self) -> Result<(), Failure> {
        let input = self.guide.input;
        let placement = &mut Placement::new(input);
        self.buffers.entries.reset(input);
        self.buffers.exits.reset(input);
        self.buffers.search.claims.reset(input);
        let unreachable = input.function.blocks().filter(|&block| !input.cfg.is_reachable[block]);
        for block in input.cfg.reverse_postorder.iter().copied().chain(unreachable) {
            input.check_budget().map_err(|class| Failure { place: Place::Block(block), class })?;
            let WalkBuffers { entries, exits, live, .. } = self.buffers;
            regions::enter(self.guide, block, exits, self.follows, placement, live);
            match &mut self.table {
                Some(table) => _ = placement.push_row(table, block, RowKind::Entry),
                None => entries.record(block, placement),
            }
            for &instruction in input.function.instructions(block) {
                let place = Place::Instruction(instruction);
                self.step(placement, block, instruction).map_err(|class| Failure { place, class })?;
            }
            self.buffers.exits.record(block, placement);
        }
        if self.table.is_none() {
            for &to in &input.cfg.reverse_postorder {
                self.resolve_edges(placement, to)
                    .map_err(|class| Failure { place: Place::Block(to), class })?;
            }
        }
        Ok(())
    }

    fn step(
        &mut self,
        placement: &mut Placement,
        block: Block,
        instruction: Instruction,
    ) -> Result<(), Class> {
        let input = self.guide.input;
        let function = input.function;
        input.check_budget()?;
        let site = Site { guide: self.guide, placement, block, instruction };
        let may_move = !in_place::solve(site, &mut self.buffers.solution);
        if may_move {
            search::solve(site, &mut self.buffers.search, &mut self.buffers.solution)?;
            self.move_into_place(placement, block, instruction)?;
        }
        let solution = &self.buffers.solution;
        if let Some(table) = &mut self.table {
            let row = placement.push_row(table, block, RowKind::Before(instruction));
            table.rows_after_moves.extend(may_move.then_some(row));
        }

        input.order.clobbered(function, instruction).for_each(|reg| placement.clear(reg));
        let regs = &solution.operands;
        let operands = || input.operands(instruction).zip(regs);
        for (operand, live) in input.operands(instruction) {
            if let Some(value) = operand.read
                && !live.lives_through
            {
                placement.forget(value);
            }
        }
        for ((operand, live), &reg) in operands() {
            match operand.written.zip(reg) {
                Some((value, reg)) if live.is_result_live => {
                    placement.put(reg, value);
                    self.guide.biases().inspect(|biases| biases.record_write(value, reg));
                }
                Some((_, reg)) if !function.is_copy(instruction) => placement.clear(reg),
                _ => {}
            }
        }
        self.builder.operands[function.instructions[instruction].operands.clone()].copy_from_slice(regs);
        if let Some(table) = &mut self.table {
            let row = placement.push_row(table, block, RowKind::After(instruction));
            table.mark_operands(row, instruction, regs);
        }

        if let Some(preferences) = &mut self.records {
            let reads = operands().filter_map(|((operand, live), &reg)| {
                let (value, reg) = operand.read.zip(reg)?;
                Some((value, if live.lives_through { placement.nearest(value, reg) } else { reg }))
            });
            for (value, reg) in reads.chain(solution.evicted.iter().copied()) {
                preferences.record(input, block, value, reg);
            }
        }
        Ok(())
    }

    fn move_into_place(
        &mut self,
        placement: &mut Placement,
        block: Block,
        instruction: Instruction,
    ) -> Result<(), Class> {
        let WalkBuffers { solution, transfers, .. } = self.buffers;
        let wanted = solution.inputs.iter().chain(&solution.evicted);
        if self.table.is_some() {
            wanted.for_each(|&(value, to)| placement.put(to, value));
            return Ok(());
        }
        transfers.clear();
        transfers.extend(wanted.map(|&(value, to)| placement.transfer(value, to)));
        transfers.iter().for_each(|transfer| placement.put(transfer.to, transfer.value));
        let budget = self.guide.input.budget;
        self.builder.add_moves(MovePoint::Before(block, instruction), transfers, |class| {
            let free = placement.free(class).next();
            free.or_else(|| {
                placement.drop_duplicate(class, |reg| {
                    budget.spend(transfers.len());
                    solution.may_overwrite(reg)
                })
            })
        })
    }

    /// Adds the moves that bring the values from where each predecessor leaves them to where `to` expects them.
    fn resolve_edges(&mut self, placement: &mut Placement, to: Block) -> Result<(), Class> {
        let WalkBuffers { entries, exits, transfers, .. } = self.buffers;
        let entry = entries.get(to).unwrap_or_default();
        for &from in &self.guide.input.cfg.predecessors[to] {
            self.guide.input.check_budget()?;
            placement.restore(exits.get(from).unwrap_or_default());
            transfers.clear();
            transfers.extend(entry.iter().map(|&(value, to)| placement.transfer(value, to)));
            placement.restore(entry);
            let scratch = |class| placement.free(class).next();
            self.builder.add_moves(MovePoint::Edge(from, to), transfers, scratch)?;
        }
        Ok(())
    }
}
