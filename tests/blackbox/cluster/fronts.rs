//! What a node that does not lead does for clients, SQS, the console and Prometheus.

use leaseq_client::Client;

use crate::harness::*;

async fn post(node: &Broker, path: &str, header: (&str, &str), body: &str) -> (u16, String) {
    let headers = [header, ("content-type", "application/json")];
    request(&node.http_port, ("POST", path), &headers, body).await.unwrap().status_and_body()
}

#[tokio::test]
async fn any_node_serves_clients_sqs_and_the_console_but_only_the_leader_counts_queues() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let sqs = ("x-amz-target", "AmazonSQS.SendMessage");
    let send = r#"{"QueueUrl": "jobs", "MessageBody": "sqs"}"#;

    let node = &cluster.nodes[follower];
    node.client().await.send("jobs", "native").await?;
    assert_eq!(post(node, "/", sqs, send).await.0, 200);
    let queues = get(&node.http_port, "/v1/queues").await?;
    assert!(queues.0 == 200 && queues.1.contains("jobs.dlq"), "{queues:?}");
    let foreign = ("origin", "http://elsewhere.example");
    assert_eq!(post(node, "/v1/queues/jobs/pause", foreign, "{}").await.0, 403);

    let depth = r#"leaseq_queue_depth{queue="jobs",state="ready"}"#;
    let (led, following) = (cluster.nodes[leader].metrics().await, node.metrics().await);
    assert_eq!((led.find(depth), following.find(depth)), (Some(2.0), None));
    assert_eq!(following.value(r#"leaseq_cluster_role{role="follower"}"#), 1.0);
    assert_eq!(following.value("leaseq_cluster_quorum"), 1.0);
    let up = format!(r#"leaseq_cluster_node_up{{node="{follower}",role="follower"}}"#);
    assert_eq!((led.find(&up), following.find(&up)), (Some(1.0), None));

    cluster.nodes[leader].kill().await;
    let node = &cluster.nodes[follower];
    until("SQS to work again", async || post(node, "/", sqs, send).await.0 == 200).await;
    assert_eq!(client.bodies("jobs").await, ["native", "sqs", "sqs"]);
    Ok(())
}

#[tokio::test]
async fn nodes_need_the_secret_and_tls_and_a_relayed_client_gains_nothing() -> Result {
    let (mut cluster, authority) = (Cluster::stopped(3), Authority::new());
    let guards = "tls_cert = 'cert.pem'\ntls_key = 'key.pem'\ncluster_ca = 'ca.pem'
                  tokens_file = 'tokens.toml'";
    for node in &cluster.nodes {
        authority.equip(node, "127.0.0.1");
        node.file("tokens.toml", "[tokens.root]\nsecret = 'the-token-of-the-test'\nadmin = '*'");
        node.file("secret", "\u{feff}the-secret-of-the-nodes\r\n");
        node.configure(guards);
    }
    cluster.nodes[0].try_start().await.unwrap_err().failed("set --cluster-secret-file");
    let guards = format!("{guards}\ncluster_secret_file = 'secret'\n[queues.jobs]");
    cluster.nodes.iter().for_each(|node| node.configure(&guards));
    cluster.access = (authority.trusted().token("the-token-of-the-test"), "leaseqs");
    cluster.start().await;
    let (client, follower) = (cluster.client().await, cluster.follower().await);
    client.send("jobs", vec![0; MIB]).await?;

    let node = &mut cluster.nodes[follower];
    let token = ("authorization", "Bearer the-token-of-the-test");
    let (status, why) = post(node, "/v1/queues/jobs/pause", token, "{}").await;
    assert!(status == 401 && why.contains("needs TLS"), "{why}");

    let names = async |client: &Client, why: &str| {
        let trouble = async || client.cluster().await.unwrap().nodes.remove(follower).trouble;
        until(why, async || trouble().await.is_some_and(|it| it.contains(why))).await;
    };
    node.stop().await;
    node.file("secret", "the-secret-of-other-nodes");
    node.spawn();
    names(&client, "another cluster secret").await;
    node.stop().await;
    Authority::new().equip(node, "127.0.0.1");
    node.spawn();
    names(&client, "invalid peer certificate").await;
    Ok(())
}
