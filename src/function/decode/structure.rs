//! Builds frames and basic blocks from the control instructions, and drops the structure that does nothing.
//!
//! ```text
//! block  nop  call $f  br 0  i32.const 1  drop  end    ─►    call $f
//! ```
//!
//! It drops unreachable code, a branch to the very next instruction, the handlers of a `try` in which
//! nothing throws, and blocks that nothing branches to. Each `try` has one dispatch block, which every
//! throwing instruction inside leads to, so the edges stay linear in the code.

use crate::common::index::LabelIndex;
use crate::function::ir::{BlockId, Body, Frame, FrameId, FrameKind, Inst, InstId, Kind, Op, PendingEdges};
use wasm_regcompact_regalloc::entity::Entity;
use wasmparser::{BlockType, Catch};

struct OpenFrame {
    id: FrameId,
    /// The operand stack's height under it, as the validator counts.
    height: u32,
    branches: PendingEdges,
    throws: PendingEdges,
    /// The open frame that an exception thrown directly inside this one goes to.
    handler: Option<usize>,
    /// The block that leads to each later arm: an `if`'s condition, or a `try`'s dispatch.
    fork: Option<BlockId>,
    has_last_arm: bool,
    /// Set while its `catch` arms are skipped: whether control can fall out of the `try` body.
    skipping_arms: Option<bool>,
    /// A `delegate` names it, so it stays even if nothing branches to it.
    is_delegate_target: bool,
}

/// What the reader and the validator know of a frame as it opens.
pub struct Opening<'a> {
    pub kind: FrameKind,
    pub ty: BlockType,
    pub arity: (u16, u16),
    pub height: u32,
    pub catches: &'a [Catch],
}

#[derive(Default)]
pub struct Structure {
    open: Vec<OpenFrame>,
    pub reachable: bool,
    /// Open frames that began in unreachable code.
    dead_frames: u32,
    labels: u32,
    /// The last instruction in the list. Its `next` is the id that the next one will have.
    tail: Option<InstId>,
    /// The stack's height before the latest `br`.
    height_at_br: u32,
    /// Loops that nothing branches back to. They are known too late, so a second decode reads them as blocks.
    pub acyclic_loops: Vec<LabelIndex>,
    pub found_acyclic_loop: bool,
}

impl Structure {
    pub fn reset(&mut self) {
        self.open.clear();
        (self.reachable, self.dead_frames, self.labels, self.tail) = (true, 0, 0, None);
        self.acyclic_loops.sort_unstable();
        self.found_acyclic_loop = false;
    }

    #[inline(always)]
    pub fn push(&mut self, body: &mut Body, mut inst: Inst) -> InstId {
        let id = body.code.insts.next_key();
        (inst.prev, inst.next) = (self.tail.replace(id).unwrap_or(id), InstId::new(id.index() + 1));
        body.code.insts.push(inst);
        id
    }

    pub fn is_in_reachable_frame(&self) -> bool {
        self.reachable && !self.open.is_empty()
    }

    #[inline]
    fn level(&self, depth: u32) -> usize {
        self.open.len() - 1 - depth as usize
    }

    #[inline]
    pub fn frame_at(&self, depth: u32) -> FrameId {
        self.open[self.level(depth)].id
    }

    pub fn function_depth(&self) -> u32 {
        self.open.len() as u32 - 1
    }

    pub fn skip_frame(&mut self) {
        self.dead_frames += 1;
        self.labels += 1;
    }

