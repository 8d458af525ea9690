//! A flipped bit in a stored body costs the messages of its pack, and nothing else.

use std::{collections::BTreeSet, fs, os::unix::fs::FileExt};

use leaseq_client::{Client, Diagnosis, MessageState, Nack, NewMessage, ReceiveOptions};

use crate::harness::*;

/// A pack has no more of these bodies than this.
pub const IN_A_PACK: usize = 700;

pub fn body(number: usize) -> String {
    format!("<body {number:06}>{}", ".".repeat(87))
}

pub async fn send_numbered(client: &Client, count: usize) {
    for first in (0..count).step_by(1_000) {
        client.fill("jobs", (first..count.min(first + 1_000)).map(body)).await;
    }
}

/// Flips a bit in every stored copy of these bytes, in place.
pub fn flip(broker: &Broker, text: impl AsRef<[u8]>) {
    let (text, mut copies) = (text.as_ref(), 0);
    for path in broker.volumes() {
        let (bytes, file) = (fs::read(&path).unwrap(), fs::File::options().write(true).open(&path));
        for at in
            (0..bytes.len()).filter(|&at| bytes[at] == text[0] && bytes[at..].starts_with(text))
        {
            file.as_ref().unwrap().write_all_at(&[bytes[at] ^ 1], at as u64).unwrap();
            copies += 1;
        }
    }
    assert!(copies > 0, "the store lacks those bytes");
}

/// Receives and acks until nothing is ready. Gives the numbers, each of which came whole and at its
/// first attempt.
pub async fn drain(client: &Client) -> BTreeSet<usize> {
    let mut numbers = BTreeSet::new();
    loop {
        let deliveries = client.receive("jobs", ReceiveOptions::new().max(100)).await.unwrap();
        if deliveries.is_empty() {
            return numbers;
        }
        for message in deliveries.iter().map(|delivery| &delivery.message) {
            let number = str::from_utf8(&message.body[6..12]).unwrap().parse().unwrap();
            assert_eq!((&message.body[..], message.receive_count), (body(number).as_bytes(), 1));
            assert!(numbers.insert(number));
        }
        let acks = deliveries.iter().map(|delivery| client.ack("jobs", &delivery.receipt));
        futures_util::future::try_join_all(acks).await.unwrap();
    }
}

#[derive(Clone, Copy, PartialEq)]
enum When {
    /// sled reads the record as it opens.
    SinceTheLastStart,
    BeforeTheLastStart,
    Running,
}

/// A stopped broker with `count` messages in `jobs`.
async fn with_messages(mut broker: Broker, count: usize) -> (Broker, Client) {
    broker.start().await;
    let client = broker.client().await;
    client.create_queue("jobs", []).await.unwrap();
    send_numbered(&client, count).await;
    broker.stop().await;
    (broker, client)
}

/// A running broker with `count` messages in `jobs`, of which one is damaged.
async fn damaged(broker: Broker, count: usize, number: usize, when: When) -> (Broker, Client) {
    let (mut broker, client) = with_messages(broker, count).await;
    if when == When::BeforeTheLastStart {
        broker.start().await;
        broker.stop().await;
    }
    if when != When::Running {
        flip(&broker, body(number));
    }
    broker.start().await;
    if when == When::Running {
        flip(&broker, body(number));
    }
    (broker, client)
}

async fn the_rest_flow(count: usize, number: usize, when: When) {
    let (mut broker, client) = damaged(Broker::stopped(), count, number, when).await;
    let delivered = drain(&client).await;
    let lost = count - delivered.len();
    assert!(!delivered.contains(&number) && lost <= IN_A_PACK, "{lost} are lost");
    assert_mentions(&broker.stop().await, "damaged");
    broker.start().await;

    let (stats, held) = (client.stats("jobs").await, client.contents("jobs").await);
    assert_eq!((stats.held, held.len(), stats.ledger.moved_out), (lost as u64, lost, 0));
    for (state, message) in held.iter().map(|it| (it.state, &it.message)) {
        assert_eq!((state, message.body.len(), message.receive_count), (MessageState::Held, 0, 0));
        assert_eq!(message.failures.last().unwrap().reason, "storage_damaged");
    }
    assert_eq!(client.queue("jobs").await.unwrap().forecast.diagnosis, Diagnosis::Damaged);
    let gauge = format!("leaseq_queue_damaged{{queue=\"jobs\"}} {lost}\n");
    assert_mentions(&broker.metrics().await.0, &gauge);

    broker.cli("queue purge jobs --reason storage_damaged --yes").await.ok();
    assert_eq!(client.stats("jobs").await.ledger.purged, lost as u64);
    broker.stop().await;
    broker.cli("check --data-dir data").await.ok();
}

#[tokio::test]
async fn on_a_disk_that_another_program_has_filled() {
    for when in [When::SinceTheLastStart, When::BeforeTheLastStart] {
        let Some(disk) = Disk::of(320 * MIB).await else { return };
        let (mut broker, client) = with_messages(disk.broker(), 5_000).await;
        if when == When::BeforeTheLastStart {
            broker.start().await;
            broker.stop().await;
        }
        flip(&broker, body(0));
        let _hog = disk.fill();
        broker.start().await;

        let lost = 5_000 - drain(&client).await.len();

        assert!((1..=IN_A_PACK).contains(&lost), "{lost} are lost");
        assert_eq!(client.stats("jobs").await.held, lost as u64);
    }
}

#[tokio::test]
async fn at_the_head_of_a_queue() {
    the_rest_flow(20_000, 0, When::BeforeTheLastStart).await;
}

