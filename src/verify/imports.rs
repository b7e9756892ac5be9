//! Makes the objects that a module imports.

use super::Side;
use super::binding::{Binding, ImportKey};
use super::host::{Context, stub};
use super::plan::Plan;
use super::seeded_heap::SeededHeap;
use super::values::{Style, ValueGenerator};
use fastrand::Rng;
use wasmtime::{
    Extern, ExternType, Global, Memory, MemoryType, Result, Table, Tag, Val, ValType, format_err,
};

/// The least size of an imported memory. Side modules declare none, but need room for a stack.
const IMPORTED_MEMORY_BYTES: u64 = 1 << 20;

/// All that decides what a module's imports are.
#[derive(Clone, Copy)]
pub(super) struct Linkage<'a> {
    pub binding: &'a Binding,
    pub constants: Constants,
}

/// What imported constants hold. They often place segments, which only zero is sure to keep in bounds.
#[derive(Clone, Copy)]
pub(super) enum Constants {
    Seeded(u64),
    Zero,
}

/// An object for each of a module's imports, in order.
pub(super) fn provide_all(
    store: &mut Context<'_>,
    plan: &Plan,
    side: Side,
    linkage: Linkage<'_>,
) -> Result<Vec<Extern>> {
    let Linkage { binding, constants } = linkage;
    let groups = binding.groups.iter();
    let aliased = groups.map(|group| provide(store, &group.members[0], group.ty.clone(), constants));
    let aliased = aliased.collect::<Result<Vec<_>>>()?;
    let imports = plan.imports[side as usize].iter().zip(plan.modules[side as usize].imports());
    imports
        .map(|(key, import)| match binding.group_of(key) {
            Some(group) => Ok(aliased[group].clone()),
            None => provide(store, key, import.ty(), constants),
        })
        .collect()
}

/// An object that satisfies an import. It depends on the import's name and type, not on its position.
fn provide(store: &mut Context<'_>, key: &ImportKey, ty: ExternType, constants: Constants) -> Result<Extern> {
    let name = key.label();
    let seed = if let Constants::Seeded(seed) = constants { seed } else { 0 };
    let seed = name.bytes().fold(seed, |seed, byte| Rng::with_seed(seed ^ u64::from(byte)).u64(..));
    let make = |store: &mut Context<'_>, ty: &ValType| {
        let value = ValueGenerator::new(seed, Style::Small, &SeededHeap::default(), &[]).value(store, ty);
        value.ok_or_else(|| format_err!("no value of type {ty} can be made for the import {name}"))
    };
    Ok(match ty {
        ExternType::Func(ty) => stub(store, name.clone(), ty).into(),
        ExternType::Tag(ty) => Tag::new(store, &ty)?.into(),
        ExternType::Memory(ty) => {
            let roomy = (IMPORTED_MEMORY_BYTES / ty.page_size())
                .clamp(ty.minimum(), ty.maximum().unwrap_or(u64::MAX));
            let mut builder = MemoryType::builder();
            builder.min(roomy).max(ty.maximum()).memory64(ty.is_64()).page_size_log2(ty.page_size_log2());
            Memory::new(store, builder.build()?)?.into()
        }
        ExternType::Table(ty) => {
            let element = ValType::from(ty.element().clone());
            let filler = element.default_value().map_or_else(|| make(store, &element), Ok)?;
            Table::new(store, ty, filler.ref_().expect("tables hold references"))?.into()
        }
        ExternType::Global(ty) => {
            let integer = match constants {
                // A mutable integer is most often a stack pointer.
                _ if ty.mutability().is_var() => IMPORTED_MEMORY_BYTES / 2 + 16 * (seed % 64),
                Constants::Seeded(_) => 16 * (seed % 64),
                Constants::Zero => 0,
            };
            let value = match ty.content() {
                ValType::I32 => Val::I32(integer as i32),
                ValType::I64 => Val::I64(integer as i64),
                other => make(store, other)?,
            };
            Global::new(store, ty, value)?.into()
        }
    })
}
