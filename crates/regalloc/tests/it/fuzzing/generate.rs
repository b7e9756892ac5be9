//! Turns any bytes into a small machine, and a function that is full of constraints.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};
use wasm_regcompact_regalloc::{Block, Class, Constraint, Function, Machine, Operand, Register, Type, Value};

use super::to_json::dotted;

/// The indices that constraints name in an unbounded class.
const NAMED_IN_UNBOUNDED: u32 = 4;

pub struct Case {
    pub machine: Machine,
    pub function: Function,
    /// Excluded by the function or reserved by the machine.
    pub excluded: Option<Register>,
    pub machine_json: Json,
    pub values_json: Vec<Json>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inputs {
    /// Operands of every kind, copies, clobbers, types, hints and loops.
    Basic,
    /// Also parameters, phis, unset values, empty and unreachable blocks, literals, and reserved and named registers.
    All,
}

const LITERALS: [&str; 6] = ["-12", "@main", "", "a # \"b\", \\", "\u{1b}\n", "हिन्दी"];

/// A finished block.
struct Done {
    block: Block,
    /// The values that every path has written on entry, before the parameters and phis; and on exit.
    entry: BTreeSet<Value>,
    exit: BTreeSet<Value>,
    phis: Vec<(Value, Vec<(Block, Value)>)>,
}

pub fn generate(data: &[u8], inputs: Inputs) -> Case {
    let (machine_json, values_json) = (json!({"classes": [], "types": []}), Vec::new());
    let case = Case {
        machine: Machine::new(),
        function: Function::new(),
        excluded: None,
        machine_json,
        values_json,
    };
    let mut generator =
        Generator { data: data.iter(), inputs, case, values: Vec::new(), written: BTreeSet::new() };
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
    inputs: Inputs,
    case: Case,
    values: Vec<Value>,
    /// On every path to the current instruction, or else allowed to be unset.
    written: BTreeSet<Value>,
}

impl Generator<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.data.next().map_or(0, |&byte| usize::from(byte) % bound)
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    /// As `one_in`, for what only `Inputs::All` has.
    fn extra(&mut self, odds: usize) -> bool {
        self.inputs == Inputs::All && self.one_in(odds)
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
    fn machine(&mut self) -> Vec<(Type, &'static str)> {
        let (mut classes, mut types) = (Vec::new(), Vec::new());
        for (name, least) in [("r", 2), ("c", 1), ("i32", 1)].into_iter().take(1 + self.below(3)) {
            let size = (!self.one_in(4)).then(|| least + self.below(least + 2));
            classes.push(match size {
                Some(size) => self.case.machine.add_bounded_class(name, size as u32),
                None => self.case.machine.add_class(name),
            });
            let class = classes[classes.len() - 1];
            types.push((class.into(), name));
            let swaps = self.extra(4);
            let mut described = json!({"name": name, "size": size, "swaps": swaps});
            if swaps {
                self.case.machine.prefer_swaps(class);
            }
            if size.is_some() && self.extra(3) {
                // This is also how the second register would be spelled.
                let first = format!("{name}1");
                self.case.machine.set_register_name(class.register(0), &first);
                described["registers"] = json!([first]);
            }
            self.list("classes").push(described);
            if classes.len() > 1 {
                let name = if classes.len() == 2 { "narrow" } else { "narrower" };
                types.extend([(self.case.machine.add_type(name, classes.iter().rev().copied()), name); 2]);
                let listed: Vec<_> =
                    classes.iter().rev().map(|&class| self.case.machine.class_name(class)).collect();
                let described = json!({"name": name, "classes": listed});
                self.list("types").push(described);
            }
        }
        if self.one_in(4) {
            self.order_and_costs();
        }
        self.case.excluded = (self.one_in(6) || self.extra(6)).then(|| self.register(classes[0]));
        let excluded = self.case.excluded;
        match excluded {
            Some(register) if self.extra(2) => {
                self.case.machine.reserve(register);
                self.case.machine_json["reserved"] = json!([dotted(&self.case.machine, register)]);
            }
            Some(register) => self.case.function.exclude(register),
            None => {}
        }
        types
    }

    fn list(&mut self, key: &str) -> &mut Vec<Json> {
        self.case.machine_json[key].as_array_mut().unwrap()
    }

    fn order_and_costs(&mut self) {
        let (first, costly, cost) = (self.any_register(), self.any_register(), self.below(3));
        let Case { machine, machine_json, .. } = &mut self.case;
        machine.set_order(first.class(), [first.index()]);
        machine_json["classes"][first.class().index()]["order"] = json!([dotted(machine, first)]);
        let steps = [(costly.class().register(0), 1), (costly, cost as u32)].map(|(from, cost)| {
            machine.set_index_cost(from, cost);
            json!({"from": dotted(machine, from), "cost": cost})
        });
        machine_json["classes"][costly.class().index()]["costs"] = json!(steps);
    }

    fn values(&mut self, types: &[(Type, &str)], scale: usize) {
        for _ in 0..2 + self.below(5 * scale) {
            let (ty, type_name) = self.pick(types).unwrap();
            let value = self.case.function.add_value(ty);
            self.values.push(value);
            let mut described = json!({"name": format!("%{}", value.index()), "type": type_name});
            if self.one_in(16) {
                let class = self.pick(&self.classes_of(value)).unwrap();
                let hint = self.register(class);
                self.case.function.set_hint(value, hint);
                described["hint"] = dotted(&self.case.machine, hint).into();
            }
            if self.extra(6) {
                self.case.function.allow_unset(value);
                self.written.insert(value);
                described["unset"] = true.into();
            }
            self.case.values_json.push(described);
        }
    }

    fn blocks(&mut self, scale: usize) {
        let mut done: Vec<Done> = Vec::new();
        for index in 0..1 + self.below(4 * scale) + 2 * usize::from(self.extra(2)) {
            let block = self.case.function.add_block();
            let weight = self.pick(&[1, 1, 10, 100, 0, u32::MAX]).unwrap();
            self.case.function.set_weight(block, weight);
            let mut predecessors = Vec::new();
            if index > 0 && self.extra(10) {
                self.written = self.values.iter().copied().collect();
            } else if index > 0 {
                predecessors = (0..1 + self.below(2)).map(|_| index - 1 - self.below(index)).collect();
                let exits = predecessors.iter().map(|&from| done[from].exit.clone());
                self.written = exits.reduce(|one, other| &one & &other).unwrap();
            }
            done.push(Done { block, entry: self.written.clone(), exit: BTreeSet::new(), phis: Vec::new() });
            if index > 0 {
                self.parameters_and_phis(&mut done[index]);
            }
            predecessors.into_iter().for_each(|from| self.edge(&mut done, from, index));
            for _ in 0..if self.extra(6) { 0 } else { 1 + self.below(5) } {
                if self.one_in(5) { self.copy(block) } else { self.instruction(block, scale) }
            }
            done[index].exit = self.written.clone();
            let target = self.below(index + 1);
            if self.one_in(2) && done[target].entry.is_subset(&self.written) {
                self.edge(&mut done, index, target);
            }
        }
        for Done { block, phis, .. } in done {
            phis.into_iter().for_each(|(value, incoming)| self.case.function.add_phi(block, value, incoming));
        }
    }

    fn of_same_type(&self, values: &BTreeSet<Value>, like: Value) -> Vec<Value> {
        let ty = |value| self.case.function.value_type(value);
        values.iter().copied().filter(|&value| ty(value) == ty(like)).collect()
    }

    fn parameters_and_phis(&mut self, target: &mut Done) {
        for value in self.values.clone() {
            if self.extra(3) && !self.of_same_type(&target.entry, value).is_empty() {
                self.written.insert(value);
                match self.one_in(3) {
                    true => target.phis.push((value, Vec::new())),
                    false => self.case.function.add_parameter(target.block, value),
                }
            }
        }
    }

    fn edge(&mut self, done: &mut [Done], from: usize, to: usize) {
        let (source, exit) = (done[from].block, done[from].exit.clone());
        let parameters = self.case.function.parameters(done[to].block).to_vec();
        let mut argument = |like| self.pick(&self.of_same_type(&exit, like)).unwrap();
        for (value, incoming) in &mut done[to].phis {
            if incoming.iter().all(|&(other, _)| other != source) {
                incoming.push((source, argument(*value)));
            }
        }
        let arguments: Vec<_> = parameters.into_iter().map(argument).collect();
        self.case.function.add_edge_with_arguments(source, done[to].block, arguments);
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
        if let Some(register) = self.case.excluded.filter(|_| self.extra(3)) {
            operands.insert(self.below(operands.len() + 1), Operand::reserved(register));
        }
        let instruction = self.case.function.add_instruction(block, "op", operands);
        if self.extra(6) {
            let (position, text) = (self.below(4), self.pick(&LITERALS).unwrap());
            self.case.function.add_literal(instruction, position, text);
        }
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
