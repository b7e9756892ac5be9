//! What each effort spends. Costs and temperatures are in the units of `cost::draft`, in which a new
//! sequence of four bytes costs about 128.

use crate::common::Effort;

pub(crate) struct Schedule {
    /// How often each body is taken up, with the latest counts of the others.
    pub passes: usize,
    /// How often each web is visited in one pass.
    pub(super) sweeps: usize,
    /// The temperature at the start and at the end. It falls evenly between them.
    pub(super) temperatures: (i32, i32),
    /// The last sweep has this one instead.
    pub(super) final_temperature: i32,
    /// A move is priced unless the guide expects it to lose more than this, beyond what the temperature allows.
    pub(super) expected_loss: LossBound,
    /// A web always looks at chains whose other members have up to this many times its own accesses.
    pub(super) chain_factor: usize,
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
    /// None if there is to be no search.
    pub fn of(effort: Effort) -> Option<Self> {
        let default = Self {
            passes: 2,
            sweeps: 2,
            temperatures: (180, 50),
            final_temperature: 0,
            expected_loss: LossBound { base: 100, per_access: 10 },
            chain_factor: 3,
            bytes_with_kept_graphs: 7 << 20,
        };
        match effort {
            Effort::Fast => None,
            Effort::Default => Some(default),
            Effort::Best => Some(Self { passes: 14, sweeps: 2, temperatures: (700, 100), ..default }),
        }
    }

    /// The temperature of each sweep of `pass`.
    pub(super) fn temperatures_of(&self, pass: usize) -> impl Iterator<Item = i32> {
        let ((first, last), final_sweep) = (self.temperatures, self.passes * self.sweeps - 1);
        let at = move |sweep: usize| {
            if sweep == final_sweep {
                self.final_temperature
            } else {
                first + (last - first) * sweep as i32 / final_sweep as i32
            }
        };
        (pass * self.sweeps..(pass + 1) * self.sweeps).map(at)
    }
}
