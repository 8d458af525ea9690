//! A full disk refuses sends and nothing else, and sends resume by themselves.

use leaseq_client::{Client, ErrorCode, Filter};

use crate::harness::*;

const DISK_BYTES: usize = 320 * MIB;
const BODY_BYTES: usize = MIB / 4;

/// Whether the send was confirmed. It may fail only for lack of space.
async fn try_send(client: &Client) -> bool {
    let sent = client.send("jobs", vec![b'x'; BODY_BYTES]).await;
    sent.inspect_err(|error| assert_eq!(error.code(), ErrorCode::StorageFull, "{error}")).is_ok()
}

/// How many sends were confirmed before one was refused.
async fn send_until_full(client: &Client) -> u64 {
    for confirmed in 0..DISK_BYTES / BODY_BYTES {
        if !try_send(client).await {
            return confirmed as u64;
        }
    }
    panic!("the broker took more than the disk holds");
}

async fn broker_on(disk: &Disk) -> (Broker, Client) {
    let mut broker = disk.broker();
    broker.configure("[queues.jobs]");
    broker.start().await;
    let client = broker.client().await;
    (broker, client)
}

#[tokio::test]
async fn a_disk_that_messages_fill_can_be_drained_again_and_again() -> Result {
    let Some(disk) = Disk::of(DISK_BYTES).await else { return Ok(()) };
    let (_broker, client) = broker_on(&disk).await;

    for _ in 0..3 {
        until("a send to get in", async || try_send(&client).await).await;
        let stored = 1 + send_until_full(&client).await;

        client.ack("jobs", &client.lease("jobs").await.receipt).await?;
        assert_eq!(client.purge("jobs", Filter::all()).await?, stored - 1);
    }
    until("sends to resume", async || try_send(&client).await).await;
    Ok(())
}

#[tokio::test]
async fn a_disk_that_another_program_fills_can_be_restarted_on_and_drained() -> Result {
    let Some(disk) = Disk::of(DISK_BYTES).await else { return Ok(()) };
    let (mut broker, client) = broker_on(&disk).await;
    client.fill("jobs", ["one", "two"]).await;

    let hog = disk.fill();
    until("the alarm", async || broker.metrics().await.value("leaseq_storage_full") == 1.0).await;

    for body in ["one", "two"] {
        assert!(!try_send(&client).await);
        let job = client.lease("jobs").await;
        assert_eq!(job.message.body, body);
        client.ack("jobs", &job.receipt).await?;
        broker.crash().await;
    }

    drop(hog);
    until("sends to resume", async || try_send(&client).await).await;
    Ok(())
}
