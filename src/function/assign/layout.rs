//! Numbers the registers of all classes as locals, and groups their declarations.
//!
//! ```text
//! 100 busy i32, 40 idle i32, 28 busy f64    ─►    (100 i32) (28 f64) (40 i32)
//! ```
//!
//! While every index takes one byte, each type is declared once. Beyond that the busiest slots fill the
//! one-byte tier and then the two-byte tier, whatever their type, if that saves more than the extra
//! declarations cost. O(n log n) in slots.

use super::Lowering;
use crate::common::index::SlotIndex;
use crate::function::ir::binary::{uleb_len, val_type_len};
use crate::function::ir::{Locals, TypeId};
use std::cmp::Reverse;
use wasm_regcompact_regalloc::engine::{Assignment, BundleId, Bundles, ClassId, Location};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};
use wasmparser::ValType;

/// The first index that takes two bytes, and the first that takes three.
const TIER_ENDS: [usize; 2] = [1 << 7, 1 << 14];

/// A register that has to be declared.
#[derive(Clone, Copy)]
struct Declared {
    ty: TypeId,
    /// Its place in [`Layout::registers`].
    register: u32,
    accesses: u64,
}

#[derive(Clone, Copy, Default)]
struct Register {
    accesses: Option<u64>,
    slot: Option<SlotIndex>,
}

#[derive(Default)]
pub struct Layout {
    pub slots: EntityVec<BundleId, SlotIndex>,
    pub declarations: Vec<(u32, ValType)>,
    pub declared: u32,
    /// The bytes of the declarations, and of indices beyond their first byte.
    pub cost: u64,
    /// The registers of each class in turn.
    registers: Vec<Register>,
    first_register: EntityVec<ClassId, u32>,
    order: Vec<Declared>,
    tiered: Vec<Declared>,
}

impl Layout {
    pub fn arrange(
        &mut self,
        locals: &Locals,
        Lowering { classes, params, .. }: &Lowering,
        bundles: &Bundles,
        assignment: &Assignment,
    ) {
        self.first_register.clear();
        let mut total = 0;
        for count in assignment.counts.values() {
            self.first_register.push(total);
            total += count;
        }
        let place = |Location { class, reg }| self.first_register[class] as usize + reg.index();
        self.registers.clear();
        self.registers.resize(total as usize, Register::default());
        for (index, &(class, reg)) in params.iter().enumerate() {
            if assignment
                .counts
                .values()
                .get(class.index())
                .is_some_and(|&count| reg.index() < count as usize)
            {
                self.registers[place(Location { class, reg })].slot = Some(SlotIndex(index as u32));
            }
        }
        for (id, bundle) in bundles.all.iter() {
            *self.registers[place(assignment.of_bundle(id))].accesses.get_or_insert(0) += bundle.needs.weight;
        }
        self.order.clear();
        for (class, &count) in assignment.counts.iter() {
            for register in (classes[class].params..count).map(|reg| self.first_register[class] + reg) {
                let accesses = self.registers[register as usize].accesses;
                self.order.extend(accesses.map(|accesses| Declared {
                    ty: classes[class].ty,
                    register,
                    accesses,
                }));
            }
        }
        self.order.sort_unstable_by_key(|slot| (type_rank(locals, slot.ty), slot.register));
        self.cost = cost(locals, &self.order);
        if locals.params + self.order.len() > TIER_ENDS[0] {
            fill_tiers(locals, &self.order, &mut self.tiered);
            let tiered_cost = cost(locals, &self.tiered);
            if tiered_cost < self.cost {
                self.cost = tiered_cost;
                std::mem::swap(&mut self.order, &mut self.tiered);
            }
        }

        self.declared = self.order.len() as u32;
        self.declarations.clear();
        self.declarations.extend(runs(locals, &self.order));
        for (index, slot) in self.order.iter().enumerate() {
            self.registers[slot.register as usize].slot = Some(SlotIndex((locals.params + index) as u32));
        }
        self.slots.clear();
        for bundle in bundles.all.keys() {
            let slot = self.registers[place(assignment.of_bundle(bundle))].slot;
            self.slots.push(slot.expect("a register in use is a parameter or is declared"));
        }
    }
}

/// One order for all functions, so that their declarations compress alike.
fn type_rank(locals: &Locals, ty: TypeId) -> (u8, TypeId) {
    let rank = match locals.types[ty] {
        ValType::I32 => 0,
        ValType::I64 => 1,
        ValType::F32 => 2,
        ValType::F64 => 3,
        ValType::V128 => 4,
        ValType::Ref(_) => 5,
    };
    (rank, ty)
}

fn fill_tiers(locals: &Locals, slots: &[Declared], tiered: &mut Vec<Declared>) {
    tiered.clear();
    tiered.extend(slots);
    tiered.sort_by_key(|slot| Reverse(slot.accesses));
    let mut start = 0usize;
    for end in TIER_ENDS.into_iter().chain([usize::MAX]) {
        let end = end.saturating_sub(locals.params).min(tiered.len());
        // A tier that begins with the type that the last one ended with continues its declaration.
        let continued = start.checked_sub(1).map(|last| tiered[last].ty);
        let coming = tiered.get(end).map(|slot| slot.ty);
        tiered[start..end].sort_unstable_by_key(|slot| {
            (Some(slot.ty) != continued, Some(slot.ty) == coming, type_rank(locals, slot.ty), slot.register)
        });
        start = end;
    }
}

fn runs<'a>(locals: &'a Locals, order: &'a [Declared]) -> impl Iterator<Item = (u32, ValType)> + 'a {
    order.chunk_by(|a, b| a.ty == b.ty).map(|run| (run.len() as u32, locals.types[run[0].ty]))
}

fn cost(locals: &Locals, order: &[Declared]) -> u64 {
    let declarations: usize =
        runs(locals, order).map(|(count, ty)| uleb_len(count) as usize + val_type_len(ty)).sum();
    let long = order.iter().zip(locals.params as u32..).skip(TIER_ENDS[0].saturating_sub(locals.params));
    declarations as u64
        + long.map(|(slot, index)| slot.accesses * u64::from(uleb_len(index) - 1)).sum::<u64>()
}
