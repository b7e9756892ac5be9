//! Where an order of trees puts each byte of a body.
//!
//! ```text
//! get 0  [get 1  i32.eqz]  i32.and    ─►    [get 1  i32.eqz]  get 0  i32.and        shifts 3 3 -2 -2 -2 0
//! ```
//!
//! Offsets into the unsearched body name its instructions throughout the search, wherever they are now.
//! Moving a tree costs a step for each of its bytes.

use super::analysis::{Forest, Siblings, Tree};
use crate::common::index::BodyOffset;

/// How far each byte is from its place in the unsearched body.
#[derive(Default)]
pub struct Shifts(Vec<i16>);

/// The siblings that are not in their own order. For each of them, `order` lists the trees by their old ranks.
pub fn reordered<'a>(forest: &'a Forest, order: &'a [u8]) -> impl DoubleEndedIterator<Item = Siblings> + 'a {
    forest.siblings.iter().copied().filter(|siblings| !order[siblings.range()].is_sorted())
}

/// The order that moves nothing.
pub fn own_order(forest: &Forest) -> Box<[u8]> {
    forest.siblings.iter().flat_map(|siblings| 0..siblings.range().len() as u8).collect()
}

impl Shifts {
    pub fn load(&mut self, body_bytes: usize, forest: &Forest, order: &[u8]) {
        self.0.clear();
        self.0.resize(body_bytes, 0);
        for siblings in reordered(forest, order) {
            let trees = &forest.trees[siblings.range()];
            let mut start = trees[0].start.0;
            for tree in order[siblings.range()].iter().map(|&rank| &trees[usize::from(rank)]) {
                self.shift(tree, start.wrapping_sub(tree.start.0) as i16);
                start += u32::from(tree.bytes);
            }
        }
    }

    /// Where the byte that was at `unsearched` is now.
    #[inline]
    pub fn place(&self, unsearched: BodyOffset) -> BodyOffset {
        BodyOffset(unsearched.0.wrapping_add_signed(self.0[unsearched.0 as usize].into()))
    }

    /// Where `tree` ends now. Its last instruction stays last, whatever moves inside it.
    #[inline]
    pub fn end_of(&self, tree: &Tree) -> BodyOffset {
        BodyOffset(self.place(BodyOffset(tree.end().0 - 1)).0 + 1)
    }

    /// Notes that `second`, which was directly after `first`, is now directly before it.
    pub fn exchange(&mut self, [first, second]: &[Tree; 2]) {
        self.shift(first, second.bytes as i16);
        self.shift(second, -(first.bytes as i16));
    }

    fn shift(&mut self, tree: &Tree, distance: i16) {
        self.0[tree.offsets()].iter_mut().for_each(|shift| *shift += distance);
    }
}
