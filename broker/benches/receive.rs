//! What the queue rules spend on one receive, as the broker holds more. There is no disk or socket
//! here to hide a slow index behind.
//!
//! Each receive is a transaction of its own. Its message is then acked and replaced, off the clock,
//! so the broker stays as full as it began.

use std::time::{Duration, Instant};

use leaseq::core::{
    Backpressure, BatchEntry, Delivery, NewMessage, Now, OnFull, QueueId, ReceiveParams, Runs,
    Secret, SendBatch, State, Txn,
};
use leaseq_proto::{Result, Setting};

const ROUNDS: usize = 9;
const RECEIVES: u32 = 50_000;

struct Broker {
    state: State,
    /// Receives go to each in turn.
    queues: Vec<String>,
    /// New messages go to each in turn.
    groups: usize,
    sent: usize,
}

impl Broker {
    fn new(queues: usize, groups: usize, messages: usize) -> Result<Self> {
        let queues = (0..queues).map(|n| format!("queue{n}")).collect::<Vec<_>>();
        let mut broker = Self { state: State::default(), queues: queues.clone(), groups, sent: 0 };
        broker.commit(|txn| txn.start(Secret::default()));
        let settings = [Setting::DeadLetterQueue(None), Setting::Ordered(groups > 1)];
        for name in &queues {
            let queue = broker.commit(|txn| txn.create_queue(name, &settings))?;
            (0..messages / queues.len()).try_for_each(|_| broker.send(queue))?;
        }
        Ok(broker)
    }

    /// Leases one message from each of the first groups, which holds up the rest of them.
    fn with_blocked_groups(mut self, blocked: usize) -> Result<Self> {
        (0..blocked).try_for_each(|_| self.receive(0).map(drop))?;
        Ok(Self { groups: self.groups - blocked, ..self })
    }

    fn commit<T>(&mut self, command: impl FnOnce(&mut Txn<'_>) -> T) -> T {
        let mut txn = self.state.begin(Now::default());
        let result = command(&mut txn);
        txn.finish();
        self.state.take_blob_events().for_each(drop);
        result
    }

    fn send(&mut self, queue: QueueId) -> Result<()> {
        // Counting down keeps the last groups, which are the ones left free, under the same names.
        let group = (self.groups - 1 - self.sent % self.groups).to_string();
        self.sent += 1;
        let message = NewMessage { size: 256, group, ..NewMessage::default() };
        let mut batch = SendBatch { identity: None, entries: vec![BatchEntry::Pending(message)] };
        self.commit(|txn| txn.send(queue, &mut batch, Backpressure::None, OnFull::Reject))
    }

    fn receive(&mut self, turn: usize) -> Result<(QueueId, Delivery)> {
        let name = &self.queues[turn % self.queues.len()];
        let params =
            ReceiveParams { max_messages: 1, lease: None, worker: "worker".into(), runs: Runs::No };
        let mut txn = self.state.begin(Now::default());
        let queue = txn.find(name)?;
        let delivery = txn.receive(queue, &params).pop().expect("a message is always ready");
        txn.finish();
        Ok((queue, delivery))
    }

    fn time_a_receive(&mut self) -> Result<Duration> {
        let mut spent = Duration::ZERO;
        for turn in 0..RECEIVES {
            let started = Instant::now();
            let (queue, delivery) = self.receive(turn as usize)?;
            spent += started.elapsed();
            self.commit(|txn| txn.ack(queue, delivery.receipt.as_ref()))?;
            self.send(queue)?;
        }
        Ok(spent / RECEIVES)
    }
}

fn main() -> Result<()> {
    let grouped = Broker::new(1, 100_000, 200_000)?.with_blocked_groups(99_000)?;
    let mut cases = [
        ("1,000 messages", Broker::new(1, 1, 1_000)?),
        ("1,000,000 messages", Broker::new(1, 1, 1_000_000)?),
        ("100,000 ordered groups, 99% blocked", grouped),
        ("10,000 queues, taking turns", Broker::new(10_000, 1, 100_000)?),
    ]
    .map(|(name, broker)| (name, broker, Vec::new()));

    for _ in 0..ROUNDS {
        for (_, broker, times) in &mut cases {
            times.push(broker.time_a_receive()?);
            times.sort();
        }
    }
    println!("| The broker holds | A receive takes | Ratio |\n| --- | --- | --- |");
    let least = cases[0].2[ROUNDS / 2];
    for (name, _, times) in &cases {
        let median = times[ROUNDS / 2];
        println!("| {name} | {median:.1?} | {:.2} |", median.div_duration_f64(least));
    }
    Ok(())
}
