//! What Prometheus sees.
//!
//! A recorder can neither drop a series nor ask for a value when it is scraped. So one lasting
//! recorder has the broker's own series, and each scrape renders the queues through a fresh one:
//! ages rise on an idle queue, and a deleted queue's series vanish. In a cluster only the leader has
//! the queues' series, so a sum over the nodes counts each queue once.

use std::{sync::Arc, time::Duration};

use leaseq_proto::{
    Estimate, Forecast, Result,
    wire::{self, NodeRole},
};
use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge};
use metrics_exporter_prometheus::{BuildError, Matcher, PrometheusBuilder, PrometheusHandle};
use tokio::sync::Mutex;

use crate::service::{Caller, MessageState, QueueInfo, Service};

/// Histograms hold every sample until they are folded into buckets.
const UPKEEP: Duration = Duration::from_secs(1);

const WORK_BUCKETS: &[f64] = &[
    0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0,
    21600.0, 86400.0,
];
const DISK_BUCKETS: &[f64] =
    &[0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0];

pub struct Metrics {
    lasting: PrometheusHandle,
    /// One scrape at a time, since each takes memory for every queue.
    turn: Mutex<()>,
}

impl Metrics {
    /// Installs the process's recorder. Call it within the runtime, before anything records.
    pub fn install() -> Result<Self, BuildError> {
        let mut builder = PrometheusBuilder::new().set_buckets(WORK_BUCKETS)?;
        for name in ["leaseq_commit_seconds", "leaseq_checkpoint_seconds"] {
            builder = builder.set_buckets_for_metric(Matcher::Full(name.into()), DISK_BUCKETS)?;
        }
        let lasting = builder.install_recorder()?;

        describe_histogram!("leaseq_wait_seconds", "From ready to delivered");
        describe_histogram!("leaseq_processing_seconds", "From delivered to acked or nacked");
        describe_histogram!("leaseq_commit_seconds", "Writing and syncing one commit");
        describe_histogram!("leaseq_checkpoint_seconds", "Saving one checkpoint");
        describe_counter!("leaseq_commits_total", "Commits synced to the journal");
        describe_gauge!("leaseq_connections", "Open client connections");
        describe_gauge!("leaseq_disk_free_bytes", "Free space on the data folder's disk");
        describe_gauge!("leaseq_storage_full", "1 while sends are refused for lack of disk space");
        describe_gauge!("leaseq_data_format", "The data format in force");
        describe_gauge!("leaseq_build_info", "The broker's version");
        gauge!("leaseq_build_info", "version" => env!("CARGO_PKG_VERSION")).set(1);

        let upkept = lasting.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(UPKEEP).await;
                let upkept = upkept.clone();
                _ = tokio::task::spawn_blocking(move || upkept.run_upkeep()).await;
            }
        });
        Ok(Self { lasting, turn: Mutex::new(()) })
    }

    pub(super) async fn render(&self, service: Arc<Service>, caller: &Caller) -> Result<String> {
        let _turn = self.turn.lock().await;
        service.check_observer(caller)?;
        let queues = match service.queues(caller).await {
            Err(_) if service.cluster().is_some() => Vec::new(),
            queues => queues?,
        };
        let lasting = self.lasting.clone();
        let rendered = tokio::task::spawn_blocking(move || {
            let fresh = PrometheusBuilder::new().build_recorder();
            metrics::with_local_recorder(&fresh, || {
                service
                    .cluster()
                    .into_iter()
                    .for_each(|cluster| record_cluster(&cluster.local_view()));
                describe_queues();
                for queue in &queues {
                    record_queue(queue);
                    record_forecast(queue, &service.forecast(queue));
                }
            });
            lasting.render() + &fresh.handle().render()
        });
        Ok(rendered.await.unwrap_or_default())
    }
}

fn record_cluster(cluster: &wire::Cluster) {
    describe_gauge!("leaseq_cluster_role", "1 for this node's role");
    describe_gauge!("leaseq_cluster_quorum", "1 while this node knows of a leader with a majority");
    describe_gauge!("leaseq_cluster_term", "Rises with each election");
    describe_gauge!("leaseq_cluster_node_up", "1 for each node that answers the leader");
    describe_gauge!("leaseq_cluster_node_lag_commits", "The leader's commits that a node lacks");
    let role = |node: &wire::Node| match node.role() {
        NodeRole::Leader => "leader",
        NodeRole::Follower => "follower",
        NodeRole::Learner | NodeRole::Unspecified => "learner",
    };
    let own = cluster.nodes.iter().rfind(|node| node.id == cluster.answered_by);
    let leader = cluster.nodes.iter().find(|node| node.role() == NodeRole::Leader);
    gauge!("leaseq_cluster_role", "role" => own.map_or("none", role)).set(1);
    gauge!("leaseq_cluster_quorum").set(u8::from(leader.is_some()));
    gauge!("leaseq_cluster_term").set(cluster.term as f64);
    for node in cluster.nodes.iter().filter(|_| leader.is_some() && leader == own) {
        let labels = [("node", node.id.to_string()), ("role", role(node).into())];
        gauge!("leaseq_cluster_node_up", &labels).set(u8::from(node.trouble.is_empty()));
        if let Some(lag) = node.lag_commits {
            gauge!("leaseq_cluster_node_lag_commits", &labels).set(lag as f64);
        }
    }
}

type LedgerLine = (&'static str, &'static str, fn(&QueueInfo) -> u64);

