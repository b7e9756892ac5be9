//! Source maps and external DWARF: which files are read and written, and where the links lead.

use super::{Folder, puzzles};
use crate::module::binary::{sized, with_custom, without_custom};
use crate::support::fixture;
use wasm_regcompact::{Options, compact, core_modules};

/// Two positions within the code of `puzzles`.
pub const MAP: &str = r#"{"version":3,"sources":["puzzles.c"],"names":[],"mappings":"gKAAA,oGACA"}"#;

pub fn with_link(module: Vec<u8>, section: &str, url: &str) -> Vec<u8> {
    with_custom(module, section, &sized(url))
}

pub fn linked() -> Vec<u8> {
    with_link(puzzles(), "sourceMappingURL", "in.wasm.map")
}

pub fn with_map() -> Folder {
    let folder = Folder::new();
    folder.write("in.wasm", linked()).write("in.wasm.map", MAP);
    folder
}

pub fn map_url(module: &[u8]) -> Option<String> {
    core_modules(module).unwrap().remove(0).source_map_url
}

#[test]
fn the_map_beside_the_input_follows_it() {
    let folder = with_map();
    folder.run("in.wasm -o out#1.wasm").exits(0);
    let mut options = Options::default();
    options.source_map = Some(MAP.into());
    options.source_map_url = Some("out%231.wasm.map".to_owned());
    let expected = compact(&linked(), &options).unwrap();
    assert_eq!(folder.read("out#1.wasm"), expected.wasm);
    assert_eq!(Some(folder.read("out#1.wasm.map")), expected.source_map);
    assert_eq!(folder.read("in.wasm.map"), MAP.as_bytes());

    folder.run("in.wasm --in-place").exits(0);
    assert_eq!(Some(folder.read("in.wasm.map")), expected.source_map);
    assert_eq!(folder.names(), ["in.wasm", "in.wasm.map", "out#1.wasm", "out#1.wasm.map"]);
}

#[test]
fn flags_choose_the_files_and_the_link() {
    let folder = Folder::new();
    folder.write("in.wasm", linked()).write("maps/old.json", MAP).write("dist/keep", "");
    let flags = "in.wasm -o dist/out.wasm --input-source-map maps/old.json --output-source-map maps/new.json";
    folder.run(flags).exits(0);
    assert_eq!(map_url(&folder.read("dist/out.wasm")).unwrap(), "new.json");
    assert!(folder.path("maps/new.json").is_file());
    folder.run(&format!("{flags} --output-source-map-url /static/m.json")).exits(0);
    assert_eq!(map_url(&folder.read("dist/out.wasm")).unwrap(), "/static/m.json");
}

#[test]
fn a_link_without_a_map_is_dropped_with_a_warning() {
    let folder = Folder::new();
    folder
        .write("in.wasm", linked())
        .run("in.wasm -o out.wasm -q")
        .exits(0)
        .says("warning: in.wasm: ")
        .says("--input-source-map");
    assert_eq!(map_url(&folder.read("out.wasm")), None);
    assert_eq!(map_url(&with_map().run("in.wasm -o -").exits(0).says("warning").stdout), None);
    folder
        .run("in.wasm -o out.wasm --output-source-map out.map")
        .exits(1)
        .says("no source map lies beside it");
}

#[test]
fn a_module_without_a_link_gains_none_and_a_linker_s_map_is_ignored() {
    let folder = Folder::new();
    folder
        .write("in.wasm.map", "    Addr      Off     Size Out     In      Symbol\n")
        .run("in.wasm -o a.wasm")
        .exits(0);
    folder.write("in.wasm.map", MAP).run("in.wasm -o b.wasm").exits(0);
    assert_eq!(folder.names(), ["a.wasm", "b.wasm", "b.wasm.map", "in.wasm", "in.wasm.map"]);
    assert_eq!(map_url(&folder.read("b.wasm")), None);
}

#[test]
fn stripping_in_place_warns_of_the_map_left_behind() {
    let folder = with_map();
    folder
        .run("in.wasm --in-place --strip-debug")
        .exits(0)
        .says("in.wasm.map is left as it was, and does not fit");
    assert_eq!(map_url(&folder.read("in.wasm")), None);
}

#[test]
fn module_and_map_are_written_together_or_not_at_all() {
    let folder = with_map();
    folder.write("out.wasm", "kept").write("out.map", "kept");
    folder.run("in.wasm -o out.wasm --output-source-map absent/out.map").exits(1).says("absent/out.map");
    // The map is already in place when this name turns out to be too long.
    let too_long = "x".repeat(300);
    folder
        .run(&format!("in.wasm -o {too_long} --output-source-map out.map"))
        .exits(1)
        .says("cannot write xxx");
    folder
        .run(&format!("in.wasm -o {too_long} --output-source-map new.map"))
        .exits(1)
        .says("cannot write xxx");
    folder.write("in.wasm.map", "{").run("in.wasm -o out.wasm").exits(1).says("in.wasm, with in.wasm.map: ");
    assert_eq!([folder.read("out.wasm"), folder.read("out.map")], [b"kept", b"kept"]);
    assert_eq!(folder.names(), ["in.wasm", "in.wasm.map", "out.map", "out.wasm"]);
}

#[test]
fn external_dwarf_is_rewritten_with_its_module() {
    let debug_file = std::fs::read(fixture("debug/ledger-O0-dwarf4.wasm")).unwrap();
    let module = with_link(without_custom(&debug_file, ""), "external_debug_info", "in.debug.wasm");
    let folder = Folder::new();
    folder.write("in.wasm", &module).write("in.debug.wasm", &debug_file);
    folder
        .run("in.wasm -o out.wasm --input-debug-file in.debug.wasm --output-debug-file out.debug.wasm")
        .exits(0);
    let mut options = Options::default();
    options.external_debug_info = Some(debug_file);
    options.external_debug_info_url = Some("out.debug.wasm".to_owned());
    let expected = compact(&module, &options).unwrap();
    assert_eq!(folder.read("out.wasm"), expected.wasm);
    assert_eq!(Some(folder.read("out.debug.wasm")), expected.external_debug_info);
}
