//! Rewrites one function body.
//!
//! ```text
//! bytes ─► decode ─► passes ─► assign ─► emit ─► bytes
//! ```
//!
//! All four work on the [`Body`] of `ir`, and `pipeline` lists the passes. Some passes can cost a local. If
//! the result has more locals or bytes than the input, or a shape that engines get wrong, the function is done
//! again with fewer passes. Failing that it keeps its own code with shorter LEBs.

mod assign;
mod decode;
mod emit;
mod interface;
mod ir;
mod passes;
mod pipeline;

pub(crate) use interface::*;

use crate::common::index::{BodyOffset, SlotIndex};
use emit::{locations, maps, verbatim};
use ir::Body;
use pipeline::{PassSet, Pipeline};

/// Rewrites functions one after another, reusing its buffers.
#[derive(Default)]
pub(crate) struct Compactor {
    body: Body,
    decoder: decode::Decoder,
    pipeline: Pipeline,
    encoder: emit::Encoder,
}

impl Compactor {
    /// Validates a body and rewrites it.
    pub fn compact(&mut self, function: Function<'_>, request: Request<'_>) -> Result<Rewrite, Refusal> {
        let mut rewrite = Rewrite::default();
        let mut passes = Some(PassSet::first(request));
        while let Some(set) = passes {
            self.decode(function, request, &mut rewrite)?;
            let is_unloadable = self.body.locals.count > u64::from(ENGINE_LOCAL_LIMIT);
            self.attempt(function, request, set, &mut rewrite);
            passes = set.fewer(&self.pipeline);
            let (after, params) = (self.encoder.counts, self.body.locals.params as u32);
            let is_acceptable = if is_unloadable {
                // The input is of no use to an engine, so there is nothing to fall back on.
                let count = params + after.locals;
                if count > ENGINE_LOCAL_LIMIT && passes.is_none() {
                    return Err(Refusal::TooManyLocals { count });
                }
                count <= ENGINE_LOCAL_LIMIT
            } else {
                after.locals <= rewrite.before.locals
                    && self.encoder.bytes.len() + rewrite.padding as usize <= function.body.len()
                    && self.pipeline.suits_engines(&self.body)
            };
            if is_acceptable {
                let maps = request.maps.then(|| self.maps(request));
                let pinned =
                    self.body.webs.all.values().iter().filter(|web| web.is_pinned(&self.body.locals));
                let pinned = pinned.filter_map(|web| web.slot).collect();
                return Ok(Rewrite { body: self.encoder.bytes.clone(), after, pinned, maps, ..rewrite });
            }
        }
        self.verbatim(function, request, rewrite)
    }

    /// Validates a body and only shortens its LEBs.
    pub fn shorten(&mut self, function: Function<'_>, request: Request<'_>) -> Result<Rewrite, Refusal> {
        let mut rewrite = Rewrite { lower_bound: u32::MAX, ..Rewrite::default() };
        self.decode(function, request, &mut rewrite)?;
        self.verbatim(function, request, rewrite)
    }

    /// Validates a body, however many locals it has.
    pub fn validate(&mut self, function: Function<'_>) -> Result<LocalCounts, Refusal> {
        self.decoder.decode(function, &mut self.body).map(|()| self.decoder.counts)
    }

    /// The lifetime of each local that a body accesses, by rising index.
    pub fn lifetimes(&mut self, function: Function<'_>) -> Result<Vec<LocalLifetime>, Refusal> {
        self.decoder.decode(function, &mut self.body)?;
        Ok(assign::lifetimes::of(&self.body, self.decoder.first_instruction))
    }

    fn decode(
        &mut self,
        function: Function<'_>,
        request: Request<'_>,
        rewrite: &mut Rewrite,
    ) -> Result<(), Refusal> {
        self.decoder.decode(function, &mut self.body)?;
        for &index in request.pinned {
            self.body.locals.pin(index, &mut self.body.values);
        }
        rewrite.before = self.decoder.counts;
        rewrite.padding = verbatim::padding(&self.decoder, &mut self.encoder.bytes);
        Ok(())
    }

    /// Rewrites the decoded body. Leaves the result in the encoder, and the statistics of the attempt in `rewrite`.
    fn attempt(&mut self, function: Function<'_>, request: Request<'_>, set: PassSet, rewrite: &mut Rewrite) {
        let Self { body, pipeline, encoder, .. } = self;
        let after = |phase: &'static str, body: &Body| {
            request.observer.inspect(|observer| observer.finish(phase, Some((function.index, body))));
            if cfg!(debug_assertions) {
                ir::verify(body).unwrap_or_else(|broken| panic!("the IR is broken after {phase}: {broken}"));
                request.observer.inspect(|observer| observer.start());
            }
        };
        after("decode", body);
        pipeline.run(body, function, request, set, after);
        encoder.encode(body, &pipeline.assigner.layout, request.maps);
        request.observer.inspect(|observer| observer.finish("emit", None));
        rewrite.steps += body.code.insts.len() as u64 + pipeline.steps();
        rewrite.coarse = pipeline.was_coarse();
        rewrite.lower_bound = pipeline.assigner.lower_bound().min(encoder.counts.locals);
    }

    fn verbatim(
        &self,
        function: Function<'_>,
        request: Request<'_>,
        rewrite: Rewrite,
    ) -> Result<Rewrite, Refusal> {
        let pinned = self.body.locals.all.values().iter().filter(|local| local.pinned);
        let maps = request.maps.then(|| verbatim::maps(function, request, &self.decoder, &self.body));
        Ok(Rewrite {
            body: verbatim::write(function, &self.decoder, &self.body),
            after: rewrite.before,
            lower_bound: rewrite.lower_bound.min(rewrite.before.locals),
            pinned: pinned.map(|local| SlotIndex(local.index.0)).collect(),
            maps: maps.transpose()?,
            ..rewrite
        })
    }

    fn maps(&self, request: Request<'_>) -> Maps {
        let Self { body, pipeline: Pipeline { reaching_defs, assigner, .. }, encoder, .. } = self;
        let (placed, end) = (&encoder.placed, BodyOffset(encoder.bytes.len() as u32));
        let locations =
            locations::Tracker { body, reaching_defs, assigner, placed, end }.locations(request.tracked);
        Maps { locations, ..maps::build(body, placed) }
    }
}
