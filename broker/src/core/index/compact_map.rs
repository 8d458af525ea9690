//! An ordered map that takes little more memory than its keys and values.
//!
//! A `BTreeMap` leaves a third to a half of its nodes empty. Here the entries are in sorted arrays,
//! which grow and shrink in small steps.

use std::{collections::BTreeMap, ops::RangeInclusive};

const LEAF_ENTRIES: usize = 128;
const STEP_ENTRIES: usize = 8;

#[derive(Debug)]
pub struct CompactMap<K, V> {
    /// Each is filed under a key that is no higher than its first. Only a sole leaf may be empty.
    leaves: BTreeMap<K, Leaf<K, V>>,
    len: usize,
}

#[derive(Debug)]
struct Leaf<K, V> {
    keys: Vec<K>,
    values: Vec<V>,
}

impl<K, V> Default for CompactMap<K, V> {
    fn default() -> Self {
        Self { leaves: BTreeMap::new(), len: 0 }
    }
}

/// Like [`Vec::insert`], but the vector grows by a few entries, or a sixteenth, and not twofold.
pub fn insert_tightly<T>(vector: &mut Vec<T>, at: usize, value: T) {
    if vector.len() == vector.capacity() {
        vector.reserve_exact(STEP_ENTRIES.min(vector.len() + 1).max(vector.len() / 16));
    }
    vector.insert(at, value);
}

/// Gives back the memory of a vector that has lost many entries.
pub fn shrink<T>(vector: &mut Vec<T>) {
    if vector.capacity() - vector.len() > vector.len() / 4 + STEP_ENTRIES {
        // A copy, since an allocator may shrink a block without giving any of it back.
        let mut copy = Vec::with_capacity(vector.len());
        copy.append(vector);
        *vector = copy;
    }
}

impl<K: Copy + Ord, V: Copy> CompactMap<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn memory_bytes(&self) -> usize {
        const LEAF_BYTES: usize = 128;
        match self.len {
            0 => 0,
            len => len * (size_of::<K>() + size_of::<V>()) * 7 / 6 + self.leaves.len() * LEAF_BYTES,
        }
    }

    pub fn get(&self, key: K) -> Option<V> {
        let (_, leaf) = self.leaves.range(..=key).next_back()?;
        leaf.keys.binary_search(&key).ok().map(|at| leaf.values[at])
    }

    pub fn first(&self) -> Option<(K, V)> {
        self.leaves.first_key_value()?.1.entry(0)
    }

    /// The entry with the lowest key from `from` on.
    pub fn first_from(&self, from: K) -> Option<(K, V)> {
        let leaf = self.leaves.range(..=from).next_back().map(|(_, leaf)| leaf);
        leaf.and_then(|leaf| leaf.entry(leaf.keys.partition_point(|&key| key < from))).or_else(
            || {
                self.leaves
                    .range(from..)
                    .find_map(|(_, leaf)| leaf.entry(0).filter(|it| it.0 >= from))
            },
        )
    }

    pub fn range(&self, keys: RangeInclusive<K>) -> impl DoubleEndedIterator<Item = (K, V)> {
        let (start, end) = keys.into_inner();
        let first = self.leaves.range(..=start).next_back().map_or(start, |(&first, _)| first);
        self.leaves.range(first..=end.max(first)).flat_map(move |(_, leaf)| {
            let from = leaf.keys.partition_point(|&key| key < start);
            let to = leaf.keys.partition_point(|&key| key <= end);
            (from..to).map(|at| (leaf.keys[at], leaf.values[at]))
        })
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.edit(key, |place| *place = Some(value));
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        self.edit(key, Option::take)
    }

    /// Adds, changes or removes one entry, with one search.
    pub fn edit<T>(&mut self, key: K, edit: impl FnOnce(&mut Option<V>) -> T) -> T {
        let is_sole = self.leaves.len() <= 1;
        let (filed_as, leaf) = match self.leaves.range_mut(..=key).next_back() {
            Some((&filed_as, leaf)) => (filed_as, leaf),
            // The first leaf takes lower keys, so that a falling run makes no leaf for each.
            None => {
                let empty = Leaf { keys: Vec::new(), values: Vec::new() };
                let first = self.leaves.pop_first().map_or(empty, |(_, first)| first);
                (key, self.leaves.entry(key).or_insert(first))
            }
        };
        let place = leaf.keys.binary_search(&key);
        let mut value = place.ok().map(|at| leaf.values[at]);
        let result = edit(&mut value);
        match (place, value) {
            (Err(_), None) => {}
            (Ok(at), Some(value)) => leaf.values[at] = value,
            (Err(at), Some(value)) => {
                self.len += 1;
                if let Some(upper) = leaf.insert(at, key, value) {
                    self.leaves.insert(upper.keys[0], upper);
                }
            }
            (Ok(at), None) => {
                self.len -= 1;
                leaf.remove(at);
                if leaf.keys.is_empty() && !is_sole {
                    self.leaves.remove(&filed_as);
                }
            }
        }
        result
    }
}

impl<K: Copy, V: Copy> Leaf<K, V> {
    fn entry(&self, at: usize) -> Option<(K, V)> {
        Some((*self.keys.get(at)?, self.values[at]))
    }

    /// Gives its upper half if it is then full.
    fn insert(&mut self, at: usize, key: K, value: V) -> Option<Self> {
        insert_tightly(&mut self.keys, at, key);
        insert_tightly(&mut self.values, at, value);
        (self.keys.len() == LEAF_ENTRIES).then(|| {
            let half = LEAF_ENTRIES / 2;
            let upper =
                Self { keys: self.keys.split_off(half), values: self.values.split_off(half) };
            self.shrink();
            upper
        })
    }

    fn remove(&mut self, at: usize) {
        self.keys.remove(at);
        self.values.remove(at);
        self.shrink();
    }

    fn shrink(&mut self) {
        shrink(&mut self.keys);
        shrink(&mut self.values);
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn it_behaves_as_a_tree_does_while_it_grows_and_shrinks() {
        let (mut rng, mut map, mut tree) =
            (StdRng::seed_from_u64(1), CompactMap::default(), BTreeMap::new());
        let copied = |(&key, &value): (&u64, &u32)| (key, value);
        for step in 0..40_000 {
            let key = rng.random_range(0..1_000);
            if rng.random_bool(if step / 10_000 % 2 == 0 { 0.9 } else { 0.001 }) {
                map.insert(key, step);
                tree.insert(key, step);
            } else {
                assert_eq!(map.remove(key), tree.remove(&key));
            }
            let key = rng.random_range(0..1_000);
            assert_eq!((map.get(key), map.len()), (tree.get(&key).copied(), tree.len()));
            assert_eq!(map.first(), tree.first_key_value().map(copied));
            assert_eq!(map.first_from(key), tree.range(key..).next().map(copied));
            let keys = || key..=key + 200;
            assert!(map.range(keys()).take(3).eq(tree.range(keys()).take(3).map(copied)));
            assert_eq!(map.range(keys()).next_back(), tree.range(keys()).next_back().map(copied));
        }
    }
}
