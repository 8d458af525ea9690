//! Managing queues, and reading their figures.

use std::time::{Duration, SystemTime};

use leaseq_proto::{
    Forecast, Result, Setting, Settings, millis,
    wire::{self, Call, Reply},
};

use crate::{
    Breaker, Client,
    connection::unexpected_reply,
    message::{non_empty, wall_time},
};

/// A queue, as it was when the broker answered.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Queue {
    /// Its name.
    pub name: String,
    /// Its settings.
    pub settings: Settings,
    /// A paused queue takes sends and delivers nothing.
    pub paused: bool,
    /// When its pause ends by itself.
    pub resumes_at: Option<SystemTime>,
    /// Its breaker, if one covers the whole queue.
    pub breaker: Option<Breaker>,
    /// While its breaker or that of any group is open: the commonest reason of the latest failures.
    pub breaker_reason: Option<String>,
    /// Its figures.
    pub stats: QueueStats,
    /// How long work will wait, why, and how many workers it needs.
    pub forecast: Forecast,
}

/// What a queue holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct QueueStats {
    /// Messages waiting for a worker.
    pub ready: u64,
    /// Messages with a worker.
    pub leased: u64,
    /// Messages not yet due, or backing off.
    pub delayed: u64,
    /// Dead letters for which there is no room or no dead-letter queue, and damaged messages.
    pub held: u64,
    /// The size of their bodies and headers.
    pub bytes: u64,
    /// The finished messages that its retention keeps. They are outside the ledger.
    pub finished: u64,
    /// The size of the finished messages, with their results.
    pub finished_bytes: u64,
    /// The age of the oldest unfinished message, from when it was first due.
    pub oldest_age: Duration,
    /// How long the longest-waiting ready message has been ready.
    pub oldest_ready_age: Duration,
    /// The groups that have messages.
    pub groups: u64,
    /// The groups that are paused or postponed.
    pub groups_paused: u64,
    /// The groups whose breaker is open.
    pub groups_breaker_open: u64,
    /// Where its messages came from and went.
    pub ledger: Ledger,
}

/// A queue's counters. At every moment:
///
/// ```text
/// accepted + moved_in =
///     ready + leased + delayed + held + acked + moved_out + dropped + expired + purged
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ledger {
    /// Sends that were admitted.
    pub accepted: u64,
    /// Messages dead-lettered or redriven into the queue.
    pub moved_in: u64,
    /// Messages acked.
    pub acked: u64,
    /// Messages dead-lettered or redriven out of the queue.
    pub moved_out: u64,
    /// Messages that made way for newer ones.
    pub dropped: u64,
    /// Messages removed at their ttl.
    pub expired: u64,
    /// Messages purged or cancelled.
    pub purged: u64,
    /// Sends that were refused.
    pub rejected: u64,
    /// Sends that repeated an earlier one.
    pub deduplicated: u64,
}

impl Queue {
    /// A setting whose value is from a newer broker shows its default.
    fn from_wire(queue: wire::Queue) -> Self {
        let settings = queue.settings.unwrap_or_default().present().flatten();
        Self {
            name: queue.name,
            settings: Settings::default().with(settings),
            paused: queue.paused,
            resumes_at: queue.resumes_at_ms.map(wall_time),
            breaker: queue.breaker.map(Breaker::from_wire),
            breaker_reason: non_empty(queue.breaker_reason),
            stats: QueueStats::from_wire(queue.stats.unwrap_or_default()),
            forecast: queue.forecast.unwrap_or_default().into(),
        }
    }
}

