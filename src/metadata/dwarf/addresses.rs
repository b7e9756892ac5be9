//! The code addresses of an entry: its ranges, its entry point and its call sites.
//!
//! An address that lies in no function is a tombstone, which linkers write for discarded code as 0, -1
//! or -2. Those are never translated.

use super::{Entry, Fault, Unit};
use crate::metadata::code_map::{CodeOffset, push_joined};
use crate::metadata::{CodeLayout, CodeMap};
use gimli::write::{self, Address, AttributeValue, UnitEntryId};
use gimli::{DwAt, constants};
use std::ops::Range;

/// The offset at `address` and the position of its function, unless it is a tombstone.
pub(super) fn locate(address: u64, code: &CodeLayout<'_>) -> Option<(CodeOffset, usize)> {
    let offset = CodeOffset(address.try_into().ok()?);
    Some((offset, code.containing(offset)?))
}

/// An address that ends a range, and so may lie past the code.
pub(super) fn saturate(address: u64) -> CodeOffset {
    CodeOffset(address.try_into().unwrap_or(u32::MAX))
}

pub(super) fn constant(offset: CodeOffset) -> Address {
    Address::Constant(offset.0.into())
}

/// The function whose locals an entry refers to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    /// The entry is outside all code, as a type or a declaration is.
    Global,
    /// The linker discarded the function, so the addresses in its entries are meaningless.
    Discarded,
    /// The body at this position.
    Function(usize),
}

/// Finds the owner of each entry of a unit, given in order.
#[derive(Default)]
pub(super) struct Owners {
    /// The depth and owner of each subprogram around the last entry.
    enclosing: Vec<(isize, Owner)>,
}

impl Owners {
    pub fn enter<'a>(
        &mut self,
        unit: Unit<'_, 'a>,
        entry: &Entry<'a>,
        code: &CodeLayout<'_>,
    ) -> Result<Owner, Fault> {
        while self.enclosing.pop_if(|(depth, _)| *depth >= entry.depth).is_some() {}
        if entry.tag == constants::DW_TAG_subprogram {
            let owner = read_ranges(unit, entry)?.map_or(Owner::Global, |ranges| {
                let first = ranges.iter().find_map(|range| locate(range.begin, code));
                first.map_or(Owner::Discarded, |(_, position)| Owner::Function(position))
            });
            self.enclosing.push((entry.depth, owner));
        }
        Ok(self.enclosing.last().map_or(Owner::Global, |&(_, owner)| owner))
    }
}

fn read_address<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>, name: DwAt) -> gimli::Result<Option<u64>> {
    entry.attr_value(name).map_or(Ok(None), |value| unit.attr_address(value))
}

/// The code that an entry covers, if it is of a kind that covers any.
fn read_ranges<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>) -> gimli::Result<Option<Vec<gimli::Range>>> {
    if let Some(list) = entry.attr_value(constants::DW_AT_ranges) {
        return unit.attr_ranges(list)?.map(Iterator::collect).transpose();
    }
    let (Some(begin), Some(high)) =
        (read_address(unit, entry, constants::DW_AT_low_pc)?, entry.attr(constants::DW_AT_high_pc))
    else {
        return Ok(None);
    };
    let end =
        unit.attr_address(high.value())?.or(high.udata_value().map(|length| begin.saturating_add(length)));
    Ok(end.map(|end| vec![gimli::Range { begin, end }]))
}

/// Whether [`convert`] deals with an attribute.
pub(super) fn is_code_address(name: DwAt) -> bool {
    matches!(
        name,
        constants::DW_AT_low_pc
            | constants::DW_AT_high_pc
            | constants::DW_AT_ranges
            | constants::DW_AT_entry_pc
            | constants::DW_AT_call_pc
            | constants::DW_AT_call_return_pc
            | constants::DW_AT_start_scope
    )
}

