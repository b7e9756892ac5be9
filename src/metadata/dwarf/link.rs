//! Joins the sections of separately converted batches, as a linker joins those of object files.

use super::{Bytes, Fault};
use gimli::write::{
    AttributeValue, ConvertUnit, EndianVec, RelocateWriter, Relocation, RelocationTarget, Sections, Writer,
};
use gimli::{DebugStrOffset, LittleEndian, SectionId};

/// The sections that conversion writes. `.debug_str` is not one: the input's is kept.
const WRITTEN: [SectionId; 9] = [
    SectionId::DebugAbbrev,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacro,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
];

/// One batch's part of a section, with the places at which it holds an offset into another part.
#[derive(Clone)]
pub(super) struct Part {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl Default for Part {
    fn default() -> Self {
        Self { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }
}

impl RelocateWriter for Part {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

/// Where each string of a batch is in the input's `.debug_str`, by its rising offset in the batch's own
/// table. The output keeps the input's section, so the batches need not merge their strings.
#[derive(Default)]
pub(super) struct OldStrings(Vec<(usize, DebugStrOffset)>);

impl OldStrings {
    /// An attribute that will hold the offset `old`.
    pub fn refer(
        &mut self,
        old: DebugStrOffset,
        unit: &mut ConvertUnit<'_, Bytes<'_>>,
    ) -> gimli::Result<AttributeValue> {
        let id = unit.strings.add(unit.read_unit.string(old)?.slice());
        let own = unit.strings.offset(id).0;
        if self.0.last().is_none_or(|&(last, _)| last < own) {
            self.0.push((own, old));
        }
        Ok(AttributeValue::StringRef(id))
    }

    fn find(&self, own: usize) -> Result<DebugStrOffset, Fault> {
        let found = self.0.binary_search_by_key(&own, |&(own, _)| own);
        Ok(self.0[found.map_err(|_| "a string is not in `.debug_str`")?].1)
    }
}

/// A batch's part of each of the `WRITTEN` sections.
pub(super) struct Converted([Part; WRITTEN.len()]);

fn rank(target: RelocationTarget) -> Option<usize> {
    WRITTEN.iter().position(|&id| target == RelocationTarget::Section(id))
}

impl Converted {
    pub fn sections() -> Sections<Part> {
        Sections::new(Part::default())
    }

    /// Fills in the offsets into sections that are kept, which depend on no other batch.
    pub fn new(mut sections: Sections<Part>, mut macros: Part, strings: &OldStrings) -> Result<Self, Fault> {
        let mut parts = WRITTEN.map(|id| match id {
            SectionId::DebugMacro => std::mem::take(&mut macros),
            _ => sections.get_mut(id).map(std::mem::take).unwrap_or_default(),
        });
        for Part { bytes, relocations } in &mut parts {
            for relocation in relocations.extract_if(.., |relocation| rank(relocation.target).is_none()) {
                let mut offset = relocation.addend as usize;
                if relocation.target == RelocationTarget::Section(SectionId::DebugStr) {
                    offset = strings.find(offset)?.0;
                }
                bytes.write_udata_at(relocation.offset, offset as u64, relocation.size)?;
            }
            relocations.shrink_to_fit();
        }
        Ok(Self(parts))
    }
}

/// The contents of each section that conversion writes. Some are empty.
pub(super) fn link(batches: Vec<Converted>) -> Result<Vec<(SectionId, Vec<u8>)>, Fault> {
    let mut sections: Vec<_> = WRITTEN.iter().map(|&id| (id, Vec::new())).collect();
    for Converted(parts) in batches {
        let bases: Vec<_> = sections.iter().map(|(_, section)| section.len() as u64).collect();
        for (Part { mut bytes, relocations }, (_, section)) in parts.into_iter().zip(&mut sections) {
            for relocation in relocations {
                let base = rank(relocation.target).map_or(0, |target| bases[target]);
                bytes.write_udata_at(relocation.offset, base + relocation.addend as u64, relocation.size)?;
            }
            section.extend_from_slice(bytes.slice());
        }
    }
    Ok(sections)
}
