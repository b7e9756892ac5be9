//! The sections that say which build a module is, and which tools made it.

use super::code_map::CodeMap;
use sha2::{Digest, Sha256};
use wasm_encoder::{Encode, ProducersField};
use wasmparser::{BinaryReader, ProducersSectionReader};

pub(super) fn read_build_id(data: &[u8]) -> wasmparser::Result<&[u8]> {
    let mut reader = BinaryReader::new(data, 0);
    let size = reader.read_var_u32()?;
    reader.read_bytes(size as usize)
}

/// A digest of the old id and the new code, so a module and its debug file get the same. It is as
/// long as the old id, up to 32 bytes.
pub(super) fn new_build_id(old: &[u8], code: &CodeMap<'_>) -> Vec<u8> {
    let mut hasher = Sha256::new_with_prefix(old);
    code.new_bodies().for_each(|body| hasher.update(body));
    hasher.finalize().into_iter().take(old.len()).collect()
}

/// The contents of a `producers` section that has those of `old`, and names this tool once.
pub(super) fn with_this_producer(old: Option<&[u8]>) -> wasmparser::Result<Vec<u8>> {
    const FIELD: &str = "processed-by";
    const NAME: &str = env!("CARGO_PKG_NAME");

    let mut fields: Vec<(&str, ProducersField)> = Vec::new();
    for field in old
        .map(|data| ProducersSectionReader::new(BinaryReader::new(data, 0)))
        .transpose()?
        .into_iter()
        .flatten()
    {
        let field = field?;
        let mut values = ProducersField::new();
        for value in field.values {
            let value = value?;
            if (field.name, value.name) != (FIELD, NAME) {
                values.value(value.name, value.version);
            }
        }
        fields.push((field.name, values));
    }
    let tools = fields.iter().position(|(name, _)| *name == FIELD).unwrap_or_else(|| {
        fields.push((FIELD, ProducersField::new()));
        fields.len() - 1
    });
    fields[tools].1.value(NAME, env!("CARGO_PKG_VERSION"));

    let mut contents = Vec::new();
    fields.len().encode(&mut contents);
    for (name, values) in &fields {
        name.encode(&mut contents);
        values.encode(&mut contents);
    }
    Ok(contents)
}
