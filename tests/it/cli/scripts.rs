//! Modules that a script holds in base64, and the script's own source map.

use super::hashes::integrity;
use super::{Folder, compacted, puzzles};
use crate::source_maps::{Segments, decode, encode};
use crate::support::wasm;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::{Value, json};

#[track_caller]
fn text(folder: &Folder, name: &str) -> String {
    String::from_utf8(folder.read(name)).unwrap()
}

fn exporting(module: &[u8]) -> String {
    format!("export default \"{}\";\n", STANDARD.encode(module))
}

#[test]
fn every_whole_literal_is_replaced_and_nothing_else() {
    let script = |module: &[u8]| {
        let (text, old) = (STANDARD.encode(module), STANDARD.encode(puzzles()));
        format!(
            "\u{feff}a('{text}');\r\nb(`data:application/octet-stream;base64,{text}`);eval(\"c(\\\"{text}\\\")\");\n// {old}\n"
        )
    };
    let folder = Folder::new();
    for name in ["a.js", "A.MJS", "page.html"] {
        folder
            .write(name, script(&puzzles()))
            .run(&format!("{name} -o out.js"))
            .exits(0)
            .says("after gzip; ");
        folder.run(&format!("{name} --in-place")).exits(0);
        assert_eq!(
            [text(&folder, name), text(&folder, "out.js")],
            [0; 2].map(|_| script(&compacted(&puzzles())))
        );
    }
    let report = folder
        .write("a.js", script(&puzzles()))
        .run("a.js --json - --stats --fast")
        .exits(0)
        .says("a.js, module 3");
    assert_eq!(serde_json::from_slice::<Value>(&report.stdout).unwrap()["inputs"][2]["path"], "a.js");
    folder.refuses("a.js --in-place --max-locals 0").says("a.js, module 1: ");
    folder.refuses("a.js -o out.wasm").says("this is a script");
    folder
        .write("glue.js", "fetch('a.wasm')")
        .refuses("glue.js --in-place")
        .says("holds no module in base64");
}

