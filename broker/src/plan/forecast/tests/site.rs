//! A queue with its senders and its workers, under a virtual clock.

use std::{collections::BTreeMap, time::Duration};

use leaseq_proto::{Forecast, Setting};
use rand::{Rng, SeedableRng, rngs::SmallRng};

use crate::{
    core::{
        Backpressure, BatchEntry, BlobId, Delivery, Format, Nack, NewMessage, Now, OnFull, QueueId,
        QueueInfo, Receipt, ReceiveParams, Retry, Runs, Secret, SendBatch, State, Time, Txn,
    },
    plan::{History, forecast},
};

pub struct Site {
    pub state: State,
    pub queue: QueueId,
    pub history: History,
    pub now: Time,
    /// It divides a second.
    pub tick: Duration,
    pub rng: SmallRng,
    /// Each job by its end.
    pub running: BTreeMap<(Time, BlobId), (Receipt, Outcome)>,
    /// Messages a second.
    pub arrivals: f64,
    pub are_arrivals_random: bool,
    /// The part of a message that even arrivals have yet to send.
    pub unsent: f64,
    /// What arrives. Unless it names a group, arrivals go to so many in turn.
    pub message: NewMessage,
    pub groups: u64,
    pub arrived: u64,
    /// The share of the arrivals that has a higher priority.
    pub urgent: f64,
    pub workers: usize,
    pub job_time: Duration,
    pub spread: Spread,
    /// The share of the attempts that is not acked, and what comes of those.
    pub failures: (f64, Outcome),
    pub worst_wait: Duration,
    /// How long each message that has a size waited for its first delivery, by that size.
    pub waits: BTreeMap<u32, Duration>,
}

#[derive(Clone, Copy, Debug)]
pub enum Spread {
    None,
    Uniform,
    Exponential,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Ack,
    Fail,
    Reject,
    /// The worker is replaced, and the lease runs out.
    Crash,
}

impl Site {
    /// Six workers that do 24 jobs a second, and no arrivals.
    pub fn with(settings: &[(&str, &str)]) -> Self {
        let settings = settings.iter().map(|(name, text)| Setting::parse(name, text).unwrap());
        let mut state = State::default();
        let mut txn = state.begin(Now::default());
        txn.start(Secret::default());
        txn.raise_format(Format::NEWEST);
        let queue = txn.create_queue("jobs", &Vec::from_iter(settings)).unwrap();
        txn.finish();
        Self {
            state,
            queue,
            history: History::made_after(Time(0)),
            now: Time(0),
            tick: Duration::from_millis(50),
            rng: SmallRng::seed_from_u64(0),
            running: BTreeMap::new(),
            arrivals: 0.0,
            are_arrivals_random: false,
            unsent: 0.0,
            message: NewMessage::default(),
            groups: 1,
            arrived: 0,
            urgent: 0.0,
            workers: 6,
            job_time: Duration::from_millis(250),
            spread: Spread::None,
            failures: (0.0, Outcome::Fail),
            worst_wait: Duration::ZERO,
            waits: BTreeMap::new(),
        }
    }

