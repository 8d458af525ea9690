//! `leaseq schedule preview`: the times of a cron expression, worked out without a broker.

use std::{
    iter,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use leaseq_proto::{Cron, millis};
use serde_json::json;

use crate::cli::{message::timestamp, output::Output, values};

const MAX_COUNT: usize = 100_000;

/// Show when a cron expression fires; this needs no broker
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq schedule preview --cron '0 9 * * MON-FRI' --timezone America/New_York
  leaseq schedule preview --cron '30 2 * * *' --timezone Europe/Berlin --from 2027-03-27T00:00Z")]
pub struct Args {
    /// Minute, hour, day, month and weekday; or six fields with seconds first; or such as @daily
    #[arg(long, value_name = "EXPR")]
    cron: String,
    /// The zone of --cron
    #[arg(long, value_name = "TZ", default_value = "UTC")]
    timezone: String,
    /// Show the times after this one [default: now]
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    from: Option<SystemTime>,
    /// How many times to show
    #[arg(long, value_name = "N", default_value = "5", value_parser = values::number(1..=MAX_COUNT))]
    count: usize,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    let cron = Cron::parse(&args.cron, &args.timezone)?;
    let from = args.from.unwrap_or_else(SystemTime::now).duration_since(SystemTime::UNIX_EPOCH)?;
    // Whole seconds, since rounding up could pass over a time.
    let first = cron.after(millis(Duration::from_secs(from.as_secs())));
    for wall_ms in iter::successors(first, |&time| cron.after(time)).take(args.count) {
        let at = timestamp(SystemTime::UNIX_EPOCH + Duration::from_millis(wall_ms));
        out.print(|| json!({ "at": at }), || format!("{at}  {}", cron.show_local(wall_ms)));
    }
    Ok(())
}
