//! Rewrites one function body.
//!
//! ```text
//! decode ─► ssa ─► simplify ─► results ─► webs ─► stackify ─► classes ─► allocate ─► layout ─► encode
//! ```
//!
//! The phases edit one [`Body`] in place, each by steps that save bytes where they are taken. Some steps
//! keep values alive for longer. If the result has more locals or bytes than the input, the function is
//! done again without those, and failing that it keeps its own code with shorter LEBs.

mod allocate;
mod ancestry;
mod body;
mod classes;
mod code;
mod decode;
mod encode;
mod flow;
mod heights;
mod holdings;
mod interface;
mod layout;
mod lifetimes;
mod likeness;
mod locals;
mod loop_operands;
mod maps;
mod operators;
mod releases;
mod results;
mod simplify;
mod ssa;
mod stackify;
mod values;
mod verbatim;
mod webs;
mod wire;
mod zeros;

pub(crate) use interface::*;

use crate::index::BodyOffset;
use body::Body;
use ssa::OutOfSteps;

/// Which of the steps that can cost a local to take.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Daring {
    /// None of them.
    Careful,
    /// Those that keep a value alive for longer.
    Bold,
    /// Those too that move a value to a slot of the other integer type.
    Retyping,
}

/// Rewrites functions one after another, reusing its buffers.
#[derive(Default)]
pub(crate) struct Compactor {
    body: Body,
    decoder: decode::Decoder,
    ssa: ssa::Ssa,
    releases: releases::Releases,
    loop_operands: loop_operands::LoopOperands,
    redundant_writes: simplify::RedundantWrites,
    copies: simplify::Copies,
    constants: simplify::Constants,
    guards: simplify::Guards,
    sweeper: simplify::Sweeper,
    results: results::Results,
    webs: webs::Webs,
    stackifier: stackify::Stackifier,
    zeros: zeros::Zeros,
    widths: classes::Widths,
    conversions: classes::Conversions,
    supertypes: classes::Supertypes,
    allocator: allocate::Allocator,
    encoder: encode::Encoder,
}

impl Compactor {
    /// Validates a body and rewrites it.
    pub fn compact(&mut self, function: Function<'_>, request: Request<'_>) -> Result<Rewrite, Refusal> {
        let mut rewrite = Rewrite::default();
        for daring in [Daring::Retyping, Daring::Bold, Daring::Careful] {
            if daring == Daring::Bold && self.body.code.casts.is_empty() {
                continue;
            }
            self.attempt(function, request, daring, &mut rewrite)?;
            let (after, params) = (self.encoder.figures, self.body.locals.params as u32);
            let is_acceptable = if self.body.locals.count > u64::from(ENGINE_LOCAL_LIMIT) {
                // The input is of no use to an engine, so there is nothing to fall back on.
                let count = params + after.locals;
                if count > ENGINE_LOCAL_LIMIT && daring == Daring::Careful {
                    return Err(Refusal::TooManyLocals { count });
                }
                count <= ENGINE_LOCAL_LIMIT
            } else {
                after.locals <= rewrite.before.locals
                    && self.loop_operands.peak_height
                        <= self.body.code.input_peak + heights::MAX_HEIGHT_GROWTH
                    && self.encoder.bytes.len() + rewrite.padding as usize <= function.body.len()
            };
            if is_acceptable {
                let maps = request.maps.then(|| self.maps(request));
                return Ok(Rewrite { body: self.encoder.bytes.clone(), after, maps, ..rewrite });
            }
        }
        let maps = request.maps.then(|| verbatim::maps(function, request, &self.decoder, &self.body));
        Ok(Rewrite {
            body: verbatim::write(function, &self.decoder, &self.body),
            after: rewrite.before,
            lower_bound: rewrite.lower_bound.min(rewrite.before.locals),
            maps: maps.transpose()?,
            ..rewrite
        })
    }

