//! Fleets of real `leaseq work` processes.

use std::{collections::BTreeSet, time::Duration};

use leaseq_client::{ReceiveOptions, Setting};
use rand::random_range;
use rustix::process::Signal;

use crate::harness::*;

#[tokio::test]
async fn twenty_workers_that_are_killed_at_random_finish_ten_thousand_jobs() {
    const JOBS: u64 = 10_000;
    const KILLS: u64 = 100;
    let settings = [Setting::VisibilityTimeout(3 * SECOND), Setting::MaxReceiveCount(None)];
    let (broker, client) = Broker::with_queue("jobs", settings).await;
    client.fill("jobs", (0..JOBS).map(|job| format!("{job}\n"))).await;
    let script = "read job && echo $job >> done";
    let hire = || Process::spawn(broker.command("work jobs -- sh -c").arg(script));
    let mut fleet = Vec::from_iter((0..20).map(|_| hire()));

    for kill in 1..=KILLS {
        let goal = JOBS * kill / KILLS;
        until("progress", async || client.stats("jobs").await.ledger.acked >= goal).await;
        // Dropping a process is `kill -9`.
        fleet[random_range(0..20)] = hire();
    }

    let done =
        BTreeSet::from_iter(broker.read("done").lines().map(|job| job.parse::<u64>().unwrap()));
    assert!(done.into_iter().eq(0..JOBS));
}

#[tokio::test]
async fn a_job_of_a_hundred_lease_periods_is_back_within_one_of_its_workers_death() -> Result {
    const LEASE: Duration = SECOND;
    let (broker, client) = Broker::with_queue("jobs", [Setting::VisibilityTimeout(LEASE)]).await;
    client.send("jobs", "endless").await?;
    let mut worker = Process::spawn(&mut broker.command("work jobs -- sleep 600"));
    until("the lease", async || client.stats("jobs").await.leased == 1).await;

    assert_eq!(client.receive("jobs", ReceiveOptions::new().wait(100 * LEASE)).await?, []);
    worker.signal(Signal::KILL);
    _ = worker.exit().await;

    // The wait and the lease run on the same clock, the broker's. The margin is for an extend that
    // was still on its way.
    let back = client.receive("jobs", ReceiveOptions::new().wait(LEASE * 3 / 2)).await?;
    assert_eq!(back[0].message.receive_count, 2);
    Ok(())
}
