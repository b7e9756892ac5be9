//! Reads and validates a body in one pass, into the tables of a [`Body`].
//!
//! ```text
//! local.get 7  i32.load  local.set 9    ─►    Get(v0)  Load  Set(v2)
//! ```
//!
//! A get that follows a write in its own basic block learns its value here. The others name their
//! local's entry value until SSA is built. The cost is linear, and nothing recurses.

mod classify;
mod common;
mod padding;
mod pending;
mod placeholders;
mod structure;
mod visitor;

use super::interface::{ENGINE_LOCAL_LIMIT, Function, LocalCounts, Refusal};
use super::ir::binary::uleb_len;
use super::ir::{BlockId, Body, Inst, Kind, LocalId, Op, Place, Source, Stage, Value, Write};
use crate::common::index::{BodyOffset, LocalIndex};
use classify::Decoded;
use placeholders::Placeholders;
use std::hint::select_unpredictable;
use structure::{Opening, Structure};
use visitor::{Before, Context, Validator, Visited, Visitor};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};
use wasmparser::{BinaryReader, FuncToValidate, FuncValidatorAllocations, ValType, WasmFeatures};

impl From<wasmparser::Error> for Refusal {
    fn from(error: wasmparser::Error) -> Self {
        Self::Invalid { offset: BodyOffset(error.offset() as u32), message: error.message().to_owned() }
    }
}

/// An instruction of the input that is shorter in [`Code::encoded`](super::ir::Code::encoded).
#[derive(Clone, Copy)]
pub struct Shortened {
    pub at: BodyOffset,
    pub old_len: u32,
    pub new_len: u32,
}

/// What an access needs to know of its local.
#[derive(Clone, Copy)]
struct LocalState {
    id: LocalId,
    /// None if it is no integer.
    is_i64: Option<bool>,
    /// The block of the latest write, and its value.
    written_in: Option<BlockId>,
    value: Value,
    entry: Value,
}

#[derive(Default)]
pub struct Decoder {
    pub counts: LocalCounts,
    /// The runs of locals, as declared.
    pub declarations: Vec<(u32, ValType)>,
    pub first_instruction: BodyOffset,
    pub shortened: Vec<Shortened>,
    structure: Structure,
    /// The accesses in unreachable code, and all whose index takes more than a byte.
    unreachable_accesses: u32,
    long_accesses: u32,
    states: EntityVec<LocalId, LocalState>,
    unclassified: Option<(BodyOffset, Op)>,
    allocations: FuncValidatorAllocations,
    scratch: Vec<u8>,
}

impl Decoder {
    pub fn decode(&mut self, function: Function<'_>, body: &mut Body) -> Result<(), Refusal> {
        self.structure.acyclic_loops.clear();
        self.read(function, body)?;
        if let Some((offset, op)) = self.unclassified {
            return Err(Refusal::Unclassified { offset, operator: op.name(), counts: self.counts });
        }
        if self.structure.found_acyclic_loop {
            self.read(function, body)?;
        }
        if body.code.has_operand_under_frame() {
            body.code.covering_frames.sort_unstable();
            body.code.removed_frames.sort_unstable();
        }
        let end = body.code.function_frame().close;
        body.code[end].next = body.code.function_frame().open;
        body.code.decoded = body.code.insts.len();
        Ok(())
    }

    fn read(&mut self, function: Function<'_>, body: &mut Body) -> Result<(), Refusal> {
        let Function { resources, index, type_index: ty, .. } = function;
        let mut validator = FuncToValidate { resources, index, ty, features: WasmFeatures::all() }
            .into_validator(std::mem::take(&mut self.allocations));
        let mut reader = BinaryReader::new(function.body, 0);
        self.start(function, body)?;
        let mut placeholders = self.read_declarations(&mut reader, &mut validator, body)?;
        let mut visitor = Visitor {
            decoder: self,
            body,
            validator,
            context: Context::of(function),
            offset: BodyOffset(0),
            skip_locals: placeholders.is_some(),
            before: Before::NOTHING,
        };
        let reader_at = |at: usize| BinaryReader::new(&function.body[at..], at as u64);
        let mut at = reader.current_position();
        loop {
            let Decoder { structure, unclassified, .. } = &*visitor.decoder;
            if structure.is_in_reachable_frame() && unclassified.is_none() && placeholders.is_none() {
                at = visitor.take_common(at)?;
            }
            let mut reader = reader_at(at);
            if reader.eof() {
                reader.finish_expression(&visitor)?;
                break;
            }
            visitor.offset = BodyOffset(at as u32);
            let visited = reader.visit_operator(&mut visitor)??;
            let bytes = &function.body[at..][..reader.current_position()];
            Self::take(&mut visitor, placeholders.as_mut(), visited, bytes)?;
            at += bytes.len();
        }
        visitor.decoder.allocations = visitor.validator.into_allocations();
        let accesses =
            (body.values.reads.len() + body.values.writes.len()) as u32 + self.unreachable_accesses;
        (self.counts.accesses, self.counts.short_accesses) = (accesses, accesses - self.long_accesses);
        Ok(())
    }

    /// Returns the new length of an instruction that may have padding.
    #[inline(never)]
    fn shorten(&mut self, body: &mut Body, visited: Visited, at: BodyOffset, old_len: usize) -> usize {
        let bytes = &mut body.code.encoded[at.0 as usize..][..old_len];
        let len = padding::shorten(bytes, visited, &mut self.scratch);
        self.shortened.push(Shortened { at, old_len: old_len as u32, new_len: len as u32 });
        len
    }