impl QueueStats {
    fn from_wire(stats: wire::QueueStats) -> Self {
        let ledger = stats.ledger.unwrap_or_default();
        Self {
            ready: stats.ready,
            leased: stats.leased,
            delayed: stats.delayed,
            held: stats.held,
            bytes: stats.bytes,
            finished: stats.finished,
            finished_bytes: stats.finished_bytes,
            oldest_age: Duration::from_millis(stats.oldest_age_ms),
            oldest_ready_age: Duration::from_millis(stats.oldest_ready_age_ms),
            groups: stats.groups,
            groups_paused: stats.groups_paused,
            groups_breaker_open: stats.groups_breaker_open,
            ledger: Ledger {
                accepted: ledger.accepted,
                moved_in: ledger.moved_in,
                acked: ledger.acked,
                moved_out: ledger.moved_out,
                dropped: ledger.dropped,
                expired: ledger.expired,
                purged: ledger.purged,
                rejected: ledger.rejected,
                deduplicated: ledger.deduplicated,
            },
        }
    }
}

impl Client {
    /// Makes a queue and its dead-letter queue. Settings that are not given take their defaults.
    ///
    /// Creating it again with the same settings succeeds; with others it is `queue_exists`.
    pub async fn create_queue(
        &self,
        name: &str,
        settings: impl IntoIterator<Item = Setting>,
    ) -> Result<Queue> {
        let settings = Some(Box::new(settings.into_iter().collect()));
        let call = wire::CreateQueue { name: name.to_owned(), settings };
        self.call_for_queue(Call::CreateQueue(call)).await
    }

    /// Changes the given settings, and keeps the rest.
    pub async fn update_queue(
        &self,
        name: &str,
        settings: impl IntoIterator<Item = Setting>,
    ) -> Result<Queue> {
        let settings = Some(Box::new(settings.into_iter().collect()));
        let call = wire::UpdateQueue { name: name.to_owned(), settings };
        self.call_for_queue(Call::UpdateQueue(call)).await
    }

    /// One queue's settings and figures.
    pub async fn queue(&self, name: &str) -> Result<Queue> {
        self.call_for_queue(Call::GetQueue(wire::GetQueue { name: name.to_owned() })).await
    }

    /// Every queue, by name.
    pub async fn queues(&self) -> Result<Vec<Queue>> {
        match self.connection.call(Call::ListQueues(wire::ListQueues {})).await? {
            Reply::Queues(list) => Ok(list.queues.into_iter().map(Queue::from_wire).collect()),
            _ => Err(unexpected_reply()),
        }
    }

    /// Stops a queue's deliveries. It still takes sends, and running leases go on.
    pub async fn pause_queue(&self, name: &str) -> Result<Queue> {
        let call = wire::PauseQueue { name: name.to_owned(), paused: true, for_ms: None };
        self.call_for_queue(Call::PauseQueue(call)).await
    }

    /// Like [`pause_queue`](Self::pause_queue), for this long. It replaces any earlier pause.
    pub async fn pause_queue_for(&self, name: &str, time: Duration) -> Result<Queue> {
        let for_ms = Some(millis(time));
        let call = wire::PauseQueue { name: name.to_owned(), paused: true, for_ms };
        self.call_for_queue(Call::PauseQueue(call)).await
    }

    /// Lets a paused queue deliver again, and has its breaker probe at once if that is open. Its
    /// groups' pauses stay.
    pub async fn resume_queue(&self, name: &str) -> Result<Queue> {
        let call = wire::PauseQueue { name: name.to_owned(), paused: false, for_ms: None };
        self.call_for_queue(Call::PauseQueue(call)).await
    }

    /// Deletes a queue with its messages. Its dead-letter queue stays.
    ///
    /// A repeat could delete a new queue of the same name, so a lost reply is `outcome_unknown`.
    pub async fn delete_queue(&self, name: &str) -> Result<()> {
        let call = wire::DeleteQueue { name: name.to_owned() };
        match self.connection.call(Call::DeleteQueue(call)).await? {
            Reply::Done(_) => Ok(()),
            _ => Err(unexpected_reply()),
        }
    }

    async fn call_for_queue(&self, call: Call) -> Result<Queue> {
        match self.connection.call(call).await? {
            Reply::Queue(queue) => Ok(Queue::from_wire(*queue)),
            _ => Err(unexpected_reply()),
        }
    }
}
