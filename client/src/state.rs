//! The states of a message, and its endings.

use std::{fmt, str::FromStr};

use leaseq_proto::{Error, Result, wire};

/// Where a message is in its life: in one of four states, or at one of the endings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MessageState {
    /// Waiting for a worker.
    Ready,
    /// With a worker.
    Leased,
    /// Not yet due, or backing off.
    Delayed,
    /// A dead letter for which there is no room or no dead-letter queue, or a damaged message.
    Held,
    /// A state from a newer broker. A filter cannot ask for it.
    Other,
    /// Its work is done.
    Acked,
    /// It was cancelled, and not acked.
    Cancelled,
    /// It was moved to the dead-letter queue.
    DeadLettered,
    /// It was removed at its ttl.
    Expired,
    /// It made way for a newer message, or was replaced by one.
    Dropped,
    /// It was purged, or its queue was deleted.
    Purged,
}

const KNOWN: [(MessageState, wire::MessageState, &str); 10] = [
    (MessageState::Ready, wire::MessageState::Ready, "ready"),
    (MessageState::Leased, wire::MessageState::Leased, "leased"),
    (MessageState::Delayed, wire::MessageState::Delayed, "delayed"),
    (MessageState::Held, wire::MessageState::Held, "held"),
    (MessageState::Acked, wire::MessageState::Acked, "acked"),
    (MessageState::Cancelled, wire::MessageState::Cancelled, "cancelled"),
    (MessageState::DeadLettered, wire::MessageState::DeadLettered, "dead_lettered"),
    (MessageState::Expired, wire::MessageState::Expired, "expired"),
    (MessageState::Dropped, wire::MessageState::Dropped, "dropped"),
    (MessageState::Purged, wire::MessageState::Purged, "purged"),
];

impl MessageState {
    /// The state as the command line and the metrics spell it.
    pub fn as_str(self) -> &'static str {
        KNOWN.into_iter().find(|row| row.0 == self).map_or("other", |row| row.2)
    }

    /// Whether it is ready, delayed or leased, and so may still be acked without anyone's help.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Ready | Self::Delayed | Self::Leased)
    }

    pub(crate) fn to_wire(self) -> i32 {
        // Not 0, which in a filter matches everything.
        KNOWN.into_iter().find(|row| row.0 == self).map_or(-1, |row| row.1.into())
    }

    pub(crate) fn from_wire(state: wire::MessageState) -> Self {
        KNOWN.into_iter().find(|row| row.1 == state).map_or(Self::Other, |row| row.0)
    }
}

impl fmt::Display for MessageState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for MessageState {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = KNOWN.into_iter().find(|row| row.2.eq_ignore_ascii_case(text));
        found.map(|row| row.0).ok_or_else(|| {
            Error::invalid(format!("a state is one of {}", KNOWN.map(|row| row.2).join(", ")))
        })
    }
}
