//! Line tables: each instruction gets the row that it had, and a row is written wherever that changes.

use super::addresses::{constant, locate, saturate};
use super::link::{Converted, OldStrings, Part};
use super::{Bytes, Fault};
use crate::metadata::CodeMap;
use crate::metadata::code_map::CodeOffset;
use gimli::write::{self, ConvertLineProgram, ConvertLineRow, ConvertResult, LineRow};
use gimli::{DebugLineOffset, Reader, Section};
use std::collections::BTreeSet;

type Program<'p, 'a> = ConvertLineProgram<'p, Bytes<'a>>;

/// The tables of `.debug_line` that are not in `referenced`, as `-gline-directives-only` writes them.
pub(super) fn unreferenced_tables(
    dwarf: &gimli::Dwarf<Bytes<'_>>,
    referenced: &BTreeSet<usize>,
) -> gimli::Result<Vec<DebugLineOffset>> {
    let (mut rest, mut tables) = (*dwarf.debug_line.reader(), Vec::new());
    let size = rest.len();
    // Zeros can pad the section.
    while rest.slice().iter().take(4).any(|&byte| byte != 0) || rest.len() > 4 {
        let offset = size - rest.len();
        let (length, _) = rest.read_initial_length()?;
        rest.skip(length)?;
        if length > 0 && !referenced.contains(&offset) {
            tables.push(DebugLineOffset(offset));
        }
    }
    Ok(tables)
}

/// Converts a table that belongs to no unit.
pub(super) fn convert_alone(
    input: &gimli::Dwarf<Bytes<'_>>,
    table: DebugLineOffset,
    address_size: u8,
    code: &CodeMap<'_>,
) -> Result<Converted, Fault> {
    let mut output = write::Dwarf::new();
    let old = input.debug_line.program(table, address_size, None, None)?;
    let mut program = output.read_line_program(input, old, None, None)?;
    convert(&mut program, code)?;
    let (program, _) = program.program();
    output.line_programs.push(program);
    let mut sections = Converted::sections();
    output.write(&mut sections)?;
    Converted::new(sections, Part::default(), &OldStrings::default())
}

pub(super) fn convert(program: &mut Program<'_, '_>, code: &CodeMap<'_>) -> ConvertResult<()> {
    let mut base = 0u64;
    let mut rows = Vec::new();
    while let Some(row) = program.read_row()? {
        match row {
            ConvertLineRow::SetAddress(address) => base = address,
            ConvertLineRow::Row(row) => rows.push((saturate(base.saturating_add(row.address_offset)), row)),
            ConvertLineRow::EndSequence(length) => {
                // Discarded code can start at zero, and its later rows then seem to lie in other functions.
                if rows.first().is_some_and(|(start, _)| locate(start.0.into(), code.old).is_some()) {
                    rows.sort_by_key(|(start, _)| *start);
                    let (starts, rows): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
                    write_sequence(program, &starts, rows, saturate(base.saturating_add(length)), code);
                }
                rows.clear();
                base = 0;
            }
        }
    }
    Ok(())
}

/// Writes one old sequence. It becomes several if code from outside it has moved inside it.
fn write_sequence(
    program: &mut Program<'_, '_>,
    starts: &[CodeOffset],
    mut rows: Vec<LineRow>,
    end: CodeOffset,
    code: &CodeMap<'_>,
) {
    let mut ranges = Vec::new();
    code.ranges(&(starts[0]..end), &mut ranges);
    let mut fragments = Vec::new();
    ranges.iter().for_each(|range| code.fragments(range, starts, &mut fragments));

    let mut survives = vec![false; rows.len()];
    fragments.iter().filter_map(|fragment| fragment.entry).for_each(|row| survives[row] = true);
    pass_on_marks(&mut rows, &survives);

    let mut fragments = fragments.iter().peekable();
    for range in ranges {
        program.begin_sequence(Some(constant(range.start)));
        while let Some(fragment) = fragments.next_if(|fragment| fragment.start < range.end) {
            let Some(row) = fragment.entry.map(|row| &mut rows[row]) else { continue };
            program.generate_row(LineRow {
                address_offset: (fragment.start.0 - range.start.0).into(),
                op_index: 0,
                ..*row
            });
            // Moved code can repeat the row. The repeat has no marks, so a debugger stops only once.
            *row = LineRow {
                is_statement: false,
                basic_block: false,
                prologue_end: false,
                epilogue_begin: false,
                ..*row
            };
        }
        program.end_sequence((range.end.0 - range.start.0).into());
    }
}

/// Debuggers place breakpoints by the marks on rows, so a row with no code left passes its marks to the next.
fn pass_on_marks(rows: &mut [LineRow], survives: &[bool]) {
    for next in (1..rows.len()).filter(|&next| !survives[next - 1]) {
        let (gone, next) = (rows[next - 1], &mut rows[next]);
        next.is_statement |= gone.is_statement && (gone.file, gone.line) == (next.file, next.line);
        next.prologue_end |= gone.prologue_end;
        next.epilogue_begin |= gone.epilogue_begin;
    }
}
