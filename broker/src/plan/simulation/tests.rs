//! The textbook cases, asked as a user of `leaseq plan` would ask them.

use leaseq_proto::Setting;

use super::*;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_mins(1);
const TICKET_SALE: &str = "20/s:20s,100/s:30s,20/s:15m";

fn scenario(workers: u64, job_ms: u64, arrivals: &str) -> Scenario {
    Scenario {
        workers,
        job_time: Duration::from_millis(job_ms),
        arrivals: arrivals.parse().unwrap(),
        step: None,
        poison: 0.0,
        retry_delay: None,
        settings: Vec::new(),
        target_wait: None,
    }
}

fn run(scenario: &Scenario) -> Plan {
    plan(scenario, 10_000_000).unwrap()
}

#[track_caller]
fn assert_about(got: f64, expected: f64) {
    assert!((got - expected).abs() <= expected / 100.0, "{got} is not about {expected}");
}

#[test]
fn a_ticket_sale_has_its_known_backlog_wait_drain_time_and_fleet() {
    let Plan { outcome, workers_needed } =
        run(&Scenario { target_wait: Some(MINUTE), ..scenario(6, 250, TICKET_SALE) });
    assert_about(outcome.peak_backlog as f64, 2_280.0);
    assert_about(outcome.worst_wait.as_secs_f64(), 95.0);
    assert_about(outcome.drain_time.duration().unwrap().as_secs_f64(), 570.0);
    assert_eq!(workers_needed, Some(9));
}

#[test]
fn a_fleet_slower_than_the_last_rate_never_drains() {
    assert_eq!(
        run(&scenario(6, 1_500, "20/s:20s,100/s:30s,20/s")).outcome.drain_time,
        Estimate::Never
    );
    assert_about(run(&scenario(10, 200, "80/s:60s")).outcome.peak_backlog as f64, 1_800.0);
}

#[test]
fn admission_in_steps_counts_what_a_bound_rejects() {
    let steps = |arrivals| Scenario { step: Some(SECOND), ..scenario(8, 1_000, arrivals) };
    assert_eq!(run(&steps("12/s:10s")).outcome.totals.ready, 40);
    // The tenth calm step begins nine seconds after the rush.
    assert_eq!(run(&steps("12/s:10s,4/s")).outcome.drain_time, Estimate::About(9 * SECOND));

    let bounded = Scenario { settings: vec![Setting::MaxMessages(Some(20))], ..steps("12/s:10s") };
    let Outcome { totals, points, .. } = run(&bounded).outcome;
    assert_eq!((totals.accepted, totals.rejected, totals.ready), (92, 28, 12));
    assert!(points.iter().map(|it| it.ready).take(10).eq([4, 8, 12, 12, 12, 12, 12, 12, 12, 12]));
}

#[test]
fn month_end_exports_wait_twenty_four_minutes_at_the_peak() {
    // Every figure is in proportion, so a tenth of the exports and the fleet will do.
    let exports = Scenario { step: Some(MINUTE), ..scenario(100, 60_000, "120/m:2h,40/m:1h") };
    let outcome = run(&exports).outcome;
    assert_eq!((outcome.peak_backlog, outcome.worst_wait), (2_400, 24 * MINUTE));
    let depth = [0, 30, 60, 90, 119, 120, 150, 159].map(|minute| outcome.points[minute].ready);
    assert_eq!(depth, [20, 620, 1_220, 1_820, 2_400, 2_340, 540, 0]);
}

#[test]
fn poison_grows_without_a_receive_limit_and_is_steady_with_one() {
    let poisoned = |most, arrivals| {
        let settings = vec![Setting::MaxReceiveCount(most)];
        let fleet = scenario(1_000, 1, arrivals);
        run(&Scenario { poison: 0.01, retry_delay: Some(5 * MINUTE), settings, ..fleet }).outcome
    };
    // A quarter of 400 a minute.
    let endless = poisoned(None, "100/m:24h");
    assert_about(4.0 * endless.totals.poison as f64, 5_760.0);
    assert_about(4.0 * endless.totals.failures_in_last_minute as f64, 1_152.0);
    assert_eq!(endless.drain_time, Estimate::Never);
    assert_eq!(poisoned(Some(5), "400/m:1h").totals.failures_in_last_minute, 20);
}

#[test]
fn no_fleet_beats_a_rate_limit() {
    let settings = vec![Setting::RateLimit(Some(Rate { count: 10, per: SECOND }))];
    let limited =
        Scenario { settings, target_wait: Some(SECOND), ..scenario(50, 100, "20/s:10s,5/s") };
    let Plan { outcome, workers_needed } = run(&limited);
    assert_eq!((outcome.capacity, workers_needed), (10.0, None));
}

#[test]
fn a_scenario_that_is_malformed_or_too_large_is_refused() {
    for arrivals in ["", "20/s", "20/s:0s", "fast:1m", "-1/s:1m", "20/s:1m,,", "1/s:400d"] {
        assert!(arrivals.parse::<Arrivals>().is_err(), "{arrivals}");
    }
    let error = plan(&scenario(1, 1, "1000000/s:1h"), 1_000_000).unwrap_err();
    assert!(error.message().contains("shorten it"), "{error}");
    assert!(parse_share("0.5").is_err() && parse_share("101%").is_err());
}
