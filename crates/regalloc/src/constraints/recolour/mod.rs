//! Removes moves from a table by exchanging two registers throughout a region of the code.
//!
//! ```text
//! load out %x:r0                      load out %x:r1
//! add  in %x:r0, out %y:r1            add  in %x:r1, out %y:r0
//! move r1 -> r0             ─►
//! ret  in %y:r0                       ret  in %y:r0
//! ```
//!
//! Exchanging two columns over any set of rows keeps the allocation right, provided that the set has no operand fixed
//! to either register and does not end inside an instruction that a value in them lives through. Only the moves on
//! its boundary change. So the search starts at a move and grows a region from it, as a Kempe chain does in a graph,
//! until the boundary is cheaper than it was. That removes the move, or takes it to a lighter block.
//!
//! The search has a budget of steps that is linear in the rows.

mod cost;
mod duplicates;
mod exchange;
mod search;

pub(super) use search::Effort;

use super::draft::{Builder, Failure, MovePoint};
use super::table::{RowKind, Table};
use crate::Place;

/// `builder` has the registers of the operands, which this changes, and gets the moves that are left.
pub(super) fn recolour(mut table: Table, effort: Effort, builder: &mut Builder) -> Result<(), Failure> {
    duplicates::drop_unread(&mut table);
    let mut transfers = Vec::new();
    for at in search::improve(&mut table, effort, &mut builder.operands) {
        let (point, place) = match table.rows[at.to] {
            (block, RowKind::Before(next)) => (MovePoint::Before(block, next), Place::Instruction(next)),
            (block, _) => (MovePoint::Edge(table.rows[at.from].0, block), Place::Block(block)),
        };
        transfers.clear();
        transfers.extend(table.transfers(at));
        let scratch = |class| table.free_in(at.to, class);
        builder.add_moves(point, &transfers, scratch).map_err(|class| Failure { place, class })?;
    }
    Ok(())
}
