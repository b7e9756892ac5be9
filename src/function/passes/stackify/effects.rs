//! Decides what may move past what, from the last position of each kind of effect.
//!
//! Control, calls, writes and all that may trap keep their order.
//! A write of a local passes anything but an access of its web and a branch, since a trap ends the
//! function. A recorded position may be too late, which can only forbid a move. docs/effects.md has the
//! state that each operator reads and writes, and what may alias.

use super::Ir;
use crate::function::ir::{FrameKind, GlobalIndex, Inst, Kind, Value, WebId, Webs};
use wasm_regcompact_regalloc::entity::EntityVec;

/// The place of an instruction in the forward pass. The odd number before each is for code hoisted there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(u32);

impl Position {
    pub fn next(self) -> Self {
        Self(self.0 + 2)
    }

    pub fn just_before(self) -> Self {
        Self(self.0 - 1)
    }
}

/// Globals are tracked in this many alias classes, by their index modulo this.
const GLOBAL_CLASSES: usize = 32;

#[derive(Clone, Copy, Default)]
struct Accesses {
    read: Position,
    write: Position,
}

#[derive(Default)]
struct Latest {
    globals: [Accesses; GLOBAL_CLASSES],
    any_global: Accesses,
    size: Position,
    /// A load or a check.
    trap: Position,
    /// An ordered instruction or a call.
    ordered: Position,
    call: Position,
    /// An instruction after which control may be elsewhere, or have another handler.
    control: Position,
    /// An instruction that control may reach from elsewhere.
    join: Position,
    any_local_write: Position,
    initialising_write: Position,
    pinned_write: Position,
}

#[derive(Default)]
pub struct LastEffects {
    webs: EntityVec<WebId, Accesses>,
    latest: Latest,
    imported_globals: u32,
}

impl LastEffects {
    /// A host may bind two imports to one global, so all imports are in one class.
    fn global_class(&self, global: GlobalIndex) -> usize {
        (global.0 + 1).saturating_sub(self.imported_globals) as usize % GLOBAL_CLASSES
    }

    pub fn latest_call(&self) -> Position {
        self.latest.call
    }

    pub fn reset(&mut self, webs: &Webs, imported_globals: u32) {
        self.imported_globals = imported_globals;
        self.webs.reset(webs.all.len(), Accesses::default());
        self.latest = Latest::default();
    }

    #[inline]
    pub fn record_read(&mut self, web: WebId, now: Position) {
        self.webs[web].read = now;
    }

    #[inline(always)]
    pub(super) fn record_write(&mut self, ir: &Ir<'_>, value: Value, now: Position) {
        (self.webs[ir.webs.of_value[value]].write, self.latest.any_local_write) = (now, now);
        let local = ir.local_of(value);
        if local.needs_init {
            self.latest.initialising_write = now;
        }
        if local.pinned {
            self.latest.pinned_write = now;
        }
    }

    #[inline(always)]
    pub fn record_trap(&mut self, now: Position) {
        self.latest.trap = now;
    }

    #[inline(always)]
    pub fn record_ordered(&mut self, now: Position) {
        self.latest.ordered = now;
    }

    #[inline(always)]
    pub fn record_control(&mut self, now: Position) {
        self.latest.control = now;
    }

