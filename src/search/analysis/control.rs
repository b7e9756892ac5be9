//! Follows the frames and the operand stack of a body, to find its blocks and its waiting operands.
//!
//! The edges are a superset of the real ones: an exception may reach each enclosing handler, even past a
//! `catch_all`. Each `try` has one dispatch block, which keeps them linear in the code.

use super::budget::{Budget, Unsearchable};
use super::operands::{Arities, has_fresh_results};
use super::scan::{Access, AccessId, BlockId, BlockStart, Scan, WaitingOperand};
use crate::common::index::BodyOffset;
use std::ops::Range;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, entity};
use wasmparser::{BlockType, Catch, ModuleArity, Operator};

entity! {
    /// A place that edges lead to, whose block may not have started yet.
    struct TargetId
}

struct Frame {
    label: TargetId,
    is_loop: bool,
    /// The height of the operand stack under it.
    height: u32,
    params: u32,
    results: u32,
    /// The block that ends with its condition, if it is an `if` whose `else` has not started.
    condition: Option<BlockId>,
    /// Its dispatch block, if it is a `try` or `try_table`.
    dispatch: Option<TargetId>,
    /// Where an exception thrown directly inside it goes.
    handler: Option<TargetId>,
    /// Its part of [`Control::catch_targets`] starts here.
    first_catch: usize,
    /// Its part of [`Control::carried`] starts here.
    first_carried: usize,
    /// The operands that wait under it, but for those that wait under an enclosing frame too.
    waiting: Range<usize>,
}

#[derive(Default)]
pub struct Control {
    /// The block of each target, and the last block with an edge to it.
    targets: EntityVec<TargetId, (Option<BlockId>, Option<BlockId>)>,
    jumps: Vec<(BlockId, TargetId)>,
    frames: Vec<Frame>,
    catch_targets: Vec<TargetId>,
    height: u32,
    /// Each get or tee from which an operand on the stack is computed, with the place of that operand.
    stacked: Vec<(u32, AccessId)>,
    /// Those from which the results of an open frame may be computed, by way of another arm than this one.
    carried: Vec<AccessId>,
}

impl Control {
    pub fn reset(&mut self) {
        self.targets.clear();
        self.jumps.clear();
        self.frames.clear();
        self.catch_targets.clear();
        self.stacked.clear();
        self.carried.clear();
        self.height = 0;
    }

    /// How many operands are on the stack.
    pub fn height(&self) -> u32 {
        self.height
    }

    /// The edges of branches and exceptions, once the body has ended.
    pub fn jumps(&self) -> impl Iterator<Item = (BlockId, BlockId)> {
        self.jumps.iter().filter_map(|&(from, to)| Some((from, self.targets[to].0?)))
    }
}

/// Adds instructions to a scan, one at a time.
pub struct Walk<'a> {
    pub scan: &'a mut Scan,
    pub control: &'a mut Control,
    pub arities: Arities<'a>,
    pub budget: &'a mut Budget,
    /// Where the instruction after this one starts.
    pub next: BodyOffset,
}

