//! Puts a constant back into a local if it has become the index of a `br_table`.
//!
//! ```text
//! i32.const 1  br_table    ─►    i32.const 1  set t  get t  br_table
//! ```
//!
//! An optimising compiler folds such a branch, so engines are not tested on it. One bounded walk for each table.

use crate::function::ir::{Code, Inst, InstId, Kind, LocalId, Locals, Place, Source, Values, Webs};
use wasm_regcompact_regalloc::entity::Entity;
use wasmparser::ValType;

/// Returns false if a constant had to stay, as the function has no local.
pub fn run(code: &mut Code, values: &mut Values, locals: &mut Locals, webs: &mut Webs) -> bool {
    for table in code.tables.keys() {
        let Place { inst: branch, block } = code.tables[table].branch;
        if !has_new_constant(code, branch) {
            continue;
        }
        if locals.all.values().is_empty() {
            return false;
        }
        // A derived web may name any local.
        let (local, origin) = (LocalId::new(0), code[branch].origin);
        let index = values.define(Source::Write(code.insts.next_key()), local, block);
        code.insert_before(branch, Inst::set(index, origin));
        code.insert_before(branch, Inst::get(index, origin));
        values[index].reads = 1;
        webs.add_derived(index, local, locals.type_id(ValType::I32));
    }
    true
}

/// Whether the index is a constant, perhaps through tees, that did not stand directly before `branch` in the input.
fn has_new_constant(code: &Code, branch: InstId) -> bool {
    let mut producers = std::iter::successors(code.producer(branch), |&tee| code.producer(tee));
    producers.find(|&id| !matches!(code[id].kind, Kind::Tee(_))).is_some_and(|id| {
        let Inst { kind, start, len, origin, .. } = code[id];
        kind == Kind::Const && (start, start + u32::from(len)) != (origin.0, code[branch].origin.0)
    })
}
