//! A function's declared locals, and dense numbers for those that its code names.
//!
//! A few bytes can declare four billion locals, so nothing here is sized by their count.

use super::{BlockId, Source, Value, Values};
use crate::common::index::LocalIndex;
use crate::function::interface::ENGINE_LOCAL_LIMIT;
use std::collections::HashMap;
use std::ops::Index;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, entity};
use wasmparser::ValType;

entity! {
    /// A parameter, or a local that the code names. The parameters come first, in order.
    pub struct LocalId
}
entity! {
    /// One of the distinct types among a function's parameters and locals.
    pub struct TypeId
}

#[derive(Clone, Copy)]
pub struct Local {
    pub index: LocalIndex,
    pub ty: TypeId,
    /// How many parameters and locals of its type come before it.
    pub rank: u32,
    pub entry: Value,
    /// Its type has no default value, so a get validates only in the scope of a write.
    pub needs_init: bool,
    /// It keeps all its writes and a slot of its own: debug data names it throughout, or its phis would
    /// have too many operands.
    pub pinned: bool,
    /// All its values form one web. A pinned local is unsplit.
    pub is_unsplit: bool,
}

/// Consecutive locals of one type.
#[derive(Clone, Copy)]
struct Run {
    first: u32,
    ty: TypeId,
    rank: u32,
}

#[derive(Default)]
pub struct Locals {
    pub all: EntityVec<LocalId, Local>,
    pub params: usize,
    /// Parameters and declared locals.
    pub count: u64,
    /// The distinct types, with the module's own type indices, in order of first declaration.
    pub types: EntityVec<TypeId, ValType>,
    counts: EntityVec<TypeId, u32>,
    type_ids: HashMap<ValType, TypeId>,
    runs: Vec<Run>,
    /// The run of the local that got an id last.
    latest_run: usize,
    /// The id of each local index within the engines' limit. `far` has the others.
    near: Vec<Option<LocalId>>,
    far: HashMap<LocalIndex, LocalId>,
}

/// Up to this many types are searched in order, which is faster than hashing.
const FEW_TYPES: usize = 16;

impl Index<LocalId> for Locals {
    type Output = Local;

    #[inline]
    fn index(&self, id: LocalId) -> &Local {
        &self.all[id]
    }
}

impl Locals {
    pub fn reset(&mut self, params: &[ValType], values: &mut Values) {
        for local in self.all.values() {
            if let Some(entry) = self.near.get_mut(local.index.0 as usize) {
                *entry = None;
            }
        }
        self.all.clear();
        self.far.clear();
        self.types.clear();
        self.counts.clear();
        self.type_ids.clear();
        self.runs.clear();
        self.count = 0;
        self.params = params.len();
        params.chunk_by(|a, b| a == b).for_each(|run| self.declare(run.len() as u32, run[0]));
        self.finish_declarations();
        for index in 0..params.len() {
            self.id(LocalIndex(index as u32), values);
        }
    }

    /// The caller keeps the count within 32 bits.
    pub fn declare(&mut self, count: u32, ty: ValType) {
        if count > 0 {
            let ty = self.type_id(ty);
            self.runs.push(Run { first: self.count as u32, ty, rank: self.counts[ty] });
            self.counts[ty] += count;
            self.count += u64::from(count);
        }
    }

    /// To be called before [`Self::id`].
    pub fn finish_declarations(&mut self) {
        let near = self.count.min(ENGINE_LOCAL_LIMIT.into()) as usize;
        self.near.resize(self.near.len().max(near), None);
    }

    pub fn declared(&self) -> u32 {
        (self.count - self.params as u64) as u32
    }

    pub fn type_id(&mut self, ty: ValType) -> TypeId {
        if let Some((id, _)) = self.types.iter().take(FEW_TYPES).find(|(_, known)| **known == ty) {
            return id;
        }
        let mut add = || {
            self.counts.push(0);
            self.types.push(ty)
        };
        if self.type_ids.is_empty() {
            let id = add();
            if id.index() >= FEW_TYPES {
                self.type_ids.insert(ty, id);
            }
            return id;
        }
        *self.type_ids.entry(ty).or_insert_with(add)
    }

    #[inline]
    pub fn is_param(&self, id: LocalId) -> bool {
        id.index() < self.params
    }

    /// The local that `value` is a definition of.
    #[inline]
    pub fn of(&self, values: &Values, value: Value) -> &Local {
        &self[values[value].local]
    }

    /// Gives a local one slot of its own, if the function has it.
    pub fn pin(&mut self, index: LocalIndex, values: &mut Values) {
        if u64::from(index.0) < self.count {
            let id = self.id(index, values);
            (self.all[id].pinned, self.all[id].is_unsplit) = (true, true);
        }
    }

    #[inline]
    pub fn val_type(&self, id: LocalId) -> ValType {
        self.types[self[id].ty]
    }

    /// The id of a declared local. The first call for a local creates its id and its entry value.
    #[inline]
    pub fn id(&mut self, index: LocalIndex, values: &mut Values) -> LocalId {
        self.known_id(index).unwrap_or_else(|| self.find_or_number(index, values))
    }

    /// The id of a local within the engines' limit, if it has one yet.
    #[inline(always)]
    pub fn known_id(&self, index: LocalIndex) -> Option<LocalId> {
        *self.near.get(index.0 as usize)?
    }

    #[inline]
    fn find_or_number(&mut self, index: LocalIndex, values: &mut Values) -> LocalId {
        let id = self.all.next_key();
        if index.0 < ENGINE_LOCAL_LIMIT {
            self.near[index.0 as usize] = Some(id);
        } else if let Some(&known) = self.far.get(&index) {
            return known;
        } else {
            self.far.insert(index, id);
        }
        // Unoptimised code has many runs, and names its locals in order.
        let holds = |rank: &usize| {
            self.runs.get(*rank).is_some_and(|run| run.first <= index.0)
                && self.runs.get(rank + 1).is_none_or(|next| index.0 < next.first)
        };
        let near = [self.latest_run, self.latest_run + 1].into_iter().find(holds);
        self.latest_run = near.unwrap_or_else(|| self.runs.partition_point(|run| run.first <= index.0) - 1);
        let run = self.runs[self.latest_run];
        self.all.push(Local {
            index,
            ty: run.ty,
            rank: run.rank + (index.0 - run.first),
            entry: values.define(Source::Entry, id, BlockId::new(0)),
            needs_init: !self.types[run.ty].is_defaultable(),
            pinned: false,
            is_unsplit: false,
        })
    }
}
