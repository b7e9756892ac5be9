//! No file is written from two sources, and a file that is read is replaced only by its own new version.

use super::Job;
use crate::args::CompactArgs;
use crate::failure::Failure;
use crate::files::copies;
use crate::files::place::{Place, resolve};
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Default)]
struct Claims {
    /// The kind of each file that is read.
    read: BTreeMap<PathBuf, &'static str>,
    /// What each file that is written holds, and the file that this is made from.
    written: BTreeMap<PathBuf, (String, Option<PathBuf>)>,
}

fn real_path(place: Option<&Place>) -> Option<PathBuf> {
    place?.file().map(resolve)
}

/// A clash that the flags cause is a usage error. Among several inputs, one that a module's own link causes
/// refuses only that module.
pub fn check(args: &CompactArgs, jobs: &mut [Job]) -> Result<(), Failure> {
    let mut claims = Claims::default();
    for file in jobs.iter().flat_map(Job::files) {
        claims.read.extend(real_path(file.input).map(|path| (path, file.kind)));
    }
    for job in jobs.iter() {
        claims.add_files(job, 0..1).map_err(Failure::usage)?;
    }
    let several = jobs.len() > 1;
    for job in jobs {
        match claims.add_files(job, 1..usize::MAX) {
            Ok(()) => {}
            Err(clash) if !several => return Err(Failure::usage(clash)),
            Err(clash) => {
                (job.source_map, job.debug_file) = (None, None);
                job.refusal.get_or_insert(Failure::new(clash).into());
            }
        }
    }
    for (what, place) in [("the JSON report", &args.reports.json), ("the HTML report", &args.reports.html)] {
        claims.add(what.to_owned(), None, place.as_ref()).map_err(Failure::usage)?;
    }
    Ok(())
}

impl Claims {
    /// Claims a range of [`Job::files`], with their compressed copies.
    fn add_files(&mut self, job: &Job, range: std::ops::Range<usize>) -> Result<(), String> {
        for file in job.files().take(range.end).skip(range.start) {
            let what = format!("the new {} for {}", file.kind, job.input);
            let copies = file.output.and_then(Place::file).and_then(|path| copies::find(path).ok());
            for copy in copies.into_iter().flatten() {
                self.add(format!("a copy of {what}"), real_path(file.input), Some(&Place::File(copy)))?;
            }
            self.add(what, real_path(file.input), file.output)?;
        }
        Ok(())
    }

    fn add(&mut self, what: String, source: Option<PathBuf>, place: Option<&Place>) -> Result<(), String> {
        let Some((place, path)) = place.zip(real_path(place)) else { return Ok(()) };
        if let Some(kind) = self.read.get(&path).filter(|_| source.as_ref() != Some(&path)) {
            return Err(format!("{what} would overwrite the {kind} {place}"));
        }
        match self.written.get(&path) {
            Some((other, other_source)) if source.is_none() || *other_source != source => {
                return Err(format!("{other} and {what} would both be written to {place}"));
            }
            Some(_) => {}
            None => _ = self.written.insert(path, (what, source)),
        }
        Ok(())
    }
}
