//! The one map from old code offsets to new.
//!
//! An instruction belongs to an old range if it starts there, so a range whose end points inside an
//! instruction is rounded up, not refused. A body's size field and its local declarations count as two
//! more instructions, as debug data points at both.

use super::origins::OriginTree;
use crate::common::index::BodyOffset;
use crate::function::{Maps, Placement};
use std::ops::Range;
use std::sync::OnceLock;
use wasmparser::{BinaryReader, OperatorsReader};

/// A byte offset from the start of the code section's contents, which is how DWARF counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CodeOffset(pub u32);

/// Where a function is in a code section.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub size_field: CodeOffset,
    pub body: CodeOffset,
    pub end: CodeOffset,
}

impl Extent {
    pub fn at(&self, offset: BodyOffset) -> CodeOffset {
        CodeOffset(self.body.0 + offset.0)
    }

    /// The nearest offset in the body, its end included.
    pub fn within(&self, offset: CodeOffset) -> BodyOffset {
        BodyOffset(offset.clamp(self.body, self.end).0 - self.body.0)
    }
}

/// The input's code section.
pub(crate) struct CodeLayout<'a> {
    bytes: &'a [u8],
    first_index: u32,
    extents: Vec<Extent>,
}

impl<'a> CodeLayout<'a> {
    /// `contents` and `bodies` are ranges of `wasm`, from a valid module.
    pub fn of_input(
        wasm: &'a [u8],
        contents: Range<usize>,
        first_index: u32,
        bodies: &[Range<usize>],
    ) -> Self {
        let bytes = &wasm[contents.clone()];
        let relative = |offset: usize| CodeOffset((offset - contents.start) as u32);
        let count_bytes = bytes.iter().position(|byte| byte & 0x80 == 0).map_or(0, |last| last + 1);
        let mut end = CodeOffset(count_bytes as u32);
        let extents = bodies.iter().map(|body| {
            let size_field = std::mem::replace(&mut end, relative(body.end));
            Extent { size_field, body: relative(body.start), end }
        });
        Self { bytes, first_index, extents: extents.collect() }
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The position of the body of function `index`, if it has one.
    pub(super) fn position(&self, index: u32) -> Option<usize> {
        let position = index.checked_sub(self.first_index)? as usize;
        (position < self.extents.len()).then_some(position)
    }

    pub(super) fn body(&self, position: usize) -> &'a [u8] {
        let Extent { body, end, .. } = self.extents[position];
        &self.bytes[body.0 as usize..end.0 as usize]
    }

    /// The positions of the functions that overlap `range`.
    pub(super) fn overlapping(&self, range: &Range<CodeOffset>) -> Range<usize> {
        if range.is_empty() {
            return 0..0;
        }
        let first = self.extents.partition_point(|extent| extent.end <= range.start);
        first..self.extents.partition_point(|extent| extent.size_field < range.end)
    }

    /// The position of the function that holds `offset`.
    pub(super) fn containing(&self, offset: CodeOffset) -> Option<usize> {
        self.overlapping(&(offset..CodeOffset(offset.0.saturating_add(1)))).next()
    }
}

/// A new body.
pub(crate) struct Change {
    size: BodyOffset,
    indexed: Option<Box<IndexedMaps>>,
}

/// A new body's maps, with indices that are built when they are first searched.
pub(super) struct IndexedMaps {
    pub maps: Maps,
    pub parameters: u32,
    tree: OnceLock<OriginTree>,
    /// The indices of the placements that were not inserted, by rising old offset.
    survivors: OnceLock<Vec<u32>>,
}

impl Change {
    pub fn new(size: BodyOffset, maps: Option<Box<Maps>>, parameters: u32) -> Self {
        let index = |maps: Box<Maps>| IndexedMaps {
            maps: *maps,
            parameters,
            tree: OnceLock::new(),
            survivors: OnceLock::new(),
        };
        Self { size, indexed: maps.map(|maps| Box::new(index(maps))) }
    }

    pub(super) fn indexed(&self) -> &IndexedMaps {
        self.indexed.as_ref().expect("metadata asks for the maps of every function that it describes")
    }

    /// The start of the new instruction `index`, or the end of the body after the last one.
    fn boundary(&self, index: usize) -> BodyOffset {
        let placement = self.indexed().maps.placements.get(index);
        placement.map_or(self.size, |placement| placement.new)
    }

    /// Splits the surviving instructions, in their old order, into those before `old` and the rest.
    fn survivors_around(&self, old: BodyOffset) -> (&[u32], &[u32]) {
        let IndexedMaps { maps: Maps { placements, .. }, survivors, .. } = self.indexed();
        let survivors = survivors.get_or_init(|| {
            let mut indices: Vec<_> =
                (0..).zip(placements).filter(|(_, at)| !at.inserted).map(|(index, _)| index).collect();
            indices.sort_by_key(|&index| placements[index as usize].old);
            indices
        });
        survivors.split_at(survivors.partition_point(|&index| placements[index as usize].old < old))
    }

