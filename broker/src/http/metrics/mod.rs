//! What Prometheus sees.
//!
//! A recorder can neither drop a series nor ask for a value when it is scraped. So one lasting
//! recorder has the broker's own series, and each scrape writes those of the cluster and the queues
//! afresh: ages rise on an idle queue, and a deleted queue's series vanish. In a cluster only the
//! leader has the queues' series, so a sum over the nodes counts each queue once.

mod queues;
mod schedules;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use leaseq_proto::{
    Result,
    wire::{self, NodeRole},
};
use metrics::{describe_counter, describe_gauge, describe_histogram, gauge};
use metrics_exporter_prometheus::{BuildError, Matcher, PrometheusBuilder, PrometheusHandle};
use tokio::sync::Mutex;

use crate::{
    memory::Permits,
    service::{Caller, Service},
};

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
    turn: Arc<Mutex<()>>,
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
        describe_counter!("leaseq_store_repairs_total", "Times that the store was found damaged");
        describe_gauge!("leaseq_store_lost_packs", "Packs of stored bodies that cannot be read");
        metrics::counter!("leaseq_store_repairs_total").absolute(0);
        describe_gauge!("leaseq_data_format", "The data format in force");
        describe_gauge!("leaseq_memory_limit_bytes", "The memory that the budgets are sized for");
        describe_gauge!("leaseq_memory_budget_bytes", "The size of each budget");
        describe_gauge!("leaseq_memory_used_bytes", "How much of each budget is in use");
        describe_gauge!("leaseq_finished_memory_bytes", "Memory that finished messages take");
        describe_counter!("leaseq_results_not_stored_total", "Acks whose result was not stored");
        describe_gauge!("leaseq_idempotency_keys", "Keys that all queues remember");
        describe_gauge!("leaseq_idempotency_keys_limit", "How many of them fit");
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
        Ok(Self { lasting, turn: Arc::default() })
    }

    pub(super) async fn render(&self, service: Arc<Service>, caller: &Caller) -> Result<Bytes> {
        service.check_observer(caller)?;
        let turn = self.turn.clone().lock_owned().await;
        service.budgets().record();
        let seen = async { Ok((service.queues(caller).await?, service.schedules(caller).await?)) };
        let seen: Result<_> = seen.await;
        let (queues, schedules) = match seen {
            Err(_) if service.cluster().is_some() => Default::default(),
            seen => seen?,
        };
        let bytes =
            queues.len() * queues::QUEUE_BYTES + schedules.len() * schedules::SCHEDULE_BYTES;
        let account = service.budgets().scrapes.account();
        let _memory = account.reserve(bytes).await;
        let lasting = self.lasting.clone();
        let rendered = tokio::task::spawn_blocking(move || {
            // This goes on if the caller hangs up, and so must keep the turn itself.
            let _turn = turn;
            let mut text = lasting.render();
            if let Some(cluster) = service.cluster() {
                let fresh = PrometheusBuilder::new().build_recorder();
                metrics::with_local_recorder(&fresh, || record_cluster(&cluster.local_view()));
                text += &fresh.handle().render();
            }
            text.reserve(bytes);
            queues::write(&mut text, &queues, |queue| service.forecast(queue));
            schedules::write(&mut text, &schedules);
            Bytes::from_owner(Scrape { text, _memory })
        });
        Ok(rendered.await.unwrap_or_default())
    }
}

/// Keeps its share of the memory for scrapes until it has been written.
struct Scrape {
    text: String,
    _memory: Permits,
}

impl AsRef<[u8]> for Scrape {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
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
