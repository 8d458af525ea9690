//! Named cases, with even arrivals and jobs of one length.

use std::time::Duration;

use leaseq_proto::{Diagnosis, Estimate, Setting};

use super::site::{Outcome, Site};
use crate::{
    core::{Due, NewMessage, OtherOverrides, Pause},
    plan::forecast::NO_TIME,
};

#[track_caller]
fn assert_near(got: Option<f64>, expected: f64) {
    assert!(
        got.is_some_and(|got| (got - expected).abs() <= expected / 20.0),
        "{got:?}, {expected}"
    );
}

fn seconds(estimate: Estimate) -> Option<f64> {
    estimate.duration().map(|time| time.as_secs_f64())
}

#[test]
fn a_rush_is_followed_from_calm_through_overload_to_the_end_of_its_backlog() {
    let mut site = Site::with(&[]);
    let calm = site.run(20, 60);
    assert_eq!((calm.diagnosis, calm.expected_wait), (Diagnosis::KeepingUp, NO_TIME));
    assert_near(calm.arrival_rate, 20.0);
    assert_near(calm.job_time.map(|it| it.as_secs_f64()), 0.25);
    assert_near(calm.utilisation, 20.0 / 24.0);

    let rush = site.run(100, 30);
    assert_eq!((rush.diagnosis, rush.drain_time), (Diagnosis::Overloaded, Estimate::Never));
    assert_near(seconds(rush.expected_wait), 95.0);

    let after = site.run(20, 5);
    assert_eq!(after.diagnosis, Diagnosis::Draining);
    assert_near(seconds(after.drain_time), site.seconds_to_drain());
}

#[test]
fn the_advised_fleet_meets_the_target_and_half_of_it_does_not() {
    let worst_wait = |fleet: fn(u64) -> u64| {
        let mut site = Site::with(&[("age_target", "30s")]);
        site.run(20, 20);
        site.workers = fleet(site.run(100, 5).workers_advised) as usize;
        site.run(100, 120);
        site.worst_wait.as_secs()
    };
    assert!(worst_wait(|advised| advised) < 30);
    assert!(worst_wait(|advised| advised / 2) > 30);
}

#[test]
fn too_little_data_gives_no_number() {
    let mut site = Site { job_time: Duration::from_secs(20), ..Site::with(&[]) };
    let early = site.run(20, 1);
    assert_eq!((early.arrival_rate, early.expected_wait), (None, Estimate::Unknown));
    let later = site.run(20, 5);
    assert_eq!((later.diagnosis, later.drain_time), (Diagnosis::Unknown, Estimate::Unknown));
}

#[test]
fn a_backlog_behind_a_limit_names_it_and_advises_no_more_than_it_feeds() {
    for (setting, named, fed) in [
        (("rate_limit", "8/s"), "rate limit of 8/s", 2),
        (("max_leased", "3"), "max-leased limit of 3", 3),
        (("ordered", "true"), "order", 1),
    ] {
        let forecast = Site::with(&[setting, ("age_target", "5s")]).run(100, 20);
        assert_eq!((forecast.diagnosis, forecast.workers_advised), (Diagnosis::Limited, fed));
        assert!(forecast.explanation.contains(named), "{}", forecast.explanation);
    }
}

#[test]
fn the_advice_is_what_the_groups_rates_and_overrides_can_feed() {
    let mut site = Site {
        groups: 10,
        workers: 40,
        ..Site::with(&[("rate_limit_per_group", "4/s"), ("age_target", "5s")])
    };
    let limited = site.run(400, 20);
    assert_eq!((limited.diagnosis, limited.workers_advised), (Diagnosis::Limited, 10));
    assert!(limited.explanation.contains("4/s for each group"), "{}", limited.explanation);

    let rate = [Setting::parse("rate_limit_per_group", "24/s").unwrap()];
    site.command(|txn, id| _ = txn.override_group(id, "0", &rate, OtherOverrides::Keep).unwrap());
    assert_eq!(site.run(400, 20).workers_advised, 15);
}

#[test]
fn a_paused_groups_backlog_is_named_and_asks_for_no_workers() {
    let mut site = Site { groups: 2, ..Site::with(&[("age_target", "5s")]) };
    site.command(|txn, id| _ = txn.pause_group(id, "0", Pause::UntilResumed).unwrap());
    let forecast = site.run(20, 60);
    assert_eq!((forecast.diagnosis, forecast.workers_advised), (Diagnosis::Limited, 3));
    assert!(forecast.explanation.starts_with("Paused groups have 600"), "{}", forecast.explanation);
}

