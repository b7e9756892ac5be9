//! DWARF stays true, on a C program built at two levels and in two versions.

#[cfg(feature = "verify")]
mod debugger;
#[cfg(feature = "verify")]
mod generated;
mod reader;
#[cfg(feature = "verify")]
mod running;
mod sections;
pub mod synthetic;

use crate::module::binary::{
    bodies, compact, custom, custom_sections, instructions, notes, options, origins, refusal, sized,
    with_custom, without_custom,
};
use reader::DebugInfo;
use wasm_regcompact::{ErrorKind, NoteKind};
use wasmparser::Operator;

const BUILDS: [&str; 4] = ["O0-dwarf4", "O0-dwarf5", "O2-dwarf4", "O2-dwarf5"];
const LINK: &str = "external_debug_info";

fn read(build: &str) -> Vec<u8> {
    std::fs::read(crate::support::fixture(format!("debug/ledger-{build}.wasm"))).unwrap()
}

#[test]
fn every_instruction_keeps_its_position_and_its_scopes() {
    for build in BUILDS {
        let input = read(build);
        let compacted = compact(&input, |_| {});
        assert!(compacted.report.totals().rewritten >= 4 && compacted.report.notes.is_empty(), "{build}");
        let (old, new) = (DebugInfo::new(&input), DebugInfo::new(&compacted.wasm));
        for (new_offset, old_offset) in origins(&input, &compacted.wasm, &options(|_| {})) {
            let expected = (old.position(old_offset), old.at(old_offset).0);
            assert!(expected.0.is_some() && expected.1.len() >= 2, "{build} has nothing at {old_offset:#x}");
            assert_eq!(
                (new.position(new_offset), new.at(new_offset).0),
                expected,
                "{build} at {new_offset:#x}"
            );
        }
    }
}

#[test]
fn call_sites_return_to_just_after_the_same_calls() {
    let callees = |wasm: &[u8]| -> Vec<_> {
        let code: Vec<_> = bodies(wasm).iter().flat_map(instructions).collect();
        let callee = |address| match code.iter().rfind(|(_, start)| *start < address) {
            Some(&(Operator::Call { function_index }, _))
                if code.iter().any(|(_, start)| *start == address) =>
            {
                function_index
            }
            other => panic!("{other:?} comes before a return address"),
        };
        DebugInfo::new(wasm).return_addresses().into_iter().map(callee).collect()
    };
    for input in ["O2-dwarf4", "O2-dwarf5"].map(read) {
        assert!(callees(&input).len() > 5);
        assert_eq!(callees(&compact(&input, |_| {}).wasm), callees(&input));
    }
}

#[test]
fn functions_start_at_their_declarations_and_tombstones_stay() {
    for build in BUILDS {
        let compacted = compact(&read(build), |_| {});
        let (module, info) = (&compacted.report.modules[0], DebugInfo::new(&compacted.wasm));
        let mix =
            module.functions.iter().position(|function| function.name.as_deref() == Some("mix")).unwrap();
        assert_eq!(
            info.low_pc("mix") + module.output_code.start as u64,
            bodies(&compacted.wasm)[mix].range().start
        );
        assert_eq!(info.low_pc("never_called"), u64::from(u32::MAX));
    }
}

#[test]
fn indexes_and_unknown_sections_are_dropped_openly() {
    let input = with_custom(with_custom(read("O2-dwarf4"), ".debug_pubnames", b""), ".debug_future", b"");
    let compacted = compact(&input, |_| {});
    assert_eq!(
        notes(&compacted),
        [(NoteKind::IndexDropped, ".debug_pubnames"), (NoteKind::Dropped, ".debug_future")]
    );
    assert_eq!(compacted.wasm, compact(&read("O2-dwarf4"), |_| {}).wasm);
}

#[test]
fn unreadable_dwarf_is_an_error_unless_it_is_stripped() {
    let input = read("O2-dwarf5");
    let cut = |name| {
        let data = custom(&input, name).unwrap();
        with_custom(without_custom(&input, name), name, &data[..data.len() / 2])
    };
    let twice = with_custom(input.clone(), ".debug_info", b"");
    for broken in
        [cut(".debug_info"), cut(".debug_abbrev"), cut(".debug_loclists"), cut(".debug_addr"), twice]
    {
        assert_eq!(refusal(&broken, |_| {}), ErrorKind::Dwarf);
        let stripped = compact(&broken, |options| options.strip_debug = true).wasm;
        assert!(custom_sections(&stripped).iter().all(|(name, _)| !name.starts_with(".debug_")));
        assert!(custom(&stripped, "name").is_some());
    }
}

#[test]
fn damaged_dwarf_gives_an_error_or_the_right_code() {
    let mut random = fastrand::Rng::with_seed(5);
    for build in ["O2-dwarf4", "O2-dwarf5"] {
        let input = read(build);
        let sections: Vec<_> =
            custom_sections(&input).into_iter().filter(|(name, _)| name.starts_with(".debug_")).collect();
        for _ in 0..60 {
            let (_, data) = random.choice(&sections).unwrap();
            let mut damaged = input.clone();
            damaged[data.as_ptr().addr() - input.as_ptr().addr() + random.usize(..data.len())] =
                random.u8(..);
            match wasm_regcompact::compact(&damaged, &options(|_| {})) {
                Ok(compacted) => _ = wasm_regcompact::prove(&input, &compacted.wasm).unwrap(),
                Err(error) => assert!(
                    error.kind() == ErrorKind::Dwarf && !error.message().contains("internal"),
                    "{error}"
                ),
            }
        }
    }
}

#[test]
fn an_external_file_comes_out_as_the_whole_module_would() {
    let whole = read("O2-dwarf5");
    let expected = compact(&whole, |_| {}).wasm;
    let linked = |wasm: &[u8], url| with_custom(without_custom(wasm, ".debug_"), LINK, &sized(url));
    let only_dwarf = |wasm: &[u8]| {
        let wanted = custom_sections(wasm).into_iter().filter(|(name, _)| name.starts_with(".debug_"));
        wanted.fold(wasm[..8].to_vec(), |file, (name, data)| with_custom(file, name, data))
    };
    for (file, expected_file) in
        [(whole.clone(), expected.clone()), (only_dwarf(&whole), only_dwarf(&expected))]
    {
        let compacted = compact(&linked(&whole, "old.wasm"), |options| {
            options.external_debug_info = Some(file);
            options.external_debug_info_url = Some("new.wasm".to_owned());
        });
        assert_eq!(compacted.wasm, linked(&expected, "new.wasm"));
        assert_eq!(compacted.external_debug_info.unwrap(), expected_file);
    }
}

#[test]
fn a_missing_or_foreign_external_file_is_refused() {
    let stripped = without_custom(&read("O2-dwarf5"), ".debug_");
    let input = with_custom(stripped.clone(), LINK, &sized("ledger.debug.wasm"));
    assert_eq!(refusal(&input, |_| {}), ErrorKind::ExternalDebugInfoMissing);
    assert_eq!(notes(&compact(&input, |options| options.strip_debug = true)), [(NoteKind::Stripped, LINK)]);

    let other_code = without_custom(&read("O0-dwarf5"), "build_id");
    let same_code_other_id = read("O2-dwarf4");
    for file in [other_code, same_code_other_id, stripped, b"<html>".to_vec()] {
        assert_eq!(
            refusal(&input, |options| options.external_debug_info = Some(file)),
            ErrorKind::ExternalDebugInfo
        );
    }
}
