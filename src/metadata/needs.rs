//! What metadata requires of the rewrite of each function.

use crate::common::index::LocalIndex;
use crate::function::Maps;

/// The needs of every body of a module, by position.
pub(crate) struct Needs {
    details: Vec<Detail>,
    /// Few functions have any, so this is empty until one does.
    locals: Vec<Locals>,
}

/// How much of a function's maps is needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    Nothing,
    /// What became of its locals and labels.
    Indices,
    /// Also the origin of each instruction, which takes several times the memory of the body.
    Offsets,
}

#[derive(Clone, Default)]
struct Locals {
    pinned: Vec<LocalIndex>,
    tracked: Vec<LocalIndex>,
}

/// How debug data uses a local.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LocalUse {
    /// One expression names it for a whole function.
    Pinned,
    /// A location list names it for a range of code.
    Tracked,
}

/// The needs of one body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Need<'a> {
    detail: Detail,
    pub pinned: &'a [LocalIndex],
    pub tracked: &'a [LocalIndex],
}

impl Needs {
    pub fn new(bodies: usize) -> Self {
        Self { details: vec![Detail::Nothing; bodies], locals: Vec::new() }
    }

    pub(super) fn require(&mut self, position: usize, detail: Detail) {
        self.details[position] = self.details[position].max(detail);
    }

    pub(super) fn require_all_offsets(&mut self) {
        self.details.fill(Detail::Offsets);
    }

    pub(super) fn require_local(&mut self, position: usize, local: LocalIndex, usage: LocalUse) {
        self.locals.resize_with(self.details.len(), Locals::default);
        match usage {
            LocalUse::Pinned => self.locals[position].pinned.push(local),
            LocalUse::Tracked => self.locals[position].tracked.push(local),
        }
    }

    /// Call this after the last requirement has been added.
    pub fn finish(&mut self) {
        for list in self.locals.iter_mut().flat_map(|locals| [&mut locals.pinned, &mut locals.tracked]) {
            list.sort_unstable();
            list.dedup();
        }
    }

    pub fn of(&self, position: usize) -> Need<'_> {
        let locals = self.locals.get(position);
        Need {
            detail: self.details[position],
            pinned: locals.map_or(&[], |locals| &locals.pinned),
            tracked: locals.map_or(&[], |locals| &locals.tracked),
        }
    }
}

impl Need<'_> {
    pub fn maps(&self) -> bool {
        self.detail > Detail::Nothing
    }

    /// Frees the parts of `maps` that no metadata reads.
    pub fn trim(&self, maps: &mut Maps) {
        if self.detail < Detail::Offsets {
            maps.placements.clear();
        }
        maps.placements.shrink_to_fit();
    }
}
