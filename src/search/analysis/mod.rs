//! Finds, in an encoded body, the webs that can be renamed and which of them interfere.
//!
//! ```text
//! bytes ─► scan: accesses, blocks, trees ─► webs: liveness ─► graph: interference
//! ```
//!
//! It starts from the final bytes, because some edits of the rewrite rely on the slots that it chose. Slots
//! are taken a bank of 128 at a time, so a set of them is one integer. The cost is linear, under a step budget.

mod budget;
mod control;
mod declarations;
mod edges;
mod graph;
mod operands;
mod scan;
mod trees;
mod webs;

pub use budget::Budget;
pub use declarations::{BANK_SLOTS, Bank, SlotSet, members};
pub use graph::{Analyser, BankWebs, Freedom, Graph, WebId};
pub use operands::mirrored;
#[cfg(test)]
pub use operands::{Arities, Signature};
pub use scan::{AccessId, Scan};
pub use trees::{Forest, LOCAL_GET, Siblings, Tree, TreeFinder, is_access};
pub use webs::{Node, Webs, node_of};
