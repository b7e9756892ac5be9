//! Finds code that is not plain. It reads final bytes, and shares no code with the rewriter or the checker.
//! docs/proof.md has the shapes, and the engine that gets each wrong.

use wasmparser::{
    BlockType, FrameKind, FuncValidator, FunctionBody, Operator, Parser, Result, ValidPayload, Validator,
    ValidatorResources, WasmFeatures, WasmModuleResources,
};

const MAX_HEIGHT_GROWTH: usize = 16;

/// What one function has of each shape.
#[derive(Default)]
pub struct Shapes {
    height: usize,
    operands_under_frames: usize,
    /// The values that branches and arms bring to the ends of frames, each frame counted once.
    frame_results: usize,
    constant_indices: usize,
    overwritten_operands: usize,
    widening_ifs: usize,
}

/// Each function of a valid module, with a validator that has read its locals.
pub fn functions(wasm: &[u8]) -> Vec<(FuncValidator<ValidatorResources>, FunctionBody<'_>)> {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let payloads =
        Parser::new(0).parse_all(wasm).map(|payload| validator.payload(&payload.unwrap()).unwrap());
    let function = |payload| {
        let ValidPayload::Func(function, body) = payload else { return None };
        let mut validator = function.into_validator(Default::default());
        validator.read_locals(&mut body.get_binary_reader()).unwrap();
        Some((validator, body))
    };
    payloads.filter_map(function).collect()
}

impl Shapes {
    pub fn of(wasm: &[u8]) -> Vec<Shapes> {
        functions(wasm).into_iter().map(|(validator, body)| Self::scan(validator, &body).unwrap()).collect()
    }

    /// A shape that this function has gained over its `input`.
    pub fn gained_over(&self, input: &Shapes) -> Option<&'static str> {
        let shapes = [
            (self.operands_under_frames > input.operands_under_frames, "an operand waits under a frame"),
            (self.frame_results > input.frame_results, "a frame has gained a result"),
            (self.constant_indices > input.constant_indices, "a constant stands before a `br_table`"),
            (
                self.overwritten_operands > input.overwritten_operands,
                "a frame writes a local whose value waits",
            ),
            (self.height > input.height + MAX_HEIGHT_GROWTH, "the operand stack grew by more than 16"),
            (self.widening_ifs > input.widening_ifs, "an `if` that widens its parameters lost its `else`"),
        ];
        shapes.into_iter().find_map(|(is_gained, shape)| is_gained.then_some(shape))
    }

    fn scan(mut validator: FuncValidator<ValidatorResources>, body: &FunctionBody<'_>) -> Result<Shapes> {
        use Operator::*;
        let mut shapes = Shapes::default();
        // The local that each operand was read from, and whether anything leads to the end of each open frame.
        let (mut stack, mut is_reached) = (Vec::<Option<u32>>::new(), vec![false]);
        let (mut follows_constant, mut is_reachable) = (false, true);
        for item in body.get_operators_reader()?.into_iter_with_offsets() {
            let (operator, offset) = item?;
            let (pops, _) = operator.operator_arity(&validator.visitor(offset)).unwrap_or_default();
            shapes.widening_ifs += usize::from(operator == End && is_widening_if(&validator));
            let frame = *validator.get_control_frame(0).expect("the function is a frame");
            let depth = validator.control_stack_height();
            validator.op(offset, &operator)?;
            let height = validator.operand_stack_height() as usize;
            let kept = stack.len().saturating_sub(pops as usize).max(frame.height).min(height);
            let first_operand = stack.get(kept).copied().flatten();
            stack.truncate(kept);
            stack.resize(height, None);
            shapes.height = shapes.height.max(height);

            if validator.control_stack_height() > depth {
                shapes.operands_under_frames += kept;
                is_reached.push(false);
            }
            for label in labels(&operator) {
                let level = is_reached.len() - 1 - label as usize;
                is_reached[level] |=
                    validator.get_control_frame(label as usize).unwrap().kind != FrameKind::Loop;
            }
            match operator {
                Else | Catch { .. } | CatchAll => {
                    *is_reached.last_mut().unwrap() |= std::mem::replace(&mut is_reachable, true);
                }
                End | Delegate { .. } => {
                    is_reachable |= is_reached.pop().unwrap() || frame.kind == FrameKind::If;
                    shapes.frame_results += if is_reachable && depth > 1 { height - frame.height } else { 0 };
                }
                BrTable { .. } => shapes.constant_indices += usize::from(follows_constant),
                LocalSet { local_index } | LocalTee { local_index } => {
                    let waiting = stack[..frame.height].iter().filter(|&&read| read == Some(local_index));
                    shapes.overwritten_operands += waiting.count();
                }
                _ => {}
            }
            match operator {
                LocalGet { local_index } | LocalTee { local_index } => stack[height - 1] = Some(local_index),
                // wasmi emits nothing for these, at least where the other operand is a suitable constant.
                I64ExtendI32U | I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32
                | F64ReinterpretI64 | I32Shl | I64Shl | Select => stack[height - 1] = first_operand,
                _ => {}
            }
            is_reachable &= validator.get_control_frame(0).is_none_or(|frame| !frame.unreachable);
            follows_constant = matches!(operator, I32Const { .. });
        }
        Ok(shapes)
    }
}

/// The depths that an operator may branch to. Those of a `try_table` count from inside it.
pub fn labels(operator: &Operator<'_>) -> Vec<u32> {
    use wasmparser::Catch::{All, AllRef, One, OneRef};
    match *operator {
        Operator::Br { relative_depth }
        | Operator::BrIf { relative_depth }
        | Operator::BrOnNull { relative_depth }
        | Operator::BrOnNonNull { relative_depth }
        | Operator::BrOnCast { relative_depth, .. }
        | Operator::BrOnCastFail { relative_depth, .. } => vec![relative_depth],
        Operator::BrTable { ref targets } => targets.targets().flatten().chain([targets.default()]).collect(),
        Operator::TryTable { ref try_table } => (try_table.catches.iter())
            .map(|(One { label, .. } | OneRef { label, .. } | All { label } | AllRef { label })| label + 1)
            .collect(),
        _ => Vec::new(),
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
