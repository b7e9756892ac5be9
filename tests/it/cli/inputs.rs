//! What is accepted as input, and what is said about the rest.

use super::{DOUBLE, Folder, Run, TOOL, compacted, puzzles};
use crate::module::binary::{with_custom, without_custom};
use crate::support::{files_under, fixture, wasm};
use std::fs;
use wasm_regcompact::report::gzip;
use wasm_regcompact::report::text::number;

#[test]
fn one_line_gives_bytes_and_locals() {
    let (folder, input) = (Folder::new(), wasm(DOUBLE));
    let run = folder.write("in.wasm", &input).run("in.wasm -o out.wasm --fast").exits(0);
    let (before, after) = (input.len(), folder.read("out.wasm").len());
    let percent = 100.0 * (before - after) as f64 / before as f64;
    assert_eq!(run.stderr, format!("in.wasm: {before} -> {after} bytes (-{percent:.1}%), 2 -> 0 locals\n"));
    assert_eq!(run.text(), "");
    assert_eq!(folder.run("in.wasm -o out.wasm -q").exits(0).stderr, "");
}

#[test]
fn after_a_search_the_line_leads_with_the_compressed_size() {
    let plain = without_custom(&puzzles(), "");
    let download = wasm_regcompact::compact(&plain, &Default::default()).unwrap().report.download.unwrap();
    let percent = 100.0 - 100.0 * download.after.brotli as f64 / download.before.brotli as f64;
    let folder = Folder::new();
    let lead = format!("in.wasm: about -{percent:.1}% after brotli");
    folder.write("in.wasm", &plain).run("in.wasm -o out.wasm").exits(0).says(&format!("{lead}; "));
    folder.write("in.wasm", with_custom(plain, "notes", &[0; 1000]));
    folder.run("in.wasm -o out.wasm").exits(0).says(&format!("{lead}, custom sections aside; "));
}

#[test]
fn many_sections_do_not_flood_the_terminal() {
    let add = |module, rank| {
        with_custom(with_custom(module, &format!("s{rank:03}"), b""), &format!("metadata.code.s{rank}"), b"")
    };
    let folder = Folder::new();
    let run = folder.write("in.wasm", (0..500).fold(puzzles(), add)).run("in.wasm -o out.wasm").exits(0);
    let run = run.says("s008, s009 and 490 more\n").says("and so for 490 more sections");
    assert!(run.stderr.len() < 3000, "{}", run.stderr);
}

