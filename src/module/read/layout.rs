//! Finds the sections of a file, and the modules inside a component, without reading their contents.

use crate::common::{Error, ErrorKind};
use crate::metadata::{self, BuildId, CustomSection};
use std::ops::Range;
use wasm_encoder::{ComponentSectionId, SectionId};
use wasmparser::{BinaryReader, Parser};

/// Twice what engines accept for a module, and low enough for every offset to fit in 32 bits.
const MAX_INPUT_BYTES: usize = 2 << 30;
const MAX_COMPONENT_DEPTH: usize = 1_000;
/// The magic number and the version.
pub const HEADER_BYTES: usize = 8;

/// A file as a flat list, so that nothing has to recurse on the nesting of components.
pub struct Layout<'a> {
    /// Empty if the file is a core module.
    pub parts: Vec<Part<'a>>,
    pub modules: Vec<ModuleLayout<'a>>,
}

/// A piece of a component.
pub enum Part<'a> {
    /// A component starts, with its header at this offset. The first is the file itself.
    Open(usize),
    Close,
    /// The next of [`Layout::modules`].
    Module,
    Section(Section<'a>),
}

pub struct ModuleLayout<'a> {
    pub range: Range<usize>,
    pub sections: Vec<Section<'a>>,
}

pub struct Section<'a> {
    pub id: u8,
    /// The offset of the id.
    pub start: usize,
    pub contents: Range<usize>,
    pub custom: Option<CustomSection<'a>>,
}

impl<'a> Layout<'a> {
    pub fn read(wasm: &'a [u8]) -> Result<Self, Error> {
        if wasm.len() > MAX_INPUT_BYTES {
            let message = format!("the input has {} bytes, and the limit is {MAX_INPUT_BYTES}", wasm.len());
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        if !Parser::is_component(wasm) {
            return Ok(Self { parts: Vec::new(), modules: vec![ModuleLayout::read(wasm, 0..wasm.len())?] });
        }

        let mut layout = Self { parts: vec![Part::Open(0)], modules: Vec::new() };
        let mut ends = vec![wasm.len()];
        let mut position = HEADER_BYTES;
        while let Some(&end) = ends.last() {
            if position == end {
                ends.pop();
                layout.parts.push(Part::Close);
                continue;
            }
            let section = Section::read(wasm, position..end)?;
            position = section.contents.end;
            if section.id == ComponentSectionId::CoreModule as u8 {
                layout.modules.push(ModuleLayout::read(wasm, section.contents)?);
                layout.parts.push(Part::Module);
            } else if section.id == ComponentSectionId::Component as u8 {
                let Range { start, end } = section.contents;
                if !Parser::is_component(&wasm[start..end]) {
                    return Err(Error::new(ErrorKind::Invalid, "a nested component has no header").at(start));
                }
                if ends.len() == MAX_COMPONENT_DEPTH {
                    let message = format!("components are nested more than {MAX_COMPONENT_DEPTH} deep");
                    return Err(Error::new(ErrorKind::TooLarge, message).at(start));
                }
                ends.push(end);
                layout.parts.push(Part::Open(start));
                position = start + HEADER_BYTES;
            } else {
                layout.parts.push(Part::Section(section));
            }
        }
        Ok(layout)
    }

    pub fn is_component(&self) -> bool {
        !self.parts.is_empty()
    }

    pub fn code_bytes(&self) -> usize {
        self.modules.iter().map(|module| module.code().len()).sum()
    }

    /// The parts of a component, or the one module.
    pub fn parts(&self) -> &[Part<'a>] {
        if self.is_component() { &self.parts } else { &[Part::Module] }
    }

    /// How errors and notes name a core module: not at all, if it is the whole file.
    pub fn label(&self, module: usize) -> Option<usize> {
        self.is_component().then_some(module)
    }
}

impl<'a> ModuleLayout<'a> {
    pub fn read(wasm: &'a [u8], range: Range<usize>) -> Result<Self, Error> {
        check_header(&wasm[range.clone()]).map_err(|error| error.at(range.start))?;
        let mut sections = Vec::new();
        let mut position = range.start + HEADER_BYTES;
        while position < range.end {
            let section = Section::read(wasm, position..range.end)?;
            position = section.contents.end;
            sections.push(section);
        }
        Ok(Self { range, sections })
    }

