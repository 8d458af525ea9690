//! A transaction: the commands that will share one commit, all at one instant.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    change::{Change, Commit, MessageChange, QueueChange},
    ids::{QueueId, Seq, Time},
    queue::Tally,
    state::{BACKGROUND_DELAY, State},
};

/// An instant by both clocks. Rules use broker time; the wall clock is only shown to people, and
/// measures the gap of a restart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Now {
    pub time: Time,
    pub wall_ms: u64,
}

/// Background work (timers, purges and redrives) handles at most this many messages in one
/// transaction, so that a million expiring messages never keep a command waiting.
const BACKGROUND_MESSAGES: usize = 4_096;

/// One large message can take the room of any number of small ones. Past this many drops in a
/// transaction, sends that need more get `queue_full`.
const DROPS: usize = 65_536;

#[must_use = "the state is ahead of the journal until the commit is written"]
pub struct Txn<'a> {
    pub(super) state: &'a mut State,
    pub(super) now: Time,
    pub(super) wall_ms: u64,
    /// How many more messages background work may handle.
    pub(super) background_budget: usize,
    /// How many more messages `drop-oldest` may remove.
    pub(super) drop_budget: usize,
    pub(super) changes: Vec<Change>,
    /// The queues in which a ticket was served or has ended.
    pub(super) moved_lines: BTreeSet<QueueId>,
    weight: usize,
    stirred: BTreeSet<QueueId>,
}

impl State {
    /// Starts a transaction. `now.time` is never before that of the last.
    pub fn begin(&mut self, now: Now) -> Txn<'_> {
        debug_assert!(now.time >= self.root.now.time);
        Txn {
            state: self,
            now: now.time,
            wall_ms: now.wall_ms,
            background_budget: BACKGROUND_MESSAGES,
            drop_budget: DROPS,
            changes: Vec::new(),
            moved_lines: BTreeSet::new(),
            weight: 0,
            stirred: BTreeSet::new(),
        }
    }
}

impl Txn<'_> {
    /// The most weight that chores, drops and tallies add to a transaction, on top of what its
    /// commands foresee.
    pub const UNFORESEEN_WEIGHT: usize = 7 << 20;

    pub fn now(&self) -> Time {
        self.now
    }

    /// No less than the bytes that the changes so far take in the journal.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// The queues in which a waiting receive or send may now get on, since the last call.
    pub fn take_stirred(&mut self) -> BTreeSet<QueueId> {
        self.reschedule();
        std::mem::take(&mut self.stirred)
    }

    /// Ends the transaction. There is a commit only if something changed.
    pub fn finish(mut self) -> Option<Commit> {
        if !self.changes.is_empty() || self.state.tallies_due.is_some_and(|due| due <= self.now) {
            self.state.tallies_due = None;
            for (id, tally) in std::mem::take(&mut self.state.tallies) {
                if self.state.queues.contains_key(&id) {
                    self.record_queue(id, QueueChange::Tallied(tally));
                }
            }
        }
        self.state.reschedule_edited(self.now);
        let now = Now { time: self.now, wall_ms: self.wall_ms };
        (!self.changes.is_empty()).then(|| {
            self.state.root.now = now;
            Commit { now, changes: self.changes }
        })
    }

    pub(super) fn reschedule(&mut self) {
        self.stirred.extend(self.state.reschedule_edited(self.now));
    }

    pub(super) fn record(&mut self, change: Change) {
        self.state.apply(&change, self.now);
        self.weight += change.weight();
        self.changes.push(change);
    }

    pub(super) fn record_queue(&mut self, id: QueueId, change: QueueChange) {
        self.record(Change::Queue(id, change));
    }

    pub(super) fn record_message(&mut self, id: QueueId, seq: Seq, change: MessageChange) {
        self.record(Change::Message(id, seq, change));
    }

    /// How many messages its timers, purges and redrives have handled.
    pub fn background_done(&self) -> usize {
        BACKGROUND_MESSAGES - self.background_budget
    }

    /// How many messages a background task may handle now, up to `most`.
    pub(super) fn background_slice(&self, most: usize) -> usize {
        most.min(self.background_budget)
    }

    pub(super) fn spend_background(&mut self, count: usize) {
        self.background_budget = self.background_budget.saturating_sub(count);
    }

    pub(super) fn tally(&mut self, id: QueueId) -> &mut Tally {
        self.state.tallies_due.get_or_insert(self.now + BACKGROUND_DELAY);
        self.state.tallies.entry(id).or_default()
    }
}
