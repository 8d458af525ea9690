//! The flags of `schedule create` and `schedule update`.

use std::{ffi::OsString, time::Duration};

use leaseq_client::{Missed, Overlap, ScheduleSettings};
use leaseq_proto::limits;

use crate::cli::values;

#[derive(clap::Args)]
pub struct SettingFlags {
    /// The queue that it sends to
    #[arg(long, value_parser = values::queue_name)]
    queue: Option<String>,
    /// Minute, hour, day, month and weekday; or six fields with seconds first; or such as @daily
    #[arg(long, value_name = "EXPR", conflicts_with = "every")]
    cron: Option<String>,
    /// The zone of --cron, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "TZ", conflicts_with = "every")]
    timezone: Option<String>,
    /// Send at this interval, first when one has passed
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    every: Option<Duration>,
    /// The message's body [default: empty]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<OsString>,
    /// Set a header; may be repeated. In an update these replace all the earlier ones
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = values::pair)]
    headers: Vec<(String, String)>,
    /// From 0 to 9, higher first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[arg(value_parser = values::number(0..=limits::PRIORITY))]
    priority: Option<u8>,
    /// The message's group; an empty one is none
    #[arg(long)]
    group: Option<String>,
    /// What is sent of the times that were missed in downtime [default: latest]
    #[arg(long, value_name = "latest|all|skip")]
    missed: Option<Missed>,
    /// What happens while the previous message is ready, delayed or leased [default: skip]
    #[arg(long, value_name = "skip|allow")]
    overlap: Option<Overlap>,
}

impl From<SettingFlags> for ScheduleSettings {
    fn from(flags: SettingFlags) -> Self {
        let headers = Some(flags.headers).filter(|headers| !headers.is_empty());
        let mut it = Self::new();
        it = flags.queue.into_iter().fold(it, Self::queue);
        it = flags.cron.into_iter().fold(it, Self::cron);
        it = flags.timezone.into_iter().fold(it, Self::timezone);
        it = flags.every.into_iter().fold(it, Self::every);
        it = flags.body.map(OsString::into_encoded_bytes).into_iter().fold(it, Self::body);
        it = headers.into_iter().fold(it, Self::headers);
        it = flags.priority.into_iter().fold(it, Self::priority);
        it = flags.group.into_iter().fold(it, Self::group);
        it = flags.missed.into_iter().fold(it, Self::missed);
        flags.overlap.into_iter().fold(it, Self::overlap)
    }
}
