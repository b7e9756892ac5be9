//! Runs a module in wasmtime, stops before chosen instructions, and looks at the variables there.
//!
//! wasmtime does not show locals, so a copy of the module reports them itself, through its one
//! import. The DWARF that is read is that of the module as it was given.

use super::reader::{Bytes, DebugInfo, Unit, Variable};
use crate::module::binary::{bodies, instructions, offsets, payloads};
use gimli::{EvaluationResult, Expression, Location, Piece, Value, ValueType, constants};
use std::collections::BTreeMap;
use wasm_encoder::{CodeSection, InstructionSink, RawSection};
use wasmparser::{FunctionBody, Operator, Payload, ValType};
use wasmtime::{Caller, Engine, Linker, Module, Store};

const OBSERVE: u32 = 0;
/// The key under which a stop reports its offset. Locals report under their indices.
const STOP: i32 = -1;

/// The bits of each piece of each variable that can be found, by its path and the piece's rank.
pub type Values = BTreeMap<(String, usize), u64>;

struct Stop {
    offset: usize,
    locals: Vec<u64>,
    memory: Vec<u8>,
}

#[derive(Default)]
struct Recording {
    locals: Vec<u64>,
    stops: Vec<Stop>,
}

/// Whether to stop before an instruction.
pub type Breakpoints = fn(&Operator<'_>) -> bool;

/// Calls `run(arguments)`, and returns the file offset and the variables of each stop.
pub fn watch(wasm: &[u8], arguments: (i32, i32), breakpoints: Breakpoints) -> Vec<(usize, Values)> {
    let engine = Engine::default();
    let mut linker = Linker::new(&engine);
    let observe = |mut caller: Caller<'_, Recording>, key: i32, value: u64| {
        if key == STOP {
            let memory = caller.get_export("memory").unwrap().into_memory().unwrap().data(&caller).to_vec();
            let locals = std::mem::take(&mut caller.data_mut().locals);
            caller.data_mut().stops.push(Stop { offset: value as usize, locals, memory });
        } else if key >= 0 {
            caller.data_mut().locals.push(value);
        }
    };
    linker.func_wrap("env", "observe", observe).unwrap();
    let mut store = Store::new(&engine, Recording::default());
    let instance = linker
        .instantiate(&mut store, &Module::new(&engine, with_stops(wasm, breakpoints)).unwrap())
        .unwrap();
    instance.get_typed_func::<_, i32>(&mut store, "run").unwrap().call(&mut store, arguments).unwrap();

    let info = DebugInfo::new(wasm);
    let mut variables = BTreeMap::new();
    let look = |stop: &Stop| {
        (stop.offset, stop.values(variables.entry(stop.offset).or_insert_with(|| info.at(stop.offset).1)))
    };
    store.data().stops.iter().map(look).collect()
}

fn with_stops(wasm: &[u8], breakpoints: Breakpoints) -> Vec<u8> {
    let types = wasmparser::validate(wasm).unwrap();
    let mut module = wasm_encoder::Module::new();
    for payload in payloads(wasm) {
        match (&payload, payload.as_section()) {
            (Payload::CodeSectionStart { .. }, _) => {
                let mut code = CodeSection::new();
                for (index, body) in (OBSERVE + 1..).zip(bodies(wasm)) {
                    let parameters = types[types.as_ref().core_function_at(index)].unwrap_func().params();
                    code.raw(&body_with_stops(wasm, &body, parameters, breakpoints));
                }
                module.section(&code);
            }
            (Payload::CustomSection(_), _) | (_, None) => {}
            (_, Some((id, range))) => _ = module.section(&RawSection { id, data: &wasm[offsets(range)] }),
        }
    }
    module.finish()
}

fn body_with_stops(
    wasm: &[u8],
    body: &FunctionBody<'_>,
    parameters: &[ValType],
    breakpoints: Breakpoints,
) -> Vec<u8> {
    let declared = body.get_locals_reader().unwrap().into_iter().map(Result::unwrap);
    let mut locals = parameters.to_vec();
    locals.extend(declared.flat_map(|(count, ty)| std::iter::repeat_n(ty, count as usize)));

    let (mut output, mut copied) = (Vec::new(), body.range().start as usize);
    for (_, offset) in instructions(body).into_iter().filter(|(operator, _)| breakpoints(operator)) {
        output.extend(&wasm[copied..offset]);
        copied = offset;
        let mut sink = InstructionSink::new(&mut output);
        for (index, ty) in (0..).zip(&locals) {
            sink.i32_const(index as i32).local_get(index);
            match ty {
                ValType::I32 => sink.i64_extend_i32_u(),
                ValType::F64 => sink.i64_reinterpret_f64(),
                _ => &mut sink,
            };
            sink.call(OBSERVE);
        }
        sink.i32_const(STOP).i64_const(offset as i64).call(OBSERVE);
    }
    output.extend(&wasm[copied..body.range().end as usize]);
    output
}

impl Stop {
    fn values(&self, variables: &[Variable<'_, '_>]) -> Values {
        let mut values = Values::new();
        for variable in variables {
            let frame_base = variable
                .frame_base
                .and_then(|base| self.bits(self.evaluate(base, variable.unit, None).first()?));
            for (rank, piece) in
                self.evaluate(variable.location, variable.unit, frame_base).iter().enumerate()
            {
                values.extend(self.bits(piece).map(|bits| ((variable.path.clone(), rank), bits)));
            }
        }
        values
    }

    /// For a variable in memory, its first four bytes.
    fn bits(&self, piece: &Piece<Bytes<'_>>) -> Option<u64> {
        match piece.location {
            Location::Value { value } => value.to_u64(u64::MAX).ok(),
            Location::Address { address } => {
                Some(u32::from_le_bytes(*self.memory.get(address as usize..)?.first_chunk()?).into())
            }
            _ => None,
        }
    }

    /// No pieces if the expression needs a global or the operand stack, which stops do not record.
    fn evaluate<'a>(
        &self,
        expression: Expression<Bytes<'a>>,
        unit: Unit<'_, 'a>,
        frame_base: Option<u64>,
    ) -> Vec<Piece<Bytes<'a>>> {
        let mut evaluation = expression.evaluation(unit.encoding());
        let mut state = evaluation.evaluate();
        loop {
            state = match state.unwrap() {
                EvaluationResult::Complete => return evaluation.result(),
                EvaluationResult::RequiresWasmLocal { index } => {
                    evaluation.resume_with_wasm_value(Value::Generic(self.locals[index as usize]))
                }
                EvaluationResult::RequiresFrameBase => {
                    evaluation.resume_with_frame_base(frame_base.expect("a frame base"))
                }
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address)
                }
                EvaluationResult::RequiresIndexedAddress { index, .. } => {
                    evaluation.resume_with_indexed_address(unit.address(index).unwrap())
                }
                EvaluationResult::RequiresBaseType(offset) => {
                    let entry = unit.entry(offset).unwrap();
                    let size = entry.attr(constants::DW_AT_byte_size).unwrap().udata_value().unwrap();
                    let Some(gimli::AttributeValue::Encoding(encoding)) =
                        entry.attr_value(constants::DW_AT_encoding)
                    else {
                        panic!("{offset:?} is not a base type");
                    };
                    evaluation.resume_with_base_type(ValueType::from_encoding(encoding, size).unwrap())
                }
                _ => return Vec::new(),
            };
        }
    }
}
