//! The running jobs, with when each lease is next extended and when each job runs out of time.
//!
//! These timers are kept away from the jobs' own tasks, so a handler that hogs its thread still
//! keeps its lease. No lease is given up by the clock: only the broker can say that it is lost.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use leaseq_proto::{ErrorCode, Result};
use tokio::{task::Id, time::Instant};

use super::{Cancelled, Job};
use crate::Receipt;

/// A lease is extended this many times in its length, which leaves room for a slow call.
const EXTENDS_PER_LEASE: u32 = 3;
/// A sweep visits every job, so sweeps are at least this far apart.
const SWEEP_GAP: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Slots {
    running: HashMap<Id, Slot>,
    /// Nothing is due before this.
    next_sweep: Option<Instant>,
}

struct Slot {
    job: Job,
    /// `None` while an extend is unanswered, and once the lease is lost.
    extend_at: Option<Instant>,
    /// `None` once it has passed.
    deadline: Option<Instant>,
}

/// Leases of one length that are due, by the tasks of their jobs.
pub type Due = (Vec<Id>, Vec<Receipt>);

/// When a call was made and answered. The leases that it gave began somewhere in between.
#[derive(Clone, Copy)]
pub struct RoundTrip {
    pub asked: Instant,
    pub answered: Instant,
}

impl RoundTrip {
    pub fn since(asked: Instant) -> Self {
        Self { asked, answered: Instant::now() }
    }

    /// When to extend a lease, counted from the start of the call. After a long poll that time has
    /// already passed, so it is put off a little, and a quick job finishes without an extend.
    fn extend_at(self, lease: Duration) -> Instant {
        let period = lease / EXTENDS_PER_LEASE;
        (self.asked + period).max(self.answered + period / 4)
    }
}

impl Slots {
    pub fn len(&self) -> usize {
        self.running.len()
    }

    pub fn next_sweep(&self) -> Option<Instant> {
        self.next_sweep
    }

    pub fn fill(&mut self, task: Id, job: Job, poll: RoundTrip, deadline: Instant) {
        let extend_at = poll.extend_at(job.lease());
        self.sweep_by(extend_at.min(deadline));
        self.running
            .insert(task, Slot { job, extend_at: Some(extend_at), deadline: Some(deadline) });
    }

    pub fn free(&mut self, task: Id) -> Job {
        self.running.remove(&task).expect("every task has a slot").job
    }

    pub fn cancel_all(&self, why: Cancelled) {
        self.running.values().for_each(|slot| slot.job.cancel(why));
    }

    /// Cancels the jobs that are out of time, and gives the leases to extend, by length.
    pub fn sweep(&mut self, now: Instant) -> BTreeMap<Duration, Due> {
        let mut due = BTreeMap::<_, Due>::new();
        for (&task, slot) in &mut self.running {
            if slot.deadline.take_if(|deadline| *deadline <= now).is_some() {
                slot.job.cancel(Cancelled::Timeout);
            }
            if slot.extend_at.take_if(|at| *at <= now).is_some() {
                let (tasks, receipts) = due.entry(slot.job.lease()).or_default();
                tasks.push(task);
                receipts.push(slot.job.delivery().receipt.clone());
            }
        }
        let times = self.running.values().flat_map(|slot| [slot.extend_at, slot.deadline]);
        self.next_sweep = times.flatten().min().map(|next| next.max(now + SWEEP_GAP));
        due
    }

    /// Takes the broker's answer to an extend.
    pub fn extended(&mut self, task: Id, result: Result<()>, extend: RoundTrip) {
        let Some(slot) = self.running.get_mut(&task) else { return };
        match result {
            Err(error) if !error.is_retryable() || error.code() == ErrorCode::LeaseLimit => {
                tracing::warn!(id = %slot.job.id(), %error, "a running job has lost its lease");
                slot.job.cancel(Cancelled::LeaseLost);
            }
            _ => {
                let extend_at = extend.extend_at(slot.job.lease());
                slot.extend_at = Some(extend_at);
                self.sweep_by(extend_at);
            }
        }
    }

    fn sweep_by(&mut self, due: Instant) {
        self.next_sweep = Some(self.next_sweep.map_or(due, |next| next.min(due)));
    }
}
