//! One walk over the blocks, which gives each operand a register and keeps track of where the values are.

use super::claims::Claims;
use super::placement::Placement;
use super::regions::{self, EntryPreferences, Snapshots};
use super::search::{self, Solution};
use super::{Failure, Guide, Site, in_place};
use crate::constraints::draft::{Builder, Draft, MovePoint};
use crate::constraints::moves::Transfer;
use crate::constraints::recolour::{Effort, Table};
use crate::{Block, Class, Instruction, Place};

pub(super) struct Walk<'a> {
    guide: &'a Guide<'a>,
    /// The preferences that an earlier walk found.
    pub follows: Option<EntryPreferences>,
    /// The preferences that this walk finds, if another is to follow.
    pub records: Option<&'a mut EntryPreferences>,
    /// If there is a table, the walk fills it, and the moves are read from it after recolouring.
    table: Option<Table<'a>>,
    builder: Builder<'a>,
    placement: Placement<'a>,
    entries: Snapshots,
    exits: Snapshots,
    claims: Claims,
    solution: Solution,
    transfers: Vec<Transfer>,
}

impl<'a> Walk<'a> {
    pub fn new(guide: &'a Guide<'a>, recolouring: Option<Effort>) -> Self {
        let input = guide.input;
        Self {
            guide,
            follows: None,
            records: None,
            table: recolouring.map(|effort| Table::new(input, effort)),
            builder: Builder::new(input),
            placement: Placement::new(input),
            entries: Snapshots::new(input),
            exits: Snapshots::new(input),
            claims: Claims::new(input),
            solution: Solution::default(),
            transfers: Vec::new(),
        }
    }

    pub fn run(mut self) -> Result<Draft, Failure> {
        let input = self.guide.input;
        let unreachable = input.function.blocks().filter(|&block| !input.cfg.is_reachable[block]);
        let mut live = Vec::with_capacity(input.order.len());
        for block in input.cfg.reverse_postorder.iter().copied().chain(unreachable) {
            regions::enter(
                self.guide,
                block,
                &self.exits,
                self.follows.as_ref(),
                &mut self.placement,
                &mut live,
            );
            match &mut self.table {
                Some(table) => table.push_entry(block, self.placement.row()),
                None => self.entries.record(block, &self.placement),
            }
            for &instruction in input.function.instructions(block) {
                let place = Place::Instruction(instruction);
                self.step(block, instruction).map_err(|class| Failure { place, class })?;
            }
            self.exits.record(block, &self.placement);
        }
        if let Some(table) = self.table {
            return table.recolour(self.builder);
        }
        for &to in &input.cfg.reverse_postorder {
            self.resolve_edges(to).map_err(|class| Failure { place: Place::Block(to), class })?;
        }
        Ok(self.builder.finish())
    }

    fn step(&mut self, block: Block, instruction: Instruction) -> Result<(), Class> {
        let input = self.guide.input;
        let function = input.function;
        let site = Site { guide: self.guide, placement: &self.placement, block, instruction };
        let may_move = !in_place::solve(site, &mut self.solution);
        if may_move {
            search::solve(site, &mut self.claims, &mut self.solution)?;
            self.move_into_place(block, instruction)?;
        }
        if let Some(table) = &mut self.table {
            table.push_before(block, instruction, self.placement.row(), may_move);
        }

        input.order.clobbered(function, instruction).for_each(|reg| self.placement.clear(reg));
        let fates = input.liveness.fates(function, instruction);
        let regs = &self.solution.operands;
        let operands = || function.operands(instruction).iter().zip(fates).zip(regs);
        for ((operand, _), _) in operands().filter(|((_, fate), _)| !fate.lives_through) {
            operand.read.into_iter().for_each(|value| self.placement.forget(value));
        }
        for ((operand, fate), &reg) in operands() {
            match operand.written.zip(reg) {
                Some((value, reg)) if fate.is_result_live => {
                    self.placement.put(reg, value);
                    self.guide.biases().inspect(|biases| biases.record_write(value, reg));
                }
                Some((_, reg)) if !function.is_copy(instruction) => self.placement.clear(reg),
                _ => {}
            }
        }
        self.builder.operands[function.instructions[instruction].operands.clone()].copy_from_slice(regs);
        if let Some(table) = &mut self.table {
            table.push_after(block, instruction, self.placement.row(), regs);
        }

        if let Some(preferences) = &mut self.records {
            let reads = operands().filter_map(|((operand, fate), &reg)| {
                let (value, reg) = operand.read.zip(reg)?;
                Some((value, if fate.lives_through { self.placement.nearest(value, reg) } else { reg }))
            });
            for (value, reg) in reads.chain(self.solution.evicted.iter().copied()) {
                preferences.record(input, block, value, reg);
            }
        }
        Ok(())
    }

    fn move_into_place(&mut self, block: Block, instruction: Instruction) -> Result<(), Class> {
        let Self { solution, transfers, placement, .. } = self;
        let wanted = solution.inputs.iter().chain(&solution.evicted);
        transfers.clear();
        transfers.extend(wanted.map(|&(value, to)| Transfer {
            value,
            from: placement.nearest(value, to),
            to,
        }));
        transfers.iter().for_each(|transfer| placement.put(transfer.to, transfer.value));
        if self.table.is_some() {
            return Ok(());
        }
        self.builder.add_moves(MovePoint::Before(block, instruction), transfers, |class| {
            let free = placement.first_free(class, |_| true);
            free.or_else(|| placement.drop_duplicate(class, |reg| solution.may_overwrite(reg)))
        })
    }

    /// Adds the moves that bring the values from where each predecessor leaves them to where `to` expects them.
    fn resolve_edges(&mut self, to: Block) -> Result<(), Class> {
        let Self { entries, exits, transfers, placement, .. } = self;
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
