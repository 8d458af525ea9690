//! Forecasts of a real queue whose future is known, since the test goes on to run it.

use std::collections::VecDeque;

use leaseq_proto::Setting;

use super::*;
use crate::core::{
    Backpressure, BatchEntry, Format, Nack, NewMessage, Now, OnFull, OtherOverrides, Pause,
    QueueId, Receipt, ReceiveParams, Retry, Runs, Secret, SendBatch, State, Time, Txn,
};

const TICK: Duration = Duration::from_millis(50);
const TICKS_A_SECOND: u64 = 20;

/// A queue with its senders and its workers.
struct Site {
    state: State,
    queue: QueueId,
    history: History,
    now: Time,
    running: VecDeque<(Time, Receipt)>,
    ended: u64,
    arrivals_a_second: u64,
    /// Arrivals go to each in turn.
    groups: u64,
    arrived: u64,
    workers: usize,
    job_time: Duration,
    /// Every job whose number divides by this fails.
    fail_every: u64,
    worst_wait: Duration,
}

impl Site {
    /// Six workers that do 24 jobs a second, and no arrivals.
    fn with(settings: &[(&str, &str)]) -> Self {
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
            running: VecDeque::new(),
            ended: 0,
            arrivals_a_second: 0,
            groups: 1,
            arrived: 0,
            workers: 6,
            job_time: Duration::from_millis(250),
            fail_every: u64::MAX,
            worst_wait: Duration::ZERO,
        }
    }

    fn info(&mut self) -> QueueInfo {
        self.state.begin(Now { time: self.now, wall_ms: 0 }).queue_info(self.queue)
    }

    fn forecast(&mut self) -> Forecast {
        forecast(&self.info(), &self.history)
    }

    /// Runs at this rate of arrivals, and gives the forecast at the end.
    fn run(&mut self, arrivals_a_second: u64, seconds: u64) -> Forecast {
        self.arrivals_a_second = arrivals_a_second;
        for _ in 0..seconds {
            (0..TICKS_A_SECOND).for_each(|tick| self.tick(tick));
            let (queue, idle) = (self.info(), self.workers.saturating_sub(self.running.len()));
            self.history.record(&queue, idle as u64);
        }
        self.forecast()
    }

    fn tick(&mut self, tick: u64) {
        self.now = self.now + TICK;
        let [from, to] =
            [tick, tick + 1].map(|tick| tick * self.arrivals_a_second / TICKS_A_SECOND);
        let entries = (from..to).map(|_| {
            self.arrived += 1;
            let group = (self.arrived % self.groups).to_string();
            BatchEntry::Pending(NewMessage { group, ..NewMessage::default() })
        });
        let mut batch = SendBatch { identity: None, entries: entries.collect() };
        let mut txn = self.state.begin(Now { time: self.now, wall_ms: 0 });
        while let Some((_, receipt)) = self.running.pop_front_if(|(end, _)| *end <= self.now) {
            self.ended += 1;
            let nack = Nack { reason: "no".into(), detail: String::new(), retry: Retry::Backoff };
            // A job that outlasts its lease has a stale receipt.
            _ = match self.ended % self.fail_every {
                0 => txn.nack(self.queue, receipt.as_ref(), &nack).map(drop),
                _ => txn.ack(self.queue, receipt.as_ref()).map(drop),
            };
        }
        txn.run_timers();
        txn.send(self.queue, &mut batch, Backpressure::None, OnFull::Reject).unwrap();
        let max_messages = self.workers.saturating_sub(self.running.len());
        for delivery in txn.receive(
            self.queue,
            &ReceiveParams { max_messages, lease: None, worker: "".into(), runs: Runs::No },
        ) {
            self.worst_wait = self.worst_wait.max(delivery.waited);
            self.running.push_back((self.now + self.job_time, delivery.receipt));
        }
        txn.finish();
        self.state.take_blob_events().for_each(drop);
    }

    fn command(&mut self, command: impl FnOnce(&mut Txn<'_>, QueueId)) {
        let mut txn = self.state.begin(Now { time: self.now, wall_ms: 0 });
        command(&mut txn, self.queue);
        txn.finish();
    }

    fn seconds_to_drain(&mut self) -> f64 {
        let rate = self.arrivals_a_second;
        (0..).find(|_| (self.info().depth[0] == 0, self.run(rate, 1)).0).unwrap().into()
    }
}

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
        let mut site =
            Site { fail_every: 1, ..Site::with(&[("breaker", scope), ("age_target", "5s")]) };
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
    assert_eq!(after(|site| site.fail_every = 1), Diagnosis::Retrying);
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
