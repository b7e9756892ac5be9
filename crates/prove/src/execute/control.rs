//! Turns structured control into blocks and edges.
//!
//! A label starts a block only if control can arrive from somewhere other than just before it, so frames
//! and jumps that do nothing leave no mark. What throws inside a `try` has an edge to one dispatch block,
//! in which each clause is an anchor with an edge of its own.

use super::{Machine, Step};
use crate::graph::{BlockId, Edge, Port};
use crate::instruction::{Arity, Instruction, Structure, Test};
use crate::trace::{Form, Operands, TermId, Text, Trace};
use crate::{Budget, Obstacle};
use wasmparser::{BinaryReader, Catch, ModuleArity, TryTable};

/// An edge that waits for its target, with the values that it carries there.
#[derive(Clone, Copy)]
struct Arrival {
    edge: Edge,
    values: Operands,
    earlier: Option<u32>,
}

/// The latest of a chain of [`Arrival`]s.
type Arrivals = Option<u32>;

#[derive(Clone, Copy)]
struct Frame {
    structure: Structure,
    offset: u32,
    arity: Arity,
    height: usize,
    arrivals: Arrivals,
    exceptions: Arrivals,
    /// The level of the frame that catches what is thrown directly in this one.
    handler: Option<usize>,
    /// An `if`'s edge to its `else`, until that is reached.
    otherwise: Arrivals,
    /// Once a `try` is in its arms: its dispatch block, if it has one, and whether any clause takes all.
    dispatch: Option<(BlockId, bool)>,
    /// A loop's first phi.
    first_parameter: TermId,
}

#[derive(Default)]
pub(super) struct Control {
    pub reachable: bool,
    /// The offsets of loops that nothing branches back to.
    pub unlooped: Vec<u32>,
    /// How many of those were known when this pass began.
    known_unlooped: usize,
    frames: Vec<Frame>,
    unreachable_frames: u32,
    arrivals: Vec<Arrival>,
    landing: Vec<Arrival>,
    ports: u32,
}

impl Frame {
    fn new(structure: Structure, offset: u32, arity: Arity, height: usize, handler: Option<usize>) -> Self {
        let (arrivals, exceptions, otherwise, dispatch) = (None, None, None, None);
        Self {
            structure,
            offset,
            arity,
            height,
            arrivals,
            exceptions,
            handler,
            otherwise,
            dispatch,
            first_parameter: Trace::ZERO,
        }
    }

    fn label_arity(&self) -> u32 {
        if self.structure == Structure::Loop { self.arity.0 } else { self.arity.1 }
    }
}

impl Control {
    pub fn reset(&mut self, results: u32) {
        self.frames.clear();
        self.frames.push(Frame::new(Structure::Block, 0, (0, results), 0, None));
        self.arrivals.clear();
        (self.reachable, self.unreachable_frames, self.ports) = (true, 0, 0);
        self.known_unlooped = self.unlooped.len();
    }

    fn level(&self, depth: u32) -> usize {
        self.frames.len() - 1 - depth as usize
    }

    fn handler(&self) -> Option<usize> {
        self.frames.last()?.handler
    }

    fn new_port(&mut self) -> Port {
        self.ports += 1;
        Port::Taken(self.ports)
    }

    fn chain(&mut self, earlier: Arrivals, edge: Edge, values: Operands) -> Arrivals {
        self.arrivals.push(Arrival { edge, values, earlier });
        Some(self.arrivals.len() as u32 - 1)
    }

    fn branch(&mut self, level: usize, edge: Edge, values: Operands) {
        self.frames[level].arrivals = self.chain(self.frames[level].arrivals, edge, values);
    }

    /// Returns whether there is a handler.
    fn throw(&mut self, from: BlockId, handler: Option<usize>) -> bool {
        let Some(level) = handler else { return false };
        let edge = Edge { from, port: self.new_port() };
        self.frames[level].exceptions = self.chain(self.frames[level].exceptions, edge, Operands::default());
        true
    }

    /// Puts a chain into `landing`, earliest first.
    fn unchain(&mut self, mut arrivals: Arrivals) {
        self.landing.clear();
        while let Some(index) = arrivals {
            self.landing.push(self.arrivals[index as usize]);
            arrivals = self.arrivals[index as usize].earlier;
        }
        self.landing.reverse();
    }

    /// Gives `phi` the value at `index` from each edge in `landing`.
    fn fill(&self, phi: TermId, index: u32, trace: &mut Trace) {
        let first = trace.operands.len() as u32;
        for arrival in &self.landing {
            trace.operands.push(trace.list(arrival.values)[index as usize]);
        }
        trace.set_form(phi, Form::Phi(Operands { first, count: self.landing.len() as u32 }));
    }
}

