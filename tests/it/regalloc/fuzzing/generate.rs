//! Turns any bytes into a small machine, and a function that is full of constraints.

use std::collections::BTreeSet;

use wasm_regcompact::regalloc::{
    Block, Class, Constraint, Function, Machine, Operand, Register, Type, Value,
};

/// The indices that constraints name in an unbounded class.
const NAMED_IN_UNBOUNDED: u32 = 4;

pub struct Case {
    pub machine: Machine,
    pub function: Function,
    pub excluded: Option<Register>,
}

pub fn generate(data: &[u8]) -> Case {
    let case = Case { machine: Machine::new(), function: Function::new(), excluded: None };
    let mut generator = Generator { data: data.iter(), case, values: Vec::new(), written: BTreeSet::new() };
    let types = generator.machine();
    // Where no class can run out, the exhaustive search has little to do and the function may be larger.
    let scale =
        if generator.case.machine.classes().all(|class| generator.size(class).is_none()) { 4 } else { 1 };
    generator.values(&types, scale);
    generator.blocks(scale);
    generator.case
}

struct Generator<'a> {
    data: std::slice::Iter<'a, u8>,
    case: Case,
    values: Vec<Value>,
    /// On every path to the instruction in hand.
    written: BTreeSet<Value>,
}

impl Generator<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.data.next().map_or(0, |&byte| usize::from(byte) % bound)
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len().max(1))).copied()
    }

    fn size(&self, class: Class) -> Option<u32> {
        self.case.machine.class_size(class)
    }

    fn register(&mut self, class: Class) -> Register {
        class.register(self.below(self.size(class).unwrap_or(NAMED_IN_UNBOUNDED) as usize) as u32)
    }

    fn any_register(&mut self) -> Register {
        let classes: Vec<_> = self.case.machine.classes().collect();
        let class = self.pick(&classes).unwrap();
        self.register(class)
    }

    fn classes_of(&self, value: Value) -> Vec<Class> {
        self.case.machine.classes_of(&self.case.function.value_type(value)).to_vec()
    }

    /// The types nest, as those of real machines do.
    fn machine(&mut self) -> Vec<Type> {
        let (mut classes, mut types) = (Vec::new(), Vec::new());
        for (name, least) in [("r", 2), ("c", 1), ("i32", 1)].into_iter().take(1 + self.below(3)) {
            let size = (!self.one_in(4)).then(|| least + self.below(least + 2));
            classes.push(match size {
                Some(size) => self.case.machine.add_bounded_class(name, size as u32),
                None => self.case.machine.add_class(name),
            });
            types.push(classes[classes.len() - 1].into());
            if classes.len() > 1 {
                types.extend([self.case.machine.add_type("shared", classes.iter().rev().copied()); 2]);
            }
        }
        if self.one_in(4) {
            let (first, costly, cost) = (self.any_register(), self.any_register(), self.below(3));
            self.case.machine.set_order(first.class(), [first.index()]);
            self.case.machine.set_index_cost(costly.class().register(0), 1);
            self.case.machine.set_index_cost(costly, cost as u32);
        }
        self.case.excluded = self.one_in(6).then(|| self.register(classes[0]));
        self.case.excluded.into_iter().for_each(|register| self.case.function.exclude(register));
        types
    }

    fn values(&mut self, types: &[Type], scale: usize) {
        for _ in 0..2 + self.below(5 * scale) {
            let ty = self.pick(types).unwrap();
            let value = self.case.function.add_value(ty);
            self.values.push(value);
            if self.one_in(16) {
                let class = self.pick(&self.classes_of(value)).unwrap();
                let hint = self.register(class);
                self.case.function.set_hint(value, hint);
            }
        }
    }

    fn blocks(&mut self, scale: usize) {
        // Each block, and what is written on entry to it and on exit.
        let mut done: Vec<(Block, BTreeSet<Value>, BTreeSet<Value>)> = Vec::new();
        for index in 0..1 + self.below(4 * scale) {
            let block = self.case.function.add_block();
            let weight = self.pick(&[1, 1, 10, 100, 0, u32::MAX]).unwrap();
            self.case.function.set_weight(block, weight);
            for edge in 0..if index == 0 { 0 } else { 1 + self.below(2) } {
                let (from, _, exit) = &done[index - 1 - self.below(index)];
                self.case.function.add_edge(*from, block);
                self.written = if edge == 0 { exit.clone() } else { &self.written & exit };
            }
            let entry = self.written.clone();
            for _ in 0..1 + self.below(5) {
                if self.one_in(5) { self.copy(block) } else { self.instruction(block, scale) }
            }
            done.push((block, entry, self.written.clone()));
            let (target, needed, _) = &done[self.below(index + 1)];
            if self.one_in(2) && needed.is_subset(&self.written) {
                self.case.function.add_edge(block, *target);
            }
        }
    }

    fn readable(&mut self) -> Option<Value> {
        self.pick(&Vec::from_iter(self.written.iter().copied()))
    }

    fn copy(&mut self, block: Block) {
        let mut pairs: Vec<(Value, Value)> = Vec::new();
        for _ in 0..1 + self.below(4) {
            let Some(from) = self.readable() else { break };
            let ty = |value| self.case.function.value_type(value);
            let mut targets = self.values.clone();
            targets.retain(|&to| ty(to) == ty(from) && pairs.iter().all(|&(other, _)| other != to));
            pairs.extend(self.pick(&targets).map(|to| (to, from)));
        }
        self.written.extend(pairs.iter().map(|&(to, _)| to));
        self.case.function.add_copy(block, pairs);
    }

    fn instruction(&mut self, block: Block, scale: usize) {
        let mut operands = Vec::new();
        for _ in 0..self.below(4 + scale) {
            operands.extend(self.operand(&operands));
        }
        self.written.extend(operands.iter().filter_map(Operand::written));
        let instruction = self.case.function.add_instruction(block, "op", operands);
        if self.one_in(6) {
            let clobbers: Vec<_> = (0..1 + self.below(2)).map(|_| self.any_register()).collect();
            self.case.function.add_clobbers(instruction, clobbers);
        }
    }

    fn operand(&mut self, earlier: &[Operand]) -> Option<Operand> {
        let mut unwritten = self.values.clone();
        unwritten.retain(|&value| earlier.iter().all(|operand| operand.written() != Some(value)));
        let (read, written) = (self.readable(), self.pick(&unwritten)?);
        Some(match (self.below(8), read) {
            (0..=3, Some(read)) => Operand::input(read, self.constraint(read, read, earlier)?),
            (4, Some(read)) => Operand::in_out(read, written, self.constraint(read, written, earlier)?),
            (5, _) => Operand::early_output(written, self.constraint(written, written, earlier)?),
            _ => Operand::output(written, self.constraint(written, written, earlier)?),
        })
    }

    fn constraint(&mut self, one: Value, other: Value, earlier: &[Operand]) -> Option<Constraint> {
        let mut classes = self.classes_of(one);
        classes.retain(|class| self.classes_of(other).contains(class));
        let class = self.pick(&classes)?;
        let register = self.register(class);
        // A register that is named twice is often a conflict, which ends the case early.
        let is_named = earlier.iter().any(|operand| operand.constraint() == register.into());
        Some(match self.below(8) {
            0..=2 if self.case.excluded != Some(register) && (!is_named || self.one_in(3)) => register.into(),
            3 => Constraint::Any,
            _ => class.into(),
        })
    }
}
