//! The changes to a file's custom sections, which the assembler applies.

use super::sections::CustomSection;
use crate::common::{Note, NoteKind};
use std::collections::BTreeMap;
use wasm_encoder::Encode;

/// A custom section to write.
pub(super) type NewSection = wasm_encoder::CustomSection<'static>;

/// How a file's custom sections change. Those that are not mentioned are copied.
#[derive(Default)]
pub(crate) struct Edits {
    /// What takes the place of the section at each offset, which may be nothing.
    pub replaced: BTreeMap<usize, Vec<NewSection>>,
    pub appended: Vec<NewSection>,
    pub notes: Vec<Note>,
}

impl Edits {
    pub(super) fn replace(&mut self, section: &CustomSection<'_>, data: Option<Vec<u8>>) {
        self.replaced
            .insert(section.start, data.map(|data| new_section(section.name, data)).into_iter().collect());
    }

    pub(super) fn drop(&mut self, section: &CustomSection<'_>, kind: NoteKind, message: &str) {
        self.replace(section, None);
        self.notes.push(Note::new(kind, section.name, message));
    }

    /// At least the size of all new sections.
    pub fn added_bytes(&self) -> usize {
        // An id, and two sizes of up to five bytes.
        const FRAMING: usize = 11;
        let sections = self.replaced.values().flatten().chain(&self.appended);
        sections.map(|section| FRAMING + section.name.len() + section.data.len()).sum()
    }
}

pub(super) fn new_section(name: &str, data: Vec<u8>) -> NewSection {
    NewSection { name: name.to_owned().into(), data: data.into() }
}

pub(super) fn encoded(value: &(impl Encode + ?Sized)) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.encode(&mut bytes);
    bytes
}
