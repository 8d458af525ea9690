//! Waiters, in turn for each queue and each with a deadline.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::{QueueId, Time};

/// Names a waiter. Lower ones came first.
pub type Ticket = u64;

pub struct Line<T> {
    waiters: BTreeMap<Ticket, (QueueId, Time, T)>,
    turns: BTreeSet<(QueueId, Ticket)>,
    deadlines: BTreeSet<(Time, Ticket)>,
}

impl<T> Default for Line<T> {
    fn default() -> Self {
        Self { waiters: BTreeMap::new(), turns: BTreeSet::new(), deadlines: BTreeSet::new() }
    }
}

impl<T> Line<T> {
    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    pub fn join(&mut self, ticket: Ticket, queue: QueueId, deadline: Time, waiter: T) {
        self.waiters.insert(ticket, (queue, deadline, waiter));
        self.turns.insert((queue, ticket));
        self.deadlines.insert((deadline, ticket));
    }

    pub fn leave(&mut self, ticket: Ticket) -> Option<(QueueId, T)> {
        let (queue, deadline, waiter) = self.waiters.remove(&ticket)?;
        self.turns.remove(&(queue, ticket));
        self.deadlines.remove(&(deadline, ticket));
        Some((queue, waiter))
    }

    /// The waiter whose turn it is.
    pub fn first(&mut self, queue: QueueId) -> Option<(Ticket, &mut T)> {
        let &(_, ticket) = self.turns.range((queue, 0)..=(queue, Ticket::MAX)).next()?;
        Some((ticket, &mut self.waiters.get_mut(&ticket)?.2))
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// The waiters whose time is up, except those of queues that are still to be served.
    pub fn overdue(&self, now: Time, unserved: &BTreeSet<QueueId>) -> Vec<Ticket> {
        let overdue = self.deadlines.range(..=(now, Ticket::MAX)).map(|&(_, ticket)| ticket);
        overdue.filter(|ticket| !unserved.contains(&self.waiters[ticket].0)).collect()
    }
}
