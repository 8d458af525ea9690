//! How long a cluster of three confirms nothing when its leader goes.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use rustix::process::Signal;
use tokio::time::sleep;

use crate::{
    figures::{Runs, print_head, print_row},
    systems::{System, leaseq::Reachable, leaseq_cluster::LeaseqCluster},
};

const ROUNDS: usize = 10;
const PRODUCERS: usize = 8;
const BEFORE: Duration = Duration::from_secs(2);
const AFTER: Duration = Duration::from_millis(500);

pub async fn run() -> Result<()> {
    print_head(&["The leader", "Longest wait for a send, ms", "In the worst round"]);
    for (fate, signal) in [
        ("is killed", Signal::KILL),
        ("falls silent", Signal::STOP),
        ("is stopped with SIGTERM", Signal::TERM),
    ] {
        let (mut waits, mut worst) = (Runs::default(), 0);
        for _ in 0..ROUNDS {
            let wait = longest_wait(signal).await?.as_millis();
            eprintln!("the leader {fate}: {wait} ms");
            waits.add(wait as f64);
            worst = worst.max(wait);
        }
        print_row(&[fate, &waits.to_string(), &worst.to_string()]);
    }
    Ok(())
}

/// Fails if any send does.
async fn longest_wait(signal: Signal) -> Result<Duration> {
    let cluster = LeaseqCluster::start(3).await?;
    cluster.create("queue").await?;
    let leader = cluster.client().await?.cluster().await?.leader().context("no leader")?.id;
    let end = Instant::now() + BEFORE + AFTER;
    let produce = async |_| {
        let (client, mut longest) = (cluster.client().await?, Duration::ZERO);
        while let began = Instant::now()
            && began < end
        {
            client.send("queue", vec![0; 256]).await?;
            longest = longest.max(began.elapsed());
        }
        anyhow::Ok(longest)
    };
    let strike = async {
        sleep(BEFORE).await;
        cluster.nodes[leader as usize].server.signal(signal)
    };
    let (waits, ()) = tokio::try_join!(try_join_all((0..PRODUCERS).map(produce)), strike)?;
    Ok(waits.into_iter().max().unwrap_or_default())
}
