//! Turns a phi at the end of a block or an `if` into that frame's result.
//!
//! ```text
//! if  A  set x  else  B  set x  end  get x    ─►    if (result)  A  set x  get x  else  B  set x  get x  end  set x  get x
//! ```
//!
//! That is longer until the stackifier deletes each pair of a set and a get, so a phi is converted only where
//! short walks around its edges predict a gain. A phi that feeds the end of an outer frame is converted with
//! that frame's phi, if the two gain together. Each operand of a phi costs a few bounded walks. Past a
//! budget of operands the remaining phis stay.

use crate::function::ir::binary::{self, ACCESS_LEN};
use crate::function::ir::{
    BlockId, Cfg, Code, FrameId, FrameKind, Inst, InstId, Kind, Locals, Op, Place, Source, Value, Values,
    WALK_LIMIT,
};
use wasm_regcompact_regalloc::entity::{EntityVec, Lists};
use wasmparser::BlockType;

const FREE_OPERANDS: u64 = 1 << 16;
const OPERANDS_PER_INSTRUCTION: u64 = 2;
const DROP_LEN: i32 = 1;
const ELSE_LEN: i32 = 1;

/// How the value gets onto the stack for one edge.
#[derive(Clone, Copy)]
struct EdgePlan {
    via: InstId,
    /// The instruction that the edge's get goes before. None if the previous `br_if` left the value there.
    get_before: Option<InstId>,
    /// The join of an inner frame that must be converted too.
    needs: Option<BlockId>,
}

/// The best phi of a join.
#[derive(Clone, Copy)]
struct Choice {
    phi: Value,
    /// The bytes saved inside the frame.
    gain: i32,
    /// `gain`, plus the bytes saved by passing the result to a get after the frame.
    total: i32,
    first_plan: usize,
}

#[derive(Default)]
pub struct BlockResults {
    /// The operands that were planned.
    pub steps: u64,
    frame_of: EntityVec<BlockId, Option<FrameId>>,
    phis: Lists<BlockId, Value>,
    choices: EntityVec<BlockId, Option<Choice>>,
    edge_plans: Vec<EdgePlan>,
}

impl BlockResults {
    pub fn run(&mut self, code: &mut Code, values: &mut Values, locals: &Locals, cfg: &Cfg) {
        if values.phis.is_empty() {
            return;
        }
        self.frame_of.reset(cfg.block_count(), None);
        for (id, frame) in code.frames.iter() {
            if let Some(join) =
                frame.join.filter(|_| frame.ty == BlockType::Empty && frame.kind != FrameKind::Function)
            {
                self.frame_of[join] = Some(id);
            }
        }
        let candidates = values.phis.iter().map(|&phi| (values[phi].block, phi)).filter(|&(block, phi)| {
            self.frame_of[block].is_some()
                && values[phi].uses() > 0
                && !values.operands_of(phi).is_empty()
                && !locals.of(values, phi).is_unsplit
        });
        self.phis.group(cfg.block_count(), candidates);
        self.choices.reset(cfg.block_count(), None);
        self.edge_plans.clear();
        let budget = FREE_OPERANDS + OPERANDS_PER_INSTRUCTION * code.insts.len() as u64;
        for block in self.choices.keys() {
            for index in 0..self.phis[block].len() {
                if self.steps > budget {
                    break;
                }
                let (phi, first_plan) = (self.phis[block][index], self.edge_plans.len());
                let choice = self.plan(code, values, locals, cfg, phi);
                self.steps += (self.edge_plans.len() - first_plan) as u64 + 1;
                match choice {
                    Some(choice) if self.choices[block].is_none_or(|best| choice.total > best.total) => {
                        self.choices[block] = Some(choice);
                    }
                    _ => self.edge_plans.truncate(first_plan),
                }
            }
        }

        let mut any = false;
        for block in self.choices.keys().rev() {
            let Some(choice) = self.choices[block].filter(|choice| choice.total > 0) else { continue };
            let edge_plans = &self.edge_plans[choice.first_plan..][..values.operands_of(choice.phi).len()];
            for inner in edge_plans.iter().filter_map(|plan| plan.needs) {
                self.choices[inner].iter_mut().for_each(|choice| choice.total = i32::MAX);
            }
            if let Some(frame) = self.frame_of[block] {
                apply(code, values, locals, cfg, frame, choice.phi, edge_plans);
                any = true;
            }
        }
        if any {
            values.count_uses(code);
        }
    }

