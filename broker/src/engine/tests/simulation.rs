//! Producers and workers against an engine whose power is cut at random writes: in commits, in
//! checkpoints, in clean-up and in recovery itself. The format is raised on the way.
//!
//! `LEASEQ_SEED=N` replays one run, and `LEASEQ_SEEDS=N` makes so many.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use leaseq_proto::{ErrorCode, Result, Setting};
use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use super::{disk::Disk, rig::*};
use crate::{
    core::{Delivery, Now, Time},
    engine::{self, step::reserved_bytes, *},
    store::Checkpoint,
};

const STEPS: usize = 250;
const QUEUES: [&str; 4] = ["plain", "ordered", "plain.dlq", "ordered.dlq"];
const LEASE: Duration = Duration::from_secs(2);
const MAX_RECEIVES: u32 = 3;

/// A body says which message it is, and the rest of it follows from that.
fn body(number: u32) -> Bytes {
    let length = match number % 41 {
        0 => 70_000,
        1..=8 => 5_000,
        _ => number as usize % 90,
    };
    [&number.to_be_bytes()[..], &vec![number as u8; length]].concat().into()
}

/// A send that is repeated, under its identity, until it has an answer.
#[derive(Clone)]
struct Batch {
    queue: &'static str,
    numbers: std::ops::Range<u32>,
    wait: Duration,
    first_tried: Time,
}

#[derive(Clone)]
struct Held {
    queue: &'static str,
    number: u32,
    receipt: Bytes,
}

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Ack,
    Nack,
    Extend,
}

/// What the clients have been told of one message.
#[derive(Default, Debug)]
struct Known {
    id: Option<BlobId>,
    confirmed: bool,
    refused: bool,
    maybe_acked: bool,
    acked: bool,
    /// The queue and the receive count of its last delivery, and when that lease ends at the
    /// earliest, unless it is handed back.
    delivered: Option<(&'static str, u32)>,
    leased_until: Time,
}

struct World {
    rng: SmallRng,
    rig: Rig,
    saving: Option<Checkpoint>,
    known: Vec<Known>,
    sends: Vec<(Batch, Call<Result<SendBatch>>)>,
    polls: Vec<(&'static str, Call<Result<Received>>)>,
    finishes: Vec<(Held, Verb, Call<Result<()>>)>,
    held: Vec<Held>,
    /// The highest id delivered from the ordered queue in each group.
    order: BTreeMap<u32, BlobId>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        // Small enough that sends, and at times everything, must wait for a checkpoint.
        let disk = Disk::new(reserved_bytes() + (6 << 20) + rng.random_range(200_000..600_000));
        let mut rig = Rig::boot(&disk, Now { time: Time(0), wall_ms: 1 }).unwrap();
        let settings = [
            Setting::VisibilityTimeout(LEASE),
            Setting::MaxReceiveCount(Some(MAX_RECEIVES.into())),
            Setting::Backoff(Duration::from_millis(300)),
            Setting::MaxMessages(Some(rng.random_range(10..200))),
        ];
        let created = rig.run(move |txn| {
            txn.create_queue("plain", &settings)?;
            txn.create_queue("ordered", &[&settings[..], &[Setting::Ordered(true)]].concat())?;
            txn.update_queue("ordered.dlq", &settings[..1])?;
            txn.update_queue("plain.dlq", &[settings[0].clone(), Setting::MaxMessages(Some(3))])
        });
        created.unwrap();
        let (known, sends, polls, finishes, held, order) = Default::default();
        Self { rng, rig, saving: None, known, sends, polls, finishes, held, order }
    }

    fn start_send(&mut self, batch: Batch, is_repeat: bool) {
        let messages = batch.numbers.clone().map(|number| NewMessage {
            group: (number % 3).to_string(),
            priority: (number % 2) as u8,
            due: Due::After(Duration::from_millis(if number % 17 == 0 { 9_000 } else { 0 })),
            ..message(body(number))
        });
        let identity = Identity {
            producer: [1; 16],
            number: batch.numbers.start.into(),
            lowest_unanswered: 0,
            first_tried_ago: is_repeat.then(|| self.rig.now.time.since(batch.first_tried)),
        };
        let sending = SendBatch { identity: Some(identity), ..sending(messages) };
        let call = self.rig.start_send(batch.queue, sending, batch.wait);
        self.sends.push((batch, call));
    }

