//! What each effort spends. Costs and temperatures are in the units of `model::draft`, in which a new
//! sequence of four bytes costs about 128.

use crate::common::Effort;

pub(crate) struct Schedule {
    /// How often each body is taken up, with the latest counts of the others.
    pub passes: usize,
    /// How often each web is visited in one pass.
    pub(super) sweeps: usize,
    /// The temperature falls from the first to the second.
    pub(super) temperatures: (i32, i32),
    /// The last sweep has this one instead.
    pub(super) final_temperature: i32,
    /// A move is priced if the guide expects it to lose less than this, and the second for each access.
    pub(super) slack: (i64, i64),
    /// A web always looks at chains whose other members have up to this many times its own accesses.
    pub(super) chain_factor: usize,
}

impl Schedule {
    /// None if there is to be no search.
    pub fn of(effort: Effort) -> Option<Self> {
        let default = Self {
            passes: 2,
            sweeps: 2,
            temperatures: (180, 50),
            final_temperature: 0,
            slack: (100, 10),
            chain_factor: 3,
        };
        match effort {
            Effort::Fast => None,
            Effort::Default => Some(default),
            Effort::Best => Some(Self { passes: 14, sweeps: 2, temperatures: (700, 100), ..default }),
        }
    }

    /// The temperature of each sweep of `pass`.
    pub(super) fn temperatures_of(&self, pass: usize) -> Vec<i32> {
        let ((first, last), final_sweep) = (self.temperatures, self.passes * self.sweeps - 1);
        let at = |sweep: usize| {
            if sweep == final_sweep {
                self.final_temperature
            } else {
                first + (last - first) * sweep as i32 / final_sweep as i32
            }
        };
        (pass * self.sweeps..(pass + 1) * self.sweeps).map(at).collect()
    }
}
