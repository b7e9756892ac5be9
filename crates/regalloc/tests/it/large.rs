//! Large functions, which take other paths than small ones, and the limits of the text format.

use wasm_regcompact_regalloc::{Allocator, Strategy, check, text};

use crate::allocate_checked;
use crate::shapes::{SHAPES, all, chain, each, entry, own_registers};

/// The size is above that at which a walk fills no table.
#[test]
fn large_functions_take_the_fewest_registers() {
    const N: usize = 600;
    // A cycle of moves at the peak takes a further register.
    let fewest = [N, N + 1, N + 1, N, 8, N, 1, N + 1, N];
    for ((name, shape), fewest) in SHAPES.into_iter().zip(fewest) {
        let program = text::parse(&shape(N)).unwrap();
        let allocation = allocate_checked(program.machine(), program.function(), Strategy::Colour);
        assert!(allocation.used_registers().len() <= fewest, "{name}: {}", allocation.used_registers().len());
    }
}

#[test]
fn thousands_of_fixed_registers_are_planned_by_the_scan() {
    let program = text::parse(&own_registers(4200)).unwrap();
    let allocation = allocate_checked(program.machine(), program.function(), Strategy::Colour);
    assert_eq!(allocation.used_registers().len(), 4201);
}

#[test]
fn text_has_none_of_the_limits_that_only_json_has() {
    let (name, classes) = ("n".repeat(2000), each(100, "", |i| format!("class c{i}\n")));
    let operands = each(5000, ", ", |i| format!("out %v{i}:x"));
    let source = entry("-> b0", &format!("{classes}op out %{name}:x, {operands}\n{}", chain(100_001)));
    let program = text::parse(&source).unwrap();
    let allocation = program.allocate(&mut Allocator::default()).unwrap();
    check(program.machine(), program.function(), &allocation).unwrap();
    assert_eq!(allocation.used_registers().len(), 5001);
}

#[test]
fn a_small_text_that_stands_for_too_much_is_refused() {
    let repeated_edges = format!("-> {}", "b0 ".repeat(40_000));
    let phis = each(4000, "", |i| format!("phi %p{i}:x = entry %v0\n"));
    let long_name = format!("regalloc 1\nclass x: {}\nblock b\n", "r".repeat(1 << 20));
    for (source, cause) in [
        (
            entry("-> b0", &(all(12_000, "out", "x") + &chain(12_000) + &all(12_000, "in", "x"))),
            "134217728 pairs of a block and a value that is live into it",
        ),
        (
            entry(&repeated_edges, &(all(30_000, "out", "x") + &chain(0) + &all(30_000, "in", "x"))),
            "1073741824 pairs of an edge and a value that is live across it",
        ),
        (
            entry(&repeated_edges, &(all(1, "out", "x") + &chain(0) + &phis)),
            "134217728 pairs of an edge and a parameter or phi of its target",
        ),
        (long_name + &all(1025, "out", "x"), "1073741824 bytes of output"),
    ] {
        let error = text::parse(&source).unwrap().allocate(&mut Allocator::default()).expect_err(cause);
        assert_eq!(error.message(), format!("more than {cause}, which is the limit"));
    }
}

#[test]
fn too_long_a_text_is_refused_unread() {
    let error = text::parse(&entry("", &"\0".repeat(1 << 28))).unwrap_err();
    assert_eq!(
        error.to_string(),
        "4:1: more than 268435456 bytes in lines that hold a statement, which is the limit"
    );
}
