//! Compacts one body at a time, for compilers that have not finished their module yet.

use super::new_body::{NewBody, Version, prove_for_engines};
use super::read::{Body, BodyId, Declarations};
use crate::common::{Effort, Error, FunctionReport, Options};
use crate::function::{Compactor, Request};
use crate::regalloc::ReuseOrder;
use std::fmt;
use wasm_regcompact_prove::Prover;
use wasm_regcompact_regalloc::entity::Entity;

/// A body from [`compact_function`] or a [`FunctionCompactor`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompactedFunction {
    /// From the local declarations to the final `end`, as `wasm_encoder::CodeSection::raw` takes it.
    pub body: Vec<u8>,
    /// What was done.
    pub report: FunctionReport,
}

/// Compacts and proves one body, given the sections of its module that come before the code.
///
/// `index` counts imported functions. For many bodies of one module, a [`FunctionCompactor`] is faster.
///
/// ```
/// use wasm_encoder::{CodeSection, Function, FunctionSection, Module, TypeSection, ValType::I32};
///
/// let mut types = TypeSection::new();
/// types.ty().function([I32], [I32]);
/// let mut module = Module::new();
/// module.section(&types).section(FunctionSection::new().function(0));
///
/// // A local for every value, as is easiest to generate.
/// let mut square = Function::new([(2, I32)]);
/// square.instructions().local_get(0).local_set(1);
/// square.instructions().local_get(1).local_get(1).i32_mul().local_set(2).local_get(2).end();
///
/// let compacted = wasm_regcompact::compact_function(module.as_slice(), 0, &square.into_raw_body())?;
/// assert_eq!(compacted.report.after.locals, 0);
/// module.section(CodeSection::new().raw(&compacted.body));
/// # wasmparser::validate(module.as_slice()).unwrap();
/// # Ok::<(), wasm_regcompact::Error>(())
/// ```
///
/// # Errors
///
/// As for [`FunctionCompactor::new`] and [`FunctionCompactor::compact`].
pub fn compact_function(declarations: &[u8], index: u32, body: &[u8]) -> Result<CompactedFunction, Error> {
    FunctionCompactor::new(declarations, &Options::default())?.compact(index, body)
}

/// Compacts the bodies of one module one at a time, reading its declarations once and reusing buffers.
pub struct FunctionCompactor {
    declarations: Declarations,
    compactor: Compactor,
    prover: Prover,
    linear_scan: Option<ReuseOrder>,
    effort: Effort,
    strict: bool,
}

impl FunctionCompactor {
    /// Reads a module up to its code section, which it need not have yet: `wasm_encoder::Module::as_slice`
    /// gives just that. Of `options`, only `strict`, `linear_scan` and `effort` apply. There is no search at
    /// any effort, as that needs the whole module.
    ///
    /// # Errors
    ///
    /// If those sections are invalid.
    pub fn new(declarations: &[u8], options: &Options) -> Result<Self, Error> {
        Ok(Self {
            declarations: Declarations::read_unfinished(declarations)?,
            compactor: Compactor::default(),
            prover: Prover::default(),
            linear_scan: options.linear_scan,
            effort: options.effort,
            strict: options.strict,
        })
    }

    /// Compacts and proves `body` as function `index`, imports counted. The body has no size field, as
    /// from `wasm_encoder::Function::into_raw_body`, and may declare more locals than engines accept.
    ///
    /// # Errors
    ///
    /// If the function is not declared, or the body is invalid or stays too large for engines. Offsets
    /// count from the start of `body`.
    pub fn compact(&mut self, index: u32, body: &[u8]) -> Result<CompactedFunction, Error> {
        let function = self.declarations.function(self.declarations.position(index)?, body);
        let request =
            Request { scan: self.linear_scan, fast: self.effort == Effort::Fast, ..Request::default() };
        let old = Body {
            id: BodyId::new(0),
            function,
            module: None,
            name: None,
            offset: 0,
            may_test_features: false,
        };
        let mut new = NewBody::rewrite(&mut self.compactor, old, request, Version::Rewritten)?;
        new.prove(|bytes| prove_for_engines(&mut self.prover, old, bytes), old, &[], self.strict)?;
        Ok(CompactedFunction { body: new.bytes_or(old).to_vec(), report: new.report })
    }
}

impl fmt::Debug for FunctionCompactor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("FunctionCompactor").finish_non_exhaustive()
    }
}
