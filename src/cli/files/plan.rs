//! Decides which files a run reads and writes, and refuses a plan that would lose one.

use crate::args::CompactArgs;
use crate::failure::Failure;
use crate::files::output::is_stream;
use crate::files::place::{Place, resolve};
use crate::files::side_file::SideFile;
use anyhow::Result;
use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

/// The files of one input.
pub struct Job {
    pub input: Place,
    /// `None` when only reports or checks are wanted.
    pub output: Option<Place>,
    pub source_map: Option<SideFile>,
    pub debug_file: Option<SideFile>,
}

impl Job {
    pub fn replaces_input(&self) -> bool {
        let output = self.output.as_ref().and_then(Place::path);
        output.zip(self.input.path()).is_some_and(|(output, input)| resolve(output) == resolve(input))
    }

    /// Each kind of file that the job has, with where it is read and where it is written.
    fn files(&self) -> impl Iterator<Item = (&'static str, &Place, Option<&Place>)> {
        let sides = [("source map", &self.source_map), ("debug file", &self.debug_file)];
        let sides = sides
            .into_iter()
            .filter_map(|(kind, side)| side.as_ref().map(|side| (kind, &side.input, side.output.as_ref())));
        [("module", &self.input, self.output.as_ref())].into_iter().chain(sides)
    }
}

pub fn plan(args: &CompactArgs) -> Result<Vec<Job>> {
    check_flags(args)?;
    let jobs = args.inputs.iter().map(|input| job(args, input)).collect::<Result<Vec<_>>>()?;
    check_clashes(args, &jobs)?;
    Ok(jobs)
}

fn forbid(mistake: bool, message: &str) -> Result<(), Failure> {
    if mistake { Err(Failure::usage(message)) } else { Ok(()) }
}

fn check_flags(args: &CompactArgs) -> Result<(), Failure> {
    let CompactArgs { inputs, output, sections, reports, checks, .. } = args;
    let by_name = args.in_place || args.out_dir.is_some();
    let writes = by_name || output.is_some();
    forbid(
        !writes && !reports.any() && !checks.verify && checks.max_locals.is_none(),
        "no output: give -o FILE, --in-place or --out-dir DIR, or ask for a report with --stats",
    )?;
    forbid(
        inputs.len() > 1 && output.is_some(),
        "-o takes one input; for several, use --in-place or --out-dir",
    )?;
    forbid(
        inputs.contains(&Place::Standard) && (by_name || inputs.len() > 1),
        "standard input has no name: give it alone, with -o",
    )?;
    let names_side_file = sections.input_source_map.is_some()
        || sections.output_source_map.is_some()
        || sections.output_source_map_url.is_some()
        || sections.input_debug_file.is_some();
    forbid(inputs.len() > 1 && names_side_file, "the flags for source maps and debug files take one input")?;
    forbid(
        !writes && (sections.output_source_map.is_some() || sections.output_debug_file.is_some()),
        "a new source map or debug file is only written with its module; give -o FILE",
    )?;
    forbid(
        writes && sections.input_debug_file.is_some() && sections.output_debug_file.is_none(),
        "--input-debug-file needs --output-debug-file, as the old file will not fit the new code",
    )?;
    forbid(
        reports.json.iter().chain(&reports.html).any(|report| report.has_extension("wasm")),
        "--json and --html are followed by the report's own file name, which should not end in .wasm",
    )?;
    let to_stdout = |place: &Option<Place>| *place == Some(Place::Standard);
    forbid(
        to_stdout(output) && sections.input_source_map.is_some() && sections.output_source_map.is_none(),
        "with -o -, --input-source-map needs --output-source-map",
    )?;
    forbid(
        [output, &reports.json, &reports.html].into_iter().filter(|place| to_stdout(place)).count() > 1,
        "only one of -o, --json and --html can go to standard output",
    )?;
    forbid(
        to_stdout(output) && io::stdout().is_terminal(),
        "standard output is a terminal, and the module is binary; redirect it, or give -o FILE",
    )?;
    forbid(
        output.as_ref().is_some_and(|output| output.has_extension("wat")),
        "the output is always binary, so its name should not end in .wat",
    )
}

fn job(args: &CompactArgs, input: &Place) -> Result<Job> {
    let output = match (&args.out_dir, input.path().and_then(Path::file_name)) {
        (Some(folder), Some(name)) => {
            let path = folder.join(name);
            let is_text = input.has_extension("wat") || input.has_extension("wast");
            Some(Place::File(if is_text { path.with_extension("wasm") } else { path }))
        }
        _ if args.in_place => Some(input.clone()),
        _ => args.output.clone(),
    };
    Ok(Job {
        source_map: SideFile::source_map(&args.sections, input, output.as_ref())?,
        debug_file: SideFile::debug_file(&args.sections, output.as_ref()),
        input: input.clone(),
        output,
    })
}

/// No file is written twice, and a file that is read is replaced only by its own new version.
fn check_clashes(args: &CompactArgs, jobs: &[Job]) -> Result<(), Failure> {
    let identity = |place: &Place| place.path().filter(|path| !is_stream(path)).map(resolve);
    let (mut read, mut written) = (BTreeMap::new(), BTreeMap::<PathBuf, String>::new());
    let mut writes = Vec::new();
    for job in jobs {
        for (kind, input, output) in job.files() {
            read.extend(identity(input).map(|path| (path, kind)));
            writes.push((format!("the new {kind} for {}", job.input), identity(input), output));
        }
    }
    writes.push(("the JSON report".to_owned(), None, args.reports.json.as_ref()));
    writes.push(("the HTML report".to_owned(), None, args.reports.html.as_ref()));
    for (what, source, place) in writes {
        let Some((place, path)) = place.zip(place.and_then(identity)) else { continue };
        if let Some(kind) = read.get(&path).filter(|_| source.as_ref() != Some(&path)) {
            return Err(Failure::usage(format!("{what} would overwrite the {kind} {place}")));
        }
        if let Some(other) = written.insert(path, what.clone()) {
            return Err(Failure::usage(format!("{other} and {what} would both be written to {place}")));
        }
    }
    Ok(())
}
