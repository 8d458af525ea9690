//! The idempotency keys of an import's lines.
//!
//! A line is known by its text, and by how many equal lines came before it. So a file that was
//! edited can be imported again, and only its new lines are added.
//!
//! Release 0.1.0 knew a line by its number, as `KEY:NUMBER`. Each message still carries that key,
//! and has the new one in [`CONTENT_KEY_HEADER`]. A broker takes the message for a duplicate if it
//! knows either key, and remembers only the new one. A broker of 0.1.0 goes by the number alone.

use std::collections::HashMap;

use leaseq_client::NewMessage;
use leaseq_proto::limits::CONTENT_KEY_HEADER;
use sha2::{Digest as _, Sha256};

/// The different lines that are counted. A broker remembers no more keys than this.
const MAX_COUNTED: usize = 1_000_000;
/// No less than a line's key adds to the size of its headers.
pub const HEADER_BYTES: usize = CONTENT_KEY_HEADER.len() + 64;

type Digest = [u8; 16];

pub struct LineKeys<'a> {
    key: &'a str,
    counts: HashMap<Digest, u32>,
}

impl<'a> LineKeys<'a> {
    pub fn new(key: &'a str) -> Self {
        Self { key, counts: HashMap::new() }
    }

    /// Gives `message` the keys of a line. The lines must come in their order.
    pub fn apply(&mut self, message: NewMessage, number: u64, text: &[u8]) -> NewMessage {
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
        message
            .idempotency_key(format!("{}:{number}", self.key))
            .header(CONTENT_KEY_HEADER, format!("{} {suffix}", hex::encode(digest)))
    }
}
