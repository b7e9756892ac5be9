//! Finds valid code that engines in use get wrong. It reads final bytes, and shares no code with the
//! rewriter or the checker.
//!
//! | Shape | Harm |
//! |---|---|
//! | A local's value waits on the stack under a loop that writes the local | wasmi before 1.0.6 reads the new value |
//! | A much taller operand stack | V8 has larger frames and slower code |
//! | An `if` without `else` whose parameters are not its results | wasmtime 48 panics |
//! | A released object is still in a local or on the stack at a call or a loop | Baseline compilers keep it alive |

use std::collections::{BTreeMap, BTreeSet};
use wasmparser::{
    BlockType, FrameKind, FuncValidator, FunctionBody, Operator, Parser, Result, ValidPayload, Validator,
    ValidatorResources, WasmFeatures, WasmModuleResources,
};

const MAX_HEIGHT_GROWTH: u32 = 16;

/// Numbers the calls and allocations that give a reference. No rewrite reorders them.
type Object = usize;

/// What one function has of each shape.
#[derive(Default)]
pub struct Shapes {
    height: u32,
    overwritten_operands: usize,
    widening_ifs: usize,
    objects: Object,
    /// For each object whose last holder was dropped or set to null, how many calls it had lived through.
    released: BTreeMap<Object, usize>,
    /// For each object that is held at a call or a loop, the most calls that it had lived through by then.
    held: BTreeMap<Object, usize>,
}

impl Shapes {
    /// One for each function of a valid module.
    pub fn of(wasm: &[u8]) -> Vec<Shapes> {
        let mut validator = Validator::new_with_features(WasmFeatures::all());
        let scan = |payload: Result<_>| match validator.payload(&payload.unwrap()).unwrap() {
            ValidPayload::Func(function, body) => {
                Some(Scan::default().body(function.into_validator(Default::default()), &body).unwrap())
            }
            _ => None,
        };
        Parser::new(0).parse_all(wasm).filter_map(scan).collect()
    }

