//! The states of a message, and its endings.

use crate::names::names;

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

names!(MessageState, "a state":
    Ready = "ready",
    Leased = "leased",
    Delayed = "delayed",
    Held = "held",
    Acked = "acked",
    Cancelled = "cancelled",
    DeadLettered = "dead_lettered",
    Expired = "expired",
    Dropped = "dropped",
    Purged = "purged",
);

impl MessageState {
    /// Whether it is ready, delayed or leased, and so may still be acked without anyone's help.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Ready | Self::Delayed | Self::Leased)
    }
}
