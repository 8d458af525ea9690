//! The commits that mark a broker's start and stop.

use crate::core::{BlobId, Secret, Txn, change::Change};

impl Txn<'_> {
    /// The first command after recovery. `secret` is used only by a state that has none yet.
    pub fn start(&mut self, secret: Secret) {
        if self.state.last_commit().is_some() {
            self.record(Change::Restarted);
        } else {
            // No broker gives out 2^20 ids a millisecond, so a folder made later repeats none.
            let first_id = BlobId(self.wall_ms << 20 | 1);
            self.record(Change::Founded { secret, first_id });
        }
    }

    /// Stamps the time, so that the next start measures its gap from here.
    pub fn stop(&mut self) {
        self.record(Change::Stopped);
    }
}