    fn plan(
        &mut self,
        code: &Code,
        values: &Values,
        locals: &Locals,
        cfg: &Cfg,
        phi: Value,
    ) -> Option<Choice> {
        let (block, operands, first_plan) =
            (values[phi].block, values.operands_of(phi), self.edge_plans.len());
        let type_cost = binary::val_type_len(locals.val_type(values[phi].local)) as i32 - 1;
        let mut gain = -ACCESS_LEN - type_cost;
        let mut index = 0;
        while let Some(&operand) = operands.get(index) {
            // One get serves a run of edges while each `br_if` leaves the value for the next.
            let edges = cfg.edges_into(block);
            let mut via = edges[index].via?;
            let place = place_for_get(code, values, via, operand)?;
            let run_start = self.edge_plans.len();
            self.edge_plans.push(EdgePlan { via, get_before: Some(place), needs: None });
            index += 1;
            while let Some(next) =
                edges.get(index).filter(|_| operands[index] == operand).and_then(|edge| edge.via)
                && matches!(code[via].kind, Kind::BrIf(_))
                && place_for_get(code, values, next, operand)
                    .is_some_and(|place| stays_on_top(code, via, place))
                && !has_br_if_between(code, via, next)
            {
                self.edge_plans.push(EdgePlan { via: next, get_before: None, needs: None });
                (via, index) = (next, index + 1);
            }
            gain -= ACCESS_LEN;
            gain -= match code[via].kind {
                Kind::BrIf(_) => DROP_LEN,
                Kind::Close(_) if code.before(via).op == Op::Else => ELSE_LEN,
                _ => 0,
            };
            let is_last_use = values[operand].uses() as usize == self.edge_plans.len() - run_start;
            let saved = if is_last_use { 2 * ACCESS_LEN } else { ACCESS_LEN };
            match values[operand].source {
                Source::Write(set)
                    if code[set].kind == Kind::Set(operand)
                        && (stays_on_top(code, set, place)
                            || is_last_use && code.before(set).kind == Kind::Const) =>
                {
                    gain += saved;
                }
                Source::Phi { .. } => {
                    let inner = values[operand].block;
                    if let Some((choice, frame)) = self.choices[inner].zip(self.frame_of[inner])
                        && choice.phi == operand
                        && choice.gain + saved > choice.total.max(0)
                        && stays_on_top(code, code.frames[frame].close, place)
                    {
                        gain += choice.gain + saved - choice.total.max(0);
                        self.edge_plans[run_start].needs = Some(inner);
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
        Some(Choice { phi, gain, total: gain + bonus, first_plan })
    }
}

/// A `br_if` in between could get a value of its own, which would then lie on top of this one.
fn has_br_if_between(code: &Code, from: InstId, to: InstId) -> bool {
    let mut between = code.items_before(to).take_while(|item| item.last != from);
    between.any(|item| matches!(code[item.last].kind, Kind::BrIf(_)))
}

/// The instruction that a get of `value` must come before, to be what the edge through `via` carries.
fn place_for_get(code: &Code, values: &Values, via: InstId, value: Value) -> Option<InstId> {
    match code[via].kind {
        Kind::Br(_) | Kind::Arm(_) | Kind::Close(_) => Some(via),
        Kind::BrIf(_) => {
            let mut needed = 1u32;
            for item in code.items_before(via) {
                needed = needed.checked_sub(item.pushes)? + item.pops;
                // The condition may be where the value is written, or merged.
                if item.first != item.last || values[value].source == Source::Write(item.last) {
                    return None;
                }
                if needed == 0 {
                    return Some(item.first);
                }
            }
            None
        }
        _ => None,
    }
}

/// Whether a value left on the stack just after `from` would be on top just before `to`.
fn stays_on_top(code: &Code, from: InstId, to: InstId) -> bool {
    let mut needed = 0u32;
    for item in code.items_before(to) {
        if item.last == from {
            return needed == 0;
        }
        let Some(rest) = needed.checked_sub(item.pushes) else { return false };
        needed = rest + item.pops;
    }
    false
}

/// Whether the stackifier is likely to hand a value left just after `from` to a read of `phi`.
fn is_read_soon(code: &Code, from: InstId, phi: Value) -> bool {
    // One bit for each operand above the value, set if it is too complex to be moved under it.
    let (mut at, mut depth, mut immovable, mut adjacent) = (code[from].next, 0u32, 0u64, true);
    for _ in 0..WALK_LIMIT {
        let first = &code[at];
        match first.kind {
            Kind::Get(value)
                if value == phi
                    && (immovable == 0 || depth == 1 && code.after(at).op.mirrored().is_some()) =>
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
        let is_simple =
            matches!(first.kind, Kind::Get(_) | Kind::Const | Kind::Pure) && immovable >> below == 0;
        adjacent &= is_simple;
        immovable &= (1 << below) - 1;
        immovable |= if is_simple { 0 } else { (1 << depth) - (1 << below) };
        at = code[at].next;
    }
    false
}

fn apply(
    code: &mut Code,
    values: &mut Values,
    locals: &Locals,
    cfg: &Cfg,
    id: FrameId,
    phi: Value,
    edge_plans: &[EdgePlan],
) {
    let (edges, ty) = (cfg.edges_into(values[phi].block), locals.val_type(values[phi].local));
    for (index, plan) in edge_plans.iter().enumerate() {
        let operand = values.operands_of(phi)[index];
        let origin = code[plan.via].origin;
        if let Some(place) = plan.get_before {
            let get = Inst::get(operand, code[place].origin);
            values.reads.push(Place { inst: code.insert_before(place, get), block: edges[index].from });
        }
        if let Kind::BrIf(_) = code[plan.via].kind {
            code[plan.via].pushes += 1;
            if edge_plans.get(index + 1).is_none_or(|next| next.get_before.is_some()) {
                code.insert_after(plan.via, Inst::drop(ty.into(), origin));
            }
        }
        if let Kind::Br(_) | Kind::BrIf(_) = code[plan.via].kind {
            code[plan.via].pops += 1;
        }
    }
    let close = code.give_result(id, ty);
    let set = code.insert_after(close, Inst::set(phi, code[close].origin));
    values[phi].source = Source::Write(set);
}
