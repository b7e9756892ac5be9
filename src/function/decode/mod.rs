//! Reads and validates a body in one pass, into the tables of a [`Body`].
//!
//! ```text
//! local.get 7  i32.load  local.set 9    ─►    Get(v0)  Load  Set(v2)
//! ```
//!
//! A get that follows a write in its own basic block learns its value here. The others name their
//! local's entry value until SSA is built. The cost is linear, and nothing recurses.

mod classify;
mod padding;
mod placeholders;
mod structure;
mod visitor;

use super::interface::{ENGINE_LOCAL_LIMIT, Function, LocalCounts, Refusal};
use super::ir::binary::uleb_len;
use super::ir::{
    BlockId, Body, Dropped, Inst, Kind, LocalId, OP_INFO, Op, Place, Source, Stage, Value, Write,
};
use crate::common::index::{BodyOffset, LocalIndex};
use classify::Decoded;
use placeholders::Placeholders;
use structure::{Opening, Structure};
use visitor::{Validator, Visited, Visitor};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};
use wasmparser::{
    BinaryReader, FuncToValidate, FuncValidatorAllocations, ValType, WasmFeatures, WasmModuleResources,
};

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

#[derive(Default)]
pub struct Decoder {
    pub counts: LocalCounts,
    /// The runs of locals, as declared.
    pub declarations: Vec<(u32, ValType)>,
    pub first_instruction: BodyOffset,
    pub shortened: Vec<Shortened>,
    /// The gets that SSA has to resolve.
    pub unresolved_reads: Vec<(LocalId, Place)>,
    structure: Structure,
    latest_write: EntityVec<LocalId, Option<(BlockId, Value)>>,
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
        if body.code.has_operand_under_frame {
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
            op_info: &OP_INFO,
            offset: BodyOffset(0),
            skip_locals: placeholders.is_some(),
            has_shared_memory: (0..)
                .map_while(|index| resources.memory_at(index))
                .any(|memory| memory.shared),
            may_append: false,
            frame: None,
            height: 0,
            dropped: Dropped::Number,
        };
        visitor.update();
        while !reader.eof() {
            let start = reader.current_position();
            visitor.offset = BodyOffset(start as u32);
            let visited = reader.visit_operator(&mut visitor)??;
            let bytes = &function.body[start..reader.current_position()];
            let Visitor { decoder, body, offset, .. } = &mut visitor;
            let len = if padding::may_be_padded(&function.body[start..], bytes.len()) {
                decoder.shorten(body, visited, *offset, bytes.len())
            } else {
                bytes.len()
            };
            // Only `br_table` and `try_table` can be longer than 255 bytes, and they are encoded anew.
            match body.code.insts.values_mut().last_mut() {
                Some(inst) if visited.is_appended => inst.len = len as u8,
                _ => Self::take(&mut visitor, placeholders.as_mut(), visited, bytes, len as u8)?,
            }
        }
        reader.finish_expression(&visitor)?;
        visitor.decoder.allocations = visitor.validator.into_allocations();
        Ok(())
    }

    /// Returns the new length of an instruction that may have padding.
    fn shorten(&mut self, body: &mut Body, visited: Visited, at: BodyOffset, old_len: usize) -> usize {
        let bytes = &mut body.code.encoded[at.0 as usize..][..old_len];
        let len = padding::shorten(bytes, visited, &OP_INFO[visited.op as usize], &mut self.scratch);
        self.shortened.push(Shortened { at, old_len: old_len as u32, new_len: len as u32 });
        len
    }

    /// Takes in an operator that the visitor has only validated.
    #[inline(never)]
    fn take(
        visitor: &mut Visitor<'_, '_>,
        placeholders: Option<&mut Placeholders>,
        visited @ Visited { op, index, .. }: Visited,
        bytes: &[u8],
        len: u8,
    ) -> Result<(), Refusal> {
        let Visitor { ref mut decoder, ref mut body, ref mut validator, offset, height, dropped, .. } =
            *visitor;
        if let Some(placeholders) = placeholders {
            placeholders.check(validator, body, visited, offset)?;
        }
        let (pops, pushes) = op.arity().unwrap_or_default();
        let inst =
            Inst { start: offset.0, len, ..Inst::new(Kind::Pure, op, (pops.into(), pushes.into()), offset) };
        if let Op::LocalGet | Op::LocalSet | Op::LocalTee = op {
            decoder.access(body, inst, LocalIndex(index));
        } else if decoder.unclassified.is_none() {
            decoder.add(body, validator, Decoded { inst, index, bytes, height, dropped })?;
        }
        // An `end` that nothing reaches may stay, and has its results all the same.
        if decoder.structure.reachable || matches!(op, Op::End | Op::Delegate) {
            body.code.input_peak = body.code.input_peak.max(validator.operand_stack_height());
        }
        visitor.update();
        Ok(())
    }

    fn start(&mut self, function: Function<'_>, body: &mut Body) -> Result<(), Refusal> {
        let Some(Some(signature)) = function.signatures.get(function.type_index as usize) else {
            return Err(Refusal::Invalid { offset: BodyOffset(0), message: "unknown function type".into() });
        };
        self.counts = LocalCounts::default();
        self.unclassified = None;
        self.shortened.clear();
        self.unresolved_reads.clear();
        self.latest_write.clear();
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

    #[inline(always)]
    fn access(&mut self, body: &mut Body, mut inst: Inst, index: LocalIndex) {
        self.counts.accesses += 1;
        self.counts.short_accesses += u32::from(uleb_len(index.0) == 1);
        if !self.structure.reachable {
            return;
        }
        let local = body.locals.id(index, &mut body.values);
        while self.latest_write.len() <= local.index() {
            self.latest_write.push(None);
        }
        let read = Place { inst: body.code.insts.next_key(), block: body.cfg.current() };
        inst.kind = if inst.op == Op::LocalGet {
            body.values.reads.push(read);
            Kind::Get(match self.latest_write[local] {
                Some((block, value)) if block == read.block => value,
                _ => {
                    self.unresolved_reads.push((local, read));
                    body.locals[local].entry
                }
            })
        } else {
            let value = body.values.define(Source::Write(read.inst), local, read.block);
            body.values.writes.push((local, Write { inst: read.inst, block: read.block, value }));
            self.latest_write[local] = Some((read.block, value));
            if inst.op == Op::LocalSet { Kind::Set(value) } else { Kind::Tee(value) }
        };
        self.structure.push(body, inst);
    }
}
