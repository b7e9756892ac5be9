//! Folders, pairs and compressed copies: the files of one build change together or not at all.

use super::compressed::unpack;
use super::links::new_mappings;
use super::side_files::{MAP, linked, with_link, with_map};
use super::{Folder, compacted, puzzles};
use crate::debug_info::synthetic::described;
use crate::module::binary::{custom, sized, with_custom, without_custom};
use crate::support::wasm;
use wasm_regcompact::report::text::number;

const LINK: &str = "external_debug_info";

/// A module whose DWARF pins locals, so that its code comes out differently without it.
fn whole(id: Option<&str>) -> Vec<u8> {
    let module = described(wasm(
        r#"(module (func (export "double") (param i32) (result i32) (local i32 i32 i32 i32 i32 i32)
            (local.set 6 (i32.add (local.get 0) (local.get 0))) (local.get 6)))"#,
    ));
    id.into_iter().fold(module, |module, id| with_custom(module, "build_id", &sized(id)))
}

fn stripped(wasm: &[u8]) -> Vec<u8> {
    without_custom(wasm, ".debug_")
}

#[track_caller]
fn assert_changed_alike(folder: &Folder, module: &str, debug_file: &str, original: &[u8]) {
    let expected = compacted(original);
    assert_ne!(compacted(&stripped(original)), stripped(&expected));
    assert_eq!(without_custom(&folder.read(module), LINK), stripped(&expected));
    assert_eq!(folder.read(debug_file), expected);
}

#[test]
fn a_folder_gives_every_module_under_it_and_a_total() {
    let folder = Folder::new();
    folder
        .write("dist/a.wasm", puzzles())
        .write("dist/lib/deep/B.WASM", puzzles())
        .write("dist/a.wat", "(module)");
    // The second run does not take the results of the first for inputs.
    for _ in 0..2 {
        let run = folder.run("dist --out-dir dist/small").exits(0);
        let (total, bytes) = (run.stderr.lines().last().unwrap(), number(2 * puzzles().len() as u64));
        assert!(
            total.starts_with("total of 2 modules: ") && total.contains(&format!(" {bytes} -> ")),
            "{total}"
        );
    }
    assert_eq!(folder.read("dist/small/lib/deep/B.WASM"), compacted(&puzzles()));
    assert_eq!(folder.read("dist/a.wasm"), puzzles());

    folder
        .write("dist/small/bad.wasm", "")
        .run("dist ./dist/a.wasm --in-place")
        .exits(1)
        .says("1 of 5 inputs failed");
    assert_eq!(
        (folder.read("dist/a.wasm"), folder.read("dist/a.wat")),
        (compacted(&puzzles()), b"(module)".into())
    );
    folder.write("docs/index.html", "").refuses("docs --out-dir unused/out").says("holds no .wasm file");
    assert!(!folder.path("unused").exists());
}

#[test]
fn a_module_and_its_debug_file_change_alike_however_they_are_paired() {
    let pairings =
        [(Some("app.debug.wasm"), None), (Some("https://symbols.example/1"), None), (None, Some("id"))];
    for (link, id) in pairings {
        for inputs in ["dist", "dist/app.wasm dist/app.debug.wasm", "dist/app.debug.wasm dist/app.wasm"] {
            let (folder, original) = (Folder::new(), whole(id));
            let module =
                link.into_iter().fold(stripped(&original), |module, url| with_link(module, LINK, url));
            folder.write("dist/app.wasm", module).write("dist/app.debug.wasm", &original);
            folder.refuses("dist/app.debug.wasm --in-place").says("name both");
            for (flags, root) in [("--out-dir out", "out"), ("--in-place", "dist")] {
                folder.run(&format!("{inputs} {flags}")).exits(0);
                let module = format!("{root}/app.wasm");
                assert_changed_alike(&folder, &module, &format!("{root}/app.debug.wasm"), &original);
                assert_eq!(custom(&folder.read(&module), LINK), link.map(sized).as_deref());
            }
        }
    }
}

