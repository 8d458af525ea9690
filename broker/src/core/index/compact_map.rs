//! An ordered map by id that takes little more memory than its keys and values.
//!
//! A `BTreeMap` whose keys mostly come in order leaves its nodes half empty. Here the entries are in
//! sorted arrays, which grow and shrink in small steps.

use std::collections::BTreeMap;

use crate::core::BlobId;

const LEAF_ENTRIES: usize = 256;
const STEP_ENTRIES: usize = 8;

#[derive(Debug, Default)]
pub struct CompactMap {
    /// No leaf is empty, and each is filed under an id that is no higher than its first.
    leaves: BTreeMap<BlobId, Leaf>,
    len: u64,
}

#[derive(Debug, Default)]
struct Leaf {
    ids: Vec<BlobId>,
    values: Vec<u32>,
}

impl Leaf {
    fn insert(&mut self, at: usize, id: BlobId, value: u32) {
        if self.ids.len() == self.ids.capacity() {
            self.ids.reserve_exact(STEP_ENTRIES);
            self.values.reserve_exact(STEP_ENTRIES);
        }
        self.ids.insert(at, id);
        self.values.insert(at, value);
    }

    fn shrink(&mut self) {
        if self.ids.capacity() - self.ids.len() > self.ids.len() / 4 + STEP_ENTRIES {
            // Copies, since an allocator may shrink a block without giving any of it back.
            (self.ids, self.values) = (self.ids.clone(), self.values.clone());
        }
    }
}

impl CompactMap {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn memory_bytes(&self) -> usize {
        const LEAF_BYTES: usize = 192;
        self.len as usize * 14 + self.leaves.len() * LEAF_BYTES
    }

    pub fn get(&self, id: BlobId) -> Option<u32> {
        let (_, leaf) = self.leaves.range(..=id).next_back()?;
        leaf.ids.binary_search(&id).ok().map(|at| leaf.values[at])
    }

    /// The ids from `from` on, in order.
    pub fn ids_from(&self, from: BlobId) -> impl Iterator<Item = BlobId> {
        let first = self.leaves.range(..=from).next_back().map_or(from, |(&first, _)| first);
        let ids = self.leaves.range(first..).flat_map(|(_, leaf)| leaf.ids.iter().copied());
        ids.skip_while(move |&id| id < from)
    }

    pub fn insert(&mut self, id: BlobId, value: u32) {
        let leaf = match self.leaves.range_mut(..=id).next_back() {
            Some((_, leaf)) => leaf,
            // The first leaf takes all lower ids, so that a falling run makes no leaf for each.
            None => {
                let first = self.leaves.pop_first().unwrap_or_default().1;
                self.leaves.entry(BlobId(0)).or_insert(first)
            }
        };
        match leaf.ids.binary_search(&id) {
            Ok(at) => return leaf.values[at] = value,
            Err(at) => leaf.insert(at, id, value),
        }
        self.len += 1;
        if leaf.ids.len() == LEAF_ENTRIES {
            let half = LEAF_ENTRIES / 2;
            let upper = Leaf { ids: leaf.ids.split_off(half), values: leaf.values.split_off(half) };
            leaf.shrink();
            self.leaves.insert(upper.ids[0], upper);
        }
    }

    pub fn remove(&mut self, id: BlobId) -> Option<u32> {
        let (&key, leaf) = self.leaves.range_mut(..=id).next_back()?;
        let at = leaf.ids.binary_search(&id).ok()?;
        leaf.ids.remove(at);
        let value = leaf.values.remove(at);
        self.len -= 1;
        if leaf.ids.is_empty() {
            self.leaves.remove(&key);
        } else {
            leaf.shrink();
        }
        Some(value)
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
        for step in 0..40_000 {
            let id = BlobId(rng.random_range(0..2_000));
            if rng.random_bool(if step / 10_000 % 2 == 0 { 0.9 } else { 0.001 }) {
                map.insert(id, step);
                tree.insert(id, step);
            } else {
                assert_eq!(map.remove(id), tree.remove(&id));
            }
            let id = BlobId(rng.random_range(0..2_000));
            assert_eq!((map.get(id), map.len()), (tree.get(&id).copied(), tree.len() as u64));
            assert!(map.ids_from(id).take(3).eq(tree.range(id..).take(3).map(|(&id, _)| id)));
        }
    }
}
