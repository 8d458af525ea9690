//! The figures of groups, as table rows, as text and as JSON.

use std::time::Duration;

use leaseq_client::{BreakerState, Group, GroupLimit, Groups, Setting};
use leaseq_proto::limits;
use serde_json::{Value, json};

use crate::{
    cli::{
        breaker,
        message::timestamp,
        output::{printable, table, titled_table},
        settings::flag_name,
    },
    plan::words,
};

const HEADINGS: [&str; 8] =
    ["GROUP", "STATUS", "READY", "LEASED", "DELAYED", "HELD", "OLDEST", "OVERRIDES"];

pub fn to_json(queue: &str, group: &Group) -> Value {
    let value = |setting: &Setting| match setting {
        Setting::RateLimit(rate) => json!(rate.map(|rate| rate.to_string())),
        Setting::MaxLeased(count) | Setting::MaxMessages(count) => json!(count),
        other => json!(other.to_string()),
    };
    let mut object = json!({
        "queue": queue,
        "group": group.name,
        "ready": group.ready,
        "leased": group.leased,
        "delayed": group.delayed,
        "held": group.held,
        "oldest_age_seconds": group.oldest_age.as_secs_f64(),
        "paused": group.paused,
        "resumes_at": group.resumes_at.map(timestamp),
        "rate_limited": group.rate_limited,
        "breaker": breaker::word(group.breaker),
        "overrides": Value::from_iter(overrides(group).map(|it| (it.name(), value(&it)))),
    });
    breaker::add_times(&mut object, group.breaker);
    object
}

/// A row for each group, and how many are left out.
pub fn list(Groups { groups, total, .. }: &Groups) -> String {
    let rows = titled_table(HEADINGS, groups.iter().map(row));
    match groups.len() {
        listed if listed as u64 >= *total => rows,
        listed @ limits::BATCH.. => format!("{rows}\n\n{listed} of {total} groups"),
        listed => format!("{rows}\n\n{listed} of {total} groups; --max lists more"),
    }
}

/// One group's figures, a line for each.
pub fn describe(queue: &str, group: &Group) -> String {
    let figures = HEADINGS.map(str::to_lowercase).into_iter().zip(row(group));
    let others = [
        ("resumes at", group.resumes_at.map(timestamp)),
        ("breaker", group.breaker.map(breaker::describe)),
    ];
    let others = others.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
    let lines = [("queue".into(), queue.into())].into_iter().chain(figures).chain(others);
    table(lines.map(<[String; 2]>::from))
}

/// A sentence that says which limits the group has.
pub fn limits(queue: &str, group: &Group) -> String {
    let limits = shown_overrides(group).unwrap_or("the queue's limits".into());
    format!("{} has {limits}", title(queue, group))
}

/// Such as `group acme of webhooks`.
pub fn title(queue: &str, group: &Group) -> String {
    format!("group {} of {queue}", printable(name(group)))
}

fn name(group: &Group) -> &str {
    if group.name.is_empty() { "''" } else { &group.name }
}

fn row(group: &Group) -> [String; 8] {
    [
        name(group).into(),
        status(group),
        group.ready.to_string(),
        group.leased.to_string(),
        group.delayed.to_string(),
        group.held.to_string(),
        words::duration(Duration::from_secs(group.oldest_age.as_secs())),
        shown_overrides(group).unwrap_or("-".into()),
    ]
}

/// All that holds its deliveries back.
fn status(group: &Group) -> String {
    let breaker = group.breaker.filter(|breaker| breaker.state != BreakerState::Closed);
    let causes = [
        group.paused.then(|| "paused".into()),
        breaker.map(|breaker| format!("breaker {}", breaker.state)),
        group.rate_limited.then(|| "rate limited".into()),
    ];
    joined(causes.into_iter().flatten()).unwrap_or("active".into())
}

fn shown_overrides(group: &Group) -> Option<String> {
    joined(overrides(group).map(|it| format!("{} {it}", flag_name(it.name()))))
}

/// Each as the queue setting of the same name, which knows its text form.
fn overrides(group: &Group) -> impl Iterator<Item = Setting> {
    group.overrides.iter().filter_map(|limit| match *limit {
        GroupLimit::RateLimit(rate) => Some(Setting::RateLimit(rate)),
        GroupLimit::MaxLeased(count) => Some(Setting::MaxLeased(count)),
        GroupLimit::MaxMessages(count) => Some(Setting::MaxMessages(count)),
        _ => None,
    })
}

fn joined(parts: impl Iterator<Item = String>) -> Option<String> {
    parts.reduce(|all, part| format!("{all}, {part}"))
}
