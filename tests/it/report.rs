//! `--stats`, `--json` and `--html`.

use crate::cli::{Folder, compacted, puzzles};
use crate::support::fixture;
use serde_json::Value;
use std::fs;
use std::io::Read;
use wasm_regcompact::report::brotli;

/// Names that would do harm if they were not kept as text.
const HOSTILE: &str = r#"(module
  (func (export "</script><img src=x onerror=\"document.title='run'\">") (param i32) (result i32)
    (local (@name "</title><img src=x>") i32)
    (local.set 1 (i32.eqz (local.get 0))) (i32.mul (local.get 1) (local.get 1)))
  (func (export "\1b[2J\u{9b}\u{202e}&amp;") (local i32))
  (@custom "<img src=x>\07" ""))"#;

fn json_report(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_slice(&folder.run(&format!("{arguments} --json -")).stdout).unwrap()
}

#[test]
fn json_statistics_are_those_of_the_files() {
    let folder = Folder::new();
    let report = &json_report(&folder, "in.wasm")["inputs"][0];
    assert_eq!(folder.names(), ["in.wasm"]);
    for (side, module) in [("before", puzzles()), ("after", compacted(&puzzles()))] {
        let bodies =
            wasmparser::Parser::new(0).parse_all(&module).filter_map(|payload| match payload.unwrap() {
                wasmparser::Payload::CodeSectionEntry(body) => Some(body),
                _ => None,
            });
        let (mut all_bytes, mut all_locals) = (0, 0);
        for (index, body) in bodies.enumerate() {
            let locals: u32 =
                body.get_locals_reader().unwrap().into_iter().map(|group| group.unwrap().0).sum();
            assert_eq!(report["functions"][index]["locals"][side], locals);
            assert_eq!(report["functions"][index]["code_bytes"][side], body.as_bytes().len());
            (all_bytes, all_locals) = (all_bytes + body.as_bytes().len(), all_locals + locals);
        }
        assert_eq!(report["code_bytes"][side], all_bytes);
        assert_eq!(report["locals"][side], all_locals);
        assert_eq!(report["file_bytes"][side], module.len());
        let gzip = flate2::read::GzEncoder::new(&module[..], flate2::Compression::best());
        assert_eq!(report["gzip_bytes"][side], std::io::BufReader::new(gzip).bytes().count());
        let brotli = brotli::CompressorReader::new(&module[..], 4096, 11, 24);
        assert_eq!(report["brotli_bytes"][side], std::io::BufReader::new(brotli).bytes().count());
    }
}

/// The sample is what version 1 promised. Never edit it: later releases may only add fields.
#[test]
fn json_keeps_every_field_of_version_1() {
    let folder = Folder::new();
    folder.write("input.wat", fs::read(fixture("report/input.wat")).unwrap()).write("empty.wasm", "");
    let current = json_report(&folder, "input.wat empty.wasm");
    let sample: Value = serde_json::from_slice(&fs::read(fixture("report/version-1.json")).unwrap()).unwrap();
    // Their values may change from release to release, but not their types.
    let free = ["tool_version", "gzip_bytes", "brotli_bytes", "message", "error"];
    let mut pending = vec![(String::new(), &sample, &current)];
    while let Some((path, old, new)) = pending.pop() {
        match old {
            Value::Object(fields) => {
                for (key, old) in fields {
                    let documented = include_str!("../../docs/reports.md").contains(&format!("`{key}`"));
                    assert!(documented, "docs/reports.md lacks {key}");
                    pending.push((format!("{path}/{key}"), old, new.get(key).expect(key)));
                }
            }
            Value::Array(items) => {
                pending.extend(
                    items.iter().enumerate().map(|(at, old)| (format!("{path}/{at}"), old, &new[at])),
                );
            }
            _ if free.iter().any(|key| path.contains(key)) => {
                assert_eq!(std::mem::discriminant(old), std::mem::discriminant(new), "{path}");
            }
            _ => assert_eq!(old, new, "{path}"),
        }
    }
}

#[test]
fn fast_measures_at_a_lower_quality_and_says_so() {
    let folder = Folder::new();
    let report = &json_report(&folder, "in.wasm --fast")["inputs"][0];
    let module = puzzles();
    let brotli = std::io::BufReader::new(brotli::CompressorReader::new(&module[..], 4096, 5, 24));
    assert_eq!(report["brotli_bytes"]["before"], brotli.bytes().count());
    assert_eq!(report["brotli_quality"], 5);
    folder.run("in.wasm --fast --stats").exits(0).prints("brotli -q 5");
}

