//! A queue's last hour, as the differences between readings of its counters.
//!
//! There is a fixed number of intervals. The recent ones stay as they were read and older ones
//! merge, so detail fades with age. A queue in which nothing happens takes just one.

use std::time::Duration;

use leaseq_proto::Diagnosis;

use crate::{
    core::{MessageState, QueueInfo, Time},
    plan::Point,
};

const MOST_INTERVALS: usize = 128;
const MOST_SECONDS: f32 = 3_600.0;

/// What happened between two readings. Single precision halves the memory of a busy broker.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Interval {
    pub seconds: f32,
    pub arrived: f32,
    pub readied: f32,
    pub acked: f32,
    pub ended: f32,
    pub ended_seconds: f32,
    pub handed_back: f32,
    pub handed_back_seconds: f32,
    pub lapsed: f32,
    pub refused: f32,
    pub expired: f32,
    pub shed: f32,
    pub busy_seconds: f32,
    pub worker_seconds: f32,
    /// The most groups that could keep workers busy.
    pub groups: f32,
    /// As they were at its end.
    pub ready: f32,
    pub oldest_age: f32,
}

impl Interval {
    /// This and the interval after it, as one.
    pub fn then(self, next: &Self) -> Self {
        Self {
            seconds: self.seconds + next.seconds,
            arrived: self.arrived + next.arrived,
            readied: self.readied + next.readied,
            acked: self.acked + next.acked,
            ended: self.ended + next.ended,
            ended_seconds: self.ended_seconds + next.ended_seconds,
            handed_back: self.handed_back + next.handed_back,
            handed_back_seconds: self.handed_back_seconds + next.handed_back_seconds,
            lapsed: self.lapsed + next.lapsed,
            refused: self.refused + next.refused,
            expired: self.expired + next.expired,
            shed: self.shed + next.shed,
            busy_seconds: self.busy_seconds + next.busy_seconds,
            worker_seconds: self.worker_seconds + next.worker_seconds,
            groups: self.groups.max(next.groups),
            ..*next
        }
    }

    pub fn sum(intervals: &[Self]) -> Self {
        intervals.iter().fold(Self::default(), Self::then)
    }

    fn is_quiet(&self) -> bool {
        *self == Self { seconds: self.seconds, ..Self::default() }
    }
}

/// The running totals that an interval is the difference of.
#[derive(Clone, Copy, Debug, Default)]
struct Totals {
    activity: crate::core::Activity,
    arrived: u64,
    acked: u64,
    refused: u64,
}

impl Totals {
    fn of(queue: &QueueInfo) -> Self {
        let arrived = queue.ledger.accepted + queue.ledger.moved_in;
        Self {
            activity: queue.activity,
            arrived,
            acked: queue.ledger.acked,
            refused: queue.ledger.rejected,
        }
    }
}

#[derive(Debug, Default)]
pub struct History {
    totals: Option<Totals>,
    /// Oldest first.
    pub(super) intervals: Vec<Interval>,
    /// The workers that were waiting for a message at the last reading.
    pub(super) idle_workers: u64,
    /// For how long messages have been leased without any attempt ending.
    pub(super) stalled: Duration,
    /// How many leases have run out since a reading last saw an ack.
    pub(super) lapsed_since_ack: f32,
    /// The job time of the last attempts to pass out of the hour, for queues that run few jobs.
    pub(super) old_job_seconds: Option<f64>,
    /// The latest that was given. A figure must go well past its threshold to undo it.
    pub(super) diagnosis: Diagnosis,
}

impl History {
    /// The history of a queue that did not exist at `then`, so that its first second counts.
    pub fn made_after(then: Time) -> Self {
        let mut totals = Totals::default();
        totals.activity.as_of = then;
        Self { totals: Some(totals), ..Self::default() }
    }

