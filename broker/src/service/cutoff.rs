//! A moment in a queue's life, to which a count, and then the purge or redrive that was agreed to
//! on that count, can both be held.
//!
//! Sequence numbers and the ids of bodies and failures only rise, and every node has the same. So a
//! cutoff stores nothing, and outlasts a restart or a failover.

use std::{fmt, str::FromStr};

use leaseq_proto::{Error, Result, wire};

use crate::engine::{BlobId, Entry, QueueId, QueueInfo, Seq};

#[derive(Clone, Copy)]
pub struct Cutoff {
    queue: QueueId,
    end: Seq,
    last_id: BlobId,
}

impl Cutoff {
    pub fn now(queue: &QueueInfo) -> Self {
        Self { queue: queue.id, end: queue.end, last_id: queue.last_id }
    }

    pub(super) fn check(self, queue: &QueueInfo) -> Result<()> {
        let why = "the cutoff is not of this queue; take it from a dry run on this one";
        if self.queue == queue.id { Ok(()) } else { Err(Error::invalid(why)) }
    }

    /// Whether the message was in the queue then, and no later failure is what makes it match.
    pub(super) fn covers(self, entry: &Entry, filter: &wire::Filter) -> bool {
        let has_arrived_since = entry.id() > self.last_id
            || matches!(entry, Entry::Unfinished(seq, _) if *seq >= self.end);
        let has_failed_since = entry.latest_failure().is_some_and(|id| id > self.last_id);
        let depends_on_failures = filter.reason.is_some() || filter.state != 0;
        !(has_arrived_since || (has_failed_since && depends_on_failures))
    }
}

impl fmt::Display for Cutoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.queue.0, self.end.0, self.last_id.0)
    }
}

impl FromStr for Cutoff {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (queue, rest) = text.split_once('-')?;
            let (end, last_id) = rest.split_once('-')?;
            Some(Self {
                queue: QueueId(queue.parse().ok()?),
                end: Seq(end.parse().ok()?),
                last_id: BlobId(last_id.parse().ok()?),
            })
        };
        parse().ok_or_else(|| Error::invalid("pass a cutoff exactly as a dry run gave it"))
    }
}
