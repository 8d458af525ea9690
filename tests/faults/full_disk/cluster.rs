//! A cluster, in which a follower's disk may be the one that fills.

use leaseq_client::Filter;

use super::*;

const DISK_BYTES: usize = 384 * MIB;
/// The node whose disk is small.
const SMALL: usize = 2;

/// Three nodes with the queue `jobs`, of which [`SMALL`] follows.
async fn with_follower_on(disk: &Disk) -> (Cluster, Client) {
    let mut cluster = Cluster::of([Broker::stopped(), Broker::stopped(), disk.broker()]);
    cluster.nodes.iter().for_each(|node| node.configure("[queues.jobs]"));
    cluster.start().await;
    while cluster.leader().await == SMALL {
        cluster.nodes[SMALL].stop().await;
        cluster.nodes[SMALL].spawn();
        cluster.until_whole().await;
    }
    let client = cluster.client().await;
    (cluster, client)
}

async fn until_caught_up(client: &Client) {
    let has_all = |node: &leaseq_client::Node| node.lag_commits == Some(0);
    until("every node to have all", async || {
        client.cluster().await.unwrap().nodes.iter().all(has_all)
    })
    .await;
}

/// Sends more than [`SMALL`] has room for while it is stopped, and starts it again.
async fn overfill(cluster: &mut Cluster, client: &Client, bytes: usize) {
    cluster.nodes[SMALL].stop().await;
    until_sends_resume(client).await;
    for _ in 0..bytes / BODY_BYTES {
        assert!(try_send(client).await);
    }
    cluster.nodes[SMALL].spawn();
    assert!(cluster.nodes[SMALL].logs("the disk has no room for the leader's data; waiting").await);
    until_sends_resume(client).await;
}

#[tokio::test]
async fn a_full_follower_stops_sends_and_goes_on_following() -> Result {
    let Some(disk) = Disk::of(DISK_BYTES).await else { return Ok(()) };
    let (mut cluster, client) = with_follower_on(&disk).await;
    client.create_queue("small", []).await?;
    client.fill("small", vec!["x"; 30_000]).await;

    let stored = send_until_full(&client).await;
    until_full(&cluster.nodes[SMALL]).await;
    assert_mentions(&client.send("jobs", "x").await.unwrap_err().to_string(), "node 2's disk");
    let nack = Nack::new("broken").detail("d".repeat(8 << 10)).permanent();
    assert_eq!(nack_all(&client, "small", nack).await?, 30_000);

    cluster.nodes[SMALL].kill().await;
    cluster.nodes[SMALL].spawn();
    cluster.until_whole().await;
    // From here on, every commit needs the full node.
    cluster.nodes[0].stop().await;
    let client = cluster.client().await;
    assert_eq!(client.purge("jobs", Filter::all()).await?, stored);
    until_sends_resume(&client).await;
    Ok(())
}

#[tokio::test]
async fn a_follower_that_is_out_of_room_waits_until_another_program_frees_some() -> Result {
    let Some(disk) = Disk::of(2 * DISK_BYTES).await else { return Ok(()) };
    let (mut cluster, client) = with_follower_on(&disk).await;
    let hog = disk.fill();

    overfill(&mut cluster, &client, 160 * MIB).await;

    drop(hog);
    until_caught_up(&client).await;
    cluster.until_whole().await;
    Ok(())
}

#[tokio::test]
async fn a_follower_that_is_out_of_room_is_refilled_after_a_purge() -> Result {
    let Some(disk) = Disk::of(DISK_BYTES).await else { return Ok(()) };
    let (mut cluster, client) = with_follower_on(&disk).await;

    overfill(&mut cluster, &client, 240 * MIB).await;

    client.purge("jobs", Filter::all()).await?;
    until_caught_up(&client).await;
    cluster.until_whole().await;
    until_sends_resume(&client).await;
    Ok(())
}
