//! How many workers a queue needs.

use std::time::Duration;

use super::Situation;
use crate::core::{Block, Limit};

/// The wait to aim for where a queue promises none. The alerts assume the same.
const DEFAULT_TARGET: Duration = Duration::from_mins(15);
/// The share of the target that is kept in hand, since workers take time to start. It is also the
/// time given to messages that are late already.
const RESERVE: f64 = 0.2;
/// A fleet that is busier than this cannot work off the bunches that chance brings.
const MOST_UTILISATION: f64 = 0.9;
/// A limit that feeds so little over a whole number of workers is within the error of measuring it.
const SLACK: f64 = 0.1;

#[derive(Clone, Copy)]
pub(super) struct Advice {
    pub workers: u64,
    /// Why it is fewer than the target needs.
    pub cap: Option<Cap>,
}

#[derive(Clone, Copy)]
pub(super) enum Cap {
    Limit(Limit),
    Ceiling,
}

impl Situation<'_> {
    pub(super) fn target(&self) -> Duration {
        self.queue.settings.age_target.unwrap_or(DEFAULT_TARGET)
    }

    pub(super) fn advise(&self) -> Advice {
        let is_served = !self.queue.paused && (!self.queue.is_dlq || self.has_workers());
        let for_work = if is_served { self.workers_for_target().ceil() as u64 } else { 0 };
        // Fewer than are busy would tell an autoscaler to end jobs halfway.
        let has_work = self.ready + self.queue.backing_off > 0
            || self.queue.breakers.open > 0
            || self.ready_behind(Block::Breaker) > 0;
        let needed = for_work.max(self.leased).max(u64::from(is_served && has_work));
        let limit = self.tightest_limit();
        let limit = limit
            .map(|(limit, workers)| ((workers - SLACK).ceil().max(1.0) as u64, Cap::Limit(limit)));
        let ceiling = self.queue.settings.worker_ceiling.map(|workers| (workers, Cap::Ceiling));
        match limit.into_iter().chain(ceiling).min_by_key(|&(workers, _)| workers) {
            Some((workers, cap)) if workers < needed => Advice { workers, cap: Some(cap) },
            _ => Advice { workers: needed, cap: None },
        }
    }

    fn workers_for_target(&self) -> f64 {
        let (Some(rates), Some(job_seconds)) = (self.rates, self.job_seconds()) else { return 0.0 };
        let for_arrivals = rates.readied * job_seconds / MOST_UTILISATION;
        let for_backlog = self.rate_for_backlog(job_seconds) * job_seconds;
        for_arrivals.max(for_backlog.min((self.ready + self.leased) as f64))
    }

    /// The least rate at which every ready message is done in time. They are taken to be the last
    /// that became ready, so the history tells how old each is and how many are ahead of it.
    fn rate_for_backlog(&self, job_seconds: f64) -> f64 {
        let (target, oldest) = (self.target().as_secs_f64(), self.queue.oldest_ready_age);
        let time_left = |age: f64| {
            let spent = age.min(oldest.as_secs_f64()) + job_seconds;
            (target * (1.0 - RESERVE) - spent).max(target * RESERVE)
        };
        let (mut ahead, mut age, mut rate) = (self.ready as f64, 0.0, 0.0_f64);
        for interval in self.history.intervals.iter().rev() {
            age += f64::from(interval.seconds);
            rate = rate.max(ahead / time_left(age));
            ahead -= f64::from(interval.readied);
        }
        rate.max(ahead / time_left(f64::INFINITY))
    }
}
