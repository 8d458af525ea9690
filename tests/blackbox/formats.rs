//! Raising the data format, and holding it back. `tests/upgrade` does so beside the older binary.

use std::fs;

use leaseq_client::{ErrorCode, Setting};
use leaseq_proto::wire::{self, Call};

use crate::harness::*;

const RETENTION: Setting = Setting::Retention(Some(HOUR));
const KEEP: &str = "keep_format = true";

fn format_of(broker: &Broker) -> String {
    let text = fs::read_to_string(broker.data_dir.join("format")).unwrap();
    text.split_whitespace().last().unwrap().into()
}

#[tokio::test]
async fn a_single_broker_keeps_its_format_for_as_long_as_it_is_told_to() -> Result {
    let mut broker = Broker::stopped();
    broker.configure(KEEP);
    broker.start().await;
    let client = broker.client().await;
    client.create_queue("jobs", [Setting::Retention(None)]).await?;
    client.send("jobs", "before").await?;
    let error = client.update_queue("jobs", [RETENTION]).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::Unsupported);
    assert_mentions(error.message(), "without --keep-format");
    assert_eq!(format_of(&broker), "1");
    assert_eq!(broker.metrics().await.value("leaseq_data_format"), 1.0);

    broker.configure("");
    broker.crash().await;
    assert_eq!(format_of(&broker), "2");
    client.update_queue("jobs", [RETENTION]).await?;
    client.send("jobs", "after").await?;

    broker.configure(KEEP);
    broker.crash().await;
    assert_eq!(client.queue("jobs").await?.settings.retention, Some(HOUR));
    assert_eq!(client.bodies("jobs").await, ["before", "after"]);
    assert_eq!(broker.metrics().await.value("leaseq_data_format"), 2.0);
    Ok(())
}

#[tokio::test]
async fn a_cluster_rises_when_its_last_node_allows_it() -> Result {
    let mut cluster = Cluster::stopped(3);
    let declared = "[queues.declared]\nretention = '1h'";
    cluster.nodes.iter().for_each(|node| node.configure(declared));
    cluster.nodes[2].configure(&format!("{KEEP}\n{declared}"));
    cluster.start().await;
    let client = cluster.client().await;
    let error = client.create_queue("jobs", [RETENTION]).await.unwrap_err();
    assert_mentions(error.message(), "node 2: it runs with --keep-format");

    cluster.nodes[2].stop().await;
    let error = client.create_queue("jobs", [RETENTION]).await.unwrap_err();
    assert_mentions(error.message(), "node 2: it does not answer");
    assert!(cluster.nodes.iter().all(|node| format_of(node) == "1"));

    cluster.nodes[2].configure(declared);
    cluster.nodes[2].spawn();
    until("every folder to rise", async || cluster.nodes.iter().all(|it| format_of(it) == "2"))
        .await;
    until("the declared queue", async || client.queue("declared").await.is_ok()).await;
    let status = cluster.cli("cluster status --json").await.object();
    assert_eq!(status["format"], 2);
    assert_eq!(status["nodes"][2]["release"], env!("CARGO_PKG_VERSION"));

    let leader = cluster.leader().await;
    client.create_queue("jobs", [RETENTION]).await?;
    cluster.nodes[leader].kill().await;
    assert_eq!(client.queue("jobs").await?.settings.retention, Some(HOUR));
    Ok(())
}

#[tokio::test]
async fn a_field_of_version_2_is_refused_on_a_connection_of_version_1() {
    let broker = Broker::running().await;
    let mut wire = Wire::open(&broker).await;
    wire.hello(1, 60_000).await;
    let settings = Some(Box::new([RETENTION].into_iter().collect()));
    wire.send(2, Call::CreateQueue(wire::CreateQueue { name: "jobs".into(), settings })).await;
    assert_eq!(wire.error(2).await.code(), ErrorCode::Unsupported);
}
