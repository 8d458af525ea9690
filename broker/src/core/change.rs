//! What a commit is made of. This is the journal's format: variants and fields are encoded by
//! position, so new ones go last, and any change needs a new format version.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use leaseq_proto::Settings;
use serde::{Deserialize, Serialize};

use super::{
    ids::{BlobId, Group, Key, QueueId, Secret, Seq, Time},
    message::Lease,
    ops::labels::{self, Labels},
    producers::RememberedSend,
    queue::Tally,
    sweep::{Progress, Sweep, SweepId},
    tickets::{Holder, TicketId},
    txn::Now,
};

/// Changes that happen together or not at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub(super) now: Now,
    pub(super) changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// The first change of all.
    Founded {
        secret: Secret,
        first_id: BlobId,
    },
    /// The broker started, or took the lead: every running lease and every ticket begins again at full length.
    Restarted,
    /// Changes nothing; the commit is made only to record its time.
    Stamped,
    /// The queue gets the next [`QueueId`].
    QueueCreated {
        name: Arc<str>,
        #[serde(with = "stored_settings")]
        settings: Box<Settings>,
    },
    Queue(QueueId, QueueChange),
    Message(QueueId, Seq, MessageChange),
    /// A producer's call got these ids.
    SendRemembered(Box<RememberedSend>),
    /// The sweep gets the next [`SweepId`].
    SweepStarted(Box<Sweep>),
    SweepAdvanced(SweepId, Progress),
    /// The state came from a backup: every lease is released, and no earlier receipt matches.
    Restored {
        receipt_secret: Secret,
        first_id: BlobId,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum QueueChange {
    Updated(#[serde(with = "stored_settings")] Box<Settings>),
    Paused(bool),
    /// Its name is free at once, and the timers then remove its messages.
    Deleted,
    /// A deleted queue is empty, and is dropped.
    Forgotten,
    /// The message gets the next [`BlobId`].
    Sent(Box<Admitted>),
    /// So many of its oldest idempotency keys are forgotten.
    KeysForgotten(usize),
    Tallied(Tally),
    Tickets(TicketChange),
    Labelled(Labels),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TicketChange {
    /// The queue has so many tellers.
    TellersSet(u32),
    Taken {
        id: TicketId,
        holder: Arc<Holder>,
        lease: Duration,
    },
    Renewed(TicketId),
    /// So many of the first tickets that wait get the lowest free tellers.
    Served(usize),
    /// It was returned, or has lapsed.
    Ended(TicketId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Admitted {
    pub payload: Bytes,
    pub size: u32,
    pub priority: u8,
    pub group: Group,
    pub due: Time,
    pub expires: Option<Time>,
    pub idempotency_key: Option<Key>,
    pub unique: Option<Key>,
    /// The waiting message whose place it takes.
    pub replaces: Option<Seq>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum MessageChange {
    /// A new delivery, with a new receipt.
    Leased(Arc<Lease>),
    Extended(Arc<Lease>),
    /// An encoded failure joins its history, and gets the next [`BlobId`].
    Failed(Bytes),
    /// Its lease has ended, and it may be delivered again from the given time.
    HandedBack(HandBack, Time),
    /// Its delay is over.
    Readied,
    Held,
    DeadLettered(QueueId),
    Redriven(QueueId),
    Removed(Exit),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum HandBack {
    Nacked,
    Released,
    LeaseExpired,
}

/// The ledger's line for a message that is gone for good.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Acked,
    Dropped,
    Expired,
    Purged,
}

impl Commit {
    pub fn time(&self) -> Time {
        self.now.time
    }

    pub fn change_count(&self) -> usize {
        self.changes.len()
    }
}

impl Change {
    /// No less than it takes in the journal.
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Queue(_, QueueChange::Sent(message)) => 96 + message.payload.len(),
            Self::Message(_, _, MessageChange::Leased(lease) | MessageChange::Extended(lease)) => {
                64 + lease.worker.len()
            }
            Self::Message(_, _, MessageChange::Failed(failure)) => 32 + failure.len(),
            Self::SendRemembered(send) => 64 + 12 * send.ids.len(),
            Self::SweepStarted(sweep) => 1024 + sweep.selection_bytes(),
            Self::QueueCreated { .. } | Self::Queue(_, QueueChange::Updated(_)) => 2048,
            Self::Queue(_, QueueChange::Tickets(TicketChange::Taken { holder, .. })) => {
                80 + holder.job.len() + holder.host.len() + holder.command.len()
            }
            Self::Queue(_, QueueChange::Labelled(all)) => 32 + labels::weight(all),
            Self::Message(..) => 32,
            _ => 80,
        }
    }
}

/// Settings are stored as protobuf, so that a new one needs no new format.
pub mod stored_settings {
    use std::borrow::Borrow;

    use bytes::Bytes;
    use leaseq_proto::{Settings, wire::QueueSettings};
    use prost::Message;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(all: &impl Borrow<Settings>, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(&QueueSettings::from_iter(all.borrow().to_vec()).encode_to_vec())
    }

    pub fn deserialize<'a, D: Deserializer<'a>, T: From<Settings>>(from: D) -> Result<T, D::Error> {
        let stored = QueueSettings::decode(Bytes::deserialize(from)?).map_err(Error::custom)?;
        let present: Result<Vec<_>, _> = stored.present().collect();
        Ok(Settings::default().with(present.map_err(Error::custom)?).into())
    }
}
