//! Converts a batch of units, entry by entry.

use super::addresses::{self, Owner, Owners};
use super::expressions::Operations;
use super::link::{Converted, OldStrings, Part};
use super::{Bytes, Entry, Fault, lines, locations, macros};
use crate::function::Maps;
use crate::metadata::CodeMap;
use gimli::write::{
    self, Address, AttributeValue, ConvertError, ConvertResult, ConvertUnit, DebugInfoRef, UnitEntryId,
    Writer,
};
use gimli::{DebugInfoOffset, DebugMacroOffset, constants};

/// The unit that is being converted, and what its batch shares.
pub(super) struct Batch<'b, 'u, 'a> {
    pub unit: ConvertUnit<'u, Bytes<'a>>,
    pub code: &'b CodeMap<'b>,
    /// Where the batch starts in the old `.debug_info`.
    start: usize,
    strings: &'b mut OldStrings,
}

/// `input` sees only this batch, which starts at `start` in the whole `.debug_info`.
pub(super) fn convert(
    input: &gimli::Dwarf<Bytes<'_>>,
    start: usize,
    code: &CodeMap<'_>,
) -> Result<Converted, Fault> {
    let mut output = write::Dwarf::new();
    let mut sections = Converted::sections();
    let (mut strings, mut macro_section) = (OldStrings::default(), Part::default());
    let mut units = output.convert(input)?;
    while let Some((mut unit, mut entry)) = units.read_unit()? {
        let macro_list = entry.attrs.iter().find(|attribute| macros::is_reference(attribute.name())).copied();
        let mut line_table_files = None;
        if let Some(mut program) = unit.read_line_program(None, None)? {
            lines::convert(&mut program, code)?;
            let (mut program, files) = program.program();
            // Macros name the table's files, and gimli leaves out a table that has no rows.
            if program.is_empty() && (macro_list.is_some() || entry.has_attr(constants::DW_AT_macro_info)) {
                program.begin_sequence(Some(Address::Constant(0)));
                program.end_sequence(0);
            }
            line_table_files = Some(files.clone());
            unit.set_line_program(program, files);
        }
        let root = unit.unit.root();
        let mut batch = Batch { unit, code, start, strings: &mut strings };
        batch.convert_entry(root, &entry, Owner::Global)?;
        if let Some(list) = macro_list {
            let old =
                DebugMacroOffset(list.raw_value().offset_value().ok_or("a unit's macros have no offset")?);
            let new = AttributeValue::DebugMacroRef(DebugMacroOffset(macro_section.len()));
            let line_table = line_table_files.as_deref().map(|files| (sections.debug_line.offset(), files));
            macros::convert(batch.unit.read_unit, old, line_table, &mut macro_section)?;
            batch.unit.unit.get_mut(root).set(list.name(), new);
        }
        let mut owners = Owners::default();
        while let Some(reserved) = batch.unit.read_entry(&mut entry)? {
            let id = batch.unit.add_entry(reserved, &entry);
            let owner = owners.enter(entry.read_unit, &entry, code.old)?;
            batch.convert_entry(id, &entry, owner)?;
        }
        // Writing each unit at once frees its entries.
        batch.unit.write(&mut sections)?;
    }
    output.write(&mut sections)?;
    Converted::new(sections, macro_section, &strings)
}

impl<'a> Batch<'_, '_, 'a> {
    /// The maps of a function, unless it is unchanged.
    pub fn maps(&self, position: usize) -> Option<&Maps> {
        self.code.change(position).map(|change| &change.indexed().maps)
    }

    /// The new entry for an offset in the whole of the old `.debug_info`.
    pub fn reference(&self, target: DebugInfoOffset) -> ConvertResult<DebugInfoRef> {
        let within = target.0.checked_sub(self.start).ok_or(ConvertError::InvalidDebugInfoRef)?;
        self.unit.convert_debug_info_ref(DebugInfoOffset(within))
    }

    fn convert_entry(&mut self, id: UnitEntryId, entry: &Entry<'a>, owner: Owner) -> Result<(), Fault> {
        // Addresses come first, as the root's decide how lists are written.
        if entry.attrs.iter().any(|attribute| addresses::is_code_address(attribute.name())) {
            addresses::convert(self.unit.read_unit, entry, owner, self.code, self.unit.unit, id)?;
        }
        for attribute in entry.attrs.iter().filter(|attribute| !addresses::is_code_address(attribute.name()))
        {
            if let Some(value) = self.convert_attribute(attribute, owner)? {
                self.unit.unit.get_mut(id).set(attribute.name(), value);
            }
        }
        Ok(())
    }

    /// `None` leaves the attribute out.
    fn convert_attribute(
        &mut self,
        attribute: &gimli::Attribute<Bytes<'a>>,
        owner: Owner,
    ) -> Result<Option<AttributeValue>, Fault> {
        use gimli::AttributeValue as Old;
        let unit = self.unit.read_unit;
        Ok(match attribute.value() {
            Old::Exprloc(expression) => {
                locations::convert_single(&Operations::parse(expression, unit), owner, self)
                    .map(AttributeValue::Exprloc)
            }
            list @ (Old::LocationListsRef(_) | Old::DebugLocListsIndex(_)) => {
                let Owner::Function(_) = owner else { return Ok(None) };
                let list = locations::convert_list(&locations::read(unit, list, self.code.old)?, self);
                list.map(|list| AttributeValue::LocationListRef(self.unit.unit.locations.add(list)))
            }
            Old::DebugStrRef(offset) => Some(self.strings.refer(offset, &mut self.unit)?),
            Old::DebugStrOffsetsIndex(index) => {
                Some(self.strings.refer(unit.string_offset(index)?, &mut self.unit)?)
            }
            Old::DebugInfoRef(target) => Some(AttributeValue::DebugInfoRef(self.reference(target)?)),
            // The macros are converted with their unit. What the others point at is not written.
            Old::DebugMacroRef(_)
            | Old::SecOffset(_)
            | Old::RangeListsRef(_)
            | Old::DebugRngListsIndex(_) => None,
            _ if attribute.name() == constants::DW_AT_GNU_pubnames => None,
            _ => Some(
                self.unit
                    .convert_attribute_value(unit, attribute, &|address| Some(Address::Constant(address)))?,
            ),
        })
    }
}