#[test]
fn a_tiny_saving_is_not_shown_as_none() {
    let source = format!(r#"(module (memory 2) (func (local i32)) (data "{}"))"#, "x".repeat(100_000));
    Folder::new().write("in.wat", source).run("in.wat -o out.wasm").exits(0).says(" bytes (-0.002%), 1 -> 0");
}

#[test]
fn standard_streams_and_any_thread_count_give_the_library_s_bytes() {
    let (folder, expected) = (Folder::new(), compacted(&puzzles()));
    assert_eq!(Run::of(folder.command(TOOL).args(["-", "-o", "-"]), &puzzles()).exits(0).stdout, expected);
    for flags in ["-j1", "--jobs 3", "--strict --strict"] {
        assert_eq!(folder.run(&format!("in.wasm -o - {flags}")).exits(0).stdout, expected, "{flags}");
    }
}

#[test]
fn efforts_and_reuse_orders_are_the_library_s() {
    use wasm_regcompact::Effort::{Best, Default, Fast};
    use wasm_regcompact::regalloc::ReuseOrder::{Fifo, Lifo, Lowest};
    for (flags, effort, order) in [
        ("--fast", Fast, None),
        ("--best", Best, None),
        ("--fast --best", Best, None),
        ("--best --fast", Fast, None),
        ("--reuse lowest", Default, Some(Lowest)),
        ("--reuse lifo", Default, Some(Lifo)),
        ("--fast --reuse fifo", Fast, Some(Fifo)),
    ] {
        let mut options = wasm_regcompact::Options::default();
        (options.effort, options.linear_scan) = (effort, order);
        let expected = wasm_regcompact::compact(&puzzles(), &options).unwrap().wasm;
        assert_eq!(Folder::new().run(&format!("in.wasm -o - {flags}")).exits(0).stdout, expected, "{flags}");
    }
}

#[test]
fn text_is_read_as_editors_save_it() {
    let utf_16 = format!("\u{feff}{DOUBLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff};; naïve\n{DOUBLE}\n").replace('\n', "\r\n").into_bytes();
    for contents in [format!("\n\t{DOUBLE}").into_bytes(), windows, utf_16] {
        let run = Folder::new().write("in.wat", contents).run("in.wat -o -").exits(0);
        assert_eq!(run.stdout, compacted(&wasm(DOUBLE)));
    }
}

#[test]
fn each_refused_fixture_gets_its_cause_and_spares_the_old_output() {
    let causes = fs::read_to_string(fixture("refused/causes.tsv")).unwrap();
    assert_eq!(causes.lines().count(), files_under(&fixture("refused"), "").len() - 1);
    for (name, cause) in causes.lines().map(|line| line.split_once('\t').unwrap()) {
        let folder = Folder::new();
        folder.write(name, fs::read(fixture("refused").join(name)).unwrap()).write("out.wasm", "kept");
        folder.run(&format!("{name} -o out.wasm")).exits(1).says(&format!("error: {name}: ")).says(cause);
        assert_eq!(folder.read("out.wasm"), b"kept");
        assert_eq!(folder.names().len(), 3);
    }
}

#[test]
fn the_flag_that_an_error_names_gets_past_it() {
    let ways_out = [
        ("broken-dwarf", "--strip-debug"),
        ("external-dwarf", "--strip-debug"),
        ("signed", "--strip-signatures"),
    ];
    for (name, flag) in ways_out {
        let text = fs::read(fixture(format!("refused/{name}.wat"))).unwrap();
        let run = Folder::new().write("in.wat", text).run(&format!("in.wat -o - {flag}")).exits(0);
        assert_eq!(run.stdout, wasm("(module (func))"));
    }
}

#[test]
fn a_mistake_in_a_huge_line_does_not_flood_the_terminal() {
    let source = format!("(module oops {})", "(func)".repeat(10_000));
    let run = Folder::new().write("in.wat", source).run("in.wat -o out.wasm").exits(1).says("in.wat:1:9");
    assert!(run.stderr.len() < 1000, "{}", run.stderr.len());
}

#[test]
fn a_missing_file_or_a_folder_is_named() {
    let folder = Folder::new();
    folder.run("absent.wasm -o out.wasm").exits(1).says("cannot read absent.wasm");
    folder.write("dist/a.wasm", "").run("dist -o out.wasm").exits(1).says("dist: this is a folder");
}

#[test]
fn control_characters_in_a_file_never_reach_the_terminal() {
    let folder = Folder::new();
    folder.write("named.wat", r#"(module (func (export "\1b[2J\u{202e}") (local.get 1)))"#);
    folder.write("quoted.wat", "(module oops \u{1b}[2J)");
    for name in ["named.wat", "quoted.wat"] {
        let run = folder.run(&format!("{name} -o out.wasm --color always")).exits(1).says(r"\u{1b}[2J");
        assert!(!run.stderr.contains("\u{1b}[2J") && !run.stderr.contains('\u{202e}'), "{:?}", run.stderr);
    }
}

#[test]
fn each_input_s_statistics_end_with_its_own_compressed_sizes() {
    let folder = Folder::new();
    folder.write("copy.wasm", puzzles()).write("double.wat", DOUBLE);
    let run = folder.run("in.wasm double.wat copy.wasm --stats").exits(0);
    let alone =
        ["in.wasm", "double.wat", "copy.wasm"].map(|name| folder.run(&format!("{name} --stats")).stdout);
    assert_eq!(run.stdout, alone.join(&b'\n'));
    let last: Vec<_> = run
        .text()
        .lines()
        .rev()
        .take(2)
        .map(|line| line.split_whitespace().take(3).collect::<Vec<_>>())
        .collect();
    assert_eq!(
        (last[0][0], &last[1][..]),
        ("brotli", &["gzip", "-9", &number(gzip(&puzzles()).len() as u64)][..])
    );
}