#[test]
fn an_open_breaker_is_the_diagnosis_with_its_reason_and_keeps_one_worker() {
    for scope in ["queue", "group"] {
        let mut site = Site {
            failures: (1.0, Outcome::Fail),
            ..Site::with(&[("breaker", scope), ("age_target", "5s")])
        };
        let forecast = site.run(20, 120);
        assert_eq!((forecast.diagnosis, forecast.workers_advised), (Diagnosis::BreakerOpen, 1));
        assert!(forecast.explanation.contains(r#"mostly with "no""#), "{}", forecast.explanation);
    }
}

#[test]
fn advice_stops_at_the_ceiling_and_says_so() {
    let forecast = Site::with(&[("worker_ceiling", "10")]).run(100, 20);
    assert_eq!(forecast.workers_advised, 10);
    assert!(forecast.explanation.contains("ceiling"), "{}", forecast.explanation);
}

#[test]
fn one_leased_message_is_advised_a_worker_and_an_empty_queue_none() {
    let mut site = Site { job_time: Duration::from_secs(20), ..Site::with(&[]) };
    assert_eq!(site.run(0, 5).workers_advised, 0);
    site.run(1, 1);
    assert_eq!(site.run(0, 5).workers_advised, 1);
}

#[test]
fn workers_that_leave_hang_or_fail_are_told_apart() {
    let after = |trouble: fn(&mut Site)| {
        let mut site = Site::with(&[("visibility_timeout", "1h")]);
        site.run(10, 30);
        trouble(&mut site);
        site.run(10, 15).diagnosis
    };
    assert_eq!(after(|_| {}), Diagnosis::KeepingUp);
    assert_eq!(after(|site| site.workers = 0), Diagnosis::NoWorkers);
    assert_eq!(after(|site| site.job_time = Duration::from_mins(30)), Diagnosis::Stuck);
    assert_eq!(after(|site| site.failures = (1.0, Outcome::Fail)), Diagnosis::Retrying);
    let pause = |site: &mut Site| {
        site.command(|txn, _| _ = txn.pause_queue("jobs", Pause::UntilResumed).unwrap())
    };
    assert_eq!(after(pause), Diagnosis::Paused);
}

#[test]
fn a_history_stays_bounded_and_spans_an_hour() {
    let mut site = Site::with(&[]);
    site.run(1, 4_000);
    let points = site.history.points();
    assert!(points.len() < 128 && (-3_700.0..-3_000.0).contains(&points[0].seconds), "{points:?}");
}

#[test]
fn a_queue_that_is_full_of_held_messages_says_so() {
    let mut site = Site::with(&[("dead_letter_queue", "none"), ("max_messages", "20")]);
    site.failures = (1.0, Outcome::Reject);
    let forecast = site.run(5, 30);
    assert_eq!(forecast.diagnosis, Diagnosis::Held);
    for said in ["holds 20 messages", "refused 130 messages"] {
        assert!(forecast.explanation.contains(said), "{}", forecast.explanation);
    }
}

#[test]
fn a_batch_that_only_fails_is_retrying_all_through_its_backoffs() {
    let mut site = Site { failures: (1.0, Outcome::Fail), ..Site::with(&[]) };
    site.send(30, &NewMessage::default());
    site.run(0, 2);
    while site.info().depth != [0; 4] {
        let forecast = site.forecast();
        assert!(forecast.diagnosis == Diagnosis::Retrying && forecast.workers_advised > 0);
        site.run(0, 1);
    }
}

#[test]
fn workers_that_were_idle_are_all_busy_as_soon_as_a_batch_has_come() {
    let mut site = Site { workers: 3, ..Site::with(&[]) };
    site.run(0, 60);
    site.send(200, &NewMessage::default());
    (0..10).for_each(|_| assert_eq!(site.run(0, 1).utilisation, Some(1.0)));
}

#[test]
fn ordered_groups_that_are_delayed_or_shallow_neither_ask_for_workers_nor_shorten_the_wait() {
    for others_are_delayed in [true, false] {
        let job_time = Duration::from_secs(1);
        let mut site = Site { job_time, ..Site::with(&[("ordered", "true")]) };
        site.send(185, &NewMessage { group: "busy".into(), ..NewMessage::default() });
        site.groups = 12;
        site.message.due = Due::After(Duration::from_hours(others_are_delayed.into()));
        let forecast = site.run(3, 10);
        assert_eq!(forecast.diagnosis, Diagnosis::Limited);
        assert!(!others_are_delayed || forecast.workers_advised == 1);
        assert_near(seconds(forecast.expected_wait), 175.0);
    }
}

#[test]
fn what_a_ttl_took_is_the_diagnosis_for_a_minute_and_is_told_of_for_longer() {
    let mut site = Site::with(&[("ttl", "2s"), ("on_expiry", "drop")]);
    site.send(235, &NewMessage::default());
    assert_eq!(site.run(0, 10).diagnosis, Diagnosis::Dropping);
    let (later, expired) = (site.run(0, 300), site.info().ledger.expired);
    assert_eq!(later.diagnosis, Diagnosis::KeepingUp);
    assert!(
        later.explanation.contains(&format!("lost {expired} messages")),
        "{}",
        later.explanation
    );
}

#[test]
fn a_backlog_behind_a_delayed_first_message_has_no_time_to_give() {
    let mut site = Site::with(&[("ordered", "true")]);
    site.run(2, 10);
    site.send(1, &NewMessage { due: Due::After(Duration::from_hours(1)), ..NewMessage::default() });
    let forecast = site.run(2, 10);
    assert_eq!(
        (forecast.expected_wait, forecast.drain_time),
        (Estimate::Unknown, Estimate::Unknown)
    );
    assert!(forecast.explanation.contains("first message is delayed"), "{}", forecast.explanation);
}
