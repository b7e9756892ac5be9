//! Line tables: each instruction gets the row that it had, and a row is written wherever that changes.

use super::Bytes;
use super::addresses::{constant, locate, saturate};
use crate::metadata::CodeMap;
use crate::metadata::code_map::CodeOffset;
use gimli::write::{ConvertLineProgram, ConvertLineRow, ConvertResult, LineRow};

type Program<'p, 'a> = ConvertLineProgram<'p, Bytes<'a>>;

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

/// Writes one old sequence. It becomes several if code from outside it has moved into its midst.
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
            // Should the row come up again, a debugger must not stop there a second time.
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

/// Breakpoints go by the marks on rows, so a row with no code left hands its marks to the next.
fn pass_on_marks(rows: &mut [LineRow], survives: &[bool]) {
    for next in (1..rows.len()).filter(|&next| !survives[next - 1]) {
        let (gone, next) = (rows[next - 1], &mut rows[next]);
        next.is_statement |= gone.is_statement && (gone.file, gone.line) == (next.file, next.line);
        next.prologue_end |= gone.prologue_end;
        next.epilogue_begin |= gone.epilogue_begin;
    }
}
