//! How a schedule is shown.

use leaseq_client::Schedule;
use leaseq_proto::limits::show_duration;
use serde_json::{Value, json};

use crate::cli::{
    message::{bytes_field, timestamp},
    output::{Lines, titled_table},
};

pub fn to_json(schedule: &Schedule) -> Value {
    let (body_field, body) = bytes_field("body", Some(&schedule.body));
    json!({
        "name": schedule.name,
        "queue": schedule.queue,
        "cron": schedule.cron,
        "timezone": schedule.timezone,
        "every_seconds": schedule.every.map(|interval| interval.as_secs_f64()),
        body_field: body,
        "headers": schedule.headers,
        "priority": schedule.priority,
        "group": schedule.group,
        "missed": schedule.missed.as_str(),
        "overlap": schedule.overlap.as_str(),
        "paused": schedule.paused,
        "next_at": schedule.next_at.map(timestamp),
        "last_at": schedule.last_at.map(timestamp),
        "last_message": schedule.last_message.map(|id| id.to_string()),
        "sent": schedule.sent,
        "triggered": schedule.triggered,
        "skipped": schedule.skipped,
        "skipped_by_cause": schedule.skipped_by_cause,
        "skipped_since_sent": schedule.skipped_since_sent,
        "late_seconds": schedule.late.as_secs_f64(),
        "cause": schedule.cause,
        "explanation": schedule.explanation,
    })
}

pub fn summary(schedule: &Schedule, what_was_done: &str) -> String {
    let next = schedule.next_at.map(|time| format!("; next at {}", timestamp(time)));
    format!("{what_was_done} {}{}", schedule.name, next.unwrap_or_default())
}

pub fn list(schedules: &[Schedule]) -> String {
    let row = |schedule: &Schedule| {
        [
            schedule.name.clone(),
            schedule.queue.clone(),
            timing(schedule),
            schedule.next_at.map_or("-".into(), timestamp),
            schedule.sent.to_string(),
            schedule.skipped.to_string(),
            status(schedule).into(),
        ]
    };
    let headings = ["SCHEDULE", "QUEUE", "WHEN", "NEXT AT", "SENT", "SKIPPED", "STATUS"];
    titled_table(headings, schedules.iter().map(row))
}

pub fn describe(schedule: &Schedule) -> String {
    let mut lines = Lines::default();
    lines.add("name", &schedule.name);
    lines.add("queue", &schedule.queue);
    lines.add("when", timing(schedule));
    lines.add("status", status(schedule));
    lines.add_each("why", &schedule.explanation);
    lines.add_each("next at", schedule.next_at.map(timestamp));
    lines.add_each("late by", (!schedule.late.is_zero()).then(|| show_duration(schedule.late)));
    lines.add_each("last at", schedule.last_at.map(timestamp));
    lines.add_each("last message", schedule.last_message.map(|id| id.to_string()));
    lines.add("sent", total(schedule.sent, [("triggered", schedule.triggered)]));
    let causes = schedule.skipped_by_cause.iter().map(|(cause, &count)| (&**cause, count));
    lines.add("skipped", total(schedule.skipped, causes));
    lines.add("missed", schedule.missed.as_str());
    lines.add("overlap", schedule.overlap.as_str());
    lines.add_each("priority", (schedule.priority > 0).then(|| schedule.priority.to_string()));
    lines.add_each("group", &schedule.group);
    let headers = schedule.headers.iter();
    lines.add_each("header", headers.map(|(name, value)| format!("{name}={value}")));
    lines.add("body", &schedule.body);
    lines.into_text()
}

fn status(schedule: &Schedule) -> &str {
    schedule.cause.as_deref().unwrap_or("ok")
}

fn timing(schedule: &Schedule) -> String {
    match (&schedule.cron, &schedule.timezone, schedule.every) {
        (Some(cron), Some(zone), _) => format!("{cron} in {zone}"),
        (_, _, Some(interval)) => format!("every {}", show_duration(interval)),
        _ => "-".into(),
    }
}

/// A count, with those of its parts that are not zero: "3 (missed 2, paused 1)".
fn total<'a>(count: u64, parts: impl IntoIterator<Item = (&'a str, u64)>) -> String {
    let parts = parts.into_iter().filter(|&(_, count)| count > 0);
    let parts = Vec::from_iter(parts.map(|(name, count)| format!("{name} {count}")));
    if parts.is_empty() { count.to_string() } else { format!("{count} ({})", parts.join(", ")) }
}
