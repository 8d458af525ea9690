//! One queue of the real `core`, its senders and its workers, under a virtual clock.

use std::{collections::VecDeque, iter::Peekable, time::Duration};

use leaseq_proto::{Result, limits};

use super::Scenario;
use crate::core::{
    Backpressure, BatchEntry, Format, MessageState, Nack, NewMessage, Now, OnFull, QueueId,
    QueueInfo, Receipt, ReceiveParams, Retry, Runs, Secret, SendBatch, State, Time,
};

const MINUTE: Duration = Duration::from_mins(1);
/// A message's size is all that tells poison from the rest.
const POISON_SIZE: u32 = 1;

struct Job {
    ends: Time,
    receipt: Receipt,
    is_poison: bool,
}

pub(super) struct World<'a> {
    scenario: &'a Scenario,
    workers: usize,
    state: State,
    queue: QueueId,
    arrivals: Peekable<Box<dyn Iterator<Item = Time> + 'a>>,
    arrived: u64,
    /// Jobs are equally long, so they end in order.
    running: VecDeque<Job>,
    params: ReceiveParams,
    pub now: Time,
    pub ready: u64,
    pub worst_wait: Duration,
    /// Sends and deliveries so far.
    pub events: u64,
    /// When the deliveries of poison in the last minute were.
    failures: VecDeque<Time>,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, workers: u64) -> Result<Self> {
        let mut state = State::default();
        let mut txn = state.begin(Now::default());
        txn.start(Secret::default());
        txn.raise_format(Format::NEWEST);
        let queue = txn.create_queue("plan", &scenario.settings);
        txn.finish();

        let step = scenario.step.map_or(1, leaseq_proto::millis);
        let times = scenario.arrivals.times().map(move |time| Time(time.0 / step * step));
        let times: Box<dyn Iterator<Item = Time>> = Box::new(times);
        Ok(Self {
            scenario,
            workers: workers as usize,
            state,
            queue: queue?,
            arrivals: times.peekable(),
            arrived: 0,
            running: VecDeque::new(),
            // These workers keep their leases, as real ones do by extending them.
            params: ReceiveParams {
                max_messages: 0,
                lease: Some(2 * limits::LEASE),
                worker: "".into(),
                runs: Runs::No,
            },
            now: Time(0),
            ready: 0,
            worst_wait: Duration::ZERO,
            events: 0,
            failures: VecDeque::new(),
        })
    }

    /// When something next happens, if anything ever does.
    pub fn next_event(&mut self) -> Option<Time> {
        let (arrival, end) =
            (self.arrivals.peek().copied(), self.running.front().map(|it| it.ends));
        [arrival, end, self.state.next_wake()].into_iter().flatten().min()
    }

    /// Does all that is due at `now`: jobs end, then messages arrive, and then jobs begin.
    pub fn step(&mut self, now: Time) {
        self.now = now;
        let entries = std::iter::from_fn(|| {
            self.arrivals.next_if(|&time| time <= now)?;
            let poison_by = |arrived: u64| (arrived as f64 * self.scenario.poison + 1e-9) as u64;
            self.arrived += 1;
            let is_poison = poison_by(self.arrived) > poison_by(self.arrived - 1);
            let size = if is_poison { POISON_SIZE } else { 0 };
            Some(BatchEntry::Pending(NewMessage { size, ..NewMessage::default() }))
        });
        let entries = entries.take(limits::BATCH).collect();
        let mut batch = SendBatch { identity: None, entries };
        let has_more = self.arrivals.peek().is_some_and(|&time| time <= now);
        self.events += batch.entries.len() as u64;

        let retry = self.scenario.retry_delay.map_or(Retry::Backoff, Retry::After);
        let nack = Nack { reason: String::new(), detail: String::new(), retry };
        let mut txn = self.state.begin(Now { time: now, wall_ms: 0 });
        while let Some(job) = self.running.pop_front_if(|job| job.ends <= now) {
            let ended = match job.is_poison {
                true => txn.nack(self.queue, job.receipt.as_ref(), &nack).map(drop),
                false => txn.ack(self.queue, job.receipt.as_ref()).map(drop),
            };
            ended.expect("a job ends within its lease");
        }
        txn.run_timers();
        txn.send(self.queue, &mut batch, Backpressure::None, OnFull::Reject)
            .expect("it has no identity");
        while !has_more && self.running.len() < self.workers {
            self.params.max_messages = self.workers - self.running.len();
            let deliveries = txn.receive(self.queue, &self.params);
            if deliveries.is_empty() {
                break;
            }
            self.events += deliveries.len() as u64;
            for delivery in deliveries {
                self.worst_wait = self.worst_wait.max(delivery.waited);
                let (receipt, is_poison) = (delivery.receipt, delivery.message.size == POISON_SIZE);
                self.failures.extend(is_poison.then_some(now));
                let ends = now + self.scenario.job_time;
                self.running.push_back(Job { ends, receipt, is_poison });
            }
        }
        self.ready = txn.depth(self.queue, MessageState::Ready);
        txn.finish();
        self.state.take_blob_events().for_each(drop);
        while self.failures.pop_front_if(|at| *at + MINUTE < now).is_some() {}
    }

    /// The queue at `time`, which is before the next event.
    pub fn look(&mut self, time: Time) -> QueueInfo {
        self.state.begin(Now { time, wall_ms: 0 }).queue_info(self.queue)
    }

    /// The attempts at poison that began in the minute before `time`.
    pub fn failures_in_minute_before(&self, time: Time) -> u64 {
        self.failures.iter().filter(|&&at| at + MINUTE >= time).count() as u64
    }

    pub fn running_poison(&self) -> u64 {
        self.running.iter().filter(|job| job.is_poison).count() as u64
    }
}
