//! `--previous`: the modules of the last release. The library matches them with the inputs by their contents.

use super::place::Place;
use super::{input, walk};
use crate::failure::Failure;
use anyhow::{Result, ensure};
use std::path::Path;
use std::sync::Arc;
use wasm_regcompact::Error;
use wasm_regcompact::site::embedded_modules;

#[derive(Default)]
pub struct Previous {
    pub modules: Vec<Arc<[u8]>>,
    /// The file that each is from.
    files: Vec<Place>,
}

impl Previous {
    /// Reads a module, the modules in a script, or all of those under a folder. They are read before anything
    /// is written, so a run may replace them.
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let mut previous = Self::default();
        let Some(path) = path else { return Ok(previous) };
        let mut files = vec![path.to_owned()];
        if path.is_dir() {
            files =
                walk::modules_and_scripts_under(path, None)?.iter().map(|entry| path.join(entry)).collect();
        }
        for file in files {
            let (is_script, file) = (input::is_script(&file), Place::File(file));
            let modules = if is_script {
                let embedded = embedded_modules(&input::read(&file)?).into_iter();
                embedded.filter(|module| module.obstacle.is_none()).map(|module| module.wasm).collect()
            } else {
                vec![input::read_wasm(&file)?.wasm]
            };
            previous.files.extend(modules.iter().map(|_| file.clone()));
            previous.modules.extend(modules.into_iter().map(Arc::from));
        }
        ensure!(!previous.modules.is_empty(), "{}: this holds no module for --previous", path.display());
        Ok(previous)
    }

    /// The failure to report, if `error` is the fault of one of these files.
    pub fn failure(&self, error: &Error) -> Option<Failure> {
        let file = self.files.get(error.previous()?)?;
        Some(
            Failure::new(format!("{file}: {error}"))
                .with_help("give --previous the files that were released"),
        )
    }
}