/// For an instruction whose immediates are labels.
fn opcode_of(text: Text) -> Text {
    Text { len: 1, ..text }
}

impl Machine {
    /// Takes the instructions of control, and all that are unreachable.
    pub(super) fn control_step(
        &mut self,
        instruction: Instruction,
        step: Step<'_>,
        trace: &mut Trace,
        budget: &mut Budget,
    ) -> Result<(), Obstacle> {
        let (text, control) = (step.text, &mut self.control);
        let here = trace.graph.current();
        match instruction {
            Instruction::Open(..) if !control.reachable => control.unreachable_frames += 1,
            Instruction::End | Instruction::Delegate(_) if control.unreachable_frames > 0 => {
                control.unreachable_frames -= 1;
            }
            _ if control.unreachable_frames > 0 => {}
            Instruction::Else => self.else_arm(text, trace, budget)?,
            Instruction::Catch(tag) => self.catch_arm(tag, step, trace, budget)?,
            Instruction::End => self.close(None, step, trace, budget)?,
            Instruction::Delegate(depth) => self.close(Some(depth), step, trace, budget)?,
            _ if !control.reachable => {}
            Instruction::Open(structure, arity) => self.open(structure, arity, text, trace),
            Instruction::Call(arity) => {
                self.anchor(text, arity, trace);
                self.changes.anything = self.changes.now;
                if self.control.throw(here, self.control.handler()) {
                    self.continue_in_new_block(text, trace);
                }
            }
            Instruction::Br(depth) => self.jump(self.control.level(depth), trace),
            Instruction::Return => self.jump(0, trace),
            Instruction::BrIf(depth, test) => self.branch_if(depth, test, text, trace),
            Instruction::BrTable => self.branch_table(step, trace)?,
            Instruction::Throw(operands) | Instruction::Leave(operands) => {
                self.anchor(text, (operands, 0), trace);
                if let Instruction::Throw(_) = instruction {
                    self.control.throw(here, self.control.handler());
                }
                self.control.reachable = false;
            }
            Instruction::Rethrow(depth) => {
                trace.details.extend(control.frames[control.level(depth)].dispatch.map(|(block, _)| block.0));
                control.throw(here, control.handler());
                control.reachable = false;
                self.anchor(opcode_of(text), (0, 0), trace);
            }
            _ => {}
        }
        Ok(())
    }

    /// The top `count` values, which stay on the stack.
    fn peek(&self, count: u32, trace: &mut Trace) -> Operands {
        trace.store(&self.stack[self.stack.len() - count as usize..])
    }

    #[inline]
    fn continue_in_new_block(&mut self, text: Text, trace: &mut Trace) {
        let edge = Edge { from: trace.graph.current(), port: Port::Onward };
        trace.graph.start([edge].into_iter(), text.offset);
        self.changes.now.0 += 1;
    }

    /// Notes that the current block, which has just started, may be reached from elsewhere.
    fn forget_the_way_here(&mut self, trace: &Trace) {
        self.changes.now.0 += 1;
        self.changes.anything = self.changes.now;
        self.locals.forget(trace.graph.current());
    }

    /// Goes on from where `arrivals` land, with `count` values from them. Unreachable if there are none.
    fn land(
        &mut self,
        arrivals: Arrivals,
        count: u32,
        text: Text,
        trace: &mut Trace,
        budget: &mut Budget,
    ) -> Result<(), Obstacle> {
        self.control.reachable = arrivals.is_some();
        self.control.unchain(arrivals);
        budget.require(self.control.landing.len() * (1 + count as usize))?;
        let landing = &self.control.landing;
        if let [only] = landing[..] {
            self.stack.extend(trace.list(only.values));
            if only.edge == (Edge { from: trace.graph.current(), port: Port::Onward }) {
                return Ok(());
            }
        } else if landing.is_empty() {
            return Ok(());
        }
        trace.graph.start(landing.iter().map(|arrival| arrival.edge), text.offset);
        for index in (0..count).filter(|_| landing.len() > 1) {
            let phi = trace.define_phi(trace.graph.current());
            self.control.fill(phi, index, trace);
            self.stack.push(phi);
        }
        self.forget_the_way_here(trace);
        Ok(())
    }

