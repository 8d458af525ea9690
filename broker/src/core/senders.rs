//! Schedules and flows are *senders*: each sends a message by itself when its time has come. This
//! says what each is waiting for, so that one which waits costs nothing.
//!
//! None of it is stored. After a restart every sender is tried when it is due, and waits afresh.

use std::collections::{BTreeMap, BTreeSet};

use super::{BlobId, FlowId, Now, QueueId, ScheduleId, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sender {
    Schedule(ScheduleId),
    Flow(FlowId),
}

/// What a sender waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Until {
    Time(Time),
    WallTime(u64),
    /// Room in this queue, in line since this time.
    Room(QueueId, Time),
    /// This message to end, to be held or to leave its queue.
    End(BlobId),
}

#[derive(Debug, Default)]
pub struct Senders {
    until: BTreeMap<Sender, Until>,
    in_order: BTreeSet<(Until, Sender)>,
    /// The queues that have changed since the first in their line was tried.
    queues_to_retry: BTreeSet<QueueId>,
}

impl Senders {
    pub fn until(&self, sender: Sender) -> Option<Until> {
        self.until.get(&sender).copied()
    }

    pub fn set(&mut self, sender: Sender, until: Until) {
        self.remove(sender);
        self.until.insert(sender, until);
        self.in_order.insert((until, sender));
    }

    pub fn remove(&mut self, sender: Sender) {
        self.until.remove(&sender).inspect(|&old| _ = self.in_order.remove(&(old, sender)));
    }

    /// One that was in the line already keeps its place.
    pub fn wait_for_room(&mut self, sender: Sender, queue: QueueId, now: Time) {
        self.queues_to_retry.remove(&queue);
        if !matches!(self.until(sender), Some(Until::Room(it, _)) if it == queue) {
            self.set(sender, Until::Room(queue, now));
        }
    }

    pub fn note_change(&mut self, queue: QueueId) {
        self.queues_to_retry.extend(self.first_in_line(queue).map(|_| queue));
    }

    /// Called for every message that ends, is held or leaves its queue.
    pub fn note_end(&mut self, message: BlobId) {
        if let Some((Until::End(_), _)) = self.in_order.last()
            && let Some((until, sender)) = self.first_from(Until::End(message))
            && until == Until::End(message)
        {
            self.set(sender, Until::WallTime(0));
        }
    }

    /// The sender to try next. Those that were waiting for room come first.
    pub fn next_due(&mut self, now: Now) -> Option<Sender> {
        while let Some(&queue) = self.queues_to_retry.first() {
            match self.first_in_line(queue) {
                None => self.queues_to_retry.remove(&queue),
                first => return first,
            };
        }
        self.timers(now).find(|&(due, _)| due <= now.time).map(|(_, sender)| sender)
    }

    pub fn next_wake(&self, now: Now) -> Option<Time> {
        let retry = (!self.queues_to_retry.is_empty()).then_some(now.time);
        self.timers(now).map(|(due, _)| due).chain(retry).min()
    }

    /// The first sender by each clock, and when it is due in broker time.
    fn timers(&self, now: Now) -> impl Iterator<Item = (Time, Sender)> {
        let firsts = [Until::WallTime(0), Until::Time(Time(0))].map(|from| self.first_from(from));
        firsts.into_iter().flatten().filter_map(move |(until, sender)| match until {
            Until::WallTime(due) => Some((now.time + Time(due).since(Time(now.wall_ms)), sender)),
            Until::Time(due) => Some((due, sender)),
            Until::Room(..) | Until::End(_) => None,
        })
    }

    pub fn first_in_line(&self, queue: QueueId) -> Option<Sender> {
        let (until, sender) = self.first_from(Until::Room(queue, Time(0)))?;
        matches!(until, Until::Room(it, _) if it == queue).then_some(sender)
    }

    fn first_from(&self, until: Until) -> Option<(Until, Sender)> {
        self.in_order.range((until, Sender::Schedule(ScheduleId(0)))..).next().copied()
    }
}
