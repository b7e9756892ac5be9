//! The map from file offsets of the old module to those of the new, which is how source maps count.

use crate::metadata::code_map::{CodeMap, CodeOffset};
use std::ops::Range;

/// A range of the input, and the file offset at which it starts in the output.
pub(crate) struct CopiedSection {
    pub old: Range<usize>,
    pub new: usize,
}

pub(crate) struct FileMap<'m> {
    pub code: &'m CodeMap<'m>,
    /// The contents of the code section.
    pub code_section: CopiedSection,
    /// The other standard sections, in order. Their constant expressions can have positions too.
    pub others: &'m [CopiedSection],
}

impl FileMap<'_> {
    /// Carries over a table in which each entry applies from its offset in the sorted `starts` up to the
    /// next. Returns each new offset at which the entry changes, with `None` for no entry.
    pub(super) fn move_table(&self, starts: &[usize]) -> Vec<(usize, Option<usize>)> {
        let before = |offset: usize| starts.partition_point(|&start| start < offset);
        let mut moved = Vec::new();
        for CopiedSection { old, new } in self.others {
            moved.push((*new, before(old.start + 1).checked_sub(1)));
            let inside = (before(old.start + 1)..before(old.end))
                .filter(|&entry| starts.get(entry + 1) != Some(&starts[entry]));
            moved.extend(inside.map(|entry| (starts[entry] - old.start + new, Some(entry))));
        }

        let CopiedSection { old, new } = &self.code_section;
        let first = before(old.start);
        let in_code: Vec<_> = starts[first..before(old.end)]
            .iter()
            .map(|start| CodeOffset((start - old.start) as u32))
            .collect();
        let mut fragments = Vec::new();
        self.code.fragments(&(CodeOffset(0)..CodeOffset(self.code.new_size())), &in_code, &mut fragments);
        moved.extend(fragments.iter().map(|fragment| {
            let entry = fragment.entry.map(|entry| first + entry).or(first.checked_sub(1));
            (new + fragment.start.0 as usize, entry)
        }));

        moved.sort_by_key(|&(offset, _)| offset);
        let mut current = None;
        moved.retain(|&(_, entry)| std::mem::replace(&mut current, entry) != entry);
        moved
    }

    /// The new offset that divides the standard sections as `offset` did. `None` if an instruction has
    /// moved across it.
    pub(super) fn dividing_point(&self, offset: usize) -> Option<usize> {
        let sections = self.others.iter().chain([&self.code_section]);
        let Some(section) =
            sections.filter(|section| section.old.start <= offset).max_by_key(|section| section.old.start)
        else {
            return Some(offset.min(self.others.first()?.new));
        };
        let within = offset.min(section.old.end) - section.old.start;
        if section.old != self.code_section.old {
            return Some(section.new + within);
        }
        Some(section.new + self.code.dividing_point(CodeOffset(within as u32))?.0 as usize)
    }
}
