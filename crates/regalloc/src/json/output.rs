//! The output document. `schema/output.json` describes the same shape.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::function::Source;
use super::problem::Problem;
use crate::{Allocation, Instruction, Move, Register, Value};

#[derive(Serialize)]
pub(super) struct Failed<'a> {
    pub name: Option<&'a str>,
    pub error: &'a Problem,
}

#[derive(Serialize)]
struct Function<'a, Blocks> {
    name: Option<&'a str>,
    blocks: Blocks,
    classes: BTreeMap<&'a str, Class>,
    moves: usize,
}

/// An array whose items are made one at a time, as they are written.
struct Lazy<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.0())
    }
}

#[derive(Serialize)]
struct Class {
    used: Vec<String>,
    count: u32,
}

#[derive(Serialize)]
struct Block<'a, Instructions> {
    name: &'a str,
    instructions: Instructions,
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
    pub fn allocated(&'a self, name: Option<&'a str>, allocation: &'a Allocation) -> impl Serialize {
        let (machine, function) = (&self.target.machine, &self.function);
        let block = move |block| {
            let successors = function.successors(block).iter().enumerate().map(|(position, &to)| Successor {
                block: self.block_name(to),
                moves: self.steps(allocation.moves_to_successor(block, position)),
            });
            let instructions = move || {
                function.instructions(block).iter().map(move |&at| self.allocated_instruction(at, allocation))
            };
            Block {
                name: self.block_name(block),
                instructions: Lazy(instructions),
                successors: successors.collect(),
            }
        };
        let class = |class| {
            let used = allocation.used_registers().iter().filter(|register| register.class() == class);
            let used = used.map(|&register| self.target.register_name(register)).collect();
            (machine.class_name(class), Class { used, count: allocation.register_count(class) })
        };
        let blocks = Lazy(move || function.blocks().map(block));
        Function {
            name,
            blocks,
            classes: machine.classes().map(class).collect(),
            moves: allocation.move_count(),
        }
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
