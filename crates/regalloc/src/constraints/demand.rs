//! Counts the registers that the instructions need, whatever the moves between them.
//!
//! ```text
//! call out %r:a0, clobber a0 a1      with %x and %y live through it:   2 registers outside {a0, a1}, 3 in all
//! ```
//!
//! The counts are lower bounds, for each class and for each set of classes that a type lists. They are exact for
//! a single class without fixed registers, where they are the peak pressure. The cost is a pass over the function
//! for each such set.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::draft::Failure;
use super::input::Input;
use super::order::PhysReg;
use crate::entity::EntityVec;
use crate::{Class, Instruction, Operand, Place, Shortage, Value};

/// More sets of classes than this are not counted.
const MOST_GROUPS: usize = 64;

/// What the values that only these classes can hold need of them.
pub(super) struct Demand {
    /// Largest first.
    pub classes: Vec<Class>,
    /// For each sorted list of registers: how many others are needed at once, and the first instruction that does.
    pub outside: BTreeMap<Vec<PhysReg>, (usize, Instruction)>,
}

/// Those of single classes come first. `None` if there are too many sets of classes.
pub(super) fn demands(input: &Input) -> Option<Vec<Demand>> {
    let (mut groups, mut previous) = (BTreeSet::new(), None);
    for (value, data) in input.function.values.iter() {
        if previous.replace(data.ty) != Some(data.ty) {
            let classes = input.classes_of(value);
            groups.extend(classes.chunks(1).chain([classes]).map(|group| (group.len(), group)));
        }
    }
    (groups.len() <= MOST_GROUPS).then(|| groups.into_iter().map(|(_, group)| count(input, group)).collect())
}

/// How many registers of the group one instruction takes, beside those of the values that live through it.
#[derive(Default)]
struct Operands {
    /// Tied operands and early outputs, which hold their register from before the instruction until after it.
    throughout: usize,
    throughout_unfixed: usize,
    dying_inputs: usize,
    late_outputs: usize,
    late_outputs_unfixed: usize,
    live_results: usize,
}

struct Counter<'a> {
    input: &'a Input<'a>,
    demand: Demand,
    /// The count for the empty list of registers, kept apart since every instruction has one.
    peak: Option<(usize, Instruction)>,
    is_member: EntityVec<Value, bool>,
    /// The last instruction in which each value has a register that its plain inputs can share.
    counted: EntityVec<Value, Option<Instruction>>,
    avoided: Vec<PhysReg>,
}

fn count(input: &Input, classes: &[Class]) -> Demand {
    let is_member = |value| input.classes_of(value).iter().all(|class| classes.contains(class));
    let is_member: EntityVec<Value, bool> = input.function.values().map(is_member).collect();
    let counted = EntityVec::filled(is_member.len(), None);
    let live_after = input.liveness.count_live_after(|value| is_member[value]);
    let demand = Demand { classes: classes.to_vec(), outside: BTreeMap::new() };
    let has_all_values = !is_member.values().contains(&false);
    let mut counter = Counter { input, demand, peak: None, is_member, counted, avoided: Vec::new() };
    for (instruction, &live) in live_after.iter() {
        if !has_all_values || counter.may_raise_demand(instruction, live as usize) {
            counter.instruction(instruction, live as usize);
        }
    }
    counter.demand.outside.extend(counter.peak.map(|peak| (Vec::new(), peak)));
    counter.demand
}

