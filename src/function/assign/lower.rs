//! Turns webs and their accesses into the register allocator's variables, reads and writes.
//!
//! ```text
//! get a  set b  get b    ─►    read a  write b (a copy of a)  read b
//! ```
//!
//! Each type is a class, and so is each pinned local. A parameter is a fixed register that is free once
//! its argument is dead. The arguments are read after the default zeros are written, so that no web which
//! starts as zero takes a parameter's slot. A web whose value waits under a frame stays live to the end of that
//! frame. Linear.

use super::context_hash::Window;
use crate::function::ir::binary::ACCESS_LEN;
use crate::function::ir::{
    BlockId, Body, Cfg, InstId, Kind, LocalId, Start, TypeId, Value, Web, WebId, Write,
};
use wasm_regcompact_regalloc::engine::{self, ClassId, LiveRange, Point, Problem, Reg, Var, Variable};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};

const FEW_PARAMS: usize = 32;

#[derive(Clone, Copy)]
pub struct Class {
    pub ty: TypeId,
    /// How many of its lowest registers are parameters.
    pub params: u32,
}

#[derive(Default)]
pub struct Lowering {
    pub problem: Problem,
    pub classes: EntityVec<ClassId, Class>,
    /// The register of each parameter, in order.
    pub params: Vec<(ClassId, Reg)>,
    /// How many of the parameters have a variable.
    param_vars: usize,
    /// None for a web whose accesses have all gone.
    pub var_of: EntityVec<WebId, Option<Var>>,
    /// The last point before each instruction, if that was asked for.
    pub point_before: EntityVec<InstId, Point>,
    /// The sets and tees, with the blocks that they are in now.
    pub writes: Vec<Write>,
    /// The sets and tees that directly follow a get or a tee.
    pub copies: Vec<InstId>,
    /// Each waiting access, with its point and the `end` that it waits for.
    waiting: Vec<(Var, Point, InstId)>,
}

impl Lowering {
    pub fn lower(&mut self, body: &Body, note_points: bool, hash_contexts: bool) {
        let note_points = note_points || body.code.has_operand_under_frame();
        self.problem.clear();
        self.copies.clear();
        self.writes.clear();
        self.var_of.reset(body.webs.all.len(), None);
        self.point_before.reset(if note_points { body.code.insts.len() } else { 0 }, Point::new(0));
        self.problem.start_block();
        self.lower_entry(body);
        if note_points {
            self.lower_code::<true>(body, hash_contexts);
        } else {
            self.lower_code::<false>(body, hash_contexts);
        }
        for (var, start, end) in self.waiting.drain(..) {
            let end = Point::new(self.point_before[end].max(start).index() + 1);
            self.problem.extra_ranges.push((var, LiveRange { start, end }));
        }
        lower_edges(&body.cfg, &mut self.problem);
    }

    /// Without `NOTE_POINTS`, no instruction waits.
    #[inline(never)]
    fn lower_code<const NOTE_POINTS: bool>(&mut self, body: &Body, hash_contexts: bool) {
        let mut on_top = None;
        let mut window = Window::default();
        for (id, inst) in body.code.iter() {
            if NOTE_POINTS {
                self.point_before[id] = Point::new(self.problem.accesses.len() - 1);
            }
            let source = on_top.take();
            let (accessed, context) = match inst.kind {
                Kind::Get(value) => {
                    let var = self.access(body, value);
                    self.problem.read(var);
                    on_top = Some(var);
                    (Some(var), window.slide(&body.code, inst, Some(var)))
                }
                Kind::Set(value) | Kind::Tee(value) => {
                    let (var, is_tee) = (self.access(body, value), inst.pushes > 0);
                    let block = BlockId::new(self.problem.block_starts.len() - 1);
                    self.writes.push(Write { inst: id, block, value });
                    if let Some(source) = source.filter(|_| !(NOTE_POINTS && body.code.waits(id))) {
                        let deletes_both = !is_tee && body.code[inst.prev].pops == 0;
                        self.problem.copy(source, var, (ACCESS_LEN as u64) << u8::from(deletes_both));
                        self.copies.push(id);
                    } else {
                        self.problem.write(var);
                    }
                    on_top = is_tee.then_some(var);
                    (Some(var), window.slide(&body.code, inst, Some(var)))
                }
                _ => {
                    (0..inst.opens_blocks).for_each(|_| _ = self.problem.start_block());
                    (None, window.slide(&body.code, inst, None))
                }
            };
            if NOTE_POINTS
                && let Some(var) = accessed
                && let Some(&Some(end)) = body.code.waits_until.values().get(id.index())
            {
                self.waiting.push((var, Point::new(self.problem.accesses.len() - 1), end));
            }
            if let Some(context) = context.filter(|_| hash_contexts) {
                self.problem.context_hashes.push(context);
            }
        }
    }

    /// The parameters are the first variables, in order.
    pub fn only_reads_parameters(&self) -> bool {
        self.writes.is_empty() && self.problem.variables.len() == self.param_vars
    }

    fn lower_entry(&mut self, body: &Body) {
        self.classes.clear();
        for ty in body.locals.types.keys() {
            self.classes.push(Class { ty, params: 0 });
        }
        self.params.clear();
        self.param_vars = params_that_matter(body);
        for id in (0..body.locals.params).map(LocalId::new) {
            let local = &body.locals[id];
            let class = match local.pinned {
                true => self.classes.push(Class { ty: local.ty, params: 0 }),
                false => ClassId::new(local.ty.index()),
            };
            let reg = Reg::new(self.classes[class].params as usize);
            self.classes[class].params += 1;
            self.params.push((class, reg));
            if id.index() < self.param_vars {
                let var =
                    self.problem.variables.push(Variable { fixed: Some(reg), ..Variable::of_class(class) });
                self.problem.write(var);
            }
        }
        let mut any_zero = false;
        for (id, web) in body.webs.all.iter() {
            match web.start {
                Start::Argument => self.var_of[id] = Some(Var::new(web.local.index())),
                Start::Unset if !web.is_pinned(&body.locals) => {}
                _ => {
                    let var = self.add_variable(body, id);
                    self.problem.write(var);
                    any_zero = true;
                }
            }
        }
        for param in (0..self.param_vars).filter(|_| any_zero) {
            self.problem.read(Var::new(param));
        }
    }

    #[inline(always)]
    fn access(&mut self, body: &Body, value: Value) -> Var {
        let web = body.webs.of_value[value];
        let var = self.var_of[web].unwrap_or_else(|| self.add_variable(body, web));
        self.problem.variables[var].weight += 1;
        var
    }

    #[inline(never)]
    fn add_variable(&mut self, body: &Body, id: WebId) -> Var {
        let (web, local) = (body.webs[id], &body.locals[body.webs[id].local]);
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
}

/// The unread parameters at the end of a long list need no variables: their registers are the next to be opened anyway.
fn params_that_matter(Body { locals, webs, .. }: &Body) -> usize {
    let needed = |web: &Web| match web.start {
        Start::Argument => web.local.index() + 1,
        Start::Zero => locals.params,
        Start::Unset => 0,
    };
    match locals.params {
        ..=FEW_PARAMS => locals.params,
        _ => webs.all.values().iter().map(needed).fold(FEW_PARAMS, usize::max),
    }
}

pub fn lower_edges(cfg: &Cfg, problem: &mut Problem) {
    let lower = |block: BlockId| engine::BlockId::new(block.index());
    for block in (1..cfg.block_count()).map(BlockId::new) {
        cfg.edges_into(block).iter().for_each(|&from| problem.edges.push((lower(from), lower(block))));
    }
}
