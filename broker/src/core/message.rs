//! What the index knows of a message. Its payload and the text of its failures are blobs.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::ids::{Blob, BlobId, Group, Key, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MessageState {
    Ready,
    Leased,
    Delayed,
    /// Bound for a dead-letter queue that is full or missing.
    Held,
}

impl MessageState {
    pub const ALL: [Self; 4] = [Self::Ready, Self::Leased, Self::Delayed, Self::Held];

    /// The state of a message that may be delivered from `ready_at` on.
    pub(super) fn waiting(ready_at: Time, now: Time) -> Self {
        if ready_at <= now { Self::Ready } else { Self::Delayed }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub id: BlobId,
    /// The bytes of its body and headers.
    pub size: u32,
    pub priority: u8,
    pub group: Group,
    pub state: MessageState,
    /// When it joined this queue. Its ttl counts from here.
    pub arrived: Time,
    /// When it could first be delivered. Its age counts from here.
    pub due: Time,
    pub extra: Extra,
}

/// What most waiting messages lack. While it is all default it takes no memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extra {
    /// When it is ready again, once it has been handed back.
    pub retry_at: Time,
    /// The end of the ttl that its send set.
    pub expires: Option<Time>,
    /// Numbers its receipts. Unlike `receive_count`, a release does not take one back.
    pub deliveries: u32,
    pub receive_count: u32,
    /// The latest lease, for as long as its receipt works, which may be past its end.
    pub lease: Option<Arc<Lease>>,
    pub failures: Option<Failures>,
    /// The queue that dead-lettered it.
    pub source: Option<Arc<str>>,
    /// The attempts that it used before it was dead-lettered.
    pub earlier_receive_count: u32,
    pub first_leased: Option<Time>,
    pub unique: Option<Key>,
}

/// Shared by all the messages of one receive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub granted: Time,
    pub until: Time,
    /// What a restart sets it back to.
    pub length: Duration,
    pub worker: Arc<str>,
}

/// The blobs of the first and the latest [`Failure`], which are the same after just one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failures {
    pub first: BlobId,
    pub latest: BlobId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub wall_ms: u64,
    pub reason: String,
    pub detail: String,
    pub worker: String,
    pub attempt: u32,
}

impl Failure {
    /// The index does not keep the size of a failure's text, so all count the same.
    pub(super) fn blob(id: BlobId) -> Blob {
        Blob { id, size: 256 }
    }
}

/// The part of a message that decides where its queue counts and files it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct IndexKey {
    pub state: MessageState,
    pub size: u32,
    pub priority: u8,
    pub group: Group,
    pub unique: Option<Key>,
}

impl Message {
    /// When it became ready, or will.
    pub fn ready_at(&self) -> Time {
        self.due.max(self.extra.retry_at)
    }

    /// The blobs of its failures, oldest first.
    pub fn failures(&self) -> impl Iterator<Item = BlobId> + use<> {
        self.extra.failures.into_iter().flat_map(|Failures { first, latest }| {
            [first].into_iter().chain((latest != first).then_some(latest))
        })
    }

    /// Every blob that lives as long as this message.
    pub(super) fn blobs(&self) -> impl Iterator<Item = Blob> + use<> {
        [Blob { id: self.id, size: self.size }]
            .into_iter()
            .chain(self.failures().map(Failure::blob))
    }

    pub(super) fn deliver(&mut self, lease: &Arc<Lease>) {
        self.state = MessageState::Leased;
        self.extra.lease = Some(lease.clone());
        self.extra.first_leased.get_or_insert(lease.granted);
        self.extra.deliveries = self.extra.deliveries.wrapping_add(1).max(1);
        self.extra.receive_count = self.extra.receive_count.saturating_add(1);
    }

    pub(super) fn index_key(&self) -> IndexKey {
        let &Self { state, size, priority, group, .. } = self;
        IndexKey { state, size, priority, group, unique: self.extra.unique }
    }
}
