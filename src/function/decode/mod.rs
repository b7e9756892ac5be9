//! Reads and validates a body in one pass, into the tables of a [`Body`].
//!
//! ```text
//! local.get 7  i32.load  local.set 9    ─►    Get(v0)  Read(OutOfBounds)  Set(v2)
//! ```
//!
//! A get that follows a write in its own basic block learns its value here. The others name their
//! local's entry value until SSA is built. The cost is linear, and nothing recurses.

mod classify;
mod padding;
mod stand_ins;
mod structure;
mod visitor;

use super::body::Body;
use super::code::{Dropped, Inst, Kind};
use super::flow::BlockId;
use super::interface::{ENGINE_LOCAL_LIMIT, Figures, Function, Refusal};
use super::locals::LocalId;
use super::operators::{Behaviour, FACTS, Op};
use super::values::{Read, Source, Value};
use super::wire::{self, uleb_len};
use crate::index::{BodyOffset, LocalIndex};
use classify::Decoded;
use stand_ins::StandIns;
use structure::{Opening, Structure};
use visitor::{Validator, Visitor};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};
use wasmparser::{BinaryReader, FuncToValidate, FuncValidatorAllocations, ValType, WasmFeatures};

impl From<wasmparser::Error> for Refusal {
    fn from(error: wasmparser::Error) -> Self {
        Self::Invalid { offset: BodyOffset(error.offset() as u32), message: error.message().to_owned() }
    }
}

/// An instruction of the input that is shorter in [`Code::text`](super::code::Code::text).
#[derive(Clone, Copy)]
pub(super) struct Shortened {
    pub at: BodyOffset,
    pub old_len: u32,
    pub new_len: u32,
}

#[derive(Default)]
pub(super) struct Decoder {
    pub figures: Figures,
    /// The runs of locals, as declared.
    pub declarations: Vec<(u32, ValType)>,
    pub first_instruction: BodyOffset,
    pub shortened: Vec<Shortened>,
    /// The gets that SSA has to resolve.
    pub open_reads: Vec<(LocalId, Read)>,
    structure: Structure,
    latest_write: EntityVec<LocalId, Option<(BlockId, Value)>>,
    unclassified: Option<(BodyOffset, Op)>,
    allocations: FuncValidatorAllocations,
    scratch: Vec<u8>,
}

impl Decoder {
    pub fn decode(&mut self, function: Function<'_>, body: &mut Body) -> Result<(), Refusal> {
        self.structure.idle_loops.clear();
        self.read(function, body)?;
        if let Some((offset, op)) = self.unclassified {
            return Err(Refusal::Unclassified { offset, operator: op.name(), figures: self.figures });
        }
        if self.structure.found_idle_loop {
            self.read(function, body)?;
        }
        body.code.decoded = body.code.insts.len();
        Ok(())
    }