impl Counter<'_> {
    /// False for most instructions: nothing is fixed or clobbered, and a quick upper bound is within the peak so far.
    /// The bound holds only for a group that has every value.
    #[inline]
    fn may_raise_demand(&self, instruction: Instruction, live_after: usize) -> bool {
        let Some((peak, _)) = self.peak else { return true };
        let (mut dying_inputs, mut late_outputs, mut dead_results) = (0usize, 0, 0);
        for (operand, live) in self.input.operands(instruction) {
            if operand.constraint.register().is_some() {
                return true;
            } else if operand.written.is_some() {
                dead_results += usize::from(!live.is_result_live);
                late_outputs += usize::from(operand.read.is_none() && !operand.early);
            } else {
                dying_inputs += usize::from(!live.lives_through);
            }
        }
        live_after + dead_results + dying_inputs.saturating_sub(late_outputs) > peak
            || !self.input.function.clobbers(instruction).is_empty()
    }

    fn instruction(&mut self, instruction: Instruction, live_after: usize) {
        let Input { function, order, .. } = *self.input;
        let counts = self.operands(instruction);
        let through = live_after - counts.live_results;
        let total = through + counts.throughout + counts.dying_inputs.max(counts.late_outputs);
        if self.peak.is_none_or(|(peak, _)| total > peak) {
            self.peak = Some((total, instruction));
        }

        let operands = function.operands(instruction);
        if function.clobbers(instruction).is_empty()
            && operands.iter().all(|it| it.constraint.register().is_none())
        {
            return;
        }
        let fixed = |operand: &Operand| order.reg(operand.fixed_register()?);
        self.avoided.clear();
        self.avoided.extend(order.clobbered(function, instruction));
        self.avoided.extend(operands.iter().filter(|operand| operand.written.is_some()).filter_map(fixed));
        let lasting = through + counts.throughout_unfixed;
        self.require(lasting + counts.late_outputs_unfixed, instruction);

        // A fixed input can share its register only with its own value.
        let overwritten = self.avoided.len();
        for (operand, live) in self.input.operands(instruction) {
            if let Some(reg) =
                fixed(operand).filter(|_| !live.lives_through && counts.throughout_unfixed == 0)
            {
                self.avoided.push(reg);
            }
        }
        if self.avoided.len() > overwritten {
            self.require(lasting, instruction);
        }
    }

    #[inline]
    fn operands(&mut self, instruction: Instruction) -> Operands {
        let function = self.input.function;
        let mut counts = Operands::default();
        let operands = || self.input.operands(instruction);
        let is_copy = function.is_copy(instruction);
        let is_result = |operand: &Operand, is_live| operand.written.is_some() && (is_live || !is_copy);
        let is_confined = |operand: &Operand| match operand.constraint.class() {
            Some(class) => self.demand.classes.contains(&class),
            None => operand.values().any(|value| self.is_member[value]),
        };
        for (operand, live) in operands().filter(|(operand, live)| is_result(operand, live.is_result_live)) {
            counts.live_results +=
                usize::from(live.is_result_live && operand.written.is_some_and(|it| self.is_member[it]));
            if !is_confined(operand) {
                continue;
            }
            let is_unfixed = usize::from(operand.constraint.register().is_none());
            if operand.early || operand.read.is_some() {
                counts.throughout += 1;
                counts.throughout_unfixed += is_unfixed;
                operand.read.into_iter().for_each(|value| self.counted[value] = Some(instruction));
            } else {
                counts.late_outputs += 1;
                counts.late_outputs_unfixed += is_unfixed;
            }
        }
        for (operand, live) in operands().filter(|(operand, live)| !is_result(operand, live.is_result_live)) {
            if let Some(value) = operand.read
                && is_confined(operand)
                && !(live.lives_through && self.is_member[value])
            {
                counts.dying_inputs +=
                    usize::from(self.counted[value].replace(instruction) != Some(instruction));
            }
        }
        counts
    }

    /// Notes that `count` registers are needed outside those in `avoided`.
    fn require(&mut self, count: usize, instruction: Instruction) {
        self.avoided.retain(|&reg| self.demand.classes.contains(&self.input.order.class(reg)));
        if count == 0 || self.avoided.is_empty() {
            return;
        }
        self.avoided.sort_unstable();
        self.avoided.dedup();
        match self.demand.outside.get_mut(self.avoided.as_slice()) {
            Some(known) if known.0 >= count => {}
            Some(known) => *known = (count, instruction),
            None => drop(self.demand.outside.insert(self.avoided.clone(), (count, instruction))),
        }
    }
}

/// Explains a failure: at the instruction whose demand exceeds the machine by the most, or else where it occurred.
pub(super) fn shortage(input: &Input, failure: Failure) -> (Place, Shortage) {
    let Input { machine, function, liveness, .. } = *input;
    let available = |class: Class| {
        let in_class = || class.register(0)..=class.register(u32::MAX);
        let excluded = function.excluded.range(in_class()).chain(machine.reserved.range(in_class()));
        machine.limit(class) - excluded.collect::<BTreeSet<_>>().len() as u32
    };
    let mut excesses = Vec::new();
    for demand in demands(input).unwrap_or_default() {
        let capacity: u64 = demand.classes.iter().map(|&class| u64::from(available(class))).sum();
        for (avoided, &(count, instruction)) in &demand.outside {
            let excess = ((count + avoided.len()) as u64).saturating_sub(capacity);
            excesses.extend((excess > 0).then_some((Reverse(excess), instruction, demand.classes[0])));
        }
    }
    let (place, class, excess) = match excesses.into_iter().min() {
        Some((Reverse(excess), instruction, class)) => {
            (Place::Instruction(instruction), class, excess as u32)
        }
        None => (failure.place, failure.class, 1),
    };

    let mut operands = BTreeSet::new();
    if let Place::Instruction(instruction) = place {
        operands.extend(function.operands(instruction).iter().flat_map(Operand::values));
    }
    let is_live = |&value: &Value| match place {
        Place::Instruction(instruction) => {
            operands.contains(&value) || liveness.is_live_after(value, instruction)
        }
        Place::Block(block) => liveness.is_live_into(value, block),
        _ => false,
    };
    let live: Vec<_> = function.values().filter(|&value| input.holds(class, value)).filter(is_live).collect();
    let live_through = live.iter().copied().filter(|value| !operands.contains(value)).collect();
    let available = available(class);
    (place, Shortage { class, needed: available.saturating_add(excess), available, live, live_through })
}
