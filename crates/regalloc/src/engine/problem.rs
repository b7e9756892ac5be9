//! The engine's input: variables, and the order in which a control-flow graph reads and writes them.

use super::liveness::LiveRange;
use crate::entity::{Entity, EntityVec, entity};

entity! {
    /// Something that needs one register for its whole life. It may be written many times.
    pub struct Var
}
entity! {
    /// A set of registers that shares none with another.
    pub struct ClassId
}
entity! {
    /// A register of some class.
    pub struct Reg
}
entity! {
    /// A basic block. The first is the entry.
    pub struct BlockId
}
entity! {
    /// The place of one [`Access`] in program order.
    pub struct Point
}

/// Some of the first 64 classes. It only ever offers a choice, so to leave a class out is safe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClassSet(u64);

impl ClassSet {
    pub const CAPACITY: usize = 64;

    pub fn with(self, class: ClassId) -> Self {
        Self(self.0 | 1u64.checked_shl(class.index() as u32).unwrap_or(0))
    }

    pub fn contains(self, class: ClassId) -> bool {
        self.0 & Self::default().with(class).0 != 0
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn iter(self) -> impl Iterator<Item = ClassId> {
        set_bits(self.0).map(ClassId::new)
    }
}

/// The positions of the one bits in `bits`, lowest first.
pub(super) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub class: ClassId,
    /// Classes whose registers will do as well, where that saves opening one.
    pub alternatives: ClassSet,
    /// Variables fixed to one register must not be live together.
    pub fixed: Option<Reg>,
    pub hint: Option<Reg>,
    /// What a cheaper register is worth to this variable.
    pub weight: u64,
}

impl Variable {
    pub fn of_class(class: ClassId) -> Self {
        Self { class, alternatives: ClassSet::default(), fixed: None, hint: None, weight: 0 }
    }
}

/// Its layout is fixed, so that a read and a write have their variable in the same place.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Access {
    /// Opens a block, so that even an empty one has a point at which variables are live.
    Start,
    Read(Var),
    /// `copy_of` holds the same value here, so the two may share a register though both live on.
    Write {
        var: Var,
        copy_of: Option<Var>,
    },
}

impl Access {
    /// The variable, and whether it is written. Which of the two it is takes no branch, as that is hard to predict.
    #[inline(always)]
    pub(super) fn of_variable(&self) -> Option<(Var, bool)> {
        match self {
            Self::Start => None,
            Self::Read(var) | Self::Write { var, .. } => Some((*var, matches!(self, Self::Write { .. }))),
        }
    }
}

/// Two variables that save `weight` by sharing a register.
#[derive(Clone, Copy, Debug)]
pub struct Affinity {
    pub vars: [Var; 2],
    pub weight: u64,
}

/// A hash of the code around an access. Code that repeats compresses better if its registers repeat too.
#[derive(Clone, Copy, Debug)]
pub struct ContextHash(pub u32);

/// Accesses happen one at a time. A variable that is never read frees its register straight after
/// the write, so a client keeps the results of one instruction apart by reading them all after it.
/// A variable read before any write holds no value there, and may share its register with any other.
#[derive(Debug, Default)]
pub struct Problem {
    pub variables: EntityVec<Var, Variable>,
    pub accesses: EntityVec<Point, Access>,
    pub block_starts: EntityVec<BlockId, Point>,
    /// From, and to.
    pub edges: Vec<(BlockId, BlockId)>,
    pub affinities: Vec<Affinity>,
    /// Where a variable keeps its register whether or not it is read again.
    pub extra_ranges: Vec<(Var, LiveRange)>,
    /// Variables with a context hash in common take one register where that costs nothing.
    pub context_hashes: Vec<(Var, ContextHash)>,
    /// These two are kept as accesses are added, which saves a pass over them.
    uses: Vec<Uses>,
    /// The variables that some block reads without writing them first, in the order of the first such read.
    pub(super) crossing: Vec<Var>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Uses {
    /// How many blocks had started by its latest write.
    written_in: u32,
    crosses_blocks: bool,
}

impl Problem {
    pub fn clear(&mut self) {
        self.variables.clear();
        self.accesses.clear();
        self.block_starts.clear();
        self.edges.clear();
        self.affinities.clear();
        self.extra_ranges.clear();
        self.context_hashes.clear();
        self.uses.clear();
        self.crossing.clear();
    }

    /// Opens a block, which holds the accesses up to the next one.
    #[inline]
    pub fn start_block(&mut self) -> BlockId {
        let start = self.accesses.push(Access::Start);
        self.block_starts.push(start)
    }

    #[inline(always)]
    pub fn read(&mut self, var: Var) -> Point {
        let (block, uses) = self.uses_of(var);
        if (uses.written_in != block) & !uses.crosses_blocks {
            uses.crosses_blocks = true;
            self.crossing.push(var);
        }
        self.accesses.push(Access::Read(var))
    }

    #[inline]
    pub fn write(&mut self, var: Var) -> Point {
        self.add_write(var, None)
    }

    #[inline(always)]
    pub(super) fn add_write(&mut self, var: Var, copy_of: Option<Var>) -> Point {
        let (block, uses) = self.uses_of(var);
        uses.written_in = block;
        self.accesses.push(Access::Write { var, copy_of })
    }

    #[inline(always)]
    fn uses_of(&mut self, var: Var) -> (u32, &mut Uses) {
        while self.uses.len() <= var.index() {
            self.uses.push(Uses::default());
        }
        (self.block_starts.len() as u32, &mut self.uses[var.index()])
    }

    /// Reads `source` and writes its value to `var`. If they share a register, `weight` is saved.
    pub fn copy(&mut self, source: Var, var: Var, weight: u64) -> Point {
        self.read(source);
        self.affinities.push(Affinity { vars: [source, var], weight });
        self.add_write(var, Some(source))
    }

    /// The point after the last of `block`.
    #[inline]
    pub fn block_end(&self, block: BlockId) -> Point {
        self.block_starts.values().get(block.index() + 1).copied().unwrap_or(self.accesses.next_key())
    }
}
