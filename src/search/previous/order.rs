//! Puts trees into the order that the predecessor had them in, as far as the chosen slots allow.
//!
//! ```text
//! old:  [get 4  set 2] [get 0  get 1  i32.store]
//! new:  [get 0  get 1  i32.store] [get 3  set 5]    ─►    order 1 0
//! ```
//!
//! It is an insertion sort of each list of siblings, and those are short.

use super::Advice;
use crate::search::Choices;
use crate::search::analysis::{Graph, Siblings, Tree};

/// Returns whether there was advice for each list of siblings.
pub fn follow(graph: &Graph, advice: &Advice, choices: &mut Choices) -> Vec<bool> {
    let old_end = |tree: &Tree| {
        advice.trees.binary_search_by_key(&tree.end(), |ends| ends.0).ok().map(|rank| advice.trees[rank].1)
    };
    let sort = |&siblings: &Siblings| {
        // The votes have ordered these.
        if let Some(gets) = graph.forest.two_gets(siblings) {
            return gets.into_iter().all(|get| advice.access(get).is_some());
        }
        let (places, trees) = (siblings.range(), &graph.forest.trees[siblings.range()]);
        for last in places.clone() {
            for place in (places.start..last).rev() {
                let pair = [place, place + 1].map(|place| trees[usize::from(choices.order[place])]);
                let was_reversed = old_end(&pair[0]).zip(old_end(&pair[1])).is_some_and(|(a, b)| a > b);
                if !was_reversed || !choices.may_exchange(graph, &pair) {
                    break;
                }
                choices.order.swap(place, place + 1);
            }
        }
        trees.iter().filter_map(old_end).count() > 1
    };
    graph.forest.siblings.iter().map(sort).collect()
}
