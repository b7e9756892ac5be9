//! Reads a file and its side files, and refuses what cannot be compacted. Nothing changes the result afterwards.

mod declarations;
mod exports;
mod layout;
mod lookalikes;
mod previous;

pub(super) use declarations::{Body, Code, Declarations};
pub use layout::{CoreModule, core_modules};
pub(super) use layout::{HEADER_BYTES, Layout, ModuleLayout, Part, Section};
pub use lookalikes::lookalike;

use crate::common::{Error, ErrorKind, Options};
use crate::metadata::{self, CodeLayout, Metadata, Need, Needs, Role, SourceMap};
use crate::search::{Previous, Schedule};
use layout::reader_of;
use std::ops::Range;
use wasm_encoder::SectionId;
use wasm_regcompact_regalloc::entity::{Entity, entity};
use wasmparser::ImportSectionReader;

entity! {
    /// The rank of a body among those of all the core modules in its file.
    pub struct BodyId
}

pub(super) struct Input<'a> {
    pub wasm: &'a [u8],
    pub options: &'a Options,
    /// `None` if there is to be no search.
    pub schedule: Option<Schedule>,
    /// The last release of this file, if there is one and a search.
    pub previous: Option<Previous>,
    pub layout: Layout<'a>,
    pub modules: Vec<Module<'a>>,
}

/// A core module, with the files that belong to it.
pub(super) struct Module<'a> {
    pub code: Code<'a>,
    pub code_layout: CodeLayout<'a>,
    /// The name of each body.
    pub names: Vec<Option<&'a str>>,
    pub metadata: Metadata<'a>,
    pub debug_file: Option<DebugFile<'a>>,
    pub source_map: Option<SourceMap<'a>>,
    needs: Needs,
}

/// A container for DWARF. It may hold any of the module's other sections too.
pub(super) struct DebugFile<'a> {
    pub wasm: &'a [u8],
    pub layout: ModuleLayout<'a>,
    pub metadata: Metadata<'a>,
}

impl<'a> Input<'a> {
    pub fn read(wasm: &'a [u8], options: &'a Options) -> Result<Self, Error> {
        options.observer.as_deref().inspect(|observer| observer.start());
        let layout = Layout::read(wasm)?;
        if layout.is_component() {
            check_component(&layout, options)?;
        }
        let role = if layout.is_component() { Role::InComponent } else { Role::Module };
        let mut modules = Vec::new();
        for (position, code) in Code::read_all(wasm, &layout)?.into_iter().enumerate() {
            let module = Module::read(wasm, &layout.modules[position], role, code, options);
            modules.push(module.map_err(|error| error.in_module(layout.label(position)))?);
        }
        let schedule = Schedule::of(options, layout.code_bytes());
        let previous =
            if schedule.is_some() { previous::read(wasm, &layout, &options.previous)? } else { None };
        let input = Self { wasm, options, schedule, previous, layout, modules };
        input.finish_phase("read");
        Ok(input)
    }

    pub fn body_count(&self) -> usize {
        self.modules.last().map_or(0, |module| module.ids().end)
    }

    pub fn module_of(&self, id: BodyId) -> &Module<'a> {
        &self.modules[self.modules.partition_point(|module| module.ids().end <= id.index())]
    }

    pub fn body(&self, id: BodyId) -> Body<'_> {
        let module = self.module_of(id);
        let position = id.index() - module.code.first_id;
        module.code.body(self.wasm, position, module.names[position])
    }

    pub fn size(&self, id: BodyId) -> usize {
        let code = &self.module_of(id).code;
        code.bodies[id.index() - code.first_id].len()
    }

    /// What metadata requires of the rewrite of a body.
    pub fn need(&self, id: BodyId) -> Need<'_> {
        let module = self.module_of(id);
        module.needs.of(id.index() - module.code.first_id)
    }

    pub fn start_phase(&self) {
        self.options.observer.as_deref().inspect(|observer| observer.start());
    }

    pub fn finish_phase(&self, phase: &'static str) {
        self.options.observer.as_deref().inspect(|observer| observer.finish(phase, None));
    }
}

impl<'a> Module<'a> {
    /// The ids of its bodies.
    pub fn ids(&self) -> Range<usize> {
        self.code.first_id..self.code.first_id + self.code.bodies.len()
    }