    /// Validates a body, however many locals it has.
    pub fn validate(&mut self, function: Function<'_>) -> Result<Figures, Refusal> {
        self.decoder.decode(function, &mut self.body).map(|()| self.decoder.figures)
    }

    /// The lifetime of each local that a body accesses, by rising index.
    pub fn lifetimes(&mut self, function: Function<'_>) -> Result<Vec<LocalLifetime>, Refusal> {
        self.decoder.decode(function, &mut self.body)?;
        Ok(lifetimes::of(&self.body, self.decoder.first_instruction))
    }

    /// Leaves a new body in the encoder, and the figures of the attempt in `rewrite`.
    fn attempt(
        &mut self,
        function: Function<'_>,
        request: Request<'_>,
        daring: Daring,
        rewrite: &mut Rewrite,
    ) -> Result<(), Refusal> {
        self.decoder.decode(function, &mut self.body)?;
        rewrite.before = self.decoder.figures;
        rewrite.padding = verbatim::padding(&self.decoder, &mut self.encoder.bytes);
        self.run_phases(function, request, daring)
            .map_err(|OutOfSteps| Refusal::OverBudget { figures: rewrite.before })?;
        rewrite.steps += self.body.code.insts.len() as u64;
        rewrite.steps +=
            self.ssa.steps + self.stackifier.steps + self.loop_operands.steps + self.allocator.steps;
        rewrite.coarse = self.allocator.liveness.coarse;
        rewrite.lower_bound = self.allocator.lower_bound().min(self.encoder.figures.locals);
        Ok(())
    }

    fn run_phases(
        &mut self,
        function: Function<'_>,
        request: Request<'_>,
        daring: Daring,
    ) -> Result<(), OutOfSteps> {
        let (body, is_bold) = (&mut self.body, daring >= Daring::Bold);
        for &index in request.pinned {
            if u64::from(index.0) < body.locals.count {
                let id = body.locals.id(index, &mut body.values);
                body.locals.all[id].pinned = true;
                body.locals.all[id].is_unsplit = true;
            }
        }
        self.ssa.build(body, &self.decoder.open_reads)?;
        self.releases.keep(body, &self.ssa);
        self.redundant_writes.delete(body, &self.ssa);
        if is_bold {
            self.copies.propagate(body, &self.ssa);
        }
        self.sweeper.sweep_input(body);
        if self.results.convert(body) {
            body.values.count_uses(&mut body.code);
        }
        self.constants.forward(body);
        self.guards.find(body);
        self.sweeper.sweep(body);
        self.webs.build(body, &self.guards.pairs);
        self.zeros.of_webs(body, &mut self.webs, is_bold);
        self.stackifier.run(body, &self.webs, function.imported_globals, is_bold);
        if daring == Daring::Retyping && !body.code.casts.is_empty() {
            self.widths.choose(body, &mut self.webs);
            self.conversions.share(body, &mut self.webs);
        }
        self.loop_operands.protect(body, &mut self.webs)?;
        if is_bold {
            self.supertypes.offer(body, &mut self.webs, function.resources);
        }
        self.allocator.allocate(
            body,
            &self.webs,
            &self.loop_operands.reservations,
            request.scan,
            !request.followed.is_empty(),
        );
        self.zeros.of_slots(body, &self.webs, &self.allocator);
        self.allocator.delete_self_copies(body, &self.webs);
        self.encoder.encode(body, &self.webs, &self.allocator, request.maps);
        Ok(())
    }

    fn maps(&self, request: Request<'_>) -> Maps {
        let Self { body, ssa, webs, allocator, encoder, .. } = self;
        let (placed, end) = (&encoder.placed, BodyOffset(encoder.bytes.len() as u32));
        let holdings =
            holdings::Tracer { body, ssa, webs, allocator, placed, end }.holdings(request.followed);
        Maps { holdings, ..maps::build(body, webs, allocator, placed) }
    }
}
