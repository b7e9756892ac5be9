//! The parser, the printer, and the errors of both the parser and the validator.

use wasm_regcompact_regalloc::{Allocator, Function, Machine, Operand, text};

fn listing(source: &str) -> Result<String, text::Error> {
    let program = text::parse(source)?;
    let allocation = program.allocate(&mut Allocator::default())?;
    Ok(text::print_allocation(program.machine(), program.function(), &allocation))
}

#[test]
fn spacing_and_line_ends_do_not_matter() {
    let plain = "regalloc 1\nclass r 2\nblock b\n  def out %größe:r1\n  ret in %größe:r0\n";
    let expected = listing(plain).unwrap();
    assert!(expected.contains("move r1 -> r0  # %größe"), "{expected}");
    for variant in [
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace('\n', " # a remark\r"),
        format!("\n# A title\n{}", plain.replace('\n', " # a remark\n\n")),
        plain.replace(' ', "\t").replace(':', " : ").trim_end().to_owned(),
    ] {
        assert_eq!(listing(&variant).unwrap(), expected, "{variant:?}");
    }
}

#[test]
fn the_header_is_required() {
    for (source, expected) in [
        ("", "1:1: the text is empty: it should start with `regalloc 1`"),
        ("class r", "1:1: expected `regalloc 1` before anything else, found `class`"),
        ("regalloc 2", "1:10: this release reads version 1 of the format, not 2"),
        ("\u{1b}[2J", "1:1: expected `regalloc 1` before anything else, found `\\u{1b}`"),
        ("regalloc 1", "1:1: function: it has no block"),
    ] {
        assert_eq!(listing(source).unwrap_err().to_string(), expected);
    }
}

#[test]
fn mistakes_have_a_line_a_column_and_a_cause() {
    for (body, line, column, cause) in [
        ("class r", 1, 7, "`r` is already declared"),
        ("class s -1", 1, 9, "expected the size of the class"),
        ("type t: r s", 1, 11, "expected a declared class, found `s`"),
        ("order r0 c0", 1, 10, "same class"),
        ("block b", 1, 7, "block `b` is already declared"),
        ("block x -> y", 1, 12, "expected a declared block, found `y`"),
        ("block x -> y(%a)\nop out %a:r\nblock y", 1, 12, "one argument for each parameter"),
        ("block x -> y(%a)\nop out %a:c\nblock y(%p:r)", 1, 12, "%p and %a have different types"),
        ("block x(%p)", 1, 9, "the type of %p is not known"),
        ("block x(%p:r, %p)", 1, 7, "%p is written twice"),
        ("phi %p:r =", 0, 7, "the first block cannot have parameters or phis"),
        ("block x\nphi %p:r = b %a", 1, 7, "exactly one source for each predecessor"),
        ("block x -> y\nblock y\nphi %p:r =", 1, 12, "exactly one source for each predecessor"),
        ("op\nphi %p:r = b %a", 2, 1, "a phi must come before the instructions"),
        ("class s 1: a b", 1, 14, "more names than registers"),
        ("class s: a a", 1, 12, "`a` is already declared"),
        ("class s: out", 1, 10, "is no keyword"),
        ("op r1", 1, 4, "r1 is neither reserved nor excluded"),
        ("exclude r1\nop in r1", 2, 7, "a reserved register without `in`"),
        ("op \"open", 1, 4, "not closed"),
        ("op \"\\n\"", 1, 4, "a backslash must start"),
        ("op into %a:r", 1, 4, "found `into`"),
        ("op out a:r", 1, 8, "a value such as `%x`"),
        ("op out %a", 1, 10, "found the end of the line"),
        ("op out %a:r out %b:r", 1, 13, "expected `,`"),
        ("op out %é:r, out %b:r2", 1, 21, "there is no r2"),
        ("op out %a:any", 1, 8, "the type of %a is not known"),
        (
            "op out %a:r, in %b:r",
            1,
            14,
            "instruction 0 (`op`), operand 1: %b may be read before it is written",
        ),
        ("op out %a:r, out %a:r", 1, 14, "%a is written twice"),
        ("op out %a:r0, out %b:r0", 1, 15, "r0 is needed for two things"),
        ("op out %a:r, out %b:r\nop in %a:r0, in %b:r0", 2, 14, "r0 is needed for two things"),
        ("op out %a:r\nop in %a:r0, early %b:r0", 2, 14, "r0 is needed for two things"),
        ("op early %a:r0, clobber r0", 1, 1, "r0 is needed for two things"),
        ("op out %a:r\nop in %a:c", 2, 4, "class `c` cannot hold %a"),
        ("op out %a:r, out %b:c\ncopy %a = %b", 2, 6, "different types"),
        ("exclude r1\nop out %a:r1", 2, 4, "r1 is excluded"),
        ("value %a: r hint c0\nop", 1, 7, "class `c` cannot hold %a"),
        (
            "op out %a:r\nop clobber r0 r1\nop in %a:r",
            2,
            1,
            "class `r` has too few registers here: 3 needed, 2 available; live: %a",
        ),
    ] {
        let error = listing(&format!("regalloc 1\nclass r 2\nclass c 1\nblock b\n{body}")).unwrap_err();
        assert_eq!((error.line() - 4, error.column()), (line, column), "{body}: {error}");
        assert!(error.message().contains(cause), "{body}: {error}");
    }
}

#[test]
fn any_names_print_as_text_that_parses() {
    let mut machine = Machine::new();
    let classes = ["r", "r1", "r", "any", "a.b \u{1b}", ""].map(|name| machine.add_class(name));
    let mut function = Function::new();
    let block = function.add_block();
    function.set_block_name(block, "two words");
    for (class, name) in classes.into_iter().zip(["copy", "block", "", "a#b", "x", "x"]) {
        let value = function.add_value(class);
        function.set_value_name(value, name);
        function.add_instruction(block, name, [Operand::output(value, class.register(1))]);
    }
    let source = text::print(&machine, &function);
    let program = text::parse(&source).unwrap();
    assert!(!source.contains('\u{1b}'));
    assert_eq!(program.function().instructions(block), function.instructions(block));
    for &instruction in function.instructions(block) {
        assert_eq!(program.function().operands(instruction), function.operands(instruction), "{source}");
    }
}
