//! The parts of DWARF that no entry leads to, and the forms that later tools need.

use super::read;
use super::reader::DebugInfo;
use crate::module::binary::{compact, custom, with_custom, without_custom};
use gimli::{AttributeValue, DebugLineOffset, MacroEntry, constants};

/// The address and line of each row, for each table of `.debug_line`.
fn line_tables(wasm: &[u8]) -> Vec<Vec<(u64, Option<u64>)>> {
    let (info, mut offset, mut tables) = (DebugInfo::new(wasm), 0, Vec::new());
    while offset < custom(wasm, ".debug_line").unwrap().len() {
        let program = info.dwarf.debug_line.program(DebugLineOffset(offset), 4, None, None).unwrap();
        offset += 4 + program.header().unit_length();
        let mut rows = program.rows();
        let next = || rows.next_row().unwrap().map(|(_, row)| (row.address(), row.line().map(u64::from)));
        tables.push(std::iter::from_fn(next).collect());
    }
    tables
}

#[test]
fn line_tables_of_no_unit_are_rewritten_like_the_others() {
    for input in ["O2-dwarf4", "O2-dwarf5"].map(read) {
        let expected = line_tables(&compact(&input, |_| {}).wasm);
        let twice = custom(&input, ".debug_line").unwrap().repeat(2);
        let mixed = with_custom(without_custom(&input, ".debug_line"), ".debug_line", &twice);
        let strings = custom(&input, ".debug_line_str");
        let mixed = strings.into_iter().fold(mixed, |wasm, data| with_custom(wasm, ".debug_line_str", data));
        assert_eq!(line_tables(&compact(&mixed, |_| {}).wasm), [expected.clone(), expected].concat());

        let alone = without_custom(&input, ".debug_info");
        let (old, new) = (line_tables(&alone), line_tables(&compact(&alone, |_| {}).wasm));
        assert!(old.len() == new.len() && old != new && new.iter().all(|rows| !rows.is_empty()));
    }
}

/// Each unit's macros, with the names of their files.
fn macros(wasm: &[u8]) -> Vec<String> {
    let (info, mut lines) = (DebugInfo::new(wasm), Vec::new());
    for unit in info.units.iter().map(|unit| unit.unit_ref(&info.dwarf)) {
        let root = unit.entry(unit.header.root_offset()).unwrap();
        let Some(AttributeValue::DebugMacroRef(offset)) = root.attr_value(constants::DW_AT_macros) else {
            continue;
        };
        let table = unit.line_program.as_ref().unwrap().header();
        // The list's own offset of the line table follows its version and flags.
        let own = &custom(wasm, ".debug_macro").unwrap()[offset.0 + 3..][..4];
        assert_eq!(own, (table.offset().0 as u32).to_le_bytes());
        let mut entries = unit.macros(offset).unwrap();
        while let Some(entry) = entries.next().unwrap() {
            let (kind, line, text) = match entry {
                MacroEntry::Define { line, text } => ("define", line, text.string(unit)),
                MacroEntry::Undef { line, name } => ("undef", line, name.string(unit)),
                MacroEntry::StartFile { line, file } => {
                    ("file", line, unit.attr_string(table.file(file).unwrap().path_name()))
                }
                _ => continue,
            };
            lines.push(format!("{line} {kind} {}", text.unwrap().to_string_lossy()));
        }
    }
    lines
}

#[test]
fn macros_keep_their_text_and_their_files() {
    let object = std::fs::read(crate::support::fixture("debug/macros.o")).unwrap();
    let input = without_custom(&without_custom(&object, "linking"), "reloc.");
    let compacted = compact(&input, |options| options.replaces_input = true);
    assert_eq!(compacted.report.totals().rewritten, 1);
    let expected =
        ["0 file square.c", "1 define LIMIT 7", "2 undef LIMIT", "0 file limits.h", "9 define WIDTH 32"];
    assert_eq!([macros(&input), macros(&compacted.wasm)], [expected, expected]);
}

#[test]
fn version_4_has_the_forms_that_wasm_opt_reads() {
    for output in ["O0-dwarf4", "O2-dwarf4"].map(|build| compact(&read(build), |_| {}).wasm) {
        let info = DebugInfo::new(&output);
        let ends: Vec<_> = info
            .entries()
            .iter()
            .filter_map(|(_, entry)| Some(entry.attr(constants::DW_AT_high_pc)?.form()))
            .collect();
        assert!(ends.len() > 3 && ends.iter().all(|&form| form == constants::DW_FORM_data4));
        assert!(info.units.iter().all(|unit| unit.low_pc == 0));
        let ranges = custom(&output, ".debug_ranges").unwrap();
        assert!(ranges.chunks(8).all(|pair| pair[..4] != [0xff; 4]), "a list sets a base address");
    }
}
