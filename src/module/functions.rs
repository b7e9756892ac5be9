//! Takes every function of a file through its rewrite, the search and its proof.
//!
//! ```text
//! no search    each body: rewrite, prove
//! search       each body: rewrite ─► each module: search, judge the download ─► each body: prove
//! ```
//!
//! Either way a function is proved once, on its final bytes.

use super::candidates::{self, Searched};
use super::declarations::every_body;
use super::input::Input;
use super::progress::Meter;
use super::proposal::Version;
use super::staging::{Staged, Staging};
use super::worker::Worker;
use crate::common::{Download, Error, pool};
use crate::metadata::NewCode;
use crate::search::Schedule;
use std::sync::Mutex;

/// What became of the bodies of one core module.
pub(super) struct FinishedCode {
    pub version: Version,
    pub functions: Vec<Staged>,
    pub bytes: NewCode,
    pub download: Option<Download>,
}

pub(super) fn compact_all(input: &Input<'_>) -> Result<Vec<FinishedCode>, Error> {
    let code_bytes = input.modules.iter().flat_map(|module| &module.code.bodies).map(|body| body.len()).sum();
    let Some(schedule) = input.schedule() else {
        return without_search(input, &Meter::new(input.options, code_bytes, 1));
    };
    let meter = Meter::new(input.options, code_bytes, candidates::rounds(&schedule) + 1);
    (0..input.modules.len()).map(|module| with_search(input, module, &schedule, &meter)).collect()
}

/// All core modules are one batch, so that small modules fill idle threads.
fn without_search(input: &Input<'_>, meter: &Meter<'_>) -> Result<Vec<FinishedCode>, Error> {
    let jobs = every_body(input.modules.iter().map(|module| &module.code));
    let stagings: Vec<_> = (0..input.modules.len()).map(|module| Staging::new(input, module)).collect();
    let mut finished = pool::largest_first(
        &jobs,
        |job| job.size,
        |worker, job| {
            let proposal = input.propose(worker, job.module, job.position, Version::Rewritten, false)?;
            let finished = input.finish(worker, job.module, job.position, proposal)?;
            meter.advance(job.size);
            Ok(stagings[job.module].add(job.position, finished))
        },
    )?;
    // The first module, which is mostly the only one, keeps the vector and so is not copied.
    let later = input.modules.iter().skip(1).rev();
    let mut modules: Vec<_> =
        later.map(|module| finished.split_off(finished.len() - module.code.bodies.len())).collect();
    modules.extend(input.modules.first().map(|_| finished));
    Ok(modules
        .into_iter()
        .rev()
        .zip(stagings)
        .map(|(functions, staging)| FinishedCode {
            version: Version::Rewritten,
            functions,
            bytes: staging.finish(),
            download: None,
        })
        .collect())
}

fn with_search(
    input: &Input<'_>,
    module: usize,
    schedule: &Schedule,
    meter: &Meter<'_>,
) -> Result<FinishedCode, Error> {
    let Searched { version, proposals, download } = candidates::choose(input, module, schedule, meter)?;
    let jobs: Vec<_> = proposals.into_iter().map(|proposal| Mutex::new(Some(proposal))).enumerate().collect();
    let size = |&(position, _): &(usize, _)| input.modules[module].code.bodies[position].len();
    let staging = Staging::new(input, module);
    let functions = pool::largest_first(&jobs, size, |worker: &mut Worker, job @ (position, proposal)| {
        let proposal = proposal.lock().ok().and_then(|mut proposal| proposal.take());
        let finished = input.finish(worker, module, *position, proposal.expect("each job runs once"))?;
        meter.advance(size(job));
        Ok(staging.add(*position, finished))
    })?;
    Ok(FinishedCode { version, functions, bytes: staging.finish(), download: Some(download) })
}
