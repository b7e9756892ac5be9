//! Decides by brute force whether a function can be allocated, and in how few registers.
//!
//! Any value may move between two instructions, so a function fits if each instruction and edge does: its operands,
//! and the values that live across it. This shares no code with the allocator, liveness included.

use std::collections::BTreeSet;

use wasm_regcompact_regalloc::{Class, Constraint, Instruction, Operand, Register, Value};

use super::generate::Case;
use super::liveness::{Liveness, edge_pairs};

/// Something that needs a register during one instruction.
struct Item {
    reads: Option<Value>,
    is_early: bool,
    lasts: bool,
    registers: Vec<Register>,
}

impl Item {
    fn can_share(&self, other: &Self) -> bool {
        let differ = self.reads.zip(other.reads).is_some_and(|(one, other)| one != other);
        !(differ || self.is_early || other.is_early || self.lasts && other.lasts)
    }
}

pub struct Search {
    /// An edge has no instruction.
    instructions: Vec<(Option<Instruction>, Vec<Item>)>,
}

impl Search {
    pub fn new(case: &Case) -> Self {
        let function = &case.function;
        let Liveness { live_in, after, reachable } = Liveness::new(function);
        let of_instruction = |(at, live)| {
            (Some(at), items(case, function.operands(at), function.clobbers(at), function.is_copy(at), live))
        };
        let mut instructions: Vec<_> = after.into_iter().map(of_instruction).collect();
        for from in reachable {
            for (position, to) in function.successors(from).iter().enumerate() {
                let pairs = edge_pairs(function, from, position).into_iter();
                let operands: Vec<_> =
                    pairs.map(|(to, from)| Operand::in_out(from, to, Constraint::Any)).collect();
                instructions.push((None, items(case, &operands, &[], true, live_in[to.index()].clone())));
            }
        }
        Self { instructions }
    }

    /// The instructions that no choice of registers satisfies, and `None` for each such edge.
    pub fn impossible(&self) -> Vec<Option<Instruction>> {
        let impossible =
            self.instructions.iter().filter(|(_, items)| !fits(items, &mut Vec::new(), &|_| true));
        impossible.map(|&(instruction, _)| instruction).collect()
    }

    /// The fewest registers that will do, with any number of moves and swaps. `None` if none will, or if a
    /// class is unbounded.
    pub fn fewest_registers(&self, case: &Case) -> Option<usize> {
        let mut all = Vec::new();
        for class in case.machine.classes() {
            all.extend((0..case.machine.class_size(class)?).map(|index| class.register(index)));
        }
        let mut subsets: Vec<u32> = (0..1 << all.len()).collect();
        subsets.sort_by_key(|subset| subset.count_ones());
        let will_do = |subset: &u32| {
            let has = |register| subset >> all.binary_search(&register).unwrap() & 1 == 1;
            self.instructions.iter().all(|(_, items)| fits(items, &mut Vec::new(), &has))
        };
        subsets.into_iter().find(will_do).map(|subset| subset.count_ones() as usize)
    }
}

fn fits(items: &[Item], chosen: &mut Vec<Register>, has: &impl Fn(Register) -> bool) -> bool {
    let Some(item) = items.get(chosen.len()) else { return true };
    item.registers.iter().filter(|&&register| has(register)).any(|&register| {
        if items.iter().zip(&*chosen).any(|(other, &taken)| taken == register && !item.can_share(other)) {
            return false;
        }
        chosen.push(register);
        let found = fits(items, chosen, has);
        chosen.pop();
        found
    })
}

/// Leaves out what an unbounded class can take, as that always finds a register of its own.
fn items(
    case: &Case,
    operands: &[Operand],
    clobbers: &[Register],
    is_copy: bool,
    mut live: BTreeSet<Value>,
) -> Vec<Item> {
    let Case { machine, function, excluded, .. } = case;
    let item = |reads: Option<Value>, result: Option<Value>, is_early: bool, constraint: Constraint| {
        let mut registers = Vec::new();
        let holds = |class: &Class| {
            reads
                .into_iter()
                .chain(result)
                .all(|value| machine.classes_of(&function.value_type(value)).contains(class))
        };
        if let Constraint::Register(fixed) = constraint {
            registers.extend((!is_early || !clobbers.contains(&fixed)).then_some(fixed));
        } else {
            let is_allowed = |&class: &Class| constraint == Constraint::Any || constraint == class.into();
            for class in machine.classes().filter(holds).filter(is_allowed) {
                registers.extend((0..machine.class_size(class)?).map(|index| class.register(index)));
            }
            registers.retain(|register| {
                Some(*register) != *excluded && !(result.is_some() && clobbers.contains(register))
            });
        }
        Some(Item { reads, is_early, lasts: result.is_some(), registers })
    };
    let mut items = Vec::new();
    for operand in operands.iter().filter(|operand| operand.reserved_register().is_none()) {
        let result = operand.written().filter(|value| live.remove(value) || !is_copy);
        items.extend(item(operand.read(), result, operand.is_early(), operand.constraint()));
    }
    items.extend(live.into_iter().filter_map(|value| item(Some(value), Some(value), false, Constraint::Any)));
    items.sort_by_key(|item| item.registers.len());
    items
}