    /// Takes a reading. `polling` is how many messages the queue's waiting receives ask for.
    pub fn record(&mut self, queue: &QueueInfo, polling: u64) {
        let now = Totals::of(queue);
        let before = *self.totals.get_or_insert(now);
        let passed = now.activity.as_of.since(before.activity.as_of);
        let [ready, leased] =
            [MessageState::Ready, MessageState::Leased].map(|state| queue.depth[state as usize]);
        // With messages to be had, a receive is seen in line only on its way to them.
        let is_saturated = ready > 0 && queue.limit.is_none() && !queue.paused;
        self.idle_workers = if is_saturated { 0 } else { polling };
        if passed.is_zero() {
            return;
        }
        self.totals = Some(now);

        let rise = |count: fn(&Totals) -> u64| count(&now).saturating_sub(count(&before)) as f32;
        let seconds = passed.as_secs_f32();
        let busy_seconds = rise(|it| it.activity.leased_ms) / 1e3;
        let seen = if is_saturated { 0 } else { leased + polling };
        let interval = Interval {
            seconds,
            arrived: rise(|it| it.arrived),
            readied: rise(|it| it.activity.readied),
            acked: rise(|it| it.acked),
            ended: rise(|it| it.activity.ended.count),
            ended_seconds: rise(|it| it.activity.ended.ms) / 1e3,
            handed_back: rise(|it| it.activity.handed_back.count),
            handed_back_seconds: rise(|it| it.activity.handed_back.ms) / 1e3,
            lapsed: rise(|it| it.activity.lapsed),
            refused: rise(|it| it.refused),
            expired: rise(|it| it.activity.expired),
            shed: rise(|it| it.activity.shed),
            busy_seconds,
            worker_seconds: busy_seconds.max(seen as f32 * seconds),
            groups: queue.groups.working() as f32,
            ready: ready as f32,
            oldest_age: queue.oldest_age.as_secs_f32(),
        };
        self.lapsed_since_ack =
            if interval.acked > 0.0 { 0.0 } else { self.lapsed_since_ack + interval.lapsed };
        let is_stalled = leased > 0 && interval.ended == 0.0;
        self.stalled = if is_stalled { self.stalled + passed } else { Duration::ZERO };
        self.push(interval);
    }

    /// Oldest first.
    pub fn points(&self) -> Vec<Point> {
        let mut seconds = -f64::from(Interval::sum(&self.intervals).seconds);
        let point = |interval: &Interval| {
            seconds += f64::from(interval.seconds);
            let oldest_age_seconds = interval.oldest_age.into();
            Point { seconds: seconds.min(0.0), ready: interval.ready as u64, oldest_age_seconds }
        };
        // A quiet start is one long interval, which a chart needs both ends of.
        let quiet = self.intervals.first().filter(|it| it.is_quiet()).map(|_| Interval::default());
        quiet.iter().chain(&self.intervals).map(point).collect()
    }

    fn push(&mut self, interval: Interval) {
        match self.intervals.last_mut() {
            Some(last) if last.is_quiet() && interval.is_quiet() => {
                last.seconds = (last.seconds + interval.seconds).min(MOST_SECONDS);
            }
            _ => self.intervals.push(interval),
        }
        while self.intervals[1..].iter().map(|it| it.seconds).sum::<f32>() >= MOST_SECONDS {
            let old = self.intervals.remove(0);
            if old.ended > 0.0 {
                self.old_job_seconds = Some((old.ended_seconds / old.ended).into());
            }
        }
        if self.intervals.len() == MOST_INTERVALS {
            self.merge_a_pair();
        }
    }

    /// Merges the neighbours that are shortest for their age.
    fn merge_a_pair(&mut self) {
        let mut age = 0.0;
        let pairs = self.intervals.windows(2).enumerate().rev().map(|(at, pair)| {
            age += pair[1].seconds;
            (at, (pair[0].seconds + pair[1].seconds) / age)
        });
        if let Some((at, _)) = pairs.min_by(|a, b| a.1.total_cmp(&b.1)) {
            let later = self.intervals.remove(at + 1);
            self.intervals[at] = self.intervals[at].then(&later);
        }
    }
}