impl Walk<'_> {
    #[inline]
    pub fn access(&mut self, access: Access, leaves_value: bool) {
        self.control.height += u32::from(!access.is_write);
        let access = self.scan.accesses.push(access);
        if leaves_value {
            self.control.stacked.push((self.control.height.saturating_sub(1), access));
        } else {
            self.pop(1);
        }
    }

    pub fn other(&mut self, operator: &Operator<'_>, opcode: u8) -> Result<(), Unsearchable> {
        use Operator::*;
        match *operator {
            Block { blockty } => self.open(blockty)?,
            Loop { blockty } => self.open_loop(blockty)?,
            If { blockty } => {
                self.pop(1);
                self.open(blockty)?;
                self.carry_operands();
                self.top().condition = Some(self.current());
                self.fall_through();
            }
            Try { blockty } => self.open_try(blockty, &[])?,
            TryTable { ref try_table } => self.open_try(try_table.ty, &try_table.catches)?,
            Else => {
                let (condition, params) = (self.top().condition.take(), self.top().params);
                self.start_arm(condition, params);
            }
            Catch { tag_index } => {
                self.start_catch(self.arities.tag_type_arity(tag_index).ok_or(Unsearchable)?.0)
            }
            CatchAll => self.start_catch(0),
            End => self.close(None)?,
            Delegate { relative_depth } => self.close(Some(relative_depth))?,
            BrIf { relative_depth } | BrOnNonNull { relative_depth } => {
                self.pop(1);
                self.branch(relative_depth);
                self.fall_through();
            }
            BrOnNull { relative_depth }
            | BrOnCast { relative_depth, .. }
            | BrOnCastFail { relative_depth, .. } => {
                self.branch(relative_depth);
                self.fall_through();
            }
            Br { relative_depth } => {
                self.branch(relative_depth);
                self.start_unreachable();
            }
            BrTable { ref targets } => {
                for depth in targets.targets().chain([Ok(targets.default())]) {
                    self.branch(depth?);
                }
                self.start_unreachable();
            }
            Throw { .. } | ThrowRef | Rethrow { .. } => {
                self.throw();
                self.start_unreachable();
            }
            Unreachable | Return | ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => {
                self.start_unreachable();
            }
            BrOnCastDescEq { .. } | BrOnCastDescEqFail { .. } | Suspend { .. } | Switch { .. } => {
                return Err(Unsearchable);
            }
            Resume { .. } | ResumeThrow { .. } | ResumeThrowRef { .. } => return Err(Unsearchable),
            _ => {
                let (pops, pushes) = operator.operator_arity(&self.arities).ok_or(Unsearchable)?;
                let is_call = matches!(operator, Call { .. } | CallIndirect { .. } | CallRef { .. });
                if pushes > 0 && !has_fresh_results(operator, opcode) {
                    self.pass_on(pops, pushes)?;
                } else {
                    self.pop(pops);
                    self.control.height += pushes;
                }
                if is_call && self.throw() {
                    self.fall_through();
                }
            }
        }
        Ok(())
    }

    fn top(&mut self) -> &mut Frame {
        self.control.frames.last_mut().expect("an instruction of a valid body is inside a frame")
    }

    fn frame_at(&self, depth: u32) -> &Frame {
        &self.control.frames[self.control.frames.len() - 1 - depth as usize]
    }

    fn current(&self) -> BlockId {
        BlockId::new(self.scan.starts.len() - 1)
    }

    /// Unreachable code may pop more than its frame holds.
    fn pop(&mut self, count: u32) {
        self.control.height = self.control.height.saturating_sub(count).max(self.top().height);
        while self.control.stacked.pop_if(|(place, _)| *place >= self.control.height).is_some() {}
    }

    /// Lets the operands of an operator wait for as long as its first result does.
    fn pass_on(&mut self, pops: u32, pushes: u32) -> Result<(), Unsearchable> {
        let first = self.control.height.saturating_sub(pops).max(self.top().height);
        self.control.height = first + pushes;
        let operands = self.control.stacked.iter_mut().rev().take_while(|(place, _)| *place > first);
        self.budget.spend(operands.map(|(place, _)| *place = first).count())
    }

    /// The part of [`Control::stacked`] from `place` up.
    fn stacked_from(&self, place: u32) -> Range<usize> {
        self.control.stacked.partition_point(|&(other, _)| other < place)..self.control.stacked.len()
    }

    /// Notes that the operands of the innermost frame may become its results.
    fn carry_operands(&mut self) {
        let own = self.stacked_from(self.frame_at(0).height);
        self.control.carried.extend(self.control.stacked[own].iter().map(|&(_, access)| access));
    }

    fn start_block(&mut self) -> BlockId {
        self.scan.starts.push(BlockStart { at: self.next, first_access: self.scan.accesses.len() as u32 })
    }

    fn fall_through(&mut self) {
        let edge = (self.current(), self.start_block());
        self.scan.edges.push(edge);
    }

    fn start_unreachable(&mut self) {
        self.pop(u32::MAX);
        self.start_block();
    }

    fn jump(&mut self, target: TargetId) {
        let from = self.current();
        if self.control.targets[target].1.replace(from) != Some(from) {
            self.control.jumps.push((from, target));
        }
    }

    fn branch(&mut self, depth: u32) {
        self.jump(self.frame_at(depth).label);
    }

    /// Adds the edge to the handler, and says whether there is one.
    fn throw(&mut self) -> bool {
        self.top().handler.map(|handler| self.jump(handler)).is_some()
    }

    pub fn open(&mut self, ty: BlockType) -> Result<(), Unsearchable> {
        let (params, results) = self.arities.block_type_arity(ty).ok_or(Unsearchable)?;
        let outer = self.control.frames.last();
        let height = self.control.height.saturating_sub(params).max(outer.map_or(0, |outer| outer.height));
        self.control.height = height + params;
        let (first, next) = (self.scan.waiting.len(), self.scan.accesses.len());
        let operands = &self.control.stacked[self.stacked_from(outer.map_or(0, |outer| outer.height))];
        self.budget.spend(operands.len())?;
        let waits = |&(_, access): &_| WaitingOperand { access, accesses_in_frame: next..next };
        self.scan.waiting.extend(operands.iter().map(waits));
        self.control.frames.push(Frame {
            label: self.control.targets.push((None, None)),
            is_loop: false,
            height,
            params,
            results,
            condition: None,
            dispatch: None,
            handler: outer.and_then(|outer| outer.handler),
            first_catch: self.control.catch_targets.len(),
            first_carried: self.control.carried.len(),
            waiting: first..self.scan.waiting.len(),
        });
        Ok(())
    }

    fn open_loop(&mut self, ty: BlockType) -> Result<(), Unsearchable> {
        self.open(ty)?;
        self.fall_through();
        self.top().is_loop = true;
        let (label, header) = (self.top().label, self.current());
        self.control.targets[label].0 = Some(header);
        Ok(())
    }

    fn open_try(&mut self, ty: BlockType, catches: &[Catch]) -> Result<(), Unsearchable> {
        self.open(ty)?;
        for catch in catches {
            let (Catch::One { label, .. }
            | Catch::OneRef { label, .. }
            | Catch::All { label }
            | Catch::AllRef { label }) = catch;
            self.control.catch_targets.push(self.frame_at(label + 1).label);
        }
        let dispatch = Some(self.control.targets.push((None, None)));
        let frame = self.top();
        (frame.dispatch, frame.handler) = (dispatch, dispatch);
        Ok(())
    }

    /// Ends the body of a `try`, and starts the block that its exceptions lead to. That leads on to the
    /// handler of the frame at `depth`.
    fn start_dispatch(&mut self, depth: u32) {
        let Some(dispatch) = self.top().dispatch.filter(|&target| self.control.targets[target].0.is_none())
        else {
            return;
        };
        self.branch(0);
        self.control.targets[dispatch].0 = Some(self.start_block());
        self.top().handler = self.frame_at(1).handler;
        if let Some(handler) = self.frame_at(depth).handler {
            self.jump(handler);
        }
        while self.control.catch_targets.len() > self.top().first_catch {
            let target = self.control.catch_targets.pop();
            target.into_iter().for_each(|target| self.jump(target));
        }
        self.start_block();
    }

    fn start_catch(&mut self, operands: u32) {
        self.start_dispatch(1);
        let dispatch = self.top().dispatch.and_then(|target| self.control.targets[target].0);
        self.start_arm(dispatch, operands);
    }

    fn start_arm(&mut self, fork: Option<BlockId>, operands: u32) {
        self.carry_operands();
        self.branch(0);
        self.start_unreachable();
        self.control.height += operands;
        let arm = self.current();
        self.scan.edges.extend(fork.map(|fork| (fork, arm)));
    }

    fn close(&mut self, delegate: Option<u32>) -> Result<(), Unsearchable> {
        self.start_dispatch(delegate.map_or(1, |depth| depth + 1));
        let Frame { height, first_carried, .. } = *self.top();
        let own = self.stacked_from(height).start;
        // Under the first result, they stay on the stack for as long as any result does.
        let carried = self.control.carried.drain(first_carried..).map(|access| (height, access));
        self.budget.spend(carried.len())?;
        self.control.stacked.splice(own..own, carried);
        let Some(frame) = self.control.frames.pop() else { return Ok(()) };
        self.control.height = frame.height + frame.results;
        while self.control.stacked.pop_if(|(place, _)| *place >= self.control.height).is_some() {}
        let next = self.scan.accesses.len();
        self.scan.waiting[frame.waiting].iter_mut().for_each(|operand| operand.accesses_in_frame.end = next);
        if !frame.is_loop {
            self.fall_through();
            let join = self.current();
            self.control.targets[frame.label].0 = Some(join);
            self.scan.edges.extend(frame.condition.map(|condition| (condition, join)));
        }
        Ok(())
    }
}
