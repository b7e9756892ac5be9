//! Removes moves from a split allocation by exchanging two registers throughout a region of the code.
//!
//! ```text
//! load out %x:r0                      load out %x:r1
//! add  in %x:r0, out %y:r1            add  in %x:r1, out %y:r0
//! move r1 -> r0             ─►
//! ret  in %y:r0                       ret  in %y:r0
//! ```
//!
//! The allocation is a table of the value in each register: a row for the start of each block, and one before and
//! one after each instruction. Moves are the differences between rows that follow one another, across what is here
//! called a gap. Exchanging two columns over any set of rows keeps the allocation right, provided that the set has
//! no operand fixed to either register and does not end inside an instruction that a value in them lives through.
//! Only the moves on its boundary change. So the search starts at a move and grows a region from it, as a Kempe
//! chain does in a graph, until the boundary is cheaper than it was. That removes the move, or takes it to a lighter
//! block.
//!
//! The table costs a word for each register in each row. The search has a budget of steps that is linear in the rows.

mod cost;
mod exchange;
mod gaps;
mod search;
mod table;

pub(super) use search::Effort;
pub(super) use table::{Contents, Table, TableBuffers};

use super::draft::{Builder, Draft};
use super::split::Failure;

impl Table<'_> {
    /// `builder` has the registers of the operands, and no moves yet.
    pub(super) fn recolour(
        mut self,
        mut builder: Builder,
        buffers: &mut TableBuffers,
    ) -> Result<Draft, Failure> {
        self.drop_dead_duplicates();
        search::improve(&mut self, &mut builder.operands);
        self.emit_moves(&mut builder)?;
        *buffers = self.into_buffers();
        Ok(builder.finish())
    }
}
