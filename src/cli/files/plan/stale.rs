//! The files beside a module that depend on its old bytes, and that the run does not rewrite.

use super::module::Module;
use super::{Job, SideFile};
use crate::args::SectionArgs;
use crate::failure::Failure;
use crate::files::input::is_json;
use crate::files::place::{Place, beside, resolve};
use anyhow::Result;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const SIGNATURE_EXTENSIONS: [&str; 3] = ["sig", "asc", "minisig"];

/// Refuses to replace a module that has a detached signature. One older than the module is from an earlier
/// build.
pub fn check_signature(module: &Module, sections: &SectionArgs) -> Result<()> {
    let Some(path) = module.path.as_deref().filter(|_| module.is_replaced && !sections.strip_signatures)
    else {
        return Ok(());
    };
    let date = |file: &Path| file.metadata().and_then(|file| file.modified()).ok();
    let mut signatures = SIGNATURE_EXTENSIONS.iter().flat_map(|extension| beside(path, extension));
    let Some(signature) = signatures.find(|signature| date(signature) >= date(path)) else { return Ok(()) };
    let failure = Failure::new(format!(
        "{}: any change would break its signature {}",
        module.name(),
        signature.display()
    ));
    Err(failure.with_help("sign after this step; --strip-signatures gives up the old signature").into())
}

/// Refuses a run that would make a file stale unasked. Adds a warning for each that the flags give up, or
/// that the new module does not use.
pub fn check_debug_data(job: &mut Job, module: &Module, sections: &SectionArgs) -> Result<()> {
    let Some(output) = module.output.as_ref().and_then(Place::file) else { return Ok(()) };
    let written: Vec<_> = job.destinations().collect();
    let unwritten_maps =
        |file| beside(file, "map").filter(|map| is_json(map) && !written.contains(&resolve(map)));
    let replaced_debug_file = job.debug_file.as_ref().and_then(SideFile::replaced_file);
    let mut needed = beside(output, "teadbg").chain(replaced_debug_file.into_iter().flat_map(unwritten_maps));
    if let Some(file) = needed.next().filter(|_| !sections.strip_debug) {
        let message = format!("{}: {} holds code offsets, and would go stale", module.name(), file.display());
        return Err(Failure::new(message)
            .with_help("move that file away, or give it up with --strip-debug")
            .into());
    }

    let linked = [&module.map_link, &module.debug_link].map(|link| link.as_ref()?.target.clone());
    let linked =
        linked.into_iter().flatten().filter(|file| module.is_replaced && !written.contains(&resolve(file)));
    let tables =
        module.path.iter().map(PathBuf::as_path).chain([output]).flat_map(|file| beside(file, "teadbg"));
    let stale: BTreeMap<_, _> =
        unwritten_maps(output).chain(linked).chain(tables).map(|file| (resolve(&file), file)).collect();
    let warn =
        |file: &PathBuf| format!("{} is left as it was, and does not fit the new code", file.display());
    job.warnings.extend(stale.values().map(warn));
    Ok(())
}
