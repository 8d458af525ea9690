//! What schedules and flows cost: many schedules, one large flow, and many small ones.

mod large;
mod schedules;
mod small;

use anyhow::Result;
use clap::{ValueEnum, value_parser};
use futures_util::{StreamExt, TryStreamExt, stream};
use leaseq_client::{Client, Message, ReceiveOptions};

use crate::systems::{System, leaseq::Leaseq};

const QUEUE: &str = "queue";
const CLOSINGS: &str = "closings";
/// How many calls are in flight at once, where each makes one schedule or flow.
const CALLS_AT_ONCE: usize = 512;

#[derive(clap::Args)]
pub struct Args {
    /// Only these parts
    parts: Vec<Part>,
    /// How many schedules there are
    #[arg(long, default_value = "10000", value_parser = value_parser!(u64).range(1..))]
    schedules: u64,
    /// How many members the large flow has
    #[arg(long, default_value = "1000000", value_parser = value_parser!(u64).range(1..))]
    members: u64,
    /// How many pairs of runs compare the large flow with plain messages
    #[arg(long, default_value = "3", value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
    /// How many small flows are open at once
    #[arg(long, default_value = "100000", value_parser = value_parser!(u64).range(1..))]
    flows: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Schedules,
    Rate,
    Memory,
    Small,
}

pub async fn run(args: Args) -> Result<()> {
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        match part {
            Part::Schedules => schedules::run(args.schedules).await?,
            Part::Rate => large::rate(args.members, args.rounds).await?,
            Part::Memory => large::memory(args.members).await?,
            Part::Small => small::run(args.flows).await?,
        }
    }
    Ok(())
}

async fn broker_with_queues() -> Result<Leaseq> {
    let broker = Leaseq::start().await?;
    broker.create(QUEUE).await?;
    broker.create(CLOSINGS).await?;
    Ok(broker)
}

/// Makes `call` with each number below `count`, many at once.
pub async fn for_each(count: u64, call: impl AsyncFn(u64) -> Result<()>) -> Result<()> {
    stream::iter(0..count).map(Ok).try_for_each_concurrent(CALLS_AT_ONCE, |at| call(at)).await
}

/// Receives and acks until nothing is ready, and shows each message to `see`.
pub async fn drain(client: &Client, queue: &str, mut see: impl FnMut(Message)) -> Result<()> {
    let (mut receipts, options) = (Vec::new(), ReceiveOptions::new().max(128));
    loop {
        let next = client.ack_and_receive(queue, receipts.drain(..), options).await?;
        next.acked.into_iter().try_for_each(|acked| acked.map(drop))?;
        if next.deliveries.is_empty() {
            return Ok(());
        }
        for delivery in next.deliveries {
            receipts.push(delivery.receipt);
            see(delivery.message);
        }
    }
}
