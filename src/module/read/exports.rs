//! Validates a module's exports without leaving all their names with the validator.
//!
//! The validator keeps two copies of each name for as long as any body needs it. A module for dynamic linking exports
//! nearly every function, and those copies then take as much memory as its code. So the names of a large section are
//! checked here, and the validator sees only the exports that it can reject or that a body can depend on.

use crate::common::{Error, ErrorKind};
use std::collections::{BTreeMap, HashSet};
use wasm_encoder::{Encode, ExportSection};
use wasmparser::{BinaryReader, Export, ExportSectionReader, ExternalKind, Validator};

/// The names in a smaller section are not worth a search of the code.
const LARGE_SECTION_BYTES: u64 = 256 << 10;
const REF_FUNC: u8 = 0xd2;

pub(super) fn is_function(export: &Export<'_>) -> bool {
    matches!(export.kind, ExternalKind::Func | ExternalKind::FuncExact)
}

/// `code` is the contents of the module's code section.
pub(super) fn validate(
    section: &ExportSectionReader<'_>,
    code: &[u8],
    validator: &mut Validator,
) -> Result<(), Error> {
    let range = section.range();
    if range.end - range.start < LARGE_SECTION_BYTES {
        return validator.export_section(section).map_err(Error::invalid);
    }
    // To export a function allows `ref.func` on it. These are all that follow its opcode, in an instruction or not.
    let index_after = |at: usize| BinaryReader::new(&code[at + 1..], 0).read_var_u32().ok();
    let mut referenced: HashSet<_> = memchr::memchr_iter(REF_FUNC, code).filter_map(index_after).collect();

    let (mut names, mut shown, mut highest) = (HashSet::new(), Vec::new(), BTreeMap::new());
    for export in section.clone().into_iter_with_offsets() {
        let (offset, export) = export.map_err(Error::invalid)?;
        if !names.insert(export.name) {
            let message = format!("duplicate export name `{}` already defined", export.name);
            return Err(Error::new(ErrorKind::Invalid, message).at(offset as usize));
        }
        if is_function(&export) && referenced.remove(&export.index) {
            shown.push(export);
        }
        // If the highest index of each kind exists, all do.
        let highest = highest.entry(export.kind as u8).or_insert(export);
        highest.index = highest.index.max(export.index);
    }

    let (mut renamed, mut bytes) = (ExportSection::new(), Vec::new());
    for (rank, export) in shown.iter().chain(highest.values()).enumerate() {
        renamed.export(&rank.to_string(), export.kind.into(), export.index);
    }
    renamed.encode(&mut bytes);
    let contents = BinaryReader::new(&bytes, 0).read_reader();
    let verdict =
        contents.and_then(|contents| validator.export_section(&ExportSectionReader::new(contents)?));
    verdict.map_err(|error| Error::invalid(error).at(range.start as usize))
}
