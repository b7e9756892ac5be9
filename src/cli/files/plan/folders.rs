//! Turns the inputs on the command line into modules, each with its output.

use super::module::Module;
use crate::args::CompactArgs;
use crate::files::compression::{original_of, plain_path};
use crate::files::lock::Stamp;
use crate::files::place::{Place, folder_of, has_extension, is_within, resolve};
use crate::files::{input, walk};
use crate::terminal;
use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use wasm_regcompact::site::{Obstacle, embedded_modules};

/// A module for each file that is named, and for each module under a folder that is named.
pub fn expand(args: &CompactArgs) -> Vec<Module> {
    let named: BTreeSet<_> = args.inputs.iter().filter_map(Place::file).map(resolve).collect();
    let list = |input: &Place| match input.path() {
        Some(folder) if folder.is_dir() => modules_under(folder, &named, args),
        path => Ok(vec![(input.clone(), path.and_then(Path::file_name).unwrap_or_default().into())]),
    };
    let lists: Vec<_> = args.inputs.iter().map(list).collect();
    let entries: BTreeSet<_> =
        lists.iter().flatten().flatten().filter_map(|(input, _)| entry_of(input)).collect();
    // A shell's `*` gives a module with its compressed copies, which follow it anyway.
    let is_copy_of_input = |input: &Place| {
        let original = input.file().and_then(original_of).map(Place::File);
        original.and_then(|original| entry_of(&original)).is_some_and(|entry| entries.contains(&entry))
    };

    let (mut modules, mut seen) = (Vec::new(), BTreeSet::new());
    for (input, files) in args.inputs.iter().zip(lists) {
        match files {
            Err(error) => modules.push(Module::refused(input.clone(), error)),
            Ok(files) => {
                for (input, relative) in files.into_iter().filter(|(input, _)| !is_copy_of_input(input)) {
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
    let (path, name) = place.path().and_then(|path| Some((path, path.file_name()?)))?;
    Some(if path.is_symlink() { resolve(folder_of(path)).join(name) } else { resolve(path) })
}

fn read(input: Place, output: Option<Place>, args: &CompactArgs) -> Module {
    let mut module = match check(&input, output.as_ref(), args) {
        Err(error) => Module::refused(input, error),
        Ok(()) => match input.file().filter(|file| input::is_script(file)).map(Stamp::of) {
            None => Module::read_and_cache(input, output),
            Some(stamp) => match read_script(&input, output.as_ref(), args) {
                Ok(script) => Module::of_script(input, output, stamp, script),
                Err(error) => Module::refused(input, error),
            },
        },
    };
    // A folder of modules is never in memory at once.
    module.cached.take_if(|_| args.has_several_inputs());
    module
}

fn check(input: &Place, output: Option<&Place>, args: &CompactArgs) -> Result<()> {
    ensure!(
        !args.in_place || input.stream().is_none(),
        "{input}: this is a pipe, a device or a descriptor, which cannot be replaced; use -o"
    );
    let output = output.and_then(Place::file);
    let replaced =
        input.file().filter(|input| output.is_some_and(|output| resolve(output) == resolve(input)));
    if let Some(original) = replaced.and_then(original_of) {
        return Err(anyhow!("{input}: this is a copy of {}; name that, and both change", original.display()));
    }
    Ok(())
}

fn read_script(input: &Place, output: Option<&Place>, args: &CompactArgs) -> Result<Vec<u8>> {
    let script = input::read_script(input)?;
    let is_module =
        output.and_then(Place::file).is_some_and(|output| has_extension(&plain_path(output), "wasm"));
    ensure!(!is_module, "{input}: this is a script, so its output should not end in .wasm");
    ensure!(args.sections.input_debug_file.is_none(), "{input}: this is a script, which has no debug file");
    Ok(script)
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
fn modules_under(
    root: &Path,
    named: &BTreeSet<PathBuf>,
    args: &CompactArgs,
) -> Result<Vec<(Place, PathBuf)>> {
    let name = root.display();
    ensure!(args.output.is_none(), "{name}: this is a folder; use --in-place or --out-dir");
    // The results of an earlier run are not inputs.
    let out_dir = args.out_dir.as_deref().map(resolve);
    let (mut modules, mut scripts) = (Vec::new(), Vec::new());
    for relative in walk::modules_and_scripts_under(root, out_dir.as_deref())? {
        let path = root.join(&relative);
        if input::is_script(&path) {
            scripts.extend((!named.contains(&resolve(&path))).then_some(Place::File(path)));
        } else if is_within(&path, root) {
            modules.push((Place::File(path), relative));
        } else {
            terminal::warn(format_args!(
                "{} is skipped: it is a symbolic link out of {name}",
                path.display()
            ));
        }
    }
    warn_of_embedded_modules(scripts);
    ensure!(!modules.is_empty(), "{name}: this folder holds no .wasm file");
    Ok(modules)
}

/// The copy in a script may be the one that runs.
fn warn_of_embedded_modules(scripts: Vec<Place>) {
    let warning = |script: Place| {
        let modules = embedded_modules(&input::read(&script).unwrap_or_default());
        if modules.iter().any(|module| module.obstacle.is_none()) {
            return Some(format!("{script} holds a module in base64; name it as an input to compact that"));
        }
        let mut obstacles = modules.iter().filter_map(|module| module.obstacle);
        let obstacle = obstacles.find(|&obstacle| obstacle != Obstacle::FeatureTest)?;
        Some(format!("{script} holds a module that cannot be compacted, as {obstacle}"))
    };
    scripts.into_par_iter().filter_map(warning).collect::<Vec<_>>().iter().for_each(terminal::warn);
}
