//! The entry points.

use super::{Error, FunctionReport, Options, Report};
use std::ops::Range;

/// The result of [`compact`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compacted {
    /// The new module or component.
    pub wasm: Vec<u8>,
    /// What was done.
    pub report: Report,
    /// The new source map, if [`Options::source_map`] was given and debug data is kept.
    pub source_map: Option<Vec<u8>>,
    /// The new debug file, if [`Options::external_debug_info`] was given and debug data is kept.
    pub external_debug_info: Option<Vec<u8>>,
}

/// Compacts every function of a module or component in the binary format.
pub fn compact(_wasm: &[u8], _options: &Options) -> Result<Compacted, Error> {
    todo!()
}

/// What [`prove`] established.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Proof {
    /// Functions whose bodies differ, and behave alike.
    pub proved: usize,
    /// Functions whose bodies are the same bytes.
    pub identical: usize,
    /// The work that it took.
    pub steps: u64,
}

/// Proves that two modules, or two components, behave alike.
pub fn prove(_original: &[u8], _rewritten: &[u8]) -> Result<Proof, Error> {
    todo!()
}

/// Where a core module is in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CoreModule {
    /// The whole module, from its magic number on.
    pub range: Range<usize>,
    /// The contents of its code section. Empty if it has none.
    pub code: Range<usize>,
    /// The URL in its `sourceMappingURL` section.
    pub source_map_url: Option<String>,
    /// The URL in its `external_debug_info` section.
    pub external_debug_info_url: Option<String>,
}

/// Finds the core modules of a component at any depth, in file order. A module holds just itself.
pub fn core_modules(_wasm: &[u8]) -> Result<Vec<CoreModule>, Error> {
    todo!()
}

/// Shows what [`compact`] does to chosen functions. It reads the module once.
pub struct Inspector<'a>(&'a [u8]);

impl<'a> Inspector<'a> {
    /// Reads a module or component, and compacts nothing yet.
    pub fn new(wasm: &'a [u8], _options: &'a Options) -> Result<Self, Error> {
        Ok(Self(wasm))
    }

    /// The core module, index and name of each function with a body.
    pub fn functions(&self) -> impl Iterator<Item = (usize, u32, Option<&'a str>)> {
        self.0.iter().map(|_| todo!())
    }

    /// Compacts function `index` of core module `module`, which is 0 unless the input is a component.
    pub fn inspect(&mut self, _module: usize, _index: u32) -> Result<Inspection, Error> {
        todo!()
    }
}

/// One function before and after. Offsets count from the first byte of a body's local declarations.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inspection {
    /// Its figures and outcome.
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

/// A body from [`compact_function`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompactedFunction {
    /// From the local declarations to the final `end`, as `wasm_encoder::CodeSection::raw` takes it.
    pub body: Vec<u8>,
    /// What was done.
    pub report: FunctionReport,
}

/// Compacts and proves one body, given the module's sections that come before its code.
pub fn compact_function(declarations: &[u8], index: u32, body: &[u8]) -> Result<CompactedFunction, Error> {
    FunctionCompactor::new(declarations, &Options::default())?.compact(index, body)
}

/// Compacts the bodies of one module one at a time, reading its declarations once.
pub struct FunctionCompactor {}

impl FunctionCompactor {
    /// Reads the module's sections that come before its code, as `wasm_encoder::Module::as_slice` gives them.
    pub fn new(_declarations: &[u8], _options: &Options) -> Result<Self, Error> {
        todo!()
    }

    /// Compacts and proves `body` as function `index`, imports counted.
    pub fn compact(&mut self, _index: u32, _body: &[u8]) -> Result<CompactedFunction, Error> {
        todo!()
    }
}
