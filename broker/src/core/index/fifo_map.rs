//! A map that forgets its oldest entries first, and is checkpointed in chunks.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use minicbor::{CborLen, Decode, Encode};

use crate::core::Time;

const CHUNK_ENTRIES: u64 = 512;

#[derive(Debug)]
pub struct FifoMap<K, V> {
    entries: VecDeque<(Time, K, V)>,
    /// The position of the oldest entry, counting all that there ever were.
    first: u64,
    positions: BTreeMap<K, u64>,
    unsaved: BTreeSet<u64>,
}

#[derive(Encode, Decode, CborLen)]
pub struct Chunk<K, V> {
    #[n(0)]
    pub first: u64,
    #[n(1)]
    pub entries: Vec<(Time, K, V)>,
}

impl<K, V> Default for FifoMap<K, V> {
    fn default() -> Self {
        Self {
            entries: VecDeque::new(),
            first: 0,
            positions: BTreeMap::new(),
            unsaved: BTreeSet::new(),
        }
    }
}

impl<K: Copy + Ord, V: Copy> FifoMap<K, V> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The latest value under `key`, and when it was noted.
    pub fn get(&self, key: &K) -> Option<(Time, V)> {
        let (time, _, value) = self.entries[(self.positions.get(key)? - self.first) as usize];
        Some((time, value))
    }

    /// When each entry was noted, oldest first.
    pub fn times(&self) -> impl Iterator<Item = Time> {
        self.entries.iter().map(|entry| entry.0)
    }

    pub fn insert(&mut self, time: Time, key: K, value: V) {
        let position = self.end();
        self.entries.push_back((time, key, value));
        self.positions.insert(key, position);
        self.unsaved.insert(position / CHUNK_ENTRIES);
    }

    pub fn pop_oldest(&mut self) -> Option<Time> {
        let (time, key, _) = self.entries.pop_front()?;
        if self.positions.get(&key) == Some(&self.first) {
            self.positions.remove(&key);
        }
        self.unsaved.insert(self.first / CHUNK_ENTRIES);
        self.first += 1;
        if self.entries.is_empty() {
            (self.entries, self.first) = (VecDeque::new(), 0);
        }
        Some(time)
    }

    /// Each chunk that changed since the last call, or `None` if it is gone.
    pub fn take_unsaved(&mut self) -> impl Iterator<Item = (u64, Option<Chunk<K, V>>)> {
        std::mem::take(&mut self.unsaved).into_iter().map(|number| {
            let first = self.first.max(number * CHUNK_ENTRIES);
            let end = self.end().min((number + 1) * CHUNK_ENTRIES);
            let chunk = (first < end).then(|| {
                let span = (first - self.first) as usize..(end - self.first) as usize;
                Chunk { first, entries: self.entries.range(span).copied().collect() }
            });
            (number, chunk)
        })
    }

    pub fn mark_all_unsaved(&mut self) {
        self.unsaved.extend(self.first / CHUNK_ENTRIES..self.end().div_ceil(CHUNK_ENTRIES));
    }

    pub fn restore(mut chunks: Vec<Chunk<K, V>>) -> Self {
        chunks.sort_by_key(|chunk| chunk.first);
        let mut map = Self { first: chunks.first().map_or(0, |c| c.first), ..Self::default() };
        for (time, key, value) in chunks.into_iter().flat_map(|chunk| chunk.entries) {
            map.insert(time, key, value);
        }
        map.unsaved.clear();
        map
    }

    fn end(&self) -> u64 {
        self.first + self.entries.len() as u64
    }
}
