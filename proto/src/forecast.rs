//! A queue's forecast: how long work will wait, why, and how many workers it needs.

use std::{fmt, time::Duration};

use crate::{millis, wire};

/// What a queue's recent rates say of its future. A figure is `None` while there is too little
/// data for it. A *worker* is room for one job: a process that runs eight at once counts as eight.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// How the queue is doing.
    pub diagnosis: Diagnosis,
    /// The cause and the remedy, for people.
    pub explanation: String,
    /// Messages sent or moved in, a second.
    pub arrival_rate: Option<f64>,
    /// Messages acked, a second.
    pub completion_rate: Option<f64>,
    /// The mean length of an attempt.
    pub job_time: Option<Duration>,
    /// The mean number of workers, busy or waiting for a message.
    pub workers: Option<f64>,
    /// The share of the workers that is busy, from 0 to 1.
    pub utilisation: Option<f64>,
    /// The share of attempts, or of their time if that is more, that ended without an ack.
    pub retry_share: Option<f64>,
    /// How long a message sent now would wait for a worker, behind the longest line if groups have limits.
    pub expected_wait: Estimate,
    /// How long until no message is ready.
    pub drain_time: Estimate,
    /// The workers that would meet the age target, within the queue's limits and ceiling. Until a
    /// job time is known it is only a lower bound.
    pub workers_advised: u64,
}

/// A time that is foreseen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Estimate {
    /// There is too little data.
    #[default]
    Unknown,
    /// About this long.
    About(Duration),
    /// Never at this rate.
    Never,
}

impl Estimate {
    /// The time, if there is one.
    pub fn duration(self) -> Option<Duration> {
        if let Self::About(duration) = self { Some(duration) } else { None }
    }

    fn to_wire(self) -> Option<u64> {
        if self == Self::Never { Some(u64::MAX) } else { self.duration().map(millis) }
    }

    fn from_wire(ms: Option<u64>) -> Self {
        match ms {
            None => Self::Unknown,
            Some(u64::MAX) => Self::Never,
            Some(ms) => Self::About(Duration::from_millis(ms)),
        }
    }
}

/// How a queue is doing, in a word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Diagnosis {
    /// There is a backlog, and too little data to say more.
    #[default]
    Unknown,
    /// Work does not wait long.
    KeepingUp,
    /// There is a backlog, and it is shrinking.
    Draining,
    /// There is a backlog, and it is not shrinking.
    Overloaded,
    /// Messages are ready and nobody receives them.
    NoWorkers,
    /// Workers take messages and finish none.
    Stuck,
    /// The queue is paused.
    Paused,
    /// One of the queue's own limits holds the backlog back.
    Limited,
    /// Much of the capacity goes to attempts that end without an ack.
    Retrying,
    /// It is a dead-letter queue with messages for someone to look at.
    DeadLetters,
    /// Work does not wait long, but some messages are held since their stored bytes are damaged.
    Damaged,
    /// Attempts kept failing, so the breaker of the queue or of some groups holds deliveries back.
    BreakerOpen,
    /// Messages that are due to be dead-lettered have nowhere to go.
    Held,
    /// Sends are refused, since the queue or a group is at a bound.
    Full,
    /// Messages are removed before a worker has them, by a ttl or to make room.
    Dropping,
    /// Work flows, but the oldest message is past the age target.
    Late,
}

impl Diagnosis {
    const NAMES: [(Self, &str); 16] = [
        (Self::Unknown, "unknown"),
        (Self::KeepingUp, "keeping_up"),
        (Self::Draining, "draining"),
        (Self::Overloaded, "overloaded"),
        (Self::NoWorkers, "no_workers"),
        (Self::Stuck, "stuck"),
        (Self::Paused, "paused"),
        (Self::Limited, "limited"),
        (Self::Retrying, "retrying"),
        (Self::DeadLetters, "dead_letters"),
        (Self::Damaged, "damaged"),
        (Self::BreakerOpen, "breaker_open"),
        (Self::Held, "held"),
        (Self::Full, "full"),
        (Self::Dropping, "dropping"),
        (Self::Late, "late"),
    ];

    /// Its stable snake_case name.
    pub fn as_str(self) -> &'static str {
        Self::NAMES.iter().find(|(it, _)| *it == self).expect("each has a name").1
    }
}

/// Its name in plain words.
impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("too little data"),
            _ => f.write_str(&self.as_str().replace('_', " ")),
        }
    }
}

impl From<Forecast> for wire::Forecast {
    fn from(forecast: Forecast) -> Self {
        Self {
            diagnosis: forecast.diagnosis.as_str().into(),
            explanation: forecast.explanation,
            arrival_rate: forecast.arrival_rate,
            completion_rate: forecast.completion_rate,
            job_time_ms: forecast.job_time.map(millis),
            workers: forecast.workers,
            utilisation: forecast.utilisation,
            retry_share: forecast.retry_share,
            expected_wait_ms: forecast.expected_wait.to_wire(),
            drain_ms: forecast.drain_time.to_wire(),
            workers_advised: forecast.workers_advised,
        }
    }
}

impl From<wire::Forecast> for Forecast {
    fn from(forecast: wire::Forecast) -> Self {
        let named = Diagnosis::NAMES.iter().find(|(_, name)| *name == forecast.diagnosis);
        Self {
            diagnosis: named.map_or(Diagnosis::Unknown, |&(diagnosis, _)| diagnosis),
            explanation: forecast.explanation,
            arrival_rate: forecast.arrival_rate,
            completion_rate: forecast.completion_rate,
            job_time: forecast.job_time_ms.map(Duration::from_millis),
            workers: forecast.workers,
            utilisation: forecast.utilisation,
            retry_share: forecast.retry_share,
            expected_wait: Estimate::from_wire(forecast.expected_wait_ms),
            drain_time: Estimate::from_wire(forecast.drain_ms),
            workers_advised: forecast.workers_advised,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_diagnosis_and_estimate_survives_the_wire() {
        for (diagnosis, _) in Diagnosis::NAMES {
            for drain_time in [Estimate::Unknown, Estimate::About(Duration::ZERO), Estimate::Never]
            {
                let forecast = Forecast { diagnosis, drain_time, ..Forecast::default() };
                assert_eq!(Forecast::from(wire::Forecast::from(forecast.clone())), forecast);
            }
        }
    }
}
