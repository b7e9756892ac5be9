//! A module's own links are followed, but not out of its folder, and nothing private is published.

use super::side_files::{MAP, linked, map_url, with_link, with_map};
use super::{Folder, Run, TOOL, compacted, puzzles};
use crate::module::binary::with_custom;
use serde_json::Value;

fn linking(url: &str) -> Vec<u8> {
    with_link(puzzles(), "sourceMappingURL", url)
}

#[track_caller]
fn map_in(folder: &Folder, name: &str) -> Value {
    serde_json::from_slice(&folder.read(name)).unwrap()
}

/// The mappings of `MAP` for the compacted module.
pub fn new_mappings() -> Value {
    let mut options = wasm_regcompact::Options::default();
    options.source_map = Some(MAP.into());
    let map = wasm_regcompact::compact(&linked(), &options).unwrap().source_map.unwrap();
    assert_ne!(map, MAP.as_bytes());
    serde_json::from_slice::<Value>(&map).unwrap()["mappings"].take()
}

#[test]
fn the_linked_map_wins_over_a_leftover_and_keeps_its_place() {
    for url in ["maps/a%20b.json", "./maps/../maps/a b.json?v=2#top", r"maps\a b.json"] {
        let folder = Folder::new();
        folder.write("in.wasm", linking(url)).write("maps/a b.json", MAP).write("in.wasm.map", "{left over");
        for arguments in
            ["in.wasm --stats --fast", "explain in.wasm -f 0", "in.wasm --out-dir out", "in.wasm -o b.wasm"]
        {
            assert!(!folder.run(arguments).exits(0).stderr.contains("warning"), "{arguments}");
        }
        folder.run("in.wasm --in-place").exits(0).says("also wrote maps/a b.json");
        for (module, map, link) in [
            ("in.wasm", "maps/a b.json", url),
            ("out/in.wasm", "out/maps/a b.json", url),
            ("b.wasm", "b.wasm.map", "b.wasm.map"),
        ] {
            assert_eq!(map_in(&folder, map)["mappings"], new_mappings(), "{map}");
            assert_eq!(map_url(&folder.read(module)).unwrap(), link);
        }
        assert_eq!(folder.read("in.wasm.map"), b"{left over");
    }
}

#[cfg(unix)]
#[test]
fn no_link_is_followed_out_of_the_folder() {
    use std::os::unix::fs::symlink;
    let folder = Folder::new();
    folder.write("private/map", MAP).write("site/app.wasm.map", MAP);
    symlink("../private", folder.path("site/door")).unwrap();
    symlink("../private/map", folder.path("site/alias.map")).unwrap();
    let absolute = folder.path("private/map").display().to_string();
    for url in [
        "../private/map",
        "%2e%2e%2fprivate/map",
        "door/map",
        "alias.map",
        &absolute,
        &format!("file://{absolute}"),
    ] {
        folder.write("site/app.wasm", linking(url));
        folder.refuses("site/app.wasm --in-place").says("leads out of the module's folder");
        folder.run("site/app.wasm --out-dir out").exits(0).says("warning");
        assert_eq!(folder.path("out").read_dir().unwrap().count(), 1, "{url}");
    }
    folder.write("site/app.wasm", linking("../private/map"));
    folder.run("site/app.wasm --in-place --input-source-map private/map").exits(0);
    assert_eq!(map_in(&folder, "private/map")["mappings"], new_mappings());
    assert_eq!(map_url(&folder.read("site/app.wasm")).unwrap(), "../private/map");
}

#[test]
fn an_absolute_link_stays_and_is_not_dropped_in_place() {
    for url in ["https://symbols.example/1", "//symbols.example/1", "/static/app.map"] {
        let folder = Folder::new();
        folder.write("in.wasm", linking(url)).refuses("in.wasm --in-place").says("is never fetched");
        folder.refuses("in.wasm -o ./in.wasm").says("--strip-debug");
        folder.write("in.wasm.map", MAP).run("in.wasm -o out.wasm").exits(0);
        folder.run("in.wasm --in-place").exits(0);
        for name in ["in.wasm", "out.wasm"] {
            assert_eq!(map_url(&folder.read(name)).unwrap(), url);
            assert_eq!(map_in(&folder, &format!("{name}.map"))["mappings"], new_mappings());
        }
    }
}

#[test]
fn an_unlinked_map_stays_in_its_folder_unless_asked() {
    let folder = Folder::new();
    folder
        .write("in.wasm.map", MAP)
        .run("in.wasm --out-dir public")
        .exits(0)
        .says("in.wasm.map is not copied");
    assert!(!folder.path("public/in.wasm.map").exists());
    folder.run("in.wasm --out-dir public --output-source-map public/asked.map").exits(0);
    folder.run("in.wasm --in-place").exits(0);
    for (module, map) in [("public/in.wasm", "public/asked.map"), ("in.wasm", "in.wasm.map")] {
        assert_eq!(
            (map_url(&folder.read(module)), map_in(&folder, map)["mappings"].take()),
            (None, new_mappings())
        );
    }
}

#[test]
fn a_map_that_moves_leads_to_the_same_sources() {
    let folder = with_map();
    folder.run("in.wasm --out-dir dist/web").exits(0);
    let map = map_in(&folder, "dist/web/in.wasm.map");
    assert_eq!([&map["sourceRoot"], &map["sources"][0]], ["../../", "puzzles.c"]);
}

