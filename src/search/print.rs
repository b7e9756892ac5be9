//! The choices for one body as text, for `--print-after search` and the file tests.
//!
//! ```text
//! declarations: groups 1 0
//! web 0: slot 0, fixed, at 0x6 0xf, interferes with 1
//! web 1: slot 1 -> 2, at 0xb 0xd, interferes with 0
//! trees at 0xd 0xf: order 1 0
//! ```
//!
//! Offsets are those of instructions in the unsearched body.

use super::Choices;
use super::analysis::{Freedom, Graph};
use std::fmt;
use wasm_regcompact_regalloc::entity::{Entity, Lists};

pub struct Listing<'a> {
    pub graph: &'a Graph,
    pub choices: &'a Choices,
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { graph, choices } = *self;
        if choices.groups.len() > 1 {
            let groups: String = choices.groups.iter().map(|group| format!(" {group}")).collect();
            writeln!(out, "declarations: groups{groups}")?;
        }
        let mut starts = Lists::default();
        let sites = graph.sites.values().iter();
        starts.group(graph.webs.len(), sites.filter_map(|site| Some((site.web?, site.start().0))));
        for (bank, web) in graph.banks.iter().flat_map(|webs| webs.ids().map(|web| (webs.bank, web))) {
            let [old, new] =
                [graph.webs[web].slot, choices.slot(web)].map(|slot| bank.slot_at(slot.into()).0);
            let moved = if new == old { String::new() } else { format!(" -> {new}") };
            let freedom = match graph.webs[web].freedom {
                Freedom::Any => "",
                Freedom::NoParameter => ", no parameter",
                Freedom::Fixed => ", fixed",
            };
            let starts: String = starts[web].iter().map(|start| format!(" {start:#x}")).collect();
            let others: String =
                graph.neighbour_ids(web).map(|other| format!(" {}", other.index())).collect();
            let interferes = if others.is_empty() { "" } else { ", interferes with" };
            writeln!(out, "web {}: slot {old}{moved}{freedom}, at{starts}{interferes}{others}", web.index())?;
        }
        for siblings in &graph.forest.siblings {
            let trees = &graph.forest.trees[siblings.range()];
            let starts: String = trees.iter().map(|tree| format!(" {:#x}", tree.start.0)).collect();
            let order: String =
                choices.order[siblings.range()].iter().map(|rank| format!(" {rank}")).collect();
            writeln!(out, "trees at{starts}: order{order}")?;
        }
        Ok(())
    }
}
