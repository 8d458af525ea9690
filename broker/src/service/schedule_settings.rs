//! A schedule's settings, between the wire and the rules.

use std::time::Duration;

use leaseq_proto::{
    Cron, Error, Result, limits, millis,
    wire::{self, schedule_settings},
};

use super::template;
use crate::engine::{Missed, Overlap, ScheduleSettings, Template, Timing};

const MIN_INTERVAL: Duration = Duration::from_millis(100);
const DEFAULT_ZONE: &str = "UTC";

/// Checks the expression and the zone, each by itself. Do that off the engine's thread: it takes
/// long to find that one never fires, or which zone is nearest to one that is unknown.
pub fn check_timing(changes: &wire::ScheduleSettings) -> Result<()> {
    let expression = match &changes.timing {
        Some(schedule_settings::Timing::Cron(expression)) => expression,
        _ => "@daily",
    };
    Cron::parse(expression, changes.timezone.as_deref().unwrap_or(DEFAULT_ZONE)).map(drop)
}

/// `old`, or the defaults, with `changes`.
pub fn changed(
    old: Option<&ScheduleSettings>,
    changes: wire::ScheduleSettings,
    max_body_bytes: usize,
) -> Result<ScheduleSettings> {
    let old = old.map(to_wire).unwrap_or_default();
    let queue = changes.queue.or(old.queue);
    let queue = queue.ok_or_else(|| Error::invalid("give the queue that the schedule sends to"))?;
    let message = wire::NewMessage {
        body: changes.body.or(old.body).unwrap_or_default(),
        headers: changes.headers.or(old.headers).unwrap_or_default().entries,
        priority: changes.priority.or(old.priority).unwrap_or_default(),
        group: changes.group.or(old.group).unwrap_or_default(),
        ..Default::default()
    };
    let timing = match changes.timing.or(old.timing) {
        Some(schedule_settings::Timing::Cron(expression)) => {
            let zone = changes.timezone.or(old.timezone);
            let cron = Cron::parse(&expression, zone.as_deref().unwrap_or(DEFAULT_ZONE))?;
            let expression = Vec::from_iter(expression.split_whitespace()).join(" ");
            Timing::Cron { expression, zone: cron.zone().into() }
        }
        Some(_) if changes.timezone.is_some() => {
            return Err(Error::invalid("a time zone goes with a cron expression, not an interval"));
        }
        Some(schedule_settings::Timing::EveryMs(ms)) => {
            let interval = Duration::from_millis(ms);
            limits::check_duration("the interval", interval, MIN_INTERVAL, limits::DELAY)?;
            Timing::Every(interval)
        }
        None => return Err(Error::invalid("give a cron expression or an interval")),
    };
    let set_or = |new, old| if new == 0 { old } else { new };
    let missed = match wire::Missed::try_from(set_or(changes.missed, old.missed)) {
        Ok(wire::Missed::Unspecified | wire::Missed::Latest) => Missed::Latest,
        Ok(wire::Missed::All) => Missed::All,
        Ok(wire::Missed::Skip) => Missed::Skip,
        Err(_) => return Err(Error::invalid("missed must be latest, all or skip")),
    };
    let overlap = match wire::Overlap::try_from(set_or(changes.overlap, old.overlap)) {
        Ok(wire::Overlap::Unspecified | wire::Overlap::Skip) => Overlap::Skip,
        Ok(wire::Overlap::Allow) => Overlap::Allow,
        Err(_) => return Err(Error::invalid("overlap must be skip or allow")),
    };
    let template = template::check(&queue, message, max_body_bytes)?;
    Ok(ScheduleSettings { template, timing, missed, overlap })
}

pub fn to_wire(settings: &ScheduleSettings) -> wire::ScheduleSettings {
    let Template { queue, body, headers, priority, group } = settings.template.clone();
    let (timing, timezone) = match settings.timing.clone() {
        Timing::Cron { expression, zone } => {
            (schedule_settings::Timing::Cron(expression), Some(zone))
        }
        Timing::Every(interval) => (schedule_settings::Timing::EveryMs(millis(interval)), None),
    };
    let missed = match settings.missed {
        Missed::Latest => wire::Missed::Latest,
        Missed::All => wire::Missed::All,
        Missed::Skip => wire::Missed::Skip,
    };
    let overlap = match settings.overlap {
        Overlap::Skip => wire::Overlap::Skip,
        Overlap::Allow => wire::Overlap::Allow,
    };
    wire::ScheduleSettings {
        queue: Some(queue.to_string()),
        timing: Some(timing),
        timezone,
        body: Some(body),
        headers: Some(wire::Headers { entries: headers }),
        priority: Some(priority.into()),
        group: Some(group),
        missed: missed.into(),
        overlap: overlap.into(),
    }
}
