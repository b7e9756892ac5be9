//! Shows what becomes of one function, for explanations and charts.

use super::new_body::NewBody;
use super::pipeline::{self, Decisions, Task};
use super::read::{BodyId, Input};
use crate::common::index::LocalIndex;
use crate::common::{Error, ErrorKind, FunctionReport, Options, pool};
use crate::function::{Compactor, Function, LocalLifetime, Maps};
use crate::metadata::{self, NameMap};
use std::fmt;
use std::ops::Range;
use wasm_regcompact_regalloc::entity::Entity;
use wasmparser::{BinaryReader, FunctionBody};

/// Shows what [`compact`](crate::compact) does to chosen functions. It reads the module once, and
/// proves only the functions that it is asked about.
///
/// The slots of one function depend on all the others, so the first question runs the search. With
/// [`Effort::Fast`](crate::Effort::Fast) only the chosen functions are looked at.
pub struct Inspector<'a> {
    input: Input<'a>,
    /// Empty until the search has run.
    decisions: Decisions,
}

impl<'a> Inspector<'a> {
    /// Reads a module or component.
    ///
    /// # Errors
    ///
    /// As for [`compact`](crate::compact), but that no function body is looked at yet.
    pub fn new(wasm: &'a [u8], options: &'a Options) -> Result<Self, Error> {
        let input = pool::with_threads(options.jobs, || Input::read(wasm, options))?;
        Ok(Self { input, decisions: Decisions::default() })
    }

    /// Takes over the decisions of a run on the same input, so that there is no search.
    #[cfg(feature = "report")]
    pub(crate) fn with_decisions(self, decisions: Decisions) -> Self {
        Self { decisions, ..self }
    }

    /// The core module, index and name of each function with a body.
    pub fn functions(&self) -> impl Iterator<Item = (usize, u32, Option<&'a str>)> {
        self.input.modules.iter().enumerate().flat_map(|(position, module)| {
            let indices = module.code.declarations.first_index..;
            indices.zip(&module.names).map(move |(index, name)| (position, index, *name))
        })
    }

    /// Compacts function `index` of core module `module`, which is 0 unless the input is a component.
    ///
    /// # Errors
    ///
    /// If there is no such body, or [`compact`](crate::compact) would fail on it or, unless there is no
    /// search, would find another body invalid.
    pub fn inspect(&mut self, module: usize, index: u32) -> Result<Inspection, Error> {
        let Some(core) = self.input.modules.get(module) else {
            return Err(Error::new(ErrorKind::NoSuchFunction, format!("there is no core module {module}")));
        };
        let (input, id) =
            (&self.input, BodyId::new(core.code.first_id + core.code.declarations.position(index)?));
        let decision = self.decisions.get(id.index());
        let run = || {
            let task = Task { inspected: Some(id), decision };
            pipeline::run(input, task, |mut proved| {
                Ok((describe(input, proved.bodies.remove(0)), proved.decisions))
            })
        };
        if decision.is_some() {
            return Ok(run()?.0);
        }
        let inspection;
        (inspection, self.decisions) = pool::with_threads(input.options.jobs, run)?;
        Ok(inspection)
    }
}

fn describe(input: &Input<'_>, new: NewBody) -> Inspection {
    let old = input.body(new.id);
    let new_body = new.bytes_or(old).to_vec();
    // A body that cannot be analysed has none.
    let lifetimes = |body| {
        let lifetimes =
            pool::catch_panic(|| Compactor::default().lifetimes(Function { body, ..old.function }));
        lifetimes.ok().and_then(Result::ok).unwrap_or_default()
    };
    let (before, after) = (lifetimes(old.function.body), lifetimes(&new_body));
    let old_names = input.module_of(new.id).metadata.local_names(old.function.index);
    let (origins, occupants, new_names) = match new.maps {
        Some(maps) => {
            let new_names = metadata::name_slots(old_names, &maps, old.parameters());
            (origins(&maps), occupants(&maps, old_names), new_names)
        }
        None => (own_origins(&new_body), own_occupants(&before, old_names), old_names.to_vec()),
    };
    Inspection {
        report: FunctionReport { name: old.name.map(String::from), ..new.report },
        old_body: old.offset..old.offset + old.function.body.len(),
        new_body,
        origins,
        occupants,
        before: named_lifetimes(before, old_names),
        after: named_lifetimes(after, &new_names),
    }
}

