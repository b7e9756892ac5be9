//! Turns a body and its choices into the new body, and makes the rewrite's maps describe that.
//!
//! It costs a step for each access, and an analysis of the body if the search has not kept its graph.

use super::analysis::{Analyser, Graph};
use super::locations::LocationUpdater;
use super::print::Listing;
use super::shifts::{Shifts, reordered};
use super::{Body, Found};
use crate::common::index::SlotIndex;
use crate::common::observer::Observer;
use crate::function::{Maps, Occupant};
use std::cmp::Reverse;
use wasmparser::BinaryReader;

/// The buffers of one thread.
#[derive(Default)]
pub(crate) struct Applier {
    analyser: Analyser,
    shifts: Shifts,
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
        choices.write(graph, body.function.body, &mut searched, &mut self.shifts);
        let moves_trees = reordered(&graph.forest, &choices.order).next().is_some();
        if let Some(maps) = maps.filter(|_| moves_trees || *searched != *body.function.body) {
            if moves_trees {
                move_origins(&self.shifts, maps);
            }
            count_occupants(graph, &searched, &self.shifts, maps);
            self.locations.update(body, graph, choices, &mut maps.locations);
        }
        let listing = Listing { graph, choices };
        observer.inspect(|observer| observer.finish("search", Some((body.function.index, &listing))));
        Some(searched)
    }
}

/// Instructions that have moved take their origins along.
fn move_origins(shifts: &Shifts, maps: &mut Maps) {
    maps.placements.iter_mut().for_each(|placement| placement.new = shifts.place(placement.new));
    maps.placements.sort_by_key(|placement| placement.new);
    maps.same_instructions = false;
}

fn count_occupants(graph: &Graph, searched: &[u8], shifts: &Shifts, maps: &mut Maps) {
    let slots = graph.sites.values().iter().map(|site| {
        let index = BinaryReader::new(&searched[shifts.place(site.at).0 as usize..], 0).read_var_u32();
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
