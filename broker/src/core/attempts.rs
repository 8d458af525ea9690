//! The latest attempts in a queue that has a breaker, by which the leader decides to open one.
//!
//! None of this is stored. A new leader counts afresh, which at worst costs a few more attempts.

use std::{collections::VecDeque, sync::Arc};

use super::{
    breaker::Scope,
    ids::{Group, Seq, Time},
    index::CompactMap,
};

/// So many of the workers that were given a message last are known.
const WORKERS: usize = 16;
/// A worker is failing once so many of its attempts in a row have failed.
const FAILING_STREAK: u8 = 3;
/// As many as it takes to open a breaker, so that no older failure has a say.
const REASONS: usize = 8;
/// The failures of so many groups are remembered after their last message has gone.
const EMPTY_GROUPS: usize = 1_024;

#[derive(Debug, Default)]
pub struct RecentAttempts {
    /// A breaker for which all is 0 has no entry. Where each group has its own, the queue's entry
    /// counts the groups that have begun to fail.
    since_ack: CompactMap<Scope, SinceAck>,
    /// Groups that had failures when they became empty, oldest first.
    emptied: VecDeque<Group>,
    /// The one with the latest lease is first.
    workers: VecDeque<Worker>,
    /// Of the latest failures, oldest first.
    reasons: VecDeque<Arc<str>>,
    first_group: Option<Group>,
    has_several_groups: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct SinceAck {
    /// When the latest ack was, unless no other attempt was running then.
    acked: Time,
    failures: u32,
}

#[derive(Debug)]
struct Worker {
    name: Arc<str>,
    latest_lease: Seq,
    failures_in_a_row: u8,
    /// Whether any worker has acked since this one last failed.
    has_seen_ack: bool,
}

impl RecentAttempts {
    pub fn note_lease(&mut self, name: &Arc<str>, seq: Seq, group: Group) {
        self.has_several_groups |= *self.first_group.get_or_insert(group) != group;
        let known = self.workers.iter().position(|worker| worker.name == *name);
        let (failures_in_a_row, has_seen_ack) = known
            .and_then(|at| self.workers.remove(at))
            .map_or((0, false), |it| (it.failures_in_a_row, it.has_seen_ack));
        self.workers.truncate(WORKERS - 1);
        self.workers.push_front(Worker {
            name: name.clone(),
            latest_lease: seq,
            failures_in_a_row,
            has_seen_ack,
        });
    }

    pub fn note_success(&mut self, worker: &str) {
        self.worker(worker).into_iter().for_each(|it| it.failures_in_a_row = 0);
        self.workers.iter_mut().for_each(|it| it.has_seen_ack = true);
    }

    /// Counts afresh after an ack. `acked` is its time, if other attempts in the scope are running.
    pub fn restart_count(&mut self, scope: Scope, acked: Option<Time>) {
        self.since_ack
            .edit(scope, |since| *since = acked.map(|acked| SinceAck { acked, failures: 0 }));
    }

    /// Notes a worker's failure, and says whether that worker seems to be the cause: it keeps failing
    /// while others ack or are at work. `holds` says whether a worker has a message leased.
    pub fn blame_worker(&mut self, name: &str, holds: impl Fn(&str, Seq) -> bool) -> bool {
        let Some(worker) = self.worker(name) else { return false };
        worker.failures_in_a_row = worker.failures_in_a_row.saturating_add(1);
        let has_seen_ack = std::mem::take(&mut worker.has_seen_ack);
        let is_failing = |worker: &Worker| worker.failures_in_a_row >= FAILING_STREAK;
        let is_at_work = |it: &Worker| !is_failing(it) && holds(&it.name, it.latest_lease);
        is_failing(worker) && (has_seen_ack || self.workers.iter().any(is_at_work))
    }

    /// Counts a failure against a closed breaker, unless an ack has come since its attempt began.
    pub fn count_failure(&mut self, scope: Scope, began: Time) {
        let is_first = self.since_ack.edit(scope, |since| {
            let since = since.get_or_insert_default();
            let counts = began >= since.acked;
            since.failures = since.failures.saturating_add(counts.into());
            counts && since.failures == 1
        });
        if is_first && scope != Scope::Queue {
            self.count_failure(Scope::Queue, began);
        }
    }

    /// How many count against a closed breaker.
    pub fn failures(&self, scope: Scope) -> u32 {
        self.since_ack.get(scope).map_or(0, |since| since.failures)
    }

    pub fn forget(&mut self, scope: Scope) {
        self.since_ack.remove(scope);
    }

    /// A group's last message has gone. Its failures still count, or a tenant that is down and gets
    /// one message at a time would lose every one.
    pub fn note_empty(&mut self, group: Group) {
        if self.failures(Scope::Group(group)) == 0 {
            return self.forget(Scope::Group(group));
        }
        self.emptied.push_back(group);
        if self.emptied.len() > EMPTY_GROUPS {
            self.emptied.pop_front().into_iter().for_each(|it| self.forget(Scope::Group(it)));
        }
    }

    pub fn note_reason(&mut self, reason: &str) {
        self.reasons.drain(..self.reasons.len().saturating_sub(REASONS - 1));
        self.reasons.push_back(reason.into());
    }

    /// Of equally common ones, the latest.
    pub fn commonest_reason(&self) -> Option<&Arc<str>> {
        self.reasons
            .iter()
            .max_by_key(|&reason| self.reasons.iter().filter(|&it| it == reason).count())
    }

    /// Whether messages of more than one group have been delivered.
    pub fn has_several_groups(&self) -> bool {
        self.has_several_groups
    }

    pub fn memory_bytes(&self) -> usize {
        self.since_ack.memory_bytes()
    }

    fn worker(&mut self, name: &str) -> Option<&mut Worker> {
        self.workers.iter_mut().find(|worker| *worker.name == *name)
    }
}
