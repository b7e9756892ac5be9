//! The passes in their order, from a decoded body to one whose webs have slots.

use super::assign::{Assigner, common_subexpressions, self_copies};
use super::interface::{Function, Request};
use super::ir::{Body, MAX_HEIGHT_GROWTH, ReachingDefs, Stage};
use super::passes::*;

/// The optional work of one attempt. Each part can add a local, so a retry does less.
#[derive(Clone, Copy)]
pub struct PassSet {
    change_widths: bool,
    extend_live_ranges: bool,
}

impl PassSet {
    pub fn first(request: Request<'_>) -> Self {
        Self { change_widths: !request.keeps_widths, extend_live_ranges: true }
    }

    /// The set to try next, if any. It leaves out something that the last attempt did.
    pub fn fewer(self, pipeline: &Pipeline) -> Option<Self> {
        match self {
            Self { change_widths: true, .. } if pipeline.changed_widths => {
                Some(Self { change_widths: false, ..self })
            }
            Self { extend_live_ranges: true, .. } => {
                Some(Self { extend_live_ranges: false, change_widths: false })
            }
            _ => None,
        }
    }
}

/// Each pass owns its buffers, so that nothing is allocated for each function.
#[derive(Default)]
pub struct Pipeline {
    pub reaching_defs: ReachingDefs,
    ssa: ssa::Ssa,
    waiting_operands: waiting_operands::WaitingOperands,
    releases: releases::Releases,
    redundant_writes: redundant_writes::RedundantWrites,
    copy_propagation: copy_propagation::CopyPropagation,
    dead_code: dead_code::DeadCode,
    constant_propagation: constant_propagation::ConstantPropagation,
    init_writes: init_writes::InitWrites,
    webs: webs::WebBuilder,
    zero_writes: zero_writes::ZeroWrites,
    stackify: stackify::Stackifier,
    widths: widths::Widths,
    shared_casts: shared_casts::SharedCasts,
    supertypes: supertypes::Supertypes,
    pub assigner: Assigner,
    changed_widths: bool,
    has_constant_index: bool,
    common_subexpressions: common_subexpressions::CommonSubexpressions,
}

impl Pipeline {
    /// Calls `after` with the name of each pass that has run.
    #[rustfmt::skip]
    pub fn run(
        &mut self,
        body: &mut Body,
        function: Function<'_>,
        request: Request<'_>,
        set: PassSet,
        after: impl Fn(&'static str, &Body),
    ) {
        /// Lends a pass the parts of the IR that it names.
        macro_rules! pass {
            ($name:literal, |$($part:ident),*| $call:expr) => {{
                let Body { $($part,)* .. } = &mut *body;
                $call;
                after($name, body);
            }};
        }

        self.changed_widths = false;
        self.common_subexpressions.reset();
        self.reaching_defs.compute(&body.locals, &body.values);
        let defs = &self.reaching_defs;
        body.stage = Stage::Ssa;
        pass!("ssa", |code, values, locals, cfg| self.ssa.run(code, values, locals, cfg, defs));
        // These two mark what the other passes must leave alone.
        pass!("waiting-operands", |code, values, locals| self.waiting_operands.run(code, values, locals, defs));
        pass!("releases", |values, locals, code, cfg| self.releases.run(values, locals, code, cfg, defs));
        // These two query `defs`, which is exact only while the writes that it may return are still there.
        pass!("redundant-writes", |code, values, locals, cfg| self.redundant_writes.run(code, values, locals, cfg, defs));
        if set.extend_live_ranges {
            pass!("copy-propagation", |code, values, locals, cfg| self.copy_propagation.run(code, values, locals, cfg, defs));
        }
        // Constants are priced by the uses that remain.
        pass!("dead-code", |code, values, locals| self.dead_code.run_early(code, values, locals));
        pass!("constant-propagation", |code, values, locals| self.constant_propagation.run(code, values, locals));
        // After the last pass that adds a get, and before the writes of non-nullable locals may be deleted.
        pass!("init-writes", |values, code, locals| self.init_writes.run(values, code, locals));
        pass!("late-dead-code", |code, values, locals| self.dead_code.run_late(code, values, locals, self.constant_propagation.replaced()));

        // From here on no pass adds or deletes a phi.
        body.stage = Stage::Webs;
        pass!("webs", |webs, values, locals| self.webs.run(webs, values, locals, &self.init_writes.pairs));
        // Before stackification, which would turn some of these sets into tees.
        pass!("zero-writes", |code, values, webs, locals, cfg| self.zero_writes.run_on_webs(code, values, webs, locals, cfg, set.extend_live_ranges));
        let motion = stackify::Motion { imported_globals: function.imported_globals, may_sink: set.extend_live_ranges };
        // It needs webs, to tell which accesses may pass one another.
        pass!("stackify", |code, values, locals, webs| self.stackify.run(code, values, locals, webs, motion));
        // These count the accesses that stackification left. Widths first, as they cancel casts outright.
        if set.change_widths && !body.code.casts.is_empty() {
            pass!("widths", |code, locals, webs, values| self.changed_widths |= self.widths.run(code, locals, webs, values));
            pass!("shared-casts", |code, values, locals, webs| self.changed_widths |= self.shared_casts.run(code, values, locals, webs));
        }
        // After every pass that can bring a constant to a branch.
        pass!("table-indices", |code, values, locals, webs| self.has_constant_index = !table_indices::run(code, values, locals, webs));
        // After the last pass that adds a tee, since a tee's type bounds its operand's.
        if set.extend_live_ranges {
            pass!("supertypes", |webs, code, values, locals| self.supertypes.run(webs, code, values, locals, function.resources));
        }

        body.stage = Stage::Slots;
        // Sharing adds gets and tees that location ranges cannot place.
        let tracks_locals = !request.tracked.is_empty();
        let shares_expressions = !request.fast && !tracks_locals;
        self.assigner.assign(body, request, tracks_locals || shares_expressions);
        after("assign", body);
        // Before "slot-zero-writes", which must see every write of a slot.
        if shares_expressions {
            pass!("common-subexpressions", |code, values, webs, locals, cfg| self.common_subexpressions.run(code, values, webs, locals, cfg, &self.assigner));
        }
        let writes = self.assigner.lowering.writes.iter().chain(&self.common_subexpressions.writes).copied();
        // Before self-copies go, since a copy counts as a write that a zero may have to follow.
        pass!("slot-zero-writes", |code, values, webs, locals, cfg| self.zero_writes.run_on_slots(code, values, webs, locals, cfg, writes));
        pass!("self-copies", |code, webs, locals| self_copies::run(code, webs, locals, &self.assigner.lowering.copies));
    }

    /// Whether the last run left nothing that an engine would get wrong.
    pub fn suits_engines(&self, body: &Body) -> bool {
        self.stackify.peak_height() <= body.code.input_peak + MAX_HEIGHT_GROWTH
            && !self.waiting_operands.is_exposed
            && !self.has_constant_index
    }

    /// Whether a budget ran out in the last run, so that the result may be larger than it could be.
    pub fn was_coarse(&self) -> bool {
        self.ssa.ran_out || self.assigner.liveness.coarse
    }

    /// The work of the last run, beyond what is linear in the code.
    pub fn steps(&self) -> u64 {
        self.ssa.steps + self.stackify.steps + self.assigner.steps + self.common_subexpressions.steps
    }
}
