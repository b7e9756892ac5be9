//! The programs in `fixtures/regalloc`, each with its listing or its error beside it.
//!
//! `BLESS=1 cargo test regalloc::files` writes those, but only a listing that the checker accepts.

use std::fs;

use anyhow::{Context, ensure};
use wasm_regcompact::regalloc::{Allocator, Strategy, text};

use super::{STRATEGIES, allocate_checked};
use crate::support::{check_each, files_under, fixture};

#[test]
fn each_gives_its_listing_or_its_error() {
    check_each(&files_under(&fixture("regalloc"), ".ra"), |file| {
        let program = text::parse(&fs::read_to_string(file)?)?;
        let (machine, function) = (program.machine(), program.function());
        let actual = if file.parent().is_some_and(|folder| folder.ends_with("refused")) {
            program.allocate(&mut Allocator::default()).err().context("it was accepted")?.to_string() + "\n"
        } else {
            let [coloured, ..] = STRATEGIES.map(|strategy| allocate_checked(machine, function, strategy));
            text::print_allocation(machine, function, &coloured)
        };
        let blessed = file.with_extension("out");
        if std::env::var_os("BLESS").is_some() {
            fs::write(&blessed, &actual)?;
        }
        ensure!(fs::read_to_string(blessed)?.replace('\r', "") == actual, "it now gives\n{actual}");
        Ok(())
    });
}

/// The moves in each block. These are the least possible, and blessing cannot change them.
#[test]
fn moves_are_few_and_in_light_blocks() {
    let cases: [(&str, &[usize]); 12] = [
        ("argument-shuffle", &[2]),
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
        let program =
            text::parse(&fs::read_to_string(fixture(format!("regalloc/{name}.ra"))).unwrap()).unwrap();
        let function = program.function();
        let allocation = allocate_checked(program.machine(), function, Strategy::Colour);
        let moves_in =
            |block| function.instructions(block).iter().map(|&at| allocation.moves_before(at).len()).sum();
        assert_eq!(function.blocks().map(moves_in).collect::<Vec<usize>>(), expected, "{name}");
        assert_eq!(allocation.move_count(), expected.iter().sum::<usize>(), "{name}");
    }
}
