//! A real Prometheus reads the broker's metrics.

use std::{fs::File, process::Command};

use leaseq_client::Setting;
use serde_json::Value;

use crate::harness::*;

/// The latest value of the one series that a query gives, once there is one.
async fn query(prometheus: &Port, query: &str) -> Option<f64> {
    let (_, body) = get(prometheus, &format!("/api/v1/query?query={query}")).await.ok()?;
    let answer: Value = serde_json::from_str(&body).ok()?;
    answer["data"]["result"][0]["value"][1].as_str()?.parse().ok()
}

#[tokio::test]
async fn prometheus_sees_the_oldest_age_rise_on_an_idle_queue() -> Result {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    client.send("jobs", "forgotten").await?;
    let config = format!(
        "scrape_configs:
           - job_name: leaseq
             scrape_interval: 1s
             static_configs: [{{ targets: ['{}'] }}]",
        broker.http_port
    );
    let (port, storage) = (Port::reserve(), tempfile::tempdir()?);
    let mut prometheus = Command::new("prometheus");
    prometheus.arg("--config.file").arg(broker.file("prometheus.yml", config));
    prometheus.arg("--storage.tsdb.path").arg(storage.path());
    let _prometheus = Process::spawn(prometheus.arg(format!("--web.listen-address={port}")));

    let age = async || query(&port, "max(leaseq_oldest_message_age_seconds)").await;
    let first = eventually("a scrape", age).await;
    until("the age to rise", async || age().await.is_some_and(|age| age >= first + 2.0)).await;

    assert_eq!(query(&port, "sum(leaseq_queue_depth)").await, Some(1.0));
    Ok(())
}

#[tokio::test]
async fn promtool_finds_no_fault_in_a_scrape_whatever_an_owner_is_called() -> Result {
    let owner = Setting::Owner(Some(r#"the "A" team \ é\"#.into()));
    let (broker, client) =
        Broker::with_queue("jobs", [owner, Setting::AgeTarget(Some(HOUR))]).await;
    client.send("jobs", "work").await?;
    client.ack("jobs", &client.lease("jobs").await.receipt).await?;

    let scrape = File::open(broker.file("scrape", broker.metrics().await.0))?;

    run(Command::new("promtool").args(["check", "metrics"]).stdin(scrape)).await.ok();
    Ok(())
}
