//! One walk over the blocks, which gives each operand a register and keeps track of where the values are.

use super::placement::Placement;
use super::regions::{self, EntryPreferences, Snapshots};
use super::search::{self, SearchBuffers, Solution};
use super::{Failure, Guide, Site, in_place};
use crate::constraints::draft::{Builder, Draft, MovePoint};
use crate::constraints::moves::Transfer;
use crate::constraints::order::PhysReg;
use crate::constraints::recolour::{Effort, Table, TableBuffers};
use crate::{Block, Class, Instruction, Place, Value};

/// The memory that one walk leaves to the next.
#[derive(Default)]
pub(in crate::constraints) struct WalkBuffers {
    table: TableBuffers,
    placement: Placement,
    entries: Snapshots,
    exits: Snapshots,
    search: SearchBuffers,
    solution: Solution,
    transfers: Vec<Transfer>,
    live: Vec<(Value, PhysReg)>,
}

pub(super) struct Walk<'a> {
    guide: &'a Guide<'a>,
    /// The preferences that an earlier walk found.
    pub follows: Option<EntryPreferences>,
    /// The preferences that this walk finds, if another is to follow.
    pub records: Option<&'a mut EntryPreferences>,
    /// If there is a table, the walk fills it, and the moves are read from it after recolouring.
    table: Option<Table<'a>>,
    builder: Builder<'a>,
    buffers: &'a mut WalkBuffers,
}

impl<'a> Walk<'a> {
    pub fn new(guide: &'a Guide<'a>, recolouring: Option<Effort>, buffers: &'a mut WalkBuffers) -> Self {
        let input = guide.input;
        buffers.placement.reset(input);
        buffers.entries.reset(input);
        buffers.exits.reset(input);
        buffers.search.claims.reset(input);
        let table = recolouring.map(|effort| Table::new(input, effort, std::mem::take(&mut buffers.table)));
        Self { guide, follows: None, records: None, table, builder: Builder::new(input), buffers }
    }

    pub fn run(mut self) -> Result<Draft, Failure> {
        let input = self.guide.input;
        let unreachable = input.function.blocks().filter(|&block| !input.cfg.is_reachable[block]);
        for block in input.cfg.reverse_postorder.iter().copied().chain(unreachable) {
            let WalkBuffers { entries, exits, placement, live, .. } = self.buffers;
            regions::enter(self.guide, block, exits, self.follows.as_ref(), placement, live);
            match &mut self.table {
                Some(table) => table.push_entry(block, placement.row()),
                None => entries.record(block, placement),
            }
            for &instruction in input.function.instructions(block) {
                let place = Place::Instruction(instruction);
                self.step(block, instruction).map_err(|class| Failure { place, class })?;
            }
            self.buffers.exits.record(block, &self.buffers.placement);
        }
        if let Some(table) = self.table {
            return table.recolour(self.builder, &mut self.buffers.table);
        }
        for &to in &input.cfg.reverse_postorder {
            self.resolve_edges(to).map_err(|class| Failure { place: Place::Block(to), class })?;
        }
        Ok(self.builder.finish())
    }

    fn step(&mut self, block: Block, instruction: Instruction) -> Result<(), Class> {
        let input = self.guide.input;
        let function = input.function;
        let site = Site { guide: self.guide, placement: &self.buffers.placement, block, instruction };
        let may_move = !in_place::solve(site, &mut self.buffers.solution);
        if may_move {
            search::solve(site, &mut self.buffers.search, &mut self.buffers.solution)?;
            self.move_into_place(block, instruction)?;
        }
        let WalkBuffers { placement, solution, .. } = self.buffers;
        if let Some(table) = &mut self.table {
            table.push_before(block, instruction, placement.row(), may_move);
        }

        input.order.clobbered(function, instruction).for_each(|reg| placement.clear(reg));
        let fates = input.liveness.fates(function, instruction);
        let regs = &solution.operands;
        let operands = || function.operands(instruction).iter().zip(fates).zip(regs);
        for (operand, fate) in function.operands(instruction).iter().zip(fates) {
            if let Some(value) = operand.read
                && !fate.lives_through
            {
                placement.forget(value);
            }
        }
        for ((operand, fate), &reg) in operands() {
            match operand.written.zip(reg) {
                Some((value, reg)) if fate.is_result_live => {
                    placement.put(reg, value);
                    self.guide.biases().inspect(|biases| biases.record_write(value, reg));
                }
                Some((_, reg)) if !function.is_copy(instruction) => placement.clear(reg),
                _ => {}
            }
        }
        self.builder.operands[function.instructions[instruction].operands.clone()].copy_from_slice(regs);
        if let Some(table) = &mut self.table {
            table.push_after(block, instruction, placement.row(), regs);
        }

        if let Some(preferences) = &mut self.records {
            let reads = operands().filter_map(|((operand, fate), &reg)| {
                let (value, reg) = operand.read.zip(reg)?;
                Some((value, if fate.lives_through { placement.nearest(value, reg) } else { reg }))
            });
            for (value, reg) in reads.chain(solution.evicted.iter().copied()) {
                preferences.record(input, block, value, reg);
            }
        }
        Ok(())
    }

    fn move_into_place(&mut self, block: Block, instruction: Instruction) -> Result<(), Class> {
        let WalkBuffers { solution, transfers, placement, .. } = self.buffers;
        if self.table.is_some() {
            // The table's rows will show the moves.
            solution.inputs.iter().chain(&solution.evicted).for_each(|&(value, to)| placement.put(to, value));
            return Ok(());
        }
        let wanted = solution.inputs.iter().chain(&solution.evicted);
        transfers.clear();
        transfers.extend(wanted.map(|&(value, to)| Transfer {
            value,
            from: placement.nearest(value, to),
            to,
        }));
        transfers.iter().for_each(|transfer| placement.put(transfer.to, transfer.value));
        self.builder.add_moves(MovePoint::Before(block, instruction), transfers, |class| {
            let free = placement.first_free(class, |_| true);
            free.or_else(|| placement.drop_duplicate(class, |reg| solution.may_overwrite(reg)))
        })
    }

    /// Adds the moves that bring the values from where each predecessor leaves them to where `to` expects them.
    fn resolve_edges(&mut self, to: Block) -> Result<(), Class> {
        let WalkBuffers { entries, exits, transfers, placement, .. } = self.buffers;
        let entry = entries.get(to).unwrap_or_default();
        for &from in &self.guide.input.cfg.predecessors[to] {
            placement.restore(exits.get(from).unwrap_or_default());
            let transfer = |&(value, to)| Transfer { value, from: placement.nearest(value, to), to };
            transfers.clear();
            transfers.extend(entry.iter().map(transfer));
            placement.restore(entry);
            let scratch = |class| placement.first_free(class, |_| true);
            self.builder.add_moves(MovePoint::Edge(from, to), transfers, scratch)?;
        }
        Ok(())
    }
}
