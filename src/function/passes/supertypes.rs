//! Lets a reference take the slot of a supertype that all its reads accept.
//!
//! ```text
//! set a:(ref $leaf)  get a  call $takes_node    a may share a slot of (ref null $node)
//! ```
//!
//! A read accepts a supertype only if its consumer is near, and the type of the consumer's result does not
//! depend on its operand's. One bounded walk for each read.

use crate::function::ir::{Code, FrameId, FrameKind, Inst, Kind, Locals, Op, Start, TypeId, Values, Webs};
use wasm_regcompact_regalloc::engine::{ClassId, ClassSet};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};
use wasmparser::{
    BinaryReader, BlockType, CompositeInnerType, HeapType, RefType, UnpackedIndex, ValType,
    ValidatorResources, WasmFeatures, WasmModuleResources,
};

#[derive(Default)]
pub struct Supertypes {
    /// The function's reference types, as the validator names them.
    references: Vec<(TypeId, ValType)>,
    /// The strict supertypes of each type.
    above: EntityVec<TypeId, ClassSet>,
}

impl Supertypes {
    pub fn run(
        &mut self,
        webs: &mut Webs,
        code: &Code,
        values: &Values,
        locals: &Locals,
        resources: &ValidatorResources,
    ) {
        self.references.clear();
        let references =
            locals.types.iter().take(ClassSet::CAPACITY).filter(|(_, ty)| ty.is_reference_type());
        self.references.extend(references.filter_map(|(id, &ty)| Some((id, canonical(resources, ty)?))));
        if self.references.len() < 2 {
            return;
        }
        self.above.reset(locals.types.len(), ClassSet::default());
        for &(id, ty) in &self.references {
            let above = self
                .references
                .iter()
                .filter(|&&(other, wider)| other != id && resources.is_subtype(ty, wider));
            self.above[id] =
                above.fold(ClassSet::default(), |set, (other, _)| set.with(ClassId::new(other.index())));
        }
        for web in webs.all.values_mut().iter_mut().filter(|web| web.start != Start::Argument) {
            web.supertypes = self.above[web.ty];
        }
        for (id, inst) in code.iter() {
            let (Kind::Get(value) | Kind::Tee(value)) = inst.kind else { continue };
            let offered = &mut webs.all[webs.of_value[value]].supertypes;
            if offered.len() == 0 {
                continue;
            }
            let consumer = code.consumer(id);
            let bound = consumer
                .and_then(|(user, above)| accepted(code, values, locals, resources, &code[user], above));
            let is_accepted = |&&(id, ty): &&(TypeId, ValType)| {
                offered.contains(ClassId::new(id.index()))
                    && bound.is_some_and(|bound| bound.is_none_or(|bound| resources.is_subtype(ty, bound)))
            };
            let kept = self.references.iter().filter(is_accepted);
            *offered = kept.fold(ClassSet::default(), |set, (id, _)| set.with(ClassId::new(id.index())));
        }
    }
}

fn canonical(resources: &ValidatorResources, mut ty: ValType) -> Option<ValType> {
    resources.check_value_type(&mut ty, &WasmFeatures::all(), 0).ok().map(|()| ty)
}

/// The widest type that `user` takes for the operand with `above` others over it: `Some(None)` if it takes
/// any reference, and `None` if that is not known.
fn accepted(
    code: &Code,
    values: &Values,
    locals: &Locals,
    resources: &ValidatorResources,
    user: &Inst,
    above: u32,
) -> Option<Option<ValType>> {
    let position = (u32::from(user.pops) - 1 - above) as usize;
    let immediate = |rank: usize| {
        let bytes = code.bytes(user);
        let mut reader = BinaryReader::new(bytes.get(if *bytes.first()? == 0xfb { 2 } else { 1 }..)?, 0);
        std::iter::from_fn(|| reader.read_var_u32().ok()).nth(rank)
    };
    let composite = |index: u32| Some(&resources.sub_type_at(index)?.composite_type.inner);
    let result_of = |frame: FrameId| match code.frames[frame] {
        ref frame if frame.kind == FrameKind::Loop || frame.inherits_type => None,
        ref frame => match frame.ty {
            BlockType::Type(ty) => canonical(resources, ty),
            _ => None,
        },
    };
    let bound = match (user.kind, user.op) {
        (Kind::Drop(_), _) | (_, Op::RefIsNull | Op::RefTestNonNull | Op::RefTestNullable) => {
            return Some(None);
        }
        (_, Op::RefCastNonNull | Op::RefCastNullable) => return Some(None),
        (Kind::Set(value) | Kind::Tee(value), _) => {
            canonical(resources, locals.val_type(values[value].local))
        }
        (Kind::GlobalSet(global), _) => Some(resources.global_at(global.0)?.content_type),
        (Kind::Br(frame) | Kind::Close(frame), _) => result_of(frame),
        (_, Op::RefEq) => Some(RefType::EQREF.into()),
        (_, Op::ArrayLen) => Some(RefType::ARRAYREF.into()),
        (_, Op::StructGet | Op::StructGetS | Op::StructGetU | Op::StructSet)
        | (_, Op::ArrayGet | Op::ArrayGetS | Op::ArrayGetU | Op::ArraySet)
            if position == 0 =>
        {
            let object = RefType::new(true, HeapType::Concrete(UnpackedIndex::Module(immediate(0)?)))?;
            canonical(resources, object.into())
        }
        (_, Op::Call | Op::ReturnCall) => {
            match composite(resources.type_index_of_function(immediate(0)?)?)? {
                CompositeInnerType::Func(callee) => callee.params().get(position).copied(),
                _ => None,
            }
        }
        (
            _,
            Op::CallIndirect | Op::CallRef | Op::StructNew | Op::StructSet | Op::ArraySet | Op::ArrayNewFixed,
        ) => {
            let field = if user.op == Op::StructSet { immediate(1)? as usize } else { position };
            match composite(immediate(0)?)? {
                CompositeInnerType::Func(callee) => callee.params().get(position).copied(),
                CompositeInnerType::Struct(object) => Some(object.fields.get(field)?.element_type.unpack()),
                CompositeInnerType::Array(array) => Some(array.0.element_type.unpack()),
                CompositeInnerType::Cont(_) => None,
            }
        }
        _ => None,
    };
    bound.map(Some)
}
