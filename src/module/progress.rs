//! Turns several rounds over the code into one measure of progress.

use crate::common::{Options, Progress, ProgressCallback};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) struct Meter<'a> {
    callback: Option<&'a ProgressCallback>,
    code_bytes: u64,
    rounds: u64,
    /// The bytes that all rounds together have covered.
    covered: AtomicU64,
}

impl<'a> Meter<'a> {
    pub fn new(options: &'a Options, code_bytes: usize, rounds: usize) -> Self {
        let (code_bytes, rounds) = (code_bytes as u64, rounds as u64);
        Self { callback: options.progress.as_ref(), code_bytes, rounds, covered: AtomicU64::new(0) }
    }

    /// One round is done with this many bytes of the input's code.
    pub fn advance(&self, bytes: usize) {
        if let Some(callback) = self.callback {
            let covered = self.covered.fetch_add(bytes as u64, Relaxed) + bytes as u64;
            callback.0(Progress { done: covered / self.rounds, total: self.code_bytes });
        }
    }
}
