//! The fast path for an instruction that needs no move: its inputs are where it can read them, and its output, if it
//! has one, finds a register free. Most instructions are such, and skip the search.

use super::guide::Site;
use super::solution::Solution;
use crate::constraints::order::PhysReg;
use crate::{Constraint, Operand};

/// The checks below are quadratic in the operands.
const MOST_OPERANDS: usize = 16;

/// Fills `solution`, or returns false if the instruction needs the search.
pub(super) fn solve(site: Site, solution: &mut Solution) -> bool {
    let Site { guide, placement, instruction, .. } = site;
    let input = guide.input;
    let operands = input.function.operands(instruction);
    if operands.len() > MOST_OPERANDS || !input.function.clobbers(instruction).is_empty() {
        return false;
    }
    let accepts = |operand: &Operand, reg: PhysReg| {
        let register = input.order.register(reg);
        match operand.constraint {
            Constraint::Class(class) => register.class() == class,
            Constraint::Register(fixed) => register == fixed,
            Constraint::Any => operand.written.is_none_or(|it| input.holds(register.class(), it)),
        }
    };
    solution.clear();
    let is_tied = |regs: &[Option<PhysReg>], reg: PhysReg| {
        regs.iter().zip(operands).any(|(&other, operand)| other == Some(reg) && operand.written.is_some())
    };
    let (mut output, mut has_tied) = (None, false);
    for (position, (operand, live)) in input.operands(instruction).enumerate() {
        let mut reg = None;
        if let Some(value) = operand.read {
            let overwrites = operand.written.is_some();
            let is_usable = |&reg: &PhysReg| {
                accepts(operand, reg)
                    && !(overwrites && (live.lives_through || is_tied(&solution.operands, reg)))
            };
            reg = placement.places(value).find(is_usable);
            has_tied |= overwrites;
            if reg.is_none() {
                return false;
            }
        } else if let Some(value) = operand.written
            && (operand.early || output.replace((position, value)).is_some())
        {
            return false;
        }
        solution.operands.push(reg);
    }
    let Some((position, value)) = output else { return true };

    // The registers of the inputs that die here, less those that are tied to another output.
    let (mut released, mut count) = ([None; MOST_OPERANDS], 0);
    for (&reg, (_, live)) in solution.operands.iter().zip(input.operands(instruction)) {
        if let Some(reg) =
            reg.filter(|&reg| !(live.lives_through || has_tied && is_tied(&solution.operands, reg)))
        {
            released[count] = Some(reg);
            count += 1;
        }
    }
    let released = &mut released[..count];
    let is_usable = |&reg: &PhysReg| {
        (placement.holder(reg).is_none() || released.contains(&Some(reg)))
            && accepts(&operands[position], reg)
    };
    if let Some(fixed) = operands[position].constraint.register() {
        solution.operands[position] = input.order.reg(fixed).filter(is_usable);
        return solution.operands[position].is_some();
    }
    let planned = guide.planned(instruction, position).filter(is_usable);
    let reg = planned.or_else(|| guide.home(value).filter(is_usable)).or_else(|| {
        released.sort_unstable();
        let class = operands[position].constraint.class().unwrap_or_else(|| input.home_class(value));
        let reused = released.iter().flatten().copied();
        guide.best_of(
            value,
            reused.filter(|&reg| accepts(&operands[position], reg)).chain(placement.free(class)),
        )
    });
    solution.operands[position] = reg;
    reg.is_some()
}
