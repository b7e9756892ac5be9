//! Reads the units before the rewrite: which locals they name, and which other units they refer to.

use super::addresses::{Owner, Owners};
use super::expressions::Operations;
use super::{Bytes, Entry, Fault, locations};
use crate::common::index::LocalIndex;
use crate::metadata::CodeLayout;
use crate::metadata::needs::LocalUse;
use gimli::{AttributeValue, UnitType, constants};
use std::ops::Range;

pub(super) const TYPE_UNITS: &str = "it has type units (-fdebug-types-section), which are not supported";
const SPLIT_UNITS: &str = "it is split into .dwo files (-gsplit-dwarf), which would go stale";

/// gimli's writer recurses on the depth of entries. Compilers stay far below this.
const MAX_DEPTH: isize = 500;

/// What one unit needs.
pub(super) struct Survey {
    /// Each local that it names, with the position of its function.
    pub locals: Vec<(usize, LocalIndex, LocalUse)>,
    /// The offset of its table in `.debug_line`.
    pub line_table: Option<usize>,
    /// Its place in `.debug_info`.
    extent: Range<usize>,
    /// The smallest range that covers the unit and every entry that it refers to.
    reach: Range<usize>,
}

pub(super) fn survey<'a>(
    dwarf: &gimli::Dwarf<Bytes<'a>>,
    header: gimli::UnitHeader<Bytes<'a>>,
    code: &CodeLayout<'_>,
) -> Result<Survey, Fault> {
    let unit = dwarf.unit(header)?;
    let unit = unit.unit_ref(dwarf);
    match header.type_() {
        UnitType::Type { .. } | UnitType::SplitType { .. } => return Err(TYPE_UNITS.into()),
        _ if unit.dwo_id.is_some() => return Err(SPLIT_UNITS.into()),
        _ => {}
    }

    let extent = header.offset().0..header.offset().0 + header.length_including_self();
    let line_table = unit.line_program.as_ref().map(|program| program.header().offset().0);
    let mut survey = Survey { locals: Vec::new(), line_table, reach: extent.clone(), extent };
    let mut owners = Owners::default();
    let mut entries = unit.entries_raw(None)?;
    let mut entry = Entry::null();
    while !entries.is_empty() {
        if !entries.read_entry(&mut entry)? {
            continue;
        }
        if entry.depth > MAX_DEPTH {
            return Err(format!("its entries are nested more than {MAX_DEPTH} deep").into());
        }
        let owner = owners.enter(unit, &entry, code)?;
        for attribute in &entry.attrs {
            match (attribute.value(), owner) {
                (AttributeValue::DebugInfoRef(target), _) => {
                    survey.reach =
                        survey.reach.start.min(target.0)..survey.reach.end.max(target.0.saturating_add(1));
                }
                (AttributeValue::Exprloc(expression), Owner::Function(position)) => {
                    survey.note(position, &Operations::parse(expression, unit), LocalUse::Pinned);
                }
                (
                    list @ (AttributeValue::LocationListsRef(_) | AttributeValue::DebugLocListsIndex(_)),
                    Owner::Function(_),
                ) => {
                    for location in locations::read(unit, list, code)? {
                        survey.note(location.function, &location.operations, LocalUse::Tracked);
                        // Every variable in the frame depends on it, so it must not be optimised out.
                        if attribute.name() == constants::DW_AT_frame_base {
                            survey.note(location.function, &location.operations, LocalUse::Pinned);
                        }
                    }
                }
                _ => {}
            }
        }
    }
    Ok(survey)
}

impl Survey {
    fn note(&mut self, position: usize, operations: &Operations<'_>, usage: LocalUse) {
        self.locals.extend(operations.locals().map(|local| (position, local, usage)));
    }
}

/// Cuts `.debug_info` between units, wherever no reference crosses.
pub(super) fn batches(surveys: &[Survey]) -> Vec<Range<usize>> {
    // How far back each unit, or any after it, refers.
    let mut reach_back: Vec<_> = surveys.iter().map(|survey| survey.reach.start).collect();
    for unit in (1..reach_back.len()).rev() {
        reach_back[unit - 1] = reach_back[unit - 1].min(reach_back[unit]);
    }

    let mut batches: Vec<Range<usize>> = Vec::new();
    let mut reach_forward = 0;
    for (Survey { extent, reach, .. }, reach_back) in surveys.iter().zip(reach_back) {
        let crossed = reach_back < extent.start || reach_forward > extent.start;
        match batches.last_mut() {
            Some(batch) if crossed => batch.end = extent.end,
            _ => batches.push(extent.clone()),
        }
        reach_forward = reach_forward.max(reach.end);
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_share_a_batch_exactly_when_a_reference_crosses_between_them() {
        let span = |units: Range<usize>| units.start * 100..units.end * 100;
        let reaches = [0..3, 1..2, 2..3, 3..4, 4..5, 5..6, 4..7];
        let survey = |(unit, reach)| Survey {
            locals: Vec::new(),
            line_table: None,
            extent: span(unit..unit + 1),
            reach: span(reach),
        };
        let surveys: Vec<_> = reaches.into_iter().enumerate().map(survey).collect();
        assert_eq!(batches(&surveys), [0..3, 3..4, 4..7].map(span));
    }
}