    #[inline(always)]
    pub(super) fn record(&mut self, ir: &Ir<'_>, inst: &Inst, now: Position) {
        let latest = &mut self.latest;
        match inst.kind {
            Kind::Const | Kind::Pure | Kind::Drop(_) | Kind::Deleted => {}
            Kind::Get(value) => self.record_read(ir.webs.of_value[value], now),
            Kind::Set(value) | Kind::Tee(value) => self.record_write(ir, value, now),
            Kind::GlobalGet(global) => {
                latest.any_global.read = now;
                self.latest.globals[self.global_class(global)].read = now;
            }
            Kind::GlobalSet(global) => {
                latest.any_global.write = now;
                self.latest.globals[self.global_class(global)].write = now;
            }
            Kind::Size => latest.size = now,
            Kind::Load | Kind::Check => self.record_trap(now),
            Kind::Ordered => self.record_ordered(now),
            Kind::Call => {
                (latest.ordered, latest.call) = (now, now);
                if inst.opens_blocks > 0 {
                    latest.control = now;
                }
            }
            Kind::Open(frame) => match ir.code.frames[frame].kind {
                FrameKind::Block => {}
                FrameKind::Loop => (latest.control, latest.join) = (now, now),
                _ => latest.control = now,
            },
            Kind::Arm(_) | Kind::Close(_) => (latest.control, latest.join) = (now, now),
            Kind::Br(_)
            | Kind::BrIf(_)
            | Kind::BrOn(_)
            | Kind::BrTable(_)
            | Kind::Rethrow(_)
            | Kind::Exit => self.record_control(now),
        }
    }

    /// Whether `inst` may move down past all that came after `since`. `same_arm` says that it stays
    /// directly in the arm that it is in, and so in the scope of the same writes.
    #[inline]
    pub(super) fn may_sink(&self, ir: &Ir<'_>, inst: &Inst, since: Position, same_arm: bool) -> bool {
        let latest = &self.latest;
        let effects = latest.ordered.max(latest.any_global.write).max(latest.control).max(latest.trap);
        let ordered = effects.max(latest.size);
        let last_conflict = match inst.kind {
            Kind::Const | Kind::Pure | Kind::Drop(_) => Position::default(),
            Kind::Get(value) | Kind::Set(value) | Kind::Tee(value) => {
                let (local, web) = (ir.local_of(value), self.webs[ir.webs.of_value[value]]);
                match inst.kind {
                    _ if local.needs_init && !same_arm => return false,
                    Kind::Get(_) => web.write,
                    _ if local.pinned => return false,
                    _ if ir.values[value].releases => {
                        web.write.max(web.read).max(latest.control).max(latest.call)
                    }
                    _ => web.write.max(web.read).max(latest.control),
                }
            }
            Kind::GlobalGet(global) => {
                latest.globals[self.global_class(global)].write.max(latest.call).max(latest.join)
            }
            Kind::GlobalSet(global) => ordered.max(latest.globals[self.global_class(global)].read),
            Kind::Size => latest.ordered.max(latest.join),
            Kind::Load | Kind::Check => effects,
            Kind::Ordered => ordered,
            // A handler sees the locals as they are at the call.
            Kind::Call if inst.opens_blocks > 0 => {
                ordered.max(latest.any_global.read).max(latest.any_local_write)
            }
            Kind::Call => ordered.max(latest.any_global.read),
            _ => return false,
        };
        // A debugger reads a pinned local at any instruction, so none may pass a write of it.
        last_conflict.max(latest.pinned_write) <= since
    }

    /// Whether `inst` may move up, within its arm, past all that came from `until` on.
    #[inline]
    pub(super) fn may_hoist(&self, ir: &Ir<'_>, inst: &Inst, until: Position) -> bool {
        let latest = &self.latest;
        let last_conflict = match inst.kind {
            Kind::Const | Kind::Pure if inst.pushes == 1 => Position::default(),
            Kind::Get(value) => self.webs[ir.webs.of_value[value]].write,
            Kind::GlobalGet(global) => {
                latest.globals[self.global_class(global)].write.max(latest.call).max(latest.join)
            }
            _ => return false,
        };

        last_conflict.max(latest.pinned_write) < until
    }

    pub fn is_unread_since(&self, web: WebId, since: Position) -> bool {
        self.webs[web].read <= since
    }

    pub fn is_straight_since(&self, since: Position) -> bool {
        self.latest.control <= since
    }

    /// Whether a block may open at `until` instead of here. The writes in between would then go out of scope
    /// at its end.
    pub fn may_enclose(&self, until: Position) -> bool {
        self.latest.initialising_write.max(self.latest.pinned_write) < until
    }
}
