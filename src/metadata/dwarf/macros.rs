//! `.debug_macro`. It holds no code address, but refers to a line table, to that table's files and to
//! `.debug_str_offsets`, all of which change.

use super::link::Part;
use super::{Fault, Unit};
use gimli::write::{FileId, Writer};
use gimli::{DebugLineOffset, DebugMacroOffset, DwAt, MacroEntry, MacroString, SectionId, constants};
use std::collections::HashMap;

/// In the header's flags: offsets have eight bytes, and the offset of a line table follows.
const WIDE_OFFSETS: u8 = 1;
const HAS_LINE_TABLE: u8 = 2;

/// Whether an attribute of a unit points into `.debug_macro`.
pub(super) fn is_reference(name: DwAt) -> bool {
    matches!(name, constants::DW_AT_macros | constants::DW_AT_GNU_macros)
}

/// Appends the macros at `offset` to `output`. `line_table` is where the unit's new table starts, with
/// the new id of each old file.
pub(super) fn convert(
    unit: Unit<'_, '_>,
    offset: DebugMacroOffset,
    line_table: Option<(DebugLineOffset, &[FileId])>,
    output: &mut Part,
) -> Result<(), Fault> {
    let (version, offset_size) = (unit.header.version(), unit.header.format().word_size());
    // Version 4 is the GNU extension, which has the same layout.
    output.write_u16(version.max(4))?;
    output.write_u8(
        u8::from(offset_size == 8) * WIDE_OFFSETS + u8::from(line_table.is_some()) * HAS_LINE_TABLE,
    )?;
    if let Some((start, _)) = line_table {
        output.write_offset(start.0, SectionId::DebugLine, offset_size)?;
    }
    let files = line_table.map(|(_, files)| file_indices(files, version)).unwrap_or_default();

    let mut entries = unit.macros(offset)?;
    while let Some(entry) = entries.next()? {
        let (line, text, [direct, indirect]) = match entry {
            MacroEntry::Define { line, text } => {
                (line, text, [constants::DW_MACRO_define, constants::DW_MACRO_define_strp])
            }
            MacroEntry::Undef { line, name } => {
                (line, name, [constants::DW_MACRO_undef, constants::DW_MACRO_undef_strp])
            }
            MacroEntry::StartFile { line, file } => {
                output.write_u8(constants::DW_MACRO_start_file.0)?;
                output.write_uleb128(line)?;
                output.write_uleb128(files.get(file as usize).copied().unwrap_or(file))?;
                continue;
            }
            MacroEntry::EndFile => {
                output.write_u8(constants::DW_MACRO_end_file.0)?;
                continue;
            }
            _ => return Err("its macros import other lists, which is not supported".into()),
        };
        let in_string_table = match text {
            MacroString::StringPointer(offset) => Some(offset),
            MacroString::IndirectStringPointer(index) => Some(unit.string_offset(index)?),
            _ => None,
        };
        output.write_u8(if in_string_table.is_some() { indirect } else { direct }.0)?;
        output.write_uleb128(line)?;
        match in_string_table {
            // The input's `.debug_str` is kept, so its offsets need no relocation.
            Some(offset) => output.write_udata(offset.0 as u64, offset_size)?,
            None => output.write(&[text.string(unit)?.slice(), b"\0"].concat())?,
        }
    }
    Ok(output.write_u8(0)?)
}

/// The new index of each old file. gimli merges equal files and numbers the rest in order, from 1 before
/// version 5.
fn file_indices(files: &[FileId], version: u16) -> Vec<u64> {
    let mut ranks = HashMap::new();
    let index = |file| {
        let next = ranks.len() as u64;
        *ranks.entry(file).or_insert(next) + u64::from(version < 5)
    };
    files.iter().map(index).collect()
}
