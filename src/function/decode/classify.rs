//! Gives a [`Kind`] to each validated instruction other than a get, set or tee, and appends it to the list.

use super::structure::{Opening, Structure};
use super::visitor::{Before, Context, NO_MEMORY, Validator};
use super::{Decoder, padding};
use crate::function::interface::Refusal;
use crate::function::ir::{Body, Effect, FrameKind, GlobalIndex, Inst, Kind, Op, Place, Table, binary};
use wasmparser::{BinaryReader, BlockType, ModuleArity, WasmModuleResources};

impl Decoder {
    #[inline]
    pub fn add(
        &mut self,
        body: &mut Body,
        validator: &Validator<'_>,
        decoded: Decoded<'_>,
    ) -> Result<(), Refusal> {
        let Decoded { mut inst, index, .. } = decoded;
        let effect = inst.op.info().effect;
        if effect == Effect::Special {
            return self.add_special(body, validator, decoded);
        }
        let is_shared_memory = || validator.resources().memory_at(index).is_none_or(|memory| memory.shared);
        let kind = kind_of(effect, is_shared_memory, || reads_shared_object(validator, inst.op, index));
        let Some(kind) = kind.filter(|_| index != NO_MEMORY) else { return self.give_up(inst) };
        inst.kind = kind;
        if self.structure.reachable {
            if inst.op.arity().is_none() {
                let Some(arity) = decoded.arity(validator) else {
                    return self.give_up(inst);
                };
                (inst.pops, inst.pushes) = arity;
            }
            let id = self.structure.push(body, inst);
            if let Op::I32WrapI64 | Op::I64ExtendI32S | Op::I64ExtendI32U = inst.op {
                body.code.casts.push(id);
            }
        }
        Ok(())
    }

    /// Notes an operator whose effects are unknown. The rest of the body is still validated.
    fn give_up(&mut self, inst: Inst) -> Result<(), Refusal> {
        self.unclassified = Some((inst.origin, inst.op));
        Ok(())
    }

    #[inline(always)]
    pub fn add_special(
        &mut self,
        body: &mut Body,
        validator: &Validator<'_>,
        decoded: Decoded<'_>,
    ) -> Result<(), Refusal> {
        let Decoded { mut inst, index, before: Before { height, .. }, .. } = decoded;
        let (structure, resources) = (&mut self.structure, validator.resources());
        match inst.op {
            Op::Block | Op::Loop | Op::If | Op::Try | Op::TryTable if structure.reachable => {
                return open(structure, body, validator, decoded);
            }
            Op::Block | Op::Loop | Op::If | Op::Try | Op::TryTable => structure.skip_frame(),
            Op::Else | Op::CatchAll => structure.arm(body, inst),
            Op::Catch => {
                inst.pushes = resources.tag_at(index).map_or(0, |tag| tag.params().len() as u16);
                structure.arm(body, inst);
            }
            Op::End => structure.close(body, inst, None),
            Op::Delegate => structure.close(body, inst, Some(index)),
            _ if !structure.reachable => {}
            Op::Nop => {}
            Op::Br => structure.jump(body, inst, index, height),
            Op::Return => structure.jump(body, inst, structure.function_depth(), height),
            _ => {
                if inst.op == Op::BrIf {
                    let carried = body.code.frames[structure.frame_at(index)].label_arity();
                    (inst.pops, inst.pushes) = (carried + 1, carried);
                } else if inst.op.arity().is_none() {
                    (inst.pops, inst.pushes) = decoded.arity(validator).unwrap_or_default();
                }
                return add_simple(structure, body, validator, Decoded { inst, ..decoded });
            }
        }
        Ok(())
    }
}

/// The kind of an operator that is not [`Effect::Special`], if it has one.
pub fn kind_of(
    effect: Effect,
    is_shared_memory: impl FnOnce() -> bool,
    is_shared_object: impl FnOnce() -> bool,
) -> Option<Kind> {
    Some(match effect {
        Effect::Constant => Kind::Const,
        Effect::Pure => Kind::Pure,
        Effect::Load if is_shared_memory() => Kind::Ordered,
        Effect::ObjectLoad if is_shared_object() => Kind::Ordered,
        Effect::Load | Effect::ObjectLoad => Kind::Load,
        Effect::Check => Kind::Check,
        Effect::Ordered => Kind::Ordered,
        Effect::Special | Effect::Unknown => return None,
    })
}

/// One validated instruction, on its way into the list.
#[derive(Clone, Copy)]
pub struct Decoded<'a> {
    pub inst: Inst,
    /// See [`Visited::index`](super::visitor::Visited::index).
    pub index: u32,
    pub bytes: &'a [u8],
    pub before: Before,
    pub context: &'a Context<'a>,
}