#[test]
fn a_linked_debug_file_needs_no_flag() {
    let (folder, original) = (Folder::new(), whole(None));
    folder
        .write("in.wasm", with_link(stripped(&original), LINK, "symbols/in"))
        .write("symbols/in", &original);
    folder.run("explain in.wasm -f double").exits(0);
    folder.run("in.wasm -o b.wasm").exits(0);
    assert_changed_alike(&folder, "b.wasm", "b.wasm.debug.wasm", &original);
    folder.run("in.wasm --in-place").exits(0);
    assert_changed_alike(&folder, "in.wasm", "symbols/in", &original);
}

#[test]
fn half_of_a_pair_is_never_replaced() {
    let (folder, original) = (Folder::new(), whole(Some("id")));
    folder.write("app.wasm", stripped(&original)).write("app.debug.wasm", &original);
    folder.refuses("app.wasm --in-place").says("app.debug.wasm is of the same build");
    folder.refuses("app.wasm app.debug.wasm --in-place --max-locals 0");
    folder.write("signed.wasm", with_custom(stripped(&original), "signature", b""));
    folder.refuses("app.wasm app.debug.wasm signed.wasm --in-place").says("app.wasm: not written");

    // A plain copy depends on nothing.
    let folder = Folder::new();
    folder.write("app.wasm", &original).write("backup.wasm", &original).run("app.wasm --in-place").exits(0);
}

#[test]
fn modules_that_share_a_map_change_together() {
    let folder = with_map();
    folder.write("copy.wasm", linked()).refuses("copy.wasm --in-place").says("in.wasm links to in.wasm.map");
    folder.write("other.wasm", with_link(stripped(&whole(None)), "sourceMappingURL", "in.wasm.map"));
    folder.refuses(". --in-place").says("belongs to several modules");
    std::fs::remove_file(folder.path("other.wasm")).unwrap();
    folder.run(". --in-place").exits(0);
    let map: serde_json::Value = serde_json::from_slice(&folder.read("in.wasm.map")).unwrap();
    assert_eq!((&map["mappings"], folder.read("copy.wasm")), (&new_mappings(), folder.read("in.wasm")));
}

#[test]
fn compressed_copies_are_refreshed_and_none_is_added() {
    let folder = with_map();
    folder.write("in.wasm.gz", "old").write("in.wasm.br", "old").write("in.wasm.map.gz", MAP);
    folder.write("in.wasm.zst", "old").run("in.wasm --in-place").exits(0);
    let copies = ["in.wasm.br", "in.wasm.gz", "in.wasm.map.gz", "in.wasm.zst"];
    for copy in copies {
        assert_eq!(unpack(&folder, copy), folder.read(copy.rsplit_once('.').unwrap().0), "{copy}");
    }
    assert_eq!(folder.read("in.wasm.zst"), zstd::bulk::compress(&folder.read("in.wasm"), 19).unwrap());
    assert_eq!(folder.names().len(), copies.len() + 2);
}

#[cfg(target_os = "linux")]
#[test]
fn two_copies_whose_names_differ_only_in_case_are_both_refreshed() {
    let folder = Folder::new();
    folder
        .write("in.wasm.gz", "old")
        .write("in.wasm.GZ", "old")
        .write("IN.WASM.GZ", "")
        .write("IN.WASM", "other");
    folder.run("in.wasm --in-place").exits(0);
    assert_eq!(
        ["in.wasm.gz", "in.wasm.GZ"].map(|copy| unpack(&folder, copy)),
        [0; 2].map(|_| compacted(&puzzles()))
    );
    assert_eq!([folder.read("IN.WASM"), folder.read("IN.WASM.GZ")], [&b"other"[..], b""]);
}

