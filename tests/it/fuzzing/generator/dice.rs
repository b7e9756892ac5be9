//! Draws choices from a fuzzer's bytes.

use arbitrary::Unstructured;

/// Once the bytes are spent, every draw gives the first choice, and nothing optional happens.
pub struct Dice<'data>(Unstructured<'data>);

impl<'data> Dice<'data> {
    pub fn new(data: &'data [u8]) -> Self {
        Dice(Unstructured::new(data))
    }

    pub fn is_exhausted(&self) -> bool {
        self.0.is_empty()
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.0.choose_index(count).unwrap_or(0)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    pub fn bits(&mut self) -> i64 {
        self.0.arbitrary().unwrap_or(0)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn pick_any<T: Clone>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let choices: Vec<_> = choices.into_iter().collect();
        (!choices.is_empty()).then(|| self.pick(&choices))
    }

    pub fn word<'a>(&mut self, words: &'a str) -> &'a str {
        self.pick_any(words.split_whitespace()).unwrap_or_default()
    }
}
