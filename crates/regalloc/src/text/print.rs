//! Writes a function in the text format, and an allocation in a listing that looks like it.

use super::VERSION;
use crate::entity::Entity;
use crate::names::{ANY, Names};
use crate::{Allocation, Block, Constraint, Function, Instruction, Machine, Move, Operand, Register};

/// Writes a machine and a function so that [`parse`](super::parse()) reads them back. A name that is missing,
/// repeated or not a single word is replaced.
///
/// # Panics
///
/// It may panic if the function holds a handle of another function or machine.
pub fn print(machine: &Machine, function: &Function) -> String {
    let mut printer = Printer::new(machine, function);
    printer.lines.push(format!("regalloc {VERSION}"));
    printer.declarations(machine);
    for block in function.blocks() {
        printer.block_header(block);
        for &instruction in function.instructions(block) {
            let constraints = function.operands(instruction).iter().map(Operand::constraint);
            printer.instruction(instruction, constraints);
        }
    }
    printer.finish()
}

/// Lists a function with the register of each operand and the moves, and then the registers used. The listing
/// is for people: the parser does not read it.
///
/// # Panics
///
/// It may panic if the allocation was made for another function or machine.
pub fn print_allocation(machine: &Machine, function: &Function, allocation: &Allocation) -> String {
    let mut printer = Printer::new(machine, function);
    for block in function.blocks() {
        printer.block_header(block);
        for &instruction in function.instructions(block) {
            printer.moves(allocation.moves_before(instruction));
            let registers = allocation.registers(instruction).iter().map(|&register| register.into());
            printer.instruction(instruction, registers);
        }
        for (&(_, to), moves) in
            allocation.on_edges.range((block, Block::new(0))..).take_while(|(edge, _)| edge.0 == block)
        {
            printer.lines.push(format!("edge {} -> {}", printer.names.block(block), printer.names.block(to)));
            printer.moves(moves);
        }
    }
    let count = |class| format!("{} {}", printer.names.class(class), allocation.register_count(class));
    let counts: Vec<_> = machine.classes().map(count).collect();
    printer.lines.push(format!("count: {}", counts.join(", ")).trim_end().to_owned());
    printer.register_list("used:", allocation.used_registers().iter().copied());
    printer.lines.push(format!("moves: {}", allocation.move_count()));
    printer.finish()
}

struct Printer<'a> {
    function: &'a Function,
    names: Names<'a>,
    lines: Vec<String>,
}

impl<'a> Printer<'a> {
    fn new(machine: &'a Machine, function: &'a Function) -> Self {
        Self { function, names: Names::new(machine, function), lines: Vec::new() }
    }

    fn finish(self) -> String {
        self.lines.join("\n") + "\n"
    }

    /// A keyword and its registers, or nothing if there are none.
    fn listed(&self, keyword: &str, registers: impl Iterator<Item = Register>) -> Option<String> {
        let names: Vec<_> = registers.map(|register| self.names.register(register)).collect();
        (!names.is_empty()).then(|| format!("{keyword} {}", names.join(" ")))
    }

    fn register_list(&mut self, keyword: &str, registers: impl Iterator<Item = Register>) {
        self.lines.extend(self.listed(keyword, registers));
    }

    fn declarations(&mut self, machine: &Machine) {
        for (class, data) in machine.classes.iter() {
            let size = data.size.map(|size| format!(" {size}")).unwrap_or_default();
            self.lines.push(format!("class {}{size}", self.names.class(class)));
            self.register_list("order", data.order.iter().map(|&index| class.register(index)));
            for &(first, cost) in &data.costs {
                self.lines.push(format!("cost {} {cost}", self.names.register(class.register(first))));
            }
        }
        for (ty, _) in machine.named_types() {
            let classes: Vec<_> =
                machine.classes_of(&ty).iter().map(|&class| self.names.class(class)).collect();
            self.lines.push(format!("type {}: {}", self.names.ty(ty), classes.join(" ")));
        }
        self.register_list("exclude", self.function.excluded.iter().copied());
        for (value, data) in self.function.values.iter() {
            let hint = self.listed(" hint", data.hint.into_iter()).unwrap_or_default();
            self.lines.push(format!("value {}: {}{hint}", self.names.value(value), self.names.ty(data.ty)));
        }
    }

    fn block_header(&mut self, block: Block) {
        let data = &self.function.blocks[block];
        let mut line = format!("block {}", self.names.block(block));
        if data.weight != 1 {
            line += &format!(" weight {}", data.weight);
        }
        if !data.successors.is_empty() {
            let targets: Vec<_> = data.successors.iter().map(|&target| self.names.block(target)).collect();
            line += &format!(" -> {}", targets.join(" "));
        }
        self.lines.push(line);
    }

    fn instruction(&mut self, instruction: Instruction, constraints: impl Iterator<Item = Constraint>) {
        let is_copy = self.function.is_copy(instruction);
        let operands = self.function.operands(instruction).iter().zip(constraints);
        let mut parts: Vec<_> = operands.map(|(operand, at)| self.operand(operand, at, is_copy)).collect();
        parts.extend(self.listed("clobber", self.function.clobbers(instruction).iter().copied()));
        let line = format!("  {} {}", self.names.instruction(instruction), parts.join(", "));
        self.lines.push(line.trim_end().to_owned());
    }

    fn operand(&self, operand: &Operand, constraint: Constraint, is_copy: bool) -> String {
        let at = match constraint {
            Constraint::Register(register) => self.names.register(register),
            Constraint::Class(class) => self.names.class(class).to_owned(),
            Constraint::Any => ANY.to_owned(),
        };
        let name = |value| self.names.value(value);
        match (operand.read.map(name), operand.written.map(name)) {
            (Some(from), Some(to)) if is_copy && constraint == Constraint::Any => format!("{to} = {from}"),
            (Some(from), Some(to)) if is_copy => format!("{to} = {from}:{at}"),
            (Some(input), Some(output)) if input == output => format!("inout {input}:{at}"),
            (Some(input), Some(output)) => format!("inout {input} -> {output}:{at}"),
            (Some(input), None) => format!("in {input}:{at}"),
            (None, output) => {
                format!("{} {}:{at}", if operand.early { "early" } else { "out" }, output.unwrap_or_default())
            }
        }
    }

    fn moves(&mut self, moves: &[Move]) {
        for step in moves {
            let [first, second] = step.registers().map(|register| self.names.register(register));
            self.lines.push(match *step {
                Move::Copy { value, .. } => {
                    format!("  move {first} -> {second}  # {}", self.names.value(value))
                }
                Move::Swap { values, .. } => {
                    let [one, other] = values.map(|value| self.names.value(value));
                    format!("  swap {first} <-> {second}  # {one}, {other}")
                }
            });
        }
    }
}
