//! A single broker on ext4. The cases that take a disk also run on btrfs.

use leaseq_client::{Filter, PeekOptions};

use super::*;

pub async fn fill_and_drain_again_and_again(disk: &Disk) -> Result {
    let (_broker, client) = broker_on(disk).await;

    for _ in 0..3 {
        until_sends_resume(&client).await;
        let stored = 1 + send_until_full(&client).await;

        client.ack("jobs", &client.lease("jobs").await.receipt).await?;
        assert_eq!(client.purge("jobs", Filter::all()).await?, stored - 1);
    }
    until_sends_resume(&client).await;
    Ok(())
}

pub async fn restart_and_drain_beside_another_program(disk: &Disk) -> Result {
    let (mut broker, client) = broker_on(disk).await;
    client.fill("jobs", ["one", "two"]).await;

    let mut hogs = Vec::new();
    for body in ["one", "two"] {
        hogs.push(disk.fill());
        until_full(&broker).await;
        assert!(!try_send(&client).await);
        let job = client.lease("jobs").await;
        assert_eq!(job.message.body, body);
        client.ack("jobs", &job.receipt).await?;

        broker.kill().await;
        hogs.push(disk.fill());
        broker.start().await;
    }

    drop(hogs);
    until_sends_resume(&client).await;
    Ok(())
}

pub async fn fail_with_more_detail_than_fits(disk: &Disk) -> Result {
    const MESSAGES: u64 = 100_000;
    let (mut broker, client) = broker_on(disk).await;
    client.fill("jobs", (0..MESSAGES).map(|_| vec![b'x'; 100])).await;

    let detail = "d".repeat(8 << 10);
    let nack = Nack::new("broken").detail(&detail).permanent();
    assert_eq!(nack_all(&client, "jobs", nack).await?, MESSAGES);

    assert!(!try_send(&client).await);
    broker.crash().await;
    assert_eq!(client.stats("jobs.dlq").await.bytes, 100 * MESSAGES);
    for (text, expected) in [("broken", &*detail), ("cut", "d [cut: disk full]")] {
        let first = PeekOptions::new().max(1).filter(Filter::all().reason(text));
        let found = client.peek("jobs.dlq", first).await?.messages;
        assert_mentions(&found[0].message.failures[0].detail, expected);
    }
    assert_eq!(client.purge("jobs.dlq", Filter::all().reason("broken")).await?, MESSAGES);
    until_sends_resume(&client).await;
    Ok(())
}

#[tokio::test]
async fn a_disk_that_messages_fill_can_be_drained_again_and_again() -> Result {
    let Some(disk) = Disk::of(DISK_BYTES).await else { return Ok(()) };
    fill_and_drain_again_and_again(&disk).await
}

#[tokio::test]
async fn a_disk_that_another_program_fills_can_be_restarted_on_and_drained() -> Result {
    let Some(disk) = Disk::of(DISK_BYTES).await else { return Ok(()) };
    restart_and_drain_beside_another_program(&disk).await
}

#[tokio::test]
async fn details_that_would_overfill_the_disk_are_cut_and_their_reasons_kept() -> Result {
    let Some(disk) = Disk::of(512 * MIB).await else { return Ok(()) };
    fail_with_more_detail_than_fits(&disk).await
}

/// The smallest messages, with the longest names and reasons, grow the most after they are sent.
#[tokio::test]
async fn the_largest_backlog_that_is_admitted_can_fail_twice_and_be_purged() -> Result {
    let Some(disk) = Disk::of(DISK_BYTES).await else { return Ok(()) };
    let (mut broker, client) = broker_on(&disk).await;
    let queue = "q".repeat(200);
    let dlq = format!("{queue}.dlq");
    client.create_queue(&queue, []).await?;
    let worker = Client::builder().timeout(PATIENCE).name("w".repeat(512));
    let worker = worker.connect(&broker.url()).await?;

    while client.send_batch(&queue, ["x"; 1_000]).await.iter().all(|sent| sent.is_ok()) {}
    let _hog = disk.fill();
    let stored = client.stats(&queue).await.ready;

    let nack = Nack::new("r".repeat(256)).detail("d".repeat(200));
    assert_eq!(nack_all(&worker, &queue, nack.clone().permanent()).await?, stored);
    assert_eq!(nack_all(&worker, &dlq, nack.delay(HOUR)).await?, stored);

    broker.restart().await;
    assert_eq!(client.purge(&dlq, Filter::all()).await?, stored);
    broker.restart().await;
    Ok(())
}
