//! Takes all bodies of a module through the annealer, several times and in parallel.
//!
//! ```text
//! analyse ─► count ─► pass: batch, update counts, batch, update counts, ... ─► next pass ─► copy to like bodies
//! ```
//!
//! The counts are frozen while a batch runs, and batches and seeds depend only on the bodies. So the
//! threads cannot affect the result. Of the bodies that have one shape, only the first is counted and
//! searched. The others get the same edits, so that a compressor can still copy them from it.

use super::analysis::{Analyser, Budget, Graph};
use super::hash::{Random, mix};
use super::model::{Model, ModelUpdates, list_contexts, list_grams};
use super::moves::{Annealer, Buffers};
use super::{Schedule, Subject, Swaps};
use crate::function::Function;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Mutex;

/// A graph takes about four times its body. In a module with more code, each pass analyses the bodies again.
const MOST_BYTES_TO_KEEP_GRAPHS: usize = 7 << 20;
/// Bodies above this size have batches of their own, so that no thread is left running alone.
const LARGE_BODY_BYTES: usize = 48 << 10;
const LARGE_BODIES_PER_BATCH: usize = 16;
/// The other bodies are split into this many. Bodies of one batch do not see each other's changes.
const BATCHES: usize = 32;

struct Job<'s, 'a> {
    subject: &'s mut Subject<'a>,
    rank: usize,
    /// None if the body cannot be searched. It is counted all the same.
    shape: Option<u64>,
    graph: Option<Box<Graph>>,
    /// The body before the search, if the graph is not kept.
    unsearched: Box<[u8]>,
}

#[derive(Default)]
struct Worker {
    analyser: Analyser,
    buffers: Buffers,
    updates: ModelUpdates,
}

