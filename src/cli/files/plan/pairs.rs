//! Finds the modules that have something in common, without trying each against every other.

use super::module::Module;
use crate::args::SectionArgs;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// What a module and its debug file can have in common. They have at least one of these.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    File(PathBuf),
    FileName(String),
    BuildId(Vec<u8>),
    CodeBytes(usize),
    Program(u64),
}

impl Module {
    /// The keys by which it looks for its debug file.
    pub fn keys_as_owner(&self) -> Vec<Key> {
        let id = self.build_id.clone().map(Key::BuildId);
        let others = match (&self.debug_target, &self.debug_link) {
            (Some(target), _) => [Some(Key::File(target.clone())), None],
            (None, Some(link)) => {
                [Some(Key::CodeBytes(self.code_bytes)), link.file_name().map(Key::FileName)]
            }
            (None, None) => [self.program_hash.map(Key::Program), None],
        };
        others.into_iter().chain([id]).flatten().collect()
    }

    /// The keys by which it is found as a debug file.
    pub fn keys_as_debug_file(&self) -> Vec<Key> {
        let name = self.path.as_deref().and_then(|path| path.file_name()?.to_str());
        let keys = [
            self.real_path.clone().map(Key::File),
            name.map(|name| Key::FileName(name.to_owned())),
            self.build_id.clone().map(Key::BuildId),
            Some(Key::CodeBytes(self.code_bytes)),
            self.program_hash.map(Key::Program),
        ];
        keys.into_iter().flatten().collect()
    }
}

/// The positions of some modules, by their keys.
#[derive(Default)]
pub struct Index(BTreeMap<Key, Vec<usize>>);

impl Index {
    pub fn add(&mut self, position: usize, keys: impl IntoIterator<Item = Key>) {
        keys.into_iter().for_each(|key| self.0.entry(key).or_default().push(position));
    }

    /// Those that have any of `keys`.
    pub fn find(&self, keys: &[Key]) -> BTreeSet<usize> {
        keys.iter().filter_map(|key| self.0.get(key)).flatten().copied().collect()
    }
}

/// For each input, the other input that is its debug file. Such an input gets no job of its own.
pub fn debug_files(modules: &[Module], sections: &SectionArgs) -> Vec<Option<usize>> {
    let mut with_dwarf = Index::default();
    for (position, module) in modules.iter().enumerate().filter(|(_, module)| module.has_dwarf) {
        with_dwarf.add(position, module.keys_as_debug_file());
    }
    let (mut pairs, mut is_debug_file) = (vec![None; modules.len()], vec![false; modules.len()]);
    for (position, module) in modules.iter().enumerate().filter(|_| !sections.strip_debug) {
        // No input is both a debug file and the owner of one, so a cycle of links leaves a job.
        if !is_debug_file[position] {
            let is_its_file =
                |&other: &usize| pairs[other].is_none() && module.has_debug_file(&modules[other]);
            pairs[position] = with_dwarf.find(&module.keys_as_owner()).into_iter().find(is_its_file);
            pairs[position].inspect(|&other| is_debug_file[other] = true);
        }
    }
    pairs
}
