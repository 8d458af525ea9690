//! Turns a queue's figures and its recent past into a forecast.
//!
//! The model is a fluid one. Messages become ready at a measured rate, and the fleet takes them at
//! its capacity: its workers over their job time, or less where a limit of the queue says so.

mod advice;
mod diagnosis;
mod explanation;
mod groups;
mod history;
mod rates;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use history::History;
use leaseq_proto::{Diagnosis, Estimate, Forecast};
use rates::Rates;

use super::{per_second, time_for};
use crate::core::{Block, Limit, MessageState, QueueInfo};

/// The broker's clock cannot time a shorter job.
const LEAST_JOB_SECONDS: f64 = 0.001;
/// Capacity that exceeds the load by less than this is within the error of measuring them.
const LEAST_SURPLUS: f64 = 0.02;
/// A queue that was overloaded stays so until it has this much.
const CLEAR_MARGIN: f64 = 0.1;

/// All that is known of a queue.
struct Situation<'a> {
    queue: &'a QueueInfo,
    history: &'a History,
    rates: Option<Rates>,
    /// Without those of groups that are paused or behind a breaker, which no worker could have.
    ready: u64,
    leased: u64,
}

pub fn forecast(queue: &QueueInfo, history: &mut History) -> Forecast {
    let [ready, leased] =
        [MessageState::Ready, MessageState::Leased].map(|state| queue.depth[state as usize]);
    let rates = Rates::measure(history);
    let mut situation = Situation { queue, history, rates, ready, leased };
    let [paused, broken] = [Block::Paused, Block::Breaker].map(|it| situation.ready_behind(it));
    situation.ready -= paused + broken;

    let mut forecast = Forecast::default();
    if let Some(rates) = rates {
        forecast.arrival_rate = Some(rates.arrived);
        forecast.completion_rate = Some(rates.acked);
        forecast.job_time = rates.job_seconds.map(Duration::from_secs_f64);
        forecast.workers = Some(rates.workers);
        let is_saturated = leased > 0 && queue.limit.is_none() && situation.has_backlog();
        let share = if is_saturated && !queue.paused { 1.0 } else { rates.busy / rates.workers };
        forecast.utilisation = (rates.workers > 0.0).then(|| share.min(1.0));
        forecast.retry_share = situation.retry_share();
    }
    forecast.diagnosis = situation.diagnose();
    (forecast.expected_wait, forecast.drain_time) = match forecast.diagnosis {
        // Dead letters wait for a person.
        Diagnosis::DeadLetters => (Estimate::Unknown, Estimate::Unknown),
        Diagnosis::Paused | Diagnosis::NoWorkers | Diagnosis::Stuck => {
            let wait = if situation.has_idle_worker() { NO_TIME } else { Estimate::Never };
            (wait, if ready == 0 { NO_TIME } else { Estimate::Never })
        }
        _ if situation.is_queue_breaker_open() => (Estimate::Unknown, Estimate::Unknown),
        _ if paused > 0 => (situation.expected_wait(), Estimate::Never),
        _ if broken + situation.ready_behind(Block::Order) > 0 => {
            (situation.expected_wait(), Estimate::Unknown)
        }
        _ => (situation.expected_wait(), situation.drain_time()),
    };
    let advice = situation.advise();
    forecast.workers_advised = advice.workers;
    forecast.explanation = situation.explain(&forecast, advice);
    history.diagnosis = forecast.diagnosis;
    forecast
}

const NO_TIME: Estimate = Estimate::About(Duration::ZERO);

