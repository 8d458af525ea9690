//! Sizes a fleet by running a scenario through the real queue rules.
//!
//! A run covers the listed arrivals, and goes on at the last rate while a backlog drains. A backlog
//! that would never drain is reported as it stands at the end of the listed time.

mod scenario;
#[cfg(test)]
mod tests;
mod world;

use std::time::Duration;

use leaseq_proto::{Error, Estimate, Overflow, Rate, Result, Settings, millis};
use scenario::MOST_WORKERS;
pub use scenario::{Arrivals, Scenario, parse_share};
use world::World;

use super::{Point, per_second, time_for};
use crate::core::{MessageState, QueueInfo, Time};

/// The listed time gets this many points. A run that goes on thins them to stay under twice that.
const POINTS: usize = 240;

#[derive(Debug)]
pub struct Plan {
    pub outcome: Outcome,
    /// The fewest workers that meet the target wait, keep up with the last rate and shed nothing.
    /// `None` without a target, or if the queue's settings let no fleet do that.
    pub workers_needed: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub points: Vec<Point>,
    /// The most attempts a second.
    pub capacity: f64,
    pub peak_backlog: u64,
    pub worst_wait: Duration,
    /// From the end of the last phase that brings more than the capacity.
    pub drain_time: Estimate,
    pub totals: Totals,
}

/// How things stand at the end of the listed time.
#[derive(Debug, Default, PartialEq)]
pub struct Totals {
    pub accepted: u64,
    pub rejected: u64,
    /// For room, or at their ttl.
    pub dropped: u64,
    pub dead_lettered: u64,
    pub ready: u64,
    /// Running or backing off.
    pub poison: u64,
    pub failures_in_last_minute: u64,
}

/// Runs a scenario, and refuses one that takes more than `most_events` sends and deliveries a run.
pub fn plan(scenario: &Scenario, most_events: u64) -> Result<Plan> {
    scenario.check()?;
    if scenario.arrivals.count() > most_events as f64 {
        return Err(too_large(most_events));
    }
    let outcome = Run::new(scenario, scenario.workers, most_events)?.finish()?;
    let needed = scenario.target_wait.map(|wait| fewest_workers(scenario, wait, most_events));
    Ok(Plan { outcome, workers_needed: needed.transpose()?.flatten() })
}

fn too_large(most_events: u64) -> Error {
    Error::invalid(format!(
        "this scenario takes more than {most_events} sends and deliveries to model; shorten it, or \
         divide the rates and the workers by the same number"
    ))
}

/// More workers never make a wait longer, so the fewest can be found by halving.
fn fewest_workers(scenario: &Scenario, target: Duration, most_events: u64) -> Result<Option<u64>> {
    let suffice = |workers| Run::new(scenario, workers, most_events)?.meets(target);
    let (mut too_few, mut enough) = (0, scenario.workers);
    if !suffice(enough)? {
        if !suffice(MOST_WORKERS)? {
            return Ok(None);
        }
        too_few = enough;
        enough = MOST_WORKERS;
    }
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        let workers = if too_few > 0 { middle.min(2 * too_few) } else { middle };
        *(if suffice(workers)? { &mut enough } else { &mut too_few }) = workers;
    }
    Ok(Some(enough))
}

struct Run<'a> {
    scenario: &'a Scenario,
    world: World<'a>,
    settings: Settings,
    most_events: u64,
    outcome: Outcome,
    /// The milliseconds between two points.
    spacing: u64,
    rush_end: Time,
    drained: Option<Time>,
    /// A run that only has to meet a target ends once it has missed it.
    target: Duration,
}

impl<'a> Run<'a> {
    fn new(scenario: &'a Scenario, workers: u64, most_events: u64) -> Result<Self> {
        let mut world = World::new(scenario, workers)?;
        let settings = world.look(Time(0)).settings;
        // The messages are all of one group.
        let leases =
            [settings.max_leased, settings.max_leased_per_group, settings.ordered.then_some(1)];
        let running = leases.into_iter().flatten().fold(workers, u64::min);
        let rates = [settings.rate_limit, settings.rate_limit_per_group];
        let allowed = rates.into_iter().flatten().map(per_second).fold(f64::INFINITY, f64::min);
        let capacity = (running as f64 / scenario.job_time.as_secs_f64()).min(allowed);
        let spacing = scenario.arrivals.end().0.div_ceil(POINTS as u64);
        let mut run = Self {
            scenario,
            world,
            settings,
            most_events,
            outcome: Outcome { capacity, ..Outcome::default() },
            spacing: spacing.next_multiple_of(scenario.step.map_or(1, millis)),
            rush_end: Time(0),
            drained: None,
            target: Duration::MAX,
        };
        let rush = scenario.arrivals.0.iter().rfind(|phase| run.surplus(phase.rate) < 0.0);
        run.rush_end = rush.map_or(Time(0), |phase| phase.end);
        Ok(run)
    }

