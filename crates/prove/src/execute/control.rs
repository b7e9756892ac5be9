//! Turns structured control into blocks and edges.
//!
//! A label starts a block only if control can arrive from somewhere other than just before it, so frames
//! and jumps that do nothing leave no mark.

use super::{FEW_VALUES, Machine};
use crate::decode::{Arity, Decoder, FrameKind, FrameType, Instruction, Reader, Test};
use crate::engines::UnusualFrame;
use crate::model::cfg::{BlockId, Edge, Port};
use crate::model::operator::Operator;
use crate::model::value::{Phi, PhiSource, Term};
use std::num::NonZeroU32;

const IF: Operator = Operator::plain(0x04);
const BR_TABLE: Operator = Operator::plain(0x0e);
const RETURN: Operator = Operator::plain(0x0f);

/// A list of edges that wait for their target: how many edges had been made once its latest was.
pub(super) type Pending = Option<NonZeroU32>;

/// The place of a frame in the control stack. The function's is 0.
pub(super) type Level = u32;

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub kind: FrameKind,
    pub offset: u32,
    parameters: u16,
    results: u16,
    /// Its parameters and its results are the same types.
    is_identity: bool,
    height: u32,
    branches: Pending,
    /// The edges to its next arm: an `if`'s to its `else`, or those of all that throws in a `try`.
    pub to_next_arm: Pending,
    /// The level of the frame that catches what is thrown directly in this one.
    pub handler: Option<NonZeroU32>,
    /// Once a `try` is in its arms: its dispatch block, if it has one, and whether a clause catches all.
    pub dispatch: Option<BlockId>,
    pub catches_all: bool,
}

impl Frame {
    /// Validation allows a type a thousand parameters and results at most.
    #[inline(always)]
    fn new(kind: FrameKind, offset: u32, arity: Arity, height: u32, handler: Option<NonZeroU32>) -> Self {
        let (parameters, results) = (arity.0 as u16, arity.1 as u16);
        let (branches, to_next_arm, dispatch, catches_all) = (None, None, None, false);
        Self {
            kind,
            offset,
            parameters,
            results,
            is_identity: true,
            height,
            branches,
            to_next_arm,
            handler,
            dispatch,
            catches_all,
        }
    }

    #[inline(always)]
    fn label_arity(&self) -> u32 {
        if self.kind == FrameKind::Loop { self.parameters } else { self.results }.into()
    }
}

#[derive(Default)]
pub(super) struct Control {
    pub is_reachable: bool,
    /// Whether a frame has had more than a few parameters or results.
    pub has_wide_label: bool,
    /// The offsets of loops that nothing branches back to.
    pub unlooped: Vec<u32>,
    /// How many of those were known when this pass began.
    known_unlooped: usize,
    /// How many values edges have put on the stack.
    pub landed_values: usize,
    pub frames: Vec<Frame>,
    /// Frames that opened in unreachable code are only counted.
    unreachable_frames: u32,
    /// Each edge, with the rest of its list.
    edges: Vec<(Edge, Pending)>,
    last_port: Port,
}

impl Control {
    pub fn reset(&mut self, results: u32) {
        self.frames.clear();
        self.frames.push(Frame::new(FrameKind::Block, 0, (0, results), 0, None));
        self.edges.clear();
        self.has_wide_label = results > FEW_VALUES;
        (self.is_reachable, self.unreachable_frames, self.last_port) = (true, 0, Port::ONWARD);
        (self.known_unlooped, self.landed_values) = (self.unlooped.len(), 0);
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.frames.is_empty()
    }

    /// In unreachable code: whether an instruction is to be skipped, as all are but the end of the arm.
    #[inline]
    pub fn skips(&mut self, instruction: Instruction) -> bool {
        match instruction {
            Instruction::Open(..) => self.unreachable_frames += 1,
            Instruction::End | Instruction::Delegate(_) | Instruction::Else | Instruction::Catch(_)
                if self.unreachable_frames == 0 =>
            {
                return false;
            }
            Instruction::End | Instruction::Delegate(_) => self.unreachable_frames -= 1,
            _ => {}
        }
        true
    }

    #[inline]
    pub fn level(&self, depth: u32) -> Level {
        self.frames.len() as u32 - 1 - depth
    }

    #[inline]
    pub fn frame(&mut self, level: Level) -> &mut Frame {
        &mut self.frames[level as usize]
    }

    #[inline]
    pub fn new_port(&mut self) -> Port {
        self.last_port.0 += 1;
        self.last_port
    }

    #[inline(always)]
    pub fn add(&mut self, list: Pending, edge: Edge) -> Pending {
        self.edges.push((edge, list));
        NonZeroU32::new(self.edges.len() as u32)
    }

