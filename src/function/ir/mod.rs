//! The IR of one function: its instructions, its CFG, its locals, their SSA values and their webs.
//!
//! ```text
//! local.get 0  i32.load  local.set 1    ─►    get v0  i32.load  set v2
//! ```
//!
//! The code stays a stack machine's, with its gets and sets, and passes make local edits that save bytes.
//! So code that a compiler has shaped well stays as it is. `verify` lists the invariants.

pub mod binary;
mod cast;
mod cfg;
mod code;
mod frame;
mod inst;
mod locals;
mod operators;
mod print;
mod reaching_defs;
mod tree;
mod values;
mod verify;
mod walk;
mod webs;

pub use cast::Cast;
pub use cfg::{BlockId, Cfg, PendingEdges};
pub use code::{Code, MAX_HEIGHT_GROWTH, Table};
pub use frame::{Frame, FrameId, FrameKind};
pub use inst::{Dropped, GlobalIndex, Inst, InstId, Kind};
pub use locals::{Local, LocalId, Locals, TypeId};
pub use operators::{Effect, Op};
pub use reaching_defs::{ReachingDef, ReachingDefs, reaching_def};
pub use values::{Place, ReadId, Source, Value, Values, Write};
pub use verify::verify;
pub use walk::WALK_LIMIT;
pub use webs::{Start, Web, WebId, Webs};

/// How far a body has come. Each stage adds to the one before.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// A get with no write before it in its block names its local's entry value, for now.
    #[default]
    Decoded,
    /// Each get names the value that it reads.
    Ssa,
    /// Each value is in a web.
    Webs,
    /// Each web that is accessed has a slot.
    Slots,
}

#[derive(Default)]
pub struct Body {
    pub stage: Stage,
    pub code: Code,
    pub cfg: Cfg,
    pub locals: Locals,
    pub values: Values,
    pub webs: Webs,
}