const LEDGER: [LedgerLine; 9] = [
    ("leaseq_messages_accepted_total", "Sends that were stored", |it| it.ledger.accepted),
    ("leaseq_messages_moved_in_total", "Dead-lettered or redriven here", |it| it.ledger.moved_in),
    ("leaseq_messages_acked_total", "Finished by an ack", |it| it.ledger.acked),
    ("leaseq_messages_moved_out_total", "Dead-lettered or redriven away", |it| it.ledger.moved_out),
    ("leaseq_messages_dropped_total", "Dropped for room, or replaced", |it| it.ledger.dropped),
    ("leaseq_messages_expired_total", "Dropped at the end of their ttl", |it| it.ledger.expired),
    ("leaseq_messages_purged_total", "Removed by a purge", |it| it.ledger.purged),
    ("leaseq_messages_rejected_total", "Sends refused by a bound", |it| it.ledger.rejected),
    ("leaseq_messages_deduplicated_total", "Sends with a used key", |it| it.ledger.deduplicated),
];

type ForecastLine = (&'static str, &'static str, fn(&Forecast) -> Option<f64>);

/// A figure for which there is too little data has no series.
const FORECAST: [ForecastLine; 9] = [
    ("leaseq_queue_arrival_rate", "Messages sent or moved in, a second", |it| it.arrival_rate),
    ("leaseq_queue_completion_rate", "Messages acked, a second", |it| it.completion_rate),
    ("leaseq_queue_job_seconds", "Mean length of an attempt", |it| {
        Some(it.job_time?.as_secs_f64())
    }),
    ("leaseq_queue_workers", "Workers, busy or waiting", |it| it.workers),
    ("leaseq_queue_utilisation_ratio", "Share of the workers that is busy", |it| it.utilisation),
    ("leaseq_queue_retry_ratio", "Share of effort that ends without an ack", |it| it.retry_share),
    ("leaseq_queue_expected_wait_seconds", "Wait of a new message", |it| seconds(it.expected_wait)),
    ("leaseq_queue_drain_seconds", "Time until nothing is ready", |it| seconds(it.drain_time)),
    ("leaseq_queue_workers_advised", "Workers that would meet the age target", |it| {
        Some(it.workers_advised as f64)
    }),
];

fn seconds(estimate: Estimate) -> Option<f64> {
    let never = (estimate == Estimate::Never).then_some(f64::INFINITY);
    never.or(estimate.duration().map(|time| time.as_secs_f64()))
}

fn describe_queues() {
    describe_gauge!("leaseq_queue_depth", "Messages in each state");
    describe_gauge!("leaseq_queue_bytes", "Stored bytes of bodies and headers");
    describe_gauge!("leaseq_oldest_message_age_seconds", "Oldest unfinished message, since due");
    describe_gauge!("leaseq_oldest_ready_age_seconds", "Longest that a ready message has waited");
    describe_gauge!("leaseq_queue_age_target_seconds", "The wait promised to users, if any");
    describe_gauge!("leaseq_queue_paused", "1 while the queue is paused");
    describe_gauge!("leaseq_queue_info", "The owner that the queue's alerts go to");
    describe_gauge!("leaseq_queue_is_dlq", "1 for a dead-letter queue");
    describe_gauge!("leaseq_queue_diagnosis", "1 for how the queue is doing");
    for (name, help, _) in FORECAST {
        describe_gauge!(name, help);
    }
    for (name, help, _) in LEDGER {
        describe_counter!(name, help);
    }
}

fn record_queue(info: &QueueInfo) {
    let queue = [("queue", info.name.clone())];
    for (state, depth) in MessageState::ALL.into_iter().zip(info.depth) {
        let state = match state {
            MessageState::Ready => "ready",
            MessageState::Leased => "leased",
            MessageState::Delayed => "delayed",
            MessageState::Held => "held",
        };
        gauge!("leaseq_queue_depth", "queue" => info.name.clone(), "state" => state)
            .set(depth as f64);
    }
    gauge!("leaseq_queue_bytes", &queue).set(info.bytes as f64);
    gauge!("leaseq_oldest_message_age_seconds", &queue).set(info.oldest_age);
    gauge!("leaseq_oldest_ready_age_seconds", &queue).set(info.oldest_ready_age);
    gauge!("leaseq_queue_paused", &queue).set(u8::from(info.paused));
    gauge!("leaseq_queue_is_dlq", &queue).set(u8::from(info.is_dlq));
    if let Some(target) = info.settings.age_target {
        gauge!("leaseq_queue_age_target_seconds", &queue).set(target);
    }
    // The exporter takes a backslash for an escape that is already made, and would lose some.
    let owner = info.owner.as_deref().unwrap_or_default().replace('\\', r"\\");
    gauge!("leaseq_queue_info", "queue" => info.name.clone(), "owner" => owner).set(1);
    for (name, _, count) in LEDGER {
        counter!(name, &queue).absolute(count(info));
    }
}

fn record_forecast(info: &QueueInfo, forecast: &Forecast) {
    let diagnosis = forecast.diagnosis.as_str();
    gauge!("leaseq_queue_diagnosis", "queue" => info.name.clone(), "diagnosis" => diagnosis).set(1);
    for (name, _, figure) in FORECAST {
        if let Some(value) = figure(forecast) {
            gauge!(name, "queue" => info.name.clone()).set(value);
        }
    }
}
