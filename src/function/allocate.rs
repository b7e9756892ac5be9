//! Puts the webs to the register allocator, and deletes the copies that it coalesces.
//!
//! ```text
//! get a  set b    ─►    nothing, once a and b share a slot
//! ```
//!
//! Each type is a class, and so is each pinned local. A parameter is a fixed register that is free once
//! its argument is dead. The arguments are read after the default zeros are written, so that no web which
//! starts as zero takes a parameter's slot. Lowering is linear; see `regalloc::engine` for the rest.

use super::body::Body;
use super::code::{InstId, Kind};
use super::flow::BlockId;
use super::layout::{Class, Layout};
use super::likeness::Window;
use super::locals::LocalId;
use super::values::Value;
use super::webs::{Start, WebId, Webs};
use super::wire::ACCESS_LEN;
use crate::index::SlotIndex;
use crate::regalloc::ReuseOrder;
use wasm_regcompact_regalloc::engine::{
    self, Assignment, Bundles, ClassId, Coalescer, Colourer, Liveness, Point, Problem, Reg, Scanner, Var,
    Variable,
};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};

#[derive(Default)]
pub(super) struct Allocator {
    pub steps: u64,
    pub layout: Layout,
    pub liveness: Liveness,
    /// None for a web whose accesses have all gone.
    pub var_of: EntityVec<WebId, Option<Var>>,
    /// The last point before each instruction, if `allocate` was asked for it.
    pub point_before: EntityVec<InstId, Point>,
    problem: Problem,
    classes: EntityVec<ClassId, Class>,
    /// The register of each parameter, in order.
    params: Vec<(ClassId, Reg)>,
    copies: Vec<InstId>,
    bundles: Bundles,
    coalescer: Coalescer,
    colourer: Colourer,
    scanner: Scanner,
    assignment: Assignment,
    rival_layout: Layout,
}

impl Allocator {
    pub fn allocate(
        &mut self,
        body: &Body,
        webs: &Webs,
        reservations: &[(InstId, WebId)],
        scan: Option<ReuseOrder>,
        note_points: bool,
    ) {
        self.lower(body, webs, reservations, note_points, scan.is_none());
        self.liveness.compute(&self.problem);
        self.coalescer.run(&self.problem, &self.liveness, &mut self.bundles);
        self.steps = self.liveness.steps + self.coalescer.steps;
        if let Some(reuse) = scan {
            self.bundles.all.values_mut().iter_mut().for_each(|bundle| bundle.needs.hint = None);
            self.scanner.scan(&self.bundles, reuse, &mut self.assignment);
            self.steps += self.scanner.steps;
            self.layout.arrange(&body.locals, &self.classes, &self.params, &self.bundles, &self.assignment);
            // The scan leaves the holes in a life unused, so it can need more locals than the input had.
            if self.layout.declared <= body.locals.declared() {
                return;
            }
        }
        self.colourer.favours_short_lives = true;
        self.colourer.colour(&self.bundles, &mut self.assignment);
        self.steps += self.colourer.steps;
        self.layout.arrange(&body.locals, &self.classes, &self.params, &self.bundles, &self.assignment);
        if scan.is_none() {
            self.consider_own_allocation(body);
        }
    }

    /// Where the colouring took more slots than the pressure, the input's own allocation may take fewer.
    fn consider_own_allocation(&mut self, body: &Body) {
        let ours = self.layout.declared;
        if ours <= self.lower_bound() || body.locals.declared() > 2 * ours {
            return;
        }
        self.colourer.follow_hints(&self.bundles, &mut self.assignment);
        self.steps += self.colourer.steps;
        self.rival_layout.arrange(&body.locals, &self.classes, &self.params, &self.bundles, &self.assignment);
        if (self.rival_layout.declared, self.rival_layout.cost) < (ours, self.layout.cost) {
            std::mem::swap(&mut self.layout, &mut self.rival_layout);
        }
    }

    #[inline]
    pub fn slot(&self, webs: &Webs, value: Value) -> SlotIndex {
        self.slot_of_web(webs.of_value[value]).expect("a web that is accessed has a variable")
    }

    #[inline]
    pub fn slot_of_web(&self, web: WebId) -> Option<SlotIndex> {
        self.var_of[web].map(|var| self.layout.slots[self.bundles.of_var[var]])
    }

    /// The peak pressure that the parameters cannot hold, summed over the classes.
    pub fn lower_bound(&self) -> u32 {
        let beyond_params = |(class, &peak): (ClassId, &u32)| peak.saturating_sub(self.classes[class].params);
        self.bundles.pressure.iter().map(beyond_params).sum()
    }

