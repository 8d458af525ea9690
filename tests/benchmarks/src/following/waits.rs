//! How soon a wait hears of an ack, and what many waits cost while nothing happens.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use leaseq_client::{Filter, MessageState, ReceiveOptions};
use tokio::{task::JoinSet, time::sleep, try_join};

use super::{Args, QUEUE, retaining, with_results};
use crate::{
    cycles::Shape,
    figures::{Runs, print_head, print_row, ratio, whole},
    growth::clients,
    systems::leaseq::Reachable,
};

/// Longer than any run.
const WAIT: Duration = Duration::from_secs(300);

/// Each message gives both figures, with the producer, the worker and the waiter on connections of
/// their own.
pub async fn latency(args: &Args) -> Result<()> {
    const MESSAGES: usize = 200;
    let broker = retaining(&[]).await?;
    let [producer, worker, waiter] = &clients(&broker, 3).await?[..] else { unreachable!() };
    let [mut deliveries, mut replies, mut ratios] = <[Runs; 3]>::default();
    for _ in 0..args.rounds {
        let [mut to_delivery, mut to_reply] = <[Runs; 2]>::default();
        for body in Shape::of(1, MESSAGES).bodies() {
            let receive = worker.receive(QUEUE, ReceiveOptions::new().wait(WAIT));
            let (mut jobs, micros) = time_to_wake(receive, producer.send(QUEUE, body)).await?;
            to_delivery.add(micros);

            let job = jobs.pop().context("nothing was delivered")?;
            let ack = worker.ack_batch_with(QUEUE, with_results(vec![job.receipt]));
            let wait = waiter.wait(QUEUE, job.message.id, WAIT);
            let (found, micros) = time_to_wake(wait, async { ack.await.remove(0) }).await?;
            ensure!(found.result.is_some(), "the waiter got no result");
            to_reply.add(micros);
        }
        deliveries.add(to_delivery.median());
        replies.add(to_reply.median());
        ratios.add(to_reply.median() / to_delivery.median());
    }
    print_head(&["Send to delivery, p50 µs", "Ack to its waiter's reply, p50 µs", "Ratio"]);
    print_row(&[deliveries.to_string(), replies.to_string(), ratio(&ratios)]);
    Ok(())
}

/// Gives a call time to begin its wait. Then measures the microseconds from `wake` to its reply.
async fn time_to_wake<T, U>(
    waiting: impl Future<Output = leaseq_client::Result<T>>,
    wake: impl Future<Output = leaseq_client::Result<U>>,
) -> leaseq_client::Result<(T, f64)> {
    let waiting = async { waiting.await.map(|reply| (reply, Instant::now())) };
    let wake = async {
        sleep(Duration::from_millis(2)).await;
        let began = Instant::now();
        wake.await.map(|_| began)
    };
    let ((reply, ended), began) = try_join!(waiting, wake)?;
    Ok((reply, (ended - began).as_secs_f64() * 1e6))
}

/// Each waits for a message of its own. A connection has a cost of its own, in heartbeats.
pub async fn idle(args: &Args) -> Result<()> {
    print_head(&[
        "Waiters",
        "On each connection",
        "Share of a core",
        "Memory each",
        "All told of a purge in",
    ]);
    idle_on_connections(args, 100).await?;
    idle_on_connections(args, 1).await
}

async fn idle_on_connections(args: &Args, per_connection: usize) -> Result<()> {
    let connections = (args.waiters + 1).to_string();
    let broker = retaining(&["--max-connections", &connections]).await?;
    let (server, producer, mut waits) = (&broker.server, broker.client().await?, JoinSet::new());
    let sent = try_join_all((0..args.waiters).map(|_| producer.send(QUEUE, "body"))).await?;
    let alone = server.resident_bytes()?;
    for share in sent.chunks(per_connection) {
        let client = broker.client().await?;
        for (client, id) in share.iter().map(|sent| (client.clone(), sent.id)) {
            waits.spawn_local(async move { client.wait(QUEUE, id, WAIT).await });
        }
    }
    sleep(args.time).await;
    let (cpu, began) = (server.cpu_time()?, Instant::now());
    sleep(5 * args.time).await;
    let share = (server.cpu_time()? - cpu).div_duration_f64(began.elapsed());
    let memory = server.resident_bytes()?.saturating_sub(alone) / args.waiters.max(1) as u64;

    ensure!(waits.try_join_next().is_none(), "a wait ended early");
    let began = Instant::now();
    producer.purge(QUEUE, Filter::all()).await?;
    while let Some(found) = waits.join_next().await {
        ensure!(found??.state == MessageState::Purged, "a wait missed the purge");
    }
    print_row(&[
        whole(args.waiters as f64),
        per_connection.to_string(),
        format!("{:.1}%", 100.0 * share),
        format!("{} KiB", memory >> 10),
        format!("{} ms", began.elapsed().as_millis()),
    ]);
    Ok(())
}
