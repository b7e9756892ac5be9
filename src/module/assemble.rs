//! Writes the output: new bodies and edited custom sections among the input's other bytes.

use super::layout::{HEADER_BYTES, Layout, ModuleLayout, Part};
use crate::common::{ModuleReport, Note, Options};
use crate::metadata::{self, CodeMap, CopiedSection, Edits};
use std::ops::Range;
use wasm_encoder::{ComponentSectionId, Encode, Section as _, SectionId};

/// A new core module, and where the old one's sections went.
pub(super) struct Assembled {
    pub wasm: Vec<u8>,
    pub code: Range<usize>,
    pub copied: Vec<CopiedSection>,
}

pub(super) fn module(wasm: &[u8], layout: &ModuleLayout<'_>, code: &CodeMap<'_>, edits: &Edits) -> Assembled {
    // Room for everything, as growing would copy the module. Pages that stay unwritten cost nothing.
    let mut output = Vec::with_capacity(layout.range.len() + edits.added_bytes());
    output.extend_from_slice(&wasm[layout.range.start..][..HEADER_BYTES]);
    let (mut new_code, mut copied) = (0..0, Vec::new());
    for section in &layout.sections {
        let is_code = section.id == SectionId::Code as u8;
        if let Some(replacements) = edits.replaced.get(&section.start) {
            replacements.iter().for_each(|replacement| replacement.append_to(&mut output));
        } else if is_code && !code.is_identity() {
            output.push(section.id);
            code.new_size().encode(&mut output);
            let start = output.len();
            code.new_bodies().len().encode(&mut output);
            code.new_bodies().for_each(|body| body.encode(&mut output));
            new_code = start..output.len();
        } else {
            let new = output.len();
            output.extend_from_slice(&wasm[section.range()]);
            if is_code {
                new_code = output.len() - section.contents.len()..output.len();
            } else if section.custom.is_none() {
                copied.push(CopiedSection { old: section.range(), new });
            }
        }
    }
    edits.appended.iter().for_each(|section| section.append_to(&mut output));
    Assembled { wasm: output, code: new_code, copied }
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
