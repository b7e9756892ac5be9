//! Writes the output: the proved bodies, the metadata that follows them, and the input's other bytes.

mod assemble;

use super::new_body::{NewBody, Version};
use super::pipeline::Proved;
use super::read::{Input, in_debug_file};
use super::{Compacted, ModuleReport, Report};
use crate::common::index::BodyOffset;
use crate::common::{Error, Note};
use crate::metadata::{self, Change, CodeMap, CopiedSection, FileMap, NewCode};

pub(super) fn write(
    input: &Input<'_>,
    Proved { bodies, decisions, download }: Proved,
) -> Result<Compacted, Error> {
    input.start_phase();
    let component = input.layout.is_component();
    let report =
        Report { input_bytes: input.wasm.len(), component, download, decisions, ..Report::default() };
    let mut output = Compacted { wasm: Vec::new(), report, source_map: None, external_debug_info: None };
    let (mut bodies, mut modules) = (bodies.into_iter(), Vec::new());
    for (position, module) in input.modules.iter().enumerate() {
        let module = write_module(input, position, bodies.by_ref().take(module.ids().len()), &mut output);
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

/// Returns the new core module, and adds its report and its other files to `output`.
fn write_module(
    input: &Input<'_>,
    position: usize,
    bodies: impl ExactSizeIterator<Item = NewBody>,
    output: &mut Compacted,
) -> Result<Vec<u8>, Error> {
    let (module, layout, options) =
        (&input.modules[position], &input.layout.modules[position], input.options);
    // No body grows, so each fits where its original is. `CodeMap` then closes the gaps.
    let (mut file, start) = (vec![0; layout.range.len()], layout.range.start);
    let (mut changes, mut functions) = (Vec::with_capacity(bodies.len()), Vec::with_capacity(bodies.len()));
    let mut kept_for_download = false;
    for (NewBody { version, report, bytes, maps, .. }, old) in bodies.zip(&module.code.bodies) {
        changes.push(bytes.map(|bytes| {
            file[old.start - start..][..bytes.len()].copy_from_slice(&bytes);
            Change::new(BodyOffset(bytes.len() as u32), maps, report.parameters)
        }));
        functions.push(report);
        kept_for_download = version == Version::Original;
    }
    let code_start = layout.code().start.saturating_sub(start);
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
