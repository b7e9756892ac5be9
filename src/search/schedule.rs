//! What each effort spends. Costs and temperatures are in the units of `cost::draft`, in which a new
//! sequence of four bytes costs about 128.

use super::hash::log2;
use crate::common::{Effort, Options};

const DEFAULT: Allowance = Allowance { passes: 2..=10, total_bytes: 2500 << 10, bytes_for_a_pass: 1024 };
const BEST: Allowance = Allowance { passes: 40..=160, total_bytes: 24 << 20, bytes_for_a_pass: 512 };
const NEARBY_WEIGHT: i32 = 24;

/// How many passes an effort makes. A small file gets more, as nobody notices the wait.
struct Allowance {
    passes: std::ops::RangeInclusive<usize>,
    /// The code that all passes together may cover.
    total_bytes: usize,
    /// Tiny code has little to try, and gets a pass only for each this many bytes.
    bytes_for_a_pass: usize,
}

impl Allowance {
    fn passes(&self, code_bytes: usize) -> usize {
        let passes = (self.total_bytes / code_bytes.max(1)).min(code_bytes / self.bytes_for_a_pass);
        passes.clamp(*self.passes.start(), *self.passes.end())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    /// How often each body is taken up, with the latest counts of the others.
    pub passes: usize,
    /// How often each web is visited in one pass.
    pub(super) sweeps: usize,
    /// The temperature at the start and at the end. It falls faster at first.
    pub(super) temperatures: (i32, i32),
    /// The last sweep has this one instead.
    pub(super) final_temperature: i32,
    /// A move is priced unless the guide expects it to lose more than this, beyond what the temperature allows.
    pub(super) expected_loss: LossBound,
    /// A web always looks at chains whose other members have up to this many times its own accesses.
    pub(super) chain_factor: usize,
    /// Trees gain less than slots for their time, so a short search moves them only in its last sweep.
    pub(super) always_moves_trees: bool,
    /// The graphs of this much code are kept, at about four times its size. The rest is analysed in every pass.
    pub(super) bytes_with_kept_graphs: usize,
}

/// A loss that grows with the number of accesses that a move changes.
#[derive(Clone, Copy)]
pub(super) struct LossBound {
    pub base: i64,
    pub per_access: i64,
}

impl LossBound {
    #[inline]
    pub fn of(self, accesses: usize) -> i64 {
        self.base + self.per_access * accesses as i64
    }
}

impl Schedule {
    /// The schedule for a file with this much code. `None` if there is to be no search.
    pub fn of(options: &Options, code_bytes: usize) -> Option<Self> {
        let allowance = match options.effort {
            _ if options.linear_scan.is_some() => return None,
            Effort::Fast => return None,
            Effort::Default => DEFAULT,
            Effort::Best => BEST,
        };
        Some(Self::with_passes(
            options.iterations.map_or(allowance.passes(code_bytes), |passes| passes.get().into()),
        ))
    }

    pub fn of_default_effort(code_bytes: usize) -> Self {
        Self::with_passes(DEFAULT.passes(code_bytes))
    }

    /// For code that repeats itself at length already, in which heat would make like stretches drift apart.
    pub fn cool() -> Self {
        Self { temperatures: (50, 50), ..Self::with_passes(2) }
    }

    /// A longer search pays only if it also starts hotter, and looks at longer chains and less promising moves.
    pub fn with_passes(passes: usize) -> Self {
        let doublings = log2(passes.max(2) as u32) - log2(2);
        let start = (330 + 330 * doublings / 256).min(1200 + 125 * doublings / 256);
        Self {
            passes,
            sweeps: 2,
            temperatures: (start, (start / 7).max(50)),
            final_temperature: 0,
            expected_loss: LossBound { base: (16 * passes as i64).clamp(80, 240), per_access: 30 },
            chain_factor: (2 * passes).clamp(4, 12),
            always_moves_trees: passes >= 8,
            bytes_with_kept_graphs: 7 << 20,
        }
    }

    /// What a doubling of a gram's count in the nearby code is worth. Any earlier, and each stretch of code would
    /// settle on slots of its own.
    pub(super) fn nearby_weight(&self, pass: usize) -> i32 {
        if 2 * (pass + 1) > self.passes { NEARBY_WEIGHT } else { 0 }
    }

    pub(super) fn moves_trees(&self, pass: usize, sweep: usize) -> bool {
        self.always_moves_trees || (pass + 1, sweep + 1) == (self.passes, self.sweeps)
    }

    /// The temperature of each sweep of `pass`.
    pub(super) fn temperatures_of(&self, pass: usize) -> impl Iterator<Item = i32> {
        let ((first, last), final_sweep) = (self.temperatures, self.passes * self.sweeps - 1);
        let at = move |sweep: usize| {
            if sweep == final_sweep {
                self.final_temperature
            } else {
                let left = (256 * (final_sweep - sweep) / final_sweep) as i32;
                last + (first - last) * (left * (512 + left) / 768) / 256
            }
        };
        (pass * self.sweeps..(pass + 1) * self.sweeps).map(at)
    }
}
