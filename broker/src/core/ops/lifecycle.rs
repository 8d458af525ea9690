//! The commits that mark a broker's start and stop.

use crate::core::{BlobId, Secret, Txn, change::Change};

impl Txn<'_> {
    /// The first command after recovery. `secret` is used only by a state that has none yet.
    pub fn start(&mut self, secret: Secret) {
        if self.state.last_commit().is_some() {
            self.record(Change::Restarted);
        } else {
            self.record(Change::Founded { secret, first_id: BlobId::first_at(self.wall_ms) });
        }
    }

    /// Records the time, so that the next start goes on from here.
    pub fn stamp(&mut self) {
        self.record(Change::Stamped);
    }
}
