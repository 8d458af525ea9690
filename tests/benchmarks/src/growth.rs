//! What leaseq costs as its work grows: deeper backlogs, more queues, more idle workers.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use clap::ValueEnum;
use futures_util::future::try_join_all;
use leaseq_client::{Client, NewMessage, ReceiveOptions};
use tokio::{task::JoinSet, time::sleep};

use crate::{
    cycles::{Load, Shape, fill},
    figures::{Runs, mebibytes, print_head, print_row, whole},
    systems::{
        Producer, System,
        leaseq::{Editing, Leaseq, Reachable, User},
    },
};

pub const QUEUE: &str = "queue";
/// Longer than a broker waits before its last checkpoint.
pub const SETTLE: Duration = Duration::from_secs(7);

#[derive(clap::Args)]
pub struct Args {
    /// Only these parts
    parts: Vec<Part>,
    /// The depths of the backlogs
    #[arg(long, value_delimiter = ',', default_value = "1000000,10000000")]
    depths: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Batches,
    Singles,
    Delayed,
    Queues,
    Idle,
}

pub async fn run(args: Args) -> Result<()> {
    let parts = if args.parts.is_empty() { Part::value_variants() } else { &args.parts };
    let mut has_head = false;
    for &part in parts {
        if !matches!(part, Part::Queues | Part::Idle) && !std::mem::replace(&mut has_head, true) {
            let restart = "Ready after `kill -9`";
            print_head(&[
                "Waiting",
                "Sent/s",
                "Peak memory",
                "Disk per body byte",
                "With the headroom",
                restart,
                "Drained/s",
                "Disk afterwards",
            ]);
        }
        match part {
            Part::Batches | Part::Singles => {
                for &depth in &args.depths {
                    backlog(part, depth).await?;
                }
            }
            Part::Delayed => backlog(part, args.depths[0]).await?,
            Part::Queues => queues().await?,
            Part::Idle => idle().await?,
        }
    }
    Ok(())
}

/// Makes a message due in an hour or so, at a time of its own.
fn delay(_: usize, message: NewMessage) -> NewMessage {
    message.delay(Duration::from_millis(rand::random_range(3_600_000..7_200_000)))
}

pub async fn clients(broker: &Leaseq, count: usize) -> Result<Vec<Client>> {
    try_join_all((0..count).map(|_| broker.client())).await
}

async fn backlog(part: Part, depth: usize) -> Result<()> {
    let broker = Leaseq::start().await?;
    broker.create(QUEUE).await?;
    let (how, shape, connections) = match part {
        Part::Singles => ("sent singly", Shape::of(1024, 1), 64),
        Part::Delayed => ("delayed", Shape::of(4, 128), 4),
        _ => ("sent in batches", Shape::of(4, 128), 4),
    };
    let senders = clients(&broker, connections).await?;
    let producers = senders.iter().cycle().take(shape.pairs).map(|client| match part {
        Part::Delayed => Editing::of(client, QUEUE, delay) as Box<dyn Producer>,
        _ => User::of(client, QUEUE, 0),
    });
    let started = Instant::now();
    fill(producers.collect(), shape, depth).await?;
    let sent = depth as f64 / started.elapsed().as_secs_f64();
    drop(senders);
    let filling = broker.server.peak_resident_bytes()?;
    let per_body_byte = |bytes| format!("{:.2}", bytes as f64 / (depth * shape.size) as f64);
    let [files, disk] = [broker.file_bytes()?, broker.disk_bytes()?].map(per_body_byte);

    let data = broker.kill();
    let started = Instant::now();
    let broker = Leaseq::start_on(data).await?;
    let restart = started.elapsed();
    let stats = broker.client().await?.queue(QUEUE).await?.stats;
    ensure!(stats.ready + stats.delayed == depth as u64, "messages were lost: {stats:?}");

    let (mut drained, mut afterwards) = Default::default();
    if part != Part::Delayed {
        drained = whole(drain(&broker, depth).await?);
        sleep(2 * SETTLE).await;
        afterwards = mebibytes(broker.disk_bytes()?);
    }
    print_row(&[
        format!("{}, {how}", whole(depth as f64)),
        whole(sent),
        mebibytes(filling.max(broker.server.peak_resident_bytes()?)),
        files,
        disk,
        format!("{:.1} s", restart.as_secs_f64()),
        drained,
        afterwards,
    ]);
    broker.stop().map(drop)
}

