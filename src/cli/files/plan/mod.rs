//! Decides which files a run reads and writes, and refuses what would lose one or leave it stale.
//!
//! ```text
//! dist/app.wasm ──link──► dist/maps/app.json          one build: a job for app.wasm,
//!       │ ╰─────────────► dist/app.wasm.gz            with its map, its debug file
//!       ╰──build id─────► dist/app.debug.wasm         and its compressed copy
//! ```
//!
//! Each input is read once for its links, and so is each module beside an input that is replaced.

mod clashes;
mod folders;
mod module;
mod neighbours;
mod pairs;
mod side_files;
mod stale;

pub use side_files::SideFile;

use super::input::Input;
use super::lock::Stamp;
use super::output::{Output, Replaces};
use super::place::{Place, resolve};
use super::{copies, transaction};
use crate::args::{CompactArgs, SectionArgs};
use anyhow::Result;
use module::Module;
use neighbours::Neighbours;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Jobs that share a file or a build id, so that all are written or none.
pub type Build = Vec<Job>;

/// The files of one module.
pub struct Job {
    pub input: Place,
    /// `None` when only reports or checks are wanted.
    pub output: Option<Place>,
    pub replaces_input: bool,
    /// The input is a script or a page, with modules in base64.
    pub is_script: bool,
    pub source_map: Option<SideFile>,
    /// The relative URL from the map's new folder to its old one, if the two differ.
    pub source_map_base: Option<String>,
    pub debug_file: Option<SideFile>,
    /// Why the link to the source map, and to the debug file, is not followed.
    pub unfollowed_map: Option<String>,
    pub unfollowed_debug_file: Option<String>,
    /// What to say of other files once the job is written.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// The build id and the size of the code. Jobs in which both are equal must get the same new code.
    pub identity: Option<(Vec<u8>, usize)>,
    /// Why the job cannot be done.
    pub(super) refusal: Option<anyhow::Error>,
    /// The module, if it came from a stream and so cannot be read again.
    pub(super) piped: Option<Input>,
    /// The module or script as it was planned with, which holds for as long as the stamp does.
    pub(super) cached: Option<(Stamp, Vec<u8>)>,
}

/// One file of a job.
pub struct JobFile<'j> {
    pub kind: &'static str,
    pub input: Option<&'j Place>,
    pub output: Option<&'j Place>,
    /// It replaces its input in a way that the two paths do not show.
    is_replaced: bool,
}

impl<'j> JobFile<'j> {
    fn of(kind: &'static str, side: &'j SideFile) -> Self {
        Self { kind, input: side.input.as_ref(), output: side.output.as_ref(), is_replaced: false }
    }

    pub fn replaces(&self) -> Replaces {
        let size = |file: &Path| file.metadata().ok().map(|file| file.len());
        let is_copy = |old, new| {
            size(old) == size(new) && fs::read(old).is_ok_and(|old| fs::read(new).is_ok_and(|new| old == new))
        };
        match self.input.and_then(Place::file).zip(self.output.and_then(Place::file)) {
            _ if self.is_replaced => Replaces::Source,
            Some((old, new)) if resolve(old) == resolve(new) => Replaces::Source,
            Some((old, new)) if is_copy(old, new) => Replaces::CopyOfSource,
            _ => Replaces::Nothing,
        }
    }
}

impl Job {
    /// The module, and then its side files.
    pub fn files(&self) -> impl Iterator<Item = JobFile<'_>> {
        self.files_by_kind().into_iter().flatten()
    }

    fn files_by_kind(&self) -> [Option<JobFile<'_>>; 3] {
        let kind = if self.is_script { "script" } else { "module" };
        let (input, output) = (Some(&self.input), self.output.as_ref());
        [
            Some(JobFile { kind, input, output, is_replaced: self.replaces_input }),
            self.source_map.as_ref().map(|map| JobFile::of("source map", map)),
            self.debug_file.as_ref().map(|file| JobFile::of("debug file", file)),
        ]
    }

    /// Where its new module, source map and debug file go.
    pub fn outputs(&self) -> [Option<Output>; 3] {
        self.files_by_kind().map(|file| {
            let (file, module) = (file?, Some(&self.input));
            // A map that was inside its link is made from the module.
            let source = file.input.or(module).and_then(Place::file);
            Some(Output::new(file.output?.clone(), source, file.replaces(), file.input != module))
        })
    }

    pub fn can_run(&self) -> bool {
        self.refusal.is_none()
    }

    /// The resolved path of each file that it writes.
    fn destinations(&self) -> impl Iterator<Item = PathBuf> {
        self.files().filter_map(|file| file.output?.file().map(resolve))
    }

    /// A job that has only its module.
    fn new(module: &mut Module) -> Self {
        let (piped, refusal) = match module.contents.take().transpose() {
            Ok(piped) => (piped, None),
            Err(error) => (None, Some(error)),
        };
        Self {
            input: module.input.clone(),
            output: module.output.clone(),
            replaces_input: module.is_replaced,
            is_script: module.is_script,
            source_map: None,
            source_map_base: None,
            debug_file: None,
            unfollowed_map: None,
            unfollowed_debug_file: None,
            warnings: Vec::new(),
            notes: Vec::new(),
            identity: module.build_id.clone().map(|id| (id, module.code_bytes)),
            refusal,
            piped,
            cached: module.cached.take(),
        }
    }

    /// Runs a step of its planning, unless an earlier one has refused the job.
    fn try_step(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) {
        if self.refusal.is_none() {
            self.refusal = step(self).err();
        }
    }
}

