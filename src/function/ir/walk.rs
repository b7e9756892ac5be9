//! Short walks from an instruction to the producer of its operand, or to the consumer of its result.

use super::{Code, InstId, Kind};

/// How many instructions any one walk may visit. It keeps each pass linear.
pub const WALK_LIMIT: usize = 96;

/// An instruction, or a whole nested frame, with its net effect on the stack.
#[derive(Clone, Copy)]
pub struct Item {
    pub first: InstId,
    pub last: InstId,
    pub pops: u32,
    pub pushes: u32,
}

impl Code {
    /// The items before `id`, nearest first, to the start of its arm or to [`WALK_LIMIT`].
    #[inline]
    pub fn items_before(&self, mut id: InstId) -> impl Iterator<Item = Item> {
        let items = std::iter::from_fn(move || {
            let last = self[id].prev;
            id = match self[last].kind {
                Kind::Open(_) | Kind::Arm(_) => return None,
                Kind::Close(frame) => self.frames[frame].open,
                _ => last,
            };
            Some(Item { first: id, last, pops: self[id].pops.into(), pushes: self[last].pushes.into() })
        });
        items.take(WALK_LIMIT)
    }

    /// The item that pushed the top operand of `id`, if it pushed nothing else.
    pub fn producer(&self, id: InstId) -> Option<Item> {
        let mut above = 0;
        for item in self.items_before(id) {
            if item.pushes > above {
                return (item.pushes == 1).then_some(item);
            }
            above = above - item.pushes + item.pops;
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
