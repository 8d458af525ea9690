//! The Python and TypeScript clients under the history checker. A relay makes every call of the load
//! through one of them, while the brokers and the connections behind it fail.

use std::{path::Path, process::Command};

use leaseq_client::Client;
use rand::random_range;
use rustix::process::Signal;
use tokio::time::sleep;

use crate::harness::{history::Load, *};

/// The command that starts each client's relay, from the repository.
const BLOCKING: &[&str] = &["python3", "sdk/python/tests/history_relay.py", "blocking"];
const ASYNCIO: &[&str] = &["python3", "sdk/python/tests/history_relay.py", "asyncio"];
const TYPESCRIPT: &[&str] = &["node", "sdk/typescript/tests/history-relay.js"];

struct Relayed {
    load: Load,
    relay: Process,
}

impl Relayed {
    async fn start(relay: &[&str], url: &str) -> Self {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let mut command = Command::new(relay[0]);
        let mut relay = Process::spawn(command.args(&relay[1..]).arg(url).current_dir(repository));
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

async fn kills_and_broken_connections(relay: &[&str]) {
    let mut broker = Broker::stopped();
    broker.configure(Load::CONFIG);
    broker.start().await;
    let proxy = Proxy::to(&broker).await;
    let mut relayed = Relayed::start(relay, &proxy.url).await;

    for fault in [Fault::Cut, Fault::Freeze, Fault::LoseReply] {
        relayed.progress().await;
        broker.crash().await;
        for fault in [Fault::LoseReply, fault, Fault::LoseReply] {
            relayed.progress().await;
            proxy.cause(fault);
        }
    }

    relayed.stop().await;
    broker.restart().await;
    relayed.judge(broker.client().await).await;
}

async fn failovers(relay: &[&str]) {
    let mut cluster = Cluster::stopped(3);
    cluster.nodes.iter().for_each(|node| node.configure(Load::CONFIG));
    cluster.start().await;
    let mut relayed = Relayed::start(relay, &cluster.url()).await;

    relayed.progress().await;
    let leader = cluster.leader().await;
    cluster.nodes[leader].kill().await;
    relayed.progress().await;
    cluster.nodes[leader].spawn();
    cluster.until_whole().await;

    // This leader keeps its connections open, so only heartbeats tell a client to leave it.
    let leader = cluster.leader().await;
    cluster.nodes[leader].process().signal(Signal::STOP);
    sleep(SECOND).await;
    relayed.progress().await;
    cluster.nodes[leader].process().signal(Signal::CONT);

    relayed.stop().await;
    for node in &mut cluster.nodes {
        node.kill().await;
    }
    cluster.start().await;
    relayed.judge(cluster.client().await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_blocking_client_through_kills_and_broken_connections() {
    kills_and_broken_connections(BLOCKING).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_asyncio_client_through_kills_and_broken_connections() {
    kills_and_broken_connections(ASYNCIO).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_blocking_client_through_failovers() {
    failovers(BLOCKING).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_asyncio_client_through_failovers() {
    failovers(ASYNCIO).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_typescript_client_through_kills_and_broken_connections() {
    kills_and_broken_connections(TYPESCRIPT).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_typescript_client_through_failovers() {
    failovers(TYPESCRIPT).await;
}
