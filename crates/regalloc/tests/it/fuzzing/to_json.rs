//! Writes a generated case in the JSON form, and compares the answer with an allocation from the Rust API.

use serde_json::{Value as Json, json};
use wasm_regcompact_regalloc::{Allocation, Block, Constraint, Instruction, Machine, Move, Register, Value};

use super::generate::Case;

/// The spelling that the reader accepts for any register.
pub fn dotted(machine: &Machine, register: Register) -> String {
    format!("{}.{}", machine.class_name(register.class()), register.index())
}

fn value(value: Value) -> String {
    format!("%{}", value.index())
}

fn block(block: Block) -> String {
    format!("^{}", block.index())
}

fn values(list: &[Value]) -> Vec<String> {
    list.iter().copied().map(value).collect()
}

pub fn document(case: &Case) -> String {
    let Case { machine, function, .. } = case;
    let blocks = function.blocks().map(|at| {
        let phis = function.phis(at).map(|(phi, incoming)| {
            let incoming = incoming.iter().map(|&(from, source)| json!({"block": block(from), "value": value(source)}));
            json!({"value": value(phi), "incoming": Json::from_iter(incoming)})
        });
        let successors = function.successors(at).iter().enumerate();
        let successors =
            successors.map(|(position, &to)| json!({"block": block(to), "arguments": values(function.arguments(at, position))}));
        json!({
            "name": block(at),
            "weight": function.weight(at),
            "parameters": values(function.parameters(at)),
            "phis": Json::from_iter(phis),
            "instructions": Json::from_iter(function.instructions(at).iter().map(|&it| instruction(case, it))),
            "successors": Json::from_iter(successors),
        })
    });
    let exclude =
        case.excluded.filter(|_| case.machine_json["reserved"].is_null()).map(|it| dotted(machine, it));
    let function = json!({"exclude": Json::from_iter(exclude), "values": case.values_json, "blocks": Json::from_iter(blocks)});
    json!({"version": 1, "machine": case.machine_json, "functions": [function]}).to_string()
}

fn instruction(Case { machine, function, .. }: &Case, instruction: Instruction) -> Json {
    let operands = function.operands(instruction).iter();
    if function.is_copy(instruction) {
        let pairs =
            operands.map(|pair| json!({"to": pair.written().map(value), "from": pair.read().map(value)}));
        return json!({"copy": Json::from_iter(pairs)});
    }
    let operands = operands.map(|operand| {
        let at = match operand.constraint() {
            Constraint::Register(register) => dotted(machine, register),
            Constraint::Class(class) => machine.class_name(class).to_owned(),
            _ => "any".to_owned(),
        };
        let written = if operand.is_early() { "early" } else { "out" };
        match operand.reserved_register() {
            Some(_) => json!({"reserved": at}),
            None => json!({"in": operand.read().map(value), written: operand.written().map(value), "at": at}),
        }
    });
    let literals = function.literals(instruction).map(|(_, text)| json!({"text": text}));
    let clobbers = function.clobbers(instruction).iter().map(|&register| dotted(machine, register));
    json!({"op": "op", "operands": Json::from_iter(operands.chain(literals)), "clobbers": Json::from_iter(clobbers)})
}

/// The `blocks` that the output should have.
pub fn expected_blocks(Case { machine, function, .. }: &Case, allocation: &Allocation) -> Json {
    let name =
        |register: Register| match (machine.register_name(register), machine.class_name(register.class())) {
            (Some(name), _) => name.to_owned(),
            (None, "i32") => dotted(machine, register),
            (None, _)
                if register.index() == 1 && machine.register_name(register.class().register(0)).is_some() =>
            {
                dotted(machine, register)
            }
            (None, class) => format!("{class}{}", register.index()),
        };
    let moves = |moves: &[Move]| {
        Json::from_iter(moves.iter().map(|step| match *step {
            Move::Copy { value: moved, from, to, .. } => {
                json!({"kind": "copy", "value": value(moved), "from": name(from), "to": name(to)})
            }
            Move::Swap { values, registers, .. } => {
                json!({"kind": "swap", "values": values.map(value), "registers": registers.map(name)})
            }
        }))
    };
    let instruction = |&at: &Instruction| {
        let op = (!function.is_copy(at)).then_some("op");
        let registers =
            allocation.registers(at).iter().filter(|_| op.is_some()).map(|&register| name(register));
        let operands = registers.chain(function.literals(at).map(|(_, text)| text.to_owned()));
        json!({"moves": moves(allocation.moves_before(at)), "op": op, "operands": Json::from_iter(operands)})
    };
    Json::from_iter(function.blocks().map(|at| {
        let successors = function.successors(at).iter().enumerate();
        let successors =
            successors.map(|(position, &to)| json!({"block": block(to), "moves": moves(allocation.moves_to_successor(at, position))}));
        let instructions = Json::from_iter(function.instructions(at).iter().map(instruction));
        json!({"name": block(at), "instructions": instructions, "successors": Json::from_iter(successors)})
    }))
}
