//! DWARF 2 to 5: every code address and every local that it names is translated.
//!
//! ```text
//! variable `n`   0x20..0x48: local 7      ─►     0x18..0x22: local 1
//!                                                0x2a..0x31: local 0      (optimised out in between)
//! ```
//!
//! [`survey`] reads each unit before the rewrite, for the locals to pin and to follow. Afterwards
//! [`entries`] converts batches of units with gimli, and [`link`] joins the batches. Both passes are
//! parallel and about linear; units that refer to one another must share a batch.

mod addresses;
mod entries;
mod expressions;
mod lines;
mod link;
mod locations;
mod macros;
mod survey;

use super::edits::new_section;
use super::{CodeLayout, CodeMap, CustomSection, Edits, Needs};
use crate::common::pool::{catch_panic, largest_first};
use crate::common::{Error, ErrorKind, NoteKind};
use gimli::{DebugLineOffset, EndianSlice, LittleEndian, SectionId};
use std::ops::Range;

pub(crate) const PREFIX: &str = ".debug_";

/// Copied: they hold no code address, and the new units keep the old offsets into them.
const COPIED: [&str; 2] = [".debug_str", ".debug_macinfo"];
/// Tables of indirection. The new units hold their values directly.
const INLINED: [&str; 2] = [".debug_addr", ".debug_str_offsets"];
/// Indexes, which point at entries that move, and which debuggers can do without.
const INDEXES: [&str; 6] = [
    ".debug_aranges",
    ".debug_gnu_pubnames",
    ".debug_gnu_pubtypes",
    ".debug_names",
    ".debug_pubnames",
    ".debug_pubtypes",
];

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Unit<'u, 'a> = gimli::UnitRef<'u, Bytes<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;
/// Why DWARF cannot be rewritten.
type Fault = Box<dyn std::error::Error + Send + Sync>;

/// The DWARF sections of one file.
pub(super) struct Dwarf<'a> {
    sections: Vec<CustomSection<'a>>,
    /// Ranges of `.debug_info` that hold whole units, and refer to nothing outside themselves.
    batches: Vec<Range<usize>>,
    /// The line tables that no unit refers to, and the size of an address in them.
    lone_tables: Vec<DebugLineOffset>,
    address_size: u8,
}

impl<'a> Dwarf<'a> {
    pub fn read(
        sections: Vec<CustomSection<'a>>,
        code: &CodeLayout<'_>,
        needs: &mut Needs,
    ) -> Result<Self, Error> {
        let mut dwarf = Self { sections, batches: Vec::new(), lone_tables: Vec::new(), address_size: 4 };
        catch_faults(|| dwarf.check_sections())?;
        let reader = dwarf.reader(0..dwarf.find(SectionId::DebugInfo).map_or(0, |info| info.data.len()));
        let headers = catch_faults(|| Ok(reader.units().collect::<Result<Vec<_>, _>>()?))?;
        let surveys = largest_first(
            &headers,
            |header| header.unit_length(),
            |(): &mut (), header| catch_faults(|| survey::survey(&reader, *header, code)),
        )?;

        needs.require_all_offsets();
        for &(position, local, usage) in surveys.iter().flat_map(|survey| &survey.locals) {
            needs.require_local(position, local, usage);
        }
        dwarf.batches = survey::batches(&surveys);
        let referenced = surveys.iter().filter_map(|survey| survey.line_table).collect();
        dwarf.lone_tables = catch_faults(|| Ok(lines::unreferenced_tables(&reader, &referenced)?))?;
        dwarf.address_size = headers.first().map_or(dwarf.address_size, gimli::UnitHeader::address_size);
        Ok(dwarf)
    }

    pub fn rewrite(&self, code: &CodeMap<'_>, edits: &mut Edits) -> Result<(), Error> {
        let mut batches = largest_first(
            &self.batches,
            |batch| batch.len(),
            |(): &mut (), batch| {
                catch_faults(|| entries::convert(&self.reader(batch.clone()), batch.start, code))
            },
        )?;
        batches.extend(largest_first(
            &self.lone_tables,
            |_| 0,
            |(): &mut (), &table| {
                catch_faults(|| lines::convert_alone(&self.reader(0..0), table, self.address_size, code))
            },
        )?);
        let mut written = catch_faults(|| link::link(batches))?;

        // Macros that no unit refers to were not converted, and must not vanish without a note.
        written.retain(|(id, data)| *id != SectionId::DebugMacro || !data.is_empty());

        for section in &self.sections {
            match written.iter().position(|(id, _)| id.name() == section.name) {
                Some(found) => {
                    edits.replace(section, Some(written.remove(found).1).filter(|data| !data.is_empty()))
                }
                None if COPIED.contains(&section.name) => {}
                None if INLINED.contains(&section.name) => edits.replace(section, None),
                None if INDEXES.contains(&section.name) => {
                    edits.drop(
                        section,
                        NoteKind::IndexDropped,
                        "is dropped: it is an index, and would be stale",
                    );
                }
                None => edits.drop(section, NoteKind::Dropped, "is dropped, as it cannot be rewritten"),
            }
        }
        // Moved code can call for lists where the input had none.
        let added = written.into_iter().filter(|(_, data)| !data.is_empty());
        if let Some(first) = self.find(SectionId::DebugInfo).or(self.find(SectionId::DebugLine)) {
            edits
                .replaced
                .entry(first.start)
                .or_default()
                .extend(added.map(|(id, data)| new_section(id.name(), data)));
        }
        Ok(())
    }

    fn check_sections(&self) -> Result<(), Fault> {
        let mut names: Vec<_> = self.sections.iter().map(|section| section.name).collect();
        names.sort_unstable();
        if let Some([name, _]) = names.array_windows().find(|[a, b]| a == b) {
            return Err(format!("there are two `{name}` sections").into());
        }
        if self.find(SectionId::DebugTypes).is_some() {
            return Err(survey::TYPE_UNITS.into());
        }
        if self.find(SectionId::DebugInfo).or(self.find(SectionId::DebugLine)).is_none() {
            return Err("there is no `.debug_info` or `.debug_line` section".into());
        }
        Ok(())
    }

    fn find(&self, id: SectionId) -> Option<CustomSection<'a>> {
        self.sections.iter().find(|section| section.name == id.name()).copied()
    }

    /// A reader that sees only `units` of `.debug_info`.
    fn reader(&self, units: Range<usize>) -> gimli::Dwarf<Bytes<'a>> {
        let Ok(reader) = gimli::Dwarf::load(|id| {
            let data = self.find(id).map_or(&[][..], |section| section.data);
            let data = if id == SectionId::DebugInfo { &data[units.clone()] } else { data };
            Ok::<_, std::convert::Infallible>(Bytes::new(data, LittleEndian))
        });
        reader
    }
}

/// gimli's writer asserts some things that its reader does not check, so a panic is a fault of the input.
fn catch_faults<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Error> {
    let outcome = catch_panic(work).unwrap_or_else(|message| Err(message.into()));
    outcome.map_err(|fault| Error::new(ErrorKind::Dwarf, format!("the DWARF cannot be rewritten: {fault}")))
}
