//! Writes the output: new bodies and edited custom sections among the input's other bytes.

use super::layout::{HEADER_BYTES, Layout, ModuleLayout, Part, Section};
use crate::common::{ModuleReport, Note, Options};
use crate::metadata::{self, CopiedSection, Edits, NewCode};
use std::borrow::Cow;
use std::ops::Range;
use wasm_encoder::{ComponentSectionId, Encode, Section as _, SectionId};

/// Where the old module's sections went.
pub(super) struct Assembled {
    pub code: Range<usize>,
    pub copied: Vec<CopiedSection>,
}

/// Builds a core module around `code`, in the same buffer. If `is_identity`, the code section keeps
/// its header too.
pub(super) fn module(
    wasm: &[u8],
    layout: &ModuleLayout<'_>,
    edits: &Edits,
    code: &mut NewCode,
    is_identity: bool,
) -> Assembled {
    let mut copied = Vec::new();
    let mut bytes_of = |section: &Section<'_>, new: usize| match edits.replaced.get(&section.start) {
        Some(replacements) => {
            let mut bytes = Vec::new();
            replacements.iter().for_each(|replacement| replacement.append_to(&mut bytes));
            Cow::Owned(bytes)
        }
        None => {
            copied.extend(section.custom.is_none().then(|| CopiedSection { old: section.range(), new }));
            Cow::Borrowed(&wasm[section.range()])
        }
    };
    let position = layout.sections.iter().position(|section| section.id == SectionId::Code as u8);
    let (before, rest) = layout.sections.split_at(position.unwrap_or(layout.sections.len()));
    // A debug file may have no code section.
    let size = if rest.is_empty() { 0 } else { code.range.len() };

    let mut head = vec![Cow::Borrowed(&wasm[layout.range.start..][..HEADER_BYTES])];
    let mut start = HEADER_BYTES;
    for section in before {
        start += head.push_mut(bytes_of(section, start)).len();
    }
    if let Some(section) = rest.first() {
        let mut header = vec![section.id];
        size.encode(&mut header);
        let old_header = &wasm[section.start..section.contents.start];
        start += head.push_mut(if is_identity { old_header.into() } else { header.into() }).len();
    }

    let file = &mut code.file;
    file.resize(file.len().max(start + size), 0);
    if code.range.start != start {
        file.copy_within(code.range.start..code.range.start + size, start);
    }
    file.truncate(start + size);
    code.range = start..start + size;
    let mut written = 0;
    for piece in head {
        file[written..][..piece.len()].copy_from_slice(&piece);
        written += piece.len();
    }
    // Room for everything, as growing in steps could copy the module each time.
    file.reserve_exact((layout.range.len() + edits.added_bytes()).saturating_sub(file.len()));
    for section in rest.iter().skip(1) {
        file.extend_from_slice(&bytes_of(section, file.len()));
    }
    edits.appended.iter().for_each(|section| section.append_to(file));
    Assembled { code: if rest.is_empty() { 0..0 } else { start..start + size }, copied }
}

/// Puts new core modules into a component, and moves each report's `output_code` along. The
/// component's own signatures and links are dropped: `Input::read` has checked that the options allow it.
pub(super) fn component(
    wasm: &[u8],
    layout: &Layout<'_>,
    options: &Options,
    modules: Vec<Vec<u8>>,
    reports: &mut [ModuleReport],
    notes: &mut Vec<Note>,
) -> Vec<u8> {
    // The bytes of each enclosing component so far, and the first core module inside the one that it awaits.
    let mut enclosing: Vec<(Vec<u8>, usize)> = Vec::new();
    let mut output = Vec::new();
    let mut placed = 0;
    for part in &layout.parts {
        match part {
            Part::Open(start) => {
                let header = wasm[*start..][..HEADER_BYTES].to_vec();
                enclosing.push((std::mem::replace(&mut output, header), placed));
            }
            Part::Section(section) => {
                match section.custom.and_then(|custom| metadata::dropped_from_component(custom.name, options))
                {
                    Some(note) => notes.push(note),
                    None => output.extend_from_slice(&wasm[section.range()]),
                }
            }
            Part::Module => {
                nest(
                    &mut output,
                    ComponentSectionId::CoreModule,
                    &modules[placed],
                    &mut reports[placed..=placed],
                );
                placed += 1;
            }
            Part::Close => {
                if enclosing.len() > 1
                    && let Some((parent, first)) = enclosing.pop()
                {
                    let nested = std::mem::replace(&mut output, parent);
                    nest(&mut output, ComponentSectionId::Component, &nested, &mut reports[first..placed]);
                }
            }
        }
    }
    output
}

/// Appends a section with `contents`, which hold the modules of `reports`.
fn nest(output: &mut Vec<u8>, id: ComponentSectionId, contents: &[u8], reports: &mut [ModuleReport]) {
    output.push(id as u8);
    contents.encode(output);
    let start = output.len() - contents.len();
    for code in reports.iter_mut().map(|report| &mut report.output_code).filter(|code| code.start < code.end)
    {
        *code = code.start + start..code.end + start;
    }
}