#[tokio::test]
async fn in_a_store_so_small_that_the_index_is_in_the_same_leaf() {
    the_rest_flow(3, 0, When::SinceTheLastStart).await;
}

#[tokio::test]
async fn further_back_while_the_broker_runs() {
    the_rest_flow(3_000, 1_500, When::Running).await;
}

#[tokio::test]
async fn further_back_and_met_on_opening() {
    the_rest_flow(3_000, 1_500, When::SinceTheLastStart).await;
}

#[tokio::test]
async fn in_a_sealed_volume() {
    let (mut broker, client) = Broker::with_queue("ballast", []).await;
    client.create_queue("jobs", []).await.unwrap();
    send_numbered(&client, 3_000).await;
    client.fill("ballast", vec!["x".repeat(MIB); 48]).await;
    broker.restart().await;
    assert!(broker.volumes().len() > 1, "no volume was sealed");
    flip(&broker, body(1_500));

    let delivered = drain(&client).await;
    assert!(!delivered.contains(&1_500) && 3_000 - delivered.len() <= IN_A_PACK);
    assert_eq!(client.stats("jobs").await.held as usize, 3_000 - delivered.len());
    broker.restart().await;
    assert_eq!(client.bodies("ballast").await.len(), 48);
}

#[tokio::test]
async fn a_checkpoint_that_repacks_and_cleans_up_around_it_goes_on() {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    client.create_queue("other", []).await.unwrap();
    for first in (0..400).step_by(20) {
        client.fill("jobs", (first..first + 20).map(body)).await;
        client.fill("other", vec!["x".repeat(1_000); 20]).await;
    }
    broker.restart().await;
    flip(&broker, body(200));
    broker.cli("queue purge other --yes").await.ok();
    // The first checkpoint finds the packs sparse, and the second rewrites them.
    broker.cli("backup first").await.ok();
    broker.restart().await;

    let delivered = drain(&client).await;
    assert!(!delivered.contains(&200) && delivered.len() > 300, "{}", delivered.len());
    assert_eq!(client.stats("jobs").await.held, 400 - delivered.len() as u64);
}

#[tokio::test]
async fn a_backup_has_the_rest_and_says_that_it_lacks_some() {
    let (broker, client) = damaged(Broker::stopped(), 2_000, 1_000, When::Running).await;
    let backup = broker.cli("backup saved").await;
    assert_mentions(&backup.stderr, "damaged");
    backup.ok();
    until("messages to be set aside", async || client.stats("jobs").await.held > 0).await;
    assert_mentions(&broker.metrics().await.0, "leaseq_store_repairs_total 1\n");
    broker.cli("check --backup saved").await.failed("damaged");

    let mut restored = Broker::stopped();
    let restore = format!("restore {} --data-dir data", broker.path("saved").display());
    let restore = restored.cli(&restore).await;
    assert_mentions(&restore.stderr, "lacks the body of");
    restore.ok();
    restored.cli("compact --data-dir data").await.ok();
    restored.start().await;
    let copy = restored.client().await;
    assert_eq!(drain(&copy).await, drain(&client).await);
    assert_eq!(copy.stats("jobs").await.held, client.stats("jobs").await.held);
}

#[tokio::test]
async fn a_damaged_failure_does_not_cost_its_message() {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    client.fill("jobs", [NewMessage::new(body(1))]).await;
    // So that the body and the failure are in different packs.
    broker.restart().await;
    let (receipt, detail) = (client.lease("jobs").await.receipt, "<the detail>");
    let nack = Nack::new("timeout").detail(detail).delay(std::time::Duration::ZERO);
    client.nack("jobs", &receipt, nack).await.unwrap();
    broker.stop().await;
    flip(&broker, detail);
    broker.start().await;

    assert_mentions(&broker.cli("peek jobs --summary").await.ok(), "text_lost");
    broker.cli("queue purge jobs --reason storage_damaged --yes").await.ok();
    let message = client.lease("jobs").await.message;
    assert_eq!((&*message.body, &*message.failures[0].reason), (body(1).as_bytes(), "text_lost"));
}

#[tokio::test]
async fn a_running_broker_writes_a_damaged_part_of_its_index_again() {
    let mut broker = Broker::running().await;
    let (client, name) = (broker.client().await, "Queue-whose-record-is-damaged");
    client.create_queue(name, []).await.unwrap();
    client.create_queue("jobs", []).await.unwrap();
    send_numbered(&client, 2_000).await;
    broker.restart().await;
    flip(&broker, name);
    // The repair that this causes finds the other damage too.
    flip(&broker, body(1_000));

    let delivered = drain(&client).await;
    broker.restart().await;
    client.queue(name).await.unwrap();
    assert_eq!(client.stats("jobs").await.held, 2_000 - delivered.len() as u64);
}

#[tokio::test]
async fn in_format_1_the_damaged_are_put_off_until_the_format_is_raised() {
    let broker = Broker::stopped();
    broker.configure("keep_format = true");
    let (mut broker, client) = damaged(broker, 2_000, 0, When::SinceTheLastStart).await;
    let lost = 2_000 - drain(&client).await.len() as u64;
    let stats = client.stats("jobs").await;
    assert!(lost > 0 && (stats.delayed, stats.held) == (lost, 0), "{stats:?}");
    let listed = broker.cli("peek jobs --max 1").await.ok();
    assert_mentions(&listed, "storage_damaged");
    broker.cli("backup saved").await.failed("format 1");
    assert_mentions(&broker.read("data/format"), "format 1");

    broker.configure("");
    broker.restart().await;
    client.contents("jobs").await;
    until("them to be set aside", async || client.stats("jobs").await.held == lost).await;
}
