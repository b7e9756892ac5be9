//! Turns the inputs on the command line into modules, each with its output.

use super::module::Module;
use crate::args::CompactArgs;
use crate::files::place::{Place, folder_of, is_within, resolve};
use crate::terminal;
use anyhow::{Context, Result, anyhow, ensure};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// A module for each file that is named, and for each `.wasm` under a folder that is named.
pub fn expand(args: &CompactArgs) -> Vec<Module> {
    let (mut modules, mut seen) = (Vec::new(), BTreeSet::new());
    for input in &args.inputs {
        let files = match input.path().filter(|path| path.is_dir()) {
            Some(folder) => modules_under(folder, args),
            None => {
                Ok(vec![(input.clone(), input.path().and_then(Path::file_name).unwrap_or_default().into())])
            }
        };
        match files {
            Err(error) => modules.push(Module::refused(input.clone(), error)),
            Ok(files) => {
                for (input, relative) in files {
                    let output = output_of(&input, &relative, args);
                    if seen.insert((entry_of(&input), output.as_ref().and_then(entry_of))) {
                        modules.push(read(input, output, args));
                    }
                }
            }
        }
    }
    modules
}

/// The same for all spellings of one folder entry. A symbolic link is an entry of its own, as it can have
/// side files of its own.
fn entry_of(place: &Place) -> Option<PathBuf> {
    let path = place.path()?;
    Some(resolve(folder_of(path)).join(path.file_name()?))
}

fn read(input: Place, output: Option<Place>, args: &CompactArgs) -> Module {
    if args.in_place && input.stream().is_some() {
        let error =
            anyhow!("{input}: this is a pipe, a device or a descriptor, which cannot be replaced; use -o");
        return Module::refused(input, error);
    }
    if args.has_several_inputs() {
        Module::read(input, output)
    } else {
        Module::read_and_cache(input, output)
    }
}

/// `relative` is the input's path under the folder that was named, or else its file name.
fn output_of(input: &Place, relative: &Path, args: &CompactArgs) -> Option<Place> {
    let Some(folder) = &args.out_dir else {
        return if args.in_place { Some(input.clone()) } else { args.output.clone() };
    };
    let (path, is_text) = (folder.join(relative), input.has_extension("wat") || input.has_extension("wast"));
    Some(Place::File(if is_text { path.with_extension("wasm") } else { path }))
}

/// Each module with its path relative to `root`, sorted. Symbolic links do not lead the search out of `root`.
fn modules_under(root: &Path, args: &CompactArgs) -> Result<Vec<(Place, PathBuf)>> {
    let name = root.display();
    ensure!(args.output.is_none(), "{name}: this is a folder; use --in-place or --out-dir");
    // The results of an earlier run are not inputs.
    let out_dir = args.out_dir.as_deref().map(resolve);
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop() {
        let path = root.join(&folder);
        let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        for entry in entries.with_context(|| format!("cannot read {}", path.display()))? {
            let (path, relative) = (entry.path(), folder.join(entry.file_name()));
            let place = Place::File(path.clone());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.extend((Some(resolve(&path)) != out_dir).then_some(relative));
            } else if place.has_extension("wasm") && path.is_file() {
                if is_within(&path, root) {
                    found.push((place, relative));
                } else {
                    terminal::warn(format_args!("{place} is skipped: it is a symbolic link out of {name}"));
                }
            }
        }
    }
    ensure!(!found.is_empty(), "{name}: this folder holds no .wasm file");
    found.sort_by(|left, right| left.1.cmp(&right.1));
    Ok(found)
}
