//! Relates a rewritten body to its input, for names, hints and debug data.

use crate::common::index::{BodyOffset, LabelIndex};
use crate::function::interface::{Maps, Occupant, Placement};
use crate::function::ir::{Body, InstId, Kind, Op};
use std::cmp::Reverse;
use wasm_regcompact_regalloc::entity::Entity;

/// Fills all the maps but the location ranges.
pub fn build(body: &Body, placed: &[(InstId, BodyOffset)]) -> Maps {
    let (code, webs) = (&body.code, &body.webs);
    let mut maps = Maps { placements: Vec::with_capacity(placed.len()), ..Maps::default() };
    let mut accesses = vec![0; webs.all.len()];
    for &(id, new) in placed {
        let inst = &code[id];
        let inserted = code.was_inserted(id) || inst.op == Op::Else && inst.len == 0;
        maps.placements.push(Placement { new, old: inst.origin, inserted });
        match inst.kind {
            Kind::Get(value) | Kind::Set(value) | Kind::Tee(value) => {
                let web = webs.of_value[value];
                accesses[web.index()] += 1;
                maps.owners.push((!webs[web].is_derived).then(|| body.locals[webs[web].local].index));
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
        let (Some(slot), local) = (web.slot, &body.locals[web.local]) else { continue };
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
