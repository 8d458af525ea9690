//! The clients of one release on a broker of the other. The other tests of this suite add the new
//! client crate on the old broker.

use leaseq_client::{Done, ErrorCode, Job, JobError, Setting, Worker};
use serde_json::Value;

use crate::{
    harness::*,
    release::{Release::*, *},
};

/// A broker that runs one release, and whose commands are those of another.
async fn serving(served: Release, commands: Release) -> Broker {
    let mut broker = served.broker();
    broker.start().await;
    broker.install(commands);
    broker
}

async fn assert_commands_work(broker: &Broker) {
    let json = async |arguments: &str| broker.cli(&format!("--json {arguments}")).await.object();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let receipt = async || text(&json("receive jobs --wait 1m").await["receipt"]);

    json("queue create jobs --max-receive-count 3 --owner billing").await;
    let settings = &json("queue update jobs --max-leased 9").await["settings"];
    assert_eq!([&settings["max_receive_count"], &settings["max_leased"]], [3, 9]);
    assert_eq!(json("queue pause jobs").await["paused"], true);
    assert_eq!(json("queue resume jobs").await["paused"], false);

    let send = "send jobs first --header tenant=acme --priority 7 --idempotency-key once";
    let id = text(&json(send).await["id"]);
    assert_eq!(json(send).await["duplicate"], true);
    assert_eq!(json(&format!("peek jobs --id {id}")).await["headers"]["tenant"], "acme");
    let first = receipt().await;
    json(&format!("extend jobs {first} --by 1h")).await;
    json(&format!("release jobs {first}")).await;
    json(&format!("nack jobs {} --reason timeout --permanent", receipt().await)).await;
    broker.cli(&format!("ack jobs {first}")).await.failed("stale_receipt");
    assert_eq!(json("peek jobs.dlq --summary").await["reason"], "timeout");
    assert_eq!(json("redrive jobs.dlq --reason timeout").await["moved"], 1);
    json(&format!("ack jobs {} --send jobs=second", receipt().await)).await;

    broker.file("job.sh", "read -r body; echo \"$1 $body\" >> ran");
    broker.cli("work jobs --until-empty -- /bin/sh job.sh work").await.ok();
    broker.cli("qjob /bin/sh job.sh qjob").await.ok();
    assert_eq!(broker.read("ran"), "work second\nqjob \n");

    json("send jobs later --delay 1h").await;
    assert_eq!(json("queue purge jobs --yes").await["purged"], 1);
    assert_eq!(json("stats jobs").await["ledger"]["acked"], 2);
    json("backup saved").await;
    json("queue delete jobs --yes").await;
    broker.cli("queue show jobs").await.failed("queue_not_found");
}

#[tokio::test]
async fn old_commands_work_on_a_new_broker() {
    assert_commands_work(&serving(New, Old).await).await;
}

#[tokio::test]
async fn new_commands_work_on_an_old_broker() {
    assert_commands_work(&serving(Old, New).await).await;
}

#[tokio::test]
async fn an_old_command_leaves_alone_the_setting_that_it_does_not_know() -> Result {
    let broker = serving(New, Old).await;
    let client = broker.client().await;
    client.create_queue("jobs", [RETENTION]).await?;

    broker.cli("queue update jobs --owner billing").await.ok();

    assert_mentions(&broker.cli("queue show jobs").await.ok(), "billing");
    assert_eq!(retention(&client, "jobs").await, Some(HOUR));
    Ok(())
}

#[tokio::test]
async fn a_new_client_sends_no_retention_to_an_old_broker() -> Result {
    let broker = serving(Old, New).await;
    let client = broker.client().await;

    assert_eq!(refusal(client.create_queue("jobs", [RETENTION]).await), ErrorCode::Unsupported);
    broker.cli("queue create jobs --retention 1h").await.failed("unsupported");
    assert_eq!(client.queues().await?, []);

    client.create_queue("jobs", [Setting::Retention(None)]).await?;
    let update = client.update_queue("jobs", [Setting::MaxLeased(Some(9)), RETENTION]).await;
    assert_eq!(refusal(update), ErrorCode::Unsupported);
    assert_eq!(client.queue("jobs").await?.settings.max_leased, None);
    Ok(())
}

#[tokio::test]
async fn an_old_broker_takes_no_result_or_progress_and_each_job_still_runs_once() -> Result {
    let broker = serving(Old, New).await;
    let client = broker.client().await;
    client.create_queue("jobs", [Setting::MaxReceiveCount(Some(1))]).await?;
    client.fill("jobs", ["plain", "forward"]).await;

    let worker = Worker::new("jobs").client(client.clone()).until_empty();
    let working = worker.run_until(std::future::pending(), async |job: Job| {
        assert_eq!(job.progress("half").await.unwrap().code(), ErrorCode::Unsupported);
        // Long enough for the worker to try to watch the lease.
        tokio::time::sleep(SECOND / 2).await;
        let done = Done::new().result("done");
        Ok::<_, JobError>(if job.body() == "forward" { done.send("jobs", "last") } else { done })
    });
    patiently("the worker", working).await?;

    assert_eq!(client.stats("jobs").await.ledger.acked, 3);
    Ok(())
}

#[tokio::test]
async fn one_client_follows_its_broker_through_an_upgrade() -> Result {
    let mut broker = serving(Old, Old).await;
    let client = broker.client().await;
    assert_eq!(refusal(client.create_queue("jobs", [RETENTION]).await), ErrorCode::Unsupported);

    broker.stop().await;
    broker.start_as(New).await;

    assert_eq!(client.create_queue("jobs", [RETENTION]).await?.settings.retention, Some(HOUR));
    Ok(())
}

#[tokio::test]
async fn each_release_shows_the_cluster_of_the_other() {
    for (served, commands) in [(Old, New), (New, Old)] {
        let mut cluster = Cluster::running([served; 2]).await;
        cluster.nodes[0].install(commands);

        let status = cluster.cli("cluster status --json").await.object();

        assert_eq!(status["nodes"][cluster.leader().await]["role"], "leader");
        if served == Old {
            assert_eq!(status["format"], OLD_FORMAT);
        }
    }
}
