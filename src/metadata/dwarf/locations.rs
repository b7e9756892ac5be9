//! Where variables are: single expressions through pinned locals, and lists through location ranges.

use super::addresses::{self, Owner};
use super::entries::Batch;
use super::expressions::{Operations, Storage};
use super::{Bytes, Unit};
use crate::common::index::{BodyOffset, LocalIndex, SlotIndex};
use crate::function::{LocationRange, Maps};
use crate::metadata::CodeLayout;
use crate::metadata::code_map::CodeOffset;
use gimli::write::{self, Expression, LocationList};
use std::ops::Range;

/// An entry of an old location list.
pub(super) struct Location<'a> {
    /// The position of the function in which `range` starts. The rest of it is ignored.
    pub function: usize,
    range: Range<CodeOffset>,
    pub operations: Operations<'a>,
}

/// The entries of a list, but for those of discarded code.
pub(super) fn read<'a>(
    unit: Unit<'_, 'a>,
    list: gimli::AttributeValue<Bytes<'a>>,
    code: &CodeLayout<'_>,
) -> gimli::Result<Vec<Location<'a>>> {
    let mut locations = Vec::new();
    for entry in unit.attr_locations(list)?.into_iter().flatten() {
        let gimli::LocationListEntry { range, data } = entry?;
        if let Some((start, function)) = addresses::locate(range.begin, code) {
            let range = start..addresses::saturate(range.end);
            locations.push(Location { function, range, operations: Operations::parse(data, unit) });
        }
    }
    Ok(locations)
}

/// Converts an expression that holds throughout `owner`.
pub(super) fn convert_single<'a>(
    operations: &Operations<'a>,
    owner: Owner,
    batch: &Batch<'_, '_, 'a>,
) -> Option<Expression> {
    let maps = match owner {
        Owner::Function(position) => batch.maps(position),
        Owner::Discarded => None,
        // Outside a function, the index of a local has no meaning.
        Owner::Global => return operations.rewrite(&Storage { slot: |_| None, same_stack: false }, batch),
    };
    let slot = |local: LocalIndex| match maps {
        Some(maps) => maps.pinned.iter().find(|(pinned, _)| *pinned == local).map(|&(_, slot)| slot),
        None => Some(SlotIndex(local.0)),
    };
    operations.rewrite(&Storage { slot, same_stack: maps.is_none_or(|maps| maps.same_instructions) }, batch)
}

/// Converts a list, unless nothing is left of it.
pub(super) fn convert_list<'a>(
    locations: &[Location<'a>],
    batch: &Batch<'_, '_, 'a>,
) -> Option<LocationList> {
    let mut entries = Vec::new();
    locations.iter().for_each(|location| translate_location(location, batch, &mut entries));
    entries.sort_by_key(|(range, _)| range.start);
    entries.dedup_by(|(next, next_expression), (range, expression)| {
        let joins = range.end == next.start && expression == next_expression;
        if joins {
            range.end = next.end;
        }
        joins
    });

    let base = addresses::list_base(batch.unit.unit, entries.first()?.0.start);
    let entries = entries.into_iter().map(|(Range { start, end }, data)| match base {
        Some(base) => write::Location::OffsetPair {
            begin: (start.0 - base.0).into(),
            end: (end.0 - base.0).into(),
            data,
        },
        None => write::Location::StartEnd {
            begin: addresses::constant(start),
            end: addresses::constant(end),
            data,
        },
    });
    let base_entry = base.map(|base| write::Location::BaseAddress { address: addresses::constant(base) });
    Some(LocationList(base_entry.into_iter().chain(entries).collect()))
}

/// Appends an entry for each stretch of the location's new code in which its locals stay in their slots.
fn translate_location<'a>(
    location: &Location<'a>,
    batch: &Batch<'_, '_, 'a>,
    entries: &mut Vec<(Range<CodeOffset>, Expression)>,
) {
    let mut ranges = Vec::new();
    batch.code.ranges_in(location.function, &location.range, &mut ranges);
    let Some(maps) = batch.maps(location.function) else {
        let expression = convert_single(&location.operations, Owner::Function(location.function), batch);
        return entries.extend(ranges.into_iter().filter_map(|range| Some((range, expression.clone()?))));
    };

    let extent = batch.code.new_extent(location.function);
    for range in ranges {
        let (mut start, end) = (extent.within(range.start), extent.within(range.end));
        while start < end {
            let next_move = |local| {
                next_location_range(maps, local, start)
                    .map(|live| if live.range.start > start { live.range.start } else { live.range.end })
            };
            let stop = location.operations.locals().filter_map(next_move).fold(end, Ord::min);
            let slot = |local| {
                next_location_range(maps, local, start)
                    .filter(|live| live.range.start <= start)
                    .map(|live| live.slot)
            };
            let expression =
                location.operations.rewrite(&Storage { slot, same_stack: maps.same_instructions }, batch);
            entries.extend(expression.map(|expression| (extent.at(start)..extent.at(stop), expression)));
            start = stop;
        }
    }
}

/// The first location range of `local` that ends after `offset`.
fn next_location_range(maps: &Maps, local: LocalIndex, offset: BodyOffset) -> Option<&LocationRange> {
    let passed = maps.locations.partition_point(|live| (live.local, live.range.end) <= (local, offset));
    maps.locations.get(passed).filter(|live| live.local == local)
}