    #[inline(always)]
    pub fn branch(&mut self, level: Level, edge: Edge) {
        let latest = NonZeroU32::new(self.edges.len() as u32 + 1);
        let earlier = std::mem::replace(&mut self.frames[level as usize].branches, latest);
        self.edges.push((edge, earlier));
    }

    /// The latest edge of a list, and the rest.
    #[inline]
    fn split(&self, list: Pending) -> Option<(Edge, Pending)> {
        list.map(|count| self.edges[count.get() as usize - 1])
    }

    #[inline]
    fn latest_first(&self, mut list: Pending) -> impl Iterator<Item = Edge> {
        std::iter::from_fn(move || {
            let (edge, rest) = &self.edges[list?.get() as usize - 1];
            list = *rest;
            Some(*edge)
        })
    }
}

impl Machine {
    /// Stores the top `count` values for an edge to carry, and returns where. They stay on the stack.
    #[inline(always)]
    fn carry(&mut self, count: u32) -> u32 {
        let first = self.trace.edge_arguments.len() as u32;
        if count > 0 {
            self.stack.peek(count).iter().for_each(|&value| self.trace.edge_arguments.push(value));
        }
        first
    }

    #[inline(always)]
    pub(super) fn continue_in_new_block(&mut self, offset: u32) {
        self.cfg.start_next();
        self.trace.start_block(offset);
    }

    /// Goes on from where `edges` land, with `count` values from them. Unreachable if there are none.
    #[inline(always)]
    pub(super) fn land(&mut self, edges: Pending, count: u32, offset: u32) {
        self.control.is_reachable = edges.is_some();
        let Some((latest, rest)) = self.control.split(edges) else { return };
        if rest.is_some() || (latest.from, latest.port) != (self.cfg.current(), Port::ONWARD) {
            self.cfg.start(self.control.latest_first(edges));
            self.trace.start_block(offset);
            self.changes.anything = self.trace.version();
        }
        if count > 0 {
            self.push_landed(rest.is_none().then_some(latest), count);
        }
    }

    /// The values of the only edge, or else phis.
    fn push_landed(&mut self, only: Option<Edge>, count: u32) {
        self.control.landed_values += count as usize;
        for rank in 0..count {
            self.stack.push(match only {
                Some(edge) => self.trace.edge_arguments[(edge.first_argument + rank) as usize],
                None => self
                    .trace
                    .define(Term::Phi(Phi { join: self.cfg.current(), source: PhiSource::BlockParam(rank) })),
            });
        }
    }

    #[inline(always)]
    pub(super) fn open(
        &mut self,
        mut kind: FrameKind,
        FrameType { arity, is_identity }: FrameType,
        offset: u32,
    ) {
        if arity.0 + arity.1 > FEW_VALUES {
            self.control.has_wide_label = true;
        }
        if kind == FrameKind::If {
            self.effect(IF, (1, 0), offset);
        }
        let height = self.stack.height() as u32 - arity.0;
        if kind == FrameKind::Loop
            && self.control.unlooped[..self.control.known_unlooped].binary_search(&offset).is_ok()
        {
            kind = FrameKind::Block;
        }
        let handler = match kind {
            FrameKind::Try | FrameKind::TryTable => NonZeroU32::new(self.control.frames.len() as Level),
            _ => self.control.frames.last().and_then(|outer| outer.handler),
        };
        let (mut frame, from) = (Frame::new(kind, offset, arity, height, handler), self.cfg.current());
        frame.is_identity = is_identity;
        if kind == FrameKind::If {
            let edge = Edge { from, port: self.control.new_port(), first_argument: self.carry(arity.0) };
            frame.to_next_arm = self.control.add(None, edge);
            self.continue_in_new_block(offset);
        } else if kind == FrameKind::Loop {
            let edge = Edge { from, port: Port::ONWARD, first_argument: self.carry(arity.0) };
            frame.branches = self.control.add(None, edge);
            self.stack.truncate(height as usize);
            self.cfg.enter_loop();
            self.continue_in_new_block(offset);
            self.changes.anything = self.trace.version();
            self.push_landed(None, arity.0);
        }
        self.control.frames.push(frame);
        self.note_if_empty(offset);
    }

    #[inline(always)]
    fn note_if_empty(&mut self, offset: u32) {
        if self.stack.height() == 0 {
            self.empty_at = offset;
        }
    }

    #[inline(always)]
    pub(super) fn jump(&mut self, level: Level) {
        let count = self.control.frame(level).label_arity();
        let edge = Edge { from: self.cfg.current(), port: Port::ONWARD, first_argument: self.carry(count) };
        self.control.branch(level, edge);
        self.control.is_reachable = false;
    }

