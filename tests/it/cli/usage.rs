//! Mistakes on the command line.

use super::{Folder, puzzles};

#[test]
fn bad_usage_exits_2_and_touches_nothing() {
    let folder = Folder::new();
    folder.write("other/in.wasm", puzzles()).write("input", puzzles());
    let mistakes = [
        ("", "Usage:"),
        ("in.wasm", "no output"),
        ("in.wasm --strict", "no output"),
        ("in.wasm -o a.wasm --frobnicate", "--frobnicate"),
        ("in.wasm -o a.wasm -j 0", "from 1 to 1024"),
        ("in.wasm -o a.wasm --in-place", "cannot be used with"),
        ("in.wasm -o a.wasm --best --reuse fifo", "--best"),
        ("in.wasm -o a.wasm --seed 1", "--verify"),
        ("in.wasm -o a.wasm --strip-debug --input-source-map m", "cannot be used with"),
        ("in.wasm -o a.wasm --input-debug-file d", "needs --output-debug-file"),
        ("in.wasm -o a.wat", "always binary"),
        ("in.wasm -o - --json -", "only one of"),
        ("in.wasm -o - --input-source-map m", "needs --output-source-map"),
        ("in.wasm --stats --output-source-map m", "only written with its module"),
        ("in.wasm other/in.wasm -o a.wasm", "-o takes one input"),
        ("in.wasm other/in.wasm --in-place --input-source-map m", "take one input"),
        ("in.wasm other/in.wasm --out-dir dist", "would both be written to"),
        ("other --in-place --input-source-map m", "take one input"),
        ("- --in-place", "standard input has no name"),
        ("input --html other/../input", "would overwrite the module"),
        ("--json in.wasm other/in.wasm", "the report's own file name"),
        ("-o a.wasm prove in.wasm in.wasm", "cannot come before 'prove'"),
        ("prove - -", "only one of the two"),
    ];
    for (arguments, cause) in mistakes {
        folder.run(arguments).exits(2).says(cause);
        assert_eq!(folder.names(), ["in.wasm", "input", "other"], "{arguments}");
        assert_eq!([folder.read("in.wasm"), folder.read("input")], [puzzles(), puzzles()], "{arguments}");
    }
}

#[test]
fn flags_of_wasm_opt_are_answered_with_advice() {
    let folder = Folder::new();
    for flag in ["-O", "-O3", "-Oz", "-g", "-all", "-osm", "--asyncify", "--enable-simd", "--pass-arg=a@b"] {
        folder.run(&format!("in.wasm {flag} -o out.wasm")).exits(2).says("run wasm-opt first");
    }
    assert_eq!(folder.names(), ["in.wasm"]);
}

#[test]
fn the_unstable_flags_show_the_passes_and_change_no_byte() {
    let folder = Folder::new();
    let run =
        folder.run("in.wasm -o - --time-passes --print-after none").exits(0).says("no pass called `none`");
    assert_eq!(run.says("\nprove ").says("\ntotal ").stdout, super::compacted(&puzzles()));
}

#[test]
fn version_is_the_package_s() {
    let run = Folder::new().run("--version").exits(0);
    assert_eq!(run.text(), concat!("wasm-regcompact ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn every_flag_is_in_the_manual_the_man_page_and_the_completions() {
    let folder = Folder::new();
    let help =
        ["-h", "explain -h", "compare -h"].map(|arguments| folder.run(arguments).exits(0).text().to_owned());
    let entries = help.iter().flat_map(|help| help.lines()).filter(|line| line.trim_start().starts_with('-'));
    let flags = entries.flat_map(|line| line.split_whitespace().take(2));
    let flags: Vec<_> = flags.filter(|word| word.starts_with("--")).collect();
    assert!(flags.contains(&"--output-source-map-url") && flags.contains(&"--function"));
    let manual = include_str!("../../../docs/command.md").to_owned();
    let man_page = folder.run("man").exits(0).prints(".SH \"EXIT STATUS\"").text().replace("\\-", "-");
    let completions = folder.run("completions bash").exits(0).text().to_owned();
    for (place, text) in [("manual", manual), ("man page", man_page), ("completions", completions)] {
        for flag in &flags {
            assert!(text.contains(flag), "no {flag} in the {place}");
        }
    }
}

#[cfg(not(feature = "verify"))]
#[test]
fn without_wasmtime_the_missing_feature_is_named() {
    for arguments in ["in.wasm -o out.wasm --verify", "compare in.wasm in.wasm"] {
        Folder::new().run(arguments).exits(2).says("feature `verify`");
    }
}
