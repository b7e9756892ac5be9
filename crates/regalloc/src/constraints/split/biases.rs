//! Preferences that guide a walk without a plan, as in biased colouring.
//!
//! ```text
//! add out %next                %next flows into %i, so it prefers the register that %i was given
//! call clobber r0 r1           %i lives through a clobber, so it prefers a register that nothing clobbers
//! copy %i = %next
//! ```
//!
//! They take one pass over the function, where a plan takes the engine's liveness, coalescing and colouring.

use std::cell::Cell;

use crate::Value;
use crate::constraints::input::Input;
use crate::constraints::order::PhysReg;
use crate::entity::EntityVec;

/// How many copies or tied operands a preference is followed through.
const MOST_LINKS: usize = 4;

#[derive(Clone, Default)]
struct Bias {
    /// The value that a copy or a tied operand makes of it.
    flows_into: Option<Value>,
    /// The register of its first fixed use.
    fixed_use: Option<PhysReg>,
    lives_through_clobber: bool,
    /// The register that the walk first gave it.
    assigned: Cell<Option<PhysReg>>,
    /// Its writes that the walk has yet to reach.
    pending_writes: Cell<u32>,
}

pub(in crate::constraints) struct Biases {
    of_value: EntityVec<Value, Bias>,
    is_clobbered: EntityVec<PhysReg, bool>,
    /// How many values were given each register and are yet to be written again.
    awaited_by: EntityVec<PhysReg, Cell<u32>>,
}

impl Biases {
    /// `None` if the function needs what only the engine does: to weigh index costs, hints or a choice of class, or to
    /// keep a value and its copy in one register.
    pub fn new(input: &Input) -> Option<Self> {
        let Input { machine, function, liveness, order, .. } = *input;
        if machine.classes.values().iter().any(|class| !class.costs.is_empty())
            || function.values.values().iter().any(|value| value.hint.is_some())
            || input.has_class_choices()
        {
            return None;
        }
        let mut of_value = EntityVec::filled(function.values.len(), Bias::default());
        let mut is_clobbered = EntityVec::filled(order.len(), false);
        let (mut copies_of_live_values, mut last_clobbers) = (Vec::new(), &[][..]);
        for instruction in function.instructions.keys() {
            for (operand, live) in input.operands(instruction) {
                if let Some(value) = operand.written {
                    *of_value[value].pending_writes.get_mut() += 1;
                }
                let Some(value) = operand.read else { continue };
                let bias = &mut of_value[value];
                if live.lives_through {
                    if let Some(copy) = operand.written
                        && function.is_copy(instruction)
                    {
                        copies_of_live_values.push(copy);
                    }
                } else if let Some(register) = operand.constraint.register() {
                    bias.fixed_use = bias.fixed_use.or(order.reg(register));
                } else {
                    bias.flows_into = operand.written.or(bias.flows_into);
                }
            }
            let clobbers = function.clobbers(instruction);
            if !clobbers.is_empty() && std::mem::replace(&mut last_clobbers, clobbers) != clobbers {
                let outputs =
                    function.operands(instruction).iter().filter(|operand| operand.written.is_some());
                let fixed = outputs.filter_map(|operand| order.reg(operand.constraint.register()?));
                order.clobbered(function, instruction).chain(fixed).for_each(|reg| is_clobbered[reg] = true);
            }
        }
        if copies_of_live_values.iter().any(|&copy| of_value[copy].pending_writes.get() == 1) {
            return None;
        }
        if !last_clobbers.is_empty() {
            let clobbering = function.instructions.keys().filter(|&it| !function.clobbers(it).is_empty());
            liveness.for_each_live_through(clobbering, |value| of_value[value].lives_through_clobber = true);
        }
        Some(Self { of_value, is_clobbered, awaited_by: EntityVec::filled(order.len(), Cell::new(0)) })
    }

    /// The value, and those that it flows into.
    #[inline]
    fn chain(&self, value: Value) -> impl Iterator<Item = &Bias> {
        let next = |bias: &&Bias| bias.flows_into.map(|next| &self.of_value[next]);
        std::iter::successors(Some(&self.of_value[value]), next).take(MOST_LINKS)
    }

    /// The register that would save a move, if there is one.
    #[inline]
    pub fn preferred(&self, value: Value) -> Option<PhysReg> {
        let mut avoids_clobbers = false;
        for bias in self.chain(value) {
            avoids_clobbers |= bias.lives_through_clobber;
            if let Some(reg) = bias.assigned.get().or(bias.fixed_use) {
                return Some(reg).filter(|&reg| !(avoids_clobbers && self.is_clobbered[reg]));
            }
        }
        None
    }

    /// Ranks the registers for a value that has no preferred one. Lower is better, and 0 is as good as any.
    #[inline]
    pub fn penalty(&self, value: Value) -> impl Fn(PhysReg) -> u8 {
        let avoids_clobbers = self.chain(value).any(|bias| bias.lives_through_clobber);
        move |reg| {
            2 * u8::from(avoids_clobbers && self.is_clobbered[reg]) + u8::from(self.awaited_by[reg].get() > 0)
        }
    }

    /// Whether a value will have to leave a register at a clobber.
    pub fn must_leave(&self, value: Value, reg: PhysReg) -> bool {
        self.is_clobbered[reg] && self.of_value[value].lives_through_clobber
    }

    #[inline]
    pub fn record_write(&self, value: Value, reg: PhysReg) {
        let bias = &self.of_value[value];
        let (old, pending) = (bias.assigned.get(), bias.pending_writes.get().saturating_sub(1));
        self.assign(value, old.unwrap_or(reg), pending);
    }

    /// Notes that a value has moved for good.
    pub fn record_move(&self, value: Value, reg: PhysReg) {
        self.assign(value, reg, self.of_value[value].pending_writes.get());
    }

    #[inline]
    fn assign(&self, value: Value, reg: PhysReg, pending: u32) {
        let bias = &self.of_value[value];
        let was_pending = bias.pending_writes.replace(pending) > 0;
        if let Some(old) = bias.assigned.replace(Some(reg)).filter(|_| was_pending) {
            self.awaited_by[old].update(|count| count - 1);
        }
        self.awaited_by[reg].update(|count| count + u32::from(pending > 0));
    }
}
