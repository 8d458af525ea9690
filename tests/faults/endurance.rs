//! Memory and disk follow what is alive, however much has passed through.

use std::{fs, os::unix::fs::MetadataExt, time::Duration};

use bytes::Bytes;
use leaseq_client::{Client, NewMessage, ReceiveOptions};
use rand::random_range;
use tokio::time::sleep;

use crate::{harness::*, scaled};

/// Enough that most messages pass through the store.
const BACKLOG_BYTES: usize = 48 * MIB;
/// How many messages are sent while as many are worked off.
const ROUND: usize = 2_000;
const READINGS: usize = 10;

fn store_bytes(broker: &Broker) -> usize {
    files_of(broker).map(|file| file.len() as usize).sum()
}

/// A volume may be deleted at any time.
fn files_of(broker: &Broker) -> impl Iterator<Item = fs::Metadata> {
    broker.volumes().into_iter().filter_map(|volume| fs::metadata(volume).ok())
}

/// Sends so many messages, of which `staying`, spread among the rest, stay for good.
async fn send(client: &Client, count: usize, staying: usize, body: &Bytes) {
    let stays = |number| number * staying % count < staying;
    let delay = |number| if stays(number) { 1_000 * HOUR } else { Duration::ZERO };
    client.fill("jobs", (0..count).map(|it| NewMessage::new(body.clone()).delay(delay(it)))).await;
}

async fn work_off(client: &Client, mut count: usize) {
    while count > 0 {
        let options = ReceiveOptions::new().max(count).wait(PATIENCE);
        let jobs = client.receive("jobs", options).await.unwrap();
        count -= jobs.len();
        let acked = client.ack_batch("jobs", jobs.into_iter().map(|job| job.receipt)).await;
        acked.into_iter().for_each(|acked| _ = acked.unwrap());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn messages_that_pass_pin_neither_memory_nor_disk() {
    endure(0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn long_lived_messages_among_many_pin_neither_memory_nor_disk() {
    endure(ROUND / 1_000).await;
}

/// Of each round, `staying` messages are never worked off.
async fn endure(staying: usize) {
    let messages = scaled("LEASEQ_MESSAGES", 200_000);
    let body = Bytes::from(vec![7; scaled("LEASEQ_BODY_BYTES", 4_096)]);
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    let backlog = BACKLOG_BYTES / body.len();
    send(&client, backlog, backlog * staying / ROUND, &body).await;

    let mut readings = Vec::new();
    for _ in 0..READINGS {
        let (mut memory, mut disk) = (0, 0);
        for _ in 0..messages / READINGS / ROUND {
            tokio::join!(send(&client, ROUND, staying, &body), work_off(&client, ROUND - staying));
            memory = memory.max(broker.process().heap_bytes() / MIB);
            disk = disk.max(store_bytes(&broker) / MIB);
        }
        readings.push((memory, disk));
    }

    report(&format!(
        "MiB of memory and of store in each tenth of {messages} messages: {readings:?}"
    ));
    let (early, late) = readings.split_at(READINGS / 2);
    let most =
        |all: &[(usize, usize)]| all.iter().fold((0, 0), |a, b| (b.0.max(a.0), b.1.max(a.1)));
    let ((memory, disk), (later_memory, later_disk)) = (most(early), most(late));
    assert!(later_memory <= memory + 64 && later_disk <= disk + 96, "{readings:?}");
    assert!(client.stats("jobs").await.delayed >= (messages / ROUND * staying) as u64);
}

#[tokio::test]
async fn a_running_broker_gives_a_burst_back_by_itself() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    send(&client, 5_000, 25, &Bytes::from(vec![7; 60 << 10])).await;
    let before = store_bytes(&broker);
    work_off(&client, 4_975).await;

    until("the store shrinks", async || store_bytes(&broker) < before / 4).await;
    assert_eq!(client.bodies("jobs").await.len(), 25);
}

#[tokio::test]
async fn compaction_gives_a_burst_back_and_may_be_killed_at_any_point() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    let body = Bytes::from(vec![7; 8 << 10]);
    send(&client, 25_000, 25, &body).await;
    let before = store_bytes(&broker);
    work_off(&client, 24_000).await;
    let running = client.lease("jobs").await;
    let contents = client.contents("jobs").await;
    broker.cli("compact --data-dir data").await.failed("in use");
    broker.stop().await;

    for _ in 0..8 {
        let _compaction = Process::spawn(&mut broker.command("compact --data-dir data"));
        sleep(Duration::from_millis(random_range(0..1_500))).await;
    }
    broker.cli("compact --data-dir data").await.ok();

    let taken = files_of(&broker).map(|file| file.blocks() as usize * 512).sum::<usize>();
    assert!(taken < before / 4, "from {before} to {taken}");
    broker.start().await;
    assert_eq!(client.contents("jobs").await, contents);
    client.ack("jobs", &running.receipt).await?;
    Ok(())
}
