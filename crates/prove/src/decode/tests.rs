//! Holds the table of opcodes against wasmparser's list of operators.

use super::{Class, Decoder, DecoderTables, Instruction, Reader};
use wasmparser::{
    BinaryReader, OperatorsReader, Parser, ValidPayload, Validator, ValidatorResources, WasmFeatures,
};

/// Type 1 is a struct, type 2 an array and type 3 a function, and all else has four of each.
fn resources() -> ValidatorResources {
    let each =
        "(memory 1) (table 1 funcref) (global (mut i32) (i32.const 0)) (tag (param i64)) (func (type 3))";
    let types =
        "(type (func)) (type (struct (field i8) (field i8))) (type (array i8)) (type (func (param i32 i32)))";
    let wasm = wat::parse_str(format!("(module {types} {})", each.repeat(4))).unwrap();
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let function =
        Parser::new(0).parse_all(&wasm).find_map(|payload| match validator.payload(&payload.unwrap()) {
            Ok(ValidPayload::Func(function, _)) => Some(function),
            _ => None,
        });
    function.unwrap().resources
}

/// What an operator's name says about it, by docs/effects.md.
fn class_by_name(name: &str) -> Class {
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let float_arithmetic =
        ["Add", "Sub", "Mul", "Div", "Min", "Max", "Sqrt", "Ceil", "Floor", "Trunc", "Nearest", "mote"];
    match name {
        "GlobalGet" => Class::GlobalGet(3),
        "GlobalSet" => Class::GlobalSet(3),
        "MemorySize" | "TableSize" => Class::Size,
        _ if has(&["ReturnCall", "Unreachable"]) => Class::Leave,
        _ if has(&["Call"]) => Class::Call,
        _ if has(&["Throw"]) => Class::Throw,
        _ if has(&["Atomic", "Store", "New", "Set", "Grow", "Fill", "Init", "Drop", "yCopy", "eCopy"]) => {
            Class::Write
        }
        _ if has(&["Load", "StructGet", "ArrayLen", "I31Get", "AsNonNull"]) => Class::Trapping,
        _ if has(&["ArrayGet", "TableGet", "RefCast", "2TruncF", "4TruncF"]) => Class::Trapping,
        _ if name.starts_with('I') && has(&["Div", "Rem"]) => Class::Division,
        _ if has(&["Relaxed"]) => Class::Nondeterministic,
        _ if name.starts_with('F') && has(&float_arithmetic) && !has(&["PMin", "PMax"]) => {
            Class::Nondeterministic
        }
        _ => Class::Pure,
    }
}

#[test]
fn lengths_arities_and_classes_agree_with_wasmparser() {
    let (resources, mut tables) = (resources(), DecoderTables::default());
    let mut decoder = Decoder::new(&resources, 0, &mut tables);
    let function =
        wasmparser::FuncToValidate { resources: &resources, index: 0, ty: 3, features: WasmFeatures::all() };
    let validator = function.into_validator(Default::default());
    let prefixed = (0xfb..=0xfe).flat_map(|prefix| {
        (0..384u16).map(move |minor| vec![prefix, minor as u8 | 0x80, (minor >> 7) as u8])
    });
    let mut operations = 0;
    for opcode in (0..0xfb).map(|opcode| vec![opcode]).chain(prefixed) {
        let immediate = match opcode[..] {
            [0xfb, 0x80..=0x85, 0] | [0xfe, 0x83, 0] => 1,
            [0xfb, ..] => 2,
            _ => 3,
        };
        let bytes = [opcode, vec![immediate; 20]].concat();
        let mut operators = OperatorsReader::new(BinaryReader::new(&bytes, 0));
        let mut reader = Reader { body: &bytes, position: 0 };
        let Ok(operator) = operators.read() else { continue };
        let Some(instruction) = decoder.read(&mut reader) else { continue };
        assert_eq!(reader.position, operators.get_binary_reader().current_position(), "{operator:?}");
        if let Instruction::Operation(class, _, arity) = instruction {
            let name = format!("{operator:?}");
            assert_eq!(class, class_by_name(name.split(' ').next().unwrap()), "{name}");
            assert_eq!(Some(arity), operator.operator_arity(&validator), "{name}");
            operations += 1;
        }
    }
    assert!(operations >= 535, "only {operations} were decoded");
}
