//! Collects a job's result as it arrives, in bounded memory.

use leaseq_client::Done;

pub struct ResultBuffer {
    /// Empty once the result is too large.
    kept: Vec<u8>,
    bytes: usize,
    most_bytes: usize,
}

impl ResultBuffer {
    pub fn new(most_bytes: usize) -> Self {
        Self { kept: Vec::new(), bytes: 0, most_bytes }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        self.bytes = self.bytes.saturating_add(chunk.len());
        if self.is_too_large() {
            self.kept = Vec::new();
        } else {
            self.kept.extend(chunk);
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn is_too_large(&self) -> bool {
        self.bytes > self.most_bytes
    }

    pub fn into_done(self) -> Done {
        if self.is_too_large() {
            Done::new().omitted_result(self.bytes)
        } else {
            Done::new().result(self.kept)
        }
    }
}