/// Fails only on a mistake in the flags. A job that cannot be done carries its own refusal.
pub fn plan(args: &CompactArgs) -> Result<Vec<Build>> {
    let sections = &args.sections;
    let mut modules = folders::expand(args);
    let debug_inputs = pairs::debug_files(&modules, sections);
    let is_debug_file: BTreeSet<_> = debug_inputs.iter().flatten().collect();
    let outputs = modules.iter().filter_map(|module| module.output.as_ref()?.file().map(resolve)).collect();
    let mut jobs = Vec::new();
    let mut neighbours = Neighbours::new(&modules);
    for index in (0..modules.len()).filter(|index| !is_debug_file.contains(index)) {
        let mut job = Job::new(&mut modules[index]);
        let (module, debug_input) = (&modules[index], debug_inputs[index].map(|other| &modules[other]));
        job.try_step(|job| side_files::add(job, module, debug_input, sections));
        job.try_step(|job| check_destinations(job, args));
        job.try_step(|job| stale::check_signatures(job, module, sections));
        job.try_step(|job| stale::check_debug_data(job, module, &outputs, sections));
        job.try_step(|job| if sections.strip_debug { Ok(()) } else { neighbours.check(job, module) });
        jobs.push(job);
    }
    clashes::check(args, &mut jobs)?;
    Ok(group(jobs))
}

/// The job of a module that is only looked at.
pub fn plan_reading(input: &Place, sections: &SectionArgs) -> Job {
    let mut module = Module::read(input.clone(), None);
    let mut job = Job::new(&mut module);
    job.try_step(|job| side_files::add(job, &module, None, sections));
    job
}

fn check_destinations(job: &Job, CompactArgs { output, sections, .. }: &CompactArgs) -> Result<()> {
    let sides = [&sections.output_source_map, &sections.output_debug_file];
    [output].into_iter().chain(sides).flatten().try_for_each(transaction::check_writable)?;
    for file in job.files().filter_map(|file| file.output?.file()) {
        copies::find(file).map_err(|failure| anyhow::Error::new(failure).context(job.input.input_name()))?;
    }
    Ok(())
}

/// Joins the jobs that write one file or have one identity. Builds keep the order of their first jobs.
fn group(jobs: Vec<Job>) -> Vec<Build> {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Shared<'j> {
        File(PathBuf),
        Identity(&'j (Vec<u8>, usize)),
    }
    // A union-find forest, in which each root is the first job of its build.
    let mut parents: Vec<_> = (0..jobs.len()).collect();
    let root = |parents: &[usize], mut job: usize| {
        while parents[job] != job {
            job = parents[job];
        }
        job
    };
    let mut first_users = BTreeMap::new();
    for (index, job) in jobs.iter().enumerate().filter(|(_, job)| job.output.is_some()) {
        for shared in job.destinations().map(Shared::File).chain(job.identity.iter().map(Shared::Identity)) {
            let [ours, theirs] =
                [index, *first_users.entry(shared).or_insert(index)].map(|job| root(&parents, job));
            parents[ours.max(theirs)] = ours.min(theirs);
        }
    }
    let mut builds = BTreeMap::<_, Build>::new();
    for (index, job) in jobs.into_iter().enumerate() {
        builds.entry(root(&parents, index)).or_default().push(job);
    }
    builds.into_values().collect()
}
