//! A body on its way from the rewrite, through the search, to the proof.

use crate::common::FunctionReport;
use crate::common::index::SlotIndex;
use crate::function::{Function, Maps};
use crate::search::{Follower, Subject, Swaps};

/// Which code a body starts from. One that no engine would load is always rewritten.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    Rewritten,
    /// Rewritten, but with no value moved to a slot of the other integer type.
    WidthsKept,
    /// The input's own code and locals, with shorter LEBs.
    Shortened,
    Original,
}

/// What became of a body.
pub(super) struct Finished {
    pub report: FunctionReport,
    /// `None` if the original stays.
    pub body: Option<Box<[u8]>>,
    /// Present if they were requested, and the body has changed.
    pub maps: Option<Box<Maps>>,
}

/// What will become of a body if the proof succeeds.
pub(super) struct Proposal {
    /// Its body may still equal the original.
    pub unproved: Finished,
    pinned: Box<[SlotIndex]>,
    swaps: Swaps,
    /// The body that the maps describe, once the search may have changed it.
    unsearched: Option<Box<[u8]>>,
}

impl Proposal {
    pub fn new(unproved: Finished, pinned: Box<[SlotIndex]>) -> Self {
        Self { unproved, pinned, swaps: Swaps::default(), unsearched: None }
    }

    pub fn body(&self) -> Option<&[u8]> {
        self.unproved.body.as_deref()
    }

    /// Hands the body to the search. None if the function must keep its code.
    pub fn subject<'a>(&'a mut self, original: Function<'a>) -> Option<Subject<'a>> {
        let Finished { report, body, maps } = &mut self.unproved;
        self.unsearched = maps.as_ref().and_then(|_| body.clone());
        Some(Subject {
            original,
            body: body.as_mut()?,
            pinned: &self.pinned,
            swaps: &mut self.swaps,
            steps: &mut report.steps,
        })
    }

    /// Takes over the search's result from `searched`, which began as the same body.
    pub fn adopt(&mut self, searched: &Self) {
        self.unsearched = std::mem::replace(&mut self.unproved.body, searched.unproved.body.clone());
        self.swaps = searched.swaps.clone();
        self.unproved.report.steps = searched.unproved.report.steps;
    }

    /// Makes the maps describe the searched body.
    pub fn update_maps(&mut self, original: Function<'_>, follower: &mut Follower) {
        if let (Some(unsearched), Finished { body: Some(body), maps: Some(maps), .. }) =
            (self.unsearched.take(), &mut self.unproved)
        {
            follower.follow(Function { body: &unsearched, ..original }, body, &self.swaps, maps);
        }
    }
}