#[test]
fn a_literal_without_padding_gains_none() {
    let named = |length| wasm(&format!(r#"(module (func (export "{}") (local i32)))"#, "f".repeat(length)));
    let needs_padding =
        |old: &Vec<u8>| !old.len().is_multiple_of(3) && !compacted(old).len().is_multiple_of(3);
    let old = (1..4).map(named).find(needs_padding).unwrap();
    let folder = Folder::new();
    folder.write("a.js", format!("'{}'", STANDARD_NO_PAD.encode(&old))).run("a.js --in-place").exits(0);
    assert_ne!(compacted(&old), old);
    assert_eq!(text(&folder, "a.js"), format!("'{}'", STANDARD_NO_PAD.encode(compacted(&old))));
}

#[test]
fn a_module_that_the_script_depends_on_is_left_alone() {
    let whole = STANDARD.encode(puzzles());
    // Without its local, an engine that lacks SIMD would accept it.
    let probe = STANDARD.encode(wasm("(module (func (local v128)))"));
    for (script, cause) in [
        (format!("WebAssembly.validate(decode('{probe}'))"), "it is a test for a feature"),
        (format!("'{}' +\n'{}'", &whole[..400], &whole[400..]), "it is not one whole literal"),
        (format!("['{}', '{}'].join('')", &whole[..400], &whole[400..]), "it is not one whole literal"),
        (format!("'{}'", whole.replace('/', r"\/")), "it is not one whole literal"),
        (format!("binaryDecode('\0asm\x01\0\0\0{}')", "\x7f".repeat(40)), "in plain base64"),
        (format!(r#"binaryDecode("\0asm\x01{}")"#, r"\0".repeat(40)), "in plain base64"),
        (format!("decode('{whole}', new Uint8Array({}))", puzzles().len()), "the script states its length"),
    ] {
        let folder = Folder::new();
        folder.write("a.js", &script).run("a.js --in-place").exits(0).says(cause);
        assert_eq!(text(&folder, "a.js"), script);
        let is_named = folder.run(". --max-locals 99").exits(0).stderr.contains(cause);
        assert_eq!(is_named, !script.contains("validate"), "{cause}");
    }
}

#[test]
fn a_folder_names_the_scripts_that_still_hold_a_module() {
    let folder = Folder::new();
    folder
        .write("pkg/lib/inline.js", exporting(&puzzles()))
        .write("pkg/glue.js", r"if (header !== '\0asm\x01\0\0\0') throw new Error('this is not a module')");
    folder.write("pkg/detect.js", exporting(&wasm("(module (func (local v128)))")));
    folder.refuses("pkg --in-place").says("pkg/lib/inline.js holds a module").says("holds no .wasm file");
    let run = folder.write("pkg/a.wasm", puzzles()).run("pkg --in-place -q").exits(0);
    assert_eq!(
        run.stderr,
        "warning: pkg/lib/inline.js holds a module in base64; name it as an input to compact that\n"
    );
    assert_eq!(text(&folder, "pkg/lib/inline.js"), exporting(&puzzles()));
    assert_eq!(folder.run("pkg pkg/lib/inline.js --in-place -q").exits(0).stderr, "");
    assert_eq!(text(&folder, "pkg/lib/inline.js"), exporting(&compacted(&puzzles())));
}

#[test]
fn hashes_of_the_script_and_of_its_module_count() {
    let script = |module: &[u8]| format!("check('{}');{}", integrity(module), exporting(module));
    let (folder, old) = (Folder::new(), script(&puzzles()));
    folder.write("a.js", &old).refuses("a.js --in-place").says("a.js holds a hash of a part of a.js");
    folder.write("index.html", integrity(old.as_bytes())).run("a.js --in-place --update-hashes").exits(0);
    let new = script(&compacted(&puzzles()));
    assert_eq!([text(&folder, "index.html"), text(&folder, "a.js")], [integrity(new.as_bytes()), new]);
}

/// A script with two modules on its second line, and the segments of that line: one at each call.
fn mapped(module: &[u8]) -> (String, Segments) {
    let line = format!("/* é😀 */ f('{0}'); f('{0}'); f(0)", STANDARD.encode(module));
    let column = |at: usize| line[..at].encode_utf16().count() as i64;
    let segments =
        line.match_indices("f(").zip(0..).map(|((at, _), rank)| vec![column(at), 0, rank, 0]).collect();
    (format!("first();\r\n{line}\nlast();\n"), segments)
}

fn plain_map(segments: &Segments) -> Value {
    json!({"version": 3, "sources": ["a.ts"], "mappings": format!("AAAA;{};IAAA", encode(segments))})
}

#[track_caller]
fn assert_fits(map: &[u8]) {
    let map: Value = serde_json::from_slice(map).unwrap();
    let lines: Vec<_> = map["mappings"].as_str().unwrap().split(';').collect();
    assert_eq!((lines.len(), lines[0], lines[2]), (3, "AAAA", "IAAA"));
    assert_eq!(
        decode(json!({"mappings": lines[1]}).to_string().as_bytes()),
        mapped(&compacted(&puzzles())).1
    );
}

#[test]
fn the_script_s_map_follows_it() {
    let (folder, (old, segments), (new, _)) =
        (Folder::new(), mapped(&puzzles()), mapped(&compacted(&puzzles())));
    let linked = |script: &str, url: &str| format!("{script}//# sourceMappingURL={url}\n");
    folder.write("a.js", linked(&old, "maps/a.map")).write("maps/a.map", plain_map(&segments).to_string());
    folder.run("a.js -o b.js").exits(0);
    folder.run("a.js --out-dir out").exits(0);
    folder.run("a.js --in-place").exits(0).says("also wrote maps/a.map");
    for (script, map, url) in [
        ("b.js", "b.js.map", "b.js.map"),
        ("out/a.js", "out/maps/a.map", "maps/a.map"),
        ("a.js", "maps/a.map", "maps/a.map"),
    ] {
        assert_eq!(text(&folder, script), linked(&new, url));
        assert_fits(&folder.read(map));
    }
    assert!(text(&folder, "out/maps/a.map").contains(r#""sourceRoot":"../../maps/""#));

    let url = format!("data:application/json;base64,{}", STANDARD.encode(plain_map(&segments).to_string()));
    folder.write("inline.js", linked(&old, &url)).run("inline.js --in-place").exits(0);
    let script = text(&folder, "inline.js");
    assert!(script.starts_with(&new));
    assert_fits(&STANDARD.decode(script.rsplit(',').next().unwrap().trim()).unwrap());
}

#[test]
fn the_sections_of_an_index_map_follow_too() {
    // The second section starts at the second call, and its columns count from there.
    let index = |segments: &Segments| {
        let (start, last) = (segments[1][0], segments[2][0]);
        (start, vec![vec![0, 0, 0, 0], vec![last - start, 0, 1, 0]])
    };
    let (folder, (old, segments)) = (Folder::new(), mapped(&puzzles()));
    let (column, relative) = index(&segments);
    let map = json!({"sections": [
        {"offset": {"line": 0, "column": 0}, "map": {"mappings": "AAAA"}},
        {"offset": {"line": 1, "column": column}, "map": {"mappings": encode(&relative)}},
    ]});
    folder.write("a.js", old).write("a.js.map", map.to_string()).run("a.js --in-place").exits(0);
    let new: Value = serde_json::from_slice(&folder.read("a.js.map")).unwrap();
    let (column, relative) = index(&mapped(&compacted(&puzzles())).1);
    assert_eq!(new["sections"][0], map["sections"][0]);
    assert_eq!(new["sections"][1]["offset"], json!({"line": 1, "column": column}));
    assert_eq!(decode(new["sections"][1]["map"].to_string().as_bytes()), relative);
}

#[test]
fn a_link_to_a_missing_map_is_not_left_stale() {
    let (folder, new) = (Folder::new(), exporting(&compacted(&puzzles())));
    folder.write("a.js", exporting(&puzzles()) + "/*# sourceMappingURL=gone.map */");
    folder.refuses("a.js --in-place").says("`gone.map` leads to no file").says("--strip-debug");
    folder.run("a.js -o b.js").exits(0).says("warning: a.js: ");
    folder.run("a.js --in-place --strip-debug").exits(0);
    assert_eq!([&text(&folder, "a.js"), &text(&folder, "b.js")], [&new; 2]);

    let quoted = "const link = '//# sourceMappingURL=' + url;\n";
    folder.write("c.js", exporting(&puzzles()) + quoted).run("c.js --in-place").exits(0);
    assert_eq!(text(&folder, "c.js"), new + quoted);
}
