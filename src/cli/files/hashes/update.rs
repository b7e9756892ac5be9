//! `--update-hashes`: replaces the hashes of changed files, and then those of the files that held them.
//!
//! Each round rewrites every text from its first version, with the newest hashes, until none changes. No text
//! can hold a hash that depends on its own, so there are as many rounds as the longest chain has files.

use super::changes::{self, Change};
use super::texts::{Site, Text};
use crate::args::CompactArgs;
use crate::failure::Failure;
use crate::files::output::{Output, Replaces};
use crate::files::place::{Place, resolve};
use crate::files::signatures;
use crate::files::transaction::Transaction;
use anyhow::{Context, Result, bail, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use wasm_regcompact::site::{Digests, HashFinder, replace_hashes};

const LONGEST_CHAIN: usize = 100;

/// Adds `outputs` to `files`, with each text that holds a hash which they change. Returns those texts.
pub fn update(args: &CompactArgs, mut outputs: Vec<Output>, files: &mut Transaction) -> Result<Vec<PathBuf>> {
    let replaced = outputs.iter().filter(|output| output.replaces != Replaces::Nothing);
    let mut site = Site::around(args, &replaced.filter_map(|output| output.place.file()).collect::<Vec<_>>());
    let mut by_path: BTreeMap<_, _> = (0..outputs.len())
        .filter_map(|position| Some((resolve(outputs[position].place.file()?), position)))
        .collect();
    // A script or a map that the run rewrites starts from its new version.
    for text in &mut site.texts {
        if let Some(&position) = by_path.get(&resolve(&text.path)) {
            text.utf_8 = outputs[position].contents().to_vec();
        }
    }

    let mut changes: Vec<_> = outputs.iter().map(changes::of).collect();
    for _ in 0..LONGEST_CHAIN {
        let edits = edit_texts(&site, &changes.iter().flatten().collect::<Vec<_>>());
        let mut is_settled = true;
        for Edit { text, contents, .. } in &edits {
            let position = *by_path.entry(resolve(&text.path)).or_insert_with(|| {
                outputs.push(Output::new(Place::File(text.path.clone()), None, Replaces::Source, false));
                changes.push(Vec::new());
                outputs.len() - 1
            });
            if outputs[position].contents() != contents {
                outputs[position].set_contents(contents.clone())?;
                changes[position] = changes::of(&outputs[position]);
                is_settled = false;
            }
        }
        if is_settled {
            check(args, &site, &edits, &changes.iter().flatten().collect::<Vec<_>>(), &by_path)?;
            outputs.iter().try_for_each(|output| output.stage(files))?;
            files.require_unchanged(edits.iter().map(|edit| edit.text.stamp.clone()).collect());
            return Ok(edits.iter().map(|edit| edit.text.path.clone()).collect());
        }
    }
    bail!("cannot update a chain of hashes through more than {LONGEST_CHAIN} files")
}

/// A text with its hashes replaced.
struct Edit<'s> {
    text: &'s Text,
    contents: Vec<u8>,
    /// The position of each change whose hash it holds.
    held: BTreeSet<usize>,
}

fn edit_texts<'s>(site: &'s Site, changes: &[&Change]) -> Vec<Edit<'s>> {
    let finder = HashFinder::new(changes.iter().map(|change| &change.old));
    let edit = |text: &'s Text| {
        let hashes = Some(finder.find(&text.utf_8)).filter(|hashes| !hashes.is_empty())?;
        let new = replace_hashes(&text.utf_8, &hashes, text.is_manifest(), |hash| {
            (&changes[hash.file].old, &changes[hash.file].new)
        });
        Some(Edit { text, contents: text.encode(new), held: hashes.iter().map(|hash| hash.file).collect() })
    };
    site.texts.iter().filter_map(edit).collect()
}

/// Refuses an edit that would break a signature or a link, or whose hash could mean another file.
fn check(
    args: &CompactArgs,
    site: &Site,
    edits: &[Edit<'_>],
    changes: &[&Change],
    written: &BTreeMap<PathBuf, usize>,
) -> Result<()> {
    let mut by_old_bytes = BTreeMap::<_, Vec<_>>::new();
    changes.iter().for_each(|change| by_old_bytes.entry(&change.old).or_default().push(change));
    let sizes: BTreeSet<_> =
        edits.iter().flat_map(|edit| &edit.held).map(|&held| changes[held].old_size).collect();
    let mut unchanged = BTreeMap::<_, Vec<_>>::new();
    for (_, path) in
        site.files.iter().filter(|(size, path)| sizes.contains(size) && !written.contains_key(&resolve(path)))
    {
        unchanged.entry(Digests::of(&fs::read(path).unwrap_or_default())).or_default().push(&**path);
    }

    for Edit { text, held, .. } in edits {
        let context = || format!("cannot update the hashes in {}", text.path.display());
        if !args.sections.strip_signatures {
            signatures::check_unsigned(&text.path).with_context(context)?;
        }
        for change in held.iter().map(|&position| changes[position]) {
            let equals = &by_old_bytes[&change.old];
            if let Some(other) = equals.iter().find(|other| other.new != change.new) {
                bail!("{}: {change} and {other} have one hash, and would get two", context());
            }
            equals.iter().try_for_each(|change| check_name(change)).with_context(context)?;
            let duplicates = unchanged.get(&change.old).map_or(&[][..], Vec::as_slice);
            check_duplicates(text, equals, duplicates).with_context(context)?;
        }
    }
    Ok(())
}

/// The file keeps its name, so a link to it must keep the hash in that name.
fn check_name(change: &Change) -> Result<()> {
    let hashes = HashFinder::new([&change.old]).find(change.file.as_os_str().as_encoded_bytes());
    ensure!(hashes.is_empty(), "{change} is named after its hash");
    Ok(())
}

/// A text that names an equal file, which the run leaves as it is, may hold the hash for that one.
fn check_duplicates(text: &Text, equals: &[&&Change], duplicates: &[&Path]) -> Result<(), Failure> {
    let is_named = |path: &&&Path| {
        let name = path.file_name().unwrap_or_default();
        equals.iter().all(|change| change.file.file_name() != Some(name))
            && memchr::memmem::find(&text.utf_8, name.as_encoded_bytes()).is_some()
    };
    let Some(other) = duplicates.iter().find(is_named) else { return Ok(()) };
    let message = format!("{} has the hash of {}, and would keep it", other.display(), equals[0]);
    Err(Failure::new(message).with_help("name both"))
}
