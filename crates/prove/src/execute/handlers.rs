//! Turns exception handlers into blocks and edges.
//!
//! All that throws inside one `try` has an edge to one dispatch block. There each clause is an effect with
//! an edge of its own, and what no clause catches has an edge to the next handler.

use super::Machine;
use super::control::{Level, Pending};
use crate::decode::{Decoder, FrameKind, Reader};
use crate::model::cfg::{BlockId, Edge};
use crate::model::operator::Operator;

const RETHROW: Operator = Operator::plain(0x09);

impl Machine {
    /// Adds an edge to the innermost handler, and returns whether there is one.
    #[inline(always)]
    pub(super) fn throw_from(&mut self, from: BlockId) -> bool {
        let handler = self.control.frames.last().and_then(|frame| frame.handler);
        handler.inspect(|&level| self.throw_to(from, level.get())).is_some()
    }

    fn throw_to(&mut self, from: BlockId, handler: Level) {
        let edge = Edge { from, port: self.control.new_port(), first_argument: 0 };
        let earlier = self.control.frame(handler).to_next_arm;
        self.control.frame(handler).to_next_arm = self.control.add(earlier, edge);
    }

    /// Out of line, to keep the copies of `land` few.
    #[inline(never)]
    fn land_exceptions(&mut self, edges: Pending, count: u32, offset: u32) {
        self.land(edges, count, offset);
    }

    /// The exception is named by the dispatch block that caught it.
    pub(super) fn rethrow(&mut self, depth: u32, offset: u32) {
        self.effect(RETHROW, (0, 0), offset);
        let level = self.control.level(depth);
        if let Some(dispatch) = self.control.frame(level).dispatch {
            self.detail(dispatch.0, offset);
        }
        self.throw_from(self.cfg.current());
        self.control.is_reachable = false;
    }

    /// A legacy `catch` or `catch_all`. Its arm is outside its own `try`.
    pub(super) fn catch_arm(&mut self, tag: Option<u32>, decoder: &Decoder<'_>, offset: u32) {
        let level = self.leave_arm();
        self.control.frame(level).handler = self.control.frame(level - 1).handler;
        if let exceptions @ Some(_) = self.control.frame(level).to_next_arm.take() {
            self.land_exceptions(exceptions, 0, offset);
            self.control.frame(level).dispatch = Some(self.cfg.current());
        }
        let frame = self.control.frame(level);
        frame.catches_all |= tag.is_none();
        let Some(from) = frame.dispatch else { return };
        let (edge, count) = self.clause(from, tag, false, decoder, offset);
        let edges = self.control.add(None, edge);
        self.land_exceptions(edges, count, offset);
    }

    /// Records one clause of the dispatch block `from`. Returns its edge, and how many values that carries.
    fn clause(
        &mut self,
        from: BlockId,
        tag: Option<u32>,
        with_ref: bool,
        decoder: &Decoder<'_>,
        offset: u32,
    ) -> (Edge, u32) {
        let port = self.control.new_port();
        let kind = u32::from(tag.is_none()) << 1 | u32::from(with_ref);
        self.effect(Operator::new(0x07, kind, tag.unwrap_or(0), 0), (0, 0), offset);
        self.detail(from.0, offset);
        self.detail(port.0, offset);
        let count = tag.map_or(0, |tag| decoder.payload(tag)) + u32::from(with_ref);
        let first_argument = self.trace.edge_arguments.len() as u32;
        for _ in 0..count {
            let input = self.trace.new_input();
            self.trace.edge_arguments.push(input);
        }
        (Edge { from, port, first_argument }, count)
    }

    /// Adds the remaining edges out of the dispatch block of the innermost frame, and pops that.
    pub(super) fn close_handler(
        &mut self,
        delegate: Option<u32>,
        decoder: &Decoder<'_>,
        body: &[u8],
        offset: u32,
    ) {
        let Some(frame) = self.control.frames.pop() else { return };
        if let Some(from) = frame.dispatch.filter(|_| !frame.catches_all) {
            self.throw_from(from);
        }
        if frame.to_next_arm.is_none() {
            return;
        }
        self.land_exceptions(frame.to_next_arm, 0, offset);
        let from = self.cfg.current();
        if frame.kind == FrameKind::TryTable {
            let mut reader = Reader { body, position: frame.offset as usize + 1 };
            decoder.frame_type(&mut reader);
            for _ in 0..reader.u32() {
                let (tag, with_ref, depth) = reader.catch_clause();
                let (edge, _) = self.clause(from, tag, with_ref, decoder, frame.offset);
                self.control.branch(self.control.level(depth), edge);
                if tag.is_none() {
                    return;
                }
            }
        }
        let outer = self.control.level(delegate.unwrap_or(0));
        if let Some(handler) = self.control.frame(outer).handler {
            self.throw_to(from, handler.get());
        }
    }
}
