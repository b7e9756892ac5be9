//! What compilers emit: literals, reserved and named registers, block arguments, phis, odd blocks and unset reads.

use wasm_regcompact_regalloc::{
    Allocation, Allocator, ErrorKind, Function, Machine, Move, Operand, Place, Strategy, Value, check, text,
};

use super::{STRATEGIES, allocate_checked};

fn parse(body: &str) -> text::Program {
    text::parse(&format!("regalloc 1\n{body}")).unwrap()
}

fn allocate(program: &text::Program, strategy: Strategy) -> Allocation {
    allocate_checked(program.machine(), program.function(), strategy)
}

fn listing(body: &str) -> String {
    let program = parse(body);
    let [coloured, ..] = STRATEGIES.map(|strategy| allocate(&program, strategy));
    text::print_allocation(program.machine(), program.function(), &coloured)
}

#[test]
fn literals_and_reserved_registers_pass_through() {
    let listing = listing(
        r#"class x: zero sp a0
           reserve zero sp
           block b
             op 1, out %a:x, -0x1f, sp, "8(sp) # \"no\" comment", @f.g$1, "\u{1b}" # a comment
             op in %a:x, zero, 1.5e-3, """#,
    );
    assert!(
        listing.contains(r#"op 1, out %a:a0, -0x1f, sp, "8(sp) # \"no\" comment", @f.g$1, "\u{1b}""#),
        "{listing}"
    );
    assert!(
        listing.contains("op in %a:a0, zero, 1.5e-3, \"\"\ncount: x 3 (1 used)\nused: a0\n"),
        "{listing}"
    );
}

#[test]
fn the_new_keywords_still_name_instructions() {
    let listing = listing("class swaps\nblock unset\nreserve out %a:swaps\nphi in %a:swaps\nphi");
    assert!(listing.contains("  reserve out %a:swaps0\n  phi in %a:swaps0\n  phi\n"), "{listing}");
}

#[test]
fn phis_and_parameters_give_the_same_allocation() {
    let code = |entry: &str, head: &str| {
        let listing = listing(&format!(
            "class r\nblock entry -> {entry}\nargs out %x:r0, out %y:r1\n{head}\nstep in %a:r\nblock exit\nret in %b:r0"
        ));
        listing
            .lines()
            .filter(|line| line.starts_with("  ") && !line.contains("phi"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let with_parameters = code("head(%x, %y)", "block head(%a:r, %b:r) weight 9 -> head(%b, %a) exit");
    let with_phis = code(
        "head",
        "block head weight 9 -> head exit\nphi %a:r = entry %x, head %b\nphi %b:r = head %a, entry %y",
    );
    assert_eq!(with_parameters, with_phis);
    assert!(with_phis.contains("move"));
}

const TWO_EDGES: &str =
    "class r\nblock a -> b(%x) b(%y)\nbranch out %x:r0, out %y:r1\nblock b(%p:r)\nret in %p:r0";

#[test]
fn two_edges_to_one_block_have_their_own_moves() {
    let program = parse(TWO_EDGES);
    let (allocation, entry) =
        (allocate(&program, Strategy::Colour), program.function().blocks().next().unwrap());
    assert_eq!([0, 1].map(|position| allocation.moves_to_successor(entry, position).len()), [0, 1]);
}

#[test]
#[should_panic = "use moves_to_successor"]
fn moves_on_edge_does_not_guess_between_two_edges() {
    let program = parse(TWO_EDGES);
    let blocks: Vec<_> = program.function().blocks().collect();
    allocate(&program, Strategy::Colour).moves_on_edge(blocks[0], blocks[1]);
}

#[test]
fn empty_and_unreachable_blocks_take_no_registers_of_the_others() {
    let listing = listing(
        "class r 1\nblock entry -> empty\ndef out %a:r\nblock empty -> exit
         block dead -> exit dead\nuse in %never:r\ndef out %b:r\nuse in %b:r\nblock exit\nret in %a:r",
    );
    assert!(listing.ends_with("count: r 1 (1 used)\nused: r0\nmoves: 0\n"), "{listing}");
}

/// %x is written on one path only. It would not fit if it were live from the entry.
const UNSET: &str = "class r 1\nvalue %x: r unset\nblock entry -> set join\ndef out %c:r\nbranch in %c:r
    block set -> join\ndef out %x:r\nblock join\nret in %x:r";

#[test]
fn an_unset_value_takes_no_register_before_it_is_written() {
    assert!(listing(UNSET).ends_with("moves: 0\n"));
    let strict = parse(&UNSET.replace(" unset", ""));
    let error = Allocator::default().allocate(strict.machine(), strict.function()).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Undefined(_)));
}

/// Each allocation is right for the first program, and wrong for the second, which has the same shape.
#[test]
fn the_checker_follows_unset_values_and_arguments() {
    let diamond = |edges: &str, set: &str, join: &str| {
        format!(
            "class r\nvalue %x: r unset\nvalue %y: r\nvalue %z: r\nvalue %p: r
             block entry -> {edges}\ndef out %y:r0\nblock set -> {set}\nblock {join}"
        )
    };
    for (right, wrong) in [
        (
            diamond("set join", "join\ndef out %x:r0\ndef out %z:r1", "join\nret in %x:r0"),
            diamond("set join", "join\ndef out %z:r0\ndef out %x:r1", "join\nret in %x:r0"),
        ),
        (
            diamond("set join(%y)", "join(%z)\ndef out %z:r0", "join(%p)\nret in %p:r0"),
            diamond("set join(%y)", "join(%y)\ndef out %z:r0", "join(%p)\nret in %p:r0"),
        ),
    ] {
        let (allocation, wrong) = (allocate(&parse(&right), Strategy::Colour), parse(&wrong));
        let error = check(wrong.machine(), wrong.function(), &allocation).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::NotHeld(..)), "{error}");
    }
}

#[test]
fn a_shortage_gives_the_worst_place_and_its_values() {
    let mut machine = Machine::new();
    let r = machine.add_bounded_class("r", 3);
    machine.reserve(r.register(0));
    let mut function = Function::new();
    let block = function.add_block();
    let values: Vec<Value> = (0..5).map(|_| function.add_value(r)).collect();
    let last = values
        .iter()
        .map(|&value| function.add_instruction(block, "load", [Operand::output(value, r)]))
        .max();
    for &value in &values {
        function.add_instruction(block, "store", [Operand::input(value, r)]);
    }
    for strategy in STRATEGIES {
        let error = Allocator::new(strategy).allocate(&machine, &function).unwrap_err();
        let shortage = error.shortage().unwrap();
        assert_eq!(Some(error.place()), last.map(Place::Instruction));
        assert_eq!((shortage.class, shortage.needed, shortage.available), (r, 5, 2));
        assert_eq!((&shortage.live[..], &shortage.live_through[..]), (&values[..], &values[..4]));
    }
}

#[test]
fn swaps_save_a_register_only_on_request() {
    for (swaps, registers, swap_count) in [("", 3, 0), ("swaps", 2, 1)] {
        let program =
            parse(&format!("class r 8 {swaps}\nblock b\nargs out %a:r0, out %b:r1\ncall in %a:r1, in %b:r0"));
        let (allocation, function) = (allocate(&program, Strategy::Colour), program.function());
        let moves = allocation.moves_before(function.instructions(function.blocks().next().unwrap())[1]);
        assert_eq!(allocation.used_registers().len(), registers);
        assert_eq!(moves.iter().filter(|step| matches!(step, Move::Swap { .. })).count(), swap_count);
    }
}

#[test]
fn fewest_moves_takes_a_register_to_save_a_move() {
    // With two registers, %b can only be in r1 while %a is in r0, and must leave before the clobber.
    let program = parse(
        "class r\nblock b\ndef out %a:r0, out %b:r\nuse in %a:r0\nop clobber r1\nuse in %b:r\ndef out %c:r1",
    );
    let figures = |strategy| {
        let allocation = allocate(&program, strategy);
        (allocation.used_registers().len(), allocation.move_count())
    };
    assert_eq!([Strategy::Colour, Strategy::FewestMoves].map(figures), [(2, 1), (3, 0)]);
}

#[test]
fn a_function_too_large_to_recolour_reaches_its_peak() {
    let mut machine = Machine::new();
    let class = machine.add_class("r");
    machine.prefer_swaps(class);
    let control = crate::ssa::Control::Nested;
    let shape = crate::ssa::Shape {
        statements: 60,
        variables: 300,
        control,
        caller_saved: None,
        has_tied_operands: true,
    };
    let mut function = crate::ssa::generate(class, shape, 1);
    let exit = function.blocks().find(|&block| function.successors(block).is_empty()).unwrap();
    function.add_instruction(
        exit,
        "keep",
        function.values().take(300).map(|value| Operand::input(value, class)),
    );
    let count = allocate_checked(&machine, &function, Strategy::Colour).register_count(class) as usize;
    assert!(count > 256 && count <= crate::quality::peak_pressure(&function), "{count}");
}
