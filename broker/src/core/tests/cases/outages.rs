//! A fleet of workers under a virtual clock, through an outage, with poison, or with a broken worker.

use std::{collections::BTreeMap, sync::Arc};

use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::*;

const TICK: Duration = ms(50);
const JOB: Duration = ms(200);
const WORKERS: usize = 8;
const SLOTS: usize = 25;
/// A message's size says what it is.
const SOUND: u32 = 0;
const POISON: u32 = 1;
/// It is of the tenant whose endpoint goes down.
const UNLUCKY: u32 = 2;

struct Site {
    broker: Broker,
    names: Vec<Arc<str>>,
    /// Each job by its end, with its worker and whether it fails.
    running: BTreeMap<(Time, BlobId), (usize, Receipt, bool)>,
    /// The sizes of the messages whose dependency is down.
    down: &'static [u32],
    broken_workers: usize,
    failure_time: Duration,
    calls_while_down: u64,
}

impl Site {
    fn new(settings: &str, count: usize, mut make: impl FnMut(usize) -> (u32, String)) -> Self {
        let mut broker = Broker::with(settings);
        let messages = (0..count).map(&mut make).map(|(size, group)| NewMessage {
            size,
            group,
            ..message("")
        });
        broker.send_batch(Q, None, messages.collect()).unwrap();
        let names = (0..WORKERS).map(|n| n.to_string().into()).collect();
        Self {
            broker,
            names,
            running: BTreeMap::new(),
            down: &[],
            broken_workers: 0,
            failure_time: TICK,
            calls_while_down: 0,
        }
    }

    fn tick(&mut self) {
        self.broker.jump(TICK);
        let Self { broker, names, running, down, broken_workers, failure_time, calls_while_down } =
            self;
        broker.on(Q, |txn, id| {
            let (now, mut busy) = (txn.now(), [0; WORKERS]);
            for (_, (_, receipt, fails)) in
                running.extract_if(..(now + ms(1), BlobId(0)), |_, _| true)
            {
                match fails {
                    true => {
                        _ = txn
                            .nack(id, receipt.as_ref(), &failure("refused", Retry::Backoff))
                            .unwrap()
                    }
                    false => _ = txn.ack(id, receipt.as_ref()).unwrap(),
                }
            }
            txn.run_timers();
            running.values().for_each(|&(worker, ..)| busy[worker] += 1);
            // They take turns at being first in line.
            for worker in (0..WORKERS).map(|n| (n + now.0 as usize / 50) % WORKERS) {
                let params =
                    ReceiveParams { worker: names[worker].clone(), ..params(SLOTS - busy[worker]) };
                for got in txn.receive(id, &params) {
                    let is_down = down.contains(&got.message.size);
                    let fails = is_down || got.message.size == POISON || worker < *broken_workers;
                    *calls_while_down += u64::from(is_down);
                    running.insert(
                        (now + if fails { *failure_time } else { JOB }, got.message.id),
                        (worker, got.receipt, fails),
                    );
                }
            }
        });
    }

    /// Gives how many were acked in that time.
    fn run(&mut self, time: Duration) -> u64 {
        let (end, before) = (self.broker.now.time + time, self.broker.info(Q).ledger.acked);
        while self.broker.now.time < end {
            self.tick();
            if self.running.is_empty() {
                let wake = self.broker.state.next_wake().map_or(end, |wake| wake.min(end));
                self.broker.jump(wake.since(self.broker.now.time + TICK));
            }
        }
        self.broker.info(Q).ledger.acked - before
    }

    /// Runs until all is done, and gives how often a breaker opened and how many are dead letters.
    fn finish(mut self) -> (u64, u64) {
        self.run(mins(180));
        assert_eq!(self.broker.depth(Q), [0; 4]);
        (self.broker.info(Q).breakers.openings, self.broker.depth(DLQ)[0])
    }
}

fn sound(_: usize) -> (u32, String) {
    (SOUND, String::new())
}

#[test]
fn half_an_hour_of_outage_dead_letters_nothing_and_full_speed_returns() {
    const MESSAGES: usize = 100_000;
    let mut site = Site::new("breaker=queue", MESSAGES, sound);
    site.run(secs(1));
    let full_speed = site.run(secs(2));
    site.down = &[SOUND];
    site.run(mins(30));
    site.down = &[];
    let (left, calls) = (site.broker.depth(Q).iter().sum::<u64>(), site.calls_while_down);
    // Without a breaker each makes five, as the next test shows.
    assert!(calls * 100 < left * 5, "{calls} calls");

    let Some(BreakerInfo::Open { next_probe_wall_ms, .. }) = site.broker.info(Q).breakers.own
    else {
        panic!("it is not open")
    };
    let to_probe = ms(next_probe_wall_ms - site.broker.now.wall_ms);
    assert!(to_probe <= mins(15));
    site.run(to_probe + secs(8));
    assert_eq!(site.run(secs(2)), full_speed);
    assert_eq!(site.broker.depth(DLQ), [0; 4]);
    println!(
        "{calls} calls in place of {}; the probe came {to_probe:?} after the recovery",
        left * 5
    );
}

