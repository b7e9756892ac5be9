//! Code metadata, such as branch hints: each annotation follows its instruction, or is deleted with it.

use super::code_map::{CodeLayout, CodeMap};
use super::needs::{Detail, Needs};
use crate::common::index::BodyOffset;
use wasm_encoder::Encode;
use wasmparser::BinaryReader;

/// Every section with this prefix points into code, whether its type is known or not.
pub(super) const PREFIX: &str = "metadata.code.";

/// A frequency holds from its instruction up to the next branch, so a deleted instruction hands it on.
const FREQUENCIES: &str = "metadata.code.instr_freq";
/// `else`, `catch`, `end`, `delegate` and `catch_all`. The code after one has a frequency of its own.
const ENDS_ARM: [u8; 5] = [0x05, 0x07, 0x0b, 0x18, 0x19];

/// The types whose payloads say nothing of offsets or locals, and so stay true.
pub(super) const KNOWN: [&str; 11] = [
    FREQUENCIES,
    "metadata.code.branch_hint",
    "metadata.code.call_targets",
    "metadata.code.compilation_order",
    "metadata.code.compilation_priority",
    "metadata.code.inline",
    "metadata.code.trace_inst",
    "binaryen.idempotent",
    "binaryen.inline",
    "binaryen.js.called",
    "binaryen.removable.if.unused",
];

/// The offset of an annotation on the function itself.
const WHOLE_FUNCTION: BodyOffset = BodyOffset(0);

pub(super) struct Annotations<'a> {
    /// By function, and then by offset.
    entries: Vec<Annotation<'a>>,
    are_frequencies: bool,
}

#[derive(Clone, Copy)]
struct Annotation<'a> {
    function: u32,
    offset: BodyOffset,
    payload: &'a [u8],
}

impl<'a> Annotations<'a> {
    pub fn read(
        name: &str,
        data: &'a [u8],
        code: &CodeLayout<'_>,
        needs: &mut Needs,
    ) -> Result<Self, String> {
        let entries = read_entries(data).map_err(|error| error.message().to_owned())?;
        for entry in entries.iter().filter(|entry| entry.offset != WHOLE_FUNCTION) {
            let position = code.position(entry.function);
            let position = position.filter(|&position| (entry.offset.0 as usize) < code.body(position).len());
            needs.require(position.ok_or("an annotation points outside the code")?, Detail::Offsets);
        }
        Ok(Self { entries, are_frequencies: name == FREQUENCIES })
    }

    /// The new section, unless no annotation is left.
    pub fn rewrite(&self, code: &CodeMap<'_>) -> Option<Vec<u8>> {
        // Backwards, so that of several that land on one instruction, the last in the old code is kept.
        let mut entries: Vec<_> =
            self.entries.iter().rev().filter_map(|entry| entry.follow(code, self.are_frequencies)).collect();
        entries.sort_by_key(|entry| (entry.function, entry.offset));
        entries.dedup_by_key(|entry| (entry.function, entry.offset));

        let functions = entries.chunk_by(|a, b| a.function == b.function);
        let mut output = Vec::new();
        functions.clone().count().encode(&mut output);
        for function in functions {
            function[0].function.encode(&mut output);
            function.len().encode(&mut output);
            for entry in function {
                entry.offset.0.encode(&mut output);
                entry.payload.encode(&mut output);
            }
        }
        (!entries.is_empty()).then_some(output)
    }
}

fn read_entries(data: &[u8]) -> wasmparser::Result<Vec<Annotation<'_>>> {
    let mut reader = BinaryReader::new(data, 0);
    let mut entries = Vec::new();
    for _ in 0..reader.read_var_u32()? {
        let function = reader.read_var_u32()?;
        for _ in 0..reader.read_var_u32()? {
            let offset = BodyOffset(reader.read_var_u32()?);
            let size = reader.read_var_u32()?;
            entries.push(Annotation { function, offset, payload: reader.read_bytes(size as usize)? });
        }
    }
    Ok(entries)
}

impl Annotation<'_> {
    fn follow(&self, code: &CodeMap<'_>, is_frequency: bool) -> Option<Self> {
        let changed =
            code.old.position(self.function).and_then(|position| Some((position, code.change(position)?)));
        let Some((position, change)) = changed.filter(|_| self.offset != WHOLE_FUNCTION) else {
            return Some(*self);
        };
        let placement = change.survivor_from(self.offset)?;
        let (survives, opcode) =
            (placement.old == self.offset, code.new_body(position)[placement.new.0 as usize]);
        let applies = if is_frequency {
            survives || !ENDS_ARM.contains(&opcode)
        } else {
            // An annotation of one operator need not hold for the operator that replaced it.
            survives && opcode == code.old.body(position)[placement.old.0 as usize]
        };
        applies.then_some(Self { offset: placement.new, ..*self })
    }
}