    /// The contents of a standard section.
    pub fn find(&self, id: SectionId) -> Option<Range<usize>> {
        self.sections.iter().find(|section| section.id == id as u8).map(|section| section.contents.clone())
    }

    pub fn code(&self) -> Range<usize> {
        self.find(SectionId::Code).unwrap_or(0..0)
    }

    pub fn custom_sections(&self) -> Vec<CustomSection<'a>> {
        self.sections.iter().filter_map(|section| section.custom).collect()
    }
}

fn check_header(bytes: &[u8]) -> Result<(), Error> {
    let message = match bytes {
        _ if Parser::is_core_wasm(bytes) => return Ok(()),
        [] => "the module is empty",
        _ if let Some(what) = super::lookalike(bytes) => &format!("not WebAssembly but {what}"),
        [b'(', ..] | [b';', b';', ..] => "not a WebAssembly binary but the text format; assemble it first",
        _ if !b"\0asm".starts_with(&bytes[..bytes.len().min(4)]) => {
            "not a WebAssembly binary: the magic number is missing"
        }
        _ if bytes.len() < HEADER_BYTES => "truncated: unexpected end in the header",
        _ => "unknown version of the binary format",
    };
    Err(Error::new(ErrorKind::Invalid, message))
}

impl<'a> Section<'a> {
    /// Reads the section at the start of `within`.
    fn read(wasm: &'a [u8], within: Range<usize>) -> Result<Self, Error> {
        let mut reader = reader_of(wasm, within.clone());
        let id = reader.read_u8().map_err(Error::invalid)?;
        let size = reader.read_var_u32().map_err(Error::invalid)? as usize;
        let left = reader.bytes_remaining();
        if size > left {
            let message = format!("truncated: unexpected end after {left} of a section's {size} bytes");
            return Err(Error::new(ErrorKind::Invalid, message).at(within.start));
        }
        let contents = within.end - left..within.end - left + size;
        let mut custom = None;
        if id == SectionId::Custom as u8 {
            let mut reader = reader_of(wasm, contents.clone());
            let name = reader.read_unlimited_string().map_err(Error::invalid)?;
            let data = &wasm[contents.end - reader.bytes_remaining()..contents.end];
            custom = Some(CustomSection { name, data, start: within.start });
        }
        Ok(Self { id, start: within.start, contents, custom })
    }

    /// The whole section, with its id and size.
    pub fn range(&self) -> Range<usize> {
        self.start..self.contents.end
    }
}

/// A reader of part of a file, whose errors have file offsets.
pub fn reader_of(wasm: &[u8], range: Range<usize>) -> BinaryReader<'_> {
    BinaryReader::new(&wasm[range.clone()], range.start as u64)
}

/// Where a core module is in a file, and which other files it links to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CoreModule {
    /// The whole module, from its magic number on.
    pub range: Range<usize>,
    /// The contents of its code section. Empty if it has none.
    pub code: Range<usize>,
    /// The URL in its `sourceMappingURL` section.
    pub source_map_url: Option<String>,
    /// The URL in its `external_debug_info` section.
    pub external_debug_info_url: Option<String>,
    /// The id in its `build_id` section.
    pub build_id: Option<Vec<u8>>,
    /// Whether it has a DWARF section.
    pub has_dwarf: bool,
}

/// Finds the core modules of a component at any depth, in file order. A module holds just itself.
///
/// This reads section headers and validates nothing, so it takes next to no time.
///
/// # Errors
///
/// If `wasm` is not a sequence of whole sections under a WebAssembly header.
pub fn core_modules(wasm: &[u8]) -> Result<Vec<CoreModule>, Error> {
    let describe = |module: &ModuleLayout<'_>| {
        let sections = module.custom_sections();
        let build_id = sections.iter().find(|section| section.name == metadata::BUILD_ID);
        CoreModule {
            range: module.range.clone(),
            code: module.code(),
            source_map_url: metadata::url(&sections, metadata::SOURCE_MAP_LINK).map(String::from),
            external_debug_info_url: metadata::url(&sections, metadata::DEBUG_FILE_LINK).map(String::from),
            build_id: build_id.map(|section| BuildId::read(section.data).id.to_vec()),
            has_dwarf: sections.iter().any(|section| section.name.starts_with(metadata::DWARF_PREFIX)),
        }
    };
    Ok(Layout::read(wasm)?.modules.iter().map(describe).collect())
}
