//! Sweeps: purges and redrives, which pass over a queue a slice at a time and survive restarts.
//!
//! A sweep's messages are fixed when it starts, so it ends even if they come straight back.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::ids::{BlobId, QueueId, Seq, Time};

/// How many may run at once, and how many that have ended are kept to be listed.
pub const MAX_SWEEPS: usize = 100;

pub type SweepId = u64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Purge,
    Redrive {
        /// Without one, each message goes back to its source.
        to: Option<String>,
        /// The time between two messages.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SweepState {
    Running,
    /// Its target is full.
    Blocked,
    Done,
    Cancelled,
}

impl SweepState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Cancelled)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub queue: QueueId,
    pub queue_name: Arc<str>,
    pub action: Action,
    /// It covers the messages below this,
    pub end: Seq,
    /// but none that was sent later and took the place of one,
    pub end_id: BlobId,
    /// and only these, if it has a filter.
    pub only: Option<RoaringTreemap>,
    pub total: u64,
    pub started_wall_ms: u64,
    pub progress: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub state: SweepState,
    pub next: Seq,
    pub swept: u64,
    pub skipped: u64,
    /// When the next message may go, in broker time, finer than a [`Time`] for fast paces.
    pub due: Duration,
}

impl Sweep {
    pub fn selection_bytes(&self) -> usize {
        self.only.as_ref().map_or(0, RoaringTreemap::serialized_size)
    }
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
            self.ended.push((id, Sweep { only: None, ..sweep }));
            if self.ended.len() > MAX_SWEEPS {
                // A purge is kept only for its caller to read the count, so old ones go first.
                let older = &self.ended[..MAX_SWEEPS / 2];
                let purge = older.iter().position(|(_, sweep)| sweep.action == Action::Purge);
                self.ended.remove(purge.unwrap_or(0));
            }
        }
    }

    /// Each sweep that changed since the last call, or `None` if it is no longer running.
    pub fn take_unsaved(&mut self) -> impl Iterator<Item = (SweepId, Option<&Sweep>)> {
        std::mem::take(&mut self.unsaved).into_iter().map(|id| (id, self.running.get(&id)))
    }
}