#[test]
fn without_a_breaker_the_same_outage_dead_letters_everything() {
    let mut site = Site::new("", 1_000, sound);
    site.down = &[SOUND];
    site.run(mins(30));
    assert_eq!((site.calls_while_down, site.broker.depth(DLQ)[0]), (5_000, 1_000));
}

#[test]
fn one_tenants_outage_holds_back_only_that_tenant() {
    for ordered in [false, true] {
        let tenant =
            |n: usize| (if n.is_multiple_of(20) { UNLUCKY } else { SOUND }, (n % 20).to_string());
        let mut site = Site::new(&format!("breaker=group ordered={ordered}"), 1_000, tenant);
        site.down = &[UNLUCKY];
        assert_eq!(site.run(secs(15)), 950);
        site.run(mins(30));
        assert_eq!(site.broker.info(Q).breakers.open, 1);
        site.down = &[];
        assert_eq!(site.finish(), (1, 0));
    }
}

#[test]
fn scattered_poison_is_dead_lettered_and_opens_nothing() {
    let shapes = [
        ("breaker=queue", 1),
        ("breaker=group", 10),
        ("breaker=queue ordered=true", 100),
        ("breaker=group", 1_000),
    ];
    // A refused connection fails sooner than a job succeeds, and a timeout later.
    let cases = shapes.into_iter().flat_map(|shape| [(shape, TICK), (shape, secs(2))]);
    for (seed, ((settings, groups), failure_time)) in (0..).zip(cases) {
        let (mut rng, mut poison) = (SmallRng::seed_from_u64(seed), 0);
        let site = Site::new(settings, 2_000, |n| {
            let size = if rng.random_ratio(5, 100) { POISON } else { SOUND };
            poison += u64::from(size);
            (size, (n % groups).to_string())
        });
        assert_eq!(
            Site { failure_time, ..site }.finish(),
            (0, poison),
            "{settings} {failure_time:?}"
        );
    }
}

#[test]
fn poison_all_in_a_row_is_dead_lettered_and_opens_nothing() {
    for (settings, first) in
        [("breaker=queue", 0), ("breaker=queue", 1_000), ("breaker=group", 1_000)]
    {
        let size = |n| if (first..first + 500).contains(&n) { POISON } else { SOUND };
        assert_eq!(
            Site::new(settings, 3_000, |n| (size(n), String::new())).finish(),
            (0, 500),
            "{settings} {first}"
        );
    }
}

#[test]
fn poison_at_both_ends_does_not_hold_up_what_lies_between() {
    for settings in ["breaker=queue max_leased=4", "breaker=group max_leased=4"] {
        let size = |n| if (25..975).contains(&n) { SOUND } else { POISON };
        let mut site = Site::new(settings, 1_000, |n| (size(n), String::new()));
        assert_eq!(site.run(mins(3)), 950, "{settings}");
    }
}

#[test]
fn an_outage_that_small_tenants_share_dead_letters_nothing() {
    let mut site = Site::new("breaker=group", 600, |n| (SOUND, (n % 200).to_string()));
    site.down = &[SOUND];
    site.run(mins(30));
    site.down = &[];
    assert_eq!(site.finish(), (200, 0));
}

#[test]
fn a_tenant_that_is_down_and_gets_one_message_at_a_time_loses_only_the_first_four() {
    let mut site = Site::new("breaker=group", 1, sound);
    site.down = &[UNLUCKY];
    for _ in 0..15 {
        let message = NewMessage { size: UNLUCKY, group: "down".into(), ..message("") };
        site.broker.send_batch(Q, None, vec![message]).unwrap();
        site.run(mins(2));
    }
    site.down = &[];
    assert_eq!(site.finish(), (1, 4));
}

#[test]
fn one_broken_worker_among_sound_ones_opens_nothing() {
    for (settings, groups) in [
        ("breaker=queue", 1),
        ("breaker=queue rate_limit=1/s", 1),
        ("breaker=group", 10),
        ("breaker=group ordered=true", 400),
    ] {
        let mut site = Site::new(settings, 2_000, |n| (SOUND, (n % groups).to_string()));
        site.broken_workers = 1;
        assert_eq!(site.finish(), (0, 0), "{settings}");
    }
}

#[test]
fn a_fleet_that_is_all_broken_opens_it() {
    let mut site = Site::new("breaker=queue", 1_000, sound);
    site.broken_workers = WORKERS;
    site.run(mins(30));
    site.broken_workers = 0;
    assert_eq!(site.finish(), (1, 0));
}
