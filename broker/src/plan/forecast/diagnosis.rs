//! How a queue is doing, in a word and in a sentence or two.

use std::time::Duration;

use leaseq_proto::{Diagnosis, Estimate, Forecast};

use super::{
    Situation,
    advice::{Advice, Cap},
};
use crate::{
    core::{Block, Limit},
    plan::{per_second, words},
};

/// Workers are stuck when nothing has ended for this many job times, and for at least this long.
const STUCK_JOBS: f64 = 5.0;
const STUCK_TIME: Duration = Duration::from_secs(10);
/// Retries are the diagnosis from this share on, once there are enough to be more than bad luck.
const RETRY_SHARE: f64 = 0.3;
const LEAST_RETRIES: f32 = 5.0;
/// A rate this close to its limit is at it.
const NEARLY: f64 = 0.9;
/// A wait shorter than this, or than a job, is no backlog.
const SHORT_WAIT: Duration = Duration::from_secs(1);

impl Situation<'_> {
    pub(super) fn diagnose(&self) -> Diagnosis {
        match self.diagnose_flow() {
            _ if self.queue.paused => Diagnosis::Paused,
            _ if self.is_queue_breaker_open() => Diagnosis::BreakerOpen,
            // Trouble in the other groups comes first, since it does not end by itself.
            worse @ (Diagnosis::NoWorkers | Diagnosis::Overloaded | Diagnosis::Stuck)
                if self.ready > 0 =>
            {
                worse
            }
            _ if self.queue.breakers.open > 0 => Diagnosis::BreakerOpen,
            Diagnosis::KeepingUp
                if self.ready_behind(Block::Paused) + self.ready_behind(Block::Breaker) > 0 =>
            {
                Diagnosis::Limited
            }
            diagnosis => diagnosis,
        }
    }

    /// Of the messages that workers could have.
    fn diagnose_flow(&self) -> Diagnosis {
        match self.drain_time() {
            _ if self.is_stuck() => Diagnosis::Stuck,
            _ if self.binding_limit().is_some() => Diagnosis::Limited,
            _ if self.ready > 0 && !self.has_workers() && self.queue.is_dlq => {
                Diagnosis::DeadLetters
            }
            _ if self.ready > 0 && !self.has_workers() => Diagnosis::NoWorkers,
            _ if self.is_retrying() => Diagnosis::Retrying,
            _ if !self.has_backlog() && self.queue.damaged > 0 => Diagnosis::Damaged,
            _ if !self.has_backlog() => Diagnosis::KeepingUp,
            Estimate::About(_) => Diagnosis::Draining,
            Estimate::Never => Diagnosis::Overloaded,
            _ => Diagnosis::Unknown,
        }
    }

    fn is_stuck(&self) -> bool {
        // Before any job has ended, a long one cannot be told from a stuck one until it is late.
        let usual = self.job_seconds().map(|job| Duration::from_secs_f64(job * STUCK_JOBS));
        let is_stalled = self.history.stalled > usual.unwrap_or(self.target()).max(STUCK_TIME);
        self.leased > 0 && (is_stalled || self.do_leases_only_lapse())
    }

    fn do_leases_only_lapse(&self) -> bool {
        self.rates.is_some_and(|it| it.attempts.lapsed >= 2.0 && it.acked == 0.0)
    }

    fn is_retrying(&self) -> bool {
        self.rates
            .is_some_and(|it| it.handed_back > 0.0 && it.attempts.handed_back >= LEAST_RETRIES)
            && self.retry_share() >= Some(RETRY_SHARE)
            && self.has_workers()
    }

    /// The limit that ready messages are waiting behind.
    fn binding_limit(&self) -> Option<Limit> {
        // Between two jobs a limit has room for an instant, so the recent past counts too.
        let rate = self.queue.settings.rate_limit.map(per_second);
        let is_at_rate = self.rates.zip(rate).is_some_and(|(it, rate)| it.ended >= rate * NEARLY);
        let lately = (is_at_rate && self.has_workers()).then_some(Limit::Rate);
        self.queue.limit.or(lately).filter(|_| self.ready > 0)
    }

    fn has_backlog(&self) -> bool {
        let job_time = self.job_seconds().map(Duration::from_secs_f64).unwrap_or_default();
        let is_short = |wait: Duration| wait <= job_time.max(SHORT_WAIT).min(self.target());
        // A small queue that turns work away has short waits, and is not keeping up.
        let is_filling = self.queue.settings.max_messages.is_some_and(|most| self.ready > most / 2);
        let is_brief = self.expected_wait().duration().is_some_and(is_short);
        self.ready > 0 && (is_filling || !is_brief)
    }

    /// The cause, and then the remedy. Breakers, paused groups and damage are told of whatever the diagnosis.
    pub(super) fn explain(&self, forecast: &Forecast, advice: Advice) -> String {
        let (name, count) = (&self.queue.name, self.queue.damaged);
        let damage = (count > 0).then(|| {
            let messages = if count == 1 { "message, which is" } else { "messages, which are" };
            format!(
                "The broker's disk has damaged {count} {messages} held. See which with \
                 `leaseq peek {name} --reason storage_damaged`."
            )
        });
        let flow = match forecast.diagnosis {
            Diagnosis::Damaged | Diagnosis::BreakerOpen => None,
            Diagnosis::Limited
                if self.binding_limit().is_none() && self.ready_behind(Block::Paused) > 0 =>
            {
                None
            }
            _ => Some(self.explain_flow(forecast, advice)),
        };
        let sentences = [flow, self.explain_breakers(), self.explain_pauses(), damage];
        Vec::from_iter(sentences.into_iter().flatten()).join(" ")
    }

    fn explain_flow(&self, forecast: &Forecast, advice: Advice) -> String {
        let name = &self.queue.name;
        let coming = words::rate(self.rates.map_or(0.0, |rates| rates.readied));
        let capacity = words::rate(self.capacity().unwrap_or(0.0));
        let sizing = || self.sizing(forecast, advice);
        match forecast.diagnosis {
            Diagnosis::KeepingUp if self.ready > 0 => "Work hardly waits.".into(),
            Diagnosis::KeepingUp => "Nothing is waiting for a worker.".into(),
            Diagnosis::Draining => {
                format!("Workers can do {capacity} and work comes at {coming}. {}", sizing())
            }
            Diagnosis::Overloaded => {
                format!("Work comes at {coming} and workers can do {capacity}. {}", sizing())
            }
            Diagnosis::NoWorkers => format!("Nobody is receiving. {}", sizing()),
            Diagnosis::Stuck if self.do_leases_only_lapse() => format!(
                "Leases run out and nothing is acked: workers crash, hang or need longer than the \
                 visibility timeout. See which with `leaseq peek {name}`."
            ),
            Diagnosis::Stuck => format!(
                "Workers hold messages and have finished none for {}. See which with \
                 `leaseq peek {name} --state leased`, and check what they are waiting for.",
                words::duration(self.history.stalled)
            ),
            Diagnosis::Paused if self.queue.resumes_wall_ms.is_some() => {
                format!(
                    "Nothing is delivered until its pause ends, or `leaseq queue resume {name}`."
                )
            }
            Diagnosis::Paused => {
                format!("Nothing is delivered until `leaseq queue resume {name}`.")
            }
            Diagnosis::Limited => format!(
                "The backlog is held back by {}, so more workers would not help.",
                self.name_of(self.binding_limit().unwrap_or(Limit::Breaker))
            ),
            Diagnosis::Retrying => format!(
                "{} of the workers' effort goes to attempts that end without an ack. See why with \
                 `leaseq peek {name} --summary`.",
                words::percent(forecast.retry_share.unwrap_or_default())
            ),
            Diagnosis::DeadLetters => format!(
                "See why they failed with `leaseq peek {name} --summary`, mend the cause, and then \
                 `leaseq redrive {name}`."
            ),
            _ => "Too few jobs have ended to tell how fast the workers are.".into(),
        }
    }

    fn sizing(&self, forecast: &Forecast, Advice { workers, cap }: Advice) -> String {
        let fleet = format!("{workers} worker{}", if workers == 1 { "" } else { "s" });
        let target = words::duration(self.target());
        match cap {
            _ if self.job_seconds().is_none() => "Start a worker.".into(),
            Some(Cap::Ceiling) => {
                format!("Run {fleet}, the worker ceiling; a wait within {target} needs more.")
            }
            Some(Cap::Limit(limit)) => {
                format!("Run {fleet}; {} cannot feed more.", self.name_of(limit))
            }
            None if forecast.workers.is_some_and(|now| workers as f64 <= now.round()) => {
                format!("The fleet is large enough to keep waits within {target}.")
            }
            None if self.queue.oldest_ready_age > self.target() => {
                format!("Waits are past {target}; run {fleet} to catch up.")
            }
            None => format!("Run {fleet} to keep waits within {target}."),
        }
    }

    fn name_of(&self, limit: Limit) -> String {
        let settings = &self.queue.settings;

        match (limit, settings.rate_limit) {
            (Limit::Rate, Some(rate)) => format!("the rate limit of {rate}"),
            (Limit::Groups, _) => self.name_group_limit(),
            (Limit::Breaker, _) => "a breaker that is checking or recovering".into(),
            _ => format!("the max-leased limit of {}", settings.max_leased.unwrap_or_default()),
        }
    }
}