impl fmt::Debug for Inspector<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Inspector").finish_non_exhaustive()
    }
}

fn origins(maps: &Maps) -> Vec<Origin> {
    maps.placements.iter().map(|at| Origin { new: at.new.0, old: at.old.0, inserted: at.inserted }).collect()
}

/// In a body that stays, each instruction comes from itself.
fn own_origins(body: &[u8]) -> Vec<Origin> {
    let operators = FunctionBody::new(BinaryReader::new(body, 0)).get_operators_reader();
    let offsets =
        operators.into_iter().flat_map(|reader| reader.into_iter_with_offsets().map_while(Result::ok));
    offsets.map(|(_, offset)| Origin { new: offset as u32, old: offset as u32, inserted: false }).collect()
}

fn occupant(slot: u32, local: LocalIndex, accesses: u32, names: &NameMap<'_>) -> Occupant {
    Occupant { slot, local: local.0, name: metadata::name_of(names, local.0).map(String::from), accesses }
}

fn occupants(maps: &Maps, names: &NameMap<'_>) -> Vec<Occupant> {
    maps.occupants.iter().map(|each| occupant(each.slot.0, each.local, each.accesses, names)).collect()
}

fn own_occupants(lifetimes: &[LocalLifetime], names: &NameMap<'_>) -> Vec<Occupant> {
    lifetimes.iter().map(|each| occupant(each.local.0, each.local, each.accesses, names)).collect()
}

fn named_lifetimes(lifetimes: Vec<LocalLifetime>, names: &NameMap<'_>) -> Vec<Lifetime> {
    let named = |lifetime: LocalLifetime| Lifetime {
        local: lifetime.local.0,
        name: metadata::name_of(names, lifetime.local.0).map(String::from),
        ty: lifetime.ty.to_string(),
        accesses: lifetime.accesses,
        ranges: lifetime.ranges.iter().map(|range| range.start.0..range.end.0).collect(),
    };
    lifetimes.into_iter().map(named).collect()
}

/// One function before and after. Offsets count from the first byte of a body's local declarations.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inspection {
    /// Its statistics and outcome.
    pub report: FunctionReport,
    /// Where the old body is in the input.
    pub old_body: Range<usize>,
    /// The new body, from its local declarations to its final `end`.
    pub new_body: Vec<u8>,
    /// Where each instruction of the new body came from, in order.
    pub origins: Vec<Origin>,
    /// The old locals that each new local stands for, by new local and then by falling accesses.
    pub occupants: Vec<Occupant>,
    /// Each local that the old body accesses, by rising index.
    pub before: Vec<Lifetime>,
    /// Each local that the new body accesses, by rising index.
    pub after: Vec<Lifetime>,
}

/// Where an instruction of a new body came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// Its offset in the new body.
    pub new: u32,
    /// The offset of an instruction of the old body. Code moves, so these do not always rise.
    pub old: u32,
    /// The rewrite made this instruction, and `old` is only the one that it serves.
    pub inserted: bool,
}

/// An old local with accesses that now go to a new one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupant {
    /// The index of the new local.
    pub slot: u32,
    /// The index of the old local.
    pub local: u32,
    /// The old local's name.
    pub name: Option<String>,
    /// How many of its accesses go there.
    pub accesses: u32,
}

/// Where a parameter or local holds a value that may still be read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lifetime {
    /// Its index.
    pub local: u32,
    /// Its name in the `name` section.
    pub name: Option<String>,
    /// Its type, as the text format writes it.
    pub ty: String,
    /// How many instructions get, set or tee it.
    pub accesses: u32,
    /// The offsets at which it is live.
    pub ranges: Vec<Range<u32>>,
}
