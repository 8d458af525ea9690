//! The commits that mark a broker's start, its stop and its upgrade.

use leaseq_proto::{Error, ErrorCode, Result};

use crate::core::{BlobId, Format, Secret, Txn, change::Change};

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

    /// The caller makes sure that every node, and the data folder, allows this format.
    pub fn raise_format(&mut self, format: Format) {
        if format > self.state.format {
            self.record(Change::FormatRaised(format));
        }
    }

    /// Refuses a command that would store something which the format in force has no place for.
    pub(super) fn require_format(&self, needed: Format) -> Result<()> {
        let format = self.state.format;
        if needed <= format {
            return Ok(());
        }
        let message = format!("this call needs data format {needed}, and the data has {format}");
        Err(Error::new(ErrorCode::Unsupported, message))
    }
}
