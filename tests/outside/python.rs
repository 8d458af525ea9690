//! The Python clients under the history checker. A relay makes every call of the load through one
//! of them, while the brokers and the connections behind it fail.

use std::{path::Path, process::Command};

use leaseq_client::Client;
use rand::random_range;
use rustix::process::Signal;
use tokio::time::sleep;

use crate::harness::{history::Load, *};

struct Relayed {
    load: Load,
    relay: Process,
}

impl Relayed {
    async fn start(kind: &str, url: &str) -> Self {
        let script =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../sdk/python/tests/history_relay.py");
        let mut relay = Process::spawn(Command::new("python3").arg(script).args([kind, url]));
        let url = eventually("the relay's URL", async || {
            assert!(relay.is_running(), "the relay has ended");
            relay.stdout().strip_suffix('\n').map(str::to_owned)
        })
        .await;
        // The relay has hasty clients of its own.
        let mut load = Load::start_patient(&url).await;
        load.start_following().await;
        Self { load, relay }
    }

    async fn progress(&mut self) {
        let ended = until("the relay", async || !self.relay.is_running());
        tokio::select! {
            () = self.load.progress(random_range(50..200)) => {}
            () = ended => panic!("the relay has ended"),
        }
    }

    async fn stop(&mut self) {
        self.progress().await;
        self.load.stop().await;
    }

    /// Restart the brokers between [`Self::stop`] and this.
    async fn judge(mut self, client: Client) {
        assert!(self.relay.is_running(), "the relay has ended");
        let history = self.load.take_history(&client).await;
        history.assert_sound();
        let (sends, leases) = (history.sends.len(), history.leases.len());
        let failed = self.load.failed_calls().len();
        report(&format!(
            "no breach in {sends} sends and {leases} deliveries; {failed} calls failed"
        ));
    }
}

async fn kills_and_broken_connections(kind: &str) {
    let mut broker = Broker::stopped();
    broker.configure(Load::CONFIG);
    broker.start().await;
    let proxy = Proxy::to(&broker).await;
    let mut python = Relayed::start(kind, &proxy.url).await;

    for fault in [Fault::Cut, Fault::Freeze, Fault::LoseReply] {
        python.progress().await;
        broker.crash().await;
        for fault in [Fault::LoseReply, fault, Fault::LoseReply] {
            python.progress().await;
            proxy.cause(fault);
        }
    }

    python.stop().await;
    broker.restart().await;
    python.judge(broker.client().await).await;
}

async fn failovers(kind: &str) {
    let mut cluster = Cluster::stopped(3);
    cluster.nodes.iter().for_each(|node| node.configure(Load::CONFIG));
    cluster.start().await;
    let mut python = Relayed::start(kind, &cluster.url()).await;

    python.progress().await;
    let leader = cluster.leader().await;
    cluster.nodes[leader].kill().await;
    python.progress().await;
    cluster.nodes[leader].spawn();
    cluster.until_whole().await;

    // This leader keeps its connections open, so only heartbeats tell a client to leave it.
    let leader = cluster.leader().await;
    cluster.nodes[leader].process().signal(Signal::STOP);
    sleep(SECOND).await;
    python.progress().await;
    cluster.nodes[leader].process().signal(Signal::CONT);

    python.stop().await;
    for node in &mut cluster.nodes {
        node.kill().await;
    }
    cluster.start().await;
    python.judge(cluster.client().await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_blocking_client_through_kills_and_broken_connections() {
    kills_and_broken_connections("blocking").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_asyncio_client_through_kills_and_broken_connections() {
    kills_and_broken_connections("asyncio").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_blocking_client_through_failovers() {
    failovers("blocking").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_asyncio_client_through_failovers() {
    failovers("asyncio").await;
}