    pub fn command<T>(&mut self, command: impl FnOnce(&mut Txn<'_>, QueueId) -> T) -> T {
        let mut txn = self.state.begin(Now { time: self.now, wall_ms: self.now.0 });
        let result = command(&mut txn, self.queue);
        txn.finish();
        self.state.take_blob_events().for_each(drop);
        result
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        let setting = Setting::parse(name, &value.to_string()).unwrap();
        self.command(|txn, _| txn.update_queue("jobs", &[setting]).unwrap());
    }

    pub fn info(&mut self) -> QueueInfo {
        self.command(|txn, id| txn.queue_info(id))
    }

    pub fn forecast(&mut self) -> Forecast {
        forecast(&self.info(), &mut self.history)
    }

    /// Runs at this rate of arrivals, and gives the forecast at the end.
    pub fn run(&mut self, arrivals: u32, seconds: u64) -> Forecast {
        self.arrivals = arrivals.into();
        (0..seconds).for_each(|_| self.run_a_second());
        self.forecast()
    }

    pub fn run_a_second(&mut self) {
        (0..1_000 / self.tick.as_millis()).for_each(|_| self.run_a_tick());
        let (queue, idle) = (self.info(), self.idle_workers());
        self.history.record(&queue, idle as u64);
    }

    pub fn seconds_to_drain(&mut self) -> f64 {
        (0..).find(|_| (self.info().depth[0] == 0, self.run_a_second()).0).unwrap().into()
    }

    /// A refusal is left to the queue's ledger.
    pub fn send(&mut self, count: usize, message: &NewMessage) {
        for _ in 0..count {
            self.arrived += 1;
            let mut message = message.clone();
            if message.group.is_empty() {
                message.group = (self.arrived % self.groups).to_string();
            }
            message.priority = u8::from(message.size == 0 && self.rng.random_bool(self.urgent));
            let mut batch =
                SendBatch { identity: None, entries: vec![BatchEntry::Pending(message)] };
            self.command(|txn, id| {
                _ = txn.send(id, &mut batch, Backpressure::None, OnFull::Reject)
            });
        }
    }

    pub fn run_a_tick(&mut self) {
        self.now = self.now + self.tick;
        let ended =
            Vec::from_iter(self.running.extract_if(..=(self.now, BlobId(u64::MAX)), |_, _| true));
        self.command(|txn, id| {
            for (_, (receipt, outcome)) in ended {
                let nack = |retry| Nack { reason: "no".into(), detail: String::new(), retry };
                // A job that outlasts its lease has a stale receipt.
                _ = match outcome {
                    Outcome::Ack => txn.ack(id, receipt.as_ref()).map(drop),
                    Outcome::Fail => {
                        txn.nack(id, receipt.as_ref(), &nack(Retry::Backoff)).map(drop)
                    }
                    Outcome::Reject => {
                        txn.nack(id, receipt.as_ref(), &nack(Retry::Never)).map(drop)
                    }
                    Outcome::Crash => Ok(()),
                };
            }
            txn.run_timers();
        });
        let count = self.count_arrivals();
        self.send(count, &self.message.clone());
        self.start_jobs();
    }

    fn count_arrivals(&mut self) -> usize {
        const CHANCES: u32 = 100;
        let mean = self.arrivals * self.tick.as_secs_f64();
        if self.are_arrivals_random {
            return (0..CHANCES)
                .filter(|_| self.rng.random_bool(mean / f64::from(CHANCES)))
                .count();
        }
        let count = (self.unsent + mean + 1e-6).floor();
        self.unsent += mean - count;
        count as usize
    }

    pub fn receive(&mut self, max_messages: usize) -> Vec<Delivery> {
        let params = ReceiveParams { max_messages, lease: None, worker: "".into(), runs: Runs::No };
        self.command(|txn, id| txn.receive(id, &params))
    }

    fn start_jobs(&mut self) {
        for delivery in self.receive(self.idle_workers()) {
            self.worst_wait = self.worst_wait.max(delivery.waited);
            self.waits.entry(delivery.message.size).or_insert(delivery.waited);
            let (share, failure) = self.failures;
            let outcome = if self.rng.random_bool(share) { failure } else { Outcome::Ack };
            let end = self.now + self.tick * self.draw_job_ticks();
            self.running.insert((end, delivery.message.id), (delivery.receipt, outcome));
        }
    }

    fn draw_job_ticks(&mut self) -> u32 {
        let mean = (self.job_time.as_millis() / self.tick.as_millis()) as u32;
        match self.spread {
            Spread::None => mean,
            Spread::Uniform => self.rng.random_range(1..2 * mean),
            Spread::Exponential => (1..).find(|_| self.rng.random_ratio(1, mean)).unwrap(),
        }
    }

    fn idle_workers(&self) -> usize {
        self.workers.saturating_sub(self.running.len())
    }
}