    #[inline(always)]
    pub(super) fn branch_if(&mut self, depth: u32, operator: Operator, test: Test, offset: u32) {
        let (level, tested) = (self.control.level(depth), *self.stack.top());
        self.effect(operator, (1, 0), offset);
        let (height, count) = (self.stack.height(), self.control.frame(level).label_arity());
        if test.carries_it {
            self.stack.push(tested);
        }
        let edge = Edge {
            from: self.cfg.current(),
            port: self.control.new_port(),
            first_argument: self.carry(count),
        };
        self.stack.truncate(height);
        if test.keeps_it {
            self.stack.push(tested);
        }
        self.control.branch(level, edge);
        self.continue_in_new_block(offset);
    }

    /// Each label gets one edge, and a detail for each entry says which edge it takes.
    pub(super) fn branch_table(&mut self, body: &[u8], offset: u32) {
        if self.after_constant == offset {
            self.constant_tables.push(self.trace.effects.len());
        }
        self.effect(BR_TABLE, (1, 0), offset);
        let (from, mut reader) = (self.cfg.current(), Reader { body, position: offset as usize + 1 });
        let (port_before, mut first_argument) = (self.control.last_port, None);
        for _ in 0..=reader.u32() {
            let level = self.control.level(reader.u32());
            let frame = *self.control.frame(level);
            let port = match self.control.split(frame.branches) {
                Some((latest, _)) if latest.port.0 > port_before.0 => latest.port,
                _ => {
                    let first_argument =
                        *first_argument.get_or_insert_with(|| self.carry(frame.label_arity()));
                    let port = self.control.new_port();
                    self.control.branch(level, Edge { from, port, first_argument });
                    port
                }
            };
            self.detail(port.0, offset);
        }
        self.control.is_reachable = false;
    }

    /// Ends the arm of the innermost frame, and returns that frame's level.
    #[inline(always)]
    pub(super) fn leave_arm(&mut self) -> Level {
        let level = self.control.level(0);
        if self.control.is_reachable {
            self.jump(level);
        }
        self.stack.truncate(self.control.frame(level).height as usize);
        level
    }

    #[inline(always)]
    pub(super) fn else_arm(&mut self, offset: u32) {
        let level = self.leave_arm();
        let frame = self.control.frame(level);
        let (otherwise, parameters) = (frame.to_next_arm.take(), frame.parameters);
        self.land(otherwise, parameters.into(), offset);
    }

    pub(super) fn close(&mut self, delegate: Option<u32>, decoder: &Decoder<'_>, body: &[u8], offset: u32) {
        let frame = *self.control.frame(self.control.level(0));
        self.leave_frame(delegate, decoder, body, offset);
        let values = u32::from(frame.parameters + if self.control.is_reachable { frame.results } else { 0 });
        if frame.height + values > 0 && !self.control.is_finished() {
            self.unusual_frames.push(UnusualFrame {
                place: self.cfg.len(),
                offset: frame.offset,
                stretch: self.empty_at..offset,
                operands_under: frame.height,
                values,
                writes_locals: self.latest_write > frame.offset,
                lacks_else: frame.kind == FrameKind::If && frame.to_next_arm.is_some() && !frame.is_identity,
            });
        }
        self.note_if_empty(offset);
    }

    #[inline(always)]
    fn leave_frame(&mut self, delegate: Option<u32>, decoder: &Decoder<'_>, body: &[u8], offset: u32) {
        let (level, is_reachable) = (self.control.level(0), self.control.is_reachable);
        let frame = self.control.frame(level);
        match frame.kind {
            // Its results are in place.
            FrameKind::Block if frame.branches.is_none() && level > 0 && is_reachable => {
                return self.control.frames.truncate(level as usize);
            }
            FrameKind::Loop => {
                let (edges, opened_at) = (frame.branches, frame.offset);
                if self.cfg.leave_loop(self.control.latest_first(edges)) == 1 {
                    self.control.unlooped.push(opened_at);
                }
                return self.control.frames.truncate(level as usize);
            }
            FrameKind::If if frame.to_next_arm.is_some() => self.else_arm(offset),
            _ => {}
        }
        self.leave_arm();
        let frame = self.control.frame(level);
        let (branches, results) = (frame.branches, frame.results.into());
        if matches!(frame.kind, FrameKind::Try | FrameKind::TryTable) {
            self.close_handler(delegate, decoder, body, offset);
        }
        self.control.frames.truncate(level as usize);
        self.land(branches, results, offset);
        if level == 0 && self.control.is_reachable {
            self.effect(RETURN, (results, 0), offset);
        }
    }
}
