//! Modules that are stored only compressed, and what a loader reads from their headers.

use super::links::new_mappings;
use super::side_files::{MAP, linked};
use super::{Folder, compacted, puzzles};
use std::io::{Read, Write};
pub use wasm_regcompact::report::gzip;

pub fn brotli(contents: &[u8]) -> Vec<u8> {
    wasm_regcompact::report::brotli(contents, 5)
}

fn zstd(contents: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(contents, 3).unwrap()
}

/// What a file holds, by its extension.
#[track_caller]
pub fn unpack(folder: &Folder, name: &str) -> Vec<u8> {
    let (stored, mut contents) = (folder.read(name), Vec::new());
    match &*name.rsplit('.').next().unwrap().to_lowercase() {
        "zst" => zstd::Decoder::new(&stored[..]).unwrap().read_to_end(&mut contents),
        _ if stored.starts_with(b"\x1f\x8b") => {
            flate2::read::GzDecoder::new(&stored[..]).read_to_end(&mut contents)
        }
        _ => brotli::Decompressor::new(&stored[..], 4096).read_to_end(&mut contents),
    }
    .unwrap();
    contents
}

#[test]
fn a_compressed_module_is_written_back_in_its_format() {
    let (folder, old) = (Folder::new(), puzzles());
    let files = [("a.wasm.gz", gzip(&old)), ("a.wasm.br", brotli(&old)), ("B.WASM.ZST", zstd(&old))];
    files.iter().for_each(|(name, stored)| _ = folder.write(&format!("site/{name}"), stored));
    folder.write("site/game.data.gz", gzip(b"data"));
    for (flags, root) in [("--out-dir out", "out"), ("--in-place", "site")] {
        folder.run(&format!("site {flags}")).exits(0).says("total of 3 modules");
        for (name, _) in &files {
            assert_eq!(unpack(&folder, &format!("{root}/{name}")), compacted(&old), "{name}");
        }
    }
    assert_eq!(folder.path("site").read_dir().unwrap().count(), 4);
    folder.run("prove in.wasm site/a.wasm.br").exits(0);
}

#[test]
fn the_name_of_the_output_chooses_its_format() {
    let (folder, new) = (Folder::new(), compacted(&puzzles()));
    folder.write("a.wasm.gz", gzip(&puzzles()));
    assert_eq!(folder.run("a.wasm.gz -o -").exits(0).stdout, new);
    folder.run("a.wasm.gz -o b.wasm").exits(0);
    folder.run("in.wasm -o c.wasm.br").exits(0);
    assert_eq!([&folder.read("b.wasm"), &unpack(&folder, "c.wasm.br")], [&new; 2]);

    // A browser may decompress a download and keep its name.
    folder.write("d.wasm.gz", puzzles()).run("d.wasm.gz --in-place").exits(0);
    assert_eq!(folder.read("d.wasm.gz"), new);
}

#[test]
fn a_gzip_header_keeps_its_name_and_comment() {
    const COMMENT: &[u8] = b"UnityWeb Compressed Content (gzip)";
    let mut encoder = flate2::GzBuilder::new()
        .filename("build.wasm")
        .comment(COMMENT)
        .write(Vec::new(), Default::default());
    encoder.write_all(&puzzles()).unwrap();
    let (folder, stored) = (Folder::new(), encoder.finish().unwrap());
    let names = ["in.wasm.gz", "alone.wasm.gz", "game.wasm.unityweb"];
    names.iter().for_each(|name| _ = folder.write(name, &stored));
    folder.run(". --in-place").exits(0);
    for name in names {
        let stored = folder.read(name);
        let decoder = flate2::read::GzDecoder::new(&stored[..]);
        let header = decoder.header().unwrap();
        assert_eq!((header.filename(), header.comment()), (Some(&b"build.wasm"[..]), Some(COMMENT)));
        assert_eq!(unpack(&folder, name), compacted(&puzzles()));
    }
}

#[test]
fn a_brotli_stream_keeps_its_comment() {
    const COMMENT: &[u8] = b"UnityWeb Compressed Content (brotli)";
    // A window of 22 bits, a block of 36 bytes of metadata, the module as one uncompressed block, and the end.
    let block = ((puzzles().len() as u32 - 1) << 3 | 1 << 19).to_le_bytes();
    let stored = [b"\x6b\x8d\x00", COMMENT, &block[..3], &puzzles(), b"\x03"].concat();
    let folder = Folder::new();
    folder.write("site/game.wasm.unityweb", stored).run("site --in-place").exits(0);
    assert!(folder.read("site/game.wasm.unityweb").starts_with(&[b"\x6f\x8d\x00", COMMENT].concat()));
    assert_eq!(unpack(&folder, "site/game.wasm.unityweb"), compacted(&puzzles()));
}

#[test]
fn a_compressed_module_has_the_side_files_of_its_plain_name() {
    let folder = Folder::new();
    folder.write("site/in.wasm.gz", gzip(&linked())).write("site/in.wasm.br", brotli(&linked()));
    folder
        .write("site/in.wasm.map", MAP)
        .refuses("site/in.wasm.gz --in-place")
        .says("in.wasm.br links to in.wasm.map");
    folder.write("site/in.wasm.sig", "").refuses("site --in-place").says("in.wasm.sig");
    for (flags, root) in [("--out-dir out", "out"), ("--in-place --strip-signatures", "site")] {
        folder.run(&format!("site {flags}")).exits(0);
        let map: serde_json::Value =
            serde_json::from_slice(&folder.read(&format!("{root}/in.wasm.map"))).unwrap();
        assert_eq!(map["mappings"], new_mappings());
    }
}

#[test]
fn a_copy_changes_only_with_its_original() {
    let folder = Folder::new();
    folder.write("in.wasm.gz", gzip(&puzzles())).refuses("in.wasm.gz --in-place").says("a copy of in.wasm");
    folder.run("in.wasm.gz in.wasm --in-place").exits(0).says("total of 1 module:");
    assert_eq!(unpack(&folder, "in.wasm.gz"), compacted(&puzzles()));
}

#[test]
fn damaged_data_is_named() {
    for (name, format, stored) in [
        ("a.wasm.gz", "gzip", gzip(&puzzles())),
        ("a.wasm.br", "brotli", brotli(&puzzles())),
        ("a.wasm.zst", "zstd", zstd(&puzzles())),
    ] {
        for damaged in [&stored[..stored.len() - 9], b"<html>Not found</html>"] {
            let cause = format!("cannot read {name}: in the {format} data");
            Folder::new().write(name, damaged).refuses(&format!("{name} --in-place")).says(&cause);
        }
    }
}
