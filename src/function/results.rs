//! Turns a phi at the end of a block or an `if` into that frame's result.
//!
//! ```text
//! if  A  set x  else  B  set x  end  get x    ─►    if (result)  A  set x  get x  else  B  set x  get x  end  set x  get x
//! ```
//!
//! That is longer until the stackifier deletes each pair of a set and a get, so a phi is taken only where
//! short walks around its edges foresee a gain. A phi that feeds the end of an outer frame is taken with
//! that one, if the two gain together. The cost is linear in the operands of phis.

use super::body::Body;
use super::code::{Code, FrameId, FrameKind, Inst, InstId, Kind, WALK_LIMIT};
use super::flow::BlockId;
use super::operators::Op;
use super::values::{Read, Source, Value};
use super::wire::{self, ACCESS_LEN};
use wasm_regcompact_regalloc::entity::{EntityVec, Lists};
use wasmparser::BlockType;

const DROP_LEN: i32 = 1;
const ELSE_LEN: i32 = 1;

/// How the value gets onto the stack for one edge.
#[derive(Clone, Copy)]
struct Step {
    via: InstId,
    /// Where its get goes. None if the `br_if` before left the same value there.
    get_before: Option<InstId>,
    /// An inner frame whose result is counted on.
    needs: Option<BlockId>,
}

/// The best phi of a join.
#[derive(Clone, Copy)]
struct Choice {
    phi: Value,
    /// Bytes saved, before anything that follows the frame.
    gain: i32,
    /// With what the reads after the frame add.
    total: i32,
    first_step: usize,
}

#[derive(Default)]
pub(super) struct Results {
    frame_of: EntityVec<BlockId, Option<FrameId>>,
    phis: Lists<BlockId, Value>,
    choices: EntityVec<BlockId, Option<Choice>>,
    steps: Vec<Step>,
}

impl Results {
    /// Returns whether any phi was taken.
    pub fn convert(&mut self, body: &mut Body) -> bool {
        if body.values.phis.is_empty() {
            return false;
        }
        self.frame_of.reset(body.flow.block_count(), None);
        for (id, frame) in body.code.frames.iter() {
            if let Some(join) =
                frame.join.filter(|_| frame.ty == BlockType::Empty && frame.kind != FrameKind::Function)
            {
                self.frame_of[join] = Some(id);
            }
        }
        let candidates =
            body.values.phis.iter().map(|&phi| (body.values[phi].block, phi)).filter(|&(block, phi)| {
                self.frame_of[block].is_some()
                    && body.values[phi].uses() > 0
                    && !body.values.operands_of(phi).is_empty()
                    && !body.local_of(phi).is_unsplit
            });
        self.phis.group(body.flow.block_count(), candidates);
        self.choices.reset(body.flow.block_count(), None);
        self.steps.clear();
        for block in self.choices.keys() {
            for index in 0..self.phis[block].len() {
                let (phi, first_step) = (self.phis[block][index], self.steps.len());
                match self.plan(body, phi) {
                    Some(choice) if self.choices[block].is_none_or(|best| choice.total > best.total) => {
                        self.choices[block] = Some(choice);
                    }
                    _ => self.steps.truncate(first_step),
                }
            }
        }

        let mut any = false;
        for block in self.choices.keys().rev() {
            let Some(choice) = self.choices[block].filter(|choice| choice.total > 0) else { continue };
            let steps = &self.steps[choice.first_step..][..body.values.operands_of(choice.phi).len()];
            for inner in steps.iter().filter_map(|step| step.needs) {
                self.choices[inner].iter_mut().for_each(|choice| choice.total = i32::MAX);
            }
            if let Some(frame) = self.frame_of[block] {
                apply(body, frame, choice.phi, steps);
                any = true;
            }
        }
        any
    }

    fn plan(&mut self, body: &Body, phi: Value) -> Option<Choice> {
        let (code, values) = (&body.code, &body.values);
        let (block, operands, first_step) = (values[phi].block, values.operands_of(phi), self.steps.len());
        let type_cost = wire::val_type_len(body.locals.val_type(values[phi].local)) as i32 - 1;
        let mut gain = -ACCESS_LEN - type_cost;
        let mut index = 0;
        while let Some(&operand) = operands.get(index) {
            // One get serves a run of edges while each `br_if` leaves the value for the next.
            let edges = body.flow.edges_into(block);
            let mut via = edges[index].via?;
            let place = place_for_get(body, via, operand)?;
            let run_start = self.steps.len();
            self.steps.push(Step { via, get_before: Some(place), needs: None });
            index += 1;
            while let Some(next) =
                edges.get(index).filter(|_| operands[index] == operand).and_then(|edge| edge.via)
                && matches!(code[via].kind, Kind::BrIf(_))
                && place_for_get(body, next, operand).is_some_and(|place| stays(code, via, place))
                && !has_br_if_between(code, via, next)
            {
                self.steps.push(Step { via: next, get_before: None, needs: None });
                (via, index) = (next, index + 1);
            }
            gain -= ACCESS_LEN;
            gain -= match code[via].kind {
                Kind::BrIf(_) => DROP_LEN,
                Kind::Close(_) if code.before(via).op == Op::Else => ELSE_LEN,
                _ => 0,
            };
            let is_last_use = values[operand].uses() as usize == self.steps.len() - run_start;
            let saved = if is_last_use { 2 * ACCESS_LEN } else { ACCESS_LEN };
            match values[operand].source {
                Source::Write(set)
                    if code[set].kind == Kind::Set(operand)
                        && (stays(code, set, place)
                            || is_last_use && code.before(set).kind == Kind::Const) =>
                {
                    gain += saved;
                }
                Source::Phi { .. } => {
                    let inner = values[operand].block;
                    if let Some((choice, frame)) = self.choices[inner].zip(self.frame_of[inner])
                        && choice.phi == operand
                        && choice.gain + saved > choice.total.max(0)
                        && stays(code, code.frames[frame].close, place)
                    {
                        gain += choice.gain + saved - choice.total.max(0);
                        self.steps[run_start].needs = Some(inner);
                    }
                }
                _ => {}
            }
        }
        let close = code.frames[self.frame_of[block]?].close;
        let bonus = match values[phi].reads > 0 && gain > -2 * ACCESS_LEN && is_read_soon(code, close, phi) {
            true if values[phi].uses() == 1 => 2 * ACCESS_LEN,
            true => ACCESS_LEN,
            false => 0,
        };
        Some(Choice { phi, gain, total: gain + bonus, first_step })
    }
}

