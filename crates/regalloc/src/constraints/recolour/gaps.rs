//! The gaps between the rows of the table, and the moves that they imply.

use super::table::{Row, RowKind, Table};
use crate::constraints::draft::{Builder, MovePoint};
use crate::constraints::moves::Transfer;
use crate::constraints::order::PhysReg;
use crate::constraints::split::Failure;
use crate::entity::Entity;
use crate::{Block, Place};

/// Two rows of which the second follows the first at run time, with room for moves between them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Gap {
    pub from: Row,
    pub to: Row,
    pub weight: u32,
}

impl Table<'_> {
    /// Calls `visit` with each gap that leads to `row`.
    #[inline(always)]
    pub(super) fn gaps_into(&self, row: Row, mut visit: impl FnMut(Gap)) {
        match self.rows[row] {
            (_, RowKind::After(_)) => {}
            (block, RowKind::Before(_)) => {
                visit(Gap { from: row.previous(), to: row, weight: self.input.function.weight(block) })
            }
            (block, RowKind::Entry) => {
                self.input.cfg.predecessors[block].iter().for_each(|&from| visit(self.edge(from, block)))
            }
        }
    }

    /// Calls `visit` with each gap that leads from `row`.
    #[inline(always)]
    pub(super) fn gaps_from(&self, row: Row, mut visit: impl FnMut(Gap)) {
        match self.rows[row] {
            (_, RowKind::Before(_)) => {}
            (block, _) if self.block_rows[block].1 == row => {
                self.input.cfg.successors[block].iter().for_each(|&to| visit(self.edge(block, to)));
            }
            (block, _) => visit(Gap { from: row, to: row.next(), weight: self.input.function.weight(block) }),
        }
    }

    #[inline(always)]
    fn edge(&self, from: Block, to: Block) -> Gap {
        Gap {
            from: self.block_rows[from].1,
            to: self.block_rows[to].0,
            weight: self.input.edge_weight(from, to),
        }
    }

    /// Whether a gap has a move. It looks at every cell, without branches, so that the loop is vectorised.
    #[inline]
    pub(super) fn has_moves(&self, gap: Gap) -> bool {
        self.row(gap.from)
            .iter()
            .zip(self.row(gap.to))
            .fold(false, |any, (old, new)| any | (new.is_some() & (old != new)))
    }

    /// The moves of a gap, as one parallel move.
    pub(super) fn transfers(&self, gap: Gap) -> impl Iterator<Item = Transfer> {
        let (order, old) = (self.input.order, self.row(gap.from));
        let changed = self.row(gap.to).iter().zip(old).enumerate().filter(|(_, (new, old))| new != old);
        changed.filter_map(move |(column, (&value, _))| {
            let (value, to) = (value?, PhysReg::new(column));
            let holds = |reg: &PhysReg| old[reg.index()] == Some(value);
            let from = order.regs(order.class(to)).find(holds).or_else(|| order.all().find(holds));
            Some(Transfer {
                value,
                from: from.expect("a value that is live in a row is in the rows before it"),
                to,
            })
        })
    }

    pub(super) fn gaps_with_moves(&mut self) -> Vec<Gap> {
        if let Some(gaps) = &self.known_gaps {
            return gaps.clone();
        }
        self.move_targets.sort();
        self.move_targets.dedup();
        let mut gaps = Vec::with_capacity(self.move_targets.len());
        for &row in &self.move_targets {
            self.gaps_into(row, |gap| {
                if self.has_moves(gap) {
                    gaps.push(gap);
                }
            });
        }
        self.move_targets.clear();
        self.move_targets.extend(gaps.iter().map(|gap| gap.to));
        self.known_gaps.insert(gaps).clone()
    }

    pub(super) fn emit_moves(&mut self, builder: &mut Builder) -> Result<(), Failure> {
        let mut transfers = Vec::new();
        for gap in self.gaps_with_moves() {
            let (point, place) = match self.rows[gap.to] {
                (block, RowKind::Before(at)) => (MovePoint::Before(block, at), Place::Instruction(at)),
                (block, _) => (MovePoint::Edge(self.rows[gap.from].0, block), Place::Block(block)),
            };
            transfers.clear();
            transfers.extend(self.transfers(gap));
            let scratch = |class| self.free_in(gap.to, class);
            builder.add_moves(point, &transfers, scratch).map_err(|class| Failure { place, class })?;
        }
        Ok(())
    }
}
