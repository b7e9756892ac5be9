//! Finds an object that the output holds at a call or a loop header, and the input does not.
//!
//! It walks the same few random paths through both versions of a function, and follows references alone. A path
//! need not be one that any run takes. It shares no code with the rewriter or the checker.

use super::shapes::{functions, labels};
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use wasmparser::{FrameKind, FuncValidator, FunctionBody, Operator, ValidatorResources, WasmModuleResources};

const PATHS: u64 = 8;
/// A path ends after this many calls and branches that it could tell apart.
const MOST_DECISIONS: usize = 150;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Object {
    Argument(u32),
    /// The result of a call, an allocation or a load, none of which a rewrite reorders.
    Made(usize),
    /// What a mutable global held after this many calls and writes of it.
    Global(u32, usize),
}

/// What is held at a call or a loop header, after this many decisions.
struct Event {
    is_call: bool,
    decisions: usize,
    held: BTreeSet<Object>,
}

/// The first function whose output keeps an object alive.
pub fn first_leak(input: &[u8], output: &[u8]) -> Option<usize> {
    functions(input).into_iter().zip(functions(output)).position(|(before, after)| {
        let [before, after] = [before, after].map(|(validator, body)| Code::read(validator, &body));
        let has_references = before.steps.iter().any(|step| step.references.contains(&true));
        (0..PATHS).filter(|_| has_references).any(|seed| {
            let allowed = before.walk(seed);
            let covers = |event: &Event, other: &Event| {
                (event.is_call, event.decisions) == (other.is_call, other.decisions)
                    && event.held.is_subset(&other.held)
            };
            after.walk(seed).iter().any(|event| !allowed.iter().any(|other| covers(event, other)))
        })
    })
}

struct Step<'a> {
    operator: Operator<'a>,
    pops: usize,
    /// Whether each result is a reference.
    references: Vec<bool>,
    /// The frames that it may branch to, by the places of their openers.
    targets: Vec<usize>,
    /// The innermost frame around it, and the innermost that catches what it throws.
    frame: usize,
    handler: Option<usize>,
    /// If it opens a frame: the height under it, the arity of its label, and its later arms and its end.
    height: usize,
    label_arity: usize,
    arms: Vec<usize>,
}

struct Code<'a> {
    /// The first stands for the function's frame.
    steps: Vec<Step<'a>>,
    arguments: BTreeMap<u32, Object>,
    resources: ValidatorResources,
}

impl<'a> Code<'a> {
    fn read(mut validator: FuncValidator<ValidatorResources>, body: &FunctionBody<'a>) -> Self {
        let step = |operator, frame, handler| {
            let (references, targets, arms) = Default::default();
            Step { operator, pops: 0, references, targets, frame, handler, height: 0, label_arity: 0, arms }
        };
        let declared: u32 = body.get_locals_reader().unwrap().into_iter().map(|run| run.unwrap().0).sum();
        let is_reference = |local: &u32| validator.get_local_type(*local).unwrap().is_reference_type();
        let arguments = (0..validator.len_locals() - declared).filter(is_reference);
        let arguments = arguments.map(|local| (local, Object::Argument(local))).collect();
        let (mut steps, mut open) = (vec![step(Operator::Nop, 0, None)], vec![0]);
        for item in body.get_operators_reader().unwrap().into_iter_with_offsets() {
            let (operator, offset) = item.unwrap();
            let (pops, pushes) = operator.operator_arity(&validator.visitor(offset)).unwrap_or_default();
            let catches = |depth| {
                let kind = validator.get_control_frame(depth).unwrap().kind;
                matches!(kind, FrameKind::TryTable | FrameKind::LegacyTry)
            };
            let handler =
                (0..open.len()).find(|&depth| catches(depth)).map(|depth| open[open.len() - 1 - depth]);
            let (place, frame) = (steps.len(), open[open.len() - 1]);
            validator.op(offset, &operator).unwrap();
            let mut step = Step { pops: pops as usize, ..step(operator, frame, handler) };
            let is_reference =
                |depth| validator.get_operand_type(depth).flatten().is_some_and(|ty| ty.is_reference_type());
            step.references = (0..pushes as usize).rev().map(is_reference).collect();
            if validator.control_stack_height() as usize > open.len() {
                step.height = validator.get_control_frame(0).unwrap().height;
                let jump = Operator::Br { relative_depth: 0 };
                step.label_arity = jump.operator_arity(&validator.visitor(offset)).unwrap().0 as usize;
                open.push(place);
            }
            step.targets =
                labels(&step.operator).iter().map(|&depth| open[open.len() - 1 - depth as usize]).collect();
            if let Operator::Else
            | Operator::Catch { .. }
            | Operator::CatchAll
            | Operator::End
            | Operator::Delegate { .. } = step.operator
            {
                steps[frame].arms.push(place);
                open.truncate(validator.control_stack_height() as usize);
            }
            steps.push(step);
        }
        Code { steps, arguments, resources: validator.resources().clone() }
    }

    fn walk(&self, seed: u64) -> Vec<Event> {
        let mut walk = Walk::new(self, seed);
        let mut next = Some(1);
        while let Some(place) =
            next.filter(|&place| place < self.steps.len() && walk.decisions < MOST_DECISIONS)
        {
            next = walk.step(place);
        }
        walk.events
    }
}

