//! Waiters, in turn for each queue and each with a deadline.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::{QueueId, Time};

/// Names a waiter. Lower ones came first.
pub type WaiterId = u64;

pub struct WaitList<T> {
    waiters: BTreeMap<WaiterId, (QueueId, Time, T)>,
    turns: BTreeSet<(QueueId, WaiterId)>,
    deadlines: BTreeSet<(Time, WaiterId)>,
}

impl<T> Default for WaitList<T> {
    fn default() -> Self {
        Self { waiters: BTreeMap::new(), turns: BTreeSet::new(), deadlines: BTreeSet::new() }
    }
}

impl<T> WaitList<T> {
    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    pub fn join(&mut self, id: WaiterId, queue: QueueId, deadline: Time, waiter: T) {
        self.waiters.insert(id, (queue, deadline, waiter));
        self.turns.insert((queue, id));
        self.deadlines.insert((deadline, id));
    }

    pub fn leave(&mut self, id: WaiterId) -> Option<(QueueId, T)> {
        let (queue, deadline, waiter) = self.waiters.remove(&id)?;
        self.turns.remove(&(queue, id));
        self.deadlines.remove(&(deadline, id));
        Some((queue, waiter))
    }

    /// The waiter whose turn it is.
    pub fn first(&mut self, queue: QueueId) -> Option<(WaiterId, &mut T)> {
        let &(_, id) = self.turns.range((queue, 0)..=(queue, WaiterId::MAX)).next()?;
        Some((id, &mut self.waiters.get_mut(&id)?.2))
    }

    pub fn all(&self, queue: QueueId) -> impl Iterator<Item = (WaiterId, &T)> {
        let turns = self.turns.range((queue, 0)..=(queue, WaiterId::MAX));
        turns.map(|&(_, id)| (id, &self.waiters[&id].2))
    }

    pub fn of(&self, queue: QueueId) -> impl Iterator<Item = &T> {
        self.all(queue).map(|(_, waiter)| waiter)
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// The waiters whose time is up, except those of queues that are still to be served.
    pub fn overdue(&self, now: Time, unserved: &BTreeSet<QueueId>) -> Vec<WaiterId> {
        let overdue = self.deadlines.range(..=(now, WaiterId::MAX)).map(|&(_, id)| id);
        overdue.filter(|id| !unserved.contains(&self.waiters[id].0)).collect()
    }
}