#[test]
fn measure_sets_the_quality_at_any_effort() {
    let folder = Folder::new();
    for (flags, quality) in [("--measure fast", 5), ("--fast --measure best", 11)] {
        let report = &json_report(&folder, &format!("in.wasm {flags}"))["inputs"][0];
        assert_eq!(report["brotli_quality"], quality);
        assert_eq!(report["brotli_bytes"]["before"], brotli(&puzzles(), quality).len());
    }
    folder.run("in.wasm -o out.wasm --measure fast").exits(2).says("--measure is for a report");
}

/// The two share their work, and neither may get the other's file or quality.
#[test]
fn a_report_and_a_brotli_copy_are_each_true() {
    for (measure, quality) in [("best", 11), ("fast", 5)] {
        let (folder, new) = (Folder::new(), compacted(&puzzles()));
        folder.write("in.wasm.br", brotli(&puzzles(), 1));
        let report = &json_report(&folder, &format!("in.wasm --in-place --measure {measure}"))["inputs"][0];
        assert_eq!(report["brotli_bytes"]["before"], brotli(&puzzles(), quality).len());
        assert_eq!(report["brotli_bytes"]["after"], brotli(&new, quality).len());
        assert_eq!(folder.read("in.wasm.br"), brotli(&new, 11));
    }
}

#[test]
fn a_devanagari_name_is_shown_as_it_is() {
    let folder = Folder::new();
    folder.write("good.wat", r#"(module (func (export "नमस्ते") (local i32)))"#);
    folder.run("good.wat --stats").exits(0).prints("नमस्ते");
    folder.write("bad.wat", r#"(module (func (export "नमस्ते") (local.get 1)))"#);
    folder.run("bad.wat --stats").exits(1).says("(नमस्ते)");
}

#[test]
fn stats_set_padding_apart_and_demangle_names() {
    // `i32.const 0` in five bytes where one would do, and a declaration of two bytes that nothing needs.
    let source = r#"(module binary "\00asm\01\00\00\00" "\01\05\01\60\00\01\7f" "\03\02\01\00"
        "\07\0f\01\0b_ZN1a4zeroE\00\00" "\0a\0c\01\0a\01\01\7f\41\80\80\80\80\00\0b")"#;
    let run = Folder::new().write("in.wat", source).run("in.wat --stats").exits(0);
    let lines: Vec<_> =
        run.text().lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    let expected = [
        "in.wat, 1 function: 1 rewritten and proved",
        "code bytes 10 4 -6 -60.0%",
        "from LEB padding -4 -40.0%",
        "from compaction -2 -20.0%",
        "other bytes 40 40 0 0%",
        "locals 1 0 -1 -100.0%",
        "lower bound 0",
        "10 4 6 0 a::zero",
    ];
    for line in expected {
        assert!(lines.iter().any(|found| found == line), "no {line:?} in:\n{}", run.text());
    }
}

#[test]
fn stats_keep_both_ends_of_a_long_name() {
    let source = format!(r#"(module (func (export "head{}tail") (local i32)))"#, "界".repeat(100));
    let expected = format!("  head{0}…{0}tail\n", "界".repeat(15));
    Folder::new().write("in.wat", source).run("in.wat --stats").exits(0).prints(&expected);
}

#[test]
fn stats_make_way_for_a_file_on_standard_output() {
    let run = Folder::new().run("in.wasm -o - --stats").exits(0).says("Most bytes saved").says("Most locals");
    assert_eq!(run.stdout, compacted(&puzzles()));
}

#[test]
fn a_run_with_no_result_spares_an_old_report() {
    let folder = Folder::new();
    folder.write("report.json", "kept").run("absent.wasm --json report.json").exits(1);
    assert_eq!(folder.read("report.json"), b"kept");
}

#[test]
fn names_stay_text_in_every_report() {
    let folder = Folder::new();
    folder.write("in.wat", HOSTILE);
    for arguments in ["in.wat --stats", "in.wat --json -", "in.wat --html -", "explain in.wat -f 1"] {
        let run = folder.run(arguments).exits(0).prints("[2J");
        let all = format!("{}{}", run.text(), run.stderr);
        assert!(!all.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']), "{arguments}");
    }
    assert_eq!(
        json_report(&folder, "in.wat")["inputs"][0]["functions"][1]["name"],
        "\u{1b}[2J\u{9b}\u{202e}&amp;"
    );
    assert!(!folder.run("in.wat --html -").text().contains("<img"));
}
