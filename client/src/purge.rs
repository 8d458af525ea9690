//! Purging messages, and counting beforehand what a purge would remove.

use leaseq_proto::{
    Result,
    wire::{self, Call, Reply},
};

use crate::{Client, FailureSummary, Filter, connection::unexpected_reply};

/// What to purge. By default, every message.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PurgeOptions {
    filter: Filter,
    dry_run: bool,
}

impl PurgeOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only these messages.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filter = filter;
        self
    }

    /// Only counts them.
    pub fn dry_run(mut self) -> Self {
        self.dry_run = true;
        self
    }
}

/// What a purge removed, or in a dry run would remove.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Purged {
    /// The unfinished messages, which the ledger counts.
    pub unfinished: u64,
    /// The finished messages that the queue's retention kept.
    pub finished: u64,
    /// In a dry run, both kinds by their latest failure. Otherwise it is empty.
    pub summary: FailureSummary,
}

impl Client {
    /// Removes the matching messages that are in the queue now, finished ones too, and says how
    /// many unfinished ones there were.
    ///
    /// The broker gets 15 minutes beyond the timeout. A repeat would remove newer messages too, so
    /// a lost reply is `outcome_unknown`.
    pub async fn purge(&self, queue: &str, filter: Filter) -> Result<u64> {
        Ok(self.purge_with(queue, PurgeOptions::new().filter(filter)).await?.unfinished)
    }

    /// As [`purge`](Self::purge), with every count and the choice of a dry run.
    pub async fn purge_with(&self, queue: &str, options: PurgeOptions) -> Result<Purged> {
        let call = Call::Purge(wire::Purge {
            queue: queue.to_owned(),
            filter: Some(options.filter.0.into()),
            dry_run: options.dry_run,
        });
        let Reply::Purged(purged) = self.connection.call(call).await? else {
            return Err(unexpected_reply());
        };
        let summary = FailureSummary::from_wire(purged.summary.unwrap_or_default());
        Ok(Purged { unfinished: purged.count, finished: purged.finished, summary })
    }
}