    /// The instruction that was at `old`, or else the next that survives.
    pub(super) fn survivor_from(&self, old: BodyOffset) -> Option<Placement> {
        self.survivors_around(old).1.first().map(|&index| self.indexed().maps.placements[index as usize])
    }
}

/// The buffer of a module's output, and where the contents of its code section are in it.
pub(crate) struct NewCode {
    pub file: Vec<u8>,
    pub range: Range<usize>,
}

/// The old and the new code section of a module.
pub(crate) struct CodeMap<'a> {
    pub(super) old: &'a CodeLayout<'a>,
    new: Vec<Extent>,
    pub bytes: NewCode,
    /// For each body, `None` if it stays as it is.
    changes: Vec<Option<Change>>,
    identity: bool,
}

/// From this offset of the new code on, an entry of a table of old offsets applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fragment {
    pub start: CodeOffset,
    /// `None` for code from before the first entry.
    pub entry: Option<usize>,
}

/// Appends `range`, joined to the last one if they touch.
pub(super) fn push_joined(ranges: &mut Vec<Range<CodeOffset>>, range: Range<CodeOffset>) {
    match ranges.last_mut() {
        _ if range.is_empty() => {}
        Some(last) if (last.start..=last.end).contains(&range.start) => last.end = last.end.max(range.end),
        _ => ranges.push(range),
    }
}

impl<'a> CodeMap<'a> {
    /// `bytes` has each changed body at the offset of its original. They are moved together here.
    pub fn new(old: &'a CodeLayout<'a>, changes: Vec<Option<Change>>, mut bytes: NewCode) -> Self {
        let code = &mut bytes.file[bytes.range.clone()];
        if changes.is_empty() {
            code.copy_from_slice(old.bytes);
            return Self { old, new: Vec::new(), bytes, changes, identity: true };
        }
        // Nothing grows, so no write reaches a body that has yet to move.
        let write_leb = |code: &mut [u8], at: CodeOffset, value: usize| {
            let written = leb128::write::unsigned(&mut &mut code[at.0 as usize..], value as u64);
            CodeOffset(at.0 + written.expect("the old number took as many bytes") as u32)
        };
        let mut end = write_leb(code, CodeOffset(0), changes.len());
        let mut new = Vec::with_capacity(changes.len());
        for (position, change) in changes.iter().enumerate() {
            let size = change.as_ref().map_or(old.body(position).len(), |change| change.size.0 as usize);
            let (size_field, body) = (end, write_leb(code, end, size));
            let (from, to) = (old.extents[position].body.0 as usize, body.0 as usize);
            match change {
                Some(_) => code.copy_within(from..from + size, to),
                None => code[to..to + size].copy_from_slice(old.body(position)),
            }
            end = CodeOffset(body.0 + size as u32);
            new.push(Extent { size_field, body, end });
        }
        bytes.range.end = bytes.range.start + end.0 as usize;
        let identity = changes.iter().all(Option::is_none) && end.0 as usize == old.bytes.len();
        Self { old, new, bytes, changes, identity }
    }

    pub fn into_file(self) -> Vec<u8> {
        self.bytes.file
    }

    /// Whether the code section stays as it is, byte for byte.
    pub fn is_identity(&self) -> bool {
        self.identity
    }

    /// The size of the new section's contents, if it has a body.
    pub fn new_size(&self) -> u32 {
        self.new.last().map_or(0, |extent| extent.end.0)
    }

    /// The contents of the new section.
    pub fn new_bytes(&self) -> &[u8] {
        &self.bytes.file[self.bytes.range.clone()]
    }

    pub(super) fn new_body(&self, position: usize) -> &[u8] {
        let Extent { body, end, .. } = self.new[position];
        &self.new_bytes()[body.0 as usize..end.0 as usize]
    }

