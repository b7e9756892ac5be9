//! The main call: a file in, a smaller file out.

use super::functions::FinishedCode;
use super::input::{Input, in_debug_file};
use super::proposal::Version;
use super::staging::Staged;
use super::{assemble, functions};
use crate::common::index::BodyOffset;
use crate::common::{Error, ModuleReport, Note, Options, Outcome, Report, pool};
use crate::metadata::{self, Change, CodeMap, CopiedSection, FileMap, NewCode};
use rayon::prelude::*;

const NAMES_PER_JOB: usize = 2048;

/// The result of [`compact`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compacted {
    /// The new module or component.
    pub wasm: Vec<u8>,
    /// What was done.
    pub report: Report,
    /// The new source map, if debug data is kept and [`Options::source_map`] was given, or
    /// [`Options::source_map_url`] takes the map out of a `data:` link.
    pub source_map: Option<Vec<u8>>,
    /// The new debug file, if [`Options::external_debug_info`] was given and debug data is kept.
    pub external_debug_info: Option<Vec<u8>>,
}

/// Compacts every function of a module or component in the binary format.
///
/// Each new body is proved to behave like the old. A function for which that fails keeps its code, and
/// the [`Report`] says so. The same input and options always give the same bytes.
///
/// # Errors
///
/// If the input is invalid, or holds something that would go stale and that `options` do not allow
/// to be dropped. [`ErrorKind`](crate::ErrorKind) lists the cases.
pub fn compact(wasm: &[u8], options: &Options) -> Result<Compacted, Error> {
    pool::with_threads(options.jobs, || {
        let observer = options.observer.as_deref();
        observer.inspect(|observer| observer.start());
        let input = Input::read(wasm, options)?;
        observer.inspect(|observer| observer.finish("read", None));
        let finished = functions::compact_all(&input)?;
        observer.inspect(|observer| observer.start());

        let component = input.layout.is_component();
        let report = Report { input_bytes: wasm.len(), component, ..Report::default() };
        let mut output = Compacted { wasm: Vec::new(), report, source_map: None, external_debug_info: None };
        let mut modules = Vec::new();
        for (position, functions) in finished.into_iter().enumerate() {
            let module = finish_module(&input, position, functions, &mut output);
            modules.push(module.map_err(|error| error.in_module(input.layout.label(position)))?);
        }
        let Report { modules: reports, notes, .. } = &mut output.report;
        output.wasm = match component {
            true => assemble::component(wasm, &input.layout, options, modules, reports, notes),
            false => modules.swap_remove(0),
        };
        output.report.output_bytes = output.wasm.len();
        observer.inspect(|observer| observer.finish("assemble", None));
        Ok(output)
    })
}

/// Returns the new core module, and adds its report and its other files to `output`.
fn finish_module(
    input: &Input<'_>,
    position: usize,
    FinishedCode { version, functions: finished, bytes, download }: FinishedCode,
    output: &mut Compacted,
) -> Result<Vec<u8>, Error> {
    let (module, layout) = (&input.modules[position], &input.layout.modules[position]);
    let options = input.options;
    if let Some(download) = download {
        output.report.download.get_or_insert_default().add(download);
    }
    let mut changes = Vec::with_capacity(finished.len());
    let take_change = |Staged { report, maps }| {
        let size = BodyOffset(report.after.bytes as u32);
        changes
            .push((report.outcome == Outcome::Rewritten).then(|| Change::new(size, maps, report.parameters)));
        report
    };
    // Unlike `unzip`, this reuses the memory of `finished`.
    let mut functions: Vec<_> = finished.into_iter().map(take_change).collect();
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

    let named = functions.par_iter_mut().zip(&module.names).with_min_len(NAMES_PER_JOB);
    named.for_each(|(function, name)| function.name = name.map(String::from));
    output.report.modules.push(ModuleReport {
        name: metadata::module_name(&layout.custom_sections()).map(String::from),
        input_code: layout.code(),
        output_code: assembled.code,
        functions,
        kept_for_download: version == Version::Original,
    });
    let label = input.layout.label(position);
    output.report.notes.extend(edits.notes.into_iter().map(|note| Note { module: label, ..note }));
    Ok(wasm)
}
