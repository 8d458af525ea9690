//! What following a message costs: retention and results, waits, and look-ups by id. Also what a
//! temporary broker costs.

mod depth;
mod rates;
mod temporary;
mod waits;

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::ValueEnum;
use leaseq_client::{Ack, Receipt, Setting};

use crate::{
    cycles::Shape,
    systems::leaseq::{Leaseq, Reachable},
};

const QUEUE: &str = "queue";

#[derive(clap::Args)]
pub struct Args {
    /// Only these parts
    parts: Vec<Part>,
    /// Another leaseq binary, to compare the rate without retention to
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// How many times each rate and latency is measured
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long each rate is measured for
    #[arg(long, default_value = "2s", value_parser = humantime::parse_duration)]
    time: Duration,
    /// How many calls wait at once
    #[arg(long, default_value = "10000")]
    waiters: usize,
    /// Three numbers of messages. The last two should fill every cache, since memory is taken from
    /// their difference
    #[arg(long, num_args = 3, default_values = ["1000", "1000000", "3000000"])]
    depths: Vec<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Rates,
    Latency,
    Waiters,
    Depth,
    Temporary,
}

pub async fn run(args: Args) -> Result<()> {
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        match part {
            Part::Rates => rates::run(&args).await?,
            Part::Latency => waits::latency(&args).await?,
            Part::Waiters => waits::idle(&args).await?,
            Part::Depth => depth::run(&args).await?,
            Part::Temporary => temporary::run(&args).await?,
        }
    }
    Ok(())
}

/// A new broker whose queue has a retention.
async fn retaining(flags: &[&str]) -> Result<Leaseq> {
    let broker = Leaseq::start_with(tempfile::tempdir()?, flags).await?;
    let retention = Setting::Retention(Some(Duration::from_hours(24)));
    broker.client().await?.create_queue(QUEUE, [retention]).await?;
    Ok(broker)
}

/// Acks, each with a result of 256 bytes.
fn with_results(receipts: Vec<Receipt>) -> impl Iterator<Item = Ack> {
    let results = Shape::of(1, receipts.len()).bodies();
    receipts.into_iter().zip(results).map(|(receipt, result)| Ack::new(receipt).result(result))
}
