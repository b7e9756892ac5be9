//! Allocates within one set of registers: by a plan alone, or by a walk and recolouring.
//!
//! A walk splits around single instructions, and recolouring then takes moves out of loops and heavy blocks. Where it
//! cannot, as when its table would be too large or values change class, a second walk enters each such region with
//! the values already where the first walk needed them.

use super::draft::{Builder, Draft, Failure};
use super::input::Input;
use super::plan::{Planner, emit};
use super::recolour::{Effort, recolour};
use super::split::{Biases, EntryPreferences, Guide, Source, Walk, WalkBuffers};
use super::table::Table;
use crate::entity::EntityVec;
use crate::{Operand, Strategy};

#[derive(Default)]
pub(super) struct Attempter {
    pub planner: Planner,
    walk: WalkBuffers,
}

impl Attempter {
    /// A walk that biases guide. `None` if they are not enough for this function.
    pub fn with_biases(&mut self, input: &Input, effort: Effort) -> Option<Result<Draft, Failure>> {
        let biases = Table::is_affordable(input).then(|| Biases::new(input))??;
        Some(split(&Guide::new(input, Source::Biases(&biases)), Some(effort), &mut self.walk))
    }

    /// The better of the planner's latest plan and a walk that it guides. Without an effort, there is a walk only if
    /// the plan does not fit, and no recolouring.
    pub fn with_plan(
        &mut self,
        input: &Input,
        strategy: Strategy,
        effort: Option<Effort>,
    ) -> Result<Draft, Failure> {
        let mut split = || split(&Guide::new(input, Source::Plan(&self.planner)), effort, &mut self.walk);
        match emit(input, &self.planner) {
            Some(unsplit) if unsplit.moves.is_empty() || effort.is_none() => Ok(unsplit),
            Some(unsplit) => Ok(unsplit.or_better(split().ok(), strategy)),
            None => split(),
        }
    }
}

fn split(guide: &Guide, effort: Option<Effort>, buffers: &mut WalkBuffers) -> Result<Draft, Failure> {
    let input = guide.input;
    let recolouring = effort.filter(|_| Table::is_affordable(input));
    let mut walk = |follows: Option<&EntryPreferences>, records: Option<&mut EntryPreferences>| {
        let (mut builder, mut table) = (Builder::new(input), recolouring.map(|_| Table::new(input)));
        Walk { guide, follows, records, table: table.as_mut(), builder: &mut builder, buffers }.run()?;
        if let Some((table, effort)) = table.zip(recolouring) {
            recolour(table, effort, &mut builder)?;
        }
        Ok(builder.finish())
    };
    let walks_twice = input.function.blocks.len() > 1
        && (recolouring.is_none() || input.has_class_choices() || has_lasting_fixed_input(input));
    let mut preferences = walks_twice.then(|| EntryPreferences::new(input));
    let first = walk(None, preferences.as_mut())?;
    let Some(preferences) = preferences.filter(|_| !first.moves.is_empty()) else { return Ok(first) };
    let second = walk(Some(&preferences.propagate(input)), None).ok();
    Ok(first.or_better(second, if effort.is_some() { Strategy::Colour } else { Strategy::FewestMoves }))
}

/// Whether a value is read from a fixed register in which it could then stay. The first walk leaves such a value in
/// two registers, and recolouring cannot make the second one the only one.
fn has_lasting_fixed_input(input: &Input) -> bool {
    let Input { function, order, .. } = *input;
    let mut overwritten_by = EntityVec::filled(order.len(), None);
    let fixed = |operand: &Operand| order.reg(operand.fixed_register()?);
    order.has_fixed()
        && function.instructions.keys().any(|instruction| {
            let lasting = input.operands(instruction).filter(|(_, live)| live.lives_through);
            let mut lasting = lasting.filter_map(|(operand, _)| fixed(operand)).peekable();
            if lasting.peek().is_some() {
                let outputs = function.operands(instruction).iter().filter(|it| it.written.is_some());
                for reg in order.clobbered(function, instruction).chain(outputs.filter_map(fixed)) {
                    overwritten_by[reg] = Some(instruction);
                }
            }
            lasting.any(|reg| overwritten_by[reg] != Some(instruction))
        })
}