/// Searches the bodies of one module. `progress` gets the size of each original body once in each pass.
pub(crate) fn search(subjects: &mut [Subject<'_>], schedule: &Schedule, progress: &(dyn Fn(usize) + Sync)) {
    let mut workers: Vec<_> =
        (0..rayon::current_num_threads().min(subjects.len())).map(|_| Worker::default()).collect();
    let keeps_graphs =
        subjects.iter().map(|subject| subject.body.len()).sum::<usize>() <= MOST_BYTES_TO_KEEP_GRAPHS;
    let job = |(rank, subject)| Job { subject, rank, shape: None, graph: None, unsearched: Box::default() };
    let mut jobs: Vec<_> = subjects.iter_mut().enumerate().map(job).collect();
    share(&mut workers, jobs.chunks_mut(16), |worker, jobs| {
        jobs.iter_mut().for_each(|job| worker.analyse(job, keeps_graphs))
    });

    let mut leaders = HashMap::new();
    let is_follower = |job: &mut Job<'_, '_>| {
        job.shape.is_some_and(|shape| *leaders.entry(shape).or_insert(job.rank) != job.rank)
    };
    let mut followers: Vec<_> = jobs.extract_if(.., is_follower).collect();
    drop(leaders);
    let searched_bytes: usize = jobs.iter().map(|job| job.subject.body.len()).sum();
    let mut model = Model::new(searched_bytes);
    in_batches(&mut jobs, 0, &mut workers, &mut model, |worker, job, model| worker.count(job, model));
    for pass in 0..schedule.passes {
        in_batches(&mut jobs, pass + 1, &mut workers, &mut model, |worker, job, model| {
            worker.anneal(job, model, schedule, pass);
            progress(job.subject.original.body.len());
        });
        progress(followers.iter().map(|job| job.subject.original.body.len()).sum());
    }
    drop(model);

    let leaders: HashMap<_, _> = jobs.iter().filter_map(|job| Some((job.shape?, job))).collect();
    share(&mut workers, followers.chunks_mut(16), |worker, followers| {
        followers
            .iter_mut()
            .for_each(|job| job.shape.into_iter().for_each(|shape| worker.imitate(job, leaders[&shape])));
    });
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
fn in_batches(
    jobs: &mut [Job<'_, '_>],
    seed: usize,
    workers: &mut [Worker],
    model: &mut Model,
    work: impl Fn(&mut Worker, &mut Job<'_, '_>, &Model) + Sync,
) {
    let size = |job: &Job<'_, '_>| job.subject.body.len();
    let is_large = |job: &Job<'_, '_>| size(job) > LARGE_BODY_BYTES;
    let batch_bytes = jobs.iter().map(size).sum::<usize>() / BATCHES;
    let has_large = jobs.iter().any(is_large);
    let mut order: Vec<_> = jobs
        .iter_mut()
        .map(|job| ((is_large(job), mix(mix(seed as u64, job.rank as u64), 0)), job))
        .collect();
    order.par_sort_by_key(|(key, _)| *key);
    let (mut rest, mut was_large) = (&mut order[..], has_large);
    while let Some(&((large, _), _)) = rest.first() {
        let mut bytes = 0;
        let mut fits = |job: &Job<'_, '_>| {
            bytes += size(job);
            bytes - size(job) <= batch_bytes
        };
        let length = match large {
            true => rest.len().min(LARGE_BODIES_PER_BATCH),
            false => rest.iter().take_while(|(_, job)| !is_large(job) && fits(job)).count(),
        };
        // Large bodies come last in each pass, and what the others left behind would add to their peak.
        if large != std::mem::replace(&mut was_large, large) {
            workers.fill_with(Worker::default);
        }
        let batch;
        (batch, rest) = rest.split_at_mut(length);
        batch.sort_unstable_by_key(|(_, job)| Reverse(size(job)));
        share(workers, batch.iter_mut(), |worker, (_, job)| work(worker, job, model));
        model.apply(&mut workers.iter_mut().map(|worker| &mut worker.updates).collect::<Vec<_>>());
    }
}

impl Job<'_, '_> {
    /// Leaves the graph in the analyser, and returns whether there is one and the steps that it took.
    fn analyse(&self, analyser: &mut Analyser) -> (bool, u64) {
        let mut budget = Budget::for_body(self.subject.body);
        let body = if self.unsearched.is_empty() { &*self.subject.body } else { &self.unsearched };
        (
            analyser
                .analyse(Function { body, ..self.subject.original }, self.subject.pinned, &mut budget)
                .is_ok(),
            budget.spent,
        )
    }

    /// Runs `work` on the graph, which is empty if the body cannot be searched.
    fn with_graph(&mut self, analyser: &mut Analyser, work: impl FnOnce(&mut Subject<'_>, &mut Graph)) {
        if let Some(graph) = &mut self.graph {
            return work(self.subject, graph);
        }
        let (has_graph, steps) = if self.shape.is_some() { self.analyse(analyser) } else { (false, 0) };
        *self.subject.steps += steps;
        if has_graph {
            analyser.graph.catch_up(self.subject.function(), &self.subject.swaps.0);
            work(self.subject, &mut analyser.graph)
        } else {
            work(self.subject, &mut Graph::default())
        }
    }
}

impl Worker {
    fn analyse(&mut self, job: &mut Job<'_, '_>, keeps_graph: bool) {
        let (has_graph, steps) = job.analyse(&mut self.analyser);
        *job.subject.steps += steps;
        if has_graph {
            let graph = &self.analyser.graph;
            job.shape = Some(graph.shape);
            *job.subject.swaps = Swaps(vec![false; graph.operand_pairs.len()].into());
            job.graph = keeps_graph.then(|| Box::new(graph.clone()));
            if !keeps_graph {
                job.unsearched = job.subject.body.to_vec().into();
            }
        }
    }

    fn count(&mut self, job: &mut Job<'_, '_>, model: &Model) {
        job.with_graph(&mut self.analyser, |subject, graph| {
            let text = &mut self.buffers.draft.text;
            text.load(subject.body, graph);
            list_grams(text, &model.grams, &mut self.updates.grams);
            list_contexts(text, graph, &model.contexts, &mut self.updates.contexts);
        });
    }

    fn anneal(&mut self, job: &mut Job<'_, '_>, model: &Model, schedule: &Schedule, pass: usize) {
        let (buffers, random) = (&mut self.buffers, Random(mix(mix(pass as u64, job.rank as u64), 0)));
        job.with_graph(&mut self.analyser, |Subject { body, swaps, steps, .. }, graph| {
            if graph.webs.len() == 0 {
                return;
            }
            buffers.draft.load(body, graph);
            buffers.guide.load(&buffers.draft.text, graph);
            let mut annealer =
                Annealer { model, graph, swapped: &mut swaps.0, buffers, random, steps: 0, schedule };
            annealer.run(&schedule.temperatures_of(pass));
            **steps += annealer.steps;
            if buffers.draft.body() != &body[..] {
                buffers.draft.list_changes(&model.grams, &mut self.updates.grams);
                buffers.guide.list_changes(
                    &buffers.draft.text,
                    graph,
                    &model.contexts,
                    &mut self.updates.contexts,
                );
                body.copy_from_slice(buffers.draft.body());
            }
        });
    }

    /// Gives `job` the declarations, slots and operand order of `leader`.
    fn imitate(&mut self, job: &mut Job<'_, '_>, leader: &Job<'_, '_>) {
        let source = &leader.subject.body;
        let offsets: Vec<_> = match &leader.graph {
            Some(graph) => graph.variable_bytes().collect(),
            None if leader.analyse(&mut self.analyser).0 => self.analyser.graph.variable_bytes().collect(),
            None => return,
        };
        job.with_graph(&mut self.analyser, |subject, graph| {
            if graph.variable_bytes().count() == offsets.len() {
                graph.variable_bytes().zip(offsets).for_each(|(to, from)| subject.body[to] = source[from]);
                subject.swaps.clone_from(leader.subject.swaps);
            }
        });
    }
}
