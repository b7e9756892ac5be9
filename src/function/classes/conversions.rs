//! Casts a value once, where it is cast in the same way again and again.
//!
//! ```text
//! get x  wrap  ...  get x  wrap  ...  get x  wrap    ─►    get x  wrap  tee t  ...  get t  ...  get t
//! ```
//!
//! A series ends at a write or a call. Beyond that the casts belong to statements that repeat whole, which
//! compress better than they would shrink.

use super::{Cast, DECLARATION_LEN};
use crate::function::body::Body;
use crate::function::code::{Inst, InstId, Kind, WALK_LIMIT};
use crate::function::flow::BlockId;
use crate::function::operators::Op;
use crate::function::values::{Source, Value};
use crate::function::webs::{Start, Web, Webs};
use wasm_regcompact_regalloc::entity::{EntityVec, Lists, entity};
use wasmparser::ValType;

/// Each repeat saves a byte, and the tee costs two.
const FEWEST_REPEATS: usize = 3;

entity! {
    struct SeriesId
}

/// The first of several casts of one value in a row.
#[derive(Clone, Copy)]
struct Series {
    value: Value,
    cast: Cast,
    inst: InstId,
    block: BlockId,
}

#[derive(Default)]
pub(in crate::function) struct Conversions {
    series: EntityVec<SeriesId, Series>,
    latest: EntityVec<Value, Option<SeriesId>>,
    found: Vec<(SeriesId, InstId)>,
    repeats: Lists<SeriesId, InstId>,
}

impl Conversions {
    pub fn share(&mut self, body: &mut Body, webs: &mut Webs) {
        if body.code.casts.len() <= FEWEST_REPEATS {
            return;
        }
        self.find(body);
        self.repeats.group(self.series.len(), self.found.iter().copied());
        for (id, series) in self.series.iter().filter(|&(id, _)| self.repeats[id].len() >= FEWEST_REPEATS) {
            let Body { code, values, locals, .. } = body;
            let ty = if series.cast == Cast::Wrap { ValType::I32 } else { ValType::I64 };
            let is_declared = webs
                .all
                .values()
                .iter()
                .take(WALK_LIMIT)
                .any(|web| locals.types[web.ty] == ty && web.start != Start::Argument);
            if !is_declared && self.repeats[id].len() < FEWEST_REPEATS + DECLARATION_LEN as usize {
                continue;
            }
            let local = values[series.value].local;
            let cast = values.define(Source::Write(code.insts.next_key()), local, series.block);
            code.insert_after(
                series.inst,
                Inst::new(Kind::Tee(cast), Op::LocalTee, (1, 1), code[series.inst].origin),
            );
            let ty = locals.type_id(ty);
            let web = webs.all.push(Web { is_derived: true, ..Web::new(local, ty, Start::Unset) });
            webs.of_value.push(web);
            for &get in &self.repeats[id] {
                code[get].kind = Kind::Get(cast);
                code.delete(code[get].next);
            }
        }
    }

    fn find(&mut self, body: &Body) {
        self.series.clear();
        self.found.clear();
        self.latest.reset(body.values.all.len(), None);
        let mut first_open = self.series.next_key();
        for (id, inst, block) in body.code.iter_with_blocks() {
            if inst.opens_blocks > 0 || matches!(inst.kind, Kind::Ordered | Kind::Call) {
                first_open = self.series.next_key();
            }
            let Some(cast) = Cast::of(inst) else { continue };
            let source = body.code.before(id);
            let (Kind::Get(value) | Kind::Tee(value)) = source.kind else { continue };
            let continues = |&series: &SeriesId| {
                series >= first_open && source.pops == 0 && self.series[series].cast == cast
            };
            match self.latest[value].filter(continues) {
                Some(series) => self.found.push((series, inst.prev)),
                None if body.local_of(value).pinned => {}
                None => self.latest[value] = Some(self.series.push(Series { value, cast, inst: id, block })),
            }
        }
    }
}