/// Such a branch could begin a run of its own, whose value would then lie on top.
fn has_br_if_between(code: &Code, from: InstId, to: InstId) -> bool {
    let mut between = code.items_before(to).take_while(|item| item.last != from);
    between.any(|item| matches!(code[item.last].kind, Kind::BrIf(_)))
}

/// The instruction that a get of `value` must come before, to be what the edge through `via` carries.
fn place_for_get(body: &Body, via: InstId, value: Value) -> Option<InstId> {
    match body.code[via].kind {
        Kind::Br(_) | Kind::Arm(_) | Kind::Close(_) => Some(via),
        Kind::BrIf(_) => {
            let mut owed = 1u32;
            for item in body.code.items_before(via) {
                owed = owed.checked_sub(item.pushes)? + item.pops;
                // The condition may be where the value is written, or merged.
                if item.first != item.last || body.values[value].source == Source::Write(item.last) {
                    return None;
                }
                if owed == 0 {
                    return Some(item.first);
                }
            }
            None
        }
        _ => None,
    }
}

/// Whether a value left on the stack just after `from` would be on top just before `to`.
fn stays(code: &Code, from: InstId, to: InstId) -> bool {
    let mut owed = 0u32;
    for item in code.items_before(to) {
        if item.last == from {
            return owed == 0;
        }
        let Some(rest) = owed.checked_sub(item.pushes) else { return false };
        owed = rest + item.pops;
    }
    false
}

/// Whether the stackifier is likely to hand a value left just after `from` to a read of `phi`.
fn is_read_soon(code: &Code, from: InstId, phi: Value) -> bool {
    // One bit for each operand above the value, set if it is too complex to be moved under it.
    let (mut at, mut depth, mut rooted, mut adjacent) = (code[from].next, 0u32, 0u64, true);
    for _ in 0..WALK_LIMIT {
        let first = &code[at];
        match first.kind {
            Kind::Get(value)
                if value == phi && (rooted == 0 || depth == 1 && code.after(at).op.mirrored().is_some()) =>
            {
                return true;
            }
            Kind::Open(frame)
                if adjacent && code.frames[frame].kind == FrameKind::Block && first.pops == 0 =>
            {
                at = first.next;
                continue;
            }
            Kind::Open(frame) => at = code.frames[frame].close,
            Kind::Arm(_) | Kind::Close(_) => return false,
            _ => {}
        }
        let Some(below) = depth.checked_sub(first.pops.into()) else { return false };
        depth = below + u32::from(code[at].pushes);
        if depth >= u64::BITS {
            return false;
        }
        let is_simple = matches!(first.kind, Kind::Get(_) | Kind::Const | Kind::Pure) && rooted >> below == 0;
        adjacent &= is_simple;
        rooted &= (1 << below) - 1;
        rooted |= if is_simple { 0 } else { (1 << depth) - (1 << below) };
        at = code[at].next;
    }
    false
}

fn apply(body: &mut Body, id: FrameId, phi: Value, steps: &[Step]) {
    let Body { code, values, locals, flow } = body;
    let (edges, ty) = (flow.edges_into(values[phi].block), locals.val_type(values[phi].local));
    for (index, step) in steps.iter().enumerate() {
        let operand = values.operands_of(phi)[index];
        let origin = code[step.via].origin;
        if let Some(place) = step.get_before {
            let get = Inst::new(Kind::Get(operand), Op::LocalGet, (0, 1), code[place].origin);
            values.reads.push(Read { inst: code.insert_before(place, get), block: edges[index].from });
        }
        if let Kind::BrIf(_) = code[step.via].kind {
            code[step.via].pushes += 1;
            if steps.get(index + 1).is_none_or(|next| next.get_before.is_some()) {
                code.insert_after(step.via, Inst::new(Kind::Drop(ty.into()), Op::Drop, (1, 0), origin));
            }
        }
        if let Kind::Br(_) | Kind::BrIf(_) = code[step.via].kind {
            code[step.via].pops += 1;
        }
    }
    let close = code.give_result(id, ty);
    let set = code.insert_after(close, Inst::new(Kind::Set(phi), Op::LocalSet, (1, 0), code[close].origin));
    values[phi].source = Source::Write(set);
}
