//! Seeded scenarios in which the cause is known, since the test brings it about.
//!
//! A queue with random settings, workers and arrivals runs for a minute. Then comes its trouble, and
//! from a minute after that each second's diagnosis is judged. The expected wait is compared with that
//! of messages which are sent at those times. `LEASEQ_SEEDS` sets how many scenarios there are.

use std::time::Duration;

use leaseq_proto::Diagnosis::{self, *};
use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use super::site::{Outcome, Site, Spread};
use crate::core::{Due, NewMessage, Pause};

const CALM_SECONDS: u32 = 60;
const ONSET_SECONDS: u32 = 60;
const JUDGED_SECONDS: u32 = 60;
const WAIT_EVERY_SECONDS: u32 = 20;
/// A wait is judged if it is at least so many job times. A shorter one is mostly chance.
const LEAST_WAIT_JOBS: u32 = 10;
const HOUR: Duration = Duration::from_hours(1);

/// Its name, the right diagnosis, and how to bring it about.
type Trouble = (&'static str, Diagnosis, fn(&mut Site));

const TROUBLES: [Trouble; 28] = [
    ("none", KeepingUp, |_| {}),
    ("no more work", KeepingUp, |site| site.arrivals = 0.0),
    ("a few failures", KeepingUp, |site| site.failures = (0.03, Outcome::Fail)),
    ("work for later", KeepingUp, |site| site.message.due = Due::After(HOUR)),
    ("a batch that is soon done", KeepingUp, |site| send_for(site, 8.0)),
    ("a large batch", Draining, |site| send_for(site, 200.0)),
    ("a rush", Overloaded, overload),
    ("slower jobs", Overloaded, |site| {
        site.job_time *= (2.0 * capacity(site) / site.arrivals).ceil() as u32;
        site.set("visibility_timeout", "1h");
    }),
    ("a rush at a full queue", Overloaded, |site| bound(site, "reject")),
    ("a rush that drops the oldest", Overloaded, |site| bound(site, "drop-oldest")),
    ("a rush with a ttl", Overloaded, |site| {
        site.set("ttl", "30s");
        overload(site);
    }),
    ("workers leave", NoWorkers, |site| site.workers = 0),
    ("workers hang", Stuck, |site| {
        (site.job_time, site.spread) = (HOUR, Spread::None);
        site.set("visibility_timeout", "2h");
    }),
    ("workers crash", Stuck, |site| fail(site, "off", 1.0, Outcome::Crash)),
    ("half of the jobs fail", Retrying, |site| fail(site, "off", 0.5, Outcome::Fail)),
    ("every job is rejected", Retrying, |site| fail(site, "off", 1.0, Outcome::Reject)),
    ("a last batch fails", Retrying, |site| {
        site.set("max_receive_count", 20);
        site.send(30, &NewMessage::default());
        site.arrivals = 0.0;
        fail(site, "off", 1.0, Outcome::Fail);
    }),
    ("an outage", BreakerOpen, |site| fail(site, "queue", 1.0, Outcome::Fail)),
    ("a pause", Paused, |site| {
        site.command(|txn, _| _ = txn.pause_queue("jobs", Pause::UntilResumed).unwrap());
    }),
    ("a group's pause", Limited, |site| {
        site.command(|txn, id| _ = txn.pause_group(id, "paused", Pause::UntilResumed).unwrap());
        site.send(20, &NewMessage { group: "paused".into(), ..NewMessage::default() });
    }),
    ("a rate limit", Limited, |site| limit_rate(site, "rate_limit")),
    ("a group's rate limit", Limited, |site| {
        site.message.group = "busy".into();
        site.set("ordered", false);
        limit_rate(site, "rate_limit_per_group");
    }),
    ("a lease limit", Limited, |site| {
        site.set("max_leased", site.workers / 3);
        site.arrivals = capacity(site) * 0.8;
    }),
    ("one ordered group", Limited, |site| {
        site.set("ordered", true);
        site.message.group = "busy".into();
        site.arrivals = 2.0 / site.job_time.as_secs_f64();
    }),
    ("dead letters with nowhere to go", Held, |site| {
        site.set("dead_letter_queue", "none");
        site.failures = (0.5, Outcome::Reject);
    }),
    ("full of work for later", Full, |site| {
        site.set("overflow", "reject");
        site.set("max_messages", 20);
        site.message.due = Due::After(HOUR);
    }),
    ("a ttl that ends before the delay", Dropping, |site| {
        site.set("ttl", "20s");
        (site.message.due, site.message.may_expire_while_delayed) = (Due::After(HOUR), true);
    }),
    ("one job that takes too long", Late, |site| {
        site.set("age_target", "50s");
        site.set("visibility_timeout", "2h");
        site.send(1, &NewMessage::default());
        assert_eq!(site.receive(1).len(), 1);
    }),
];

fn capacity(site: &Site) -> f64 {
    site.workers as f64 / site.job_time.as_secs_f64()
}

/// Sends what the spare capacity takes so many seconds for.
fn send_for(site: &mut Site, seconds: f64) {
    site.send(((capacity(site) - site.arrivals) * seconds) as usize, &NewMessage::default());
}

fn overload(site: &mut Site) {
    site.arrivals = capacity(site) * site.rng.random_range(1.5..2.5);
}

fn bound(site: &mut Site, overflow: &str) {
    site.set("overflow", overflow);
    site.set("max_messages", (capacity(site) * 40.0) as u64);
    overload(site);
}

fn fail(site: &mut Site, breaker: &str, share: f64, outcome: Outcome) {
    site.set("breaker", breaker);
    site.set("visibility_timeout", "20s");
    site.failures = (share, outcome);
}

fn limit_rate(site: &mut Site, setting: &str) {
    site.set(setting, format!("{}/10s", (capacity(site) * 10.0 / 3.0).round()));
    site.arrivals = capacity(site) * 0.8;
}

/// None of its settings gets in the way of its usual load.
fn healthy_site(seed: u64) -> Site {
    let choices: [(&str, &[&str]); 9] = [
        ("age_target", &["none", "5m", "1h"]),
        ("ttl", &["none", "1d"]),
        ("on_expiry", &["drop", "dead-letter"]),
        ("overflow", &["reject", "drop-oldest"]),
        ("rate_limit", &["unlimited", "100/s"]),
        ("max_leased", &["unlimited", "50"]),
        ("rate_limit_per_group", &["unlimited", "50/s"]),
        ("breaker", &["off", "queue", "group"]),
        ("retention", &["none", "1m"]),
    ];
    let mut rng = SmallRng::seed_from_u64(seed);
    let settings = choices.map(|(name, values)| (name, *values.choose(&mut rng).unwrap()));
    let mut site = Site {
        tick: Duration::from_millis(500),
        are_arrivals_random: true,
        workers: rng.random_range(3..=9),
        job_time: Duration::from_millis(500 * rng.random_range(2..=5)),
        spread: *[Spread::None, Spread::Uniform, Spread::Exponential].choose(&mut rng).unwrap(),
        groups: *[1, 8, u64::MAX].choose(&mut rng).unwrap(),
        urgent: if rng.random_ratio(1, 5) { 0.05 } else { 0.0 },
        ..Site::with(&settings)
    };
    site.set("ordered", site.groups == u64::MAX && rng.random());
    site.arrivals = capacity(&site) * rng.random_range(0.3..0.7);
    Site { rng, ..site }
}

#[derive(Debug, Default)]
struct Score {
    right: u32,
    /// A queue in trouble was called healthy, or a healthy one was not.
    missed: u32,
    false_alarms: u32,
    changes: u32,
    /// For each wait, the estimate ÷ the truth.
    waits: Vec<f64>,
}

fn judge(seed: u64, score: &mut Score) {
    let (name, truth, bring_about) = TROUBLES[seed as usize % TROUBLES.len()];
    let mut site = healthy_site(seed);
    let (mut said, mut expected) = (Vec::new(), Vec::new());
    (0..CALM_SECONDS).for_each(|_| site.run_a_second());
    bring_about(&mut site);
    for second in 0..ONSET_SECONDS + JUDGED_SECONDS {
        site.run_a_second();
        let forecast = site.forecast();
        if second < ONSET_SECONDS {
            continue;
        }
        said.push(forecast.diagnosis);
        if second % WAIT_EVERY_SECONDS == 0 && matches!(truth, Draining | Overloaded | Limited) {
            expected.push((second, forecast.expected_wait.duration()));
            site.send(1, &NewMessage { size: second, ..site.message.clone() });
        }
    }
    // One that was refused, dropped or expired has no wait.
    let last = expected.last().map_or(0, |&(size, _)| size);
    let longest = expected.iter().filter_map(|it| it.1).max().unwrap_or_default();
    let end = site.now + 3 * longest.min(HOUR);
    while !site.waits.contains_key(&last) && site.now < end {
        site.run_a_tick();
    }

    let count = |is: &dyn Fn(Diagnosis) -> bool| said.iter().filter(|&&it| is(it)).count() as u32;
    score.right += count(&|it| it == truth);
    score.missed += count(&|it| it == KeepingUp && truth != KeepingUp);
    score.false_alarms += count(&|it| truth == KeepingUp && !matches!(it, KeepingUp | Draining));
    said.dedup();
    score.changes += said.len() as u32 - 1;
    let waits = expected.into_iter().filter_map(|(size, expected)| {
        let waited = site.waits.get(&size).filter(|&&it| it >= LEAST_WAIT_JOBS * site.job_time)?;
        Some(expected.map_or(f64::INFINITY, |it| it.div_duration_f64(*waited)))
    });
    let waits = Vec::from_iter(waits);
    if said != [truth] || !waits.iter().all(is_close) {
        println!("seed {seed}, {name}: {said:?}, waits {waits:.2?}");
    }
    score.waits.extend(waits);
}

fn is_close(ratio: &f64) -> bool {
    (0.8..=1.2).contains(ratio)
}

#[test]
fn the_diagnosis_is_right_and_steady_and_the_expected_wait_is_close() {
    let seeds = std::env::var("LEASEQ_SEEDS").map_or(224, |text| text.parse().unwrap());
    let mut score = Score::default();
    (0..seeds).for_each(|seed| judge(seed.into(), &mut score));

    let Score { right, missed, false_alarms, changes, waits } = score;
    let right = f64::from(right) / f64::from(seeds * JUDGED_SECONDS);
    let close = waits.iter().filter(|it| is_close(it)).count() as f64 / waits.len() as f64;
    println!(
        "{right:.4} right, {missed} missed, {false_alarms} false alarms, {changes} changes; \
         {close:.3} of {} waits are close",
        waits.len()
    );
    assert!(right >= 0.99 && close >= 0.9);
    assert_eq!((missed, false_alarms), (0, 0));
    assert!(changes <= seeds / 20, "it flickers");
}
