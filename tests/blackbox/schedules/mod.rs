//! Schedules, from the command line and the client.

mod managing;
mod outages;
mod preview;
mod sending;

use std::time::{Duration, SystemTime};

use leaseq_client::{Client, Overlap, ScheduleSettings};

use crate::{harness::*, temporary::with_jobs};

fn hourly() -> ScheduleSettings {
    ScheduleSettings::new().queue("jobs").every(HOUR)
}

fn scheduled_for(message: &leaseq_client::Message) -> SystemTime {
    humantime::parse_rfc3339(&message.headers["leaseq-scheduled-for"]).unwrap()
}

/// The times for which the messages in `jobs` were sent.
async fn times_sent(client: &Client) -> Vec<SystemTime> {
    client.contents("jobs").await.iter().map(|it| scheduled_for(&it.message)).collect()
}

/// What the schedule `s` has sent, and skipped.
async fn counts(client: &Client) -> (u64, u64) {
    let schedule = client.schedule("s").await.unwrap();
    (schedule.sent, schedule.skipped)
}
