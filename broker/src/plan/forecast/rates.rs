//! The rates that hold now, measured from a history.
//!
//! No one window suits every queue: a minute's mean is wrong for a minute after a rush ends, and a
//! second's is noise. So each rate is the mean since it last changed, where a change is a split of
//! the recent past that chance does not explain.

use super::history::{History, Interval};

/// Fewer seconds than this give no rate.
const LEAST_SECONDS: f32 = 1.5;
/// A rate looks back until it has this many seconds and events, and no further.
const ENOUGH_SECONDS: f32 = 60.0;
const ENOUGH_EVENTS: f32 = 100.0;
/// Twice the log-likelihood ratio that makes a change: four standard deviations.
const SIGNIFICANT: f64 = 16.0;
/// The least variance for each unit of the mean. Events are taken to be at least as erratic as
/// random ones, while a fleet is nearly constant.
const EVENT_NOISE: f64 = 1.0;
const FLEET_NOISE: f64 = 0.05;
/// A job time takes this many attempts or seconds of work, and averages more if it can.
const LEAST_ATTEMPTS: f32 = 3.0;
const LEAST_WORK_SECONDS: f32 = 30.0;
const ENOUGH_ATTEMPTS: f32 = 20.0;
/// Once each worker has done so many jobs, those that are under way hardly change the mean.
const ENOUGH_ROUNDS: f32 = 10.0;
/// Workers that have not shown for this long have gone.
const ABSENT_SECONDS: f32 = 10.0;

type Amount = fn(&Interval) -> f32;

/// Rates are a second.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rates {
    pub arrived: f64,
    pub readied: f64,
    pub acked: f64,
    pub ended: f64,
    pub handed_back: f64,
    pub refused: f64,
    /// Removed by a ttl, or to make room.
    pub lost: f64,
    pub workers: f64,
    pub busy: f64,
    /// The most groups that could keep workers busy at once.
    pub groups: f64,
    pub job_seconds: Option<f64>,
    /// The latest attempts: those since the load last changed, or more if those are few.
    pub attempts: Interval,
}

impl Rates {
    pub fn measure(history: &History) -> Option<Self> {
        let all = &history.intervals[..];
        if Interval::sum(all).seconds < LEAST_SECONDS {
            return None;
        }
        let rate = |amount: Amount| {
            let sum = Interval::sum(steady(all, amount, EVENT_NOISE));
            f64::from(amount(&sum) / sum.seconds)
        };
        let fleet = Interval::sum(steady(all, |it| it.worker_seconds, FLEET_NOISE));
        let busy = Interval::sum(steady(all, |it| it.busy_seconds, EVENT_NOISE));
        let lately = Interval::sum(latest(all, |sum| sum.seconds >= ABSENT_SECONDS));
        let is_present = lately.worker_seconds > 0.0 || lately.ended > 0.0;
        let attempts = Interval::sum(steady(all, |it| it.ended, EVENT_NOISE));
        // Jobs that have slowed down show sooner in the workers that they keep busy.
        let enough = attempts.ended.min(busy.ended).max(ENOUGH_ATTEMPTS);
        let jobs = Interval::sum(latest(all, |sum| sum.ended >= enough));
        let is_timed = jobs.ended >= LEAST_ATTEMPTS || jobs.ended_seconds >= LEAST_WORK_SECONDS;
        // Counting the time of jobs that still run keeps a hung worker from passing for capacity.
        let has_many_rounds = jobs.ended >= ENOUGH_ROUNDS * jobs.busy_seconds / jobs.seconds;
        let seconds = if has_many_rounds { jobs.busy_seconds } else { jobs.ended_seconds };
        let job_seconds = is_timed.then(|| (seconds / jobs.ended).into());
        Some(Self {
            arrived: rate(|it| it.arrived),
            readied: rate(|it| it.readied),
            acked: rate(|it| it.acked),
            ended: (attempts.ended / attempts.seconds).into(),
            handed_back: rate(|it| it.handed_back),
            refused: rate(|it| it.refused),
            lost: rate(|it| it.expired + it.shed),
            workers: if is_present { (fleet.worker_seconds / fleet.seconds).into() } else { 0.0 },
            busy: (busy.busy_seconds / busy.seconds).into(),
            groups: lately.groups.into(),
            job_seconds: job_seconds.or(history.old_job_seconds),
            attempts: jobs,
        })
    }
}

impl History {
    /// All that happened in at least so many of the latest seconds.
    pub(super) fn last(&self, seconds: f32) -> Interval {
        Interval::sum(latest(&self.intervals, |sum| sum.seconds >= seconds))
    }
}

/// The fewest recent intervals whose sum is enough, or all of them.
fn latest(intervals: &[Interval], is_enough: impl Fn(&Interval) -> bool) -> &[Interval] {
    let mut sum = Interval::default();
    let first = intervals.iter().rposition(|interval| {
        sum = interval.then(&sum);
        is_enough(&sum)
    });
    &intervals[first.unwrap_or(0)..]
}

/// The recent intervals over which the rate of `amount` has not changed.
fn steady(intervals: &[Interval], amount: Amount, least_noise: f64) -> &[Interval] {
    let mut span =
        latest(intervals, |sum| sum.seconds >= ENOUGH_SECONDS && amount(sum) >= ENOUGH_EVENTS);
    while let Some((at, evidence)) = likeliest_change(span, amount)
        && evidence > SIGNIFICANT * noise(span, amount).max(least_noise)
    {
        // The change fell somewhere within an interval, which is best left out too.
        let can_spare = Interval::sum(&span[at + 1..]).seconds >= LEAST_SECONDS;
        span = &span[at + usize::from(can_spare)..];
    }
    span
}

/// Where two Poisson rates explain the span best, and how much better than one does.
fn likeliest_change(span: &[Interval], amount: Amount) -> Option<(usize, f64)> {
    let fit = |count: f64, seconds: f64| {
        if count > 0.0 { 2.0 * count * (count / seconds).ln() } else { 0.0 }
    };
    let parts = span.iter().map(|it| (f64::from(amount(it)), f64::from(it.seconds)));
    let (count, seconds) = parts.clone().fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    let (whole, mut after) = (fit(count, seconds), (0.0, 0.0));
    let splits = parts.enumerate().skip(1).rev().filter_map(|(at, part)| {
        after = (after.0 + part.0, after.1 + part.1);
        let split = || fit(count - after.0, seconds - after.1) + fit(after.0, after.1);
        (after.1 >= LEAST_SECONDS.into()).then(|| (at, split() - whole))
    });
    splits.max_by(|a, b| a.1.total_cmp(&b.1))
}

/// The variance for each unit of the mean, from the jumps between neighbours. One rush makes up to
/// four jumps, which are left out. So batches that keep coming are noise, and one alone is a change.
fn noise(span: &[Interval], amount: Amount) -> f64 {
    let rate = |it: &Interval| f64::from(amount(it) / it.seconds);
    let jump = |pair: &[Interval]| {
        let weight = f64::from(pair[0].seconds.recip() + pair[1].seconds.recip());
        (rate(&pair[0]) - rate(&pair[1])).powi(2) / weight
    };
    let mut jumps: Vec<_> = span.windows(2).map(jump).collect();
    jumps.sort_by(f64::total_cmp);
    let usual: f64 = jumps.iter().rev().skip(4).sum();
    usual / jumps.len() as f64 / rate(&Interval::sum(span))
}
