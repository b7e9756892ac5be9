//! Casts a value once, where it is cast in the same way again and again.
//!
//! ```text
//! get x  wrap  ...  get x  wrap  ...  get x  wrap    ─►    get x  wrap  tee t  ...  get t  ...  get t
//! ```
//!
//! A series ends at a write or a call. Casts further apart belong to statements that repeat whole, and
//! sharing them would cost more compressed bytes than it saves. Linear.

use crate::function::ir::binary::DECLARATION_LEN;
use crate::function::ir::{
    BlockId, Cast, Code, Inst, InstId, Kind, Locals, Source, Start, Value, Values, WALK_LIMIT, Webs,
};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, Lists, entity};
use wasmparser::ValType;

/// Each repeat saves a byte, and the tee costs two.
const MIN_REPEATS: usize = 3;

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
pub struct SharedCasts {
    casts_of: EntityVec<Value, usize>,
    series: EntityVec<SeriesId, Series>,
    latest: EntityVec<Value, Option<SeriesId>>,
    found: Vec<(SeriesId, InstId)>,
    repeats: Lists<SeriesId, InstId>,
}

impl SharedCasts {
    /// Returns whether any cast was shared.
    pub fn run(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        locals: &mut Locals,
        webs: &mut Webs,
    ) -> bool {
        if !self.has_repeats(code, values) {
            return false;
        }
        let webs_before = webs.all.len();
        self.find(code, values, locals);
        self.repeats.group(self.series.len(), self.found.iter().copied());
        for (id, series) in self.series.iter().filter(|&(id, _)| self.repeats[id].len() >= MIN_REPEATS) {
            let ty = if series.cast == Cast::Wrap { ValType::I32 } else { ValType::I64 };
            let is_declared = webs
                .all
                .values()
                .iter()
                .take(WALK_LIMIT)
                .any(|web| locals.types[web.ty] == ty && web.start != Start::Argument);
            if !is_declared && self.repeats[id].len() < MIN_REPEATS + DECLARATION_LEN as usize {
                continue;
            }
            let local = values[series.value].local;
            let cast = values.define(Source::Write(code.insts.next_key()), local, series.block);
            code.insert_after(series.inst, Inst::tee(cast, code[series.inst].origin));
            webs.add_derived(cast, local, locals.type_id(ty));
            let repeats = self.repeats[id].len() as u32;
            values[series.value].reads -= repeats;
            values[cast].reads = repeats;
            for &get in &self.repeats[id] {
                code[get].kind = Kind::Get(cast);
                code.delete(code[get].next);
            }
        }
        webs.all.len() > webs_before
    }

    /// Whether any value is read and cast often enough, which takes no walk over the code.
    fn has_repeats(&mut self, code: &Code, values: &Values) -> bool {
        if code.casts.len() <= MIN_REPEATS {
            return false;
        }
        self.casts_of.reset(values.all.len(), 0);
        let inserted = (code.decoded..code.insts.len()).map(InstId::new);
        let casts = code.casts.iter().copied().chain(inserted).filter(|&id| code[id].kind == Kind::Pure);
        casts.filter_map(|id| code.before(id).kind.accessed()).any(|value| {
            self.casts_of[value] += 1;
            self.casts_of[value] > MIN_REPEATS
        })
    }

    fn find(&mut self, code: &Code, values: &Values, locals: &Locals) {
        self.series.clear();
        self.found.clear();
        self.latest.reset(values.all.len(), None);
        let mut first_open = self.series.next_key();
        for (id, inst, block) in code.iter_with_blocks() {
            if inst.opens_blocks > 0 || matches!(inst.kind, Kind::Ordered | Kind::Call) {
                first_open = self.series.next_key();
            }
            let Some(cast) = Cast::of(inst).filter(|_| !code.waits(id)) else { continue };
            let source = code.before(id);
            let (Kind::Get(value) | Kind::Tee(value)) = source.kind else { continue };
            let continues = |&series: &SeriesId| {
                series >= first_open && source.pops == 0 && self.series[series].cast == cast
            };
            match self.latest[value].filter(continues) {
                Some(series) => self.found.push((series, inst.prev)),
                None if locals.of(values, value).pinned => {}
                None => self.latest[value] = Some(self.series.push(Series { value, cast, inst: id, block })),
            }
        }
    }
}
