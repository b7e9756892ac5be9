//! The output document. `schema/output.json` describes the same shape.

use std::collections::BTreeMap;

use serde::Serialize;

use super::function::Source;
use super::problem::Problem;
use crate::{Allocation, Instruction, Move, Register, Value};

#[derive(Serialize)]
pub(super) struct FunctionResult<'a> {
    pub name: Option<&'a str>,
    #[serde(flatten)]
    pub result: Result<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Result<'a> {
    Allocated { blocks: Vec<Block<'a>>, classes: BTreeMap<&'a str, Class>, moves: usize },
    Failed { error: &'a Problem },
}

#[derive(Serialize)]
pub(super) struct Class {
    used: Vec<String>,
    count: u32,
}

#[derive(Serialize)]
pub(super) struct Block<'a> {
    name: &'a str,
    instructions: Vec<Allocated<'a>>,
    successors: Vec<Successor<'a>>,
}

#[derive(Serialize)]
struct Allocated<'a> {
    moves: Vec<Step<'a>>,
    /// `None` for a copy.
    op: Option<&'a str>,
    operands: Vec<String>,
}

#[derive(Serialize)]
struct Successor<'a> {
    block: &'a str,
    moves: Vec<Step<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Step<'a> {
    Copy { value: &'a str, from: String, to: String },
    Swap { values: [&'a str; 2], registers: [String; 2] },
}

impl<'a> Source<'a> {
    pub fn allocated(&'a self, allocation: &Allocation) -> Result<'a> {
        let (machine, function) = (&self.target.machine, &self.function);
        let block = |block| {
            let successors = function.successors(block).iter().enumerate().map(|(position, &to)| Successor {
                block: self.block_name(to),
                moves: self.steps(allocation.moves_to_successor(block, position)),
            });
            let instructions =
                function.instructions(block).iter().map(|&at| self.allocated_instruction(at, allocation));
            Block {
                name: self.block_name(block),
                instructions: instructions.collect(),
                successors: successors.collect(),
            }
        };
        let class = |class| {
            let used = allocation.used_registers().iter().filter(|register| register.class() == class);
            let used = used.map(|&register| self.target.register_name(register)).collect();
            (machine.class_name(class), Class { used, count: allocation.register_count(class) })
        };
        let (blocks, classes) =
            (function.blocks().map(block).collect(), machine.classes().map(class).collect());
        Result::Allocated { blocks, classes, moves: allocation.move_count() }
    }

    fn allocated_instruction(&self, instruction: Instruction, allocation: &Allocation) -> Allocated<'_> {
        let (function, moves) = (&self.function, self.steps(allocation.moves_before(instruction)));
        if function.is_copy(instruction) {
            return Allocated { moves, op: None, operands: Vec::new() };
        }
        let registers = allocation.registers(instruction).iter().map(|&at| self.target.register_name(at));
        let operands = function.with_literals(instruction, registers, str::to_owned);
        Allocated { moves, op: Some(&function.instructions[instruction].name), operands }
    }

    fn steps(&self, moves: &[Move]) -> Vec<Step<'_>> {
        let (value, register) =
            (|it: Value| self.value_name(it), |it: Register| self.target.register_name(it));
        let step = |step: &Move| match *step {
            Move::Copy { value: moved, from, to } => {
                Step::Copy { value: value(moved), from: register(from), to: register(to) }
            }
            Move::Swap { values, registers } => {
                Step::Swap { values: values.map(value), registers: registers.map(register) }
            }
        };
        moves.iter().map(step).collect()
    }
}