    #[inline(always)]
    pub fn open(&mut self, body: &mut Body, mut inst: Inst, opening: Opening<'_>) {
        let Opening { mut kind, ty, arity: (params, results), height, catches } = opening;
        let label = LabelIndex(self.labels);
        self.labels += u32::from(kind != FrameKind::Function);
        if kind == FrameKind::Loop
            && !self.found_acyclic_loop
            && self.acyclic_loops.binary_search(&label).is_ok()
        {
            kind = FrameKind::Block;
        }
        let id = body.code.frames.next_key();
        (inst.kind, inst.pops, inst.pushes) =
            (Kind::Open(id), params + u16::from(kind == FrameKind::If), params);
        inst.opens_blocks = u8::from(matches!(kind, FrameKind::Loop | FrameKind::If));
        let open = self.push(body, inst);
        let first_catch = body.code.catches.len() as u32;
        body.code.catches.extend(catches.iter().map(|&catch| (catch, self.frame_at(catch_depth(catch)))));
        body.code.frames.push(Frame {
            kind,
            ty,
            params,
            results,
            open,
            first_arm_end: open,
            close: open,
            label,
            unreachable_end: false,
            inherits_type: false,
            catches: first_catch..body.code.catches.len() as u32,
            delegate: None,
        });
        let fork = (kind == FrameKind::If).then(|| body.cfg.current());
        if let Some(condition) = fork {
            body.cfg.start_after(condition);
        } else if kind == FrameKind::Loop {
            body.cfg.open_loop();
        }
        let handler = match kind {
            FrameKind::Try | FrameKind::TryTable => Some(self.open.len()),
            _ => self.handler(),
        };
        self.open.push(OpenFrame {
            id,
            height,
            branches: PendingEdges::default(),
            throws: PendingEdges::default(),
            handler,
            fork,
            has_last_arm: false,
            skipping_arms: None,
            is_delegate_target: false,
        });
    }

    fn handler(&self) -> Option<usize> {
        self.open.last()?.handler
    }

    /// Adds the edge of a branch at `depth`.
    #[inline]
    pub fn branch(&mut self, body: &mut Body, depth: u32) {
        let level = self.level(depth);
        body.cfg.add_edge(&mut self.open[level].branches);
    }

    #[inline(always)]
    pub fn jump(&mut self, body: &mut Body, mut inst: Inst, depth: u32, height: u32) {
        let target = self.frame_at(depth);
        (inst.kind, inst.pops) = (Kind::Br(target), body.code.frames[target].label_arity());
        self.push(body, inst);
        self.branch(body, depth);
        (self.reachable, self.height_at_br) = (false, height);
    }

    /// Adds the edge from the current block to its handler, and says whether there is one.
    #[inline]
    pub fn throw(&mut self, body: &mut Body) -> bool {
        self.handler().map(|level| body.cfg.add_edge(&mut self.open[level].throws)).is_some()
    }

    /// Starts the block that control falls into after `id`.
    #[inline]
    pub fn fall_through(&mut self, body: &mut Body, id: InstId) {
        body.code[id].opens_blocks += 1;
        body.cfg.start_after(body.cfg.current());
    }

    /// `else`, `catch` or `catch_all`, whose `inst` says what it pushes.
    pub fn arm(&mut self, body: &mut Body, mut inst: Inst) {
        if self.dead_frames > 0 {
            return;
        }
        let level = self.level(0);
        let id = self.open[level].id;
        self.retract_final_branch(body);
        if self.open[level].fork.is_none() {
            self.open[level].handler = self.open[level - 1].handler;
            if self.open[level].throws.is_empty() {
                body.code.frames[id].kind = FrameKind::Block;
                self.open[level].skipping_arms.get_or_insert(std::mem::take(&mut self.reachable));
                return;
            }
        }
        (inst.kind, inst.pops, inst.opens_blocks) = (Kind::Arm(id), body.code.frames[id].results, 1);
        if inst.op == Op::Else {
            inst.pushes = body.code.frames[id].params;
        }
        let arm = self.push(body, inst);
        body.code.frames[id].end_arm_at(arm);
        if self.reachable {
            self.branch(body, 0);
        }
        let top = &mut self.open[level];
        let fork = *top.fork.get_or_insert_with(|| {
            body.code[arm].opens_blocks += 1;
            body.cfg.start_join(top.throws)
        });
        top.has_last_arm = inst.op != Op::Catch;
        if inst.op == Op::Catch && body.cfg.current() == fork {
            // Whether a `catch_all` follows is not known yet. The edge only keeps values alive for longer.
            self.throw(body);
        }
        body.cfg.start_after(fork);
        self.reachable = true;
    }

