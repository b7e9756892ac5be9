//! Reads the files of one job, as one consistent set.

use super::input::{self, Input};
use super::lock::{Access, Stamp, lock_folders};
use super::place::Place;
use super::plan::{Job, SideFile};
use anyhow::Result;
use wasm_regcompact::Options;

/// Reads a job's module, and puts its side files and their links into `options`. It also returns a stamp of
/// each file, if the job replaces them.
pub fn load(job: &mut Job, options: &mut Options) -> Result<(Input, Vec<Stamp>)> {
    let piped = job.piped.take();
    load_with(job, options, |place, cached| {
        let cached = cached.map(|wasm| Input { wasm, was_text: false });
        piped.or(cached).map_or_else(|| input::read_wasm(place), Ok)
    })
}

/// The same for a script that holds modules.
pub fn load_script(job: &mut Job, options: &mut Options) -> Result<(Vec<u8>, Vec<Stamp>)> {
    load_with(job, options, |place, cached| cached.map_or_else(|| input::read_script(place), Ok))
}

fn load_with<T>(
    job: &mut Job,
    options: &mut Options,
    read_input: impl FnOnce(&Place, Option<Vec<u8>>) -> Result<T>,
) -> Result<(T, Vec<Stamp>)> {
    if let Some(refusal) = job.refusal.take() {
        return Err(refusal);
    }
    let cached = job.cached.take();
    let paths = || job.files().filter_map(|file| file.input?.file());
    let _locks = lock_folders(paths(), Access::Read)?;
    let stamps = paths().filter(|_| job.replaces_input).map(Stamp::of).collect();

    let cached = cached.filter(|(stamp, _)| stamp.check_unchanged().is_ok()).map(|(_, bytes)| bytes);
    let input = read_input(&job.input, cached)?;
    let read = |side: &SideFile| side.input.as_ref().map(input::read).transpose();
    if let Some(map) = &job.source_map {
        (options.source_map, options.source_map_url) = (read(map)?, map.url.clone());
    }
    if let Some(file) = &job.debug_file {
        (options.external_debug_info, options.external_debug_info_url) = (read(file)?, file.url.clone());
    }
    options.source_map_base = job.source_map_base.clone();
    options.replaces_input = job.replaces_input;
    Ok((input, stamps))
}