    fn act(&mut self) {
        let wait = Duration::from_millis(*[0, 0, 700].choose(&mut self.rng).unwrap());
        match self.rng.random_range(0..10) {
            0..=2 => {
                let first = self.known.len() as u32;
                let numbers = first..first + self.rng.random_range(1..8);
                self.known.resize_with(numbers.end as usize, Known::default);
                let queue = QUEUES[self.rng.random_range(0..2)];
                self.start_send(
                    Batch { queue, numbers, wait, first_tried: self.rig.now.time },
                    false,
                );
            }
            3..=4 => {
                let queue = QUEUES[*[0, 0, 0, 1, 1, 1, 2, 3].choose(&mut self.rng).unwrap()];
                let poll = poll(queue, self.rng.random_range(1..6), wait);
                self.polls.push((queue, self.rig.start_receive(poll, Vec::new())));
            }
            5 if !self.polls.is_empty() => drop(self.polls.remove(0)),
            _ if !self.held.is_empty() => {
                let held = self.held.swap_remove(self.rng.random_range(0..self.held.len()));
                let verb = *[Verb::Ack, Verb::Ack, Verb::Nack, Verb::Extend]
                    .choose(&mut self.rng)
                    .unwrap();
                let known = &mut self.known[held.number as usize];
                known.maybe_acked |= verb == Verb::Ack;
                if verb == Verb::Nack {
                    known.leased_until = Time(0);
                }
                let (handle, Held { queue, receipt, .. }) = (self.rig.handle.clone(), held.clone());
                let nack = Nack { reason: "no".into(), detail: "".into(), retry: Retry::Backoff };
                let weight = weight::nacks(1, &nack).max(weight::leases(1));
                let finish = move |txn: &mut Txn<'_>, _| {
                    let id = txn.find(queue)?;
                    match verb {
                        Verb::Ack => txn.ack(id, &receipt).map(drop),
                        Verb::Nack => txn.nack(id, &receipt, &nack).map(drop),
                        Verb::Extend => txn.extend(id, &receipt, LEASE, None).map(drop),
                    }
                };
                self.finishes.push((
                    held,
                    verb,
                    Call::make(async move {
                        handle.run_in(RequestClass::Control, weight, finish).await
                    }),
                ));
            }
            _ => {}
        }
    }

    /// One step of the engine, and at times the end of its checkpoint.
    fn turn(&mut self) -> Result<(), engine::Error> {
        let Rig { engine, store, now, .. } = &mut self.rig;
        if let Some(checkpoint) = self.saving.take_if(|_| self.rng.random_ratio(1, 4)) {
            engine.save(store, checkpoint)?;
        }
        engine.step(|| *now)?;
        if let Some(checkpoint) = engine.checkpoint_if_due(now.time) {
            self.saving = Some(checkpoint);
        }
        Ok(())
    }

    fn hear_replies(&mut self) {
        for (queue, mut call) in std::mem::take(&mut self.polls) {
            match call.reply() {
                None => self.polls.push((queue, call)),
                Some(Err(error)) => assert!(error.is_outcome_unknown(), "{error}"),
                Some(Ok(mut received)) => {
                    let deliveries = std::mem::take(&mut received.deliveries);
                    deliveries.iter().for_each(|delivery| self.check_delivery(queue, delivery));
                }
            }
        }
        for (held, verb, mut call) in std::mem::take(&mut self.finishes) {
            match call.reply() {
                None => self.finishes.push((held, verb, call)),
                Some(Ok(())) if verb == Verb::Extend => self.held.push(held),
                Some(Ok(())) => self.known[held.number as usize].acked |= verb == Verb::Ack,
                // It may be tried again, and must then do nothing twice.
                Some(Err(error)) if error.is_outcome_unknown() => self.held.push(held),
                Some(Err(error)) => assert!(
                    matches!(error.code(), ErrorCode::StaleReceipt | ErrorCode::LeaseLimit),
                    "{error}"
                ),
            }
        }
        for (batch, mut call) in std::mem::take(&mut self.sends) {
            match call.reply() {
                None => self.sends.push((batch, call)),
                Some(Err(error)) => {
                    assert!(error.is_outcome_unknown(), "{error}");
                    self.start_send(batch, true);
                }
                Some(Ok(sending)) => {
                    for (number, result) in batch.numbers.zip(results(sending)) {
                        let known = &mut self.known[number as usize];
                        (known.confirmed, known.refused) = (result.is_ok(), result.is_err());
                        let id = result.ok().map(|sent| sent.id);
                        assert!(known.id.is_none() || known.id == id, "{number}: {known:?}");
                        known.id = id;
                    }
                }
            }
        }
    }

    fn check_delivery(&mut self, queue: &'static str, delivery: &Delivery) {
        let (id, count) = (delivery.message.id, delivery.message.extra.receive_count);
        let bytes = self.rig.body(delivery).expect("a leased message has its body");
        let number = u32::from_be_bytes(*bytes.first_chunk().unwrap());
        assert!(bytes == body(number), "the body of {number} is damaged");

        let known = &mut self.known[number as usize];
        assert!(!known.acked && !known.refused, "{number} was delivered: {known:?}");
        assert_eq!(*known.id.get_or_insert(id), id, "{number} was stored twice");
        assert!(queue.ends_with(".dlq") || count <= MAX_RECEIVES, "{number} had too many attempts");
        if let Some((before, earlier)) = known.delivered {
            assert!(self.rig.now.time >= known.leased_until, "leases of {number} overlap");
            assert!(before != queue || count > earlier, "{number} lost an attempt");
            assert!(before == queue || queue.ends_with(".dlq"), "{number} is in two queues");
        }
        known.delivered = Some((queue, count));
        known.leased_until = self.rig.now.time + delivery.lease;
        if queue == "ordered" {
            assert!(self.order.insert(number % 3, id) <= Some(id), "{number} is out of order");
        }
        let receipt = Bytes::copy_from_slice(delivery.receipt.as_ref());
        self.held.push(Held { queue, number, receipt });
    }

