//! What the queue rules spend on one receive, as the broker holds more. There is no disk or socket
//! here to hide a slow index behind.
//!
//! Each receive is a transaction of its own. Its message is then acked and replaced, off the clock,
//! so the broker stays as full as it began.

use std::time::{Duration, Instant};

use leaseq::core::{
    Backpressure, BatchEntry, Delivery, Format, Nack, NewMessage, Now, OnFull, OtherOverrides,
    Pause, QueueId, ReceiveParams, Retry, Runs, Secret, SendBatch, State, Txn,
};
use leaseq_proto::{BreakerScope, Result, Setting};

// As in the broker.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 9;
const RECEIVES: u32 = 50_000;

const GROUPS: usize = 100_000;
const FREE_GROUPS: usize = GROUPS / 100;

/// What blocks the other groups.
#[derive(Clone, Copy)]
enum Block {
    Order,
    Rate,
    Pause,
    Breaker,
}

struct Broker {
    state: State,
    /// Receives go to each in turn.
    queues: Vec<String>,
    /// New messages go to each in turn.
    groups: usize,
    sent: usize,
}

impl Broker {
    fn new(queues: usize, groups: usize, messages: usize, settings: &[Setting]) -> Result<Self> {
        let queues = (0..queues).map(|n| format!("queue{n}")).collect::<Vec<_>>();
        let mut broker = Self { state: State::default(), queues: queues.clone(), groups, sent: 0 };
        broker.commit(|txn| txn.start(Secret::default()));
        broker.commit(|txn| txn.raise_format(Format::NEWEST));
        let settings = [settings, &[Setting::DeadLetterQueue(None)]].concat();
        for name in &queues {
            let queue = broker.commit(|txn| txn.create_queue(name, &settings))?;
            (0..messages / queues.len()).try_for_each(|_| broker.send(queue))?;
        }
        Ok(broker)
    }

    /// One queue in which each group has two messages, and only one group in a hundred may deliver.
    fn with_blocked_groups(block: Block) -> Result<Self> {
        let rate = |text: &str| text.parse().map(|rate| Setting::RateLimitPerGroup(Some(rate)));
        let settings = match block {
            Block::Order => vec![Setting::Ordered(true)],
            Block::Rate => vec![rate("1/h")?],
            Block::Pause => vec![],
            // One failure then opens a group's breaker.
            Block::Breaker => vec![
                Setting::Ordered(true),
                Setting::Breaker(BreakerScope::Group),
                Setting::MaxReceiveCount(Some(1)),
            ],
        };
        let mut broker = Self::new(1, GROUPS, 2 * GROUPS, &settings)?;
        let nack = Nack { reason: "down".into(), detail: String::new(), retry: Retry::Backoff };
        for group in (FREE_GROUPS..GROUPS).rev() {
            let (queue, Delivery { receipt, .. }) = broker.receive(0)?;
            broker.commit(|txn| match block {
                Block::Order => Ok(()),
                Block::Rate => txn.ack(queue, receipt.as_ref()).map(drop),
                Block::Pause => txn
                    .ack(queue, receipt.as_ref())
                    .and(txn.pause_group(queue, &group.to_string(), Pause::UntilResumed))
                    .map(drop),
                Block::Breaker => txn.nack(queue, receipt.as_ref(), &nack).map(drop),
            })?;
        }
        if let Block::Rate = block {
            // The free groups have a limit too, which they never reach.
            let high = [rate("1000000/h")?];
            for group in 0..FREE_GROUPS {
                broker.commit(|txn| {
                    txn.override_group(
                        txn.find("queue0")?,
                        &group.to_string(),
                        &high,
                        OtherOverrides::Keep,
                    )
                })?;
            }
        }
        Ok(Self { groups: FREE_GROUPS, ..broker })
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
    let mut cases = [
        ("1,000 messages", Broker::new(1, 1, 1_000, &[])?),
        ("1,000,000 messages", Broker::new(1, 1, 1_000_000, &[])?),
        ("100,000 groups, 99% waiting for their order", Broker::with_blocked_groups(Block::Order)?),
        ("100,000 groups, 99% at their rate limit", Broker::with_blocked_groups(Block::Rate)?),
        ("100,000 groups, 99% paused", Broker::with_blocked_groups(Block::Pause)?),
        ("100,000 groups, 99% with an open breaker", Broker::with_blocked_groups(Block::Breaker)?),
        ("10,000 queues, taking turns", Broker::new(10_000, 1, 100_000, &[])?),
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
