//! What to run, and for how long.

use std::fmt;
use std::sync::Arc;

/// How [`compare`](super::compare) runs two modules. The defaults need no knowledge of either.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Decides every argument and every answer of an import. The same seed repeats a run.
    pub seed: u64,
    /// The caller's own calls. They are made first, in order, on one instance of each module.
    pub invocations: Vec<Invocation>,
    /// Also call each inner function whose body differs, where the two modules declare the same things.
    pub inner_functions: bool,
    /// Also make every call with compatible imports bound to one global, memory, table or tag.
    pub alias_imports: bool,
    /// How many seeded calls each function gets. With none, only `invocations` are run.
    pub calls_per_function: u32,
    /// Roughly how many instructions one seeded call may run. A start function and each of
    /// `invocations` may run a thousand times as many.
    pub fuel: u64,
    /// How many bytes of memories, tables and garbage-collected heap one seeded call may add. A start
    /// function and each of `invocations` may add a hundred times as many.
    pub memory_limit: usize,
    observer: Option<Observer>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            invocations: Vec::new(),
            inner_functions: true,
            alias_imports: true,
            calls_per_function: 8,
            fuel: 1_000_000,
            memory_limit: 16 << 20,
            observer: None,
        }
    }
}

impl Options {
    /// Calls `observer` as the work advances.
    pub fn on_progress(&mut self, observer: impl Fn(Progress) + Send + Sync + 'static) -> &mut Self {
        self.observer = Some(Observer(Arc::new(observer)));
        self
    }

    /// The fuel for code that is expected to do real work.
    pub(super) fn long_call_fuel(&self) -> u64 {
        self.fuel.saturating_mul(1000)
    }

    pub(super) fn announce(&self, progress: Progress) {
        if let Some(Observer(observer)) = &self.observer {
            observer(progress);
        }
    }
}

#[derive(Clone)]
struct Observer(Arc<dyn Fn(Progress) + Send + Sync>);

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}

/// How far a comparison has come. Each core module of a component goes through both stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// Both modules are being compiled to machine code.
    Compiling,
    /// Functions are being called.
    Running {
        /// How many have had all their calls.
        done: usize,
        /// How many will be called. A function counts once for each binding of the imports.
        total: usize,
    },
}

/// One call of an exported function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invocation {
    /// The name of the export.
    pub name: String,
    /// One for each parameter, read by its type: `-7`, `0xff`, `1.5`, `nan`, `inf` or `null`.
    pub arguments: Vec<String>,
}

impl Invocation {
    /// A call of the export `name`.
    pub fn new(name: impl Into<String>, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { name: name.into(), arguments: arguments.into_iter().map(Into::into).collect() }
    }
}
