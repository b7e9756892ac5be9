//! Where each slot with a one-byte index holds nothing that is needed.

use super::Assigner;
use crate::common::index::SlotIndex;
use crate::function::ir::{LocalId, Locals, Webs};
use wasm_regcompact_regalloc::engine::{LiveRange, Point};
use wasm_regcompact_regalloc::entity::Entity;
use wasmparser::ValType;

const SHORT_SLOTS: usize = 128;

#[derive(Default)]
struct Slot {
    /// None for the slot of a pinned local, which is never free.
    ty: Option<ValType>,
    /// In order, and apart from one another.
    busy: Vec<LiveRange>,
}

#[derive(Default)]
pub struct FreeSlots {
    /// Only the first `count` belong to this function. The rest keep their allocations.
    slots: Vec<Slot>,
    count: usize,
}

impl FreeSlots {
    pub fn compute(&mut self, webs: &Webs, locals: &Locals, assigner: &Assigner) {
        let params = (0..locals.params).map(|param| locals.val_type(LocalId::new(param)));
        let declared = assigner
            .layout
            .declarations
            .iter()
            .flat_map(|&(count, ty)| std::iter::repeat_n(ty, count as usize));
        self.count = (locals.params + assigner.layout.declared as usize).min(SHORT_SLOTS);
        self.slots.resize_with(self.slots.len().max(self.count), Slot::default);
        let slots = &mut self.slots[..self.count];
        for (slot, ty) in slots.iter_mut().zip(params.chain(declared)) {
            slot.ty = Some(ty);
            slot.busy.clear();
        }
        for (id, web) in webs.all.iter() {
            let Some((var, slot)) = assigner.lowering.var_of[id].zip(web.slot) else { continue };
            let Some(slot) = slots.get_mut(slot.0 as usize) else { continue };
            slot.ty = slot.ty.filter(|_| !web.is_pinned(locals));
            slot.busy.extend(assigner.liveness.ranges(var));
        }
        for slot in slots {
            slot.busy.sort_unstable_by_key(|range| range.start);
            // Coalesced copies overlap.
            slot.busy.dedup_by(|next, kept| {
                let overlaps = next.start <= kept.end;
                kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
                overlaps
            });
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The slot of type `ty` that stays free the longest from `start` on, and the point where that ends.
    pub fn longest_free(&self, ty: ValType, start: Point) -> Option<(SlotIndex, Point)> {
        let of_type = self.slots[..self.count]
            .iter()
            .zip(0..SHORT_SLOTS as u32)
            .filter(|(slot, _)| slot.ty == Some(ty));
        let free = of_type.filter_map(|(Slot { busy, .. }, index)| {
            let next = busy.get(busy.partition_point(|range| range.end <= start));
            let end = next.map_or(Point::end(), |range| range.start);
            (end > start).then_some((SlotIndex(index), end))
        });
        free.min_by_key(|&(_, end)| std::cmp::Reverse(end))
    }

    pub fn take(&mut self, slot: SlotIndex, range: LiveRange) {
        let busy = &mut self.slots[slot.0 as usize].busy;
        busy.insert(busy.partition_point(|earlier| earlier.start < range.start), range);
    }
}
