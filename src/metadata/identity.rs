//! The sections that say which build a module is, and which tools made it.

use super::code_map::CodeMap;
use sha2::{Digest, Sha256};
use wasm_encoder::{Encode, ProducersField};
use wasmparser::{BinaryReader, ProducersSectionReader};

pub(crate) const BUILD_ID: &str = "build_id";

/// The contents of a `build_id` section: the id after its length, or the bare id.
#[derive(Clone, Copy)]
pub(crate) struct BuildId<'a> {
    /// Empty for a bare id.
    length_field: &'a [u8],
    pub id: &'a [u8],
    pub(super) contents: &'a [u8],
}

impl<'a> BuildId<'a> {
    /// A length is recognised only if the rest of the section fills it exactly.
    pub fn read(contents: &'a [u8]) -> Self {
        let mut reader = BinaryReader::new(contents, 0);
        let has_length =
            reader.read_var_u32().is_ok_and(|length| length as usize == reader.bytes_remaining());
        let (length_field, id) = contents.split_at(if has_length { reader.current_position() } else { 0 });
        Self { length_field, id, contents }
    }

    /// The new contents, of the same form and length. The id is a digest of the old id and the new code,
    /// so that a module and its debug file get the same one.
    pub(super) fn renew(&self, code: &CodeMap<'_>) -> Vec<u8> {
        let mut hasher = Sha256::new_with_prefix(self.id);
        code.new_bodies().for_each(|body| hasher.update(body));
        let digest = hasher.finalize();
        self.length_field.iter().chain(digest.iter().cycle().take(self.id.len())).copied().collect()
    }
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