    fn read(&mut self, function: Function<'_>, body: &mut Body) -> Result<(), Refusal> {
        let Function { resources, index, type_index: ty, .. } = function;
        let mut validator = FuncToValidate { resources, index, ty, features: WasmFeatures::all() }
            .into_validator(std::mem::take(&mut self.allocations));
        let mut reader = BinaryReader::new(function.body, 0);
        self.start(function, body)?;
        let mut stand_ins = self.read_declarations(&mut reader, &mut validator, body)?;
        let all_facts = FACTS.as_slice();
        let mut frame = visitor::innermost_frame(&validator);
        while !reader.eof() {
            let start = reader.current_position();
            let offset = BodyOffset(start as u32);
            // A third of all instructions, and they need nothing of the general path.
            if let [opcode @ wire::LOCAL_GET..=wire::LOCAL_TEE, index @ 0..0x80, ..] = function.body[start..]
                && stand_ins.is_none()
                && frame.is_some()
            {
                reader.read_bytes(2)?;
                let inst = visitor::short_access(&mut validator, opcode, index.into(), offset)?;
                self.access(body, inst, LocalIndex(index.into()));
                self.note_height(body, &validator, inst.op);
                continue;
            }
            let height = validator.operand_stack_height();
            let dropped = match function.body[start] {
                wire::DROP => validator.get_operand_type(0).flatten().map_or(Dropped::Number, Dropped::from),
                _ => Dropped::Number,
            };
            let mut visitor = Visitor {
                validator: &mut validator,
                offset: start as u64,
                skip_locals: stand_ins.is_some(),
                frame,
            };
            let seen = reader.visit_operator(&mut visitor)??;
            if let Some(stand_ins) = &mut stand_ins {
                stand_ins.check(&mut validator, body, seen, offset)?;
            }
            let facts = all_facts[seen.op as usize];
            if facts.behaviour == Behaviour::Special {
                frame = visitor::innermost_frame(&validator);
            }
            let bytes = &function.body[start..reader.current_position()];
            let mut len = bytes.len();
            if padding::may_be_padded(bytes) {
                len = padding::shorten(&mut body.code.text[start..][..len], seen, facts, &mut self.scratch);
                self.shortened.push(Shortened {
                    at: offset,
                    old_len: bytes.len() as u32,
                    new_len: len as u32,
                });
            }
            let (pops, pushes) = facts.arity.unwrap_or_default();
            let mut inst = Inst::new(Kind::Pure, seen.op, (pops.into(), pushes.into()), offset);
            // Only a table of labels is longer, and its bytes are not copied.
            (inst.text, inst.len) = (offset.0, len as u8);
            if let Op::LocalGet | Op::LocalSet | Op::LocalTee = seen.op {
                self.access(body, inst, LocalIndex(seen.index));
            } else if self.unclassified.is_none() {
                self.add(
                    body,
                    &validator,
                    Decoded { inst, index: seen.index, facts, bytes, height, dropped },
                )?;
            }
            self.note_height(body, &validator, seen.op);
        }
        reader.finish_expression(&Visitor {
            validator: &mut validator,
            offset: 0,
            skip_locals: false,
            frame,
        })?;
        self.allocations = validator.into_allocations();
        Ok(())
    }

    /// An `end` that nothing reaches may stay, and has its results all the same.
    #[inline(always)]
    fn note_height(&self, body: &mut Body, validator: &Validator<'_>, op: Op) {
        let height = validator.operand_stack_height();
        if height > body.code.input_peak && (self.structure.reachable || matches!(op, Op::End | Op::Delegate))
        {
            body.code.input_peak = height;
        }
    }

    fn start(&mut self, function: Function<'_>, body: &mut Body) -> Result<(), Refusal> {
        let Some(Some(signature)) = function.signatures.get(function.type_index as usize) else {
            return Err(Refusal::Invalid { offset: BodyOffset(0), message: "unknown function type".into() });
        };
        self.figures = Figures::default();
        self.unclassified = None;
        self.shortened.clear();
        self.open_reads.clear();
        self.latest_write.clear();
        self.structure.reset();
        body.values.clear();
        body.flow.reset();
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
    ) -> Result<Option<StandIns>, Refusal> {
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
            // The type alone, for now: the total decides how the validator learns of the locals.
            validator.define_locals(offset, 0, ty)?;
            body.locals.declare(count, ty);
            self.declarations.push((count, ty));
        }
        self.first_instruction = BodyOffset(reader.current_position() as u32);
        self.figures.locals = body.locals.declared();
        if body.locals.count > u64::from(ENGINE_LOCAL_LIMIT) {
            return Ok(Some(StandIns::declare(validator, &body.locals)?));
        }
        for &(count, ty) in &self.declarations {
            validator.define_locals(0, count, ty)?;
        }
        Ok(None)
    }

    #[inline(always)]
    fn access(&mut self, body: &mut Body, mut inst: Inst, index: LocalIndex) {
        self.figures.accesses += 1;
        self.figures.short_accesses += u32::from(uleb_len(index.0) == 1);
        if !self.structure.reachable {
            return;
        }
        let local = body.locals.id(index, &mut body.values);
        while self.latest_write.len() <= local.index() {
            self.latest_write.push(None);
        }
        let read = Read { inst: body.code.insts.next_key(), block: body.flow.current() };
        inst.kind = if inst.op == Op::LocalGet {
            body.values.reads.push(read);
            Kind::Get(match self.latest_write[local] {
                Some((block, value)) if block == read.block => value,
                _ => {
                    self.open_reads.push((local, read));
                    body.locals[local].entry
                }
            })
        } else {
            let value = body.values.define(Source::Write(read.inst), local, read.block);
            self.latest_write[local] = Some((read.block, value));
            if inst.op == Op::LocalSet { Kind::Set(value) } else { Kind::Tee(value) }
        };
        self.structure.push(body, inst);
    }
}
