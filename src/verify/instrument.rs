//! Makes the copy of a module that is run.
//!
//! It exports all that is called or compared, and leaves its start function for the host to call. Its
//! memories are unshared, so the host may read them and no wait can block. Its code is the original's,
//! except that legacy exceptions are translated.

use super::legacy::{self, Types};
use super::outline::{Item, Outline};
use std::collections::BTreeSet;
use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder};
use wasm_encoder::{
    CodeSection, ExportKind, ExportSection, ImportSection, MemorySection, Module, RawSection, SectionId,
};
use wasmparser::{MemoryType, TypeRef};

/// A copy of the module that exports `items` by their handles.
pub(super) fn instrument(outline: &Outline<'_>, items: &BTreeSet<Item>) -> Result<Vec<u8>, Error> {
    use SectionId::{Code, Data, DataCount, Element, Export, Import, Memory, Start, Type};
    let mut types = Types::new(&outline.types, &outline.tag_types);
    let code = code_section(outline, &mut types)?;
    let copy = |module: &mut Module, &(id, data): &(u8, &[u8])| -> Result<(), Error> {
        let is = |section: SectionId| id == section as u8;
        match id {
            _ if is(Type) => module.section(&RawSection { id, data: &types.append_to(data)? }),
            _ if is(Import) => module.section(&import_section(outline)?),
            _ if is(Memory) => module.section(&memory_section(outline)),
            _ if is(Code) => module.section(&code),
            _ if is(Export) || is(Start) => module,
            _ => module.section(&RawSection { id, data }),
        };
        Ok(())
    };
    let follows_exports = |id| [Start, Element, DataCount, Code, Data].map(u8::from).contains(&id);
    let (before, after): (Vec<_>, Vec<_>) =
        outline.sections.iter().partition(|(id, _)| !follows_exports(*id));
    let mut module = Module::new();
    before.into_iter().try_for_each(|section| copy(&mut module, section))?;
    module.section(&export_section(items));
    after.into_iter().try_for_each(|section| copy(&mut module, section))?;
    Ok(module.finish())
}

fn code_section(outline: &Outline<'_>, types: &mut Types<'_>) -> Result<CodeSection, Error> {
    let mut code = CodeSection::new();
    for (position, body) in outline.bodies.iter().enumerate() {
        match outline.legacy_bodies.contains(&position) {
            true => code.function(&legacy::translate(body, outline.body_types[position], types)?),
            false => code.raw(body.as_bytes()),
        };
    }
    Ok(code)
}

fn export_section(items: &BTreeSet<Item>) -> ExportSection {
    use ExportKind::{Func, Global, Memory, Table, Tag};
    let mut exports = ExportSection::new();
    for item in items {
        exports.export(&item.handle(), [Func, Table, Memory, Global, Tag][item.kind as usize], item.index);
    }
    exports
}

fn import_section(outline: &Outline<'_>) -> Result<ImportSection, Error> {
    let mut imports = ImportSection::new();
    for (import, _) in &outline.imports {
        let ty = match import.ty {
            TypeRef::Memory(memory) => TypeRef::Memory(unshared(memory)),
            other => other,
        };
        imports.import(import.module, import.name, RoundtripReencoder.entity_type(ty)?);
    }
    Ok(imports)
}

fn memory_section(outline: &Outline<'_>) -> MemorySection {
    let mut memories = MemorySection::new();
    for &memory in &outline.defined_memories {
        memories.memory(unshared(memory).into());
    }
    memories
}

fn unshared(memory: MemoryType) -> MemoryType {
    MemoryType { shared: false, ..memory }
}
