//! `/v1/openapi.json` held against the server, by schemathesis.

use std::{
    env,
    path::Path,
    process::{Command, Stdio},
};

use leaseq_client::Setting;

use crate::harness::*;

/// Runs a program among the broker's files, with no proxy or other setting of the tester's.
fn passes(broker: &Broker, program: &str, arguments: &[&str]) {
    let mut command = Command::new(program);
    command.args(arguments).env_clear().stdin(Stdio::null()).current_dir(broker.path(""));
    command.envs(env::vars().filter(|(name, _)| name == "PATH"));
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{stdout}\n{stderr}");
}

fn file(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/openapi").join(name).display().to_string()
}

fn description(broker: &Broker) -> String {
    format!("http://{}/v1/openapi.json", broker.http_port)
}

/// This must be a single broker: a cluster would connect to the generated addresses of nodes.
#[tokio::test]
async fn generated_requests_get_the_replies_that_are_described() {
    let (mut broker, client) = Broker::with_queue("jobs", [Setting::Retention(Some(HOUR))]).await;
    client.fill("jobs", ["text", ""]).await;

    let config = file("schemathesis.toml");
    passes(&broker, "schemathesis", &["--config-file", &config, "run", &description(&broker)]);

    assert!(client.stats("jobs").await.ledger.accepted > 2, "no generated send was valid");
    broker.stop().await;
}

#[tokio::test]
async fn every_call_succeeds_with_the_reply_that_is_described() {
    let (cluster, _) = Cluster::with_jobs().await;
    let node = &cluster.nodes[cluster.follower().await];

    passes(node, "python3", &[&file("every_call.py"), &description(node)]);
}
