//! Validates a module's exports without leaving them with the validator.
//!
//! The validator keeps two copies of each export's name for as long as any body needs it. A module
//! for dynamic linking exports nearly every function, and those copies then outweigh its code. So names
//! are checked here, and the validator sees only the exports that it can reject or that a body can
//! depend on.

use crate::common::{Error, ErrorKind};
use rayon::prelude::*;
use std::collections::BTreeSet;
use wasm_encoder::Encode;
use wasmparser::{BinaryReader, Export, ExportSectionReader, ExternalKind, Validator};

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
    let exports = section.clone().into_iter_with_offsets().collect::<Result<Vec<_>, _>>();
    let mut exports = exports.map_err(Error::invalid)?;
    exports.par_sort_unstable_by_key(|(offset, export)| (export.name, *offset));
    if let Some([_, (offset, export)]) = exports.array_windows().find(|[a, b]| a.1.name == b.1.name) {
        let message = format!("duplicate export name `{}`", export.name);
        return Err(Error::new(ErrorKind::Invalid, message).at(*offset as usize));
    }

    // If the highest index of each kind exists, all do. And to export a function allows `ref.func` on it.
    exports.par_sort_unstable_by_key(|(_, export)| (export.kind as u8, export.index));
    let referenced = ref_func_candidates(code);
    let mut shown = wasm_encoder::ExportSection::new();
    for (rank, (_, export)) in exports.iter().enumerate() {
        let is_highest = exports.get(rank + 1).is_none_or(|(_, next)| next.kind != export.kind);
        if is_highest || is_function(export) && referenced.contains(&export.index) {
            shown.export(&rank.to_string(), export.kind.into(), export.index);
        }
    }

    let mut bytes = Vec::new();
    shown.encode(&mut bytes);
    let contents = BinaryReader::new(&bytes, 0).read_reader();
    let verdict =
        contents.and_then(|contents| validator.export_section(&ExportSectionReader::new(contents)?));
    verdict.map_err(|error| Error::invalid(error).at(section.range().start as usize))
}

/// Every index that follows the byte of `ref.func`, whether or not that starts an instruction.
fn ref_func_candidates(code: &[u8]) -> BTreeSet<u32> {
    // `contains` tests a word at a time, and most chunks have no such byte.
    let chunks =
        code.par_chunks(64).with_min_len(4096).enumerate().filter(|(_, chunk)| chunk.contains(&REF_FUNC));
    let positions =
        chunks.flat_map_iter(|(rank, chunk)| (64 * rank..).zip(chunk)).filter(|&(_, &byte)| byte == REF_FUNC);
    positions.filter_map(|(at, _)| BinaryReader::new(&code[at + 1..], 0).read_var_u32().ok()).collect()
}