impl Decoded<'_> {
    /// The arity of an operator that opens and closes no frame. None if it does not fit in 16 bits.
    #[inline(always)]
    fn arity(&self, validator: &Validator<'_>) -> Option<(u16, u16)> {
        let (pops, pushes) = match self.inst.op {
            Op::Call => {
                let callee = self.context.signatures[validator.type_index_of_function(self.index)? as usize]
                    .as_ref()?;
                Some((callee.params().len() as u32, callee.results().len() as u32))
            }
            _ => padding::reread(self.bytes).ok()?.operator_arity(validator),
        }?;
        Some((pops.try_into().ok()?, pushes.try_into().ok()?))
    }
}

#[inline(always)]
fn open(
    structure: &mut Structure,
    body: &mut Body,
    validator: &Validator<'_>,
    Decoded { inst, bytes, .. }: Decoded<'_>,
) -> Result<(), Refusal> {
    let (kind, catches) = match inst.op {
        Op::Block => (FrameKind::Block, Vec::new()),
        Op::Loop => (FrameKind::Loop, Vec::new()),
        Op::If => (FrameKind::If, Vec::new()),
        Op::Try => (FrameKind::Try, Vec::new()),
        _ => (FrameKind::TryTable, BinaryReader::new(&bytes[1..], 0).read::<wasmparser::TryTable>()?.catches),
    };
    let ty = binary::read_block_type(&bytes[1..])?;
    let (params, results) =
        if ty == BlockType::Empty { (0, 0) } else { validator.block_type_arity(ty).unwrap_or_default() };
    let height = validator.get_control_frame(0).map_or(0, |frame| frame.height as u32);
    structure.open(
        body,
        inst,
        Opening { kind, ty, arity: (params as u16, results as u16), height, catches: &catches },
    );
    Ok(())
}

/// A reachable [`Effect::Special`] operator that leaves the frames as they are.
#[inline(always)]
fn add_simple(
    structure: &mut Structure,
    body: &mut Body,
    validator: &Validator<'_>,
    Decoded { mut inst, index, bytes, before, .. }: Decoded<'_>,
) -> Result<(), Refusal> {
    let resources = validator.resources();
    let id = body.code.insts.next_key();
    inst.kind = match inst.op {
        Op::Drop => {
            body.code.drops.push(id);
            Kind::Drop(before.dropped)
        }
        Op::GlobalGet => match resources.global_at(index) {
            Some(global) if !global.mutable => Kind::Pure,
            Some(global) if !global.shared => Kind::GlobalGet(GlobalIndex(index)),
            _ => Kind::Ordered,
        },
        Op::GlobalSet => Kind::GlobalSet(GlobalIndex(index)),
        Op::MemorySize if resources.memory_at(index).is_some_and(|memory| !memory.shared) => Kind::Size,
        Op::TableSize if resources.table_at(index).is_some_and(|table| !table.shared) => Kind::Size,
        Op::MemorySize | Op::TableSize => Kind::Ordered,
        Op::Call | Op::CallIndirect | Op::CallRef => Kind::Call,
        Op::BrIf => Kind::BrIf(structure.frame_at(index)),
        Op::BrOnNull | Op::BrOnNonNull | Op::BrOnCast | Op::BrOnCastFail => {
            Kind::BrOn(structure.frame_at(index))
        }
        Op::Rethrow => Kind::Rethrow(structure.frame_at(index)),
        Op::BrTable => {
            let first = body.code.targets.len() as u32;
            let mut reader = BinaryReader::new(&bytes[1..], 0);
            for _ in 0..=reader.read_var_u32()? {
                let depth = reader.read_var_u32()?;
                body.code.targets.push(structure.frame_at(depth));
                structure.branch(body, depth);
            }
            let (branch, targets) =
                (Place { inst: id, block: body.cfg.current() }, first..body.code.targets.len() as u32);
            Kind::BrTable(body.code.tables.push(Table { branch, targets }))
        }
        _ => Kind::Exit,
    };
    structure.push(body, inst);
    match inst.kind {
        Kind::Call if structure.throw(body) => structure.fall_through(body, id),
        Kind::BrIf(_) | Kind::BrOn(_) => {
            structure.branch(body, index);
            structure.fall_through(body, id);
        }
        Kind::Exit | Kind::Rethrow(_) | Kind::BrTable(_) => {
            if matches!(inst.op, Op::Throw | Op::ThrowRef | Op::Rethrow) {
                structure.throw(body);
            }
            structure.reachable = false;
        }
        _ => {}
    }
    Ok(())
}

/// Whether another thread could write what a read of a field, an element or a table reads.
fn reads_shared_object(validator: &Validator<'_>, op: Op, index: u32) -> bool {
    match op {
        Op::TableGet => validator.resources().table_at(index).is_none_or(|table| table.shared),
        Op::StructGet | Op::StructGetS | Op::StructGetU | Op::ArrayGet | Op::ArrayGetS | Op::ArrayGetU => {
            validator.sub_type_at(index).is_none_or(|ty| ty.composite_type.shared)
        }
        _ => false,
    }
}
