//! What a plan is asked about: the arrivals, the fleet and the queue's settings.

use std::{str::FromStr, time::Duration};

use leaseq_proto::{Error, Rate, Result, Setting, limits, millis};

use crate::{core::Time, plan::per_second};

const MOST_PHASES: usize = 1_000;
pub(super) const MOST_WORKERS: u64 = 1_000_000;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub workers: u64,
    pub job_time: Duration,
    pub arrivals: Arrivals,
    /// Each step's arrivals come together at its start. Without one they are evenly spaced.
    pub step: Option<Duration>,
    /// The share of messages that fail every attempt.
    pub poison: f64,
    /// The delay of their retries, in place of the queue's backoff.
    pub retry_delay: Option<Duration>,
    pub settings: Vec<Setting>,
    pub target_wait: Option<Duration>,
}

/// Rates that follow one another, written like `20/s:1m,100/s:30s,20/s`. The last goes on.
#[derive(Clone, Debug)]
pub struct Arrivals(pub(super) Vec<Phase>);

#[derive(Clone, Copy, Debug)]
pub(super) struct Phase {
    pub rate: Rate,
    pub start: Time,
    pub end: Time,
}

impl Scenario {
    pub(super) fn check(&self) -> Result<()> {
        const MILLISECOND: Duration = Duration::from_millis(1);
        if !(1..=MOST_WORKERS).contains(&self.workers) {
            return Err(Error::invalid(format!("workers must be from 1 to {MOST_WORKERS}")));
        }
        if !(0.0..=1.0).contains(&self.poison) {
            return Err(Error::invalid("the share of poison must be from 0% to 100%"));
        }
        let durations = [
            ("the job time", Some(self.job_time), MILLISECOND, limits::LEASE),
            ("the step", self.step, MILLISECOND, limits::DELAY),
            ("the retry delay", self.retry_delay, Duration::ZERO, limits::DELAY),
        ];
        for (what, value, least, most) in durations {
            let Some(value) = value else { continue };
            limits::check_duration(what, value, least, most)?;
            if value.subsec_nanos() % 1_000_000 != 0 {
                return Err(Error::invalid(format!("{what} must be in whole milliseconds")));
            }
        }
        Ok(())
    }
}

impl Arrivals {
    /// When the last phase is over, though its rate goes on.
    pub(super) fn end(&self) -> Time {
        self.last().end
    }

    pub(super) fn last(&self) -> &Phase {
        self.0.last().expect("there is at least one phase")
    }

    /// How many come before the end.
    pub(super) fn count(&self) -> f64 {
        let count = |it: &Phase| per_second(it.rate) * it.end.since(it.start).as_secs_f64();
        self.0.iter().map(count).sum()
    }

    /// The time of every arrival, which may be endless.
    pub(super) fn times(&self) -> impl Iterator<Item = Time> {
        let phases = self.0.iter().enumerate().filter(|(_, phase)| phase.rate.count > 0);
        phases.flat_map(|(number, &Phase { rate, start, end })| {
            let is_last = number + 1 == self.0.len();
            let offset = move |nth: u128| nth * rate.per.as_millis() / u128::from(rate.count);
            let times = (0..).map(move |nth| Time(start.0 + offset(nth) as u64));
            times.take_while(move |&time| is_last || time < end)
        })
    }
}

impl FromStr for Arrivals {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.split(',').map(str::trim).collect();
        if parts.len() > MOST_PHASES {
            return Err(Error::invalid(format!("arrivals may have {MOST_PHASES} phases")));
        }
        let (mut phases, mut start) = (Vec::new(), Time(0));
        for (number, part) in parts.iter().enumerate() {
            let may_be_open = number > 0 && number + 1 == parts.len();
            let (rate, length) = parse_phase(part, may_be_open).ok_or_else(|| {
                Error::invalid(format!("{part:?} is not RATE:DURATION; write such as 100/s:30s"))
            })?;
            let end = Time(start.0.saturating_add(millis(length)));
            limits::check_duration("the arrivals", end.since(Time(0)), length, limits::DELAY)?;
            phases.push(Phase { rate, start, end });
            start = end;
        }
        Ok(Self(phases))
    }
}

/// Reads `1.5%`. The sign is required, since a bare `0.5` could mean either.
pub fn parse_share(text: &str) -> Result<f64> {
    let percent = text.trim().strip_suffix('%').and_then(|it| it.trim().parse::<f64>().ok());
    let share = percent.map(|percent| percent / 100.0).filter(|it| (0.0..=1.0).contains(it));
    share.ok_or_else(|| Error::invalid("write a share from 0% to 100%, with its % sign"))
}

fn parse_phase(text: &str, may_be_open: bool) -> Option<(Rate, Duration)> {
    let (rate, length) = match text.split_once(':') {
        Some((rate, length)) => {
            (rate, leaseq_proto::parse_duration(length.trim()).ok().filter(|it| !it.is_zero())?)
        }
        None => (text, may_be_open.then_some(Duration::ZERO)?),
    };
    // A fraction, such as 2.5/s, is a thousand times as many in a thousand times as long.
    let (count, per) = rate.split_once('/').unwrap_or((rate, "s"));
    let count = count.trim().parse::<f64>().ok().filter(|count| (0.0..1e12).contains(count))?;
    let unit: Rate = format!("1/{per}").parse().ok()?;
    unit.check("").ok()?;
    Some((Rate { count: (count * 1e3).round() as u64, per: unit.per * 1_000 }, length))
}
