//! Relates a rewritten body to its input, for names, hints and debug data.

use super::allocate::Allocator;
use super::body::Body;
use super::code::{InstId, Kind};
use super::interface::{Maps, Occupant, Placement};
use super::operators::Op;
use super::webs::Webs;
use crate::index::{BodyOffset, LabelIndex};
use std::cmp::Reverse;
use wasm_regcompact_regalloc::entity::Entity;

/// Everything but the holdings.
pub(super) fn build(
    body: &Body,
    webs: &Webs,
    allocator: &Allocator,
    placed: &[(InstId, BodyOffset)],
) -> Maps {
    let code = &body.code;
    let mut maps = Maps { placements: Vec::with_capacity(placed.len()), ..Maps::default() };
    let mut accesses = vec![0; webs.all.len()];
    for &(id, new) in placed {
        let inst = &code[id];
        let inserted = code.was_inserted(id) || inst.op == Op::Else && inst.len == 0;
        maps.placements.push(Placement { new, old: inst.origin, inserted });
        match inst.kind {
            Kind::Get(value) | Kind::Set(value) | Kind::Tee(value) => {
                accesses[webs.of_value[value].index()] += 1
            }
            Kind::Open(frame) => {
                maps.labels.push((code.frames[frame].label, LabelIndex(maps.labels.len() as u32)))
            }
            _ => {}
        }
    }
    maps.labels.sort_unstable();
    maps.same_instructions =
        code.is_as_decoded() && maps.placements.is_sorted_by_key(|placement| placement.old);

    for (id, web) in webs.all.iter() {
        let (Some(slot), local) = (allocator.slot_of_web(id), &body.locals[web.local]) else { continue };
        if web.is_pinned(&body.locals) {
            maps.pinned.push((local.index, slot));
        }
        if accesses[id.index()] > 0 && !web.is_derived {
            maps.occupants.push(Occupant { slot, local: local.index, accesses: accesses[id.index()] });
        }
    }
    maps.pinned.sort_unstable();
    maps.occupants.sort_unstable_by_key(|occupant| (occupant.slot, occupant.local));
    maps.occupants.dedup_by(|next, kept| {
        let same = (next.slot, next.local) == (kept.slot, kept.local);
        kept.accesses += if same { next.accesses } else { 0 };
        same
    });
    maps.occupants.sort_by_key(|occupant| (occupant.slot, Reverse(occupant.accesses)));
    maps
}