    fn open(&mut self, mut structure: Structure, arity: Arity, text: Text, trace: &mut Trace) {
        let unlooped = &self.control.unlooped[..self.control.known_unlooped];
        if structure == Structure::Loop && unlooped.binary_search(&text.offset).is_ok() {
            structure = Structure::Block;
        }
        if structure == Structure::If {
            self.anchor(opcode_of(text), (1, 0), trace);
        }
        let handler = match structure {
            Structure::Try | Structure::TryTable => Some(self.control.frames.len()),
            _ => self.control.handler(),
        };
        let mut frame =
            Frame::new(structure, text.offset, arity, self.stack.len() - arity.0 as usize, handler);
        let from = trace.graph.current();
        if structure == Structure::If {
            let (edge, values) = (Edge { from, port: self.control.new_port() }, self.peek(arity.0, trace));
            frame.otherwise = self.control.chain(None, edge, values);
            self.continue_in_new_block(text, trace);
        } else if structure == Structure::Loop {
            let values = self.take(arity.0, trace);
            frame.arrivals = self.control.chain(None, Edge { from, port: Port::Onward }, values);
            trace.graph.enter_loop();
            self.continue_in_new_block(text, trace);
            self.forget_the_way_here(trace);
            frame.first_parameter = TermId(trace.terms.len() as u32);
            self.stack.extend((0..arity.0).map(|_| trace.define_phi(trace.graph.current())));
        }
        self.control.frames.push(frame);
    }

    fn jump(&mut self, level: usize, trace: &mut Trace) {
        let values = self.peek(self.control.frames[level].label_arity(), trace);
        self.control.branch(level, Edge { from: trace.graph.current(), port: Port::Onward }, values);
        self.control.reachable = false;
    }

    fn branch_if(&mut self, depth: u32, test: Test, text: Text, trace: &mut Trace) {
        let (level, tested) = (self.control.level(depth), self.stack[self.stack.len() - 1]);
        let is_cast = test.carries_it && test.keeps_it;
        self.anchor(if is_cast { text } else { opcode_of(text) }, (1, 0), trace);
        let height = self.stack.len();
        self.stack.extend(test.carries_it.then_some(tested));
        let values = self.peek(self.control.frames[level].label_arity(), trace);
        self.stack.truncate(height);
        self.stack.extend(test.keeps_it.then_some(tested));
        let edge = Edge { from: trace.graph.current(), port: self.control.new_port() };
        self.control.branch(level, edge, values);
        self.continue_in_new_block(text, trace);
    }

    /// Each label gets one edge, and the anchor's details say which edge each entry takes.
    fn branch_table(&mut self, step: Step<'_>, trace: &mut Trace) -> Result<(), Obstacle> {
        let (from, selector) = (trace.graph.current(), self.pop());
        let mut reader = BinaryReader::new(&step.body[step.text.offset as usize + 1..], 0);
        let mut carried = None;
        for _ in 0..=reader.read_var_u32()? {
            let level = self.control.level(reader.read_var_u32()?);
            let frame = &self.control.frames[level];
            let latest = frame.arrivals.map(|index| self.control.arrivals[index as usize].edge);
            if let Some(Edge { port: Port::Taken(port), .. }) = latest.filter(|edge| edge.from == from) {
                trace.details.push(port);
                continue;
            }
            let values = *carried.get_or_insert_with(|| self.peek(frame.label_arity(), trace));
            let port = self.control.new_port();
            self.control.branch(level, Edge { from, port }, values);
            trace.details.push(self.control.ports);
        }
        self.stack.push(selector);
        self.anchor(opcode_of(step.text), (1, 0), trace);
        self.control.reachable = false;
        Ok(())
    }

    /// Ends the arm of the innermost frame, and returns that frame's level.
    fn leave_arm(&mut self, trace: &mut Trace) -> usize {
        let level = self.control.level(0);
        if self.control.reachable {
            self.jump(level, trace);
        }
        self.stack.truncate(self.control.frames[level].height);
        level
    }

    fn else_arm(&mut self, text: Text, trace: &mut Trace, budget: &mut Budget) -> Result<(), Obstacle> {
        let level = self.leave_arm(trace);
        let frame = &mut self.control.frames[level];
        let (otherwise, parameters) = (frame.otherwise.take(), frame.arity.0);
        self.land(otherwise, parameters, text, trace, budget)
    }