/// Gives the new entry `id` the code addresses of `entry`. One that has no counterpart is left out.
pub(super) fn convert<'a>(
    unit: Unit<'_, 'a>,
    entry: &Entry<'a>,
    owner: Owner,
    code: &CodeMap<'_>,
    output: &mut write::Unit,
    id: UnitEntryId,
) -> Result<(), Fault> {
    let live =
        |address| locate(address, code.old).filter(|_| owner != Owner::Discarded).map(|(offset, _)| offset);
    let old_ranges = read_ranges(unit, entry)?;
    let mut new_ranges = Vec::new();
    match old_ranges.as_deref() {
        Some(&[only]) if live(only.begin).is_none() && !entry.has_attr(constants::DW_AT_ranges) => {
            set_span(output, id, Address::Constant(only.begin), only.end.saturating_sub(only.begin));
        }
        Some(ranges) => {
            new_ranges = translate(
                ranges.iter().filter_map(|range| Some(live(range.begin)?..saturate(range.end))),
                code,
            );
            set_ranges(output, id, &new_ranges);
        }
        None => {}
    }

    let is_call = entry.tag == constants::DW_TAG_GNU_call_site;
    for name in entry.attrs.iter().map(gimli::Attribute::name).filter(|&name| is_code_address(name)) {
        let Some(address) = read_address(unit, entry, name)? else { continue };
        let new = match (name, live(address)) {
            (constants::DW_AT_low_pc | constants::DW_AT_high_pc, _) if old_ranges.is_some() => None,
            (_, None) => Some(Address::Constant(address)),
            (constants::DW_AT_low_pc, Some(old)) if !is_call => code.point(old).map(constant),
            (constants::DW_AT_low_pc | constants::DW_AT_call_return_pc, Some(old)) => {
                code.return_address(old).map(constant)
            }
            (constants::DW_AT_call_pc, Some(old)) => code.instruction_start(old).map(constant),
            (constants::DW_AT_entry_pc, Some(old)) => {
                code.point(old).filter(|new| new_ranges.iter().any(|range| range.contains(new))).map(constant)
            }
            _ => None,
        };
        if let Some(new) = new {
            output.get_mut(id).set(name, AttributeValue::Address(new));
        }
    }
    Ok(())
}

/// The new code that came from any of `old`, sorted and joined.
fn translate(old: impl Iterator<Item = Range<CodeOffset>>, code: &CodeMap<'_>) -> Vec<Range<CodeOffset>> {
    let mut pieces = Vec::new();
    old.for_each(|range| code.ranges(&range, &mut pieces));
    pieces.sort_unstable_by_key(|piece| piece.start);
    let mut joined = Vec::new();
    pieces.into_iter().for_each(|piece| push_joined(&mut joined, piece));
    joined
}

fn set_span(output: &mut write::Unit, id: UnitEntryId, start: Address, length: u64) {
    output.get_mut(id).set(constants::DW_AT_low_pc, AttributeValue::Address(start));
    // Before version 4, the end could only be an address.
    let end = match start {
        Address::Constant(start) if output.version() < 4 => {
            AttributeValue::Address(Address::Constant(start.saturating_add(length)))
        }
        // wasm-opt takes any other form for an address.
        _ => u32::try_from(length).map_or(AttributeValue::Data8(length), AttributeValue::Data4),
    };
    output.get_mut(id).set(constants::DW_AT_high_pc, end);
}

/// A scope with no code left gets an empty list: with no addresses at all, it would cover its parent.
fn set_ranges(output: &mut write::Unit, id: UnitEntryId, ranges: &[Range<CodeOffset>]) {
    // wasm-opt ignores base addresses in lists, so before version 5 a unit gets the base zero and a list.
    if let [only] = ranges
        && (id != output.root() || output.version() >= 5)
    {
        return set_span(output, id, constant(only.start), (only.end.0 - only.start.0).into());
    }
    if id == output.root() {
        output.get_mut(id).set(constants::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
    }
    let base = ranges.first().and_then(|first| list_base(output, first.start));
    let entries = ranges.iter().map(|range| match base {
        Some(base) => write::Range::OffsetPair {
            begin: (range.start.0 - base.0).into(),
            end: (range.end.0 - base.0).into(),
        },
        None => write::Range::StartEnd { begin: constant(range.start), end: constant(range.end) },
    });
    let base_entry = base.map(|base| write::Range::BaseAddress { address: constant(base) });
    let list = output.ranges.add(write::RangeList(base_entry.into_iter().chain(entries).collect()));
    output.get_mut(id).set(constants::DW_AT_ranges, AttributeValue::RangeListRef(list));
}

/// The base address that a list starting at `first` should set. In version 5 a base makes the offsets
/// short. In earlier versions a list needs a base only to override the unit's.
pub(super) fn list_base(output: &write::Unit, first: CodeOffset) -> Option<CodeOffset> {
    let unit_base = output.get(output.root()).get(constants::DW_AT_low_pc);
    let absolute = matches!(unit_base, None | Some(AttributeValue::Address(Address::Constant(0))));
    (output.version() >= 5 || !absolute).then_some(first)
}
