//! `leaseq bench`: measures whole cycles through a queue of its own.
//!
//! A cycle counts only once its ack is durable. Producers stay a bounded distance ahead of the
//! workers, so the figure is a rate that the broker could keep up.

use std::{convert::Infallible, future, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, bail};
use bytes::Bytes;
use leaseq_client::{Client, Queue, ReceiveOptions, Worker};
use leaseq_proto::limits;
use rand::{Rng, RngCore};
use serde_json::json;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::Semaphore,
    task::JoinSet,
    time::Instant,
};

use super::{Context, values};

/// How many batches each producer may be ahead by, as long as they fit in `BACKLOG_BYTES`.
const BACKLOG_BATCHES: usize = 4;
const BACKLOG_BYTES: usize = 256 << 20;
/// Bodies are cut from this much noise, which is more than a compressor's window holds.
const NOISE_BYTES: usize = 4 << 20;

/// Measure cycles per second: messages sent, leased and acked, through a temporary queue
#[derive(Clone, Copy, clap::Args)]
#[command(after_help = "Examples:
  leaseq bench
  leaseq bench --connections 64 --batch 1 --duration 10s --json")]
pub struct Args {
    /// How many producers, and as many workers, each on its own connection
    #[arg(long, value_name = "N", default_value = "4", value_parser = values::number(1..=4096usize))]
    connections: usize,
    /// The messages in each call
    #[arg(long, value_name = "N", default_value = "128")]
    #[arg(value_parser = values::number(1..=limits::BATCH))]
    batch: usize,
    /// The size of each body
    #[arg(long, value_name = "BYTES", default_value = "256", value_parser = values::body_size)]
    size: usize,
    /// How long to run
    #[arg(long, default_value = "5s", value_parser = values::duration)]
    duration: Duration,
    /// Consume with the worker runtime and an empty handler, --batch jobs at once in each worker
    #[arg(long)]
    runtime: bool,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    limits::check_duration("--duration", args.duration, Duration::from_millis(1), limits::DELAY)?;
    // From here on a signal ends the run, and the queue is still removed.
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let client = context.connect().await?;
    let queue = client.create_queue(&format!("bench-{:08x}", rand::random::<u32>()), []).await?;
    let measured = tokio::select! {
        measured = measure(args, &client, &queue.name, context) => measured,
        _ = interrupt.recv() => Err(anyhow::anyhow!("interrupted")),
        _ = terminate.recv() => Err(anyhow::anyhow!("terminated")),
    };
    let removed = remove(&client, &queue).await;
    let (cycles, elapsed) = measured?;

    let Args { connections, batch, size, runtime, .. } = args;
    let rate = cycles as f64 / elapsed.as_secs_f64();
    context.out.json(|| {
        json!({
            "cycles_per_second": rate,
            "cycles": cycles,
            "elapsed_seconds": elapsed.as_secs_f64(),
            "connections": connections,
            "batch": batch,
            "body_bytes": size,
            "runtime": runtime,
        })
    });
    context.out.text(|| {
        let shape = format!("{connections} × batch {batch}, {size} B bodies");
        format!("{rate:.0} cycles/s ({cycles} sent, leased and acked in {elapsed:.1?}; {shape})")
    });
    removed.with_context(|| format!("could not remove the queue {}", queue.name))
}

async fn remove(client: &Client, queue: &Queue) -> Result<()> {
    for name in [&queue.name].into_iter().chain(&queue.settings.dead_letter_queue) {
        client.delete_queue(name).await?;
    }
    Ok(())
}

/// The cycles completed, and the time that they took.
async fn measure(
    args: Args,
    client: &Client,
    queue: &str,
    context: &Context,
) -> Result<(u64, Duration)> {
    let load = Arc::new(Load::new(args, queue));
    let mut pairs = Vec::new();
    for _ in 0..args.connections {
        pairs.push((context.connect().await?, context.connect().await?));
    }
    let started = Instant::now();
    let mut tasks = JoinSet::new();
    for (producer, worker) in pairs {
        tasks.spawn(Arc::clone(&load).produce(producer));
        if args.runtime {
            tasks.spawn(Arc::clone(&load).work_in_runtime(worker));
        } else {
            tasks.spawn(Arc::clone(&load).work(worker));
        }
    }
    if let Ok(Some(ended)) = tokio::time::timeout(args.duration, tasks.join_next()).await {
        let Err(error) = ended?;
        bail!(error);
    }
    // The ledger counts the acks that are durable, whichever kind of worker made them.
    let cycles = client.queue(queue).await?.stats.ledger.acked;
    Ok((cycles, started.elapsed()))
}

/// What the producers and workers share.
struct Load {
    args: Args,
    queue: String,
    noise: Bytes,
    /// A permit for each further message that may be sent before one is leased.
    backlog_room: Semaphore,
}

impl Load {
    fn new(args: Args, queue: &str) -> Self {
        let mut noise = vec![0; NOISE_BYTES + args.size];
        rand::rng().fill_bytes(&mut noise);
        let backlog = BACKLOG_BATCHES * args.connections * args.batch;
        let backlog = backlog.min(BACKLOG_BYTES / args.size.max(1)).max(args.batch);
        Self {
            args,
            queue: queue.to_owned(),
            noise: noise.into(),
            backlog_room: Semaphore::new(backlog),
        }
    }

    async fn produce(self: Arc<Self>, client: Client) -> Result<Infallible> {
        let Args { batch, size, .. } = self.args;
        let mut offset = rand::rng().random_range(0..NOISE_BYTES);
        loop {
            self.backlog_room.acquire_many(batch as u32).await?.forget();
            let bodies = (0..batch).map(|_| {
                offset = (offset + size) % NOISE_BYTES;
                self.noise.slice(offset..offset + size)
            });
            for result in client.send_batch(&self.queue, bodies).await {
                result?;
            }
        }
    }

    async fn work(self: Arc<Self>, client: Client) -> Result<Infallible> {
        let options = ReceiveOptions::new().max(self.args.batch).wait(Duration::from_secs(1));
        let mut receipts = Vec::new();
        loop {
            let next = client.ack_and_receive(&self.queue, receipts.drain(..), options).await?;
            next.acked.into_iter().try_for_each(|ack| ack.map(drop))?;
            self.backlog_room.add_permits(next.deliveries.len());
            receipts.extend(next.deliveries.into_iter().map(|delivery| delivery.receipt));
        }
    }

    async fn work_in_runtime(self: Arc<Self>, client: Client) -> Result<Infallible> {
        let worker = Worker::new(&self.queue).client(client).concurrency(self.args.batch);
        let handler = move |_| {
            self.backlog_room.add_permits(1);
            future::ready(Ok(()))
        };
        worker.run_until(future::pending(), handler).await?;
        bail!("a worker stopped")
    }
}
