//! Refuses to replace half of a pair: a module that is not an input may depend on the same files.

use super::module::Module;
use super::{Job, SideFile};
use crate::failure::Failure;
use crate::files::place::{Place, folder_of, resolve};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The modules that lie near the inputs and are not inputs themselves.
pub struct Neighbours {
    inputs: BTreeSet<PathBuf>,
    by_folder: BTreeMap<PathBuf, Vec<Module>>,
}

impl Neighbours {
    pub fn new(inputs: &[Module]) -> Self {
        let inputs = inputs.iter().filter_map(|module| module.real_path.clone()).collect();
        Self { inputs, by_folder: BTreeMap::new() }
    }

    /// Searches the folder of a replaced module for links and build ids, and the folders above it for links.
    /// It goes up one folder, or as far as the working directory if that is further.
    pub fn check(&mut self, job: &Job, module: &Module) -> Result<()> {
        let Some(path) = module.real_path.as_deref().filter(|_| module.is_replaced) else { return Ok(()) };
        let sides = [&job.source_map, &job.debug_file].into_iter().flatten();
        let mut replaced: Vec<_> = sides.clone().filter_map(SideFile::replaced_file).map(resolve).collect();
        replaced.extend(module.has_dwarf.then(|| path.to_owned()));
        if replaced.is_empty() && module.build_id.is_none() {
            return Ok(());
        }
        let own: Vec<_> = sides.filter_map(|side| side.input.as_ref()?.file().map(resolve)).collect();

        let working_directory = resolve(Path::new("."));
        let is_near =
            |&(distance, folder): &(usize, &Path)| distance < 2 || folder.starts_with(&working_directory);
        for (distance, folder) in folder_of(path).ancestors().enumerate().take_while(is_near) {
            let others = self.in_folder(folder).iter();
            for other in
                others.filter(|other| other.real_path.as_ref().is_none_or(|path| !own.contains(path)))
            {
                let links = [&other.map_link, &other.debug_link].into_iter().flatten();
                let mut targets = links.filter_map(|link| link.target.as_deref());
                // A file of the same size is a plain copy, which does not depend on its original.
                let is_twin = other.is_same_build(module) && other.file_bytes != module.file_bytes;
                let cause = match targets.find(|target| replaced.contains(&resolve(target))) {
                    Some(target) => format!("links to {}", target.file_name().unwrap_or_default().display()),
                    None if distance == 0 && (is_twin || other.has_debug_file(module)) => {
                        "is of the same build".to_owned()
                    }
                    None => continue,
                };
                let message = format!(
                    "{}: {} {cause}, and would be left with the old code",
                    module.name(),
                    other.name()
                );
                return Err(Failure::new(message)
                    .with_help("name both, or write the result elsewhere")
                    .into());
            }
        }
        Ok(())
    }

    fn in_folder(&mut self, folder: &Path) -> &[Module] {
        self.by_folder.entry(folder.to_owned()).or_insert_with(|| {
            let paths: BTreeSet<_> =
                folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
            let places = paths.into_iter().map(Place::File);
            let is_other_module = |place: &Place| {
                (place.has_extension("wasm") || place.has_extension("debug"))
                    && place.file().is_some_and(|path| !self.inputs.contains(&resolve(path)))
            };
            places.filter(is_other_module).map(|place| Module::read(place, None)).collect()
        })
    }
}
