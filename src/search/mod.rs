//! Renames locals across a module so that its code repeats itself, which gzip and brotli reward.
//!
//! ```text
//! f:  get 0  i32.load  tee 2  br_if 0  get 2          f:  get 0  i32.load  tee 2  br_if 0  get 2
//! g:  get 0  i32.load  tee 5  br_if 0  get 5    ─►    g:  get 0  i32.load  tee 2  br_if 0  get 2
//! ```
//!
//! It works on encoded bodies, after the rewrite and before the proof, and changes no length.
//!
//! | Folder or file | Job |
//! |---|---|
//! | `analysis/` | Bytes to webs and their interference |
//! | `model/` | Counts of byte sequences in the module, and the price of a change |
//! | `moves/` | Anneals one body |
//! | `passes` | Takes all bodies through that, on threads |
//! | `maps` | Makes debug data follow |
//! | `download` | Says whether the result compresses to less than the input |
//!
//! The cost is linear in the code, and step budgets keep it so. All costs are integers, so the result is
//! the same on every machine.

mod analysis;
mod download;
mod hash;
mod maps;
mod model;
mod moves;
mod passes;
mod schedule;
#[cfg(test)]
mod tests;

pub(crate) use download::{Care, Download};
pub(crate) use maps::Follower;
pub(crate) use passes::search;
pub(crate) use schedule::Schedule;

use crate::common::index::SlotIndex;
use crate::function::Function;

/// A body to search, and what the search has done to it.
pub(crate) struct Subject<'a> {
    /// The function as the input has it.
    pub original: Function<'a>,
    /// A valid body for that function, which is changed in place.
    pub body: &'a mut [u8],
    /// Slots that keep their webs and take no others.
    pub pinned: &'a [SlotIndex],
    pub swaps: &'a mut Swaps,
    /// The work done on it is added to this.
    pub steps: &'a mut u64,
}

impl Subject<'_> {
    fn function(&self) -> Function<'_> {
        Function { body: self.body, ..self.original }
    }
}

/// For each pair of gets that could change places, whether they have.
#[derive(Clone, Default)]
pub(crate) struct Swaps(Box<[bool]>);