    /// The attempts a second that are to spare while messages arrive at this rate.
    fn surplus(&self, arrivals: Rate) -> f64 {
        let retries = self.settings.max_receive_count.map_or(0.0, |most| most as f64 - 1.0);
        let load = per_second(arrivals) * (1.0 + self.scenario.poison * retries);
        let surplus = self.outcome.capacity - load;
        // An exact match must not be lost to rounding.
        if surplus.abs() < load * 1e-9 { 0.0 } else { surplus }
    }

    fn meets(mut self, target: Duration) -> Result<bool> {
        if self.surplus(self.scenario.arrivals.last().rate) < 0.0 {
            return Ok(false);
        }
        self.target = target;
        let Outcome { worst_wait, totals, .. } = self.finish()?;
        Ok(worst_wait <= target && totals.rejected + totals.dropped == 0)
    }

    fn finish(mut self) -> Result<Outcome> {
        let (end, last) = (self.scenario.arrivals.end(), self.scenario.arrivals.last().rate);
        while self.world.worst_wait <= self.target && self.step_before(end) {
            if self.world.events > self.most_events {
                return Err(too_large(self.most_events));
            }
        }
        self.chart_before(end);
        let queue = self.world.look(end);
        self.outcome.totals = self.totals(&queue);

        // Poison that is retried for ever outgrows any fleet.
        let is_endless = self.scenario.poison > 0.0 && self.settings.max_receive_count.is_none();
        let surplus = if is_endless && self.world.ready > 0 { 0.0 } else { self.surplus(last) };
        let is_clear = |run: &Self| run.world.ready == 0 || run.drained > Some(end);
        while surplus > 0.0
            && !is_clear(&self)
            && self.world.worst_wait <= self.target
            && self.world.events <= self.most_events
            && self.step_before(Time(u64::MAX))
        {}
        if self.world.now >= end {
            self.chart_before(self.world.now + Duration::from_millis(1));
        }

        // What is left is too much to run, or never ends. Arithmetic takes over from here.
        let (left, now) = (self.world.ready as f64, self.world.now.max(end));
        self.outcome.drain_time = match (self.drained, time_for(left, surplus)) {
            _ if surplus < 0.0 || (is_endless && last.count > 0) => Estimate::Never,
            (Some(drained), _) => Estimate::About(drained.since(self.rush_end)),
            _ if left == 0.0 => Estimate::About(now.since(self.rush_end)),
            (_, Estimate::About(more)) => Estimate::About(now.since(self.rush_end) + more),
            (_, never) => never,
        };
        let last_wait = time_for(left, self.outcome.capacity).duration();
        let last_wait = last_wait.filter(|_| self.settings.overflow != Overflow::DropOldest);
        let last_wait = last_wait.min(self.settings.ttl.or(last_wait)).unwrap_or_default();
        self.outcome.worst_wait = self.world.worst_wait.max(last_wait);
        Ok(self.outcome)
    }

    /// Takes the next step, unless there is none before `end`.
    fn step_before(&mut self, end: Time) -> bool {
        let Some(now) = self.world.next_event().filter(|&next| next < end) else { return false };
        self.chart_before(now);
        self.world.step(now);
        // A backlog is what is left once an instant is over.
        if self.world.next_event().is_none_or(|next| next > now) {
            self.outcome.peak_backlog = self.outcome.peak_backlog.max(self.world.ready);
            if self.world.ready == 0 && now >= self.rush_end {
                self.drained.get_or_insert(now);
            }
        }
        true
    }

    fn chart_before(&mut self, end: Time) {
        let points = &mut self.outcome.points;
        while let time = Time(points.len() as u64 * self.spacing)
            && time < end
        {
            let oldest_age_seconds = self.world.look(time).oldest_age.as_secs_f64();
            let seconds = time.since(Time(0)).as_secs_f64();
            points.push(Point { seconds, ready: self.world.ready, oldest_age_seconds });
            if points.len() == 2 * POINTS {
                *points = points.iter().copied().step_by(2).collect();
                self.spacing *= 2;
            }
        }
    }

    fn totals(&self, QueueInfo { ledger, depth, .. }: &QueueInfo) -> Totals {
        Totals {
            accepted: ledger.accepted,
            rejected: ledger.rejected,
            dropped: ledger.dropped + ledger.expired,
            dead_lettered: ledger.moved_out,
            ready: self.world.ready,
            poison: depth[MessageState::Delayed as usize] + self.world.running_poison(),
            failures_in_last_minute: self
                .world
                .failures_in_minute_before(self.scenario.arrivals.end()),
        }
    }
}
