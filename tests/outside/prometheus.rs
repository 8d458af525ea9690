//! A real Prometheus and Alertmanager, with the files of `deploy/`, watch a real broker.

use std::{fs::File, process::Command, time::Duration};

use axum::{Json, Router, extract::Path, routing::post};
use leaseq_client::{Job, JobError, NewMessage, Setting, Worker};
use serde_json::Value;
use tokio::{net::TcpListener, sync::mpsc, time::sleep};

use crate::{
    deploy::{deploy, text_of},
    harness::*,
};

struct Prometheus {
    port: Port,
    _process: Process,
}

impl Prometheus {
    /// Only the addresses and the pace differ from the file that we ship.
    fn start(broker: &Broker, alertmanager: &Port) -> Self {
        let config = text_of("prometheus/prometheus.yml")
            .replace("leaseq:7412", &broker.http_port.to_string())
            .replace("alertmanager:9093", &alertmanager.to_string())
            .replace("15s", "1s");
        broker.file("alerts.yml", text_of("prometheus/alerts.yml"));
        let (port, mut command) = (Port::reserve(), Command::new("prometheus"));
        command.arg("--config.file").arg(broker.file("prometheus.yml", config));
        command.arg("--storage.tsdb.path").arg(broker.path("prometheus"));
        Self { _process: Process::spawn(command.arg(format!("--web.listen-address={port}"))), port }
    }

    /// The latest value of the first series that a query gives, once there is one.
    async fn query(&self, query: &str) -> Option<f64> {
        let query = String::from_iter(query.bytes().map(|byte| format!("%{byte:02x}")));
        let (_, body) = get(&self.port, &format!("/api/v1/query?query={query}")).await.ok()?;
        let answer: Value = serde_json::from_str(&body).ok()?;
        assert_eq!(answer["status"], "success", "{answer}");
        answer["data"]["result"][0]["value"][1].as_str()?.parse().ok()
    }
}

#[tokio::test]
async fn prometheus_sees_the_oldest_age_rise_on_an_idle_queue() -> Result {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    client.send("jobs", "forgotten").await?;
    let nobody = Port::reserve();
    let prometheus = Prometheus::start(&broker, &nobody);

    let age = async || prometheus.query("max(leaseq_oldest_message_age_seconds)").await;
    let first = eventually("a scrape", age).await;
    until("the age to rise", async || age().await.is_some_and(|age| age >= first + 2.0)).await;

    assert_eq!(prometheus.query("sum(leaseq_queue_depth)").await, Some(1.0));
    Ok(())
}

#[tokio::test]
async fn a_missed_target_pages_the_owner_of_the_queue() -> Result {
    let settings = [Setting::AgeTarget(Some(SECOND)), Setting::Owner(Some("platform".into()))];
    let (broker, client) = Broker::with_queue("jobs", settings).await;
    client.send("jobs", "forgotten").await?;

    let (page, mut pages) = mpsc::channel(16);
    let receive = async move |Path(team): Path<String>, Json(alerts): Json<Value>| {
        _ = page.try_send((team, alerts));
    };
    let pager = TcpListener::bind("127.0.0.1:0").await?;
    let config = text_of("prometheus/alertmanager.yml")
        .replace("pager.invalid", &pager.local_addr()?.to_string())
        .replace("30s", "1s");
    tokio::spawn(axum::serve(pager, Router::new().route("/{team}", post(receive))).into_future());
    let (port, mut command) = (Port::reserve(), Command::new("prometheus-alertmanager"));
    command.arg("--config.file").arg(broker.file("alertmanager.yml", config));
    command.arg("--storage.path").arg(broker.path("alertmanager")).arg("--cluster.listen-address=");
    let _alertmanager = Process::spawn(command.arg(format!("--web.listen-address={port}")));
    until("Alertmanager", async || get(&port, "/-/ready").await.is_ok()).await;
    let _prometheus = Prometheus::start(&broker, &port);

    let (team, page) = loop {
        let (team, page) = patiently("a page", pages.recv()).await.unwrap();
        if page["commonLabels"]["alertname"] == "LeaseqAgeOverTarget" {
            break (team, page);
        }
    };
    assert_eq!((&*team, &page["commonLabels"]["queue"]), ("platform", &"jobs".into()));
    assert_mentions(
        &page["commonAnnotations"]["summary"].to_string(),
        "jobs has missed its target",
    );
    Ok(())
}

#[tokio::test]
async fn every_query_of_the_dashboard_has_data() -> Result {
    let settings = [Setting::AgeTarget(Some(HOUR)), Setting::parse("breaker", "group").unwrap()];
    let (broker, client) = Broker::with_queue("jobs", settings).await;
    client.send("jobs", NewMessage::new("later").delay(HOUR)).await?;
    let nobody = Port::reserve();
    let prometheus = Prometheus::start(&broker, &nobody);
    let worker = Worker::new("jobs").client(client.clone());
    tokio::spawn(worker.run_until(std::future::pending(), async |_: Job| Ok::<_, JobError>(())));
    tokio::spawn(async move {
        while client.send("jobs", "work").await.is_ok() {
            sleep(Duration::from_millis(50)).await;
        }
    });

    let dashboard: Value = text_of("grafana/dashboard.json").parse()?;
    let panels = dashboard["panels"].as_array().unwrap();
    let targets = Vec::from_iter(panels.iter().flat_map(|it| it["targets"].as_array().unwrap()));
    assert!(targets.len() > panels.len());
    for query in targets.iter().map(|target| target["expr"].as_str().unwrap()) {
        let query = query.replace("$queue", ".*").replace("$__rate_interval", "1m");
        eventually(&query, async || prometheus.query(&query).await.filter(|it| !it.is_nan())).await;
    }
    Ok(())
}

#[tokio::test]
async fn every_alert_fires_when_it_should_and_has_a_runbook_entry() {
    let cases = deploy("prometheus/alerts.test.yml");
    run(Command::new("promtool").args(["test", "rules"]).arg(cases)).await.ok();

    let rules = text_of("prometheus/alerts.yml");
    for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert_mentions(&text_of("prometheus/alerts.test.yml"), &format!("alertname=\"{alert}\""));
        assert_mentions(&text_of("../docs/operations.md"), &format!("### {alert}\n"));
        assert_mentions(&rules, &format!("operations.md#{}\n", alert.to_lowercase()));
    }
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