impl Situation<'_> {
    fn job_seconds(&self) -> Option<f64> {
        Some(self.rates?.job_seconds?.max(LEAST_JOB_SECONDS))
    }

    fn has_workers(&self) -> bool {
        let was_served = |rates: Rates| rates.workers > 0.0 || rates.ended >= 1.0;
        self.leased > 0 || self.history.idle_workers > 0 || self.rates.is_some_and(was_served)
    }

    /// Whether a message sent now would go out at once.
    fn has_idle_worker(&self) -> bool {
        let is_open = !self.queue.paused && matches!(self.queue.limit, None | Some(Limit::Groups));
        is_open && self.ready == 0 && self.history.idle_workers > 0
    }

    fn retry_share(&self) -> Option<f64> {
        let attempts = self.rates?.attempts;
        let of_time = attempts.handed_back_seconds / attempts.ended_seconds;
        (attempts.ended > 0.0).then(|| (attempts.handed_back / attempts.ended).max(of_time).into())
    }

    /// The most workers that each of the queue's limits can keep busy, and the least of these.
    fn tightest_limit(&self) -> Option<(Limit, f64)> {
        let settings = &self.queue.settings;
        let rate = settings.rate_limit.zip(self.job_seconds());
        let limits = [
            self.is_queue_breaker_open().then_some((Limit::Breaker, 1.0)),
            rate.map(|(rate, job_seconds)| (Limit::Rate, per_second(rate) * job_seconds)),
            settings.max_leased.map(|most| (Limit::Leased, most as f64)),
            self.workers_for_groups().map(|workers| (Limit::Groups, workers)),
        ];
        limits.into_iter().flatten().min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The attempts a second that the fleet can make.
    fn capacity(&self) -> Option<f64> {
        let (Some(rates), Some(job_seconds)) = (self.rates, self.job_seconds()) else {
            let rate = self.queue.settings.rate_limit.map(per_second);
            return rate.filter(|_| self.queue.limit == Some(Limit::Rate));
        };
        let fed = self.tightest_limit().map_or(f64::INFINITY, |(_, workers)| workers);
        // Jobs too short to time show what the fleet can do only by what it did.
        let shown = if job_seconds > LEAST_JOB_SECONDS { 0.0 } else { rates.ended };
        Some((rates.workers.min(fed) / job_seconds).max(shown)).filter(|&capacity| capacity > 0.0)
    }

    fn expected_wait(&self) -> Estimate {
        if self.has_idle_worker() {
            return NO_TIME;
        }
        // A retried message keeps its place, and so goes ahead of a new one.
        let retries = self.rates.map(|it| (it.readied - it.arrived).clamp(0.0, it.handed_back));
        let Some(capacity) = self.capacity() else { return Estimate::Unknown };
        let pace = capacity - retries.unwrap_or(0.0);
        let lost = self.rates.map_or(0.0, |rates| rates.lost);
        let ahead = self.ready - self.ready_behind(Block::Order);
        if ahead == 0 && self.ready > 0 {
            return Estimate::Unknown;
        }
        let of_queue = (ahead as f64 + 1.0) / (pace + lost).max(0.0);
        let of_group = self.seconds_for_lagging_group().filter(|_| lost == 0.0);
        let seconds = of_queue.max(of_group.unwrap_or(0.0) * capacity / pace.max(0.0));
        let ttl = self.queue.settings.ttl.map_or(f64::INFINITY, |ttl| ttl.as_secs_f64());
        Duration::try_from_secs_f64(seconds.min(ttl)).map_or(Estimate::Never, Estimate::About)
    }

    /// The attempts a second that are asked for, by sends that were refused too.
    fn demand(&self) -> Option<f64> {
        self.rates.map(|rates| rates.readied + rates.refused)
    }

    fn drain_time(&self) -> Estimate {
        let margin = match self.history.diagnosis {
            Diagnosis::Overloaded => CLEAR_MARGIN,
            _ => LEAST_SURPLUS,
        };
        match (self.capacity(), self.demand()) {
            _ if self.ready == 0 => NO_TIME,
            (Some(capacity), Some(demand)) if capacity > demand * (1.0 + margin) => {
                time_for(self.ready as f64, capacity - demand)
            }
            (Some(_), Some(_)) => Estimate::Never,
            _ => Estimate::Unknown,
        }
    }
}