    fn crash(&mut self) {
        let disk = self.rig.disk.clone();
        self.saving = None;
        let down = Duration::from_millis(self.rng.random_range(1..4_000));
        let now = Now { time: self.rig.now.time + down, ..self.rig.now };
        let rig = loop {
            disk.power_cycle(&mut self.rng);
            if self.rng.random_ratio(1, 3) {
                disk.fail_after(self.rng.random_range(0..20));
            }
            match Rig::boot(&disk, now) {
                Ok(rig) => break rig,
                Err(error) => assert!(disk.has_failed(), "{error}"),
            }
        };
        std::mem::replace(&mut self.rig, rig).engine.inbox.close();
        self.hear_replies();
    }

    /// With the faults over, everything confirmed and not acked must still come out.
    fn drain(&mut self) {
        self.rig.disk.power_on();
        if let Some(checkpoint) = self.saving.take() {
            self.rig.engine.save(&mut self.rig.store, checkpoint).unwrap();
        }
        for _ in 0..3 {
            self.rig.settle();
            self.hear_replies();
            self.rig.pass(5 * LEASE);
        }
        assert!(self.sends.is_empty() && self.polls.is_empty() && self.finishes.is_empty());
        while QUEUES.iter().any(|queue| self.rig.info(queue).depth != [0; 4]) {
            self.rig.pass(5 * LEASE);
            for queue in QUEUES {
                while let deliveries = self.rig.receive(queue, 100)
                    && !deliveries.is_empty()
                {
                    self.held.clear();
                    deliveries.iter().for_each(|delivery| self.check_delivery(queue, delivery));
                    self.held.iter().for_each(|it| self.known[it.number as usize].acked = true);
                    self.rig.ack(queue, deliveries);
                }
            }
        }

        for (number, known) in self.known.iter().enumerate() {
            assert!(
                known.refused || known.acked || known.maybe_acked,
                "{number} is lost: {known:?}"
            );
        }
        let ledgers = QUEUES.map(|queue| self.rig.info(queue).ledger);
        let confirmed = self.known.iter().filter(|known| known.confirmed).count() as u64;
        assert_eq!(ledgers.iter().map(|it| it.accepted).sum::<u64>(), confirmed);
        assert_eq!(ledgers.iter().map(|it| it.acked).sum::<u64>(), confirmed);
        assert!(ledgers.iter().all(|it| it.accepted + it.moved_in == it.acked + it.moved_out));

        self.rig.checkpoint();
        let (stored, live) = (self.rig.disk.stored_bytes(), self.rig.store.live_bytes() as usize);
        assert!(stored < live + 500 && live < 30_000, "{stored} bytes are stored, {live} alive");
    }
}

fn simulate(seed: u64) {
    let mut world = World::new(seed);
    let (raise_at, mut raises) = (world.rng.random_range(0..STEPS), Vec::new());
    for step in 0..STEPS {
        // A crash may undo the raise, and it is then asked for again.
        if step >= raise_at && world.rig.handle.format() != Format::NEWEST {
            let handle = world.rig.handle.clone();
            let raise = |txn: &mut Txn<'_>| {
                txn.raise_format(Format::NEWEST);
                Ok(())
            };
            raises.push(Call::make(async move { handle.run(raise).await }));
        }
        (0..world.rng.random_range(0..4)).for_each(|_| world.act());
        if world.rng.random_ratio(1, 25) {
            world.rig.disk.fail_after(world.rng.random_range(0..30));
        }
        let step = Duration::from_millis(*[0, 1, 50, 400].choose(&mut world.rng).unwrap());
        world.rig.now.time = world.rig.now.time + step;
        match world.turn() {
            Ok(()) => world.hear_replies(),
            Err(error) => {
                assert!(world.rig.disk.has_failed(), "{error}");
                world.crash();
            }
        }
    }
    world.drain();
}

#[test]
fn nothing_confirmed_is_lost_wherever_the_power_is_cut() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let seeds = match number("LEASEQ_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("LEASEQ_SEEDS").unwrap_or(60),
    };
    for seed in seeds {
        let outcome = std::panic::catch_unwind(|| simulate(seed));
        assert!(outcome.is_ok(), "replay this with LEASEQ_SEED={seed}");
    }
}
