//! Selects the set of registers to allocate within, and the best draft.
//!
//! ```text
//! fixed: a0 a1      2 outside the clobbers of a call      5 at the peak      ─►      a0 a1 a2 s0 s1
//! ```
//!
//! The set starts as the least that meets the demand, and one attempt nearly always fits it. Where that fails, the
//! set grows a register at a time. These attempts are bounded in number and in steps, and the last resort is a plan
//! with every register of the machine, which is split only if it does not fit.

use std::cmp::Reverse;

use super::attempt::Attempter;
use super::demand::{Demand, demands};
use super::draft::{Draft, Failure};
use super::input::Input;
use super::order::PhysReg;
use super::plan::Colouring;
use super::recolour::Effort;
use crate::entity::EntityVec;
use crate::{Operand, Place, Register, Strategy};

/// A walk keeps each value that is live into each block. Where it is optional, there may be this many such pairs
/// for each operand, after the free ones.
const LIVE_INS_PER_OPERAND: usize = 32;
const FREE_LIVE_INS: usize = 4_000_000;
/// All the optional walks together may take this many steps for each of those pairs.
const STEPS_PER_LIVE_IN: u64 = 8;

/// The attempts after the first may together cover this many operands, and be at most this many.
const RETRY_OPERANDS: usize = 200_000;
const MOST_RETRIES: usize = 24;

/// Whether each register of the machine's whole order is in the set.
type RegisterSet = EntityVec<PhysReg, bool>;

pub(super) fn select(input: Input, attempter: &mut Attempter, strategy: Strategy) -> Result<Draft, Failure> {
    let operands = input.function.operands.len();
    let most_live_ins = FREE_LIVE_INS + LIVE_INS_PER_OPERAND * operands;
    let mut effort = match strategy {
        Strategy::Scan(_) => None,
        _ if input.liveness.live_ins_exceed(most_live_ins) => None,
        Strategy::Colour => Some(Effort::Quick),
        Strategy::FewestMoves => Some(Effort::Thorough),
    };
    if let Some(chosen) = effort {
        let budget = &input.budget.at_most(STEPS_PER_LIVE_IN * most_live_ins as u64);
        let retries = (RETRY_OPERANDS / operands.max(1)).clamp(1, MOST_RETRIES);
        let selector =
            Selector { input: Input { budget, ..input }, attempter, strategy, effort: chosen, retries };
        if let Some(draft) = selector.run() {
            return Ok(draft);
        }
        effort = effort.filter(|_| !budget.is_exhausted());
    }
    attempter.planner.run(&input, strategy, Colouring::Retried);
    attempter.with_plan(&input, strategy, effort)
}

struct Selector<'s, 'a> {
    /// Its order has every register.
    input: Input<'a>,
    attempter: &'s mut Attempter,
    strategy: Strategy,
    effort: Effort,
    retries: usize,
}

impl Selector<'_, '_> {
    /// `None` if no set that was tried fits.
    fn run(mut self) -> Option<Draft> {
        let (mut set, draft) = self.fewest_registers(self.least_set()?)?;
        if self.strategy != Strategy::FewestMoves || draft.moves.is_empty() {
            return Some(draft);
        }
        // The registers that the engine takes when it is free to are enough room for the fewest moves.
        self.attempter.planner.run(&self.input, self.strategy, Colouring::Once);
        self.attempter.planner.plan.values().iter().flatten().for_each(|&reg| set[reg] = true);
        Some(self.improve(draft, &set))
    }

    fn attempt(&mut self, set: &RegisterSet) -> Result<Draft, Failure> {
        let order = self.input.order.restrict(self.input.machine, set);
        let input = Input { order: &order, ..self.input };
        self.attempter.with_biases(&input, self.effort).unwrap_or_else(|| {
            self.attempter.planner.run(&input, self.strategy, Colouring::Once);
            self.attempter.with_plan(&input, self.strategy, Some(self.effort))
        })
    }

    /// The better of a draft and a thorough attempt.
    fn improve(&mut self, draft: Draft, set: &RegisterSet) -> Draft {
        let order = self.input.order.restrict(self.input.machine, set);
        let input = Input { order: &order, ..self.input };
        self.attempter.planner.run(&input, self.strategy, Colouring::Once);
        draft.or_better(
            self.attempter.with_plan(&input, self.strategy, Some(Effort::Thorough)).ok(),
            self.strategy,
        )
    }

