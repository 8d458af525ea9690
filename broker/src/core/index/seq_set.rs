//! Ordered sets of sequence numbers, one per key, all in one tree.
//!
//! Numbers are kept 64 to a word, so a run of them costs under a byte each and a key with one
//! member costs no allocation of its own.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    iter,
    ops::RangeInclusive,
};

use crate::core::Seq;

#[derive(Debug)]
pub struct SeqSet<K> {
    words: BTreeMap<(K, u64), u64>,
}

impl<K> Default for SeqSet<K> {
    fn default() -> Self {
        Self { words: BTreeMap::new() }
    }
}

impl<K: Copy + Ord> SeqSet<K> {
    pub fn insert(&mut self, key: K, Seq(seq): Seq) {
        // Most often it is the newest of all, which needs no search.
        let word = match self.words.last_entry() {
            Some(last) if *last.key() == (key, seq / 64) => last.into_mut(),
            _ => self.words.entry((key, seq / 64)).or_default(),
        };
        *word |= 1 << (seq % 64);
    }

    /// How many entries the tree has: at least one for each key.
    pub fn word_count(&self) -> usize {
        self.words.len()
    }

    pub fn first_after(&self, key: K, after: Seq) -> Option<Seq> {
        let mut members = self.members((key, after.0 / 64)..=(key, u64::MAX));
        members.find_map(|(_, seq)| (seq > after).then_some(seq))
    }

    pub fn remove(&mut self, key: K, Seq(seq): Seq) {
        if let Entry::Occupied(mut word) = self.words.entry((key, seq / 64)) {
            *word.get_mut() &= !(1 << (seq % 64));
            if *word.get() == 0 {
                word.remove();
            }
        }
    }

    /// The members of the given keys, by key and then by number.
    pub fn range(&self, keys: RangeInclusive<K>) -> impl Iterator<Item = (K, Seq)> {
        self.members((*keys.start(), 0)..=(*keys.end(), u64::MAX))
    }

    fn members(&self, words: RangeInclusive<(K, u64)>) -> impl Iterator<Item = (K, Seq)> {
        self.words.range(words).flat_map(|(&(key, word), &bits)| {
            ones(bits).map(move |bit| (key, Seq(word * 64 + bit)))
        })
    }
}

/// The positions of the set bits, lowest first.
pub fn ones(mut bits: u64) -> impl Iterator<Item = u64> {
    iter::from_fn(move || {
        let lowest = (bits != 0).then(|| u64::from(bits.trailing_zeros()));
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
