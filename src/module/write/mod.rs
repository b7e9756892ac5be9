//! Writes the output: the proved bodies, the metadata that follows them, and the input's other bytes.

mod assemble;
mod draft;

pub(super) use draft::Draft;

use super::new_body::{NewBody, Version};
use super::pipeline::Proved;
use super::read::{Input, in_debug_file};
use super::{Compacted, ModuleReport, Report};
use crate::common::{Error, FunctionReport, Note};
use crate::metadata::{self, Change, CodeMap, CopiedSection, FileMap, NewCode};

pub(super) fn write(
    input: &Input<'_>,
    Proved { bodies, draft, decisions, download }: Proved,
) -> Result<Compacted, Error> {
    input.start_phase();
    let component = input.layout.is_component();
    let report =
        Report { input_bytes: input.wasm.len(), component, download, decisions, ..Report::default() };
    let mut output = Compacted { wasm: Vec::new(), report, source_map: None, external_debug_info: None };
    let mut modules = Vec::new();
    for (position, (file, bodies)) in draft.files.into_iter().zip(by_module(input, bodies)).enumerate() {
        let module = write_module(input, position, file, bodies, &mut output);
        modules.push(module.map_err(|error| error.in_module(input.layout.label(position)))?);
    }
    let Report { modules: reports, notes, .. } = &mut output.report;
    output.wasm = match component {
        true => assemble::component(input.wasm, &input.layout, input.options, modules, reports, notes),
        false => modules.swap_remove(0),
    };
    output.report.output_bytes = output.wasm.len();
    input.finish_phase("assemble");
    Ok(output)
}

/// The bodies of each core module. The first keeps the memory of all, which mostly are its own.
fn by_module(input: &Input<'_>, mut bodies: Vec<NewBody>) -> impl Iterator<Item = Vec<NewBody>> {
    let later = input.modules.iter().skip(1).rev().map(|module| bodies.split_off(module.ids().start));
    let later: Vec<_> = later.collect();
    [bodies].into_iter().chain(later.into_iter().rev())
}

/// Returns the new core module, and adds its report and its other files to `output`.
fn write_module(
    input: &Input<'_>,
    position: usize,
    file: Vec<u8>,
    bodies: Vec<NewBody>,
    output: &mut Compacted,
) -> Result<Vec<u8>, Error> {
    let (module, layout, options) =
        (&input.modules[position], &input.layout.modules[position], input.options);
    let kept_for_download = bodies.last().is_some_and(|new| new.version == Version::Original);
    let mut changes = Vec::with_capacity(bodies.len());
    let take_change = |NewBody { report, placed, maps, .. }| {
        changes.push(placed.map(|size| Change::new(size, maps, report.parameters)));
        report
    };
    // The reports take over the memory of the bodies.
    let mut functions: Vec<FunctionReport> = bodies.into_iter().map(take_change).collect();
    functions.shrink_to_fit();
    let code_start = layout.code().start.saturating_sub(layout.range.start);
    let bytes = NewCode { file, range: code_start..code_start + layout.code().len() };
    let mut code = CodeMap::new(&module.code_layout, changes, bytes);
    let is_identity = code.is_identity();

    let mut edits = module.metadata.rewrite(&code)?;
    if let Some(file) = &module.debug_file {
        let file_edits = file.metadata.rewrite(&code).map_err(in_debug_file)?;
        let mut copy = NewCode { file: code.new_bytes().to_vec(), range: 0..code.new_bytes().len() };
        assemble::module(file.wasm, &file.layout, &file_edits, &mut copy, is_identity);
        output.external_debug_info = Some(copy.file);
        let of_file = |note: Note| Note { message: format!("of the debug file {}", note.message), ..note };
        edits.notes.extend(file_edits.notes.into_iter().map(of_file));
    }
    let assembled = assemble::module(input.wasm, layout, &edits, &mut code.bytes, is_identity);
    if let Some(map) = &module.source_map {
        let code_section = CopiedSection { old: layout.code(), new: assembled.code.start };
        let file = FileMap { code: &code, code_section, others: &assembled.copied };
        let base = options.source_map_base.as_deref();
        let map = map.rewrite(&file, base, module.metadata.build_id(), &mut edits.notes);
        let stays_inline = module.metadata.inline_map().is_some() && options.source_map_url.is_none();
        if stays_inline {
            metadata::append_inline_map(&mut code.bytes.file, &map);
        }
        output.source_map = (!stays_inline || options.source_map.is_some()).then_some(map);
    }
    metadata::check_nothing_lost(&edits.notes, options)?;
    let wasm = code.into_file();

    functions
        .iter_mut()
        .zip(&module.names)
        .for_each(|(function, name)| function.name = name.map(String::from));
    output.report.modules.push(ModuleReport {
        name: metadata::module_name(&layout.custom_sections()).map(String::from),
        input_code: layout.code(),
        output_code: assembled.code,
        functions,
        kept_for_download,
    });
    let label = input.layout.label(position);
    output.report.notes.extend(edits.notes.into_iter().map(|note| Note { module: label, ..note }));
    Ok(wasm)
}