#[test]
fn a_stripped_module_with_no_build_id_is_replaced_like_its_original() {
    let (folder, original) = (Folder::new(), whole(None));
    folder.write("app.wasm", stripped(&original)).write("full/app.wasm", &original);
    // The same code in another program, which gets a rewrite of its own.
    let mut other = stripped(&original);
    let name = other.windows(6).position(|bytes| bytes == b"double").unwrap();
    other[name] = b'D';
    folder.write("other.wasm", &other).run(". --in-place").exits(0);
    assert_changed_alike(&folder, "app.wasm", "full/app.wasm", &original);
    assert_eq!(folder.read("other.wasm"), compacted(&other));
}

#[test]
fn a_link_from_several_folders_above_is_found() {
    let (folder, original) = (Folder::new(), whole(None));
    folder.write("app.wasm", with_link(stripped(&original), LINK, "a/b/c/app.wasm"));
    folder.write("a/b/c/app.wasm", &original).refuses("a --in-place").says("name both");
}

#[test]
fn what_depends_on_a_debug_file_is_not_left_stale() {
    let (folder, original) = (Folder::new(), whole(None));
    let with_map_link = |module| with_link(module, "sourceMappingURL", "map.json");
    folder.write("app.wasm", with_link(with_map_link(stripped(&original)), LINK, "full/app.wasm"));
    folder.write("full/app.wasm", with_map_link(original)).write("map.json", MAP).write("full/map.json", MAP);
    folder.refuses("app.wasm --in-place").says("full/map.json holds code offsets");
    std::fs::remove_file(folder.path("full/map.json")).unwrap();

    folder.write("full/app.wasm.gz", "old");
    for signature in ["full/app.wasm.sig", "full/app.wasm.gz.asc", "map.json.minisig"] {
        folder.write(signature, "").refuses("app.wasm --in-place").says(signature);
        std::fs::remove_file(folder.path(signature)).unwrap();
    }
    let run = folder.run(". --in-place --strip-debug").exits(0).says("map.json is left as it was");
    assert!(!run.stderr.contains("app.wasm is left"), "{}", run.stderr);
}

#[test]
fn side_files_are_found_in_upper_case() {
    let folder = Folder::new();
    folder.write("APP.WASM", puzzles()).write("APP.WASM.MAP", MAP).write("APP.WASM.GZ", "old");
    folder.run("APP.WASM --in-place").exits(0);
    let map: serde_json::Value = serde_json::from_slice(&folder.read("APP.WASM.MAP")).unwrap();
    assert_eq!(map["mappings"], new_mappings());
    assert_eq!(folder.read("APP.WASM.GZ"), wasm_regcompact::report::gzip(&folder.read("APP.WASM")));
}

#[test]
fn a_map_that_exists_only_compressed_is_not_left_stale() {
    let folder = Folder::new();
    folder.write("in.wasm.map.gz", "old").refuses("in.wasm --in-place").says("in.wasm.map.gz holds code");
    folder.run("in.wasm -o out.wasm").exits(0);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_file_is_one_file_on_a_mount_that_ignores_case() {
    let (tools, folder) = (Folder::new(), Folder::new());
    tools.write("ignore_case.c", include_str!("ignore_case.c"));
    super::Run::of(
        tools.command("cc").args("-shared -fPIC ignore_case.c -o ignore_case.so -ldl".split(' ')),
        b"",
    )
    .exits(0);
    let run = |arguments: &str| {
        let mut command = folder.command(super::TOOL);
        super::Run::of(
            command.env("LD_PRELOAD", tools.path("ignore_case.so")).args(arguments.split(' ')),
            b"",
        )
    };

    folder.write("in.wasm.gz", "old");
    run("in.wasm IN.WASM --in-place").exits(0).says("also wrote in.wasm.gz\n").says("total of 1 module:");
    assert_eq!(unpack(&folder, "in.wasm.gz"), compacted(&puzzles()));

    // This replaces the input, and so may lose nothing.
    folder.write("in.wasm", with_link(puzzles(), "sourceMappingURL", "https://symbols.example/1"));
    run("in.wasm -o IN.WASM").exits(1).says("--strip-debug");
}
