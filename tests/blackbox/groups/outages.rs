//! Limits, overrides, pauses and open breakers outlive crashes, restores and failovers.

use super::*;

/// Gives `jobs` a group for each thing that can hold one back, and leaves no lease running.
async fn hold_groups_back(client: &Client) -> Result {
    let settings = [
        LONG_LEASES,
        Setting::Breaker(BreakerScope::Group),
        Setting::RateLimitPerGroup(per_hour(10)),
        Setting::MaxMessagesPerGroup(Some(20)),
    ];
    client.update_queue("jobs", settings.into_iter().chain(SLOW_RETRIES)).await?;
    fill(client, &[("broken", 20)]).await;
    open_breaker(client).await;

    fill(client, &[("postponed", 2)]).await;
    client.release_whole_group("jobs", &client.lease("jobs").await.receipt, HOUR).await?;
    client.pause_group("jobs", "paused").await?;
    client.pause_group_for("jobs", "timed", HOUR).await?;
    client.set_group("jobs", "overridden", [GroupLimit::RateLimit(per_hour(1))]).await?;
    fill(client, &[("limited", 11), ("overridden", 2), ("paused", 20), ("timed", 1)]).await;
    // This one has spent its rate, and has no message left to be remembered by.
    fill(client, &[("drained", 10)]).await;
    let leases = client.lease_ready("jobs").await;
    assert_eq!(leases.len(), 21);
    for lease in leases {
        client.ack("jobs", &lease.receipt).await?;
    }

    client.create_queue("whole", []).await?;
    client.pause_queue_for("whole", HOUR).await?;
    Ok(())
}

async fn assert_held_back(client: &Client) -> Result {
    fill(client, &[("drained", 1), ("free", 1)]).await;
    assert_eq!(delivered(client).await, ["free"]);
    let one_more = client.send("jobs", NewMessage::new("").group("paused")).await;
    assert_eq!(refusal(one_more), ErrorCode::QueueFull);

    let group = async |name| client.group("jobs", name).await.unwrap();
    assert_eq!(group("broken").await.breaker.unwrap().state, BreakerState::Open);
    assert_eq!(group("overridden").await.overrides, [GroupLimit::RateLimit(per_hour(1))]);
    for (name, is_timed) in [("paused", false), ("timed", true), ("postponed", true)] {
        let group = group(name).await;
        assert_eq!((group.paused, group.resumes_at.is_some()), (true, is_timed), "{name}");
    }
    let (jobs, whole) = (client.queue("jobs").await?, client.queue("whole").await?);
    assert_eq!((jobs.stats.groups_paused, jobs.stats.groups_breaker_open), (3, 1));
    assert!(whole.paused && whole.resumes_at.is_some());
    Ok(())
}

/// What held a group back can still be lifted.
async fn assert_they_resume(client: &Client) -> Result {
    client.resume_group("jobs", "broken").await?;
    client.resume_group("jobs", "timed").await?;
    client.set_group("jobs", "overridden", [GroupLimit::RateLimit(None)]).await?;
    assert_eq!(delivered(client).await, ["broken", "overridden", "timed"]);
    Ok(())
}

#[tokio::test]
async fn they_hold_through_a_crash_and_a_restart() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    hold_groups_back(&client).await?;

    // The first start replays the journal, and the second reads a checkpoint.
    broker.crash().await;
    assert_held_back(&client).await?;
    broker.restart().await;
    assert_held_back(&client).await?;

    assert_they_resume(&client).await
}

#[tokio::test]
async fn they_hold_through_a_backup_and_its_restore() -> Result {
    let (original, client) = Broker::with_queue("jobs", []).await;
    hold_groups_back(&client).await?;
    original.cli("backup saved").await.ok();

    let copy = crate::backups::restored(&original.path("saved")).await;

    let client = copy.client().await;
    assert_held_back(&client).await?;
    assert_they_resume(&client).await
}

#[tokio::test]
async fn they_hold_through_a_failover() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    hold_groups_back(&client).await?;

    let leader = cluster.leader().await;
    cluster.nodes[leader].kill().await;

    assert_held_back(&client).await?;
    assert_they_resume(&client).await
}
