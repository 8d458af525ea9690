//! Sweeps: purges and redrives, which pass over a queue a slice at a time and survive restarts.
//!
//! A sweep's messages are fixed when it starts, so it ends even if they come straight back.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use minicbor::{CborLen, Decode, Encode};
use roaring::RoaringTreemap;

use super::{
    foreign,
    ids::{BlobId, QueueId, Seq, Time},
};

/// How many may run at once.
pub const MAX_SWEEPS: usize = 100;

pub type SweepId = u64;

#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
pub enum Action {
    #[n(0)]
    Purge,
    #[n(1)]
    Redrive {
        /// Without one, each message goes back to its source.
        #[n(0)]
        to: Option<String>,
        /// The time between two messages.
        #[n(1)]
        pace: Duration,
    },
}

impl Action {
    pub(super) fn pace(&self) -> Duration {
        match *self {
            Self::Purge => Duration::ZERO,
            Self::Redrive { pace, .. } => pace,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, CborLen)]
#[cbor(index_only)]
pub enum SweepState {
    #[n(0)]
    Running,
    /// Its target is full.
    #[n(1)]
    Blocked,
    #[n(2)]
    Done,
    #[n(3)]
    Cancelled,
}

impl SweepState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Cancelled)
    }
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
pub struct Sweep {
    #[n(0)]
    pub queue: QueueId,
    #[cbor(n(1), with = "foreign")]
    pub queue_name: Arc<str>,
    #[n(2)]
    pub action: Action,
    /// It covers the messages below this,
    #[n(3)]
    pub end: Seq,
    /// but none that was sent later and took the place of one,
    #[n(4)]
    pub end_id: BlobId,
    /// and only these, if it has a filter.
    #[cbor(n(5), with = "foreign")]
    pub only: Option<RoaringTreemap>,
    #[n(6)]
    pub total: u64,
    #[n(7)]
    pub started_wall_ms: u64,
    #[n(8)]
    pub progress: Progress,
    /// A purge goes on to the finished messages. If it has a filter, these are their ids.
    #[cbor(n(9), with = "foreign")]
    pub only_finished: Option<RoaringTreemap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, CborLen)]
pub struct Progress {
    #[n(0)]
    pub state: SweepState,
    #[n(1)]
    pub next: Seq,
    #[n(2)]
    pub swept: u64,
    #[n(3)]
    pub skipped: u64,
    /// When the next message may go, in broker time, finer than a [`Time`] for fast paces.
    #[n(4)]
    pub due: Duration,
    #[cbor(n(5), default)]
    pub skips: Skips,
    #[cbor(n(6), default)]
    pub next_finished: BlobId,
    #[cbor(n(7), default)]
    pub swept_finished: u64,
}

/// Why a redrive has left messages where they were. In format 1 none of these is counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode, CborLen)]
pub struct Skips {
    #[n(0)]
    pub leased: u64,
    /// It has no source, or that was deleted.
    #[n(1)]
    pub no_queue: u64,
    /// It alone is over the target's `max_bytes`.
    #[n(2)]
    pub too_large: u64,
    #[n(3)]
    pub damaged: u64,
}

impl Progress {
    pub fn due_at(&self) -> Time {
        Time(leaseq_proto::millis(self.due))
    }
}

#[derive(Debug, Default)]
pub struct Sweeps {
    pub running: BTreeMap<SweepId, Sweep>,
    /// In the order in which they ended.
    pub ended: Vec<(SweepId, Sweep)>,
    pub started: SweepId,
    /// When some queue last changed, unless the blocked sweeps have been tried again since.
    pub queue_changed_at: Option<Time>,
    unsaved: BTreeSet<SweepId>,
}

impl Sweeps {
    pub fn get(&self, id: SweepId) -> Option<&Sweep> {
        let ended = || self.ended.iter().find(|(ended, _)| *ended == id).map(|(_, sweep)| sweep);
        self.running.get(&id).or_else(ended)
    }

    /// A blocked sweep has no timer, since only a change to some queue can make room for it.
    pub fn next_wake(&self) -> Option<Time> {
        let wake = |Sweep { progress, .. }: &Sweep| match progress.state {
            SweepState::Blocked => self.queue_changed_at,
            _ => Some(progress.due_at()),
        };
        self.running.values().filter_map(wake).min()
    }

    pub fn start(&mut self, sweep: &Sweep) {
        self.started += 1;
        self.running.insert(self.started, sweep.clone());
        self.unsaved.insert(self.started);
    }

    pub fn advance(&mut self, id: SweepId, progress: Progress) {
        self.unsaved.insert(id);
        self.running.entry(id).and_modify(|sweep| sweep.progress = progress);
        if progress.state.has_ended()
            && let Some(sweep) = self.running.remove(&id)
        {
            self.ended.push((id, Sweep { only: None, only_finished: None, ..sweep }));
        }
    }

    /// The ended sweep to forget next, if there are more than `max_count`. A purge is kept only
    /// for its caller to read the count, so one in the older half goes before any redrive.
    pub fn excess(&self, max_count: usize) -> Option<SweepId> {
        let oldest = self.ended.first().filter(|_| self.ended.len() > max_count)?;
        let mut older = self.ended[..max_count / 2].iter();
        Some(older.find(|(_, sweep)| sweep.action == Action::Purge).unwrap_or(oldest).0)
    }

    pub fn mark_all_unsaved(&mut self) {
        self.unsaved.extend(self.running.keys());
    }

    /// Each sweep that changed since the last call, or `None` if it is no longer running.
    pub fn take_unsaved(&mut self) -> impl Iterator<Item = (SweepId, Option<&Sweep>)> {
        std::mem::take(&mut self.unsaved).into_iter().map(|id| (id, self.running.get(&id)))
    }
}