#[test]
fn a_link_cannot_choose_a_file_to_overwrite() {
    let folder = Folder::new();
    folder
        .write("in.wasm", linking("package.json"))
        .write("package.json", MAP)
        .write("out/package.json", "{}");
    folder.refuses("in.wasm --out-dir out").says("another kind of file");
    // The new map would take the name of the old one, which the input still needs.
    folder.write("in.wasm", linking("out.wasm.map")).write("out.wasm.map", MAP);
    folder.refuses("in.wasm -o out.wasm").says("the input still needs");
}

#[test]
fn a_detached_signature_counts_whatever_its_date() {
    let folder = Folder::new();
    folder.write("in.wasm.sig", "");
    let signature = std::fs::File::options().write(true).open(folder.path("in.wasm.sig")).unwrap();
    signature.set_modified(std::time::UNIX_EPOCH).unwrap();
    folder.refuses("in.wasm --in-place").says("--strip-signatures");
    folder.run("in.wasm --in-place --strip-signatures").exits(0);
}

#[test]
fn each_kind_of_signature_refuses_the_run() {
    for section in ["signature_wasmsign", "wasmcloud_jwt", "jwt"] {
        let folder = Folder::new();
        folder
            .write("in.wasm", with_custom(puzzles(), section, b""))
            .refuses("in.wasm -o out.wasm")
            .says("signed");
        assert_eq!(folder.run("in.wasm -o - --strip-signatures").exits(0).stdout, compacted(&puzzles()));
    }
    for signature in ["in.wasm.p7s", "in.wasm.sigstore", "in.wasm.sigstore.json"] {
        Folder::new().write(signature, "").refuses("in.wasm --in-place").says(signature);
    }
}

#[test]
fn a_map_that_the_link_does_not_lead_to_stays_in_its_folder_unless_asked() {
    for url in ["https://symbols.example/in.wasm.map", "/in.wasm.map", "renamed.map"] {
        let folder = Folder::new();
        folder.write("in.wasm", linking(url)).write("in.wasm.map", MAP);
        folder.run("in.wasm --out-dir public -q").exits(0).says("in.wasm.map is not copied");
        assert_eq!(folder.path("public").read_dir().unwrap().count(), 1);
        assert_eq!(map_url(&folder.read("public/in.wasm")), None);
        folder.run("in.wasm --out-dir public --output-source-map new.map").exits(0);
        assert_eq!(map_in(&folder, "new.map")["mappings"], new_mappings());
    }
}

#[test]
fn a_linker_s_map_is_not_overwritten_for_its_name() {
    let folder = with_map();
    folder.write("out.wasm.map", "    Addr      Off     Size Out     In      Symbol\n");
    folder.refuses("in.wasm -o out.wasm").says("out.wasm.map, which is another kind of file");
    folder.write("out.wasm.map", MAP).run("in.wasm -o out.wasm").exits(0);
}

#[cfg(unix)]
#[test]
fn a_new_side_file_is_no_more_readable_than_the_old() {
    use std::os::unix::fs::PermissionsExt;
    let folder = with_map();
    let mode = |name| folder.path(name).metadata().unwrap().permissions().mode() & 0o777;
    let set_mode =
        |name, mode| std::fs::set_permissions(folder.path(name), PermissionsExt::from_mode(mode)).unwrap();
    set_mode("in.wasm.map", 0o600);
    folder.run("in.wasm -o new.wasm").exits(0);
    assert_eq!([mode("new.wasm.map"), mode("new.wasm")], [0o600, mode("in.wasm")]);

    folder.write("old.wasm.map", MAP).write("old.wasm.map.gz", "");
    for (name, mode) in [("in.wasm.map", 0o440), ("old.wasm.map", 0o664), ("old.wasm.map.gz", 0o644)] {
        set_mode(name, mode);
    }
    folder.run("in.wasm -o old.wasm").exits(0);
    assert_eq!([mode("old.wasm.map"), mode("old.wasm.map.gz")], [0o660, 0o640]);
}

#[test]
fn nothing_is_lost_in_place_unless_stripped() {
    for name in ["teavm_line", "metadata.code.mystery", "metadata.code.branch_hint", "name"] {
        let folder = Folder::new();
        folder.write("in.wasm", with_custom(puzzles(), name, b"\x02\x7f"));
        folder.refuses("in.wasm --in-place").says("--strip-debug");
        folder.run("in.wasm --in-place --strip-debug").exits(0);
    }
    let folder = Folder::new();
    folder
        .write("in.wasm.teadbg", "tdbg")
        .refuses("in.wasm --in-place")
        .says("in.wasm.teadbg holds code offsets");
    folder.run("in.wasm --in-place --strip-debug").exits(0).says("in.wasm.teadbg is left as it was");
}

#[test]
fn a_module_that_is_piped_over_itself_keeps_its_map() {
    let folder = with_map();
    Run::of(folder.command(TOOL).args(["-", "-o", "in.wasm"]), &linked()).exits(0);
    assert_eq!(map_url(&folder.read("in.wasm")).unwrap(), "in.wasm.map");
    assert_eq!(map_in(&folder, "in.wasm.map")["mappings"], new_mappings());
}

#[cfg(unix)]
#[test]
fn a_symbolic_link_to_a_module_does_not_hide_the_map_beside_its_target() {
    let folder = Folder::new();
    folder.write("build/app.wasm", linking("map.json")).write("build/map.json", MAP).write("map.json", MAP);
    std::os::unix::fs::symlink("build/app.wasm", folder.path("app.wasm")).unwrap();
    folder.refuses("app.wasm --in-place").says("build/map.json holds code offsets");
    std::fs::remove_file(folder.path("map.json")).unwrap();
    folder.run("app.wasm --in-place").exits(0);
    assert_eq!(map_in(&folder, "build/map.json")["mappings"], new_mappings());
}