    /// A shape that this function has gained over its `input`.
    pub fn gained_over(&self, input: &Shapes) -> Option<&'static str> {
        let outlives = |(object, calls)| self.held.get(object).is_some_and(|held| held >= calls);
        if self.overwritten_operands > input.overwritten_operands {
            Some("an operand waits under a loop that writes its local")
        } else if self.height > input.height + MAX_HEIGHT_GROWTH {
            Some("the operand stack grew by more than 16")
        } else if self.widening_ifs > input.widening_ifs {
            Some("an `if` that widens its parameters lost its `else`")
        // The numbers of objects do not correspond where dead code has been deleted.
        } else if self.objects == input.objects && input.released.iter().any(outlives) {
            Some("a released object is still held at a call or a loop")
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Operand {
    /// The local that a get or a tee left it equal to.
    local: Option<u32>,
    object: Option<Object>,
    is_null: bool,
}

/// Follows objects only through code without joins, which is exact as far as it goes.
#[derive(Default)]
struct Scan {
    shapes: Shapes,
    stack: Vec<Operand>,
    /// For each open loop, its nesting depth and how many operands lie under it.
    loops: Vec<(u32, usize)>,
    holders: BTreeMap<u32, Object>,
    /// The objects being followed, and how many calls each has lived through.
    followed: BTreeMap<Object, usize>,
    /// Objects that may have a holder that the scan does not see.
    escaped: BTreeSet<Object>,
}

impl Scan {
    fn body(
        mut self,
        mut validator: FuncValidator<ValidatorResources>,
        body: &FunctionBody<'_>,
    ) -> Result<Shapes> {
        validator.read_locals(&mut body.get_binary_reader())?;
        for item in body.get_operators_reader()?.into_iter_with_offsets() {
            let (operator, offset) = item?;
            let (pops, _) = operator.operator_arity(&validator.visitor(offset)).unwrap_or_default();
            self.shapes.widening_ifs += usize::from(operator == Operator::End && is_widening_if(&validator));
            let floor = validator.get_control_frame(0).map_or(0, |frame| frame.height);
            validator.op(offset, &operator)?;
            let height = validator.operand_stack_height();
            self.shapes.height = self.shapes.height.max(height);
            let kept = self.stack.len().saturating_sub(pops as usize).max(floor).min(height as usize);
            let popped = self.stack.split_off(kept);
            self.stack.resize(height as usize, Operand::default());
            let depth = validator.control_stack_height();
            self.loops.retain(|&(loop_depth, _)| loop_depth <= depth);
            self.loops.extend(matches!(operator, Operator::Loop { .. }).then_some((depth, kept)));
            let gives_reference = (0..self.stack.len() - kept).any(|depth| {
                validator.get_operand_type(depth).flatten().is_some_and(|ty| ty.is_reference_type())
            });
            self.operator(&operator, &popped, gives_reference);
        }
        Ok(self.shapes)
    }

    fn operator(&mut self, operator: &Operator<'_>, popped: &[Operand], gives_reference: bool) {
        use Operator::*;
        let value = popped.last().copied().unwrap_or_default();
        match *operator {
            LocalGet { local_index } => {
                let object = self.holders.get(&local_index).copied();
                self.set_top(Operand { local: Some(local_index), object, is_null: false });
            }
            LocalSet { local_index } => self.write(local_index, value),
            LocalTee { local_index } => {
                self.write(local_index, value);
                self.set_top(Operand { local: Some(local_index), ..value });
            }
            // wasmi emits nothing for these, so the result is still a reference to the local.
            I64ExtendI32U | I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64 => {
                self.set_top(value);
            }
            RefNull { .. } => self.set_top(Operand { is_null: true, ..Operand::default() }),
            Drop => self.let_go(value.object),
            Loop { .. } => {
                self.note_held();
                self.followed.clear();
            }
            End | Else | Catch { .. } | CatchAll | Delegate { .. } => self.followed.clear(),
            Br { .. } | BrTable { .. } | Return | Unreachable | Throw { .. } | ThrowRef | Rethrow { .. } => {
                self.followed.clear();
            }
            ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => self.followed.clear(),
            _ => {
                let is_call = matches!(operator, Call { .. } | CallIndirect { .. } | CallRef { .. });
                if is_call {
                    self.note_held();
                    self.followed.values_mut().for_each(|calls| *calls += 1);
                }
                if gives_reference {
                    self.escaped.extend(popped.iter().filter_map(|operand| operand.object));
                }
                if gives_reference && (is_call || matches!(operator, StructNew { .. } | ArrayNew { .. })) {
                    self.set_top(Operand { object: Some(self.shapes.objects), ..Operand::default() });
                    self.followed.insert(self.shapes.objects, 0);
                    self.shapes.objects += 1;
                }
            }
        }
    }

    fn set_top(&mut self, operand: Operand) {
        *self.stack.last_mut().expect("the operator has a result") = operand;
    }

    fn write(&mut self, local: u32, value: Operand) {
        let under_loop = self.loops.last().map_or(0, |&(_, operands)| operands);
        for (position, operand) in self.stack.iter_mut().enumerate() {
            let waited = operand.local.take_if(|waiting| *waiting == local).is_some();
            self.shapes.overwritten_operands += usize::from(waited && position < under_loop);
        }
        let old = self.holders.remove(&local);
        self.holders.extend(value.object.map(|object| (local, object)));
        match value.is_null {
            true => self.let_go(old),
            // The new value may get another slot, and no rule says that the old one must then be cleared.
            false => self.escaped.extend(old),
        }
    }

    fn is_held(&self, object: Object) -> bool {
        self.holders.values().any(|&held| held == object)
            || self.stack.iter().any(|operand| operand.object == Some(object))
    }

    fn let_go(&mut self, object: Option<Object>) {
        let unheld = object.filter(|&object| !self.is_held(object) && !self.escaped.contains(&object));
        if let Some((&object, &calls)) = unheld.and_then(|object| self.followed.get_key_value(&object)) {
            self.shapes.released.insert(object, calls);
        }
    }

    fn note_held(&mut self) {
        let held: Vec<_> =
            self.followed.clone().into_iter().filter(|&(object, _)| self.is_held(object)).collect();
        self.shapes.held.extend(held);
    }
}

/// Whether the innermost construct is an `if` that has had no `else`, and whose parameters are not its results.
fn is_widening_if(validator: &FuncValidator<ValidatorResources>) -> bool {
    let Some(frame) = validator.get_control_frame(0).filter(|frame| frame.kind == FrameKind::If) else {
        return false;
    };
    let BlockType::FuncType(index) = frame.block_type else { return false };
    let ty = validator.resources().sub_type_at(index).unwrap().unwrap_func();
    ty.params() != ty.results()
}
