//! Turns a body and its choices into the new body, and makes the rewrite's maps describe that.
//!
//! It costs a step for each access, and an analysis of the body if the search has not kept its graph.

use super::analysis::{Analyser, Graph};
use super::locations::LocationUpdater;
use super::print::Listing;
use super::{Body, Choices, Found};
use crate::common::index::SlotIndex;
use crate::common::observer::Observer;
use crate::function::{Maps, Occupant};
use std::cmp::Reverse;
use wasm_regcompact_regalloc::entity::Entity;
use wasmparser::BinaryReader;

/// The buffers of one thread.
#[derive(Default)]
pub(crate) struct Applier {
    analyser: Analyser,
    locations: LocationUpdater,
}

impl Applier {
    /// Returns the searched body, or `None` if there are no choices for it.
    pub fn apply(
        &mut self,
        body: Body<'_>,
        found: &Found,
        maps: Option<&mut Maps>,
        observer: Option<&dyn Observer>,
    ) -> Option<Box<[u8]>> {
        let choices = found.choices.as_deref()?;
        let graph = found.graph.as_deref().or_else(|| self.analyser.analyse(body).0)?;
        if !choices.fit(graph) {
            return None;
        }
        let mut searched = Box::<[u8]>::from(body.function.body);
        choices.write(graph, &mut searched);
        if let Some(maps) = maps.filter(|_| *searched != *body.function.body || choices.swaps.contains(&true))
        {
            swap_origins(graph, choices, maps);
            count_occupants(graph, &searched, maps);
            self.locations.update(body.function, graph, choices, &mut maps.locations);
        }
        let listing = Listing { graph, choices };
        observer.inspect(|observer| observer.finish("search", Some((body.function.index, &listing))));
        Some(searched)
    }
}

/// Two gets that have changed places take their origins and their old locals along.
fn swap_origins(graph: &Graph, choices: &Choices, maps: &mut Maps) {
    for first in choices.swapped(graph) {
        maps.owners.swap(first.index(), first.index() + 1);
        let rank = maps.placements.partition_point(|placement| placement.new < graph.sites[first].start());
        // Placements are dropped early where no metadata needs them.
        if let [left, right, ..] = &mut maps.placements[rank..] {
            std::mem::swap(left, right);
            std::mem::swap(&mut left.new, &mut right.new);
        }
        maps.same_instructions = false;
    }
}

fn count_occupants(graph: &Graph, searched: &[u8], maps: &mut Maps) {
    let slots = graph.sites.values().iter().map(|site| {
        let index = BinaryReader::new(&searched[site.at.0 as usize..], 0).read_var_u32();
        SlotIndex(index.expect("an access has an index"))
    });
    let mut owned: Vec<_> =
        slots.zip(&maps.owners).filter_map(|(slot, &owner)| Some((slot, owner?))).collect();
    owned.sort_unstable();
    let runs = owned.chunk_by(|a, b| a == b);
    maps.occupants =
        runs.map(|run| Occupant { slot: run[0].0, local: run[0].1, accesses: run.len() as u32 }).collect();
    maps.occupants.sort_by_key(|occupant| (occupant.slot, Reverse(occupant.accesses)));
}
