//! `leaseq receive`: leases messages and prints them with their receipts.

use std::time::Duration;

use anyhow::Result;
use leaseq_client::ReceiveOptions;
use leaseq_proto::limits;

use super::{Context, message, values};

/// Lease messages; each comes back unless it is acked before its lease ends
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq receive emails
  leaseq receive emails --max 10 --wait 20s --json")]
pub struct Args {
    queue: String,
    /// The most messages to take
    #[arg(long, value_name = "N", default_value = "1", value_parser = values::count)]
    max: usize,
    /// How long to wait while no message is ready
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = values::duration)]
    wait: Duration,
    /// The length of the leases, in place of the queue's
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    visibility_timeout: Option<Duration>,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let client = context.connect().await?;
    let out = &mut context.out;
    let mut options = ReceiveOptions::new().wait(args.wait);
    if let Some(timeout) = args.visibility_timeout {
        options = options.visibility_timeout(timeout);
    }
    let mut wanted = args.max;
    while wanted > 0 && out.has_reader() {
        let deliveries = client.receive(&args.queue, options.max(wanted)).await?;
        for delivery in &deliveries {
            out.print(|| message::delivery_json(delivery), || message::describe_delivery(delivery));
        }
        out.flush().await?;
        if deliveries.len() < limits::BATCH {
            break;
        }
        wanted = wanted.saturating_sub(deliveries.len());
        options = options.wait(Duration::ZERO);
    }
    Ok(())
}
