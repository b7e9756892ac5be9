//! Takes all bodies through the annealer, several times and in parallel.
//!
//! ```text
//! analyse ─► count ─► pass: batch, update counts, batch, update counts, ... ─► next pass
//! ```
//!
//! The counts are frozen while a batch runs, and batches and seeds depend only on the bodies. So the
//! threads cannot affect the result. Of the bodies that have one shape, only the first is counted and
//! searched. Its duplicates share its choices, so that a compressor can still copy them from it, unless they have
//! predecessors of their own.

use super::analysis::{Analyser, Graph};
use super::cost::{Model, ModelUpdates};
use super::hash::{Random, mix};
use super::moves::{Annealer, Buffers};
use super::previous::follow;
use super::{Body, Choices, Found, Schedule};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// Bodies above this size have batches of their own, so that no thread is left running alone.
const LARGE_BODY_BYTES: usize = 48 << 10;
const LARGE_BODIES_PER_BATCH: usize = 16;
/// The other bodies are split into this many. Bodies of one batch do not see each other's changes.
const BATCHES: usize = 32;

/// A body that is not a duplicate. One that cannot be analysed is counted all the same.
struct Job<'a> {
    body: Body<'a>,
    rank: usize,
    found: &'a mut Found,
}

#[derive(Default)]
struct Worker {
    analyser: Analyser,
    buffers: Buffers,
    updates: ModelUpdates,
}

