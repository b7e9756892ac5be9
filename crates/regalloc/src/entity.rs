//! Dense typed indices, and the vectors that only they can index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A small integer that names one item of a kind.
pub trait Entity: Copy + Ord {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;

    /// Comes after every item.
    fn end() -> Self {
        Self::new(i32::MAX as usize)
    }
}

/// Defines an [`Entity`]. It holds its index with the top bit set, so that an `Option` of it is four bytes too.
#[doc(hidden)]
#[macro_export]
macro_rules! __entity {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(std::num::NonZeroU32);

        impl $crate::entity::Entity for $name {
            #[inline]
            fn new(index: usize) -> Self {
                debug_assert!(index <= i32::MAX as usize);
                Self(const { std::num::NonZeroU32::new(1 << 31).unwrap() } | index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                (self.0.get() & i32::MAX as u32) as usize
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(formatter, "{}({})", stringify!($name), $crate::entity::Entity::index(*self))
            }
        }
    };
}
pub use crate::__entity as entity;

#[cfg(debug_assertions)]
thread_local! {
    static ITEMS_VISITED: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

/// How many items of any [`EntityVec`] or [`Lists`] this thread has indexed, visited or reset. Tests of scaling read
/// it, since it measures each pass without that pass's help.
#[cfg(debug_assertions)]
pub fn items_visited() -> u64 {
    ITEMS_VISITED.get()
}

#[inline(always)]
fn count_visits(_items: usize) {
    #[cfg(debug_assertions)]
    ITEMS_VISITED.set(ITEMS_VISITED.get() + _items as u64);
}

/// Pushes an item if `condition` holds, with no branch for the processor to mispredict.
#[inline(always)]
pub fn push_if<T: Copy>(items: &mut Vec<T>, condition: bool, item: T) {
    let len = items.len() + usize::from(condition);
    items.push(item);
    items.truncate(len);
}

/// A vector indexed by `K`.
#[derive(Clone, Debug)]
pub struct EntityVec<K, V> {
    items: Vec<V>,
    key: PhantomData<K>,
}

impl<K, V> Default for EntityVec<K, V> {
    fn default() -> Self {
        Self { items: Vec::new(), key: PhantomData }
    }
}

impl<K, V> FromIterator<V> for EntityVec<K, V> {
    fn from_iter<I: IntoIterator<Item = V>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), key: PhantomData }
    }
}

impl<K: Entity, V> EntityVec<K, V> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { items: Vec::with_capacity(capacity), key: PhantomData }
    }

    /// `len` copies of `item`.
    pub fn filled(len: usize, item: V) -> Self
    where
        V: Clone,
    {
        Self { items: vec![item; len], key: PhantomData }
    }

    #[inline]
    pub fn push(&mut self, item: V) -> K {
        let key = self.next_key();
        self.items.push(item);
        key
    }

    /// The key that the next `push` returns.
    #[inline]
    pub fn next_key(&self) -> K {
        K::new(self.items.len())
    }

    /// Holds `len` copies of `item` from now on, in the same allocation.
    pub fn reset(&mut self, len: usize, item: V)
    where
        V: Clone,
    {
        count_visits(len);
        self.items.clear();
        self.items.resize(len, item);
    }

    /// Holds `items` from now on, in the same allocation.
    #[inline]
    pub fn refill(&mut self, items: impl Iterator<Item = V>) {
        self.items.clear();
        self.items.extend(items);
        count_visits(self.items.len());
    }

    pub fn clear(&mut self) {
        self.items.clear();
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + use<K, V> {
        (0..self.items.len()).map(K::new)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &V)> + ExactSizeIterator + Clone {
        self.items.iter().enumerate().inspect(|_| count_visits(1)).map(|(index, item)| (K::new(index), item))
    }

    #[inline]
    pub fn values(&self) -> &[V] {
        &self.items
    }

    #[inline]
    pub fn values_mut(&mut self) -> &mut [V] {
        &mut self.items
    }
}

impl<K: Entity, V> Index<K> for EntityVec<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        count_visits(1);
        &self.items[key.index()]
    }
}

impl<K: Entity, V> IndexMut<K> for EntityVec<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        count_visits(1);
        &mut self.items[key.index()]
    }
}

/// A list of `V` for each `K`, all in one allocation.
#[derive(Clone, Debug)]
pub struct Lists<K, V> {
    /// List `k` is `items[starts[k]..starts[k + 1]]`.
    starts: Vec<u32>,
    items: Vec<V>,
    key: PhantomData<K>,
}

impl<K, V> Default for Lists<K, V> {
    fn default() -> Self {
        Self { starts: Vec::new(), items: Vec::new(), key: PhantomData }
    }
}

impl<K: Entity, V: Copy> Lists<K, V> {
    /// The length of all the lists together.
    pub fn total(&self) -> usize {
        self.items.len()
    }

    /// All the lists, one after another.
    pub fn all(&self) -> &[V] {
        &self.items
    }

    /// The lists up to and including that of `key`, one after another.
    pub fn up_to(&self, key: K) -> &[V] {
        &self.items[..self.starts[key.index() + 1] as usize]
    }

    /// Sorts `pairs` into `keys` lists by counting. Each list keeps the order of `pairs`.
    pub fn group(&mut self, keys: usize, pairs: impl Iterator<Item = (K, V)> + Clone) {
        count_visits(keys);
        self.starts.clear();
        self.starts.resize(keys + 2, 0);
        self.items.clear();
        let Some((_, filler)) = pairs.clone().next() else { return };
        let starts = &mut self.starts[2..];
        pairs.clone().for_each(|(key, _)| starts[key.index()] += 1);
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }
        self.items.resize(total as usize, filler);
        let (cursors, items) = (&mut self.starts[1..], &mut self.items[..]);
        pairs.for_each(|(key, item)| {
            let place = cursors[key.index()];
            cursors[key.index()] = place + 1;
            items[place as usize] = item;
        });
    }
}

impl<K: Entity, V> Index<K> for Lists<K, V> {
    type Output = [V];

    #[inline]
    fn index(&self, key: K) -> &[V] {
        count_visits(1);
        &self.items[self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize]
    }
}

/// Disjoint sets of `K`, each named by its lowest member.
#[derive(Clone, Debug)]
pub struct Partition<K> {
    parents: EntityVec<K, K>,
}

impl<K> Default for Partition<K> {
    fn default() -> Self {
        Self { parents: EntityVec::default() }
    }
}

impl<K: Entity> Partition<K> {
    /// Starts again with `len` sets of one member.
    pub fn reset(&mut self, len: usize) {
        self.parents.items.clear();
        self.parents.items.extend((0..len).map(K::new));
    }

    #[inline]
    pub fn find(&mut self, mut key: K) -> K {
        while self.parents[key] != key {
            self.parents[key] = self.parents[self.parents[key]];
            key = self.parents[key];
        }
        key
    }

    /// Joins two sets, and returns the name of the result.
    pub fn join(&mut self, a: K, b: K) -> K {
        let (a, b) = (self.find(a), self.find(b));
        self.parents[a.max(b)] = a.min(b);
        a.min(b)
    }
}