struct Walk<'a> {
    code: &'a Code<'a>,
    rng: Rng,
    stack: Vec<Option<Object>>,
    locals: BTreeMap<u32, Object>,
    decisions: usize,
    made: usize,
    calls: usize,
    global_writes: BTreeMap<u32, usize>,
    events: Vec<Event>,
}

impl<'a> Walk<'a> {
    fn new(code: &'a Code<'a>, seed: u64) -> Self {
        let (rng, locals) = (Rng::with_seed(seed), code.arguments.clone());
        let (stack, global_writes, events) = Default::default();
        Walk { code, rng, stack, locals, decisions: 0, made: 0, calls: 0, global_writes, events }
    }

    fn decide(&mut self, choices: usize) -> usize {
        self.decisions += 1;
        self.rng.usize(..choices)
    }

    fn note_held(&mut self, is_call: bool) {
        let held = self.stack.iter().flatten().chain(self.locals.values()).copied().collect();
        self.events.push(Event { is_call, decisions: self.decisions, held });
    }

    fn pop(&mut self) -> Option<Object> {
        self.stack.pop().expect("the code is valid")
    }

    fn push_made(&mut self, references: &[bool]) {
        for &is_reference in references {
            self.made += usize::from(is_reference);
            self.stack.push(is_reference.then_some(Object::Made(self.made)));
        }
    }

    /// Returns the next place, unless the path ends.
    fn step(&mut self, place: usize) -> Option<usize> {
        use Operator::*;
        let step = &self.code.steps[place];
        match step.operator {
            LocalGet { local_index } => self.stack.push(self.locals.get(&local_index).copied()),
            LocalSet { local_index } | LocalTee { local_index } => {
                let object = self.pop();
                self.locals.remove(&local_index);
                self.locals.extend(object.map(|object| (local_index, object)));
                self.stack.extend(step.references.iter().map(|_| object));
            }
            GlobalGet { global_index } => {
                let is_object = step.references[0] && self.code.resources.global_at(global_index)?.mutable;
                let version = self.calls + self.global_writes.get(&global_index).unwrap_or(&0);
                self.stack.push(is_object.then_some(Object::Global(global_index, version)));
            }
            GlobalSet { global_index } => {
                self.pop();
                *self.global_writes.entry(global_index).or_default() += 1;
            }
            Block { .. } | Try { .. } | TryTable { .. } | End | Delegate { .. } => {}
            Loop { .. } => self.note_held(false),
            If { .. } => {
                self.pop();
                return Some(if self.decide(2) == 0 { place } else { step.arms[0] } + 1);
            }
            Else | Catch { .. } | CatchAll => return self.code.steps[step.frame].arms.last().copied(),
            Br { .. } => return self.branch(step.targets[0]),
            BrTable { .. } => {
                self.pop();
                let choice = self.decide(step.targets.len());
                return self.branch(step.targets[choice]);
            }
            BrIf { .. } | BrOnNull { .. } | BrOnNonNull { .. } | BrOnCast { .. } | BrOnCastFail { .. } => {
                let is_taken = self.decide(3) == 0;
                if let (BrIf { .. }, _) | (BrOnNull { .. }, true) | (BrOnNonNull { .. }, false) =
                    (&step.operator, is_taken)
                {
                    self.pop();
                }
                if is_taken {
                    return self.branch(step.targets[0]);
                }
            }
            Return | Unreachable | ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => {
                return None;
            }
            Throw { .. } | ThrowRef | Rethrow { .. } => return self.throw(step.handler?),
            Call { .. } | CallIndirect { .. } | CallRef { .. } => {
                self.note_held(true);
                self.calls += 1;
                self.stack.truncate(self.stack.len() - step.pops);
                if let (0, Some(handler)) = (self.decide(6), step.handler) {
                    return self.throw(handler);
                }
                self.push_made(&step.references);
            }
            RefAsNonNull
            | RefCastNonNull { .. }
            | RefCastNullable { .. }
            | AnyConvertExtern
            | ExternConvertAny => {}
            TypedSelect { .. } => self.stack.truncate(self.stack.len() - 2),
            _ => {
                self.stack.truncate(self.stack.len() - step.pops);
                let is_object = !matches!(step.operator, RefNull { .. } | RefFunc { .. } | RefI31);
                self.push_made(if is_object { &step.references } else { &[false] });
            }
        }
        Some(place + 1)
    }

    fn branch(&mut self, frame: usize) -> Option<usize> {
        let opener = self.code.steps.get(frame).filter(|_| frame > 0)?;
        self.stack.drain(opener.height..self.stack.len() - opener.label_arity);
        let is_loop = matches!(opener.operator, Operator::Loop { .. });
        self.decisions += usize::from(is_loop);
        if is_loop { Some(frame) } else { opener.arms.last().copied() }
    }

    /// Takes any clause of the innermost handler.
    fn throw(&mut self, handler: usize) -> Option<usize> {
        let opener = &self.code.steps[handler];
        let catch_arms = &opener.arms[..opener.arms.len() - 1];
        let choice = self.decide((opener.targets.len() + catch_arms.len()).max(1));
        self.stack.truncate(opener.height);
        if let Some(&arm) = catch_arms.get(choice) {
            self.push_made(&self.code.steps[arm].references);
            return Some(arm + 1);
        }
        let target = *opener.targets.get(choice)?;
        let label = &self.code.steps[target];
        let landing =
            if matches!(label.operator, Operator::Loop { .. }) { target } else { *label.arms.last()? };
        self.push_made(&self.code.steps[landing].references);
        self.branch(target)
    }
}
