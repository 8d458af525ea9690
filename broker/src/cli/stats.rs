//! `leaseq stats`: what queues hold, how old it is, and their ledgers.

use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use leaseq_client::{Ledger, Queue};
use leaseq_proto::limits;
use serde_json::{Value, json};

use super::{
    Context,
    output::{table, titled_table},
};

/// Show the depth, age and ledger of one queue, or a line for each
#[derive(clap::Args)]
#[command(after_help = "Examples:
  leaseq stats
  leaseq stats emails --json | jq .oldest_age_seconds")]
pub struct Args {
    queue: Option<String>,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let client = context.connect().await?;
    let out = &mut context.out;
    if let Some(name) = args.queue {
        let queue = client.queue(&name).await?;
        out.print(|| to_json(&queue), || describe(&queue));
    } else {
        let queues = client.queues().await?;
        for queue in &queues {
            out.json(|| to_json(queue));
        }
        out.text(|| titled_table(HEADINGS, queues.iter().map(row)));
    }
    Ok(())
}

const HEADINGS: [&str; 8] =
    ["QUEUE", "STATUS", "READY", "LEASED", "DELAYED", "HELD", "SIZE", "OLDEST"];

fn row(queue: &Queue) -> [String; 8] {
    let stats = &queue.stats;
    [
        queue.name.clone(),
        status(queue).into(),
        stats.ready.to_string(),
        stats.leased.to_string(),
        stats.delayed.to_string(),
        stats.held.to_string(),
        ByteSize(stats.bytes).to_string(),
        limits::show_duration(Duration::from_secs(stats.oldest_age.as_secs())),
    ]
}

/// One queue's figures and its ledger, a line for each.
pub fn describe(queue: &Queue) -> String {
    let figures = HEADINGS.map(str::to_lowercase).into_iter().zip(row(queue)).map(Into::into);
    let ledger =
        counters(&queue.stats.ledger).map(|(name, count)| [name.into(), count.to_string()]);
    table::<2>(figures.chain([Default::default()]).chain(ledger))
}

pub fn to_json(queue: &Queue) -> Value {
    let stats = &queue.stats;
    json!({
        "queue": queue.name,
        "paused": queue.paused,
        "ready": stats.ready,
        "leased": stats.leased,
        "delayed": stats.delayed,
        "held": stats.held,
        "bytes": stats.bytes,
        "oldest_age_seconds": stats.oldest_age.as_secs_f64(),
        "oldest_ready_age_seconds": stats.oldest_ready_age.as_secs_f64(),
        "expected_wait_seconds": null,
        "ledger": Value::from_iter(counters(&stats.ledger)),
    })
}

pub fn status(queue: &Queue) -> &'static str {
    if queue.paused { "paused" } else { "active" }
}

/// The messages in all states.
pub fn depth(Queue { stats, .. }: &Queue) -> u64 {
    stats.ready + stats.leased + stats.delayed + stats.held
}

fn counters(ledger: &Ledger) -> [(&'static str, u64); 9] {
    [
        ("accepted", ledger.accepted),
        ("moved_in", ledger.moved_in),
        ("acked", ledger.acked),
        ("moved_out", ledger.moved_out),
        ("dropped", ledger.dropped),
        ("expired", ledger.expired),
        ("purged", ledger.purged),
        ("rejected", ledger.rejected),
        ("deduplicated", ledger.deduplicated),
    ]
}
