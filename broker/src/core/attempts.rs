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

#[derive(Debug, Default)]
pub struct RecentAttempts {
    /// A breaker for which all is 0 has no entry.
    since_ack: CompactMap<Scope, SinceAck>,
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
    failures: u8,
}

#[derive(Debug)]
struct Worker {
    name: Arc<str>,
    latest_lease: Seq,
    failures_in_a_row: u8,
}

impl RecentAttempts {
    pub fn note_lease(&mut self, name: &Arc<str>, seq: Seq, group: Group) {
        self.has_several_groups |= *self.first_group.get_or_insert(group) != group;
        let known = self.workers.iter().position(|worker| worker.name == *name);
        let failures_in_a_row =
            known.and_then(|at| self.workers.remove(at)).map_or(0, |it| it.failures_in_a_row);
        self.workers.truncate(WORKERS - 1);
        self.workers.push_front(Worker {
            name: name.clone(),
            latest_lease: seq,
            failures_in_a_row,
        });
    }

    /// `acked` is its time, if other attempts under the same breaker are running.
    pub fn note_success(&mut self, worker: &str, scope: Scope, acked: Option<Time>) {
        self.worker(worker).into_iter().for_each(|it| it.failures_in_a_row = 0);
        self.since_ack
            .edit(scope, |since| *since = acked.map(|acked| SinceAck { acked, failures: 0 }));
    }

    /// Notes a worker's failure, and says whether that worker seems to be the cause: it keeps failing
    /// while another, which does not, is at work. `holds` says whether a worker has a message leased.
    pub fn blame_worker(&mut self, name: &str, holds: impl Fn(&str, Seq) -> bool) -> bool {
        let Some(worker) = self.worker(name) else { return false };
        worker.failures_in_a_row = worker.failures_in_a_row.saturating_add(1);
        let is_failing = |worker: &Worker| worker.failures_in_a_row >= FAILING_STREAK;
        is_failing(worker)
            && self.workers.iter().any(|it| !is_failing(it) && holds(&it.name, it.latest_lease))
    }

    /// Counts a failure against a closed breaker, unless an ack has come since its attempt began.
    pub fn count_failure(&mut self, scope: Scope, began: Time) {
        self.since_ack.edit(scope, |since| {
            let since = since.get_or_insert_default();
            since.failures = since.failures.saturating_add((began >= since.acked).into());
        });
    }

    /// How many count against a closed breaker.
    pub fn failures(&self, scope: Scope) -> u8 {
        self.since_ack.get(scope).map_or(0, |since| since.failures)
    }

    pub fn forget(&mut self, scope: Scope) {
        self.since_ack.remove(scope);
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
