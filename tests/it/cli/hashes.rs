//! A file whose hash some page, script or manifest holds is not replaced, unless the hash is too.

use super::compressed::{brotli, gzip, unpack};
use super::side_files::{MAP, linked};
use super::{Folder, compacted, puzzles};
use crate::module::binary::with_custom;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256, Sha384, Sha512};

pub fn integrity(file: &[u8]) -> String {
    format!("sha256-{}", STANDARD.encode(Sha256::digest(file)))
}

fn utf_16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

type Spelling = fn(&[u8]) -> Vec<u8>;

const SPELLINGS: [(&str, Spelling); 10] = [
    ("boot.js", |file| format!("load('{}')", integrity(file)).into()),
    ("index.html", |file| format!("integrity=sha384-{}>", STANDARD.encode(Sha384::digest(file))).into()),
    ("SHA512SUMS", |file| format!("{:x}  app.wasm\r\n", Sha512::digest(file)).into()),
    ("powershell.txt", |file| utf_16(&format!("SHA256 {:X} é\r\n", Sha256::digest(file)))),
    ("RECORD", |file| {
        format!("app,sha256={},{}", URL_SAFE_NO_PAD.encode(Sha256::digest(file)), file.len()).into()
    }),
    ("etag.json", |file| format!(r#"["{}","\u0022{}\u0022"]"#, file.len(), &integrity(file)[7..]).into()),
    ("boot.json", |file| {
        format!("\"{}\"", integrity(file).replace('/', r"\/").replace('+', r"\u002B")).into()
    }),
    ("razor.html", |file| format!("\"{}\"", integrity(file).replace('+', "&#x2B;")).into()),
    ("url.txt", |file| integrity(file).replace('+', "%2B").replace('/', "%2F").replace('=', "%3D").into()),
    ("only.js.gz", |file| gzip(integrity(file).as_bytes())),
];

/// A module whose SHA-256 in base64 has both `+` and `/`, or neither, and whose result's has both.
fn module_with_odd_digits(has_both: bool) -> Vec<u8> {
    let digits = |file: &[u8]| ['+', '/'].map(|digit| integrity(file).contains(digit));
    let new = compacted(&puzzles());
    let tagged = |module: &[u8], tag: u32| with_custom(module.to_vec(), "dylink", &tag.to_le_bytes());
    let fits = |&tag: &u32| {
        digits(&tagged(&puzzles(), tag)) == [has_both; 2] && digits(&tagged(&new, tag)) == [true; 2]
    };
    tagged(&puzzles(), (0..).find(fits).unwrap())
}

#[test]
fn a_hash_in_any_spelling_refuses_the_run_and_is_named() {
    let module = module_with_odd_digits(true);
    for (name, spell) in SPELLINGS {
        let folder = Folder::new();
        folder.write("site/lib/app.wasm", &module).write(&format!("site/{name}"), spell(&module));
        for input in ["site", "site/lib", "site/lib/app.wasm"] {
            folder
                .refuses(&format!("{input} --in-place"))
                .says(&format!("site/{name} holds a hash of site/lib/app.wasm"));
        }
    }
}

#[test]
fn a_hash_is_updated_in_its_own_spelling() {
    for has_both in [true, false] {
        let (folder, old) = (Folder::new(), module_with_odd_digits(has_both));
        // An old hash without those digits cannot show that JSON or HTML escapes them, and neither needs to.
        let spellings =
            SPELLINGS.iter().filter(|(name, _)| has_both || !["boot.json", "razor.html"].contains(name));
        folder.write("site/app.wasm", &old);
        spellings
            .clone()
            .for_each(|(name, spell)| _ = folder.write(&format!("site/meta/{name}"), spell(&old)));
        folder
            .run("site --in-place --update-hashes")
            .exits(0)
            .says("meta/boot.js: updated its hashes")
            .says("cache");
        for (name, spell) in spellings {
            assert_eq!(folder.read(&format!("site/meta/{name}")), spell(&compacted(&old)), "{name}");
        }
    }
}

#[test]
fn only_a_manifest_has_its_sizes_updated() {
    let (folder, old, new) = (Folder::new(), puzzles(), compacted(&puzzles()));
    let text =
        |hashed: &[u8], size| format!("[{0}, 1{0}, {size}, \"{1}\", {0}.5]", old.len(), integrity(hashed));
    folder.write("a.json", text(&old, old.len())).write("a.js", text(&old, old.len()));
    folder.run("in.wasm --in-place --update-hashes").exits(0);
    assert_eq!(folder.read("a.json"), text(&new, new.len()).as_bytes());
    assert_eq!(folder.read("a.js"), text(&new, old.len()).as_bytes());
}

#[test]
fn a_map_or_a_compressed_copy_counts_too() {
    for (name, contents) in [("in.wasm.map", MAP.into()), ("in.wasm.gz", gzip(&linked()))] {
        let folder = Folder::new();
        folder.write("in.wasm", linked()).write("in.wasm.map", MAP).write(name, &contents);
        folder
            .write("SUMS", integrity(&contents))
            .refuses("in.wasm --in-place")
            .says(&format!("a hash of {name},"));
        folder.run("in.wasm --in-place --update-hashes").exits(0);
        assert_ne!(folder.read(name), contents);
        assert_eq!(folder.read("SUMS"), integrity(&folder.read(name)).as_bytes());
    }
}

#[test]
fn a_module_that_is_stored_compressed_is_hashed_without_that() {
    let folder = Folder::new();
    folder.write("site/app.wasm.br", brotli(&puzzles())).write("site/index.html", integrity(&puzzles()));
    folder.refuses("site --in-place").says("index.html holds a hash");
    folder.run("site --in-place --update-hashes").exits(0);
    assert_eq!(folder.read("site/index.html"), integrity(&compacted(&puzzles())).as_bytes());
}

#[test]
fn hashes_follow_through_every_file_that_holds_one() {
    // The worker's list comes first by name and by size, and last in the chain.
    let site = |module: &[u8]| {
        let boot = format!("load('{}'); // {}", integrity(module), "padding ".repeat(100));
        let inline = format!(r#"{{"integrity":{{"boot.js":"{}"}}}}"#, integrity(boot.as_bytes()));
        let policy = integrity(format!("\n{inline}").as_bytes());
        let inline = format!("\r\n{inline}");
        let page =
            format!(r#"<meta content="script-src '{policy}'"><SCRIPT type=importmap>{inline}</script>"#);
        let list = [module, page.as_bytes(), &gzip(boot.as_bytes())].map(integrity).join("\n");
        [("site/lib/boot.js", boot), ("site/index.html", page), ("site/a.txt", list)]
    };
    let (folder, old) = (Folder::new(), site(&puzzles()));
    old.iter().for_each(|(name, text)| _ = folder.write(name, text));
    folder.write("site/lib/app.wasm", puzzles()).write("site/lib/boot.js.gz", gzip(old[0].1.as_bytes()));
    folder.write("site/index.html.br", brotli(old[1].1.as_bytes()));

    // A hash that cannot be updated leaves everything as it was.
    folder
        .write("site/a.txt.asc", "")
        .refuses("site --in-place --update-hashes")
        .says("signature site/a.txt.asc");
    folder.run("site --in-place --update-hashes --strip-signatures").exits(0);
    for (name, text) in site(&compacted(&puzzles())) {
        assert_eq!(String::from_utf8(folder.read(name)).unwrap(), text);
    }
    assert_eq!(unpack(&folder, "site/index.html.br"), folder.read("site/index.html"));
}

#[test]
fn a_hash_of_a_file_that_does_not_change_is_no_obstacle() {
    let (folder, module) = (Folder::new(), crate::support::wasm("(module (func))"));
    let copy = wasm_regcompact::report::brotli(&module, 1);
    folder.write("site/a.wasm", &module).write("site/a.wasm.br", &copy).write("site/b.wasm", puzzles());
    folder.write("site/index.html", integrity(&module) + &integrity(&copy)).run("site --in-place").exits(0);
    assert_eq!((folder.read("site/a.wasm.br"), folder.read("site/b.wasm")), (copy, compacted(&puzzles())));
}

#[test]
fn an_output_counts_only_if_it_has_the_bytes_of_the_input() {
    let folder = Folder::new();
    folder.write("site/in.wasm", puzzles()).write("site/index.html", integrity(&puzzles()));
    folder.refuses("in.wasm --out-dir site").says("index.html holds a hash");
    // This is the result of an earlier build, and a later step hashes the new one.
    folder.write("site/in.wasm", "old").write("site/index.html", integrity(b"old"));
    folder.run("in.wasm --out-dir site").exits(0);
}

#[test]
fn a_flag_goes_ahead_and_leaves_the_hash() {
    let folder = Folder::new();
    folder.write("build.log", integrity(&puzzles())).refuses("in.wasm --in-place").says("--ignore-hashes");
    folder.run("in.wasm --in-place --ignore-hashes --update-hashes").exits(2);
    folder.run("in.wasm --stats --update-hashes").exits(2);
    folder.run("in.wasm --in-place --ignore-hashes").exits(0);
    assert_eq!(folder.read("in.wasm"), compacted(&puzzles()));
    assert_eq!(folder.read("build.log"), integrity(&puzzles()).as_bytes());
}

#[test]
fn a_hash_that_means_something_else_too_is_not_updated() {
    let folder = Folder::new();
    let name = format!("{:x}.wasm", Sha256::digest(puzzles()));
    folder.write(&format!("named/{name}"), puzzles()).write("named/app.js", format!("fetch('{name}')"));
    folder.refuses("named --in-place --update-hashes").says("is named after its hash");

    let list = format!("{0} a.wasm\n{0} b.wasm", integrity(&puzzles()));
    folder.write("two/a.wasm", puzzles()).write("two/b.wasm", puzzles()).write("two/SUMS", list);
    folder.refuses("two/a.wasm --in-place --update-hashes").says("two/b.wasm has the hash of two/a.wasm");
    folder.run("two --in-place --update-hashes").exits(0);
    assert_eq!(
        folder.read("two/SUMS"),
        format!("{0} a.wasm\n{0} b.wasm", integrity(&compacted(&puzzles()))).as_bytes()
    );
}

#[test]
fn the_search_of_a_huge_folder_is_bounded_and_says_so() {
    let folder = Folder::new();
    folder.write("video.mp4", "").write("huge.log", "text ".repeat(1000));
    for name in ["video.mp4", "huge.log"] {
        std::fs::File::options().write(true).open(folder.path(name)).unwrap().set_len(300 << 20).unwrap();
    }
    folder.write("index.html", integrity(&puzzles()));
    folder.run("in.wasm --in-place").exits(1).says("index.html holds").says("1 large file, from huge.log");
}