/// Finds choices for each of `bodies`. `progress` gets the rank of each body once in each pass.
pub(crate) fn search(
    bodies: &[Body<'_>],
    schedule: &Schedule,
    progress: &(dyn Fn(usize) + Sync),
) -> Vec<Found> {
    let workers: &mut Vec<_> =
        &mut (0..rayon::current_num_threads().min(bodies.len())).map(|_| Worker::default()).collect();
    let (mut all, originals) = analyse(bodies, schedule, workers);
    let duplicates = || originals.iter().copied().enumerate().filter(|(rank, original)| rank != original);
    let jobs =
        bodies.iter().zip(&mut all).enumerate().map(|(rank, (&body, found))| Job { body, rank, found });
    let mut jobs: Vec<_> = jobs.filter(|job| originals[job.rank] == job.rank).collect();

    let size =
        |(rank, body): (usize, &Body<'_>)| if originals[rank] == rank { body.function.body.len() } else { 0 };
    let mut model = Model::new(bodies.iter().enumerate().map(size));
    in_batches(&mut jobs, 0, workers, &mut model, Worker::count);
    for pass in 0..schedule.passes {
        in_batches(&mut jobs, pass + 1, workers, &mut model, |worker, job, model| {
            worker.anneal(job, model, schedule, pass);
            progress(job.rank);
        });
        duplicates().for_each(|(rank, _)| progress(rank));
    }
    for (rank, original) in duplicates() {
        if !all[rank].follows_previous() {
            all[rank].choices = all[original].choices.clone();
        }
    }
    all
}

/// Gives each body the choices that follow its advice or else leave it as it is, and the rank of the first body with its shape.
fn analyse(bodies: &[Body<'_>], schedule: &Schedule, workers: &mut [Worker]) -> (Vec<Found>, Vec<usize>) {
    let mut all: Vec<_> = bodies.iter().map(|_| Found::default()).collect();
    let mut shapes = vec![None; bodies.len()];
    let mut bytes = 0;
    let jobs = bodies.iter().zip(&mut all).zip(&mut shapes).map(|job @ ((body, _), _)| {
        bytes += body.function.body.len();
        (job, bytes <= schedule.bytes_with_kept_graphs)
    });
    share(workers, jobs, |worker, (((&body, found), shape), keeps_graph)| {
        let (graph, steps) = worker.analyser.analyse(body);
        *shape = graph.map(|graph| graph.shape);
        let first_choices = |graph| match body.advice {
            Some(advice) => follow(graph, body.function.body, advice),
            None => (Choices::unchanged(graph), None),
        };
        let (choices, kept) = graph.map(first_choices).unzip();
        let graph = graph.filter(|_| keeps_graph).cloned().map(Box::new);
        *found = Found { choices: choices.map(Arc::new), steps, graph, kept: kept.flatten() };
    });
    let mut firsts = HashMap::new();
    let original = |(rank, shape): (usize, Option<u64>)| {
        shape.map_or(rank, |shape| *firsts.entry(shape).or_insert(rank))
    };
    (all, shapes.into_iter().enumerate().map(original).collect())
}

/// Has the workers take `items` one at a time.
fn share<Item>(
    workers: &mut [Worker],
    items: impl Iterator<Item = Item> + Send,
    work: impl Fn(&mut Worker, Item) + Sync,
) {
    let items = Mutex::new(items);
    let next = || items.lock().ok()?.next();
    workers
        .par_iter_mut()
        .with_max_len(1)
        .for_each(|worker| std::iter::from_fn(next).for_each(|item| work(worker, item)));
}

/// Does all jobs in an order that depends on `seed`, and updates the model after each batch.
fn in_batches<'a>(
    jobs: &mut [Job<'a>],
    seed: usize,
    workers: &mut [Worker],
    model: &mut Model,
    work: impl Fn(&mut Worker, &mut Job<'a>, &Model) + Sync,
) {
    let batch_bytes = jobs.iter().map(Job::size).sum::<usize>() / BATCHES;
    let mut order: Vec<_> = jobs.iter_mut().collect();
    order.par_sort_by_key(|job| (job.is_large(), job.seed(seed)));
    let mut rest = &mut order[..];
    let mut was_large = rest.last().is_some_and(|job| job.is_large());
    while let Some(is_large) = rest.first().map(|job| job.is_large()) {
        let mut bytes = 0;
        let mut has_room = |job: &Job<'_>| {
            bytes += job.size();
            bytes - job.size() <= batch_bytes
        };
        let length = match is_large {
            true => rest.len().min(LARGE_BODIES_PER_BATCH),
            false => rest.iter().take_while(|job| !job.is_large() && has_room(job)).count(),
        };
        // The buffers of one kind of batch would add to the peak memory of the other.
        if is_large != std::mem::replace(&mut was_large, is_large) {
            workers.fill_with(Worker::default);
        }
        let batch;
        (batch, rest) = rest.split_at_mut(length);
        batch.sort_unstable_by_key(|job| Reverse(job.size()));
        let busy = workers.len().min(batch.len());
        share(&mut workers[..busy], batch.iter_mut(), |worker, job| {
            work(worker, job, model);
            worker.updates.end_body(job.rank);
        });
        model.apply(&mut workers.iter_mut().map(|worker| &mut worker.updates).collect::<Vec<_>>());
    }
}

impl Job<'_> {
    fn size(&self) -> usize {
        self.body.function.body.len()
    }

    fn is_large(&self) -> bool {
        self.size() > LARGE_BODY_BYTES
    }

    fn seed(&self, pass: usize) -> u64 {
        mix(mix(pass as u64, self.rank as u64), 0)
    }
}

impl Worker {
    fn count(&mut self, Job { body, found, .. }: &mut Job<'_>, model: &Model) {
        let no_webs = Graph::default();
        let graph = found
            .choices
            .as_ref()
            .and_then(|_| found.graph.as_deref().or_else(|| self.analyser.analyse(*body).0));
        let graph = graph.unwrap_or(&no_webs);
        let no_choices = Choices::unchanged(&no_webs);
        self.buffers.draft.text.load(
            body.function.body,
            graph,
            found.choices.as_deref().unwrap_or(&no_choices),
        );
        model.count(&self.buffers.draft.text, graph, &mut self.updates);
    }

    fn anneal(&mut self, job: &mut Job<'_>, model: &Model, schedule: &Schedule, pass: usize) {
        let random = Random(job.seed(pass));
        let Found { choices: Some(choices), steps, graph, kept } = job.found else { return };
        let kept = kept.as_deref();
        if kept.is_some_and(|kept| kept.is_everything()) {
            return;
        }
        let graph = graph.as_deref().or_else(|| self.analyser.analyse(job.body).0);
        let Some(graph) = graph.filter(|graph| graph.webs.len() > 0) else { return };
        let (choices, buffers) = (Arc::make_mut(choices), &mut self.buffers);
        let annealer = Annealer { model, schedule, graph, choices, kept, buffers, random, steps: 0 };
        *steps += annealer.run(job.rank, job.body.function.body, pass, &mut self.updates);
    }
}