    fn fewest_registers(&mut self, mut set: RegisterSet) -> Option<(RegisterSet, Draft)> {
        let mut draft = loop {
            let failure = match self.attempt(&set) {
                Ok(draft) => break draft,
                Err(failure) => failure,
            };
            self.retries = self.retries.checked_sub(1).filter(|_| !self.input.budget.is_exhausted())?;
            let added = self.register_to_add(&set, failure)?;
            set[added] = true;
        };
        // Try harder to do without a spare register. If it stays, it may save moves elsewhere too.
        let order = self.input.order;
        let uses = |draft: &Draft, reg| draft.used.binary_search(&order.register(reg)).is_ok();
        let spares =
            self.input.machine.classes().filter_map(|class| order.regs(class).find(|&reg| !set[reg]));
        let used_spares: Vec<_> = spares.filter(|&reg| uses(&draft, reg)).collect();
        if !used_spares.is_empty() {
            draft = self.improve(draft, &set);
            if used_spares.iter().any(|&reg| uses(&draft, reg)) {
                used_spares.into_iter().for_each(|reg| set[reg] = true);
                draft = self.improve(draft, &set);
            }
        }
        Some((set, draft))
    }

    /// After a failure: one of the class that ran out if possible, and not clobbered there.
    fn register_to_add(&self, set: &RegisterSet, failure: Failure) -> Option<PhysReg> {
        let Input { function, order, .. } = self.input;
        let mut clobbered = Vec::new();
        if let Place::Instruction(instruction) = failure.place {
            clobbered.extend(order.clobbered(function, instruction));
            clobbered.sort_unstable();
        }
        let rank =
            |&reg: &PhysReg| (clobbered.binary_search(&reg).is_ok(), order.class(reg) != failure.class);
        order.all().filter(|&reg| !set[reg]).min_by_key(rank)
    }

    fn set_of(&self, registers: impl Iterator<Item = Register>) -> RegisterSet {
        let mut set = RegisterSet::filled(self.input.order.len(), false);
        registers.filter_map(|register| self.input.order.reg(register)).for_each(|reg| set[reg] = true);
        set
    }

    /// The fixed registers, and as many more as the demand needs. `None` if the machine has too few.
    fn least_set(&self) -> Option<RegisterSet> {
        let mut set = self.set_of(self.input.function.operands.iter().filter_map(Operand::fixed_register));
        let hinted = self.set_of(self.input.function.values.values().iter().filter_map(|value| value.hint));
        for demand in demands(&self.input)? {
            self.meet_demand(&demand, &hinted, &mut set)?;
        }
        Some(set)
    }

    fn meet_demand(&self, demand: &Demand, hinted: &RegisterSet, set: &mut RegisterSet) -> Option<()> {
        let order = self.input.order;
        let chosen_in = |&class| order.regs(class).filter(|&reg| set[reg]).count();
        let mut chosen: usize = demand.classes.iter().map(chosen_in).sum();
        let mut times_avoided = EntityVec::<PhysReg, u32>::filled(order.len(), 0);
        demand.outside.keys().flatten().for_each(|&reg| times_avoided[reg] += 1);

        // A register that few instructions clobber meets the most demands at once. The demand that avoids no
        // register comes last, and takes registers in plain allocation order.
        let mut needs: Vec<_> =
            demand.outside.iter().map(|(avoided, &(count, _))| (avoided, count)).collect();
        needs.sort_by_key(|&(avoided, _)| Reverse(avoided.len()));
        for needs in needs.chunk_by(|a, b| a.0.is_empty() == b.0.is_empty()) {
            let avoids = !needs[0].0.is_empty();
            let rank = |&reg: &PhysReg| (if avoids { times_avoided[reg] } else { 0 }, !hinted[reg]);
            // Registers that are neither avoided nor hinted rank alike, so only the first few of them can be chosen.
            let mut plain_left = needs.iter().map(|&(_, count)| count).max().unwrap_or(0);
            let mut best_last = Vec::with_capacity(order.len());
            for &class in &demand.classes {
                for reg in order.regs(class) {
                    let is_plain = rank(&reg) == (0, true);
                    if (!is_plain || plain_left > 0) && !set[reg] {
                        plain_left -= usize::from(is_plain);
                        best_last.push(reg);
                    }
                }
            }
            best_last.sort_by_key(rank);
            best_last.reverse();
            for &(avoided, count) in needs {
                for _ in chosen - avoided.iter().filter(|&&reg| set[reg]).count()..count {
                    let best = best_last.iter().rposition(|reg| avoided.binary_search(reg).is_err())?;
                    set[best_last.remove(best)] = true;
                    chosen += 1;
                }
            }
        }
        Some(())
    }
}
