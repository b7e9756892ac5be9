//! The files beside a module that depend on its old bytes, and that the run does not rewrite.

use super::module::Module;
use super::{Job, SideFile};
use crate::args::SectionArgs;
use crate::failure::Failure;
use crate::files::compression::plain_path;
use crate::files::input::may_be_source_map;
use crate::files::output::Replaces;
use crate::files::place::{Place, beside, resolve};
use crate::files::{copies, signatures};
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Refuses to replace a module, or a file that goes with it, that has a detached signature.
pub fn check_signatures(job: &Job, module: &Module, sections: &SectionArgs) -> Result<()> {
    let replaced =
        job.files().filter(|file| !sections.strip_signatures && file.replaces() != Replaces::Nothing);
    let paths = replaced.filter_map(|file| file.output?.file());
    // What was signed may be the module before it was compressed.
    let mut paths = paths.flat_map(|path| BTreeSet::from([path.to_owned(), plain_path(path)]));
    paths.try_for_each(|path| signatures::check_unsigned(&path)).with_context(|| module.name())
}

/// Refuses a run that would make a file stale unasked. Adds a warning for each that the flags give up, or
/// that the new module does not use. `outputs` has the resolved path of each module that the run writes.
pub fn check_debug_data(
    job: &mut Job,
    module: &Module,
    outputs: &BTreeSet<PathBuf>,
    sections: &SectionArgs,
) -> Result<()> {
    let Some(output) = module.output.as_ref().and_then(Place::file) else { return Ok(()) };
    let output = &*plain_path(output);
    let written: Vec<_> = job.destinations().collect();
    let is_left = |file: &PathBuf| !written.contains(&resolve(file));
    let mut needed = beside(output, "teadbg").chain(dependent_files(job, module).into_iter().filter(is_left));
    if let Some(file) = needed.next().filter(|_| !sections.strip_debug) {
        let message = format!("{}: {} holds code offsets, and would go stale", module.name(), file.display());
        return Err(Failure::new(message)
            .with_help("move that file away, or give it up with --strip-debug")
            .into());
    }

    let linked = [&module.map_link, &module.debug_link].map(|link| link.as_ref()?.target.clone());
    let linked = linked.into_iter().flatten().filter(|_| module.is_replaced);
    let tables =
        module.path.iter().map(PathBuf::as_path).chain([output]).flat_map(|file| beside(file, "teadbg"));
    let left = maps_beside(output).chain(linked).chain(tables).filter(is_left);
    let stale: BTreeMap<_, _> =
        left.map(|file| (resolve(&file), file)).filter(|(real, _)| !outputs.contains(real)).collect();
    let warn =
        |file: &PathBuf| format!("{} is left as it was, and does not fit the new code", file.display());
    job.warnings.extend(stale.values().map(warn));
    Ok(())
}

fn maps_beside(file: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    beside(file, "map").filter(|map| may_be_source_map(map))
}

/// The files, other than a job's own side files, that fit only the code that the job replaces.
fn dependent_files(job: &Job, module: &Module) -> Vec<PathBuf> {
    let mut files = Vec::new();
    if let Some(debug_file) = job.debug_file.as_ref().and_then(SideFile::replaced_file) {
        files.extend(maps_beside(debug_file));
        let link = Module::read(Place::File(debug_file.to_owned()), None).map_link;
        files.extend(link.and_then(|link| link.target));
    }
    if let Some(path) = module.path.as_deref().filter(|_| module.is_replaced) {
        for link in [&module.map_link, &module.debug_link].into_iter().flatten() {
            let first = link.target.as_deref().map(resolve);
            files.extend(link.targets(path).filter(|target| Some(resolve(target)) != first));
        }
        // gzip deletes the file that it compresses, so the copy may be all there is of a map.
        if module.map_link.is_none() && !module.is_component && beside(path, "map").next().is_none() {
            files.extend(copies::paths(&path.with_added_extension("map")));
        }
    }
    files
}