    fn lower(
        &mut self,
        body: &Body,
        webs: &Webs,
        mut reservations: &[(InstId, WebId)],
        note_points: bool,
        note_likenesses: bool,
    ) {
        self.problem.clear();
        self.copies.clear();
        self.var_of.reset(webs.all.len(), None);
        self.point_before.reset(if note_points { body.code.insts.len() } else { 0 }, Point::new(0));
        self.problem.start_block();
        self.lower_entry(body, webs);
        let mut on_top = None;
        let mut window = Window::default();
        for (id, inst) in body.code.iter() {
            if note_points {
                self.point_before[id] = Point::new(self.problem.accesses.len() - 1);
            }
            while let [(place, web), rest @ ..] = reservations
                && *place == id
            {
                self.problem.read(self.var_of[*web].expect("the access that waits came before"));
                reservations = rest;
            }
            let source = on_top.take();
            let accessed = match inst.kind {
                Kind::Get(value) => {
                    let var = self.access(body, webs, value);
                    self.problem.read(var);
                    on_top = Some(var);
                    Some(var)
                }
                Kind::Set(value) | Kind::Tee(value) => {
                    let (var, is_tee) = (self.access(body, webs, value), inst.pushes > 0);
                    if let Some(source) = source {
                        let both_go = !is_tee && body.code[inst.prev].pops == 0;
                        self.problem.copy(source, var, (ACCESS_LEN as u64) << u8::from(both_go));
                        self.copies.push(id);
                    } else {
                        self.problem.write(var);
                    }
                    on_top = is_tee.then_some(var);
                    Some(var)
                }
                _ => {
                    (0..inst.opens_blocks).for_each(|_| _ = self.problem.start_block());
                    None
                }
            };
            if note_likenesses && let Some(likeness) = window.slide(&body.code, inst, accessed) {
                self.problem.likenesses.push(likeness);
            }
        }
        lower_edges(body, &mut self.problem);
    }

    fn lower_entry(&mut self, body: &Body, webs: &Webs) {
        self.classes.clear();
        for ty in body.locals.types.keys() {
            self.classes.push(Class { ty, params: 0 });
        }
        self.params.clear();
        for local in (0..body.locals.params).map(LocalId::new) {
            let local = &body.locals[local];
            let class = match local.pinned {
                true => self.classes.push(Class { ty: local.ty, params: 0 }),
                false => ClassId::new(local.ty.index()),
            };
            let reg = Reg::new(self.classes[class].params as usize);
            self.classes[class].params += 1;
            self.params.push((class, reg));
            let var = self.problem.variables.push(Variable { fixed: Some(reg), ..Variable::of_class(class) });
            self.problem.write(var);
        }
        let mut any_zero = false;
        for (id, web) in webs.all.iter() {
            let is_pinned = web.is_pinned(&body.locals);
            match web.start {
                Start::Argument => self.var_of[id] = Some(Var::new(web.local.index())),
                Start::Unset if !is_pinned => {}
                _ => {
                    let var = self.add_variable(body, webs, id);
                    self.problem.write(var);
                    any_zero = true;
                }
            }
        }
        for param in (0..body.locals.params).filter(|_| any_zero) {
            self.problem.read(Var::new(param));
        }
    }

    #[inline]
    fn access(&mut self, body: &Body, webs: &Webs, value: Value) -> Var {
        let web = webs.of_value[value];
        let var = self.var_of[web].unwrap_or_else(|| self.add_variable(body, webs, web));
        self.problem.variables[var].weight += 1;
        var
    }

    fn add_variable(&mut self, body: &Body, webs: &Webs, id: WebId) -> Var {
        let (web, local) = (webs.all[id], &body.locals[webs.all[id].local]);
        let variable = match web.is_pinned(&body.locals) {
            true => Variable::of_class(self.classes.push(Class { ty: web.ty, params: 0 })),
            false => Variable {
                hint: (web.ty == local.ty && !web.is_derived).then(|| Reg::new(local.rank as usize)),
                alternatives: web.supertypes,
                ..Variable::of_class(ClassId::new(web.ty.index()))
            },
        };
        *self.var_of[id].insert(self.problem.variables.push(variable))
    }

    pub fn delete_self_copies(&self, body: &mut Body, webs: &Webs) {
        for &write in &self.copies {
            let source = body.code[write].prev;
            let (Kind::Get(from) | Kind::Tee(from), Kind::Set(to) | Kind::Tee(to)) =
                (body.code[source].kind, body.code[write].kind)
            else {
                continue;
            };
            if self.slot(webs, from) != self.slot(webs, to) {
                continue;
            }
            match (body.code[source].kind, body.code[write].kind) {
                (Kind::Get(_), Kind::Set(_)) => body.code.delete(source),
                (Kind::Tee(_), Kind::Set(_)) => body.code.rewrite_write(source, Kind::Set(from)),
                _ => {}
            }
            body.code.delete(write);
        }
    }
}

pub(super) fn lower_edges(body: &Body, problem: &mut Problem) {
    let lower = |block: BlockId| engine::BlockId::new(block.index());
    for block in (0..body.flow.block_count()).map(BlockId::new) {
        problem.edges.extend(body.flow.edges_into(block).iter().map(|edge| (lower(edge.from), lower(block))));
    }
}
