//! A single broker on btrfs, where overwriting a file may take new space.

use leaseq_client::Filter;

use super::{single::*, *};

const DISK_BYTES: usize = 512 * MIB;

#[tokio::test]
async fn a_disk_that_messages_fill_can_be_drained_again_and_again() -> Result {
    let Some(disk) = Disk::btrfs(DISK_BYTES).await else { return Ok(()) };
    fill_and_drain_again_and_again(&disk).await
}

#[tokio::test]
async fn a_disk_that_another_program_fills_can_be_restarted_on_and_drained() -> Result {
    let Some(disk) = Disk::btrfs(DISK_BYTES).await else { return Ok(()) };
    restart_and_drain_beside_another_program(&disk).await
}

#[tokio::test]
async fn details_that_would_overfill_the_disk_are_cut_and_their_reasons_kept() -> Result {
    let Some(disk) = Disk::btrfs(DISK_BYTES).await else { return Ok(()) };
    fail_with_more_detail_than_fits(&disk).await
}

#[tokio::test]
async fn a_full_disk_can_be_drained_though_a_snapshot_shares_every_block() -> Result {
    // The snapshot keeps a journal and a headroom of its own to the end.
    let Some(disk) = Disk::btrfs(DISK_BYTES + 192 * MIB).await else { return Ok(()) };
    let (mut broker, client) = broker_on(&disk).await;
    client.fill("jobs", (0..10_000).map(|_| vec![b'x'; 1_000])).await;
    broker.restart().await;

    disk.snapshot().await;
    let hog = disk.fill();

    for _ in 0..100 {
        client.ack("jobs", &client.lease("jobs").await.receipt).await?;
    }
    until_full(&broker).await;
    broker.restart().await;
    assert_eq!(client.purge("jobs", Filter::all()).await?, 9_900);
    broker.crash().await;
    drop(hog);
    until_sends_resume(&client).await;
    Ok(())
}
