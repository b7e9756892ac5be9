//! Decides what may move past what, from the last time that each kind of effect was seen.
//!
//! Control, calls and writes keep their order. Reads may pass one another if they can only trap alike.
//! A write of a local passes anything but an access of its web and a branch, since a trap ends the
//! function. The clock only ever errs towards "later", which forbids a move and never allows one.

use crate::function::body::Body;
use crate::function::code::{FrameKind, GlobalIndex, Inst, Kind, Trap};
use crate::function::webs::{WebId, Webs};
use wasm_regcompact_regalloc::entity::EntityVec;

/// When an instruction was passed. There is a spare moment before each, for what moves up to there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Time(u32);

impl Time {
    pub fn next(self) -> Self {
        Self(self.0 + 2)
    }

    pub fn just_before(self) -> Self {
        Self(self.0 - 1)
    }
}

/// Globals whose indices differ by a multiple of this share a clock.
const GLOBAL_CLOCKS: usize = 32;

#[derive(Clone, Copy, Default)]
struct Accesses {
    read: Time,
    write: Time,
}

#[derive(Default)]
struct Latest {
    globals: [Accesses; GLOBAL_CLOCKS],
    any_global: Accesses,
    size: Time,
    traps: [Time; 3],
    /// Calls too.
    ordered: Time,
    call: Time,
    loop_start: Time,
    /// Anything after which control may be elsewhere, or have another handler.
    control: Time,
    /// Anything before which control may have been elsewhere.
    join: Time,
    any_local_write: Time,
    initialising_write: Time,
    pinned_write: Time,
}

#[derive(Default)]
pub(super) struct Clock {
    webs: EntityVec<WebId, Accesses>,
    latest: Latest,
    imported_globals: u32,
}

impl Clock {
    /// A host may bind two imports to one global, so all imports share a clock.
    fn clock_of(&self, global: GlobalIndex) -> usize {
        (global.0 + 1).saturating_sub(self.imported_globals) as usize % GLOBAL_CLOCKS
    }

    pub fn latest_call_or_loop(&self) -> Time {
        self.latest.call.max(self.latest.loop_start)
    }

    pub fn reset(&mut self, webs: &Webs, imported_globals: u32) {
        self.imported_globals = imported_globals;
        self.webs.reset(webs.all.len(), Accesses::default());
        self.latest = Latest::default();
    }

    #[inline]
    pub fn record_read(&mut self, web: WebId, now: Time) {
        self.webs[web].read = now;
    }

    #[inline(always)]
    pub fn record(&mut self, body: &Body, webs: &Webs, inst: &Inst, now: Time) {
        let latest = &mut self.latest;
        match inst.kind {
            Kind::Const | Kind::Pure | Kind::Drop(_) | Kind::Deleted => {}
            Kind::Get(value) => self.record_read(webs.of_value[value], now),
            Kind::Set(value) | Kind::Tee(value) => {
                (self.webs[webs.of_value[value]].write, latest.any_local_write) = (now, now);
                let local = body.local_of(value);
                if local.needs_init {
                    latest.initialising_write = now;
                }
                if local.pinned {
                    latest.pinned_write = now;
                }
            }
            Kind::GlobalGet(global) => {
                latest.any_global.read = now;
                self.latest.globals[self.clock_of(global)].read = now;
            }
            Kind::GlobalSet(global) => {
                latest.any_global.write = now;
                self.latest.globals[self.clock_of(global)].write = now;
            }
            Kind::Size => latest.size = now,
            Kind::Read(trap) => latest.traps[trap as usize] = now,
            Kind::Ordered => latest.ordered = now,
            Kind::Call => {
                (latest.ordered, latest.call) = (now, now);
                if inst.opens_blocks > 0 {
                    latest.control = now;
                }
            }
            Kind::Open(frame) => match body.code.frames[frame].kind {
                FrameKind::Block => {}
                FrameKind::Loop => (latest.control, latest.join, latest.loop_start) = (now, now, now),
                _ => latest.control = now,
            },
            Kind::Arm(_) | Kind::Close(_) => (latest.control, latest.join) = (now, now),
            Kind::Br(_)
            | Kind::BrIf(_)
            | Kind::BrOn(_)
            | Kind::BrTable(_)
            | Kind::Rethrow(_)
            | Kind::Exit => {
                latest.control = now;
            }
        }
    }

    /// Whether `inst` may move down past all that came after `since`. `same_arm` says that it stays
    /// directly in the arm that it is in, and so in the scope of the same writes.
    #[inline]
    pub fn may_sink(&self, body: &Body, webs: &Webs, inst: &Inst, since: Time, same_arm: bool) -> bool {
        let latest = &self.latest;
        let effects = latest.ordered.max(latest.any_global.write).max(latest.control);
        let all_traps = latest.traps[0].max(latest.traps[1]).max(latest.traps[2]);
        let ordered = effects.max(all_traps).max(latest.size);
        let obstacle = match inst.kind {
            Kind::Const | Kind::Pure | Kind::Drop(_) => Time::default(),
            Kind::Get(value) | Kind::Set(value) | Kind::Tee(value) => {
                let (local, web) = (body.local_of(value), self.webs[webs.of_value[value]]);
                match inst.kind {
                    _ if local.needs_init && !same_arm => return false,
                    Kind::Get(_) => web.write,
                    _ if local.pinned || body.values[value].is_kept => return false,
                    _ => web.write.max(web.read).max(latest.control),
                }
            }
            Kind::GlobalGet(global) => {
                latest.globals[self.clock_of(global)].write.max(latest.call).max(latest.join)
            }
            Kind::GlobalSet(global) => ordered.max(latest.globals[self.clock_of(global)].read),
            Kind::Size => latest.ordered.max(latest.join),
            Kind::Read(Trap::Distinct) => effects.max(all_traps),
            Kind::Read(trap) => {
                let other = if trap == Trap::Null { Trap::OutOfBounds } else { Trap::Null };
                effects.max(latest.traps[other as usize]).max(latest.traps[Trap::Distinct as usize])
            }
            Kind::Ordered => ordered,
            // A handler sees the locals as they are at the call.
            Kind::Call if inst.opens_blocks > 0 => {
                ordered.max(latest.any_global.read).max(latest.any_local_write)
            }
            Kind::Call => ordered.max(latest.any_global.read),
            _ => return false,
        };
        // A debugger reads a pinned local at any instruction, so none may pass a write of it.
        obstacle.max(latest.pinned_write) <= since
    }

    /// Whether `inst` may move up, within its arm, past all that came from `until` on.
    #[inline]
    pub fn may_rise(&self, webs: &Webs, inst: &Inst, until: Time) -> bool {
        let latest = &self.latest;
        let obstacle = match inst.kind {
            Kind::Const | Kind::Pure if inst.pushes == 1 => Time::default(),
            Kind::Get(value) => self.webs[webs.of_value[value]].write,
            Kind::GlobalGet(global) => {
                latest.globals[self.clock_of(global)].write.max(latest.call).max(latest.join)
            }
            _ => return false,
        };

        obstacle.max(latest.pinned_write) < until
    }

    pub fn is_unread_since(&self, web: WebId, since: Time) -> bool {
        self.webs[web].read <= since
    }

    pub fn is_straight_since(&self, since: Time) -> bool {
        self.latest.control <= since
    }

    /// Whether a block may open at `until` instead of now, which ends the scope of writes since sooner.
    pub fn may_enclose(&self, until: Time) -> bool {
        self.latest.initialising_write.max(self.latest.pinned_write) < until
    }
}
