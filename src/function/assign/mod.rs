//! Gives each web a slot: builds the register allocator's problem, colours it, and numbers the registers.
//!
//! ```text
//! set a  get a  set b  get b    ─►    a and b in slot 1
//! ```
//!
//! Copies are coalesced first. The cost is near-linear, under the allocator's budgets.

pub mod common_subexpressions;
mod context_hash;
mod free_slots;
mod layout;
pub mod lifetimes;
mod lower;
pub mod self_copies;

use super::Request;
use super::ir::{Body, Webs};
use crate::common::index::SlotIndex;
use crate::regalloc::ReuseOrder;
pub use layout::Layout;
pub use lower::Lowering;
use wasm_regcompact_regalloc::engine::{
    Assignment, Bundles, ClassId, Coalescer, Colourer, Liveness, Scanner,
};
use wasm_regcompact_regalloc::entity::Entity;

#[derive(Default)]
pub struct Assigner {
    pub steps: u64,
    pub lowering: Lowering,
    pub liveness: Liveness,
    pub layout: Layout,
    bundles: Bundles,
    coalescer: Coalescer,
    colourer: Colourer,
    scanner: Scanner,
    assignment: Assignment,
    input_layout: Layout,
}

impl Assigner {
    /// `note_points` fills [`Lowering::point_before`].
    pub fn assign(&mut self, body: &mut Body, request: Request<'_>, note_points: bool) {
        let scan = request.scan;
        self.lowering.lower(body, note_points, scan.is_none());
        if !note_points && self.lowering.only_reads_parameters() {
            return self.keep_parameters(&mut body.webs);
        }
        self.liveness.compute(&self.lowering.problem);
        self.coalescer.run(&self.lowering.problem, &self.liveness, &mut self.bundles);
        self.steps = self.liveness.steps + self.coalescer.steps;
        if !scan.is_some_and(|reuse| self.scan(body, reuse)) {
            self.colourer.favours_short_lives = true;
            self.colourer.colour(&self.bundles, &mut self.assignment);
            self.steps += self.colourer.steps;
            self.layout.arrange(&body.locals, &self.lowering, &self.bundles, &self.assignment);
            if scan.is_none() {
                self.try_input_allocation(body, request.keeps_allocation);
            }
        }
        self.record_slots(&mut body.webs);
    }

    /// The short way for a function that needs no slot of its own, as many small ones do by now.
    fn keep_parameters(&mut self, webs: &mut Webs) {
        for (web, var) in webs.all.values_mut().iter_mut().zip(self.lowering.var_of.values()) {
            web.slot = var.map(|var| SlotIndex(var.index() as u32));
        }
        self.layout.declarations.clear();
        self.bundles.pressure.clear();
        (self.layout.declared, self.liveness.coarse, self.steps) = (0, false, 0);
    }

    /// Returns whether the result is usable. The scan leaves the holes in a live range unused, so it can
    /// need more locals than the input had.
    fn scan(&mut self, body: &Body, reuse: ReuseOrder) -> bool {
        self.bundles.all.values_mut().iter_mut().for_each(|bundle| bundle.needs.hint = None);
        self.scanner.scan(&self.bundles, reuse, &mut self.assignment);
        self.steps += self.scanner.steps;
        self.layout.arrange(&body.locals, &self.lowering, &self.bundles, &self.assignment);
        self.layout.declared <= body.locals.declared()
    }

    /// Where the colouring took more slots than the pressure, the input's own allocation may take fewer. If
    /// it `is_preferred`, it is taken unless it is worse.
    fn try_input_allocation(&mut self, body: &Body, is_preferred: bool) {
        let coloured = self.layout.declared;
        if !is_preferred && (coloured <= self.lower_bound() || body.locals.declared() > 2 * coloured) {
            return;
        }
        self.colourer.follow_hints(&self.bundles, &mut self.assignment);
        self.steps += self.colourer.steps;
        self.input_layout.arrange(&body.locals, &self.lowering, &self.bundles, &self.assignment);
        let order = (self.input_layout.declared, self.input_layout.cost).cmp(&(coloured, self.layout.cost));
        if order.is_lt() || order.is_eq() && is_preferred {
            std::mem::swap(&mut self.layout, &mut self.input_layout);
        }
    }

    fn record_slots(&self, webs: &mut Webs) {
        for (web, var) in webs.all.values_mut().iter_mut().zip(self.lowering.var_of.values()) {
            web.slot = var.map(|var| self.layout.slots[self.bundles.of_var[var]]);
        }
    }

    /// The peak pressure that the parameters cannot hold, summed over the classes.
    pub fn lower_bound(&self) -> u32 {
        let beyond_params =
            |(class, &peak): (ClassId, &u32)| peak.saturating_sub(self.lowering.classes[class].params);
        self.bundles.pressure.iter().map(beyond_params).sum()
    }
}
