//! Renames locals and reorders trees across a file so that its code repeats itself, which gzip and brotli reward.
//!
//! ```text
//! f:  get 0  i32.load  tee 2  br_if 0  get 2          f:  get 0  i32.load  tee 2  br_if 0  get 2
//! g:  get 0  i32.load  tee 5  br_if 0  get 5    ─►    g:  get 0  i32.load  tee 2  br_if 0  get 2
//! ```
//!
//! It reads encoded bodies, after the rewrite and before the proof, and changes none of them. [`search`]
//! returns the [`Choices`] for each body, and [`Applier::apply`] turns those into bytes and maps.
//!
//! | Folder or file | Job |
//! |---|---|
//! | `analysis/` | Bytes to a graph of webs and their interference, and the trees that may move |
//! | `choices`, `shifts` | What can be decided about one body, and the bytes that each decision gives |
//! | `cost/` | The price of a move: counts of byte sequences in all the code |
//! | `colouring` | Kempe chains, along which webs can change slots |
//! | `moves/` | Anneals the choices of one body, with a file for each kind of move |
//! | `previous/` | Matches bodies with those of the last release, and gives their first choices |
//! | `batches` | Takes all bodies through the annealer, on threads |
//! | `apply`, `locations` | Give the new bytes, and bring the maps for debug data up to date |
//! | `print` | The choices as text |
//!
//! The cost is linear in the code, and step budgets keep it so. All prices are integers, so the result is
//! the same on every machine.

mod analysis;
mod apply;
mod batches;
mod choices;
mod colouring;
mod cost;
pub(crate) mod hash;
mod locations;
mod moves;
mod previous;
mod print;
mod schedule;
mod shifts;
#[cfg(test)]
mod tests;

pub(crate) use apply::Applier;
pub(crate) use batches::search;
pub(crate) use choices::Choices;
pub(crate) use previous::{Advice, Outline, Previous};
pub(crate) use schedule::Schedule;

use crate::common::index::SlotIndex;
use crate::function::Function;
use analysis::Graph;
use std::sync::Arc;

/// A body to search. It is valid, and its LEBs are as short as they can be.
#[derive(Clone, Copy)]
pub(crate) struct Body<'a> {
    pub function: Function<'a>,
    /// Slots that keep their webs and take no others.
    pub pinned: &'a [SlotIndex],
    /// A debugger shows its variables, so no write of a local moves.
    pub is_debugged: bool,
    /// What its predecessor in the last release had. Only the rest is searched.
    pub advice: Option<&'a Advice>,
}

/// What the search found for one body.
#[derive(Default)]
pub(crate) struct Found {
    /// `None` if the body cannot be analysed. Duplicates share one value.
    pub choices: Option<Arc<Choices>>,
    pub steps: u64,
    /// Saves analysing the body again, if there was room to keep it.
    graph: Option<Box<Graph>>,
    /// Present if it follows its advice.
    kept: Option<Box<previous::Kept>>,
}

impl Found {
    pub fn follows_previous(&self) -> bool {
        self.kept.is_some()
    }
}

impl From<Option<Arc<Choices>>> for Found {
    fn from(choices: Option<Arc<Choices>>) -> Self {
        Self { choices, ..Self::default() }
    }
}
