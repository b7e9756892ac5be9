//! Short walks from an instruction to the producer of its operand, or to the consumer of its result.

use super::{Code, InstId, Kind};

/// How many instructions any one walk may visit. It keeps each pass linear.
pub const WALK_LIMIT: usize = 96;

impl Code {
    /// The instruction, or the `end`, that pushed the top operand of `id`, if it pushed nothing else.
    pub fn producer(&self, id: InstId) -> Option<InstId> {
        let (mut at, mut above) = (self[id].prev, 0);
        for _ in 0..WALK_LIMIT {
            let first = match self[at].kind {
                Kind::Open(_) | Kind::Arm(_) => return None,
                Kind::Close(frame) => self.frames[frame].open,
                _ => at,
            };
            let pushes = u32::from(self[at].pushes);
            if pushes > above {
                return (pushes == 1).then_some(at);
            }
            above = above - pushes + u32::from(self[first].pops);
            at = self[first].prev;
        }
        None
    }

    /// The instruction that takes the value that `id` leaves on top, and how many operands lie above it.
    pub fn consumer(&self, id: InstId) -> Option<(InstId, u32)> {
        let (mut at, mut above) = (self[id].next, 0);
        for _ in 0..WALK_LIMIT {
            if u32::from(self[at].pops) > above {
                return Some((at, above));
            }
            above -= u32::from(self[at].pops);
            at = match self[at].kind {
                Kind::Open(frame) => self.frames[frame].close,
                Kind::Arm(_) | Kind::Close(_) => return None,
                _ => at,
            };
            above += u32::from(self[at].pushes);
            at = self[at].next;
        }
        None
    }
}
