//! `leaseq advance-clock`: moves a temporary broker's time on.

use std::time::Duration;

use anyhow::Result;
use leaseq_proto::{limits::show_duration, millis};
use serde_json::json;

use super::{Context, values};

/// Move time on, in a broker that runs with --temporary
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq advance-clock 30s
  leaseq advance-clock 7d

It returns once every delay, lease, ttl and retention that ends in that time has ended, and
each time of a schedule has been sent or skipped.")]
pub struct Args {
    /// How far, such as 90s or 7d
    #[arg(value_parser = values::duration)]
    duration: Duration,
}

pub async fn run(Args { duration }: Args, context: &mut Context) -> Result<()> {
    context.connect().await?.advance_clock(duration).await?;
    context.out.print(
        || json!({ "advanced_ms": millis(duration) }),
        || format!("advanced the clock by {}", show_duration(duration)),
    );
    Ok(())
}
