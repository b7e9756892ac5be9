//! Puts new code and edited custom sections among the input's other bytes.

use crate::common::{Note, Options};
use crate::metadata::{self, CopiedSection, Edits, NewCode};
use crate::module::ModuleReport;
use crate::module::read::{HEADER_BYTES, Layout, ModuleLayout, Part, Section};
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
    let dropped = |section: &Section<'_>| metadata::dropped_from_component(section.custom?.name, options);
    let sizes = component_sizes(layout, &modules, |section| dropped(section).is_none());
    let mut output = Vec::with_capacity(sizes[0]);
    let (mut sizes, mut modules) = (sizes.into_iter(), modules.into_iter().zip(reports));
    for part in &layout.parts {
        match part {
            Part::Open(start) => {
                let size = sizes.next().expect("each component has a size");
                if *start > 0 {
                    output.extend(section_header(ComponentSectionId::Component, size));
                }
                output.extend_from_slice(&wasm[*start..][..HEADER_BYTES]);
            }
            Part::Section(section) => match dropped(section) {
                Some(note) => notes.push(note),
                None => output.extend_from_slice(&wasm[section.range()]),
            },
            Part::Module => {
                let (module, ModuleReport { output_code: code, .. }) =
                    modules.next().expect("each module is written");
                output.extend(section_header(ComponentSectionId::CoreModule, module.len()));
                if code.start < code.end {
                    *code = code.start + output.len()..code.end + output.len();
                }
                output.extend_from_slice(&module);
            }
            Part::Close => {}
        }
    }
    output
}

/// The new size of each component, in the order of their starts. With these, every byte is copied once.
fn component_sizes(
    layout: &Layout<'_>,
    modules: &[Vec<u8>],
    is_kept: impl Fn(&Section<'_>) -> bool,
) -> Vec<usize> {
    let with_header = |size| section_header(ComponentSectionId::Component, size).len() + size;
    let (mut sizes, mut open, mut modules) = (Vec::new(), Vec::new(), modules.iter());
    for part in &layout.parts {
        let bytes = match part {
            Part::Open(_) => {
                open.push(sizes.len());
                sizes.push(0);
                HEADER_BYTES
            }
            Part::Section(section) if is_kept(section) => section.range().len(),
            Part::Section(_) => 0,
            Part::Module => modules.next().map_or(0, |module| with_header(module.len())),
            Part::Close => open.pop().map_or(0, |closed: usize| with_header(sizes[closed])),
        };
        open.last().into_iter().for_each(|&innermost| sizes[innermost] += bytes);
    }
    sizes
}

fn section_header(id: ComponentSectionId, size: usize) -> Vec<u8> {
    let mut header = vec![id as u8];
    size.encode(&mut header);
    header
}