/// Messages a second, until the queue is empty.
async fn drain(broker: &Leaseq, depth: usize) -> Result<f64> {
    let workers = clients(broker, 4).await?;
    let started = Instant::now();
    let drains = workers.iter().map(|client| async {
        let (mut receipts, options) = (Vec::new(), ReceiveOptions::new().max(128));
        loop {
            let next = client.ack_and_receive(QUEUE, receipts, options).await?;
            receipts = next.deliveries.into_iter().map(|delivery| delivery.receipt).collect();
            if receipts.is_empty() {
                return anyhow::Ok(());
            }
        }
    });
    try_join_all(drains).await?;
    let rate = depth as f64 / started.elapsed().as_secs_f64();
    let acked = workers[0].queue(QUEUE).await?.stats.ledger.acked;
    ensure!(acked == depth as u64, "only {acked} were acked");
    Ok(rate)
}

/// The same thousand producers and thousand workers, on one queue and then on one for each pair.
async fn queues() -> Result<()> {
    const SHAPE: Shape = Shape::of(1000, 8);
    let mut rates = [(1, Runs::default()), (SHAPE.pairs, Runs::default())];
    for _ in 0..5 {
        for (queues, runs) in &mut rates {
            let broker = Leaseq::start().await?;
            let (producers, workers) = (clients(&broker, 4).await?, clients(&broker, 4).await?);
            let names: Vec<_> = (0..*queues).map(|n| format!("queue{n}")).collect();
            try_join_all(names.iter().map(|name| producers[0].create_queue(name, []))).await?;

            let all = Load::new(SHAPE, 0);
            let loads: Vec<_> = names.iter().map(|_| all.beside(SHAPE.pairs / *queues)).collect();
            let pairs = (0..SHAPE.pairs).map(|n| {
                let user = |all: &[Client]| User::of(&all[n % 4], &names[n % *queues], SHAPE.batch);
                (loads[n % *queues].clone(), (user(&producers) as _, user(&workers) as _))
            });
            runs.add(all.drive(pairs, Duration::from_secs(3)).await?);
        }
    }
    print_head(&["Busy queues", "Cycles/s", "Share of one queue's rate"]);
    for (queues, runs) in &rates {
        let share = format!("{:.2}", runs.median() / rates[0].1.median());
        print_row(&[whole(*queues as f64), runs.to_string(), share]);
    }
    Ok(())
}

/// Long polls that get nothing, each on a connection of its own.
async fn idle() -> Result<()> {
    const POLLS: u64 = 5_000;
    const WATCH: Duration = Duration::from_secs(20);
    let broker = Leaseq::start().await?;
    broker.create(QUEUE).await?;
    let (server, mut polls) = (&broker.server, JoinSet::new());
    let alone = server.resident_bytes()?;
    for _ in 0..POLLS {
        let client = broker.client().await?;
        polls.spawn_local(async move {
            let options = ReceiveOptions::new().wait(WATCH);
            while client.receive(QUEUE, options).await.is_ok() {}
        });
    }
    sleep(SETTLE).await;
    let (cpu, written) = (server.cpu_time()?, server.bytes_written_to_disk()?);
    sleep(WATCH).await;
    ensure!(polls.try_join_next().is_none(), "a poll failed");

    print_head(&["Idle long polls", "Share of a core", "Memory each", "Bytes written to disk"]);
    print_row(&[
        whole(POLLS as f64),
        format!("{:.1}%", 100.0 * (server.cpu_time()? - cpu).div_duration_f64(WATCH)),
        format!("{} KiB", (server.resident_bytes()?.saturating_sub(alone) / POLLS) >> 10),
        (server.bytes_written_to_disk()? - written).to_string(),
    ]);
    Ok(())
}
