//! The requests about modules that a script holds as base 64.

use crate::site::{EmbeddedModule, Obstacle, embedded_modules};
use serde_json::{Value, json};

/// The header in base 64. A literal that is no longer than this is there to recognise modules by.
/// An empty range is that of a module in another encoding.
const HEADER_DIGITS: usize = 12;

fn worth_telling(script: &[u8]) -> impl Iterator<Item = EmbeddedModule> {
    embedded_modules(script).into_iter().filter(|module| {
        !(1..=HEADER_DIGITS).contains(&module.range.len()) && module.obstacle != Some(Obstacle::FeatureTest)
    })
}

/// Where the text of each is, and why it must stay if it must.
pub(super) fn modules(script: &[u8]) -> Value {
    let describe = |EmbeddedModule { range, obstacle, .. }| {
        let obstacle = obstacle.as_ref().map(Obstacle::to_string);
        json!({ "start": range.start, "end": range.end, "obstacle": obstacle })
    };
    worth_telling(script).map(describe).collect()
}

/// The text that stands for each of `new`, in the place of the module at the same position.
pub(super) fn literals(script: &[u8], new: &[Vec<u8>]) -> Value {
    worth_telling(script).zip(new).map(|(module, wasm)| module.literal(wasm)).collect()
}
