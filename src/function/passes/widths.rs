//! Keeps an i64 in an i32, or an i32 in an i64, where that cancels more casts than it needs.
//!
//! ```text
//! set x:i32  get x  extend_u  get x  extend_u    ─►    extend_u  set x:i64  get x  get x
//! ```
//!
//! Linear.

use crate::function::ir::binary::{self, DECLARATION_LEN};
use crate::function::ir::{
    Cast, Code, Inst, InstId, Kind, Locals, Op, Source, Start, TypeId, Values, WebId, Webs,
};
use wasm_encoder::Encode;
use wasm_regcompact_regalloc::entity::{EntityVec, Lists};
use wasmparser::ValType;

/// A way to keep a value in a slot of the other width.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// An i64 whose high half is never read.
    LowHalf,
    /// An i64 that is always this extension of its low half.
    Unextended(Cast),
    /// An i32, kept extended in this way.
    Extended(Cast),
    /// An i32, kept in an i64 whose high half means nothing.
    Unwrapped,
}

const NARROW: [Form; 3] =
    [Form::LowHalf, Form::Unextended(Cast::ExtendUnsigned), Form::Unextended(Cast::ExtendSigned)];
const WIDE: [Form; 3] =
    [Form::Unwrapped, Form::Extended(Cast::ExtendUnsigned), Form::Extended(Cast::ExtendSigned)];

impl Form {
    /// The cast on the way into the slot, and the cast on the way out.
    fn casts(self) -> (Cast, Cast) {
        match self {
            Self::LowHalf => (Cast::Wrap, Cast::ExtendUnsigned),
            Self::Unextended(extend) => (Cast::Wrap, extend),
            Self::Extended(extend) => (extend, Cast::Wrap),
            Self::Unwrapped => (Cast::ExtendUnsigned, Cast::Wrap),
        }
    }

    /// Whether the cast `made_by` before a write cancels the cast into the slot.
    fn cancels_before(self, made_by: Option<Cast>) -> bool {
        match self {
            Self::LowHalf => made_by.is_some_and(|cast| cast != Cast::Wrap),
            Self::Unextended(extend) => made_by == Some(extend),
            Self::Extended(_) => false,
            Self::Unwrapped => made_by == Some(Cast::Wrap),
        }
    }

    /// Whether the cast `used_by` after a read cancels the cast out of the slot.
    fn cancels_after(self, used_by: Option<Cast>) -> bool {
        match self {
            Self::LowHalf | Self::Unextended(_) => used_by == Some(Cast::Wrap),
            Self::Extended(extend) => used_by == Some(extend),
            Self::Unwrapped => false,
        }
    }

    /// The bytes that it saves at one access. None if the access rules it out.
    fn gain(self, code: &Code, access: InstId) -> Option<i32> {
        if code.waits(access) {
            return None;
        }
        let (into, out_of) = self.casts();
        let mut gain = 0;
        if code[access].pops > 0 {
            let maker = code.before(access);
            let constant = code.integer(maker);
            gain += match constant {
                _ if self.cancels_before(Cast::of(maker)) => 1,
                _ if matches!(self, Self::Unextended(_))
                    && constant.is_none_or(|it| out_of.apply(it) != it) =>
                {
                    return None;
                }
                Some(constant) => i32::from(maker.len) - constant_bytes(into, constant).len() as i32,
                None => -1,
            };
        }
        if code[access].pushes > 0 {
            gain += match self.cancels_after(Cast::of(code.after(access))) {
                true => 1,
                false if self == Self::LowHalf => return None,
                false => -1,
            };
        }
        Some(gain)
    }

    fn apply(self, code: &mut Code, access: InstId) {
        let (into, out_of) = self.casts();
        if code[access].pops > 0 {
            let maker = code[access].prev;
            if self.cancels_before(Cast::of(&code[maker])) {
                code.delete(maker);
            } else if let Some(constant) = code.integer(&code[maker]) {
                let op = if into == Cast::Wrap { Op::I32Const } else { Op::I64Const };
                code[maker] = code.with_encoding(Inst { op, ..code[maker] }, &constant_bytes(into, constant));
            } else {
                let cast = into.inst(code, access);
                code.insert_before(access, cast);
            }
        }
        if code[access].pushes > 0 {
            if self.cancels_after(Cast::of(code.after(access))) {
                code.delete(code[access].next);
            } else {
                let cast = out_of.inst(code, access);
                code.insert_after(access, cast);
            }
        }
    }
}

