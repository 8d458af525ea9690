//! The idempotency keys of an import's lines.
//!
//! A line is known by its text, and by how many equal lines came before it. So a file that was
//! edited can be imported again, and only its new lines are added.

use std::collections::HashMap;

use sha2::{Digest as _, Sha256};

/// The different lines that are counted. Further ones are also known by their numbers.
const MAX_COUNTED: usize = 1_000_000;

type Digest = [u8; 16];

pub struct LineKeys<'a> {
    key: &'a str,
    counts: HashMap<Digest, u32>,
}

impl<'a> LineKeys<'a> {
    pub fn new(key: &'a str) -> Self {
        Self { key, counts: HashMap::new() }
    }

    /// The key of the next line.
    pub fn next(&mut self, number: u64, text: &[u8]) -> String {
        let hash = Sha256::new().chain_update(self.key).chain_update([0]).chain_update(text);
        let digest: Digest = *hash.finalize().first_chunk().expect("SHA-256 has 32 bytes");
        let suffix = if self.counts.len() < MAX_COUNTED || self.counts.contains_key(&digest) {
            let count = self.counts.entry(digest).or_default();
            *count += 1;
            format!("copy {count}")
        } else {
            // If such a line moves it is sent again, but it is never taken for another.
            format!("line {number}")
        };
        format!("{} {suffix}", hex::encode(digest))
    }
}
