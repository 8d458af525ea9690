//! `check --salvage` makes a sound folder, lists what it lost, and leaves the damaged one alone.

use std::{collections::BTreeSet, fs, process::Command};

use serde_json::{Value, json};

use crate::{
    damaged_bodies::{body, drain, flip, send_numbered},
    harness::*,
};

/// A running broker on what could be saved, and the list of what could not.
async fn salvage(damaged: &Broker) -> (Broker, Vec<Value>) {
    let mut sums = Command::new("find");
    sums.arg(&damaged.data_dir).args(["-type", "f", "-exec", "cksum", "{}", "+"]);
    let before = run(&mut sums).await.ok();
    let report = damaged.cli("check --data-dir data --salvage --json").await.ok();
    assert_eq!(run(&mut sums).await.ok(), before);
    damaged.cli("check --data-dir data.salvaged").await.ok();
    damaged.cli("check --data-dir data --salvage").await.failed("already has leaseq data");

    let mut new = Broker::stopped();
    fs::rename(damaged.path("data.salvaged"), &new.data_dir).unwrap();
    new.start().await;
    let report: Value = serde_json::from_str(&report).unwrap();
    (new, report["lost"].as_array().unwrap().clone())
}

#[tokio::test]
async fn it_lists_each_damaged_message_and_keeps_the_others_and_the_journal() {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    send_numbered(&client, 2_000).await;
    let ids = Vec::from_iter(client.contents("jobs").await.iter().map(|it| it.message.id));
    broker.restart().await;
    client.fill("jobs", [body(2_000)]).await;
    broker.kill().await;
    flip(&broker, body(1_000));
    broker.cli("check --data-dir data").await.failed("lacks the body of");

    let (new, lost) = salvage(&broker).await;
    let client = new.client().await;
    let kept = drain(&client).await;
    assert!(kept.contains(&2_000) && !kept.contains(&1_000));
    let missing = (0..2_000).filter(|number| !kept.contains(number));
    let entry =
        |at: usize| json!({ "kind": "message", "queue": "jobs", "id": ids[at].to_string() });
    assert_eq!(lost, Vec::from_iter(missing.map(entry)));
    assert_eq!(client.stats("jobs").await.ledger.purged, lost.len() as u64);
}

#[tokio::test]
async fn it_gets_past_an_index_that_the_broker_refuses() {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    let name = "Queue-whose-record-is-damaged";
    client.create_queue(name, []).await.unwrap();
    client.fill(name, ["kept"]).await;
    send_numbered(&client, 2_000).await;
    broker.stop().await;
    flip(&broker, name);
    broker.try_start().await.unwrap_err().failed("--salvage");

    let (new, lost) = salvage(&broker).await;
    assert!(lost.contains(&json!({ "kind": "index" })), "{lost:?}");
    let (client, mut bodies) = (new.client().await, BTreeSet::new());
    for queue in client.queues().await.unwrap() {
        client.stats(&queue.name).await;
        bodies.extend(client.bodies(&queue.name).await);
    }
    let counts = lost.iter().filter(|it| it["kind"] == "messages");
    let counted: u64 = counts.map(|it| it["count"].as_u64().unwrap()).sum();
    assert_eq!(bodies.len() as u64 + counted, 2_001, "{lost:?}");
}

#[tokio::test]
async fn it_keeps_the_commits_before_damage_to_the_journal() {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    for number in 0..5 {
        client.fill("jobs", [body(number)]).await;
    }
    broker.kill().await;
    let path = broker.data_dir.join("journal");
    let mut journal = fs::read(&path).unwrap();
    let at = journal.windows(13).position(|it| it == b"<body 000002>").unwrap();
    journal[at] ^= 1;
    fs::write(path, journal).unwrap();

    let (new, lost) = salvage(&broker).await;
    assert_eq!(lost, [json!({ "kind": "commits", "count": 3 })]);
    assert_eq!(drain(&new.client().await).await, [0, 1].into());
}
