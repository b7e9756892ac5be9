//! The dominator tree and the loop tree: a growing tree whose ancestors can be searched in logarithmic time.
//!
//! Each node keeps its parent and one longer jump. The jumps' lengths are skew-binary, so any ancestor
//! is O(log depth) steps away.

use wasm_regcompact_regalloc::entity::{Entity, EntityVec};

#[derive(Clone, Copy)]
struct Node<K> {
    parent: K,
    jump: K,
    depth: u32,
}

pub struct AncestorTree<K> {
    nodes: EntityVec<K, Node<K>>,
}

impl<K> Default for AncestorTree<K> {
    fn default() -> Self {
        Self { nodes: EntityVec::default() }
    }
}

impl<K: Entity> AncestorTree<K> {
    /// Leaves just the root, which is its own parent.
    pub fn reset(&mut self) {
        self.nodes.reset(1, Node { parent: K::new(0), jump: K::new(0), depth: 0 });
    }

    #[inline]
    pub fn add(&mut self, parent: K) -> K {
        let near = self.nodes[parent];
        let far = self.nodes[near.jump];
        let doubles = near.depth - far.depth == far.depth - self.nodes[far.jump].depth;
        self.nodes.push(Node { parent, jump: if doubles { far.jump } else { parent }, depth: near.depth + 1 })
    }

    #[inline]
    pub fn parent(&self, node: K) -> K {
        self.nodes[node].parent
    }

    /// The highest ancestor for which `holds` is true. It must be true from `node` up to there, and false
    /// for the root.
    #[inline]
    pub fn highest(&self, mut node: K, holds: impl Fn(K) -> bool) -> K {
        loop {
            let Node { parent, jump, .. } = self.nodes[node];
            node = match () {
                () if holds(jump) => jump,
                () if holds(parent) => parent,
                () => return node,
            };
        }
    }

    /// The lowest common ancestor.
    pub fn common(&self, a: K, b: K) -> K {
        let depth = self.nodes[a].depth.min(self.nodes[b].depth);
        if depth == 0 {
            return K::new(0);
        }
        let [mut a, mut b] = [a, b].map(|node| self.highest(node, |above| self.nodes[above].depth >= depth));
        while a != b {
            let (left, right) = (self.nodes[a], self.nodes[b]);
            (a, b) =
                if left.jump == right.jump { (left.parent, right.parent) } else { (left.jump, right.jump) };
        }
        a
    }
}