    fn read(
        wasm: &'a [u8],
        layout: &ModuleLayout<'a>,
        role: Role<'a>,
        code: Code<'a>,
        options: &'a Options,
    ) -> Result<Self, Error> {
        let sections = layout.custom_sections();
        if let Some(linking) = sections.iter().find(|section| metadata::is_for_linker(section.name))
            && is_unlinked(wasm, layout)
        {
            let message =
                "this is an object file, whose code the linker still has to patch: run after linking";
            return Err(Error::new(ErrorKind::ObjectFile, message).at(linking.start));
        }

        let code_layout =
            CodeLayout::of_input(wasm, layout.code(), code.declarations.first_index, &code.bodies);
        let mut needs = Needs::new(code.bodies.len());
        let metadata = Metadata::read(&sections, role, options, &code_layout, &mut needs)?;
        let (mut debug_file, mut source_map) = (None, None);
        if !options.strip_debug {
            if let Some(file) = &options.external_debug_info {
                let file = DebugFile::read(file, &metadata, options, &code_layout, &mut needs);
                debug_file = Some(file.map_err(in_debug_file)?);
            }
            if let Some(json) = &options.source_map {
                source_map = Some(SourceMap::read(json.into(), &mut needs)?);
            } else if let Some(url) = metadata.inline_map() {
                source_map = Some(SourceMap::read_inline(url, &mut needs)?);
            }
        }
        needs.finish();
        let names = code.names(&metadata::function_names(&sections));
        Ok(Self { code, code_layout, names, metadata, debug_file, source_map, needs })
    }
}

impl<'a> DebugFile<'a> {
    fn read(
        wasm: &'a [u8],
        module: &Metadata<'a>,
        options: &'a Options,
        code: &CodeLayout<'a>,
        needs: &mut Needs,
    ) -> Result<Self, Error> {
        let layout = ModuleLayout::read(wasm, 0..wasm.len())?;
        let role = Role::DebugFile { module_map_url: module.map_url };
        let metadata = Metadata::read(&layout.custom_sections(), role, options, code, needs)?;
        let other_code = !layout.code().is_empty() && wasm[layout.code()] != *code.bytes();
        let other_id =
            metadata.build_id().zip(module.build_id()).is_some_and(|(theirs, ours)| theirs.id != ours.id);
        if other_code || other_id {
            let differing = if other_code { "code" } else { "build id" };
            let message = format!("it is from another build: its {differing} is not the module's");
            return Err(Error::new(ErrorKind::ExternalDebugInfo, message));
        }
        if !metadata.has_dwarf() {
            return Err(Error::new(ErrorKind::ExternalDebugInfo, "it holds no DWARF"));
        }
        Ok(Self { wasm, layout, metadata })
    }
}

/// Moves the offset of an error into its message, because it is not an offset in the input.
pub(super) fn in_debug_file(error: Error) -> Error {
    Error::new(ErrorKind::ExternalDebugInfo, format!("the external debug file: {error}"))
}

fn check_component(layout: &Layout<'_>, options: &Options) -> Result<(), Error> {
    if !options.strip_debug && options.source_map.is_some() {
        return Err(Error::new(ErrorKind::SourceMap, "a source map cannot describe a component"));
    }
    if !options.strip_debug && options.external_debug_info.is_some() {
        return Err(Error::new(
            ErrorKind::ExternalDebugInfo,
            "an external debug file cannot describe a component",
        ));
    }
    for part in &layout.parts {
        if let Part::Section(section) = part
            && let Some(custom) = &section.custom
        {
            metadata::check_unsigned(custom, options)?;
            metadata::check_nothing_lost(
                metadata::dropped_from_component(custom.name, options).as_slice(),
                options,
            )?;
        }
    }
    Ok(())
}

/// Tells an object file from the output of `wasm-ld --emit-relocs`, which has the same custom sections.
/// Compilers have an object import its memory under a fixed name, and a linked module exports something.
fn is_unlinked(wasm: &[u8], layout: &ModuleLayout<'_>) -> bool {
    let imports = layout
        .find(SectionId::Import)
        .and_then(|range| ImportSectionReader::new(reader_of(wasm, range)).ok());
    let mut imports = imports.into_iter().flat_map(ImportSectionReader::into_imports).flatten();
    layout.find(SectionId::Export).is_none() || imports.any(|import| import.name == "__linear_memory")
}