    fn catch_arm(
        &mut self,
        tag: Option<u32>,
        step: Step<'_>,
        trace: &mut Trace,
        budget: &mut Budget,
    ) -> Result<(), Obstacle> {
        let level = self.leave_arm(trace);
        self.control.frames[level].handler = self.control.frames[level - 1].handler;
        if let exceptions @ Some(_) = self.control.frames[level].exceptions.take() {
            self.land(exceptions, 0, step.text, trace, budget)?;
            self.control.frames[level].dispatch = Some((trace.graph.current(), false));
        }
        let Some((from, takes_all)) = &mut self.control.frames[level].dispatch else { return Ok(()) };
        *takes_all |= tag.is_none();
        let from = *from;
        let (edge, values) =
            self.clause(from, tag, false, Step { text: opcode_of(step.text), ..step }, trace);
        let arrivals = self.control.chain(None, edge, values);
        self.land(arrivals, values.count, step.text, trace, budget)
    }

    /// The anchor of one clause of the dispatch block `from`, with its edge and what that carries.
    fn clause(
        &mut self,
        from: BlockId,
        tag: Option<u32>,
        with_ref: bool,
        step: Step<'_>,
        trace: &mut Trace,
    ) -> (Edge, Operands) {
        let payload = tag.and_then(|tag| step.module.tag_type_arity(tag)).map_or(0, |(params, _)| params);
        let (count, port) = (payload + u32::from(with_ref), self.control.new_port());
        trace.details.extend([from.0, self.control.ports, with_ref.into()].into_iter().chain(tag));
        self.anchor(step.text, (0, count), trace);
        let values = self.take(count, trace);
        // A later `catch` is read after the arms before it, but takes its payload in the dispatch block.
        let first = trace.terms.len() - count as usize;
        trace.terms[first..].iter_mut().for_each(|term| term.block = from);
        (Edge { from, port }, values)
    }

    fn close(
        &mut self,
        delegate: Option<u32>,
        step: Step<'_>,
        trace: &mut Trace,
        budget: &mut Budget,
    ) -> Result<(), Obstacle> {
        let level = self.control.level(0);
        if self.control.frames[level].structure == Structure::Loop {
            return self.close_loop(trace, budget);
        }
        if self.control.frames[level].otherwise.is_some() {
            self.else_arm(step.text, trace, budget)?;
        }
        self.leave_arm(trace);
        let frame = self.control.frames[level];
        self.control.frames.pop();
        if let Some((from, false)) = frame.dispatch {
            self.control.throw(from, self.control.handler());
        }
        if frame.exceptions.is_some() {
            self.land(frame.exceptions, 0, step.text, trace, budget)?;
            self.dispatch(&frame, delegate, step, trace)?;
        }
        self.land(frame.arrivals, frame.arity.1, step.text, trace, budget)?;
        if level == 0 && self.control.reachable {
            self.anchor(step.text, (frame.arity.1, 0), trace);
        }
        Ok(())
    }

    /// The edges out of the dispatch block of a frame that has no `catch` arms, and has just closed.
    fn dispatch(
        &mut self,
        frame: &Frame,
        delegate: Option<u32>,
        step: Step<'_>,
        trace: &mut Trace,
    ) -> Result<(), Obstacle> {
        let from = trace.graph.current();
        if frame.structure == Structure::TryTable {
            let step = Step { text: Text { offset: frame.offset, len: 1 }, ..step };
            let table: TryTable = BinaryReader::new(&step.body[frame.offset as usize + 1..], 0).read()?;
            for catch in table.catches {
                let (tag, with_ref, depth) = match catch {
                    Catch::One { tag, label } => (Some(tag), false, label),
                    Catch::OneRef { tag, label } => (Some(tag), true, label),
                    Catch::All { label } => (None, false, label),
                    Catch::AllRef { label } => (None, true, label),
                };
                let (edge, values) = self.clause(from, tag, with_ref, step, trace);
                self.control.branch(self.control.level(depth), edge, values);
                if tag.is_none() {
                    return Ok(());
                }
            }
        }
        self.control.throw(from, self.control.frames[self.control.level(delegate.unwrap_or(0))].handler);
        Ok(())
    }

    fn close_loop(&mut self, trace: &mut Trace, budget: &mut Budget) -> Result<(), Obstacle> {
        let control = &mut self.control;
        let Some(frame) = control.frames.pop() else { return Ok(()) };
        control.unchain(frame.arrivals);
        budget.require(control.landing.len() * (1 + frame.arity.0 as usize))?;
        if control.landing.len() == 1 {
            control.unlooped.push(frame.offset);
        }
        trace.graph.leave_loop(control.landing.iter().map(|arrival| arrival.edge));
        for index in 0..frame.arity.0 {
            control.fill(TermId(frame.first_parameter.0 + index), index, trace);
        }
        Ok(())
    }
}
