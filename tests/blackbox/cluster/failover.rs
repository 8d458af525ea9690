//! What carries over when the leader goes, and what happens without a majority.

use leaseq_client::{Client, ErrorCode, NewMessage, Ticket, TicketOptions};
use tokio_util::sync::CancellationToken;

use crate::harness::*;

#[tokio::test]
async fn leases_receipts_keys_tickets_and_the_ledger_outlive_the_leader() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let keyed = NewMessage::new("keyed").idempotency_key("once");
    client.fill("jobs", ["acked", "leased"]).await;
    let first = client.send("jobs", keyed.clone()).await?;
    let (acked, leased) = (client.lease("jobs").await, client.lease("jobs").await);
    client.ack("jobs", &acked.receipt).await?;
    client.take_ticket("jobs", Ticket::random(), TicketOptions::new("job", HOUR)).await?;
    let ledger = client.stats("jobs").await.ledger;

    let old = cluster.leader().await;
    cluster.nodes[old].kill().await;

    let stats = client.stats("jobs").await;
    assert_eq!((stats.ready, stats.leased, stats.ledger), (1, 1, ledger));
    assert_eq!(client.send("jobs", keyed).await?.id, first.id);
    assert!(client.ack("jobs", &acked.receipt).await?.duplicate);
    assert!(!client.ack("jobs", &leased.receipt).await?.duplicate);
    assert_eq!(client.line("jobs").await?.places.len(), 1);
    assert_eq!(client.bodies("jobs").await, ["keyed"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_fails_no_call_and_doubles_no_message() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let stop = CancellationToken::new();
    let send = async |client: Client, stop: CancellationToken| {
        let mut sent = 0;
        while !stop.is_cancelled() {
            client.send("jobs", "job").await.unwrap();
            sent += 1;
            tokio::time::sleep(SECOND / 200).await;
        }
        sent
    };
    let senders = [(); 4].map(|()| tokio::spawn(send(client.clone(), stop.clone())));

    for _ in 0..3 {
        let leader = cluster.leader().await;
        cluster.nodes[leader].stop().await;
        cluster.nodes[leader].spawn();
        cluster.until_whole().await;
    }

    stop.cancel();
    let sent: u64 = futures_util::future::try_join_all(senders).await?.into_iter().sum();
    assert_eq!(client.stats("jobs").await.ready, sent);
    Ok(())
}

#[tokio::test]
async fn without_a_majority_nothing_is_confirmed_and_status_says_why() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    client.send("jobs", "before").await?;
    let leader = cluster.leader().await;
    let others = [1, 2].map(|step| (leader + step) % 3);
    let hasty = Client::builder().timeout(2 * SECOND).connect(&cluster.url()).await?;

    for id in others {
        cluster.nodes[id].kill().await;
    }

    let is_honest = |code| matches!(code, ErrorCode::OutcomeUnknown | ErrorCode::Unavailable);
    assert!(is_honest(refusal(hasty.send("jobs", "in doubt").await)));
    assert!(cluster.nodes[leader].logs("recovering").await);
    assert!(is_honest(refusal(hasty.queue("jobs").await)));
    assert_eq!(cluster.nodes[leader].status("/readyz").await, 503);
    assert_eq!(cluster.nodes[leader].metrics().await.value("leaseq_cluster_quorum"), 0.0);
    let status = cluster.cli("cluster status").await;
    assert_mentions(&status.failed("knows of no leader").stdout, "Connection refused");

    cluster.nodes[others[0]].spawn();
    assert_eq!(client.bodies("jobs").await[0], "before");
    Ok(())
}

#[tokio::test]
async fn the_folder_of_a_last_survivor_can_be_saved_and_restored() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    client.fill("jobs", ["a", "b"]).await;
    let leader = cluster.leader().await;
    for node in &mut cluster.nodes {
        node.kill().await;
    }
    let mut heir = Broker::stopped();
    heir.data_dir.clone_from(&cluster.nodes[leader].data_dir);
    heir.try_start().await.unwrap_err().failed("--from-data-dir");

    heir.cli(&format!("backup saved --from-data-dir {}", heir.data_dir.display())).await.ok();
    heir.cli("restore saved --data-dir restored").await.ok();

    heir.data_dir = heir.path("restored");
    heir.start().await;
    assert_eq!(heir.client().await.bodies("jobs").await, ["a", "b"]);
    Ok(())
}

#[tokio::test]
async fn work_and_qjob_keep_their_commands_running_through_a_failover() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    client.send("jobs", "job").await?;
    let (url, home) = (cluster.url(), Broker::stopped());
    home.file("job.sh", "echo ran >> $1; until [ -e stop ]; do sleep 0.02; done");
    let commands = ["work jobs --until-empty -- /bin/sh job.sh work", "qjob /bin/sh job.sh qjob"];
    let running = commands.map(|it| Process::spawn(home.command(it).env("LEASEQ_URL", &url)));
    let runs = || ["work", "qjob"].map(|name| home.read(name));
    until("both commands to run", async || runs() == ["ran\n"; 2]).await;

    let leader = cluster.leader().await;
    cluster.nodes[leader].kill().await;
    home.file("stop", "");

    for process in running {
        process.exit().await.ok();
    }
    assert_eq!(runs(), ["ran\n"; 2]);
    assert_eq!(client.stats("jobs").await.ledger.acked, 1);
    assert!(client.line("default_queue").await?.places.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_restarted_node_and_one_that_needs_its_store_make_a_majority() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let (ahead, behind) = (cluster.leader().await, cluster.follower().await);
    cluster.nodes[behind].kill().await;
    client.fill("jobs", vec![vec![7; MIB]; 140]).await;
    cluster.nodes[ahead].kill().await;
    cluster.nodes[3 - ahead - behind].kill().await;

    cluster.nodes[ahead].spawn();
    cluster.nodes[behind].spawn();

    assert!(cluster.nodes[behind].logs("took the leader's store").await);
    assert_eq!(client.stats("jobs").await.ready, 140);
    Ok(())
}

#[tokio::test]
async fn a_failover_keeps_an_update_to_a_declared_queue_until_the_config_changes() -> Result {
    let mut cluster = Cluster::stopped(3);
    let config = |rate: &str| format!("[queues.jobs]\nrate_limit = '{rate}'\nowner = 'declared'");
    cluster.nodes.iter().for_each(|node| node.configure(&config("100/s")));
    cluster.start().await;
    let client = cluster.client().await;
    cluster.cli("queue update jobs --rate-limit 1/s --owner updated").await.ok();
    let settings = async || {
        let settings = client.queue("jobs").await.unwrap().settings;
        (settings.rate_limit.unwrap().count, settings.owner.unwrap())
    };

    let leader = cluster.leader().await;
    cluster.nodes[leader].kill().await;
    assert_eq!(settings().await, (1, "updated".into()));

    for (id, node) in cluster.nodes.iter_mut().enumerate() {
        node.configure(&config("200/s"));
        if id != leader {
            node.kill().await;
        }
    }
    cluster.start().await;
    assert_eq!(settings().await, (200, "updated".into()));
    Ok(())
}