    /// `end`, or `delegate` with its depth.
    #[inline(always)]
    pub fn close(&mut self, body: &mut Body, mut inst: Inst, delegate: Option<u32>) {
        if self.dead_frames > 0 {
            self.dead_frames -= 1;
            return;
        }
        let level = self.level(0);
        let id = self.open[level].id;
        if body.code.frames[id].kind == FrameKind::If && !self.open[level].has_last_arm {
            self.arm(body, Inst::new(Kind::Deleted, Op::Else, (0, 0), inst.origin));
        }
        match self.open[level].skipping_arms {
            Some(reachable) => self.reachable = reachable,
            None => self.retract_final_branch(body),
        }
        let Some(mut top) = self.open.pop() else { return };
        let frame = &mut body.code.frames[id];
        let dispatches = top.fork.is_none() && !top.throws.is_empty();
        if matches!(frame.kind, FrameKind::Try | FrameKind::TryTable) && top.throws.is_empty() {
            frame.kind = FrameKind::Block;
        }
        let (kind, open, label) = (frame.kind, frame.open, frame.label);
        if kind == FrameKind::Block && top.branches.is_empty() && !top.is_delegate_target {
            body.code.removed_frames.extend([body.code.insts[open].origin, inst.origin]);
            return self.remove(body, open);
        }
        (inst.kind, inst.pops, inst.pushes) = (Kind::Close(id), frame.results, frame.results);
        if top.height > 0 {
            body.code.covering_frames.push(open);
        }
        let close = self.push(body, inst);
        let blocks_before = body.cfg.block_count();
        if kind == FrameKind::Loop {
            if top.branches.is_empty() {
                self.acyclic_loops.push(label);
                self.found_acyclic_loop = true;
            }
            body.cfg.close_loop(top.branches);
        } else {
            if self.reachable && (dispatches || !top.branches.is_empty()) {
                body.cfg.add_edge(&mut top.branches);
            }
            if dispatches {
                body.cfg.start_join(top.throws);
                self.dispatch(body, id, delegate);
            }
            if !top.branches.is_empty() {
                body.cfg.start_join(top.branches);
                self.reachable = true;
            }
        }
        body.code[close].opens_blocks = (body.cfg.block_count() - blocks_before) as u8;
        let frame = &mut body.code.frames[id];
        frame.end_arm_at(close);
        (frame.close, frame.unreachable_end) = (close, !self.reachable);
    }

    /// Adds the edges that leave the dispatch block of a frame without `catch` arms, which has just closed.
    fn dispatch(&mut self, body: &mut Body, id: FrameId, delegate: Option<u32>) {
        if let Some(level) = delegate.map(|depth| self.level(depth)) {
            self.open[level].is_delegate_target = true;
            body.code.frames[id].delegate = Some(self.open[level].id);
            if let Some(handler) = self.open[level].handler {
                body.cfg.add_edge(&mut self.open[handler].throws);
            }
            return;
        }
        let mut catches_all = false;
        for index in body.code.frames[id].catches.clone() {
            let (catch, _) = body.code.catches[index as usize];
            catches_all |= matches!(catch, Catch::All { .. } | Catch::AllRef { .. });
            self.branch(body, catch_depth(catch));
        }
        if !catches_all {
            self.throw(body);
        }
    }

    /// Lets control fall into the end of the innermost frame, if a `br` just before it goes there anyway.
    #[inline]
    fn retract_final_branch(&mut self, body: &mut Body) {
        let (Some(top), Some(tail)) = (self.open.last_mut(), self.tail) else { return };
        let frame = &body.code.frames[top.id];
        if body.code[tail].kind == Kind::Br(top.id)
            && frame.kind != FrameKind::Loop
            && self.height_at_br == top.height + u32::from(frame.results)
        {
            body.cfg.retract(&mut top.branches);
            self.remove(body, tail);
            self.reachable = true;
        }
    }

    fn remove(&mut self, body: &mut Body, id: InstId) {
        if self.tail == Some(id) {
            let (previous, next) = (body.code[id].prev, body.code.insts.next_key());
            (self.tail, body.code[previous].next) = (Some(previous), next);
            body.code[id].kind = Kind::Deleted;
        } else {
            body.code.delete(id);
        }
    }
}

fn catch_depth(catch: Catch) -> u32 {
    let (Catch::One { label, .. }
    | Catch::OneRef { label, .. }
    | Catch::All { label }
    | Catch::AllRef { label }) = catch;
    label
}

impl Opening<'_> {
    pub fn function(results: &[wasmparser::ValType]) -> Self {
        let ty = if let [only] = results { BlockType::Type(*only) } else { BlockType::Empty };
        Self { kind: FrameKind::Function, ty, arity: (0, results.len() as u16), height: 0, catches: &[] }
    }
}
