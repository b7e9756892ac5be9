//! What is too large for a fixture, or cannot be said in the text format.

use wasm_regcompact_regalloc::{
    Allocator, Class, ErrorKind, Function, Machine, Operand, Place, ReuseOrder, Strategy, Value, check, text,
    validate,
};

use super::{STRATEGIES, allocate_checked};

fn machine_of(size: Option<u32>) -> (Machine, Class) {
    let mut machine = Machine::new();
    let class = match size {
        Some(size) => machine.add_bounded_class("r", size),
        None => machine.add_class("r"),
    };
    (machine, class)
}

/// One instruction writes `count` values, with the operands that `write` makes, and the next reads them.
fn wide(
    class: Class,
    count: u32,
    write: impl Fn(Value, u32) -> Operand,
    read: impl Fn(Value, u32) -> Operand,
) -> Function {
    let mut function = Function::new();
    let block = function.add_block();
    let values: Vec<_> = (0..count).map(|index| (function.add_value(class), index)).collect();
    function.add_instruction(block, "write", values.iter().map(|&(value, index)| write(value, index)));
    function.add_instruction(block, "read", values.iter().map(|&(value, index)| read(value, index)));
    function
}

#[test]
fn a_thousand_operands() {
    let (machine, r) = machine_of(None);
    let function = wide(
        r,
        1000,
        |value, _| Operand::early_output(value, r),
        |value, _| Operand::in_out(value, value, r),
    );
    for strategy in STRATEGIES {
        let allocation = allocate_checked(&machine, &function, strategy);
        assert_eq!((allocation.register_count(r), allocation.move_count()), (1000, 0));
    }
}

#[test]
fn a_thousand_fixed_operands_in_one_cycle() {
    for (size, moves) in [(1001, 1001), (1000, 999)] {
        let (machine, r) = machine_of(Some(size));
        let write = |value, index| Operand::output(value, r.register(index));
        let function =
            wide(r, 1000, write, |value, index| Operand::input(value, r.register((index + 1) % 1000)));
        assert_eq!(allocate_checked(&machine, &function, Strategy::Colour).move_count(), moves);
    }
}

#[test]
fn one_operand_too_many_names_the_instruction() {
    let (machine, r) = machine_of(Some(999));
    let function = wide(r, 1000, |value, _| Operand::output(value, r), |value, _| Operand::input(value, r));
    let error = Allocator::default().allocate(&machine, &function).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfRegisters(r));
    assert_eq!(error.instruction().map(|instruction| instruction.index()), Some(0));
}

#[test]
fn a_huge_index_costs_nothing() {
    let (machine, r) = machine_of(None);
    let last = r.register(u32::MAX - 1);
    let function = wide(r, 1, |value, _| Operand::output(value, last), |value, _| Operand::input(value, r));
    for strategy in STRATEGIES {
        let allocation = allocate_checked(&machine, &function, strategy);
        assert_eq!((allocation.used_registers(), allocation.register_count(r)), (&[last][..], u32::MAX));
    }
}

#[test]
fn values_of_a_heavy_block_get_the_cheap_indices() {
    let (mut machine, r) = machine_of(None);
    machine.set_index_cost(r.register(128), 1);
    let mut function =
        wide(r, 300, |value, _| Operand::output(value, r), |value, _| Operand::input(value, r));
    let (entry, heavy) = (function.blocks().next().unwrap(), function.add_block());
    function.add_edge(entry, heavy);
    function.set_weight(heavy, 10);
    let busy = function.add_instruction(
        heavy,
        "use",
        function.values().skip(172).map(|value| Operand::input(value, r)),
    );
    let allocation = allocate_checked(&machine, &function, Strategy::Colour);
    assert!(allocation.registers(busy).iter().all(|register| register.index() < 128));
}

/// The indices of the outputs of the last instruction.
fn last_outputs(source: &str, strategy: Strategy) -> Vec<u32> {
    let program = text::parse(source).unwrap();
    let function = program.function();
    let last = *function.blocks().flat_map(|block| function.instructions(block)).last().unwrap();
    let allocation = allocate_checked(program.machine(), function, strategy);
    allocation.registers(last).iter().map(|register| register.index()).collect()
}

#[test]
fn the_scan_reuses_registers_in_the_order_asked() {
    // Each `step` frees a register and takes none: r1, then r0, then r2. FIFO opens no new one.
    let source = "regalloc 1\nclass r\nclass other\nblock b\ndef out %a:r, out %b:r, out %c:r
        step in %b:r, out %t:other\nstep in %a:r, out %t:other\nstep in %c:r, out %t:other
        def out %x:r, out %y:r, out %z:r";
    assert_eq!(last_outputs(source, Strategy::Scan(ReuseOrder::Lowest)), [0, 1, 2]);
    assert_eq!(last_outputs(source, Strategy::Scan(ReuseOrder::Lifo)), [2, 0, 1]);
    assert_eq!(last_outputs(source, Strategy::Scan(ReuseOrder::Fifo)), [1, 0, 2]);
}

