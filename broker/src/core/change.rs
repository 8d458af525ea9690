//! What a commit is made of. These types are stored, and sent between nodes: see [`format`].

use std::sync::Arc;

use bytes::Bytes;
use leaseq_proto::Settings;
use minicbor::{CborLen, Decode, Encode};

use super::{
    breaker::{Breaker, Scope},
    flow::FlowChange,
    foreign,
    format::{self, Format, Unreadable},
    groups::GroupChange,
    ids::{BlobId, FlowId, Group, Key, Now, QueueId, ScheduleId, Secret, Seq, Time},
    message::Lease,
    producers::RememberedSend,
    queue::{Labels, Tally},
    schedule::ScheduleChange,
    sweep::{Progress, Sweep, SweepId},
    tickets::TicketChange,
};

/// Changes that happen together or not at all.
#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
pub struct Commit {
    #[n(0)]
    pub(super) now: Now,
    #[n(1)]
    pub(super) changes: Vec<Change>,
    /// The format in force after it, in which it is encoded.
    #[cbor(skip)]
    pub(super) format: Format,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
pub enum Change {
    /// The first change of all.
    #[n(0)]
    Founded {
        #[n(0)]
        secret: Secret,
        #[n(1)]
        first_id: BlobId,
    },
    /// The broker started, or took the lead: every running lease and every ticket begins again at full length.
    #[n(1)]
    Restarted,
    /// Changes nothing; the commit is made only to record its time.
    #[n(2)]
    Stamped,
    /// The queue gets the next [`QueueId`].
    #[n(3)]
    QueueCreated {
        #[cbor(n(0), with = "foreign")]
        name: Arc<str>,
        #[cbor(n(1), with = "foreign")]
        settings: Box<Settings>,
    },
    #[n(4)]
    Queue(#[n(0)] QueueId, #[n(1)] QueueChange),
    #[n(5)]
    Message(#[n(0)] QueueId, #[n(1)] Seq, #[n(2)] MessageChange),
    /// A producer's call got these ids.
    #[n(6)]
    SendRemembered(#[n(0)] Box<RememberedSend>),
    /// The sweep gets the next [`SweepId`].
    #[n(7)]
    SweepStarted(#[n(0)] Box<Sweep>),
    #[n(8)]
    SweepAdvanced(#[n(0)] SweepId, #[n(1)] Progress),
    /// The state came from a backup: every lease is released, and no earlier receipt matches.
    #[n(9)]
    Restored {
        #[n(0)]
        receipt_secret: Secret,
        #[n(1)]
        first_id: BlobId,
    },
    /// From here on, everything is stored in this format.
    #[n(10)]
    FormatRaised(#[n(0)] Format),
    #[n(11)]
    Evicted(#[n(0)] Eviction),
    #[n(12)]
    Schedule(#[n(0)] ScheduleId, #[n(1)] ScheduleChange),
    #[n(13)]
    Flow(#[n(0)] FlowId, #[n(1)] FlowChange),
}

/// What is forgotten to keep within the leader's [`Capacity`](super::Capacity).
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, CborLen)]
pub enum Eviction {
    /// So many of the producers that have been silent longest.
    #[n(0)]
    Producers(#[n(0)] usize),
    /// So many of the oldest notes of how a message ended.
    #[n(1)]
    Outcomes(#[n(0)] usize),
    /// A sweep that has ended.
    #[n(2)]
    Sweep(#[n(0)] SweepId),
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
pub enum QueueChange {
    #[n(0)]
    Updated(#[cbor(n(0), with = "foreign")] Box<Settings>),
    #[n(1)]
    Paused(#[n(0)] bool),
    /// Its name is free at once, and the timers then remove its messages.
    #[n(2)]
    Deleted,
    /// A deleted queue is empty, and is dropped.
    #[n(3)]
    Forgotten,
    /// The message gets the next [`BlobId`].
    #[n(4)]
    Sent(#[n(0)] Box<Admitted>),
    /// So many of its oldest idempotency keys are forgotten.
    #[n(5)]
    KeysForgotten(#[n(0)] usize),
    #[n(6)]
    Tallied(#[n(0)] Tally),
    #[n(7)]
    Tickets(#[n(0)] TicketChange),
    #[n(8)]
    Labelled(#[cbor(n(0), with = "foreign")] Labels),
    /// So many of the finished messages that ended first are forgotten.
    #[n(9)]
    FinishedForgotten(#[n(0)] usize),
    #[n(10)]
    FinishedPurged(#[n(0)] BlobId),
    /// The timers resume it at this time.
    #[n(11)]
    PausedUntil(#[n(0)] Time),
    #[n(12)]
    Group(#[n(0)] Group, #[n(1)] Box<GroupChange>),
    /// With `None` it is closed.
    #[n(13)]
    Breaker(#[n(0)] Box<(Scope, Option<Breaker>)>),
    #[n(14)]
    BreakerReason(#[cbor(n(0), with = "foreign")] Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
pub struct Admitted {
    #[cbor(n(0), with = "foreign")]
    pub payload: Bytes,
    #[n(1)]
    pub size: u32,
    #[n(2)]
    pub priority: u8,
    #[n(3)]
    pub group: Group,
    #[n(4)]
    pub due: Time,
    #[n(5)]
    pub expires: Option<Time>,
    #[n(6)]
    pub idempotency_key: Option<Key>,
    #[n(7)]
    pub unique: Option<Key>,
    /// The waiting message whose place it takes.
    #[n(8)]
    pub replaces: Option<Seq>,
    /// The leased messages with its unique key are not to be delivered again.
    #[cbor(n(9), skip_if = "std::ops::Not::not")]
    pub replaces_leased: bool,
    #[n(10)]
    pub due_wall_ms: Option<u64>,
    /// With this, it keeps its own `due` when it takes a message's place.
    #[n(11)]
    pub debounced_since: Option<Time>,
    /// The message whose place it takes is kept as finished.
    #[n(12)]
    pub retains: Option<Box<Retained>>,
    /// The flow that it joins. Without one it inherits that of the message whose place it takes.
    #[n(13)]
    pub flow: Option<FlowId>,
    /// That flow remembers its idempotency key, and not its queue.
    #[cbor(n(14), skip_if = "std::ops::Not::not")]
    pub is_flow_key: bool,
}

/// A message that has ended is kept.
#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
pub struct Retained {
    /// Among the finished messages of this queue.
    #[n(0)]
    pub queue: QueueId,
    /// Encoded. It gets the next [`BlobId`].
    #[cbor(n(1), with = "foreign")]
    pub completion: Bytes,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
pub enum MessageChange {
    /// A new delivery, with a new receipt.
    #[n(0)]
    Leased(#[cbor(n(0), with = "foreign")] Arc<Lease>),
    #[n(1)]
    Extended(#[cbor(n(0), with = "foreign")] Arc<Lease>),
    /// An encoded failure joins its history, and gets the next [`BlobId`].
    #[n(2)]
    Failed(#[cbor(n(0), with = "foreign")] Bytes),
    /// Its lease has ended, and it may be delivered again from the given time.
    #[n(3)]
    HandedBack(#[n(0)] HandBack, #[n(1)] Time),
    /// Its delay is over.
    #[n(4)]
    Readied,
    #[n(5)]
    Held,
    #[n(6)]
    DeadLettered(#[n(0)] QueueId),
    #[n(7)]
    Redriven(#[n(0)] QueueId),
    #[n(8)]
    Removed(#[n(0)] Exit),
    /// Like `Removed`, but it is kept.
    #[n(9)]
    Finished(#[n(0)] Exit, #[n(1)] Box<Retained>),
    /// An encoded text replaces its progress, and gets the next [`BlobId`].
    #[n(10)]
    Progressed(#[cbor(n(0), with = "foreign")] Bytes),
    /// It was cancelled while it is leased.
    #[n(11)]
    CancelRequested,
    /// It waits until `due`, or else until that time by the wall clock. No earlier receipt works.
    #[n(12)]
    Rescheduled {
        #[n(0)]
        due: Time,
        #[n(1)]
        due_wall_ms: Option<u64>,
    },
    /// The attempt that is about to fail does not count.
    #[n(13)]
    AttemptRefunded,
    /// Its body cannot be read, so it is held for good.
    #[n(20)]
    Damaged,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, CborLen)]
#[cbor(index_only)]
pub enum HandBack {
    #[n(0)]
    Nacked,
    #[n(1)]
    Released,
    #[n(2)]
    LeaseExpired,
}

/// How a message has ended for good.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, CborLen)]
#[cbor(index_only)]
pub enum Exit {
    #[n(0)]
    Acked,
    #[n(1)]
    Dropped,
    #[n(2)]
    Expired,
    #[n(3)]
    Purged,
    /// The ledger counts it as purged.
    #[n(4)]
    Cancelled,
}

impl Commit {
    pub fn time(&self) -> Time {
        self.now.time
    }

    pub fn change_count(&self) -> usize {
        self.changes.len()
    }

    pub fn encode_into(&self, out: &mut Vec<u8>) {
        self.format.encode_into(self, out);
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.format.encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Unreadable> {
        Ok(Self { format: Format::of(bytes)?, ..format::decode(bytes)? })
    }
}
