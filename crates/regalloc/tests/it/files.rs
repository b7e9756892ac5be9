//! The programs in `fixtures`, each with its listing or its error beside it.
//!
//! `BLESS=1 cargo test -p wasm-regcompact-regalloc files` writes those, but only a listing that the checker accepts.

use std::fs;
use std::path::{Path, PathBuf};

use wasm_regcompact_regalloc::{Allocator, Strategy, json, text};

use super::{STRATEGIES, allocate_checked};

fn fixture(name: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// Compares what `outcome` makes of each file of a folder with the `.out` file beside it.
fn compare_each(folder: &str, extension: &str, outcome: impl Fn(&str) -> String) {
    let files = fs::read_dir(fixture(folder)).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|found| found == extension)).collect();
    assert!(!files.is_empty());
    for file in files {
        let (actual, blessed) = (outcome(&fs::read_to_string(&file).unwrap()), file.with_extension("out"));
        if std::env::var_os("BLESS").is_some() {
            fs::write(&blessed, &actual).unwrap();
        }
        let expected = fs::read_to_string(blessed).unwrap_or_default().replace('\r', "");
        assert!(expected == actual, "{} now gives\n{actual}", file.display());
    }
}

#[test]
fn each_program_gives_its_listing() {
    compare_each("", "ra", |source| {
        let program = text::parse(source).unwrap();
        let (machine, function) = (program.machine(), program.function());
        let [coloured, ..] = STRATEGIES.map(|strategy| allocate_checked(machine, function, strategy));
        text::print_allocation(machine, function, &coloured)
    });
}

#[test]
fn each_refused_program_gives_its_error() {
    compare_each("refused", "ra", |source| {
        text::parse(source).unwrap().allocate(&mut Allocator::default()).unwrap_err().to_string() + "\n"
    });
}

#[test]
fn each_document_gives_its_output() {
    compare_each("json", "json", |source| {
        json::allocate(source, &mut Allocator::default()).json().to_owned()
    });
}

/// The moves in each block. These are the least possible, and blessing cannot change them.
#[test]
fn moves_are_few_and_in_light_blocks() {
    let cases: [(&str, &[usize]); 13] = [
        ("argument-shuffle", &[2]),
        ("gcd", &[0, 0, 2, 0]),
        ("two-divisions", &[2]),
        ("result-needed-again", &[3]),
        ("two-comparisons", &[2]),
        ("tied-inputs", &[2]),
        ("rotation", &[4]),
        ("rotation-without-room", &[2]),
        ("call-clobbers", &[0]),
        ("split-around-loop", &[1, 0, 0, 1]),
        ("move-in-light-block", &[0, 0, 1, 0, 0]),
        ("narrow-values", &[2, 0, 0]),
        ("block-arguments", &[0, 0, 3, 0]),
    ];
    for (name, expected) in cases {
        let program = text::parse(&fs::read_to_string(fixture(format!("{name}.ra"))).unwrap()).unwrap();
        let function = program.function();
        let allocation = allocate_checked(program.machine(), function, Strategy::Colour);
        let moves_in =
            |block| function.instructions(block).iter().map(|&at| allocation.moves_before(at).len()).sum();
        assert_eq!(function.blocks().map(moves_in).collect::<Vec<usize>>(), expected, "{name}");
        assert_eq!(allocation.move_count(), expected.iter().sum::<usize>(), "{name}");
    }
}