#[test]
fn hints_and_the_allocation_order_are_followed() {
    let source = "regalloc 1\nclass r 8\norder r6 r4\nvalue %a: r hint r2\nvalue %b: r hint r2
        block b\ndef out %a:r, out %b:r, out %c:r";
    for strategy in STRATEGIES {
        assert_eq!(last_outputs(source, strategy), [2, 6, 4], "{strategy:?}");
    }
}

#[test]
fn a_fixed_register_serves_others_between_its_uses() {
    let source = "regalloc 1\nclass r\nblock b\ncall out %a:r0\ndef out %b:r\ncall out %c:r0\ndef out %d:r";
    let program = text::parse(source).unwrap();
    for strategy in STRATEGIES {
        assert_eq!(
            allocate_checked(program.machine(), program.function(), strategy).used_registers().len(),
            1
        );
    }
}

#[test]
fn handles_of_another_function_or_machine_are_errors() {
    let (machine, r) = machine_of(None);
    let other = wide(r, 2, |value, _| Operand::output(value, r), |value, _| Operand::input(value, r));
    assert_eq!(validate(&Machine::new(), &other).unwrap_err().kind(), ErrorKind::ForeignHandle);

    let mut function = Function::new();
    let block = function.add_block();
    let at = function.add_instruction(block, "use", other.values().map(|value| Operand::output(value, r)));
    let error = validate(&machine, &function).unwrap_err();
    assert_eq!((error.kind(), error.place()), (ErrorKind::ForeignHandle, Place::Operand(at, 0)));

    let narrower = wide(r, 1, |value, _| Operand::output(value, r), |value, _| Operand::input(value, r));
    let allocation = allocate_checked(&machine, &other, Strategy::Colour);
    assert_eq!(check(&machine, &narrower, &allocation).unwrap_err().kind(), ErrorKind::ForeignAllocation);
}

/// Each allocation is right for the first program, and wrong for the second, which has the same shape.
#[test]
fn the_checker_rejects_wrong_allocations() {
    for (right, wrong, cause) in [
        (
            "op out %a:r\nop out %b:r\nop in %b:r",
            "op out %a:r\nop out %b:r\nop in %a:r",
            "r0 may not hold %a",
        ),
        ("op out %a:r\nop in %a:r, out %b:r", "op out %a:r\nop in %a:r, early %b:r", "r0 may not hold %a"),
        ("op out %a:r\nop\nop in %a:r", "op out %a:r\nop clobber r0\nop in %a:r", "r0 may not hold %a"),
        (
            "op out %a:r\nop inout %a:r\nop in %a:r",
            "op out %a:r\nop inout %a -> %b:r\nop in %a:r",
            "may not hold",
        ),
        ("op out %a:r\nop in %a:r, out %b:r", "op out %a:r\nop out %a:r, out %b:r", "two things at once"),
        ("op out %a:r", "op out %a:r, clobber r0", "two things at once"),
        ("op out %a:r", "op out %a:r1", "does not allow r0"),
        ("op out %a:r", "exclude r0\nop out %a:r", "r0 is excluded"),
        ("op out %a:r", "value %a: c\nop out %a:any", "class `r` cannot hold %a"),
        (
            "op out %a:r0\nop out %b:r0\nop in %b:r1",
            "op out %a:r0\nop out %b:r0\nop in %a:r1",
            "r1 may not hold %a",
        ),
        (
            "op out %a:r\nblock l -> e\nop in %a:r\nop out %b:r\nblock e\nop",
            "op out %a:r\nblock l -> l e\nop in %a:r\nop out %b:r\nblock e\nop",
            "r0 may not hold %a",
        ),
        // A copy passes on what its source was then.
        (
            "op out %a:r\ncopy %b = %a\nop inout %a:r\nop in %a:r",
            "op out %a:r\ncopy %b = %a\nop inout %a:r\nop in %b:r",
            "r0 may not hold %b",
        ),
        // Only an unset value may be read before any write, and only until one.
        ("value %a: r unset\nop in %a:r", "value %a: r\nop in %a:r", "r0 may not hold %a"),
        (
            "value %a: r unset\nop out %b:r\nop clobber r0\nop in %a:r",
            "value %a: r unset\nop out %a:r\nop clobber r0\nop in %a:r",
            "r0 may not hold %a",
        ),
        // The arguments of an edge are copied at once.
        (
            "op out %a:r0, out %b:r1\nblock l -> e(%a, %b)\nblock e(%x:r, %y:r)\nop in %x:r0",
            "op out %a:r0, out %b:r1\nblock l -> e(%b, %a)\nblock e(%x:r, %y:r)\nop in %x:r0",
            "r0 may not hold %x",
        ),
    ] {
        let [right, wrong] = [right, wrong].map(|body| {
            let edge = if body.contains("block l") { "-> l" } else { "" };
            text::parse(&format!("regalloc 1\nclass r\nclass c\nblock b {edge}\n{body}")).unwrap()
        });
        let allocation = allocate_checked(right.machine(), right.function(), Strategy::Colour);
        let error = check(wrong.machine(), wrong.function(), &allocation).expect_err(cause);
        assert!(error.to_string().contains(cause), "{error} is not: {cause}");
    }
}