    pub(super) fn new_bodies(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.new.len()).map(|position| self.new_body(position))
    }

    pub(super) fn change(&self, position: usize) -> Option<&Change> {
        self.changes[position].as_ref()
    }

    pub(super) fn new_extent(&self, position: usize) -> Extent {
        self.new[position]
    }

    /// Appends the new code that came from `old`, in order.
    pub(super) fn ranges(&self, old: &Range<CodeOffset>, ranges: &mut Vec<Range<CodeOffset>>) {
        let Range { start: first, end } = self.old.overlapping(old);
        if first < end {
            self.ranges_in(first, old, ranges);
        }
        if first + 1 < end {
            push_joined(ranges, self.new[first].end..self.new[end - 1].size_field);
            self.ranges_in(end - 1, old, ranges);
        }
    }

    /// As `ranges`, for the part of `old` in one function.
    pub(super) fn ranges_in(
        &self,
        position: usize,
        old: &Range<CodeOffset>,
        ranges: &mut Vec<Range<CodeOffset>>,
    ) {
        let (before, after) = (self.old.extents[position], self.new[position]);
        if old.contains(&before.size_field) {
            push_joined(ranges, after.size_field..after.body);
        }
        let old = before.within(old.start)..before.within(old.end);
        let mut push = |start, end| push_joined(ranges, after.at(start)..after.at(end));
        let Some(change) = self.change(position) else { return push(old.start, old.end) };
        if old.contains(&BodyOffset(0)) {
            push(BodyOffset(0), change.boundary(0));
        }
        let IndexedMaps { maps, tree, .. } = change.indexed();
        let tree = tree.get_or_init(|| OriginTree::new(&maps.placements));
        tree.search(&maps.placements, &old, &mut |run| {
            push(change.boundary(run.start), change.boundary(run.end))
        });
    }

    /// Where the instruction at `old` went, or the next that survives. `None` outside all functions.
    pub(super) fn point(&self, old: CodeOffset) -> Option<CodeOffset> {
        let position = self.old.containing(old)?;
        let (before, after) = (self.old.extents[position], self.new[position]);
        let offset = before.within(old);
        Some(match self.change(position) {
            _ if old == before.size_field => after.size_field,
            Some(change) if offset.0 > 0 => {
                change.survivor_from(offset).map_or(after.end, |next| after.at(next.new))
            }
            _ => after.at(offset),
        })
    }

    /// The new offset that divides the code as `old` did. `None` if an instruction has moved across it.
    pub(super) fn dividing_point(&self, old: CodeOffset) -> Option<CodeOffset> {
        let Some(position) = self.old.containing(old) else {
            return Some(CodeOffset(if (old.0 as usize) < self.old.bytes.len() {
                0
            } else {
                self.new_size()
            }));
        };
        let (start, mut preceding) = (self.new[position].size_field, Vec::new());
        self.ranges_in(position, &(self.old.extents[position].size_field..old), &mut preceding);
        match &preceding[..] {
            [] => Some(start),
            [only] if only.start == start => Some(only.end),
            _ => None,
        }
    }

    /// Where the instruction that started at `old` starts now, if it survives.
    pub(super) fn instruction_start(&self, old: CodeOffset) -> Option<CodeOffset> {
        let position = self.old.containing(old)?;
        let offset = self.old.extents[position].within(old);
        let new = match self.change(position) {
            Some(change) => change.survivor_from(offset).filter(|placement| placement.old == offset)?.new,
            None => offset,
        };
        Some(self.new[position].at(new))
    }

    /// Where the call that ended at `old` ends now, if it survives.
    pub(super) fn return_address(&self, old: CodeOffset) -> Option<CodeOffset> {
        let position = self.old.containing(old)?;
        let offset = self.old.extents[position].within(old);
        let Some(change) = self.change(position) else { return Some(self.new[position].at(offset)) };
        let index = *change.survivors_around(offset).0.last()? as usize;
        let start = change.indexed().maps.placements[index].old;
        let between = &self.old.body(position)[start.0 as usize..offset.0 as usize];
        let mut operators = OperatorsReader::new(BinaryReader::new(between, 0));
        (operators.read().is_ok() && operators.eof())
            .then(|| self.new[position].at(change.boundary(index + 1)))
    }

    /// Carries a table over to a range of the new code. Each entry of the table applies from its offset in
    /// the sorted `starts` up to the next. Appends a fragment wherever the entry that applies changes.
    pub(super) fn fragments(
        &self,
        new: &Range<CodeOffset>,
        starts: &[CodeOffset],
        fragments: &mut Vec<Fragment>,
    ) {
        let mut current = None;
        // How many entries start at or before the last old offset. It seldom changes between neighbours.
        let mut passed = 0;
        let mut visit = |start: CodeOffset, old: CodeOffset| {
            if !new.contains(&start) {
                return;
            }
            if starts.get(passed).is_some_and(|&next| next <= old) || (passed > 0 && starts[passed - 1] > old)
            {
                passed = starts.partition_point(|&start| start <= old);
            }
            if current.replace(passed) != Some(passed) {
                fragments.push(Fragment { start, entry: passed.checked_sub(1) });
            }
        };

        let first = self.new.partition_point(|extent| extent.end <= new.start);
        for position in
            (first..self.new.len()).take_while(|&position| self.new[position].size_field < new.end)
        {
            let (before, after) = (self.old.extents[position], self.new[position]);
            let wanted = after.within(new.start)..after.within(new.end);
            visit(after.size_field, before.size_field);
            match self.change(position) {
                Some(change) => {
                    visit(after.body, before.body);
                    let placements = &change.indexed().maps.placements;
                    let skipped = placements.partition_point(|placement| placement.new < wanted.start);
                    for placement in
                        placements[skipped..].iter().take_while(|placement| placement.new < wanted.end)
                    {
                        visit(after.at(placement.new), before.at(placement.old));
                    }
                }
                None => {
                    visit(after.at(wanted.start), before.at(wanted.start));
                    let skipped = starts.partition_point(|&start| start <= before.at(wanted.start));
                    for &start in starts[skipped..].iter().take_while(|&&start| start < before.at(wanted.end))
                    {
                        visit(after.at(before.within(start)), start);
                    }
                }
            }
        }
    }
}