    /// Takes in an operator that the visitor has only validated.
    fn take(
        visitor: &mut Visitor<'_, '_>,
        placeholders: Option<&mut Placeholders>,
        visited @ Visited { op, index }: Visited,
        bytes: &[u8],
    ) -> Result<(), Refusal> {
        let Visitor { offset, before, .. } = *visitor;
        let Visitor { decoder, body, validator, context, .. } = visitor;
        if let Some(placeholders) = placeholders {
            placeholders.check(validator, body, visited, offset)?;
        }
        let len = match padding::may_be_padded(bytes) {
            true => decoder.shorten(body, visited, offset, bytes.len()),
            false => bytes.len(),
        };
        // Only `br_table` and `try_table` can be longer than 255 bytes, and they are encoded anew.
        let inst = Inst::decoded(op, offset, len as u8);
        if let Op::LocalGet | Op::LocalSet | Op::LocalTee = op {
            decoder.long_accesses += u32::from(uleb_len(index) > 1);
            if decoder.structure.reachable {
                let local = decoder.local(body, LocalIndex(index)).expect("the access is valid");
                decoder.access(body, inst, local);
            } else {
                decoder.unreachable_accesses += 1;
            }
        } else if decoder.unclassified.is_none() {
            decoder.add(body, validator, Decoded { inst, index, bytes, before, context })?;
        }
        // An `end` that nothing reaches may stay, and has its results all the same.
        if decoder.structure.reachable || matches!(op, Op::End | Op::Delegate) {
            body.code.note_height(validator.operand_stack_height());
        }
        Ok(())
    }

    fn start(&mut self, function: Function<'_>, body: &mut Body) -> Result<(), Refusal> {
        let Some(Some(signature)) = function.signatures.get(function.type_index as usize) else {
            return Err(Refusal::Invalid { offset: BodyOffset(0), message: "unknown function type".into() });
        };
        self.counts = LocalCounts::default();
        (self.unclassified, self.unreachable_accesses, self.long_accesses) = (None, 0, 0);
        self.shortened.clear();
        self.states.clear();
        self.structure.reset();
        body.stage = Stage::Decoded;
        body.values.clear();
        body.cfg.reset();
        body.locals.reset(signature.params(), &mut body.values);
        body.code.reset(function.body);
        let opener = Inst::new(Kind::Deleted, Op::Block, (0, 0), BodyOffset(0));
        self.structure.open(body, opener, Opening::function(signature.results()));
        Ok(())
    }

    fn read_declarations(
        &mut self,
        reader: &mut BinaryReader<'_>,
        validator: &mut Validator<'_>,
        body: &mut Body,
    ) -> Result<Option<Placeholders>, Refusal> {
        self.declarations.clear();
        for _ in 0..reader.read_var_u32()? {
            let offset = reader.original_position();
            let (count, ty) = (reader.read_var_u32()?, reader.read()?);
            if body.locals.count + u64::from(count) > u64::from(u32::MAX) {
                return Err(Refusal::Invalid {
                    offset: BodyOffset(offset as u32),
                    message: "too many locals".into(),
                });
            }
            // This validates just the type. The total decides whether the validator gets placeholders.
            validator.define_locals(offset, 0, ty)?;
            body.locals.declare(count, ty);
            self.declarations.push((count, ty));
        }
        self.first_instruction = BodyOffset(reader.current_position() as u32);
        self.counts.locals = body.locals.declared();
        body.locals.finish_declarations();
        if body.locals.count > u64::from(ENGINE_LOCAL_LIMIT) {
            return Ok(Some(Placeholders::declare(validator, &body.locals)?));
        }
        for &(count, ty) in &self.declarations {
            validator.define_locals(0, count, ty)?;
        }
        Ok(None)
    }

    /// None if the function has no such local.
    #[inline(always)]
    fn local(&mut self, body: &mut Body, index: LocalIndex) -> Option<LocalState> {
        match body.locals.known_id(index).and_then(|id| self.states.values().get(id.index())) {
            Some(&known) => Some(known),
            None => self.new_local(body, index).map(|id| self.states[id]),
        }
    }

    #[inline(never)]
    fn new_local(&mut self, Body { locals, values, .. }: &mut Body, index: LocalIndex) -> Option<LocalId> {
        let new = (u64::from(index.0) < locals.count).then(|| locals.id(index, values))?;
        while self.states.len() <= new.index() {
            let id = self.states.next_key();
            let (entry, ty) = (locals[id].entry, locals.val_type(id));
            let is_i64 = matches!(ty, ValType::I32 | ValType::I64).then_some(matches!(ty, ValType::I64));
            self.states.push(LocalState { id, is_i64, written_in: None, value: entry, entry });
        }
        Some(new)
    }

    #[inline(always)]
    fn access(&mut self, body: &mut Body, mut inst: Inst, state: LocalState) {
        let LocalState { id: local, written_in, value, entry, .. } = state;
        let read = Place { inst: body.code.insts.next_key(), block: body.cfg.current() };
        inst.kind = if inst.op == Op::LocalGet {
            let value = select_unpredictable(written_in == Some(read.block), value, entry);
            body.values.add_read(value, read, inst.origin);
            Kind::Get(value)
        } else {
            let value = body.values.define(Source::Write(read.inst), local, read.block);
            body.values.writes.push((local, Write { inst: read.inst, block: read.block, value }));
            let state = &mut self.states[local];
            (state.written_in, state.value) = (Some(read.block), value);
            if inst.op == Op::LocalSet { Kind::Set(value) } else { Kind::Tee(value) }
        };
        self.structure.push(body, inst);
    }
}
