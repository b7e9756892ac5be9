//! Collects a module's new bodies in the buffer that becomes its output, so that they are in memory once.
//!
//! No body grows, so each fits where its original is in the input. Pages that stay unwritten cost nothing.

use super::input::Input;
use super::proposal::Finished;
use crate::common::FunctionReport;
use crate::function::Maps;
use crate::metadata::NewCode;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// What became of a body. If its outcome is `Rewritten`, its new bytes are in the [`Staging`].
pub(super) struct Staged {
    pub report: FunctionReport,
    pub maps: Option<Box<Maps>>,
}

pub(super) struct Staging<'a> {
    file: Mutex<Vec<u8>>,
    /// Offsets in the input: of the module, of its code section's contents, and of each body.
    module: usize,
    code: Range<usize>,
    bodies: &'a [Range<usize>],
}

impl<'a> Staging<'a> {
    pub fn new(input: &'a Input<'_>, module: usize) -> Self {
        let layout = &input.layout.modules[module];
        Self {
            file: Mutex::new(vec![0; layout.range.len()]),
            module: layout.range.start,
            code: layout.code(),
            bodies: &input.modules[module].code.bodies,
        }
    }

    pub fn add(&self, position: usize, Finished { report, body, maps }: Finished) -> Staged {
        if let Some(body) = body {
            let old = &self.bodies[position];
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file[old.start - self.module..old.end - self.module][..body.len()].copy_from_slice(&body);
        }
        Staged { report, maps }
    }

    pub fn finish(self) -> NewCode {
        let file = self.file.into_inner().unwrap_or_else(PoisonError::into_inner);
        let start = self.code.start.saturating_sub(self.module);
        NewCode { file, range: start..start + self.code.len() }
    }
}
