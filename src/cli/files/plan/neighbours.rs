//! Refuses to replace half of a pair: a module that is not an input may depend on the same files.

use super::module::Module;
use super::pairs::{Index, Key};
use super::{Job, SideFile};
use crate::failure::Failure;
use crate::files::compression::{original_of, plain_path};
use crate::files::place::{Place, folder_of, has_extension, resolve};
use crate::files::walk;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The modules that lie near the inputs and are not inputs themselves.
pub struct Neighbours {
    inputs: BTreeSet<PathBuf>,
    working_directory: PathBuf,
    by_folder: BTreeMap<PathBuf, (Vec<Module>, Index)>,
}

impl Neighbours {
    pub fn new(inputs: &[Module]) -> Self {
        let inputs = inputs.iter().filter_map(|module| module.real_path.clone()).collect();
        Self { inputs, working_directory: resolve(Path::new(".")), by_folder: BTreeMap::new() }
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
        let mut keys = module.keys_as_debug_file();
        keys.extend(replaced.iter().cloned().map(Key::File));

        let is_near = |&(distance, folder): &(usize, &Path)| {
            distance < 2 || folder.starts_with(&self.working_directory)
        };
        for (distance, folder) in folder_of(path).ancestors().enumerate().take_while(is_near) {
            let (others, index) =
                self.by_folder.entry(folder.to_owned()).or_insert_with(|| modules_in(folder, &self.inputs));
            let others = index.find(&keys).into_iter().map(|position| &others[position]);
            for other in
                others.filter(|other| other.real_path.as_ref().is_none_or(|path| !own.contains(path)))
            {
                // A file of the same size is a plain copy, which does not depend on its original.
                let is_same_build = other.is_same_build(module) && other.file_bytes != module.file_bytes;
                let cause = match link_targets(other).find(|target| replaced.contains(&resolve(target))) {
                    Some(target) => format!("links to {}", target.file_name().unwrap_or_default().display()),
                    None if distance == 0 && (is_same_build || other.has_debug_file(module)) => {
                        "is of the same build".to_owned()
                    }
                    None => continue,
                };
                let (name, other) = (module.name(), other.name());
                let message = format!("{name}: {other} {cause}, and would be left with the old code");
                return Err(Failure::new(message)
                    .with_help("name both, or write the result elsewhere")
                    .into());
            }
        }
        Ok(())
    }
}

fn link_targets(module: &Module) -> impl Iterator<Item = &Path> {
    [&module.map_link, &module.debug_link].into_iter().flatten().filter_map(|link| link.target.as_deref())
}

fn modules_in(folder: &Path, inputs: &BTreeSet<PathBuf>) -> (Vec<Module>, Index) {
    let is_other_module = |path: &PathBuf| {
        ["wasm", "debug"].iter().any(|extension| has_extension(&plain_path(path), extension))
            && path.is_file()
            && original_of(path).is_none()
            && !inputs.contains(&resolve(path))
    };
    let paths = walk::entries_in(folder).into_iter().filter(is_other_module);
    let modules: Vec<_> = paths.map(|path| Module::read(Place::File(path), None)).collect();
    let mut index = Index::default();
    for (position, module) in modules.iter().enumerate() {
        index.add(position, link_targets(module).map(resolve).map(Key::File).chain(module.keys_as_owner()));
    }
    (modules, index)
}
