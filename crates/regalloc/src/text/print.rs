//! Writes a function in the text format, and an allocation in a listing that looks like it.

use super::{VERSION, literal};
use crate::model::names::{ANY, Names};
use crate::{
    Allocation, Block, Class, Constraint, Function, Instruction, Machine, Move, Operand, Register, Value,
};

/// Writes a machine and a function so that [`parse`](super::parse()) reads them back. A name that is missing,
/// repeated or not a single word is replaced.
///
/// The format names the first registers of a bounded class. Any other register is printed by its index.
///
/// # Panics
///
/// It may panic if the function holds a handle of another function or machine.
pub fn print(machine: &Machine, function: &Function) -> String {
    let machine = &with_printable_names(machine);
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

fn with_printable_names(original: &Machine) -> Machine {
    let mut machine = original.clone();
    machine.register_names.clear();
    for class in original.classes() {
        let registers = (0..original.class_size(class).unwrap_or(0)).map(|index| class.register(index));
        for (register, name) in registers.map_while(|it| Some((it, original.register_name(it)?))) {
            machine.set_register_name(register, name);
        }
    }
    machine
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
        for (position, &to) in function.successors(block).iter().enumerate() {
            let moves = allocation.moves_to_successor(block, position);
            if !moves.is_empty() {
                let target = printer.target(block, position, to);
                printer.lines.push(format!("edge {} -> {target}", printer.names.block(block)));
                printer.moves(moves);
            }
        }
    }
    let count = |class| {
        let (count, used) = (allocation.register_count(class), allocation.used_count(class));
        format!("{} {count} ({used} used)", printer.names.class(class))
    };
    let counts: Vec<_> = machine.classes().map(count).collect();
    printer.lines.push(format!("count: {}", counts.join(", ")).trim_end().to_owned());
    printer.register_list("used:", allocation.used_registers().iter().copied());
    printer.lines.push(format!("moves: {}", allocation.move_count()));
    printer.finish()
}

fn named_registers(machine: &Machine, class: Class) -> impl Iterator<Item = Register> {
    machine.register_names.range(class.register(0)..=class.register(u32::MAX)).map(|(&register, _)| register)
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
            let swaps = if data.prefers_swaps { " swaps" } else { "" };
            let names = self.listed(":", named_registers(machine, class)).unwrap_or_default();
            self.lines.push(format!("class {}{size}{swaps}{names}", self.names.class(class)));
            self.register_list("order", data.order.iter().map(|&index| class.register(index)));
            for (&first, cost) in &data.costs {
                self.lines.push(format!("cost {} {cost}", self.names.register(class.register(first))));
            }
        }
        for (ty, _) in machine.named_types() {
            let classes: Vec<_> =
                machine.classes_of(&ty).iter().map(|&class| self.names.class(class)).collect();
            self.lines.push(format!("type {}: {}", self.names.ty(ty), classes.join(" ")));
        }
        self.register_list("reserve", machine.reserved.iter().copied());
        self.register_list("exclude", self.function.excluded.iter().copied());
        for (value, data) in self.function.values.iter() {
            let hint = self.listed(" hint", data.hint.into_iter()).unwrap_or_default();
            let unset = if data.may_be_unset { " unset" } else { "" };
            self.lines.push(format!(
                "value {}: {}{hint}{unset}",
                self.names.value(value),
                self.names.ty(data.ty)
            ));
        }
    }

    fn block_header(&mut self, block: Block) {
        let data = &self.function.blocks[block];
        let mut line = format!("block {}{}", self.names.block(block), self.value_list(&data.parameters));
        if data.weight != 1 {
            line += &format!(" weight {}", data.weight);
        }
        if !data.successors.is_empty() {
            let targets: Vec<_> = data
                .successors
                .iter()
                .enumerate()
                .map(|(position, &to)| self.target(block, position, to))
                .collect();
            line += &format!(" -> {}", targets.join(" "));
        }
        self.lines.push(line);
        for (value, incoming) in self.function.phis(block) {
            let source =
                |&(from, value): &_| format!(" {} {}", self.names.block(from), self.names.value(value));
            let sources: Vec<_> = incoming.iter().map(source).collect();
            self.lines.push(format!("  phi {} ={}", self.names.value(value), sources.join(",")));
        }
    }

    /// Values in parentheses, or nothing if there are none.
    fn value_list(&self, values: &[Value]) -> String {
        let names: Vec<_> = values.iter().map(|&value| self.names.value(value)).collect();
        if names.is_empty() { String::new() } else { format!("({})", names.join(", ")) }
    }

    fn target(&self, from: Block, position: usize, to: Block) -> String {
        format!("{}{}", self.names.block(to), self.value_list(self.function.arguments(from, position)))
    }

    fn instruction(&mut self, instruction: Instruction, constraints: impl Iterator<Item = Constraint>) {
        let is_copy = self.function.is_copy(instruction);
        let operands = self.function.operands(instruction).iter().zip(constraints);
        let operands = operands.map(|(operand, at)| self.operand(operand, at, is_copy));
        let mut parts = self.function.with_literals(instruction, operands, literal::spell);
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
            (None, Some(output)) => format!("{} {output}:{at}", if operand.early { "early" } else { "out" }),
            (None, None) => at,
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