fn constant_bytes(cast: Cast, value: i64) -> Vec<u8> {
    let mut bytes = vec![if cast == Cast::Wrap { binary::I32_CONST } else { binary::I64_CONST }];
    cast.apply(value).encode(&mut bytes);
    bytes
}

#[derive(Default)]
pub struct Widths {
    is_candidate: EntityVec<WebId, bool>,
    is_accessed: EntityVec<WebId, bool>,
    found: Vec<(WebId, InstId)>,
    accesses: Lists<WebId, InstId>,
    /// How many webs of each type need a declared slot.
    population: EntityVec<TypeId, u32>,
}

impl Widths {
    /// Marks the webs that a cast reads or writes, and returns whether there are any.
    fn find_candidates(&mut self, code: &Code, values: &Values, locals: &Locals, webs: &Webs) -> bool {
        self.is_candidate.reset(webs.all.len(), false);
        let mut any = false;
        for cast in code.casts.iter().map(|&id| &code[id]).filter(|cast| cast.kind != Kind::Deleted) {
            let (before, after) = (code[cast.prev].kind, code[cast.next].kind);
            let read = if let Kind::Get(value) | Kind::Tee(value) = before { Some(value) } else { None };
            let written = if let Kind::Set(value) | Kind::Tee(value) = after { Some(value) } else { None };
            for value in read.into_iter().chain(written) {
                let web = webs.of_value[value];
                if webs.all[web].start != Start::Argument && !locals.of(values, value).pinned {
                    (self.is_candidate[web], any) = (true, true);
                }
            }
        }
        any
    }

    /// Returns whether any web changed its type.
    pub fn run(&mut self, code: &mut Code, locals: &mut Locals, webs: &mut Webs, values: &Values) -> bool {
        if !self.find_candidates(code, values, locals, webs) {
            return false;
        }
        let (narrow, wide) = (locals.type_id(ValType::I32), locals.type_id(ValType::I64));
        self.found.clear();
        self.is_accessed.reset(webs.all.len(), false);
        let writes = values.all.values().iter().filter_map(|definition| match definition.source {
            Source::Write(write) => Some(write),
            _ => None,
        });
        for access in values.reads.values().iter().map(|read| read.place.inst).chain(writes) {
            let Some(web) = code[access].kind.accessed().map(|value| webs.of_value[value]) else { continue };
            self.is_accessed[web] = true;
            if self.is_candidate[web] {
                self.found.push((web, access));
            }
        }
        self.accesses.group(webs.all.len(), self.found.iter().copied());
        self.population.reset(locals.types.len(), 0);
        for (id, web) in webs.all.iter() {
            self.population[web.ty] += u32::from(web.start != Start::Argument && self.is_accessed[id]);
        }
        let mut changed = false;
        for id in webs.all.keys() {
            let (web, accesses) = (webs[id], &self.accesses[id]);
            let (forms, other) = if web.ty == wide { (NARROW, narrow) } else { (WIDE, wide) };

            if !self.is_candidate[id] {
                continue;
            }
            let gain_of = |form: Form| {
                Some((accesses.iter().map(|&access| form.gain(code, access)).sum::<Option<i32>>()?, form))
            };
            let Some((gain, form)) = forms.into_iter().filter_map(gain_of).max_by_key(|&(gain, _)| gain)
            else {
                continue;
            };
            let declarations =
                i32::from(self.population[web.ty] == 1) - i32::from(self.population[other] == 0);
            if gain >= 0 && gain + DECLARATION_LEN * declarations > 0 {
                accesses.iter().for_each(|&access| form.apply(code, access));
                webs.all[id].ty = other;
                self.population[web.ty] -= 1;
                self.population[other] += 1;
                changed = true;
            }
        }
        changed
    }
}
