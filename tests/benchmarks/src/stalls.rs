//! How long bulk work on one queue holds up the calls of another.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use leaseq_client::{Client, Filter, RedriveOptions, Setting};
use tokio::time::sleep;

use crate::{
    cycles::{Shape, fill},
    figures::{print_head, print_row},
    systems::{
        System,
        leaseq::{Leaseq, Reachable},
    },
};

const MESSAGES: usize = 1_000_000;
/// The watch goes on until a checkpoint has dealt with what the work left behind.
const AFTERMATH: Duration = Duration::from_secs(6);

pub async fn run() -> Result<()> {
    let broker = Leaseq::start().await?;
    let client = broker.client().await?;
    for queue in ["bulk", "other"] {
        broker.create(queue).await?;
    }
    let producers = try_join_all((0..4).map(|_| broker.producer("bulk"))).await?;
    fill(producers, Shape::of(4, 250), MESSAGES).await?;

    let depth_reaches = async |queue: &str, depth: usize| {
        while client.queue(queue).await?.stats.ready != depth as u64 {
            sleep(Duration::from_millis(20)).await;
        }
        anyhow::Ok(())
    };
    print_head(&["A million messages", "Take", "Longest call on another queue"]);
    watch(&broker, "expire into the DLQ", async {
        client.update_queue("bulk", [Setting::Ttl(Some(Duration::from_millis(1)))]).await?;
        depth_reaches("bulk.dlq", MESSAGES).await?;
        Ok(client.update_queue("bulk", [Setting::Ttl(None)]).await.map(drop)?)
    })
    .await?;
    watch(&broker, "are redriven", async {
        client.redrive("bulk.dlq", RedriveOptions::new()).await?;
        depth_reaches("bulk", MESSAGES).await
    })
    .await?;
    watch(&broker, "are purged", async {
        let purged = client.purge("bulk", Filter::all()).await?;
        ensure!(purged == MESSAGES as u64, "only {purged} were purged");
        Ok(())
    })
    .await
}

async fn watch(broker: &Leaseq, what: &str, work: impl Future<Output = Result<()>>) -> Result<()> {
    let (client, longest) = (broker.client().await?, Cell::new(Duration::ZERO));
    let timed = async {
        let started = Instant::now();
        work.await?;
        let took = started.elapsed();
        sleep(AFTERMATH).await;
        anyhow::Ok(took)
    };
    let took = tokio::select! {
        took = timed => took?,
        failed = probe(&client, &longest) => return failed,
    };
    print_row(&[what, &format!("{took:.1?}"), &format!("{:.0?}", longest.get())]);
    Ok(())
}

/// Sends to the other queue, one call after another, until one fails.
async fn probe(client: &Client, longest: &Cell<Duration>) -> Result<()> {
    loop {
        let started = Instant::now();
        client.send("other", "probe").await?;
        longest.update(|longest| longest.max(started.elapsed()));
    }
}
