//! The hashes that pages, scripts and manifests hold of the files that a run replaces.
//!
//! ```text
//! index.html ──sha384──► boot.js ──sha256──► app.wasm
//!                         ╰─► boot.js.gz
//! ```
//!
//! A browser refuses a file that does not fit its hash. So [`Guard`] refuses to change such a file, and
//! [`update`] replaces the hashes instead. Both read the text files near the outputs once, and the guard hashes
//! a file only if some text has a word as long as a hash.

mod changes;
mod texts;
mod update;

pub use update::update;

use super::output::{Output, Replaces};
use super::plan::{Build, Job};
use crate::args::CompactArgs;
use crate::failure::Failure;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::PathBuf;
use texts::Site;
use wasm_regcompact::site::{Digests, HashFinder};

/// The files whose hash some text holds, each with the first such text.
#[derive(Default)]
pub struct Guard(BTreeMap<Digests, PathBuf>);

impl Guard {
    pub fn new(args: &CompactArgs, builds: &[Build]) -> Self {
        let files = builds.iter().flatten().filter(|job| job.can_run()).flat_map(Job::files);
        let replaced = files.filter(|file| file.replaces() != Replaces::Nothing);
        let replaced: Vec<_> = replaced.filter_map(|file| file.output?.file()).collect();
        let texts = Site::around(args, &replaced).texts;
        if texts.is_empty() {
            return Self::default();
        }
        let digests: Vec<_> = replaced.par_iter().flat_map(|file| changes::old_digests(file)).collect();
        let (finder, mut holders) = (HashFinder::new(&digests), BTreeMap::new());
        for text in texts {
            for hash in finder.find(&text.utf_8) {
                holders.entry(digests[hash.file].clone()).or_insert_with(|| text.path.clone());
            }
        }
        Self(holders)
    }

    /// Fails if writing `output` would make a hash false.
    pub fn check(&self, output: &Output) -> Result<(), Failure> {
        let changes = if self.0.is_empty() { Vec::new() } else { changes::of(output) };
        let Some((change, holder)) =
            changes.iter().find_map(|change| Some((change, self.0.get(&change.old)?)))
        else {
            return Ok(());
        };
        let message = format!("{} holds a hash of {change}, which would no longer fit", holder.display());
        Err(Failure::new(message).with_help(
            "run this step before hashing; or else --update-hashes replaces the hash, and --ignore-hashes leaves it",
        ))
    }
}
